/* config.h - the source's settings, under Confluent's names. */
#pragma once

#include "jdbc/login.h"

struct jdbc_source_config {
    struct jdbc_login login;
    int64_t connection_attempts;
    int64_t connection_backoff_ms;
    int64_t retry_attempts; /* There is no limit unless it is positive. */
    const char *isolation;
    const char *quoting;

    const char *catalog_pattern;
    const char *schema_pattern;
    struct weir_list table_types;
    struct weir_list whitelist;
    struct weir_list blacklist;
    struct weir_list included;
    struct weir_list excluded;
    const char *query;
    const char *masked_query;
    const char *query_suffix;
    const char *query_table;
    struct weir_list query_key;

    const char *mode; /* NULL if it is not set. */
    const char *id_column;
    struct weir_list time_columns;
    struct weir_list id_mapping;
    struct weir_list time_mapping;
    bool needs_not_null;
    int64_t delay_ms;
    struct weir_nullable_int initial_ms;
    int64_t poll_interval_ms;
    int64_t table_interval_ms;

    const char *topic_prefix; /* NULL if it is not set. */
    int64_t batch_rows;
    const char *numeric_mapping; /* NULL if it is not set. */
    bool maps_precision;
    const char *granularity;
    const char *time_zone;
    const char *calendar;
};

extern const struct weir_option jdbc_source_options[];

/* Checks the keys against each other. */
MUST_CHECK bool jdbc_source_config_check(const struct jdbc_source_config *config,
                                         struct weir_error *err);
/* The custom query as it was written, or an empty text. */
const char *jdbc_source_query(const struct jdbc_source_config *config);
bool jdbc_source_uses_id(const struct jdbc_source_config *config);
bool jdbc_source_uses_time(const struct jdbc_source_config *config);
