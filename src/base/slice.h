/* slice.h - borrowed bytes, and reading the encodings that buffer.h writes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Not terminated by a NUL. `data` may be NULL when `length` is 0. */
struct slice {
    const char *data;
    size_t length;
};

/* The arguments for "%.*s". */
#define SLICE_ARGUMENTS(slice) (int)(slice).length, ((slice).data ? (slice).data : "")

static inline struct slice slice_of(const char *text)
{
    return (struct slice){text, strlen(text)};
}

static inline struct slice slice_from(struct slice bytes, size_t start)
{
    return start ? (struct slice){bytes.data + start, bytes.length - start} : bytes;
}

static inline int slice_compare(struct slice left, struct slice right)
{
    size_t shared = left.length < right.length ? left.length : right.length;
    int order = shared ? memcmp(left.data, right.data, shared) : 0;

    return order ? order : (left.length > right.length) - (left.length < right.length);
}

static inline bool slice_equal(struct slice left, struct slice right)
{
    return left.length == right.length && slice_compare(left, right) == 0;
}

static inline bool slice_starts_with(struct slice bytes, struct slice prefix)
{
    return bytes.length >= prefix.length &&
           slice_equal((struct slice){bytes.data, prefix.length}, prefix);
}

/*
 * Reads fields in order. Reading past the end gives zeros and sets `failed`,
 * so a decoder checks once, after its last field.
 */
struct decoder {
    struct slice rest;
    bool failed;
};

static inline struct slice decode_bytes(struct decoder *decoder, size_t length)
{
    if (length > decoder->rest.length) {
        decoder->failed = true;
        decoder->rest.length = 0;
        return (struct slice){"", 0};
    }
    struct slice bytes = {decoder->rest.data, length};

    decoder->rest = slice_from(decoder->rest, length);
    return bytes;
}

static inline uint8_t decode_byte(struct decoder *decoder)
{
    struct slice bytes = decode_bytes(decoder, 1);

    return bytes.length ? (uint8_t)bytes.data[0] : 0;
}

static inline uint64_t decode_big_endian(struct decoder *decoder, size_t width)
{
    struct slice bytes = decode_bytes(decoder, width);
    uint64_t number = 0;

    for (size_t i = 0; i < bytes.length; i++) {
        number = number << 8 | (uint8_t)bytes.data[i];
    }
    return number;
}

static inline uint64_t decode_varint(struct decoder *decoder)
{
    uint64_t number = 0;

    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = decode_byte(decoder);

        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            return number;
        }
    }
    decoder->failed = true;
    return 0;
}

static inline int64_t decode_signed(struct decoder *decoder)
{
    uint64_t zigzag = decode_varint(decoder);

    return (int64_t)(zigzag >> 1) ^ -(int64_t)(zigzag & 1);
}

static inline struct slice decode_sized(struct decoder *decoder)
{
    return decode_bytes(decoder, decode_varint(decoder));
}
