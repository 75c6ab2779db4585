/*
 * row_source.h - the stored rows of a reading: in its snapshot, or wherever its source has them.
 *
 * Threads: one at a time for a cursor, and for a reading that has a source.
 */
#pragma once

#include "cache/board.h"

/* The calls are as those of the store. It has one range at a time. */
struct row_source {
    enum store_result (*get)(struct row_source *source, struct slice key, struct buffer *value,
                             struct error *err);
    void (*seek)(struct row_source *source, struct slice start, struct slice end);
    enum store_result (*next)(struct row_source *source, struct slice *key, struct slice *value,
                              struct error *err);
    void (*close)(struct row_source *source); /* Releasing its reading calls it. */
};

MUST_CHECK enum store_result reading_get(const struct reading *reading, struct slice key,
                                         struct buffer *value, struct error *err);

/* Set the first two fields. */
struct row_cursor {
    const struct reading *reading;
    bool is_bulk;
    struct store_iterator *iterator;
};

void row_cursor_seek(struct row_cursor *cursor, struct slice start, struct slice end);
MUST_CHECK enum store_result row_cursor_next(struct row_cursor *cursor, struct slice *key,
                                             struct slice *value, struct error *err);
void row_cursor_close(struct row_cursor *cursor);
