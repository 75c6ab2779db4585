/* operators.h - turns an optimized relation into operators that carry only what is read. */
#pragma once

#include "plan/relation.h"

/* The root has a column for each of `outputs`. NULL past a limit. */
const struct plan_node *build_operators(struct planner *planner, const struct relation *relation,
                                        struct exprs outputs);
