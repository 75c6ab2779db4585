/*
 * buffer.h - bytes that grow at the end.
 *
 * A zeroed buffer is empty and ready. Appending may move `data`.
 */
#pragma once

#include <stdarg.h>

#include "base/compiler.h"
#include "base/slice.h"

struct buffer {
    char *data;
    size_t length;
    size_t capacity;
};

void buffer_free(struct buffer *buffer);
void buffer_grow(struct buffer *buffer, size_t extra);
/* Empties the buffer, and gives back its memory if something unusually large passed through. */
void buffer_reset(struct buffer *buffer);
/* The contents followed by a NUL that `length` does not count. */
const char *buffer_text(struct buffer *buffer);
PRINTF_LIKE(2, 3) void buffer_printf(struct buffer *buffer, const char *format, ...);
PRINTF_LIKE(2, 0) void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments);

/* Returns room for `extra` bytes at the end. The caller adds what it used to `length`. */
static inline char *buffer_reserve(struct buffer *buffer, size_t extra)
{
    if (!buffer->data || buffer->capacity - buffer->length < extra) {
        buffer_grow(buffer, extra);
    }
    return buffer->data + buffer->length;
}

static inline struct slice buffer_slice(const struct buffer *buffer)
{
    return (struct slice){buffer->data, buffer->length};
}

static inline void buffer_append(struct buffer *buffer, const void *data, size_t length)
{
    if (length) {
        memcpy(buffer_reserve(buffer, length), data, length);
        buffer->length += length;
    }
}

static inline void buffer_append_slice(struct buffer *buffer, struct slice bytes)
{
    buffer_append(buffer, bytes.data, bytes.length);
}

static inline void buffer_append_text(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

/* Replaces the contents with bytes from elsewhere. */
static inline void buffer_set(struct buffer *buffer, struct slice bytes)
{
    buffer->length = 0;
    buffer_append_slice(buffer, bytes);
}

static inline void buffer_append_byte(struct buffer *buffer, uint8_t byte)
{
    *buffer_reserve(buffer, 1) = (char)byte;
    buffer->length++;
}

static inline void buffer_append_big_endian(struct buffer *buffer, uint64_t number, size_t width)
{
    char *out = buffer_reserve(buffer, width);

    for (size_t i = 0; i < width; i++) {
        out[i] = (char)(number >> 8 * (width - 1 - i));
    }
    buffer->length += width;
}

/* Seven bits a byte, lowest first. */
static inline void buffer_append_varint(struct buffer *buffer, uint64_t number)
{
    char *out = buffer_reserve(buffer, 10);
    size_t length = 0;

    for (; number >= 0x80; number >>= 7) {
        out[length++] = (char)(number | 0x80);
    }
    out[length++] = (char)number;
    buffer->length += length;
}

/* A zigzag varint. */
static inline void buffer_append_signed(struct buffer *buffer, int64_t number)
{
    buffer_append_varint(buffer, (uint64_t)number << 1 ^ (uint64_t)(number >> 63));
}

/* A varint length, then the bytes. */
static inline void buffer_append_sized(struct buffer *buffer, struct slice bytes)
{
    buffer_append_varint(buffer, bytes.length);
    buffer_append_slice(buffer, bytes);
}
