/* decimal.h - numbers with every digit kept, read and printed as Java's BigDecimal does. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "weir_connector.h"

/* A number as it was spelt. It borrows the text. */
struct decimal_text {
    struct slice text;
    struct slice whole; /* The digits before the point, and after it. One may be empty. */
    struct slice fraction;
    int32_t scale; /* The value is all the digits / 10^scale. */
    bool is_negative;
};

/* A sign, digits with at most one point, and an exponent. Only a digit is needed. */
MUST_CHECK bool decimal_scan(struct slice text, struct decimal_text *out);
/* The low 64 bits of the integer part. */
int64_t decimal_text_to_integer(const struct decimal_text *decimal);
/* Fails unless it is a whole number that 64 bits hold. */
MUST_CHECK bool decimal_text_to_exact(const struct decimal_text *decimal, int64_t *out);
/* The nearest float or double. A zero has no sign. */
double decimal_text_to_real(const struct decimal_text *decimal, bool is_single);
/* All its digits, with no point and no zero in front. */
struct slice decimal_text_digits(const struct decimal_text *decimal, struct arena *arena);
/* As BigDecimal would print it. */
void decimal_text_print(const struct decimal_text *decimal, struct arena *scratch,
                        struct buffer *out);
/* The result lasts for the batch. */
struct weir_datum decimal_text_to_datum(const struct decimal_text *decimal,
                                        struct weir_workspace *workspace);

/* `unscaled` is big-endian two's complement. The result borrows as little of it as it needs. */
struct weir_datum decimal_from_bytes(struct slice unscaled, int32_t scale);
void decimal_print(const struct weir_datum *decimal, struct buffer *out);
