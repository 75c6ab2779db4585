#include "data/numeric.h"

#include "base/text.h"
#include "data/scanner.h"

enum {
    LARGEST_EXPONENT = INT32_MAX / 2
};

struct value numeric_from_integer(int64_t integer)
{
    return integer == INT64_MIN ? value_bytes(slice_of("-9223372036854775808"))
                                : numeric_small(integer, 0);
}

struct value numeric_special(enum numeric_class class)
{
    if (class == NUMERIC_NAN) {
        return value_bytes(slice_of("NaN"));
    }
    return value_bytes(slice_of(class == NUMERIC_INFINITY ? "Infinity" : "-Infinity"));
}

static bool fail_overflow(struct error *err)
{
    error_set(err, ERROR_DATA, "value overflows numeric format");
    return false;
}

static bool is_zero_digit(char character)
{
    return character == '0';
}

static bool fits_small(struct slice digits, int64_t zeros, int64_t *out)
{
    if (!digits.length) {
        *out = 0;
        return true;
    }
    return zeros <= DIGITS_LARGEST_POWER && text_to_integer(digits, out) &&
           !__builtin_mul_overflow(*out, digits_power_of_ten((int)zeros), out);
}

bool numeric_from_digits(bool is_negative, struct slice digits, int64_t scale, struct arena *arena,
                         struct value *out, struct error *err)
{
    int64_t zeros = scale < 0 ? -scale : 0;
    int64_t small;

    scan_while(&digits, is_zero_digit);
    if (scale > NUMERIC_MAX_SCALE ||
        (digits.length && (int64_t)digits.length - scale > NUMERIC_MAX_WHOLE_DIGITS)) {
        return fail_overflow(err);
    }
    scale += zeros;
    if (fits_small(digits, zeros, &small)) {
        *out = numeric_small(is_negative ? -small : small, (int)scale);
        return true;
    }
    struct buffer text = {0};

    if (is_negative) {
        buffer_append_byte(&text, '-');
    }
    digits_append_scaled(digits, (size_t)scale, &text);
    digits_append_zeros((size_t)zeros, &text);
    *out = value_bytes(arena_copy(arena, buffer_slice(&text)));
    buffer_free(&text);
    return true;
}

enum numeric_class numeric_classify(const struct value *value)
{
    if (value->kind != VALUE_BYTES) {
        return NUMERIC_ZERO + (value->integer > 0) - (value->integer < 0);
    }
    struct slice text = value_slice(value);
    bool is_negative = scan_character(&text, '-');

    switch (scan_peek(&text)) {
    case 'N':
        return NUMERIC_NAN;
    case 'I':
        return is_negative ? NUMERIC_MINUS_INFINITY : NUMERIC_INFINITY;
    default:
        return is_negative ? NUMERIC_NEGATIVE : NUMERIC_POSITIVE;
    }
}

bool numeric_is_finite(const struct value *value)
{
    enum numeric_class class = numeric_classify(value);

    return class >= NUMERIC_NEGATIVE && class <= NUMERIC_POSITIVE;
}

int numeric_scale(const struct value *value)
{
    if (value->kind != VALUE_BYTES) {
        return value->scale;
    }
    const char *point = value->length ? memchr(value->bytes, '.', value->length) : NULL;

    return point ? (int)(value->bytes + value->length - point - 1) : 0;
}

static bool is_zero_or_point(char character)
{
    return character == '0' || character == '.';
}

void numeric_significant_digits(const struct value *value, struct numeric_digits *out)
{
    struct slice digits = value->kind == VALUE_BYTES
                              ? value_slice(value)
                              : digits_of(digits_magnitude(value->integer), out->room);

    scan_character(&digits, '-');
    scan_while(&digits, is_zero_or_point);
    bool has_point = digits.length && memchr(digits.data, '.', digits.length);

    out->exponent = (int64_t)digits.length - has_point - numeric_scale(value);
    while (digits.length && is_zero_or_point(digits.data[digits.length - 1])) {
        digits.length--;
    }
    out->digits = digits;
}

static int compare_magnitudes(const struct value *left, const struct value *right)
{
    struct numeric_digits first;
    struct numeric_digits second;

    numeric_significant_digits(left, &first);
    numeric_significant_digits(right, &second);
    if (first.exponent != second.exponent) {
        return first.exponent < second.exponent ? -1 : 1;
    }
    for (;;) {
        scan_character(&first.digits, '.');
        scan_character(&second.digits, '.');
        int order = scan_peek(&first.digits) - scan_peek(&second.digits);

        if (order || !first.digits.length || !second.digits.length) {
            return order;
        }
        scan_take(&first.digits, 1);
        scan_take(&second.digits, 1);
    }
}

int numeric_compare(const struct value *left, const struct value *right)
{
    int shift = left->scale - right->scale;

    if (left->kind == VALUE_DECIMAL && right->kind == VALUE_DECIMAL &&
        shift >= -DIGITS_LARGEST_POWER && shift <= DIGITS_LARGEST_POWER) {
        __int128 first = (__int128)left->integer * digits_power_of_ten(shift < 0 ? -shift : 0);
        __int128 second = (__int128)right->integer * digits_power_of_ten(shift > 0 ? shift : 0);

        return (first > second) - (first < second);
    }
    enum numeric_class class = numeric_classify(left);
    int order = (int)class - (int)numeric_classify(right);

    if (order || (class != NUMERIC_NEGATIVE && class != NUMERIC_POSITIVE)) {
        return order;
    }
    order = compare_magnitudes(left, right);
    return class == NUMERIC_NEGATIVE ? -order : order;
}

/* The usual case: a sign, at most eighteen digits and a point. */
static bool parse_short(struct slice text, struct value *out)
{
    bool is_negative = scan_character(&text, '-');
    int64_t digits = 0;
    size_t point = 0;

    if (text.length == 0 || text.length > DIGITS_LARGEST_POWER) {
        return false;
    }
    for (size_t i = 0; i < text.length; i++) {
        if (digits_is_digit(text.data[i])) {
            digits = digits * 10 + (text.data[i] - '0');
        } else if (text.data[i] == '.' && i > 0 && !point) {
            point = i;
        } else {
            return false;
        }
    }
    *out =
        numeric_small(is_negative ? -digits : digits, point ? (int)(text.length - point - 1) : 0);
    return true;
}

static bool parse_special(struct slice text, struct value *out)
{
    if (scan_is_word(text, "nan")) {
        *out = numeric_special(NUMERIC_NAN);
        return true;
    }
    bool is_negative = scan_sign(&text);

    if (scan_is_word(text, "infinity") || scan_is_word(text, "inf")) {
        *out = numeric_special(is_negative ? NUMERIC_MINUS_INFINITY : NUMERIC_INFINITY);
        return true;
    }
    return false;
}

static bool scan_exponent(struct slice *text, int64_t *out)
{
    *out = 0;
    if (!scan_character(text, 'e') && !scan_character(text, 'E')) {
        return true;
    }
    bool is_negative = scan_sign(text);
    size_t length = scan_number(text, out);

    *out = is_negative ? -*out : *out;
    return length > 0;
}

bool numeric_parse(struct slice text, struct arena *arena, struct value *out, struct error *err)
{
    if (parse_short(text, out)) {
        return true;
    }
    struct slice rest = text_trim(text);

    if (parse_special(rest, out)) {
        return true;
    }
    bool is_negative = scan_sign(&rest);
    struct slice whole = scan_while(&rest, digits_is_digit);
    struct slice fraction = {0};
    int64_t exponent;

    if (scan_character(&rest, '.')) {
        fraction = scan_while(&rest, digits_is_digit);
    }
    size_t length = whole.length + fraction.length;

    if (!length || !scan_exponent(&rest, &exponent) || rest.length) {
        return scan_fail("numeric", text, err);
    }
    if (digits_magnitude(exponent) >= LARGEST_EXPONENT) {
        return fail_overflow(err);
    }
    char *digits = arena_bytes(arena, length);

    memcpy(digits, whole.data, whole.length);
    if (fraction.length) {
        memcpy(digits + whole.length, fraction.data, fraction.length);
    }
    return numeric_from_digits(is_negative, (struct slice){digits, length},
                               (int64_t)fraction.length - exponent, arena, out, err);
}

void numeric_print(const struct value *value, struct buffer *out)
{
    char room[DIGITS_LONGEST];

    if (value->kind == VALUE_BYTES) {
        buffer_append_slice(out, value_slice(value));
        return;
    }
    if (value->integer < 0) {
        buffer_append_byte(out, '-');
    }
    digits_append_scaled(digits_of(digits_magnitude(value->integer), room), (size_t)value->scale,
                         out);
}
