/*
 * Printing is Steele and White's free-format method: a value is the fraction rest / unit,
 * and digits are taken from it until what is left is within a margin of half the gap
 * to the next value. Java's digits depend on where it computes that in machine words,
 * which may overflow, so the same widths are used here.
 */
#include "format/record/java_real.h"

#include <float.h>
#include <gmp.h>
#include <math.h>
#include <stdlib.h>

#include "data/digits.h"
#include "format/record/decimal.h"
#include "format/record/unicode.h"

enum {
    POWERS_OF_FIVE = 27,
    FIRST_PLAIN_EXPONENT = -3,
    LAST_PLAIN_EXPONENT = 6,
};

/* mantissa * 2^(exponent - bits + 1), with an odd mantissa of that many bits. */
struct binary {
    uint64_t mantissa;
    int bits;
    int exponent;
    int precision; /* How many bits its type has at this magnitude. */
};

/* rest = mantissa * 5^fives * 2^rest_twos, margin = 5^fives * 2^margin_twos, and so on. */
struct fraction {
    int fives;
    int unit_fives;
    int rest_twos;
    int unit_twos;
    int margin_twos;
};

struct digits {
    uint64_t number;
    int count;
    int exponent;   /* Of the first digit. */
    bool may_stop;  /* The digits so far are close enough. */
    bool may_raise; /* So they are with the last one raised. */
    int half;       /* How the rest compares with half of the last digit. */
};

static int larger(int left, int right)
{
    return left > right ? left : right;
}

static uint64_t power_of_five(int exponent)
{
    if (exponent <= DIGITS_LARGEST_POWER) {
        return (uint64_t)digits_power_of_ten(exponent) >> exponent;
    }
    return power_of_five(DIGITS_LARGEST_POWER) * power_of_five(exponent - DIGITS_LARGEST_POWER);
}

static int bits_of_power_of_five(int exponent)
{
    if (exponent == 0 || exponent >= POWERS_OF_FIVE) {
        return 3 * exponent;
    }
    return 64 - __builtin_clzll(power_of_five(exponent));
}

static struct binary split(double real, bool is_single)
{
    uint64_t raw;

    memcpy(&raw, &real, sizeof raw);
    int biased = (int)(raw >> (DBL_MANT_DIG - 1));
    uint64_t hidden = UINT64_C(1) << (DBL_MANT_DIG - 1);
    uint64_t mantissa = (raw & (hidden - 1)) | (biased ? hidden : 0);
    int length = 64 - __builtin_clzll(mantissa);
    int zeros = __builtin_ctzll(mantissa);
    int exponent = larger(biased, 1) - (DBL_MAX_EXP - 1) - (DBL_MANT_DIG - length);
    int lost = larger(0, (is_single ? FLT_MIN_EXP : DBL_MIN_EXP) - 1 - exponent);

    return (struct binary){mantissa >> zeros, length - zeros, exponent,
                           (is_single ? FLT_MANT_DIG : DBL_MANT_DIG) - lost};
}

/* Returns whether another digit is needed. The first may be a zero, if the estimate was high. */
static bool take_digit(struct digits *digits, uint64_t digit, bool is_first)
{
    if (is_first && digit == 0 && !digits->may_raise) {
        digits->exponent--;
    } else {
        digits->number = digits->number * 10 + digit;
        digits->count++;
    }
    if (is_first &&
        (digits->exponent < FIRST_PLAIN_EXPONENT || digits->exponent > LAST_PLAIN_EXPONENT + 1)) {
        return true;
    }
    return !digits->may_stop && !digits->may_raise;
}

static int64_t wrap(uint64_t number, bool is_narrow)
{
    return is_narrow ? (int32_t)number : (int64_t)number;
}

static void divide_in_words(uint64_t mantissa, const struct fraction *fraction, bool is_narrow,
                            struct digits *digits)
{
    uint64_t rest = mantissa * power_of_five(fraction->fives) << fraction->rest_twos;
    uint64_t unit = power_of_five(fraction->unit_fives) << fraction->unit_twos;
    uint64_t margin = power_of_five(fraction->fives) << fraction->margin_twos;
    uint64_t digit;
    bool is_first = true;

    for (;; is_first = false) {
        digit = rest / unit;
        rest = rest % unit * 10;
        margin *= 10;
        bool has_overflowed = !is_first && wrap(margin, is_narrow) <= 0;

        digits->may_stop = has_overflowed || (int64_t)rest < wrap(margin, is_narrow);
        digits->may_raise = has_overflowed || wrap(rest + margin, is_narrow) > (int64_t)unit * 10;
        if (!take_digit(digits, digit, is_first)) {
            break;
        }
    }
    int64_t excess = wrap(2 * rest - unit * 10, is_narrow);

    digits->half = (excess > 0) - (excess < 0);
}

static void set_product(mpz_t out, uint64_t factor, int fives, int twos)
{
    mpz_ui_pow_ui(out, 5, (unsigned long)fives);
    mpz_mul_ui(out, out, factor);
    mpz_mul_2exp(out, out, (mp_bitcnt_t)twos);
}

static void divide_widely(uint64_t mantissa, const struct fraction *fraction, struct digits *digits)
{
    mpz_t rest;
    mpz_t unit;
    mpz_t ten_units;
    mpz_t margin;
    mpz_t work;

    mpz_inits(rest, unit, ten_units, margin, work, NULL);
    set_product(rest, mantissa, fraction->fives, fraction->rest_twos);
    set_product(unit, 1, fraction->unit_fives, fraction->unit_twos);
    set_product(margin, 1, fraction->fives, fraction->margin_twos);
    mpz_mul_ui(ten_units, unit, 10);
    for (bool is_first = true;; is_first = false) {
        mpz_tdiv_qr(work, rest, rest, unit);
        uint64_t digit = mpz_get_ui(work);

        mpz_mul_ui(rest, rest, 10);
        mpz_mul_ui(margin, margin, 10);
        mpz_add(work, rest, margin);
        digits->may_stop = mpz_cmp(rest, margin) < 0;
        digits->may_raise = mpz_cmp(work, ten_units) >= 0;
        if (!take_digit(digits, digit, is_first)) {
            break;
        }
    }
    mpz_mul_2exp(work, rest, 1);
    digits->half = mpz_cmp(work, ten_units);
    mpz_clears(rest, unit, ten_units, margin, work, NULL);
}

/* The decimal exponent, or one more, from the tangent to the logarithm at 1.5. */
static int estimate_exponent(const struct binary *binary)
{
    double leading = (double)binary->mantissa / (double)(UINT64_C(1) << (binary->bits - 1));

    return (int)floor((leading - 1.5) * 0.289529654 + 0.176091259 +
                      binary->exponent * 0.301029995663981);
}

static struct fraction make_fraction(const struct binary *binary, int tens)
{
    struct fraction fraction = {.fives = larger(0, -tens), .unit_fives = larger(0, tens)};
    int top = fraction.fives + binary->exponent;
    int rest = top - (binary->bits - 1);
    /* Below a power of two the gap is half as wide. */
    int margin = top - binary->precision - (binary->bits == 1);
    int common = margin < fraction.unit_fives ? margin : fraction.unit_fives;

    fraction.rest_twos = rest - common;
    fraction.unit_twos = fraction.unit_fives - common;
    fraction.margin_twos = margin - common;
    return fraction;
}

/* These return digits that are to be multiplied by 10^*exponent. */

static uint64_t digits_of_fraction(const struct binary *binary, int *exponent)
{
    struct digits digits = {.exponent = estimate_exponent(binary)};
    struct fraction fraction = make_fraction(binary, digits.exponent);
    int width = larger(binary->bits + fraction.rest_twos + bits_of_power_of_five(fraction.fives),
                       fraction.unit_twos + 1 + bits_of_power_of_five(fraction.unit_fives + 1));

    if (width < 64) {
        divide_in_words(binary->mantissa, &fraction, width < 32, &digits);
    } else {
        divide_widely(binary->mantissa, &fraction, &digits);
    }
    bool is_nearer_above = digits.half > 0 || (digits.half == 0 && digits.number % 2);

    *exponent = digits.exponent - digits.count + 1;
    return digits.number + (digits.may_raise && (!digits.may_stop || is_nearer_above));
}

/* Only the digits that lie wholly below the type's precision are rounded away. */
static uint64_t digits_of_integer(const struct binary *binary, int *exponent)
{
    uint64_t number = binary->mantissa << (binary->exponent - binary->bits + 1);
    int spare_bits = binary->exponent - binary->precision - 1;

    *exponent = spare_bits > 0 ? (int)(spare_bits * (M_LN2 / M_LN10)) : 0;
    uint64_t power = (uint64_t)digits_power_of_ten(*exponent);

    return *exponent ? (number + power / 2) / power : number;
}

static void print_positive(double real, bool is_single, struct buffer *out)
{
    struct binary binary = split(real, is_single);
    bool is_integer = binary.bits <= binary.exponent + 1 && binary.exponent < 63;
    int exponent;
    uint64_t number =
        is_integer ? digits_of_integer(&binary, &exponent) : digits_of_fraction(&binary, &exponent);
    char room[DIGITS_LONGEST];
    struct slice digits = digits_of(number, room);
    int leading = exponent + (int)digits.length - 1;

    while (digits.length > 1 && digits.data[digits.length - 1] == '0') {
        digits.length--;
    }
    bool is_plain = leading >= FIRST_PLAIN_EXPONENT && leading <= LAST_PLAIN_EXPONENT;
    int scale = (int)digits.length - 1 - (is_plain ? leading : 0);

    if (scale > 0) {
        digits_append_scaled(digits, (size_t)scale, out);
    } else {
        buffer_append_slice(out, digits);
        digits_append_zeros((size_t)-scale, out);
        buffer_append(out, ".0", 2);
    }
    if (!is_plain) {
        buffer_append_byte(out, 'E');
        digits_append(leading, out);
    }
}

void java_real_print(double real, bool is_single, struct buffer *out)
{
    real = is_single ? (float)real : real;
    if (signbit(real) && !isnan(real)) {
        buffer_append_byte(out, '-');
    }
    if (isfinite(real) && real != 0) {
        print_positive(fabs(real), is_single, out);
    } else {
        buffer_append_text(out, isnan(real) ? "NaN" : real == 0 ? "0.0" : "Infinity");
    }
}

static bool parse_with_library(struct slice text, bool is_single, double *out)
{
    struct buffer copy = {0};
    char *end;

    buffer_append_slice(&copy, text);
    const char *start = buffer_text(&copy);

    *out = is_single ? strtof(start, &end) : strtod(start, &end);
    bool is_whole = end == start + text.length;
    /* Java wants an exponent after hexadecimal digits. */
    bool lacks_exponent = strpbrk(start, "xX") && !strpbrk(start, "pP");

    buffer_free(&copy);
    return is_whole && !lacks_exponent;
}

bool java_real_parse(struct slice text, bool is_single, double *out)
{
    struct decimal_text decimal;

    text = unicode_trim(text);
    bool is_negative = slice_starts_with(text, slice_of("-"));
    struct slice body = slice_from(text, is_negative || slice_starts_with(text, slice_of("+")));

    if (slice_equal(body, slice_of("NaN"))) {
        *out = NAN;
        return true;
    }
    if (slice_equal(body, slice_of("Infinity"))) {
        *out = is_negative ? -INFINITY : INFINITY;
        return true;
    }
    if (!body.length || !(digits_is_digit(body.data[0]) || body.data[0] == '.')) {
        return false;
    }
    char suffix = (char)(text.data[text.length - 1] | ' ');

    text.length -= suffix == 'f' || suffix == 'd';
    if (!decimal_scan(text, &decimal)) {
        return parse_with_library(text, is_single, out);
    }
    *out = copysign(decimal_text_to_real(&decimal, is_single), is_negative ? -1 : 1);
    return true;
}

int64_t java_real_to_integer(double real, bool is_long)
{
    int64_t largest = is_long ? INT64_MAX : INT32_MAX;

    if (isnan(real)) {
        return 0;
    }
    if (fabs(real) >= (is_long ? 0x1p63 : 0x1p31)) {
        return real > 0 ? largest : -largest - 1;
    }
    return (int64_t)real;
}
