/* The last stage of a push query, which hands its rows to the client. */
#include "cache/stream/stage.h"

static const struct value *row_of_deletion(struct stage *stage, const struct event *event)
{
    const int *places = stage->query->plan->key_places;
    struct value *row = stage_new_row(stage, stage->node->column_count);

    for (size_t i = 0; places && i < stage->node->column_count; i++) {
        if (places[i] == PUSH_WINDOW_START) {
            row[i] = value_integer(event->window_start_ms);
        } else if (places[i] == PUSH_WINDOW_END) {
            row[i] = value_integer(event->window_end_ms);
        } else if (places[i] >= 0 && event->key) {
            row[i] = event->key[places[i]];
        }
    }
    return row;
}

static void take(struct stage *stage, int side, const struct event *event)
{
    struct query *query = stage->query;
    struct error *err = &query->epoch->error;

    (void)side;
    if (query->has_ended || (!event->row && !stage->node->is_table)) {
        return;
    }
    const struct value *row = event->row ? event->row : row_of_deletion(stage, event);

    query->has_unflushed_rows = true;
    if (!query->client.on_row(query->client.context, row, !event->row, err)) {
        query_end(query, PUSH_FAILED, err);
    } else if ((int64_t)++query->status.records_written == query->plan->limit) {
        query_end(query, PUSH_LIMIT_REACHED, NULL);
    }
}

static void flush(struct stage *stage)
{
    query_flush_client(stage->query);
}

const struct stage_class push_stage = {
    .size = sizeof(struct stage),
    .needs_old_rows = stage_needs_no_old_rows,
    .take = take,
    .flush = flush,
};
