/* parts.h - what the store's files share. */
#pragma once

#include <pthread.h>
#include <rocksdb/c.h>

#include "store/health.h"
#include "store/receipt.h"
#include "store/store.h"

struct store {
    int directory; /* Holds the lock. -1 in memory. */
    rocksdb_env_t *memory_files;
    rocksdb_cache_t *cache;
    bool borrows_cache;
    rocksdb_t *database;
    rocksdb_column_family_handle_t *families[STORE_FAMILY_COUNT];
    rocksdb_readoptions_t *latest;
    rocksdb_writeoptions_t *unsynced;
    size_t memory_bytes;
    size_t bulk_bytes;
    rocksdb_options_t *bulk_options;
    char *bulk_path;
    struct sweeper *sweeper;
    struct health *health; /* NULL until it has opened. */

    pthread_mutex_t sync_lock; /* It is held through a sync, and guards this. */
    struct receipt receipt;
};

/* Takes RocksDB's message, which is NULL on success. */
MUST_CHECK bool store_succeeded(struct store *store, char *problem, const char *action,
                                struct error *err);
/* A failure loses nothing, and the next write reports its cause. */
void store_flush(struct store *store, enum store_family family);
