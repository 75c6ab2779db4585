/* tuning.h - RocksDB's options. The caller destroys them. */
#pragma once

#include <rocksdb/c.h>

#include "store/store.h"

rocksdb_cache_t *tuning_block_cache(size_t memory_bytes);
/* `buffer_bytes` is the size of one write buffer. */
rocksdb_options_t *tuning_database(size_t buffer_bytes);
rocksdb_options_t *tuning_family(enum store_family family, rocksdb_cache_t *cache,
                                 size_t buffer_bytes);
