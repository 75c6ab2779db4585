/* rows.h - a table's schemas, and its rows as keys and structs, for one batch. */
#pragma once

#include "debezium/table.h"

/* Kept schemas, so they last for the batch. */
struct table_schemas {
    const struct weir_schema *key; /* NULL if it has no key. */
    const struct weir_schema *row;
    const struct weir_schema *envelope;
};

extern const struct weir_schema debezium_transaction_block;

const struct table_schemas *debezium_table_schemas(struct debezium_table *table);
/*
 * A NULL row gives null. A value that does not convert is null too, where the field is optional
 * and event.converting.failure.handling.mode allows. Otherwise these fail.
 */
MUST_CHECK bool debezium_table_key(struct debezium_table *table, const struct weir_schema *schema,
                                   const struct weir_value *row, struct weir_datum *out,
                                   struct error *err);
MUST_CHECK bool debezium_table_row(struct debezium_table *table, const struct weir_schema *schema,
                                   const struct weir_value *row, struct weir_datum *out,
                                   struct error *err);
