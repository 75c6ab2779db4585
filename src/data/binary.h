/* binary.h - the text of bytea and uuid. Values hold the plain bytes, sixteen for a uuid. */
#pragma once

#include "data/value.h"

/* In the hex or the escape format. */
MUST_CHECK bool bytea_parse(struct slice text, struct arena *arena, struct value *out,
                            struct error *err);
void bytea_print(struct slice bytes, struct buffer *out);

MUST_CHECK bool uuid_parse_text(struct slice text, struct arena *arena, struct value *out,
                                struct error *err);
void uuid_print(struct slice bytes, struct buffer *out);

/* The value of a hexadecimal digit, or -1. */
int binary_hex_digit(char character);
