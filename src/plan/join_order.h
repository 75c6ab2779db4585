/*
 * join_order.h - orders the joins of a block, and gives each condition its place.
 *
 * One row that raises an error fails a whole view. So a condition that cannot
 * fail runs as early as it can, and one that can fail runs as late as it can, on
 * the fewest rows. The exception is a join that must itself evaluate something
 * that can fail: all conditions on its inputs run before it, as in PostgreSQL,
 * since they may be its guards.
 */
#pragma once

#include "plan/query.h"

/* A scan, filter or join whose expressions still read slots. */
struct relation {
    enum plan_kind kind;
    source_set sources;
    size_t source; /* Of a scan. */
    const struct relation *inputs[2];
    enum plan_join_kind join_kind;
    struct exprs keys[2];
    const struct expr *condition; /* Or NULL, for a join. */
};

const struct relation *order_joins(const struct query *query, struct arena *arena);
