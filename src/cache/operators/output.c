#include "cache/operators/output.h"

#include "cache/dataflow.h"
#include "cache/relay.h"
#include "cache/space.h"
#include "data/key.h"
#include "data/row.h"
#include "store/deletions.h"

enum part {
    SLOTS,
    RIVALS,
    ORDER,
    INDEXES,
    BUILDS
};

struct output {
    struct step step;
    struct buffer key;
    size_t prefix_length;
    struct buffer row;
    size_t visible_length; /* Of the row's columns that readers see. */
    struct buffer stored;
    struct buffer entry;
    /* The slot that the last change emptied, unless the next one fills it. */
    struct buffer emptied;
    size_t emptied_bytes;
};

void output_start_slot_key(uint32_t space, struct buffer *key)
{
    dataflow_start_key(space, DATAFLOW_OUTPUT, SLOTS, key);
}

void output_start_order_key(uint32_t space, struct buffer *key)
{
    dataflow_start_key(space, DATAFLOW_OUTPUT, ORDER, key);
}

void output_start_index_key(uint32_t space, uint32_t index, struct buffer *key)
{
    dataflow_start_key(space, DATAFLOW_OUTPUT, INDEXES, key);
    buffer_append_big_endian(key, index, sizeof index);
}

void output_start_build_key(uint32_t space, struct buffer *key)
{
    dataflow_start_key(space, DATAFLOW_OUTPUT, BUILDS, key);
}

size_t output_width(const struct plan *plan)
{
    return plan->order.count ? plan->root->column_count : plan->column_count;
}

bool output_lists_order(const struct plan *plan)
{
    for (size_t i = 0; plan->has_key && i < plan->order.count && i < plan->key.count; i++) {
        const struct order_key *key = &plan->order.keys[i];

        if (key->descending || key->nulls_first || key->expr->column != plan->key.columns[i]) {
            return true;
        }
    }
    return false;
}

void output_append_order(const struct plan *plan, const struct value *row, struct buffer *key)
{
    for (size_t i = 0; i < plan->order.count; i++) {
        order_key_encode(&plan->order.keys[i], &row[plan->order.keys[i].expr->column], key);
    }
}

void output_append_indexed(const struct plan *plan, const struct index_layout *index,
                           const struct value *row, struct buffer *key)
{
    for (size_t i = 0; i < index->columns.count; i++) {
        size_t column = index->columns.columns[i];

        key_encode(plan->columns[column].type, &row[column], key);
    }
}

struct slice output_entry_id(struct slice key, struct slice value)
{
    uint64_t length = decode_varint(&(struct decoder){.rest = value});

    return slice_from(key, length < key.length ? key.length - length : 0);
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
    output->visible_length = output->row.length;
    row_encode(row + plan->column_count, output_width(plan) - plan->column_count, &output->row);
    output_start_slot_key(output->step.flow->space, &output->key);
    output->prefix_length = output->key.length;
    if (!plan->has_key) {
        output_append_order(plan, row, &output->key);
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

/* Completes `output->entry` with the slot's id, and puts or deletes it. */
static void write_entry(struct output *output, bool is_present)
{
    struct state *state = &output->step.epoch->state;
    struct slice id = slice_from(buffer_slice(&output->key), output->prefix_length);

    buffer_append_slice(&output->entry, id);
    if (is_present) {
        output->stored.length = 0;
        buffer_append_varint(&output->stored, id.length);
        state_put(state, STORE_STATE, buffer_slice(&output->entry), buffer_slice(&output->stored));
    } else {
        state_delete(state, STORE_STATE, buffer_slice(&output->entry));
    }
}

static void write_entries(struct output *output, struct slice encoded, bool is_present)
{
    const struct dataflow *flow = output->step.flow;
    struct value *row = arena_alloc(&output->step.arena, output_width(flow->plan), sizeof *row);

    if (!row_decode(encoded, row, output_width(flow->plan))) {
        state_damaged(&flow->epoch->state, "a view's row");
        return;
    }
    if (output_lists_order(flow->plan)) {
        output_start_order_key(flow->space, &output->entry);
        output_append_order(flow->plan, row, &output->entry);
        write_entry(output, is_present);
    }
    for (size_t i = 0; i < flow->writes->index_count; i++) {
        output_start_index_key(flow->space, flow->writes->indexes[i].id, &output->entry);
        output_append_indexed(flow->plan, &flow->writes->indexes[i], row, &output->entry);
        write_entry(output, is_present);
    }
}

static void count_emptied(struct output *output)
{
    struct view_writes *writes = output->step.flow->writes;
    struct slice key = buffer_slice(&output->emptied);

    if (key.length == 0) {
        return;
    }
    if (!writes->deleted_count || slice_compare(key, buffer_slice(&writes->first_deleted)) < 0) {
        buffer_set(&writes->first_deleted, key);
    }
    if (!writes->deleted_count || slice_compare(key, buffer_slice(&writes->last_deleted)) > 0) {
        buffer_set(&writes->last_deleted, key);
    }
    writes->deleted_count++;
    writes->deleted_bytes += key.length + output->emptied_bytes;
    output->emptied.length = 0;
}

/* An update empties a slot and fills it again, which leaves nothing for a scan to step over. */
static void note_slot(struct output *output, bool is_empty)
{
    if (!slice_equal(buffer_slice(&output->emptied), buffer_slice(&output->key))) {
        count_emptied(output);
    }
    output->emptied.length = 0;
    if (is_empty) {
        buffer_set(&output->emptied, buffer_slice(&output->key));
        output->emptied_bytes = output->row.length;
    }
}

/* Deleted entries may lie anywhere under their prefix. */
static void report_entries(struct output *output, struct store_deletions deletions)
{
    buffer_set(&output->stored, buffer_slice(&output->entry));
    store_prefix_end(&output->stored);
    deletions.prefix = buffer_slice(&output->entry);
    deletions.first = deletions.prefix;
    deletions.last = buffer_slice(&output->stored);
    store_note_deletions(output->step.epoch->state.store, &deletions);
}

void output_report_deletions(struct dataflow *flow)
{
    struct output *output = (struct output *)flow->steps[DATAFLOW_OUTPUT];
    struct view_writes *writes = flow->writes;

    count_emptied(output);
    if (writes->deleted_count == 0) {
        return;
    }
    struct store_deletions deletions = {
        .prefix = {writes->first_deleted.data, output->prefix_length},
        .first = buffer_slice(&writes->first_deleted),
        .last = buffer_slice(&writes->last_deleted),
        .count = writes->deleted_count,
        .bytes = writes->deleted_bytes};

    store_note_deletions(flow->epoch->state.store, &deletions);
    if (output_lists_order(flow->plan)) {
        output_start_order_key(flow->space, &output->entry);
        report_entries(output, deletions);
    }
    for (size_t i = 0; i < writes->index_count; i++) {
        output_start_index_key(flow->space, writes->indexes[i].id, &output->entry);
        report_entries(output, deletions);
    }
    writes->deleted_count = 0;
    writes->deleted_bytes = 0;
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
    bool has_entries = step->flow->writes->index_count || output_lists_order(step->flow->plan);

    if (has_entries && slot.copies) {
        slot.row = arena_copy(&step->arena, slot.row);
        write_entries(output, slot.row, false);
    }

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
    if (has_entries && slot.copies) {
        write_entries(output, slot.row, true);
    }
    note_slot(output, slot.copies == 0);
    if (step->flow->writes->relay) {
        relay_add(step->flow->writes->relay,
                  (struct slice){output->row.data, output->visible_length}, change.weight);
    }
    if (step->flow->plan->has_key && (before > 1) != (before + change.weight > 1)) {
        raise_duplicate(output, change.row, before > 1 ? -1 : 1);
    }
    step->flow->row_count += change.weight;
    step->flow->writes->change_count += change.weight < 0 ? -change.weight : change.weight;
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
    buffer_free(&output->entry);
    buffer_free(&output->emptied);
}

const struct operator_class output_operator = {
    .size = sizeof(struct output),
    .run = output_run,
    .destroy = output_destroy,
};
