/*
 * numeric.h - exact decimal numbers: how they are held, read, printed and ordered.
 *
 * A numeric whose digits, without the point, fit 63 bits is a VALUE_DECIMAL. Any
 * other is VALUE_BYTES that hold what PostgreSQL prints for it: "NaN", "Infinity",
 * "-Infinity" or "-123.450". That is part of the storage format. The scale is never
 * negative, and it is kept: 1.0 and 1.00 are equal but not identical.
 */
#pragma once

#include "data/digits.h"
#include "data/value.h"

enum {
    NUMERIC_MAX_SCALE = 16383,
    NUMERIC_MAX_WHOLE_DIGITS = 131072
};

/* In sort order. Keys store the numbers. */
enum numeric_class {
    NUMERIC_MINUS_INFINITY,
    NUMERIC_NEGATIVE,
    NUMERIC_ZERO,
    NUMERIC_POSITIVE,
    NUMERIC_INFINITY,
    NUMERIC_NAN,
};

/* A number that is negative or positive, as 0.DIGITS * 10^exponent. */
struct numeric_digits {
    struct slice digits; /* Neither end is a zero. A point may be among them, and means nothing. */
    int64_t exponent;
    char room[DIGITS_LONGEST];
};

/* `digits` is not INT64_MIN. */
static inline struct value numeric_small(int64_t digits, int scale)
{
    return (struct value){.kind = VALUE_DECIMAL, .scale = (int16_t)scale, .integer = digits};
}

struct value numeric_from_integer(int64_t integer);
/* NaN or an infinity. */
struct value numeric_special(enum numeric_class class);
/* The number `digits` / 10^scale. The scale may be negative. Fails beyond PostgreSQL's limits. */
MUST_CHECK bool numeric_from_digits(bool is_negative, struct slice digits, int64_t scale,
                                    struct arena *arena, struct value *out, struct error *err);

enum numeric_class numeric_classify(const struct value *value);
bool numeric_is_finite(const struct value *value);
/* The number of digits after the point. */
int numeric_scale(const struct value *value);
void numeric_significant_digits(const struct value *value, struct numeric_digits *out);
int numeric_compare(const struct value *left, const struct value *right);

MUST_CHECK bool numeric_parse(struct slice text, struct arena *arena, struct value *out,
                              struct error *err);
void numeric_print(const struct value *value, struct buffer *out);
