/*
 * tables.h - connectors' tables: finding one by name, and capturing it.
 *
 * The caller holds the statement lock.
 */
#pragma once

#include "catalog/entries.h"

struct known_table {
    struct connector_entry *source;
    struct table_name name;
    struct table_entry *captured; /* NULL if no view reads it. */
};

/* Every table that can be named now. A connector that is out of reach has only its captured ones.
 */
struct table_directory {
    struct connector_entry **sources; /* Held, so that a drop does not free them. */
    size_t source_count;
    struct known_table *tables;
    size_t count;
    bool is_partial;
    struct error reason;
};

void tables_list(struct catalog *catalog, struct arena *arena, struct table_directory *out);
void tables_unlist(struct table_directory *directory);
const struct known_table *tables_find(const struct table_directory *directory,
                                      const struct sql_path *path, struct arena *arena,
                                      struct error *err);
/* Fails, with the remedy, if the table cannot be captured safely. */
MUST_CHECK bool tables_check(const struct known_table *table, struct error *err);
/* As the database has it now, or as it was loaded if the database is out of reach. */
const struct table_schema *tables_schema(struct catalog *catalog, const struct known_table *table,
                                         struct arena *arena, struct error *err);

/* The CREATE TABLE behind a connector, in `arena`. NULL if there is none. It needs no lock. */
const char *tables_statement(struct catalog *catalog, const char *connector, struct arena *arena);

/* Its connector cannot be dropped while it exists, unless tables_check_source says so. */
struct table_entry *table_entry_create(uint32_t id, struct connector_entry *source,
                                       const struct table_name *name);
MUST_CHECK bool tables_check_source(const struct connector_entry *source, struct error *err);
/* Whether a record with this "kind" is of a table that Weir feeds itself. */
bool tables_takes_kind(const char *kind);
/* Makes such a table's entry from its record, whose reference it takes. NULL on failure. */
struct table_entry *table_entry_open(struct catalog *catalog, uint32_t id, json_t *record,
                                     struct error *err);
/* The table that Weir owns which the name means, or NULL. Either lock will do. */
struct table_entry *tables_find_own(const struct catalog *catalog, const struct sql_name *name,
                                    struct arena *arena);
void table_entry_destroy(struct table_entry *entry);
struct table_entry *tables_with_id(const struct catalog *catalog, uint32_t id);
/* A view names a table whose record has an "alias" by that, in this schema. */
#define ALIAS_SCHEMA "weir_semantic"
struct table_entry *tables_with_alias(const struct catalog *catalog, const char *alias);
/* Takes the entry, and has its connector feed the table to the engine. */
void tables_capture(struct catalog *catalog, struct table_entry *entry);
/* The reverse. It frees the entry. */
void tables_release(struct catalog *catalog, struct table_entry *entry);
