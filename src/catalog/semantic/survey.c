#include "catalog/semantic/survey.h"

#include "catalog/semantic/fan_out.h"
#include "catalog/semantic/history.h"
#include "plan/typing.h"

/* The statement's own trees are planned, so that an error has its place there. */
static const struct plan *plan_exprs(struct probe *probe, struct sql_exprs exprs, bool groups,
                                     struct error *err)
{
    const struct sql_semantic *syntax = probe->model->statement->semantic;
    struct sql_item *items = arena_alloc(probe->draft.arena, exprs.count, sizeof *items);
    struct sql_query query = {.select = {.items = items,
                                         .item_count = exprs.count,
                                         .from = syntax->from,
                                         .where = syntax->where}};

    for (size_t i = 0; i < exprs.count; i++) {
        items[i] = (struct sql_item){.expr = exprs.items[i], .position = exprs.items[i]->position};
        items[i].alias.text = measure_column(i, probe->draft.arena);
    }
    for (size_t i = 0; groups && i < exprs.count; i++) {
        struct sql_expr *place = arena_alloc(probe->draft.arena, 1, sizeof *place);
        struct sql_exprs *keys = &query.select.group_by;

        *place = (struct sql_expr){.kind = SQL_NUMBER,
                                   .position = items[i].position,
                                   .depth = 1,
                                   .text = arena_printf(probe->draft.arena, "%zu", i + 1)};
        keys->items =
            arena_extend(probe->draft.arena, keys->items, keys->count, sizeof *keys->items);
        keys->items[keys->count++] = place;
    }
    return probe_plan(probe, &query, err);
}

static bool survey_dimensions(struct probe *probe, json_t *facts, struct error *err)
{
    const struct sql_members *members = &probe->model->statement->semantic->dimensions;
    struct arena *arena = probe->draft.arena;
    struct sql_exprs exprs = {arena_alloc(arena, members->count, sizeof *exprs.items),
                              members->count};

    for (size_t i = 0; i < members->count; i++) {
        exprs.items[i] = members->items[i].expr;
    }
    const struct plan *plan = members->count ? plan_exprs(probe, exprs, true, err) : NULL;

    for (size_t i = 0; plan && i < members->count; i++) {
        const struct type *type = plan->columns[i].type;

        json_array_append_new(
            json_object_get(facts, "dimensions"),
            json_pack("{si ss}", "id", (int)type->id, "type", type_name(type, arena)));
    }
    return plan || !members->count;
}

static const struct sql_expr *as_sum(const struct sql_expr *mean, struct arena *arena)
{
    struct sql_expr *call = memcpy(arena_alloc(arena, 1, sizeof *call), mean, sizeof *call);
    struct sql_function *function = arena_alloc(arena, 1, sizeof *function);

    *function = *mean->function;
    function->name = (struct sql_path){{{.text = "sum", .position = mean->position}}, 1};
    call->function = function;
    return call;
}

/* Gives a column for each. A mean is planned in its count's place, so that its errors name it. */
static struct column *survey_measures(struct probe *probe, json_t *facts, struct error *err)
{
    const struct model *model = probe->model;
    struct arena *arena = probe->draft.arena;
    size_t count = model->measure_count;
    struct sql_exprs calls = {arena_alloc(arena, count, sizeof *calls.items), count};
    struct column *columns = arena_alloc(arena, count, sizeof *columns);

    for (size_t i = 0; i < count; i++) {
        const struct measure *measure = &model->measures[i];

        calls.items[i] = measure->leader == i ? measure->syntax : as_sum(measure->syntax, arena);
    }
    const struct plan *plan = plan_exprs(probe, calls, false, err);
    const struct fan_out *study = plan ? fan_out_study(probe, err) : NULL;

    for (size_t i = 0; study && i < count; i++) {
        const struct measure *measure = &model->measures[i];
        bool is_widened = measure->leader != i && plan->columns[i].type->id == TYPE_REAL;
        json_t *own = json_pack("{sb}", "widened", is_widened);

        json_object_set_new(json_object_get(facts, "measures"), measure->identifier, own);
        columns[i] = (struct column){.name = measure_column(i, arena),
                                     .type = is_widened                  ? type_simple(TYPE_DOUBLE)
                                             : measure_is_count(measure) ? type_simple(TYPE_BIGINT)
                                                                         : plan->columns[i].type};
        if (!fan_out_judge(study, measure, own, err)) {
            return NULL;
        }
    }
    return study ? columns : NULL;
}

static bool computes_one_row(const struct plan *plan, struct error *err)
{
    const struct plan_node *node = plan->root;

    while (node->kind == PLAN_PROJECT) {
        node = node->inputs[0];
    }
    error_set(err, ERROR_UNSUPPORTED, "it gives rows, and not one value");
    return node->kind == PLAN_SCAN;
}

static bool survey_metrics(const struct model *model, const struct column *measures, json_t *facts,
                           struct arena *arena, struct error *err)
{
    for (size_t i = 0; i < model->metric_count; i++) {
        const char *text = arena_printf(arena, "SELECT %s FROM t", model->metrics[i].formula);
        const struct plan *plan = probe_plan_over(measures, model->measure_count, text, arena, err);

        if (!plan || !computes_one_row(plan, err)) {
            error_context(err, "in metric \"%s\"", model->metrics[i].name);
            sql_locate(err, model->statement->semantic->metrics.items[i].name.position);
            return false;
        }
        json_array_append_new(json_object_get(facts, "metrics"),
                              json_pack("{ss}", "type", type_name(plan->columns[0].type, arena)));
    }
    return true;
}

json_t *survey_model(struct catalog *catalog, struct model *model, struct arena *arena,
                     struct error *err)
{
    struct probe probe = probe_open(catalog, model, arena);
    json_t *facts = json_pack("{s[] s{} s[]}", "dimensions", "measures", "metrics");
    const struct column *measures =
        history_check_definition(&probe, facts, err) && survey_dimensions(&probe, facts, err)
            ? survey_measures(&probe, facts, err)
            : NULL;
    bool is_sound = measures && survey_metrics(model, measures, facts, arena, err);

    if (is_sound) {
        model_take_facts(model, facts, arena);
        is_sound = history_check_warehouse(&probe, facts, err);
    }
    probe_close(&probe);
    if (!is_sound) {
        json_decref(facts);
    }
    return is_sound ? facts : NULL;
}
