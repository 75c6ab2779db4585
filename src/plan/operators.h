/* operators.h - turns a bound query into plan nodes that carry only the columns they need. */
#pragma once

#include "plan/query.h"

const struct plan_node *build_operators(const struct query *query, struct arena *arena);
