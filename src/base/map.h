/*
 * map.h - a hash table from bytes to items that the caller owns.
 *
 * Open addressing with linear probing. An item begins with a struct map_item.
 * A zeroed map is empty and ready.
 */
#pragma once

#include "base/slice.h"

struct map_item {
    struct slice key;
};

struct map_slot {
    uint64_t hash;
    struct map_item *item; /* NULL if the slot is free. */
};

struct map {
    struct map_slot *slots;
    size_t capacity; /* 0, or a power of two. */
    size_t count;
};

uint64_t map_hash(struct slice key);
void *map_find(const struct map *map, struct slice key, uint64_t hash);
/* If the key is there already, map_find may give either item. */
void map_insert(struct map *map, struct map_item *item, uint64_t hash);
/* The item must be in the map. Items in later slots may move up. */
void map_remove(struct map *map, const struct map_item *item, uint64_t hash);
/* Frees the table but not the items, and leaves the map empty. */
void map_free(struct map *map);

/*
 * In a large map, a search waits for memory twice. Calling these two for several hashes, first one
 * and then the other, makes those waits overlap. `bytes` is how much of the item will be read.
 */
void map_prefetch_slot(const struct map *map, uint64_t hash);
void map_prefetch_item(const struct map *map, uint64_t hash, size_t bytes);

static inline size_t map_size(const struct map *map)
{
    return map->capacity * sizeof *map->slots;
}
