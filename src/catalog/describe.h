/*
 * describe.h - the catalog's objects as JSON. Each function returns a new value.
 *
 * The shapes are Connect's and ksqlDB's, with Weir's own fields added.
 */
#pragma once

#include "catalog/tables.h"

/* The caller holds either lock. */
json_t *describe_connector_info(const struct catalog *catalog, const struct connector_entry *entry);
json_t *describe_connector_summary(const struct connector_entry *entry);

/* The caller holds the statement lock. A summary is a line of a SHOW. */
json_t *describe_table_summary(struct catalog *catalog, const struct known_table *table,
                               struct arena *arena);
json_t *describe_table(struct catalog *catalog, const struct known_table *table,
                       struct arena *arena, struct error *err);
json_t *describe_view_summary(struct catalog *catalog, const struct view_entry *view);
json_t *describe_view(struct catalog *catalog, const struct view_entry *view, struct arena *arena);
