/*
 * logger.h - messages for the operator, on standard error, one line each.
 *
 * Threads: any.
 */
#pragma once

#include "base/error.h"

enum logger_level {
    LOGGER_INFO,
    LOGGER_WARNING,
    LOGGER_ERROR
};

PRINTF_LIKE(2, 3) void logger_write(enum logger_level level, const char *format, ...);
void logger_report(enum logger_level level, const struct error *err);
