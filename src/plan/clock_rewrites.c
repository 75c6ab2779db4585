/* Restating uses of now() as comparisons of a row's value with the clock, which ticks cross. */
#include "data/interval.h"
#include "data/scanner.h"
#include "expr/functions/carried.h"
#include "plan/expand.h"

enum {
    MOST_CHOICES = 3 /* Each doubles the comparison. */
};

/* About 2,000 years, which can be taken from the present. */
#define LONGEST_SPAN_MICROS (INT64_C(1) << 56)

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

static bool is_extraction(const struct expr *expr, const char *field)
{
    return (expr_is_call(expr, "extract", 2) || expr_is_call(expr, "date_part", 2)) &&
           expr->arguments[0]->kind == EXPR_CONSTANT &&
           expr->arguments[0]->constant.kind == VALUE_BYTES &&
           scan_is_word(value_slice(&expr->arguments[0]->constant), field);
}

static bool counts_days(const struct expr *expr)
{
    return is_extraction(expr, "day") || is_extraction(expr, "days");
}

static bool is_exact_number(const struct expr *expr)
{
    return type_is_integer(expr->type) || expr->type->id == TYPE_NUMERIC;
}

static bool is_number(const struct expr *expr)
{
    return is_exact_number(expr) || type_is_float(expr->type);
}

static bool is_positive(struct planner *planner, const struct expr *expr)
{
    const struct expr *zero =
        expr_constant(planner->arena, value_integer(0), type_simple(TYPE_INTEGER));
    const struct expr *test = try_call(planner, ">", expr, zero);

    return test && test->kind == EXPR_CONSTANT && value_is_true(&test->constant);
}

/* The difference of two instants that the number follows, if it never falls as that grows. */
static const struct expr *followed_difference(struct planner *planner, const struct expr *number)
{
    static const char *const keeping_order[] = {"cast",  "floor", "ceil", "ceiling", "round",
                                                "trunc", "+",     "-",    "*",       "/"};

    if (is_extraction(number, "epoch") || counts_days(number)) {
        const struct expr *span = number->arguments[1];

        return expr_is_call(span, "-", 2) && is_instant(span->arguments[0]) &&
                       is_instant(span->arguments[1])
                   ? span
                   : NULL;
    }
    for (size_t i = 0; is_number(number) && i < COUNT_OF(keeping_order); i++) {
        const char *name = keeping_order[i];

        if ((scan_is_letter(name[0]) && expr_is_call(number, name, 1)) ||
            (expr_is_call(number, name, 2) && is_positive(planner, number->arguments[1]))) {
            return followed_difference(planner, number->arguments[0]);
        }
    }
    return NULL;
}

/* As a subtraction of timestamps gives it. */
static const struct expr *span_of(int64_t micros, struct arena *arena)
{
    struct interval span = {0, (int32_t)(micros / MICROS_PER_DAY), micros % MICROS_PER_DAY};

    return expr_constant(arena, interval_value(span, arena), type_simple(TYPE_INTERVAL));
}

struct probe {
    const struct expr *comparison;
    const struct expr *difference;
    bool failed;
};

static const struct expr *replace_part(void *context, const struct expr *expr)
{
    const struct expr *const *pair = context;

    return expr == pair[0] ? pair[1] : NULL;
}

static const struct expr *with_part(const struct expr *whole, const struct expr *part,
                                    const struct expr *replacement, struct arena *arena)
{
    return expr_rewrite(whole, replace_part, (const struct expr *[]){part, replacement}, arena);
}

/* Whether a difference of this length is on the greater side of the comparison's line. */
static bool is_past_line(struct probe *probe, int64_t micros)
{
    struct arena arena = {0};
    const struct expr *span = span_of(micros, &arena);
    struct value holds;
    struct error ignored;

    if (!expr_eval(with_part(probe->comparison, probe->difference, span, &arena), NULL, &arena,
                   &holds, &ignored)) {
        holds = (struct value){0};
    }
    arena_free(&arena);
    probe->failed = probe->failed || value_is_null(&holds);
    return value_is_true(&holds) == (probe->comparison->function->name[0] == '>');
}

/* For such as `extract(epoch FROM now() - placed) / 3600 > 2`: seeks the span at which it turns. */
static const struct expr *separate_by_search(struct planner *planner, const struct expr *comparison)
{
    struct probe probe = {comparison,
                          .difference = followed_difference(planner, comparison->arguments[0])};
    int64_t low = -1;
    int64_t high = 1;

    if (!probe.difference || !comparison_is_ordered(comparison) ||
        comparison->arguments[1]->kind != EXPR_CONSTANT) {
        return NULL;
    }
    while (!probe.failed && (is_past_line(&probe, low) || !is_past_line(&probe, high))) {
        probe.failed = probe.failed || high > LONGEST_SPAN_MICROS;
        low *= 2;
        high *= 2;
    }
    while (!probe.failed && high - low > 1) {
        int64_t middle = low + (high - low) / 2;

        *(is_past_line(&probe, middle) ? &high : &low) = middle;
    }
    const char *name = comparison->function->name[0] == '>' ? ">=" : "<";

    return probe.failed ? NULL
                        : clock_separate(planner, expr_compare(name, probe.difference,
                                                               span_of(high, planner->arena),
                                                               planner->arena));
}

static const struct expr *separate_left(struct planner *planner, const struct expr *comparison)
{
    const char *name = comparison->function->name;
    const struct expr *mixed = comparison->arguments[0];
    const struct expr *other = comparison->arguments[1];

    if (!expr_reads_clock(mixed) || expr_reads_clock(other)) {
        return NULL;
    }
    const struct expr *found = separate_by_search(planner, comparison);

    if (found) {
        return found;
    }
    if (is_extraction(mixed, "epoch") && mixed->arguments[1]->type->id == TYPE_INTERVAL) {
        struct value second =
            interval_value((struct interval){.micros = MICROS_PER_SECOND}, planner->arena);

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
        (first->type->id == TYPE_DATE && second->type->id == TYPE_DATE) ||
        (!is_sum && is_exact_number(first) && is_exact_number(second) && is_exact_number(other))) {
        return separate_difference(planner, name, mixed, other);
    }
    if (expr_is_of_clock(first) && is_instant(first) && is_instant(other) &&
        has_fixed_length(second)) {
        return try_call(planner, name, first, try_call(planner, is_sum ? "-" : "+", other, second));
    }
    return NULL;
}

/*
 * The years, months and days of age(now(), date) depend on the time of day only by whether
 * midnight has passed.
 */
static const struct expr *coarsen_age(struct planner *planner, const struct expr *expr)
{
    bool is_coarse = is_extraction(expr, "year") || is_extraction(expr, "years") ||
                     is_extraction(expr, "month") || counts_days(expr);

    if (!is_coarse || !expr_is_call(expr->arguments[1], "age", 2)) {
        return NULL;
    }
    struct arena *arena = planner->arena;
    const struct expr *age = expr->arguments[1];
    const struct expr *now = age->arguments[0];
    const struct expr *born = age->arguments[1];

    if (!expr_is_of_clock(now) || !expr_is_call(born, "cast", 1) ||
        born->arguments[0]->type->id != TYPE_DATE) {
        return NULL;
    }
    const struct expr *day =
        expr_constant(arena, value_bytes(slice_of("day")), type_simple(TYPE_TEXT));
    const struct expr *midnight = try_call(planner, "date_trunc", day, now);
    const struct expr *coarse =
        try_call(planner, "least", now, try_call(planner, "+", midnight, span_of(1, arena)));

    return try_call(planner, expr->function->name, expr->arguments[0],
                    try_call(planner, "age", coarse, born));
}

static const struct expr *call_on(struct planner *planner, const char *name,
                                  const struct expr *range)
{
    struct error ignored;

    return typing_call(&planner->typing, name, &range, 1, &ignored);
}

/* `test` is the comparison of the bound with a time inside the range. */
static const struct expr *within_bound(struct planner *planner, const struct expr *range,
                                       const char *side, const char *test, const struct expr *now)
{
    struct arena *arena = planner->arena;
    const struct expr *bound = call_on(planner, side, range);
    const struct expr *branches[] = {
        call_on(planner, arena_printf(arena, "%s_inf", side), range), expr_boolean(true, arena),
        call_on(planner, arena_printf(arena, "%s_inc", side), range),
        expr_compare(arena_printf(arena, "%s=", test), bound, now, arena),
        expr_compare(test, bound, now, arena)};

    return expr_compound(arena, EXPR_CASE, type_simple(TYPE_BOOLEAN), branches, COUNT_OF(branches));
}

/* `range @> now()`, as comparisons with its bounds. */
static const struct expr *unfold_containment(struct planner *planner, const struct expr *range,
                                             const struct expr *now)
{
    if (!range_element(range->type) || range_element(now->type) || !expr_is_of_clock(now) ||
        !clock_is_never_null(now)) {
        return NULL;
    }
    const struct expr *tests[] = {
        expr_test("not", call_on(planner, "isempty", range), planner->arena),
        within_bound(planner, range, "lower", "<", now),
        within_bound(planner, range, "upper", ">", now)};

    return expr_compound(planner->arena, EXPR_AND, type_simple(TYPE_BOOLEAN), tests,
                         COUNT_OF(tests));
}

/* The calls such as coalesce(ended, now()), which give either a row's value or the clock's. */
static void find_choices(const struct expr *expr, struct exprs *choices, struct arena *arena)
{
    bool chooses = (expr->kind == EXPR_COALESCE && expr->argument_count == 2) ||
                   expr_is_call(expr, "least", 2) || expr_is_call(expr, "greatest", 2);

    for (size_t side = expr->kind == EXPR_COALESCE; chooses && side < 2; side++) {
        const struct expr *now = expr->arguments[side];

        if (is_instant(expr) && expr_is_of_clock(now) && clock_is_never_null(now) &&
            !expr_needs_expansion(expr->arguments[!side]) &&
            expr_reads_columns(expr->arguments[!side])) {
            exprs_add(choices, expr, arena);
            return;
        }
    }
    for (size_t i = 0; expr->kind == EXPR_CALL && !subquery_of(expr) && i < expr->argument_count;
         i++) {
        find_choices(expr->arguments[i], choices, arena);
    }
}

/* A comparison for each value that the first such call may give. */
static const struct expr *split_by_choice(struct planner *planner, const struct expr *comparison)
{
    struct arena *arena = planner->arena;
    struct exprs choices = {0};

    find_choices(comparison, &choices, planner->scratch);
    if (choices.count == 0 || choices.count > MOST_CHOICES) {
        return NULL;
    }
    const struct expr *choice = choices.items[0];
    size_t side = expr_is_of_clock(choice->arguments[0]);
    const struct expr *own = choice->arguments[side];
    const struct expr *now = choice->arguments[!side];
    const struct expr *gives_own =
        choice->kind == EXPR_COALESCE
            ? expr_test("is not null", own, arena)
            : expr_compare(expr_is_call(choice, "least", 2) ? "<" : ">", own, now, arena);

    return expr_if(gives_own, with_part(comparison, choice, own, arena),
                   with_part(comparison, choice, now, arena), arena);
}

const struct expr *clock_restate(struct planner *planner, const struct expr *expr)
{
    bool is_inside = expr_is_call(expr, "<@", 2);

    if (is_inside || expr_is_call(expr, "@>", 2)) {
        return unfold_containment(planner, expr->arguments[is_inside], expr->arguments[!is_inside]);
    }
    return expr_is_comparison(expr) ? split_by_choice(planner, expr) : coarsen_age(planner, expr);
}

const struct expr *clock_separate(struct planner *planner, const struct expr *comparison)
{
    const struct expr *separated = separate_left(planner, comparison);

    if (!separated) {
        separated = separate_left(planner, expr_mirrored(comparison, planner->arena));
    }
    return separated && expr_is_comparison(separated) ? separated : NULL;
}
