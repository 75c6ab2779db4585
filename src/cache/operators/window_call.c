#include "cache/operators/window_call.h"

#include "data/row.h"

static const struct frame_edge current_row = {0};

static bool has_frame(const struct window_call *call)
{
    return call->function == WINDOW_NTH || call->function == WINDOW_AGGREGATE;
}

static bool is_last_value(const struct window_call *call)
{
    return call->function == WINDOW_NTH && call->number < 0;
}

/* Whether it has no need to read the start of its frame. */
static bool is_cumulative(const struct window_call *call)
{
    return has_frame(call) && call->start.is_unbounded &&
           (call->function == WINDOW_NTH || running_is_small(&call->aggregate));
}

bool call_is_global(const struct window_call *call)
{
    return call->function == WINDOW_PERCENT_RANK || call->function == WINDOW_CUME_DIST ||
           call->function == WINDOW_NTILE || (has_frame(call) && call->end.is_unbounded);
}

static bool can_evaluate(struct step *step, const struct expr *expr, struct change change)
{
    struct value unused;

    return !expr || step_eval(step, expr, change, &unused);
}

static bool aggregate_accepts(struct step *step, const struct aggregate_call *call,
                              struct change change)
{
    struct value verdict = value_integer(true);

    if (call->filter && !step_eval(step, call->filter, change, &verdict)) {
        return false;
    }
    for (size_t i = 0; value_is_true(&verdict) && i <= call->more_count; i++) {
        if (!can_evaluate(step, i ? call->more_arguments[i - 1] : call->argument, change)) {
            return false;
        }
    }
    return true;
}

bool call_accepts(struct step *step, const struct window_call *call, struct change change)
{
    return can_evaluate(step, call->value, change) && can_evaluate(step, call->fallback, change) &&
           can_evaluate(step, call->start.value, change) &&
           can_evaluate(step, call->end.value, change) &&
           (call->function != WINDOW_AGGREGATE ||
            aggregate_accepts(step, &call->aggregate, change));
}

static int64_t frame_start(const struct call_pass *pass, int64_t index)
{
    return stretch_edge(pass->stretch, index, pass->call->unit, &pass->call->start, false);
}

static int64_t frame_end(const struct call_pass *pass, int64_t index)
{
    return stretch_edge(pass->stretch, index, pass->call->unit, &pass->call->end, true);
}

static void include(struct reach *reach, int64_t index)
{
    reach->first = index < reach->first ? index : reach->first;
    reach->last = index > reach->last ? index : reach->last;
}

struct reach call_reach(const struct call_pass *pass, int64_t index)
{
    const struct window_call *call = pass->call;
    struct reach reach = {index, index};

    if (call->function == WINDOW_SHIFT) {
        include(&reach, stretch_step(index, call->number));
    }
    if (has_frame(call)) {
        include(&reach, frame_end(pass, index) - 1);
    }
    if (has_frame(call) && !is_cumulative(call)) {
        include(&reach, frame_start(pass, index));
    }
    return reach;
}

static struct arena *arena_of(const struct call_pass *pass)
{
    return &pass->stretch->ordered->step.arena;
}

void call_checkpoint(const struct call_pass *pass, struct buffer *out)
{
    const struct window_call *call = pass->call;

    buffer_append_signed(out, pass->number);
    buffer_append_signed(out, pass->rank);
    if (is_cumulative(call) && call->function == WINDOW_AGGREGATE) {
        running_encode(pass->running, out);
    } else {
        value_encode(&pass->found, out);
    }
}

void call_resume(struct call_pass *pass, int64_t index, struct decoder *checkpoint)
{
    const struct window_call *call = pass->call;

    pass->number = decode_signed(checkpoint);
    pass->rank = decode_signed(checkpoint);
    if (is_cumulative(call) && call->function == WINDOW_AGGREGATE) {
        pass->running = running_decode(&call->aggregate, checkpoint, arena_of(pass));
    } else {
        value_decode(checkpoint, &pass->found);
    }
    if (is_cumulative(call)) {
        pass->has_frame = true;
        pass->end = frame_end(pass, index);
    }
}

static int64_t bucket_of(int64_t number, int64_t rows, int64_t buckets)
{
    int64_t size = rows / buckets;
    int64_t larger = rows % buckets; /* The first so many buckets have one row more. */

    if (number <= larger * (size + 1) || size == 0) {
        return (number - 1) / (size + 1) + 1;
    }
    return (number - 1 - larger) / size + 1;
}

/* Only what a later result needs is counted, so that checkpoints differ as seldom as they can. */
static struct value compute_ranking(struct call_pass *pass, int64_t index)
{
    enum window_function function = pass->call->function;
    const struct stretch_row *previous = stretch_at(pass->stretch, index - 1);
    bool is_peer = previous && previous->group == stretch_at(pass->stretch, index)->group;
    int64_t rows = pass->partition_rows;

    if (function == WINDOW_DENSE_RANK) {
        pass->rank += !is_peer;
        return value_integer(pass->rank);
    }
    pass->number++;
    if (function == WINDOW_ROW_NUMBER) {
        return value_integer(pass->number);
    }
    if (function == WINDOW_NTILE) {
        return value_integer(bucket_of(pass->number, rows, pass->call->number));
    }
    if (function == WINDOW_CUME_DIST) {
        int64_t end = stretch_edge(pass->stretch, index, FRAME_GROUPS, &current_row, true);

        return value_float((double)(pass->number + end - 1 - index) / (double)rows);
    }
    pass->rank = is_peer ? pass->rank : pass->number;
    if (function == WINDOW_RANK) {
        return value_integer(pass->rank);
    }
    return value_float(rows > 1 ? (double)(pass->rank - 1) / (double)(rows - 1) : 0);
}

/* NULL if there is no expression or no row. */
static bool evaluate_at(const struct call_pass *pass, const struct expr *expr, int64_t index,
                        struct value *out, struct error *err)
{
    const struct stretch_row *row = stretch_at(pass->stretch, index);

    *out = (struct value){0};
    return !expr || !row || expr_eval(expr, row->values, arena_of(pass), out, err);
}

static bool compute_shift(const struct call_pass *pass, int64_t index, struct value *out,
                          struct error *err)
{
    int64_t target = stretch_step(index, pass->call->number);

    return stretch_at(pass->stretch, target)
               ? evaluate_at(pass, pass->call->value, target, out, err)
               : evaluate_at(pass, pass->call->fallback, index, out, err);
}

static bool compute_cumulative_nth(struct call_pass *pass, int64_t index, struct value *out,
                                   struct error *err)
{
    const struct window_call *call = pass->call;

    if (!pass->has_frame) {
        pass->has_frame = true;
        pass->end = frame_start(pass, index);
    }
    for (int64_t end = frame_end(pass, index); pass->end < end && pass->number < call->number;) {
        if (++pass->number == call->number &&
            !evaluate_at(pass, call->value, pass->end, &pass->found, err)) {
            return false;
        }
        pass->end++;
    }
    *out = pass->found;
    return true;
}

static bool compute_nth(struct call_pass *pass, int64_t index, struct value *out, struct error *err)
{
    const struct window_call *call = pass->call;

    if (is_cumulative(call) && !is_last_value(call)) {
        return compute_cumulative_nth(pass, index, out, err);
    }
    int64_t end = frame_end(pass, index);
    int64_t start = is_cumulative(call) ? end - 1 : frame_start(pass, index);
    int64_t target = is_last_value(call) ? end - 1 : stretch_step(start - 1, call->number);

    return evaluate_at(pass, start <= target && target < end ? call->value : NULL, target, out,
                       err);
}

static bool take_row(struct call_pass *pass, int64_t index, int64_t weight, struct error *err)
{
    return running_add(pass->running, stretch_at(pass->stretch, index)->values, weight, err);
}

static bool compute_aggregate(struct call_pass *pass, int64_t index, struct value *out,
                              struct error *err)
{
    bool keeps_start = pass->has_frame && is_cumulative(pass->call);
    int64_t start = keeps_start ? pass->start : frame_start(pass, index);
    int64_t end = frame_end(pass, index);

    if (!keeps_start &&
        (!pass->has_frame || start < pass->start || start >= pass->end || end < pass->end)) {
        pass->running = running_start(&pass->call->aggregate, arena_of(pass));
        pass->has_frame = true;
        pass->start = start;
        pass->end = start;
    }
    while (pass->start < start) {
        if (!take_row(pass, pass->start++, -1, err)) {
            return false;
        }
    }
    while (pass->end < end) {
        if (!take_row(pass, pass->end++, 1, err)) {
            return false;
        }
    }
    return running_result(pass->running, out, err);
}

bool call_compute(struct call_pass *pass, int64_t index, struct value *out, struct error *err)
{
    switch (pass->call->function) {
    case WINDOW_SHIFT:
        return compute_shift(pass, index, out, err);
    case WINDOW_NTH:
        return compute_nth(pass, index, out, err);
    case WINDOW_AGGREGATE:
        return compute_aggregate(pass, index, out, err);
    default:
        *out = compute_ranking(pass, index);
        return true;
    }
}
