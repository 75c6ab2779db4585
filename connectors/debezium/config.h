/*
 * config.h - the options that every connector with Debezium's keys has.
 *
 * A connector's config has this struct as its member `debezium`, and its option table
 * includes "debezium/options.def" after its own rows. Its own rows fill the fields that
 * are marked so, since their names, choices or defaults differ by database.
 */
#pragma once

#include "weir_connector.h"

struct debezium_config {
    const char *topic_prefix; /* NULL if it writes no topics. */

    const char *namespace_include; /* The connector's: schema.* or database.*.list */
    const char *namespace_exclude;
    const char *table_include;
    const char *table_exclude;
    const char *column_include;
    const char *column_exclude;
    struct weir_family masks;
    struct weir_family truncations;
    const char *key_columns;
    struct weir_list skipped_operations;
    const char *truncate_mode;
    bool skips_unchanged;

    const char *snapshot_mode; /* The connector's */
    const char *snapshot_tables;
    struct weir_list overridden_tables;
    struct weir_family snapshot_statements;
    int64_t snapshot_delay_ms;

    const char *time_mode; /* The connector's */
    const char *decimal_mode;
    const char *binary_mode;
    const char *schema_name_mode;
    const char *field_name_mode;
    bool sanitizes_field_names;
    const char *typed_columns;
    const char *typed_types;
    const char *placeholder;
    bool includes_comments;
    const char *conversion_failure_mode;

    bool sends_tombstones;
    bool sends_transactions;
    bool sends_context_headers;
    int64_t heartbeat_interval_ms;
    const char *heartbeat_query;
    const char *heartbeat_prefix;
    const char *heartbeat_topic;
    const char *transaction_topic;
    const char *old_transaction_topic;
    const char *topic_delimiter;
    const char *naming_strategy;
    int64_t batch_size;

    const char *signal_tables;
    struct weir_list signal_channels;
    int64_t chunk_size;
    bool is_read_only;

    const char *initial_statements;
    int64_t max_retries;
};

/* For weir_source.wants_records. */
static inline bool debezium_wants_topics(const struct debezium_config *config)
{
    return config->topic_prefix != NULL;
}
