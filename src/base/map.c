#include "base/map.h"

#include <stdlib.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/memory.h"

enum {
    FIRST_CAPACITY = 16,
    CACHE_LINE_BYTES = 64
};

uint64_t map_hash(struct slice key)
{
    return XXH3_64bits(key.data, key.length);
}

void *map_find(const struct map *map, struct slice key, uint64_t hash)
{
    if (map->count == 0) {
        return NULL;
    }
    size_t mask = map->capacity - 1;

    for (size_t i = hash & mask; map->slots[i].item; i = (i + 1) & mask) {
        if (map->slots[i].hash == hash && slice_equal(map->slots[i].item->key, key)) {
            return map->slots[i].item;
        }
    }
    return NULL;
}

void map_prefetch_slot(const struct map *map, uint64_t hash)
{
    if (map->count) {
        __builtin_prefetch(&map->slots[hash & (map->capacity - 1)]);
    }
}

void map_prefetch_item(const struct map *map, uint64_t hash, size_t bytes)
{
    if (map->count == 0) {
        return;
    }
    size_t mask = map->capacity - 1;
    size_t i = hash & mask;

    while (map->slots[i].item && map->slots[i].hash != hash) {
        i = (i + 1) & mask;
    }
    for (size_t offset = 0; map->slots[i].item && offset < bytes; offset += CACHE_LINE_BYTES) {
        __builtin_prefetch((const char *)map->slots[i].item + offset);
    }
}

static void place(struct map *map, struct map_slot slot)
{
    size_t mask = map->capacity - 1;
    size_t i = slot.hash & mask;

    while (map->slots[i].item) {
        i = (i + 1) & mask;
    }
    map->slots[i] = slot;
}

static void grow(struct map *map)
{
    struct map old = *map;

    map->capacity = old.capacity ? old.capacity * 2 : FIRST_CAPACITY;
    map->slots = memory_alloc(map->capacity, sizeof *map->slots);
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.slots[i].item) {
            place(map, old.slots[i]);
        }
    }
    free(old.slots);
}

void map_insert(struct map *map, struct map_item *item, uint64_t hash)
{
    if (map->count >= map->capacity / 4 * 3) {
        grow(map);
    }
    place(map, (struct map_slot){hash, item});
    map->count++;
}

void map_remove(struct map *map, const struct map_item *item, uint64_t hash)
{
    size_t mask = map->capacity - 1;
    size_t hole = hash & mask;

    while (map->slots[hole].item != item) {
        hole = (hole + 1) & mask;
    }
    /* Move up each later item of the run that the hole would cut off from its home slot. */
    for (size_t i = (hole + 1) & mask; map->slots[i].item; i = (i + 1) & mask) {
        if (((i - map->slots[i].hash) & mask) >= ((i - hole) & mask)) {
            map->slots[hole] = map->slots[i];
            hole = i;
        }
    }
    map->slots[hole].item = NULL;
    map->count--;
}

void map_free(struct map *map)
{
    free(map->slots);
    *map = (struct map){0};
}
