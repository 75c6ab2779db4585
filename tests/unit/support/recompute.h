/*
 * recompute.h - a plan evaluated from scratch, in the plainest way, as the oracle
 * for the incremental operators. It shares only expressions with them.
 */
#pragma once

#include "plan/plan.h"

struct relation {
    const struct value **rows;
    size_t count;
};

void relation_add(struct relation *relation, const struct value *row, struct arena *arena);

/* `tables` is indexed by table id. False if some row raises an error. */
bool recompute(const struct plan *plan, const struct relation *tables, struct arena *arena,
               struct relation *out);
