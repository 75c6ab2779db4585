/* json_writer.h - values as JSON, byte for byte as PostgreSQL's row_to_json gives them in UTC. */
#pragma once

#include "data/schema.h"
#include "data/value.h"

void json_write_string(struct slice text, struct buffer *out);
void json_write_value(const struct type *type, const struct value *value, struct buffer *out);
void json_write_row(const struct column *columns, const struct value *values, size_t count,
                    struct buffer *out);
