/* Runs each kind of statement, and words its result as ksqlDB does. */
#include "base/json.h"
#include "catalog/describe.h"
#include "catalog/functions.h"
#include "catalog/ksql/runners.h"
#include "catalog/views.h"

static bool is_as_written(const struct view_entry *view, const struct sql_statement *statement)
{
    return view && strcmp(view->definition, statement->definition) == 0;
}

/* A stream query was planned with the view's columns. */
static bool check_unread(struct execution *execution, const char *view, const char *verb)
{
    const char *query = ksql_state_view_reader(execution->catalog->ksql, view, &execution->arena);

    if (query) {
        execution_refuse(execution, ERROR_CONFLICT, "cannot %s view \"%s\"", verb, view);
        error_cause(execution->err, "Query %s reads it.", query);
        error_hint(execution->err, "Terminate that first.");
    }
    return !query;
}

static bool check_view_name(struct execution *execution, const char *name)
{
    if (catalog_hides_view(name)) {
        return execution_refuse(execution, ERROR_INVALID, "a view's name cannot begin with \"%s\"",
                                HIDDEN_VIEW_PREFIX);
    }
    return !metastore_find(execution->metastore, OBJECT_SOURCE, name) ||
           execution_refuse(execution, ERROR_CONFLICT, "a stream or table is named \"%s\"", name);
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
    if (!check_view_name(execution, name) || !check_unread(execution, name, "replace") ||
        !views_create(execution->catalog, statement, &execution->arena, execution->err)) {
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

    if (!check_unread(execution, name, "drop") ||
        !views_drop(execution->catalog, view, execution->err)) {
        return NULL;
    }
    return execution_status(execution, "view", name, "drop", "View dropped");
}

static json_t *show_views(struct execution *execution)
{
    json_t *list = json_array();

    store_settle(execution->catalog->store);
    for (const struct view_entry *view = execution->catalog->views; view; view = view->next) {
        if (!catalog_hides_view(view->spec.name)) {
            json_array_append_new(list, describe_view_summary(execution->catalog, view));
        }
    }
    return execution_entity("views", "views", list);
}

static json_t *show_tables(struct execution *execution)
{
    struct table_directory directory;
    json_t *list = json_array();

    listings_add_sources(execution, true, list);
    if (execution->statement->describes) {
        return execution_entity("source_descriptions", "sourceDescriptions", list);
    }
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
    if (!description && execution->err->code == ERROR_NOT_FOUND && statement->name.count == 1 &&
        statement->relation_kind == SQL_ANY_RELATION) {
        error_cause(execution->err, "Could not find STREAM/TABLE '%s' in the Metastore.",
                    execution_name(execution));
    }
    return description ? execution_entity("sourceDescription", "sourceDescription", description)
                       : execution_locate_failure(execution);
}

enum manner {
    LOCKS = 1,     /* It runs under the statement lock. */
    REHEARSES = 2, /* Its runner knows what to do in a rehearsal. Others are passed over. */
    UNSETTLES = 4, /* It is passed over, though later statements may depend on it. */
};

struct procedure {
    statement_runner *run;
    int manner;
};

static const struct procedure procedures[SQL_STATEMENT_KIND_COUNT] = {
    [SQL_CREATE_CONNECTOR] = {run_create_connector, UNSETTLES},
    [SQL_DROP_CONNECTOR] = {run_drop_connector, UNSETTLES},
    [SQL_SHOW_CONNECTORS] = {run_show_connectors, 0},
    [SQL_SHOW_CONNECTOR_PLUGINS] = {run_show_connector_plugins, 0},
    [SQL_DESCRIBE_CONNECTOR] = {run_describe_connector, 0},
    [SQL_CREATE_FUNCTION] = {run_create_function, LOCKS},
    [SQL_DROP_FUNCTION] = {run_drop_function, LOCKS | UNSETTLES},
    [SQL_CREATE_VIEW] = {create_view, LOCKS | UNSETTLES},
    [SQL_DROP_VIEW] = {drop_view, LOCKS | UNSETTLES},
    [SQL_SHOW_VIEWS] = {show_views, LOCKS},
    [SQL_SHOW_TABLES] = {show_tables, LOCKS},
    [SQL_DESCRIBE] = {describe_relation, LOCKS},
    [SQL_CREATE_TABLE] = {run_create_table, LOCKS | UNSETTLES},
    [SQL_DROP_TABLE] = {run_drop_table, LOCKS | UNSETTLES},
    [SQL_CREATE_SOURCE] = {run_create_source, LOCKS | REHEARSES},
    [SQL_CREATE_AS] = {run_create_as, LOCKS | REHEARSES},
    [SQL_INSERT_QUERY] = {run_insert_query, LOCKS | REHEARSES},
    [SQL_INSERT_VALUES] = {run_insert_values, REHEARSES},
    [SQL_DROP_STREAM] = {run_drop_source, LOCKS | REHEARSES},
    [SQL_ALTER_SOURCE] = {run_alter_source, LOCKS | REHEARSES},
    [SQL_CREATE_TYPE] = {run_create_type, LOCKS | REHEARSES},
    [SQL_DROP_TYPE] = {run_drop_type, LOCKS | REHEARSES},
    [SQL_TERMINATE] = {run_query_control, LOCKS | REHEARSES},
    [SQL_PAUSE] = {run_query_control, LOCKS | REHEARSES},
    [SQL_RESUME] = {run_query_control, LOCKS | REHEARSES},
    [SQL_ALTER_SYSTEM] = {run_alter_system, REHEARSES},
    [SQL_SET] = {run_set, REHEARSES},
    [SQL_UNSET] = {run_set, REHEARSES},
    [SQL_DEFINE] = {run_define, 0},
    [SQL_UNDEFINE] = {run_define, 0},
    [SQL_SHOW_STREAMS] = {run_show_streams, 0},
    [SQL_SHOW_QUERIES] = {run_show_queries, 0},
    [SQL_SHOW_TOPICS] = {run_show_topics, 0},
    [SQL_SHOW_PROPERTIES] = {run_show_properties, 0},
    [SQL_SHOW_FUNCTIONS] = {run_show_functions, LOCKS},
    [SQL_SHOW_TYPES] = {run_show_types, 0},
    [SQL_SHOW_VARIABLES] = {run_show_variables, 0},
    [SQL_DESCRIBE_FUNCTION] = {run_describe_function, REHEARSES},
    [SQL_EXPLAIN] = {run_explain, LOCKS},
    [SQL_ASSERT_TOPIC] = {run_assert_topic, UNSETTLES},
    [SQL_ASSERT_SCHEMA] = {run_assert_schema, UNSETTLES},
    [SQL_SELECT] = {run_misplaced_query, REHEARSES},
    [SQL_PRINT] = {run_misplaced_query, REHEARSES},
};

/* Some statements are about a stream or table if one has the name, and otherwise about others. */
static struct procedure choose_procedure(struct execution *execution)
{
    const struct sql_statement *statement = execution->statement;

    if (statement->kind == SQL_CREATE_CONNECTOR && execution->session->is_start_up) {
        return (struct procedure){run_ensure_connector, 0};
    }
    if (statement->kind == SQL_DROP_TABLE && execution_source(execution)) {
        return procedures[SQL_DROP_STREAM];
    }
    if (statement->kind == SQL_DESCRIBE && statement->relation_kind != SQL_VIEW_RELATION &&
        execution_source(execution)) {
        return (struct procedure){run_describe_source, 0};
    }
    return procedures[statement->kind];
}

static const char *shown_insert(const struct sql_statement *statement, struct arena *arena)
{
    struct buffer text = {0};

    buffer_printf(&text, "INSERT INTO `%s` ", sql_name_upper(&statement->name.parts[0], arena));
    for (size_t i = 0; i < statement->column_count; i++) {
        buffer_printf(&text, "%s`%s`%s", i ? ", " : "(",
                      sql_name_upper(&statement->columns[i].name, arena),
                      i + 1 == statement->column_count ? ") " : "");
    }
    buffer_append_text(&text, "VALUES (");
    for (size_t i = 0; i < statement->value_count; i++) {
        buffer_printf(&text, "%s'[value]'", i ? ", " : "");
    }
    buffer_append_text(&text, ");");

    const char *copy = arena_text(arena, buffer_slice(&text));

    buffer_free(&text);
    return copy;
}

const char *catalog_shown_text(const struct sql_statement *statement, struct arena *arena)
{
    if (statement->kind == SQL_INSERT_VALUES) {
        return shown_insert(statement, arena);
    }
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

static json_t *run_chosen(struct execution *execution)
{
    struct session *session = execution->session;
    struct procedure procedure = choose_procedure(execution);

    if (session->is_rehearsal && !(procedure.manner & REHEARSES)) {
        session->is_unsure |= (procedure.manner & UNSETTLES) != 0;
        return json_null();
    }
    return procedure.run(execution);
}

json_t *execution_run(struct execution *execution)
{
    struct catalog *catalog = execution->catalog;
    const struct session *session = execution->session;
    bool locks = procedures[execution->statement->kind].manner & LOCKS;

    if (locks) {
        pthread_mutex_lock(&catalog->statement_lock);
    }
    execution->metastore = session->is_rehearsal ? metastore_retain(session->metastore)
                                                 : ksql_state_read(catalog->ksql);
    execution->properties = json_copy(catalog->ksql->settings->properties);
    json_object_update(execution->properties, session->overrides);

    json_t *result = run_chosen(execution);

    if (locks) {
        pthread_mutex_unlock(&catalog->statement_lock);
    }
    if (json_is_object(result)) {
        add_common_fields(execution, result);
    }
    json_decref(execution->properties);
    metastore_release(execution->metastore);
    return result;
}
