/* types.h - the nearest PostgreSQL type of each column, and its values in that type's text. */
#pragma once

#include "mysql/values.h"

/* The result lives in `arena`. */
const struct weir_type *my_view_type(const struct my_column *column, struct arena *arena);
/* Changes a value of values.h. It fails for a date that is not on the calendar. */
MUST_CHECK bool my_view_value(struct my_values *values, const struct my_column *column,
                              struct weir_value *value, struct error *err);
