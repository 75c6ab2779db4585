/* Creating a connector, and giving it another config. */
#include <inttypes.h>

#include "base/logger.h"
#include "catalog/connectors.h"
#include "catalog/roster.h"
#include "connect/ingest/ingest.h"

enum {
    LONGEST_NAME = 1000
};

struct amendment {
    struct catalog *catalog;
    const struct connector_put *put;
    struct connector_entry *entry;
    json_t *config; /* Whole, and with its name. */
    const struct plugin *class;
    struct put_outcome *outcome;
};

static json_t *patched(json_t *config, json_t *patch)
{
    json_t *result = json_copy(config);
    const char *key;
    json_t *value;

    json_object_foreach (patch, key, value) {
        if (json_is_null(value)) {
            json_object_del(result, key);
        } else {
            json_object_set(result, key, value);
        }
    }
    return result;
}

static bool compose_config(struct amendment *change, struct error *err)
{
    const struct connector_put *put = change->put;
    const char *own_name = change->entry->spec.name;
    const char *given_name = json_string_value(json_object_get(put->config, "name"));

    if (given_name && strcmp(given_name, put->name) != 0 && strcmp(given_name, own_name) != 0) {
        error_set(err, ERROR_INVALID,
                  "Connector name configuration (%s) doesn't match connector name in the URL (%s)",
                  given_name, put->name);
        return false;
    }
    change->config = put->mode == PUT_PATCH ? patched(change->entry->spec.config, put->config)
                                            : json_copy(put->config);
    if (put->mode != PUT_PATCH || given_name) {
        json_object_set_new(change->config, "name", json_string(own_name));
    }
    return true;
}

static bool check_ownership(const struct amendment *change, struct error *err)
{
    bool is_reserved =
        change->entry->is_table || json_object_get(change->config, INGEST_STATEMENT_KEY);

    if (change->put->is_table ? change->entry->is_listed && !change->entry->is_table
                              : is_reserved) {
        error_set(err, ERROR_INVALID, "connector \"%s\" would be both a table's and a user's",
                  change->put->name);
        error_hint(err, "Only CREATE TABLE sets \"%s\".", INGEST_STATEMENT_KEY);
        return false;
    }
    return true;
}

static bool validate(struct amendment *change, struct error *err)
{
    const struct worker_config *worker = worker_config_of(change->catalog->worker);
    struct put_outcome *outcome = change->outcome;
    json_t *validation = connector_config_validate(worker, change->config, outcome->warnings, err);

    if (json_integer_value(json_object_get(validation, "error_count")) > 0) {
        outcome->validation = validation;
        error_set(err, ERROR_CONFIG, "invalid config for connector \"%s\"", change->put->name);
        return false;
    }
    change->class = validation ? connector_config_class(worker, change->config, err) : NULL;
    outcome->is_unreadable = !change->class;
    json_decref(validation);
    for (size_t i = 0; change->class && i < json_array_size(outcome->warnings); i++) {
        logger_write(LOGGER_WARNING, "connector \"%s\": %s", change->entry->spec.name,
                     json_string_value(json_array_get(outcome->warnings, i)));
    }
    return change->class != NULL;
}

static void describe(struct amendment *change)
{
    struct connector_entry *entry = change->entry;
    json_t *info = roster_item_info(
        &(struct roster_item){entry->spec.name, change->config, entry->connector, entry});

    json_object_set_new(info, "type", json_string(plugin_kind_name(change->class->kind)));
    if (!entry->is_listed) {
        json_array_clear(json_object_get(info, "tasks"));
    }
    change->outcome->info = info;
}

static bool store(struct amendment *change, bool is_whole, struct error *err)
{
    return connectors_store(change->catalog, change->entry, change->config,
                            change->entry->spec.target, is_whole, err);
}

/* The first record lets a later start remove a slot that a crash here would leave. */
static bool create_in_database(struct amendment *change, struct error *err)
{
    if (!store(change, false, err)) {
        return false;
    }
    change->outcome->is_refused_by_database =
        !capture_create(change->entry->capture, change->outcome->warnings, err);
    return !change->outcome->is_refused_by_database;
}

static bool create(struct amendment *change, struct error *err)
{
    struct catalog *catalog = change->catalog;
    struct connector_entry *entry = change->entry;
    char instance[17];

    if (strlen(entry->spec.name) > LONGEST_NAME) {
        error_set(err, ERROR_INVALID, "a connector's name may have at most %d bytes", LONGEST_NAME);
        return false;
    }
    snprintf(instance, sizeof instance, "%08" PRIx32 "%08" PRIx32, arc4random(), arc4random());

    struct connector_spec spec = {.id = entries_new_id(catalog),
                                  .name = entry->spec.name,
                                  .instance = instance,
                                  .config = change->config,
                                  .target = change->put->target,
                                  .is_new = true,
                                  .has_feed = plugin_captures(change->class)};

    entry->is_folded = change->put->is_folded;
    if (!connectors_open(catalog, entry, &spec, err)) {
        return false;
    }
    if ((spec.has_feed && !create_in_database(change, err)) || !store(change, true, err)) {
        connectors_discard(catalog, entry);
        return false;
    }
    describe(change);
    logger_write(LOGGER_INFO, "created connector \"%s\"", spec.name);
    connectors_install(catalog, entry);
    change->outcome->was_created = true;
    return true;
}

static bool check_successor(struct amendment *change, struct error *err)
{
    struct connector_entry *entry = change->entry;

    if (plugin_captures(change->class) != entry->spec.has_feed) {
        error_set(err, ERROR_INVALID, "cannot change the class of connector \"%s\"",
                  entry->spec.name);
        error_cause(err, "One of the two classes captures tables, and the other does not.");
        error_hint(err, "Drop the connector, and create it again.");
        return false;
    }
    pthread_mutex_lock(&entry->capture_lock);

    bool fits = !entry->capture || capture_check_config(entry->capture, change->config, err);

    pthread_mutex_unlock(&entry->capture_lock);
    if (!fits) {
        change->outcome->is_refused_by_database = true;
        error_context(err, "cannot change the config of connector \"%s\"", entry->spec.name);
    }
    return fits;
}

static bool reconfigure(struct amendment *change, struct error *err)
{
    struct connector_entry *entry = change->entry;

    describe(change);
    /* Tools that put every config at intervals must not keep restarting the tasks. */
    if (json_equal(change->config, entry->spec.config)) {
        json_decref(connector_restart(entry->connector, false, false));
        return true;
    }
    if (!check_successor(change, err) || !store(change, true, err)) {
        return false;
    }
    logger_write(LOGGER_INFO, "changed the config of connector \"%s\"", entry->spec.name);
    connector_reconfigure(entry->connector, change->config);
    return true;
}

static bool apply(struct amendment *change, struct error *err)
{
    if (!change->entry->is_listed) {
        return create(change, err);
    }
    if (change->put->mode != PUT_CREATE) {
        return reconfigure(change, err);
    }
    change->outcome->is_taken = true;
    error_set(err, ERROR_CONFLICT, "Connector %s already exists", change->put->name);
    return false;
}

bool roster_put(struct catalog *catalog, const struct connector_put *put,
                struct put_outcome *outcome, struct error *err)
{
    struct amendment change = {.catalog = catalog, .put = put, .outcome = outcome};

    outcome->warnings = json_array();
    change.entry = connectors_claim(catalog, put->name,
                                    put->ignores_case ? NAME_AS_IN_CREATE : NAME_AS_IN_ROUTES,
                                    put->mode != PUT_PATCH, err);
    if (!change.entry) {
        return false;
    }
    bool is_applied = compose_config(&change, err) && check_ownership(&change, err) &&
                      validate(&change, err) && apply(&change, err);

    connectors_yield(catalog, change.entry);
    json_decref(change.config);
    return is_applied;
}

void put_outcome_free(struct put_outcome *outcome)
{
    json_decref(outcome->warnings);
    json_decref(outcome->info);
    json_decref(outcome->validation);
}
