#include "postgres/pgoutput.h"

/* PostgreSQL counts microseconds from the start of 2000. */
static const int64_t epoch_ms = INT64_C(946684800000);

static uint32_t decode_oid(struct decoder *decoder)
{
    return (uint32_t)decode_big_endian(decoder, 4);
}

static int64_t decode_time(struct decoder *decoder)
{
    return (int64_t)decode_big_endian(decoder, 8) / 1000 + epoch_ms;
}

static void decode_commit_time(struct decoder *decoder, struct pgoutput_message *out)
{
    out->committed_us = (int64_t)(decode_big_endian(decoder, 8) + (uint64_t)epoch_ms * 1000);
    out->committed_ms = out->committed_us / 1000;
}

static struct slice decode_string(struct decoder *decoder)
{
    struct slice rest = decoder->rest;
    struct slice text = decode_bytes(decoder, rest.length ? strnlen(rest.data, rest.length) : 0);

    decode_byte(decoder);
    return text;
}

/* Each item takes at least a byte, so a damaged count allocates nothing large. */
static size_t decode_count(struct decoder *decoder, size_t width)
{
    size_t count = decode_big_endian(decoder, width);

    decoder->failed |= count > decoder->rest.length;
    return decoder->failed ? 0 : count;
}

static void decode_tuple(struct decoder *decoder, struct arena *arena, struct pgoutput_tuple *out)
{
    size_t count = decode_count(decoder, 2);
    struct weir_value *values = arena_alloc(arena, count, sizeof *values);

    for (size_t i = 0; i < count; i++) {
        uint8_t tag = decode_byte(decoder);

        if (tag == 't') {
            struct slice text = decode_bytes(decoder, decode_big_endian(decoder, 4));

            values[i] = (struct weir_value){WEIR_VALUE_TEXT, text.data, text.length};
        } else if (tag == 'u') {
            values[i].kind = WEIR_VALUE_UNCHANGED;
        } else {
            decoder->failed |= tag != 'n';
        }
    }
    *out = (struct pgoutput_tuple){values, count};
}

static void decode_change(struct decoder *decoder, enum pgoutput_kind kind, struct arena *arena,
                          struct pgoutput_message *out)
{
    out->kind = kind;
    out->relation = decode_oid(decoder);

    uint8_t tag = decode_byte(decoder);
    bool has_old_row = kind != PGOUTPUT_INSERT && (tag == 'K' || tag == 'O');

    if (has_old_row) {
        out->has_only_identity = tag == 'K';
        decode_tuple(decoder, arena, &out->old_row);
    }
    if (kind == PGOUTPUT_DELETE) {
        decoder->failed |= !has_old_row;
        return;
    }
    if (has_old_row) {
        tag = decode_byte(decoder);
    }
    decoder->failed |= tag != 'N';
    decode_tuple(decoder, arena, &out->new_row);
}

static void decode_relation(struct decoder *decoder, struct arena *arena,
                            struct pgoutput_message *out)
{
    out->kind = PGOUTPUT_RELATION;
    out->relation = decode_oid(decoder);
    out->schema = decode_string(decoder);
    out->name = decode_string(decoder);
    out->replica_identity = (char)decode_byte(decoder);
    out->column_count = decode_count(decoder, 2);

    struct pgoutput_column *columns = arena_alloc(arena, out->column_count, sizeof *columns);

    for (size_t i = 0; i < out->column_count; i++) {
        columns[i].is_identity = decode_byte(decoder) & 1;
        columns[i].name = decode_string(decoder);
        columns[i].type = decode_oid(decoder);
        columns[i].modifier = (int32_t)decode_big_endian(decoder, 4);
    }
    out->columns = columns;
}

static void decode_truncate(struct decoder *decoder, struct arena *arena,
                            struct pgoutput_message *out)
{
    out->kind = PGOUTPUT_TRUNCATE;
    out->truncated_count = decode_count(decoder, 4);
    decode_byte(
        decoder); /* CASCADE and RESTART IDENTITY. Every table that was reached is listed. */

    uint32_t *relations = arena_alloc(arena, out->truncated_count, sizeof *relations);

    for (size_t i = 0; i < out->truncated_count; i++) {
        relations[i] = decode_oid(decoder);
    }
    out->truncated = relations;
}

static void decode_payload(struct decoder *decoder, struct arena *arena,
                           struct pgoutput_message *out)
{
    switch (decode_byte(decoder)) {
    case 'B':
        out->kind = PGOUTPUT_BEGIN;
        out->lsn = decode_big_endian(decoder, 8);
        decode_commit_time(decoder, out);
        out->xid = decode_oid(decoder);
        break;
    case 'C':
        out->kind = PGOUTPUT_COMMIT;
        decode_bytes(decoder, 1 + 8); /* Flags, and the LSN that BEGIN gave. */
        out->lsn = decode_big_endian(decoder, 8);
        decode_commit_time(decoder, out);
        break;
    case 'R':
        decode_relation(decoder, arena, out);
        break;
    case 'I':
        decode_change(decoder, PGOUTPUT_INSERT, arena, out);
        break;
    case 'U':
        decode_change(decoder, PGOUTPUT_UPDATE, arena, out);
        break;
    case 'D':
        decode_change(decoder, PGOUTPUT_DELETE, arena, out);
        break;
    case 'T':
        decode_truncate(decoder, arena, out);
        break;
    case 'Y':
        out->kind = PGOUTPUT_TYPE;
        decode_bytes(decoder, decoder->rest.length);
        break;
    case 'O':
        out->kind = PGOUTPUT_ORIGIN;
        out->lsn = decode_big_endian(decoder, 8);
        out->name = decode_string(decoder);
        break;
    case 'M':
        out->kind = PGOUTPUT_MESSAGE;
        out->is_transactional = decode_byte(decoder) & 1;
        out->lsn = decode_big_endian(decoder, 8);
        out->name = decode_string(decoder);
        out->content = decode_bytes(decoder, decode_big_endian(decoder, 4));
        break;
    default:
        decoder->failed = true;
    }
}

bool pgoutput_decode(struct slice bytes, struct arena *arena, struct pgoutput_message *out)
{
    struct decoder decoder = {.rest = bytes};
    uint8_t envelope = decode_byte(&decoder);

    *out = (struct pgoutput_message){0};
    if (envelope == 'k') {
        out->kind = PGOUTPUT_KEEPALIVE;
        out->lsn = decode_big_endian(&decoder, 8);
        out->sent_ms = decode_time(&decoder);
        out->wants_reply = decode_byte(&decoder);
    } else if (envelope == 'w') {
        out->record_lsn = decode_big_endian(&decoder, 8);
        decode_bytes(&decoder, 8); /* The end of the log. */
        out->sent_ms = decode_time(&decoder);
        decode_payload(&decoder, arena, out);
    } else {
        return false;
    }
    return !decoder.failed && decoder.rest.length == 0;
}

void pgoutput_encode_status(uint64_t received, uint64_t flushed, int64_t now_ms, bool wants_reply,
                            char out[PGOUTPUT_STATUS_BYTES])
{
    const uint64_t fields[] = {received, flushed, flushed, (uint64_t)(now_ms - epoch_ms) * 1000};

    *out++ = 'r';
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        for (int shift = 56; shift >= 0; shift -= 8) {
            *out++ = (char)(fields[i] >> shift);
        }
    }
    *out = (char)wants_reply;
}
