#include "catalog/connectors.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#include "base/logger.h"
#include "base/text.h"
#include "catalog/views.h"

enum {
    LONGEST_NAME = 255
};

struct connector_entry *connectors_find(const struct catalog *catalog, const char *name,
                                        struct error *err)
{
    struct suggestion suggestion = {.wanted = name};

    /* No two names differ only in case, so an exact match is the only one. */
    for (struct connector_entry *entry = catalog->connectors; entry; entry = entry->next) {
        if (strcasecmp(entry->spec.name, name) == 0) {
            return entry;
        }
        suggestion_offer(&suggestion, entry->spec.name);
    }
    error_set(err, ERROR_NOT_FOUND, "Connector %s not found", name);
    if (suggestion.best) {
        error_hint(err, "Did you mean \"%s\"?", suggestion.best);
    }
    return NULL;
}

/* A new object, with the name that Connect puts in every config. */
static json_t *named_config(const char *name, json_t *config)
{
    json_t *named = json_copy(config);

    json_object_set_new(named, "name", json_string(name));
    return named;
}

static struct connector_entry *open_entry(struct catalog *catalog,
                                          const struct connector_spec *spec, struct error *err)
{
    struct connector_entry *entry = memory_alloc(1, sizeof *entry);

    entry->spec = (struct connector_spec){.id = spec->id,
                                          .is_new = spec->is_new,
                                          .has_feed = spec->has_feed,
                                          .name = arena_string(&entry->arena, spec->name),
                                          .instance = arena_string(&entry->arena, spec->instance),
                                          .config = named_config(spec->name, spec->config)};
    entry->connector = connector_open(catalog->worker, &entry->spec, err);
    if (!entry->connector) {
        connector_entry_destroy(entry);
        return NULL;
    }
    return entry;
}

void connector_entry_destroy(struct connector_entry *entry)
{
    if (entry->connector) {
        connector_stop(entry->connector);
        connector_release(entry->connector);
    }
    json_decref(entry->spec.config);
    arena_free(&entry->arena);
    free(entry);
}

static void request_barrier(void *context, uint64_t ticket)
{
    capture_barrier(context, ticket);
}

static void install(struct catalog *catalog, struct connector_entry *entry)
{
    struct connector_entry **link = &catalog->connectors;

    struct capture *capture = connector_capture(entry->connector);

    if (capture) {
        engine_add_feed(catalog->engine, entry->spec.id, capture_feed(capture),
                        (struct barrier_source){request_barrier, capture});
    }
    if (catalog->connectors_run) {
        connector_start(entry->connector);
    }
    pthread_mutex_lock(&catalog->connectors_lock);
    while (*link) {
        link = &(*link)->next;
    }
    *link = entry;
    pthread_mutex_unlock(&catalog->connectors_lock);
}

/* Removes every trace of the connector, and frees the entry. */
static bool erase(struct catalog *catalog, struct connector_entry *entry, json_t *warnings,
                  struct error *err)
{
    connector_stop(entry->connector);
    connector_drop(entry->connector, warnings);
    entries_delete(catalog, entry->spec.id);
    connector_entry_destroy(entry);
    return entries_commit(catalog, err);
}

void connectors_discard(struct catalog *catalog, struct connector_entry *entry)
{
    json_t *warnings = json_array();
    struct error err;

    if (!erase(catalog, entry, warnings, &err)) {
        logger_report(LOGGER_ERROR, &err);
    }
    json_decref(warnings);
}

bool connectors_restore(struct catalog *catalog, const struct connector_spec *spec, bool is_whole,
                        struct error *err)
{
    struct connector_entry *entry = open_entry(catalog, spec, err);

    if (!entry) {
        error_context(err, "restoring connector \"%s\"", spec->name);
        return false;
    }
    if (is_whole) {
        install(catalog, entry);
    } else {
        connectors_discard(catalog, entry);
    }
    return true;
}

static bool check_new_name(struct catalog *catalog, const char *name, struct error *err)
{
    bool is_valid = name[0] && strlen(name) <= LONGEST_NAME;

    for (const char *next = name; *next; next++) {
        is_valid = is_valid && !iscntrl((uint8_t)*next);
    }
    if (!is_valid) {
        error_set(err, ERROR_INVALID, "invalid connector name");
        error_hint(err, "Use 1 to %d bytes, with no control characters.", LONGEST_NAME);
        return false;
    }
    if (connectors_find(catalog, name, err)) {
        error_set(err, ERROR_CONFLICT, "Connector %s already exists", name);
        return false;
    }
    return true;
}

static void set_creating(struct catalog *catalog, struct connector *connector)
{
    pthread_mutex_lock(&catalog->connectors_lock);
    catalog->creating = connector;
    if (connector && catalog->is_interrupted) {
        connector_interrupt(connector);
    }
    pthread_mutex_unlock(&catalog->connectors_lock);
}

static bool create_in_database(struct catalog *catalog, struct connector *connector,
                               json_t *warnings, struct error *err)
{
    set_creating(catalog, connector);
    bool created = !connector_capture(connector) ||
                   capture_create(connector_capture(connector), warnings, err);

    set_creating(catalog, NULL);
    return created;
}

static bool store_entry(struct catalog *catalog, const struct connector_entry *entry, bool is_whole,
                        struct error *err)
{
    entries_put_connector(catalog, &entry->spec, is_whole);
    return entries_commit(catalog, err);
}

static bool check_config(struct catalog *catalog, const char *name, json_t *values, bool *has_feed,
                         struct error *err)
{
    json_t *named = named_config(name, values);
    struct connector_config *config =
        connector_config_read(worker_config_of(catalog->worker), named, err);

    json_decref(named);
    if (!config) {
        return false;
    }
    const struct plugin *plugin = config->connector.plugin;

    *has_feed = plugin->kind == PLUGIN_SOURCE && plugin->source->capture;
    connector_config_destroy(config);
    return true;
}

bool connectors_create(struct catalog *catalog, const char *name, json_t *config, json_t *warnings,
                       struct error *err)
{
    char instance[17];

    if (!check_new_name(catalog, name, err)) {
        return false;
    }
    snprintf(instance, sizeof instance, "%08" PRIx32 "%08" PRIx32, arc4random(), arc4random());
    struct connector_spec spec = {.name = name, .instance = instance, .is_new = true};

    if (!check_config(catalog, name, config, &spec.has_feed, err)) {
        return false;
    }
    spec.id = entries_new_id(catalog);
    spec.config = config;
    struct connector_entry *entry = open_entry(catalog, &spec, err);

    if (!entry) {
        return false;
    }
    /* The first record lets a later start remove a slot that a crash here would leave. */
    if (!store_entry(catalog, entry, false, err) ||
        !create_in_database(catalog, entry->connector, warnings, err) ||
        !store_entry(catalog, entry, true, err)) {
        connectors_discard(catalog, entry);
        return false;
    }
    install(catalog, entry);
    connector_settle(entry->connector);
    logger_write(LOGGER_INFO, "created connector \"%s\"", name);
    return true;
}

static bool swap_connector(struct catalog *catalog, struct connector_entry *entry,
                           const struct connector_spec *spec, struct error *err)
{
    struct capture *capture = connector_capture(entry->connector);
    bool has_feed;

    if (!check_config(catalog, spec->name, spec->config, &has_feed, err) ||
        (capture && !capture_check_config(capture, spec->config, err))) {
        error_context(err, "cannot change the config of connector \"%s\"", spec->name);
        return false;
    }
    json_decref(entry->spec.config);
    entry->spec.config = json_incref(spec->config);
    connector_reconfigure(entry->connector, spec->config);
    connector_settle(entry->connector);
    logger_write(LOGGER_INFO, "changed the config of connector \"%s\"", spec->name);
    return store_entry(catalog, entry, true, err);
}

bool connectors_reconfigure(struct catalog *catalog, struct connector_entry *entry, json_t *config,
                            struct error *err)
{
    struct connector_spec spec = entry->spec;

    spec.config = named_config(spec.name, config);
    bool succeeded =
        json_equal(spec.config, entry->spec.config) || swap_connector(catalog, entry, &spec, err);

    json_decref(spec.config);
    return succeeded;
}

static bool check_unused(const struct catalog *catalog, const struct connector_entry *entry,
                         struct error *err)
{
    struct buffer readers = {0};

    for (const struct view_entry *view = catalog->views; view; view = view->next) {
        if (views_reads_connector(catalog, view, entry)) {
            buffer_printf(&readers, "%s\"%s\"", readers.length ? ", " : "", view->spec.name);
        }
    }
    bool is_unused = readers.length == 0;

    if (!is_unused) {
        error_set(err, ERROR_CONFLICT, "cannot drop connector \"%s\"", entry->spec.name);
        error_cause(err, "These views read its tables: %s.", buffer_text(&readers));
        error_hint(err, "Drop them first, with DROP MATERIALIZED VIEW.");
    }
    buffer_free(&readers);
    return is_unused;
}

bool connectors_drop(struct catalog *catalog, struct connector_entry *entry, json_t *warnings,
                     struct error *err)
{
    struct connector_entry **link = &catalog->connectors;

    if (!check_unused(catalog, entry, err) || !store_entry(catalog, entry, false, err)) {
        return false;
    }
    pthread_mutex_lock(&catalog->connectors_lock);
    while (*link != entry) {
        link = &(*link)->next;
    }
    *link = entry->next;
    pthread_mutex_unlock(&catalog->connectors_lock);
    connector_stop(entry->connector);
    if (entry->spec.has_feed) {
        engine_drop_feed(catalog->engine, entry->spec.id);
    }
    logger_write(LOGGER_INFO, "dropping connector \"%s\"", entry->spec.name);
    return erase(catalog, entry, warnings, err);
}
