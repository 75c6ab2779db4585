/* exprs.h - lists of expressions, sets of columns, and the walks that planning needs. */
#pragma once

#include "expr/function.h"

#define NO_INDEX SIZE_MAX

/* A set of column numbers. A copy shares its words, so add only to an empty set or a union. */
struct ids {
    uint64_t *words;
    size_t count;
};

bool ids_has(struct ids set, size_t id);
void ids_add(struct ids *set, size_t id, struct arena *arena);
struct ids ids_union(struct ids left, struct ids right, struct arena *arena);
/* The least member that is `from` or more, or NO_INDEX. */
size_t ids_next(struct ids set, size_t from);

/* A zeroed list is empty. A copy shares its items, so add only to a list of your own making. */
struct exprs {
    const struct expr **items;
    size_t count;
};

void exprs_add(struct exprs *list, const struct expr *expr, struct arena *arena);
void exprs_add_all(struct exprs *list, const struct exprs *more, struct arena *arena);
struct exprs exprs_of(const struct expr *const *items, size_t count, struct arena *arena);
struct exprs exprs_joined(struct exprs first, struct exprs second, struct arena *arena);
/*
 * Adds the parts of a condition that AND joins, in order, less any that is the constant true. What
 * all the branches of an OR require becomes a part too.
 */
void exprs_add_conjuncts(struct exprs *list, const struct expr *condition, struct arena *arena);
/* The index of an equal expression, or NO_INDEX. */
size_t exprs_find(const struct exprs *list, const struct expr *expr);
bool exprs_can_fail(const struct exprs *list);
/*
 * A condition that is true when all are, or NULL for an empty list. One that can
 * fail is evaluated only if all before it are true.
 */
const struct expr *exprs_conjunction(const struct exprs *list, struct arena *arena);

void expr_add_columns(const struct expr *expr, struct ids *set, struct arena *arena);
bool expr_reads_any(const struct expr *expr, struct ids set);
bool expr_reads_only(const struct expr *expr, struct ids set);
bool expr_reads_columns(const struct expr *expr);
/* Its nodes, counted up to `limit`. */
size_t expr_size(const struct expr *expr, size_t limit);
/* As expr_can_fail, less numeric arithmetic that fails only at over 100,000 digits. */
bool expr_is_risky(const struct expr *expr);
/* Whether it is NULL whenever all the columns are. */
bool expr_is_strict(const struct expr *expr, struct ids columns);
/* Whether the condition is not true whenever all the columns are NULL. */
bool expr_rejects_nulls(const struct expr *condition, struct ids columns);
bool expr_is_never_null(const struct expr *expr, struct ids not_null);
bool expr_is_call(const struct expr *expr, const char *name, size_t argument_count);
/* `=`, `<>`, `<`, `<=`, `>` or `>=`. */
bool expr_is_comparison(const struct expr *expr);
/* A key equality, or the same with IS NOT DISTINCT FROM. */
bool expr_is_match(const struct expr *expr);

const struct expr *expr_boolean(bool truth, struct arena *arena);
const struct expr *expr_null(const struct type *type, struct arena *arena);
/* "not", "is null" and their like. */
const struct expr *expr_test(const char *name, const struct expr *operand, struct arena *arena);
/* Of operands that are held alike. */
const struct expr *expr_compare(const char *name, const struct expr *left, const struct expr *right,
                                struct arena *arena);
/* The comparison or match with its sides exchanged, which means the same. */
const struct expr *expr_mirrored(const struct expr *comparison, struct arena *arena);
/* NOT, moved inside AND, OR and comparisons. */
const struct expr *expr_negated(const struct expr *condition, struct arena *arena);
const struct expr *expr_logical(enum expr_kind kind, const struct expr *left,
                                const struct expr *right, struct arena *arena);
const struct expr *expr_if(const struct expr *condition, const struct expr *result,
                           const struct expr *otherwise, struct arena *arena);
const struct expr *expr_with_arguments(const struct expr *expr, const struct expr *const *arguments,
                                       struct arena *arena);

/* Gives what takes the place of `expr`, or NULL to have its arguments looked at instead. */
typedef const struct expr *expr_replacer(void *context, const struct expr *expr);
const struct expr *expr_rewrite(const struct expr *expr, expr_replacer *replace, void *context,
                                struct arena *arena);

/* Each column of `from` stands for the expression at its place in `to`. */
struct substitution {
    struct exprs from;
    struct exprs to;
};

void substitution_add(struct substitution *substitution, const struct expr *from,
                      const struct expr *to, struct arena *arena);
const struct expr *expr_substitute(const struct expr *expr, const struct substitution *substitution,
                                   struct arena *arena);
struct exprs exprs_substitute(struct exprs list, const struct substitution *substitution,
                              struct arena *arena);
