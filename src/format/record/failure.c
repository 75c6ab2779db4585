#include "format/record/failure.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

void failure_set(struct weir_error *err, const char *exception, const char *format, ...)
{
    char text[WEIR_ERROR_TEXT_SIZE + 1];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    struct slice message = text_truncate(slice_of(text), sizeof err->message - 1);

    memcpy(err->message, message.data, message.length);
    err->message[message.length] = '\0';
    err->cause[0] = '\0';
    err->hint[0] = '\0';
    err->retriable = false;
    err->exception = exception;
}
