/* target.h - the last stage of a persistent query. */
#pragma once

#include "cache/stream/stage.h"

/* The shape of the table that it keeps for reading, with one reference. */
struct shape *target_shape(const struct ksql_source *source, uint32_t query_id);
int64_t target_row_count(const struct stage *stage);
