/* Runs the statements that make, drop and explain views. */
#include <string.h>

#include "base/json.h"
#include "catalog/describe.h"
#include "catalog/drafts.h"
#include "catalog/execution.h"
#include "catalog/ksql/runners.h"
#include "catalog/retirement.h"
#include "catalog/views.h"
#include "plan/explain.h"

static bool is_as_written(const struct view_entry *view, const struct sql_statement *statement)
{
    return view && strcmp(view->definition, statement->definition) == 0;
}

static bool check_view_name(struct execution *execution, const char *name)
{
    if (slice_starts_with(slice_of(name), slice_of(SEMANTIC_QUERY_PREFIX))) {
        return execution_refuse(execution, ERROR_INVALID, "a view's name cannot begin with \"%s\"",
                                SEMANTIC_QUERY_PREFIX);
    }
    if (catalog_hides_view(name)) {
        return execution_refuse(execution, ERROR_INVALID, "a view's name cannot begin with \"%s\"",
                                HIDDEN_VIEW_PREFIX);
    }
    return !metastore_find(execution->metastore, OBJECT_SOURCE, name) ||
           execution_refuse(execution, ERROR_CONFLICT, "a stream or table is named \"%s\"", name);
}

json_t *run_create_view(struct execution *execution)
{
    const struct sql_statement *statement = execution->statement;
    const char *name = sql_name_lower(execution->name, &execution->arena);
    const struct view_entry *existing = views_named(execution->catalog, name);
    const char *message = existing ? "View replaced" : "View created";

    if (existing && statement->if_not_exists) {
        return execution_entity("warning_entity", "message",
                                json_sprintf("View %s already exists", name));
    }
    if (existing && views_own_table(execution->catalog, existing)) {
        return execution_refuse(execution, ERROR_CONFLICT, "a table is named \"%s\"", name);
    }
    if (existing && !statement->or_replace) {
        error_set(execution->err, ERROR_CONFLICT, "view \"%s\" already exists", name);
        error_hint(execution->err, "Use CREATE OR REPLACE, or drop it first.");
        return execution_locate_failure(execution);
    }
    if (is_as_written(existing, statement)) {
        return execution_status(execution, "view", name, "create", "View unchanged");
    }
    if (!check_view_name(execution, name) ||
        !views_create(execution->catalog, statement, &execution->arena, execution->err)) {
        return NULL;
    }
    retirement_sweep(execution->catalog); /* It may have displaced an earlier replacement. */
    return execution_status(execution, "view", name, "create", message);
}

bool execution_drop_marked(struct execution *execution, const char *kind, const char *name)
{
    struct catalog *catalog = execution->catalog;
    struct buffer others = {0};
    size_t count;

    views_mark_dependents(catalog);
    views_marked(catalog, &execution->arena, &count);
    views_name_marked(catalog, strcmp(kind, "view") == 0 ? name : NULL, &others);
    execution_refuse(execution, ERROR_CONFLICT, "cannot %s %s \"%s\"",
                     execution->statement->kind == SQL_ALTER_TABLE ? "change" : "drop", kind, name);
    bool may_drop = views_check_marked(catalog, execution->err);

    if (may_drop && others.length && !execution->statement->cascades) {
        error_cause(execution->err, "These views read it: %s.", buffer_text(&others));
        error_hint(execution->err, "Drop them first, or add CASCADE.");
        may_drop = false;
    } else if (may_drop && others.length) {
        json_array_append_new(execution->warnings, json_sprintf("These views were dropped too: %s.",
                                                                buffer_text(&others)));
    }
    buffer_free(&others);
    if (!may_drop || count == 0) {
        views_unmark(catalog);
        return may_drop;
    }
    return views_drop_marked(catalog, execution->err);
}

bool execution_drop_readers(struct execution *execution, const struct connector_entry *connector,
                            const char *kind, const char *name)
{
    struct catalog *catalog = execution->catalog;

    for (const struct table_entry *table = catalog->tables; table; table = table->next) {
        if (table->source == connector) {
            views_mark_readers(catalog, table->id);
        }
    }
    return execution_drop_marked(execution, kind, name);
}

json_t *run_drop_view(struct execution *execution)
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

    if (views_own_table(execution->catalog, view)) {
        execution_refuse(execution, ERROR_INVALID, "\"%s\" is a table", name);
        error_hint(execution->err, "Use DROP TABLE.");
        return NULL;
    }
    view->is_marked = true;
    return execution_drop_marked(execution, "view", name)
               ? execution_status(execution, "view", name, "drop", "View dropped")
               : NULL;
}

/* EXPLAIN */

static json_t *explanation(struct execution *execution, const struct plan *plan, const char *text)
{
    json_t *tables = json_array();
    struct buffer operators = {0};

    for (size_t i = 0; i < plan->table_count; i++) {
        const struct table_schema *schema = plan->tables[i].schema;

        if (strcmp(schema->name, PLAN_CLOCK_TABLE) != 0) {
            json_array_append_new(tables, json_sprintf("%s.%s", schema->schema, schema->name));
        }
    }
    plan_explain(plan, &operators);
    json_t *description = json_pack(
        "{ss ss ss so so s[] so}", "id", "", "queryType", "MATERIALIZED VIEW", "statementText",
        text, "fields",
        describe_columns(plan->columns, plan->column_count, plan->key, &execution->arena),
        "sources", tables, "sinks", "executionPlan", json_of_text(buffer_slice(&operators)));

    buffer_free(&operators);
    return execution_entity("queryDescription", "queryDescription", description);
}

json_t *run_explain_view(struct execution *execution)
{
    const struct sql_statement *explained = execution->statement->explained;
    struct draft draft = {
        .catalog = execution->catalog, .arena = &execution->arena, .estimates = true};
    const struct view_entry *view = explained ? NULL
                                              : views_find(execution->catalog, execution->name,
                                                           &execution->arena, execution->err);

    if (!explained && !view) {
        return execution_locate_failure(execution);
    }
    const struct plan *plan = view ? draft_replan(&draft, &view->spec, execution->err)
                                   : draft_plan_view(&draft, explained, execution->err);

    draft_close(&draft);
    return plan ? explanation(execution, plan, view ? view->spec.statement : explained->text)
                : NULL;
}
