/*
 * reader.h - reads some partitions together, in the order in which their records were written.
 *
 * It works in rounds. Each fixes the partitions' ends, makes them durable, and reads up to them.
 * It holds one batch of each partition.
 *
 * Threads: one at a time, without the broker's lock unless it says otherwise.
 */
#pragma once

#include "log/embedded/batch.h"
#include "log/embedded/broker.h"

struct cursor {
    struct topic *topic; /* Held. */
    int32_t partition;
    int64_t position; /* The next record is at or after it. */
    int64_t end;      /* Of this round. */
    struct buffer storage;
    struct batch batch;
    int64_t batch_end;
    struct batch_entry next;
};

/* A zeroed one with its broker set is empty and ready. */
struct reader {
    struct broker *broker;
    const char *group; /* If set, records that retention took before they were read are logged. */
    struct cursor *cursors;
    size_t count;
    struct cursor **heap; /* Those with a next record, earliest first. */
    size_t heap_count;
    struct store_iterator *iterator;
};

/* These three need the lock. Add only between rounds. The cursor moves with the next addition. */
struct cursor *reader_add(struct reader *reader, struct topic *topic, int32_t partition);
void reader_clear(struct reader *reader);
bool reader_has(const struct reader *reader, const struct topic *topic);

/* Until reader_rest, the round sees the store as it is now, whatever is cleaned meanwhile. */
MUST_CHECK bool reader_start_round(struct reader *reader, struct error *err);
/* STORE_MISSING ends the round. The record is in the arena, and its topic's name in the topic. */
MUST_CHECK enum store_result reader_next(struct reader *reader, struct arena *arena,
                                         struct topic_record *out, struct error *err);
/* Lets go of the store's files and memory, until the next call. */
void reader_rest(struct reader *reader);
