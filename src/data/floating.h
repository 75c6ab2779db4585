/* floating.h - real and double precision, read and printed as PostgreSQL does. */
#pragma once

#include <math.h>

#include "data/value.h"

/* Every NaN becomes the same one, so that a value has one representation. */
static inline struct value floating_value(double real)
{
    return value_float(isnan(real) ? (double)NAN : real);
}

/* NaN equals itself and is above everything else. */
static inline int floating_compare(double left, double right)
{
    if (isnan(left) || isnan(right)) {
        return !isnan(right) - !isnan(left);
    }
    return (left > right) - (left < right);
}

MUST_CHECK bool floating_parse(const struct type *type, struct slice text, struct arena *arena,
                               struct value *out, struct error *err);
/* The fewest digits that are closer to this value than to any other of the type. */
void floating_print(const struct type *type, double real, struct buffer *out);
