#include "connect/connector.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/logger.h"
#include "base/plugin_error.h"
#include "connect/connector_config.h"
#include "connect/description.h"
#include "connect/host.h"

struct connector {
    struct arena arena;
    const char *name;
    const struct weir_source *source;
    json_t *shown_config;
    struct feed_writer *writer;
    struct host *host;
    void *plugin; /* What the class's `open` returned. */

    pthread_t thread;
    bool running;
    atomic_bool failed; /* Set after `failure`, which then never changes. */
    struct error failure;
};

void connector_close(struct connector *connector)
{
    if (connector->plugin) {
        connector->source->capture->close(connector->plugin);
    }
    if (connector->host) {
        host_destroy(connector->host);
    }
    if (connector->writer) {
        feed_writer_close(connector->writer);
    }
    json_decref(connector->shown_config);
    arena_free(&connector->arena);
    free(connector);
}

/* A refused config must leave no journal behind, but a feed that holds anything is kept. */
static void drop_unused_feed(struct connector *connector)
{
    struct error err;

    if (journal_end(connector_feed(connector)) == 0 && !feed_writer_drop(connector->writer, &err)) {
        logger_report(LOGGER_WARNING, &err);
    }
}

static bool open_parts(struct connector *connector, const struct connector_spec *spec,
                       struct store *store, struct log *log, struct error *err)
{
    struct connector_config config;
    struct weir_error cause = {0};

    if (!connector_config_parse(spec->config, &connector->arena, &config, err)) {
        return false;
    }
    connector->source = config.source;
    connector->shown_config = connector_config_redact(config.source->about.options, spec->config);
    connector->writer = feed_writer_open(spec->id, store, log, err);
    if (!connector->writer) {
        return false;
    }
    connector->host =
        host_create(connector->writer, connector->name,
                    arena_string(&connector->arena, spec->instance), config.is_short_form);
    connector->plugin =
        config.source->capture->open(config.fields, host_interface(connector->host), &cause);
    if (!connector->plugin) {
        plugin_error_import(&cause, ERROR_CONFIG, err);
        drop_unused_feed(connector);
    }
    return connector->plugin != NULL;
}

struct connector *connector_open(const struct connector_spec *spec, struct store *store,
                                 struct log *log, struct error *err)
{
    struct connector *connector = memory_alloc(1, sizeof *connector);

    connector->name = arena_string(&connector->arena, spec->name);
    if (!open_parts(connector, spec, store, log, err)) {
        connector_close(connector);
        return NULL;
    }
    return connector;
}

static bool import_result(bool succeeded, const struct weir_error *cause, enum error_code code,
                          struct error *err)
{
    if (!succeeded) {
        plugin_error_import(cause, code, err);
    }
    return succeeded;
}

bool connector_create(struct connector *connector, json_t *warnings, struct error *err)
{
    struct weir_error cause = {0};

    host_collect_warnings(connector->host, warnings);

    bool created = connector->source->capture->create(connector->plugin, &cause);

    host_collect_warnings(connector->host, NULL);
    return import_result(created, &cause, ERROR_CONFIG, err) &&
           feed_writer_sync(connector->writer, err);
}

static void fail(struct connector *connector)
{
    error_context(&connector->failure, "connector \"%s\" stopped", connector->name);
    logger_report(LOGGER_ERROR, &connector->failure);
    connector->failed = true;
}

static void *run(void *context)
{
    struct connector *connector = context;
    struct weir_error cause = {0};

    pthread_setname_np(pthread_self(), "connector");
    if (!connector->source->capture->run(connector->plugin, &cause)) {
        plugin_error_import(&cause, ERROR_STORAGE, &connector->failure);
        fail(connector);
    }
    return NULL;
}

void connector_start(struct connector *connector)
{
    int status = pthread_create(&connector->thread, NULL, run, connector);

    connector->running = status == 0;
    if (!connector->running) {
        error_set(&connector->failure, ERROR_UNAVAILABLE, "could not start a thread");
        error_cause(&connector->failure, "%s.", strerror(status));
        fail(connector);
    }
}

void connector_interrupt(struct connector *connector)
{
    connector->source->capture->stop(connector->plugin);
}

void connector_stop(struct connector *connector)
{
    struct error err;

    connector_interrupt(connector);
    if (connector->running) {
        pthread_join(connector->thread, NULL);
        connector->running = false;
    }
    if (!feed_writer_sync(connector->writer, &err) && !connector->failed) {
        logger_report(LOGGER_ERROR, &err);
    }
}

static void warn_of(struct connector *connector, const struct error *err)
{
    struct weir_host *host = host_interface(connector->host);
    struct buffer text = {0};

    error_format(err, &text);
    host->warn(host, buffer_text(&text));
    buffer_free(&text);
}

void connector_drop(struct connector *connector, json_t *warnings)
{
    struct weir_error cause = {0};
    struct error err;

    host_collect_warnings(connector->host, warnings);
    if (!connector->source->capture->drop(connector->plugin, &cause)) {
        plugin_error_import(&cause, ERROR_CONFIG, &err);
        warn_of(connector, &err);
    }
    if (!feed_writer_drop(connector->writer, &err)) {
        warn_of(connector, &err);
    }
    host_collect_warnings(connector->host, NULL);
}

struct journal *connector_feed(struct connector *connector)
{
    return feed_writer_journal(connector->writer);
}

void connector_status(struct connector *connector, struct connector_status *out)
{
    *out = (struct connector_status){.failed = connector->failed};
    if (out->failed) {
        out->error = connector->failure;
    } else {
        out->troubled = host_trouble(connector->host, &out->error);
    }
}

json_t *connector_shown_config(const struct connector *connector)
{
    return json_deep_copy(connector->shown_config);
}

/* Tables */

struct findings {
    struct arena *arena;
    struct table_name *names;
    size_t count;
    const struct table_schema *schema;
};

static struct weir_table_name export_name(const struct table_name *name)
{
    return (struct weir_table_name){name->database, name->schema, name->name};
}

static void found_name(void *context, const struct weir_table_name *name)
{
    struct findings *findings = context;
    struct arena *arena = findings->arena;

    findings->names =
        arena_extend(arena, findings->names, findings->count, sizeof *findings->names);
    findings->names[findings->count++] = (struct table_name){
        .database = arena_string(arena, name->database),
        .schema = arena_string(arena, name->schema),
        .name = arena_string(arena, name->name),
    };
}

bool connector_list_tables(struct connector *connector, struct arena *arena,
                           struct table_name **names, size_t *count, struct error *err)
{
    struct findings findings = {.arena = arena};
    struct weir_error cause = {0};
    bool listed =
        connector->source->capture->list_tables(connector->plugin, found_name, &findings, &cause);

    *names = findings.names;
    *count = findings.count;
    return import_result(listed, &cause, ERROR_CONFIG, err);
}

static void found_table(void *context, const struct weir_table *table)
{
    struct findings *findings = context;

    findings->schema = description_to_schema(table, findings->arena);
}

const struct table_schema *connector_describe_table(struct connector *connector,
                                                    const struct table_name *name,
                                                    struct arena *arena, struct error *err)
{
    struct weir_table_name exported = export_name(name);
    struct findings findings = {.arena = arena};
    struct weir_error cause = {0};
    bool described = connector->source->capture->describe_table(connector->plugin, &exported,
                                                                found_table, &findings, &cause);

    return import_result(described, &cause, ERROR_INVALID, err) ? findings.schema : NULL;
}

bool connector_check_table(struct connector *connector, const struct table_name *name,
                           struct error *err)
{
    struct weir_table_name exported = export_name(name);
    struct weir_error cause = {0};
    bool safe = connector->source->capture->check_table(connector->plugin, &exported, &cause);

    return import_result(safe, &cause, ERROR_UNSUPPORTED, err);
}

void connector_add_table(struct connector *connector, uint32_t table, const struct table_name *name)
{
    struct weir_table_name exported = export_name(name);
    char *state = host_add_table(connector->host, table);

    connector->source->capture->add_table(connector->plugin, table, &exported, state);
    free(state);
}

void connector_remove_table(struct connector *connector, uint32_t table)
{
    host_remove_table(connector->host, table);
    connector->source->capture->remove_table(connector->plugin, table);
}

void connector_barrier(struct connector *connector, uint64_t ticket)
{
    connector->source->capture->barrier(connector->plugin, ticket);
}
