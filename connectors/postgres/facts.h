/*
 * facts.h - what the server's catalog says about tables.
 *
 * One statement reads any number of tables. It locks none of them, so it neither
 * waits for a migration nor holds one up.
 */
#pragma once

#include "postgres/link.h"

/* A table, one of its partitions or children, or a table of which it is a partition. */
struct pg_member {
    uint32_t oid;
    int depth;        /* 0 for the table itself, above 0 for descendants, below for ancestors. */
    const char *name; /* With its schema, and quoted for SQL. */
    char kind;        /* These three are as in pg_class. */
    char persistence;
    char replica_identity;
    /* Sorted column names, quoted for SQL and between commas. Empty if there are none. */
    const char *identity_key; /* Of the index that is the replica identity. */
    const char *primary_key;  /* Only if it is not deferrable. */
    const char *generated;
    bool has_deferrable_key;
    /* These texts change whenever the thing does, even if it then changes back. */
    const char *layout;         /* Its columns, their types, its key, and its place in the tree. */
    const char *storage;        /* Its file. */
    const char *listing;        /* Its entry in the publication. Empty if it has none. */
    const char *schema_listing; /* Its schema's entry. Empty if that has none. */
    bool is_filtered;           /* Its entry has a row filter or a column list. */
};

struct pg_publication {
    const char *version; /* Changes with its options. Empty if it does not exist. */
    const char *name;    /* Quoted for SQL. */
    bool has_all_tables;
    bool has_all_operations;
    bool via_root;
    bool is_owned;
};

struct pg_facts {
    /* Equal stamps mean equal facts, apart from `estimated_rows`. */
    uint64_t stamp;
    struct pg_member *members; /* The table itself comes first. */
    size_t member_count;       /* 0 if there is no such table. */
    struct pg_publication publication;
    const char *role; /* These three are quoted for SQL. */
    const char *owner;
    const char *schema;
    bool is_owned;
    bool may_use_schema;
    bool hides_rows;
    uint64_t estimated_rows;
    int server_version;
};

/* Returns the facts of each name, in `arena`, or NULL on failure. */
struct pg_facts *pg_facts_read(struct pg_link *link, const struct weir_table_name *names,
                               size_t count, struct arena *arena, struct error *err);

/* Whether it holds rows of the table. */
bool pg_member_is_leaf(const struct pg_member *member);
/* Whether the publication carries the table's changes. */
bool pg_facts_published(const struct pg_facts *facts);
/* Whether an ancestor, or its schema, is in the publication. */
bool pg_facts_ancestor_published(const struct pg_facts *facts);
/* Appends whatever, by changing, could change the table's rows unseen by the stream. */
void pg_facts_fingerprint(const struct pg_facts *facts, struct buffer *out);
