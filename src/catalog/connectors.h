/* connectors.h - the catalog's list of connectors, and whose turn it is to change one. */
#pragma once

#include "catalog/entries.h"

enum name_rule {
    NAME_AS_IN_ROUTES, /* See roster.h. */
    NAME_IN_ANY_CASE,  /* With no exact match, the only one that differs in case. */
    NAME_AS_IN_CREATE, /* With no exact match, any that differs in case. */
};

/* The caller holds the list lock. It finds those that are being made or dropped too. */
struct connector_entry *connectors_find(const struct catalog *catalog, const char *name,
                                        enum name_rule rule);
void connector_entry_release(struct connector_entry *entry);

/*
 * Waits for the turn to change the connector. If there is none by that name it fails, or with
 * `reserves` gives a new entry that has only the name, which nobody else can then take.
 */
struct connector_entry *connectors_claim(struct catalog *catalog, const char *name,
                                         enum name_rule rule, bool reserves, struct error *err);
/* Ends the turn, and waits for the tasks to follow. An entry that is not listed is removed. */
void connectors_yield(struct catalog *catalog, struct connector_entry *entry);

/* The rest are for whoever has the turn. */

/* Gives a reserved entry its connector, which does not start. */
MUST_CHECK bool connectors_open(struct catalog *catalog, struct connector_entry *entry,
                                const struct connector_spec *spec, struct error *err);
/* Starts it, and lets requests find it. */
void connectors_install(struct catalog *catalog, struct connector_entry *entry);
/* Stores the config and target, and then makes them the entry's. */
MUST_CHECK bool connectors_store(struct catalog *catalog, struct connector_entry *entry,
                                 json_t *config, enum connector_target target, bool is_whole,
                                 struct error *err);
/* Removes every trace of a connector that is neither listed nor in the engine. */
MUST_CHECK bool connectors_erase(struct catalog *catalog, struct connector_entry *entry,
                                 json_t *warnings, struct error *err);
/* The same, where warnings and failure can only be logged. */
void connectors_discard(struct catalog *catalog, struct connector_entry *entry);

MUST_CHECK bool connectors_restore(struct catalog *catalog, const struct connector_spec *spec,
                                   bool is_folded, bool is_whole, struct error *err);
