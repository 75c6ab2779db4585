/* java_real.h - floats and doubles, printed and read as Java 17 does. */
#pragma once

#include "base/buffer.h"

/* Float.toString or Double.toString, which now and then give a digit more than is needed. */
void java_real_print(double real, bool is_single, struct buffer *out);
/* Float.parseFloat or Double.parseDouble. */
MUST_CHECK bool java_real_parse(struct slice text, bool is_single, double *out);
/* Java's cast to a long or an int: towards zero, stopping at the limits, and 0 for NaN. */
int64_t java_real_to_integer(double real, bool is_long);
