/* connectors.h - the catalog's connectors. The caller holds the statement lock. */
#pragma once

#include "catalog/entries.h"

/* A name with no exact match matches without regard to case, if only one does. Either lock will do.
 */
struct connector_entry *connectors_find(const struct catalog *catalog, const char *name,
                                        struct error *err);

MUST_CHECK bool connectors_restore(struct catalog *catalog, const struct connector_spec *spec,
                                   bool is_whole, struct error *err);
MUST_CHECK bool connectors_create(struct catalog *catalog, const char *name, json_t *config,
                                  json_t *warnings, struct error *err);
/* Gives a connector that has not started another config. It keeps its tables and its feed. */
MUST_CHECK bool connectors_reconfigure(struct catalog *catalog, struct connector_entry *entry,
                                       json_t *config, struct error *err);
MUST_CHECK bool connectors_drop(struct catalog *catalog, struct connector_entry *entry,
                                json_t *warnings, struct error *err);
/* Drops a connector that is in neither the list nor the engine, and logs any failure. */
void connectors_discard(struct catalog *catalog, struct connector_entry *entry);
void connector_entry_destroy(struct connector_entry *entry);
