/*
 * state.h - the engine's write-back cache over the store.
 *
 * Reads see this epoch's writes. Writes gather until state_flush puts each
 * changed key into the batch once, in key order. Operators' state that was read
 * stays in memory while there is room. What was only written does not, and nor do
 * mirrored rows: few are read twice.
 *
 * A storage failure is remembered, and reads as "missing". The engine looks at
 * `failed` before it commits, so operators need no path for it.
 *
 * Threads: whoever holds the engine.
 */
#pragma once

#include "base/arena.h"
#include "base/sort.h"
#include "store/store.h"

struct state {
    struct store *store;
    bool failed;
    struct error error;

    struct map entries;
    struct map rows; /* Of mirrors. They are in `row_arena`, and all leave with the flush. */
    struct arena row_arena;
    const struct state *shared; /* If that has the rows in its place, and this only reads them. */
    struct sort_list expected;
    struct sort_list dirty;
    struct state_entry *oldest; /* The queue of kept entries, for eviction. */
    struct state_entry *newest;
    size_t capacity;
    size_t kept_bytes;
    size_t dirty_kept_bytes;
    size_t passing_bytes; /* Of entries that leave with the flush. */
    struct buffer scratch;
};

void state_init(struct state *state, struct store *store, size_t capacity);
void state_free(struct state *state);

/* The value lasts until the next call on the state. */
bool state_get(struct state *state, enum store_family family, struct slice key,
               struct slice *value);
/* The same for operators' state that will not be read again, and so is not kept. */
bool state_get_once(struct state *state, struct slice key, struct slice *value);
/* The value must not be one that the state returned. */
void state_put(struct state *state, enum store_family family, struct slice key, struct slice value);
void state_delete(struct state *state, enum store_family family, struct slice key);

/* Notes a mirrored row that will be read soon. */
void state_expect_row(struct state *state, struct slice key);
/* Reads those rows together, in key order, until `most_bytes` of entries are passing. */
void state_fetch_rows(struct state *state, size_t most_bytes);

/* A memo is derived data that shares the cache's room, and is never stored. */
bool state_recall(struct state *state, struct slice key, struct slice *value);
void state_memorize(struct state *state, struct slice key, struct slice value);
void state_forget(struct state *state, struct slice key);

void state_flush(struct state *state, struct store_batch *batch);

/* Whether the read found something. A failure, described in `state->error`, is remembered. */
bool state_found(struct state *state, enum store_result result);
/* Remembers that stored bytes made no sense. `what` names them. */
void state_damaged(struct state *state, const char *what);
