/*
 * expr.h - typed scalar expressions over one row.
 *
 * The binder has chosen every function and inserted every cast, so evaluation
 * knows no dialect. The same row always gives the same result or the same error:
 * the engine relies on that to take back what it once added. The exceptions are
 * ksqlDB's functions of chance and of the clock, which no view can call.
 *
 * Ownership: an expression is immutable and lives in its plan's arena.
 * Threads: any number may evaluate one at once.
 */
#pragma once

#include "data/value.h"

struct function;

enum expr_kind {
    EXPR_COLUMN,
    EXPR_CONSTANT,
    EXPR_CALL,     /* A function, operator or cast. It evaluates all its arguments. */
    EXPR_AND,      /* Two or more arguments. */
    EXPR_OR,       /* Two or more arguments. */
    EXPR_CASE,     /* Condition, result, condition, result, ..., and last the ELSE result. */
    EXPR_COALESCE, /* Stops at the first argument that is not NULL. */
};

struct expr {
    enum expr_kind kind;
    const struct type *type;
    const struct expr *const *arguments;
    size_t argument_count;
    union {
        size_t column;
        struct value constant;
        const struct function *function;
    };
};

const struct expr *expr_column(struct arena *arena, size_t column, const struct type *type);
const struct expr *expr_constant(struct arena *arena, struct value value, const struct type *type);
/* An AND, OR, CASE or COALESCE. The array of arguments is copied. */
const struct expr *expr_compound(struct arena *arena, enum expr_kind kind, const struct type *type,
                                 const struct expr *const *arguments, size_t count);

/* The array of arguments is copied. They have the types that the function expects. */
const struct expr *expr_call(struct arena *arena, const struct function *function,
                             const struct type *type, const struct expr *const *arguments,
                             size_t count);

/* The result may point into `row`, `arena` or the expression. */
MUST_CHECK bool expr_eval(const struct expr *expr, const struct value *row, struct arena *arena,
                          struct value *out, struct error *err);

/* Whether both compute the same thing in the same way. */
bool expr_equal(const struct expr *left, const struct expr *right);
/* False if no row can make it raise an error. */
bool expr_can_fail(const struct expr *expr);
/*
 * Whether it is `a = b`, true exactly when neither side is NULL and key_encode
 * gives both, each under its own type, the same bytes.
 */
bool expr_is_key_equality(const struct expr *expr);
/* Appends a text that differs for expressions that differ. Column n is "#n". */
void expr_describe(const struct expr *expr, struct buffer *out);
