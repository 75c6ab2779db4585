/* json_schema.h - between ksqlDB's types and JSON Schema, as Confluent's converter marks it. */
#pragma once

#include <jansson.h>

#include "data/value.h"

/* A new schema, in which all but the root may be null. `title` may be NULL. */
json_t *json_schema_of(const struct type *type, const char *title);
/* What has no one type, such as a union, is a STRING, which takes any value as text. */
const struct type *json_schema_type(json_t *document, bool keeps_case, struct arena *arena,
                                    struct error *err);
