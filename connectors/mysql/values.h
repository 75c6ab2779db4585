/*
 * values.h - a column's values, in one form whether they come from the log or from a SELECT.
 *
 * That form is the server's own text, in UTF-8 and UTC, with every digit of a float. Binary
 * strings, BIT, geometry and vectors are their bytes.
 *
 * Threads: one at a time for each `my_values`.
 */
#pragma once

#include "mysql/binlog/rows.h"
#include "mysql/charsets.h"

/* A zeroed one is ready. What it gives lasts until the caller resets its arena. */
struct my_values {
    struct arena arena;
    bool compacts_json; /* From the log, as Debezium's reader writes it. */
    struct my_charsets charsets;
    struct buffer text;
};

/* A column that is read, with what each of its values needs. */
struct my_field {
    const struct my_column *column;
    size_t index; /* In the layout. */
    const struct my_charset *charset;
};

struct my_field my_field_of(const struct my_layout *layout, size_t index);
/* NULL, or a sentence on why the column's values cannot be read. */
const char *my_field_problem(const struct my_field *field);
/* Appends what to SELECT for it. The session's character_set_results must be NULL. */
void my_field_select(const struct my_field *field, struct buffer *out);

struct weir_value my_value_of_result(struct my_values *values, const struct my_field *field,
                                     const char *data, size_t length);
/* The map must fit the layout. False if the cell makes no sense. */
MUST_CHECK bool my_value_of_cell(struct my_values *values, const struct my_field *field,
                                 const struct my_table_map *map, const struct weir_value *cells,
                                 struct weir_value *out);
void my_values_free(struct my_values *values);

static inline struct slice my_value_slice(const struct weir_value *value)
{
    return (struct slice){value->data, value->length};
}

static inline struct weir_value my_value_of(struct slice text)
{
    return (struct weir_value){WEIR_VALUE_TEXT, text.data ? text.data : "", text.length};
}
