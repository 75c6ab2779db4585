#include "data/floating.h"

#include <errno.h>
#include <float.h>
#include <gmp.h>
#include <stdlib.h>

#include "base/text.h"
#include "data/scanner.h"

enum {
    LARGEST_POWER_OF_FIVE = 27, /* In 64 bits. */
    SMALLEST_PLAIN_EXPONENT = -4
};

bool floating_parse(const struct type *type, struct slice text, struct arena *arena,
                    struct value *out, struct error *err)
{
    struct slice trimmed = text_trim(text);
    const char *start = arena_text(arena, trimmed);
    char *end;

    errno = 0;
    double real = type->id == TYPE_REAL ? strtof(start, &end) : strtod(start, &end);

    if (!trimmed.length || end != start + trimmed.length) {
        return scan_fail(type_base_name(type), text, err);
    }
    if (errno == ERANGE && (real == 0 || isinf(real))) {
        error_set(err, ERROR_DATA, "\"%s\" is out of range for type %s", start,
                  type_base_name(type));
        return false;
    }
    *out = floating_value(real);
    return true;
}

struct scaled {
    uint64_t floor;
    bool is_exact;
};

static struct scaled scale_widely(uint64_t number, int twos, int fives)
{
    mpz_t top;
    mpz_t bottom;

    mpz_inits(top, bottom, NULL);
    mpz_ui_pow_ui(top, 5, fives > 0 ? fives : 0);
    mpz_ui_pow_ui(bottom, 5, fives < 0 ? -fives : 0);
    mpz_mul_ui(top, top, number);
    mpz_mul_2exp(top, top, twos > 0 ? twos : 0);
    mpz_mul_2exp(bottom, bottom, twos < 0 ? -twos : 0);
    mpz_tdiv_qr(top, bottom, top, bottom);
    struct scaled result = {mpz_get_ui(top), mpz_sgn(bottom) == 0};

    mpz_clears(top, bottom, NULL);
    return result;
}

/* number * 2^twos * 5^fives, which the caller knows to be below 2^64. */
static struct scaled scale(uint64_t number, int twos, int fives)
{
    if (fives < 0 || fives > LARGEST_POWER_OF_FIVE || twos > 0) {
        return scale_widely(number, twos, fives);
    }
    uint64_t power = 1;

    for (int i = 0; i < fives; i++) {
        power *= 5;
    }
    unsigned __int128 product = (unsigned __int128)number * power;

    return (struct scaled){(uint64_t)(product >> -twos), product >> -twos << -twos == product};
}

/*
 * Returns the digits of a positive value, which are to be multiplied by 10^*exponent.
 *
 * The midpoints to the two neighbouring values bound the decimals that read back as
 * this one. All three are scaled to integers with a digit or two to spare, and digits
 * are dropped while an integer still lies between the bounds. Like PostgreSQL, this
 * never gives a bound itself, so 1e23 prints as 9.999999999999999e+22.
 */
static uint64_t shortest_digits(double real, int precision, int min_exponent, int *exponent)
{
    int magnitude;
    bool is_power_of_two = frexp(real, &magnitude) == 0.5 && magnitude > min_exponent;
    int twos = (magnitude < min_exponent ? min_exponent : magnitude) - precision - 2;
    uint64_t quarters = (uint64_t)ldexp(real, -twos); /* Of the gap to the next value. */
    int tens = 1 - (int)floor(twos * (M_LN2 / M_LN10));
    struct scaled middle = scale(quarters, twos + tens, tens);
    struct scaled upper = scale(quarters + 2, twos + tens, tens);
    uint64_t low = scale(quarters - (is_power_of_two ? 1 : 2), twos + tens, tens).floor;
    uint64_t high = upper.floor - upper.is_exact;
    uint64_t digits = middle.floor;
    uint64_t dropped = 0;
    bool rest_is_zero = middle.is_exact;

    for (*exponent = -tens; high / 10 > low / 10; ++*exponent) {
        rest_is_zero = rest_is_zero && dropped == 0;
        dropped = digits % 10;
        digits /= 10;
        low /= 10;
        high /= 10;
    }
    bool rounds_up = dropped > 5 || (dropped == 5 && (!rest_is_zero || digits % 2));

    return digits + (rounds_up || digits == low);
}

static void print_positive(bool is_single, double real, struct buffer *out)
{
    int exponent;
    char room[DIGITS_LONGEST];
    uint64_t number = is_single ? shortest_digits(real, FLT_MANT_DIG, FLT_MIN_EXP, &exponent)
                                : shortest_digits(real, DBL_MANT_DIG, DBL_MIN_EXP, &exponent);
    struct slice digits = digits_of(number, room);
    int leading = exponent + (int)digits.length - 1;

    if (leading < SMALLEST_PLAIN_EXPONENT || leading >= (is_single ? FLT_DIG : DBL_DIG)) {
        digits_append_scaled(digits, digits.length - 1, out);
        buffer_append_text(out, leading < 0 ? "e-" : "e+");
        digits_append_padded(digits_magnitude(leading), 2, out);
    } else if (exponent < 0) {
        digits_append_scaled(digits, (size_t)-exponent, out);
    } else {
        buffer_append_slice(out, digits);
        digits_append_zeros((size_t)exponent, out);
    }
}

void floating_print(const struct type *type, double real, struct buffer *out)
{
    bool is_single = type->id == TYPE_REAL;

    real = is_single ? (float)real : real;
    if (isnan(real)) {
        buffer_append_text(out, "NaN");
        return;
    }
    if (signbit(real)) {
        buffer_append_byte(out, '-');
    }
    if (isinf(real)) {
        buffer_append_text(out, "Infinity");
    } else if (real == 0) {
        buffer_append_byte(out, '0');
    } else {
        print_positive(is_single, fabs(real), out);
    }
}
