/* Runs the statements about semantic views. */
#include "base/clock.h"
#include "catalog/ksql/runners.h"
#include "catalog/semantic/history.h"
#include "catalog/semantic/registry.h"
#include "catalog/semantic/survey.h"
#include "data/datetime.h"

static const char kind[] = "semantic view";

static json_t *status(struct execution *execution, const char *name, const char *action,
                      const char *message)
{
    return execution_status(execution, "semantic_view", name, action, message);
}

/* A query reads the history once, so it would miss the events from now until then. */
static void warn_of_early_start(struct execution *execution, const struct model *model)
{
    struct error unused;
    int64_t cutover;
    bool is_time = model->cutover && model->cutover[0] == '\'';

    if (is_time &&
        grain_read_moment(model->options.cutover_time, model->options.zone, &cutover, &unused) &&
        cutover > clock_wall_ms() * 1000 + DATE_UNIX_EPOCH * MICROS_PER_DAY) {
        json_array_append_new(execution->warnings,
                              json_string("The cut-over is in the future. A query that starts "
                                          "before it will not count the events between the two."));
    }
}

/* The same text is surveyed again, since its tables' keys and types may have changed. */
static json_t *define(struct execution *execution, struct model *model, struct semantic_view *old,
                      bool is_as_written)
{
    struct catalog *catalog = execution->catalog;
    json_t *facts = survey_model(catalog, model, &execution->arena, execution->err);

    if (!facts) {
        return NULL;
    }
    json_t *starts = is_as_written ? json_object_get(old->facts, HISTORY_STARTS_FACT) : NULL;

    /* The cut-over has not moved, so the topic must still have what it had. */
    if (starts) {
        json_object_set(facts, HISTORY_STARTS_FACT, starts);
    }
    bool is_same = is_as_written && json_equal(facts, old->facts);
    struct semantic_view *view =
        is_same ? NULL
                : semantic_view_create(entries_new_id(catalog), execution->statement->text, facts,
                                       execution->err);

    json_decref(facts);
    if (!is_same && !(view && registry_replace(catalog->semantics, old, view, execution->err))) {
        return NULL;
    }
    if (!semantics_claim_name(catalog, execution->name, &execution->arena)) {
        json_array_append_new(
            execution->warnings,
            json_sprintf("A view, stream or table is named \"%s\" too, and SELECT reads that.",
                         model->name));
    }
    warn_of_early_start(execution, model);
    return status(execution, model->name, "create",
                  is_same ? "Semantic view unchanged"
                  : old   ? "Semantic view replaced"
                          : "Semantic view created");
}

json_t *run_create_semantic(struct execution *execution)
{
    const struct sql_statement *statement = execution->statement;
    const char *name = sql_name_lower(execution->name, &execution->arena);
    struct semantic_view *old = registry_find(execution->catalog->semantics, name, execution->err);

    old = old && strcmp(old->model->name, name) == 0 ? old : NULL;
    if (old && statement->if_not_exists) {
        return execution_entity("warning_entity", "message",
                                json_sprintf("Semantic view %s already exists", name));
    }
    if (old && !statement->or_replace) {
        error_set(execution->err, ERROR_CONFLICT, "%s \"%s\" already exists", kind, name);
        error_hint(execution->err, "Use CREATE OR REPLACE, or drop it first.");
        return execution_locate_failure(execution);
    }
    bool is_as_written =
        old && strcmp(old->model->statement->definition, statement->definition) == 0;

    if (is_as_written && execution->session->is_start_up) {
        return status(execution, name, "create", "Semantic view unchanged");
    }
    struct model *model = model_build(statement, &execution->arena, execution->err);

    if (!model ||
        (model->options.zone && !grain_check_no_offset(model->options.zone, execution->err))) {
        return NULL;
    }
    return define(execution, model, old, is_as_written);
}

json_t *run_drop_semantic(struct execution *execution)
{
    struct semantics *semantics = execution->catalog->semantics;
    const char *name = sql_name_lower(execution->name, &execution->arena);
    struct semantic_view *view = registry_find(semantics, name, execution->err);

    if (!view) {
        return execution->statement->if_exists
                   ? execution_entity("warning_entity", "message",
                                      json_sprintf("Semantic view %s does not exist", name))
                   : execution_locate_failure(execution);
    }
    return registry_replace(semantics, view, NULL, execution->err)
               ? status(execution, name, "drop", "Semantic view dropped")
               : NULL;
}

json_t *run_show_semantic(struct execution *execution)
{
    return execution_entity("semantic_views", "semanticViews",
                            semantics_describe_all(execution->catalog));
}

json_t *run_describe_semantic(struct execution *execution)
{
    json_t *description = semantics_describe(
        execution->catalog, sql_name_lower(execution->name, &execution->arena), execution->err);

    return description ? execution_entity("semantic_view_description", "semanticView", description)
                       : execution_locate_failure(execution);
}

bool execution_explains_semantic(struct execution *execution)
{
    const struct sql_statement *explained = execution->statement->explained;
    const struct sql_query *query = explained && !explained->name.count ? explained->query : NULL;
    const struct sql_from *from = query && !query->common_table_count ? query->select.from : NULL;

    return from && from->kind == SQL_FROM_TABLE && from->table.count == 1 &&
           semantics_claim_name(execution->catalog, &from->table.parts[0], &execution->arena);
}

json_t *run_explain_semantic(struct execution *execution)
{
    struct question question;
    struct route route;

    if (!question_of_query(execution->statement->explained->query, &execution->arena, &question,
                           execution->err) ||
        !semantics_route(execution->catalog, &question, false, &execution->arena, &route,
                         execution->err)) {
        return NULL;
    }
    json_t *entity = json_pack("{ss}", "@type", "semantic_explanation");

    json_object_update_new(entity, route_explain(&route));
    return entity;
}
