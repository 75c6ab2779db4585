/* masks.h - hides or shortens a column's values, as a rule of the selection says. */
#pragma once

#include "debezium/selection.h"

/* `length` is the column's, or 0 or less if it has none. Results live in `arena`. */
void debezium_apply_rule(const struct column_rule *rule, int64_t length, struct arena *arena,
                         struct weir_datum *value);
