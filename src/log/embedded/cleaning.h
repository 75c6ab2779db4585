/*
 * cleaning.h - one round of retention or compaction on one partition.
 *
 * It reads without the broker's lock, and takes that only to write, a little at a time.
 * Ages count from when a batch was written, whatever its records' timestamps say.
 *
 * Threads: the cleaner's.
 */
#pragma once

#include "log/embedded/batch.h"
#include "log/embedded/broker.h"

struct cleaning {
    struct broker *broker;
    const _Atomic bool *is_stopping;
    struct topic *topic;
    int32_t partition;
    struct topic_config config;
    int64_t now_ms;

    struct partition state; /* As of the last write, with the changes since. */
    int64_t freed_bytes;    /* Since the last write. */
    int64_t all_freed_bytes;
    struct store_batch *writes;
    struct store_iterator *iterator;
    struct error error;
    bool failed;
};

/* The batch that an iterator has reached. */
struct stored_batch {
    struct slice key;
    struct batch batch;
    int64_t end;
};

/* Makes cleaning_next give the batches in this range of offsets. */
void cleaning_seek(struct cleaning *cleaning, int64_t start, int64_t end);
/* False at the end, after a failure, or if the server is stopping. */
bool cleaning_next(struct cleaning *cleaning, struct stored_batch *out);
/* Whether cleaning_next gave every batch. */
bool cleaning_is_whole(const struct cleaning *cleaning);
/* Stores the changes so far. Unless `is_last`, it waits until there are many. */
void cleaning_write(struct cleaning *cleaning, bool is_last);

void retention_apply(struct cleaning *cleaning);
void compaction_apply(struct cleaning *cleaning);
