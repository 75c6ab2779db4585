#include "cache/state.h"

#include <stdlib.h>

#include "base/memory.h"

enum {
    ALLOCATION_STEP = 16,
    ROWS_FETCHED_AT_ONCE = 256
};

struct state_entry {
    struct map_item item;
    struct state_entry *newer;
    char *value; /* In `bytes`, after the key, until it outgrows that. */
    uint32_t length;
    uint32_t capacity;
    uint32_t size; /* What the entry counts for. */
    uint8_t family;
    bool is_kept; /* Otherwise it leaves with the flush. */
    bool present;
    bool dirty;
    bool used; /* Since eviction last passed it. */
    char bytes[];
};

static bool has_own_value(const struct state_entry *entry)
{
    return entry->value != entry->bytes + entry->item.key.length;
}

static struct map *map_for(struct state *state, enum store_family family)
{
    return family == STORE_TABLES ? &state->rows : &state->entries;
}

static void free_entry(struct state_entry *entry)
{
    if (has_own_value(entry)) {
        free(entry->value);
    }
    free(entry);
}

static void count_bytes(struct state *state, const struct state_entry *entry, size_t bytes)
{
    if (!entry->is_kept) {
        state->passing_bytes += bytes;
        return;
    }
    state->kept_bytes += bytes;
    if (entry->dirty) {
        state->dirty_kept_bytes += bytes;
    }
}

static void enqueue(struct state *state, struct state_entry *entry)
{
    entry->newer = NULL;
    if (state->oldest) {
        state->newest->newer = entry;
    } else {
        state->oldest = entry;
    }
    state->newest = entry;
}

/* First in, first out, with a second chance for an entry that was used again. */
static void make_room(struct state *state)
{
    size_t room = state->capacity - state->capacity / 4; /* The rest is for the map. */

    /* Clean entries must be a fair part of the queue, or finding one would take long. */
    while (state->kept_bytes > room && state->kept_bytes - state->dirty_kept_bytes > room / 8) {
        struct state_entry *entry = state->oldest;

        state->oldest = entry->newer;
        if (entry->dirty || entry->used) {
            entry->used = false;
            enqueue(state, entry);
            continue;
        }
        state->kept_bytes -= entry->size;
        map_remove(&state->entries, &entry->item, map_hash(entry->item.key));
        free_entry(entry);
    }
}

/* An entry that is wanted. */
struct wanted {
    enum store_family family;
    struct slice key;
    size_t value_length;
    bool is_kept;
};

static struct state_entry *add_entry(struct state *state, struct wanted wanted, uint64_t hash)
{
    size_t needed = sizeof(struct state_entry) + wanted.key.length + wanted.value_length;
    size_t size = (needed + ALLOCATION_STEP - 1) / ALLOCATION_STEP * ALLOCATION_STEP;

    make_room(state);
    struct state_entry *entry = wanted.family == STORE_TABLES
                                    ? arena_alloc(&state->row_arena, 1, size)
                                    : memory_resize(NULL, size, 1);

    *entry = (struct state_entry){.item.key = {entry->bytes, wanted.key.length},
                                  .value = entry->bytes + wanted.key.length,
                                  .capacity = (uint32_t)(size - needed + wanted.value_length),
                                  .size = (uint32_t)size,
                                  .family = (uint8_t)wanted.family,
                                  .is_kept = wanted.is_kept};
    memcpy(entry->bytes, wanted.key.data, wanted.key.length);
    map_insert(map_for(state, wanted.family), &entry->item, hash);
    count_bytes(state, entry, size);
    if (entry->is_kept) {
        enqueue(state, entry);
    }
    return entry;
}

static void set_value(struct state *state, struct state_entry *entry, struct slice value)
{
    if (value.length > entry->capacity) {
        size_t capacity = value.length + ALLOCATION_STEP;
        size_t added = has_own_value(entry) && entry->family != STORE_TABLES
                           ? capacity - entry->capacity
                           : capacity;

        entry->value = entry->family == STORE_TABLES
                           ? arena_bytes(&state->row_arena, capacity)
                           : memory_resize(has_own_value(entry) ? entry->value : NULL, capacity, 1);
        entry->capacity = (uint32_t)capacity;
        entry->size += (uint32_t)added;
        count_bytes(state, entry, added);
    }
    if (value.length) {
        memcpy(entry->value, value.data, value.length);
    }
    entry->length = (uint32_t)value.length;
    entry->present = true;
}

static bool use_entry(struct state_entry *entry, struct slice *value)
{
    if (entry->is_kept) {
        entry->used = true;
    }
    *value = (struct slice){entry->value, entry->length};
    return entry->present;
}

static struct state_entry *find_or_add(struct state *state, struct wanted wanted)
{
    uint64_t hash = map_hash(wanted.key);
    struct state_entry *entry = map_find(map_for(state, wanted.family), wanted.key, hash);

    return entry ? entry : add_entry(state, wanted, hash);
}

static void mark_dirty(struct state *state, struct state_entry *entry)
{
    if (entry->dirty) {
        return;
    }
    entry->dirty = true;
    sort_list_add(&state->dirty, &entry->item);
    if (entry->is_kept) {
        state->dirty_kept_bytes += entry->size;
    }
}

void state_init(struct state *state, struct store *store, size_t capacity)
{
    *state = (struct state){.store = store, .capacity = capacity};
}

void state_free(struct state *state)
{
    for (size_t i = 0; i < state->entries.capacity; i++) {
        if (state->entries.slots[i].item) {
            free_entry((struct state_entry *)state->entries.slots[i].item);
        }
    }
    map_free(&state->entries);
    map_free(&state->rows);
    arena_free(&state->row_arena);
    sort_list_free(&state->expected);
    sort_list_free(&state->dirty);
    buffer_free(&state->scratch);
}

bool state_found(struct state *state, enum store_result result)
{
    state->failed |= result == STORE_FAILED;
    return result == STORE_FOUND;
}

void state_damaged(struct state *state, const char *what)
{
    if (!state->failed) {
        state->failed = true;
        error_set(&state->error, ERROR_STORAGE, "%s in the store is damaged", what);
        error_hint(&state->error, "Start with an empty data.dir to load everything again.");
    }
}

static bool find_value(struct state *state, struct wanted wanted, struct slice *value)
{
    enum store_family family = wanted.family;
    struct slice key = wanted.key;
    uint64_t hash = map_hash(key);
    const struct map *map =
        family == STORE_TABLES && state->shared ? &state->shared->rows : map_for(state, family);
    struct state_entry *entry = map_find(map, key, hash);

    if (entry) {
        return use_entry(entry, value);
    }
    buffer_reset(&state->scratch);
    if (!state_found(state,
                     store_get(state->store, NULL, family, key, &state->scratch, &state->error))) {
        return false;
    }
    *value = buffer_slice(&state->scratch);
    if (wanted.is_kept) {
        wanted.value_length = value->length;
        set_value(state, add_entry(state, wanted, hash), *value);
    }
    return true;
}

bool state_get(struct state *state, enum store_family family, struct slice key, struct slice *value)
{
    return find_value(state, (struct wanted){family, key, 0, family == STORE_STATE}, value);
}

bool state_get_once(struct state *state, struct slice key, struct slice *value)
{
    return find_value(state, (struct wanted){STORE_STATE, key, 0, false}, value);
}

void state_put(struct state *state, enum store_family family, struct slice key, struct slice value)
{
    struct state_entry *entry =
        find_or_add(state, (struct wanted){family, key, value.length, false});

    mark_dirty(state, entry);
    set_value(state, entry, value);
}

void state_delete(struct state *state, enum store_family family, struct slice key)
{
    struct state_entry *entry = find_or_add(state, (struct wanted){family, key, 0, false});

    mark_dirty(state, entry);
    entry->present = false;
}

void state_expect_row(struct state *state, struct slice key)
{
    struct map_item *item = arena_alloc(&state->row_arena, 1, sizeof *item);

    item->key = arena_copy(&state->row_arena, key);
    sort_list_add(&state->expected, item);
    state->passing_bytes += sizeof *item + key.length;
}

struct fetch {
    struct state *state;
    struct slice keys[ROWS_FETCHED_AT_ONCE];
};

/* A row that this epoch has written is newer than the store's. */
static void keep_fetched(void *context, size_t index, struct slice value)
{
    struct fetch *fetch = context;
    struct wanted wanted = {STORE_TABLES, fetch->keys[index], value.length, false};
    uint64_t hash = map_hash(wanted.key);

    if (!map_find(&fetch->state->rows, wanted.key, hash)) {
        set_value(fetch->state, add_entry(fetch->state, wanted, hash), value);
    }
}

void state_fetch_rows(struct state *state, size_t most_bytes)
{
    struct sort_list *expected = &state->expected;
    struct fetch fetch = {.state = state};

    sort_list_sort(expected);
    for (size_t next = 0; next < expected->count && state->passing_bytes < most_bytes;) {
        size_t count = 0;

        while (count < ROWS_FETCHED_AT_ONCE && next < expected->count) {
            fetch.keys[count++] = expected->entries[next++].item->key;
        }
        state->failed |= !store_get_many(state->store, STORE_TABLES, fetch.keys, count,
                                         keep_fetched, &fetch, &state->error);
    }
    sort_list_reset(expected);
}

bool state_recall(struct state *state, struct slice key, struct slice *value)
{
    struct state_entry *entry = map_find(&state->entries, key, map_hash(key));

    return entry && use_entry(entry, value);
}

void state_memorize(struct state *state, struct slice key, struct slice value)
{
    set_value(state, find_or_add(state, (struct wanted){STORE_STATE, key, value.length, true}),
              value);
}

void state_forget(struct state *state, struct slice key)
{
    struct state_entry *entry = map_find(&state->entries, key, map_hash(key));

    if (entry) {
        entry->present = false;
    }
}

void state_flush(struct state *state, struct store_batch *batch)
{
    sort_list_sort(&state->dirty);
    for (size_t i = 0; i < state->dirty.count; i++) {
        struct state_entry *entry = (struct state_entry *)state->dirty.entries[i].item;

        if (entry->present) {
            store_batch_put(batch, entry->family, entry->item.key,
                            (struct slice){entry->value, entry->length});
        } else {
            store_batch_delete(batch, entry->family, entry->item.key);
        }
        entry->dirty = false;
        if (!entry->is_kept && entry->family != STORE_TABLES) {
            map_remove(&state->entries, &entry->item, map_hash(entry->item.key));
            free_entry(entry);
        }
    }
    sort_list_reset(&state->dirty);
    map_free(&state->rows);
    arena_reset(&state->row_arena);
    state->dirty_kept_bytes = 0;
    state->passing_bytes = 0;
    make_room(state);
}
