/* Expressions. typing.h chooses the functions; this expands the shorthands of the syntax. */
#include "plan/binder.h"

const struct expr *binder_located(struct binder *binder, const struct expr *result,
                                  struct sql_position position)
{
    if (!result) {
        binder_locate(binder, position);
    }
    return result;
}

const struct expr *binder_call(struct binder *binder, const char *name,
                               const struct expr *const *arguments, size_t count,
                               struct sql_position position)
{
    return binder_located(binder, typing_call(binder->typing, name, arguments, count, binder->err),
                          position);
}

const char *binder_builtin_name(struct binder *binder, const struct sql_path *path,
                                const char *what)
{
    const char *name = fold_name(&path->parts[path->count - 1], binder->arena);

    if (path->count > 1) {
        const char *schema = fold_name(&path->parts[path->count - 2], binder->arena);

        if (strcmp(schema, "pg_catalog") != 0) {
            binder_fail(binder, path->parts[0].position, ERROR_UNSUPPORTED,
                        "%s \"%s.%s\" is not supported", what, schema, name);
            error_hint(binder->err, "Use a built-in %s. Weir has none of the database's own.",
                       what);
            return NULL;
        }
    }
    return name;
}

const struct expr *bind_condition(struct binder *binder, const struct sql_expr *syntax,
                                  const char *construct)
{
    const struct expr *expr = bind_expr(binder, syntax);

    if (!expr) {
        return NULL;
    }
    return binder_located(binder, typing_condition(binder->typing, expr, construct, binder->err),
                          syntax->position);
}

/* Weir has no such type. Its functions take a path's text. */
static bool is_cast_to_path(struct binder *binder, const struct sql_expr *syntax)
{
    return syntax->kind == SQL_CAST && !syntax->type->is_array &&
           strcmp(cast_column_name(syntax->type, binder->arena), "jsonpath") == 0;
}

const struct expr **bind_arguments(struct binder *binder, const struct sql_expr *syntax,
                                   const char *construct)
{
    const struct sql_exprs *list = &syntax->arguments;
    const struct expr **arguments = arena_alloc(binder->arena, list->count + 1, sizeof *arguments);

    for (size_t i = 0; i < list->count; i++) {
        const struct sql_expr *item = list->items[i];

        if (i == 1 && arguments[0]->type->id == TYPE_JSONB && is_cast_to_path(binder, item)) {
            item = item->arguments.items[0];
        }
        arguments[i] =
            construct ? bind_condition(binder, item, construct) : bind_expr(binder, item);
        if (!arguments[i]) {
            return NULL;
        }
    }
    return arguments;
}

static const struct expr *call_with(struct binder *binder, const char *name,
                                    const struct sql_expr *syntax, const char *construct)
{
    const struct expr **arguments = bind_arguments(binder, syntax, construct);

    return arguments
               ? binder_call(binder, name, arguments, syntax->arguments.count, syntax->position)
               : NULL;
}

static const struct expr *bind_operator(struct binder *binder, const struct sql_expr *syntax)
{
    if (is_row_operator(binder, syntax)) {
        return bind_row_operator(binder, syntax);
    }
    if (strcmp(syntax->text, "is unknown") == 0) {
        return call_with(binder, "is null", syntax, "IS UNKNOWN");
    }
    if (strcmp(syntax->text, "is not unknown") == 0) {
        return call_with(binder, "is not null", syntax, "IS NOT UNKNOWN");
    }
    return call_with(binder, syntax->text, syntax, NULL);
}

static const struct expr *bind_quantified(struct binder *binder, const struct sql_expr *syntax)
{
    if (syntax->arguments.items[1]->kind == SQL_QUERY_ROWS) {
        return bind_subquery(binder, syntax);
    }
    return call_with(
        binder,
        arena_printf(binder->arena, "%s %s", syntax->text, syntax->kind == SQL_ANY ? "any" : "all"),
        syntax, NULL);
}

static const struct expr *bind_logical(struct binder *binder, const struct sql_expr *syntax)
{
    bool is_and = syntax->kind == SQL_AND;
    const struct expr **arguments = bind_arguments(binder, syntax, is_and ? "AND" : "OR");

    return arguments ? expr_compound(binder->arena, is_and ? EXPR_AND : EXPR_OR,
                                     type_simple(TYPE_BOOLEAN), arguments, syntax->arguments.count)
                     : NULL;
}

static const struct expr *compare(struct binder *binder, const char *name, const struct expr *left,
                                  const struct expr *right, struct sql_position position)
{
    const struct expr *operands[] = {left, right};

    return binder_call(binder, name, operands, 2, position);
}

static const struct expr *bind_between(struct binder *binder, const struct sql_expr *syntax)
{
    const struct expr **operands = bind_arguments(binder, syntax, NULL);
    const struct type *boolean = type_simple(TYPE_BOOLEAN);
    const struct expr *ranges[2] = {0};

    if (!operands) {
        return NULL;
    }
    for (size_t i = 0; i < (syntax->symmetric ? 2 : 1); i++) {
        const struct expr *bounds[2] = {0};

        bounds[0] = compare(binder, ">=", operands[0], operands[1 + i], syntax->position);
        if (bounds[0]) {
            bounds[1] = compare(binder, "<=", operands[0], operands[2 - i], syntax->position);
        }
        if (!bounds[1]) {
            return NULL;
        }
        ranges[i] = expr_compound(binder->arena, EXPR_AND, boolean, bounds, 2);
    }
    return ranges[1] ? expr_compound(binder->arena, EXPR_OR, boolean, ranges, 2) : ranges[0];
}

static const struct expr *bind_when(struct binder *binder, const struct expr *operand,
                                    const struct sql_expr *syntax)
{
    if (!operand) {
        return bind_condition(binder, syntax, "CASE/WHEN");
    }
    const struct expr *value = bind_expr(binder, syntax);

    return value ? compare(binder, "=", operand, value, syntax->position) : NULL;
}

static const struct expr *bind_case(struct binder *binder, const struct sql_expr *syntax)
{
    bool is_simple = syntax->kind == SQL_SIMPLE_CASE;
    const struct sql_expr *const *items = syntax->arguments.items + is_simple;
    size_t count = syntax->arguments.count - is_simple;
    size_t branches = count / 2;
    const struct expr **arguments = arena_alloc(binder->arena, count, sizeof *arguments);
    /* The ELSE result is first, where PostgreSQL puts it to choose the type. */
    const struct expr **results = arena_alloc(binder->arena, branches + 1, sizeof *results);
    const struct expr *operand = NULL;

    if (is_simple) {
        operand = bind_expr(binder, syntax->arguments.items[0]);
        if (!operand) {
            return NULL;
        }
        operand = typing_settle(binder->typing, operand);
    }
    for (size_t i = 0; i < branches; i++) {
        arguments[2 * i] = bind_when(binder, operand, items[2 * i]);
        results[i + 1] = arguments[2 * i] ? bind_expr(binder, items[2 * i + 1]) : NULL;
        if (!results[i + 1]) {
            return NULL;
        }
    }
    results[0] = bind_expr(binder, items[count - 1]);
    if (!results[0]) {
        return NULL;
    }
    if (!typing_unify(binder->typing, results, branches + 1, "CASE", binder->err)) {
        return binder_located(binder, NULL, syntax->position);
    }
    for (size_t i = 0; i < branches; i++) {
        arguments[2 * i + 1] = results[i + 1];
    }
    arguments[count - 1] = results[0];
    return expr_compound(binder->arena, EXPR_CASE, results[0]->type, arguments, count);
}

static const struct expr *bind_field(struct binder *binder, const struct sql_expr *syntax)
{
    if (!syntax->field->text) {
        binder_fail(binder, syntax->position, ERROR_UNSUPPORTED, "(value).* is not supported here");
        error_hint(binder->err, "Make it an item of the select list, or name the fields.");
        return NULL;
    }
    const struct sql_path *table = binder_whole_row_name(binder, syntax->arguments.items[0]);

    if (table) {
        return bind_column(binder, &(struct sql_column){*table, *syntax->field});
    }
    const struct expr *operands[] = {
        bind_expr(binder, syntax->arguments.items[0]),
        expr_constant(binder->arena, value_bytes(slice_of(fold_name(syntax->field, binder->arena))),
                      type_simple(TYPE_UNKNOWN))};

    return operands[0] ? binder_call(binder, "field", operands, 2, syntax->position) : NULL;
}

static const struct expr *bind_name(struct binder *binder, const struct sql_expr *syntax)
{
    const struct sql_path *table = binder_whole_row_name(binder, syntax);

    return table ? bind_whole_row(binder, table) : bind_column(binder, syntax->column);
}

static const struct expr *bind_collate(struct binder *binder, const struct sql_expr *syntax)
{
    const struct expr *value = bind_expr(binder, syntax->arguments.items[0]);
    const char *name = value ? binder_builtin_name(binder, syntax->collation, "collation") : NULL;

    if (!name) {
        return NULL;
    }
    return binder_located(binder, typing_collate(binder->typing, value, name, binder->err),
                          syntax->position);
}

const struct expr *bind_expr(struct binder *binder, const struct sql_expr *syntax)
{
    struct arena *arena = binder->arena;

    switch (syntax->kind) {
    case SQL_NULL:
        return expr_constant(arena, (struct value){0}, type_simple(TYPE_UNKNOWN));
    case SQL_BOOLEAN:
        return expr_constant(arena, value_integer(syntax->boolean), type_simple(TYPE_BOOLEAN));
    case SQL_NUMBER:
        return binder_located(
            binder,
            typing_number(binder->typing, slice_of(arena_string(arena, syntax->text)), binder->err),
            syntax->position);
    case SQL_STRING:
        /* A copy, since the plan may outlive the statement. */
        return expr_constant(arena, value_bytes(arena_copy(arena, slice_of(syntax->text))),
                             type_simple(TYPE_UNKNOWN));
    case SQL_COLUMN:
    case SQL_STAR:
        return bind_name(binder, syntax);
    case SQL_OPERATOR:
        return bind_operator(binder, syntax);
    case SQL_ANY:
    case SQL_ALL:
        return bind_quantified(binder, syntax);
    case SQL_FUNCTION:
        return bind_function(binder, syntax);
    case SQL_AND:
    case SQL_OR:
        return bind_logical(binder, syntax);
    case SQL_BETWEEN:
        return bind_between(binder, syntax);
    case SQL_CASE:
    case SQL_SIMPLE_CASE:
        return bind_case(binder, syntax);
    case SQL_CAST:
    case SQL_LITERAL:
        return bind_cast(binder, syntax);
    case SQL_COLLATE:
        return bind_collate(binder, syntax);
    case SQL_ARRAY:
        return call_with(binder, "array", syntax, NULL);
    case SQL_SUBSCRIPT:
        return call_with(binder, "subscript", syntax, NULL);
    case SQL_SLICE:
        return call_with(binder, "slice", syntax, NULL);
    case SQL_FIELD:
        return bind_field(binder, syntax);
    case SQL_ROW:
        return bind_row(binder, syntax);
    case SQL_SUBQUERY:
    case SQL_EXISTS:
    case SQL_ARRAY_QUERY:
        return bind_subquery(binder, syntax);
    default: /* SQL_NAMED. The rest are of GROUP BY, or of ksqlDB's grammar. */
        break;
    }
    binder_fail(binder, syntax->position, ERROR_UNSUPPORTED,
                "named arguments are not supported for this function");
    error_hint(binder->err, "Give the arguments in order.");
    return NULL;
}
