#include "plan/optimize.h"

#include "plan/dependencies.h"

enum {
    LARGEST_MOVED_CONDITION = 2000 /* In nodes, once what its columns stand for is written out. */
};

static void count_readers(struct optimizer *optimizer, const struct relation *relation)
{
    if (relation->kind == RELATION_SHARED && optimizer->readers[relation->serial]++) {
        return;
    }
    for (size_t side = 0; side < 2 && relation->inputs[side]; side++) {
        count_readers(optimizer, relation->inputs[side]);
    }
}

const struct relation *optimizer_see(const struct optimizer *optimizer,
                                     const struct relation *relation)
{
    while (relation->kind == RELATION_SHARED && (optimizer->readers[relation->serial] == 1 ||
                                                 relation->inputs[0]->kind == RELATION_SCAN)) {
        relation = relation->inputs[0];
    }
    return relation;
}

static bool is_exact(const struct type *type)
{
    return type_has_equality(type) && type_equal_means_identical(type);
}

/* The columns on which a condition means the same before the relation as after it. */
static struct ids passing_columns(struct planner *planner, const struct relation *relation)
{
    const struct exprs *keys =
        relation->kind == RELATION_GROUP ? &relation->defined : &relation->exprs;
    struct ids passing = {0};

    if (relation->kind == RELATION_MAP || relation->kind == RELATION_UNION) {
        return relation->columns;
    }
    if (relation->kind == RELATION_UNNEST) {
        return relation->inputs[0]->columns;
    }
    for (size_t i = 0; i < keys->count; i++) {
        if (keys->items[i]->kind == EXPR_COLUMN && is_exact(keys->items[i]->type)) {
            ids_add(&passing, keys->items[i]->column, planner->scratch);
        }
    }
    return passing;
}

static const struct expr *over_input(struct planner *planner, const struct relation *relation,
                                     size_t side, const struct expr *condition)
{
    struct substitution meanings = {relation->defined,
                                    side ? relation->right_exprs : relation->exprs};

    return expr_substitute(condition, &meanings, planner->arena);
}

static bool can_pass(struct planner *planner, const struct relation *relation,
                     const struct expr *condition, struct ids passing)
{
    if (relation_is_total(relation) || !expr_reads_only(condition, passing)) {
        return false;
    }
    for (size_t side = 0; side < 2 && relation->inputs[side]; side++) {
        const struct expr *moved = over_input(planner, relation, side, condition);

        if (moved != condition &&
            expr_size(moved, LARGEST_MOVED_CONDITION) >= LARGEST_MOVED_CONDITION) {
            return false;
        }
    }
    return true;
}

/* The greatest value of the column that the condition lets through, or PLAN_NO_LIMIT. */
static int64_t upper_limit(struct planner *planner, const struct expr *condition,
                           const struct expr *column)
{
    if (!expr_is_comparison(condition)) {
        return PLAN_NO_LIMIT;
    }
    if (condition->arguments[0]->kind == EXPR_CONSTANT) {
        condition = expr_mirrored(condition, planner->arena);
    }
    const struct expr *limit = condition->arguments[1];

    if (!expr_equal(condition->arguments[0], column) || limit->kind != EXPR_CONSTANT ||
        limit->constant.kind != VALUE_INTEGER || limit->constant.integer < 1) {
        return PLAN_NO_LIMIT;
    }
    if (expr_is_call(condition, "<", 2)) {
        return limit->constant.integer - 1;
    }
    return expr_is_call(condition, "<=", 2) || expr_is_call(condition, "=", 2)
               ? limit->constant.integer
               : PLAN_NO_LIMIT;
}

/* Under `row_number() <= 3` a window needs only three rows of each partition. */
static const struct relation *limit_window_input(struct planner *planner,
                                                 const struct relation *window,
                                                 const struct relation *input, struct exprs above)
{
    struct relation top = {RELATION_TOP,
                           {input},
                           .exprs = window->exprs,
                           .order = window->order,
                           .limit = PLAN_NO_LIMIT};

    for (size_t i = 0; i < window->results.count; i++) {
        const struct window_call *call = &window->windows[i];

        if (call->function > WINDOW_DENSE_RANK &&
            (call->function != WINDOW_SHIFT || call->number > 0)) {
            return input; /* It looks at later rows. */
        }
        for (size_t j = 0; j < above.count && call->function != WINDOW_SHIFT; j++) {
            int64_t limit = upper_limit(planner, above.items[j], window->results.items[i]);

            if (limit < top.limit && (call->function != WINDOW_DENSE_RANK || limit <= 1)) {
                top.limit = limit;
                top.with_ties = call->function != WINDOW_ROW_NUMBER;
            }
        }
    }
    return top.limit == PLAN_NO_LIMIT ? input : relation_make(planner, top);
}

static bool keeps_each_left_row(struct planner *planner, const struct relation *join)
{
    struct exprs keys = {0};

    if (join->kind != RELATION_JOIN ||
        (join->join_kind != PLAN_LEFT_JOIN && join->join_kind != PLAN_MARK_JOIN)) {
        return false;
    }
    for (size_t i = 0; i < join->key_count; i++) {
        exprs_add(&keys, join->conditions.items[i]->arguments[1], planner->scratch);
    }
    return join->join_kind == PLAN_MARK_JOIN || join->is_lookup ||
           relation_is_unique(planner, join->inputs[1], keys);
}

/* A join that only adds columns to rows is left to those that LIMIT keeps. */
static const struct relation *limit_early(struct planner *planner, const struct relation *top,
                                          const struct relation *input)
{
    bool can_swap = keeps_each_left_row(planner, input);
    struct exprs read = {0};

    relation_mapped(top, mapping_into_list(planner, &read));
    for (size_t i = 0; can_swap && i < read.count; i++) {
        can_swap = expr_reads_only(read.items[i], input->inputs[0]->columns);
    }
    return can_swap ? relation_over(planner, input, limit_early(planner, top, input->inputs[0]),
                                    input->inputs[1])
                    : relation_over(planner, top, input, NULL);
}

static const struct relation *optimize_inputs(struct optimizer *optimizer,
                                              const struct relation *relation,
                                              struct exprs conditions)
{
    struct planner *planner = optimizer->planner;
    struct ids passing = passing_columns(planner, relation);
    const struct relation *inputs[2] = {0};
    struct exprs below[2] = {0};
    struct exprs above = {0};

    for (size_t i = 0; i < conditions.count; i++) {
        if (!can_pass(planner, relation, conditions.items[i], passing)) {
            exprs_add(&above, conditions.items[i], planner->scratch);
            continue;
        }
        for (size_t side = 0; side < 2 && relation->inputs[side]; side++) {
            exprs_add_conjuncts(&below[side],
                                over_input(planner, relation, side, conditions.items[i]),
                                planner->arena);
        }
    }
    inputs[0] = optimize_under(optimizer, relation->inputs[0], below[0]);
    if (relation->inputs[1]) {
        inputs[1] = optimize_under(optimizer, relation->inputs[1], below[1]);
    }
    if (relation->kind == RELATION_WINDOW) {
        inputs[0] = limit_window_input(planner, relation, inputs[0], above);
    }
    relation = relation->kind == RELATION_TOP
                   ? limit_early(planner, relation, inputs[0])
                   : relation_over(planner, relation, inputs[0], inputs[1]);
    if (relation->kind == RELATION_GROUP) {
        relation = group_early(planner, relation);
    }
    return relation_filter(planner, relation, above);
}

const struct relation *optimize_under(struct optimizer *optimizer, const struct relation *relation,
                                      struct exprs conditions)
{
    struct planner *planner = optimizer->planner;

    relation = optimizer_see(optimizer, relation);
    if (planner->failed) {
        return relation;
    }
    if (relation->kind == RELATION_FILTER || relation->kind == RELATION_JOIN) {
        return order_joins(optimizer, relation, conditions);
    }
    if (relation->kind == RELATION_SHARED) {
        if (!optimizer->done[relation->serial]) {
            optimizer->done[relation->serial] = relation_shared(
                planner, optimize_under(optimizer, relation->inputs[0], (struct exprs){0}));
        }
        return relation_filter(planner, optimizer->done[relation->serial], conditions);
    }
    return relation->inputs[0]
               ? optimize_inputs(optimizer, relation, conditions)
               : relation_filter(planner, relation_make(planner, *relation), conditions);
}

const struct relation *optimize(struct planner *planner, const struct relation *relation)
{
    size_t count = planner->relation_count + 1;
    struct optimizer optimizer = {planner, arena_alloc(planner->scratch, count, sizeof(size_t)),
                                  arena_alloc(planner->scratch, count, sizeof *optimizer.done)};

    count_readers(&optimizer, relation);
    return optimize_under(&optimizer, relation, (struct exprs){0});
}
