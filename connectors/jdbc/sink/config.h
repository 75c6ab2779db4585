/* config.h - the sink's settings, which Confluent's keys and Debezium's both fill. */
#pragma once

#include "jdbc/login.h"

struct jdbc_sink_config {
    struct jdbc_login login;
    int64_t connection_attempts;
    int64_t connection_backoff_ms;
    int64_t max_retries; /* Negative is for ever. */
    int64_t retry_backoff_ms;

    const char *table_format;
    struct weir_list table_types;
    const char *quoting; /* "always" or "never". Debezium has the flag instead. */
    bool keeps_case;
    bool creates_tables;
    bool adds_columns;
    const char *schema_evolution; /* Debezium has it instead of those two. */

    const char *insert_mode;
    const char *key_mode;
    struct weir_list key_fields;
    struct weir_list included_fields;
    struct weir_list excluded_fields;
    const char *string_column;
    bool deletes;
    bool truncates;
    bool reduces;
    int64_t batch_size;

    bool nulls_take_defaults;
    const char *time_zone;
    const char *date_zone;
    const char *calendar;
    struct weir_list timestamp_fields;
    const char *timestamp_unit;
    const char *unavailable_text;

    bool is_debezium;
};

extern const struct weir_option jdbc_sink_options[];
extern const struct weir_option debezium_jdbc_sink_options[];

/* Fills in what the class has no key for, and checks the keys against each other. */
bool jdbc_sink_config_complete(struct jdbc_sink_config *config, bool is_debezium,
                               struct weir_error *err);
bool jdbc_list_has(struct weir_list list, const char *item);
