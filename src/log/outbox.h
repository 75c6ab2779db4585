/*
 * outbox.h - records for topics that are committed together with state, all or nothing.
 *
 * A zeroed outbox is empty and ready.
 * Threads: one at a time, and only one outbox of a log is committed at a time.
 */
#pragma once

#include "base/arena.h"
#include "log/log.h"

/* What a topic asks of a record. */
struct record_rules {
    int32_t partitions;
    int64_t largest_bytes;
    bool needs_key;
};

/* A topic as it was when it was looked up. It must last until its records are committed. */
struct outlet {
    const char *topic;
    struct record_rules rules;
};

struct outbox_entry {
    struct outbox_entry *next;
    const struct outlet *outlet;
    struct topic_record record;
};

struct outbox {
    struct arena arena;
    struct outbox_entry *first;
    struct outbox_entry *last;
};

/* It borrows the name. The topic must exist. */
MUST_CHECK bool outlet_open(struct outlet *outlet, struct log *log, const char *topic,
                            struct error *err);
/* Java's choice of partition for a key that is not null. */
int32_t record_partition(struct slice key, int32_t partitions);

/* Copies the record, or fails with ERROR_DATA if the topic would not take it. */
MUST_CHECK bool outbox_add(struct outbox *outbox, const struct outlet *outlet, int32_t partition,
                           const struct record *record, struct error *err);
/* Moves the other's records to its end. Their memory is still the other's, until the commit. */
void outbox_take_over(struct outbox *outbox, struct outbox *other);
/* As log_commit, and it empties the outbox. */
MUST_CHECK bool outbox_commit(struct outbox *outbox, struct log *log, struct store_batch *state,
                              struct error *err);
void outbox_free(struct outbox *outbox);
