/*
 * aggregate.h - aggregate functions that can take a row back.
 *
 * The operator evaluates the argument, applies FILTER and DISTINCT, skips NULLs
 * and counts what is left. A function adds only what is particular to it.
 */
#pragma once

#include "expr/ordering.h"

enum aggregate_kind {
    AGGREGATE_COUNT,       /* The operator's count is the result. */
    AGGREGATE_ACCUMULATED, /* A small state that `add` updates in either direction. */
    AGGREGATE_LEAST,       /* The operator keeps every value, in key order, and gives the first. */
    AGGREGATE_GREATEST,    /* The same, in reverse order. */
};

struct aggregate_function {
    const char *name;
    enum aggregate_kind kind;

    /*
     * The rest is for AGGREGATE_ACCUMULATED. A zeroed state has seen no values. It
     * may point into the arena that `add` or `decode` was given, and nowhere else.
     * The result depends only on the values present, not on their history.
     */
    size_t state_size;
    /* A negative weight takes back that many earlier additions of the value. */
    void (*add)(void *state, const struct value *value, int64_t weight, struct arena *arena);
    /* `count` is positive: with no values the operator gives NULL by itself. */
    bool (*result)(const void *state, int64_t count, struct arena *arena, struct value *out,
                   struct error *err);
    void (*encode)(const void *state, struct buffer *out);
    void (*decode)(void *state, struct decoder *decoder, struct arena *arena);
};

struct aggregate_call {
    const struct aggregate_function *function;
    const struct type *type;     /* Of the result. */
    const struct expr *argument; /* NULL for count(*). */
    const struct expr *filter;   /* Or NULL. */
    bool distinct;
    /* Any arguments after the first, over the same row, such as string_agg's separator. */
    const struct expr *const *more_arguments;
    size_t more_count;
    struct ordering order; /* Of its own ORDER BY, or of WITHIN GROUP. */
};

/* One of a group's values, for any type: the spelling of a group key such as 1.0 or 1.00. */
extern const struct aggregate_function aggregate_any_value;

extern const struct aggregate_function aggregate_count;
extern const struct aggregate_function aggregate_min;
extern const struct aggregate_function aggregate_max;

/* The sum or avg of values of a type, and the type of its result. NULL if there is none. */
const struct aggregate_function *aggregate_find(const char *name, enum type_id argument,
                                                enum type_id *result);
