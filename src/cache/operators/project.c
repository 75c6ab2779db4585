/* Computes a new row from each change's row. */
#include "cache/operators/operator.h"

static void project_run(struct step *step)
{
    const struct plan_node *plan = step->plan;

    while (!queue_is_empty(&step->inputs[0]) && !step_is_full(step)) {
        struct change change = queue_pop(&step->inputs[0]);
        struct value *row = step_new_row(step);

        if (step_eval_all(step, plan->project.exprs, plan->column_count, change, row)) {
            queue_push(step->output, row, change.weight);
        }
    }
}

const struct operator_class project_operator = {
    .size = sizeof(struct step),
    .run = project_run,
};
