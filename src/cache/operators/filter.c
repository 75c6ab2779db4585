/* Passes the changes whose rows meet a condition. */
#include "cache/operators/operator.h"

static void filter_run(struct step *step)
{
    while (!queue_is_empty(&step->inputs[0]) && !step_is_full(step)) {
        struct change change = queue_pop(&step->inputs[0]);

        if (step_test(step, step->plan->filter.condition, change)) {
            queue_push(step->output, change.row, change.weight);
        }
    }
}

const struct operator_class filter_operator = {
    .size = sizeof(struct step),
    .run = filter_run,
};
