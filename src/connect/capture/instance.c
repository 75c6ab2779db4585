#include "connect/capture/instance.h"

#include <stdlib.h>

#include "base/plugin_error.h"
#include "connect/capture/description.h"
#include "connect/ingest/ingest.h"

static void open_plugin(struct instance *instance)
{
    const struct configured_plugin *configured = &instance->config->connector;
    struct weir_error cause = {0};

    if (configured->plugin->kind != PLUGIN_SOURCE || !configured->plugin->source->capture) {
        error_set(&instance->fault, ERROR_CONFIG, "class %s does not capture tables",
                  configured->plugin->about->name);
        return;
    }
    instance->class = configured->plugin->source->capture;
    instance->plugin =
        instance->class->open(configured->fields, host_interface(instance->host), &cause);
    if (!instance->plugin) {
        plugin_error_import(&cause, ERROR_CONFIG, &instance->fault);
    }
}

struct instance *instance_open(struct worker *worker, const struct connector_spec *spec,
                               struct error *err)
{
    struct feed_writer *writer =
        feed_writer_open(spec->id, worker_store(worker), worker_log(worker), err);

    if (!writer) {
        return NULL;
    }
    struct instance *instance = memory_alloc(1, sizeof *instance);
    struct connector_config *config =
        connector_config_read(worker_config_of(worker), spec->config, &instance->fault);

    instance->holders = 1;
    instance->writer = writer;
    instance->config = config;
    instance->host =
        host_create(writer, spec->name, spec->instance, config && config->is_short_form,
                    worker_config_of(worker)->allowed_paths);
    if (config) {
        host_limit_loads(instance->host, config->snapshot_rows_per_second);
        open_plugin(instance);
    }
    if (instance_ingests(instance) && !ingest_attach(instance->plugin, worker, spec->id,
                                                     instance->host, writer, &instance->fault)) {
        instance->class->close(instance->plugin);
        instance->plugin = NULL;
    }
    return instance;
}

struct instance *instance_retain(struct instance *instance)
{
    instance->holders++;
    return instance;
}

void instance_release(struct instance *instance)
{
    if (--instance->holders > 0) {
        return;
    }
    if (instance->plugin) {
        instance->class->close(instance->plugin);
    }
    host_destroy(instance->host);
    feed_writer_close(instance->writer);
    if (instance->config) {
        connector_config_destroy(instance->config);
    }
    free(instance);
}

bool instance_check(const struct instance *instance, struct error *err)
{
    if (!instance->plugin) {
        *err = instance->fault;
    }
    return instance->plugin != NULL;
}

bool instance_ingests(const struct instance *instance)
{
    return instance->plugin && instance->class == debezium_source.capture;
}

void instance_stop(struct instance *instance)
{
    if (instance->plugin) {
        instance->class->stop(instance->plugin);
    }
}

/* Tables */

struct findings {
    struct arena *arena;
    struct table_name *names;
    size_t count;
    const struct table_schema *schema;
};

struct table_name table_name_copy(const struct table_name *name, struct arena *arena)
{
    return (struct table_name){arena_string(arena, name->database),
                               arena_string(arena, name->schema), arena_string(arena, name->name)};
}

struct weir_table_name table_name_export(const struct table_name *name)
{
    return (struct weir_table_name){name->database, name->schema, name->name};
}

static void found_name(void *context, const struct weir_table_name *name)
{
    struct findings *findings = context;
    struct arena *arena = findings->arena;

    findings->names =
        arena_extend(arena, findings->names, findings->count, sizeof *findings->names);
    findings->names[findings->count++] =
        table_name_copy(&(struct table_name){name->database, name->schema, name->name}, arena);
}

bool instance_list_tables(struct instance *instance, struct arena *arena, struct table_name **names,
                          size_t *count, struct error *err)
{
    struct findings findings = {.arena = arena};
    struct weir_error cause = {0};

    if (!instance_check(instance, err)) {
        return false;
    }
    bool listed = instance->class->list_tables(instance->plugin, found_name, &findings, &cause);

    *names = findings.names;
    *count = findings.count;
    return plugin_error_unless(listed, &cause, ERROR_CONFIG, err);
}

static void found_table(void *context, const struct weir_table *table)
{
    struct findings *findings = context;

    findings->schema = description_to_schema(table, findings->arena);
}

const struct table_schema *instance_describe_table(struct instance *instance,
                                                   const struct table_name *name,
                                                   struct arena *arena, struct error *err)
{
    struct weir_table_name exported = table_name_export(name);
    struct findings findings = {.arena = arena};
    struct weir_error cause = {0};

    if (!instance_check(instance, err)) {
        return NULL;
    }
    bool described = instance->class->describe_table(instance->plugin, &exported, found_table,
                                                     &findings, &cause);

    return plugin_error_unless(described, &cause, ERROR_INVALID, err) ? findings.schema : NULL;
}

bool instance_check_table(struct instance *instance, const struct table_name *name,
                          struct error *err)
{
    struct weir_table_name exported = table_name_export(name);
    struct weir_error cause = {0};

    return instance_check(instance, err) &&
           plugin_error_unless(instance->class->check_table(instance->plugin, &exported, &cause),
                               &cause, ERROR_UNSUPPORTED, err);
}

static bool check_listed(const struct table_name *name, const struct table_name *names,
                         size_t count, struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        if (strcmp(names[i].database, name->database) == 0 &&
            strcmp(names[i].schema, name->schema) == 0 && strcmp(names[i].name, name->name) == 0) {
            return true;
        }
    }
    error_set(err, ERROR_CONFIG, "it would no longer offer table \"%s.%s.%s\"", name->database,
              name->schema, name->name);
    error_hint(err, "Keep the old config until the views that read the table are dropped.");
    return false;
}

bool instance_check_tables(struct instance *instance, const struct table_name *wanted,
                           size_t wanted_count, struct error *err)
{
    struct arena arena = {0};
    struct table_name *names;
    size_t count;
    bool fits = instance_list_tables(instance, &arena, &names, &count, err);

    for (size_t i = 0; fits && i < wanted_count; i++) {
        fits = check_listed(&wanted[i], names, count, err) &&
               instance_check_table(instance, &wanted[i], err);
    }
    arena_free(&arena);
    return fits;
}
