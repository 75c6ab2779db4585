/* Operators, predicates and CASE. */
#include <float.h>
#include <sys/param.h>

#include "data/container.h"
#include "data/ksql_type.h"
#include "expr/ksql/convert.h"
#include "expr/ksql/decimals.h"
#include "expr/ksql/operators.h"
#include "format/record/unicode.h"
#include "format/serde/scalar.h"
#include "plan/ksql/typing_binder.h"
#include "sql/ksql_expr.h"

enum {
    LEAST_QUOTIENT_SCALE = 6
};

static const struct expr *apply_test(const struct ksql_binder *binder, const char *name,
                                     const struct expr *const *operands, size_t count)
{
    return expr_call(binder->arena, ksql_operator(name), type_simple(TYPE_BOOLEAN), operands,
                     count);
}

static void *refuse_operands(const struct ksql_binder *binder, const char *name,
                             const struct type *left, const struct type *right)
{
    return ksql_refuse(binder, "operator %s cannot take %s and %s",
                       sql_name_upper(&(struct sql_name){.text = name}, binder->arena),
                       ksql_type_name(left, binder->arena), ksql_type_name(right, binder->arena));
}

static const struct type *decimal_result(const struct ksql_binder *binder, char operation,
                                         const struct type *left, const struct type *right)
{
    if (!left->has_modifier || !right->has_modifier) {
        return type_simple(TYPE_NUMERIC);
    }
    int32_t left_whole = left->precision - left->scale;
    int32_t right_whole = right->precision - right->scale;
    int32_t whole = MAX(left_whole, right_whole) + 1;
    int32_t scale = MAX(left->scale, right->scale);

    if (operation == '*') {
        whole = left_whole + right_whole + 1;
        scale = left->scale + right->scale;
    } else if (operation == '/') {
        whole = left_whole + right->scale;
        scale = MAX(LEAST_QUOTIENT_SCALE, left->scale + right->precision + 1);
    } else if (operation == '%') {
        whole = MIN(left_whole, right_whole);
    }
    return ksql_check_size(binder, ksql_type_decimal(whole + scale, scale, binder->arena));
}

/* Gives both the wider of their types, and returns that. DECIMALs each keep their own. */
static const struct type *hold_alike(const struct ksql_binder *binder, const struct expr **sides)
{
    const struct type *wider =
        ksql_widens(sides[0]->type->id, sides[1]->type->id) ? sides[1]->type : sides[0]->type;

    for (size_t i = 0; i < 2 && !type_is_integer(wider); i++) {
        sides[i] = ksql_convert(
            binder, sides[i], wider->id == TYPE_NUMERIC ? decimal_type_for(sides[i]->type) : wider);
    }
    return wider;
}

static const struct expr *bind_arithmetic(const struct ksql_binder *binder, const char *name,
                                          const struct expr **sides)
{
    const struct type *type = sides[0]->type;

    if (ksql_type_is_number(type) && ksql_type_is_number(sides[1]->type)) {
        type = hold_alike(binder, sides);
    } else if (name[0] != '+' || type->id != TYPE_TEXT || sides[1]->type->id != TYPE_TEXT) {
        return refuse_operands(binder, name, type, sides[1]->type);
    }
    if (type->id == TYPE_NUMERIC) {
        type = decimal_result(binder, name[0], sides[0]->type, sides[1]->type);
    }
    return type ? expr_call(binder->arena, ksql_operator(name), type, sides, 2) : NULL;
}

static const struct expr *bind_sign(const struct ksql_binder *binder, char sign,
                                    const struct expr *operand)
{
    if (!ksql_type_is_number(operand->type)) {
        return ksql_refuse(binder, "operator %c cannot take %s", sign,
                           ksql_type_name(operand->type, binder->arena));
    }
    return sign == '+'
               ? operand
               : expr_call(binder->arena, &ksql_negate_function, operand->type, &operand, 1);
}

/* A DOUBLE meets a DECIMAL as the digits that it prints. For a short one, doubles compare alike. */
static void align_numbers(const struct ksql_binder *binder, const struct expr **sides)
{
    for (size_t i = 0; i < 2; i++) {
        const struct type *other = sides[1 - i]->type;

        if (sides[i]->type->id == TYPE_DOUBLE && other->id == TYPE_NUMERIC &&
            (!other->has_modifier || other->precision > DBL_DIG)) {
            sides[i] = ksql_convert(binder, sides[i], type_simple(TYPE_NUMERIC));
        }
    }
    hold_alike(binder, sides);
}

/* Converts the sides for a comparison. False if they cannot meet in it. */
static bool align(const struct ksql_binder *binder, const char *name, const struct expr **sides)
{
    const struct type *left = sides[0]->type;
    const struct type *right = sides[1]->type;
    bool needs_order = strpbrk(name, "<>") && strcmp(name, "<>") != 0;

    if (ksql_type_is_number(left) && ksql_type_is_number(right)) {
        align_numbers(binder, sides);
        return true;
    }
    if (left->id == TYPE_UNKNOWN || right->id == TYPE_UNKNOWN) {
        return strstr(name, "distinct");
    }
    if (left->id == right->id) {
        return type_is_container(left) ? !needs_order && ksql_unify(binder, sides, 2, 1)
                                       : !needs_order || left->id != TYPE_BOOLEAN;
    }
    for (size_t i = 0; i < 2; i++) {
        enum type_id id = sides[i]->type->id;
        const struct type *other = sides[1 - i]->type;

        if ((id == TYPE_TEXT && scalar_is_instant(other)) ||
            (id == TYPE_DATE && other->id == TYPE_TIMESTAMP)) {
            sides[i] = ksql_convert(binder, sides[i], other);
            return true;
        }
    }
    return false;
}

static bool is_time_pseudocolumn(const struct sql_expr *node)
{
    static const struct sql_name names[] = {
        {.text = "ROWTIME"}, {.text = "WINDOWSTART"}, {.text = "WINDOWEND"}};

    for (size_t i = 0; i < COUNT_OF(names) && node->kind == SQL_COLUMN; i++) {
        if (ksql_names_equal(&node->column->name, &names[i])) {
            return true;
        }
    }
    return false;
}

static const struct expr *millis_of(const struct ksql_binder *binder, const char *text)
{
    const struct type *timestamp = type_simple(TYPE_TIMESTAMP);
    struct value value;

    if (!ksql_parse_iso(timestamp, slice_of(text), &value, binder->err)) {
        binder->err->code = ERROR_INVALID;
        return NULL;
    }
    return expr_constant(binder->arena, value_integer(scalar_to_epoch(timestamp, &value)),
                         type_simple(TYPE_BIGINT));
}

/* Compares the node's first argument with its argument at `other`. */
static const struct expr *bind_comparison(const struct ksql_binder *binder, const char *name,
                                          const struct sql_expr *node,
                                          const struct expr *const *operands, size_t other)
{
    const struct sql_expr *written[] = {node->arguments.items[0], node->arguments.items[other]};
    const struct expr *sides[] = {operands[0], operands[other]};

    for (size_t i = 0; i < 2; i++) {
        if (written[i]->kind == SQL_STRING && is_time_pseudocolumn(written[1 - i])) {
            sides[i] = millis_of(binder, written[i]->text);
        }
        if (!sides[i]) {
            return NULL;
        }
    }
    if (align(binder, name, sides)) {
        return apply_test(binder, name, sides, 2);
    }
    refuse_operands(binder, name, operands[0]->type, operands[other]->type);
    if (written[0]->kind == SQL_NULL || written[1]->kind == SQL_NULL) {
        error_hint(binder->err, "Use IS NULL or IS NOT NULL.");
    }
    return NULL;
}

static const struct expr *bind_between(const struct ksql_binder *binder,
                                       const struct sql_expr *node, const struct expr **operands)
{
    const struct expr *bounds[2] = {bind_comparison(binder, ">=", node, operands, 1)};

    bounds[1] = bounds[0] ? bind_comparison(binder, "<=", node, operands, 2) : NULL;
    return bounds[1] ? expr_compound(binder->arena, EXPR_AND, bounds[0]->type, bounds, 2) : NULL;
}

static const struct expr *bind_like(const struct ksql_binder *binder, const struct expr **operands,
                                    size_t count)
{
    if (operands[0]->type->id != TYPE_TEXT || operands[1]->type->id != TYPE_TEXT) {
        return refuse_operands(binder, "like", operands[0]->type, operands[1]->type);
    }
    if (count > 2 && unicode_length(value_slice(&operands[2]->constant)) != 1) {
        return ksql_refuse(binder, "the ESCAPE of LIKE must be one character");
    }
    return apply_test(binder, "like", operands, count);
}

const struct expr *ksql_require_boolean(const struct ksql_binder *binder, const struct expr *expr,
                                        const char *place)
{
    if (expr->type->id != TYPE_BOOLEAN) {
        return ksql_refuse(binder, "%s needs a BOOLEAN, not %s", place,
                           ksql_type_name(expr->type, binder->arena));
    }
    return expr;
}

/* A boolean that fails where it would be NULL. */
static const struct expr *bind_truth(const struct ksql_binder *binder, const struct expr *expr,
                                     const char *place)
{
    bool is_never_null = expr->kind == EXPR_AND || expr->kind == EXPR_OR ||
                         (expr->kind == EXPR_CALL && ksql_operator(expr->function->name));

    if (!ksql_require_boolean(binder, expr, place)) {
        return NULL;
    }
    return is_never_null ? expr
                         : expr_call(binder->arena, &ksql_require_function, expr->type, &expr, 1);
}

static const struct expr *bind_junction(const struct ksql_binder *binder,
                                        const struct sql_expr *node, const struct expr **operands)
{
    for (size_t i = 0; i < node->arguments.count; i++) {
        operands[i] = bind_truth(binder, operands[i], node->kind == SQL_AND ? "AND" : "OR");
        if (!operands[i]) {
            return NULL;
        }
    }
    return expr_compound(binder->arena, node->kind == SQL_AND ? EXPR_AND : EXPR_OR,
                         type_simple(TYPE_BOOLEAN), operands, node->arguments.count);
}

static bool is_result(size_t position, size_t count)
{
    return position % 2 || position == count - 1;
}

/* The results must have one type, though DECIMALs may differ in size. */
static const struct type *case_type(const struct ksql_binder *binder, const struct expr **parts,
                                    size_t count)
{
    const struct type *type = NULL;

    for (size_t i = 0; i < count; i++) {
        const struct type *next = parts[i]->type;

        if (!is_result(i, count) || next->id == TYPE_UNKNOWN) {
            continue;
        }
        if (type && type->id == TYPE_NUMERIC && next->id == TYPE_NUMERIC) {
            next = decimal_type_wider(type, next, binder->arena);
        } else if (type && !type_identical(type, next)) {
            return ksql_refuse(binder, "the results of CASE have the types %s and %s",
                               ksql_type_name(type, binder->arena),
                               ksql_type_name(next, binder->arena));
        }
        type = next;
    }
    return type ? type : ksql_refuse(binder, "every result of CASE is NULL, so it has no type");
}

static const struct expr *bind_case(const struct ksql_binder *binder, const struct sql_expr *node,
                                    const struct expr **operands)
{
    size_t skipped = node->kind == SQL_SIMPLE_CASE;
    size_t count = node->arguments.count - skipped;
    const struct expr **parts = operands + skipped;
    const struct type *type = case_type(binder, parts, count);

    for (size_t i = 0; i < count && type; i++) {
        parts[i] = is_result(i, count) ? ksql_convert(binder, parts[i], type)
                   : skipped           ? bind_comparison(binder, "=", node, operands, i + 1)
                                       : bind_truth(binder, parts[i], "WHEN");
        if (!parts[i]) {
            return NULL;
        }
    }
    return type ? expr_compound(binder->arena, EXPR_CASE, type, parts, count) : NULL;
}

static const struct expr *bind_named(const struct ksql_binder *binder, const struct sql_expr *node,
                                     const struct expr **operands)
{
    const char *name = node->text;
    size_t count = node->arguments.count;

    if (strchr("+-*/%", name[0])) {
        return count == 1 ? bind_sign(binder, name[0], operands[0])
                          : bind_arithmetic(binder, name, operands);
    }
    if (strcmp(name, "like") == 0) {
        return bind_like(binder, operands, count);
    }
    if (strcmp(name, "in") == 0) {
        return ksql_unify(binder, operands, count, 1) ? apply_test(binder, name, operands, count)
                                                      : NULL;
    }
    if (strcmp(name, "not") == 0 && !ksql_require_boolean(binder, operands[0], "NOT")) {
        return NULL;
    }
    return count == 1 ? apply_test(binder, name, operands, 1)
                      : bind_comparison(binder, name, node, operands, 1);
}

const struct expr *ksql_bind_operator(const struct ksql_binder *binder, const struct sql_expr *node)
{
    const struct expr **operands = ksql_bind_arguments(binder, node);

    if (!operands) {
        return NULL;
    }
    switch (node->kind) {
    case SQL_AND:
    case SQL_OR:
        return bind_junction(binder, node, operands);
    case SQL_BETWEEN:
        return bind_between(binder, node, operands);
    case SQL_CASE:
    case SQL_SIMPLE_CASE:
        return bind_case(binder, node, operands);
    default:
        return bind_named(binder, node, operands);
    }
}
