/* Functions that give rows. Each has computed an array, and this gives out its elements. */
#include "cache/operators/operator.h"

#include "data/array.h"

struct unnest {
    struct step step;
    int64_t given; /* Rows of the change at the head of the input. */
};

/* NULL if one of the arrays raised an error. */
static struct array_reader *open_arrays(struct step *step, struct change change, size_t *longest)
{
    const struct plan_unnest *plan = &step->plan->unnest;
    struct array_reader *readers = arena_alloc(&step->arena, plan->array_count, sizeof *readers);

    *longest = 0;
    for (size_t i = 0; i < plan->array_count; i++) {
        struct value array;

        if (!step_eval(step, plan->arrays[i], change, &array)) {
            return NULL;
        }
        if (!value_is_null(&array)) {
            array_open(&array, &readers[i]);
        }
        *longest = readers[i].remaining > *longest ? readers[i].remaining : *longest;
    }
    return readers;
}

static void read_elements(struct array_reader *readers, size_t count, struct value *out)
{
    for (size_t i = 0; i < count; i++) {
        if (readers[i].remaining == 0 || !array_next(&readers[i], &out[i])) {
            out[i] = (struct value){0};
        }
    }
}

/* False if the change is not finished. */
static bool apply(struct unnest *unnest, struct change change)
{
    struct step *step = &unnest->step;
    const struct plan_unnest *plan = &step->plan->unnest;
    size_t width = step->inputs[0].width;
    size_t longest;
    struct array_reader *readers = open_arrays(step, change, &longest);
    struct value *skipped = step_new_row(step);
    /* Going on means computing the arrays again, so a long one is given in a few large parts. */
    int64_t last = unnest->given + STEP_BATCH_CHANGES + (int64_t)longest / 16;

    for (int64_t number = 1; readers && number <= (int64_t)longest; number++) {
        if (number <= unnest->given) {
            read_elements(readers, plan->array_count, skipped);
            continue;
        }
        if (number > last) {
            unnest->given = last;
            return false;
        }
        struct value *row = step_new_row(step);

        memcpy(row, change.row, width * sizeof *row);
        read_elements(readers, plan->array_count, row + width);
        if (plan->is_numbered) {
            row[width + plan->array_count] = value_integer(number);
        }
        queue_push(step->output, row, change.weight);
    }
    unnest->given = 0;
    return true;
}

static void unnest_run(struct step *step)
{
    struct queue *input = &step->inputs[0];

    while (!queue_is_empty(input) && !step_is_full(step) &&
           apply((struct unnest *)step, queue_peek(input))) {
        queue_pop(input);
    }
}

static void unnest_save(const struct step *step, struct buffer *out)
{
    buffer_append_signed(out, ((const struct unnest *)step)->given);
}

static void unnest_restore(struct step *step, struct decoder *saved)
{
    ((struct unnest *)step)->given = decode_signed(saved);
}

const struct operator_class unnest_operator = {
    .size = sizeof(struct unnest),
    .run = unnest_run,
    .save = unnest_save,
    .restore = unnest_restore,
};
