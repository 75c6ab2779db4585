/* views.h - the catalog's materialized views. The caller holds the statement lock. */
#pragma once

#include "catalog/entries.h"

/* Copies its arguments. */
struct view_entry *view_entry_create(const struct view_spec *spec, const char *definition);
void view_entry_destroy(struct view_entry *entry);
/* Takes the entries, which are in order of id, and gives the views to the engine together. */
void views_install(struct catalog *catalog, struct view_entry *const *entries, size_t count);
struct view_entry *views_with_id(const struct catalog *catalog, uint32_t id);
/* Whether lists of views show it: it is the newest with its name, and no table's. */
bool views_is_listed(const struct catalog *catalog, const struct view_entry *view);
/* The table that Weir owns whose rows it shows, or NULL. */
struct table_entry *views_own_table(const struct catalog *catalog, const struct view_entry *view);

/* The newest view with exactly this name, or NULL. */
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
/* A view that has the name, and those that read it, are built again beside themselves. */
MUST_CHECK bool views_create(struct catalog *catalog, const struct sql_statement *statement,
                             struct arena *arena, struct error *err);
/* Drops it with the views that read it. */
MUST_CHECK bool views_drop(struct catalog *catalog, struct view_entry *view, struct error *err);

/* A statement marks the views that it is about, and then drops or unmarks them. */
void views_mark_readers(struct catalog *catalog, uint32_t id);
/* Marks every view that reads a marked one, or has its name. */
void views_mark_dependents(struct catalog *catalog);
void views_unmark(struct catalog *catalog);
/* The marked views in order of id, in `arena`. */
struct view_entry **views_marked(const struct catalog *catalog, struct arena *arena, size_t *count);
/* Appends the quoted names of the marked views, but for `except`, which may be NULL. */
void views_name_marked(const struct catalog *catalog, const char *except, struct buffer *out);
/* Fails, with a cause and a hint but no message, if a stream query reads a marked view. */
MUST_CHECK bool views_check_marked(struct catalog *catalog, struct error *err);
/* Commits the catalog's batch too. Tables that nothing reads any more are released. */
MUST_CHECK bool views_drop_marked(struct catalog *catalog, struct error *err);
