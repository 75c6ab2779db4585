#include "base/logger.h"

#include <ctype.h>
#include <stdio.h>
#include <time.h>

#include "base/clock.h"

static const char *const level_names[] = {
    [LOGGER_INFO] = "INFO",
    [LOGGER_WARNING] = "WARNING",
    [LOGGER_ERROR] = "ERROR",
};

static void append_time(struct buffer *line)
{
    int64_t now_ms = clock_wall_ms();
    time_t seconds = now_ms / 1000;
    struct tm parts;
    char text[32];

    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &parts));
    buffer_printf(line, "%s.%03dZ", text, (int)(now_ms % 1000));
}

void logger_write(enum logger_level level, const char *format, ...)
{
    struct buffer line = {0};
    va_list arguments;

    append_time(&line);
    buffer_printf(&line, " %s ", level_names[level]);
    va_start(arguments, format);
    buffer_vprintf(&line, format, arguments);
    va_end(arguments);

    /* A user's text must not forge a line or drive the terminal. */
    for (size_t i = 0; i < line.length; i++) {
        if (iscntrl((uint8_t)line.data[i])) {
            line.data[i] = ' ';
        }
    }
    buffer_append_byte(&line, '\n');
    fwrite(line.data, 1, line.length, stderr);
    buffer_free(&line);
}

void logger_report(enum logger_level level, const struct error *err)
{
    struct buffer text = {0};

    error_format(err, &text);
    logger_write(level, "%s", buffer_text(&text));
    buffer_free(&text);
}
