/*
 * window_call.h - one window function, computed for one row after another.
 *
 * A call that depends on all earlier rows leaves a *checkpoint* with each row. A
 * pass can start from any row's, and need not go on once they are as they were.
 */
#pragma once

#include "cache/operators/stretch.h"
#include "expr/running.h"

/* Set the first three fields, and leave the rest zeroed. */
struct call_pass {
    const struct window_call *call;
    struct stretch *stretch;
    int64_t partition_rows;

    int64_t number; /* Of the last row. For WINDOW_NTH, the rows of its frame that matter. */
    int64_t rank;
    struct value found;
    struct running_aggregate *running;
    bool has_frame;
    int64_t start; /* The rows that `running` or `found` has taken in. */
    int64_t end;
};

/* The first and the last row that a result is computed from, apart from a checkpoint. */
struct reach {
    int64_t first;
    int64_t last;
};

/* Whether any change can move the result of any row. */
bool call_is_global(const struct window_call *call);
/* False, having raised the error, if one of the call's expressions fails for a row that arrives. */
bool call_accepts(struct step *step, const struct window_call *call, struct change change);

struct reach call_reach(const struct call_pass *pass, int64_t index);
/* Takes up the checkpoint of the row before the pass's first. */
void call_resume(struct call_pass *pass, int64_t index, struct decoder *checkpoint);
/* The result lasts until the next call. */
MUST_CHECK bool call_compute(struct call_pass *pass, int64_t index, struct value *out,
                             struct error *err);
void call_checkpoint(const struct call_pass *pass, struct buffer *out);
