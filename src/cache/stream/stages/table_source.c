/*
 * A table's topic. It keeps the rows only if a later stage needs to know what each replaces.
 *
 *     ROWS   key   the number of value columns, then the row
 */
#include "cache/stream/stage.h"
#include "data/row.h"

enum part {
    ROWS
};

/* The table may have gained columns since. */
static const struct value *decode_row(struct stage *stage, struct decoder *stored)
{
    const struct ksql_source *source = stage->node->source;
    size_t stored_count = decode_varint(stored);
    size_t first_added = source->key.column_count + stored_count;
    size_t after_added = source->key.column_count + source->value.column_count;
    struct value *row = stage_new_row(stage, source_row_width(source));

    for (size_t i = 0; i < source_row_width(source); i++) {
        if (i < first_added || i >= after_added) {
            value_decode(stored, &row[i]);
        }
    }
    return row;
}

static const struct value *exchange_row(struct stage *stage, const struct event *event)
{
    const struct ksql_source *source = stage->node->source;
    struct slice key = stage_event_key(stage, ROWS, event, stage->node);
    struct decoder stored;
    const struct value *old_row =
        stage_get(stage, key, &stored) ? decode_row(stage, &stored) : NULL;

    if (event->row) {
        buffer_reset(&stage->value);
        buffer_append_varint(&stage->value, source->value.column_count);
        row_encode(event->row, source_row_width(source), &stage->value);
        stage_put(stage, key);
    } else if (old_row) {
        stage_delete(stage, key);
    }
    return old_row;
}

/* A query that may be replaced by one with a filter has no way to learn old rows later. */
static bool keeps_rows(const struct stage *stage)
{
    const struct stream_plan *plan = stage->query->plan;

    return stage->gives_old_rows ||
           (plan->target && !plan->writes_no_topic && stage->query->source_count == 1);
}

static void take(struct stage *stage, int side, const struct event *event)
{
    struct event change = *event;

    (void)side;
    if (!event_has_key(event, stage->node)) {
        report_dropped_row(stage->query, "a table's record has no key");
        return;
    }
    change.old_row = keeps_rows(stage) ? exchange_row(stage, event) : NULL;
    stage_emit(stage, &change);
}

const struct stage_class table_source_stage = {
    .size = sizeof(struct stage),
    .is_stateful = true,
    .take = take,
};
