#include "log/embedded/batch.h"

static void append_nullable(struct buffer *out, struct slice bytes)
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

void batch_write_head(const struct batch *batch, struct buffer *out)
{
    buffer_append_varint(out, (uint64_t)batch->first_offset);
    buffer_append_varint(out, batch->first_sequence);
    buffer_append_signed(out, batch->written_ms);
}

void batch_write_record(const struct record *record, uint64_t offset_delta, uint64_t sequence_delta,
                        struct buffer *out)
{
    struct buffer headers = {0};

    for (size_t i = 0; i < record->header_count; i++) {
        buffer_append_sized(&headers, record->headers[i].name);
        append_nullable(&headers, record->headers[i].value);
    }
    buffer_append_varint(out, offset_delta);
    buffer_append_varint(out, sequence_delta);
    buffer_append_signed(out, record->timestamp_ms);
    append_nullable(out, record->key);
    append_nullable(out, record->value);
    buffer_append_sized(out, buffer_slice(&headers));
    buffer_free(&headers);
}

struct batch batch_open(struct slice value)
{
    struct batch batch = {.records = {.rest = value}};

    batch.first_offset = (int64_t)decode_varint(&batch.records);
    batch.first_sequence = decode_varint(&batch.records);
    batch.written_ms = decode_signed(&batch.records);
    return batch;
}

bool batch_next(struct batch *batch, struct batch_entry *out)
{
    struct decoder *decoder = &batch->records;
    struct slice before = decoder->rest;

    if (before.length == 0) {
        return false;
    }
    out->record = (struct record){.offset = (uint64_t)batch->first_offset + decode_varint(decoder)};
    out->sequence = batch->first_sequence + decode_varint(decoder);
    out->record.timestamp_ms = decode_signed(decoder);
    out->record.key = decode_nullable(decoder);
    out->record.value = decode_nullable(decoder);
    out->headers = decode_sized(decoder);
    out->bytes = (struct slice){before.data, before.length - decoder->rest.length};
    return !decoder->failed;
}

/* The same part of a copy of the entry. */
static struct slice moved(struct slice part, const struct batch_entry *entry, const char *copy)
{
    return part.data ? (struct slice){copy + (part.data - entry->bytes.data), part.length} : part;
}

struct record batch_copy_record(const struct batch_entry *entry, struct arena *arena)
{
    const char *copy = arena_copy(arena, entry->bytes).data;
    struct decoder decoder = {.rest = moved(entry->headers, entry, copy)};
    struct record_header *headers = NULL;
    struct record record = entry->record;

    record.key = moved(record.key, entry, copy);
    record.value = moved(record.value, entry, copy);
    while (decoder.rest.data && decoder.rest.length) {
        headers = arena_extend(arena, headers, record.header_count, sizeof *headers);
        headers[record.header_count].name = decode_sized(&decoder);
        headers[record.header_count++].value = decode_nullable(&decoder);
    }
    record.headers = headers;
    return record;
}
