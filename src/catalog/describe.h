/*
 * describe.h - the catalog's objects as JSON. Each function returns a new value.
 *
 * The shapes are Connect's and ksqlDB's, with Weir's own fields added.
 */
#pragma once

#include "catalog/tables.h"

/* A summary is a line of a SHOW. */
json_t *describe_table_summary(struct catalog *catalog, const struct known_table *table,
                               struct arena *arena);

/* The caller holds the statement lock. */
json_t *describe_table(struct catalog *catalog, const struct known_table *table,
                       struct arena *arena, struct error *err);
json_t *describe_view_summary(struct catalog *catalog, const struct view_entry *view);
json_t *describe_view(struct catalog *catalog, const struct view_entry *view, struct arena *arena);
/* Of the table that Weir owns, whose rows the view shows. */
json_t *describe_own_table_summary(struct catalog *catalog, const struct view_entry *view);
json_t *describe_columns(const struct column *columns, size_t count, struct column_list key,
                         struct arena *arena);
