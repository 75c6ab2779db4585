/* column_type.h - the kind of column that a schema calls for, by its type and logical name. */
#pragma once

#include "jdbc/driver.h"

/* What a table's column is, where that changes how a value is spelt. */
enum column_target {
    TARGET_PLAIN,
    TARGET_INSTANT,  /* A timestamp with a zone. */
    TARGET_GEOMETRY, /* PostGIS's. */
};

struct column_type {
    enum jdbc_column_kind kind;
    const struct weir_schema *schema; /* Of an array, its elements'. */
    bool is_array;
    int64_t ticks_per_second; /* Of an integer that is a time. 0 for a date, which counts days. */
};

/* False if no column can hold it. */
MUST_CHECK bool column_type_of(const struct jdbc_driver *driver, const struct weir_schema *schema,
                               struct column_type *out);
/* Appends the type as CREATE TABLE spells it. */
void column_type_append_name(const struct jdbc_driver *driver, const struct column_type *type,
                             bool is_key, struct buffer *out);
/* A parameter of the schema, or `otherwise`. */
int64_t column_type_parameter(const struct column_type *type, const char *name, int64_t otherwise);
