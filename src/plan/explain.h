/* explain.h - a plan for people to read, with estimates of what it will store. */
#pragma once

#include "plan/plan.h"

/*
 * Appends the operators, one a line, each with its estimated rows and bytes of state, and then the
 * total. The estimates start from the `estimated_rows` of the plan's tables.
 */
void plan_explain(const struct plan *plan, struct buffer *out);
