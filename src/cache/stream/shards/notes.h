/*
 * notes.h - the latest word from each shard of each persistent query, on this node or another.
 *
 * Nodes pass them on as JSON: an array with an object for each shard that they run.
 *
 * A zeroed one is empty and ready. Threads: one at a time.
 */
#pragma once

#include "cache/stream/shards/progress.h"
#include "cache/stream/shards/roll.h"
#include "cache/stream/streams.h"

struct note {
    struct map_item item;
    uint32_t key[2];      /* The query's id, and the bay. */
    struct progress done; /* All that comes of these records is committed, and readers see it. */
    bool is_running;
    bool is_busy; /* With work that follows from no topic. */
    int64_t row_count;
    struct stream_query_status status;
};

struct notes {
    struct map by_key;
};

/* NULL if that shard has not been heard from. */
const struct note *notes_find(const struct notes *notes, uint32_t id, uint32_t bay);
/* Copies it, but for a progress that is empty. Returns whether anything has changed. */
bool notes_put(struct notes *notes, const struct note *note);
/* Forgets those of queries that have been dropped. NULL forgets all. */
void notes_prune(struct notes *notes, const struct roll *roll);

/* Each takes only the bays whose flags are set. */
json_t *notes_export(const struct notes *notes, const bool bays[MOST_BAYS]);
void notes_import(struct notes *notes, json_t *array, const bool bays[MOST_BAYS]);
