/*
 * batch.h - records of one partition, stored as one value.
 *
 *     batch     first offset, first sequence, time of writing, then its records
 *     record    offset and sequence, less the batch's; timestamp, key, value, headers
 *     headers   their size in bytes, then a name and a value for each
 *
 * Numbers are varints. A key or value has its length plus one before it, or 0 for null.
 * The sequence counts all the log's records in the order written. A record does not depend
 * on its neighbours, so compaction only leaves some out.
 */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "log/record.h"

enum {
    BATCH_TARGET_BYTES = 64 * 1024 /* A batch ends with the record that takes it past this. */
};

struct batch {
    int64_t first_offset;
    uint64_t first_sequence;
    int64_t written_ms;
    struct decoder records; /* Those not yet read. */
};

struct batch_entry {
    struct record record; /* Without its headers. */
    uint64_t sequence;
    struct slice headers;
    struct slice bytes; /* The whole of it, as stored. */
};

void batch_write_head(const struct batch *batch, struct buffer *out);
void batch_write_record(const struct record *record, uint64_t offset_delta, uint64_t sequence_delta,
                        struct buffer *out);

/* It points into `value`. */
struct batch batch_open(struct slice value);
/* False at the end, or if it is damaged, which `records.failed` then says. */
bool batch_next(struct batch *batch, struct batch_entry *out);
/* The entry's record with its headers, wholly in the arena. */
struct record batch_copy_record(const struct batch_entry *entry, struct arena *arena);
