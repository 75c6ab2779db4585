/* GROUP BY with no window, or with tumbling or hopping ones. See groups.h. */
#include "cache/stream/stages/groups.h"

static void undo(struct groups *groups, struct group *group, const struct contribution *row)
{
    for (size_t i = 0; group->exists && i < groups->plan->call_count; i++) {
        const struct aggregator_call *call = &groups->plan->calls[i];

        call->function->undo(call, group->states[i], &row->inputs[i], &groups->arena);
    }
    group->event.time_ms = time_later(group->event.time_ms, row->event.time_ms);
}

/* An update that stays in its group changes it once. A group that has lost its rows remains. */
static void take_unwindowed(struct groups *groups, const struct event *event)
{
    struct contribution old_row;
    struct contribution new_row;
    struct group *left = groups_read_row(groups, event, event->old_row, &old_row)
                             ? groups_find(groups, &old_row.event)
                             : NULL;
    struct group *joined = groups_read_row(groups, event, event->row, &new_row)
                               ? groups_find(groups, &new_row.event)
                               : NULL;

    if (left) {
        groups_begin_change(groups, left);
        undo(groups, left, &old_row);
    }
    if (left && left != joined) {
        groups_end_change(groups, left);
    }
    if (joined && joined != left) {
        groups_begin_change(groups, joined);
    }
    if (joined) {
        groups_add(groups, joined, &new_row);
        groups_end_change(groups, joined);
    }
}

/* Windows that end by then take no more rows. */
static int64_t closing_time(const struct groups *groups)
{
    return groups->stage.clocks[STREAM_TIME] - groups->plan->window.grace_ms;
}

static void add_to_window(struct groups *groups, const struct contribution *row)
{
    struct group *group = groups_find(groups, &row->event);

    /* Nothing reads a closed window here: a table's readers have its rows elsewhere. */
    if (!group->exists) {
        schedule_add(&groups->expiry, row->event.window_end_ms, group_id(groups, group));
    }
    groups_begin_change(groups, group);
    groups_add(groups, group, row);
    groups_end_change(groups, group);
}

static void take_windowed(struct groups *groups, const struct event *event)
{
    const struct stream_window *window = &groups->plan->window;
    int64_t step_ms = window->kind == WINDOW_HOPPING ? window->advance_ms : window->size_ms;
    int64_t *stream_time_ms = &groups->stage.clocks[STREAM_TIME];
    struct contribution row;
    bool is_late = false;

    if (!groups_read_row(groups, event, event->row, &row)) {
        return;
    }
    *stream_time_ms = time_later(*stream_time_ms, event->time_ms);
    int64_t first_ms =
        time_later(0, event->time_ms - window->size_ms + step_ms) / step_ms * step_ms;

    for (int64_t count = (event->time_ms - first_ms) / step_ms, i = 0; i <= count; i++) {
        row.event.window_start_ms = first_ms + i * step_ms;
        row.event.window_end_ms = time_add(row.event.window_start_ms, window->size_ms);
        if (row.event.window_end_ms > closing_time(groups)) {
            add_to_window(groups, &row);
        } else {
            is_late = true;
        }
        if (i < count && !stage_has_room(&groups->stage)) {
            break;
        }
    }
    groups->stage.query->status.records_late += is_late;
    schedule_check(&groups->expiry, closing_time(groups));
}

static void take(struct stage *stage, int side, const struct event *event)
{
    struct groups *groups = (struct groups *)stage;

    (void)side;
    if (groups->plan->window.kind == WINDOW_NONE) {
        take_unwindowed(groups, event);
    } else {
        take_windowed(groups, event);
    }
}

static bool work(struct stage *stage)
{
    struct groups *groups = (struct groups *)stage;
    struct decoder id;

    if (!schedule_take(&groups->expiry, closing_time(groups), &id)) {
        return false;
    }
    struct group *group = groups_find_id(groups, id.rest);

    if (group) {
        groups_retire(groups, group);
    }
    return true;
}

const struct stage_class aggregate_stage = {
    .size = sizeof(struct groups),
    .is_stateful = true,
    .needs_old_rows = stage_needs_tables_old_rows,
    .open = groups_open,
    .take = take,
    .work = work,
    .flush = groups_flush,
    .close = groups_close,
};
