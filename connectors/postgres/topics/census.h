/*
 * census.h - the database's tables, and where each stands with the config and the publication.
 *
 * One statement reads them all, and locks none.
 */
#pragma once

#include "postgres/link.h"

struct pg_entry {
    uint32_t oid;
    uint32_t root; /* The partitioned table at the top of its tree, or itself. */
    const char *schema;
    const char *name;
    const char *id;     /* schema.name */
    const char *quoted; /* The same for SQL. */
    bool is_partitioned;
    char replica_identity;
    bool is_listed;    /* The publication names it. */
    bool is_published; /* By name or otherwise. */
    bool is_selected;
    bool is_captured; /* It has a topic. A tree's changes go to its root's or its leaves'. */
    /* It or a partition of it that has no replica identity, or is unlogged. NULL if none. */
    const struct pg_entry *flawed;
    bool is_unlogged;
};

struct pg_census {
    struct arena arena;
    uint32_t publication;     /* Its OID, or 0. */
    bool is_managed;          /* Weir adds tables to it, and takes them out. */
    struct pg_entry *entries; /* Sorted by OID. */
    size_t count;
};

/* The comment on a publication that Weir made. */
#define PG_MANAGED_COMMENT "Weir adds the tables that its connector selects."

/* `census` starts zeroed, and may be used again. `settings` are the topics'. */
MUST_CHECK bool pg_census_take(struct pg_census *census, const struct pg_settings *settings,
                               struct pg_link *link, struct error *err);
/* NULL if there is no such table. */
const struct pg_entry *pg_census_find(const struct pg_census *census, uint32_t oid);
/* Says why an entry that is flawed cannot be published, and the remedy. */
void pg_entry_explain(const struct pg_entry *entry, struct error *err);
