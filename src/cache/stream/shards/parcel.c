#include "cache/stream/shards/parcel.h"

#include "data/row.h"

enum event_flag {
    HAS_KEY = 1,
    HAS_ROW = 2,
    HAS_OLD_ROW = 4,
    HAS_CAUSE = 8
};

static void find_widths(const struct stream_node *node, size_t widths[PARCEL_SECTIONS])
{
    bool is_source = node->kind == STREAM_SOURCE;

    widths[1] = is_source ? node->source->header_count : 0;
    widths[2] = is_source ? PSEUDO_COUNT : 0;
    widths[0] = node->column_count - widths[1] - widths[2];
}

void parcel_set_widths(struct parcel *parcel, const struct stream_node *node)
{
    find_widths(node, parcel->widths);
}

void parcel_encode(const struct parcel *parcel, struct buffer *out)
{
    buffer_append_varint(out, parcel->query);
    buffer_append_varint(out, parcel->exchange);
    buffer_append_varint(out, parcel->sender);
    buffer_append_signed(out, parcel->promise_ms);
    progress_encode(&parcel->done, out);
    progress_encode(&parcel->due, out);
    for (size_t i = 0; i < PARCEL_SECTIONS; i++) {
        buffer_append_varint(out, parcel->widths[i]);
    }
    buffer_append_slice(out, parcel->events);
}

bool parcel_decode(struct slice bytes, struct parcel *out)
{
    struct decoder decoder = {.rest = bytes};

    out->query = (uint32_t)decode_varint(&decoder);
    out->exchange = (uint16_t)decode_varint(&decoder);
    out->sender = (uint32_t)decode_varint(&decoder);
    out->promise_ms = decode_signed(&decoder);
    progress_decode(&decoder, &out->done);
    progress_decode(&decoder, &out->due);
    for (size_t i = 0; i < PARCEL_SECTIONS; i++) {
        out->widths[i] = decode_varint(&decoder);
    }
    out->events = decoder.rest;
    return !decoder.failed;
}

void parcel_free(struct parcel *parcel)
{
    progress_free(&parcel->done);
    progress_free(&parcel->due);
}

static void append_nullable(struct slice bytes, struct buffer *out)
{
    buffer_append_varint(out, bytes.data ? bytes.length + 1 : 0);
    if (bytes.data) {
        buffer_append_slice(out, bytes);
    }
}

static struct slice decode_nullable(struct decoder *decoder)
{
    uint64_t length = decode_varint(decoder);

    return length ? decode_bytes(decoder, length - 1) : (struct slice){0};
}

static void append_cause(const struct query *query, struct buffer *out)
{
    const struct record *record = &query->record->record;
    size_t topic = query->topic_count - 1;

    while (topic > 0 && strcmp(query->topics[topic].name, query->record->topic) != 0) {
        topic--;
    }
    buffer_append_varint(out, topic);
    buffer_append_varint(out, (uint64_t)query->record->partition);
    buffer_append_varint(out, record->offset);
    buffer_append_varint(out, record->header_count);
    for (size_t i = 0; i < record->header_count; i++) {
        append_nullable(record->headers[i].name, out);
        append_nullable(record->headers[i].value, out);
    }
}

static const struct topic_record *decode_cause(const struct query *query, struct decoder *decoder,
                                               struct arena *arena)
{
    struct topic_record *cause = arena_alloc(arena, 1, sizeof *cause);

    cause->topic = query->topics[decode_varint(decoder) % query->topic_count].name;
    cause->partition = (int32_t)decode_varint(decoder);
    cause->record.offset = decode_varint(decoder);
    uint64_t count = decode_varint(decoder);

    decoder->failed |= count > decoder->rest.length;
    if (count && !decoder->failed) {
        struct record_header *headers = arena_alloc(arena, count, sizeof *headers);

        for (size_t i = 0; i < count; i++) {
            headers[i].name = decode_nullable(decoder);
            headers[i].value = decode_nullable(decoder);
        }
        cause->record.headers = headers;
        cause->record.header_count = count;
    }
    return cause;
}

void parcel_append_event(const struct query *query, const struct stream_node *node,
                         const struct event *event, int64_t turn_ms, struct buffer *out)
{
    buffer_append_signed(out, turn_ms);
    buffer_append_signed(out, event->time_ms - turn_ms);
    buffer_append_byte(out, (event->key ? HAS_KEY : 0) | (event->row ? HAS_ROW : 0) |
                                (event->old_row ? HAS_OLD_ROW : 0) |
                                (query->record ? HAS_CAUSE : 0));
    if (node->window != WINDOW_NONE) {
        buffer_append_signed(out, event->window_start_ms);
        buffer_append_signed(out, event->window_end_ms);
    }
    row_encode(event->key, event->key ? node->key_count : 0, out);
    row_encode(event->row, event->row ? node->column_count : 0, out);
    row_encode(event->old_row, event->old_row ? node->column_count : 0, out);
    if (query->record) {
        append_cause(query, out);
    }
}

int64_t parcel_next_turn(struct slice events)
{
    return decode_signed(&(struct decoder){.rest = events});
}

static const struct value *decode_row(const struct parcel *parcel, const struct stream_node *node,
                                      struct decoder *decoder, struct arena *arena)
{
    struct value *row = arena_alloc(arena, node->column_count + 1, sizeof *row);
    struct value *unknown = &row[node->column_count];
    struct value *section = row;
    size_t widths[PARCEL_SECTIONS];

    find_widths(node, widths);
    for (size_t part = 0; part < PARCEL_SECTIONS; section += widths[part++]) {
        for (size_t i = 0; i < parcel->widths[part] && !decoder->failed; i++) {
            value_decode(decoder, i < widths[part] ? &section[i] : unknown);
        }
    }
    return row;
}

void parcel_decode_event(const struct parcel *parcel, const struct query *query,
                         const struct stream_node *node, struct decoder *decoder,
                         struct arena *arena, struct event *out, const struct topic_record **cause)
{
    int64_t turn_ms = decode_signed(decoder);

    *out = (struct event){.time_ms = time_add(turn_ms, decode_signed(decoder))};
    uint8_t flags = decode_byte(decoder);

    if (node->window != WINDOW_NONE) {
        out->window_start_ms = decode_signed(decoder);
        out->window_end_ms = decode_signed(decoder);
    }
    if (flags & HAS_KEY) {
        struct value *key = arena_alloc(arena, node->key_count + 1, sizeof *key);

        for (size_t i = 0; i < node->key_count; i++) {
            value_decode(decoder, &key[i]);
        }
        out->key = key;
    }
    out->row = flags & HAS_ROW ? decode_row(parcel, node, decoder, arena) : NULL;
    out->old_row = flags & HAS_OLD_ROW ? decode_row(parcel, node, decoder, arena) : NULL;
    *cause = flags & HAS_CAUSE ? decode_cause(query, decoder, arena) : NULL;
}
