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
                           struct error *err);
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
void engine_drop_table(struct engine *engine, uint32_t id);
/* A view with the same name is dropped in the same step. */
void engine_add_view(struct engine *engine, const struct view_spec *spec);
void engine_drop_view(struct engine *engine, uint32_t id);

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
/* The bytes on disk of a view's rows and its operators' state. */
uint64_t engine_view_size(struct engine *engine, uint32_t id);
