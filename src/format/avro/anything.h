/*
 * anything.h - values with no schema, which Confluent's converter writes as a record that has
 * an optional field for each type.
 */
#pragma once

#include "base/buffer.h"
#include "format/avro/schema.h"

extern const char avro_anything_schema[];

bool avro_is_anything(const struct avro_type *type);
MUST_CHECK bool avro_write_anything(const struct weir_datum *value, struct buffer *out,
                                    struct weir_error *err);
/* As avro_read. */
MUST_CHECK bool avro_read_anything(struct slice bytes, struct weir_workspace *workspace,
                                   struct weir_datum *out, struct weir_error *err);
