#include "expr/cast.h"

#include <assert.h>
#include <float.h>
#include <stdio.h>

#include "data/array.h"
#include "data/floating.h"
#include "data/hstore.h"
#include "data/interval.h"
#include "data/json_parts.h"
#include "data/json_text.h"
#include "data/numeric_math.h"
#include "data/row.h"
#include "expr/characters.h"
#include "expr/functions/carried.h"

enum {
    TIME_PRECISION = 6
};

struct cast {
    const struct type *from;
    const struct type *to;
    struct arena *arena;
    struct error *err;
};

/* Each step replaces the value, which is not NULL. */
typedef bool cast_step(const struct cast *cast, struct value *value);

static bool keep(const struct cast *cast, struct value *value)
{
    (void)cast;
    (void)value;
    return true;
}

static struct slice printed(const struct cast *cast, const struct value *value)
{
    struct buffer text = {0};

    value_print(cast->from, value, &text);
    /* The cast shows the mask of a single host, which the output function leaves out. */
    if (type_is_carried(cast->from, "inet") && !strchr(buffer_text(&text), '/')) {
        buffer_append_text(&text, strchr(text.data, ':') ? "/128" : "/32");
    }
    struct slice copy = arena_copy(cast->arena, buffer_slice(&text));

    buffer_free(&text);
    return copy;
}

static bool to_string(const struct cast *cast, struct value *value)
{
    if (cast->from->id == TYPE_BOOLEAN) {
        *value = value_bytes(slice_of(value->integer ? "true" : "false"));
    } else if (cast->from->id == TYPE_CHAR && cast->to->id != TYPE_CHAR) {
        *value = value_bytes(value_unpadded(value));
    } else if (!type_is_string(cast->from)) {
        *value = value_bytes(printed(cast, value));
    }
    return true;
}

static bool is_json(const struct type *type)
{
    return type->id == TYPE_JSON || type->id == TYPE_JSONB;
}

static bool convert_elements(const struct cast *cast, struct value *value)
{
    struct array_reader reader;
    struct buffer elements = {0};
    struct value element;
    bool is_converted = true;

    array_open(value, &reader);
    while (is_converted && array_next(&reader, &element)) {
        is_converted = cast_value(cast->from->element, cast->to->element, &element, cast->arena,
                                  &element, cast->err);
        value_encode(&element, &elements);
    }
    *value = array_value(&reader.shape, buffer_slice(&elements), cast->arena);
    buffer_free(&elements);
    return is_converted;
}

static bool from_string(const struct cast *cast, struct value *value)
{
    struct slice text = value_slice(value);

    if (cast->to->id == TYPE_ARRAY) {
        struct type texts = {
            .id = TYPE_ARRAY, .element = type_simple(TYPE_TEXT), .delimiter = cast->to->delimiter};

        return value_parse(&texts, text, cast->arena, value, cast->err) &&
               convert_elements(&(struct cast){&texts, cast->to, cast->arena, cast->err}, value);
    }
    if (type_is_address(cast->to) || range_element(cast->to)) {
        return (type_is_address(cast->to) ? address_parse : range_parse)(
            cast->to, text, cast->arena, value, cast->err);
    }
    return (is_json(cast->to) ? json_text_parse : value_parse)(cast->to, text, cast->arena, value,
                                                               cast->err);
}

static bool from_hstore(const struct cast *cast, struct value *value)
{
    struct buffer json = {0};
    bool is_valid = hstore_append_json(value_slice(value), &json);
    struct slice text = arena_copy(cast->arena, buffer_slice(&json));

    buffer_free(&json);
    if (!is_valid) {
        error_set(cast->err, ERROR_DATA, "syntax error in hstore");
        error_hint(cast->err, "Write pairs, as in 'colour=>red, size=>2'.");
    }
    return is_valid && json_text_parse(cast->to, text, cast->arena, value, cast->err);
}

static bool to_boolean(const struct cast *cast, struct value *value)
{
    (void)cast;
    *value = value_integer(value->integer != 0);
    return true;
}

static bool to_integer(const struct cast *cast, struct value *value)
{
    const char *name = type_base_name(cast->to);
    bool fits = true;

    if (type_is_float(cast->from)) {
        double whole = rint(value->real);

        fits = whole >= -0x1p63 && whole < 0x1p63;
        *value = value_integer(fits ? (int64_t)whole : 0);
    } else if (cast->from->id == TYPE_NUMERIC) {
        struct value least = numeric_from_integer(INT64_MIN);

        if (!numeric_is_finite(value)) {
            error_set(cast->err, ERROR_DATA, "cannot convert %s to %s",
                      numeric_classify(value) == NUMERIC_NAN ? "NaN" : "infinity", name);
            return false;
        }
        fits = numeric_round(value, 0, ROUND_NEAREST, cast->arena, value, cast->err) &&
               (value->kind == VALUE_DECIMAL || value_identical(value, &least));
        *value = value_integer(value->kind == VALUE_DECIMAL ? value->integer : INT64_MIN);
    }
    return (fits && type_holds_integer(cast->to, value->integer)) ||
           fail_out_of_range(name, cast->err);
}

static bool numeric_to_float(const struct cast *cast, struct value *value)
{
    /* Both operands are then exact, so the one rounding is the right one. */
    if (cast->to->id == TYPE_DOUBLE && value->kind == VALUE_DECIMAL &&
        value->scale <= DIGITS_LARGEST_POWER &&
        digits_magnitude(value->integer) >> DBL_MANT_DIG == 0) {
        *value = value_float((double)value->integer / (double)digits_power_of_ten(value->scale));
        return true;
    }
    return floating_parse(cast->to, printed(cast, value), cast->arena, value, cast->err);
}

static bool to_float(const struct cast *cast, struct value *value)
{
    bool is_single = cast->to->id == TYPE_REAL;

    if (cast->from->id == TYPE_NUMERIC) {
        return numeric_to_float(cast, value);
    }
    if (type_is_integer(cast->from)) {
        *value = value_float(is_single ? (float)value->integer : (double)value->integer);
        return true;
    }
    double real = is_single ? (float)value->real : value->real;

    if ((isinf(real) || real == 0) && real != value->real) {
        error_set(cast->err, ERROR_DATA, "value out of range: %s",
                  real == 0 ? "underflow" : "overflow");
        return false;
    }
    *value = floating_value(real);
    return true;
}

/* A float keeps only the digits that its type always holds. */
static bool to_numeric(const struct cast *cast, struct value *value)
{
    char text[32];

    if (type_is_integer(cast->from)) {
        *value = numeric_from_integer(value->integer);
        return true;
    }
    snprintf(text, sizeof text, "%.*g", cast->from->id == TYPE_REAL ? FLT_DIG : DBL_DIG,
             value->real);
    return numeric_parse(slice_of(text), cast->arena, value, cast->err);
}

static bool date_to_timestamp(const struct cast *cast, struct value *value)
{
    if (datetime_is_infinite(value->integer)) {
        return true;
    }
    if (!timestamp_in_range((__int128)value->integer * MICROS_PER_DAY)) {
        error_set(cast->err, ERROR_DATA, "date out of range for timestamp");
        return false;
    }
    value->integer *= MICROS_PER_DAY;
    return true;
}

static bool timestamp_to_date(const struct cast *cast, struct value *value)
{
    (void)cast;
    if (!datetime_is_infinite(value->integer)) {
        value->integer = floor_divide(value->integer, MICROS_PER_DAY);
    }
    return true;
}

static bool to_time_of_day(const struct cast *cast, struct value *value)
{
    int64_t micros = value->integer;

    if (cast->from->id == TYPE_TIMETZ) {
        micros = timetz_of(value).micros;
    } else if (cast->from->id == TYPE_INTERVAL) {
        if (interval_is_infinite(interval_of(value))) {
            return fail_out_of_range("interval", cast->err);
        }
        micros = floor_remainder(interval_of(value).micros, MICROS_PER_DAY);
    } else if (datetime_is_infinite(micros)) {
        *value = (struct value){0};
        return true;
    } else if (cast->from->id != TYPE_TIME) {
        micros = floor_remainder(micros, MICROS_PER_DAY);
    }
    *value = cast->to->id == TYPE_TIME
                 ? value_integer(micros)
                 : timetz_value((struct timetz){.micros = micros}, cast->arena);
    return true;
}

static bool time_to_interval(const struct cast *cast, struct value *value)
{
    *value = interval_value((struct interval){.micros = value->integer}, cast->arena);
    return true;
}

static bool from_jsonb(const struct cast *cast, struct value *value)
{
    static const char *const names[] = {
        [PART_NULL] = "null",       [PART_STRING] = "string", [PART_NUMBER] = "numeric",
        [PART_BOOLEAN] = "boolean", [PART_ARRAY] = "array",   [PART_OBJECT] = "object"};
    enum part_kind kind = part_kind_of(part_of(value));
    const struct type *held = type_simple(kind == PART_NUMBER ? TYPE_NUMERIC : TYPE_BOOLEAN);
    struct value scalar;

    if (kind != (cast->to->id == TYPE_BOOLEAN ? PART_BOOLEAN : PART_NUMBER)) {
        error_set(cast->err, ERROR_DATA, "cannot cast jsonb %s to type %s", names[kind],
                  type_base_name(cast->to));
        return false;
    }
    return value_parse(held, part_of(value), cast->arena, &scalar, cast->err) &&
           cast_value(held, cast->to, &scalar, cast->arena, value, cast->err);
}

static const struct {
    enum type_id from;
    enum type_id to;
    cast_step *step;
    bool can_fail;
} pairs[] = {
    {TYPE_BOOLEAN, TYPE_INTEGER, keep, false},
    {TYPE_INTEGER, TYPE_BOOLEAN, to_boolean, false},
    {TYPE_DATE, TYPE_TIMESTAMP, date_to_timestamp, true},
    {TYPE_DATE, TYPE_TIMESTAMPTZ, date_to_timestamp, true},
    {TYPE_TIMESTAMP, TYPE_DATE, timestamp_to_date, false},
    {TYPE_TIMESTAMP, TYPE_TIME, to_time_of_day, false},
    {TYPE_TIMESTAMP, TYPE_TIMESTAMPTZ, keep, false},
    {TYPE_TIMESTAMPTZ, TYPE_DATE, timestamp_to_date, false},
    {TYPE_TIMESTAMPTZ, TYPE_TIME, to_time_of_day, false},
    {TYPE_TIMESTAMPTZ, TYPE_TIMETZ, to_time_of_day, false},
    {TYPE_TIMESTAMPTZ, TYPE_TIMESTAMP, keep, false},
    {TYPE_TIME, TYPE_TIMETZ, to_time_of_day, false},
    {TYPE_TIME, TYPE_INTERVAL, time_to_interval, false},
    {TYPE_TIMETZ, TYPE_TIME, to_time_of_day, false},
    {TYPE_INTERVAL, TYPE_TIME, to_time_of_day, true},
    {TYPE_JSON, TYPE_JSONB, from_string, true},
    {TYPE_JSONB, TYPE_JSON, keep, false},
};

struct conversion {
    cast_step *step; /* NULL if there is no cast. */
    bool can_fail;
};

static bool is_number(const struct type *type)
{
    return type_is_integer(type) || type_is_float(type) || type->id == TYPE_NUMERIC;
}

static struct conversion number_conversion(const struct type *from, const struct type *to)
{
    if (type_is_integer(to)) {
        return (struct conversion){to_integer, !type_is_integer(from) || from->id > to->id};
    }
    if (to->id == TYPE_NUMERIC) {
        return (struct conversion){to_numeric, false};
    }
    bool is_modest = from->has_modifier && from->precision - from->scale < FLT_MAX_10_EXP &&
                     -from->scale > FLT_MIN_10_EXP;

    return (struct conversion){to_float,
                               from->id == TYPE_DOUBLE || (from->id == TYPE_NUMERIC && !is_modest)};
}

/* For most carried types, Weir cannot tell what the database would make of a text. */
static bool can_be_read(const struct type *type)
{
    if (type_is_address(type) || range_element(type) || type_is_carried(type, "citext")) {
        return true;
    }
    return type->id == TYPE_ARRAY ? can_be_read(type->element)
                                  : type->id != TYPE_OTHER && type->id != TYPE_STRUCT;
}

static bool cast_can_fail(const struct type *from, const struct type *to);

static struct conversion conversion_for(const struct type *from, const struct type *to)
{
    if (from->id == TYPE_ARRAY && to->id == TYPE_ARRAY) {
        return (struct conversion){cast_exists(from->element, to->element) ? convert_elements
                                                                           : NULL,
                                   cast_can_fail(from->element, to->element)};
    }
    if (type_is_carried(from, "cidr") && type_is_carried(to, "inet")) {
        return (struct conversion){from_string, false};
    }
    if (type_is_carried(from, "hstore") && is_json(to)) {
        return (struct conversion){from_hstore, false};
    }
    if (from->id == to->id) {
        bool has_name = from->id == TYPE_ENUM || from->id == TYPE_OTHER;
        bool is_same = !has_name || strcmp(type_base_name(from), type_base_name(to)) == 0;

        return (struct conversion){is_same ? keep : NULL, false};
    }
    if (is_number(from) && is_number(to)) {
        return number_conversion(from, to);
    }
    if (from->id == TYPE_JSONB && (is_number(to) || to->id == TYPE_BOOLEAN)) {
        return (struct conversion){from_jsonb, true};
    }
    if (type_is_string(to)) {
        /* The output function of xml rewrites the declaration, which the cast keeps. */
        return (struct conversion){type_is_carried(from, "xml") ? NULL : to_string, false};
    }
    if (type_is_string(from) || from->id == TYPE_UNKNOWN) {
        return (struct conversion){can_be_read(to) ? from_string : NULL, true};
    }
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        if (pairs[i].from == from->id && pairs[i].to == to->id) {
            return (struct conversion){pairs[i].step, pairs[i].can_fail};
        }
    }
    return (struct conversion){0};
}

bool cast_exists(const struct type *from, const struct type *to)
{
    return conversion_for(from, to).step != NULL;
}

static bool cast_can_fail(const struct type *from, const struct type *to)
{
    return conversion_for(from, to).can_fail ||
           (to->has_modifier && (to->id == TYPE_NUMERIC || to->id == TYPE_INTERVAL));
}

static bool fit_numeric(const struct cast *cast, struct value *value)
{
    const struct type *type = cast->to;
    struct numeric_digits number;

    if (!numeric_round(value, type->scale, ROUND_NEAREST, cast->arena, value, cast->err)) {
        return false;
    }
    enum numeric_class class = numeric_classify(value);

    numeric_significant_digits(value, &number);
    if (class == NUMERIC_NAN || class == NUMERIC_ZERO ||
        (numeric_is_finite(value) && number.exponent <= type->precision - type->scale)) {
        return true;
    }
    error_set(cast->err, ERROR_DATA, "numeric field overflow");
    error_cause(cast->err, "A numeric(%d,%d) must round to less than 10^%d, either side of zero.",
                type->precision, type->scale, type->precision - type->scale);
    return false;
}

static void fit_string(const struct cast *cast, struct value *value)
{
    struct slice text = characters_first(value_slice(value), cast->to->precision);
    int64_t missing = cast->to->id == TYPE_CHAR ? cast->to->precision - characters_count(text) : 0;

    if (missing > 0) {
        size_t length = text.length + (size_t)missing;
        char *padded = memset(arena_bytes(cast->arena, length), ' ', length);

        if (text.length) {
            memcpy(padded, text.data, text.length);
        }
        text = (struct slice){padded, length};
    }
    *value = value_bytes(text);
}

/* A half goes away from zero. False on overflow. */
static bool fit_micros(const struct type *type, int64_t *micros)
{
    bool drops_digits = type->precision >= 0 && type->precision < TIME_PRECISION;
    int64_t unit = digits_power_of_ten(drops_digits ? TIME_PRECISION - type->precision : 0);
    int64_t rounded;

    if (__builtin_add_overflow(*micros, *micros < 0 ? -unit / 2 : unit / 2, &rounded)) {
        return false;
    }
    *micros = rounded - rounded % unit;
    return true;
}

static bool apply_modifier(const struct cast *cast, struct value *value)
{
    if (cast->to->id == TYPE_NUMERIC) {
        return fit_numeric(cast, value);
    }
    if (type_is_string(cast->to)) {
        fit_string(cast, value);
    } else if (cast->to->id == TYPE_TIMETZ) {
        struct timetz time = timetz_of(value);

        fit_micros(cast->to, &time.micros);
        *value = timetz_value(time, cast->arena);
    } else if (cast->to->id == TYPE_INTERVAL) {
        struct interval interval = interval_of(value);

        if (!fit_micros(cast->to, &interval.micros) && !interval_is_infinite(interval)) {
            return fail_out_of_range("interval", cast->err);
        }
        *value = interval_value(interval, cast->arena);
    } else if (value->kind == VALUE_INTEGER) {
        fit_micros(cast->to, &value->integer); /* An infinity overflows, and so stays. */
    }
    return true;
}

bool cast_value(const struct type *from, const struct type *to, const struct value *value,
                struct arena *arena, struct value *out, struct error *err)
{
    struct cast cast = {from, to, arena, err};
    cast_step *step = conversion_for(from, to).step;

    *out = *value;
    if (value_is_null(out)) {
        return true;
    }
    assert(step); /* The binder asked cast_exists. */
    return step(&cast, out) &&
           (!to->has_modifier || value_is_null(out) || apply_modifier(&cast, out));
}

static bool eval_cast(const struct call *call, struct value *out)
{
    return cast_value(call_type(call, 0), call->expr->type, &call->arguments[0], call->arena, out,
                      call->err);
}

static bool call_can_fail(const struct expr *expr)
{
    return cast_can_fail(expr->arguments[0]->type, expr->type);
}

static bool eval_relabel(const struct call *call, struct value *out)
{
    *out = call->arguments[0];
    return true;
}

static bool eval_date_as_bound(const struct call *call, struct value *out)
{
    int64_t date = call->arguments[0].integer;
    int64_t bounded =
        date >= DATE_FIRST && date < DATE_TIMESTAMP_END ? date : DATE_TIMESTAMP_END + 1;

    *out = value_integer(datetime_is_infinite(date) ? date : bounded * MICROS_PER_DAY);
    return true;
}

const struct function function_cast = {
    .name = "cast", .eval = eval_cast, .can_fail = call_can_fail};
const struct function function_relabel = {
    .name = "relabel", .eval = eval_relabel, .never_fails = true};
const struct function function_date_as_bound = {
    .name = "bound", .eval = eval_date_as_bound, .never_fails = true};
