/* schema.h - the columns and keys of a table. */
#pragma once

#include "base/error.h"
#include "data/type.h"

struct column {
    const char *name;
    const struct type *type;
    bool not_null;
    /* If set, a sentence on why a view cannot use the column. Rows hold NULL for it. */
    const char *unavailable;
};

/* Positions in a row. */
struct column_list {
    const size_t *columns;
    size_t count;
};

struct table_schema {
    const char *database;
    const char *schema;
    const char *name;
    const struct column *columns;
    size_t column_count;
    /* What changes name a row by. It is unique after every change. Empty for a multiset. */
    struct column_list identity;
    /* Unique at every commit, though perhaps not between. Empty if the table has none. */
    struct column_list primary_key;
    /* The database's default, which text literals take. NULL means "C". */
    const struct collation *collation;
};

/* Equal schemas give equal bytes. */
void schema_encode(const struct table_schema *schema, struct buffer *out);
/* The result is wholly in `arena`. NULL if the bytes are damaged. */
const struct table_schema *schema_decode(struct slice bytes, struct arena *arena,
                                         struct error *err);
