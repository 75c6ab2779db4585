/* The one row of no columns, from which a query with no FROM starts. */
#include "cache/operators/operator.h"

static void unit_start(struct step *step)
{
    step->has_backlog = true;
}

static void unit_run(struct step *step)
{
    queue_push(step->output, step_new_row(step), 1);
    step->has_backlog = false;
}

const struct operator_class unit_operator = {
    .size = sizeof(struct step),
    .start = unit_start,
    .run = unit_run,
};
