/*
 * streams.h - runs the queries of ksqlDB's dialect, persistent and push.
 *
 * One thread reads their topics in epochs. Each ends in one commit of their state, their output
 * and their positions, so a restart loses and repeats nothing. It is not the views' thread: a
 * broker or a registry that is slow holds up no view.
 *
 * A queryable table is on the board under its name, like a view. Its row there is its key columns,
 * WINDOWSTART and WINDOWEND if it has windows, its value columns, and then ROWTIME, which the
 * shape's plan leaves out. Its key is its key columns and WINDOWSTART.
 *
 * The catalog decides what exists, and adds every persistent query again at each start. On Kafka
 * each bay has one of these, which runs its shards of the queries: see shards/placement.h.
 *
 * Threads: any. Unless it says otherwise, a call waits for the current epoch to end.
 */
#pragma once

#include "cache/engine.h"
#include "plan/ksql/stream_plan.h"

struct streams;
struct push_query;
struct survey;

struct streams_spec {
    struct store *store;
    struct log *log;
    size_t memory_bytes;
    struct engine *engine; /* At home. It shares the memory, and has the board. */
    size_t thread_count;   /* At home. */
    struct board *board;   /* These three are for any other bay. */
    uint32_t bay;
    uint32_t slot_count;
    struct survey *survey;                    /* NULL on the embedded log. */
    const struct registry_settings *registry; /* Or NULL. */
    const char *processing_log;               /* Its topic, which the catalog creates. Or NULL. */
    bool logs_rows;                           /* Whether that log may quote records. */
};

struct streams *streams_open(const struct streams_spec *spec, struct error *err);
/* Removes what is stored for ids that were not added, and starts the thread. */
MUST_CHECK bool streams_start(struct streams *streams, struct error *err);
/* Ends every push query and wait, now and from now on. It does not wait. */
void streams_interrupt(struct streams *streams);
/* After every push query is closed, and before the engine is. */
void streams_close(struct streams *streams);
/* False once the store has failed. It does not wait. */
MUST_CHECK bool streams_is_healthy(struct streams *streams, struct error *err);

/* Away from home. It does not wait. */
void streams_set_memory(struct streams *streams, size_t memory_bytes);
/* What each of the other bays of a node may have, if it runs so many. */
size_t streams_spread_memory(size_t memory_bytes, size_t bay_count);

struct stream_query_spec {
    uint32_t id; /* Never used twice. */
    const char *name;
    const struct stream_plan *plan;
    struct arena *arena; /* Of the plan. The call takes its contents, even if it fails. */
    bool is_paused;
    json_t *placement; /* NULL on the embedded log. */
};

struct placement_wish {
    uint32_t slot_count;
    bool is_in_memory;
};

/* At home, on Kafka: chooses a new query's placement, as new JSON. It waits only for the broker. */
json_t *streams_place(struct streams *streams, const struct stream_plan *plan,
                      struct placement_wish wish, struct error *err);

/*
 * A query with stored state takes it up. A new one has its starting positions stored by the time
 * this returns. One that runs under the id is replaced, and its state and positions are kept: the
 * plans may differ only in filters, projections and sources' added columns.
 */
MUST_CHECK bool streams_add(struct streams *streams, const struct stream_query_spec *spec,
                            struct error *err);
void streams_set_paused(struct streams *streams, uint32_t id, bool is_paused);
/* Stops it for good, and removes its state. */
void streams_drop(struct streams *streams, uint32_t id);

/* As topics_delete. Persistent queries will read any topic that takes its name from the start. */
MUST_CHECK bool streams_delete_topic(struct streams *streams, const char *name, struct error *err);

/* The counts are of this run, added up over its shards. */
struct stream_query_status {
    bool is_stalled; /* By `trouble`. It keeps trying. */
    struct error trouble;
    uint64_t records_read;
    uint64_t records_written;
    uint64_t records_skipped; /* They could not be read. */
    uint64_t rows_failed;     /* An expression failed, or the result could not be written. */
    uint64_t records_late;
    int64_t last_record_ms;
    uint64_t state_bytes;
};

void streams_status(struct streams *streams, uint32_t id, struct stream_query_status *out);

/*
 * Waits until every query that is neither paused nor stalled has processed all that its topics
 * hold now, and all that this leads to. Fails with ERROR_UNAVAILABLE after the time.
 */
MUST_CHECK bool streams_settle(struct streams *streams, int64_t timeout_ms, struct error *err);

/* Push queries */

enum push_end {
    PUSH_LIMIT_REACHED,
    PUSH_COMPLETED, /* It has reached the present, or was terminated. */
    PUSH_FAILED,
};

/* The callbacks come one at a time, from any thread. They must not block or call in here. */
struct push_spec {
    const char *name;
    const struct stream_plan *plan; /* It must last until streams_close_push. */
    /* A value for each of the plan's columns. Setting the error and returning false ends it. */
    bool (*on_row)(void *context, const struct value *row, bool is_deletion, struct error *err);
    /* After the last row of an epoch that had any. */
    void (*on_flush)(void *context);
    /* Optional. While it is true, a query that reads history waits, until streams_wake. */
    bool (*is_full)(void *context);
    /* The last call. `err` is set for PUSH_FAILED. */
    void (*on_end)(void *context, enum push_end end, const struct error *err);
    void *context;
};

/* Its starting positions are fixed by the time it returns. */
struct push_query *streams_open_push(struct streams *streams, const struct push_spec *spec,
                                     struct error *err);
/* Once it returns there are no more callbacks. */
void streams_close_push(struct streams *streams, struct push_query *query);
/* Says that a client is no longer full. It does not wait. */
void streams_wake(struct streams *streams);
/* Ends the push query with the name, as PUSH_COMPLETED. False if none is running. */
bool streams_end_push(struct streams *streams, const char *name);
