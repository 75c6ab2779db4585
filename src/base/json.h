/* json.h - between jansson, which holds configs and REST bodies, and Weir's own types. */
#pragma once

#include <jansson.h>

#include "base/error.h"

/* A new string. Bytes that are not UTF-8 become U+FFFD. */
json_t *json_of_text(struct slice raw);
/* The same, for the text of error_format. */
json_t *json_of_error(const struct error *err);
/* Appends compact JSON. */
void json_append(const json_t *value, struct buffer *out);
/* A new object, or NULL with an error that gives the position. It never quotes the text. */
json_t *json_parse_object(struct slice text, struct error *err);
/* The same with jansson's decoding flags, in place of JSON_REJECT_DUPLICATES. */
json_t *json_parse_object_with(struct slice text, size_t flags, struct error *err);
