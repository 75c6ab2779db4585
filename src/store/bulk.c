/* Writing many keys as one sorted file, which skips the write-ahead log and the write buffer. */
#include <stdlib.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/sort.h"
#include "store/parts.h"

enum {
    LEAST_FILE_BYTES = 512 * 1024 /* Of a batch. A file costs several syncs. */
};

struct bulk_change {
    struct map_item item;
    struct slice value; /* With NULL for its data in a deletion. */
};

/* Lists the changes to the family, and copies the others. */
static void divide(const struct store_batch *batch, enum store_family family, struct arena *arena,
                   struct sort_list *changes, struct store_batch *others)
{
    struct store_change change;

    for (size_t place = 0; store_batch_next(batch, &place, &change);) {
        if (change.family != family) {
            store_batch_add(others, &change);
            continue;
        }
        struct bulk_change *listed = arena_alloc(arena, 1, sizeof *listed);

        *listed = (struct bulk_change){{change.key}, change.value};
        sort_list_add(changes, &listed->item);
    }
}

/* Of the changes to the key at `*index`, which it moves past them. Keys lie in their batch. */
static const struct bulk_change *take_latest(const struct sort_list *changes, size_t *index)
{
    const struct map_item *latest = changes->entries[(*index)++].item;

    while (*index < changes->count &&
           slice_equal(changes->entries[*index].item->key, latest->key)) {
        const struct map_item *other = changes->entries[(*index)++].item;

        latest = other->key.data > latest->key.data ? other : latest;
    }
    return (const struct bulk_change *)latest;
}

static void write_file(const struct store *store, const struct sort_list *changes, char **problem)
{
    rocksdb_envoptions_t *environment = rocksdb_envoptions_create();
    rocksdb_sstfilewriter_t *writer =
        rocksdb_sstfilewriter_create(environment, store->bulk_options);

    /* What a crash has left there may be a second name of a file that is in use. */
    unlink(store->bulk_path);
    rocksdb_sstfilewriter_open(writer, store->bulk_path, problem);
    for (size_t index = 0; !*problem && index < changes->count;) {
        const struct bulk_change *change = take_latest(changes, &index);
        struct slice key = change->item.key;

        if (change->value.data) {
            rocksdb_sstfilewriter_put(writer, key.data, key.length, change->value.data,
                                      change->value.length, problem);
        } else {
            rocksdb_sstfilewriter_delete(writer, key.data, key.length, problem);
        }
    }
    if (!*problem) {
        rocksdb_sstfilewriter_finish(writer, problem);
    }
    rocksdb_sstfilewriter_destroy(writer);
    rocksdb_envoptions_destroy(environment);
}

static bool add_file(struct store *store, enum store_family family, struct sort_list *changes,
                     struct error *err)
{
    rocksdb_ingestexternalfileoptions_t *options = rocksdb_ingestexternalfileoptions_create();
    const char *path = store->bulk_path;
    char *problem = NULL;

    sort_list_sort(changes);
    write_file(store, changes, &problem);
    if (!problem) {
        rocksdb_ingestexternalfileoptions_set_move_files(options, true);
        rocksdb_ingest_external_file_cf(store->database, store->families[family], &path, 1, options,
                                        &problem);
    }
    rocksdb_ingestexternalfileoptions_destroy(options);
    return store_succeeded(store, problem, "write to", err);
}

size_t store_bulk_bytes(const struct store *store)
{
    return store->bulk_bytes > LEAST_FILE_BYTES ? store->bulk_bytes : LEAST_FILE_BYTES;
}

bool store_write_bulk(struct store *store, enum store_family family, struct store_batch *batch,
                      struct error *err)
{
    if (store->memory_files || store_batch_size(batch) < LEAST_FILE_BYTES ||
        store_batch_deletes_prefixes(batch)) {
        return store_write(store, batch, err);
    }
    struct store_batch *others = store_batch_create(store);
    struct sort_list changes = {0};
    struct arena arena = {0};

    divide(batch, family, &arena, &changes, others);
    /* The file is durable at once, so all that came before it must be. */
    bool is_written =
        (!changes.count || (store_sync(store, err) && add_file(store, family, &changes, err))) &&
        store_write(store, others, err);

    sort_list_free(&changes);
    arena_free(&arena);
    store_batch_destroy(others);
    store_batch_clear(batch);
    return is_written;
}
