#include "plan/expand.h"

struct expansion {
    const struct expr *expr;
    const struct guard *guard;
    const struct expr *result;
    struct expansion *next;
};

bool expr_has_subquery(const struct expr *expr)
{
    for (size_t i = 0; i < expr->argument_count; i++) {
        if (expr_has_subquery(expr->arguments[i])) {
            return true;
        }
    }
    return subquery_of(expr) != NULL;
}

bool expr_reads_clock(const struct expr *expr)
{
    uint64_t word = (uint64_t)1 << CLOCK_COLUMN;

    return expr_reads_any(expr, (struct ids){&word, 1});
}

bool expr_needs_expansion(const struct expr *expr)
{
    return expr_reads_clock(expr) || expr_has_subquery(expr);
}

static const struct expr *guard_condition(struct planner *planner, const struct guard *guard)
{
    size_t count = 0;

    for (const struct guard *at = guard; at; at = at->outer) {
        count++;
    }
    struct exprs list = {arena_alloc(planner->arena, count, sizeof *list.items), count};

    for (; guard; guard = guard->outer) {
        list.items[--count] = guard->condition;
    }
    return exprs_conjunction(&list, planner->arena);
}

static const struct guard *add_guard(struct stage *stage, const struct guard *outer,
                                     const char *test, const struct expr *operand)
{
    if (stage->other || expr_needs_expansion(operand)) {
        return outer;
    }
    struct guard *guard = arena_alloc(stage->planner->scratch, 1, sizeof *guard);

    *guard = (struct guard){expr_test(test, operand, stage->planner->arena), outer};
    return guard;
}

static const struct expr *expand_arguments(struct stage *stage, const struct expr *expr,
                                           const struct guard *guard)
{
    const struct expr **arguments =
        arena_alloc(stage->planner->arena, expr->argument_count, sizeof *arguments);

    for (size_t i = 0; i < expr->argument_count; i++) {
        if (expr->kind == EXPR_CASE && i % 2) {
            arguments[i] = stage_expand_under(stage, expr->arguments[i],
                                              add_guard(stage, guard, "is true", arguments[i - 1]));
            guard = add_guard(stage, guard, "is not true", arguments[i - 1]);
            continue;
        }
        arguments[i] = stage_expand_under(stage, expr->arguments[i], guard);
        if (expr->kind == EXPR_AND || expr->kind == EXPR_OR) {
            guard = add_guard(stage, guard, expr->kind == EXPR_AND ? "is not false" : "is not true",
                              arguments[i]);
        } else if (expr->kind == EXPR_COALESCE) {
            guard = add_guard(stage, guard, "is null", arguments[i]);
        }
    }
    return expr_with_arguments(expr, arguments, stage->planner->arena);
}

/* A join computes the arguments for every row, so those that can fail take the guard with them. */
static const struct expr *prepare_call(struct stage *stage, const struct expr *call,
                                       const struct guard *guard)
{
    struct planner *planner = stage->planner;
    bool keeps_clock = stage->keeps_clock;
    struct exprs arguments = {0};

    stage->keeps_clock = false;
    for (size_t i = 0; i < call->argument_count; i++) {
        const struct expr *argument = stage_expand_under(stage, call->arguments[i], guard);

        if (guard && expr_is_risky(argument)) {
            argument = expr_if(guard_condition(planner, guard), argument, NULL, planner->arena);
        }
        exprs_add(&arguments, argument, planner->arena);
    }
    stage->keeps_clock = keeps_clock;
    return expr_with_arguments(call, arguments.items, planner->arena);
}

static bool subquery_is_risky(const struct subquery *subquery)
{
    return subquery->relation->is_risky ||
           (subquery->kind != SUBQUERY_SCALAR && expr_is_risky(subquery->value));
}

static const struct expr *expand_subquery(struct stage *stage, const struct expr *call,
                                          const struct guard *guard)
{
    const struct subquery *subquery = subquery_of(call);
    const struct expr *condition =
        subquery_is_risky(subquery) ? guard_condition(stage->planner, guard) : NULL;
    struct link link;

    call = prepare_call(stage, call, guard);
    if (subquery->kind == SUBQUERY_ANY) {
        return stage_expand_under(stage, subquery_unfold_any(stage, call), guard);
    }
    if (subquery->kind == SUBQUERY_EXISTS) {
        return subquery_join_exists(stage, call, PLAN_MARK_JOIN, condition);
    }
    const struct expr *value = subquery_link_scalar(stage, call, condition, &link);

    stage->relation = relation_lookup(stage->planner, stage->relation, link.right, link.conditions);
    return stage_expand_under(stage, value, guard); /* It may still read the clock. */
}

static bool reads_side(const struct stage *stage, const struct expr *expr)
{
    return expr_reads_any(expr, stage->relation->columns);
}

static const struct expr *expand_across(struct stage *stage, const struct expr *expr)
{
    if (!reads_side(stage, expr)) {
        return stage_expand(stage->other, expr);
    }
    if (reads_side(stage->other, expr)) {
        stage->straddles = stage->straddles || subquery_of(expr);
        return subquery_of(expr) ? expr : expand_arguments(stage, expr, NULL);
    }
    struct stage *other = stage->other;

    stage->other = NULL;
    expr = stage_expand(stage, expr);
    stage->other = other;
    return expr;
}

static const struct expr *recall(const struct stage *stage, const struct expr *expr,
                                 const struct guard *guard)
{
    for (const struct expansion *done = stage->done; done; done = done->next) {
        if (!expr_equal(done->expr, expr)) {
            continue;
        }
        const struct guard *at = guard;

        while (at && at != done->guard) {
            at = at->outer;
        }
        if (at == done->guard && (stage->keeps_clock || !expr_reads_clock(done->result))) {
            return done->result;
        }
    }
    return NULL;
}

static bool is_guard_used(const struct expr *expr)
{
    return expr_is_risky(expr) ||
           (subquery_of(expr) ? subquery_is_risky(subquery_of(expr)) : expr_has_subquery(expr));
}

/* NULL if the expression is not one that a join gives. */
static const struct expr *expand_by_join(struct stage *stage, const struct expr *expr,
                                         const struct guard *guard)
{
    if (subquery_of(expr)) {
        return expand_subquery(stage, expr, guard);
    }
    if (expr_is_of_clock(expr)) {
        return stage_join_clock(stage, expr);
    }
    const struct expr *restated = clock_restate(stage->planner, expr);

    if (restated) {
        return expand_arguments(stage, restated, guard);
    }
    return expr_is_comparison(expr) ? stage_compare(stage, expr, PLAN_MARK_JOIN, guard) : NULL;
}

const struct expr *stage_expand_under(struct stage *stage, const struct expr *expr,
                                      const struct guard *guard)
{
    struct planner *planner = stage->planner;

    if (planner->failed ||
        !(stage->keeps_clock ? expr_has_subquery(expr) : expr_needs_expansion(expr))) {
        return expr;
    }
    if (stage->other) {
        return expand_across(stage, expr);
    }
    const struct expr *result = recall(stage, expr, guard);

    if (result) {
        return result;
    }
    result = expand_by_join(stage, expr, guard);
    if (!result) {
        return expand_arguments(stage, expr, guard);
    }
    if (expr_size(result, MOST_EXPRESSION_NODES) >= MOST_EXPRESSION_NODES) {
        planner_fail_limit(planner, "parts in one expression", MOST_EXPRESSION_NODES);
        return expr_null(expr->type, planner->arena);
    }
    struct expansion *done = arena_alloc(planner->scratch, 1, sizeof *done);

    *done = (struct expansion){expr, is_guard_used(expr) ? guard : NULL, result, stage->done};
    stage->done = done;
    return result;
}

const struct expr *stage_expand(struct stage *stage, const struct expr *expr)
{
    return stage_expand_under(stage, expr, NULL);
}

static const struct expr *expand_mapped(void *context, const struct expr *expr)
{
    return stage_expand(context, expr);
}

struct mapping stage_mapping(struct stage *stage)
{
    return (struct mapping){expand_mapped, stage, stage->planner->scratch};
}

static const struct expr *simplify(struct stage *stage, const struct expr *condition, bool is_top);

static const struct expr *simplify_junction(struct stage *stage, const struct expr *junction,
                                            bool is_top)
{
    struct arena *arena = stage->planner->arena;
    bool decisive = junction->kind == EXPR_OR;
    struct exprs parts = {0};

    for (size_t i = 0; i < junction->argument_count; i++) {
        const struct expr *part = simplify(stage, junction->arguments[i], is_top && !decisive);

        if (part->kind != EXPR_CONSTANT) {
            exprs_add(&parts, part, arena);
        } else if (value_is_true(&part->constant) == decisive) {
            return expr_boolean(decisive, arena);
        }
    }
    if (parts.count < 2) {
        return parts.count ? parts.items[0] : expr_boolean(!decisive, arena);
    }
    return expr_compound(arena, junction->kind, junction->type, parts.items, parts.count);
}

/* A condition that is true for the same rows. IN needs much less where NULL is as good as false. */
static const struct expr *simplify(struct stage *stage, const struct expr *condition, bool is_top)
{
    struct arena *arena = stage->planner->arena;
    bool is_negated = expr_is_call(condition, "not", 1);
    const struct expr *operand = is_negated ? condition->arguments[0] : condition;
    const struct subquery *subquery = subquery_of(operand);

    if (subquery && subquery->kind == SUBQUERY_ANY &&
        (is_top || (!is_negated && !expr_is_risky(operand)))) {
        operand = subquery_unfold_any(stage, prepare_call(stage, operand, NULL));
        return simplify(stage, is_negated ? expr_negated(operand, arena) : operand, is_top);
    }
    if (is_negated) {
        operand = expr_negated(operand, arena);
        return expr_is_call(operand, "not", 1) ? operand : simplify(stage, operand, is_top);
    }
    if (expr_is_call(condition, "is true", 1)) {
        return simplify(stage, condition->arguments[0], is_top);
    }
    return condition->kind == EXPR_AND || condition->kind == EXPR_OR
               ? simplify_junction(stage, condition, is_top)
               : condition;
}

static void apply_condition(struct stage *stage, const struct expr *condition)
{
    bool is_negated = expr_is_call(condition, "not", 1);
    const struct expr *operand = is_negated ? condition->arguments[0] : condition;
    const struct subquery *subquery = subquery_of(operand);

    if (subquery && subquery->kind == SUBQUERY_EXISTS) {
        subquery_join_exists(stage, prepare_call(stage, operand, NULL),
                             is_negated ? PLAN_ANTI_JOIN : PLAN_SEMI_JOIN, NULL);
    } else if (!expr_is_comparison(condition) || !expr_needs_expansion(condition) ||
               clock_restate(stage->planner, condition) ||
               !stage_compare(stage, condition, PLAN_SEMI_JOIN, NULL)) {
        condition = stage_expand(stage, condition);
        stage->relation = relation_where(stage->planner, stage->relation, condition);
    }
}

void stage_filter(struct stage *stage, struct exprs conditions)
{
    struct planner *planner = stage->planner;
    struct exprs plain = {0};
    struct exprs rest = {0};

    for (size_t i = 0; i < conditions.count; i++) {
        exprs_add(expr_needs_expansion(conditions.items[i]) ? &rest : &plain, conditions.items[i],
                  planner->scratch);
    }
    stage->relation = relation_filter(planner, stage->relation, plain);
    for (size_t i = 0; i < rest.count && !planner->failed; i++) {
        struct exprs parts = {0};

        exprs_add_conjuncts(&parts, simplify(stage, rest.items[i], true), planner->arena);
        for (size_t j = 0; j < parts.count && !planner->failed; j++) {
            apply_condition(stage, parts.items[j]);
        }
    }
}
