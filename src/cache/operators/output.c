#include "cache/operators/output.h"

#include "cache/dataflow.h"
#include "cache/space.h"
#include "data/key.h"
#include "data/row.h"

enum part {
    SLOTS,
    RIVALS
};

struct output {
    struct step step;
    struct buffer key;
    size_t prefix_length;
    struct buffer row;
    struct buffer stored;
};

void output_start_slot_key(uint32_t space, struct buffer *key)
{
    dataflow_start_key(space, DATAFLOW_OUTPUT, SLOTS, key);
}

struct output_slot output_decode_slot(struct slice stored)
{
    struct decoder decoder = {.rest = stored};
    struct output_slot slot;

    slot.copies = decode_signed(&decoder);
    slot.rivals = decode_signed(&decoder);
    slot.row = decoder.rest;
    return slot;
}

static void encode_row_and_key(struct output *output, const struct value *row)
{
    const struct plan *plan = output->step.flow->plan;

    buffer_reset(&output->row);
    row_encode(row, plan->column_count, &output->row);
    output_start_slot_key(output->step.flow->space, &output->key);
    output->prefix_length = output->key.length;
    if (!plan->has_key) {
        row_id_append(buffer_slice(&output->row), &output->key);
        return;
    }
    for (size_t i = 0; i < plan->key.count; i++) {
        size_t column = plan->key.columns[i];

        key_encode(plan->columns[column].type, &row[column], &output->key);
    }
}

static struct slice rivals_key(struct output *output)
{
    struct buffer *key = &output->step.epoch->key;

    step_start_key(&output->step, RIVALS, key);
    buffer_append_slice(key, slice_from(buffer_slice(&output->key), output->prefix_length));
    return buffer_slice(key);
}

static void add_rival(struct output *output, struct slice row, int64_t weight)
{
    struct epoch *epoch = output->step.epoch;

    epoch->value.length = 0;
    struct bag_member member = {.payload = row_id_append(row, &epoch->value), .weight = weight};

    member.id = buffer_slice(&epoch->value);
    bags_add(&epoch->bags, rivals_key(output), &member, false);
}

static void promote_rival(struct output *output, struct output_slot *slot)
{
    struct epoch *epoch = output->step.epoch;
    struct bag_member first;

    bags_open(&epoch->bags, rivals_key(output), (struct slice){0});
    if (!bags_next(&epoch->bags, &first)) {
        state_damaged(&epoch->state, "a view's row");
        return;
    }
    slot->row = arena_copy(&output->step.arena, row_id_resolve(first.id, first.payload));
    slot->copies = first.weight;
    slot->rivals -= first.weight;
    add_rival(output, slot->row, -first.weight);
}

static void raise_duplicate(struct output *output, const struct value *row, int64_t weight)
{
    const struct plan *plan = output->step.flow->plan;
    struct buffer text = {0};
    struct error err;

    for (size_t i = 0; i < plan->key.count; i++) {
        const struct column *column = &plan->columns[plan->key.columns[i]];
        const struct value *value = &row[plan->key.columns[i]];

        buffer_printf(&text, "%s%s = ", i ? ", " : "", column->name);
        if (value_is_null(value)) {
            buffer_append_text(&text, "NULL");
        } else {
            value_print(column->type, value, &text);
        }
    }
    error_set(&err, ERROR_DATA, "duplicate key: more than one row has (%s)", buffer_text(&text));
    error_hint(&err, "Change the rows, or give the view a PRIMARY KEY that is unique.");
    dataflow_raise(output->step.flow, buffer_slice(&output->key), &err, weight);
    buffer_free(&text);
}

static void store_slot(struct output *output, const struct output_slot *slot)
{
    struct epoch *epoch = output->step.epoch;
    struct view_writes *writes = output->step.flow->writes;
    struct slice key = buffer_slice(&output->key);

    if (writes->is_watched) {
        key_log_add(&writes->keys, slice_from(key, output->prefix_length));
    } else {
        key_log_skip(&writes->keys);
    }
    row_cache_stamp(epoch->row_cache, key, epoch->number);
    if (slot->copies == 0) {
        state_delete(&epoch->state, STORE_STATE, key);
        return;
    }
    buffer_reset(&output->stored);
    buffer_append_signed(&output->stored, slot->copies);
    buffer_append_signed(&output->stored, slot->rivals);
    buffer_append_slice(&output->stored, slot->row);
    state_put(&epoch->state, STORE_STATE, key, buffer_slice(&output->stored));
}

static void apply(struct output *output, struct change change)
{
    struct step *step = &output->step;
    struct slice stored;

    encode_row_and_key(output, change.row);
    struct output_slot slot = {.row = buffer_slice(&output->row)};

    if (state_get(&step->epoch->state, STORE_STATE, buffer_slice(&output->key), &stored)) {
        slot = output_decode_slot(stored);
    }
    int64_t before = slot.copies + slot.rivals;

    if (slice_equal(slot.row, buffer_slice(&output->row))) {
        slot.copies += change.weight;
    } else {
        slot.rivals += change.weight;
        add_rival(output, buffer_slice(&output->row), change.weight);
    }
    if (slot.copies == 0 && slot.rivals != 0) {
        promote_rival(output, &slot);
    }
    store_slot(output, &slot);
    if (step->flow->plan->has_key && (before > 1) != (before + change.weight > 1)) {
        raise_duplicate(output, change.row, before > 1 ? -1 : 1);
    }
    step->flow->row_count += change.weight;
}

static void output_run(struct step *step)
{
    for (size_t i = 0; i < STEP_BATCH_CHANGES && !queue_is_empty(&step->inputs[0]); i++) {
        apply((struct output *)step, queue_pop(&step->inputs[0]));
    }
}

static void output_destroy(struct step *step)
{
    struct output *output = (struct output *)step;

    buffer_free(&output->key);
    buffer_free(&output->row);
    buffer_free(&output->stored);
}

const struct operator_class output_operator = {
    .size = sizeof(struct output),
    .run = output_run,
    .destroy = output_destroy,
};
