/*
 * numeric_math.h - arithmetic on numerics, with the scales that PostgreSQL gives.
 *
 * Results live in `arena`, and `out` may be an operand. Rounding to the nearest
 * takes a half away from zero.
 */
#pragma once

#include <gmp.h>

#include "data/numeric.h"

enum rounding {
    ROUND_NEAREST,
    ROUND_TO_ZERO,
    ROUND_UP,
    ROUND_DOWN
};

/* `operation` is one of + - * / %. */
MUST_CHECK bool numeric_calculate(char operation, const struct value *left,
                                  const struct value *right, struct arena *arena, struct value *out,
                                  struct error *err);
/* To `scale` digits after the point, or before it if negative. */
MUST_CHECK bool numeric_round(const struct value *value, int64_t scale, enum rounding rounding,
                              struct arena *arena, struct value *out, struct error *err);
struct value numeric_negate(const struct value *value, struct arena *arena);

/* Sets `out` to the digits of a finite numeric, without the point. */
void numeric_to_big(const struct value *value, mpz_t out);
/* The number digits / 10^scale. */
MUST_CHECK bool numeric_from_big(const mpz_t digits, int64_t scale, struct arena *arena,
                                 struct value *out, struct error *err);
MUST_CHECK bool numeric_from_wide(__int128 digits, int scale, struct arena *arena,
                                  struct value *out, struct error *err);

void big_set_wide(mpz_t out, __int128 number);
/* Multiplies by 10^places. */
void big_shift_decimal(mpz_t number, int64_t places);
