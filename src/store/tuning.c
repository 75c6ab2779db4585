#include "store/tuning.h"

#include "base/budget.h"

enum {
    MEGABYTE = 1024 * 1024,
    LOGGED_BUFFERS = 12,
    XXH3_CHECKSUM = 4,  /* Of ChecksumType. Debian's build does CRC32C without the processor's. */
    LOG_ONLY_HEADER = 5 /* Of InfoLogLevel. */
};

rocksdb_cache_t *tuning_block_cache(size_t memory_bytes)
{
    rocksdb_lru_cache_options_t *options = rocksdb_lru_cache_options_create();

    rocksdb_lru_cache_options_set_capacity(options, budget_bytes(memory_bytes, BUDGET_BLOCK_CACHE));
    /* With many small shards, index and filter blocks push each other out. */
    rocksdb_lru_cache_options_set_num_shard_bits(options, 2);
    rocksdb_cache_t *cache = rocksdb_cache_create_lru_opts(options);

    rocksdb_lru_cache_options_destroy(options);
    return cache;
}

rocksdb_options_t *tuning_database(size_t buffer_bytes)
{
    rocksdb_options_t *options = rocksdb_options_create();

    rocksdb_options_set_create_if_missing(options, true);
    rocksdb_options_set_create_missing_column_families(options, true);
    /* Batches are mostly in key order, and a lone writer starts each insertion from the last. */
    rocksdb_options_set_allow_concurrent_memtable_write(options, false);
    rocksdb_options_set_max_background_jobs(options, 2);
    rocksdb_options_set_max_file_opening_threads(options, 1);
    rocksdb_options_set_max_open_files(options, 2048);
    /* This bounds what a restart must replay. */
    rocksdb_options_set_max_total_wal_size(options, LOGGED_BUFFERS * buffer_bytes);
    rocksdb_options_set_max_manifest_file_size(options, 16 * MEGABYTE);
    /* Debian's build aborts at the next line after one that it could not write. */
    rocksdb_options_set_info_log_level(options, LOG_ONLY_HEADER);
    rocksdb_options_set_keep_log_file_num(options, 2);
    rocksdb_options_set_max_log_file_size(options, 4 * MEGABYTE);
    rocksdb_options_set_stats_dump_period_sec(options, 0);
    return options;
}

/* Indexes and filters are partitioned and cached, so memory does not grow with the data. */
static void set_table_format(rocksdb_options_t *options, rocksdb_cache_t *cache, bool filtered)
{
    rocksdb_block_based_table_options_t *table = rocksdb_block_based_options_create();

    rocksdb_block_based_options_set_block_cache(table, cache);
    rocksdb_block_based_options_set_checksum(table, XXH3_CHECKSUM);
    rocksdb_block_based_options_set_cache_index_and_filter_blocks(table, true);
    rocksdb_block_based_options_set_pin_top_level_index_and_filter(table, true);
    rocksdb_block_based_options_set_index_type(
        table, rocksdb_block_based_table_index_type_two_level_index_search);
    if (filtered) {
        rocksdb_block_based_options_set_filter_policy(table,
                                                      rocksdb_filterpolicy_create_bloom_full(10));
        rocksdb_block_based_options_set_partition_filters(table, true);
    }
    rocksdb_options_set_block_based_table_factory(options, table);
    rocksdb_block_based_options_destroy(table);
}

static void tune_keyed_family(rocksdb_options_t *options)
{
    /* Alike on all levels, so that a load's files, which seldom overlap, move down as they are. */
    rocksdb_options_set_compression(options, rocksdb_lz4_compression);
    rocksdb_options_set_level_compaction_dynamic_level_bytes(options, true);
    rocksdb_options_set_level0_file_num_compaction_trigger(options, 8);
    rocksdb_options_set_level0_slowdown_writes_trigger(options, 40);
    rocksdb_options_set_level0_stop_writes_trigger(options, 60);
    rocksdb_options_set_memtable_prefix_bloom_size_ratio(options, 0.02);
    rocksdb_options_set_memtable_whole_key_filtering(options, true);
    /* Scans step over deleted keys, so a file that is mostly deletions is compacted early. */
    rocksdb_options_add_compact_on_deletion_collector_factory(options, 100000, 90000);
}

rocksdb_options_t *tuning_family(enum store_family family, rocksdb_cache_t *cache,
                                 size_t buffer_bytes)
{
    rocksdb_options_t *options = rocksdb_options_create();
    bool is_keyed = family == STORE_TABLES || family == STORE_STATE;

    rocksdb_options_set_write_buffer_size(options, family == STORE_META ? MEGABYTE : buffer_bytes);
    rocksdb_options_set_max_write_buffer_number(options, 2);
    rocksdb_options_set_arena_block_size(options, 128 * 1024);
    rocksdb_options_set_target_file_size_base(options, 32 * MEGABYTE);
    rocksdb_options_set_compression(options, rocksdb_no_compression);
    set_table_format(options, cache, is_keyed);
    if (is_keyed) {
        tune_keyed_family(options);
        /* A mirror is asked only for rows that it has, so its oldest files need no filter. */
        rocksdb_options_set_optimize_filters_for_hits(options, family == STORE_TABLES);
    }
    return options;
}
