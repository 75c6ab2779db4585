#include "cache/stream/stages/groups.h"

#include "data/row.h"

void groups_open(struct stage *stage)
{
    struct groups *groups = (struct groups *)stage;

    groups->plan = &stage->node->aggregate;
    schedule_open(&groups->expiry, stage, EXPIRY);
}

void groups_close(struct stage *stage)
{
    struct groups *groups = (struct groups *)stage;

    schedule_close(&groups->expiry);
    map_free(&groups->held);
    arena_free(&groups->arena);
}

bool groups_read_row(struct groups *groups, const struct event *event, const struct value *row,
                     struct contribution *out)
{
    struct stage *stage = &groups->stage;
    const struct stream_aggregate *plan = groups->plan;

    if (!row) {
        return false;
    }
    out->event = *event;
    out->event.key = stage_evaluate_all(stage, plan->keys, stage->node->key_count, row);
    for (size_t i = 0; i < stage->node->key_count; i++) {
        if (value_is_null(&out->event.key[i])) {
            report_dropped_row(stage->query, "a row is left out because a GROUP BY value is NULL");
            return false;
        }
    }
    out->inputs = arena_alloc(stage->arena, plan->call_count, sizeof *out->inputs);
    stage->clocks[SEQUENCE]++;
    for (size_t i = 0; i < plan->call_count; i++) {
        const struct aggregator_call *call = &plan->calls[i];

        out->inputs[i].arguments =
            stage_evaluate_all(stage, call->arguments, call->argument_count, row);
        out->inputs[i].sequence = stage->clocks[SEQUENCE];
    }
    return true;
}

static const struct value *copy_row(struct groups *groups, const struct value *row, size_t count)
{
    struct value *copy = arena_alloc(&groups->arena, count, sizeof *copy);

    for (size_t i = 0; i < count; i++) {
        copy[i] = value_copy(&row[i], &groups->arena);
    }
    return copy;
}

static void decode_group(struct groups *groups, struct group *group, struct slice stored)
{
    struct stage *stage = &groups->stage;
    struct decoder decoder = {.rest = arena_copy(&groups->arena, stored)};
    struct value *key = arena_alloc(&groups->arena, stage->node->key_count, sizeof *key);

    group->exists = true;
    group->was_emitted = true;
    group->event.key = key;
    group->event.time_ms = decode_signed(&decoder);
    group->event.window_start_ms = decode_signed(&decoder);
    group->event.window_end_ms = decode_signed(&decoder);
    for (size_t i = 0; i < stage->node->key_count; i++) {
        value_decode(&decoder, &key[i]);
    }
    for (size_t i = 0; i < groups->plan->call_count; i++) {
        const struct aggregator_call *call = &groups->plan->calls[i];

        call->function->decode(call, group->states[i], &decoder, &groups->arena);
    }
    if (decoder.failed) {
        state_damaged(&stage->epoch->state, "a query's aggregate");
    }
}

static void store_group(struct groups *groups, const struct group *group)
{
    struct stage *stage = &groups->stage;

    if (!group->exists) {
        stage_delete(stage, group->item.key);
        return;
    }
    buffer_reset(&stage->value);
    buffer_append_signed(&stage->value, group->event.time_ms);
    buffer_append_signed(&stage->value, group->event.window_start_ms);
    buffer_append_signed(&stage->value, group->event.window_end_ms);
    row_encode(group->event.key, stage->node->key_count, &stage->value);
    for (size_t i = 0; i < groups->plan->call_count; i++) {
        const struct aggregator_call *call = &groups->plan->calls[i];

        call->function->encode(call, group->states[i], &stage->value);
    }
    stage_put(stage, group->item.key);
}

static void count_memory(struct groups *groups)
{
    size_t bytes = groups->arena.size + map_size(&groups->held);

    groups->stage.epoch->held_bytes += bytes - groups->counted_bytes;
    groups->counted_bytes = bytes;
}

static struct group *hold_group(struct groups *groups, struct slice key)
{
    uint64_t hash = map_hash(key);
    struct group *group = map_find(&groups->held, key, hash);
    struct slice stored;

    if (group) {
        return group;
    }
    size_t count = groups->plan->call_count;

    group = arena_alloc(&groups->arena, 1, sizeof *group + count * sizeof(void *));
    group->item.key = arena_copy(&groups->arena, key);
    for (size_t i = 0; i < count; i++) {
        group->states[i] =
            arena_alloc(&groups->arena, 1, groups->plan->calls[i].function->state_size);
    }
    map_insert(&groups->held, &group->item, hash);
    if (state_get(&groups->stage.epoch->state, STORE_STATE, key, &stored)) {
        decode_group(groups, group, stored);
    }
    count_memory(groups);
    return group;
}

struct group *groups_find(struct groups *groups, const struct event *event)
{
    struct stage *stage = &groups->stage;
    struct group *group = hold_group(groups, stage_event_key(stage, GROUPS, event, stage->node));

    if (!group->event.key) {
        group->event.key = copy_row(groups, event->key, stage->node->key_count);
        group->event.window_start_ms = event->window_start_ms;
        group->event.window_end_ms = event->window_end_ms;
    }
    return group;
}

struct group *groups_find_id(struct groups *groups, struct slice id)
{
    struct buffer *key = stage_start_key(&groups->stage, GROUPS);

    buffer_append_slice(key, id);
    struct group *group = hold_group(groups, buffer_slice(key));

    return group->exists ? group : NULL;
}

struct slice group_id(const struct groups *groups, const struct group *group)
{
    return slice_from(group->item.key, groups->expiry.prefix.length);
}

static const struct value *row_of(struct groups *groups, const struct group *group)
{
    struct stage *stage = &groups->stage;
    struct error *err = &stage->query->epoch->error;
    struct value *row = stage_new_row(stage, stage->node->column_count);
    struct value *place = mempcpy(row, group->event.key, stage->node->key_count * sizeof *row);

    for (size_t i = 0; i < groups->plan->call_count; i++, place++) {
        const struct aggregator_call *call = &groups->plan->calls[i];

        if (!call->function->result(call, group->states[i], stage->arena, place, err)) {
            report_failed_row(stage->query, err);
            *place = (struct value){0};
        }
    }
    place[0] = value_integer(group->event.time_ms);
    if (stage->node->window != WINDOW_NONE) {
        place[1] = value_integer(group->event.window_start_ms);
        place[2] = value_integer(group->event.window_end_ms);
    }
    return row;
}

static void emit_group(struct groups *groups, struct group *group)
{
    struct event event = group->event;

    event.row = group->exists ? row_of(groups, group) : NULL;
    if (event.row || group->was_emitted) {
        stage_emit(&groups->stage, &event);
    }
    group->was_emitted = group->exists;
    group->event.old_row = NULL;
}

static void leave_queue(struct groups *groups, struct group *group)
{
    *(group->earlier ? &group->earlier->later : &groups->first_pending) = group->later;
    *(group->later ? &group->later->earlier : &groups->last_pending) = group->earlier;
    group->is_pending = false;
}

void groups_begin_change(struct groups *groups, struct group *group)
{
    struct stage *stage = &groups->stage;

    group->is_changed = true;
    if (group->is_pending) {
        leave_queue(groups, group);
    } else if (group->exists && stage->gives_old_rows && !groups->plan->emits_final) {
        /* A result may point into the state that is about to change. */
        group->event.old_row = copy_row(groups, row_of(groups, group), stage->node->column_count);
    }
}

void groups_end_change(struct groups *groups, struct group *group)
{
    count_memory(groups);
    if (groups->plan->emits_final) {
        return;
    }
    if (!groups->stage.query->plan->merges_updates) {
        emit_group(groups, group);
        return;
    }
    group->is_pending = true;
    group->earlier = groups->last_pending;
    group->later = NULL;
    *(group->earlier ? &group->earlier->later : &groups->first_pending) = group;
    groups->last_pending = group;
}

void groups_add(struct groups *groups, struct group *group, const struct contribution *row)
{
    for (size_t i = 0; i < groups->plan->call_count; i++) {
        const struct aggregator_call *call = &groups->plan->calls[i];

        call->function->add(call, group->states[i], &row->inputs[i], &groups->arena);
    }
    group->event.time_ms = time_later(group->event.time_ms, row->event.time_ms);
    group->exists = true;
}

void groups_remove(struct groups *groups, struct group *group)
{
    if (group->is_pending) {
        leave_queue(groups, group);
        emit_group(groups, group);
    }
    for (size_t i = 0; i < groups->plan->call_count; i++) {
        memset(group->states[i], 0, groups->plan->calls[i].function->state_size);
    }
    group->exists = false;
    group->is_changed = true;
}

void groups_retire(struct groups *groups, struct group *group)
{
    if (groups->plan->emits_final) {
        emit_group(groups, group);
    }
    groups_remove(groups, group);
}

void groups_flush(struct stage *stage)
{
    struct groups *groups = (struct groups *)stage;

    while (groups->first_pending) {
        struct group *group = groups->first_pending;

        leave_queue(groups, group);
        emit_group(groups, group);
        arena_reset(stage->arena);
    }
    for (size_t i = 0; i < groups->held.capacity; i++) {
        const struct group *group = (const struct group *)groups->held.slots[i].item;

        if (group && group->is_changed) {
            store_group(groups, group);
        }
    }
    schedule_flush(&groups->expiry);
    map_free(&groups->held);
    arena_free(&groups->arena);
    groups->counted_bytes = 0;
}
