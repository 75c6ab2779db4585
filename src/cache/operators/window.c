/*
 * Window functions.
 *
 * A row that goes is taken back at once. A visit then starts at the first row that
 * can see the change, and computes rows in order until one that cannot see it comes
 * out as it was. So `lag` costs a few rows, and a running sum the rows that follow.
 *
 *     ORDERED_HEADS   partition key              its rows
 *     COPIES          partition key, id          of a row, unless the input is a set
 *     RECORDS         partition key, id, copy    its results or its error, then the checkpoints
 */
#include "cache/operators/window_call.h"

#include "data/row.h"

enum {
    COPIES = ORDERED_FIRST_OWN_PART,
    RECORDS
};

struct window {
    struct ordered ordered;
    /* The last row that was computed, if the visit that is due is to the same partition. */
    struct buffer computed;
    bool is_midway; /* That visit has begun. */
    struct buffer results;
    struct buffer record;
};

struct pass {
    struct window *window;
    struct stretch stretch;
    struct call_pass *calls;
    size_t call_count;
};

static const struct plan_window *plan_of(const struct window *window)
{
    return &window->ordered.step.plan->window;
}

static struct state *state_of(struct window *window)
{
    return &window->ordered.step.epoch->state;
}

static struct slice key_of(struct window *window, uint8_t part, struct slice id)
{
    ordered_key(&window->ordered, part);
    buffer_append_slice(&window->ordered.key, id);
    return buffer_slice(&window->ordered.key);
}

/* Adds to a stored number, and returns the sum. */
static int64_t add_to_count(struct window *window, uint8_t part, struct slice id, int64_t added)
{
    struct slice key = key_of(window, part, id);
    struct decoder stored = {0};
    bool exists = state_get(state_of(window), STORE_STATE, key, &stored.rest);
    int64_t sum = (exists ? decode_signed(&stored) : 0) + added;

    if (added != 0 && sum == 0) {
        state_delete(state_of(window), STORE_STATE, key);
    } else if (added != 0) {
        window->results.length = 0;
        buffer_append_signed(&window->results, sum);
        state_put(state_of(window), STORE_STATE, key, buffer_slice(&window->results));
    }
    return sum;
}

/* A record starts with these bytes: whether it failed, and then the results or the error. */
static struct slice outcome_of(struct slice record)
{
    return decode_sized(&(struct decoder){.rest = record});
}

static void emit(struct window *window, const struct value *input, struct slice outcome,
                 int64_t weight)
{
    struct step *step = &window->ordered.step;
    struct decoder decoder = {.rest = outcome};
    size_t width = step->inputs[0].width;
    size_t call_count = plan_of(window)->call_count;

    if (decode_byte(&decoder)) {
        struct error err;

        error_decode(&decoder, &err);
        step_raise(step, &err, weight);
        return;
    }
    struct value *row = step_new_row(step);

    memcpy(row, input, width * sizeof *row);
    memcpy(row + width, step_decode_row(step, decoder.rest, call_count), call_count * sizeof *row);
    queue_push(step->output, row, weight);
}

static void take_back(struct window *window, const struct value *row, struct slice id)
{
    struct slice key = key_of(window, RECORDS, id);
    struct slice record;

    if (state_get(state_of(window), STORE_STATE, key, &record)) {
        emit(window, row, outcome_of(record), -1);
        state_delete(state_of(window), STORE_STATE, key);
    }
}

static void touch(struct window *window, struct slice id, int64_t rows)
{
    for (size_t i = 0; i < plan_of(window)->call_count; i++) {
        if (call_is_global(&plan_of(window)->calls[i])) {
            ordered_touch(&window->ordered, (struct slice){0}, 0);
            ordered_touch(&window->ordered, ORDERED_END, 0);
            return;
        }
    }
    ordered_touch(&window->ordered, id, rows);
}

/* The weight is 1 or -1. */
static void apply(struct window *window, struct change change)
{
    const struct plan_window *plan = plan_of(window);
    struct ordered *ordered = &window->ordered;
    int64_t copy = 1;

    for (size_t i = 0; i < plan->call_count; i++) {
        if (!call_accepts(&ordered->step, &plan->calls[i], change)) {
            return;
        }
    }
    if (!ordered_locate(ordered, plan->partition, plan->partition_count, &plan->order, change)) {
        return;
    }
    struct bag_member member = ordered_member(ordered, change);

    if (!ordered->step.plan->inputs[0]->is_set) {
        copy = add_to_count(window, COPIES, member.id, change.weight) + (change.weight < 0);
    }
    buffer_append_big_endian(&ordered->id, (uint64_t)copy, STRETCH_COPY_BYTES);
    member.id = buffer_slice(&ordered->id);
    bags_add(&ordered->step.epoch->bags, ordered_key(ordered, ORDERED_ROWS), &member, true);
    if (change.weight < 0) {
        take_back(window, change.row, member.id);
    }
    touch(window, member.id, add_to_count(window, ORDERED_HEADS, (struct slice){0}, change.weight));
}

static struct pass *begin_pass(struct window *window, struct slice anchor)
{
    struct arena *arena = &window->ordered.step.arena;
    struct pass *pass = arena_alloc(arena, 1, sizeof *pass);
    int64_t rows = add_to_count(window, ORDERED_HEADS, (struct slice){0}, 0);

    ordered_remember(&window->ordered, rows);
    pass->window = window;
    pass->stretch = (struct stretch){&window->ordered, .anchor = arena_copy(arena, anchor)};
    pass->call_count = plan_of(window)->call_count;
    pass->calls = arena_alloc(arena, pass->call_count, sizeof *pass->calls);
    for (size_t i = 0; i < pass->call_count; i++) {
        pass->calls[i] = (struct call_pass){
            .call = &plan_of(window)->calls[i], .stretch = &pass->stretch, .partition_rows = rows};
    }
    return pass;
}

static struct reach reach_of(const struct pass *pass, int64_t index)
{
    struct reach all = {index, index};

    for (size_t i = 0; i < pass->call_count; i++) {
        struct reach reach = call_reach(&pass->calls[i], index);

        all.first = reach.first < all.first ? reach.first : all.first;
        all.last = reach.last > all.last ? reach.last : all.last;
    }
    return all;
}

/* A row that a change moved out of a frame is just past that frame's new edge. */
static int64_t first_to_see_anchor(struct pass *pass)
{
    int64_t index = 0;

    while (stretch_at(&pass->stretch, index - 1) && reach_of(pass, index - 1).last >= -1) {
        index--;
    }
    return index;
}

static bool is_out_of_sight(struct pass *pass, int64_t index, struct slice change)
{
    if (slice_compare(stretch_at(&pass->stretch, index)->id, change) <= 0) {
        return false;
    }
    const struct stretch_row *unseen = stretch_at(&pass->stretch, reach_of(pass, index).first - 1);

    return unseen && slice_compare(unseen->id, change) > 0;
}

static void resume_after(struct pass *pass, int64_t index)
{
    struct window *window = pass->window;
    const struct stretch_row *row = stretch_at(&pass->stretch, index);
    struct decoder record = {0};

    if (!row) {
        return;
    }
    if (!state_get(state_of(window), STORE_STATE, key_of(window, RECORDS, row->id), &record.rest)) {
        state_damaged(state_of(window), "a window's row");
        return;
    }
    decode_sized(&record);
    record.rest = arena_copy(&window->ordered.step.arena, record.rest);
    for (size_t i = 0; i < pass->call_count; i++) {
        call_resume(&pass->calls[i], index, &record);
    }
}

static struct slice compute_record(struct pass *pass, int64_t index)
{
    struct buffer *results = &pass->window->results;
    struct buffer *record = &pass->window->record;
    bool has_failed = false;

    buffer_reset(results);
    buffer_append_byte(results, false);
    for (size_t i = 0; i < pass->call_count; i++) {
        struct value result;
        struct error err;
        bool is_computed = call_compute(&pass->calls[i], index, &result, &err);

        if (!has_failed && is_computed) {
            value_encode(&result, results);
        } else if (!has_failed) {
            has_failed = true;
            results->length = 0;
            buffer_append_byte(results, true);
            error_encode(&err, results);
        }
    }
    buffer_reset(record);
    buffer_append_sized(record, buffer_slice(results));
    for (size_t i = 0; i < pass->call_count; i++) {
        call_checkpoint(&pass->calls[i], record);
    }
    return buffer_slice(record);
}

/* Returns whether the row's record was already right. */
static bool renew_row(struct pass *pass, int64_t index)
{
    struct window *window = pass->window;
    const struct stretch_row *row = stretch_at(&pass->stretch, index);
    struct slice record = compute_record(pass, index);
    struct slice key = key_of(window, RECORDS, row->id);
    struct slice old = {0};
    bool existed = state_get(state_of(window), STORE_STATE, key, &old);

    buffer_set(&window->computed, row->id);
    if (existed && slice_equal(old, record)) {
        return true;
    }
    if (!existed || !slice_equal(outcome_of(old), outcome_of(record))) {
        if (existed) {
            emit(window, row->values, outcome_of(old), -1);
        }
        emit(window, row->values, outcome_of(record), 1);
    }
    state_put(state_of(window), STORE_STATE, key, record);
    return false;
}

/* Going on later means reading the frames again, so a pass is as long as they are. */
static bool must_pause(const struct pass *pass, int64_t rows_done)
{
    size_t rows_read = pass->stretch.before.count + pass->stretch.after.count;

    return step_is_full(&pass->window->ordered.step) && (size_t)rows_done > rows_read / 4;
}

/* False if the visit is not over. */
static bool pay_visit(struct window *window)
{
    struct visit visit = ordered_visit(&window->ordered);
    struct slice computed = buffer_slice(&window->computed);
    bool goes_on =
        window->is_midway || (computed.length && slice_compare(computed, visit.low) >= 0);
    struct pass *pass = begin_pass(window, goes_on ? computed : visit.low);
    int64_t first = goes_on ? 1 : first_to_see_anchor(pass);

    resume_after(pass, first - 1);
    for (int64_t index = first; stretch_at(&pass->stretch, index); index++) {
        window->is_midway = must_pause(pass, index - first);
        if (window->is_midway || state_of(window)->failed) {
            return false;
        }
        if (renew_row(pass, index) && is_out_of_sight(pass, index, visit.high)) {
            break;
        }
    }
    window->is_midway = false;
    if (!ordered_end_visit(&window->ordered)) {
        window->computed.length = 0;
    }
    return true;
}

static void window_run(struct step *step)
{
    struct window *window = (struct window *)step;
    struct queue *input = &step->inputs[0];

    while (step->has_backlog) {
        if (!pay_visit(window) || step_is_full(step)) {
            return;
        }
    }
    for (size_t i = 0; i < STEP_BATCH_CHANGES && !queue_is_empty(input) && !step_is_full(step);
         i++) {
        struct change *change = &input->changes[input->head];
        int64_t weight = change->weight < 0 ? -1 : 1;

        apply(window, (struct change){change->row, weight});
        change->weight -= weight;
        if (change->weight == 0) {
            queue_pop(input);
        }
    }
}

static void window_save(const struct step *step, struct buffer *out)
{
    const struct window *window = (const struct window *)step;

    ordered_save(step, out);
    buffer_append_sized(out, buffer_slice(&window->computed));
    buffer_append_byte(out, window->is_midway);
}

static void window_restore(struct step *step, struct decoder *saved)
{
    struct window *window = (struct window *)step;

    ordered_restore(step, saved);
    buffer_set(&window->computed, decode_sized(saved));
    window->is_midway = decode_byte(saved);
}

static void window_destroy(struct step *step)
{
    struct window *window = (struct window *)step;

    ordered_destroy(step);
    buffer_free(&window->computed);
    buffer_free(&window->results);
    buffer_free(&window->record);
}

const struct operator_class window_operator = {
    .size = sizeof(struct window),
    .run = window_run,
    .flush = ordered_flush,
    .save = window_save,
    .restore = window_restore,
    .destroy = window_destroy,
};
