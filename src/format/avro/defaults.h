/* defaults.h - the defaults in a schema, which are JSON, in Avro's binary form. */
#pragma once

#include "base/buffer.h"
#include "format/avro/schema.h"

/* False if it does not fit the type, or the steps run out. Defaults may be made of defaults. */
MUST_CHECK bool avro_append_default(const struct avro_type *type, const json_t *value,
                                    size_t *steps_left, struct buffer *out);
void avro_append_real(double real, bool is_single, struct buffer *out);
