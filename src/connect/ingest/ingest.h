/*
 * ingest.h - the `debezium` source: tables from the events of a Debezium that runs elsewhere.
 *
 * The events are posted to it, or else it reads one topic for a CREATE TABLE. It keeps the
 * tables' rows itself, in the same commits as its feed, and loads a view's mirror from those.
 *
 * Threads: any.
 */
#pragma once

#include "connect/capture/host.h"
#include "connect/worker.h"

/* The key of a connector's config that holds its CREATE TABLE. */
#define INGEST_STATEMENT_KEY "table.statement"

extern const struct weir_source debezium_source;

/* Follows `open`, with what the plugin interface does not offer. It borrows its arguments. */
MUST_CHECK bool ingest_attach(void *plugin, struct worker *worker, uint32_t connector_id,
                              struct host *host, struct feed_writer *writer, struct error *err);

/*
 * Takes one event, or an array of them, whole or not at all, and returns once they are durable.
 * It counts them.
 */
MUST_CHECK bool ingest_post(void *plugin, struct slice body, size_t *count, struct error *err);
