/*
 * batch_table.h - the answer to one query in a warehouse, as a table that a view reads.
 *
 * The query runs at the first barrier. Unless its rows are history that never changes, it runs
 * again at each later one, and the table takes on the difference. If that fails the old rows stay,
 * and grow older, while it is tried again.
 */
#pragma once

#include "catalog/entries.h"
#include "catalog/semantic/options.h"

#define BATCH_TABLE_KIND "batch_table"

/* A new record. */
json_t *batch_table_record(const struct semantic_options *options, const char *query,
                           const struct table_schema *schema);
/* Sets the entry's schema and feeder. The feed has the table's id. */
MUST_CHECK bool batch_table_open(struct catalog *catalog, struct table_entry *entry,
                                 struct error *err);
