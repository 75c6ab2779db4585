/* record_text.h - a record as the name and the text that a sink stores it under. */
#pragma once

#include "base/buffer.h"
#include "weir_connector.h"

typedef bool record_text_escape(struct slice text, struct buffer *out);

/*
 * Appends the template with ${topic}, ${key} and ${FIELD} filled in. A field is the key's, or
 * else the value's. A key that is a struct gives its fields, with colons between them.
 * `escape` appends each, or refuses it. Without one they are appended as they are.
 */
MUST_CHECK bool record_text_fill(const char *template, const struct weir_record *record,
                                 record_text_escape *escape, struct buffer *out,
                                 struct weir_error *err);
/* A string or bytes as they are, and anything else as Java prints it. */
void record_text_append(const struct weir_datum *datum, struct buffer *out);
/* The value, with no schema around it. Decimals are numbers. */
MUST_CHECK bool record_text_append_json(const struct weir_record *record,
                                        struct weir_workspace *workspace, struct buffer *out,
                                        struct weir_error *err);
