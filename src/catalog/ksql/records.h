/* records.h - sources and types as the catalog stores them. This is part of the storage format. */
#pragma once

#include <jansson.h>

#include "plan/ksql/source.h"

/* Both return a new value. */
json_t *records_of_type(const struct type *type);
json_t *records_of_source(const struct ksql_source *source);

/* The results are wholly in `arena`. NULL if the record is damaged. */
const struct type *records_read_type(json_t *record, struct arena *arena);
struct ksql_source *records_read_source(json_t *record, struct arena *arena, struct error *err);
