/*
 * epoch.h - one round of the engine's work, which ends in one atomic commit.
 *
 * An epoch is bounded in time and memory. Past its soft limits it ends at the
 * next convenient place, such as the end of a transaction. Past its hard limits
 * it ends wherever it is, and what is unfinished is committed as such.
 *
 * Threads: whoever holds the engine.
 */
#pragma once

#include "cache/bag.h"
#include "cache/row_cache.h"
#include "log/outbox.h"

struct epoch {
    uint64_t number; /* Counts from 1 in each run. */
    struct log *log;
    struct state state;
    struct bags bags;
    struct row_cache *row_cache;
    struct store_batch *batch;  /* For writes that nothing reads back before the commit. */
    struct store_batch *loaded; /* See epoch_batch_for_load. */
    struct outbox outbox;
    bool is_local; /* Its state is of no use after this process. */

    struct arena intake; /* The rows that wait at scans. */
    size_t intake_count;
    struct dataflow *active; /* Those that have been given input, linked by `next_active`. */
    size_t held_bytes;       /* What operators hold until they are flushed. */

    size_t capacity;
    size_t held_capacity;
    int64_t started_ms;
    bool (*others_wait)(void *context);
    void *context;

    struct shared_index *indexes; /* All that are stored, linked by `next`. */
    uint32_t last_space;
    uint32_t last_committed_space;
    struct buffer dropped_spaces;
    struct buffer key; /* Scratch for any user, until its next call into the cache. */
    struct buffer value;
    struct arena scratch; /* For a stream query's record, or one step of its backlog. */
    struct error error;   /* Scratch too. */

    /* See desks.h. */
    struct team *team;
    struct epoch *desks;
    size_t desk_count;
    struct epoch *whole;   /* Of a desk. */
    size_t query_count;    /* That work here. */
    size_t borrowed_bytes; /* A desk's share of what the whole epoch holds itself. */
};

MUST_CHECK bool epoch_init(struct epoch *epoch, struct store *store, struct log *log,
                           size_t memory_bytes, struct error *err);
void epoch_free(struct epoch *epoch);
void epoch_set_memory(struct epoch *epoch, size_t memory_bytes);

void epoch_begin(struct epoch *epoch);
/* What waits for the commit, apart from its desks'. */
size_t epoch_own_bytes(const struct epoch *epoch);
/* Of changed state, held groups and records to send. These two are cheap enough for each record. */
size_t epoch_gathered_bytes(const struct epoch *epoch);
bool epoch_is_full(const struct epoch *epoch);
bool epoch_should_end(const struct epoch *epoch);
bool epoch_must_end(const struct epoch *epoch);
/* Whether operators that need not be flushed may go on holding what they do. */
bool epoch_may_hold(const struct epoch *epoch);
/* The limit for the work that flushing operators causes, after the intake has ended. */
bool epoch_is_overdrawn(const struct epoch *epoch);
/* After a failure the engine's memory is ahead of the store, and it must do no more. */
MUST_CHECK bool epoch_commit(struct epoch *epoch, struct error *err);

uint32_t epoch_new_space(struct epoch *epoch);
/*
 * Where the rows of a load into that space go. A crash may keep them without the rest of the
 * commit, so writing them again must change nothing.
 */
struct store_batch *epoch_batch_for_load(struct epoch *epoch, uint32_t space);
/* Takes effect after every other write of the epoch. */
void epoch_drop_space(struct epoch *epoch, enum store_family family, uint32_t space);

/* A feed, table or view keeps where it stands in a record, under its kind and id. */
void epoch_put_record(struct epoch *epoch, const char *kind, uint32_t id, struct slice record);
struct slice epoch_record_key(const char *kind, uint32_t id, struct buffer *key);
void epoch_delete_record(struct epoch *epoch, const char *kind, uint32_t id);
bool epoch_get_record(struct epoch *epoch, const char *kind, uint32_t id, struct buffer *record);
/* Appends the ids of the kind's committed records, as big-endian numbers of 4 bytes. */
void epoch_list_records(struct epoch *epoch, const char *kind, struct buffer *ids);
