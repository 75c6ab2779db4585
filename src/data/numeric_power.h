/*
 * numeric_power.h - roots, powers and logarithms of numerics, with the scales of PostgreSQL 15.
 *
 * Results live in `arena`, and `out` may be an operand.
 */
#pragma once

#include "data/numeric_math.h"

/* Of a finite number that is not negative, to `scale` digits after the point. */
MUST_CHECK bool numeric_root_at_scale(const struct value *value, int scale, struct arena *arena,
                                      struct value *out, struct error *err);

MUST_CHECK bool numeric_root(const struct value *value, struct arena *arena, struct value *out,
                             struct error *err);
MUST_CHECK bool numeric_exponential(const struct value *value, struct arena *arena,
                                    struct value *out, struct error *err);
/* With no base, the natural one. */
MUST_CHECK bool numeric_logarithm(const struct value *base, const struct value *value,
                                  struct arena *arena, struct value *out, struct error *err);
MUST_CHECK bool numeric_power(const struct value *base, const struct value *exponent,
                              struct arena *arena, struct value *out, struct error *err);
