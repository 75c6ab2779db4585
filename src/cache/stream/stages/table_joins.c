/*
 * The joins that look a key up: of a stream with a table, and of two tables.
 *
 *     side   key   that table's row, after its time
 */
#include "cache/stream/stages/view_stages.h"

struct lookup_join {
    struct stage stage;
    struct stage *view; /* The right side's source, if that is a view. It keeps the rows itself. */
    const struct value *found;
};

static void open_lookup(struct stage *stage)
{
    struct stage *source = stage->inputs[1];

    while (source->inputs[0]) {
        source = source->inputs[0];
    }
    ((struct lookup_join *)stage)->view = source->class == &view_lookup_stage ? source : NULL;
}

static const struct value *look_up(struct lookup_join *join, const struct event *event)
{
    struct stage *stage = &join->stage;

    if (!event_has_key(event, stage->node->inputs[0])) {
        return NULL;
    }
    if (!join->view) {
        struct slice key = stage_event_key(stage, 1, event, stage->node->inputs[0]);

        return stage_get_row(stage, key, stage->node->inputs[1]->column_count).row;
    }
    join->found = NULL;
    view_lookup_emit(join->view, event);
    return join->found;
}

static void take_for_lookup(struct stage *stage, int side, const struct event *event)
{
    struct lookup_join *join = (struct lookup_join *)stage;
    const struct stream_node *table = stage->node->inputs[1];

    if (side == 1 && join->view) {
        join->found = event->row;
    } else if (side == 1 && event_has_key(event, table)) {
        stage_keep_row(stage, stage_event_key(stage, 1, event, table), event, table->column_count);
    } else if (side == 0 && event->row) {
        const struct value *right = look_up(join, event);
        struct event joined = *event;

        if (right || join_keeps_side(&stage->node->join, 0)) {
            joined.row = stage_join_rows(stage, event, event->row, right);
            stage_emit(stage, &joined);
        }
    }
}

const struct stage_class lookup_join_stage = {
    .size = sizeof(struct lookup_join),
    .is_stateful = true,
    .needs_old_rows = stage_needs_no_old_rows,
    .open = open_lookup,
    .take = take_for_lookup,
};

/* NULL if the join has no row for these. */
static const struct value *join_tables(struct stage *stage, int side, const struct event *event,
                                       const struct value *own, const struct value *other)
{
    const struct stream_join *plan = &stage->node->join;

    if (!(own && other) && !(own && join_keeps_side(plan, side)) &&
        !(other && join_keeps_side(plan, !side))) {
        return NULL;
    }
    return side == 0 ? stage_join_rows(stage, event, own, other)
                     : stage_join_rows(stage, event, other, own);
}

static void take_for_tables(struct stage *stage, int side, const struct event *event)
{
    const struct stream_node *input = stage->node->inputs[side];

    if (!event_has_key(event, input)) {
        return;
    }
    struct slice key = stage_event_key(stage, (uint8_t)side, event, input);
    struct kept_row old = stage_get_row(stage, key, input->column_count);

    stage_keep_row(stage, key, event, input->column_count);
    struct kept_row other = stage_get_row(stage, stage_event_key(stage, !side, event, input),
                                          stage->node->inputs[!side]->column_count);
    struct event joined = *event;

    if (!other.row && (!join_keeps_side(&stage->node->join, side) || (!event->row && !old.row))) {
        return;
    }
    joined.time_ms = time_later(old.time_ms, other.time_ms);
    joined.old_row =
        stage->gives_old_rows ? join_tables(stage, side, &joined, old.row, other.row) : NULL;
    joined.time_ms = time_later(event->time_ms, other.time_ms);
    joined.row = join_tables(stage, side, &joined, event->row, other.row);
    stage_emit(stage, &joined);
}

const struct stage_class table_join_stage = {
    .size = sizeof(struct stage),
    .is_stateful = true,
    .needs_old_rows = stage_needs_no_old_rows,
    .take = take_for_tables,
};
