/*
 * GROUP BY.
 *
 * A group that changes is loaded and then held until the flush, so it is stored
 * once and gives one update however many of its rows changed. A backfill that keeps
 * reading back groups for which it had no room spills its changes instead.
 *
 *     GROUPS   group key    the number of rows, the key's values, each accumulator
 */
#include "cache/operators/accumulator.h"

#include <stdlib.h>

#include "cache/dataflow.h"
#include "cache/operators/spill.h"
#include "data/key.h"
#include "data/row.h"

enum {
    CHANGES_AT_ONCE = 16,
    CHANGES_WORTH_A_READ = 8, /* Spilling that many costs less than reading a group back. */
    USUAL_GROUP_BYTES = 256   /* With its key and its accumulators' state, which follow it. */
};

/* A change on its way to its group. */
struct arrival {
    struct change change;
    struct value *keys;
    size_t key_start; /* In `group_keys`. */
    size_t key_length;
    uint64_t hash;
};

struct group {
    struct map_item item; /* The group key. */
    int64_t rows;
    const struct value *keys;
    const struct value *old_row; /* NULL if it had none, or if computing it raised an error. */
    struct accumulator accumulators[];
};

struct aggregate {
    struct step step;
    struct arena held; /* The groups. */
    struct map groups;
    struct sort_list order;
    size_t released; /* By the flush that is under way. */
    size_t changes_held;
    size_t groups_read; /* From the store, for those. */
    struct value *arriving_keys;
    struct buffer group_keys;
    struct buffer key;
    struct buffer stored;
    struct buffer value_order;
};

static const struct plan_aggregate *plan_of(const struct aggregate *aggregate)
{
    return &aggregate->step.plan->aggregate;
}

static struct accumulator_site site_of(struct aggregate *aggregate, const struct group *group,
                                       size_t call)
{
    return (struct accumulator_site){&aggregate->step, call, group->item.key, &aggregate->held};
}

static struct slice stored_key(struct aggregate *aggregate, const struct group *group)
{
    step_start_key(&aggregate->step, AGGREGATE_GROUPS, &aggregate->key);
    buffer_append_slice(&aggregate->key, group->item.key);
    return buffer_slice(&aggregate->key);
}

static void count_held_bytes(struct aggregate *aggregate)
{
    struct step *step = &aggregate->step;

    step_hold(step, aggregate->held.size + map_size(&aggregate->groups) +
                        aggregate->order.count * sizeof *aggregate->order.entries +
                        (step->spill ? spill_held_bytes(step->spill) : 0));
}

/* Fills `row`, or raises the group's error with `weight`. */
static bool compute_row(struct aggregate *aggregate, const struct group *group, struct value *row,
                        int64_t weight)
{
    const struct plan_aggregate *plan = plan_of(aggregate);
    struct error err;

    memcpy(row, group->keys, plan->key_count * sizeof *row);
    for (size_t i = 0; i < plan->call_count; i++) {
        struct accumulator_site site = site_of(aggregate, group, i);

        if (!accumulator_result(&group->accumulators[i], &site, &row[plan->key_count + i], &err)) {
            step_raise(&aggregate->step, &err, weight);
            return false;
        }
    }
    return true;
}

static void load_accumulators(struct aggregate *aggregate, struct group *group,
                              struct decoder *stored)
{
    for (size_t i = 0; i < plan_of(aggregate)->call_count; i++) {
        struct accumulator_site site = site_of(aggregate, group, i);

        accumulator_load(&group->accumulators[i], &site, stored);
    }
}

static void load_stored_group(struct aggregate *aggregate, struct group *group, struct slice bytes)
{
    struct decoder stored = {.rest = arena_copy(&aggregate->held, bytes)};
    struct value *row =
        arena_alloc(&aggregate->held, aggregate->step.plan->column_count, sizeof *row);
    struct value *keys = arena_alloc(&aggregate->held, plan_of(aggregate)->key_count, sizeof *keys);

    group->rows = decode_signed(&stored);
    for (size_t i = 0; i < plan_of(aggregate)->key_count; i++) {
        value_decode(&stored, &keys[i]);
    }
    group->keys = keys;
    load_accumulators(aggregate, group, &stored);
    if (stored.failed) {
        state_damaged(&aggregate->step.epoch->state, "a group");
    } else if (compute_row(aggregate, group, row, -1)) {
        group->old_row = row;
    }
}

static void start_new_group(struct aggregate *aggregate, struct group *group,
                            const struct value *keys)
{
    struct value *copies =
        arena_alloc(&aggregate->held, plan_of(aggregate)->key_count, sizeof *copies);

    for (size_t i = 0; i < plan_of(aggregate)->key_count; i++) {
        copies[i] = value_copy(&keys[i], &aggregate->held);
    }
    group->keys = copies;
    load_accumulators(aggregate, group, NULL);
}

static struct group *add_group(struct aggregate *aggregate, struct slice key, uint64_t hash)
{
    struct group *group =
        arena_alloc(&aggregate->held, 1,
                    sizeof *group + plan_of(aggregate)->call_count * sizeof(struct accumulator));

    group->item.key = arena_copy(&aggregate->held, key);
    map_insert(&aggregate->groups, &group->item, hash);
    sort_list_add(&aggregate->order, &group->item);
    return group;
}

static struct slice key_of(const struct aggregate *aggregate, const struct arrival *arrival)
{
    struct slice rest = slice_from(buffer_slice(&aggregate->group_keys), arrival->key_start);

    return (struct slice){rest.data, arrival->key_length};
}

static void encode_key(struct aggregate *aggregate, struct arrival *arrival)
{
    const struct plan_aggregate *plan = plan_of(aggregate);

    arrival->key_start = aggregate->group_keys.length;
    for (size_t i = 0; i < plan->key_count; i++) {
        key_encode(plan->keys[i]->type, &arrival->keys[i], &aggregate->group_keys);
    }
    arrival->key_length = aggregate->group_keys.length - arrival->key_start;
    arrival->hash = map_hash(key_of(aggregate, arrival));
}

static struct group *hold_group(struct aggregate *aggregate, const struct arrival *arrival)
{
    struct slice key = key_of(aggregate, arrival);
    struct group *group = map_find(&aggregate->groups, key, arrival->hash);
    struct slice stored;

    if (group) {
        return group;
    }
    group = add_group(aggregate, key, arrival->hash);
    if (state_get(&aggregate->step.epoch->state, STORE_STATE, stored_key(aggregate, group),
                  &stored)) {
        load_stored_group(aggregate, group, stored);
        aggregate->groups_read++;
    } else {
        start_new_group(aggregate, group, arrival->keys);
    }
    return group;
}

static bool find_value_order(struct aggregate *aggregate, const struct aggregate_call *call,
                             struct change change)
{
    struct error err;

    aggregate->value_order.length = 0;
    if (call->function->kind == AGGREGATE_COLLECTED &&
        !ordering_encode(&call->order, change.row, &aggregate->step.arena, &aggregate->value_order,
                         &err)) {
        step_raise(&aggregate->step, &err, change.weight);
        return false;
    }
    return true;
}

static void add_to_group(struct aggregate *aggregate, struct group *group, struct change change)
{
    struct step *step = &aggregate->step;

    group->rows += change.weight;
    for (size_t i = 0; i < plan_of(aggregate)->call_count; i++) {
        const struct aggregate_call *call = &plan_of(aggregate)->calls[i];
        struct accumulator_site site = site_of(aggregate, group, i);
        struct value value = {0};

        if (!step_test(step, call->filter, change) || !find_value_order(aggregate, call, change)) {
            continue;
        }
        if (!call->argument ||
            (step_eval(step, call->argument, change, &value) && !value_is_null(&value))) {
            accumulator_add(&group->accumulators[i], &site, &value,
                            buffer_slice(&aggregate->value_order), change.weight);
        }
    }
}

/* Returns how many it took. */
static size_t take_arrivals(struct aggregate *aggregate, struct arrival *out)
{
    const struct plan_aggregate *plan = plan_of(aggregate);
    struct step *step = &aggregate->step;
    size_t count = 0;

    aggregate->group_keys.length = 0;
    while (count < CHANGES_AT_ONCE && !queue_is_empty(&step->inputs[0]) && !step_is_full(step)) {
        struct arrival *arrival = &out[count];

        arrival->change = queue_pop(&step->inputs[0]);
        arrival->keys = aggregate->arriving_keys + count * plan->key_count;
        if (!step_eval_all(step, plan->keys, plan->key_count, arrival->change, arrival->keys)) {
            continue;
        }
        encode_key(aggregate, arrival);
        if (step->spill && spill_add(step->spill, arrival->hash, arrival->change)) {
            aggregate->group_keys.length = arrival->key_start;
        } else {
            map_prefetch_slot(&aggregate->groups, arrival->hash);
            count++;
        }
    }
    return count;
}

static void aggregate_run(struct step *step)
{
    struct aggregate *aggregate = (struct aggregate *)step;
    struct arrival arrivals[CHANGES_AT_ONCE];

    if (!aggregate->arriving_keys) {
        aggregate->arriving_keys = memory_alloc(CHANGES_AT_ONCE * plan_of(aggregate)->key_count + 1,
                                                sizeof *aggregate->arriving_keys);
    }
    for (size_t count; (count = take_arrivals(aggregate, arrivals));) {
        for (size_t i = 0; i < count; i++) {
            map_prefetch_item(&aggregate->groups, arrivals[i].hash, USUAL_GROUP_BYTES);
        }
        for (size_t i = 0; i < count; i++) {
            add_to_group(aggregate, hold_group(aggregate, &arrivals[i]), arrivals[i].change);
        }
        aggregate->changes_held += count;
    }
    count_held_bytes(aggregate);
}

/* Without GROUP BY there is a row even for no input. */
static void aggregate_start(struct step *step)
{
    if (step->plan->aggregate.key_count == 0) {
        struct arrival none = {0};

        encode_key((struct aggregate *)step, &none);
        hold_group((struct aggregate *)step, &none);
        count_held_bytes((struct aggregate *)step);
    }
}

static void store_group(struct aggregate *aggregate, struct group *group)
{
    struct buffer *stored = &aggregate->stored;

    buffer_reset(stored);
    buffer_append_signed(stored, group->rows);
    row_encode(group->keys, plan_of(aggregate)->key_count, stored);
    for (size_t i = 0; i < plan_of(aggregate)->call_count; i++) {
        struct accumulator_site site = site_of(aggregate, group, i);

        accumulator_settle(&group->accumulators[i], &site);
        accumulator_store(&group->accumulators[i], &site, stored);
    }
    state_put(&aggregate->step.epoch->state, STORE_STATE, stored_key(aggregate, group),
              buffer_slice(stored));
}

/* The output outlives the held groups, so it has its own copy of everything. */
static void emit_copy(struct step *step, const struct value *row, int64_t weight)
{
    struct value *copy = step_new_row(step);

    for (size_t i = 0; i < step->plan->column_count; i++) {
        copy[i] = value_copy(&row[i], &step->arena);
    }
    queue_push(step->output, copy, weight);
}

static void release_group(struct aggregate *aggregate, struct group *group, struct value *new_row)
{
    struct step *step = &aggregate->step;
    bool has_row = group->rows != 0 || plan_of(aggregate)->key_count == 0;

    if (has_row) {
        store_group(aggregate, group);
        has_row = compute_row(aggregate, group, new_row, 1);
    } else {
        state_delete(&step->epoch->state, STORE_STATE, stored_key(aggregate, group));
    }
    if (has_row && group->old_row &&
        row_identical(group->old_row, new_row, step->plan->column_count)) {
        return;
    }
    if (group->old_row) {
        emit_copy(step, group->old_row, -1);
    }
    if (has_row) {
        emit_copy(step, new_row, 1);
    }
}

static void forget_groups(struct aggregate *aggregate)
{
    map_free(&aggregate->groups);
    sort_list_free(&aggregate->order);
    aggregate->released = 0;
    aggregate->changes_held = 0;
    aggregate->groups_read = 0;
    arena_free(&aggregate->held);
    count_held_bytes(aggregate);
}

static bool aggregate_flush(struct step *step)
{
    struct aggregate *aggregate = (struct aggregate *)step;
    struct value *new_row = step_new_row(step);
    size_t limit = step->output->count + STEP_BATCH_CHANGES;
    size_t byte_limit = step->arena.size + STEP_BATCH_BYTES;

    /* In key order, what follows reads and writes neighbouring keys. */
    if (aggregate->released == 0) {
        sort_list_sort(&aggregate->order);
    }
    while (aggregate->released < aggregate->order.count) {
        if (step->output->count >= limit || step->arena.size >= byte_limit) {
            return false;
        }
        release_group(aggregate,
                      (struct group *)aggregate->order.entries[aggregate->released++].item,
                      new_row);
    }
    if (step->spill) {
        spill_flush(step->spill);
    } else if (step->flow->may_spill &&
               aggregate->groups_read * CHANGES_WORTH_A_READ > aggregate->changes_held) {
        spill_open(step, AGGREGATE_SPILL);
    }
    forget_groups(aggregate);
    return true;
}

static void aggregate_restore(struct step *step, struct decoder *saved)
{
    spill_restore(step, AGGREGATE_SPILL, saved);
}

static void aggregate_destroy(struct step *step)
{
    struct aggregate *aggregate = (struct aggregate *)step;

    spill_close(step);
    forget_groups(aggregate);
    free(aggregate->arriving_keys);
    buffer_free(&aggregate->group_keys);
    buffer_free(&aggregate->key);
    buffer_free(&aggregate->stored);
    buffer_free(&aggregate->value_order);
}

const struct operator_class aggregate_operator = {
    .size = sizeof(struct aggregate),
    .start = aggregate_start,
    .run = aggregate_run,
    .flush = aggregate_flush,
    .save = spill_save,
    .restore = aggregate_restore,
    .destroy = aggregate_destroy,
};
