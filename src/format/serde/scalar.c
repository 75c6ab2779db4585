#include "format/serde/scalar.h"

#include "base/text.h"
#include "data/datetime.h"
#include "data/floating.h"
#include "data/ksql_type.h"
#include "data/numeric.h"
#include "format/base64.h"
#include "format/record/java_real.h"

enum {
    MICROS_PER_MILLI = 1000,
    /* Two decimals with no more digits than this are never the same double. */
    DISTINCT_DIGITS = 15,
};

struct value scalar_string(struct slice bytes, struct arena *arena)
{
    if (text_is_utf8(bytes)) {
        return value_bytes(bytes);
    }
    struct buffer repaired = {0};

    text_append_repaired(bytes, &repaired);
    struct value value = value_bytes(arena_copy(arena, buffer_slice(&repaired)));

    buffer_free(&repaired);
    return value;
}

bool scalar_from_epoch(const struct type *type, int64_t number, struct value *out,
                       struct error *err)
{
    __int128 held = (__int128)number * MICROS_PER_MILLI;
    bool fits;

    if (type->id == TYPE_DATE) {
        held = (__int128)number + DATE_UNIX_EPOCH;
        fits = number == (int32_t)number;
    } else if (type->id == TYPE_TIME) {
        fits = held >= 0 && held <= MICROS_PER_DAY;
    } else {
        held += DATE_UNIX_EPOCH * MICROS_PER_DAY;
        fits = held > INT64_MIN && held < INT64_MAX;
    }
    if (!fits) {
        error_set(err, ERROR_DATA, "the number is out of the range of a %s",
                  ksql_type_base_name(type));
    }
    *out = value_integer((int64_t)held);
    return fits;
}

int64_t scalar_to_epoch(const struct type *type, const struct value *value)
{
    if (type->id == TYPE_DATE) {
        return value->integer - DATE_UNIX_EPOCH;
    }
    int64_t millis = floor_divide(value->integer, MICROS_PER_MILLI);

    return type->id == TYPE_TIME ? millis
                                 : millis - DATE_UNIX_EPOCH * (MICROS_PER_DAY / MICROS_PER_MILLI);
}

bool scalar_fit_decimal(const struct type *type, const struct decimal_text *decimal,
                        struct arena *arena, struct value *out, struct error *err)
{
    struct slice digits = decimal_text_digits(decimal, arena);
    int64_t scale = decimal->scale;

    if (!type->has_modifier) {
        return numeric_from_digits(decimal->is_negative, digits, scale, arena, out, err);
    }
    for (; digits.length && digits.data[digits.length - 1] == '0'; scale--) {
        digits.length--;
    }
    scale = digits.length ? scale : type->scale;
    if (scale > type->scale || (int64_t)digits.length - scale > type->precision - type->scale) {
        error_set(err, ERROR_DATA,
                  "the number has too many digits %s its point for DECIMAL(%d, %d)",
                  scale > type->scale ? "after" : "before", type->precision, type->scale);
        return false;
    }
    size_t zeros = (size_t)(type->scale - scale);
    char *padded = arena_bytes(arena, digits.length + zeros);

    memset(padded, '0', digits.length + zeros);
    memcpy(padded, digits.data, digits.length);
    return numeric_from_digits(decimal->is_negative, (struct slice){padded, digits.length + zeros},
                               type->scale, arena, out, err);
}

bool scalar_parse(const struct type *type, struct slice text, struct arena *arena,
                  struct value *out, struct error *err)
{
    struct decimal_text decimal;
    int64_t integer;
    double real;

    if (type_is_string(type)) {
        *out = value_bytes(text);
        return true;
    }
    if (type_is_integer(type) && text_to_integer(text, &integer) &&
        type_holds_integer(type, integer)) {
        *out = value_integer(integer);
        return true;
    }
    if (type_is_float(type) && java_real_parse(text, false, &real)) {
        *out = floating_value(real);
        return true;
    }
    if (type->id == TYPE_BYTEA && base64_decode(text, arena, &text)) {
        *out = value_bytes(text);
        return true;
    }
    if (type->id == TYPE_NUMERIC && decimal_scan(text, &decimal)) {
        return scalar_fit_decimal(type, &decimal, arena, out, err);
    }
    if (scalar_is_instant(type) && text_to_integer(text, &integer)) {
        return scalar_from_epoch(type, integer, out, err);
    }
    error_set(err, ERROR_DATA, "the text cannot be read as %s%s", ksql_type_base_name(type),
              type->id == TYPE_BYTEA ? " in base64" : "");
    return false;
}

/* Most doubles in records were once short decimals, which one exact division finds again. */
static bool print_short_double(double real, struct buffer *out)
{
    double magnitude = fabs(real);
    int scale = DISTINCT_DIGITS;

    if (!(magnitude >= 1e-3 && magnitude < 1e7)) {
        return false;
    }
    while (magnitude >= (double)digits_power_of_ten(DISTINCT_DIGITS - scale)) {
        scale--;
    }
    double power = (double)digits_power_of_ten(scale);
    uint64_t number = (uint64_t)(magnitude * power + 0.5);
    char room[DIGITS_LONGEST];

    if ((double)number / power != magnitude) {
        return false;
    }
    for (; scale > 4 && number % 10000 == 0; scale -= 4) {
        number /= 10000;
    }
    for (; scale > 1 && number % 10 == 0; scale--) {
        number /= 10;
    }
    if (real < 0) {
        buffer_append_byte(out, '-');
    }
    digits_append_scaled(digits_of(number, room), (size_t)scale, out);
    return true;
}

void scalar_print_double(double real, struct buffer *out)
{
    if (!print_short_double(real, out)) {
        java_real_print(real, false, out);
    }
}

void scalar_print(const struct type *type, const struct value *value, struct buffer *out)
{
    if (type_is_integer(type)) {
        digits_append(value->integer, out);
    } else if (type_is_float(type)) {
        scalar_print_double(value->real, out);
    } else if (type->id == TYPE_BOOLEAN) {
        buffer_append_text(out, value->integer ? "true" : "false");
    } else if (type->id == TYPE_NUMERIC) {
        numeric_print(value, out);
    } else if (scalar_is_instant(type)) {
        digits_append(scalar_to_epoch(type, value), out);
    } else if (type->id == TYPE_BYTEA) {
        base64_encode(value_slice(value), out);
    } else {
        buffer_append_slice(out, value_slice(value));
    }
}
