/*
 * It writes the query's topic, and keeps a queryable table's rows as a view's output does.
 *
 *     ROWS     key, window's start   as in cache/operators/output.h. streams.h gives the row.
 *     EXPIRY   a schedule            by a window's start, or a session's end, its row's id
 */
#include "cache/stream/stages/target.h"

#include "cache/operators/output.h"
#include "cache/space.h"
#include "cache/stream/schedule.h"
#include "data/key.h"
#include "data/row.h"
#include "data/schema.h"

enum part {
    ROWS,
    EXPIRY
};

enum clock {
    ROW_COUNT,
    LATEST_WINDOW,
    STORED_WIDTH, /* How many values every stored row has, or 0. */
};

struct target {
    struct stage stage;
    const struct ksql_source *source;
    struct codec codec;
    struct outlet outlet;
    bool is_prepared;
    struct schedule expiry;
    struct store_iterator *widening; /* Over the rows from before the table gained columns. */
};

static struct target *self(struct stage *stage)
{
    return (struct target *)stage;
}

static size_t visible_width(const struct ksql_source *source)
{
    return source->key.column_count + (source->window ? 2 : 0) + source->value.column_count;
}

struct shape *target_shape(const struct ksql_source *source, uint32_t query_id)
{
    size_t key_count = source->key.column_count + (source->window != WINDOW_NONE);
    struct shape *shape = shape_create();
    struct column *columns = arena_alloc(&shape->arena, visible_width(source), sizeof *columns);
    size_t *key = arena_alloc(&shape->arena, key_count, sizeof *key);
    struct table_schema schema = {"", "", "", columns, .primary_key = {key, key_count}};
    struct plan *plan = arena_alloc(&shape->arena, 1, sizeof *plan);
    struct buffer encoded = {0};
    struct error unused;

    for (size_t i = 0; i < source->key.column_count; i++) {
        columns[schema.column_count++] = source->key.columns[i];
    }
    for (size_t i = 0; source->window && i < 2; i++) {
        columns[schema.column_count++] = (struct column){.name = i ? "WINDOWEND" : "WINDOWSTART",
                                                         .type = type_simple(TYPE_BIGINT)};
    }
    for (size_t i = 0; i < source->value.column_count; i++) {
        columns[schema.column_count++] = source->value.columns[i];
    }
    for (size_t i = 0; i < key_count; i++) {
        key[i] = i;
    }
    /* Readers may keep the shape for longer than the query's plan lasts. */
    schema_encode(&schema, &encoded);
    const struct table_schema *copy = schema_decode(buffer_slice(&encoded), &shape->arena, &unused);

    *plan = (struct plan){.columns = copy->columns,
                          .column_count = copy->column_count,
                          .has_key = true,
                          .key = schema.primary_key};
    shape->plan = plan;
    shape->space = SPACE_OF_QUERIES | query_id;
    buffer_free(&encoded);
    return shape;
}

int64_t target_row_count(const struct stage *stage)
{
    return stage->clocks[ROW_COUNT];
}

static void open_target(struct stage *stage)
{
    struct target *target = self(stage);

    target->source = stage->query->plan->target;
    codec_open(&target->codec, target->source, stage->query->site->registry);
    schedule_open(&target->expiry, stage, EXPIRY);
    int64_t width = (int64_t)visible_width(target->source) + 1;

    if (stage->clocks[ROW_COUNT] && stage->clocks[STORED_WIDTH] != width) {
        struct slice prefix = buffer_slice(stage_start_key(stage, ROWS));

        target->widening =
            store_iterator_create(stage->epoch->state.store, NULL, STORE_STATE, true);
        store_iterator_seek_prefix(target->widening, prefix, prefix);
        stage->query->hides_table = true;
    } else {
        stage->clocks[STORED_WIDTH] = width;
    }
}

static bool begin(struct stage *stage, struct error *err)
{
    struct target *target = self(stage);

    if (!target->is_prepared && !stage->query->plan->writes_no_topic) {
        target->is_prepared =
            outlet_open(&target->outlet, stage->epoch->log, target->source->topic, err) &&
            codec_prepare_writing(&target->codec, err);
        return target->is_prepared;
    }
    return true;
}

/* The key is in `stage->key`, and the row, or nothing, in `stage->value`. */
static void write_row(struct stage *stage)
{
    struct view_writes *writes = &stage->query->writes;
    struct slice key = buffer_slice(&stage->key);

    if (writes->is_watched) {
        key_log_add(&writes->keys, slice_from(key, self(stage)->expiry.prefix.length));
    } else {
        key_log_skip(&writes->keys);
    }
    row_cache_stamp(stage->epoch->row_cache, key, stage->epoch->number);
    (stage->value.length ? stage_put : stage_delete)(stage, key);
}

static void start_row(struct stage *stage)
{
    buffer_reset(&stage->value);
    buffer_append_signed(&stage->value, 1);
    buffer_append_signed(&stage->value, 0);
}

/* What retention goes by. */
static int64_t window_time(const struct ksql_source *source, int64_t start_ms, int64_t end_ms)
{
    return source->window == WINDOW_SESSION ? end_ms : start_ms;
}

static int64_t last_expired(const struct stage *stage)
{
    return stage->clocks[LATEST_WINDOW] - time_later(stage->query->plan->retention_ms, 1);
}

static int64_t stored_window_time(struct stage *stage, struct decoder stored)
{
    const struct ksql_source *source = self(stage)->source;
    struct decoder decoder = {.rest = output_decode_slot(stored.rest).row};
    const struct value *window =
        stage_decode_row(stage, &decoder, source->key.column_count + 2) + source->key.column_count;

    return window_time(source, window[0].integer, window[1].integer);
}

static void encode_row(struct stage *stage, const struct event *event, const struct value window[2])
{
    const struct ksql_source *source = self(stage)->source;
    struct value time = value_integer(event->time_ms);

    start_row(stage);
    row_encode(event->key, source->key.column_count, &stage->value);
    row_encode(window, source->window ? 2 : 0, &stage->value);
    row_encode(event->row, source->value.column_count, &stage->value);
    value_encode(&time, &stage->value);
}

/* A session that grows keeps its start, so its deletion may come after its successor. */
static void keep_row(struct stage *stage, const struct event *event)
{
    const struct ksql_source *source = self(stage)->source;
    struct schedule *expiry = &self(stage)->expiry;
    struct value window[2] = {value_integer(event->window_start_ms),
                              value_integer(event->window_end_ms)};
    int64_t time_ms = window_time(source, event->window_start_ms, event->window_end_ms);
    struct buffer *key = stage_start_key(stage, ROWS);
    struct decoder stored;

    for (size_t i = 0; i < source->key.column_count; i++) {
        key_encode(source->key.columns[i].type, &event->key[i], key);
    }
    if (source->window) {
        key_encode(type_simple(TYPE_BIGINT), &window[0], key);
    }
    bool exists = stage_get(stage, buffer_slice(key), &stored);

    if (!event->row &&
        (!exists || (source->window && stored_window_time(stage, stored) != time_ms))) {
        return;
    }
    buffer_reset(&stage->value);
    if (event->row) {
        encode_row(stage, event, window);
    }
    write_row(stage);
    stage->clocks[ROW_COUNT] += (event->row != NULL) - exists;
    if (source->window && event->row && !exists) {
        schedule_add(expiry, time_ms, slice_from(buffer_slice(key), expiry->prefix.length));
    }
    if (source->window) {
        stage->clocks[LATEST_WINDOW] = time_later(stage->clocks[LATEST_WINDOW], time_ms);
        schedule_check(expiry, last_expired(stage));
    }
}

static bool expire_row(struct stage *stage)
{
    struct schedule *expiry = &self(stage)->expiry;
    struct decoder id;
    struct decoder stored;

    if (!schedule_take(expiry, last_expired(stage), &id)) {
        return false;
    }
    buffer_append_slice(stage_start_key(stage, ROWS), id.rest);
    if (!stage_get(stage, buffer_slice(&stage->key), &stored)) {
        return true;
    }
    int64_t time_ms = stored_window_time(stage, stored);

    if (time_ms > last_expired(stage)) {
        schedule_add(expiry, time_ms, id.rest);
    } else {
        buffer_reset(&stage->value);
        write_row(stage);
        stage->clocks[ROW_COUNT]--;
    }
    return true;
}

/* A row that is wide enough already comes out as it was. */
static void widen_row(struct stage *stage, struct slice key, struct slice stored)
{
    size_t width = visible_width(self(stage)->source) + 1;
    struct decoder decoder = {.rest = output_decode_slot(stored).row};
    struct value *row = stage_new_row(stage, width);

    for (size_t i = 0; i < width && decoder.rest.length; i++) {
        struct value value;

        value_decode(&decoder, &value);
        row[decoder.rest.length ? i : width - 1] = value;
    }
    buffer_set(&stage->key, key);
    start_row(stage);
    row_encode(row, width, &stage->value);
    write_row(stage);
}

static bool work(struct stage *stage)
{
    struct target *target = self(stage);
    struct state *state = &stage->epoch->state;
    struct slice key;
    struct slice stored;

    if (!target->widening) {
        return expire_row(stage);
    }
    if (state_found(state, store_iterator_next(target->widening, &key, &stored, &state->error))) {
        widen_row(stage, key, stored);
        return true;
    }
    store_iterator_destroy(target->widening);
    target->widening = NULL;
    stage->clocks[STORED_WIDTH] = (int64_t)visible_width(target->source) + 1;
    stage->query->hides_table = false;
    return true;
}

static bool find_time(struct stage *stage, struct event *event, struct error *err)
{
    const struct ksql_source *source = self(stage)->source;
    struct value *row = stage_new_row(stage, source_row_width(source));

    if (event->key) {
        memcpy(row, event->key, source->key.column_count * sizeof *row);
    }
    memcpy(row + source->key.column_count, event->row, source->value.column_count * sizeof *row);
    row[source_pseudocolumn(source, PSEUDO_ROWTIME)] = value_integer(event->time_ms);
    return codec_find_time(&source->time, row, stage->arena, &event->time_ms, err);
}

/* All the windows of a key are in one partition. A record with no key stays with its cause. */
static bool send(struct stage *stage, const struct event *event, struct error *err)
{
    struct target *target = self(stage);
    const struct topic_record *cause = stage->query->record;
    int32_t partitions = target->outlet.rules.partitions;
    int32_t partition = cause ? cause->partition % partitions : 0;
    struct topic_record written;

    if (!codec_write(&target->codec, event, &written, err)) {
        report_unwritten_row(stage->query, &target->codec, err);
        return false;
    }
    struct slice key = written.record.key;

    if (key.data && partitions > 1) {
        key.length -= codec_window_bytes(target->source);
        partition = record_partition(key, partitions);
    }
    if (cause) {
        written.record.headers = cause->record.headers;
        written.record.header_count = cause->record.header_count;
    }
    if (!outbox_add(&stage->epoch->outbox, &target->outlet, partition, &written.record, err)) {
        report_unwritten_row(stage->query, NULL, err);
        return false;
    }
    return true;
}

static void take(struct stage *stage, int side, const struct event *event)
{
    const struct stream_plan *plan = stage->query->plan;
    struct error *err = &stage->query->epoch->error;
    struct event timed = *event;

    (void)side;
    if (plan->is_queryable && event_has_key(event, stage->node)) {
        keep_row(stage, event);
    }
    if (plan->writes_no_topic) {
        return;
    }
    if (plan->target->time.expr && event->row && !find_time(stage, &timed, err)) {
        report_failed_row(stage->query, err);
        return;
    }
    stage->query->status.records_written += send(stage, &timed, err);
}

static void flush(struct stage *stage)
{
    schedule_flush(&self(stage)->expiry);
}

static void close_target(struct stage *stage)
{
    struct target *target = self(stage);

    if (target->widening) {
        store_iterator_destroy(target->widening);
    }
    schedule_close(&target->expiry);
    codec_close(&target->codec);
}

const struct stage_class target_stage = {
    .size = sizeof(struct target),
    .is_stateful = true,
    .needs_old_rows = stage_needs_no_old_rows,
    .open = open_target,
    .begin = begin,
    .take = take,
    .work = work,
    .flush = flush,
    .close = close_target,
};
