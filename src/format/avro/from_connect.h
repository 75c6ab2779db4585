/* from_connect.h - a Connect schema as the Avro schema that Confluent's converter makes of it. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "format/avro/mapping.h"
#include "weir_connector.h"

/* Appends its JSON. The schema is a kept one. */
MUST_CHECK bool avro_from_connect(const struct weir_schema *schema,
                                  const struct avro_mapping *mapping, struct buffer *out,
                                  struct weir_error *err);
/* The name with only the characters that Avro allows. */
const char *avro_scrub_name(const char *name, struct arena *arena);
/* NULL if the schema has none by that name. */
const char *avro_connect_parameter(const struct weir_schema *schema, const char *name);
/* Whether the struct stands for a union, with one field set. */
bool avro_is_connect_union(const struct weir_schema *schema);
