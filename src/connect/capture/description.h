/* description.h - turns a connector's description of a table into a schema. */
#pragma once

#include "data/schema.h"
#include "weir_connector.h"

/* The result is wholly in `arena`. */
const struct table_schema *description_to_schema(const struct weir_table *table,
                                                 struct arena *arena);
/* The reverse. The result points into the schema too. */
const struct weir_table *description_of_schema(const struct table_schema *schema,
                                               struct arena *arena);
