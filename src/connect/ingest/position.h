/*
 * position.h - where a change event stands in its database's log.
 *
 * Positions order the events of one row, and a truncate against any event. They do not order
 * different rows' events: PostgreSQL logs a row when it is written, and not when it commits.
 */
#pragma once

#include "base/buffer.h"
#include "format/json_reader.h"

enum {
    POSITION_MUCH_LATER_MS = 60 * 1000
};

/* Stored numbers. */
enum position_kind {
    POSITION_NONE, /* Only its times are known. */
    POSITION_LSN,
    POSITION_BINLOG,
};

struct source_position {
    enum position_kind kind;
    uint64_t major;       /* The later of the row's LSN and the last commit's, or file and pos. */
    uint64_t minor;       /* The row's LSN, or its number in the binlog's event. */
    uint64_t origin;      /* A hash of the server or domain in the GTID. 0 without one. */
    uint64_t transaction; /* Its id, or its number in the GTID. 0 if it is unknown. */
    int64_t time_ms;      /* By the database's clock, and by Debezium's. Either may be 0. */
    int64_t sent_ms;
};

struct source_position position_of_envelope(const struct json_node *envelope);
/* Below, at or above 0. Events that cannot be told apart are equal. */
int position_compare(const struct source_position *left, const struct source_position *right);
/* Whether it was sent so much later that a lower place means another log, as after a restore. */
bool position_is_much_later(const struct source_position *position,
                            const struct source_position *other);

void position_encode(const struct source_position *position, struct buffer *out);
struct source_position position_decode(struct decoder *decoder);
