/*
 * logger.h - messages for the operator, on standard error, one line each.
 *
 * A message belongs to the logger of the folder that writes it. Loggers have dotted names,
 * and setting the level of a name sets it for all that begin with it.
 *
 * Threads: any.
 */
#pragma once

#include "base/error.h"

enum logger_level {
    LOGGER_ALL,
    LOGGER_TRACE,
    LOGGER_DEBUG,
    LOGGER_INFO,
    LOGGER_WARNING,
    LOGGER_ERROR,
    LOGGER_FATAL,
    LOGGER_OFF
};

enum {
    LOGGER_MOST_NAMES = 1000,
    LOGGER_LONGEST_NAME = 1000
};

#define logger_write(level, ...) logger_write_from(__FILE__, level, __VA_ARGS__)
#define logger_report(level, err) logger_report_from(__FILE__, level, err)

PRINTF_LIKE(3, 4)
void logger_write_from(const char *file, enum logger_level level, const char *format, ...);
void logger_report_from(const char *file, enum logger_level level, const struct error *err);

/* Makes each line an object: "time", "level", "logger", "message", and an error's "cause" and
 * "hint". */
void logger_use_json(bool is_json);
bool logger_uses_json(void);
/* Before any thread starts: has the function take each message, with its line breaks, instead. */
void logger_divert(void (*take)(enum logger_level level, const char *message));

struct logger {
    const char *name;
    _Atomic enum logger_level level;
    int64_t modified_ms; /* 0 if it never was. */
};

/* It is called in order of name, and must not log. */
typedef void logger_visitor(void *context, const struct logger *logger);

void logger_list(logger_visitor *visit, void *context);
/* Visits the loggers that changed. A new name becomes a logger, or fails past the limits. */
MUST_CHECK bool logger_set_level(const char *name, enum logger_level level, logger_visitor *visit,
                                 void *context);
