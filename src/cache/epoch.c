#include "cache/epoch.h"

#include "base/budget.h"
#include "base/clock.h"
#include "cache/desks.h"
#include "cache/space.h"

enum {
    CONTENDED_MS = 20, /* How long an epoch runs on while other work waits. */
    /* Long epochs fold many changes into one write, which is what drains a backlog. */
    SOFT_LIMIT_MS = 2000,
    HARD_LIMIT_MS = 3000,
    OVERDRAWN_MS = 5000,
};

static const char spaces_kind[] = "spaces";

bool epoch_init(struct epoch *epoch, struct store *store, struct log *log, size_t memory_bytes,
                struct error *err)
{
    *epoch = (struct epoch){
        .number = 1,
        .log = log,
        .bags = {.state = &epoch->state, .lock = PTHREAD_MUTEX_INITIALIZER},
        .row_cache = row_cache_create(budget_bytes(memory_bytes, BUDGET_ROW_CACHE)),
        .batch = store_batch_create(store),
        .loaded = store_batch_create(store),
    };
    state_init(&epoch->state, store, 0);
    epoch_set_memory(epoch, memory_bytes);
    if (epoch_get_record(epoch, spaces_kind, 0, &epoch->value)) {
        epoch->last_space =
            (uint32_t)decode_varint(&(struct decoder){.rest = buffer_slice(&epoch->value)});
    }
    epoch->last_committed_space = epoch->last_space;
    *err = epoch->state.error;
    return !epoch->state.failed;
}

void epoch_set_memory(struct epoch *epoch, size_t memory_bytes)
{
    epoch->capacity = budget_bytes(memory_bytes, BUDGET_EPOCH);
    epoch->held_capacity = budget_bytes(memory_bytes, BUDGET_HELD_GROUPS);
    epoch->state.capacity = budget_bytes(memory_bytes, BUDGET_STATE_CACHE);
}

void epoch_free(struct epoch *epoch)
{
    desks_close(epoch);
    outbox_free(&epoch->outbox);
    bags_free(&epoch->bags);
    state_free(&epoch->state);
    if (!epoch->whole) {
        row_cache_release(epoch->row_cache);
        store_batch_destroy(epoch->batch);
        store_batch_destroy(epoch->loaded);
    }
    arena_free(&epoch->scratch);
    arena_free(&epoch->intake);
    buffer_free(&epoch->dropped_spaces);
    buffer_free(&epoch->key);
    buffer_free(&epoch->value);
}

void epoch_begin(struct epoch *epoch)
{
    epoch->started_ms = clock_steady_ms();
    desks_align(epoch);
}

/* Sorting a load's rows takes as much again as they do. */
static size_t batched_bytes(const struct epoch *epoch)
{
    return store_batch_size(epoch->batch) + 2 * store_batch_size(epoch->loaded);
}

size_t epoch_own_bytes(const struct epoch *epoch)
{
    return epoch->state.passing_bytes + bags_size(&epoch->bags) + epoch->outbox.arena.size +
           (epoch->whole ? 0 : batched_bytes(epoch));
}

size_t epoch_gathered_bytes(const struct epoch *epoch)
{
    return epoch->state.passing_bytes + epoch->state.dirty_kept_bytes + bags_size(&epoch->bags) +
           epoch->outbox.arena.size + epoch->held_bytes;
}

bool epoch_is_full(const struct epoch *epoch)
{
    return epoch_gathered_bytes(epoch) >=
           epoch->capacity + epoch->held_capacity + epoch->state.capacity / 2;
}

bool epoch_may_hold(const struct epoch *epoch)
{
    return epoch->held_bytes < epoch->held_capacity / 8 * 7;
}

/* Changed state is part of the state's cache, so it has a limit of its own. */
static bool has_used(const struct epoch *epoch, size_t quarters, int64_t limit_ms)
{
    size_t bytes = epoch_own_bytes(epoch) + epoch->borrowed_bytes;

    return epoch->state.failed || bytes >= epoch->capacity / 4 * quarters ||
           epoch->state.dirty_kept_bytes >= epoch->state.capacity / 8 * quarters ||
           clock_steady_ms() - epoch->started_ms >= limit_ms;
}

static bool keeps_others_waiting(const struct epoch *epoch, int64_t limit_ms)
{
    return clock_steady_ms() - epoch->started_ms >= limit_ms && epoch->others_wait(epoch->context);
}

static bool holds_anywhere(const struct epoch *epoch, bool (*test)(const struct epoch *))
{
    for (size_t i = 0; i < epoch->desk_count; i++) {
        if (epoch->desks[i].query_count && test(&epoch->desks[i])) {
            return true;
        }
    }
    return test(epoch);
}

static bool is_past_soft_limits(const struct epoch *epoch)
{
    return has_used(epoch, 3, SOFT_LIMIT_MS) || !epoch_may_hold(epoch);
}

static bool is_past_hard_limits(const struct epoch *epoch)
{
    return has_used(epoch, 4, HARD_LIMIT_MS) || epoch->held_bytes >= epoch->held_capacity;
}

bool epoch_should_end(const struct epoch *epoch)
{
    return holds_anywhere(epoch, is_past_soft_limits) || keeps_others_waiting(epoch, CONTENDED_MS);
}

bool epoch_must_end(const struct epoch *epoch)
{
    return holds_anywhere(epoch, is_past_hard_limits) ||
           keeps_others_waiting(epoch, 4 * CONTENDED_MS);
}

bool epoch_is_overdrawn(const struct epoch *epoch)
{
    return has_used(epoch, 6, OVERDRAWN_MS);
}

static void add_drops(struct epoch *epoch)
{
    struct decoder drops = {.rest = buffer_slice(&epoch->dropped_spaces)};

    while (drops.rest.length) {
        enum store_family family = decode_byte(&drops);

        store_batch_delete_prefix(epoch->batch, family, decode_bytes(&drops, SPACE_BYTES));
    }
    epoch->dropped_spaces.length = 0;
}

static bool write_batch(struct epoch *epoch, struct error *err)
{
    if (!store_batch_is_empty(epoch->loaded) &&
        !store_write_bulk(epoch->state.store, STORE_TABLES, epoch->loaded, err)) {
        return false;
    }
    return epoch->is_local ? log_write_local(epoch->log, epoch->batch, err)
                           : outbox_commit(&epoch->outbox, epoch->log, epoch->batch, err);
}

bool epoch_commit(struct epoch *epoch, struct error *err)
{
    struct state *state = &epoch->state;

    desks_hand_in(epoch);
    bags_flush(&epoch->bags, epoch->batch);
    state_flush(state, epoch->batch);
    add_drops(epoch);
    arena_reset(&epoch->scratch);
    arena_reset(&epoch->intake);
    epoch->intake_count = 0;
    buffer_reset(&epoch->key);
    buffer_reset(&epoch->value);
    if (state->failed || !write_batch(epoch, &state->error)) {
        state->failed = true;
        *err = state->error;
        return false;
    }
    epoch->number++;
    epoch->last_committed_space = epoch->last_space;
    desks_clear(epoch);
    return true;
}

uint32_t epoch_new_space(struct epoch *epoch)
{
    struct buffer record = {0};

    buffer_append_varint(&record, ++epoch->last_space);
    epoch_put_record(epoch, spaces_kind, 0, buffer_slice(&record));
    buffer_free(&record);
    return epoch->last_space;
}

/*
 * They go ahead as a sorted file, unless a changelog needs them, or a crash could leave them in a
 * space that is then given to another.
 */
struct store_batch *epoch_batch_for_load(struct epoch *epoch, uint32_t space)
{
    bool may_go_ahead = space <= epoch->last_committed_space && !log_outlives_store(epoch->log);

    return may_go_ahead ? epoch->loaded : epoch->batch;
}

void epoch_drop_space(struct epoch *epoch, enum store_family family, uint32_t space)
{
    buffer_append_byte(&epoch->dropped_spaces, (uint8_t)family);
    buffer_append_big_endian(&epoch->dropped_spaces, space, SPACE_BYTES);
}

static struct slice kind_prefix(const char *kind, struct buffer *key)
{
    buffer_set(key, slice_of("cache/"));
    buffer_append_text(key, kind);
    buffer_append_byte(key, '/');
    return buffer_slice(key);
}

struct slice epoch_record_key(const char *kind, uint32_t id, struct buffer *key)
{
    kind_prefix(kind, key);
    buffer_append_big_endian(key, id, sizeof id);
    return buffer_slice(key);
}

void epoch_put_record(struct epoch *epoch, const char *kind, uint32_t id, struct slice record)
{
    store_batch_put(epoch->batch, STORE_META, epoch_record_key(kind, id, &epoch->key), record);
}

void epoch_delete_record(struct epoch *epoch, const char *kind, uint32_t id)
{
    store_batch_delete(epoch->batch, STORE_META, epoch_record_key(kind, id, &epoch->key));
}

bool epoch_get_record(struct epoch *epoch, const char *kind, uint32_t id, struct buffer *record)
{
    struct state *state = &epoch->state;

    return state_found(state,
                       store_get(state->store, NULL, STORE_META,
                                 epoch_record_key(kind, id, &epoch->key), record, &state->error));
}

void epoch_list_records(struct epoch *epoch, const char *kind, struct buffer *ids)
{
    struct state *state = &epoch->state;
    struct store_iterator *iterator = store_iterator_create(state->store, NULL, STORE_META, true);
    struct slice prefix = kind_prefix(kind, &epoch->key);
    struct slice key;
    struct slice record;

    store_iterator_seek_prefix(iterator, prefix, prefix);
    while (state_found(state, store_iterator_next(iterator, &key, &record, &state->error))) {
        buffer_append_slice(ids, slice_from(key, prefix.length));
    }
    store_iterator_destroy(iterator);
}
