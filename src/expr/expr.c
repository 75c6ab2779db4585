#include "expr/expr.h"

#include "data/json_text.h"
#include "expr/function.h"

enum {
    STACKED_ARGUMENTS = 4
};

static struct expr *new_expr(struct arena *arena, enum expr_kind kind, const struct type *type,
                             const struct expr *const *arguments, size_t count)
{
    struct expr *expr = arena_alloc(arena, 1, sizeof *expr);

    expr->kind = kind;
    expr->type = type;
    expr->argument_count = count;
    if (count) {
        expr->arguments = memcpy(arena_alloc(arena, count, sizeof *arguments), arguments,
                                 count * sizeof *arguments);
    }
    return expr;
}

const struct expr *expr_column(struct arena *arena, size_t column, const struct type *type)
{
    struct expr *expr = new_expr(arena, EXPR_COLUMN, type, NULL, 0);

    expr->column = column;
    return expr;
}

const struct expr *expr_constant(struct arena *arena, struct value value, const struct type *type)
{
    struct expr *expr = new_expr(arena, EXPR_CONSTANT, type, NULL, 0);

    expr->constant = value_copy(&value, arena);
    return expr;
}

const struct expr *expr_compound(struct arena *arena, enum expr_kind kind, const struct type *type,
                                 const struct expr *const *arguments, size_t count)
{
    return new_expr(arena, kind, type, arguments, count);
}

const struct expr *expr_call(struct arena *arena, const struct function *function,
                             const struct type *type, const struct expr *const *arguments,
                             size_t count)
{
    struct expr *expr = new_expr(arena, EXPR_CALL, type, arguments, count);

    expr->function = function;
    return expr;
}

bool call_return_buffer(const struct call *call, struct buffer *buffer, struct value *out)
{
    bool fits = buffer->length <= VALUE_MAX_LENGTH;

    if (fits) {
        *out = value_bytes(arena_copy(call->arena, buffer_slice(buffer)));
    }
    buffer_free(buffer);
    return fits || call_fail(call, "a computed value is longer than 1 GB");
}

static bool eval_call(const struct expr *expr, const struct value *row, struct arena *arena,
                      struct value *out, struct error *err)
{
    struct value stacked[STACKED_ARGUMENTS];
    size_t count = expr->argument_count;
    struct value *values =
        count <= STACKED_ARGUMENTS ? stacked : arena_alloc(arena, count, sizeof *values);
    bool has_null = false;

    for (size_t i = 0; i < count; i++) {
        const struct expr *argument = expr->arguments[i];

        if (argument->kind == EXPR_COLUMN) {
            values[i] = row[argument->column];
        } else if (argument->kind == EXPR_CONSTANT) {
            values[i] = argument->constant;
        } else if (!expr_eval(argument, row, arena, &values[i], err)) {
            if (!expr->function->forgives) {
                return false;
            }
            values[i] = (struct value){0};
        }
        has_null = has_null || value_is_null(&values[i]);
    }
    *out = (struct value){0};
    if (has_null && !expr->function->accepts_null) {
        return true;
    }
    return expr->function->eval(&(struct call){expr, values, arena, err}, out);
}

/* One true argument decides an OR, and one false argument an AND. */
static bool eval_junction(const struct expr *expr, const struct value *row, struct arena *arena,
                          struct value *out, struct error *err)
{
    bool decisive = expr->kind == EXPR_OR;
    bool has_null = false;

    for (size_t i = 0; i < expr->argument_count; i++) {
        struct value value;

        if (!expr_eval(expr->arguments[i], row, arena, &value, err)) {
            return false;
        }
        if (value_is_null(&value)) {
            has_null = true;
        } else if (value_is_true(&value) == decisive) {
            *out = value;
            return true;
        }
    }
    *out = has_null ? (struct value){0} : value_integer(!decisive);
    return true;
}

static bool eval_case(const struct expr *expr, const struct value *row, struct arena *arena,
                      struct value *out, struct error *err)
{
    size_t last = expr->argument_count - 1;

    for (size_t i = 0; i < last; i += 2) {
        struct value condition;

        if (!expr_eval(expr->arguments[i], row, arena, &condition, err)) {
            return false;
        }
        if (value_is_true(&condition)) {
            return expr_eval(expr->arguments[i + 1], row, arena, out, err);
        }
    }
    return expr_eval(expr->arguments[last], row, arena, out, err);
}

static bool eval_coalesce(const struct expr *expr, const struct value *row, struct arena *arena,
                          struct value *out, struct error *err)
{
    *out = (struct value){0};
    for (size_t i = 0; i < expr->argument_count && value_is_null(out); i++) {
        if (!expr_eval(expr->arguments[i], row, arena, out, err)) {
            return false;
        }
    }
    return true;
}

bool expr_eval(const struct expr *expr, const struct value *row, struct arena *arena,
               struct value *out, struct error *err)
{
    switch (expr->kind) {
    case EXPR_COLUMN:
        *out = row[expr->column]; /* NOLINT(clang-analyzer-core.NullDereference) */
        return true;
    case EXPR_CONSTANT:
        *out = expr->constant;
        return true;
    case EXPR_CALL:
        return eval_call(expr, row, arena, out, err);
    case EXPR_CASE:
        return eval_case(expr, row, arena, out, err);
    case EXPR_COALESCE:
        return eval_coalesce(expr, row, arena, out, err);
    default:
        return eval_junction(expr, row, arena, out, err);
    }
}

static bool functions_equal(const struct function *left, const struct function *right)
{
    if (!left->origin || left->origin != right->origin) {
        return left == right;
    }
    for (size_t i = 0; i < left->body_count; i++) {
        if (!expr_equal(left->bodies[i], right->bodies[i])) {
            return false;
        }
    }
    return true;
}

bool expr_equal(const struct expr *left, const struct expr *right)
{
    if (left == right) {
        return true;
    }
    if (left->kind != right->kind || left->argument_count != right->argument_count ||
        (left->kind == EXPR_COLUMN && left->column != right->column) ||
        (left->kind == EXPR_CONSTANT && !value_identical(&left->constant, &right->constant)) ||
        (left->kind == EXPR_CALL && !functions_equal(left->function, right->function)) ||
        !type_identical(left->type, right->type)) {
        return false;
    }
    for (size_t i = 0; i < left->argument_count; i++) {
        if (!expr_equal(left->arguments[i], right->arguments[i])) {
            return false;
        }
    }
    return true;
}

bool expr_can_fail(const struct expr *expr)
{
    bool forgives = expr->kind == EXPR_CALL && expr->function->forgives;

    for (size_t i = 0; i < expr->argument_count && !forgives; i++) {
        if (expr_can_fail(expr->arguments[i])) {
            return true;
        }
    }
    if (expr->kind != EXPR_CALL) {
        return false;
    }
    return expr->function->can_fail ? expr->function->can_fail(expr) : !expr->function->never_fails;
}

bool expr_is_key_equality(const struct expr *expr)
{
    return expr->kind == EXPR_CALL && expr->function == &function_equal;
}

static void describe_collations(const struct type *type, struct buffer *out)
{
    const struct collation *collation = type->collation;

    if (type->id == TYPE_ARRAY) {
        describe_collations(type->element, out);
    }
    for (size_t i = 0; type_is_record(type) && i < type->field_count; i++) {
        buffer_printf(out, " \"%s\"", type->fields[i].name);
        describe_collations(type->fields[i].type, out);
    }
    if (collation && collation->name) {
        buffer_printf(out, " collate \"%s\"", collation->name);
    }
    if (collation && collation->orders_keys) {
        buffer_printf(out, " sorted by %s", collation->order);
    }
}

static void describe_type(const struct type *type, struct buffer *out)
{
    struct arena arena = {0};

    buffer_printf(out, "::%s", type_name(type, &arena));
    describe_collations(type, out);
    arena_free(&arena);
}

static void describe_constant(const struct expr *expr, struct buffer *out)
{
    struct buffer text = {0};

    if (value_is_null(&expr->constant)) {
        buffer_append_text(out, "null");
        return;
    }
    value_print(expr->type, &expr->constant, &text);
    json_text_quote(buffer_slice(&text), out);
    buffer_free(&text);
}

void expr_describe(const struct expr *expr, struct buffer *out)
{
    static const char *const names[] = {
        [EXPR_AND] = "and", [EXPR_OR] = "or", [EXPR_CASE] = "case", [EXPR_COALESCE] = "coalesce"};

    if (expr->kind == EXPR_COLUMN) {
        buffer_printf(out, "#%zu", expr->column);
        return;
    }
    if (expr->kind == EXPR_CONSTANT) {
        describe_constant(expr, out);
    } else {
        buffer_printf(out, "%s(",
                      expr->kind == EXPR_CALL ? expr->function->name : names[expr->kind]);
        for (size_t i = 0; i < expr->argument_count; i++) {
            buffer_append_text(out, i ? ", " : "");
            expr_describe(expr->arguments[i], out);
        }
        for (size_t i = 0; expr->kind == EXPR_CALL && i < expr->function->body_count; i++) {
            buffer_append_text(out, " => ");
            expr_describe(expr->function->bodies[i], out);
        }
        if (expr->kind == EXPR_CALL && expr->function->edition) {
            buffer_printf(out, " as of %s", expr->function->edition(expr->function));
        }
        buffer_append_byte(out, ')');
    }
    if (expr->type->id != TYPE_BOOLEAN) {
        describe_type(expr->type, out);
    }
}
