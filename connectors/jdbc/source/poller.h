/*
 * poller.h - what the source's task and its capture both are: a connection that is made when it
 * is needed, and the choice of tables that the config makes.
 *
 * Threads: one at a time.
 */
#pragma once

#include "base/pattern.h"
#include "jdbc/link.h"
#include "jdbc/moment.h"
#include "jdbc/source/config.h"

struct rule {
    struct pattern *pattern;
    struct weir_list columns; /* Of a mapping. */
};

struct rules {
    struct rule *items;
    size_t count;
};

struct poller {
    const struct jdbc_source_config *config;
    struct jdbc_owner owner;
    struct arena arena;
    struct jdbc_url url;
    struct jdbc_zone *zone;
    const char *query; /* NULL if it reads tables. */
    bool uses_id;
    bool uses_time;
    enum jdbc_isolation isolation;
    struct rules included;
    struct rules excluded;
    struct rules id_rules;
    struct rules time_rules;
    struct jdbc_link *link; /* NULL while there is none. */
};

/* It checks the config, with no I/O. The poller must be freed even after a failure. */
MUST_CHECK bool poller_init(struct poller *poller, const struct jdbc_source_config *config,
                            struct jdbc_owner owner, struct weir_error *err);
void poller_free(struct poller *poller);

/* Begins a transaction, connecting if need be. After any failure of the link, disconnect. */
MUST_CHECK bool poller_begin(struct poller *poller, struct jdbc_error *err);
void poller_disconnect(struct poller *poller);

/* The tables that the config selects. `takes_roots` adds partitioned tables to plain ones. */
MUST_CHECK bool poller_list(struct poller *poller, bool takes_roots, struct arena *arena,
                            struct jdbc_tables *out, struct jdbc_error *err);
/* The table's place in table.whitelist, or SIZE_MAX. */
size_t poller_whitelist_place(const struct poller *poller, const struct jdbc_table *table);
/* The columns of the one rule that the table matches. `key` is for the error. */
MUST_CHECK bool poller_mapped_columns(struct rules rules, const char *key,
                                      const struct jdbc_table *table, struct weir_list *out,
                                      struct jdbc_error *err);

/* Its schema, or else its catalog. It is empty if it has neither. */
const char *jdbc_table_home(const struct jdbc_table *table);
/* Its name after its home, with a dot and no quotes. */
const char *jdbc_table_path(const struct jdbc_table *table, struct arena *arena);
