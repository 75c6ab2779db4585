/* now(), which is the row of a table that changes about once a second. */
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
