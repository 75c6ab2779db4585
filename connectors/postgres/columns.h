/* columns.h - a table's columns, with their types and collations in Weir's terms. */
#pragma once

#include "postgres/link.h"

struct pg_column {
    const char *name;
    const char *quoted_name;
    const struct weir_type *type;
    uint32_t type_oid;
    int32_t modifier;
    bool not_null;
    bool is_generated;
    bool is_absent; /* Set by its shape: it is generated or masked, so rows hold NULL for it. */
    bool is_readable;
    /* Places in those keys, counted from 1. 0 if the column is not in the key. */
    size_t primary_key_place;
    size_t identity_index_place; /* In the index that REPLICA IDENTITY USING INDEX names. */
};

struct pg_columns {
    struct pg_column *items;
    size_t count;
    const char *database;
    const struct weir_collation *default_collation;
};

/* The result lives in `arena`. */
MUST_CHECK bool pg_columns_read(struct pg_link *link, uint32_t table, struct arena *arena,
                                struct pg_columns *out, struct error *err);
