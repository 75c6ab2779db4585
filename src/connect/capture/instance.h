/*
 * instance.h - one opening of a source that captures tables, with its host and feed writer.
 *
 * A plugin that has been stopped cannot run again, so each run has an instance of its own.
 *
 * Ownership: it is counted, and each holder releases it.
 * Threads: any, with the limits that weir_connector.h sets.
 */
#pragma once

#include <stdatomic.h>

#include "connect/capture/capture.h"
#include "connect/capture/host.h"
#include "connect/connector.h"

struct instance {
    atomic_int holders;
    struct feed_writer *writer;
    struct connector_config *config;
    struct host *host;
    const struct weir_capture *class;
    void *plugin;       /* NULL if the config is of no use. */
    struct error fault; /* It then says why. */
};

/* It borrows the spec's names. It fails only if the log does. */
struct instance *instance_open(struct worker *worker, const struct connector_spec *spec,
                               struct error *err);
struct instance *instance_retain(struct instance *instance);
void instance_release(struct instance *instance);

/* Fails if it has no plugin. */
MUST_CHECK bool instance_check(const struct instance *instance, struct error *err);
/* Whether its plugin is the `debezium` source. */
bool instance_ingests(const struct instance *instance);
void instance_stop(struct instance *instance);

/* See capture.h. */
MUST_CHECK bool instance_list_tables(struct instance *instance, struct arena *arena,
                                     struct table_name **names, size_t *count, struct error *err);
const struct table_schema *instance_describe_table(struct instance *instance,
                                                   const struct table_name *name,
                                                   struct arena *arena, struct error *err);
MUST_CHECK bool instance_check_table(struct instance *instance, const struct table_name *name,
                                     struct error *err);
/* Whether it offers all these tables, and may capture them. */
MUST_CHECK bool instance_check_tables(struct instance *instance, const struct table_name *wanted,
                                      size_t wanted_count, struct error *err);

struct table_name table_name_copy(const struct table_name *name, struct arena *arena);
struct weir_table_name table_name_export(const struct table_name *name);
