/*
 * round.h - one poll of all the tables that views read, in one of the database's transactions.
 *
 * A table is loaded whole in bulk mode, and whenever its columns have changed. Otherwise its
 * newer rows replace those with their keys.
 *
 * Threads: the capture's own.
 */
#pragma once

#include "jdbc/source/view_table.h"

struct watched {
    struct watched *next;
    struct arena arena;
    uint32_t id;
    struct weir_table_name name;
    const struct jdbc_table *table; /* NULL for the query, and until it has been found. */
    struct jdbc_table found;
    char *fingerprint;  /* Of its last load. NULL if it needs one. */
    struct place place; /* Rows after it are read again. */
    uint64_t row_count; /* Of its last load. */
    char *failure;      /* What its views were last failed with, or NULL. */

    /* Of the round under way */
    bool is_failed;
    bool is_loading;
    struct pass pass;
    struct view_table view;
    struct place next_place;
};

struct round {
    struct weir_host *host;
    struct poller *poller;
    struct watched *tables;
    uint64_t order; /* Of the last transaction that was reported. */
    _Atomic bool *is_stopping;
};

/* It takes up from `state`, which is that of add_table. */
struct watched *watched_create(struct weir_host *host, uint32_t id,
                               const struct weir_table_name *name, const char *state);
/* With a host, it also forgets its place for good. */
void watched_destroy(struct watched *watched, struct weir_host *host);

/* The table with that name among those that the config selects. NULL for the query. */
MUST_CHECK bool round_find_table(struct poller *poller, const char *connector_name,
                                 const struct jdbc_tables *tables,
                                 const struct weir_table_name *name, const struct jdbc_table **out,
                                 struct jdbc_error *err);
/* It answers the ticket. A table that cannot be read fails its own views, and not the round. */
MUST_CHECK bool round_run(struct round *round, uint64_t ticket, struct jdbc_error *err);
