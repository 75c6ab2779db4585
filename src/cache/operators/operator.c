#include "cache/operators/operator.h"

#include "cache/dataflow.h"

void queue_grow(struct queue *queue)
{
    queue->capacity = queue->capacity ? queue->capacity * 2 : 16;
    queue->changes = memory_resize(queue->changes, queue->capacity, sizeof *queue->changes);
}

void step_start_key(const struct step *step, uint8_t part, struct buffer *key)
{
    dataflow_start_key(step->flow->space, step->number, part, key);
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

bool step_test(struct step *step, const struct expr *condition, struct change change)
{
    struct value verdict;

    return !condition || (step_eval(step, condition, change, &verdict) && value_is_true(&verdict));
}
