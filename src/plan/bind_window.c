/* Window functions, their windows and their frames. */
#include "plan/binder.h"

static const struct window_entry {
    const char *name;
    enum window_function function;
    enum type_id result; /* TYPE_UNKNOWN for that of its first argument. */
    size_t fewest;
    size_t most;
    int64_t number; /* What it is without its argument. For a shift, also the direction. */
} entries[] = {
    {"row_number", WINDOW_ROW_NUMBER, .result = TYPE_BIGINT},
    {"rank", WINDOW_RANK, .result = TYPE_BIGINT},
    {"dense_rank", WINDOW_DENSE_RANK, .result = TYPE_BIGINT},
    {"percent_rank", WINDOW_PERCENT_RANK, .result = TYPE_DOUBLE},
    {"cume_dist", WINDOW_CUME_DIST, .result = TYPE_DOUBLE},
    {"ntile", WINDOW_NTILE, TYPE_INTEGER, .fewest = 1, .most = 1},
    {"lag", WINDOW_SHIFT, .fewest = 1, .most = 3, .number = -1},
    {"lead", WINDOW_SHIFT, .fewest = 1, .most = 3, .number = 1},
    {"first_value", WINDOW_NTH, .fewest = 1, .most = 1, .number = 1},
    {"last_value", WINDOW_NTH, .fewest = 1, .most = 1, .number = -1},
    {"nth_value", WINDOW_NTH, .fewest = 2, .most = 2},
};

static const struct window_entry *find_entry(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        if (strcmp(entries[i].name, name) == 0) {
            return &entries[i];
        }
    }
    return NULL;
}

bool is_window_function(const char *name)
{
    return find_entry(name) != NULL;
}

static bool refuse(struct binder *binder, struct sql_position position, const char *message,
                   const char *hint)
{
    binder_fail(binder, position, ERROR_INVALID, "%s", message);
    error_hint(binder->err, "%s", hint);
    return false;
}

/* Fills in what the window takes from the one that it names, among the first `visible`. */
static bool resolve_base(struct binder *binder, struct sql_over *over, size_t visible)
{
    const struct sql_select *select = binder->at.level->select;

    if (!over->base.text) {
        return true;
    }
    const char *wanted = fold_name(&over->base, binder->arena);

    for (size_t i = 0; i < visible; i++) {
        struct sql_over base = select->windows[i];

        if (strcmp(fold_name(&base.name, binder->planner->scratch), wanted) != 0) {
            continue;
        }
        if (!resolve_base(binder, &base, i)) {
            return false;
        }
        if (over->is_reference) {
            *over = base;
            return true;
        }
        if (over->partition.count || base.has_frame || (over->order.count && base.order.count)) {
            return refuse(binder, over->position, "a window cannot override the one that it names",
                          "It may add only an ORDER BY that the other lacks, and a frame.");
        }
        over->partition = base.partition;
        over->order = base.order.count ? base.order : over->order;
        return true;
    }
    return refuse(binder, over->base.position,
                  arena_printf(binder->arena, "window \"%s\" does not exist", wanted),
                  "Define it in the WINDOW clause.");
}

static bool bind_number(struct binder *binder, const struct sql_expr *syntax, int64_t least,
                        int64_t *out)
{
    const struct expr *number = bind_count(binder, syntax, "a number in a window");

    if (number && (value_is_null(&number->constant) || number->constant.integer < least ||
                   number->constant.integer > INT32_MAX)) {
        return refuse(
            binder, syntax->position, "the number is out of range",
            arena_printf(binder->arena, "Give an integer of at least %lld.", (long long)least));
    }
    *out = number ? number->constant.integer : 0;
    return number != NULL;
}

static bool bind_entry(struct binder *binder, const struct window_entry *entry,
                       const struct sql_expr *syntax, struct window_call *call)
{
    const struct sql_exprs *arguments = &syntax->arguments;
    const struct expr *values[2] = {0};

    if (arguments->count < entry->fewest || arguments->count > entry->most ||
        syntax->function->filter) {
        return refuse(binder, syntax->position,
                      arena_printf(binder->arena, "%s does not take these arguments", entry->name),
                      "Check their number. Only an aggregate takes FILTER.");
    }
    *call =
        (struct window_call){entry->function, type_simple(entry->result), .number = entry->number};
    if (entry->result != TYPE_UNKNOWN) {
        return !arguments->count || bind_number(binder, arguments->items[0], 1, &call->number);
    }
    bool is_shift = entry->function == WINDOW_SHIFT;

    if (arguments->count > 1) {
        if (!bind_number(binder, arguments->items[1], is_shift ? INT32_MIN : 1, &call->number)) {
            return false;
        }
        call->number *= is_shift ? entry->number : 1;
    }
    for (size_t i = 0; i < arguments->count; i += 2) {
        values[i / 2] = bind_expr(binder, arguments->items[i]);
        if (!values[i / 2]) {
            return false;
        }
    }
    if (!typing_unify(binder->typing, values, values[1] ? 2 : 1, entry->name, binder->err)) {
        binder_locate(binder, syntax->position);
        return false;
    }
    call->value = values[0];
    call->fallback = values[1];
    call->type = values[0]->type;
    return true;
}

/* A type in which the key plus a distance neither overflows, wraps nor changes its type. */
static const struct type *range_type(const struct type *key)
{
    switch (key->id) {
    case TYPE_SMALLINT:
    case TYPE_INTEGER:
        return type_simple(TYPE_BIGINT);
    case TYPE_BIGINT:
        return type_simple(TYPE_NUMERIC);
    case TYPE_REAL:
        return type_simple(TYPE_DOUBLE);
    case TYPE_DATE:
        return type_simple(TYPE_TIMESTAMP);
    case TYPE_TIME:
        return type_simple(TYPE_INTERVAL);
    default:
        return key;
    }
}

static bool is_distance(struct binder *binder, const struct expr *distance)
{
    const struct expr *operands[] = {
        distance,
        expr_constant(binder->arena, value_bytes(slice_of("0")), type_simple(TYPE_UNKNOWN))};
    const struct expr *test = typing_call(binder->typing, ">=", operands, 2, binder->err);

    return test && test->kind == EXPR_CONSTANT && value_is_true(&test->constant);
}

static bool bind_range_edge(struct binder *binder, const struct sql_edge *syntax,
                            const struct order_key *key, struct frame_edge *edge)
{
    struct sql_position position = syntax->distance->position;
    enum type_id type = key->expr->type->id;
    const struct expr *operands[] = {key->expr, bind_expr(binder, syntax->distance)};

    if (operands[1] && operands[1]->type->id == TYPE_UNKNOWN) {
        bool is_instant = type == TYPE_TIMESTAMP || type == TYPE_TIMESTAMPTZ;

        operands[1] =
            binder_located(binder,
                           typing_cast(binder->typing, operands[1],
                                       type_simple(is_instant ? TYPE_INTERVAL : type), binder->err),
                           position);
    }
    if (!operands[1]) {
        return false;
    }
    bool is_after = (syntax->kind == SQL_FOLLOWING) != key->descending;

    edge->value = binder_call(binder, is_after ? "+" : "-", operands, 2, position);
    if (edge->value && (edge->value->type->id != type || !is_distance(binder, operands[1]))) {
        return refuse(binder, position, "the distance does not suit the window's ORDER BY",
                      "Give a constant that is not negative: an interval for dates and times, and "
                      "otherwise a number of the key's type.");
    }
    return edge->value != NULL;
}

static bool bind_edge(struct binder *binder, const struct sql_edge *syntax,
                      const struct window *window, enum frame_unit unit, struct frame_edge *edge)
{
    edge->is_unbounded =
        syntax->kind == SQL_UNBOUNDED_PRECEDING || syntax->kind == SQL_UNBOUNDED_FOLLOWING;
    if (!syntax->distance) {
        return true;
    }
    if (unit == FRAME_RANGE) {
        return bind_range_edge(binder, syntax, window->order.keys, edge);
    }
    if (!bind_number(binder, syntax->distance, 0, &edge->distance)) {
        return false;
    }
    edge->distance *= syntax->kind == SQL_PRECEDING ? -1 : 1;
    return true;
}

static bool bind_frame(struct binder *binder, const struct sql_over *over, struct window *window,
                       struct window_call *call)
{
    bool is_range = over->unit == SQL_RANGE && (over->start.distance || over->end.distance);

    call->unit = is_range ? FRAME_RANGE : over->unit == SQL_ROWS ? FRAME_ROWS : FRAME_GROUPS;
    if (is_range ? window->order.count != 1 : over->unit == SQL_GROUPS && !window->order.count) {
        return refuse(binder, over->position, "the frame does not suit the window's ORDER BY",
                      "RANGE with a distance needs exactly one key, and GROUPS at least one.");
    }
    if (is_range) {
        struct order_key *key = arena_alloc(binder->arena, 1, sizeof *key);

        *key = window->order.keys[0];
        key->expr = binder_located(
            binder,
            typing_cast(binder->typing, key->expr, range_type(key->expr->type), binder->err),
            over->position);
        window->order.keys = key;
        if (!key->expr) {
            return false;
        }
    }
    return bind_edge(binder, &over->start, window, call->unit, &call->start) &&
           bind_edge(binder, &over->end, window, call->unit, &call->end);
}

static bool bind_window(struct binder *binder, const struct sql_over *over, struct window *window)
{
    for (size_t i = 0; i < over->partition.count; i++) {
        const struct expr *key = bind_expr(binder, over->partition.items[i]);

        key = key ? typing_settle(binder->typing, key) : NULL;
        if (!key || !binder_require_equality(binder, key, over->partition.items[i]->position)) {
            return false;
        }
        exprs_add(&window->partition, key, binder->arena);
    }
    return bind_sorts(binder, over->order, NULL, &window->order);
}

static bool covers_partition(const struct sql_over *over)
{
    if (over->start.kind == SQL_UNBOUNDED_PRECEDING && over->end.kind == SQL_UNBOUNDED_FOLLOWING) {
        return true;
    }
    return over->order.count == 0 && over->unit == SQL_RANGE && !over->start.distance &&
           !over->end.distance;
}

static bool bind_call(struct binder *binder, const char *name, const struct sql_expr *syntax,
                      struct window *window, struct window_call *call)
{
    const struct level *level = binder->at.level;
    const struct sql_function *function = syntax->function;
    const struct window_entry *entry = find_entry(name);
    struct sql_over over = *function->over;

    if (function->distinct || function->order.count || strcmp(name, "approx_count_distinct") == 0 ||
        (!entry && !binder_is_aggregate(binder, name))) {
        return refuse(binder, syntax->position,
                      arena_printf(binder->arena, "this call of \"%s\" cannot take OVER", name),
                      "Call a window function, or an aggregate with no DISTINCT or ORDER BY.");
    }
    if (!resolve_base(binder, &over, level->select->window_count) ||
        !bind_window(binder, &over, window)) {
        return false;
    }
    if (entry) {
        bool follows_input =
            entry->function == WINDOW_ROW_NUMBER || entry->function == WINDOW_SHIFT;

        if (follows_input && !window->order.count && !level->select->group_by.count &&
            !level->grouping.draft.results.count) {
            window->order = level->input_order;
        }
        return bind_entry(binder, entry, syntax, call) &&
               (entry->function != WINDOW_NTH || bind_frame(binder, &over, window, call));
    }
    window->is_whole = covers_partition(&over);
    call->function = WINDOW_AGGREGATE;
    if (!bind_aggregate_call(binder, name, syntax,
                             window->is_whole ? window->order : (struct ordering){0},
                             &call->aggregate)) {
        return false;
    }
    call->type = call->aggregate.type;
    if (window->is_whole) {
        window->order = (struct ordering){0};
    }
    return window->is_whole || bind_frame(binder, &over, window, call);
}

static bool windows_equal(const struct window *left, const struct window *right)
{
    bool are_equal = left->is_whole == right->is_whole &&
                     left->partition.count == right->partition.count &&
                     ordering_equal(&left->order, &right->order);

    for (size_t i = 0; are_equal && i < left->partition.count; i++) {
        are_equal = expr_equal(left->partition.items[i], right->partition.items[i]);
    }
    return are_equal;
}

static const struct expr *add_call(struct binder *binder, const struct window *wanted,
                                   const struct window_call *call)
{
    struct planner *planner = binder->planner;
    struct level *level = binder->at.level;
    size_t index = 0;

    while (index < level->window_count && !windows_equal(&level->windows[index], wanted)) {
        index++;
    }
    if (index == level->window_count) {
        level->windows = arena_extend(planner->scratch, level->windows, index, sizeof *wanted);
        level->windows[level->window_count++] = *wanted;
    }
    struct window *window = &level->windows[index];
    size_t count = window->results.count;

    for (size_t i = 0; i < count; i++) {
        if (window_calls_equal(&window->calls[i], call)) {
            return window->results.items[i];
        }
    }
    if (count == SQL_MAX_COLUMNS || index == MOST_OPERATOR_DEPTH) {
        planner_fail_limit(planner, "window calls", count ? count : index);
        return NULL;
    }
    window->calls = arena_extend(planner->scratch, window->calls, count, sizeof *call);
    window->calls[count] = *call;
    exprs_add(&window->results, planner_column(planner, call->type), planner->scratch);
    return window->results.items[count];
}

const struct expr *bind_window_call(struct binder *binder, const char *name,
                                    const struct sql_expr *syntax)
{
    struct level *level = binder->at.level;
    const char *no_sets_in = level->no_sets_in;
    struct window window = {0};
    struct window_call call = {0};

    if (!syntax->function->over) {
        refuse(binder, syntax->position,
               arena_printf(binder->arena, "window function \"%s\" needs an OVER clause", name),
               "Add one, such as OVER (PARTITION BY a ORDER BY b).");
        return NULL;
    }
    if (level->no_windows_in) {
        refuse(binder, syntax->position,
               arena_printf(binder->arena, "window functions are not allowed in %s",
                            level->no_windows_in),
               "Compute it in a subquery, and use that subquery's column.");
        return NULL;
    }
    level->no_windows_in = level->no_sets_in = "another window function";
    bool is_bound = bind_call(binder, name, syntax, &window, &call);

    level->no_windows_in = NULL;
    level->no_sets_in = no_sets_in;
    return is_bound ? add_call(binder, &window, &call) : NULL;
}

void window_map(struct window *window, struct mapping mapping)
{
    window->partition = exprs_mapped(window->partition, mapping);
    window->order = ordering_mapped(window->order, mapping);
    for (size_t i = 0; i < window->results.count; i++) {
        window->calls[i] = window_mapped(window->calls[i], mapping);
    }
}

/* Aggregates of a whole partition are a grouping, in which each row then looks its own up. */
static void build_whole(const struct window *window, struct stage *stage)
{
    struct planner *planner = stage->planner;
    const struct relation *rows = relation_shared(planner, stage->relation);
    struct grouping grouping = grouping_start(rows);
    struct relation map = {RELATION_MAP, .hides_input = true};
    struct exprs conditions = {0};

    for (size_t i = 0; i < window->partition.count; i++) {
        const struct expr *key = window->partition.items[i];
        const struct expr *column = planner_column(planner, key->type);

        exprs_add(&map.exprs, grouping_add_key(planner, &grouping, key), planner->scratch);
        exprs_add(&map.defined, column, planner->scratch);
        exprs_add(&conditions, expr_compare("is not distinct from", key, column, planner->arena),
                  planner->scratch);
    }
    for (size_t i = 0; i < window->results.count; i++) {
        exprs_add(&map.exprs, grouping_add_call(planner, &grouping, &window->calls[i].aggregate),
                  planner->scratch);
        exprs_add(&map.defined, window->results.items[i], planner->scratch);
    }
    map.inputs[0] = relation_make(planner, grouping.draft);
    stage->relation = relation_lookup(planner, rows, relation_make(planner, map), conditions);
}

void window_build(struct binder *binder, struct window *window, struct stage *stage)
{
    window_map(window, stage_mapping(stage));
    if (window->is_whole) {
        build_whole(window, stage);
        return;
    }
    stage->relation = relation_make(
        binder->planner, (struct relation){RELATION_WINDOW,
                                           {stage->relation},
                                           .exprs = window->partition,
                                           .results = window->results,
                                           .windows = window->calls,
                                           .order = binder_sortable(binder, window->order)});
}
