/* json_text.h - the text that json and jsonb values hold. */
#pragma once

#include "data/value.h"

enum {
    JSON_TEXT_MAX_DEPTH = 200
};

/* Appends a JSON string, with the escapes that PostgreSQL chooses. */
void json_text_quote(struct slice text, struct buffer *out);

/* The text of a JSON string. It ends early at an escape that stands for no character. */
struct slice json_text_unquote(struct slice string, struct arena *arena);

/*
 * As value_parse, for JSON that does not come from the database. It checks the
 * syntax, and gives a jsonb the text that PostgreSQL would print: keys in order and
 * once each, plain numbers, and one space after each colon and comma.
 */
MUST_CHECK bool json_text_parse(const struct type *type, struct slice text, struct arena *arena,
                                struct value *out, struct error *err);
