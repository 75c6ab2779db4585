/* The names of types, and the types of numbers. */
#include <float.h>

#include "base/text.h"
#include "data/numeric.h"
#include "plan/typing_rules.h"

enum {
    LARGEST_NUMERIC_PRECISION = 1000,
    LARGEST_STRING_LENGTH = 10 * 1024 * 1024,
    LARGEST_TIME_PRECISION = 6
};

static const char *const type_names[TYPE_ID_COUNT][4] = {
    [TYPE_BOOLEAN] = {"boolean", "bool"},
    [TYPE_SMALLINT] = {"smallint", "int2"},
    [TYPE_INTEGER] = {"integer", "int", "int4"},
    [TYPE_BIGINT] = {"bigint", "int8"},
    [TYPE_REAL] = {"real", "float4"},
    [TYPE_DOUBLE] = {"double precision", "float8", "float"},
    [TYPE_NUMERIC] = {"numeric", "decimal", "dec"},
    [TYPE_TEXT] = {"text"},
    [TYPE_VARCHAR] = {"varchar", "character varying", "char varying"},
    [TYPE_CHAR] = {"char", "character", "bpchar"},
    [TYPE_BYTEA] = {"bytea"},
    [TYPE_DATE] = {"date"},
    [TYPE_TIME] = {"time", "time without time zone"},
    [TYPE_TIMETZ] = {"timetz", "time with time zone"},
    [TYPE_TIMESTAMP] = {"timestamp", "timestamp without time zone"},
    [TYPE_TIMESTAMPTZ] = {"timestamptz", "timestamp with time zone"},
    [TYPE_INTERVAL] = {"interval"},
    [TYPE_UUID] = {"uuid"},
    [TYPE_JSON] = {"json"},
    [TYPE_JSONB] = {"jsonb"},
};

const struct expr *typing_number(const struct typing *typing, struct slice text, struct error *err)
{
    int64_t integer;
    struct value value;

    if (text_to_integer(text, &integer)) {
        return expr_constant(typing->arena, value_integer(integer),
                             type_simple(integer == (int32_t)integer ? TYPE_INTEGER : TYPE_BIGINT));
    }
    if (!numeric_parse(text, typing->arena, &value, err)) {
        return NULL;
    }
    return expr_constant(typing->arena, value, type_simple(TYPE_NUMERIC));
}

static enum type_id find_type(const char *name, struct error *err)
{
    struct suggestion suggestion = {.wanted = name};

    for (enum type_id id = 0; id < TYPE_ID_COUNT; id++) {
        for (const char *const *spelling = type_names[id]; *spelling; spelling++) {
            if (strcmp(*spelling, name) == 0) {
                return id;
            }
            suggestion_offer(&suggestion, *spelling);
        }
    }
    error_set(err, ERROR_NOT_FOUND, "type \"%s\" does not exist", name);
    error_cause(
        err, "A cast can name a built-in type that Weir computes with, or the enum of a column.");
    if (suggestion.best) {
        error_hint(err, "Did you mean \"%s\"?", suggestion.best);
    } else {
        error_hint(err, "To compare a column of another type, cast the column to text.");
    }
    return TYPE_UNKNOWN;
}

static bool require_between(const char *what, const char *name, int32_t number, int32_t least,
                            int32_t most, struct error *err)
{
    if (number >= least && number <= most) {
        return true;
    }
    error_set(err, ERROR_INVALID, "%s %d is out of range for type %s", what, number, name);
    error_hint(err, "Give a %s from %d to %d.", what, least, most);
    return false;
}

static size_t modifier_limit(enum type_id id, const char *name)
{
    switch (id) {
    case TYPE_NUMERIC:
        return 2;
    case TYPE_VARCHAR:
    case TYPE_CHAR:
    case TYPE_TIME:
    case TYPE_TIMETZ:
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMPTZ:
    case TYPE_INTERVAL:
        return 1;
    default:
        return strcmp(name, "float") == 0;
    }
}

static bool settle_modifiers(struct type *type, const char *name, struct error *err)
{
    int32_t precision = type->precision;

    if (type->id == TYPE_NUMERIC) {
        return require_between("precision", name, precision, 1, LARGEST_NUMERIC_PRECISION, err) &&
               require_between("scale", name, type->scale, -LARGEST_NUMERIC_PRECISION,
                               LARGEST_NUMERIC_PRECISION, err);
    }
    if (type_is_string(type)) {
        return require_between("length", name, precision, 1, LARGEST_STRING_LENGTH, err);
    }
    if (type->id == TYPE_DOUBLE) {
        *type = *type_simple(precision <= FLT_MANT_DIG ? TYPE_REAL : TYPE_DOUBLE);
        return require_between("precision", name, precision, 1, DBL_MANT_DIG, err);
    }
    type->precision = precision < LARGEST_TIME_PRECISION ? precision : LARGEST_TIME_PRECISION;
    return require_between("precision", name, type->precision, 0, LARGEST_TIME_PRECISION, err);
}

const struct type *typing_type(const struct typing *typing, const char *name,
                               const int32_t *modifiers, size_t modifier_count, struct error *err)
{
    enum type_id id = find_type(name, err);

    if (id == TYPE_UNKNOWN) {
        return NULL;
    }
    size_t limit = modifier_limit(id, name);

    if (modifier_count > limit) {
        error_set(err, ERROR_INVALID, "too many modifiers for type \"%s\"", name);
        error_hint(err, "It takes %s.", limit == 0 ? "none" : limit == 1 ? "one" : "two at most");
        return NULL;
    }
    struct type *type = arena_alloc(typing->arena, 1, sizeof *type);

    type->id = id;
    type->collation = type_is_string(type) ? typing->collation : NULL;
    if (modifier_count == 0) {
        type->has_modifier = id == TYPE_CHAR && strcmp(name, "bpchar") != 0;
        type->precision = type->has_modifier;
        return type;
    }
    type->has_modifier = true;
    type->precision = modifiers[0];
    type->scale = modifier_count > 1 ? modifiers[1] : 0;
    return settle_modifiers(type, name, err) ? type : NULL;
}

const struct type *typing_array_of(const struct typing *typing, const struct type *element)
{
    if (element->id == TYPE_ARRAY) {
        return element; /* The number of dimensions is no part of a type. */
    }
    struct type *type = arena_alloc(typing->arena, 1, sizeof *type);
    bool is_box = strcmp(type_base_name(element), "box") == 0; /* Its text has commas. */

    *type = (struct type){.id = TYPE_ARRAY, .element = element, .delimiter = is_box ? ';' : ','};
    return type;
}
