/* Runs each kind of statement, and words its result as ksqlDB does. */
#include "base/json.h"
#include "catalog/connectors.h"
#include "catalog/describe.h"
#include "catalog/views.h"

struct execution {
    struct catalog *catalog;
    const struct sql_statement *statement;
    const struct sql_name *name; /* The first part of the statement's. */
    struct arena arena;
    json_t *warnings; /* Strings. */
    struct error *err;
};

static json_t *entity(const char *type, const char *field, json_t *value)
{
    return json_pack("{ss so}", "@type", type, field, value);
}

static json_t *locate_failure(struct execution *execution)
{
    sql_locate(execution->err, execution->name->position);
    return NULL;
}

static json_t *command_status(struct execution *execution, const char *name, const char *action,
                              const char *message)
{
    return json_pack("{ss so s{ss ss sn} sI}", "@type", "currentStatus", "commandId",
                     json_sprintf("view/`%s`/%s", name, action), "commandStatus", "status",
                     "SUCCESS", "message", message, "queryId", "commandSequenceNumber",
                     (json_int_t)execution->catalog->last_id);
}

static const char *connector_name(struct execution *execution)
{
    return sql_name_upper(execution->name, &execution->arena);
}

static json_t *config_of(const struct sql_statement *statement, struct arena *arena)
{
    json_t *config = json_object();

    for (size_t i = 0; i < statement->property_count; i++) {
        const struct sql_property *property = &statement->properties[i];

        json_object_set_new(config, sql_name_upper(&property->key, arena),
                            json_string(property->value));
    }
    return config;
}

static json_t *create_connector(struct execution *execution)
{
    struct catalog *catalog = execution->catalog;
    const char *name = connector_name(execution);

    if (execution->statement->if_not_exists && connectors_find(catalog, name, execution->err)) {
        return entity("warning_entity", "message",
                      json_sprintf("Connector %s already exists", name));
    }
    json_t *config = config_of(execution->statement, &execution->arena);
    bool created = connectors_create(catalog, name, config, execution->warnings, execution->err);

    json_decref(config);
    if (!created) {
        return NULL;
    }
    return entity("connector_info", "info",
                  describe_connector_info(catalog, connectors_find(catalog, name, execution->err)));
}

static json_t *drop_connector(struct execution *execution)
{
    const char *name = connector_name(execution);
    struct connector_entry *entry = connectors_find(execution->catalog, name, execution->err);

    if (!entry && execution->statement->if_exists) {
        return entity("warning_entity", "message",
                      json_sprintf("Connector '%s' does not exist.", name));
    }
    if (!entry) {
        return locate_failure(execution);
    }
    name = arena_string(&execution->arena, entry->spec.name);
    if (!connectors_drop(execution->catalog, entry, execution->warnings, execution->err)) {
        return NULL;
    }
    return entity("drop_connector", "connectorName", json_string(name));
}

static json_t *show_connectors(struct execution *execution)
{
    json_t *list = json_array();

    if (execution->statement->connector_kind != SQL_SINK_CONNECTOR) {
        for (struct connector_entry *entry = execution->catalog->connectors; entry;
             entry = entry->next) {
            json_array_append_new(list, describe_connector_summary(entry));
        }
    }
    return entity("connector_list", "connectors", list);
}

static json_t *describe_connector(struct execution *execution)
{
    struct catalog *catalog = execution->catalog;
    struct connector_entry *entry =
        connectors_find(catalog, connector_name(execution), execution->err);

    if (!entry) {
        return locate_failure(execution);
    }
    json_t *tables = json_array();

    store_settle(catalog->store);
    for (struct table_entry *table = catalog->tables; table; table = table->next) {
        if (table->source == entry) {
            struct known_table known = {entry, table->name, table};

            json_array_append_new(tables,
                                  describe_table_summary(catalog, &known, &execution->arena));
        }
    }
    return json_pack("{ss sO so s[] s[] so}", "@type", "connector_description", "connectorClass",
                     json_object_get(entry->spec.config, "connector.class"), "status",
                     connector_status(entry->connector), "sources", "topics", "tables", tables);
}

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
        return entity("warning_entity", "message", json_sprintf("View %s already exists", name));
    }
    if (existing && !statement->or_replace) {
        error_set(execution->err, ERROR_CONFLICT, "view \"%s\" already exists", name);
        error_hint(execution->err, "Use CREATE OR REPLACE, or drop it first.");
        return locate_failure(execution);
    }
    if (is_as_written(existing, statement)) {
        return command_status(execution, name, "create", "View unchanged");
    }
    if (!views_create(execution->catalog, statement, &execution->arena, execution->err)) {
        return NULL;
    }
    return command_status(execution, name, "create", message);
}

static json_t *drop_view(struct execution *execution)
{
    struct view_entry *view =
        views_find(execution->catalog, execution->name, &execution->arena, execution->err);

    if (!view && execution->statement->if_exists) {
        return entity("warning_entity", "message",
                      json_sprintf("View %s does not exist", execution->name->text));
    }
    if (!view) {
        return locate_failure(execution);
    }
    const char *name = arena_string(&execution->arena, view->spec.name);

    if (!views_drop(execution->catalog, view, execution->err)) {
        return NULL;
    }
    return command_status(execution, name, "drop", "View dropped");
}

static json_t *show_views(struct execution *execution)
{
    json_t *list = json_array();

    store_settle(execution->catalog->store);
    for (const struct view_entry *view = execution->catalog->views; view; view = view->next) {
        json_array_append_new(list, describe_view_summary(execution->catalog, view));
    }
    return entity("views", "views", list);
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
    return entity("tables", "tables", list);
}

static json_t *description_of_table(struct execution *execution)
{
    struct catalog *catalog = execution->catalog;
    struct table_directory directory;

    tables_list(catalog, &execution->arena, &directory);
    const struct known_table *table = tables_find(catalog, &directory, &execution->statement->name,
                                                  &execution->arena, execution->err);

    return table ? describe_table(catalog, table, &execution->arena, execution->err) : NULL;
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
    return description ? entity("sourceDescription", "sourceDescription", description)
                       : locate_failure(execution);
}

static json_t *(*const runners[])(struct execution *) = {
    [SQL_CREATE_CONNECTOR] = create_connector,
    [SQL_DROP_CONNECTOR] = drop_connector,
    [SQL_SHOW_CONNECTORS] = show_connectors,
    [SQL_DESCRIBE_CONNECTOR] = describe_connector,
    [SQL_CREATE_VIEW] = create_view,
    [SQL_DROP_VIEW] = drop_view,
    [SQL_SHOW_VIEWS] = show_views,
    [SQL_SHOW_TABLES] = show_tables,
    [SQL_DESCRIBE] = describe_relation,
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

json_t *catalog_execute(struct catalog *catalog, const struct sql_statement *statement,
                        struct error *err)
{
    struct execution execution = {.catalog = catalog,
                                  .statement = statement,
                                  .name = &statement->name.parts[0],
                                  .warnings = json_array(),
                                  .err = err};

    pthread_mutex_lock(&catalog->statement_lock);
    json_t *result = runners[statement->kind](&execution);

    pthread_mutex_unlock(&catalog->statement_lock);
    if (result) {
        add_common_fields(&execution, result);
    }
    json_decref(execution.warnings);
    arena_free(&execution.arena);
    return result;
}

/* Nothing else runs yet, so it takes no lock of its own. */
bool catalog_ensure(struct catalog *catalog, const struct sql_statement *statement,
                    struct error *err)
{
    struct sql_statement replacing = *statement;
    struct arena arena = {0};
    struct connector_entry *existing =
        statement->kind == SQL_CREATE_CONNECTOR
            ? connectors_find(catalog, statement->name.parts[0].text, err)
            : NULL;
    json_t *value;
    bool succeeded;

    if (existing) {
        value = config_of(statement, &arena);
        succeeded = connectors_reconfigure(catalog, existing, value, err);
    } else {
        replacing.or_replace = true;
        replacing.if_not_exists = false;
        value = catalog_execute(catalog, &replacing, err);
        succeeded = value != NULL;
    }
    json_decref(value);
    arena_free(&arena);
    return succeeded;
}
