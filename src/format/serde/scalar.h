/* scalar.h - values that are not containers, as the formats spell them. No error quotes one. */
#pragma once

#include "data/value.h"
#include "format/record/decimal.h"

/* The bytes, with U+FFFD for whatever is not UTF-8. */
struct value scalar_string(struct slice bytes, struct arena *arena);

static inline bool scalar_is_instant(const struct type *type)
{
    return type->id == TYPE_DATE || type->id == TYPE_TIME || type->id == TYPE_TIMESTAMP;
}

/* The number is days since 1970 for a DATE, and milliseconds for a TIME or a TIMESTAMP. */
MUST_CHECK bool scalar_from_epoch(const struct type *type, int64_t number, struct value *out,
                                  struct error *err);
int64_t scalar_to_epoch(const struct type *type, const struct value *value);

/* Gives it the type's scale. Fails if that would lose a digit, at either end. */
MUST_CHECK bool scalar_fit_decimal(const struct type *type, const struct decimal_text *decimal,
                                   struct arena *arena, struct value *out, struct error *err);
/* Reads a number or an instant as Java's parsers do, bytes from base64, and a string as it is. */
MUST_CHECK bool scalar_parse(const struct type *type, struct slice text, struct arena *arena,
                             struct value *out, struct error *err);

/* As Java's Double.toString. */
void scalar_print_double(double real, struct buffer *out);
/* What scalar_parse reads, and booleans. The value is not NULL. */
void scalar_print(const struct type *type, const struct value *value, struct buffer *out);
