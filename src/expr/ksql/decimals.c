#include "expr/ksql/decimals.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "data/ksql_type.h"
#include "expr/workbench.h"
#include "format/record/decimal.h"
#include "format/serde/scalar.h"

const struct type *decimal_type_for(const struct type *type)
{
    static const struct type integer = {.id = TYPE_NUMERIC, .has_modifier = true, .precision = 10};
    static const struct type bigint = {.id = TYPE_NUMERIC, .has_modifier = true, .precision = 19};

    return type->id == TYPE_NUMERIC ? type : type->id == TYPE_BIGINT ? &bigint : &integer;
}

const struct type *decimal_type_wider(const struct type *left, const struct type *right,
                                      struct arena *arena)
{
    left = decimal_type_for(left);
    right = decimal_type_for(right);
    if (!left->has_modifier || !right->has_modifier) {
        return type_simple(TYPE_NUMERIC);
    }
    int32_t scale = MAX(left->scale, right->scale);

    return ksql_type_decimal(
        MAX(left->precision - left->scale, right->precision - right->scale) + scale, scale, arena);
}

/* It is 0 or less for a number between -1 and 1. */
static int64_t whole_digits(const struct value *value)
{
    struct numeric_digits number;

    if (numeric_classify(value) == NUMERIC_ZERO) {
        return 0;
    }
    numeric_significant_digits(value, &number);
    return number.exponent;
}

const struct type *decimal_type_of(const struct value *value, struct arena *arena)
{
    int32_t whole = (int32_t)whole_digits(value);

    return ksql_type_decimal(MAX(whole, 1) + numeric_scale(value), numeric_scale(value), arena);
}

bool decimal_parse(struct slice text, struct arena *arena, struct value *out, struct error *err)
{
    return scalar_parse(type_simple(TYPE_NUMERIC), text, arena, out, err);
}

bool decimal_fit(const struct type *type, const struct value *value, bool is_exact,
                 struct arena *arena, struct value *out, struct error *err)
{
    struct value fitted = *value;

    if (type->has_modifier && numeric_scale(value) != type->scale) {
        if (!numeric_round(value, type->scale, ROUND_NEAREST, arena, &fitted, err)) {
            return false;
        }
        if (is_exact && numeric_compare(value, &fitted) != 0) {
            error_set(err, ERROR_DATA, "the number does not fit DECIMAL(%d, %d) without rounding",
                      type->precision, type->scale);
            return false;
        }
    }
    bool is_short = fitted.kind == VALUE_DECIMAL &&
                    (type->precision > DIGITS_LARGEST_POWER ||
                     llabs(fitted.integer) < digits_power_of_ten(type->precision));

    if (type->has_modifier && !is_short && whole_digits(&fitted) > type->precision - type->scale) {
        error_set(err, ERROR_DATA, "the number is too large for DECIMAL(%d, %d)", type->precision,
                  type->scale);
        return false;
    }
    *out = fitted;
    return true;
}

static bool require_finite(double real, struct error *err)
{
    if (!isfinite(real)) {
        error_set(err, ERROR_DATA, "a DECIMAL cannot be NaN or infinite");
    }
    return isfinite(real);
}

bool decimal_from_double(double real, struct arena *arena, struct value *out, struct error *err)
{
    struct buffer *text = workbench_text();

    scalar_print_double(real, text);
    return require_finite(real, err) && decimal_parse(buffer_slice(text), arena, out, err);
}

bool decimal_from_binary(double real, int32_t precision, struct arena *arena, struct value *out,
                         struct error *err)
{
    if (!require_finite(real, err)) {
        return false;
    }
    int exponent;
    mpz_t digits;

    mpz_init_set_d(digits, ldexp(frexp(real, &exponent), DBL_MANT_DIG));
    exponent -= DBL_MANT_DIG;
    /* A power of two divides the same power of ten. */
    int scale = MAX(-exponent, 0);

    big_shift_decimal(digits, scale);
    mpz_mul_2exp(digits, digits, (mp_bitcnt_t)MAX(exponent, 0));
    mpz_tdiv_q_2exp(digits, digits, (mp_bitcnt_t)scale);
    bool fits = numeric_from_big(digits, scale, arena, out, err);

    mpz_clear(digits);
    return fits &&
           numeric_round(out, precision - whole_digits(out), ROUND_NEAREST, arena, out, err);
}

double decimal_to_double(const struct value *value)
{
    /* One division of exact operands rounds correctly. */
    if (value->kind == VALUE_DECIMAL && value->scale <= DIGITS_LARGEST_POWER &&
        llabs(value->integer) < INT64_C(1) << DBL_MANT_DIG) {
        return (double)value->integer / (double)digits_power_of_ten(value->scale);
    }
    struct buffer *text = workbench_text();

    numeric_print(value, text);
    return strtod(buffer_text(text), NULL);
}

uint64_t decimal_to_bits(const struct value *value)
{
    struct buffer *text = workbench_text();
    struct decimal_text decimal;

    numeric_print(value, text);
    return decimal_scan(buffer_slice(text), &decimal) ? (uint64_t)decimal_text_to_integer(&decimal)
                                                      : 0;
}

bool decimal_divide(const struct type *type, const struct value *left, const struct value *right,
                    struct arena *arena, struct value *out, struct error *err)
{
    if (!type->has_modifier || numeric_classify(right) == NUMERIC_ZERO) {
        return numeric_calculate('/', left, right, arena, out, err);
    }
    mpz_t quotient;
    mpz_t divisor;
    bool is_exact;

    mpz_inits(quotient, divisor, NULL);
    numeric_to_big(left, quotient);
    numeric_to_big(right, divisor);
    big_shift_decimal(quotient, type->scale + numeric_scale(right));
    big_shift_decimal(divisor, numeric_scale(left));
    is_exact = mpz_divisible_p(quotient, divisor);
    if (is_exact) {
        mpz_divexact(quotient, quotient, divisor);
        is_exact = numeric_from_big(quotient, type->scale, arena, out, err);
    } else {
        error_set(err, ERROR_DATA, "the quotient does not fit DECIMAL(%d, %d) without rounding",
                  type->precision, type->scale);
        error_hint(err, "Cast an operand to DOUBLE.");
    }
    mpz_clears(quotient, divisor, NULL);
    return is_exact;
}
