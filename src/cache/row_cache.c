#include "cache/row_cache.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/map.h"
#include "base/memory.h"

enum {
    WAYS = 8,
    LOCK_COUNT = 64,
    TYPICAL_ENTRY_BYTES = 128,
    LARGEST_ENTRY_BYTES = 16 * 1024
};

struct entry {
    uint64_t epoch;
    uint16_t form; /* enum row_form */
    uint16_t key_length;
    uint32_t row_length;
    char bytes[];
};

/* The entries whose hashes share a place. */
struct set {
    uint16_t tags[WAYS];
    struct entry *entries[WAYS];
};

struct row_cache {
    _Atomic size_t references;
    struct set *sets;
    size_t set_count;
    _Atomic uint64_t *stamps;
    size_t stamp_count;
    _Atomic size_t size;
    size_t capacity;
    pthread_mutex_t locks[LOCK_COUNT];
};

struct row_cache *row_cache_create(size_t capacity)
{
    struct row_cache *cache = memory_alloc(1, sizeof *cache);

    cache->references = 1;
    cache->set_count = capacity / TYPICAL_ENTRY_BYTES / WAYS + 1;
    cache->sets = memory_alloc(cache->set_count, sizeof *cache->sets);
    cache->stamp_count = cache->set_count * WAYS;
    cache->stamps = memory_alloc(cache->stamp_count, sizeof *cache->stamps);
    cache->size = cache->set_count * sizeof(struct set) + cache->stamp_count * sizeof(uint64_t);
    cache->capacity = capacity;
    for (size_t i = 0; i < LOCK_COUNT; i++) {
        pthread_mutex_init(&cache->locks[i], NULL);
    }
    return cache;
}

struct row_cache *row_cache_retain(struct row_cache *cache)
{
    cache->references++;
    return cache;
}

void row_cache_release(struct row_cache *cache)
{
    if (!cache || --cache->references > 0) {
        return;
    }
    for (size_t i = 0; i < cache->set_count; i++) {
        for (size_t way = 0; way < WAYS; way++) {
            free(cache->sets[i].entries[way]);
        }
    }
    free(cache->sets);
    free((void *)cache->stamps);
    free(cache);
}

static uint16_t tag_of(uint64_t hash)
{
    return (uint16_t)(hash >> 48);
}

static size_t size_of(const struct entry *entry)
{
    return sizeof *entry + entry->key_length + entry->row_length;
}

/* WAYS if the key is not there. */
static size_t find_way(const struct set *set, struct slice key, enum row_form form, uint64_t hash)
{
    for (size_t way = 0; way < WAYS; way++) {
        const struct entry *entry = set->entries[way];

        if (set->tags[way] == tag_of(hash) && entry && entry->form == form &&
            slice_equal((struct slice){entry->bytes, entry->key_length}, key)) {
            return way;
        }
    }
    return WAYS;
}

void row_cache_stamp(struct row_cache *cache, struct slice key, uint64_t epoch)
{
    /* Publishing the epoch takes a lock, which orders this before its readers. */
    atomic_store_explicit(&cache->stamps[map_hash(key) % cache->stamp_count], epoch,
                          memory_order_relaxed);
}

bool row_cache_get(struct row_cache *cache, struct slice key, enum row_form form, uint64_t epoch,
                   struct buffer *out)
{
    if (!cache) {
        return false;
    }
    uint64_t hash = map_hash(key);
    size_t index = hash % cache->set_count;
    struct set *set = &cache->sets[index];

    pthread_mutex_lock(&cache->locks[index % LOCK_COUNT]);
    uint64_t stamp = cache->stamps[hash % cache->stamp_count];
    size_t way = find_way(set, key, form, hash);
    const struct entry *entry = way < WAYS ? set->entries[way] : NULL;
    bool is_current = entry && stamp <= entry->epoch && stamp <= epoch;

    if (is_current) {
        buffer_append(out, entry->bytes + entry->key_length, entry->row_length);
    }
    pthread_mutex_unlock(&cache->locks[index % LOCK_COUNT]);
    return is_current;
}

static void evict(struct row_cache *cache, struct set *set, size_t way)
{
    if (set->entries[way]) {
        cache->size -= size_of(set->entries[way]);
        free(set->entries[way]);
        set->entries[way] = NULL;
    }
}

/* Frees the key's own way, or else finds an empty one, or else frees an arbitrary one. */
static size_t clear_way(struct row_cache *cache, struct set *set, struct slice key,
                        enum row_form form, uint64_t hash)
{
    size_t way = find_way(set, key, form, hash);

    for (size_t empty = 0; way == WAYS && empty < WAYS; empty++) {
        if (!set->entries[empty]) {
            way = empty;
        }
    }
    way = way < WAYS ? way : tag_of(hash) % WAYS;
    evict(cache, set, way);
    return way;
}

void row_cache_put(struct row_cache *cache, struct slice key, enum row_form form, uint64_t epoch,
                   struct slice row)
{
    size_t size = sizeof(struct entry) + key.length + row.length;

    if (!cache || size > LARGEST_ENTRY_BYTES) {
        return;
    }
    uint64_t hash = map_hash(key);
    size_t index = hash % cache->set_count;
    struct set *set = &cache->sets[index];

    pthread_mutex_lock(&cache->locks[index % LOCK_COUNT]);
    size_t way = clear_way(cache, set, key, form, hash);

    for (size_t other = 0; other < WAYS && cache->size + size > cache->capacity; other++) {
        evict(cache, set, other);
    }
    if (cache->size + size <= cache->capacity) {
        struct entry *entry = memory_resize(NULL, size, 1);

        *entry = (struct entry){epoch, (uint16_t)form, (uint16_t)key.length, (uint32_t)row.length};
        memcpy(entry->bytes, key.data, key.length);
        memcpy(entry->bytes + key.length, row.data, row.length);
        set->entries[way] = entry;
        set->tags[way] = tag_of(hash);
        cache->size += size;
    }
    pthread_mutex_unlock(&cache->locks[index % LOCK_COUNT]);
}
