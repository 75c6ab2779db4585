#include "base/buffer.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"

enum {
    FIRST_CAPACITY = 64,
    KEPT_CAPACITY = 1024 * 1024
};

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

void buffer_grow(struct buffer *buffer, size_t extra)
{
    size_t doubled = buffer->capacity ? buffer->capacity * 2 : FIRST_CAPACITY;
    size_t needed = buffer->length + extra;

    buffer->capacity = needed > doubled ? needed : doubled;
    buffer->data = memory_resize(buffer->data, buffer->capacity, 1);
}

void buffer_reset(struct buffer *buffer)
{
    if (buffer->capacity > KEPT_CAPACITY) {
        buffer_free(buffer);
    }
    buffer->length = 0;
}

const char *buffer_text(struct buffer *buffer)
{
    *buffer_reserve(buffer, 1) = '\0';
    return buffer->data;
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments)
{
    va_list measured;

    va_copy(measured, arguments);
    size_t length = (size_t)vsnprintf(NULL, 0, format, measured);
    va_end(measured);
    vsnprintf(buffer_reserve(buffer, length + 1), length + 1, format, arguments);
    buffer->length += length;
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(buffer, format, arguments);
    va_end(arguments);
}
