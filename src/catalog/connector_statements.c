/* Runs the statements about connectors, and words their results as ksqlDB does. */
#include "base/text.h"
#include "catalog/connectors.h"
#include "catalog/describe.h"
#include "catalog/execution.h"
#include "catalog/roster.h"
#include "connect/capture/instance.h"
#include "connect/config/redaction.h"
#include "connect/config/review.h"

static const struct worker_config *worker_of(const struct execution *execution)
{
    return worker_config_of(execution->catalog->worker);
}

static const char *folded_name(struct execution *execution)
{
    return sql_name_upper(execution->name, &execution->arena);
}

static bool find(struct execution *execution, enum name_rule rule, struct roster_item *out)
{
    struct catalog *catalog = execution->catalog;
    struct suggestion suggestion = {.wanted = folded_name(execution)};

    pthread_mutex_lock(&catalog->list_lock);

    const struct connector_entry *entry = connectors_find(catalog, suggestion.wanted, rule);
    const char *name = arena_string(&execution->arena, entry ? entry->spec.name : NULL);

    for (entry = catalog->connectors; entry; entry = entry->next) {
        suggestion_offer(&suggestion, entry->spec.name);
    }
    error_set(execution->err, ERROR_NOT_FOUND, "Connector %s not found", suggestion.wanted);
    if (!name && suggestion.best) {
        error_hint(execution->err, "Did you mean \"%s\"?", suggestion.best);
    }
    pthread_mutex_unlock(&catalog->list_lock);
    return name && roster_find(catalog, name, out);
}

static bool find_named(struct execution *execution, struct roster_item *out)
{
    return find(execution, execution->name->quoted ? NAME_AS_IN_ROUTES : NAME_IN_ANY_CASE, out);
}

/* As in ksqlDB, the statement's name takes the place of any among the properties. */
static json_t *config_of(struct execution *execution, const char *name)
{
    const struct sql_statement *statement = execution->statement;
    json_t *config = json_object();

    for (size_t i = 0; i < statement->property_count; i++) {
        const struct sql_property *property = &statement->properties[i];

        json_object_set_new(config, sql_name_upper(&property->key, &execution->arena),
                            json_string(property->value));
    }
    json_object_set_new(config, "name", json_string(name));
    return config;
}

static json_t *info_entity(struct execution *execution, json_t *info)
{
    struct roster_item found;

    /* By now it has its tasks. */
    if (roster_find(execution->catalog, json_string_value(json_object_get(info, "name")), &found)) {
        info = roster_item_info(&found);
        roster_item_release(&found);
    } else {
        json_incref(info);
    }
    json_object_set_new(
        info, "config",
        redaction_of_config(worker_of(execution)->plugins, json_object_get(info, "config")));
    return execution_entity("connector_info", "info", info);
}

static json_t *already_exists(struct execution *execution)
{
    return execution_entity("warning_entity", "message",
                            json_sprintf("Connector %s already exists", folded_name(execution)));
}

static json_t *put(struct execution *execution, enum put_mode mode)
{
    const char *name = folded_name(execution);
    struct connector_put change = {.mode = mode,
                                   .name = name,
                                   .config = config_of(execution, name),
                                   .ignores_case = true,
                                   .is_folded = !execution->name->quoted};
    struct put_outcome outcome = {0};
    json_t *entity = NULL;

    if (roster_put(execution->catalog, &change, &outcome, execution->err)) {
        json_array_extend(execution->warnings, outcome.warnings);
        entity = info_entity(execution, outcome.info);
    } else if (outcome.is_taken && execution->statement->if_not_exists) {
        entity = already_exists(execution);
    } else if (outcome.validation) {
        buffer_append_text(execution->long_message, "Validation error: ");
        review_list_errors(outcome.validation, true, execution->long_message);
    } else if (outcome.is_unreadable) {
        connector_config_explain(worker_of(execution), execution->err, execution->long_message);
    }
    put_outcome_free(&outcome);
    json_decref(change.config);
    return entity;
}

json_t *run_create_connector(struct execution *execution)
{
    struct roster_item found;

    /* Unlike ksqlDB, it does not validate a config that it is told to pass over. */
    if (execution->statement->if_not_exists && find(execution, NAME_AS_IN_CREATE, &found)) {
        roster_item_release(&found);
        return already_exists(execution);
    }
    return put(execution, PUT_CREATE);
}

/* One that is as written is not even validated, so that a lost secret cannot stop the start. */
json_t *run_ensure_connector(struct execution *execution)
{
    struct roster_item found;
    bool is_as_written = false;

    if (find(execution, NAME_AS_IN_CREATE, &found)) {
        json_t *config = config_of(execution, found.name);

        is_as_written = json_equal(config, found.config);
        json_decref(config);
        roster_item_release(&found);
    }
    return is_as_written ? json_object() : put(execution, PUT_REPLACE);
}

json_t *run_drop_connector(struct execution *execution)
{
    struct roster_item found;

    if (!find_named(execution, &found)) {
        return execution->statement->if_exists
                   ? execution_entity(
                         "warning_entity", "message",
                         json_sprintf("Connector '%s' does not exist.", folded_name(execution)))
                   : execution_locate_failure(execution);
    }
    const char *name = arena_string(&execution->arena, found.name);

    bool is_unread = !execution->statement->cascades ||
                     execution_drop_readers(execution, found.entry, "connector", name);

    roster_item_release(&found);
    if (!is_unread || !roster_drop(execution->catalog, name, execution->warnings, execution->err)) {
        return NULL;
    }
    return execution_entity("drop_connector", "connectorName", json_string(name));
}

static bool is_running(json_t *state)
{
    return strcmp(json_string_value(json_object_get(state, "state")), "RUNNING") == 0;
}

/* Such as "RUNNING (1/2 tasks RUNNING)". */
static json_t *summarise_state(json_t *status)
{
    json_t *connector = json_object_get(status, "connector");
    json_t *tasks = json_object_get(status, "tasks");
    size_t count = json_array_size(tasks);
    size_t running = 0;

    if (!is_running(connector)) {
        return json_incref(json_object_get(connector, "state"));
    }
    for (size_t i = 0; i < count; i++) {
        running += is_running(json_array_get(tasks, i));
    }
    return json_sprintf("%s (%zu/%zu tasks RUNNING)", count && !running ? "WARNING" : "RUNNING",
                        running, count);
}

json_t *run_show_connectors(struct execution *execution)
{
    enum sql_connector_kind kind = execution->statement->connector_kind;
    json_t *list = json_array();
    size_t count;
    struct roster_item *all = roster_list(execution->catalog, &execution->arena, &count);

    for (size_t i = 0; i < count; i++) {
        const char *type = connector_type(all[i].connector);
        json_t *status = connector_status(all[i].connector);

        if (kind == SQL_ANY_CONNECTOR ||
            strcmp(type, kind == SQL_SINK_CONNECTOR ? "sink" : "source") == 0) {
            json_array_append_new(list, json_pack("{ss ss sO so}", "name", all[i].name, "type",
                                                  type, "className",
                                                  json_object_get(all[i].config, "connector.class"),
                                                  "state", summarise_state(status)));
        }
        json_decref(status);
        roster_item_release(&all[i]);
    }
    return execution_entity("connector_list", "connectors", list);
}

json_t *run_show_connector_plugins(struct execution *execution)
{
    json_t *list = json_array();
    size_t count;
    const struct plugin *plugins = plugins_list(worker_of(execution)->plugins, &count);

    for (const struct plugin *plugin = plugins; plugin < plugins + count; plugin++) {
        if (plugin->kind & PLUGIN_CONNECTOR) {
            json_array_append_new(list, json_pack("{ss ss ss?}", "className", plugin->about->name,
                                                  "type", plugin_kind_name(plugin->kind), "version",
                                                  plugin->about->version));
        }
    }
    return execution_entity("connector_plugins_list", "connectorsPlugins", list);
}

static json_t *describe_tables(struct execution *execution, struct connector_entry *source)
{
    struct catalog *catalog = execution->catalog;
    struct arena *arena = &execution->arena;
    struct table_entry *copies = NULL;
    size_t count = 0;
    json_t *tables = json_array();

    /* Copies, since a statement about a view may free the entries meanwhile. */
    pthread_mutex_lock(&catalog->list_lock);
    for (const struct table_entry *table = catalog->tables; table; table = table->next) {
        if (table->source == source) {
            copies = arena_extend(arena, copies, count, sizeof *copies);
            copies[count++] =
                (struct table_entry){.id = table->id, .name = table_name_copy(&table->name, arena)};
        }
    }
    pthread_mutex_unlock(&catalog->list_lock);
    if (count > 0) {
        store_settle(catalog->store);
    }
    for (size_t i = 0; i < count; i++) {
        struct known_table known = {source, copies[i].name, &copies[i]};

        json_array_append_new(tables, describe_table_summary(catalog, &known, arena));
    }
    return tables;
}

json_t *run_describe_connector(struct execution *execution)
{
    struct roster_item found;

    if (!find_named(execution, &found)) {
        return execution_locate_failure(execution);
    }
    json_t *entity = json_pack("{ss sO so s[] so so}", "@type", "connector_description",
                               "connectorClass", json_object_get(found.config, "connector.class"),
                               "status", roster_item_status(&found), "sources", "topics",
                               connector_topics(found.connector), "tables",
                               describe_tables(execution, found.entry));

    roster_item_release(&found);
    return entity;
}
