/* Each result is computed in binary with digits to spare, and rounded once. */
#include "data/numeric_power.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "data/datetime.h"

enum {
    SIGNIFICANT_DIGITS = 16,
    ESTIMATE_DIGITS = 8,
    LARGEST_SCALE = 1000,
    LARGEST_EXPONENT = 6000, /* Of e. */
    SPARE_DIGITS = 60,
    TIE_DIGITS = 30, /* What is this close to a half is taken to be one. */
    REDUCTION_BITS = 16
};

static bool fail(const char *message, struct error *err)
{
    error_set(err, ERROR_DATA, "%s", message);
    return false;
}

static bool fail_overflow(struct error *err)
{
    return fail("value overflows numeric format", err);
}

static int choose_scale(double wanted, const struct value *first, const struct value *second)
{
    return (int)fmin(fmax(fmax(wanted, numeric_scale(first)), numeric_scale(second)),
                     LARGEST_SCALE);
}

static mp_bitcnt_t bits_for(double digits)
{
    return (mp_bitcnt_t)((fmax(digits, 0) + SPARE_DIGITS) * M_LN10 / M_LN2);
}

/* With room for `digits` digits, beyond all of its own. */
static void init_real(mpf_t out, const struct value *value, double digits)
{
    mpz_t whole;
    mpf_t power;

    mpz_init(whole);
    numeric_to_big(value, whole);
    mpf_init2(out, bits_for(digits) + mpz_sizeinbase(whole, 2));
    mpf_init2(power, mpf_get_prec(out));
    mpf_set_z(out, whole);
    mpf_set_ui(power, 10);
    mpf_pow_ui(power, power, (unsigned long)numeric_scale(value));
    mpf_div(out, out, power);
    mpf_clear(power);
    mpz_clear(whole);
}

/* It clears `real`. */
static bool finish(mpf_t real, int scale, struct arena *arena, struct value *out, struct error *err)
{
    mpz_t digits;
    mpz_t unit;
    mpf_t power;
    int sign = mpf_sgn(real);

    mpz_inits(digits, unit, NULL);
    mpf_init2(power, mpf_get_prec(real));
    mpf_set_ui(power, 10);
    mpf_pow_ui(power, power, (unsigned long)scale + TIE_DIGITS);
    mpf_mul(real, real, power);
    mpz_set_f(digits, real);
    mpz_abs(digits, digits);
    mpz_ui_pow_ui(unit, 10, TIE_DIGITS);
    mpz_add_ui(digits, digits, 1);
    mpz_mul_2exp(digits, digits, 1);
    mpz_add(digits, digits, unit);
    mpz_mul_2exp(unit, unit, 1);
    mpz_tdiv_q(digits, digits, unit);
    mpz_mul_si(digits, digits, sign);
    bool fits = numeric_from_big(digits, scale, arena, out, err);

    mpz_clears(digits, unit, NULL);
    mpf_clears(power, real, NULL);
    return fits;
}

/* |real| is below 2 to this power. */
static long magnitude_of(const mpf_t real)
{
    long exponent;

    return mpf_get_d_2exp(&exponent, real) == 0 ? -INT32_MAX : exponent;
}

/* Taylor's series of a small fraction of it, squared back. */
static void exponential(mpf_t real)
{
    long bits = (long)mpf_get_prec(real);
    long halvings = lround(fmax(0, (double)magnitude_of(real) + REDUCTION_BITS));
    mpf_t sum;
    mpf_t term;

    mpf_init2(sum, (mp_bitcnt_t)(bits + halvings));
    mpf_init2(term, (mp_bitcnt_t)(bits + halvings));
    mpf_div_2exp(real, real, (mp_bitcnt_t)halvings);
    mpf_set_ui(term, 1);
    for (unsigned long i = 1; magnitude_of(term) > -bits - halvings; i++) {
        mpf_add(sum, sum, term);
        mpf_mul(term, term, real);
        mpf_div_ui(term, term, i);
    }
    for (long i = 0; i < halvings; i++) {
        mpf_mul(sum, sum, sum);
    }
    mpf_set(real, sum);
    mpf_clears(sum, term, NULL);
}

/* Roots bring it close to 1, where ln x = 2 atanh((x - 1) / (x + 1)) converges quickly. */
static void logarithm(mpf_t real)
{
    mp_bitcnt_t bits = mpf_get_prec(real);
    mp_bitcnt_t doublings = 1;
    mpf_t power;
    mpf_t square;
    mpf_t term;

    mpf_init2(power, bits);
    mpf_init2(square, bits);
    mpf_init2(term, bits);
    for (mpf_sub_ui(power, real, 1); magnitude_of(power) > -REDUCTION_BITS; doublings++) {
        mpf_sqrt(real, real);
        mpf_sub_ui(power, real, 1);
    }
    mpf_add_ui(real, real, 1);
    mpf_div(power, power, real);
    mpf_mul(square, power, power);
    mpf_set_ui(real, 0);
    long least = magnitude_of(power) - (long)bits;

    for (unsigned long i = 1; mpf_sgn(power) && magnitude_of(power) > least; i += 2) {
        mpf_div_ui(term, power, i);
        mpf_add(real, real, term);
        mpf_mul(power, power, square);
    }
    mpf_mul_2exp(real, real, doublings);
    mpf_clears(power, square, term, NULL);
}

/* Only its size and sign are wanted. It is infinite or 0 if a double cannot hold it. */
static double rough_value(const struct value *value)
{
    static const double specials[] = {-INFINITY, 0, 0, 0, INFINITY, NAN};
    mpf_t real;

    if (!numeric_is_finite(value)) {
        return specials[numeric_classify(value)];
    }
    init_real(real, value, 0);
    long exponent;
    double fraction = mpf_get_d_2exp(&exponent, real);

    mpf_clear(real);
    return ldexp(fraction, (int)exponent);
}

/* Of the magnitude of a finite number that is not 0. */
static double rough_logarithm(const struct value *value)
{
    mpf_t real;
    long exponent;

    init_real(real, value, 0);
    mpf_abs(real, real);
    double result = log(mpf_get_d_2exp(&exponent, real));

    result += (double)exponent * M_LN2;
    if (fabs(result) < 0.5) {
        mpf_sub_ui(real, real, 1);
        result = log1p(mpf_get_d(real));
    }
    mpf_clear(real);
    return result;
}

/* The power of ten of its logarithm, as PostgreSQL estimates it. Near 1, ln x is about x - 1. */
static double logarithm_weight(const struct value *value, struct arena *arena)
{
    struct value bounds[] = {numeric_small(9, 1), numeric_small(11, 1), numeric_small(1, 0)};
    struct numeric_digits digits;
    struct value excess;
    struct error ignored;

    if (numeric_compare(value, &bounds[0]) < 0 || numeric_compare(value, &bounds[1]) > 0) {
        return trunc(log10(fabs(rough_logarithm(value))));
    }
    if (!numeric_calculate('-', value, &bounds[2], arena, &excess, &ignored) ||
        numeric_classify(&excess) == NUMERIC_ZERO) {
        return 0;
    }
    numeric_significant_digits(&excess, &digits);
    return (double)digits.exponent - 1;
}

static struct value special_of(double real)
{
    if (isfinite(real)) {
        return numeric_small((int64_t)real, 0);
    }
    return numeric_special(isnan(real) ? NUMERIC_NAN
                           : real > 0  ? NUMERIC_INFINITY
                                       : NUMERIC_MINUS_INFINITY);
}

bool numeric_root_at_scale(const struct value *value, int scale, struct arena *arena,
                           struct value *out, struct error *err)
{
    mpf_t real;

    init_real(real, value, scale);
    mpf_sqrt(real, real);
    return finish(real, scale, arena, out, err);
}

bool numeric_root(const struct value *value, struct arena *arena, struct value *out,
                  struct error *err)
{
    struct numeric_digits digits = {.exponent = 1};

    if (numeric_classify(value) < NUMERIC_ZERO) {
        return fail("cannot take square root of a negative number", err);
    }
    if (!numeric_is_finite(value)) {
        *out = *value;
        return true;
    }
    if (numeric_classify(value) != NUMERIC_ZERO) {
        numeric_significant_digits(value, &digits);
    }
    /* PostgreSQL counts whole digits in groups of four. */
    int64_t root_digits = 2 * floor_divide(digits.exponent - 1, 4) + 1;

    return numeric_root_at_scale(
        value, choose_scale((double)(SIGNIFICANT_DIGITS - root_digits), value, value), arena, out,
        err);
}

bool numeric_exponential(const struct value *value, struct arena *arena, struct value *out,
                         struct error *err)
{
    double rough = rough_value(value);
    mpf_t real;

    if (!numeric_is_finite(value)) {
        *out = special_of(exp(rough));
        return true;
    }
    int scale = choose_scale(SIGNIFICANT_DIGITS - trunc(rough * M_LOG10E), value, value);

    if (fabs(rough) >= LARGEST_EXPONENT) {
        *out = numeric_small(0, scale);
        return rough < 0 || fail_overflow(err);
    }
    init_real(real, value, scale + rough * M_LOG10E);
    exponential(real);
    return finish(real, scale, arena, out, err);
}

static bool require_logarithm(const struct value *base, const struct value *value,
                              struct error *err)
{
    enum numeric_class classes[] = {numeric_classify(base ? base : value), numeric_classify(value)};
    bool has_specials = base && !(numeric_is_finite(base) && numeric_is_finite(value));

    if (classes[0] == NUMERIC_NAN || classes[1] == NUMERIC_NAN) {
        return true;
    }
    if (classes[0] < NUMERIC_ZERO ||
        (classes[1] < NUMERIC_ZERO && (has_specials || classes[0] != NUMERIC_ZERO))) {
        return fail("cannot take logarithm of a negative number", err);
    }
    return (classes[0] != NUMERIC_ZERO && classes[1] != NUMERIC_ZERO) ||
           fail("cannot take logarithm of zero", err);
}

bool numeric_logarithm(const struct value *base, const struct value *value, struct arena *arena,
                       struct value *out, struct error *err)
{
    struct value one = numeric_small(1, 0);
    mpf_t real;
    mpf_t divisor;

    if (!require_logarithm(base, value, err)) {
        return false;
    }
    if (!numeric_is_finite(value) || (base && !numeric_is_finite(base))) {
        *out = special_of((numeric_is_finite(value) ? 1 : rough_value(value)) /
                          (!base || numeric_is_finite(base) ? 1 : rough_value(base)));
        return true;
    }
    if (base && numeric_compare(base, &one) == 0) {
        return fail("division by zero", err);
    }
    double weight = logarithm_weight(value, arena) - (base ? logarithm_weight(base, arena) : 0);
    int scale = choose_scale(SIGNIFICANT_DIGITS - weight, value, base ? base : value);

    init_real(real, value, scale + weight);
    logarithm(real);
    if (base) {
        init_real(divisor, base, scale + weight);
        logarithm(divisor);
        mpf_div(real, real, divisor);
        mpf_clear(divisor);
    }
    return finish(real, scale, arena, out, err);
}

/* 0 for an even whole number or an infinity, 1 for an odd one, and else a half. */
static double parity_of(const struct value *value, struct arena *arena)
{
    struct value two = numeric_small(2, 0);
    struct value one = numeric_small(numeric_classify(value) < NUMERIC_ZERO ? -1 : 1, 0);
    struct value rest;
    struct error ignored;

    if (!numeric_is_finite(value) || !numeric_calculate('%', value, &two, arena, &rest, &ignored) ||
        numeric_classify(&rest) == NUMERIC_ZERO) {
        return 0;
    }
    return numeric_compare(&rest, &one) == 0 ? 1 : 0.5;
}

static bool raise_to_integer(const struct value *base, int32_t exponent, struct arena *arena,
                             struct value *out, struct error *err)
{
    int scale = choose_scale(SIGNIFICANT_DIGITS, base, base);
    double digits =
        numeric_classify(base) == NUMERIC_ZERO ? 0 : rough_logarithm(base) * M_LOG10E * exponent;
    mpf_t real;

    if (digits > NUMERIC_MAX_WHOLE_DIGITS) {
        return fail_overflow(err);
    }
    if (digits < -LARGEST_SCALE - 2) {
        *out = numeric_small(0, scale);
        return true;
    }
    init_real(real, base, scale + digits);
    mpf_pow_ui(real, real, (unsigned long)labs(exponent));
    if (exponent < 0) {
        mpf_ui_div(real, 1, real);
    }
    return finish(real, scale, arena, out, err);
}

/* The result's natural logarithm, rounded as in PostgreSQL, since that decides the scale. */
static double rough_growth(const struct value *base, const struct value *exponent,
                           struct arena *arena)
{
    struct value size = numeric_classify(base) < NUMERIC_ZERO ? numeric_negate(base, arena) : *base;
    double unit = pow(10, fmin(ESTIMATE_DIGITS - logarithm_weight(&size, arena), DBL_MAX_10_EXP));
    double units = round(rough_logarithm(base) * unit);

    return units == 0 ? 0 : round(units * rough_value(exponent)) / unit;
}

static bool raise_by_logarithm(const struct value *base, const struct value *exponent,
                               bool is_negative, struct arena *arena, struct value *out,
                               struct error *err)
{
    double rough = rough_growth(base, exponent, arena);
    int scale = choose_scale(SIGNIFICANT_DIGITS - trunc(rough * M_LOG10E), base, exponent);
    mpf_t real;
    mpf_t factor;

    if (fabs(rough) >= LARGEST_EXPONENT) {
        *out = numeric_small(0, LARGEST_SCALE);
        return rough < 0 || fail_overflow(err);
    }
    init_real(real, base, scale + rough * M_LOG10E);
    init_real(factor, exponent, scale + rough * M_LOG10E);
    mpf_abs(real, real);
    logarithm(real);
    mpf_mul(real, real, factor);
    mpf_clear(factor);
    if (magnitude_of(real) > REDUCTION_BITS) { /* The base was too near 1 for the estimate. */
        bool is_tiny = mpf_sgn(real) < 0;

        mpf_clear(real);
        *out = numeric_small(0, LARGEST_SCALE);
        return is_tiny || fail_overflow(err);
    }
    exponential(real);
    if (is_negative) {
        mpf_neg(real, real);
    }
    return finish(real, scale, arena, out, err);
}

bool numeric_power(const struct value *base, const struct value *exponent, struct arena *arena,
                   struct value *out, struct error *err)
{
    enum numeric_class class = numeric_classify(base);
    double parity = parity_of(exponent, arena);
    double rough = rough_value(exponent);

    if (class == NUMERIC_ZERO && numeric_classify(exponent) < NUMERIC_ZERO) {
        return fail("zero raised to a negative power is undefined", err);
    }
    if (class < NUMERIC_ZERO && parity == 0.5) {
        return fail("a negative number raised to a non-integer power yields a complex result", err);
    }
    if (!numeric_is_finite(base) || !numeric_is_finite(exponent)) {
        *out = special_of(pow(rough_value(base), rough));
        return true;
    }
    if (parity != 0.5 && rough >= INT32_MIN && rough <= INT32_MAX) {
        return raise_to_integer(base, (int32_t)lround(rough), arena, out, err);
    }
    if (class == NUMERIC_ZERO) {
        *out = numeric_small(0, SIGNIFICANT_DIGITS);
        return true;
    }
    return raise_by_logarithm(base, exponent, class < NUMERIC_ZERO && parity == 1, arena, out, err);
}
