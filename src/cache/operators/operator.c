#include "cache/operators/operator.h"

#include "cache/dataflow.h"
#include "data/key.h"
#include "data/row.h"

void queue_grow(struct queue *queue)
{
    queue->capacity = queue->capacity ? queue->capacity * 2 : 16;
    queue->changes = memory_resize(queue->changes, queue->capacity, sizeof *queue->changes);
}

void step_start_key(const struct step *step, uint8_t part, struct buffer *key)
{
    dataflow_start_key(step->flow->space, step->number, part, key);
}

void change_encode(struct change change, size_t width, struct buffer *out)
{
    buffer_append_signed(out, change.weight);
    row_encode(change.row, width, out);
}

void queue_push_encoded(struct queue *queue, struct decoder *encoded, struct arena *arena)
{
    int64_t weight = decode_signed(encoded);
    struct value *row = arena_alloc(arena, queue->width, sizeof *row);

    for (size_t column = 0; column < queue->width; column++) {
        value_decode(encoded, &row[column]);
    }
    queue_push(queue, row, weight);
}

void step_hold(struct step *step, size_t bytes)
{
    step->epoch->held_bytes += bytes - step->held_bytes;
    step->held_bytes = bytes;
}

const struct value *step_decode_row(struct step *step, struct slice row, size_t width)
{
    struct value *values = arena_alloc(&step->arena, width, sizeof *values);

    if (!row_decode(arena_copy(&step->arena, row), values, width)) {
        state_damaged(&step->epoch->state, "an operator's row");
        memset(values, 0, width * sizeof *values);
    }
    return values;
}

void step_raise(struct step *step, const struct error *err, int64_t weight)
{
    dataflow_raise(step->flow, slice_of(err->message), err, weight);
}

bool step_eval(struct step *step, const struct expr *expr, struct change change, struct value *out)
{
    struct error err;

    if (expr->kind == EXPR_COLUMN) {
        *out = change.row[expr->column];
        return true;
    }
    if (!expr_eval(expr, change.row, &step->arena, out, &err)) {
        step_raise(step, &err, change.weight);
        return false;
    }
    return true;
}

bool step_eval_all(struct step *step, const struct expr *const *exprs, size_t count,
                   struct change change, struct value *out)
{
    for (size_t i = 0; i < count; i++) {
        if (!step_eval(step, exprs[i], change, &out[i])) {
            return false;
        }
    }
    return true;
}

bool step_encode_key(struct step *step, const struct expr *const *exprs, size_t count,
                     struct change change, struct buffer *key)
{
    for (size_t i = 0; i < count; i++) {
        struct value value;

        if (!step_eval(step, exprs[i], change, &value)) {
            return false;
        }
        key_encode(exprs[i]->type, &value, key);
    }
    return true;
}

bool step_test(struct step *step, const struct expr *condition, struct change change)
{
    struct value verdict;

    return !condition || (step_eval(step, condition, change, &verdict) && value_is_true(&verdict));
}
