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
/* The text of Java's UUID for a name: version 3, with no namespace. */
struct slice uuid_of_name(struct slice name, struct arena *arena);

/* Two lower-case digits for each byte. */
void binary_write_hex(struct slice bytes, char *out);
void binary_append_hex(struct slice bytes, struct buffer *out);
struct slice binary_hex(struct slice bytes, struct arena *arena);
/* The value of a hexadecimal digit, or -1. */
int binary_hex_digit(char character);
