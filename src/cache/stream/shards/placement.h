/*
 * placement.h - where the shards of a persistent query run, and which of them holds a key.
 *
 * A *bay* is a store with a changelog of its own. Bay 0, the *home*, has the catalog, the views
 * and the queries that are not spread, and belongs to slot 0. Then each slot has a bay on disk,
 * and after those, one in memory.
 *
 * A placement is fixed when its query is created, and is stored as JSON in the query's record.
 * That, and the choice of a shard for a key, are part of the storage format.
 */
#pragma once

#include <jansson.h>

#include "data/value.h"

enum {
    HOME_BAY = 0,
    MOST_SLOTS = 64,
    MOST_BAYS = 1 + 2 * MOST_SLOTS
};

struct placement {
    uint32_t first_bay; /* Shard 0's. The others follow. */
    uint32_t shard_count;
    int32_t partition_count; /* Of its largest topic, when it was created. */
    bool is_table;           /* It keeps rows for readers. */
    json_t *topics;          /* Their names, in the query's order. These two are borrowed. */
    json_t *start;           /* Where it begins in them, as a progress. */
};

/* NULL gives a query at home. */
struct placement placement_read(json_t *json);
json_t *placement_json(const struct placement *placement);

static inline bool placement_is_spread(const struct placement *placement)
{
    return placement->first_bay != HOME_BAY;
}

static inline bool placement_has_bay(const struct placement *placement, uint32_t bay)
{
    return bay >= placement->first_bay && bay - placement->first_bay < placement->shard_count;
}

static inline uint32_t bay_slot(uint32_t bay, uint32_t slot_count)
{
    return bay == HOME_BAY ? 0 : (bay - 1) % slot_count;
}

/*
 * A key in the KAFKA format goes to the shard that reads the partition which Java's producer
 * chooses for it. `scratch` is overwritten.
 */
uint32_t placement_shard_of(const struct placement *placement, const struct type *const *types,
                            const struct value *key, size_t count, struct buffer *scratch);
