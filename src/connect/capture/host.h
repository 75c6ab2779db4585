/*
 * host.h - the weir_host that a connector calls: it turns reports into feed entries.
 *
 * Ownership: a host borrows its writer, its names and its paths.
 * Threads: any, with the limits that weir_connector.h sets.
 */
#pragma once

#include <jansson.h>

#include "connect/capture/feed_writer.h"
#include "weir_connector.h"

struct host;

struct host *host_create(struct feed_writer *writer, const char *connector_name,
                         const char *instance, bool is_short_form, struct weir_list allowed_paths);
void host_destroy(struct host *host);
struct weir_host *host_interface(struct host *host);

/* Until it is called with NULL, the connector's warnings are added to this array too. */
void host_collect_warnings(struct host *host, json_t *warnings);
/* Sets what is told of the connector's trouble, and with NULL of its end. */
void host_watch_trouble(struct host *host, void (*watcher)(void *, const struct error *),
                        void *context);

/*
 * From now on, reports for the table count. Returns the state of its last load, which
 * the caller frees, or NULL if it needs a load.
 */
char *host_add_table(struct host *host, uint32_t table);
void host_remove_table(struct host *host, uint32_t table);

/* Before the connector runs. 0 is no limit. */
void host_limit_loads(struct host *host, int64_t rows_per_second);

/* load_begin and load_row, for a source whose schema and rows are already in Weir's encodings. */
void host_begin_load(struct host *host, uint32_t table, struct slice schema,
                     uint64_t estimated_rows);
void host_load_encoded_row(struct host *host, uint32_t table, struct slice row);
