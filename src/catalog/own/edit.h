/* edit.h - runs INSERT, UPDATE, DELETE and TRUNCATE on a table that Weir owns. */
#pragma once

#include "catalog/own/tables.h"

enum {
    EDIT_MOST_BYTES = 64 * 1024 * 1024 /* Of the keys and rows that one statement writes. */
};

/* All or nothing. The caller holds the tables' lock. `count` gets the number of rows affected. */
MUST_CHECK bool edit_run(struct own_tables *tables, struct own_table *table,
                         const struct sql_statement *statement, uint64_t *count, struct error *err);
