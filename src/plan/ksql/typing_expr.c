/* The walk over an expression, with its literals, constructors and lambdas' variables. */
#include <math.h>
#include <strings.h>

#include "base/map.h"
#include "base/text.h"
#include "data/container.h"
#include "data/ksql_type.h"
#include "expr/ksql/convert.h"
#include "expr/ksql/decimals.h"
#include "expr/ksql/operators.h"
#include "format/record/java_real.h"
#include "plan/ksql/typing_binder.h"
#include "sql/ksql_expr.h"

void *ksql_refuse(const struct ksql_binder *binder, const char *format, ...)
{
    struct buffer message = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    error_set(binder->err, ERROR_INVALID, "%s", buffer_text(&message));
    buffer_free(&message);
    return NULL;
}

const char *ksql_property(const struct ksql_binder *binder, const char *name)
{
    return json_string_value(json_object_get(binder->scope->properties, name));
}

bool ksql_property_is_on(const struct ksql_binder *binder, const char *name)
{
    const char *text = ksql_property(binder, name);

    return !text || strcasecmp(text, "false") != 0;
}

static const struct expr *bind_number(const struct ksql_binder *binder, const char *text)
{
    struct arena *arena = binder->arena;
    struct value value = value_integer(0);

    if (strpbrk(text, "eE")) {
        value = value_float(0);
        if (!java_real_parse(slice_of(text), false, &value.real) || isinf(value.real)) {
            return ksql_refuse(binder, "the number %s is too large for a DOUBLE", text);
        }
        return expr_constant(arena, value, type_simple(TYPE_DOUBLE));
    }
    if (strchr(text, '.')) {
        const struct type *type = decimal_parse(slice_of(text), arena, &value, binder->err)
                                      ? ksql_check_size(binder, decimal_type_of(&value, arena))
                                      : NULL;

        return type ? expr_constant(arena, value, type) : NULL;
    }
    if (!text_to_integer(slice_of(text), &value.integer)) {
        ksql_refuse(binder, "the number %s is too large for a BIGINT", text);
        error_hint(binder->err, "Put a point after it to make it a DECIMAL.");
        return NULL;
    }
    bool is_small = value.integer == (int32_t)value.integer;

    return expr_constant(arena, value, type_simple(is_small ? TYPE_INTEGER : TYPE_BIGINT));
}

/* Lets a lambda's body read an expression over the row that is outside the frame `home`. */
static const struct expr *capture(struct lambda_frame *frame, const struct lambda_frame *home,
                                  const struct expr *expr, struct arena *arena)
{
    if (frame == home) {
        return expr;
    }
    const struct expr *outer = capture(frame->outer, home, expr, arena);
    size_t position = 0;

    while (position < frame->captures.count &&
           !expr_equal(frame->captures.items[position], outer)) {
        position++;
    }
    if (position == frame->captures.count) {
        expr_list_add(&frame->captures, outer, arena);
    }
    return expr_column(arena, ROUTINE_MAX_VARIABLES + position, expr->type);
}

static const struct expr *bind_variable(const struct ksql_binder *binder, const char *text)
{
    struct sql_name name = {.text = text, .quoted = true};

    for (const struct lambda_frame *home = binder->frame; home; home = home->outer) {
        for (size_t i = 0; i < home->names->count; i++) {
            if (ksql_names_equal(&home->names->items[i], &name)) {
                return capture(binder->frame, home, expr_column(binder->arena, i, home->types[i]),
                               binder->arena);
            }
        }
    }
    return ksql_refuse(binder, "the variable %s cannot be used in an aggregate or table function",
                       text);
}

static const struct type *unify_items(const struct ksql_binder *binder, const struct expr **items,
                                      size_t count, size_t stride, const char *what)
{
    const struct type *type = ksql_unify(binder, items, count, stride);

    if (type && type->id == TYPE_UNKNOWN) {
        ksql_refuse(binder, "%s have no type, since there are none or all are NULL", what);
        error_hint(binder->err, "Give one a type, as in CAST(NULL AS STRING).");
        return NULL;
    }
    return type;
}

static const struct type *struct_type(const struct ksql_binder *binder, const struct sql_expr *node,
                                      const struct expr **items)
{
    struct arena *arena = binder->arena;
    struct type_field *fields = arena_alloc(arena, node->arguments.count, sizeof *fields);

    for (size_t i = 0; i < node->arguments.count; i++) {
        fields[i].name = arena_string(arena, sql_name_upper(&node->names->items[i], arena));
        fields[i].type = items[i]->type;
        if (fields[i].type->id == TYPE_UNKNOWN) {
            ksql_refuse(binder, "the field \"%s\" has no type", fields[i].name);
            error_hint(binder->err, "Give it one, as in CAST(NULL AS STRING).");
            return NULL;
        }
    }
    return ksql_make_struct(binder, fields, node->arguments.count);
}

static const struct type *collection_type(const struct ksql_binder *binder,
                                          const struct sql_expr *node, const struct expr **items)
{
    size_t count = node->arguments.count;

    if (node->kind == SQL_ARRAY) {
        const struct type *element = unify_items(binder, items, count, 1, "the array's elements");

        return element ? ksql_check_size(binder, ksql_type_array(element, binder->arena)) : NULL;
    }
    const struct type *key = unify_items(binder, items, count, 2, "the map's keys");
    const struct type *value =
        key ? unify_items(binder, items + 1, count - 1, 2, "the map's values") : NULL;

    return value ? ksql_check_size(binder, ksql_type_map(key, value, binder->arena)) : NULL;
}

static bool check_keys_differ(const struct ksql_binder *binder, const struct sql_expr *node)
{
    struct arena scratch = {0};
    struct map seen = {0};
    bool differ = true;

    for (size_t i = 0; i < node->arguments.count && differ; i += 2) {
        struct map_item *key = arena_alloc(&scratch, 1, sizeof *key);

        key->key = slice_of(ksql_expr_text(node->arguments.items[i], &scratch));
        differ = !map_find(&seen, key->key, map_hash(key->key));
        map_insert(&seen, key, map_hash(key->key));
    }
    map_free(&seen);
    arena_free(&scratch);
    return differ || ksql_refuse(binder, "the MAP has one key written twice");
}

static const struct expr *bind_constructor(const struct ksql_binder *binder,
                                           const struct sql_expr *node, const struct expr **items)
{
    if (node->kind == SQL_MAP && !check_keys_differ(binder, node)) {
        return NULL;
    }
    const struct type *type = node->kind == SQL_STRUCT ? struct_type(binder, node, items)
                                                       : collection_type(binder, node, items);
    bool forgives = ksql_property_is_on(binder, "ksql.nested.error.set.null");

    return type ? expr_call(binder->arena, &ksql_construct_functions[forgives], type, items,
                            node->arguments.count)
                : NULL;
}

static const struct expr *bind_subscript(const struct ksql_binder *binder,
                                         const struct expr **operands)
{
    const struct type *type = operands[0]->type;
    const struct type *index = operands[1]->type;

    if (type->id != TYPE_ARRAY && type->id != TYPE_MAP) {
        ksql_refuse(binder, "%s cannot take a subscript", ksql_type_name(type, binder->arena));
        error_hint(binder->err, "Arrays and maps can. Reach a struct's field with ->.");
        return NULL;
    }
    const struct type *wanted = type->id == TYPE_MAP ? type->key : type_simple(TYPE_INTEGER);

    if (!(ksql_widens(index->id, wanted->id) || index->id == TYPE_UNKNOWN ||
          (type->id == TYPE_ARRAY && type_is_integer(index))) ||
        !ksql_can_cast(index, wanted)) {
        return ksql_refuse(binder, "the subscript must be %s, not %s",
                           ksql_type_name(wanted, binder->arena),
                           ksql_type_name(index, binder->arena));
    }
    operands[1] = ksql_convert(binder, operands[1], wanted);
    return expr_call(binder->arena, &ksql_subscript_function, type->element, operands, 2);
}

const struct expr *ksql_field(const struct ksql_scope *scope, const struct expr *expr,
                              size_t position)
{
    const struct expr *operands[] = {
        expr,
        expr_constant(scope->arena, value_integer((int64_t)position + 1),
                      type_simple(TYPE_INTEGER)),
    };

    return expr_call(scope->arena, &ksql_subscript_function, expr->type->fields[position].type,
                     operands, 2);
}

static const struct expr *bind_field(const struct ksql_binder *binder, const struct sql_name *field,
                                     const struct expr *operand)
{
    if (!field->text) {
        return ksql_refuse(binder, "->* can only be a whole item of SELECT");
    }
    const char *name = sql_name_upper(field, binder->arena);
    size_t position = ksql_find_field(operand->type, name, 0);

    if (position == operand->type->field_count) {
        return ksql_refuse(binder, "there is no field \"%s\" in %s", name,
                           ksql_type_name(operand->type, binder->arena));
    }
    return ksql_field(binder->scope, operand, position);
}

static const struct expr *bind_compound(const struct ksql_binder *binder,
                                        const struct sql_expr *node)
{
    const struct expr **operands = ksql_bind_arguments(binder, node);

    if (!operands) {
        return NULL;
    }
    if (node->kind == SQL_CAST) {
        const struct type *type = ksql_bind_type(binder->scope, node->type, binder->err);

        return type ? ksql_bind_cast(binder, operands[0], type) : NULL;
    }
    return node->kind == SQL_SUBSCRIPT ? bind_subscript(binder, operands)
           : node->kind == SQL_FIELD   ? bind_field(binder, node->field, operands[0])
                                       : bind_constructor(binder, node, operands);
}

static const struct expr *bind_own(const struct ksql_binder *binder, const struct sql_expr *node)
{
    struct arena *arena = binder->arena;

    switch (node->kind) {
    case SQL_NULL:
        return expr_constant(arena, (struct value){0}, type_simple(TYPE_UNKNOWN));
    case SQL_BOOLEAN:
        return expr_constant(arena, value_integer(node->boolean), type_simple(TYPE_BOOLEAN));
    case SQL_NUMBER:
        return bind_number(binder, node->text);
    case SQL_STRING:
        return expr_constant(arena, value_bytes(slice_of(node->text)), type_simple(TYPE_TEXT));
    case SQL_VARIABLE:
        return bind_variable(binder, node->text);
    case SQL_FUNCTION:
        return ksql_bind_call(binder, node);
    case SQL_OPERATOR:
    case SQL_AND:
    case SQL_OR:
    case SQL_BETWEEN:
    case SQL_CASE:
    case SQL_SIMPLE_CASE:
        return ksql_bind_operator(binder, node);
    case SQL_CAST:
    case SQL_SUBSCRIPT:
    case SQL_FIELD:
    case SQL_ARRAY:
    case SQL_MAP:
    case SQL_STRUCT:
        return bind_compound(binder, node);
    default:
        return ksql_refuse(binder, "%s cannot be used here", ksql_expr_text(node, arena));
    }
}

const struct expr *ksql_bind_node(const struct ksql_binder *binder, const struct sql_expr *node)
{
    const struct ksql_scope *scope = binder->scope;
    const struct expr *expr = NULL;

    if (node->kind != SQL_VARIABLE && scope->resolve &&
        !scope->resolve(scope->context, node, &expr, binder->err)) {
        expr = NULL;
    } else {
        expr = expr ? capture(binder->frame, NULL, expr, binder->arena) : bind_own(binder, node);
    }
    if (!expr && !binder->err->line) {
        sql_locate(binder->err, node->position);
    }
    return expr;
}

const struct expr **ksql_bind_arguments(const struct ksql_binder *binder,
                                        const struct sql_expr *node)
{
    const struct expr **items = arena_alloc(binder->arena, node->arguments.count, sizeof *items);

    for (size_t i = 0; i < node->arguments.count; i++) {
        items[i] = ksql_bind_node(binder, node->arguments.items[i]);
        if (!items[i]) {
            return NULL;
        }
    }
    return items;
}

const struct expr *ksql_bind(const struct ksql_scope *scope, const struct sql_expr *node,
                             struct error *err)
{
    struct ksql_binder binder = ksql_binder_for(scope, err);

    return ksql_bind_node(&binder, node);
}

const struct expr *ksql_bind_condition(const struct ksql_scope *scope, const struct sql_expr *node,
                                       const char *clause, struct error *err)
{
    struct ksql_binder binder = ksql_binder_for(scope, err);
    const struct expr *expr = ksql_bind_node(&binder, node);

    if (expr && !ksql_require_boolean(&binder, expr, clause)) {
        sql_locate(err, node->position);
        return NULL;
    }
    return expr;
}
