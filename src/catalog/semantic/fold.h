/*
 * fold.h - one ingredient of an answer, gathered from the rows of a running query.
 *
 * Threads: one at a time.
 */
#pragma once

#include "base/map.h"
#include "catalog/semantic/recipe.h"
#include "plan/plan.h"

/* An ingredient, bound to the query's columns. */
struct fold {
    const struct ingredient *ingredient;
    const struct type *type; /* Of its result. */
    size_t column;
    struct aggregate_call call;
    const struct plan_node *input; /* It gives the call's row. NULL if that is the query's. */
    const struct expr *narrowing;  /* From the call's result to `type`, or NULL. */
    size_t rows_column;
    size_t *identity;
};

/* A fold's state in one group. It starts zeroed. */
struct folding {
    struct value value;
    struct running_aggregate *running;
    struct ordered_value *values;
    size_t value_count;
};

/* What all the foldings in memory share. */
struct fold_memory {
    struct arena arena;
    struct map seen;
    struct buffer key;
};

/* `plan` is the query's. It gives ERROR_CONFLICT if that lacks the column. */
MUST_CHECK bool fold_find_column(const struct plan *plan, const char *name, size_t *out,
                                 struct error *err);
MUST_CHECK bool fold_bind(const struct ingredient *ingredient, const struct plan *plan,
                          struct arena *arena, struct fold *out, struct error *err);
/* The row is of the ingredient's branch. */
MUST_CHECK bool fold_add(const struct fold *fold, const struct plan *plan, const struct value *row,
                         struct folding *folding, struct fold_memory *memory, struct arena *scratch,
                         struct error *err);
MUST_CHECK bool fold_result(const struct fold *fold, struct folding *folding, struct arena *scratch,
                            struct value *out, struct error *err);
