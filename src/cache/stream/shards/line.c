#include "cache/stream/shards/line.h"

enum part {
    PARCELS
};

static struct slice key_of(struct line *line, uint64_t number)
{
    struct buffer *key = stage_start_key(line->stage, PARCELS);

    buffer_append_byte(key, (uint8_t)line->sender);
    buffer_append_big_endian(key, number, sizeof number);
    return buffer_slice(key);
}

static void hold(struct line *line, struct slice bytes, bool is_stored)
{
    buffer_set(&line->bytes, bytes);
    line->is_stored = is_stored;
    if (!parcel_decode(buffer_slice(&line->bytes), &line->parcel)) {
        state_damaged(&line->stage->epoch->state, "a parcel from another shard");
        line->parcel.events.length = 0;
    }
}

static void load_first(struct line *line)
{
    struct slice stored = {0};

    state_get(&line->stage->epoch->state, STORE_STATE, key_of(line, line->first), &stored);
    hold(line, stored, true);
}

/* Moves on to a parcel that has an event left. */
static void settle(struct line *line)
{
    while (!line_is_empty(line) && !line->parcel.events.length) {
        line->promise_ms = line->parcel.promise_ms;
        progress_copy(&line->done, &line->parcel.done);
        if (line->is_stored) {
            stage_delete(line->stage, key_of(line, line->first));
        }
        if (++line->first < line->end) {
            load_first(line);
        } else {
            buffer_free(&line->bytes);
        }
    }
    line->next_ms = line_is_empty(line) ? INT64_MAX : parcel_next_turn(line->parcel.events);
}

void line_add(struct line *line, struct slice parcel)
{
    if (line_is_empty(line)) {
        hold(line, parcel, false);
    } else {
        state_put(&line->stage->epoch->state, STORE_STATE, key_of(line, line->end), parcel);
    }
    line->end++;
    settle(line);
}

void line_pass_on(struct line *line)
{
    struct stage *stage = line->stage;
    struct query *query = stage->query;
    struct decoder decoder = {.rest = line->parcel.events};
    struct event event;

    parcel_decode_event(&line->parcel, query, stage->node, &decoder, stage->arena, &event,
                        &query->record);
    if (decoder.failed) {
        state_damaged(&stage->epoch->state, "a parcel from another shard");
        decoder.rest.length = 0;
    } else {
        stage_emit(stage, &event);
    }
    query->record = NULL;
    line->parcel.events = decoder.rest;
    settle(line);
}

void line_save(struct line *line, struct buffer *record)
{
    bool is_empty = line_is_empty(line);

    if (!is_empty && !line->is_stored) {
        state_put(&line->stage->epoch->state, STORE_STATE, key_of(line, line->first),
                  buffer_slice(&line->bytes));
        line->is_stored = true;
    }
    buffer_append_signed(record, line->received);
    buffer_append_varint(record, line->first);
    buffer_append_varint(record, line->end);
    buffer_append_varint(record, is_empty ? 0 : line->bytes.length - line->parcel.events.length);
    buffer_append_signed(record, line->promise_ms);
    progress_encode(&line->done, record);
}

void line_restore(struct line *line, struct decoder *record)
{
    line->received = decode_signed(record);
    line->first = decode_varint(record);
    line->end = decode_varint(record);
    line->skipped_bytes = decode_varint(record);
    line->promise_ms = decode_signed(record);
    progress_decode(record, &line->done);
}

void line_open(struct line *line)
{
    if (!line_is_empty(line)) {
        load_first(line);
        struct decoder rest = {.rest = buffer_slice(&line->bytes)};

        decode_bytes(&rest, line->skipped_bytes);
        line->parcel.events = rest.rest;
    }
    settle(line);
}

void line_close(struct line *line)
{
    progress_free(&line->done);
    parcel_free(&line->parcel);
    buffer_free(&line->bytes);
}
