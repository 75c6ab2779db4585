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
    AGGREGATE_COLLECTED,   /* The operator keeps every value, and gives them all to `collect`. */
    AGGREGATE_RANKED,      /* It keeps them in order, and gives `pick` those at certain ranks. */
    AGGREGATE_COMMONEST,   /* It counts each value, and gives the first of the most frequent. */
};

enum {
    AGGREGATE_MOST_COLLECTED = 10 * 1000 * 1000 /* Values in one group. */
};

struct aggregate_call;

struct aggregate_function {
    const char *name;
    enum aggregate_kind kind;
    bool is_zero_for_none; /* With no values it gives 0, as count does. */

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
    /* If set, it prepares each zeroed state, before `add` or `decode`. */
    void (*start)(void *state, const struct aggregate_call *call, struct arena *arena);

    /* For AGGREGATE_COLLECTED. There is a value at least, and they are in the call's order. */
    bool (*collect)(const struct aggregate_call *call, const struct value *values, size_t count,
                    struct arena *arena, struct value *out, struct error *err);

    /*
     * For AGGREGATE_RANKED. `rank` says which of `count` values, from 0, each of the call's
     * `mark_count` marks is at. `pick` is given the values at the marks.
     */
    int64_t (*rank)(const struct aggregate_call *call, size_t mark, int64_t count);
    bool (*pick)(const struct aggregate_call *call, const struct value *marked, int64_t count,
                 struct arena *arena, struct value *out, struct error *err);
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
    size_t mark_count;     /* For AGGREGATE_RANKED. */
};

/* One of a group's values, for any type: the spelling of a group key such as 1.0 or 1.00. */
extern const struct aggregate_function aggregate_any_value;

extern const struct aggregate_function aggregate_count;
extern const struct aggregate_function aggregate_min;
extern const struct aggregate_function aggregate_max;

/* A state of an AGGREGATE_ACCUMULATED call that has seen no values. */
void *aggregate_new_state(const struct aggregate_call *call, struct arena *arena);
/* Sets the error for a group of more than AGGREGATE_MOST_COLLECTED values, and returns false. */
bool aggregate_fail_too_many(const struct aggregate_call *call, struct error *err);

/* The sum or avg of values of a type, and the type of its result. NULL if there is none. */
const struct aggregate_function *aggregate_find(const char *name, enum type_id argument,
                                                enum type_id *result);
