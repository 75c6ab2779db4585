/*
 * decorrelate.h - turns a relation that reads parameters into one that is joined to their source.
 *
 * Where it can, it lifts the conditions on parameters out of the relation, and they become the
 * join's. Otherwise the relation is computed for each of the parameters' distinct values, its
 * *domain*. So is one that can fail, which must not meet rows that nothing asks for.
 */
#pragma once

#include "plan/relation.h"

struct correlation {
    const struct relation *outer;  /* It becomes shared if a domain reads it. */
    struct substitution arguments; /* From each parameter to its value in an outer row. */
    const struct expr *guard;      /* If set, only outer rows that pass it use the result. */
    /* The relation is a group with no keys, and the caller supplies its row for no input. */
    bool may_be_empty;
};

/* For each outer row, the rows of `right` that meet the conditions. */
struct link {
    const struct relation *right;
    struct exprs conditions;
};

struct link decorrelate(struct planner *planner, const struct relation *relation,
                        struct correlation *correlation);
/*
 * Puts the outer rows in the place of a relation's missing FROM, which is their inner join with it.
 * NULL unless it only filters, computes and unnests.
 */
const struct relation *decorrelate_by_graft(struct planner *planner,
                                            const struct relation *relation,
                                            const struct correlation *correlation);
/* Bytes that are equal exactly for identical values, and are never NULL. */
const struct expr *expr_packed(const struct expr *expr, struct arena *arena);
