/* The types that statements spell. */
#include <strings.h>

#include "data/ksql_type.h"
#include "expr/ksql/decimals.h"
#include "plan/ksql/typing_binder.h"

enum {
    DEEPEST_TYPE = 100,
    /* A type made of named types, or of a lambda's variables, can double at each level. */
    MOST_TYPE_PARTS = 10000,
};

static bool is_within_limits(const struct type *type, int depth, size_t *parts)
{
    if (depth > DEEPEST_TYPE || ++*parts > MOST_TYPE_PARTS) {
        return false;
    }
    for (size_t i = 0; i < type->field_count; i++) {
        if (!is_within_limits(type->fields[i].type, depth + 1, parts)) {
            return false;
        }
    }
    return (!type->key || is_within_limits(type->key, depth + 1, parts)) &&
           (!type->element || is_within_limits(type->element, depth + 1, parts));
}

const struct type *ksql_check_size(const struct ksql_binder *binder, const struct type *type)
{
    size_t parts = 0;

    if (type->id == TYPE_NUMERIC && type->precision > DECIMAL_MAX_PRECISION) {
        return ksql_refuse(binder, "a DECIMAL may have up to %d digits", DECIMAL_MAX_PRECISION);
    }
    if (!is_within_limits(type, 0, &parts)) {
        return ksql_refuse(binder, "a type may have up to %d levels and %d parts", DEEPEST_TYPE,
                           MOST_TYPE_PARTS);
    }
    return type;
}

const struct type *ksql_make_struct(const struct ksql_binder *binder,
                                    const struct type_field *fields, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        for (size_t earlier = 0; earlier < i; earlier++) {
            if (strcmp(fields[earlier].name, fields[i].name) == 0) {
                return ksql_refuse(binder, "the STRUCT has two fields named \"%s\"",
                                   fields[i].name);
            }
        }
    }
    return ksql_check_size(binder, ksql_type_struct(fields, count, binder->arena));
}

static const struct type *bind_decimal(const struct ksql_binder *binder,
                                       const struct sql_type *type)
{
    int32_t precision = type->modifiers[0];
    int32_t scale = type->modifiers[1];

    if (type->modifier_count != 2 || precision < 1 || scale < 0 || scale > precision) {
        ksql_refuse(binder, "a DECIMAL needs a precision of 1 or more, and a scale from 0 to that");
        error_hint(binder->err, "DECIMAL(9, 2) has nine digits, two of them after the point.");
        return NULL;
    }
    return ksql_check_size(binder, ksql_type_decimal(precision, scale, binder->arena));
}

static const struct type *bind_named(const struct ksql_binder *binder, const struct sql_type *type)
{
    static const struct {
        const char *name;
        enum type_id id;
    } primitives[] = {
        {"BOOLEAN", TYPE_BOOLEAN}, {"INT", TYPE_INTEGER},         {"INTEGER", TYPE_INTEGER},
        {"BIGINT", TYPE_BIGINT},   {"DOUBLE", TYPE_DOUBLE},       {"STRING", TYPE_TEXT},
        {"VARCHAR", TYPE_TEXT},    {"BYTES", TYPE_BYTEA},         {"DATE", TYPE_DATE},
        {"TIME", TYPE_TIME},       {"TIMESTAMP", TYPE_TIMESTAMP},
    };
    const struct ksql_scope *scope = binder->scope;
    const char *name = sql_name_upper(&type->name.parts[0], binder->arena);

    for (size_t i = 0; i < COUNT_OF(primitives); i++) {
        if (strcasecmp(primitives[i].name, name) == 0) {
            return type_simple(primitives[i].id);
        }
    }
    if (strcmp(name, "DECIMAL") == 0) {
        return bind_decimal(binder, type);
    }
    const struct type *custom = scope->find_type ? scope->find_type(scope->context, name) : NULL;

    if (!custom) {
        ksql_refuse(binder, "type \"%s\" does not exist", name);
        error_hint(binder->err, "Use BOOLEAN, INT, BIGINT, DOUBLE, DECIMAL, STRING, BYTES, DATE, "
                                "TIME, TIMESTAMP, ARRAY, MAP, STRUCT or a name from CREATE TYPE.");
    }
    return custom;
}

static const struct type *bind_container(const struct ksql_binder *binder,
                                         const struct sql_type *type)
{
    struct arena *arena = binder->arena;
    struct type_field *parts = arena_alloc(arena, type->part_count, sizeof *parts);

    for (size_t i = 0; i < type->part_count; i++) {
        parts[i].type = ksql_bind_type(binder->scope, type->parts[i].type, binder->err);
        if (!parts[i].type) {
            return NULL;
        }
        if (type->form == SQL_TYPE_STRUCT) {
            parts[i].name = arena_string(arena, sql_name_upper(&type->parts[i].name, arena));
        }
    }
    if (type->form == SQL_TYPE_STRUCT) {
        return ksql_make_struct(binder, parts, type->part_count);
    }
    return ksql_check_size(binder, type->form == SQL_TYPE_MAP
                                       ? ksql_type_map(parts[0].type, parts[1].type, arena)
                                       : ksql_type_array(parts[0].type, arena));
}

const struct type *ksql_bind_type(const struct ksql_scope *scope, const struct sql_type *type,
                                  struct error *err)
{
    struct ksql_binder binder = ksql_binder_for(scope, err);
    const struct type *bound =
        type->form == SQL_TYPE_NAMED ? bind_named(&binder, type) : bind_container(&binder, type);

    if (!bound && !err->line) {
        sql_locate(err, type->name.parts[0].position);
    }
    return bound;
}
