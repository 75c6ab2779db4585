/* The joins that stand for EXISTS, IN and scalar subqueries. */
#include "plan/dependencies.h"
#include "plan/expand.h"

static bool refuse_evaluation(const struct call *call, struct value *out)
{
    (void)out;
    return call_fail(call, "a subquery has no value outside a plan");
}

static bool require_one_row(const struct call *call, struct value *out)
{
    *out = value_integer(call->arguments[0].integer == 1);
    return call->arguments[0].integer <= 1 ||
           call_fail(call, "more than one row returned by a subquery used as an expression");
}

static const struct function function_one_row = {.name = "is_one_row", .eval = require_one_row};

const struct expr *subquery_call(struct planner *planner, struct subquery subquery,
                                 struct exprs arguments)
{
    struct subquery *copy = arena_alloc(planner->scratch, 1, sizeof *copy);

    *copy = subquery;
    copy->function = (struct function){
        .name = "subquery", .eval = refuse_evaluation, .accepts_null = true, .never_fails = true};
    if (!copy->uses) {
        copy->uses = arena_alloc(planner->scratch, 1, sizeof *copy->uses);
    }
    return expr_call(planner->arena, &copy->function, subquery.value->type, arguments.items,
                     arguments.count);
}

const struct subquery *subquery_of(const struct expr *expr)
{
    bool is_subquery = expr->kind == EXPR_CALL && expr->function->eval == refuse_evaluation;

    return is_subquery ? (const struct subquery *)expr->function : NULL;
}

static struct substitution arguments_of(struct planner *planner, const struct expr *call)
{
    return (struct substitution){subquery_of(call)->parameters,
                                 exprs_of(call->arguments, call->argument_count, planner->scratch)};
}

/* Another subquery over the same rows and arguments. */
static const struct expr *derive(struct planner *planner, const struct expr *call,
                                 enum subquery_kind kind, const struct relation *relation,
                                 const struct expr *value)
{
    struct subquery subquery = *subquery_of(call);

    subquery.kind = kind;
    subquery.relation = relation;
    subquery.value = value;
    return subquery_call(planner, subquery, arguments_of(planner, call).to);
}

/* Whether any comparison is unknown, from the greatest of "its value is NULL" over the rows. */
static const struct expr *unknown_by_group(struct planner *planner, const struct expr *call,
                                           const struct expr *comparison)
{
    struct arena *arena = planner->arena;
    struct substitution arguments = arguments_of(planner, call);
    struct grouping grouping = grouping_start(subquery_of(call)->relation);
    const struct expr *has_null = grouping_add_choice(
        planner, &grouping, &aggregate_max, expr_test("is null", comparison->arguments[1], arena));
    const struct expr *lacks_value =
        expr_test("is null", expr_substitute(comparison->arguments[0], &arguments, arena), arena);

    has_null =
        derive(planner, call, SUBQUERY_SCALAR, relation_make(planner, grouping.draft), has_null);
    return expr_if(expr_test("is null", has_null, arena), expr_boolean(false, arena),
                   expr_logical(EXPR_OR, has_null, lacks_value, arena), arena);
}

/* For a row of several values, only the rows that hold a NULL are paired with all the others. */
static const struct expr *unknown_by_pairs(struct planner *planner, const struct expr *call)
{
    const struct subquery *subquery = subquery_of(call);
    const struct expr *test = subquery->value;
    struct arena *arena = planner->arena;
    const struct expr *is_unknown = expr_test("is null", test, arena);
    const struct expr *has_null[2] = {0};
    const struct expr *either = NULL;

    for (size_t i = 0; test->kind == EXPR_AND && i < test->argument_count; i++) {
        const struct expr *part =
            comparison_across(test->arguments[i], subquery->relation->columns, arena);

        if (!part) {
            has_null[0] = NULL;
            break;
        }
        for (size_t side = 0; side < 2; side++) {
            has_null[side] = expr_logical(
                EXPR_OR, has_null[side], expr_test("is null", part->arguments[side], arena), arena);
        }
    }
    if (!has_null[0]) {
        return derive(planner, call, SUBQUERY_EXISTS, subquery->relation, is_unknown);
    }
    for (size_t side = 0; side < 2; side++) {
        either = expr_logical(EXPR_OR, either,
                              derive(planner, call, SUBQUERY_EXISTS, subquery->relation,
                                     expr_logical(EXPR_AND, has_null[side], is_unknown, arena)),
                              arena);
    }
    return either;
}

/* `x IN (rows)` is `some row matches OR (some comparison is unknown AND NULL)`. */
const struct expr *subquery_unfold_any(struct stage *stage, const struct expr *call)
{
    struct planner *planner = stage->planner;
    struct arena *arena = planner->arena;
    const struct subquery *subquery = subquery_of(call);
    const struct relation *rows = subquery->relation;
    struct substitution arguments = arguments_of(planner, call);
    const struct expr *matches = derive(planner, call, SUBQUERY_EXISTS, rows, subquery->value);

    if (expr_is_never_null(
            expr_substitute(subquery->value, &arguments, arena),
            ids_union(rows->not_null, stage->relation->not_null, planner->scratch))) {
        return matches;
    }
    const struct expr *comparison = comparison_across(subquery->value, rows->columns, arena);
    const struct expr *is_unknown =
        comparison ? unknown_by_group(planner, call, comparison) : unknown_by_pairs(planner, call);

    return expr_logical(EXPR_OR, matches,
                        expr_logical(EXPR_AND, is_unknown, expr_null(call->type, arena), arena),
                        arena);
}

/* Returns `value`, which is over the relation and its parameters, over the link and the stage. */
static const struct expr *link_relation(struct stage *stage, const struct expr *call,
                                        const struct relation *relation,
                                        struct correlation correlation, const struct expr *value,
                                        struct link *link)
{
    struct planner *planner = stage->planner;

    correlation.outer = stage->relation;
    correlation.arguments = arguments_of(planner, call);
    *link = decorrelate(planner, relation, &correlation);
    stage->relation = correlation.outer;
    value = expr_substitute(value, &correlation.arguments, planner->arena);
    if ((*subquery_of(call)->uses)++ == 0) {
        return value;
    }
    struct substitution renaming = {0};

    link->right = relation_renamed(planner, link->right, &renaming);
    link->conditions = exprs_substitute(link->conditions, &renaming, planner->arena);
    return expr_substitute(value, &renaming, planner->arena);
}

/* What is left of a relation when only the existence of a row matters. */
static const struct relation *strip_for_existence(const struct relation *relation)
{
    while ((relation->kind == RELATION_TOP && relation->offset == 0 && relation->limit > 0) ||
           (relation->kind == RELATION_GROUP && !relation_is_total(relation))) {
        relation = relation->inputs[0];
    }
    return relation;
}

/*
 * With equalities and one inequality, only the extreme right value under each key matters. Returns
 * the comparison with it, having changed the link. Otherwise NULL.
 */
static const struct expr *reduce_to_extreme(struct planner *planner, struct link *link)
{
    struct grouping grouping = grouping_start(link->right);
    const struct expr *inequality = NULL;
    struct exprs keys = {0};

    for (size_t i = 0; i < link->conditions.count; i++) {
        const struct expr *across =
            comparison_across(link->conditions.items[i], link->right->columns, planner->arena);

        if (across && expr_is_key_equality(across) && !expr_is_risky(across)) {
            exprs_add(&keys,
                      expr_compare("=", across->arguments[0],
                                   grouping_add_key(planner, &grouping, across->arguments[1]),
                                   planner->arena),
                      planner->scratch);
        } else if (across && !inequality && comparison_is_ordered(across) &&
                   !expr_is_risky(across)) {
            inequality = across;
        } else {
            return NULL;
        }
    }
    if (!inequality) {
        return NULL;
    }
    const char *name = inequality->function->name;
    const struct expr *extreme =
        grouping_add_choice(planner, &grouping, name[0] == '<' ? &aggregate_max : &aggregate_min,
                            inequality->arguments[1]);

    *link = (struct link){relation_make(planner, grouping.draft), keys};
    return expr_compare(name, inequality->arguments[0], extreme, planner->arena);
}

const struct expr *subquery_join_exists(struct stage *stage, const struct expr *call,
                                        enum plan_join_kind kind, const struct expr *guard)
{
    struct planner *planner = stage->planner;
    const struct subquery *subquery = subquery_of(call);
    const struct relation *relation = expr_reads_columns(subquery->value)
                                          ? subquery->relation
                                          : strip_for_existence(subquery->relation);
    const struct expr *test = subquery->value;
    struct link link;

    /* As a join's key, the test would be computed for rows that no outer row asks for. */
    if (expr_is_risky(test) && (guard || ids_next(relation->parameters, 0) != NO_INDEX)) {
        relation = relation_where(planner, relation, test);
        test = expr_boolean(true, planner->arena);
    }
    test = link_relation(stage, call, relation, (struct correlation){.guard = guard}, test, &link);
    link.conditions = exprs_joined(link.conditions, (struct exprs){0}, planner->arena);
    exprs_add_conjuncts(&link.conditions, test, planner->arena);
    const struct expr *bound = reduce_to_extreme(planner, &link);
    const struct expr *mark = stage_join_bound(stage, kind, link, bound, false);

    return mark && bound ? expr_test("is true", mark, planner->arena) : mark;
}

/* A group with no keys, perhaps under HAVING. Its row for no input is made up after the join. */
static const struct expr *link_total(struct stage *stage, const struct expr *call,
                                     const struct expr *guard, struct link *link)
{
    struct planner *planner = stage->planner;
    const struct relation *group = subquery_of(call)->relation;
    const struct expr *value = subquery_of(call)->value;
    struct substitution defaults = {0};

    if (group->kind == RELATION_FILTER) {
        value = expr_if(exprs_conjunction(&group->conditions, planner->arena), value, NULL,
                        planner->arena);
        group = group->inputs[0];
    }
    for (size_t i = 0; i < group->results.count; i++) {
        const struct expr *result = group->results.items[i];

        if (guard || ids_next(group->parameters, 0) != NO_INDEX) {
            substitution_add(&defaults, result,
                             aggregate_or_empty(&group->calls[i], result, planner->arena),
                             planner->scratch);
        }
    }
    return link_relation(stage, call, group,
                         (struct correlation){.guard = guard, .may_be_empty = true},
                         expr_substitute(value, &defaults, planner->arena), link);
}

/* The rows are counted, and a second one is an error only where the value is read. */
static const struct expr *link_counted(struct stage *stage, const struct expr *call,
                                       const struct expr *guard, struct link *link)
{
    struct planner *planner = stage->planner;
    const struct subquery *subquery = subquery_of(call);
    struct grouping grouping = grouping_start(subquery->relation);
    const struct expr *count = grouping_add_count(planner, &grouping);
    struct substitution chosen = {0};
    struct ids read = {0};

    expr_add_columns(subquery->value, &read, planner->scratch);
    for (size_t id = 0; (id = ids_next(read, id)) != NO_INDEX; id++) {
        const struct expr *column = planner_column_at(planner, id);

        if (ids_has(subquery->relation->columns, id)) {
            substitution_add(&chosen, column,
                             grouping_add_choice(planner, &grouping, &aggregate_any_value, column),
                             planner->scratch);
        }
    }
    const struct expr *value =
        expr_if(expr_call(planner->arena, &function_one_row, type_simple(TYPE_BOOLEAN), &count, 1),
                expr_substitute(subquery->value, &chosen, planner->arena), NULL, planner->arena);

    return link_relation(stage, call, relation_make(planner, grouping.draft),
                         (struct correlation){.guard = guard, .may_be_empty = true}, value, link);
}

const struct expr *subquery_link_scalar(struct stage *stage, const struct expr *call,
                                        const struct expr *guard, struct link *link)
{
    struct planner *planner = stage->planner;
    const struct subquery *subquery = subquery_of(call);
    const struct relation *relation = subquery->relation;

    if (relation_is_total(relation->kind == RELATION_FILTER ? relation->inputs[0] : relation)) {
        return link_total(stage, call, guard, link);
    }
    if (!relation_is_unique(planner, relation, (struct exprs){0})) {
        return link_counted(stage, call, guard, link);
    }
    const struct expr *value = link_relation(
        stage, call, relation, (struct correlation){.guard = guard}, subquery->value, link);

    return relation_pad(planner, &link->right, value);
}
