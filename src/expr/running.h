/*
 * running.h - an aggregate call over rows in memory, which leave in the order that they came.
 *
 * The call has neither DISTINCT nor an order.
 * Ownership: a state and its results live in the arena that it was started with.
 * Threads: one at a time.
 */
#pragma once

#include "expr/aggregate.h"

struct running_aggregate;

/* Over no rows. */
struct running_aggregate *running_start(const struct aggregate_call *call, struct arena *arena);
/*
 * Evaluates FILTER and the arguments over the row. A negative weight takes back the earliest rows
 * that are still in it, which must be this one. A row that fails is left out, both ways.
 */
MUST_CHECK bool running_add(struct running_aggregate *running, const struct value *row,
                            int64_t weight, struct error *err);
MUST_CHECK bool running_result(struct running_aggregate *running, struct value *out,
                               struct error *err);

/* Whether a state that has only been added to has a bounded encoding. */
bool running_is_small(const struct aggregate_call *call);
/* For such a state. The same rows, added in the same order, give the same bytes. */
void running_encode(const struct running_aggregate *running, struct buffer *out);
/* The result can only be added to. Damaged bytes fail the decoder. */
struct running_aggregate *running_decode(const struct aggregate_call *call, struct decoder *decoder,
                                         struct arena *arena);
