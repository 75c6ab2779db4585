/* cast.h - conversions between types, as PostgreSQL's explicit casts do them in UTC. */
#pragma once

#include "data/value.h"

bool cast_exists(const struct type *from, const struct type *to);

/* Converts a value, which may be NULL, and applies the modifiers of `to`. */
MUST_CHECK bool cast_value(const struct type *from, const struct type *to,
                           const struct value *value, struct arena *arena, struct value *out,
                           struct error *err);
