#include "format/record/decimal.h"

#include <gmp.h>
#include <stdlib.h>

#include "data/digits.h"
#include "format/record/datum.h"

enum {
    SMALLEST_PLAIN_EXPONENT = -6,
    /* Mantissas and powers of ten up to these are exact, so one operation rounds correctly. */
    EXACT_DOUBLE_DIGITS = 15,
    EXACT_FLOAT_DIGITS = 7,
    EXACT_FLOAT_POWER = 10,
    SHORT_TEXT = 64,
};

static struct slice take_digits(struct slice *rest)
{
    struct slice digits = {rest->data, 0};

    while (digits.length < rest->length && digits_is_digit(digits.data[digits.length])) {
        digits.length++;
    }
    *rest = slice_from(*rest, digits.length);
    return digits;
}

static bool take(struct slice *rest, char wanted)
{
    bool is_there = rest->length && rest->data[0] == wanted;

    *rest = slice_from(*rest, is_there);
    return is_there;
}

/* Returns whether it is a minus. */
static bool take_sign(struct slice *rest)
{
    return !take(rest, '+') && take(rest, '-');
}

static bool take_exponent(struct slice *rest, int64_t *exponent)
{
    bool is_negative = take_sign(rest);
    struct slice digits = take_digits(rest);

    for (size_t i = 0; i < digits.length && *exponent <= INT32_MAX; i++) {
        *exponent = *exponent * 10 + (digits.data[i] - '0');
    }
    bool fits = *exponent <= INT32_MAX;

    *exponent = is_negative ? -*exponent : *exponent;
    return digits.length && fits;
}

bool decimal_scan(struct slice text, struct decimal_text *out)
{
    struct slice rest = text;
    int64_t exponent = 0;

    out->text = text;
    out->is_negative = take_sign(&rest);
    out->whole = take_digits(&rest);
    out->fraction = take(&rest, '.') ? take_digits(&rest) : (struct slice){0};
    if ((take(&rest, 'e') || take(&rest, 'E')) && !take_exponent(&rest, &exponent)) {
        return false;
    }
    int64_t scale = (int64_t)out->fraction.length - exponent;

    out->scale = (int32_t)scale;
    return !rest.length && (out->whole.length || out->fraction.length) && out->scale == scale;
}

static int64_t digit_count(const struct decimal_text *decimal)
{
    return (int64_t)(decimal->whole.length + decimal->fraction.length);
}

/* Past the last digit come zeros. */
static unsigned digit_at(const struct decimal_text *decimal, int64_t place)
{
    size_t index = (size_t)place;

    if (index < decimal->whole.length) {
        return (unsigned)(decimal->whole.data[index] - '0');
    }
    index -= decimal->whole.length;
    return index < decimal->fraction.length ? (unsigned)(decimal->fraction.data[index] - '0') : 0;
}

/* The low 64 bits of the number that the first digits spell. Only the last 64 bear on them. */
static uint64_t leading_digits(const struct decimal_text *decimal, int64_t count)
{
    uint64_t number = 0;

    for (int64_t i = count > 64 ? count - 64 : 0; i < count; i++) {
        number = number * 10 + digit_at(decimal, i);
    }
    return number;
}

int64_t decimal_text_to_integer(const struct decimal_text *decimal)
{
    uint64_t magnitude = leading_digits(decimal, digit_count(decimal) - decimal->scale);

    return (int64_t)(decimal->is_negative ? -magnitude : magnitude);
}

bool decimal_text_to_exact(const struct decimal_text *decimal, int64_t *out)
{
    int64_t point = digit_count(decimal) - decimal->scale;

    for (int64_t i = 0; i < digit_count(decimal); i++) {
        if (digit_at(decimal, i) && (i >= point || point - i > DIGITS_LARGEST_POWER + 1)) {
            return false;
        }
    }
    *out = decimal_text_to_integer(decimal);
    return *out == 0 || (*out < 0) == decimal->is_negative;
}

static bool is_zero(const struct decimal_text *decimal)
{
    for (int64_t i = 0; i < digit_count(decimal); i++) {
        if (digit_at(decimal, i)) {
            return false;
        }
    }
    return true;
}

static double to_real_with_library(struct slice text, bool is_single)
{
    char room[SHORT_TEXT];
    struct buffer copy = {0};
    char *start = text.length < sizeof room ? room : buffer_reserve(&copy, text.length + 1);

    memcpy(start, text.data, text.length);
    start[text.length] = '\0';
    double real = is_single ? strtof(start, NULL) : strtod(start, NULL);

    buffer_free(&copy);
    return real;
}

double decimal_text_to_real(const struct decimal_text *decimal, bool is_single)
{
    int64_t count = digit_count(decimal);

    if (count > (is_single ? EXACT_FLOAT_DIGITS : EXACT_DOUBLE_DIGITS) || decimal->scale < 0 ||
        decimal->scale > (is_single ? EXACT_FLOAT_POWER : DIGITS_LARGEST_POWER)) {
        return is_zero(decimal) ? 0 : to_real_with_library(decimal->text, is_single);
    }
    int64_t number = (int64_t)leading_digits(decimal, count) * (decimal->is_negative ? -1 : 1);
    int64_t power = digits_power_of_ten(decimal->scale);

    return is_single ? (float)number / (float)power : (double)number / (double)power;
}

static void negate(char *bytes, size_t length)
{
    unsigned carry = 1;

    while (length--) {
        carry += (uint8_t)~bytes[length];
        bytes[length] = (char)carry;
        carry >>= 8;
    }
}

/* With room for a sign bit. */
static char *wide_magnitude(const struct decimal_text *decimal, struct weir_workspace *workspace,
                            size_t *length)
{
    struct buffer digits = {0};
    mpz_t number;

    buffer_append_slice(&digits, decimal->whole);
    buffer_append_slice(&digits, decimal->fraction);
    mpz_init_set_str(number, buffer_text(&digits), 10);
    *length = mpz_sizeinbase(number, 256) + 1;
    char *bytes = workspace->allocate(workspace, *length, 1);

    mpz_export(bytes + 1, NULL, 1, 1, 1, 0, number);
    mpz_clear(number);
    buffer_free(&digits);
    return bytes;
}

struct weir_datum decimal_text_to_datum(const struct decimal_text *decimal,
                                        struct weir_workspace *workspace)
{
    size_t length = sizeof(uint64_t);
    char *bytes;

    if (digit_count(decimal) <= DIGITS_LARGEST_POWER) {
        uint64_t magnitude = htobe64(leading_digits(decimal, digit_count(decimal)));

        bytes = memcpy(workspace->allocate(workspace, length, 1), &magnitude, length);
    } else {
        bytes = wide_magnitude(decimal, workspace, &length);
    }
    if (decimal->is_negative) {
        negate(bytes, length);
    }
    return decimal_from_bytes((struct slice){bytes, length}, decimal->scale);
}

static bool is_sign_of(char byte, char next)
{
    return (uint8_t)byte == (next & 0x80 ? 0xff : 0);
}

struct weir_datum decimal_from_bytes(struct slice unscaled, int32_t scale)
{
    while (unscaled.length > 1 && is_sign_of(unscaled.data[0], unscaled.data[1])) {
        unscaled = slice_from(unscaled, 1);
    }
    unscaled = unscaled.length ? unscaled : (struct slice){"", 1};
    return (struct weir_datum){
        .type = WEIR_DATUM_DECIMAL, .scale = scale, .bytes = {unscaled.data, unscaled.length}};
}

static void print_digits(struct slice digits, int32_t scale, struct buffer *out)
{
    int64_t exponent = (int64_t)digits.length - 1 - scale;

    if (scale >= 0 && exponent >= SMALLEST_PLAIN_EXPONENT) {
        digits_append_scaled(digits, (size_t)scale, out);
        return;
    }
    digits_append_scaled(digits, digits.length ? digits.length - 1 : 0, out);
    buffer_append_text(out, exponent < 0 ? "E" : "E+");
    digits_append(exponent, out);
}

struct slice decimal_text_digits(const struct decimal_text *decimal, struct arena *arena)
{
    char *digits = arena_bytes(arena, (size_t)digit_count(decimal));
    size_t length = 0;

    for (int64_t i = 0; i < digit_count(decimal); i++) {
        digits[length] = (char)('0' + digit_at(decimal, i));
        length += length || digits[0] != '0';
    }
    return (struct slice){digits, length};
}

void decimal_text_print(const struct decimal_text *decimal, struct arena *scratch,
                        struct buffer *out)
{
    struct slice digits = decimal_text_digits(decimal, scratch);

    if (decimal->is_negative && digits.length) {
        buffer_append_byte(out, '-');
    }
    print_digits(digits.length ? digits : slice_of("0"), decimal->scale, out);
}

static void print_wide(struct slice unscaled, int32_t scale, struct buffer *out)
{
    struct buffer scratch = {0};
    mpz_t number;

    buffer_append_slice(&scratch, unscaled);
    if (unscaled.data[0] & 0x80) {
        negate(scratch.data, scratch.length);
    }
    mpz_init(number);
    mpz_import(number, scratch.length, 1, 1, 1, 0, scratch.data);
    char *digits = buffer_reserve(&scratch, mpz_sizeinbase(number, 10) + 2);

    print_digits(slice_of(mpz_get_str(digits, 10, number)), scale, out);
    mpz_clear(number);
    buffer_free(&scratch);
}

void decimal_print(const struct weir_datum *decimal, struct buffer *out)
{
    struct weir_datum minimal = decimal_from_bytes(datum_slice(decimal), decimal->scale);
    struct slice unscaled = datum_slice(&minimal);
    bool is_negative = unscaled.data[0] & 0x80;

    if (is_negative) {
        buffer_append_byte(out, '-');
    }
    if (unscaled.length > sizeof(uint64_t)) {
        print_wide(unscaled, decimal->scale, out);
        return;
    }
    uint64_t number = is_negative ? UINT64_MAX : 0;
    char room[DIGITS_LONGEST];

    for (size_t i = 0; i < unscaled.length; i++) {
        number = number << 8 | (uint8_t)unscaled.data[i];
    }
    print_digits(digits_of(is_negative ? -number : number, room), decimal->scale, out);
}
