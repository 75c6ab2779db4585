#include "data/numeric_math.h"

#include <math.h>
#include <stdlib.h>

#include "data/datetime.h"
#include "data/scanner.h"

/* PostgreSQL sizes a quotient by groups of four digits, counted from the point. */
enum {
    GROUP_DIGITS = 4,
    QUOTIENT_DIGITS = 16,
    LARGEST_QUOTIENT_SCALE = 1000
};

static int64_t larger(int64_t left, int64_t right)
{
    return left > right ? left : right;
}

static int64_t smaller(int64_t left, int64_t right)
{
    return left < right ? left : right;
}

void big_set_wide(mpz_t out, __int128 number)
{
    mpz_set_si(out, (int64_t)(number >> 64));
    mpz_mul_2exp(out, out, 64);
    mpz_add_ui(out, out, (uint64_t)number);
}

void big_shift_decimal(mpz_t number, int64_t places)
{
    mpz_t power;

    mpz_init(power);
    mpz_ui_pow_ui(power, 10, (unsigned long)places);
    mpz_mul(number, number, power);
    mpz_clear(power);
}

void numeric_to_big(const struct value *value, mpz_t out)
{
    if (value->kind != VALUE_BYTES) {
        mpz_set_si(out, value->integer);
        return;
    }
    char *digits = memory_alloc((size_t)value->length + 1, 1);
    size_t length = 0;

    for (size_t i = 0; i < value->length; i++) {
        if (value->bytes[i] != '.') {
            digits[length++] = value->bytes[i];
        }
    }
    if (mpz_set_str(out, digits, 10) != 0) {
        mpz_set_si(out, 0);
    }
    free(digits);
}

bool numeric_from_big(const mpz_t digits, int64_t scale, struct arena *arena, struct value *out,
                      struct error *err)
{
    char *text = memory_alloc(mpz_sizeinbase(digits, 10) + 2, 1);
    struct slice rest = slice_of(mpz_get_str(text, 10, digits));
    bool is_negative = scan_sign(&rest);
    bool fits = numeric_from_digits(is_negative, rest, scale, arena, out, err);

    free(text);
    return fits;
}

bool numeric_from_wide(__int128 digits, int scale, struct arena *arena, struct value *out,
                       struct error *err)
{
    if (digits > INT64_MIN && digits <= INT64_MAX) {
        *out = numeric_small((int64_t)digits, scale);
        return true;
    }
    mpz_t big;

    mpz_init(big);
    big_set_wide(big, digits);
    bool fits = numeric_from_big(big, scale, arena, out, err);

    mpz_clear(big);
    return fits;
}

/* What to add to a quotient that was cut towards zero. `sign` is that of the part cut off. */
static int rounding_step(enum rounding rounding, int sign, bool is_half_or_more)
{
    switch (rounding) {
    case ROUND_NEAREST:
        return is_half_or_more ? sign : 0;
    case ROUND_UP:
        return sign > 0;
    case ROUND_DOWN:
        return -(sign < 0);
    default:
        return 0;
    }
}

static __int128 divide_wide(__int128 number, __int128 divisor, enum rounding rounding)
{
    if (divisor < 0) {
        number = -number;
        divisor = -divisor;
    }
    __int128 rest = number % divisor;
    int sign = (rest > 0) - (rest < 0);

    return number / divisor + rounding_step(rounding, sign, rest * sign * 2 >= divisor);
}

static void divide_big(mpz_t number, const mpz_t divisor, enum rounding rounding)
{
    mpz_t rest;

    mpz_init(rest);
    mpz_tdiv_qr(number, rest, number, divisor);
    mpz_mul_2exp(rest, rest, 1);
    int sign = mpz_sgn(rest) * mpz_sgn(divisor);

    mpz_set_si(rest, rounding_step(rounding, sign, mpz_cmpabs(rest, divisor) >= 0));
    mpz_add(number, number, rest);
    mpz_clear(rest);
}

static void rescale_big(mpz_t digits, int64_t from, int64_t to, enum rounding rounding)
{
    if (to >= from) {
        big_shift_decimal(digits, to - from);
        return;
    }
    mpz_t power;

    mpz_init_set_ui(power, 1);
    big_shift_decimal(power, from - to);
    divide_big(digits, power, rounding);
    mpz_clear(power);
}

bool numeric_round(const struct value *value, int64_t scale, enum rounding rounding,
                   struct arena *arena, struct value *out, struct error *err)
{
    if (!numeric_is_finite(value)) {
        *out = *value;
        return true;
    }
    scale = larger(smaller(scale, NUMERIC_MAX_SCALE), -NUMERIC_MAX_WHOLE_DIGITS - 1);
    int shift = (int)scale - value->scale;

    if (value->kind == VALUE_DECIMAL && scale >= 0 && abs(shift) <= DIGITS_LARGEST_POWER) {
        __int128 power = digits_power_of_ten(abs(shift));
        __int128 digits =
            shift >= 0 ? value->integer * power : divide_wide(value->integer, power, rounding);

        return numeric_from_wide(digits, (int)scale, arena, out, err);
    }
    mpz_t digits;

    mpz_init(digits);
    numeric_to_big(value, digits);
    rescale_big(digits, numeric_scale(value), scale, rounding);
    bool fits = numeric_from_big(digits, scale, arena, out, err);

    mpz_clear(digits);
    return fits;
}

struct value numeric_negate(const struct value *value, struct arena *arena)
{
    if (value->kind == VALUE_DECIMAL) {
        return numeric_small(-value->integer, value->scale);
    }
    struct slice text = value_slice(value);

    if (numeric_classify(value) == NUMERIC_NAN || scan_character(&text, '-') || !text.length) {
        return value_bytes(text);
    }
    char *negated = arena_bytes(arena, text.length + 1);

    negated[0] = '-';
    memcpy(negated + 1, text.data, text.length);
    return value_bytes((struct slice){negated, text.length + 1});
}

struct leading_group {
    int64_t position;
    int digits;
};

static struct leading_group leading_group(const struct value *value)
{
    struct numeric_digits number;
    struct leading_group group = {0};

    if (numeric_classify(value) == NUMERIC_ZERO) {
        return group;
    }
    numeric_significant_digits(value, &number);
    group.position = floor_divide(number.exponent - 1, GROUP_DIGITS);
    for (int64_t i = group.position * GROUP_DIGITS; i < number.exponent; i++) {
        scan_character(&number.digits, '.');
        group.digits *= 10;
        group.digits += number.digits.length ? *scan_take(&number.digits, 1).data - '0' : 0;
    }
    return group;
}

static int result_scale(char operation, const struct value *left, const struct value *right)
{
    if (operation == '*') {
        return numeric_scale(left) + numeric_scale(right);
    }
    int64_t scale = larger(numeric_scale(left), numeric_scale(right));

    if (operation != '/') {
        return (int)scale;
    }
    struct leading_group top = leading_group(left);
    struct leading_group bottom = leading_group(right);
    int64_t position = top.position - bottom.position - (top.digits <= bottom.digits);

    return (int)smaller(larger(scale, QUOTIENT_DIGITS - position * GROUP_DIGITS),
                        LARGEST_QUOTIENT_SCALE);
}

/* The powers of ten by which to multiply each operand's digits, to get a result of `scale`. */
struct shifts {
    int left;
    int right;
};

static struct shifts shifts_for(char operation, int left_scale, int right_scale, int scale)
{
    int excess = scale + right_scale - left_scale;

    switch (operation) {
    case '*':
        return (struct shifts){0, 0};
    case '/':
        return excess >= 0 ? (struct shifts){excess, 0} : (struct shifts){0, -excess};
    default:
        return (struct shifts){scale - left_scale, scale - right_scale};
    }
}

static __int128 calculate_wide(char operation, __int128 left, __int128 right)
{
    switch (operation) {
    case '+':
        return left + right;
    case '-':
        return left - right;
    case '*':
        return left * right;
    case '/':
        return divide_wide(left, right, ROUND_NEAREST);
    default:
        return left % right;
    }
}

static void calculate_big(char operation, mpz_t left, const mpz_t right)
{
    if (operation == '+') {
        mpz_add(left, left, right);
    } else if (operation == '-') {
        mpz_sub(left, left, right);
    } else if (operation == '*') {
        mpz_mul(left, left, right);
    } else if (mpz_sgn(right) == 0) {
        mpz_set_ui(left, 0); /* Only damaged bytes get here. */
    } else if (operation == '/') {
        divide_big(left, right, ROUND_NEAREST);
    } else {
        mpz_tdiv_r(left, left, right);
    }
}

/* With NaN or an infinity only signs matter, and floating point has the same rules. */
static struct value calculate_special(char operation, const struct value *left,
                                      const struct value *right)
{
    static const double stand_ins[] = {-INFINITY, -1, 0, 1, INFINITY, NAN};
    double first = stand_ins[numeric_classify(left)];
    double second = stand_ins[numeric_classify(right)];
    double result = operation == '+'   ? first + second
                    : operation == '-' ? first - second
                    : operation == '*' ? first * second
                    : operation == '/' ? first / second
                                       : fmod(first, second);

    if (isfinite(result)) {
        return operation == '%' ? *left : numeric_small(0, 0);
    }
    if (isnan(result)) {
        return numeric_special(NUMERIC_NAN);
    }
    return numeric_special(result > 0 ? NUMERIC_INFINITY : NUMERIC_MINUS_INFINITY);
}

bool numeric_calculate(char operation, const struct value *left, const struct value *right,
                       struct arena *arena, struct value *out, struct error *err)
{
    bool both_small = left->kind == VALUE_DECIMAL && right->kind == VALUE_DECIMAL;

    if ((operation == '/' || operation == '%') && numeric_classify(right) == NUMERIC_ZERO &&
        numeric_classify(left) != NUMERIC_NAN) {
        error_set(err, ERROR_DATA, "division by zero");
        return false;
    }
    if (!both_small && !(numeric_is_finite(left) && numeric_is_finite(right))) {
        *out = calculate_special(operation, left, right);
        return true;
    }
    int scale = result_scale(operation, left, right);
    struct shifts shifts = shifts_for(operation, numeric_scale(left), numeric_scale(right), scale);

    if (both_small && scale <= NUMERIC_MAX_SCALE &&
        larger(shifts.left, shifts.right) <= DIGITS_LARGEST_POWER) {
        __int128 digits =
            calculate_wide(operation, (__int128)left->integer * digits_power_of_ten(shifts.left),
                           (__int128)right->integer * digits_power_of_ten(shifts.right));

        return numeric_from_wide(digits, scale, arena, out, err);
    }
    int64_t kept_scale = smaller(scale, NUMERIC_MAX_SCALE);
    mpz_t first;
    mpz_t second;

    mpz_inits(first, second, NULL);
    numeric_to_big(left, first);
    numeric_to_big(right, second);
    big_shift_decimal(first, shifts.left);
    big_shift_decimal(second, shifts.right);
    calculate_big(operation, first, second);
    rescale_big(first, scale, kept_scale, ROUND_NEAREST);
    bool fits = numeric_from_big(first, kept_scale, arena, out, err);

    mpz_clears(first, second, NULL);
    return fits;
}
