/* Casts, and the conversions that ksqlDB makes unasked. */
#include "data/container.h"
#include "data/ksql_type.h"
#include "expr/ksql/convert.h"
#include "expr/ksql/decimals.h"
#include "expr/ksql/operators.h"
#include "format/record/unicode.h"
#include "format/serde/scalar.h"
#include "plan/ksql/typing_binder.h"

static int width_of(enum type_id id)
{
    static const int widths[TYPE_ID_COUNT] = {
        [TYPE_INTEGER] = 1, [TYPE_BIGINT] = 2, [TYPE_NUMERIC] = 3, [TYPE_DOUBLE] = 4};

    return widths[id];
}

bool ksql_widens(enum type_id from, enum type_id to)
{
    return from == to || (width_of(from) && width_of(from) < width_of(to));
}

static const char *name_of(const struct ksql_binder *binder, const struct type *type)
{
    return ksql_type_name(type, binder->arena);
}

const struct expr *ksql_forgiving(const struct ksql_binder *binder, const struct expr *expr)
{
    if (!expr_can_fail(expr) || !ksql_property_is_on(binder, "ksql.nested.error.set.null")) {
        return expr;
    }
    return expr_call(binder->arena, &ksql_forgive_function, expr->type, &expr, 1);
}

/* A constant is converted now if it can be. If not, the error is in the binder's. */
static const struct expr *convert_with(const struct ksql_binder *binder,
                                       const struct function *function, const struct expr *expr,
                                       const struct type *type)
{
    struct value value;

    if (type_identical(expr->type, type)) {
        return expr;
    }
    const struct expr *call = expr_call(binder->arena, function, type, &expr, 1);

    if (expr->kind == EXPR_CONSTANT && expr_eval(call, NULL, binder->arena, &value, binder->err)) {
        return expr_constant(binder->arena, value, type);
    }
    return call;
}

const struct expr *ksql_convert(const struct ksql_binder *binder, const struct expr *expr,
                                const struct type *type)
{
    struct error ignored; /* Each row will meet it again. */
    struct ksql_binder quiet = ksql_binder_for(binder->scope, &ignored);

    return convert_with(&quiet, &ksql_cast_function, expr, type);
}

/* Loses nothing, and refuses a constant that cannot be converted. */
static const struct expr *convert_exactly(const struct ksql_binder *binder, const struct expr *expr,
                                          const struct type *type)
{
    const struct expr *converted = convert_with(binder, &ksql_exact_cast_function, expr, type);

    if (expr->kind == EXPR_CONSTANT && converted->kind != EXPR_CONSTANT) {
        binder->err->code = ERROR_INVALID;
        return NULL;
    }
    return converted;
}

const struct expr *ksql_bind_cast(const struct ksql_binder *binder, const struct expr *expr,
                                  const struct type *type)
{
    const struct type *from = expr->type;

    if (!ksql_can_cast(from, type)) {
        return ksql_refuse(binder, "Cast of %s to %s is not supported", name_of(binder, from),
                           name_of(binder, type));
    }
    expr = ksql_convert(binder, expr, type);
    if (type->id == TYPE_TEXT && !ksql_property_is_on(binder, "ksql.cast.strings.preserve.nulls") &&
        (type_is_container(from) || type_is_integer(from) || from->id == TYPE_DOUBLE ||
         from->id == TYPE_BOOLEAN)) {
        expr = expr_call(binder->arena, &ksql_spell_null_function, type, &expr, 1);
    }
    return ksql_forgiving(binder, expr);
}

const struct expr *ksql_cast(const struct ksql_scope *scope, const struct expr *expr,
                             const struct type *type, struct error *err)
{
    struct ksql_binder binder = ksql_binder_for(scope, err);

    return ksql_bind_cast(&binder, expr, type);
}

static bool is_spelt_as_string(const struct type *type)
{
    return scalar_is_instant(type) || type->id == TYPE_BYTEA;
}

static bool can_coerce(const struct type *from, const struct type *to)
{
    if (from->id != to->id) {
        return from->id == TYPE_UNKNOWN || ksql_widens(from->id, to->id) ||
               (from->id == TYPE_TEXT && is_spelt_as_string(to));
    }
    for (size_t i = 0; i < from->field_count; i++) {
        size_t target = ksql_find_field(to, from->fields[i].name, i);

        if (target == to->field_count ||
            !can_coerce(from->fields[i].type, to->fields[target].type)) {
            return false;
        }
    }
    return (!to->key || can_coerce(from->key, to->key)) &&
           (!to->element || can_coerce(from->element, to->element));
}

const struct expr *ksql_coerce(const struct ksql_scope *scope, const struct expr *expr,
                               const struct type *type, struct error *err)
{
    struct ksql_binder binder = ksql_binder_for(scope, err);

    if (!can_coerce(expr->type, type)) {
        return ksql_refuse(&binder, "expected type %s, but got %s", name_of(&binder, type),
                           name_of(&binder, expr->type));
    }
    return convert_exactly(&binder, expr, type);
}

/* A type for a list of expressions */

static const struct type *refuse_mixture(const struct ksql_binder *binder, const struct type *left,
                                         const struct type *right)
{
    ksql_refuse(binder, "operator does not exist: %s = %s", name_of(binder, left),
                name_of(binder, right));
    error_hint(binder->err, "Use CAST to give them one type.");
    return NULL;
}

static const struct type *widen(const struct ksql_binder *binder, const struct type *common,
                                const struct type *type, const struct expr *expr);

/* `parts` are the expressions of the type's fields, if they are known. */
static const struct type *widen_struct(const struct ksql_binder *binder, const struct type *common,
                                       const struct type *type, const struct expr *const *parts)
{
    struct type_field *fields =
        arena_alloc(binder->arena, common->field_count + type->field_count, sizeof *fields);
    size_t count = 0;

    for (; count < type->field_count; count++) {
        size_t twin = ksql_find_field(common, type->fields[count].name, count);

        fields[count] = type->fields[count];
        if (twin < common->field_count) {
            fields[count].type = widen(binder, common->fields[twin].type, fields[count].type,
                                       parts ? parts[count] : NULL);
        }
        if (!fields[count].type) {
            return NULL;
        }
    }
    for (size_t i = 0; i < common->field_count; i++) {
        if (ksql_find_field(type, common->fields[i].name, i) == type->field_count) {
            fields[count++] = common->fields[i];
        }
    }
    return ksql_check_size(binder, ksql_type_struct(fields, count, binder->arena));
}

static const struct type *widen_container(const struct ksql_binder *binder,
                                          const struct type *common, const struct type *type,
                                          const struct expr *expr)
{
    bool is_written_out =
        expr && expr->kind == EXPR_CALL && expr->function->eval == ksql_construct_functions[0].eval;

    if (type->id == TYPE_STRUCT) {
        return widen_struct(binder, common, type, is_written_out ? expr->arguments : NULL);
    }
    const struct type *parts[] = {common->element, common->key};
    size_t count = is_written_out ? expr->argument_count : type->id == TYPE_MAP ? 2 : 1;

    for (size_t i = 0; i < count; i++) {
        const struct type **part = &parts[type->id == TYPE_MAP && i % 2 == 0];

        *part = widen(binder, *part, container_item_type(type, i),
                      is_written_out ? expr->arguments[i] : NULL);
        if (!*part) {
            return NULL;
        }
    }
    return type->id == TYPE_MAP ? ksql_type_map(parts[1], parts[0], binder->arena)
                                : ksql_type_array(parts[0], binder->arena);
}

/* The type that the string would have as a number. */
static const struct type *number_type_of(const struct ksql_binder *binder, struct slice text,
                                         const struct type *wanted)
{
    struct value number;

    text = unicode_trim(text);
    if (scalar_parse(type_simple(TYPE_BIGINT), text, binder->arena, &number, binder->err)) {
        return type_simple(number.integer == (int32_t)number.integer ? TYPE_INTEGER : TYPE_BIGINT);
    }
    if (!decimal_parse(text, binder->arena, &number, binder->err)) {
        return ksql_refuse(binder, "invalid input syntax for type %s", ksql_type_base_name(wanted));
    }
    return decimal_type_of(&number, binder->arena);
}

/* A type for both `common` and `type`. `expr`, which may be NULL, has the latter. */
static const struct type *widen(const struct ksql_binder *binder, const struct type *common,
                                const struct type *type, const struct expr *expr)
{
    bool is_constant = expr && expr->kind == EXPR_CONSTANT;
    bool is_literal = is_constant && !value_is_null(&expr->constant);

    if (common->id == TYPE_UNKNOWN || type->id == TYPE_UNKNOWN || type_identical(common, type)) {
        return common->id == TYPE_UNKNOWN ? type : common;
    }
    if (is_literal && type->id == TYPE_TEXT && ksql_type_is_number(common)) {
        type = number_type_of(binder, value_slice(&expr->constant), common);
        return type ? widen(binder, common, type, NULL) : NULL;
    }
    if (is_literal && type->id == TYPE_TEXT && !type_is_container(common)) {
        return convert_exactly(binder, expr, common) ? common : NULL;
    }
    if (ksql_type_is_number(common) && ksql_type_is_number(type)) {
        const struct type *wider = ksql_widens(type->id, common->id) ? common : type;

        return wider->id == TYPE_NUMERIC
                   ? ksql_check_size(binder, decimal_type_wider(common, type, binder->arena))
                   : wider;
    }
    if (common->id == type->id) {
        return widen_container(binder, common, type, expr);
    }
    if (type->id == TYPE_TEXT && is_spelt_as_string(common)) {
        return common;
    }
    if (common->id == TYPE_TEXT && is_spelt_as_string(type)) {
        return type;
    }
    if (common->id == TYPE_TEXT && is_literal && !type_is_container(type)) {
        return common;
    }
    return refuse_mixture(binder, common, type);
}

const struct type *ksql_unify(const struct ksql_binder *binder, const struct expr **items,
                              size_t count, size_t stride)
{
    const struct type *common = type_simple(TYPE_UNKNOWN);

    for (size_t i = 0; i < count && common; i += stride) {
        common = widen(binder, common, items[i]->type, items[i]);
    }
    for (size_t i = 0; i < count && common; i += stride) {
        if (!type_identical(items[i]->type, common)) {
            items[i] = items[i]->kind == EXPR_CONSTANT ? convert_exactly(binder, items[i], common)
                                                       : ksql_bind_cast(binder, items[i], common);
        }
        if (!items[i]) {
            return NULL;
        }
    }
    return common;
}
