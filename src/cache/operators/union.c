/* UNION ALL. The planner makes the other set operations from it, by counting. */
#include "cache/operators/operator.h"

static void union_run(struct step *step)
{
    for (size_t side = 0; side < 2; side++) {
        while (!queue_is_empty(&step->inputs[side]) && !step_is_full(step)) {
            struct change change = queue_pop(&step->inputs[side]);

            queue_push(step->output, change.row, change.weight);
        }
    }
}

const struct operator_class union_operator = {
    .size = sizeof(struct step),
    .run = union_run,
};
