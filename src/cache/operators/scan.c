#include "cache/operators/scan.h"

#include "cache/dataflow.h"

void scan_offer(struct scan *scan, struct slice key, struct change change)
{
    if (scan_has_reached(scan, key)) {
        queue_push(&scan->step.inputs[0], change.row, change.weight);
        dataflow_activate(scan->step.flow);
    }
}

/* Whether the two are an update that changes none of the columns. */
static bool cancel_out(const struct column_list *list, struct change first, struct change second)
{
    if (first.weight != -second.weight) {
        return false;
    }
    for (size_t i = 0; i < list->count; i++) {
        if (!value_identical(&first.row[list->columns[i]], &second.row[list->columns[i]])) {
            return false;
        }
    }
    return true;
}

const struct value *scan_project(const struct scan *scan, const struct value *row,
                                 struct arena *arena)
{
    const struct column_list *list = &scan->step.plan->scan.columns;
    struct value *projected = arena_alloc(arena, list->count, sizeof *projected);

    for (size_t i = 0; i < list->count; i++) {
        projected[i] = row[list->columns[i]];
    }
    return projected;
}

static void scan_run(struct step *step)
{
    const struct column_list *list = &step->plan->scan.columns;
    struct queue *input = &step->inputs[0];

    while (!queue_is_empty(input) && !step_is_full(step)) {
        struct change change = queue_pop(input);

        if (!queue_is_empty(input) && cancel_out(list, change, queue_peek(input))) {
            queue_pop(input);
            continue;
        }
        queue_push(step->output, scan_project((struct scan *)step, change.row, &step->arena),
                   change.weight);
    }
}

static void scan_save(const struct step *step, struct buffer *out)
{
    const struct scan *scan = (const struct scan *)step;

    buffer_append_byte(out, scan->is_backfilled);
    buffer_append_sized(out, buffer_slice(&scan->cursor));
    buffer_append_varint(out, scan->rows_read);
}

static void scan_restore(struct step *step, struct decoder *saved)
{
    struct scan *scan = (struct scan *)step;

    scan->is_backfilled = decode_byte(saved);
    buffer_set(&scan->cursor, decode_sized(saved));
    scan->rows_read = decode_varint(saved);
}

static void scan_destroy(struct step *step)
{
    buffer_free(&((struct scan *)step)->cursor);
}

const struct operator_class scan_operator = {
    .size = sizeof(struct scan),
    .run = scan_run,
    .save = scan_save,
    .restore = scan_restore,
    .destroy = scan_destroy,
};
