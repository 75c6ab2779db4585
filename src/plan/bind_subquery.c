/* Subqueries in expressions, and comparisons of rows. */
#include "plan/binder.h"

struct known_subquery {
    enum sql_expr_kind kind;
    uint64_t digest;
    const struct scope *scope;
    const struct expr *call;
};

/* The fields of a row that is written out, or else the one value. */
static bool bind_fields(struct binder *binder, const struct sql_expr *syntax,
                        struct bound_query *out)
{
    bool is_row = syntax->kind == SQL_ROW;

    for (size_t i = 0; i < (is_row ? syntax->arguments.count : 1); i++) {
        const struct sql_expr *item = is_row ? syntax->arguments.items[i] : syntax;
        const struct expr *value = item->kind == SQL_STAR ? NULL : bind_expr(binder, item);

        if (item->kind == SQL_STAR ? !bind_star(binder, item, out) : !value) {
            return false;
        }
        if (value) {
            bound_query_add(out, NULL, value, binder->arena);
        }
    }
    return true;
}

const struct expr *bind_row(struct binder *binder, const struct sql_expr *syntax)
{
    struct bound_query row = {0};

    if (!bind_fields(binder, syntax, &row)) {
        return NULL;
    }
    for (size_t i = 0; i < row.outputs.count; i++) {
        row.names[i] = arena_printf(binder->arena, "f%zu", i + 1);
        row.outputs.items[i] = typing_settle(binder->typing, row.outputs.items[i]);
    }
    return binder_located(
        binder,
        typing_record(binder->typing, row.names, row.outputs.items, row.outputs.count, binder->err),
        syntax->position);
}

static const struct expr *junction(struct binder *binder, enum expr_kind kind, struct exprs parts)
{
    return parts.count == 1 ? parts.items[0]
                            : expr_compound(binder->arena, kind, type_simple(TYPE_BOOLEAN),
                                            parts.items, parts.count);
}

static const struct expr *compare_pair(struct binder *binder, const char *name,
                                       const struct exprs rows[2], size_t index,
                                       struct sql_position position)
{
    const struct expr *operands[] = {rows[0].items[index], rows[1].items[index]};
    const struct expr *result = binder_call(binder, name, operands, 2, position);

    return result
               ? binder_located(binder, typing_condition(binder->typing, result, name, binder->err),
                                position)
               : NULL;
}

/* The first pair that is not equal decides, also if it has a NULL. */
static const struct expr *order_rows(struct binder *binder, const char *name,
                                     const struct exprs rows[2], struct sql_position position)
{
    struct exprs branches = {0};

    for (size_t i = 0; i < rows[0].count; i++) {
        const struct expr *equal = compare_pair(binder, "=", rows, i, position);
        const struct expr *result = equal ? compare_pair(binder, name, rows, i, position) : NULL;

        if (!result) {
            return NULL;
        }
        if (i + 1 < rows[0].count) {
            exprs_add(&branches, expr_test("is not true", equal, binder->arena), binder->arena);
        }
        exprs_add(&branches, result, binder->arena);
    }
    return junction(binder, EXPR_CASE, branches);
}

static const struct expr *compare_rows(struct binder *binder, const char *name,
                                       const struct exprs rows[2], struct sql_position position)
{
    bool needs_all = strcmp(name, "=") == 0 || strcmp(name, "is not distinct from") == 0;
    struct exprs parts = {0};

    if (rows[0].count != rows[1].count || rows[0].count == 0) {
        binder_fail(binder, position, ERROR_INVALID, "cannot compare rows of %zu and %zu columns",
                    rows[0].count, rows[1].count);
        error_hint(binder->err, "Give both sides the same number of columns.");
        return NULL;
    }
    if (rows[0].count > 1 && (name[0] == '<' || name[0] == '>') && name[1] != '>') {
        return order_rows(binder, name, rows, position);
    }
    for (size_t i = 0; i < rows[0].count; i++) {
        const struct expr *part = compare_pair(binder, name, rows, i, position);

        if (!part) {
            return NULL;
        }
        exprs_add(&parts, part, binder->arena);
    }
    return junction(binder, needs_all ? EXPR_AND : EXPR_OR, parts);
}

/* Leaves out the parameters that nothing reads any more. */
static const struct expr *make_call(struct binder *binder, enum subquery_kind kind,
                                    const struct relation *relation, const struct expr *value,
                                    const struct substitution *arguments)
{
    struct planner *planner = binder->planner;
    struct ids read = ids_union(relation->parameters, (struct ids){0}, planner->scratch);
    struct substitution used = {0};

    if (kind == SUBQUERY_SCALAR && relation->kind == RELATION_UNIT) {
        return expr_substitute(value, arguments, binder->arena);
    }
    expr_add_columns(value, &read, planner->scratch);
    for (size_t i = 0; i < arguments->from.count; i++) {
        if (ids_has(read, arguments->from.items[i]->column)) {
            substitution_add(&used, arguments->from.items[i], arguments->to.items[i],
                             planner->scratch);
        }
    }
    return subquery_call(
        planner,
        (struct subquery){
            .kind = kind, .relation = relation, .parameters = used.from, .value = value},
        used.to);
}

static bool bind_inside(struct binder *binder, const struct sql_query *syntax,
                        struct boundary *boundary, struct bound_query *out)
{
    boundary_enter(binder, boundary);
    boundary->is_subquery = true;
    bool is_bound = bind_settled_query(binder, syntax, out);

    boundary_leave(binder, boundary);
    return is_bound;
}

static const struct expr *expand_inside(struct binder *binder, struct bound_query *query,
                                        const struct expr *expr, bool keeps_clock)
{
    struct stage stage = {binder->planner, query->relation, .keeps_clock = keeps_clock};

    expr = stage_expand(&stage, expr);
    query->relation = stage.relation;
    return expr;
}

/* `left name (query)`, for its one row or for any of them. */
static const struct expr *bind_compared(struct binder *binder, const struct sql_expr *syntax,
                                        enum subquery_kind kind)
{
    struct bound_query left = {0};
    struct bound_query query;
    struct boundary boundary;

    if (!bind_fields(binder, syntax->arguments.items[0], &left) ||
        !bind_inside(binder, syntax->arguments.items[1]->query, &boundary, &query)) {
        return NULL;
    }
    struct exprs rows[] = {left.outputs, query.outputs};

    for (size_t i = 0; i < rows[0].count; i++) {
        rows[0].items[i] = boundary_pass(binder, &boundary, rows[0].items[i]);
    }
    const struct expr *test = compare_rows(binder, syntax->text, rows, syntax->position);

    if (!test) {
        return NULL;
    }
    bool is_all = syntax->kind == SQL_ALL;

    test = expand_inside(binder, &query, is_all ? expr_negated(test, binder->arena) : test, false);
    test = make_call(binder, kind, query.relation, test, &boundary.arguments);
    return is_all ? expr_test("not", test, binder->arena) : test;
}

/* Makes the query a group of one row, and returns its array. */
static const struct expr *gather_array(struct binder *binder, struct bound_query *query)
{
    struct planner *planner = binder->planner;
    struct stage stage = {planner, .relation = query->relation};
    struct aggregate_request request = {"array_agg", query->outputs.items, 1,
                                        .order = query->order};
    struct aggregate_call call = {0};

    if (!typing_aggregate_call(binder->typing, &request, &call, binder->err)) {
        return NULL;
    }
    call = aggregate_mapped(call, stage_mapping(&stage));
    struct grouping grouping = grouping_start(stage.relation);
    const struct expr *array = grouping_add_call(planner, &grouping, &call);
    const struct expr *empty = typing_cast(
        binder->typing,
        expr_constant(binder->arena, value_bytes(slice_of("{}")), type_simple(TYPE_UNKNOWN)),
        array->type, binder->err);

    query->relation = relation_make(planner, grouping.draft);
    return empty ? expr_logical(EXPR_COALESCE, array, empty, binder->arena) : NULL;
}

static const struct expr *bind_lone(struct binder *binder, const struct sql_expr *syntax)
{
    struct bound_query query;
    struct boundary boundary;

    if (!bind_inside(binder, syntax->query, &boundary, &query)) {
        return NULL;
    }
    if (syntax->kind == SQL_EXISTS) {
        return make_call(binder, SUBQUERY_EXISTS, query.relation, expr_boolean(true, binder->arena),
                         &boundary.arguments);
    }
    if (query.outputs.count != 1) {
        binder_fail(binder, syntax->position, ERROR_INVALID, "the subquery must return one column");
        error_hint(binder->err, "For several, join it with LATERAL.");
        return NULL;
    }
    const struct expr *value =
        syntax->kind == SQL_ARRAY_QUERY
            ? binder_located(binder, gather_array(binder, &query), syntax->position)
            : expand_inside(binder, &query, query.outputs.items[0], true);

    return value ? make_call(binder, SUBQUERY_SCALAR, query.relation, value, &boundary.arguments)
                 : NULL;
}

const struct expr *bind_subquery(struct binder *binder, const struct sql_expr *syntax)
{
    struct level *level = binder->at.level;

    if (syntax->kind == SQL_ANY || syntax->kind == SQL_ALL) {
        const struct expr *test = bind_compared(binder, syntax, SUBQUERY_ANY);

        return binder->planner->failed ? NULL : test;
    }
    struct known_subquery known = {syntax->kind, syntax->query->digest, .scope = binder->at.scope};

    /* The same text is the same value, as GROUP BY and DISTINCT need, and is computed once. */
    for (size_t i = 0; i < level->subquery_count; i++) {
        const struct known_subquery *earlier = &level->subqueries[i];

        if (earlier->kind == known.kind && earlier->digest == known.digest &&
            earlier->scope == known.scope) {
            return earlier->call;
        }
    }
    known.call = bind_lone(binder, syntax);
    if (level->is_past_from) {
        level->subqueries = arena_extend(binder->planner->scratch, level->subqueries,
                                         level->subquery_count, sizeof known);
        level->subqueries[level->subquery_count++] = known;
    }
    return binder->planner->failed ? NULL : known.call;
}

bool is_row_operator(struct binder *binder, const struct sql_expr *syntax)
{
    const struct sql_exprs *operands = &syntax->arguments;
    enum sql_expr_kind first = operands->items[0]->kind;
    enum sql_expr_kind last = operands->items[operands->count - 1]->kind;

    if (strcmp(syntax->text, "is null") == 0 || strcmp(syntax->text, "is not null") == 0) {
        return first == SQL_ROW || binder_whole_row_name(binder, operands->items[0]);
    }
    return first == SQL_ROW && (last == SQL_ROW || last == SQL_SUBQUERY) && operands->count > 1 &&
           (strcmp(syntax->text, "in") == 0 ? last == SQL_ROW
                                            : function_comparison(syntax->text) != NULL);
}

/* A row is null if all its fields are, and not null if none is. */
static const struct expr *test_fields(struct binder *binder, const struct sql_expr *syntax)
{
    const struct sql_expr *operand = syntax->arguments.items[0];
    const struct sql_path *table = binder_whole_row_name(binder, operand);
    struct sql_column column = {0};
    struct sql_expr star = {SQL_STAR, operand->position, .column = &column};
    struct bound_query row = {0};
    struct exprs tests = {0};

    if (table) {
        column.table = *table;
    }
    if (!bind_fields(binder, table ? &star : operand, &row)) {
        return NULL;
    }
    for (size_t i = 0; i < row.outputs.count; i++) {
        exprs_add(&tests, expr_test(syntax->text, row.outputs.items[i], binder->arena),
                  binder->arena);
    }
    return tests.count ? junction(binder, EXPR_AND, tests) : expr_boolean(true, binder->arena);
}

const struct expr *bind_row_operator(struct binder *binder, const struct sql_expr *syntax)
{
    const struct sql_exprs *operands = &syntax->arguments;
    const char *name = strcmp(syntax->text, "in") == 0 ? "=" : syntax->text;
    struct bound_query left = {0};
    struct exprs tests = {0};

    if (operands->count == 1) {
        return test_fields(binder, syntax);
    }
    if (operands->items[operands->count - 1]->kind == SQL_SUBQUERY) {
        return bind_compared(binder, syntax, SUBQUERY_SCALAR);
    }
    if (!bind_fields(binder, operands->items[0], &left)) {
        return NULL;
    }
    for (size_t i = 1; i < operands->count; i++) {
        struct bound_query right = {0};
        const struct expr *test =
            bind_fields(binder, operands->items[i], &right)
                ? compare_rows(binder, name, (struct exprs[]){left.outputs, right.outputs},
                               syntax->position)
                : NULL;

        if (!test) {
            return NULL;
        }
        exprs_add(&tests, test, binder->arena);
    }
    return junction(binder, EXPR_OR, tests);
}
