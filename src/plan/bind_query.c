/* Whole queries: WITH, VALUES, set operations, ORDER BY and LIMIT. */
#include "plan/binder.h"

enum {
    /* In nodes. A smaller output of a subquery is computed where it is used, as in PostgreSQL. */
    LARGEST_INLINE_OUTPUT = 200,
    LARGEST_INLINE_CLOCK_OUTPUT = 2000,
};

struct common_table {
    const struct sql_common_table *syntax;
    struct common_table *outer;
    struct context context; /* Where it is defined. */
    bool is_bound;
    bool is_binding;
    bool is_correlated; /* Then each use binds it anew. */
    size_t uses;
    struct ids read; /* The columns of its relation that its outputs and order read. */
    struct bound_query query;
};

void bound_query_add(struct bound_query *query, const char *name, const struct expr *expr,
                     struct arena *arena)
{
    query->names = arena_extend(arena, query->names, query->outputs.count, sizeof *query->names);
    query->names[query->outputs.count] = name;
    exprs_add(&query->outputs, expr, arena);
}

static const struct expr *finish_output(void *context, const struct expr *expr)
{
    struct stage *stage = context;

    expr = stage_expand(stage, expr);
    size_t limit = expr_reads_clock(expr) ? LARGEST_INLINE_CLOCK_OUTPUT : LARGEST_INLINE_OUTPUT;

    if (expr_size(expr, limit) < limit) {
        return expr;
    }
    bool keeps_clock = stage->keeps_clock;

    stage->keeps_clock = false;
    expr = stage_expand(stage, expr);
    stage->keeps_clock = keeps_clock;
    return relation_extend(stage->planner, &stage->relation, expr);
}

struct mapping finishing_mapping(struct stage *stage)
{
    return (struct mapping){finish_output, stage, stage->planner->scratch};
}

void bound_query_finish(struct binder *binder, struct bound_query *query)
{
    struct stage stage = {binder->planner, query->relation, .keeps_clock = true};
    struct mapping mapping = finishing_mapping(&stage);

    query->outputs = exprs_mapped(query->outputs, mapping);
    query->order = ordering_mapped(query->order, mapping);
    query->relation = stage.relation;
}

bool bound_query_rename(struct binder *binder, struct bound_query *query, const char *table,
                        const struct sql_names *names)
{
    if (names->count > query->outputs.count) {
        binder_fail(binder, names->items[query->outputs.count].position, ERROR_INVALID,
                    "table \"%s\" has %zu columns but %zu aliases", table, query->outputs.count,
                    names->count);
        error_hint(binder->err, "Give at most one name for each column.");
        return false;
    }
    for (size_t i = 0; i < names->count; i++) {
        query->names[i] = fold_name(&names->items[i], binder->arena);
    }
    return true;
}

bool binder_require_equality(struct binder *binder, const struct expr *expr,
                             struct sql_position position)
{
    if (!typing_require_equality(expr->type, binder->err)) {
        binder_locate(binder, position);
        return false;
    }
    return true;
}

static const struct expr *make_sortable(void *context, const struct expr *expr)
{
    const struct binder *binder = context;
    struct error ignored;
    const struct expr *sortable = typing_sortable(binder->typing, expr, &ignored);

    return sortable ? sortable : expr;
}

struct ordering binder_sortable(struct binder *binder, struct ordering order)
{
    return ordering_mapped(order, (struct mapping){make_sortable, binder, binder->arena});
}

static bool bind_definition(struct binder *binder, struct common_table *table,
                            struct bound_query *out)
{
    struct context here = binder->at;

    binder->at.scope = table->context.scope;
    binder->at.common_tables = table->context.common_tables;
    table->is_binding = true;
    bool is_bound = bind_settled_query(binder, table->syntax->query, out) &&
                    bound_query_rename(binder, out, fold_name(&table->syntax->name, binder->arena),
                                       &table->syntax->columns);

    table->is_binding = false;
    binder->at = here;
    if (is_bound) {
        bound_query_finish(binder, out);
    }
    return is_bound && !binder->planner->failed;
}

static bool prepare_common_table(struct binder *binder, struct common_table *table)
{
    struct planner *planner = binder->planner;
    struct bound_query *query = &table->query;
    struct exprs read = {0};

    if (table->is_bound) {
        return true;
    }
    if (!bind_definition(binder, table, query)) {
        return false;
    }
    table->is_bound = true;
    table->is_correlated = ids_next(query->relation->parameters, 0) != NO_INDEX;
    exprs_add_all(&read, &query->outputs, planner->scratch);
    ordering_mapped(query->order, mapping_into_list(planner, &read));
    for (size_t i = 0; i < read.count; i++) {
        table->is_correlated |= expr_reads_any(read.items[i], planner->parameters);
        expr_add_columns(read.items[i], &table->read, planner->scratch);
    }
    query->relation = relation_shared(planner, query->relation);
    return true;
}

bool bind_common_table(struct binder *binder, const struct sql_name *name, bool *is_found,
                       struct bound_query *out)
{
    const char *wanted = fold_name(name, binder->arena);
    struct common_table *table = binder->at.common_tables;
    struct substitution renaming = {0};

    while (table &&
           strcmp(fold_name(&table->syntax->name, binder->planner->scratch), wanted) != 0) {
        table = table->outer;
    }
    *is_found = table != NULL;
    if (!table) {
        return true;
    }
    if (table->is_binding) {
        binder_fail(binder, name->position, ERROR_UNSUPPORTED,
                    "recursive queries are not supported");
        error_cause(binder->err, "\"%s\" is defined in terms of itself.", wanted);
        error_hint(binder->err,
                   "Write a join for each level, or store each row's path in its table.");
        return false;
    }
    if (!prepare_common_table(binder, table)) {
        return false;
    }
    if (table->is_correlated) {
        return bind_definition(binder, table, out);
    }
    *out = table->query;
    if (table->uses++) {
        out->relation =
            relation_renamed_part(binder->planner, out->relation, table->read, &renaming);
    }
    struct mapping mapping = mapping_of_substitution(binder->planner, &renaming);

    out->outputs = exprs_mapped(out->outputs, mapping);
    out->order = ordering_mapped(out->order, mapping);
    return true;
}

/* Each sees those before it, and under RECURSIVE all of them. */
static bool declare_common_tables(struct binder *binder, const struct sql_query *syntax)
{
    size_t count = syntax->common_table_count;
    struct common_table *tables = arena_alloc(binder->planner->scratch, count, sizeof *tables);

    for (size_t i = 0; i < count; i++) {
        const struct sql_name *name = &syntax->common_tables[i].name;
        const char *folded = fold_name(name, binder->arena);

        for (size_t j = 0; j < i; j++) {
            if (strcmp(folded, fold_name(&tables[j].syntax->name, binder->planner->scratch)) == 0) {
                binder_fail(binder, name->position, ERROR_INVALID,
                            "WITH names \"%s\" more than once", folded);
                error_hint(binder->err, "Give each query a name of its own.");
                return false;
            }
        }
        tables[i] = (struct common_table){&syntax->common_tables[i], binder->at.common_tables,
                                          .context = binder->at};
        binder->at.common_tables = &tables[i];
    }
    for (size_t i = 0; syntax->is_recursive && i < count; i++) {
        tables[i].context.common_tables = binder->at.common_tables;
    }
    for (size_t i = 0; i < count; i++) {
        if (!prepare_common_table(binder, &tables[i])) {
            return false;
        }
    }
    return true;
}

static const struct expr *integer_constant(struct binder *binder, size_t number)
{
    return expr_constant(binder->arena, value_integer((int64_t)number), type_simple(TYPE_BIGINT));
}

/* The value in row `number`, for the rows from `first` up to `end`. */
static const struct expr *choose_row(struct binder *binder, const struct expr *number,
                                     const struct expr *const *values, size_t first, size_t end)
{
    size_t middle = (first + end) / 2;

    if (middle == first) {
        return values[first];
    }
    return expr_if(expr_compare("<=", number, integer_constant(binder, middle), binder->arena),
                   choose_row(binder, number, values, first, middle),
                   choose_row(binder, number, values, middle, end), binder->arena);
}

/* Binds the rows of VALUES into a list for each column. */
static struct exprs *bind_value_columns(struct binder *binder, const struct sql_exprs *rows)
{
    size_t width = rows->items[0]->arguments.count;
    struct exprs *columns = arena_alloc(binder->planner->scratch, width, sizeof *columns);

    for (size_t i = 0; i < rows->count; i++) {
        if (rows->items[i]->arguments.count != width) {
            binder_fail(binder, rows->items[i]->position, ERROR_INVALID,
                        "the rows of VALUES differ in length");
            error_hint(binder->err, "Give each as many values as the first, which has %zu.", width);
            return NULL;
        }
        const struct expr **values = bind_arguments(binder, rows->items[i], NULL);

        if (!values) {
            return NULL;
        }
        for (size_t j = 0; j < width; j++) {
            exprs_add(&columns[j], values[j], binder->planner->scratch);
        }
    }
    for (size_t j = 0; j < width; j++) {
        if (!typing_unify(binder->typing, columns[j].items, rows->count, "VALUES", binder->err)) {
            binder_locate(binder, rows->items[0]->arguments.items[j]->position);
            return NULL;
        }
    }
    return columns;
}

/* The rows are numbered by unnesting an array, and each column picks its value by that number. */
static bool bind_values(struct binder *binder, const struct sql_query *syntax,
                        struct bound_query *out)
{
    struct planner *planner = binder->planner;
    const struct exprs *columns = bind_value_columns(binder, &syntax->rows);
    size_t count = syntax->rows.count;
    struct order_key *order = arena_alloc(planner->scratch, 1, sizeof *order);

    if (!columns) {
        return false;
    }
    out->relation = relation_unit(planner);
    if (count > 1) {
        struct relation unnest = {RELATION_UNNEST, .inputs = {out->relation}};
        struct exprs numbers = {0};

        for (size_t i = 1; i <= count; i++) {
            exprs_add(&numbers, integer_constant(binder, i), planner->scratch);
        }
        const struct expr *array =
            binder_call(binder, "array", numbers.items, count, syntax->position);

        if (!array) {
            return false;
        }
        order->expr = planner_column(planner, type_simple(TYPE_BIGINT));
        exprs_add(&unnest.exprs, array, planner->scratch);
        exprs_add(&unnest.defined, order->expr, planner->scratch);
        out->relation = relation_make(planner, unnest);
        out->order = (struct ordering){order, 1};
    }
    for (size_t j = 0; j < syntax->rows.items[0]->arguments.count; j++) {
        bound_query_add(out, arena_printf(binder->arena, "column%zu", j + 1),
                        choose_row(binder, order->expr, columns[j].items, 0, count), binder->arena);
    }
    return true;
}

static bool unify_sides(struct binder *binder, const struct sql_query *syntax,
                        struct bound_query sides[2])
{
    const char *name = syntax->kind == SQL_UNION    ? "UNION"
                       : syntax->kind == SQL_EXCEPT ? "EXCEPT"
                                                    : "INTERSECT";

    if (sides[0].outputs.count != sides[1].outputs.count) {
        binder_fail(binder, syntax->position, ERROR_INVALID,
                    "the sides of %s have %zu and %zu columns", name, sides[0].outputs.count,
                    sides[1].outputs.count);
        error_hint(binder->err, "Select as many on each side, with NULL for any that one lacks.");
        return false;
    }
    for (size_t i = 0; i < sides[0].outputs.count; i++) {
        const struct expr *pair[] = {sides[0].outputs.items[i], sides[1].outputs.items[i]};

        if (!typing_unify(binder->typing, pair, 2, name, binder->err)) {
            binder_locate(binder, syntax->position);
            return false;
        }
        if ((syntax->kind != SQL_UNION || !syntax->keeps_duplicates) &&
            !binder_require_equality(binder, pair[0], syntax->position)) {
            return false;
        }
        sides[0].outputs.items[i] = pair[0];
        sides[1].outputs.items[i] = pair[1];
    }
    return true;
}

/* Has the sides' columns, and then whether the row is from the left. */
static const struct relation *unite(struct binder *binder, const struct bound_query sides[2])
{
    struct planner *planner = binder->planner;
    struct relation both = {.kind = RELATION_UNION};

    for (size_t side = 0; side < 2; side++) {
        struct stage stage = {planner, .relation = sides[side].relation};
        struct exprs *exprs = side ? &both.right_exprs : &both.exprs;

        *exprs = exprs_mapped(sides[side].outputs, stage_mapping(&stage));
        exprs_add(exprs, expr_boolean(side == 0, binder->arena), planner->scratch);
        both.inputs[side] = stage.relation;
    }
    for (size_t i = 0; i < both.exprs.count; i++) {
        exprs_add(&both.defined, planner_column(planner, both.exprs.items[i]->type),
                  planner->scratch);
    }
    return relation_make(planner, both);
}

static bool repeat_rows(struct binder *binder, const struct expr *copies, struct bound_query *query)
{
    struct planner *planner = binder->planner;
    const struct expr *limits[] = {integer_constant(binder, 1), copies};
    struct relation unnest = {RELATION_UNNEST, .inputs = {query->relation}};
    struct set_call series;

    if (!copies ||
        !typing_set_call(binder->typing, "generate_series", limits, 2, &series, binder->err)) {
        binder_locate(binder, planner->position);
        return false;
    }
    exprs_add(&unnest.exprs, series.arrays[0], planner->scratch);
    exprs_add(&unnest.defined, planner_column(planner, copies->type), planner->scratch);
    query->relation = relation_make(planner, unnest);
    return true;
}

/* Groups equal rows, and counts those of each side for INTERSECT and EXCEPT. */
static bool compare_sides(struct binder *binder, const struct sql_query *syntax,
                          struct bound_query *query)
{
    struct planner *planner = binder->planner;
    struct grouping grouping = grouping_start(query->relation);
    const struct expr *is_left = query->relation->defined.items[query->outputs.count];
    const struct expr *zero = integer_constant(binder, 0);
    const struct expr *counts[2] = {0};

    for (size_t i = 0; i < query->outputs.count; i++) {
        query->outputs.items[i] = grouping_add_key(planner, &grouping, query->outputs.items[i]);
    }
    for (size_t side = 0; side < 2; side++) {
        struct aggregate_call call = {&aggregate_count, zero->type,
                                      .filter =
                                          side ? expr_negated(is_left, binder->arena) : is_left};

        counts[side] = grouping_add_call(planner, &grouping, &call);
    }
    query->relation = relation_make(planner, grouping.draft);
    if (syntax->kind == SQL_UNION) {
        return true;
    }
    bool is_except = syntax->kind == SQL_EXCEPT;

    if (syntax->keeps_duplicates) {
        return repeat_rows(
            binder, binder_call(binder, is_except ? "-" : "least", counts, 2, syntax->position),
            query);
    }
    query->relation = relation_where(
        planner, query->relation,
        expr_logical(EXPR_AND, expr_compare(">", counts[0], zero, binder->arena),
                     expr_compare(is_except ? "=" : ">", counts[1], zero, binder->arena),
                     binder->arena));
    return true;
}

static bool bind_set_operation(struct binder *binder, const struct sql_query *syntax,
                               struct bound_query *out)
{
    struct bound_query sides[2] = {0};

    if (!bind_query(binder, syntax->sides[0], &sides[0]) ||
        !bind_query(binder, syntax->sides[1], &sides[1]) || !unify_sides(binder, syntax, sides)) {
        return false;
    }
    out->relation = unite(binder, sides);
    if (binder->planner->failed) {
        return false;
    }
    for (size_t i = 0; i < sides[0].outputs.count; i++) {
        bound_query_add(out, sides[0].names[i], out->relation->defined.items[i], binder->arena);
    }
    return (syntax->kind == SQL_UNION && syntax->keeps_duplicates) ||
           compare_sides(binder, syntax, out);
}

/* The ORDER BY of VALUES or of a set operation, which sees only the outputs. */
static bool order_outputs(struct binder *binder, const struct sql_query *syntax,
                          struct bound_query *query)
{
    struct field *items =
        arena_alloc(binder->planner->scratch, query->outputs.count, sizeof *items);
    struct scope scope = {.outer = binder->at.scope, .boundary = binder->at.boundary};

    for (size_t i = 0; i < query->outputs.count; i++) {
        items[i] = (struct field){query->names[i], .expr = query->outputs.items[i]};
        fields_add(&scope.fields, &items[i], binder->planner->scratch);
    }
    binder->at.scope = &scope;
    bool is_bound = !syntax->order.count || bind_sorts(binder, syntax->order, query, &query->order);

    binder->at.scope = scope.outer;
    return is_bound;
}

const struct expr *bind_count(struct binder *binder, const struct sql_expr *syntax,
                              const char *what)
{
    const struct expr *count = bind_expr(binder, syntax);

    if (count) {
        count = binder_located(
            binder, typing_cast(binder->typing, count, type_simple(TYPE_BIGINT), binder->err),
            syntax->position);
    }
    if (count && count->kind != EXPR_CONSTANT) {
        binder_fail(binder, syntax->position, ERROR_UNSUPPORTED, "%s must be a constant", what);
        error_hint(binder->err, "Write a number, or compare row_number() with the value.");
        return NULL;
    }
    return count;
}

static bool bind_limit(struct binder *binder, const struct sql_expr *syntax, const char *clause,
                       int64_t *out)
{
    const struct expr *count = syntax ? bind_count(binder, syntax, clause) : NULL;

    if (!count || value_is_null(&count->constant)) {
        return !syntax || count;
    }
    *out = count->constant.integer;
    if (*out < 0) {
        binder_fail(binder, syntax->position, ERROR_INVALID, "%s must not be negative", clause);
        error_hint(binder->err, "Give a number of rows.");
    }
    return *out >= 0;
}

bool bind_limits(struct binder *binder, const struct sql_query *syntax, struct bound_query *query)
{
    struct stage stage = {binder->planner, .relation = query->relation};
    struct relation top = {RELATION_TOP, .limit = PLAN_NO_LIMIT, .with_ties = syntax->with_ties};

    if (!bind_limit(binder, syntax->offset, "OFFSET", &top.offset) ||
        !bind_limit(binder, syntax->limit, "LIMIT", &top.limit)) {
        return false;
    }
    bool has_one_row = query->relation->kind == RELATION_UNIT || relation_is_total(query->relation);

    if (top.offset == 0 && (top.limit == PLAN_NO_LIMIT || (has_one_row && top.limit > 0))) {
        return true;
    }
    if (top.limit == 0) {
        query->relation =
            relation_where(binder->planner, query->relation, expr_boolean(false, binder->arena));
        return true;
    }
    struct ordering expanded = ordering_mapped(query->order, stage_mapping(&stage));

    for (size_t i = 0; i < expanded.count; i++) {
        for (size_t j = 0; j < query->outputs.count; j++) {
            if (expr_equal(query->outputs.items[j], query->order.keys[i].expr)) {
                query->outputs.items[j] = expanded.keys[i].expr;
            }
        }
    }
    query->order = expanded;
    top.order = binder_sortable(binder, expanded);
    top.inputs[0] = stage.relation;
    query->relation = relation_make(binder->planner, top);
    return true;
}

static bool bind_body(struct binder *binder, const struct sql_query *syntax,
                      struct bound_query *out)
{
    if (syntax->kind == SQL_SELECT_QUERY) {
        return bind_select(binder, syntax, out);
    }
    bool is_bound = syntax->kind == SQL_VALUES_QUERY ? bind_values(binder, syntax, out)
                                                     : bind_set_operation(binder, syntax, out);

    return is_bound && order_outputs(binder, syntax, out);
}

bool bind_query(struct binder *binder, const struct sql_query *syntax, struct bound_query *out)
{
    static const char place[] = "VALUES, LIMIT, or the ORDER BY of a set operation";
    struct context outside = binder->at;
    struct level level = {.no_aggregates_in = place, .no_windows_in = place, .no_sets_in = place};

    *out = (struct bound_query){0};
    binder->at.level = &level;
    bool is_bound = declare_common_tables(binder, syntax) && bind_body(binder, syntax, out) &&
                    bind_limits(binder, syntax, out);

    binder->at = outside;
    return is_bound && !binder->planner->failed;
}

bool bind_settled_query(struct binder *binder, const struct sql_query *syntax,
                        struct bound_query *out)
{
    if (!bind_query(binder, syntax, out)) {
        return false;
    }
    for (size_t i = 0; i < out->outputs.count; i++) {
        out->outputs.items[i] = typing_settle(binder->typing, out->outputs.items[i]);
    }
    return true;
}
