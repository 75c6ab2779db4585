/*
 * engine.h - keeps materialized views up to date with their feeds.
 *
 * One thread runs epochs. Each gives a turn to one feed, to one table that is
 * catching up after a load, or to one view that is backfilling; commits; and
 * publishes every view that is then at a commit of all its sources.
 *
 * The catalog decides what exists. At each start it adds every feed, table and
 * view again, and the engine takes up what it has stored for their ids.
 *
 * Threads: any. A call waits for the current epoch to end.
 */
#pragma once

#include "cache/view.h"

struct engine;

struct engine *engine_open(struct store *store, struct log *log, size_t memory_bytes,
                           size_t thread_count, struct error *err);
/* Removes what is stored for ids that were not added, and publishes what it can. */
MUST_CHECK bool engine_recover(struct engine *engine, struct error *err);
/* Runs epochs on a thread of its own. */
void engine_start(struct engine *engine);
/* Runs one epoch on the caller's thread instead. False if there was nothing to do. */
bool engine_step(struct engine *engine);
void engine_stop(struct engine *engine);
/* After engine_stop, and once readers have released what they hold. */
void engine_close(struct engine *engine);

struct board *engine_board(struct engine *engine);
/* Its caches and epochs take their shares of this much from now on. It does not wait. */
void engine_set_memory(struct engine *engine, size_t memory_bytes);
/* False once the store has failed. Views then keep their last answers, and fall behind. */
MUST_CHECK bool engine_is_healthy(struct engine *engine, struct error *err);

/* Add a feed before its connector starts. Drop things in the reverse of the order they came. */
void engine_add_feed(struct engine *engine, uint32_t id, struct journal *journal,
                     struct barrier_source barriers);
void engine_drop_feed(struct engine *engine, uint32_t id);
void engine_add_table(struct engine *engine, uint32_t id, uint32_t feed);
/* From now on the table has metrics. See table_meter_open. */
void engine_meter_table(struct engine *engine, uint32_t id, const char *connector,
                        const char *name);
void engine_drop_table(struct engine *engine, uint32_t id);
/* Without a group, a view that has the name is dropped in the same step. No view may read that. */
void engine_add_view(struct engine *engine, const struct view_spec *spec);
void engine_drop_view(struct engine *engine, uint32_t id);
/* Adds the views of one group together, in order of id. */
void engine_add_views(struct engine *engine, const struct view_spec *specs, size_t count);
void engine_set_indexes(struct engine *engine, uint32_t view, const struct index_spec *specs,
                        size_t count);
/* It is not stored. A view that was asleep sleeps on after a start, until this is called. */
void engine_set_pace(struct engine *engine, uint32_t view, struct pace_spec spec);
/* Of the barrier that was asked for as the view was added, or 0 if that was at the start. */
uint64_t engine_creation_ticket(struct engine *engine, uint32_t view);
enum view_role engine_view_role(struct engine *engine, uint32_t id);
/* Sets the one function that is called when views have retired. It must not block. */
void engine_watch_retirement(struct engine *engine, void (*retired)(void *context), void *context);

/*
 * Keeps the view's feed from beginning a transaction at or after `order`, for at most
 * `patience_ms`. With 0 it begins none, and with no patience the limit ends. False if it is too
 * late for that, or either has been dropped.
 */
bool engine_limit_feed(struct engine *engine, uint32_t view, uint32_t feed, uint64_t order,
                       int64_t patience_ms);
/* Reads the view if it has every transaction before the limit, and no other. */
MUST_CHECK bool engine_read_at_limit(struct engine *engine, uint32_t view, uint32_t feed,
                                     struct reading *out);

struct table_status {
    enum table_phase phase;
    const struct table_schema *schema; /* NULL until its load begins. */
    uint64_t row_count;
    uint64_t size_bytes;
    bool is_reloading;
    uint64_t rows_loaded; /* These two count while it is loading. */
    uint64_t rows_to_load;
    struct error failure;
};

/* The schema is copied to `arena`. A table that is not there has a zeroed status. */
void engine_table_status(struct engine *engine, uint32_t id, struct arena *arena,
                         struct table_status *out);
/*
 * The bytes on disk of a view's rows, indexes and operators' state, and of the copy that other
 * views read. Each shared index is split evenly among the joins that use it.
 */
uint64_t engine_view_size(struct engine *engine, uint32_t id);
