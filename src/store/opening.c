/* Opening a store, which is where damage is looked for, and closing it. */
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/budget.h"
#include "base/logger.h"
#include "base/memory.h"
#include "store/directory.h"
#include "store/parts.h"
#include "store/sweeper.h"
#include "store/tuning.h"

#define DISK_FAILURE "IO error"

static const char *const family_names[STORE_FAMILY_COUNT] = {
    [STORE_META] = "default",
    [STORE_LOG] = "log",
    [STORE_TABLES] = "tables",
    [STORE_STATE] = "state",
};

static void explain_damage(const char *cause, struct error *err)
{
    error_set(err, ERROR_STORAGE, "the store is damaged");
    error_cause(err, "%s.", cause);
    error_hint(err, "Move the data directory away. Then restore a backup, or start with an empty "
                    "one: on Kafka that loses nothing.");
}

bool store_succeeded(struct store *store, char *problem, const char *action, struct error *err)
{
    if (!problem) {
        return true;
    }
    bool is_damage =
        slice_starts_with(slice_of(problem), slice_of("Corruption")) ||
        slice_starts_with(slice_of(problem), slice_of(DISK_FAILURE ": No such file or directory"));

    if (is_damage) {
        explain_damage(problem, err);
    } else {
        error_set(err, ERROR_STORAGE, "could not %s the store", action);
        error_cause(err, "%s.", problem);
    }
    rocksdb_free(problem);
    if (store->health) {
        health_note_failure(store->health, err, is_damage);
    }
    return false;
}

/* It words the cause as RocksDB does. */
static bool fail_on_disk(const char *action, struct error *err)
{
    const char *reason = strerror(errno);

    error_set(err, ERROR_STORAGE, "could not %s the store", action);
    error_cause(err, DISK_FAILURE ": %s.", reason);
    return false;
}

bool store_may_mend(const struct error *err)
{
    return err->code == ERROR_STORAGE &&
           slice_starts_with(slice_of(err->cause), slice_of(DISK_FAILURE));
}

static bool open_database(struct store *store, const char *directory, size_t buffer_bytes,
                          struct error *err)
{
    rocksdb_options_t *options = tuning_database(buffer_bytes);
    rocksdb_options_t *family_options[STORE_FAMILY_COUNT];
    struct buffer path = {0};
    char *problem = NULL;

    if (store->memory_files) {
        rocksdb_options_set_env(options, store->memory_files);
    }
    for (int family = 0; family < STORE_FAMILY_COUNT; family++) {
        family_options[family] = tuning_family(family, store->cache, buffer_bytes);
    }
    buffer_printf(&path, "%s/store", store->memory_files ? "" : directory);
    store->database = rocksdb_open_column_families(
        options, buffer_text(&path), STORE_FAMILY_COUNT, family_names,
        (const rocksdb_options_t *const *)family_options, store->families, &problem);
    for (int family = 0; family < STORE_FAMILY_COUNT; family++) {
        rocksdb_options_destroy(family_options[family]);
    }
    rocksdb_options_destroy(options);
    buffer_append_text(&path, "/incoming");
    store->bulk_path = memory_string(buffer_text(&path));
    store->bulk_bytes = 2 * buffer_bytes;
    store->bulk_options = tuning_family(STORE_STATE, store->cache, buffer_bytes);
    buffer_free(&path);
    return store_succeeded(store, problem, "open", err);
}

bool store_verify(struct store *store, struct error *err)
{
    enum store_result result = STORE_MISSING;

    for (int family = 0; result == STORE_MISSING && family < STORE_FAMILY_COUNT; family++) {
        struct store_iterator *iterator = store_iterator_create(store, NULL, family, true);
        struct slice key;
        struct slice value;

        store_iterator_seek_all(iterator);
        do {
            result = store_iterator_next(iterator, &key, &value, err);
        } while (result == STORE_FOUND);
        store_iterator_destroy(iterator);
    }
    return result == STORE_MISSING;
}

static bool clear_suspicion(struct store *store, struct error *err)
{
    if (!directory_is_suspect(store->directory)) {
        return true;
    }
    logger_write(LOGGER_WARNING, "checking the whole store, because a checksum of it has failed");
    if (!store_verify(store, err)) {
        return false;
    }
    directory_mark_suspect(store->directory, false);
    return true;
}

static bool open_on_disk(struct store *store, const char *directory, size_t buffer_bytes,
                         struct error *err)
{
    receipt_open(&store->receipt, store->directory);
    const char *damage = receipt_find_damage(&store->receipt);
    uint64_t synced = store->receipt.facts.sequence;

    if (damage) {
        explain_damage(damage, err);
        return false;
    }
    /* RocksDB would abort, on failing to write the header of its LOG. */
    if (!directory_takes_writes(store->directory)) {
        return fail_on_disk("write to", err);
    }
    if (!open_database(store, directory, buffer_bytes, err)) {
        return false;
    }
    fchmodat(store->directory, "store", S_IRWXU, 0);
    /* RocksDB syncs its directory, but not the name of that. */
    if (!synced && fsync(store->directory) != 0) {
        return fail_on_disk("sync", err);
    }
    if (rocksdb_get_latest_sequence_number(store->database) < synced) {
        explain_damage("It has lost writes that were synced, and that others may have been told of",
                       err);
        return false;
    }
    return clear_suspicion(store, err);
}

static int64_t measure(void *context, const char *property)
{
    struct store *store = context;
    uint64_t sum = 0;

    for (int family = 0; family < STORE_FAMILY_COUNT; family++) {
        uint64_t value = 0;

        rocksdb_property_int_cf(store->database, store->families[family], property, &value);
        sum += value;
    }
    return (int64_t)sum;
}

static struct store *open_store(struct store *first, const char *directory, size_t memory_bytes,
                                size_t buffer_bytes, struct error *err)
{
    bool in_memory = strcmp(directory, STORE_IN_MEMORY) == 0;
    int claimed = in_memory ? -1 : directory_claim(directory, err);

    if (!in_memory && claimed < 0) {
        return NULL;
    }
    struct store *store = memory_alloc(1, sizeof *store);

    store->directory = claimed;
    store->memory_bytes = memory_bytes;
    pthread_mutex_init(&store->sync_lock, NULL);
    store->memory_files = in_memory ? rocksdb_create_mem_env() : NULL;
    store->borrows_cache = first != NULL;
    store->cache = first ? first->cache : tuning_block_cache(memory_bytes);
    store->latest = rocksdb_readoptions_create();
    store->unsynced = rocksdb_writeoptions_create();
    if (!(in_memory ? open_database : open_on_disk)(store, directory, buffer_bytes, err)) {
        error_context(err, "data directory \"%s\"", directory);
        store_close(store);
        return NULL;
    }
    store->health = health_open(&(struct health_spec){
        .directory = claimed, .path = directory, .measure = measure, .context = store});
    store->sweeper = sweeper_start(store->database, store->families[STORE_STATE]);
    return store;
}

/* Together they have the buffers of two of the first's families, which streams leave idle. */
struct store *store_open_beside(struct store *first, const char *directory, size_t count,
                                struct error *err)
{
    size_t buffer_bytes = 2 * budget_bytes(first->memory_bytes, BUDGET_WRITE_BUFFER) / count;

    return open_store(first, directory, first->memory_bytes, buffer_bytes, err);
}

struct store *store_open_for_restoring(const char *directory, size_t memory_bytes,
                                       struct error *err)
{
    return open_store(NULL, directory, memory_bytes,
                      budget_bytes(memory_bytes, BUDGET_WRITE_BUFFER), err);
}

struct store *store_open(const char *directory, size_t memory_bytes, struct error *err)
{
    struct store *store = store_open_for_restoring(directory, memory_bytes, err);
    struct buffer unused = {0};

    if (!store) {
        return NULL;
    }
    enum store_result mark =
        store_get(store, NULL, STORE_META, slice_of(STORE_RESTORING_KEY), &unused, err);

    buffer_free(&unused);
    if (mark == STORE_MISSING) {
        return store;
    }
    if (mark == STORE_FOUND) {
        error_set(err, ERROR_STORAGE, "data directory \"%s\" holds part of a backup", directory);
        error_hint(err, "Run \"weir restore\" again, or remove the directory.");
    }
    store_close(store);
    return NULL;
}

void store_flush(struct store *store, enum store_family family)
{
    rocksdb_flushoptions_t *options = rocksdb_flushoptions_create();
    char *problem = NULL;

    rocksdb_flush_cf(store->database, options, store->families[family], &problem);
    rocksdb_free(problem);
    rocksdb_flushoptions_destroy(options);
}

static void close_database(struct store *store)
{
    struct error unused;
    bool is_sound = store->health && store_sync(store, &unused);

    if (store->health) {
        sweeper_stop(store->sweeper);
        health_close(store->health);
    }
    for (int family = 0; family < STORE_FAMILY_COUNT; family++) {
        if (is_sound) {
            store_flush(store, family); /* The next start then has nothing to replay. */
        }
        rocksdb_column_family_handle_destroy(store->families[family]);
    }
    rocksdb_close(store->database);
    if (is_sound && !store->memory_files) {
        receipt_renew(&store->receipt, store->receipt.facts.sequence);
    }
}

void store_close(struct store *store)
{
    if (store->database) {
        close_database(store);
    }
    rocksdb_options_destroy(store->bulk_options);
    free(store->bulk_path);
    rocksdb_writeoptions_destroy(store->unsynced);
    rocksdb_readoptions_destroy(store->latest);
    if (!store->borrows_cache) {
        rocksdb_cache_destroy(store->cache);
    }
    if (store->memory_files) {
        rocksdb_env_destroy(store->memory_files);
    } else {
        receipt_close(&store->receipt);
        close(store->directory);
    }
    free(store);
}
