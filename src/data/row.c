/*
 * The storage format of a value is a tag byte, and what the tag calls for:
 *
 *   00       NULL
 *   01       unchanged
 *   02       float: its 64 bits, big-endian
 *   03       128 bytes or more: a varint length, then the bytes
 *   04       decimal with a scale of 32 or more: a varint scale, then as below
 *   08..0f   integer: its zigzag form in 1 to 8 bytes, big-endian
 *   10..2f   decimal with a scale of 0 to 31: the digits as a signed varint
 *   30..7f   the integers 0 to 79
 *   80..ff   0 to 127 bytes, which follow
 *
 * The shortest form is always the one written.
 */
#include "data/row.h"

#include <endian.h>

#include "data/numeric.h"

enum {
    TAG_NULL = 0x00,
    TAG_UNCHANGED = 0x01,
    TAG_FLOAT = 0x02,
    TAG_LONG_BYTES = 0x03,
    TAG_FINE_DECIMAL = 0x04,
    TAG_INTEGER = 0x08,
    TAG_DECIMAL = 0x10,
    TAG_SMALL_INTEGER = 0x30,
    TAG_SHORT_BYTES = 0x80,
    TAG_END = 0x100
};

static void encode_integer(int64_t integer, struct buffer *out)
{
    if (integer >= 0 && integer < TAG_SHORT_BYTES - TAG_SMALL_INTEGER) {
        buffer_append_byte(out, (uint8_t)(TAG_SMALL_INTEGER + integer));
        return;
    }
    uint64_t zigzag = (uint64_t)integer << 1 ^ (uint64_t)(integer >> 63);
    unsigned unused = (unsigned)__builtin_clzll(zigzag) / 8;
    uint64_t leading = htobe64(zigzag << 8 * unused);
    char *target = buffer_reserve(out, 1 + sizeof leading);

    target[0] = (char)(TAG_INTEGER + 7 - unused);
    memcpy(target + 1, &leading, sizeof leading);
    out->length += 1 + sizeof leading - unused;
}

static void encode_decimal(const struct value *value, struct buffer *out)
{
    if (value->scale < TAG_SMALL_INTEGER - TAG_DECIMAL) {
        buffer_append_byte(out, (uint8_t)(TAG_DECIMAL + value->scale));
    } else {
        buffer_append_byte(out, TAG_FINE_DECIMAL);
        buffer_append_varint(out, (uint64_t)value->scale);
    }
    buffer_append_signed(out, value->integer);
}

static void encode_bytes(struct slice bytes, struct buffer *out)
{
    if (bytes.length < TAG_END - TAG_SHORT_BYTES) {
        buffer_append_byte(out, (uint8_t)(TAG_SHORT_BYTES + bytes.length));
        buffer_append_slice(out, bytes);
    } else {
        buffer_append_byte(out, TAG_LONG_BYTES);
        buffer_append_sized(out, bytes);
    }
}

void value_encode(const struct value *value, struct buffer *out)
{
    switch (value->kind) {
    case VALUE_INTEGER:
        encode_integer(value->integer, out);
        break;
    case VALUE_FLOAT:
        buffer_append_byte(out, TAG_FLOAT);
        buffer_append_big_endian(out, (uint64_t)value->integer, sizeof value->real);
        break;
    case VALUE_DECIMAL:
        encode_decimal(value, out);
        break;
    case VALUE_BYTES:
        encode_bytes(value_slice(value), out);
        break;
    default:
        buffer_append_byte(out, value->kind == VALUE_UNCHANGED ? TAG_UNCHANGED : TAG_NULL);
    }
}

static struct value decode_decimal(struct decoder *decoder, uint64_t scale)
{
    int64_t digits = decode_signed(decoder);

    if (scale > NUMERIC_MAX_SCALE || digits == INT64_MIN) {
        decoder->failed = true;
        return (struct value){0};
    }
    return numeric_small(digits, (int)scale);
}

static struct value decode_rare(struct decoder *decoder, uint8_t tag)
{
    switch (tag) {
    case TAG_NULL:
        return (struct value){0};
    case TAG_UNCHANGED:
        return (struct value){.kind = VALUE_UNCHANGED};
    case TAG_FLOAT:
        return (struct value){.kind = VALUE_FLOAT,
                              .integer = (int64_t)decode_big_endian(decoder, sizeof(double))};
    case TAG_LONG_BYTES:
        return value_bytes(decode_sized(decoder));
    case TAG_FINE_DECIMAL:
        return decode_decimal(decoder, decode_varint(decoder));
    default:
        decoder->failed = true;
        return (struct value){0};
    }
}

void value_decode(struct decoder *decoder, struct value *out)
{
    uint8_t tag = decode_byte(decoder);

    if (tag >= TAG_SHORT_BYTES) {
        *out = value_bytes(decode_bytes(decoder, tag - TAG_SHORT_BYTES));
    } else if (tag >= TAG_SMALL_INTEGER) {
        *out = value_integer(tag - TAG_SMALL_INTEGER);
    } else if (tag >= TAG_DECIMAL) {
        *out = decode_decimal(decoder, tag - TAG_DECIMAL);
    } else if (tag >= TAG_INTEGER) {
        uint64_t zigzag = decode_big_endian(decoder, tag - TAG_INTEGER + 1);

        *out = value_integer((int64_t)(zigzag >> 1) ^ -(int64_t)(zigzag & 1));
    } else {
        *out = decode_rare(decoder, tag);
    }
}

void row_encode(const struct value *values, size_t count, struct buffer *out)
{
    for (size_t i = 0; i < count; i++) {
        value_encode(&values[i], out);
    }
}

bool row_decode(struct slice bytes, struct value *values, size_t count)
{
    struct decoder decoder = {.rest = bytes};

    for (size_t i = 0; i < count; i++) {
        value_decode(&decoder, &values[i]);
    }
    return !decoder.failed && decoder.rest.length == 0;
}

bool row_identical(const struct value *left, const struct value *right, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!value_identical(&left[i], &right[i])) {
            return false;
        }
    }
    return true;
}
