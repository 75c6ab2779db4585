/*
 * early_grouping.h - groups one side of a join before the join, where that is the same.
 *
 * In "customers JOIN orders ... GROUP BY customers.id", each group has one row of
 * one side, its *owner*, and the aggregates read only the other side, its *members*.
 * So the members can be grouped by their join key, and the groups joined to their
 * owners. The join then stores a row for each group and not for each member, and a
 * change to an owner touches one row.
 */
#pragma once

#include "plan/join_order.h"

/* The columns of the members' groups, keys and then calls, take the slots after the query's. */
struct early_grouping {
    const struct relation *owner;
    const struct relation *members;
    enum plan_join_kind join_kind; /* With the owner on the left. */
    struct grouping grouping;      /* Of the members. */
    bool has_one_group_a_key;      /* That grouping is by the join key alone. */
    struct exprs owner_keys;
    struct exprs group_keys;  /* What they must equal, over a row of the members' groups. */
    struct exprs owner_exprs; /* Everything that is computed from the owner. */
    struct exprs results;     /* One for each key and call of the original grouping. */
};

/* False if `grouping` over `relation` cannot be computed that way. */
bool early_grouping_find(const struct query *query, const struct relation *relation,
                         const struct grouping *grouping, struct arena *arena,
                         struct early_grouping *out);
