/*
 * optimize.h - moves conditions down, orders joins, and groups and limits rows early.
 *
 * One row that raises an error fails a whole view. So a condition that cannot
 * fail runs as early as it can, and one that can fail runs as late as it can, on
 * the fewest rows. The exception is an operator that must itself evaluate something
 * that can fail: all conditions on its inputs run before it, as in PostgreSQL,
 * since they may be its guards.
 */
#pragma once

#include "plan/relation.h"

/* The same rows, in a relation whose joins have their keys. It must have no parameters. */
const struct relation *optimize(struct planner *planner, const struct relation *relation);

/* For optimize.c and its parts. */

struct optimizer {
    struct planner *planner;
    size_t *readers;              /* Of each shared relation, by serial. */
    const struct relation **done; /* The same. */
};

/* The relation's rows that meet the conditions. */
const struct relation *optimize_under(struct optimizer *optimizer, const struct relation *relation,
                                      struct exprs conditions);
/* Passes through sharing that has only one reader. */
const struct relation *optimizer_see(const struct optimizer *optimizer,
                                     const struct relation *relation);

/* join_order.c: the same, for a filter or a join. */
const struct relation *order_joins(struct optimizer *optimizer, const struct relation *relation,
                                   struct exprs conditions);

/*
 * join_candidates.c: a key for a join whose conditions have no equality, as a value of the `other`
 * columns = a new column of `input`, which it replaces. NULL if they give none.
 */
const struct expr *key_by_candidates(struct planner *planner, struct exprs conditions,
                                     struct ids other, const struct relation **input);

/*
 * early_grouping.c: in "customers JOIN orders ... GROUP BY customers.id", each group has one row of
 * one side, its *owner*, and the aggregates read only the other side, its *members*. So the members
 * can be grouped by their join key, and the groups joined to their owners. The join then stores a
 * row for each group and not for each member. Returns the group itself where that is not the same.
 */
const struct relation *group_early(struct planner *planner, const struct relation *group);
