#include "cache/stream/codec.h"

#include "data/container.h"
#include "expr/expr.h"

enum {
    TIME_BYTES = 8
};

void codec_open(struct codec *codec, const struct ksql_source *source,
                const struct registry_settings *registry)
{
    *codec = (struct codec){
        .source = source,
        .key = source->key.column_count ? serde_open(&source->key, registry) : NULL,
        .value = serde_open(&source->value, registry),
    };
}

void codec_close(struct codec *codec)
{
    if (codec->key) {
        serde_close(codec->key);
    }
    if (codec->value) {
        serde_close(codec->value);
    }
    buffer_free(&codec->bytes);
}

size_t codec_window_bytes(const struct ksql_source *source)
{
    return source->window == WINDOW_NONE      ? 0
           : source->window == WINDOW_SESSION ? 2 * TIME_BYTES
                                              : TIME_BYTES;
}

/* Takes the window off the end of the key. */
static bool read_window(const struct ksql_source *source, struct slice *key, struct event *out,
                        struct error *err)
{
    size_t length = codec_window_bytes(source);

    if (key->length < length) {
        error_set(err, ERROR_DATA, "a key of %zu bytes is too short to hold a window", key->length);
        return false;
    }
    key->length -= length;
    struct decoder times = {.rest = {key->data + key->length, length}};

    if (source->window == WINDOW_SESSION) {
        out->window_end_ms = (int64_t)decode_big_endian(&times, TIME_BYTES);
    }
    out->window_start_ms = (int64_t)decode_big_endian(&times, TIME_BYTES);
    if (source->window != WINDOW_SESSION) {
        out->window_end_ms = time_add(out->window_start_ms, source->window_size_ms);
    }
    return true;
}

static bool read_key(struct codec *codec, struct slice key, struct arena *arena, struct value *row,
                     struct event *out, struct error *err)
{
    const struct ksql_source *source = codec->source;
    bool is_null = false;

    if (!key.data || !codec->key) {
        return true;
    }
    if ((source->window && !read_window(source, &key, out, err)) ||
        !serde_read(codec->key, key, arena, row, &is_null, err)) {
        return false;
    }
    out->key = is_null ? NULL : row;
    if (source->window) {
        row[source_pseudocolumn(source, PSEUDO_WINDOWSTART)] = value_integer(out->window_start_ms);
        row[source_pseudocolumn(source, PSEUDO_WINDOWEND)] = value_integer(out->window_end_ms);
    }
    return true;
}

static struct value nullable_bytes(struct slice bytes)
{
    return bytes.data ? value_bytes(bytes) : (struct value){0};
}

static struct value header_value(const struct header_column *wanted, const struct record *record,
                                 struct arena *arena)
{
    const struct type *type = wanted->column.type;

    if (wanted->key) {
        for (size_t i = record->header_count; i-- > 0;) {
            if (slice_equal(record->headers[i].name, slice_of(wanted->key))) {
                return nullable_bytes(record->headers[i].value);
            }
        }
        return (struct value){0};
    }
    struct value *all = arena_alloc(arena, record->header_count, sizeof *all);

    for (size_t i = 0; i < record->header_count; i++) {
        struct value fields[] = {value_bytes(record->headers[i].name),
                                 nullable_bytes(record->headers[i].value)};

        all[i] = container_build(type->element, fields, COUNT_OF(fields), arena);
    }
    return container_build(type, all, record->header_count, arena);
}

bool codec_find_time(const struct time_rule *rule, const struct value *row, struct arena *arena,
                     int64_t *time_ms, struct error *err)
{
    struct value found = {0};

    err->message[0] = '\0';
    if (!expr_eval(rule->expr, row, arena, &found, err) || err->message[0]) {
        error_context(err, "reading the time in column \"%s\"", rule->column);
        return false;
    }
    if (value_is_null(&found) || found.integer < 0) {
        error_set(err, ERROR_DATA, "the time in column \"%s\" is %s", rule->column,
                  value_is_null(&found) ? "NULL" : "before 1970");
        return false;
    }
    *time_ms = found.integer;
    return true;
}

/* A deletion has no column to take its time from, unless that is in the key. */
static bool read_time(const struct ksql_source *source, struct value *row, struct arena *arena,
                      struct event *out, struct error *err)
{
    struct value *rowtime = &row[source_pseudocolumn(source, PSEUDO_ROWTIME)];

    *rowtime = value_integer(out->time_ms);
    if (source->time.expr && !codec_find_time(&source->time, row, arena, &out->time_ms, err) &&
        out->row) {
        return false;
    }
    if (out->time_ms < 0) {
        error_set(err, ERROR_DATA, "the record has no timestamp");
        return false;
    }
    *rowtime = value_integer(out->time_ms);
    return true;
}

bool codec_read(struct codec *codec, const struct topic_record *record, struct arena *arena,
                struct event *out, struct error *err)
{
    const struct ksql_source *source = codec->source;
    struct value *row = arena_alloc(arena, source_row_width(source), sizeof *row);
    struct value *values = row + source->key.column_count;
    bool is_null = !record->record.value.data;

    *out = (struct event){.time_ms = record->record.timestamp_ms};
    codec->key_failed = !read_key(codec, record->record.key, arena, row, out, err);
    if (codec->key_failed || (!is_null && !serde_read(codec->value, record->record.value, arena,
                                                      values, &is_null, err))) {
        return false;
    }
    out->row = is_null ? NULL : row;
    for (size_t i = 0; i < source->header_count; i++) {
        values[source->value.column_count + i] =
            header_value(&source->headers[i], &record->record, arena);
    }
    row[source_pseudocolumn(source, PSEUDO_ROWPARTITION)] = value_integer(record->partition);
    row[source_pseudocolumn(source, PSEUDO_ROWOFFSET)] =
        value_integer((int64_t)record->record.offset);
    return read_time(source, row, arena, out, err);
}

bool codec_prepare_writing(struct codec *codec, struct error *err)
{
    return (!codec->key || serde_prepare_writing(codec->key, err)) &&
           serde_prepare_writing(codec->value, err);
}

bool codec_write(struct codec *codec, const struct event *event, struct topic_record *out,
                 struct error *err)
{
    const struct ksql_source *source = codec->source;
    struct buffer *bytes = &codec->bytes;
    bool key_is_null = !event->key || !codec->key;
    bool value_is_null = !event->row;

    buffer_reset(bytes);
    codec->key_failed =
        !key_is_null && !serde_write(codec->key, event->key, bytes, &key_is_null, err);
    if (source->window == WINDOW_SESSION) {
        buffer_append_big_endian(bytes, (uint64_t)event->window_end_ms, TIME_BYTES);
    }
    if (source->window) {
        buffer_append_big_endian(bytes, (uint64_t)event->window_start_ms, TIME_BYTES);
    }
    size_t key_length = bytes->length;

    if (codec->key_failed ||
        (!value_is_null && !serde_write(codec->value, event->row, bytes, &value_is_null, err))) {
        return false;
    }
    buffer_reserve(bytes, 1); /* What is empty must not look null. */
    *out = (struct topic_record){.topic = source->topic,
                                 .partition = RECORD_ANY_PARTITION,
                                 .record.timestamp_ms = event->time_ms};
    if (!key_is_null) {
        out->record.key = (struct slice){bytes->data, key_length};
    }
    if (!value_is_null) {
        out->record.value = slice_from(buffer_slice(bytes), key_length);
    }
    return true;
}
