#include "base/error.h"

#include <stdio.h>

#include "base/secrets.h"
#include "base/text.h"

static void store_text(char *target, struct slice text)
{
    struct slice kept = text_truncate(text, ERROR_TEXT_SIZE - 1);

    snprintf(target, ERROR_TEXT_SIZE, "%.*s", SLICE_ARGUMENTS(kept));
}

/* Formats apart from the target, because an argument may point into it. */
PRINTF_LIKE(2, 0) static void format_text(char *target, const char *format, va_list arguments)
{
    char text[ERROR_TEXT_SIZE + 1];

    vsnprintf(text, sizeof text, format, arguments);
    store_text(target, slice_of(text));
}

void error_set(struct error *err, enum error_code code, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    format_text(err->message, format, arguments);
    va_end(arguments);
    err->code = code;
    err->line = 0;
    err->column = 0;
    err->cause[0] = '\0';
    err->hint[0] = '\0';
}

void error_cause(struct error *err, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    format_text(err->cause, format, arguments);
    va_end(arguments);
}

void error_hint(struct error *err, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    format_text(err->hint, format, arguments);
    va_end(arguments);
}

void error_context(struct error *err, const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    buffer_printf(&text, ": %s", err->message);
    store_text(err->message, buffer_slice(&text));
    buffer_free(&text);
}

void error_format(const struct error *err, struct buffer *out)
{
    if (err->line) {
        buffer_printf(out, "line %d, column %d: ", err->line, err->column);
    }
    size_t start = out->length;

    buffer_append_text(out, err->message);
    if (err->cause[0]) {
        buffer_printf(out, "\nCAUSE: %s", err->cause);
    }
    if (err->hint[0]) {
        buffer_printf(out, "\nHINT:  %s", err->hint);
    }
    secrets_conceal(out, start);
}

void error_encode(const struct error *err, struct buffer *out)
{
    buffer_append_byte(out, (uint8_t)err->code);
    buffer_append_sized(out, slice_of(err->message));
    buffer_append_sized(out, slice_of(err->cause));
    buffer_append_sized(out, slice_of(err->hint));
}

void error_decode(struct decoder *decoder, struct error *err)
{
    err->code = (enum error_code)decode_byte(decoder);
    err->line = 0;
    err->column = 0;
    store_text(err->message, decode_sized(decoder));
    store_text(err->cause, decode_sized(decoder));
    store_text(err->hint, decode_sized(decoder));
}
