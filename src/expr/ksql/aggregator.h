/*
 * aggregator.h - ksqlDB's aggregate and table functions, as a query calls them.
 *
 * Unlike a view's, these aggregates may depend on the order of their rows. The operator evaluates
 * the arguments, and passes NULLs too.
 */
#pragma once

#include "expr/expr.h"

struct aggregator_call;

/* One row on its way into or out of a state. */
struct aggregator_input {
    const struct value *arguments; /* They last only for the call. */
    int64_t sequence;              /* Grows with each row that the operator takes. */
};

/*
 * A zeroed state has seen no rows. It may point into the arena of any earlier call on it, and
 * nowhere else. What `encode` writes is part of the storage format.
 */
struct aggregator {
    const char *name;
    size_t state_size;
    bool heeds_order; /* The same rows in another order may give another result. */
    void (*add)(const struct aggregator_call *call, void *state,
                const struct aggregator_input *input, struct arena *arena);
    /* NULL if it cannot take a row back, and so cannot read a table. */
    void (*undo)(const struct aggregator_call *call, void *state,
                 const struct aggregator_input *input, struct arena *arena);
    /* Adds a later session's state. Both are in `arena`. */
    void (*merge)(const struct aggregator_call *call, void *state, const void *later,
                  struct arena *arena);
    /* It may point into the state and `arena`. */
    bool (*result)(const struct aggregator_call *call, const void *state, struct arena *arena,
                   struct value *out, struct error *err);
    void (*encode)(const struct aggregator_call *call, const void *state, struct buffer *out);
    /* The decoder's bytes are in `arena`. */
    void (*decode)(const struct aggregator_call *call, void *state, struct decoder *decoder,
                   struct arena *arena);
};

struct aggregator_call {
    const struct aggregator *function;
    const struct type *type; /* Of the result. */
    const struct expr *const *arguments;
    size_t argument_count;
    const void *parameters; /* The function's own, from its constant arguments. */
};

/* A table function gives one row for each element of `array`, and none for NULL. */
struct table_function_call {
    const struct expr *array;
    const struct type *type; /* Of an element. */
};
