#include "cache/stream/stage.h"

#include "base/logger.h"
#include "cache/dataflow.h"
#include "data/key.h"
#include "data/row.h"

#define SIGN_BIT (UINT64_C(1) << 63)

enum {
    MOST_MEGABYTES_FOR_A_RECORD = 256
};

bool stage_needs_old_rows(const struct stage *stage)
{
    return stage->class->needs_old_rows ? stage->class->needs_old_rows(stage)
                                        : stage->gives_old_rows;
}

bool stage_needs_no_old_rows(const struct stage *stage)
{
    (void)stage;
    return false;
}

bool stage_needs_tables_old_rows(const struct stage *stage)
{
    return stage->node->inputs[0]->is_table;
}

size_t stage_bytes_in_use(const struct stage *stage)
{
    return epoch_gathered_bytes(stage->epoch) + stage->arena->size;
}

bool stage_has_room(struct stage *stage)
{
    struct allowance *allowance = &stage->query->allowance;
    struct error *err = &stage->query->epoch->error;
    size_t bytes = stage_bytes_in_use(stage);

    if (!allowance->has_begun) {
        allowance->has_begun = true;
        allowance->most_bytes = bytes + ((size_t)MOST_MEGABYTES_FOR_A_RECORD << 20);
    }
    if (bytes > allowance->most_bytes && !allowance->is_cut_short) {
        allowance->is_cut_short = true;
        error_set(err, ERROR_DATA,
                  "the results of one record take more than %d MB, so the rest are skipped",
                  MOST_MEGABYTES_FOR_A_RECORD);
        logger_write(LOGGER_WARNING, "query %s: %s", stage->query->name, err->message);
        report_failed_row(stage->query, err);
    }
    return !allowance->is_cut_short;
}

struct value stage_evaluate(struct stage *stage, const struct expr *expr, const struct value *row)
{
    if (expr->kind == EXPR_COLUMN) {
        return row[expr->column];
    }
    struct error *err = &stage->query->epoch->error;
    struct value result;

    err->message[0] = '\0';
    bool succeeded = expr_eval(expr, row, stage->arena, &result, err);

    if (!succeeded || err->message[0]) {
        report_failed_row(stage->query, err);
    }
    return succeeded ? result : (struct value){0};
}

struct value *stage_evaluate_all(struct stage *stage, const struct expr *const *exprs, size_t count,
                                 const struct value *row)
{
    struct value *values = stage_new_row(stage, count);

    for (size_t i = 0; i < count; i++) {
        values[i] = stage_evaluate(stage, exprs[i], row);
    }
    return values;
}

/* One column that is NULL is written as no key at all. */
bool event_has_key(const struct event *event, const struct stream_node *node)
{
    return event->key && !(node->key_count == 1 && value_is_null(&event->key[0]));
}

void event_append_key(const struct event *event, const struct stream_node *node, struct buffer *out)
{
    for (size_t i = 0; i < node->key_count; i++) {
        key_encode(node->key_types[i], &event->key[i], out);
    }
    if (node->window != WINDOW_NONE) {
        time_append(event->window_start_ms, out);
    }
    if (node->window == WINDOW_SESSION) {
        time_append(event->window_end_ms, out);
    }
}

void time_append(int64_t time_ms, struct buffer *out)
{
    buffer_append_big_endian(out, (uint64_t)time_ms ^ SIGN_BIT, sizeof time_ms);
}

int64_t time_decode(struct decoder *decoder)
{
    return (int64_t)(decode_big_endian(decoder, sizeof(int64_t)) ^ SIGN_BIT);
}

struct buffer *stage_start_key(struct stage *stage, uint8_t part)
{
    dataflow_start_key(stage->query->space, stage->number, part, &stage->key);
    return &stage->key;
}

struct slice stage_event_key(struct stage *stage, uint8_t part, const struct event *event,
                             const struct stream_node *node)
{
    event_append_key(event, node, stage_start_key(stage, part));
    return buffer_slice(&stage->key);
}

bool stage_get(struct stage *stage, struct slice key, struct decoder *out)
{
    struct slice stored;

    if (!state_get(&stage->epoch->state, STORE_STATE, key, &stored)) {
        return false;
    }
    *out = (struct decoder){.rest = arena_copy(stage->arena, stored)};
    return true;
}

void stage_put(struct stage *stage, struct slice key)
{
    state_put(&stage->epoch->state, STORE_STATE, key, buffer_slice(&stage->value));
}

void stage_delete(struct stage *stage, struct slice key)
{
    state_delete(&stage->epoch->state, STORE_STATE, key);
}

struct value *stage_decode_row(struct stage *stage, struct decoder *decoder, size_t count)
{
    struct value *row = stage_new_row(stage, count);

    for (size_t i = 0; i < count; i++) {
        value_decode(decoder, &row[i]);
    }
    if (decoder->failed) {
        state_damaged(&stage->epoch->state, "a query's row");
        memset(row, 0, count * sizeof *row);
    }
    return row;
}

struct kept_row stage_get_row(struct stage *stage, struct slice key, size_t column_count)
{
    struct kept_row kept = {0};
    struct decoder stored;

    if (stage_get(stage, key, &stored)) {
        kept.time_ms = decode_signed(&stored);
        kept.row = stage_decode_row(stage, &stored, column_count);
    }
    return kept;
}

void stage_keep_row(struct stage *stage, struct slice key, const struct event *event,
                    size_t column_count)
{
    if (!event->row) {
        stage_delete(stage, key);
        return;
    }
    buffer_reset(&stage->value);
    buffer_append_signed(&stage->value, event->time_ms);
    row_encode(event->row, column_count, &stage->value);
    stage_put(stage, key);
}

static struct value *copy_values(struct value *place, const struct value *values, size_t count)
{
    if (values) {
        memcpy(place, values, count * sizeof *values);
    }
    return place + count;
}

const struct value *stage_join_rows(struct stage *stage, const struct event *event,
                                    const struct value *left, const struct value *right)
{
    const struct stream_node *node = stage->node;
    struct value *row = stage_new_row(stage, node->column_count);
    struct value *place = copy_values(row, left, node->inputs[0]->column_count);

    place = copy_values(place, right, node->inputs[1]->column_count);
    place = copy_values(place, event->key, node->key_count);
    place[0] = value_integer(event->time_ms);
    if (node->window != WINDOW_NONE) {
        place[1] = value_integer(event->window_start_ms);
        place[2] = value_integer(event->window_end_ms);
    }
    return row;
}

bool join_keeps_side(const struct stream_join *join, int side)
{
    return join->kind == STREAM_OUTER_JOIN ||
           join->kind == (side == 0 ? STREAM_LEFT_JOIN : STREAM_RIGHT_JOIN);
}
