/*
 * decimals.h - ksqlDB's DECIMAL, which is Java's BigDecimal held to a precision and scale.
 *
 * A view's numeric with no modifier has neither, and each of its values keeps its own scale.
 * Results live in `arena`, and `out` may be an operand.
 */
#pragma once

#include "data/numeric_math.h"

enum {
    DECIMAL_MAX_PRECISION = 1000
};

/* The DECIMAL that holds every value of an integer type, or the type itself. */
const struct type *decimal_type_for(const struct type *type);
/* One that holds the values of both. */
const struct type *decimal_type_wider(const struct type *left, const struct type *right,
                                      struct arena *arena);
/* The narrowest for that value, with a digit before the point. */
const struct type *decimal_type_of(const struct value *value, struct arena *arena);

/* As `new BigDecimal(text)`. */
MUST_CHECK bool decimal_parse(struct slice text, struct arena *arena, struct value *out,
                              struct error *err);
/* Gives the type's scale, rounding halves away from zero unless it must be exact. */
MUST_CHECK bool decimal_fit(const struct type *type, const struct value *value, bool is_exact,
                            struct arena *arena, struct value *out, struct error *err);
/* The number that Java prints for the double. */
MUST_CHECK bool decimal_from_double(double real, struct arena *arena, struct value *out,
                                    struct error *err);
/* The double's exact value, rounded to that many significant digits. */
MUST_CHECK bool decimal_from_binary(double real, int32_t precision, struct arena *arena,
                                    struct value *out, struct error *err);
double decimal_to_double(const struct value *value);
/* The low 64 bits of its whole part. */
uint64_t decimal_to_bits(const struct value *value);
/* Fails if the type's scale cannot hold the quotient exactly. */
MUST_CHECK bool decimal_divide(const struct type *type, const struct value *left,
                               const struct value *right, struct arena *arena, struct value *out,
                               struct error *err);
