/* failure.h - the errors of the file connectors. */
#pragma once

#include <stdarg.h>
#include <stdio.h>

#include "base/compiler.h"
#include "weir_connector.h"

/* Always false. `cause` may be NULL. */
PRINTF_LIKE(3, 4)
static inline bool file_fail(struct weir_error *err, const char *cause, const char *format, ...)
{
    va_list arguments;

    *err = (struct weir_error){0};
    va_start(arguments, format);
    vsnprintf(err->message, sizeof err->message, format, arguments);
    va_end(arguments);
    if (cause) {
        snprintf(err->cause, sizeof err->cause, "%s.", cause);
    }
    return false;
}
