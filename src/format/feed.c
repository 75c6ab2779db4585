#include "format/feed.h"

enum field {
    TABLE = 1,
    NUMBER = 2,
    AS_OF = 4,
    DATA = 8,
    OLD_ROW = 16
};

static const unsigned fields_of[FEED_ENTRY_KIND_COUNT] = {
    [FEED_BEGIN] = NUMBER,
    [FEED_COMMIT] = AS_OF | DATA,
    [FEED_INSERT] = TABLE | DATA,
    [FEED_UPDATE] = TABLE | DATA | OLD_ROW,
    [FEED_DELETE] = TABLE | OLD_ROW,
    [FEED_TRUNCATE] = TABLE,
    [FEED_PROGRESS] = NUMBER | AS_OF | DATA,
    [FEED_LOAD_BEGIN] = TABLE | NUMBER | DATA,
    [FEED_LOAD_ROW] = TABLE | DATA,
    [FEED_LOAD_END] = TABLE | NUMBER,
    [FEED_TABLE_FAILED] = TABLE | DATA,
    [FEED_UPSERT] = TABLE | DATA,
    [FEED_ADJUST] = TABLE | NUMBER | DATA,
};

void feed_encode(const struct feed_entry *entry, struct buffer *out)
{
    unsigned fields = fields_of[entry->kind];

    buffer_append_byte(out, (uint8_t)entry->kind);
    if (fields & TABLE) {
        buffer_append_varint(out, entry->table);
    }
    if (fields & NUMBER) {
        buffer_append_varint(out, entry->number);
    }
    if (fields & AS_OF) {
        buffer_append_signed(out, entry->as_of_ms);
    }
    if (fields & DATA) {
        buffer_append_sized(out, entry->data);
    }
    if (fields & OLD_ROW) {
        buffer_append_sized(out, entry->old_row);
    }
}

void feed_decode(struct decoder *decoder, struct feed_entry *out)
{
    uint8_t kind = decode_byte(decoder);

    *out = (struct feed_entry){0};
    if (kind >= FEED_ENTRY_KIND_COUNT) {
        decoder->failed = true;
        return;
    }
    unsigned fields = fields_of[kind];

    out->kind = kind;
    if (fields & TABLE) {
        out->table = (uint32_t)decode_varint(decoder);
    }
    if (fields & NUMBER) {
        out->number = decode_varint(decoder);
    }
    if (fields & AS_OF) {
        out->as_of_ms = decode_signed(decoder);
    }
    if (fields & DATA) {
        out->data = decode_sized(decoder);
    }
    if (fields & OLD_ROW) {
        out->old_row = decode_sized(decoder);
    }
}
