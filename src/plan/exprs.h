/* exprs.h - lists of expressions, and the walks over them that planning needs. */
#pragma once

#include "expr/expr.h"

#define NO_INDEX SIZE_MAX

/* A zeroed list is empty. Grow it with exprs_add alone. */
struct exprs {
    const struct expr **items;
    size_t count;
};

void exprs_add(struct exprs *list, const struct expr *expr, struct arena *arena);
void exprs_add_all(struct exprs *list, const struct exprs *more, struct arena *arena);
/* Adds the parts of a condition that AND joins, in order, less any that is the constant true. */
void exprs_add_conjuncts(struct exprs *list, const struct expr *condition, struct arena *arena);
/* The index of an equal expression, or NO_INDEX. */
size_t exprs_find(const struct exprs *list, const struct expr *expr);
bool exprs_can_fail(const struct exprs *list);
/*
 * A condition that is true when all are, or NULL for an empty list. One that can
 * fail is evaluated only if all before it are true.
 */
const struct expr *exprs_conjunction(const struct exprs *list, struct arena *arena);

/* Sets used[n] for each column n that is read. */
void expr_mark_columns(const struct expr *expr, bool *used);
void exprs_mark_columns(const struct exprs *list, bool *used);

/* Gives what takes the place of `expr`, or NULL to have its arguments looked at instead. */
typedef const struct expr *expr_replacer(void *context, const struct expr *expr);
const struct expr *expr_rewrite(const struct expr *expr, expr_replacer *replace, void *context,
                                struct arena *arena);
