/* Runs each kind of statement, and words its result as ksqlDB does. */
#include "base/json.h"
#include "base/logger.h"
#include "catalog/describe.h"
#include "catalog/execution.h"
#include "catalog/views.h"

static bool is_as_written(const struct view_entry *view, const struct sql_statement *statement)
{
    return view && strcmp(view->definition, statement->definition) == 0;
}

static json_t *create_view(struct execution *execution)
{
    const struct sql_statement *statement = execution->statement;
    const char *name = sql_name_lower(execution->name, &execution->arena);
    const struct view_entry *existing = views_named(execution->catalog, name);
    const char *message = existing ? "View replaced" : "View created";

    if (existing && statement->if_not_exists) {
        return execution_entity("warning_entity", "message",
                                json_sprintf("View %s already exists", name));
    }
    if (existing && !statement->or_replace) {
        error_set(execution->err, ERROR_CONFLICT, "view \"%s\" already exists", name);
        error_hint(execution->err, "Use CREATE OR REPLACE, or drop it first.");
        return execution_locate_failure(execution);
    }
    if (is_as_written(existing, statement)) {
        return execution_status(execution, "view", name, "create", "View unchanged");
    }
    if (!views_create(execution->catalog, statement, &execution->arena, execution->err)) {
        return NULL;
    }
    return execution_status(execution, "view", name, "create", message);
}

static json_t *drop_view(struct execution *execution)
{
    struct view_entry *view =
        views_find(execution->catalog, execution->name, &execution->arena, execution->err);

    if (!view && execution->statement->if_exists) {
        return execution_entity("warning_entity", "message",
                                json_sprintf("View %s does not exist", execution->name->text));
    }
    if (!view) {
        return execution_locate_failure(execution);
    }
    const char *name = arena_string(&execution->arena, view->spec.name);

    if (!views_drop(execution->catalog, view, execution->err)) {
        return NULL;
    }
    return execution_status(execution, "view", name, "drop", "View dropped");
}

static json_t *show_views(struct execution *execution)
{
    json_t *list = json_array();

    store_settle(execution->catalog->store);
    for (const struct view_entry *view = execution->catalog->views; view; view = view->next) {
        json_array_append_new(list, describe_view_summary(execution->catalog, view));
    }
    return execution_entity("views", "views", list);
}

static json_t *show_tables(struct execution *execution)
{
    struct table_directory directory;
    json_t *list = json_array();

    tables_list(execution->catalog, &execution->arena, &directory);
    if (directory.is_partial) {
        json_array_append_new(execution->warnings, json_of_error(&directory.reason));
    }
    store_settle(execution->catalog->store);
    for (size_t i = 0; i < directory.count; i++) {
        json_array_append_new(list, describe_table_summary(execution->catalog, &directory.tables[i],
                                                           &execution->arena));
    }
    tables_unlist(&directory);
    return execution_entity("tables", "tables", list);
}

static json_t *description_of_table(struct execution *execution)
{
    struct catalog *catalog = execution->catalog;
    struct table_directory directory;

    tables_list(catalog, &execution->arena, &directory);
    const struct known_table *table =
        tables_find(&directory, &execution->statement->name, &execution->arena, execution->err);
    json_t *description =
        table ? describe_table(catalog, table, &execution->arena, execution->err) : NULL;

    tables_unlist(&directory);
    return description;
}

/* A bare name means the view, if there is also a table by that name. */
static json_t *describe_relation(struct execution *execution)
{
    const struct sql_statement *statement = execution->statement;
    const struct view_entry *view = NULL;
    json_t *description = NULL;

    store_settle(execution->catalog->store);
    if (statement->relation_kind == SQL_VIEW_RELATION ||
        (statement->relation_kind == SQL_ANY_RELATION && statement->name.count == 1)) {
        view = views_find(execution->catalog, execution->name, &execution->arena, execution->err);
    }
    if (view) {
        description = describe_view(execution->catalog, view, &execution->arena);
    } else if (statement->relation_kind != SQL_VIEW_RELATION) {
        description = description_of_table(execution);
    }
    return description ? execution_entity("sourceDescription", "sourceDescription", description)
                       : execution_locate_failure(execution);
}

static statement_runner *const connector_runners[] = {
    [SQL_CREATE_CONNECTOR] = run_create_connector,
    [SQL_DROP_CONNECTOR] = run_drop_connector,
    [SQL_SHOW_CONNECTORS] = run_show_connectors,
    [SQL_SHOW_CONNECTOR_PLUGINS] = run_show_connector_plugins,
    [SQL_DESCRIBE_CONNECTOR] = run_describe_connector,
};

static statement_runner *const relation_runners[] = {
    [SQL_CREATE_VIEW] = create_view,    [SQL_DROP_VIEW] = drop_view,
    [SQL_SHOW_VIEWS] = show_views,      [SQL_SHOW_TABLES] = show_tables,
    [SQL_DESCRIBE] = describe_relation, [SQL_CREATE_TABLE] = run_create_table,
    [SQL_DROP_TABLE] = run_drop_table,
};

const char *catalog_shown_text(const struct sql_statement *statement, struct arena *arena)
{
    if (statement->kind != SQL_CREATE_CONNECTOR) {
        return arena_printf(arena, "%s;", statement->text);
    }
    struct buffer text = {0};

    buffer_printf(&text, "CREATE %s CONNECTOR %s`%s` WITH (",
                  statement->connector_kind == SQL_SINK_CONNECTOR ? "SINK" : "SOURCE",
                  statement->if_not_exists ? "IF NOT EXISTS " : "",
                  sql_name_upper(&statement->name.parts[0], arena));
    for (size_t i = 0; i < statement->property_count; i++) {
        const struct sql_property *property = &statement->properties[i];
        bool is_shown = strcmp(property->key.text, "connector.class") == 0;

        buffer_printf(&text, "%s'%s'='%s'", i ? ", " : "", property->key.text,
                      is_shown ? property->value : "[string]");
    }
    buffer_append_text(&text, ");");
    const char *copy = arena_text(arena, buffer_slice(&text));

    buffer_free(&text);
    return copy;
}

static void add_common_fields(struct execution *execution, json_t *result)
{
    json_t *warnings = json_array();
    json_t *warning;
    size_t index;

    json_array_foreach (execution->warnings, index, warning) {
        json_array_append_new(warnings, json_pack("{sO}", "message", warning));
    }
    json_object_set_new(result, "statementText",
                        json_string(catalog_shown_text(execution->statement, &execution->arena)));
    json_object_set_new(result, "warnings", warnings);
}

static json_t *run_statement(struct execution *execution)
{
    enum sql_statement_kind kind = execution->statement->kind;

    if (kind < COUNT_OF(connector_runners) && connector_runners[kind]) {
        return connector_runners[kind](execution);
    }
    pthread_mutex_lock(&execution->catalog->statement_lock);

    json_t *result = relation_runners[kind](execution);

    pthread_mutex_unlock(&execution->catalog->statement_lock);
    return result;
}

static json_t *execute(struct catalog *catalog, const struct sql_statement *statement,
                       statement_runner *run, struct buffer *long_message, struct error *err)
{
    struct execution execution = {.catalog = catalog,
                                  .statement = statement,
                                  .name = &statement->name.parts[0],
                                  .warnings = json_array(),
                                  .long_message = long_message,
                                  .err = err};
    json_t *result = run(&execution);

    if (result) {
        add_common_fields(&execution, result);
    }
    json_decref(execution.warnings);
    arena_free(&execution.arena);
    return result;
}

json_t *catalog_execute(struct catalog *catalog, const struct sql_statement *statement,
                        struct buffer *long_message, struct error *err)
{
    return execute(catalog, statement, run_statement, long_message, err);
}

bool catalog_ensure(struct catalog *catalog, const struct sql_statement *statement,
                    struct error *err)
{
    struct sql_statement replacing = *statement;
    struct buffer long_message = {0};

    replacing.or_replace = true;
    replacing.if_not_exists = false;

    json_t *result =
        execute(catalog, &replacing,
                statement->kind == SQL_CREATE_CONNECTOR ? run_ensure_connector : run_statement,
                &long_message, err);
    bool succeeded = result != NULL;

    if (long_message.length) {
        logger_write(LOGGER_ERROR, "%s", buffer_text(&long_message));
    }
    buffer_free(&long_message);
    json_decref(result);
    return succeeded;
}
