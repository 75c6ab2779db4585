/* literal.h - values as the plain text of a header, and the guess at a value from such text. */
#pragma once

#include "base/buffer.h"
#include "weir_connector.h"

/* A string is bare, bytes are base64, instants are ISO 8601, and containers look like JSON. */
void literal_print(const struct weir_datum *value, struct buffer *out);

/*
 * Any UTF-8 is some value, if only a string. The result may point into the text. It is null
 * for "null". False means that it is nested more deeply than DATUM_MAX_DEPTH.
 */
MUST_CHECK bool literal_parse(struct slice text, struct weir_workspace *workspace,
                              const struct weir_schema **schema, struct weir_datum *value);
