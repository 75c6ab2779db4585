/*
 * Compaction keeps the latest record of each key.
 *
 * A pass notes the latest offset of each key in the part written since the last one, for as
 * many keys as its table holds, and then rewrites the partition up to there. Records go in
 * order, so a tombstone never goes before what it deletes.
 */
#include <stdlib.h>
#include <xxhash.h>

#include "log/embedded/cleaning.h"

struct latest {
    XXH128_hash_t hash;
    int64_t end; /* The offset plus one. 0 in a free slot. */
};

struct key_table {
    struct latest *slots;
    size_t capacity;
    size_t count;
    uint64_t seed; /* Secret, so that nobody can choose keys that collide. */
};

/* The key's slot, or the free one where it would go. */
static struct latest *find_slot(const struct key_table *table, struct slice key)
{
    XXH128_hash_t hash = XXH3_128bits_withSeed(key.data, key.length, table->seed);
    size_t index = hash.low64 % table->capacity;

    while (table->slots[index].end && !XXH128_isEqual(table->slots[index].hash, hash)) {
        index = (index + 1) % table->capacity;
    }
    table->slots[index].hash = hash;
    return &table->slots[index];
}

static int64_t dirty_start(const struct partition *state)
{
    return state->clean_end > state->start ? state->clean_end : state->start;
}

static bool is_full(const struct key_table *table)
{
    return table->count >= table->capacity / 4 * 3;
}

/* Returns the offset up to which the table knows every key. */
static int64_t note_keys(struct cleaning *cleaning, struct key_table *table, int64_t limit)
{
    int64_t end = dirty_start(&cleaning->state);
    struct stored_batch stored;
    struct batch_entry entry;

    cleaning_seek(cleaning, end, limit);
    while (cleaning_next(cleaning, &stored) &&
           cleaning->now_ms - stored.batch.written_ms >= cleaning->config.min_compaction_lag_ms) {
        while (batch_next(&stored.batch, &entry)) {
            if (!entry.record.key.data || (int64_t)entry.record.offset < end) {
                continue;
            }
            if (is_full(table)) {
                return (int64_t)entry.record.offset;
            }
            struct latest *slot = find_slot(table, entry.record.key);

            table->count += slot->end == 0;
            slot->end = (int64_t)entry.record.offset + 1;
        }
        end = stored.end;
    }
    return end;
}

/* The outcome of a pass. */
struct pass {
    struct key_table table;
    int64_t end;
    int64_t clean_bytes;
    int64_t oldest_tombstone_ms;
    struct buffer value;
};

/* A record with no key was written before the topic was compacted, and stays. */
static bool keeps(const struct cleaning *cleaning, struct pass *pass, const struct batch *batch,
                  const struct batch_entry *entry)
{
    int64_t offset = (int64_t)entry->record.offset;

    if (offset >= pass->end) {
        return true;
    }
    if (entry->record.key.data && find_slot(&pass->table, entry->record.key)->end > offset + 1) {
        return false;
    }
    if (entry->record.key.data && !entry->record.value.data) {
        if (cleaning->now_ms - batch->written_ms > cleaning->config.delete_retention_ms) {
            return false;
        }
        if (!pass->oldest_tombstone_ms) {
            pass->oldest_tombstone_ms = batch->written_ms;
        }
    }
    pass->clean_bytes += (int64_t)entry->bytes.length;
    return true;
}

static void rewrite_batch(struct cleaning *cleaning, struct pass *pass, struct stored_batch *stored)
{
    size_t old_bytes = stored->batch.records.rest.length;
    size_t kept_bytes = 0;
    struct batch_entry entry;

    pass->value.length = 0;
    batch_write_head(&stored->batch, &pass->value);
    while (batch_next(&stored->batch, &entry)) {
        if (keeps(cleaning, pass, &stored->batch, &entry)) {
            buffer_append_slice(&pass->value, entry.bytes);
            kept_bytes += entry.bytes.length;
        }
    }
    if (stored->batch.records.failed) {
        cleaning->failed = !topic_refuse_damaged(cleaning->topic, &cleaning->error);
    } else if (kept_bytes == 0) {
        store_batch_delete(cleaning->writes, STORE_LOG, stored->key);
    } else if (kept_bytes < old_bytes) {
        store_batch_put(cleaning->writes, STORE_LOG, stored->key, buffer_slice(&pass->value));
    }
    cleaning->freed_bytes += (int64_t)(old_bytes - kept_bytes);
}

/* True if the table filled up before `limit`, so that another pass should follow. */
static bool run_pass(struct cleaning *cleaning, int64_t limit)
{
    struct partition *state = &cleaning->state;
    size_t most_slots = (size_t)cleaning->broker->config.dedupe_bytes / sizeof(struct latest);
    size_t wanted_slots = 2 * (size_t)(limit - dirty_start(state)) + 8;
    struct pass pass = {.table.capacity = wanted_slots < most_slots ? wanted_slots : most_slots};
    struct stored_batch stored;

    pass.table.slots = memory_alloc(pass.table.capacity, sizeof *pass.table.slots);
    arc4random_buf(&pass.table.seed, sizeof pass.table.seed);
    pass.end = note_keys(cleaning, &pass.table, limit);
    cleaning_seek(cleaning, state->start, limit);
    while (cleaning_next(cleaning, &stored) && stored.batch.first_offset < pass.end) {
        rewrite_batch(cleaning, &pass, &stored);
        cleaning_write(cleaning, false);
    }
    if (cleaning_is_whole(cleaning)) {
        state->clean_end = pass.end;
        state->clean_bytes = pass.clean_bytes;
        state->oldest_tombstone_ms = pass.oldest_tombstone_ms;
    }
    cleaning_write(cleaning, true);
    buffer_free(&pass.value);
    free(pass.table.slots);
    return is_full(&pass.table) && pass.end < limit && cleaning_is_whole(cleaning);
}

static bool is_due(struct cleaning *cleaning)
{
    const struct topic_config *config = &cleaning->config;
    const struct partition *state = &cleaning->state;
    struct stored_batch oldest_dirty;

    if (state->oldest_tombstone_ms &&
        cleaning->now_ms - state->oldest_tombstone_ms > config->delete_retention_ms) {
        return true;
    }
    cleaning_seek(cleaning, dirty_start(state), state->end);
    if (!cleaning_next(cleaning, &oldest_dirty)) {
        return false;
    }
    int64_t age_ms = cleaning->now_ms - oldest_dirty.batch.written_ms;
    double dirty_bytes = (double)(state->bytes - state->clean_bytes);

    return age_ms >= config->min_compaction_lag_ms &&
           (age_ms >= config->max_compaction_lag_ms ||
            dirty_bytes >= config->min_dirty_ratio * (double)state->bytes);
}

void compaction_apply(struct cleaning *cleaning)
{
    int64_t limit = cleaning->state.end;
    bool has_work = is_due(cleaning);

    while (has_work) {
        has_work = run_pass(cleaning, limit);
    }
}
