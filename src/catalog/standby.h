/*
 * standby.h - as much of a catalog as a standby needs to prepare pull queries.
 *
 * Every node on Kafka has one. Its streams and tables come from the bulletin: see spread.h.
 *
 * Threads: catalog_prepare_query on any, and the rest on one at a time.
 */
#pragma once

#include "catalog/catalog.h"

/* The arguments must outlive the result. */
struct catalog *standby_catalog_open(struct store *store, struct board *board,
                                     const struct ksql_settings *settings);
/* Reads it again, after a commit that has changed a key with CATALOG_PREFIX. */
MUST_CHECK bool standby_catalog_reload(struct catalog *catalog, struct error *err);
bool standby_has_semantic_view(struct catalog *catalog, const char *name);
void standby_catalog_close(struct catalog *catalog);
