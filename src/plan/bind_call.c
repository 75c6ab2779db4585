/* Calls: of aggregates, of functions that return sets, and of the clock. */
#include "plan/binder.h"

static bool is_one_of(const char *name, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (strcmp(names[i], name) == 0) {
            return true;
        }
    }
    return false;
}

static bool depends_on_order(const char *name)
{
    static const char *const names[] = {"array_agg", "string_agg",      "json_agg",
                                        "jsonb_agg", "json_object_agg", "jsonb_object_agg"};

    return is_one_of(name, names, COUNT_OF(names));
}

bool bind_aggregate_call(struct binder *binder, const char *name, const struct sql_expr *syntax,
                         struct ordering implied, struct aggregate_call *out)
{
    const struct sql_function *function = syntax->function;
    struct aggregate_request request = {name, bind_arguments(binder, syntax, NULL),
                                        syntax->arguments.count, function->distinct,
                                        .is_within_group = function->is_within_group};

    if (!request.arguments || !bind_sorts(binder, function->order, NULL, &request.order)) {
        return false;
    }
    if (!request.order.count && !function->distinct && depends_on_order(name)) {
        request.order = implied;
    }
    if (!typing_aggregate_call(binder->typing, &request, out, binder->err)) {
        binder_locate(binder, syntax->position);
        return false;
    }
    if (syntax->arguments.count == 0 && !function->star && !function->is_within_group) {
        binder_fail(binder, syntax->position, ERROR_INVALID, "%s() needs an argument", name);
        error_hint(binder->err, "Write %s(*).", name);
        return false;
    }
    out->filter = function->filter ? bind_condition(binder, function->filter, "FILTER") : NULL;
    return !function->filter || out->filter;
}

static const struct expr *bind_aggregate(struct binder *binder, const char *name,
                                         const struct sql_expr *syntax)
{
    struct context here = binder->at;
    struct level *level = here.level;
    const char *places[] = {level->no_aggregates_in, level->no_windows_in, level->no_sets_in};
    struct mentions before = level->mentions;
    struct aggregate_call call = {0};

    level->no_aggregates_in = level->no_windows_in = level->no_sets_in =
        "another aggregate function";
    bool is_bound = bind_aggregate_call(binder, name, syntax, level->input_order, &call);

    level->no_aggregates_in = places[0];
    level->no_windows_in = places[1];
    level->no_sets_in = places[2];
    if (!is_bound) {
        return NULL;
    }
    /* A call that names only columns of a query around this one is that query's aggregate. */
    if (here.boundary && here.boundary->is_subquery && level->mentions.own == before.own &&
        level->mentions.outer > before.outer) {
        binder->at = here.boundary->outside;
        const struct expr *result = bind_aggregate(binder, name, syntax);

        binder->at = here;
        return result ? boundary_pass(binder, here.boundary, result) : NULL;
    }
    if (level->no_aggregates_in) {
        binder_fail(binder, syntax->position, ERROR_INVALID,
                    "aggregate functions are not allowed in %s", level->no_aggregates_in);
        error_hint(binder->err, "Use them directly in the select list or in HAVING.");
        return NULL;
    }
    if (level->grouping.draft.results.count == SQL_MAX_COLUMNS) {
        binder_fail(binder, syntax->position, ERROR_UNSUPPORTED, "too many aggregate calls");
        error_hint(binder->err, "The limit is %d.", SQL_MAX_COLUMNS);
        return NULL;
    }
    return grouping_add_call(binder->planner, &level->grouping, &call);
}

static bool refuse_evaluation(const struct call *call, struct value *out)
{
    (void)out;
    return call_fail(call, "a set has no single value");
}

/* Each element of its array, until stage_unnest has replaced it. */
static const struct function function_each = {
    .name = "each", .eval = refuse_evaluation, .accepts_null = true};

bool expr_returns_set(const struct expr *expr)
{
    for (size_t i = 0; i < expr->argument_count; i++) {
        if (expr_returns_set(expr->arguments[i])) {
            return true;
        }
    }
    return expr->kind == EXPR_CALL && expr->function == &function_each;
}

bool bind_set_call(struct binder *binder, const struct sql_expr *syntax, struct set_call *out)
{
    const char *name = binder_builtin_name(binder, &syntax->function->name, "function");
    const struct expr **arguments = name ? bind_arguments(binder, syntax, NULL) : NULL;

    if (arguments && !typing_set_call(binder->typing, name, arguments, syntax->arguments.count, out,
                                      binder->err)) {
        binder_locate(binder, syntax->position);
        return false;
    }
    return arguments != NULL;
}

static const struct expr *bind_set(struct binder *binder, const struct sql_expr *syntax)
{
    struct exprs elements = {0};
    struct set_call set;

    if (binder->at.level->no_sets_in) {
        binder_fail(binder, syntax->position, ERROR_INVALID,
                    "set-returning functions are not allowed in %s", binder->at.level->no_sets_in);
        error_hint(binder->err, "Make the call an item of FROM.");
        return NULL;
    }
    if (!bind_set_call(binder, syntax, &set)) {
        return NULL;
    }
    for (size_t i = 0; i < set.count; i++) {
        exprs_add(&elements,
                  expr_call(binder->arena, &function_each, set.arrays[i]->type->element,
                            &set.arrays[i], 1),
                  binder->arena);
    }
    if (set.count == 1) {
        return elements.items[0];
    }
    return binder_located(
        binder, typing_record(binder->typing, set.names, elements.items, set.count, binder->err),
        syntax->position);
}

struct unnester {
    struct planner *planner;
    struct relation unnest;
};

/* Replaces the innermost calls. */
static const struct expr *take_set(void *context, const struct expr *expr)
{
    struct unnester *unnester = context;
    struct relation *unnest = &unnester->unnest;
    struct planner *planner = unnester->planner;

    if (expr->kind != EXPR_CALL || expr->function != &function_each ||
        expr_returns_set(expr->arguments[0])) {
        return NULL;
    }
    size_t index = exprs_find(&unnest->exprs, expr->arguments[0]);

    if (index == NO_INDEX) {
        index = unnest->exprs.count;
        exprs_add(&unnest->exprs, expr->arguments[0], planner->scratch);
        exprs_add(&unnest->defined, planner_column(planner, expr->type), planner->scratch);
    }
    return unnest->defined.items[index];
}

void stage_unnest(struct stage *stage, struct exprs *exprs, struct ordering *order)
{
    struct planner *planner = stage->planner;

    while (!planner->failed) {
        struct unnester unnester = {planner, {.kind = RELATION_UNNEST}};
        struct order_key number = {0};

        for (size_t i = 0; i < exprs->count; i++) {
            exprs->items[i] = expr_rewrite(exprs->items[i], take_set, &unnester, planner->arena);
        }
        if (unnester.unnest.exprs.count == 0) {
            return;
        }
        number.expr = planner_column(planner, type_simple(TYPE_BIGINT));
        exprs_add(&unnester.unnest.results, number.expr, planner->scratch);
        *order = ordering_joined(*order, (struct ordering){&number, 1}, planner->scratch);
        stage->forbids_ticks = true;
        unnester.unnest.exprs = exprs_mapped(unnester.unnest.exprs, stage_mapping(stage));
        stage->forbids_ticks = false;
        unnester.unnest.inputs[0] = stage->relation;
        stage->relation = relation_make(planner, unnester.unnest);
    }
}

const char *plan_clock_type(const char *name)
{
    static const char *const types[][2] = {
        {"now", "timestamptz"},
        {"current_timestamp", "timestamptz"},
        {"transaction_timestamp", "timestamptz"},
        {"statement_timestamp", "timestamptz"},
        {"localtimestamp", "timestamp"},
        {"current_date", "date"},
        {"current_time", "timetz"},
        {"localtime", "time"},
    };

    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (strcmp(types[i][0], name) == 0) {
            return types[i][1];
        }
    }
    return NULL;
}

static const struct expr *read_clock(struct binder *binder, const char *type_name,
                                     const struct expr *digits, struct sql_position position)
{
    struct planner *planner = binder->planner;
    const struct expr *now = planner_column_at(planner, CLOCK_COLUMN);
    int32_t precision = digits ? (int32_t)digits->constant.integer : 0;
    const struct type *type =
        typing_type(binder->typing, type_name, &precision, digits != NULL, binder->err);

    planner->clock_mentions =
        arena_extend(planner->scratch, planner->clock_mentions, planner->clock_mention_count,
                     sizeof(struct clock_mention));
    planner->clock_mentions[planner->clock_mention_count++] = (struct clock_mention){now, position};
    return binder_located(binder, type ? typing_cast(binder->typing, now, type, binder->err) : NULL,
                          position);
}

static const struct expr *bind_clock(struct binder *binder, const char *name,
                                     const struct sql_expr *syntax)
{
    const struct expr *digits = NULL;

    if (syntax->arguments.count) {
        digits = bind_count(binder, syntax->arguments.items[0], "a precision");
        if (!digits) {
            return NULL;
        }
    }
    return read_clock(binder, plan_clock_type(name), digits, syntax->position);
}

/* With one argument it counts from the last midnight. */
static const struct expr *bind_age(struct binder *binder, const struct sql_expr *syntax)
{
    const struct expr *operands[] = {read_clock(binder, "date", NULL, syntax->position),
                                     bind_expr(binder, syntax->arguments.items[0])};

    return operands[0] && operands[1] ? binder_call(binder, "age", operands, 2, syntax->position)
                                      : NULL;
}

/* The one common function whose arguments are given by name. */
static const struct expr *bind_make_interval(struct binder *binder, const struct sql_expr *syntax)
{
    static const char *const names[] = {"years", "months", "weeks", "days",
                                        "hours", "mins",   "secs"};
    const struct expr *values[COUNT_OF(names)];

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        values[i] = expr_constant(binder->arena, value_integer(0), type_simple(TYPE_INTEGER));
    }
    for (size_t i = 0; i < syntax->arguments.count; i++) {
        const struct sql_expr *argument = syntax->arguments.items[i];
        size_t place = i;

        if (argument->kind == SQL_NAMED) {
            const char *name = fold_name(argument->field, binder->arena);

            for (place = 0; place < COUNT_OF(names) && strcmp(names[place], name) != 0;) {
                place++;
            }
            argument = argument->arguments.items[0];
        }
        if (place >= COUNT_OF(names)) {
            binder_fail(binder, syntax->arguments.items[i]->position, ERROR_INVALID,
                        "make_interval has no such parameter");
            error_hint(binder->err, "It has years, months, weeks, days, hours, mins and secs.");
            return NULL;
        }
        values[place] = bind_expr(binder, argument);
        if (!values[place]) {
            return NULL;
        }
    }
    return binder_call(binder, "make_interval", values, COUNT_OF(values), syntax->position);
}

static const struct expr *bind_plain_call(struct binder *binder, const char *name,
                                          const struct sql_expr *syntax)
{
    size_t count = syntax->arguments.count;

    if (plan_clock_type(name) && count <= 1) {
        return bind_clock(binder, name, syntax);
    }
    if (strcmp(name, "age") == 0 && count == 1) {
        return bind_age(binder, syntax);
    }
    if (strcmp(name, "make_interval") == 0) {
        return bind_make_interval(binder, syntax);
    }
    if (strcmp(name, "grouping") == 0) {
        return bind_grouping_call(binder, syntax);
    }
    if (typing_returns_set(name)) {
        return bind_set(binder, syntax);
    }
    const struct expr **arguments = bind_arguments(binder, syntax, NULL);

    return arguments ? binder_call(binder, name, arguments, count, syntax->position) : NULL;
}

const struct expr *bind_function(struct binder *binder, const struct sql_expr *syntax)
{
    if (is_routine_call(binder, syntax)) {
        return bind_routine_call(binder, syntax);
    }
    const struct sql_function *function = syntax->function;
    const char *name = binder_builtin_name(binder, &function->name, "function");

    if (!name) {
        return NULL;
    }
    if (function->over || (is_window_function(name) && !function->is_within_group)) {
        return bind_window_call(binder, name, syntax);
    }
    if (binder_is_aggregate(binder, name)) {
        return bind_aggregate(binder, name, syntax);
    }
    /* First, so that an aggregate that Weir lacks is reported as missing. */
    const struct expr *call = bind_plain_call(binder, name, syntax);

    if (call &&
        (function->star || function->distinct || function->filter || function->order.count)) {
        binder_fail(binder, syntax->position, ERROR_INVALID, "\"%s\" is not an aggregate function",
                    name);
        error_hint(binder->err, "Only an aggregate takes *, DISTINCT, ORDER BY or FILTER.");
        return NULL;
    }
    return call;
}

bool binder_is_aggregate(const struct binder *binder, const char *name)
{
    (void)binder;
    return typing_is_aggregate(name);
}
