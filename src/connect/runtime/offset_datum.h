/* offset_datum.h - a source's partitions and offsets, between datums and JSON. */
#pragma once

#include <jansson.h>

#include "base/arena.h"
#include "base/error.h"
#include "weir_connector.h"

/* A new value. It fails unless the datum is null, or a map from strings to plain values. */
json_t *offset_datum_to_json(const struct weir_datum *datum, struct error *err);
/* The same the other way. The result lives in `arena`. */
MUST_CHECK bool offset_datum_from_json(json_t *value, struct arena *arena, struct weir_datum *out,
                                       struct error *err);
