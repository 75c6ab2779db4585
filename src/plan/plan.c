#include "plan/plan.h"

#include "plan/binder.h"
#include "plan/dependencies.h"
#include "plan/operators.h"
#include "plan/optimize.h"

static bool is_named(const char *const *names, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        if (strcmp(names[i], name) == 0) {
            return true;
        }
    }
    return false;
}

/* A row is a JSON object, so a name that is taken gets a number: id, id_2, id_3. */
static void separate_names(struct bound_query *query, struct arena *arena)
{
    size_t count = query->outputs.count;

    for (size_t i = 0; i < count; i++) {
        const char *name = query->names[i];
        size_t number = 2;

        for (size_t j = i + 1; j < count; j++) {
            const char *numbered = strcmp(query->names[j], name) == 0 ? name : NULL;

            while (numbered && is_named(query->names, count, numbered)) {
                numbered = arena_printf(arena, "%s_%zu", name, number++);
            }
            query->names[j] = numbered ? numbered : query->names[j];
        }
    }
}

static bool bind_view_key(struct binder *binder, const struct bound_query *query,
                          const struct sql_statement *statement, struct column_list *out)
{
    struct arena *scratch = binder->planner->scratch;
    struct field *items = arena_alloc(scratch, query->outputs.count, sizeof *items);
    size_t *columns = arena_alloc(scratch, query->outputs.count, sizeof *columns);
    struct fields fields = {0};
    struct ids listed = {0};

    *out = (struct column_list){.columns = columns};
    for (size_t i = 0; i < query->outputs.count; i++) {
        items[i].name = query->names[i];
        fields_add(&fields, &items[i], scratch);
    }
    for (size_t i = 0; i < statement->primary_key_count; i++) {
        const struct sql_name *name = &statement->primary_key[i];
        const struct field *field = binder_find_field(binder, &fields, name);

        if (!field) {
            error_cause(binder->err, "PRIMARY KEY names columns of the view's select list.");
            return false;
        }
        size_t column = (size_t)(field - items);

        if (!binder_require_equality(binder, query->outputs.items[column], name->position)) {
            return false;
        }
        if (ids_has(listed, column)) {
            binder_fail(binder, name->position, ERROR_INVALID,
                        "column \"%s\" appears twice in PRIMARY KEY", field->name);
            error_hint(binder->err, "Name it once.");
            return false;
        }
        ids_add(&listed, column, scratch);
        columns[out->count++] = column;
    }
    return true;
}

/* Makes each key a column of the root, which is added to `outputs` unless it is there. */
static struct ordering place_order(struct binder *binder, struct ordering order,
                                   struct exprs *outputs)
{
    struct order_key *keys = arena_alloc(binder->arena, order.count, sizeof *keys);

    order = binder_sortable(binder, order);
    for (size_t i = 0; i < order.count; i++) {
        const struct expr *key = order.keys[i].expr;

        if (exprs_find(outputs, key) == NO_INDEX) {
            exprs_add(outputs, key, binder->planner->scratch);
        }
        keys[i] = order.keys[i];
        keys[i].expr = expr_column(binder->arena, exprs_find(outputs, key), key->type);
    }
    return (struct ordering){keys, order.count};
}

static const struct column *list_columns(const struct bound_query *query, struct exprs outputs,
                                         struct arena *arena)
{
    struct column *columns = arena_alloc(arena, outputs.count, sizeof *columns);

    for (size_t i = 0; i < outputs.count; i++) {
        const struct expr *output = outputs.items[i];

        columns[i] = (struct column){
            i < query->outputs.count ? query->names[i] : arena_printf(arena, "order %zu", i + 1),
            output->type,
            .not_null =
                output->kind == EXPR_COLUMN && ids_has(query->relation->not_null, output->column)};
    }
    return columns;
}

static bool choose_key(struct binder *binder, const struct bound_query *query,
                       const struct sql_statement *statement, struct plan *plan)
{
    struct column_list key = {0};

    if (statement->primary_key_count && !bind_view_key(binder, query, statement, &key)) {
        return false;
    }
    plan->has_key = statement->primary_key_count ||
                    relation_find_key(binder->planner, query->relation, query->outputs, &key);
    size_t *columns = arena_alloc(binder->arena, key.count, sizeof *columns);

    for (size_t i = 0; i < key.count; i++) {
        columns[i] = key.columns[i];
    }
    plan->key = (struct column_list){columns, key.count};
    return true;
}

static bool fill_plan(struct planner *planner, const struct sql_statement *statement,
                      struct plan *plan)
{
    struct binder binder = {planner, &planner->typing, planner->arena, .err = planner->err};
    struct bound_query query;

    planner_column(planner, type_simple(TYPE_TIMESTAMPTZ)); /* CLOCK_COLUMN */
    if (!bind_settled_query(&binder, statement->query, &query)) {
        return false;
    }
    if (query.outputs.count == 0) {
        planner_fail(planner, planner->position, ERROR_INVALID, "the view would have no columns");
        error_hint(planner->err, "Select at least one.");
        return false;
    }
    struct stage stage = {planner, .relation = query.relation};

    separate_names(&query, planner->arena);
    query.outputs = exprs_mapped(query.outputs, stage_mapping(&stage));
    query.order.count = statement->query->order.count;
    query.order = ordering_mapped(query.order, stage_mapping(&stage));
    query.relation = stage.relation;
    if (planner->failed || !choose_key(&binder, &query, statement, plan)) {
        return false;
    }
    struct exprs outputs = exprs_joined(query.outputs, (struct exprs){0}, planner->scratch);

    plan->order = place_order(&binder, query.order, &outputs);
    plan->columns = list_columns(&query, outputs, planner->arena);
    plan->column_count = query.outputs.count;
    plan->tables = planner->tables;
    plan->table_count = planner->table_count;
    const struct relation *optimized = optimize(planner, query.relation);

    plan->root = planner->failed ? NULL : build_operators(planner, optimized, outputs);
    return plan->root != NULL;
}

const struct plan *plan_view(const struct sql_statement *statement,
                             const struct plan_resolver *resolver, struct arena *arena,
                             struct error *err)
{
    struct plan *plan = arena_alloc(arena, 1, sizeof *plan);
    struct arena scratch = {0};
    struct planner planner = {.typing = {.arena = arena},
                              .resolver = resolver,
                              .library = statement->library,
                              .query = statement->query,
                              .arena = arena,
                              .scratch = &scratch,
                              .arena_size = arena->size,
                              .err = err,
                              .position = statement->query->position};
    bool is_planned = fill_plan(&planner, statement, plan);

    arena_free(&scratch);
    return is_planned ? plan : NULL;
}
