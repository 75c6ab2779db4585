/* types.h - a layout as a table of Debezium's events, and its values as that table's types read
 * them. */
#pragma once

#include "debezium/table.h"
#include "mysql/settings.h"
#include "mysql/values.h"

/* What Debezium says of a column's type, which it takes from the DDL's words. */
struct my_declaration {
    const char *type_name;
    int32_t jdbc_type;
    int32_t length; /* Either may be DEBEZIUM_UNKNOWN. */
    int32_t scale;
};

struct my_declaration my_declaration_of(const struct my_column *column, struct arena *arena);
/* The primary key, or else the first unique one whose columns are NOT NULL. It may be NULL. */
const struct my_key *my_topic_key(const struct my_layout *layout);

/* Completed, with a column for each of the layout's. It borrows nothing from that. */
struct debezium_table *my_topic_table(struct debezium_style *style,
                                      const struct my_settings *settings,
                                      const struct my_layout *layout, bool has_comments,
                                      struct error *err);
/* For each of its columns. One that events do not need is zeroed. */
const struct my_field *my_topic_fields(const struct debezium_table *table);
/* Changes a value of values.h. */
void my_topic_value(struct my_values *values, const struct debezium_table *table, size_t column,
                    bool is_selected, struct weir_value *value);
/* Appends such a value as a literal of SQL. */
void my_topic_literal(const struct debezium_table *table, size_t column, const char *text,
                      struct buffer *out);
