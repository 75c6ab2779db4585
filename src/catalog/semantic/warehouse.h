/*
 * warehouse.h - the database that holds a semantic view's history, through the JDBC drivers.
 *
 * Threads: one at a time. A call gives up soon after the server, or `is_stopping`, says so.
 */
#pragma once

#include <stdatomic.h>

#include "catalog/semantic/options.h"
#include "jdbc/link.h"

struct catalog;

/* It connects when it is first asked something, and again after a failure or a close. */
struct warehouse {
    struct catalog *catalog;
    const char *url;
    const char *user;
    const char *password;
    const _Atomic bool *is_stopping; /* May be NULL. */
    struct jdbc_link *link;
};

/* It borrows the texts. */
struct warehouse warehouse_of(struct catalog *catalog, const struct semantic_options *options);
void warehouse_close(struct warehouse *warehouse);
enum jdbc_dialect warehouse_dialect(const char *url);

/* `history_query` or `history_table` as an item of FROM that lacks its alias. NULL with neither. */
const char *warehouse_relation(const struct semantic_options *options, struct arena *arena);
/* Of that relation if there is one, and otherwise of the table. NULL on failure. */
const struct table_schema *warehouse_describe_table(struct warehouse *warehouse,
                                                    const struct semantic_options *options,
                                                    const struct sql_path *name,
                                                    struct arena *arena, struct error *err);
/* Has the database check the query, without running it. */
MUST_CHECK bool warehouse_check(struct warehouse *warehouse, const char *query, struct error *err);
/* Runs a query with the schema's columns. It appends each encoded row, with its size. */
MUST_CHECK bool warehouse_fetch(struct warehouse *warehouse, const char *query,
                                const struct table_schema *schema, struct buffer *rows,
                                struct error *err);
