#include "store/store.h"

#include <assert.h>
#include <stdlib.h>

#include "base/memory.h"
#include "store/parts.h"
#include "store/sweeper.h"

static const char past_all_keys[] = "\xff\xff\xff\xff\xff\xff\xff\xff";

struct store_batch {
    struct store *store;
    rocksdb_writebatch_t *writes;
    struct buffer dropped; /* The family, start and end of each range that it deletes. */
};

struct store_snapshot {
    struct store *store;
    const rocksdb_snapshot_t *snapshot;
    rocksdb_readoptions_t *options;
};

struct store_iterator {
    struct store *store;
    rocksdb_readoptions_t *options;
    rocksdb_iterator_t *iterator;
    struct buffer start; /* Only if it is backward. */
    struct buffer end;
    bool is_backward;
    bool at_first;
};

struct store_batch *store_batch_create(struct store *store)
{
    struct store_batch *batch = memory_alloc(1, sizeof *batch);

    batch->store = store;
    batch->writes = rocksdb_writebatch_create();
    return batch;
}

void store_batch_destroy(struct store_batch *batch)
{
    rocksdb_writebatch_destroy(batch->writes);
    buffer_free(&batch->dropped);
    free(batch);
}

void store_batch_put(struct store_batch *batch, enum store_family family, struct slice key,
                     struct slice value)
{
    rocksdb_writebatch_put_cf(batch->writes, batch->store->families[family], key.data, key.length,
                              value.data, value.length);
}

void store_batch_delete(struct store_batch *batch, enum store_family family, struct slice key)
{
    rocksdb_writebatch_delete_cf(batch->writes, batch->store->families[family], key.data,
                                 key.length);
}

void store_prefix_end(struct buffer *prefix)
{
    while (prefix->length && (uint8_t)prefix->data[prefix->length - 1] == 0xff) {
        prefix->length--;
    }
    assert(prefix->length > 0);
    ((uint8_t *)prefix->data)[prefix->length - 1]++;
}

static void delete_range(struct store_batch *batch, enum store_family family, struct slice start,
                         struct slice end)
{
    rocksdb_writebatch_delete_range_cf(batch->writes, batch->store->families[family], start.data,
                                       start.length, end.data, end.length);
    buffer_append_byte(&batch->dropped, (uint8_t)family);
    buffer_append_sized(&batch->dropped, start);
    buffer_append_sized(&batch->dropped, end);
}

void store_batch_delete_all(struct store_batch *batch, enum store_family family)
{
    delete_range(batch, family, slice_of(""), slice_of(past_all_keys));
}

void store_batch_clear(struct store_batch *batch)
{
    enum {
        KEPT_BATCH_BYTES = 1024 * 1024
    };

    if (store_batch_size(batch) > KEPT_BATCH_BYTES) {
        rocksdb_writebatch_destroy(batch->writes);
        batch->writes = rocksdb_writebatch_create();
    }
    rocksdb_writebatch_clear(batch->writes);
    batch->dropped.length = 0;
}

void store_batch_delete_prefix(struct store_batch *batch, enum store_family family,
                               struct slice prefix)
{
    struct buffer end = {0};

    buffer_set(&end, prefix);
    store_prefix_end(&end);
    delete_range(batch, family, prefix, buffer_slice(&end));
    buffer_free(&end);
}

size_t store_batch_size(const struct store_batch *batch)
{
    size_t size;

    rocksdb_writebatch_data(batch->writes, &size);
    return size;
}

bool store_batch_is_empty(const struct store_batch *batch)
{
    return rocksdb_writebatch_count(batch->writes) == 0;
}

bool store_batch_deletes_prefixes(const struct store_batch *batch)
{
    return batch->dropped.length > 0;
}

static enum store_family family_with_id(const struct store *store, uint64_t id)
{
    enum store_family family = 0;

    while (rocksdb_column_family_handle_get_id(store->families[family]) != id) {
        family++;
    }
    return family;
}

/*
 * RocksDB's C interface cannot walk a batch that has column families, so this reads its bytes.
 * Their format is that of the write-ahead log, which every release keeps.
 */
bool store_batch_next(const struct store_batch *batch, size_t *place, struct store_change *out)
{
    enum {
        HEADER_BYTES = 12,
        PUT = 0x1,
        DELETE_IN_FAMILY = 0x4,
        PUT_IN_FAMILY = 0x5,
        DELETE_RANGE_IN_FAMILY = 0xe,
        DELETE_RANGE = 0xf
    };
    struct slice bytes;

    bytes.data = rocksdb_writebatch_data(batch->writes, &bytes.length);
    struct decoder decoder = {.rest = slice_from(bytes, *place ? *place : HEADER_BYTES)};

    if (decoder.rest.length == 0) {
        return false;
    }
    uint8_t tag = decode_byte(&decoder);
    bool is_put = tag == PUT || tag == PUT_IN_FAMILY;
    bool is_range = tag == DELETE_RANGE || tag == DELETE_RANGE_IN_FAMILY;
    bool has_family =
        tag == PUT_IN_FAMILY || tag == DELETE_IN_FAMILY || tag == DELETE_RANGE_IN_FAMILY;

    out->kind = is_put ? STORE_PUT : is_range ? STORE_DELETE_PREFIX : STORE_DELETE;
    out->family = family_with_id(batch->store, has_family ? decode_varint(&decoder) : 0);
    out->key = decode_sized(&decoder);
    out->value = is_put || is_range ? decode_sized(&decoder) : (struct slice){0};
    assert(!decoder.failed);
    *place = bytes.length - decoder.rest.length;
    return true;
}

void store_batch_add(struct store_batch *batch, const struct store_change *change)
{
    if (change->kind == STORE_PUT) {
        store_batch_put(batch, change->family, change->key, change->value);
    } else if (change->kind == STORE_DELETE) {
        store_batch_delete(batch, change->family, change->key);
    } else {
        store_batch_delete_prefix(batch, change->family, change->key);
    }
}

static uint64_t range_size(struct store *store, enum store_family family, struct slice start,
                           struct slice end)
{
    uint64_t size = 0;
    char *problem = NULL;

    rocksdb_approximate_sizes_cf(store->database, store->families[family], 1, &start.data,
                                 &start.length, &end.data, &end.length, &size, &problem);
    rocksdb_free(problem);
    return size;
}

void store_reclaim(struct store *store, enum store_family family, struct slice start,
                   struct slice end)
{
    char *problem = NULL;

    if (range_size(store, family, start, end) > 0) {
        store_flush(store, family);
        rocksdb_suggest_compact_range_cf(store->database, store->families[family], start.data,
                                         start.length, end.data, end.length, &problem);
        rocksdb_free(problem);
    }
}

static void reclaim_dropped(struct store *store, struct slice ranges)
{
    struct decoder decoder = {.rest = ranges};

    while (decoder.rest.length) {
        enum store_family family = decode_byte(&decoder);
        struct slice start = decode_sized(&decoder);
        struct slice end = decode_sized(&decoder);

        store_reclaim(store, family, start, end);
        if (family == STORE_STATE) {
            sweeper_note_drop(store->sweeper, start, end);
        }
    }
}

bool store_write(struct store *store, struct store_batch *batch, struct error *err)
{
    char *problem = NULL;

    if (store_batch_is_empty(batch)) {
        return true;
    }
    bool is_written = health_allows_writes(store->health, err);

    if (is_written) {
        rocksdb_write(store->database, store->unsynced, batch->writes, &problem);
        is_written = store_succeeded(store, problem, "write to", err);
    }
    if (is_written) {
        reclaim_dropped(store, buffer_slice(&batch->dropped));
    }
    store_batch_clear(batch);
    return is_written;
}

/*
 * Debian's RocksDB aborts if a write fails in the instant before a sync begins. A sync that queues
 * with the writes is safe from that, but holds them up, so it is for a disk that is nearly full.
 */
static void sync_log(struct store *store, char **problem)
{
    struct error unused;

    if (health_allows_intake(store->health, &unused)) {
        rocksdb_flush_wal(store->database, true, problem);
        return;
    }
    rocksdb_writeoptions_t *options = rocksdb_writeoptions_create();
    rocksdb_writebatch_t *nothing = rocksdb_writebatch_create();

    rocksdb_writeoptions_set_sync(options, true);
    rocksdb_write(store->database, options, nothing, problem);
    rocksdb_writebatch_destroy(nothing);
    rocksdb_writeoptions_destroy(options);
}

/* After one sync has failed, a later one can succeed without the pages that the first lost. */
static bool sync_all(struct store *store, struct error *err)
{
    uint64_t sequence = rocksdb_get_latest_sequence_number(store->database);
    char *problem = NULL;

    if (!health_allows_writes(store->health, err)) {
        return false;
    }
    sync_log(store, &problem);
    if (!store_succeeded(store, problem, "sync", err)) {
        return false;
    }
    receipt_renew(&store->receipt, sequence);
    return true;
}

/* Callers that waited for the same sync share the next. */
bool store_sync(struct store *store, struct error *err)
{
    uint64_t wanted = rocksdb_get_latest_sequence_number(store->database);

    if (store->memory_files) {
        return true;
    }
    pthread_mutex_lock(&store->sync_lock);
    bool is_synced = store->receipt.facts.sequence >= wanted || sync_all(store, err);

    pthread_mutex_unlock(&store->sync_lock);
    return is_synced && health_allows_writes(store->health, err);
}

bool store_check_room(struct store *store, struct error *err)
{
    return health_allows_intake(store->health, err);
}

struct store_snapshot *store_snapshot_create(struct store *store)
{
    struct store_snapshot *snapshot = memory_alloc(1, sizeof *snapshot);

    snapshot->store = store;
    snapshot->snapshot = rocksdb_create_snapshot(store->database);
    snapshot->options = rocksdb_readoptions_create();
    rocksdb_readoptions_set_snapshot(snapshot->options, snapshot->snapshot);
    return snapshot;
}

void store_snapshot_destroy(struct store_snapshot *snapshot)
{
    rocksdb_readoptions_destroy(snapshot->options);
    rocksdb_release_snapshot(snapshot->store->database, snapshot->snapshot);
    free(snapshot);
}

enum store_result store_get(struct store *store, const struct store_snapshot *snapshot,
                            enum store_family family, struct slice key, struct buffer *value,
                            struct error *err)
{
    char *problem = NULL;
    rocksdb_pinnableslice_t *pinned =
        rocksdb_get_pinned_cf(store->database, snapshot ? snapshot->options : store->latest,
                              store->families[family], key.data, key.length, &problem);

    if (!pinned) {
        return store_succeeded(store, problem, "read", err) ? STORE_MISSING : STORE_FAILED;
    }
    struct slice found;

    found.data = rocksdb_pinnableslice_value(pinned, &found.length);
    buffer_set(value, found);
    rocksdb_pinnableslice_destroy(pinned);
    return STORE_FOUND;
}

enum {
    KEYS_AT_ONCE = 256
};

bool store_get_many(struct store *store, enum store_family family, const struct slice *keys,
                    size_t count, void (*found)(void *context, size_t index, struct slice value),
                    void *context, struct error *err)
{
    const char *texts[KEYS_AT_ONCE];
    size_t lengths[KEYS_AT_ONCE];
    rocksdb_pinnableslice_t *values[KEYS_AT_ONCE];
    char *problems[KEYS_AT_ONCE];
    bool is_well = true;

    for (size_t start = 0; start < count; start += KEYS_AT_ONCE) {
        size_t some = count - start < KEYS_AT_ONCE ? count - start : KEYS_AT_ONCE;

        for (size_t i = 0; i < some; i++) {
            texts[i] = keys[start + i].data;
            lengths[i] = keys[start + i].length;
        }
        rocksdb_batched_multi_get_cf(store->database, store->latest, store->families[family], some,
                                     texts, lengths, values, problems, true);
        for (size_t i = 0; i < some; i++) {
            struct slice value;

            is_well = store_succeeded(store, problems[i], "read", err) && is_well;
            if (values[i]) {
                value.data = rocksdb_pinnableslice_value(values[i], &value.length);
                found(context, start + i, value);
                rocksdb_pinnableslice_destroy(values[i]);
            }
        }
    }
    return is_well;
}

struct store_iterator *store_iterator_create(struct store *store,
                                             const struct store_snapshot *snapshot,
                                             enum store_family family, bool bulk)
{
    struct store_iterator *iterator = memory_alloc(1, sizeof *iterator);

    iterator->store = store;
    iterator->options = rocksdb_readoptions_create();
    rocksdb_readoptions_set_fill_cache(iterator->options, !bulk);
    if (snapshot) {
        rocksdb_readoptions_set_snapshot(iterator->options, snapshot->snapshot);
    }
    /* RocksDB keeps a pointer to the bound, so each seek can set another. */
    rocksdb_readoptions_set_iterate_upper_bound(iterator->options, "", 0);
    iterator->iterator =
        rocksdb_create_iterator_cf(store->database, iterator->options, store->families[family]);
    return iterator;
}

struct store_iterator *store_iterator_create_backward(struct store *store, enum store_family family)
{
    struct store_iterator *iterator = memory_alloc(1, sizeof *iterator);

    iterator->store = store;
    iterator->is_backward = true;
    iterator->options = rocksdb_readoptions_create();
    rocksdb_readoptions_set_iterate_lower_bound(iterator->options, "", 0);
    rocksdb_readoptions_set_iterate_upper_bound(iterator->options, "", 0);
    iterator->iterator =
        rocksdb_create_iterator_cf(store->database, iterator->options, store->families[family]);
    return iterator;
}

void store_iterator_destroy(struct store_iterator *iterator)
{
    buffer_free(&iterator->start);
    rocksdb_iter_destroy(iterator->iterator);
    rocksdb_readoptions_destroy(iterator->options);
    buffer_free(&iterator->end);
    free(iterator);
}

/* The bound stops RocksDB from walking over deleted keys beyond the range. */
static void seek_before_end(struct store_iterator *iterator, struct slice start)
{
    rocksdb_readoptions_set_iterate_upper_bound(iterator->options, buffer_text(&iterator->end),
                                                iterator->end.length);
    iterator->at_first = true;
    if (!iterator->is_backward) {
        rocksdb_iter_seek(iterator->iterator, start.data, start.length);
        return;
    }
    buffer_set(&iterator->start, start);
    rocksdb_readoptions_set_iterate_lower_bound(iterator->options, buffer_text(&iterator->start),
                                                start.length);
    rocksdb_iter_seek_to_last(iterator->iterator);
}

void store_iterator_seek(struct store_iterator *iterator, struct slice start, struct slice end)
{
    buffer_set(&iterator->end, end);
    seek_before_end(iterator, start);
}

void store_iterator_seek_all(struct store_iterator *iterator)
{
    store_iterator_seek(iterator, slice_of(""), slice_of(past_all_keys));
}

void store_iterator_seek_prefix(struct store_iterator *iterator, struct slice prefix,
                                struct slice start)
{
    buffer_set(&iterator->end, prefix);
    store_prefix_end(&iterator->end);
    seek_before_end(iterator, slice_compare(start, prefix) > 0 ? start : prefix);
}

enum store_result store_iterator_next(struct store_iterator *iterator, struct slice *key,
                                      struct slice *value, struct error *err)
{
    if (!iterator->at_first && rocksdb_iter_valid(iterator->iterator)) {
        (iterator->is_backward ? rocksdb_iter_prev : rocksdb_iter_next)(iterator->iterator);
    }
    iterator->at_first = false;
    if (!rocksdb_iter_valid(iterator->iterator)) {
        char *problem = NULL;

        rocksdb_iter_get_error(iterator->iterator, &problem);
        return store_succeeded(iterator->store, problem, "read", err) ? STORE_MISSING
                                                                      : STORE_FAILED;
    }
    key->data = rocksdb_iter_key(iterator->iterator, &key->length);
    value->data = rocksdb_iter_value(iterator->iterator, &value->length);
    return STORE_FOUND;
}

uint64_t store_prefix_size(struct store *store, enum store_family family, struct slice prefix)
{
    struct buffer end = {0};

    buffer_set(&end, prefix);
    store_prefix_end(&end);
    uint64_t size = range_size(store, family, prefix, buffer_slice(&end));

    buffer_free(&end);
    return size;
}

void store_settle(struct store *store)
{
    store_flush(store, STORE_TABLES);
    store_flush(store, STORE_STATE);
}

void store_note_deletions(struct store *store, const struct store_deletions *deletions)
{
    sweeper_note(store->sweeper, deletions);
}
