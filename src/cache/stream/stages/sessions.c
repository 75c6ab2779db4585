/*
 * GROUP BY with session windows. See groups.h.
 *
 * A row replaces the sessions within the gap of it by one that spans them all. A session's end
 * moves with most rows, so a key has one timer, for its earliest session, and not one for each end.
 */
#include "cache/stream/stages/groups.h"
#include "data/key.h"

struct span {
    int64_t start_ms;
    int64_t end_ms;
};

/* One key's sessions. They are in the stage's arena, with room for one more. */
struct session_list {
    struct slice key;
    int64_t timer_ms; /* No later than the first end, if there are any. */
    struct span *spans;
    size_t count;
};

/* A session that ends before then takes no more rows. */
static int64_t closing_time(const struct groups *groups)
{
    const struct stream_window *window = &groups->plan->window;

    return time_add(groups->stage.clocks[STREAM_TIME] - window->grace_ms, -window->size_ms);
}

static int64_t last_due_end(const struct groups *groups)
{
    return time_add(closing_time(groups), groups->plan->emits_final ? -1 : 0);
}

static struct session_list read_list(struct stage *stage)
{
    struct session_list list = {.key = arena_copy(stage->arena, buffer_slice(&stage->key))};
    struct decoder stored = {0};

    list.timer_ms = stage_get(stage, list.key, &stored) ? decode_signed(&stored) : INT64_MAX;
    list.count = stored.rest.length / sizeof(struct span);
    list.spans = arena_alloc(stage->arena, list.count + 1, sizeof(struct span));
    for (size_t i = 0; i < list.count; i++) {
        list.spans[i].start_ms = time_decode(&stored);
        list.spans[i].end_ms = time_decode(&stored);
    }
    return list;
}

static struct slice list_id(const struct groups *groups, const struct session_list *list)
{
    return slice_from(list->key, groups->expiry.prefix.length);
}

static void write_list(struct groups *groups, struct session_list *list)
{
    struct stage *stage = &groups->stage;

    if (list->count == 0) {
        stage_delete(stage, list->key);
        return;
    }
    if (list->spans[0].end_ms < list->timer_ms) {
        list->timer_ms = list->spans[0].end_ms;
        buffer_reset(&stage->value);
        time_append(list->spans[0].start_ms, &stage->value);
        buffer_append_slice(&stage->value, list_id(groups, list));
        schedule_add(&groups->expiry, list->timer_ms, buffer_slice(&stage->value));
    }
    buffer_reset(&stage->value);
    buffer_append_signed(&stage->value, list->timer_ms);
    for (size_t i = 0; i < list->count; i++) {
        time_append(list->spans[i].start_ms, &stage->value);
        time_append(list->spans[i].end_ms, &stage->value);
    }
    stage_put(stage, list->key);
}

static struct group *find_session(struct groups *groups, const struct event *event,
                                  struct span span)
{
    return groups_find(groups, &(struct event){.key = event->key,
                                               .window_start_ms = span.start_ms,
                                               .window_end_ms = span.end_ms});
}

/* Moves the session's state into `states`, which start as NULLs. */
static void absorb(struct groups *groups, struct group *group, void **states, bool is_silent)
{
    if (!is_silent) {
        groups_begin_change(groups, group);
    }
    for (size_t i = 0; i < groups->plan->call_count; i++) {
        const struct aggregator_call *call = &groups->plan->calls[i];
        size_t size = call->function->state_size;

        if (states[i]) {
            call->function->merge(call, states[i], group->states[i], &groups->arena);
        } else {
            states[i] = memcpy(arena_alloc(&groups->arena, 1, size), group->states[i], size);
        }
    }
    if (!is_silent) {
        groups_remove(groups, group);
        groups_end_change(groups, group);
    }
}

static void merge_sessions(struct groups *groups, const struct contribution *row,
                           const struct span *old, size_t old_count, struct span merged)
{
    void **states = arena_alloc(groups->stage.arena, groups->plan->call_count, sizeof *states);

    /* As in Kafka Streams, only a session of one instant is updated without being deleted. */
    for (size_t i = 0; i < old_count; i++) {
        absorb(groups, find_session(groups, &row->event, old[i]), states,
               merged.start_ms == merged.end_ms);
    }
    struct group *group = find_session(groups, &row->event, merged);

    groups_begin_change(groups, group);
    for (size_t i = 0; old_count && i < groups->plan->call_count; i++) {
        group->states[i] = states[i];
    }
    groups_add(groups, group, row);
    group->event.time_ms = merged.end_ms;
    groups_end_change(groups, group);
}

static void add_row(struct groups *groups, struct session_list *list,
                    const struct contribution *row)
{
    int64_t gap_ms = groups->plan->window.size_ms;
    int64_t time_ms = row->event.time_ms;
    struct span *spans = list->spans;
    struct span merged = {time_ms, time_ms};
    size_t first = 0;

    while (first < list->count && spans[first].end_ms < time_ms - gap_ms) {
        first++;
    }
    size_t after = first;

    for (; after < list->count && spans[after].start_ms <= time_add(time_ms, gap_ms); after++) {
        merged.start_ms =
            spans[after].start_ms < merged.start_ms ? spans[after].start_ms : merged.start_ms;
        merged.end_ms = time_later(merged.end_ms, spans[after].end_ms);
    }
    if (merged.end_ms < closing_time(groups)) {
        groups->stage.query->status.records_late++;
        return;
    }
    merge_sessions(groups, row, spans + first, after - first, merged);
    memmove(spans + first + 1, spans + after, (list->count - after) * sizeof *spans);
    spans[first] = merged;
    list->count = list->count + 1 - (after - first);
    if (merged.end_ms == list->timer_ms) {
        list->timer_ms =
            INT64_MAX; /* Its start, and so its place among the timers, may have moved. */
    }
    write_list(groups, list);
}

static void take(struct stage *stage, int side, const struct event *event)
{
    struct groups *groups = (struct groups *)stage;
    struct contribution row;

    (void)side;
    if (!groups_read_row(groups, event, event->row, &row)) {
        return;
    }
    stage->clocks[STREAM_TIME] = time_later(stage->clocks[STREAM_TIME], event->time_ms);
    stage_start_key(stage, SESSIONS);
    for (size_t i = 0; i < stage->node->key_count; i++) {
        key_encode(stage->node->key_types[i], &row.event.key[i], &stage->key);
    }
    struct session_list list = read_list(stage);

    add_row(groups, &list, &row);
    schedule_check(&groups->expiry, last_due_end(groups));
}

static void end_first_session(struct groups *groups, struct session_list *list)
{
    struct buffer *id = &groups->stage.value;

    buffer_set(id, list_id(groups, list));
    time_append(list->spans[0].start_ms, id);
    time_append(list->spans[0].end_ms, id);
    struct group *group = groups_find_id(groups, buffer_slice(id));

    if (group) {
        groups_retire(groups, group);
    }
    list->spans++;
    list->count--;
}

/* A timer that is early is set again, so sessions end in the order of their ends. */
static bool work(struct stage *stage)
{
    struct groups *groups = (struct groups *)stage;
    int64_t due_ms = groups->expiry.due_ms;
    struct decoder id;

    if (!schedule_take(&groups->expiry, last_due_end(groups), &id)) {
        return false;
    }
    time_decode(&id); /* The start is there only for the order. */
    buffer_append_slice(stage_start_key(stage, SESSIONS), id.rest);
    struct session_list list = read_list(stage);

    if (list.count && list.timer_ms == due_ms) {
        if (list.spans[0].end_ms == due_ms) {
            end_first_session(groups, &list);
        }
        list.timer_ms = INT64_MAX;
        write_list(groups, &list);
    }
    return true;
}

const struct stage_class session_stage = {
    .size = sizeof(struct groups),
    .is_stateful = true,
    .needs_old_rows = stage_needs_no_old_rows,
    .open = groups_open,
    .take = take,
    .work = work,
    .flush = groups_flush,
    .close = groups_close,
};
