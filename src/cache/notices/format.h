/*
 * format.h - what an owner stores so that its standbys can serve its views and tables.
 *
 * The engine and the streams' thread each have a *board* record, which is written by every commit
 * that changes what their readers see. So it reaches a standby in the same transaction as the rows.
 *
 *     board        the count of feeds; each one's id, whether it is hidden, position and time;
 *                  then to the end, for each view: its id, its description's hash, a notice_state,
 *                  and its count of rows or its error
 *     description  the name; the count of feeds and their ids; whether it has a shape; then
 *                  the space, the indexes, and the statement, or nothing for a table
 *                      a view:   the hash of its plan, its bindings, and its inputs' ids and
 * schemas a table:  its schema
 */
#pragma once

#include "cache/shape.h"

enum notice_source {
    NOTICES_OF_VIEWS,
    NOTICES_OF_TABLES,
    NOTICE_SOURCE_COUNT
};

enum notice_state {
    NOTICE_MIDWAY, /* Its last answer stands, if it has given one. */
    NOTICE_LIVE,
    NOTICE_FAILED,
};

/* The kinds of record. A board's id is its source. */
static const char notice_board_kind[] = "board";

static inline const char *notice_description_kind(enum notice_source source)
{
    return source == NOTICES_OF_VIEWS ? "view-notice" : "table-notice";
}

struct view_spec;

/* `spec` is NULL for a table. */
void notice_encode_shape(const struct shape *shape, const struct view_spec *spec,
                         struct buffer *out);
/* NULL if this release would lay the rows out otherwise. */
struct shape *notice_decode_shape(struct decoder *decoder);
