/*
 * function.h - what an EXPR_CALL calls: one signature of a function or operator.
 *
 * Each file in functions/ holds a family of them. A dialect is a list of families,
 * and its binder picks among the entries that share a name. Functions whose types
 * follow rules of their own are in no family, and the binder names them directly.
 */
#pragma once

#include "expr/expr.h"

enum {
    FUNCTION_MAX_PARAMETERS = 7
};

struct call {
    const struct expr *expr; /* For the types of the result and of the arguments. */
    const struct value *arguments;
    struct arena *arena;
    struct error *err;
};

enum collation_use {
    COLLATION_UNUSED,
    COLLATION_CASE,     /* Its case rule, which the function finds in the result's type. */
    COLLATION_EQUALITY, /* It must be deterministic. */
    COLLATION_ORDER,    /* Weir must be able to reproduce its order. */
};

struct function {
    const char *name;
    /* Up to the first TYPE_UNKNOWN. TYPE_ARRAY takes any array. */
    enum type_id parameters[FUNCTION_MAX_PARAMETERS];
    enum type_id result;
    enum type_id element; /* If set, that of the arrays among the parameters and the result. */
    /* The result may point into the arguments or the arena. */
    bool (*eval)(const struct call *call, struct value *out);
    int variant;       /* Tells apart the entries that share an `eval`. */
    bool accepts_null; /* Otherwise a NULL argument gives NULL, without a call. */
    bool never_fails;
    /* If set, it says for each call whether it can fail, from its types and constants. */
    bool (*can_fail)(const struct expr *expr);
    /* If set, it refuses a call whose constant arguments no row could make right. */
    bool (*check)(const struct expr *expr, struct arena *arena, struct error *err);
    enum collation_use collation_use;
    /* If set, why Weir lacks this signature. It is listed so that no other is taken for it. */
    const char *refusal;
    /* If set, it names the data that the results follow. Views are rebuilt when that changes. */
    const char *(*edition)(const struct function *function);

    bool forgives; /* For ksqlDB: an argument that fails is NULL, and its error stays set. */
    /* If set, this entry was made for one call, and entries with one origin are the same. */
    const void *origin;
    /* Of its lambdas. Each reads a row of its variables, and then the call's last arguments. */
    const struct expr *const *bodies;
    size_t body_count;
};

/* Families. Each ends with a zeroed entry. */
extern const struct function arithmetic_functions[];
extern const struct function array_functions[];
extern const struct function calendar_functions[];
extern const struct function pattern_functions[];
extern const struct function temporal_functions[];
extern const struct function text_functions[];

/* Both sides of a comparison are held alike, and are ordered by the left one's type. */
const struct function *function_comparison(const char *name);
/* "not", "is null", "is not true" and their like. NULL if the name is none of them. */
const struct function *function_test(const char *name);

extern const struct function function_equal;
extern const struct function function_greatest;
extern const struct function function_least;

extern const struct function function_array;
extern const struct function function_subscript;
extern const struct function function_equals_any;

extern const struct function function_concat;

/* From the argument's type to the call's, which cast_exists must allow. */
extern const struct function function_cast;
/* Gives its argument, under another type that is held alike. */
extern const struct function function_relabel;
/* A date as a timestamp, for comparing: one too late to convert is after every finite one. */
extern const struct function function_date_as_bound;

static inline const struct type *call_type(const struct call *call, size_t argument)
{
    return call->expr->arguments[argument]->type;
}

static inline struct slice call_slice(const struct call *call, size_t argument)
{
    return value_slice(&call->arguments[argument]);
}

static inline int call_variant(const struct call *call)
{
    return call->expr->function->variant;
}

/* Each of these sets the error and returns false. */
static inline bool call_fail(const struct call *call, const char *message)
{
    error_set(call->err, ERROR_DATA, "%s", message);
    return false;
}

static inline bool fail_out_of_range(const char *type, struct error *err)
{
    error_set(err, ERROR_DATA, "%s out of range", type);
    return false;
}

/* Moves the buffer's contents to the arena as the call's result, and frees it. */
MUST_CHECK bool call_return_buffer(const struct call *call, struct buffer *buffer,
                                   struct value *out);
