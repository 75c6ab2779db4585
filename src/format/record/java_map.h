/*
 * java_map.h - gives a map's entries the order in which Java's maps would list them.
 *
 * That order decides the bytes of schemaless JSON. A HashMap lists its keys by bucket,
 * so it depends on how many buckets the map began with.
 *
 * Collect the entries in the order in which Java would put them. A repeated key keeps
 * its first place and its last value. The result borrows the entries, rearranged.
 */
#pragma once

#include "weir_connector.h"

enum {
    JAVA_MAP_DEFAULT_CAPACITY = 16
};

/* As after `new HashMap<>(capacity)`. */
struct weir_datum java_map_hashed(struct weir_entry *entries, size_t count, size_t capacity);
/* As a LinkedHashMap. */
struct weir_datum java_map_linked(struct weir_entry *entries, size_t count);

/* Whether java_map_hashed gave this map, and would leave it as it is with that capacity. */
bool java_map_is_hashed(const struct weir_datum *map, size_t capacity);

/* The capacity of `new HashMap<>(other)`, for another with that many entries. */
static inline size_t java_map_copy_capacity(size_t count)
{
    return count ? count * 4 / 3 + 1 : JAVA_MAP_DEFAULT_CAPACITY;
}
