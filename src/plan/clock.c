/* now(), which is the row of a table that changes about once a second. */
#include "data/interval.h"
#include "plan/dependencies.h"
#include "plan/expand.h"

enum {
    MICROS_IN_A_SECOND = 1000 * 1000
};

/* Starts of quarters of an hour in 2024 and 2025, in seconds since 2000. */
static const int64_t sample_starts[] = {758073600, 773319600, 797867100};

bool expr_is_of_clock(const struct expr *expr)
{
    uint64_t clock = (uint64_t)1 << CLOCK_COLUMN;

    return expr_reads_columns(expr) && expr_reads_only(expr, (struct ids){&clock, 1}) &&
           !expr_has_subquery(expr);
}

/* NULL if it raises an error. */
static struct value sample(const struct expr *expr, int64_t micros, struct arena *arena)
{
    struct value row[] = {[CLOCK_COLUMN] = value_integer(micros)};
    struct value value;
    struct error ignored;

    return expr_eval(expr, row, arena, &value, &ignored) ? value : (struct value){0};
}

/* It only decides what is refused, so samples are enough: a plan is right either way. */
static bool changes_seldom(const struct expr *expr)
{
    static const int64_t later_seconds[] = {1, 61, 839};
    struct arena arena = {0};
    bool is_steady = true;

    for (size_t i = 0; i < COUNT_OF(sample_starts); i++) {
        struct value first = sample(expr, sample_starts[i] * MICROS_IN_A_SECOND + 1, &arena);

        for (size_t j = 0; j < COUNT_OF(later_seconds); j++) {
            struct value later = sample(
                expr, (sample_starts[i] + later_seconds[j]) * MICROS_IN_A_SECOND + 7, &arena);

            is_steady = is_steady && value_identical(&first, &later);
        }
    }
    arena_free(&arena);
    return is_steady;
}

static bool has_branches(const struct expr *expr)
{
    for (size_t i = 0; i < expr->argument_count; i++) {
        if (has_branches(expr->arguments[i])) {
            return true;
        }
    }
    return expr->kind == EXPR_CASE || expr_is_call(expr, "subscript", 2);
}

bool clock_is_never_null(const struct expr *expr)
{
    struct arena arena = {0};
    struct value value = sample(expr, sample_starts[0] * MICROS_IN_A_SECOND, &arena);

    arena_free(&arena);
    return !value_is_null(&value) && !has_branches(expr);
}

static struct sql_position position_of(const struct planner *planner, const struct expr *expr)
{
    for (size_t i = 0; i < expr->argument_count; i++) {
        if (expr_reads_clock(expr->arguments[i])) {
            return position_of(planner, expr->arguments[i]);
        }
    }
    for (size_t i = 0; i < planner->clock_mention_count; i++) {
        if (planner->clock_mentions[i].expr == expr) {
            return planner->clock_mentions[i].position;
        }
    }
    return planner->position;
}

static bool may_tick(const struct stage *stage)
{
    return !stage->forbids_ticks && ids_next(stage->relation->parameters, 0) == NO_INDEX &&
           relation_is_unique(stage->planner, stage->relation, (struct exprs){0});
}

const struct expr *stage_join_clock(struct stage *stage, const struct expr *expr)
{
    static const struct sql_path name = {
        .parts = {{.text = PLAN_CLOCK_SCHEMA}, {.text = PLAN_CLOCK_TABLE}}, .count = 2};
    struct planner *planner = stage->planner;
    struct substitution now = {0};

    if (!changes_seldom(expr) && !may_tick(stage)) {
        planner_fail(planner, position_of(planner, expr), ERROR_UNSUPPORTED,
                     "this use of now() would change every row at every tick of the clock");
        error_hint(planner->err,
                   "Compare a column with the time, as in placed > now() - interval '1 day', or "
                   "use current_date or date_trunc('hour', now()). Compute an age when you read.");
        return expr;
    }
    size_t table = planner_find_table(planner, &name);

    if (table == NO_INDEX) {
        sql_locate(planner->err, position_of(planner, expr));
        planner->failed = true;
        return expr;
    }
    const struct relation *clock = relation_scan(planner, table);

    if (planner->failed) {
        return expr;
    }
    /* The grouping passes on only the ticks that change the value. */
    struct grouping grouping = grouping_start(clock);

    substitution_add(&now, planner_column_at(planner, CLOCK_COLUMN), clock->results.items[0],
                     planner->scratch);
    expr = grouping_add_choice(planner, &grouping, &aggregate_any_value,
                               expr_substitute(expr, &now, planner->arena));
    stage->relation = relation_lookup(planner, stage->relation,
                                      relation_make(planner, grouping.draft), (struct exprs){0});
    return expr;
}

/* Intervals compare as if every month had 30 days. */
static bool months_to_days(const struct call *call, struct value *out)
{
    struct interval span = interval_of(&call->arguments[0]);
    int64_t days = (int64_t)span.months * DAYS_PER_MONTH + span.days;

    if (days != (int32_t)days) {
        return fail_out_of_range("interval", call->err);
    }
    *out = interval_value((struct interval){0, (int32_t)days, span.micros}, call->arena);
    return true;
}

static const struct function function_in_days = {.name = "in_days", .eval = months_to_days};

static const struct expr *try_call(struct planner *planner, const char *name,
                                   const struct expr *left, const struct expr *right)
{
    const struct expr *operands[] = {left, right};
    struct error ignored;

    return left && right ? typing_call(&planner->typing, name, operands, 2, &ignored) : NULL;
}

static bool is_instant(const struct expr *expr)
{
    return expr->type->id == TYPE_TIMESTAMP || expr->type->id == TYPE_TIMESTAMPTZ;
}

/* Whether adding it and taking it away are inverses, which they are not for months. */
static bool has_fixed_length(const struct expr *span)
{
    if (span->type->id != TYPE_INTERVAL) {
        return false;
    }
    if (expr_is_call(span, "*", 2)) {
        return has_fixed_length(span->arguments[0]) || has_fixed_length(span->arguments[1]);
    }
    return span->kind == EXPR_CONSTANT && !value_is_null(&span->constant) &&
           interval_of(&span->constant).months == 0;
}

/* `later - earlier against span` is `later against earlier + span`. */
static const struct expr *separate_difference(struct planner *planner, const char *name,
                                              const struct expr *difference,
                                              const struct expr *span)
{
    const struct expr *later = difference->arguments[0];
    const struct expr *earlier = difference->arguments[1];
    bool span_is_fixed = !expr_reads_columns(span);

    if (span->type->id == TYPE_INTERVAL && !has_fixed_length(span)) {
        span = expr_call(planner->arena, &function_in_days, span->type, &span, 1);
    }
    /* The span goes with the clock if it can, where it is computed once and for no row. */
    if (expr_is_of_clock(later) == span_is_fixed) {
        return try_call(planner, name, try_call(planner, "-", later, span), earlier);
    }
    return try_call(planner, name, later, try_call(planner, "+", earlier, span));
}

static bool is_epoch(const struct expr *expr)
{
    return (expr_is_call(expr, "extract", 2) || expr_is_call(expr, "date_part", 2)) &&
           expr->arguments[0]->kind == EXPR_CONSTANT &&
           expr->arguments[0]->constant.kind == VALUE_BYTES &&
           slice_equal(value_slice(&expr->arguments[0]->constant), slice_of("epoch"));
}

static const struct expr *separate_left(struct planner *planner, const struct expr *comparison)
{
    const char *name = comparison->function->name;
    const struct expr *mixed = comparison->arguments[0];
    const struct expr *other = comparison->arguments[1];

    if (!expr_reads_clock(mixed) || expr_reads_clock(other)) {
        return NULL;
    }
    if (is_epoch(mixed) && mixed->arguments[1]->type->id == TYPE_INTERVAL) {
        struct value second =
            interval_value((struct interval){.micros = MICROS_IN_A_SECOND}, planner->arena);

        mixed = mixed->arguments[1];
        other = try_call(planner, "*", other, expr_constant(planner->arena, second, mixed->type));
    }
    bool is_sum = expr_is_call(mixed, "+", 2);

    if (!other || (!is_sum && !expr_is_call(mixed, "-", 2))) {
        return NULL;
    }
    const struct expr *first = mixed->arguments[0];
    const struct expr *second = mixed->arguments[1];

    if (expr_reads_clock(first) == expr_reads_clock(second) || expr_is_of_clock(mixed) ||
        (!expr_is_of_clock(first) && !expr_is_of_clock(second))) {
        return NULL;
    }
    if ((is_instant(first) && is_instant(second)) ||
        (first->type->id == TYPE_DATE && second->type->id == TYPE_DATE)) {
        return separate_difference(planner, name, mixed, other);
    }
    if (expr_is_of_clock(first) && is_instant(first) && is_instant(other) &&
        has_fixed_length(second)) {
        return try_call(planner, name, first, try_call(planner, is_sum ? "-" : "+", other, second));
    }
    return NULL;
}

const struct expr *clock_separate(struct planner *planner, const struct expr *comparison)
{
    const struct expr *separated = separate_left(planner, comparison);

    if (!separated) {
        separated = separate_left(planner, expr_mirrored(comparison, planner->arena));
    }
    return separated && expr_is_comparison(separated) ? separated : NULL;
}
