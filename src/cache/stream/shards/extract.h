/*
 * extract.h - some of a shard's stored rows, as one node asks another for them.
 *
 *     request   how many bytes to stop after, the start and end of a range, and then ids
 *     extract   the table's space and width, its time and position, how many of the ids it has
 *               looked for, whether the range has more, and then each id and row that it found
 *
 * A request with ids has no range. Each of its bounds is an id, or the start of one, and an empty
 * end is none. Nodes of one cluster format agree on all this.
 */
#pragma once

#include "cache/board.h"

/* Each id is then appended with buffer_append_sized. */
void extract_begin_request(size_t most_bytes, struct slice start, struct slice end,
                           struct buffer *out);
/* The reading is live. */
MUST_CHECK bool extract_write(const struct reading *reading, struct slice request,
                              struct buffer *out, struct error *err);

struct extract {
    uint32_t space;
    size_t column_count;
    int64_t as_of_ms;
    int64_t position;
    size_t sought_count;
    bool has_more;
    struct decoder rows; /* Each id and row is sized. */
};

/* It points into the bytes. */
MUST_CHECK bool extract_read(struct slice bytes, struct extract *out);
