/* Runs each kind of statement, and words its result as ksqlDB does. */
#include "base/json.h"
#include "catalog/describe.h"
#include "catalog/functions.h"
#include "catalog/ksql/runners.h"
#include "catalog/retirement.h"
#include "catalog/semantic/semantics.h"
#include "catalog/views.h"
#include "sql/stream_syntax.h"

static json_t *show_views(struct execution *execution)
{
    json_t *list = json_array();

    store_settle(execution->catalog->store);
    for (const struct view_entry *view = execution->catalog->views; view; view = view->next) {
        if (views_is_listed(execution->catalog, view)) {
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
    for (const struct view_entry *view = execution->catalog->views; view; view = view->next) {
        if (views_own_table(execution->catalog, view)) {
            json_array_append_new(list, describe_own_table_summary(execution->catalog, view));
        }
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
        (statement->name.count == 1 &&
         (statement->relation_kind == SQL_ANY_RELATION || execution_own_table(execution)))) {
        view = views_find(execution->catalog, execution->name, &execution->arena, execution->err);
    }
    if (view) {
        description = describe_view(execution->catalog, view, &execution->arena);
    } else if (statement->relation_kind != SQL_VIEW_RELATION) {
        description = description_of_table(execution);
    }
    if (!description && execution->err->code == ERROR_NOT_FOUND && statement->name.count == 1 &&
        statement->relation_kind == SQL_ANY_RELATION) {
        if (semantics_claim_name(execution->catalog, execution->name, &execution->arena)) {
            return run_describe_semantic(execution);
        }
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
    [SQL_CREATE_VIEW] = {run_create_view, LOCKS | UNSETTLES},
    [SQL_DROP_VIEW] = {run_drop_view, LOCKS | UNSETTLES},
    [SQL_SHOW_VIEWS] = {show_views, LOCKS},
    [SQL_SHOW_TABLES] = {show_tables, LOCKS},
    [SQL_DESCRIBE] = {describe_relation, LOCKS},
    [SQL_CREATE_TABLE] = {run_create_table, LOCKS | UNSETTLES},
    [SQL_DROP_TABLE] = {run_drop_table, LOCKS | UNSETTLES},
    [SQL_INSERT_ROWS] = {run_edit, 0},
    [SQL_UPDATE] = {run_edit, 0},
    [SQL_DELETE] = {run_edit, 0},
    [SQL_TRUNCATE] = {run_edit, 0},
    [SQL_ALTER_TABLE] = {run_alter_own_table, LOCKS | UNSETTLES},
    [SQL_CREATE_INDEX] = {run_create_index, LOCKS},
    [SQL_DROP_INDEX] = {run_drop_index, LOCKS},
    [SQL_EXPLAIN_VIEW] = {run_explain_view, LOCKS},
    [SQL_VERIFY] = {run_verify, 0},
    [SQL_CREATE_SEMANTIC] = {run_create_semantic, LOCKS},
    [SQL_DROP_SEMANTIC] = {run_drop_semantic, LOCKS | UNSETTLES},
    [SQL_SHOW_SEMANTIC] = {run_show_semantic, 0},
    [SQL_DESCRIBE_SEMANTIC] = {run_describe_semantic, 0},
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
    if (statement->kind == SQL_CREATE_TABLE && statement->property_count == 0) {
        return (struct procedure){run_create_own_table, UNSETTLES};
    }
    if (statement->kind == SQL_DROP_TABLE && execution_own_table(execution)) {
        return (struct procedure){run_drop_own_table, UNSETTLES};
    }
    if (statement->kind == SQL_EXPLAIN_VIEW && execution_explains_semantic(execution)) {
        return (struct procedure){run_explain_semantic, 0};
    }
    if (statement->kind == SQL_EXPLAIN && !statement->explained &&
        views_find(execution->catalog, execution->name, &execution->arena, execution->err)) {
        return procedures[SQL_EXPLAIN_VIEW];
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
    if (statement->kind == SQL_CREATE_SEMANTIC) {
        return semantic_shown_text(statement, arena);
    }
    if (statement->kind == SQL_INSERT_VALUES) {
        return shown_insert(statement, arena);
    }
    if (statement->kind >= SQL_INSERT_ROWS && statement->kind <= SQL_DELETE) {
        const char *verb = statement->kind == SQL_UPDATE   ? "UPDATE"
                           : statement->kind == SQL_DELETE ? "DELETE FROM"
                                                           : "INSERT INTO";

        return arena_printf(arena, "%s `%s` [values];", verb,
                            sql_name_lower(&statement->name.parts[0], arena));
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
        bool is_shown =
            strcmp(property->key.text, "connector.class") == 0 && !strstr(property->value, "://");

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

/* Whether a statement that was read in both dialects is meant in PostgreSQL's. */
static bool is_in_own_dialect(struct execution *execution, const struct metastore *metastore)
{
    const struct sql_statement *statement = execution->statement;
    const struct sql_statement *explained = statement->explained;
    bool is_ksql = statement->kind >= SQL_CREATE_SOURCE;

    if (statement->kind == SQL_EXPLAIN_VIEW ||
        (statement->kind == SQL_EXPLAIN &&
         !(statement->twin && explained && explained->stream_query))) {
        return !is_ksql;
    }
    const struct sql_name *name =
        explained ? &explained->stream_query->inputs->name.parts[0] : execution->name;

    if (metastore_find(metastore, OBJECT_SOURCE, sql_name_upper(name, &execution->arena))) {
        return false;
    }
    return explained || !is_ksql || execution_own_table(execution);
}

static bool choose_dialect(struct execution *execution)
{
    const struct sql_statement *statement = execution->statement;
    struct session *session = execution->session;

    if (!statement->twin && !statement->twin_error) {
        return true;
    }
    struct metastore *metastore = session->is_rehearsal ? metastore_retain(session->metastore)
                                                        : ksql_state_read(execution->catalog->ksql);
    bool is_as_parsed =
        is_in_own_dialect(execution, metastore) == (statement->kind < SQL_CREATE_SOURCE);

    metastore_release(metastore);
    if (!is_as_parsed && statement->twin) {
        execution->statement = statement->twin;
        execution->name = &statement->twin->name.parts[0];
    } else if (!is_as_parsed) {
        *execution->err = *statement->twin_error;
    }
    return is_as_parsed || statement->twin;
}

json_t *execution_run(struct execution *execution)
{
    if (!choose_dialect(execution)) {
        return NULL;
    }
    struct catalog *catalog = execution->catalog;
    const struct session *session = execution->session;
    bool locks =
        (procedures[execution->statement->kind].manner & LOCKS) || execution->statement->cascades;

    if (locks) {
        pthread_mutex_lock(&catalog->statement_lock);
        retirement_sweep(catalog);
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
