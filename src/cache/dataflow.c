#include "cache/dataflow.h"

#include <stdlib.h>

#include "cache/desks.h"
#include "cache/operators/spill.h"
#include "cache/space.h"

static void deactivate(struct dataflow *flow)
{
    for (struct dataflow **link = &flow->epoch->active; *link; link = &(*link)->next_active) {
        if (*link == flow) {
            *link = flow->next_active;
            break;
        }
    }
    flow->is_active = false;
}

void dataflow_destroy(struct dataflow *flow)
{
    deactivate(flow);
    desks_leave(flow->epoch);
    for (size_t i = 0; i < flow->step_count; i++) {
        struct step *step = flow->steps[i];

        if (step->class->destroy) {
            step->class->destroy(step);
        }
        free(step->inputs[0].changes);
        free(step->inputs[1].changes);
        free(step->more_outputs);
        arena_free(&step->arena);
        free(step);
    }
    arena_free(&flow->restored);
    buffer_free(&flow->error_key);
    free(flow->steps);
    free(flow->scans);
    free(flow);
}

void dataflow_activate(struct dataflow *flow)
{
    if (!flow->is_active) {
        flow->is_active = true;
        flow->next_active = flow->epoch->active;
        flow->epoch->active = flow;
    }
}

void dataflow_start(struct dataflow *flow)
{
    for (size_t i = 0; i < flow->step_count; i++) {
        if (flow->steps[i]->class->start) {
            flow->steps[i]->class->start(flow->steps[i]);
        }
    }
    dataflow_activate(flow);
}

static struct step *next_with_input(const struct dataflow *flow)
{
    for (size_t i = 0; i < flow->step_count; i++) {
        struct step *step = flow->steps[i];

        if (step->has_backlog || !queue_is_empty(&step->inputs[0]) ||
            !queue_is_empty(&step->inputs[1])) {
            return step;
        }
    }
    return NULL;
}

/* Gives the step's other consumers what it has added to its output since that had `count`. */
static void share_output(const struct step *step, size_t count)
{
    for (size_t i = 0; i < step->more_output_count; i++) {
        for (size_t added = count; added < step->output->count; added++) {
            struct change change = step->output->changes[added];

            queue_push(step->more_outputs[i], change.row, change.weight);
        }
    }
}

/* Runs until the queues are empty, which it returns, or until the limit is reached. */
static bool drain(struct dataflow *flow, bool (*is_spent)(const struct epoch *))
{
    struct step *step = next_with_input(flow);

    /* At least one operator runs, so every epoch makes progress. */
    while (step) {
        arena_reset(&step->arena);
        step->class->run(step);
        share_output(step, 0);
        step = next_with_input(flow);
        if (step && is_spent(flow->epoch)) {
            return false;
        }
    }
    return true;
}

/* A relay writes to the whole epoch, so its view runs while no other does. */
static bool may_run_with_others(const struct dataflow *flow)
{
    return !flow->writes->relay;
}

static bool has_active(const struct epoch *desk)
{
    return desk->active != NULL;
}

static void drain_with_others(struct epoch *desk, void *unused)
{
    struct dataflow *flow = desk->active;

    (void)unused;
    while (flow && (!may_run_with_others(flow) || drain(flow, epoch_must_end))) {
        flow = flow->next_active;
    }
}

static bool drain_active(struct epoch *desk)
{
    for (struct dataflow *flow = desk->active; flow; flow = flow->next_active) {
        if (!drain(flow, epoch_must_end)) {
            return false;
        }
    }
    return true;
}

bool dataflow_pump(struct epoch *epoch)
{
    if (++epoch->intake_count < STEP_BATCH_CHANGES && epoch->intake.size < STEP_BATCH_BYTES) {
        return true;
    }
    desks_work(epoch, has_active, drain_with_others, NULL);
    for (size_t i = 0; i < epoch->desk_count; i++) {
        if (!drain_active(&epoch->desks[i])) {
            return false;
        }
    }
    if (!drain_active(epoch)) {
        return false;
    }
    arena_reset(&epoch->intake);
    epoch->intake_count = 0;
    return !epoch_must_end(epoch);
}

bool dataflow_spend_spill(struct dataflow *flow, const struct epoch *whole, bool is_scanning)
{
    for (size_t i = flow->step_count; flow->spill_count && i-- > 0;) {
        struct step *step = flow->steps[i];

        if (!step->spill || (is_scanning && !spill_is_due(step->spill))) {
            continue;
        }
        dataflow_activate(flow);
        do {
            spill_give_back(step->spill);
        } while (step->spill && !epoch_should_end(whole));
        return true;
    }
    return false;
}

/*
 * A flush leaves nothing held. So if the limit is reached, operators still
 * give out all that they hold, and it waits in the queues.
 */
static bool flush(struct dataflow *flow)
{
    bool is_drained = drain(flow, epoch_is_overdrawn);

    for (size_t i = flow->step_count; i-- > 0;) {
        struct step *step = flow->steps[i];

        for (bool is_done = !step->class->flush; !is_done;) {
            if (is_drained) {
                arena_reset(&step->arena);
            }
            size_t count = step->output ? step->output->count : 0;

            is_done = step->class->flush(step);
            share_output(step, count);
            is_drained = is_drained && drain(flow, epoch_is_overdrawn);
        }
    }
    return is_drained;
}

static bool wind_down(struct dataflow *flow)
{
    return flow->must_flush ? flush(flow) : drain(flow, epoch_is_overdrawn);
}

static void wind_down_with_others(struct epoch *desk, void *unused)
{
    (void)unused;
    for (struct dataflow *flow = desk->active; flow; flow = flow->next_active) {
        if (may_run_with_others(flow)) {
            wind_down(flow);
        }
    }
}

void dataflows_wind_down(struct epoch *epoch)
{
    desks_work(epoch, has_active, wind_down_with_others, NULL);
}

static void save_queue(const struct queue *queue, struct buffer *out)
{
    buffer_append_varint(out, queue->count - queue->head);
    for (size_t i = queue->head; i < queue->count; i++) {
        change_encode(queue->changes[i], queue->width, out);
    }
}

static void restore_queue(struct queue *queue, struct decoder *saved, struct arena *arena)
{
    uint64_t count = decode_varint(saved);

    queue->head = 0;
    queue->count = 0;
    for (uint64_t i = 0; i < count && !saved->failed; i++) {
        queue_push_encoded(queue, saved, arena);
    }
}

static void save(const struct dataflow *flow, struct buffer *out)
{
    buffer_append_signed(out, flow->row_count);
    buffer_append_signed(out, flow->error_count);
    for (size_t i = 0; i < flow->step_count; i++) {
        const struct step *step = flow->steps[i];

        buffer_append_byte(out, step->has_backlog);
        save_queue(&step->inputs[0], out);
        save_queue(&step->inputs[1], out);
        if (step->class->save) {
            step->class->save(step, out);
        }
    }
}

void dataflow_restore(struct dataflow *flow, struct slice saved)
{
    struct decoder decoder = {.rest = arena_copy(&flow->restored, saved)};

    flow->row_count = decode_signed(&decoder);
    flow->error_count = decode_signed(&decoder);
    for (size_t i = 0; i < flow->step_count; i++) {
        struct step *step = flow->steps[i];

        step->has_backlog = decode_byte(&decoder);
        restore_queue(&step->inputs[0], &decoder, &flow->restored);
        restore_queue(&step->inputs[1], &decoder, &flow->restored);
        if (step->class->restore) {
            step->class->restore(step, &decoder);
        }
    }
    if (decoder.failed || decoder.rest.length) {
        state_damaged(&flow->epoch->state, "a view's progress");
    }
    flow->is_unfinished = next_with_input(flow) != NULL;
}

bool dataflow_is_holding(const struct dataflow *flow)
{
    for (size_t i = 0; i < flow->step_count; i++) {
        if (flow->steps[i]->held_bytes) {
            return true;
        }
    }
    return false;
}

void dataflow_finish(struct dataflow *flow, struct buffer *saved)
{
    size_t start = saved->length;

    flow->is_unfinished = !wind_down(flow);
    save(flow, saved);
    deactivate(flow);
    arena_free(&flow->restored);
    for (size_t i = 0; i < flow->step_count; i++) {
        arena_free(&flow->steps[i]->arena);
    }
    if (flow->is_unfinished) {
        /* The queued rows were in memory that ends with the epoch. */
        dataflow_restore(flow, slice_from(buffer_slice(saved), start));
    }
}

void dataflow_start_key(uint32_t space, uint16_t step, uint8_t part, struct buffer *key)
{
    space_start_key(key, space);
    buffer_append_big_endian(key, step, sizeof step);
    buffer_append_byte(key, part);
}

static struct slice errors_key(struct dataflow *flow)
{
    dataflow_start_key(flow->space, DATAFLOW_ERRORS, 0, &flow->error_key);
    return buffer_slice(&flow->error_key);
}

void dataflow_raise(struct dataflow *flow, struct slice identity, const struct error *err,
                    int64_t weight)
{
    struct buffer payload = {0};

    error_encode(err, &payload);
    bags_add(&flow->epoch->bags, errors_key(flow),
             &(struct bag_member){identity, buffer_slice(&payload), weight}, false);
    flow->error_count += weight;
    buffer_free(&payload);
}

bool dataflow_first_error(struct dataflow *flow, struct error *out)
{
    struct bag_member first;

    if (flow->error_count == 0) {
        return false;
    }
    bags_open(&flow->epoch->bags, errors_key(flow), (struct slice){0});
    if (!bags_next(&flow->epoch->bags, &first)) {
        state_damaged(&flow->epoch->state, "a view's list of errors");
        *out = flow->epoch->state.error;
        return true;
    }
    error_decode(&(struct decoder){.rest = first.payload}, out);
    return true;
}
