/*
 * estimate.h - guesses how many rows each operator gives, and how much it stores.
 *
 * Only the tables' row counts, types and keys are known, so the rest is rules of thumb. They are
 * for EXPLAIN alone, and shape no plan.
 */
#pragma once

#include "plan/node_list.h"

struct column_estimate {
    double bytes;
    double distinct;
    bool is_key; /* Of its table, so that `distinct` is more than a guess. */
};

struct estimate {
    double rows;
    double state_bytes;
    struct column_estimate *columns;
    size_t column_count;
};

/* One for each of the list's nodes. */
const struct estimate *estimate_nodes(const struct plan *plan, const struct node_list *nodes,
                                      struct arena *arena);
/* What it takes to store all the rows, before compression. */
double estimate_stored_bytes(const struct estimate *estimate);
