/*
 * expand.h - replaces the subqueries and the clock in expressions with columns of joins.
 *
 * The binder leaves a subquery as a call whose arguments are what it reads of the query around it,
 * and now() as CLOCK_COLUMN. Expanding an expression joins what it needs to a stage's relation.
 */
#pragma once

#include "plan/decorrelate.h"

enum subquery_kind {
    SUBQUERY_SCALAR, /* `value` for its only row. */
    SUBQUERY_EXISTS, /* Whether it has a row for which `value` is true. */
    SUBQUERY_ANY,    /* The same, but NULL if there is none and `value` is NULL for some row. */
};

struct subquery {
    struct function function; /* Of its calls. */
    enum subquery_kind kind;
    const struct relation *relation;
    struct exprs parameters; /* One for each argument of a call. */
    const struct expr *value;
    size_t *uses; /* Of the relation. */
};

/* The conditions under which a part of an expression is evaluated, innermost first. */
struct guard {
    const struct expr *condition;
    const struct guard *outer;
};

struct stage {
    struct planner *planner;
    const struct relation *relation;
    /* For a join's condition: each part goes to the side that it reads. */
    struct stage *other;
    bool straddles;     /* Some part read both sides, and was left as it was. */
    bool keeps_clock;   /* Only subqueries are expanded. */
    bool forbids_ticks; /* Even one row may not change at every tick. */
    struct expansion *done;
};

const struct expr *subquery_call(struct planner *planner, struct subquery subquery,
                                 struct exprs arguments);
/* NULL unless the expression is the call of one. */
const struct subquery *subquery_of(const struct expr *expr);
bool expr_has_subquery(const struct expr *expr);
bool expr_reads_clock(const struct expr *expr);
bool expr_needs_expansion(const struct expr *expr);

const struct expr *stage_expand(struct stage *stage, const struct expr *expr);
const struct expr *stage_expand_under(struct stage *stage, const struct expr *expr,
                                      const struct guard *guard);
struct mapping stage_mapping(struct stage *stage);
/* Keeps the rows for which all the conditions are true. */
void stage_filter(struct stage *stage, struct exprs conditions);

/* For expand.c and its parts. */

/* subquery.c. The arguments of the call have been expanded. */
const struct expr *subquery_unfold_any(struct stage *stage, const struct expr *call);
/* Returns the mark of a mark join. */
const struct expr *subquery_join_exists(struct stage *stage, const struct expr *call,
                                        enum plan_join_kind kind, const struct expr *guard);
/* Gives what to look up in, and returns the value over that and the stage's row. */
const struct expr *subquery_link_scalar(struct stage *stage, const struct expr *call,
                                        const struct expr *guard, struct link *link);

/* bounds.c */

/* Joins on the link and on `bound`, a comparison of left with right. Returns any mark. */
const struct expr *stage_join_bound(struct stage *stage, enum plan_join_kind kind, struct link link,
                                    const struct expr *bound, bool has_every_bound);
bool comparison_is_ordered(const struct expr *comparison);
/* The condition as `left against right`, or NULL unless it compares the sides of a join. */
const struct expr *comparison_across(const struct expr *condition, struct ids right,
                                     struct arena *arena);
/*
 * Joins so that a change of the compared subquery or of the clock costs only the rows that it
 * crosses. Returns the comparison's value, which is true after a semi join. NULL if it cannot.
 */
const struct expr *stage_compare(struct stage *stage, const struct expr *comparison,
                                 enum plan_join_kind kind, const struct guard *guard);

/* clock.c */
bool expr_is_of_clock(const struct expr *expr); /* It reads that, and nothing else. */
const struct expr *stage_join_clock(struct stage *stage, const struct expr *expr);
/* An equivalent expression for which a tick costs less, or NULL. */
const struct expr *clock_restate(struct planner *planner, const struct expr *expr);
/* An equivalent comparison with the row's values on one side and the clock on the other, or NULL.
 */
const struct expr *clock_separate(struct planner *planner, const struct expr *comparison);
bool clock_is_never_null(const struct expr *expr);
