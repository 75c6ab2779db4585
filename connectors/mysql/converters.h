/*
 * converters.h - the "converters" key, for Debezium's own TinyIntOneToBooleanConverter.
 *
 * Threads: fixed once made, so any may read them.
 */
#pragma once

#include "debezium/filter.h"
#include "mysql/ddl/layout.h"
#include "weir_connector.h"

/* Patterns for database.table.column. */
struct my_converters {
    struct name_filter of_width_one;
    struct name_filter of_any_width;
};

/* `converters` starts zeroed, and must be freed even after a failure. */
MUST_CHECK bool my_converters_init(struct my_converters *converters, struct weir_list names,
                                   struct weir_family keys, struct arena *arena, struct error *err);
void my_converters_free(struct my_converters *converters);
/* `table` is database.table. */
bool my_converters_make_boolean(const struct my_converters *converters, const char *table,
                                const struct my_column *column, struct arena *arena);
