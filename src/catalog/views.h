/* views.h - the catalog's materialized views. The caller holds the statement lock. */
#pragma once

#include "catalog/entries.h"

/* Copies its arguments. */
struct view_entry *view_entry_create(const struct view_spec *spec, const char *definition);
void view_entry_destroy(struct view_entry *entry);
/* Takes the entry, and gives the view to the engine. */
void views_install(struct catalog *catalog, struct view_entry *entry);

/* NULL unless a view has exactly this name. */
struct view_entry *views_named(const struct catalog *catalog, const char *name);
/* An unquoted name with no exact match matches without regard to case, if only one does. */
struct view_entry *views_find(const struct catalog *catalog, const struct sql_name *name,
                              struct arena *arena, struct error *err);
bool views_reads_table(const struct view_entry *view, uint32_t table);
bool views_reads_connector(const struct catalog *catalog, const struct view_entry *view,
                           const struct connector_entry *connector);

/* Plans a view against its tables as the database has them, and creates nothing. */
const struct plan *views_plan(struct catalog *catalog, const struct sql_statement *statement,
                              struct arena *arena, struct error *err);
/* Replaces the view with the same name, if there is one. */
MUST_CHECK bool views_create(struct catalog *catalog, const struct sql_statement *statement,
                             struct arena *arena, struct error *err);
MUST_CHECK bool views_drop(struct catalog *catalog, struct view_entry *view, struct error *err);
