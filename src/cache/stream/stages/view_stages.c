/*
 * A view that a stream is joined with is only looked up, as it was when the epoch began.
 *
 * Any other is a table whose changes are the differences between what the view publishes and what
 * the query has seen, so a query that falls behind skips commits and holds nothing up.
 *
 *     SEEN   the row's id in the view   whether it was emitted, then the row
 */
#include "cache/stream/stages/view_stages.h"

#include "base/clock.h"
#include "cache/stream/view_rows.h"
#include "data/row.h"

enum part {
    SEEN
};

enum {
    HAS_SEEN_ALL = 0 /* A clock. */
};

/* What a pass over a reading is going through. */
enum pass {
    PASS_NONE,
    PASS_CHANGED_IDS,
    PASS_VIEW,
    PASS_SEEN,
};

struct view_stage {
    struct stage stage;
    struct view_rows rows;
    struct subscription subscription;
    struct reading reading;

    enum pass pass;
    struct key_log changes;
    bool has_missed_changes;
    struct decoder ids;
    struct store_iterator *iterator;
};

static struct view_stage *self(struct stage *stage)
{
    return (struct view_stage *)stage;
}

static void on_view_changed(void *query)
{
    query_wake(query);
}

static void drop_reading(struct stage *stage)
{
    reading_release(&self(stage)->reading);
    self(stage)->reading = (struct reading){0};
}

static void open_lookup(struct stage *stage)
{
    self(stage)->rows.source = stage->node->source;
    self(stage)->rows.is_used = stage->node->is_used;
}

static void open_source(struct stage *stage)
{
    open_lookup(stage);
    self(stage)->subscription = (struct subscription){
        .name = stage->node->source->view, .wake = on_view_changed, .context = stage->query};
    board_subscribe(stage->query->site->board, &self(stage)->subscription);
}

static bool begin_lookup(struct stage *stage, struct error *err)
{
    struct view_stage *view = self(stage);

    drop_reading(stage);
    return board_read(stage->query->site->board, stage->node->source->view, &view->reading, err) &&
           view_rows_adopt(&view->rows, &view->reading, err);
}

/* The key is in `stage->key`. */
static const struct value *read_row(struct stage *stage, int64_t time_ms)
{
    struct view_stage *view = self(stage);
    struct state *state = &stage->epoch->state;

    if (!state_found(state,
                     store_get(state->store, view->reading.publication->snapshot, STORE_STATE,
                               buffer_slice(&stage->key), &stage->value, &state->error))) {
        return NULL;
    }
    return view_rows_decode(&view->rows, arena_copy(stage->arena, buffer_slice(&stage->value)),
                            time_ms, stage->arena);
}

void view_lookup_emit(struct stage *stage, const struct event *event)
{
    const struct view_rows *rows = &self(stage)->rows;
    struct event found = *event;

    buffer_set(&stage->key, buffer_slice(&rows->prefix));
    found.row = view_rows_append_id(rows, event->key, stage->arena, &stage->key)
                    ? read_row(stage, event->time_ms)
                    : NULL;
    if (found.row) {
        stage_emit(stage, &found);
    }
}

static void close_lookup(struct stage *stage)
{
    drop_reading(stage);
    view_rows_free(&self(stage)->rows);
}

const struct stage_class view_lookup_stage = {
    .size = sizeof(struct view_stage),
    .is_stateful = true,
    .open = open_lookup,
    .begin = begin_lookup,
    .flush = drop_reading,
    .close = close_lookup,
};

static void start_pass(struct view_stage *view, enum pass pass)
{
    struct stage *stage = &view->stage;
    bool reads_view = pass == PASS_VIEW;

    if (view->iterator) {
        store_iterator_destroy(view->iterator);
        view->iterator = NULL;
    }
    view->pass = pass;
    if (pass == PASS_NONE) {
        drop_reading(stage);
        key_log_clear(&view->changes);
    } else if (pass == PASS_CHANGED_IDS) {
        view->ids = (struct decoder){.rest = buffer_slice(&view->changes.ids)};
    } else {
        struct slice prefix =
            buffer_slice(reads_view ? &view->rows.prefix : stage_start_key(stage, SEEN));

        view->iterator = store_iterator_create(
            stage->epoch->state.store, reads_view ? view->reading.publication->snapshot : NULL,
            STORE_STATE, true);
        store_iterator_seek_prefix(view->iterator, prefix, prefix);
    }
}

/* A pass starts only here, so that the store holds all that earlier ones have seen. */
static bool begin_source(struct stage *stage, struct error *err)
{
    struct view_stage *view = self(stage);

    if (view->pass != PASS_NONE || !stage->query->may_take_backlog) {
        return true;
    }
    if (!board_take_changes(stage->query->site->board, &view->subscription, &view->reading,
                            &view->changes, err)) {
        return false;
    }
    if (!view_rows_adopt(&view->rows, &view->reading, err)) {
        drop_reading(stage);
        key_log_clear(&view->changes);
        view->has_missed_changes = true;
        return false;
    }
    if (view->changes.has_gap || view->has_missed_changes) {
        start_pass(view, PASS_VIEW);
    } else {
        start_pass(view, view->changes.ids.length ? PASS_CHANGED_IDS : PASS_NONE);
    }
    view->has_missed_changes = false;
    stage->query->has_backlog |= view->pass != PASS_NONE;
    return true;
}

static void compare_row(struct stage *stage, struct slice id)
{
    const struct ksql_source *source = stage->node->source;
    size_t rowtime = source_pseudocolumn(source, PSEUDO_ROWTIME);
    bool is_muted = stage->query->plan->starts_at_end[1] && !stage->clocks[HAS_SEEN_ALL] &&
                    stage->query->source_count == 1;
    struct event event = {.time_ms = clock_wall_ms()};
    struct decoder stored;

    buffer_set(&stage->key, buffer_slice(&self(stage)->rows.prefix));
    buffer_append_slice(&stage->key, id);
    event.row = read_row(stage, event.time_ms);
    buffer_append_slice(stage_start_key(stage, SEEN), id);
    bool is_seen = stage_get(stage, buffer_slice(&stage->key), &stored);
    bool was_emitted = is_seen && decode_byte(&stored);
    const struct value *seen =
        is_seen ? stage_decode_row(stage, &stored, source_row_width(source)) : NULL;

    if (event.row && seen ? row_identical(event.row, seen, rowtime) : event.row == seen) {
        return;
    }
    if (event.row) {
        buffer_reset(&stage->value);
        buffer_append_byte(&stage->value, !is_muted);
        row_encode(event.row, source_row_width(source), &stage->value);
        stage_put(stage, buffer_slice(&stage->key));
    } else {
        stage_delete(stage, buffer_slice(&stage->key));
    }
    event.key = event.row ? event.row : seen;
    event.old_row = was_emitted ? seen : NULL;
    if (!is_muted) {
        stage->query->status.records_read++;
        stage_emit(stage, &event);
    }
}

static bool next_id(struct view_stage *view, struct slice *id)
{
    struct state *state = &view->stage.epoch->state;
    struct slice value;

    if (view->pass == PASS_CHANGED_IDS) {
        *id = decode_sized(&view->ids);
        return !view->ids.failed;
    }
    if (!state_found(state, store_iterator_next(view->iterator, id, &value, &state->error))) {
        return false;
    }
    *id = slice_from(*id, view->rows.prefix.length); /* Both kinds of key have as long a prefix. */
    return true;
}

static bool work(struct stage *stage)
{
    struct view_stage *view = self(stage);
    struct slice id;

    if (view->pass == PASS_NONE) {
        return false;
    }
    if (next_id(view, &id)) {
        compare_row(stage, id);
    } else if (view->pass == PASS_VIEW) {
        start_pass(view, PASS_SEEN);
    } else {
        stage->clocks[HAS_SEEN_ALL] = true;
        start_pass(view, PASS_NONE);
        query_wake(stage->query); /* The view may have changed during the pass. */
    }
    return true;
}

static void close_source(struct stage *stage)
{
    board_unsubscribe(stage->query->site->board, &self(stage)->subscription);
    start_pass(self(stage), PASS_NONE);
    buffer_free(&self(stage)->changes.ids);
    close_lookup(stage);
}

const struct stage_class view_source_stage = {
    .size = sizeof(struct view_stage),
    .is_stateful = true,
    .open = open_source,
    .begin = begin_source,
    .work = work,
    .close = close_source,
};
