/*
 * table.h - one table as events show it: its topic, its key and its fields.
 *
 * A connector makes one for each layout of a table: it creates it, adds the columns and the
 * primary key, and completes it. A row then has one value for each of those columns.
 *
 * Threads: the task's.
 */
#pragma once

#include "base/map.h"
#include "debezium/selection.h"
#include "debezium/types.h"

enum {
    DEBEZIUM_UNKNOWN = -1
};

/* What it points to must live in the table's arena. */
struct debezium_column {
    const char *name;
    struct debezium_type type;
    bool is_optional;
    const char *default_text; /* For `type` to convert. NULL if it has no default. */
    const char *comment;      /* May be NULL. */
    /* As the JDBC driver reports them. Either number may be DEBEZIUM_UNKNOWN. */
    const char *type_name;
    int32_t length;
    int32_t scale;

    /* Set when its table is completed. */
    const char *field_name;
    bool names_its_type;
};

struct column_list {
    size_t *items;
    size_t count;
};

/* The parts of a config that shape tables. */
struct debezium_style {
    const struct debezium_selection *selection;
    struct weir_task_host *host;
    struct arena arena;
    struct name_filter typed_columns;
    struct name_filter typed_types;
    struct name_filter snapshot_tables;
    struct name_filter *key_patterns; /* From message.key.columns, in order. */
    size_t key_pattern_count;
    struct slice placeholder;
    bool has_schemas; /* Otherwise a namespace is a database. */
    struct weir_schema source_schema;
    uint64_t table_count;
    struct map warnings;
};

struct debezium_table {
    struct arena arena;
    struct debezium_style *style;
    const char *namespace;
    const char *name;
    const char *id; /* namespace.name */
    struct debezium_column *columns;
    size_t column_count;
    struct column_list primary_key; /* Or another unique key that stands for it. */
    void *detail;                   /* The connector's. */

    /* Set when it is completed. */
    const char *topic;
    bool is_signal_table;
    struct column_list key;
    struct column_list fields;        /* The columns that events have. */
    const struct column_rule **rules; /* For each column. */
    uint64_t serial;
    bool has_warned;
};

/* The style starts zeroed, and must be freed even after a failure. `host` may be NULL to check. */
MUST_CHECK bool debezium_style_init(struct debezium_style *style,
                                    const struct debezium_selection *selection,
                                    struct weir_task_host *host, struct error *err);
void debezium_style_free(struct debezium_style *style);
/* Logs a warning, unless the same has been logged. */
void debezium_style_warn(struct debezium_style *style, const char *text);

struct debezium_table *debezium_table_create(struct debezium_style *style, const char *namespace,
                                             const char *name);
void debezium_table_add_column(struct debezium_table *table, struct debezium_column column);
void debezium_table_add_key(struct debezium_table *table, size_t column);
/* It fails if two columns would have one field's name. */
MUST_CHECK bool debezium_table_complete(struct debezium_table *table, struct error *err);
/* `table` may be NULL. */
void debezium_table_free(struct debezium_table *table);

/* The column's index, or SIZE_MAX. */
size_t debezium_table_find(const struct debezium_table *table, const char *name);
/* Whether events need the column's values at all. */
bool debezium_table_needs(const struct debezium_table *table, size_t column);
