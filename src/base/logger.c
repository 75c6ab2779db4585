#include "base/logger.h"

#include <ctype.h>
#include <stdio.h>
#include <time.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/secrets.h"

#define ROOT "root"

static const char *const level_names[] = {
    [LOGGER_TRACE] = "TRACE",     [LOGGER_DEBUG] = "DEBUG", [LOGGER_INFO] = "INFO",
    [LOGGER_WARNING] = "WARNING", [LOGGER_ERROR] = "ERROR", [LOGGER_FATAL] = "FATAL",
};

/* Parts that stand in for Kafka's have Kafka's names, so that scripts for Connect reach them. */
static struct {
    const char *folders[2];
    struct logger logger;
} parts[] = {
    {{"src/log/"}, {"org.apache.kafka.clients", LOGGER_INFO, 0}},
    {{"src/connect/", "connectors/"}, {"org.apache.kafka.connect.runtime", LOGGER_INFO, 0}},
    {{"src/http/", "src/api/"}, {"org.apache.kafka.connect.runtime.rest", LOGGER_INFO, 0}},
    {{NULL}, {ROOT, LOGGER_INFO, 0}},
    {{"src/cache/"}, {"weir.cache", LOGGER_INFO, 0}},
    {{"src/catalog/"}, {"weir.catalog", LOGGER_INFO, 0}},
    {{"src/store/"}, {"weir.store", LOGGER_INFO, 0}},
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct logger *loggers[LOGGER_MOST_NAMES]; /* Those of the parts, and any that was named. */
static size_t logger_count;
static _Atomic bool writes_json;
static void (*diversion)(enum logger_level level, const char *message);

static const struct logger *logger_of(const char *file)
{
    size_t root = 0;

    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        const char *const *folders = parts[i].folders;

        root = folders[0] ? root : i;
        for (size_t j = 0; j < COUNT_OF(parts[i].folders) && folders[j]; j++) {
            if (slice_starts_with(slice_of(file), slice_of(folders[j]))) {
                return &parts[i].logger;
            }
        }
    }
    return &parts[root].logger;
}

static void lock_loggers(void)
{
    pthread_mutex_lock(&lock);
    for (; logger_count < COUNT_OF(parts); logger_count++) {
        loggers[logger_count] = &parts[logger_count].logger;
    }
}

void logger_list(logger_visitor *visit, void *context)
{
    lock_loggers();
    for (size_t i = 0; i < logger_count; i++) {
        visit(context, loggers[i]);
    }
    pthread_mutex_unlock(&lock);
}

static bool ensure_logger(const char *name)
{
    size_t place = 0;

    while (place < logger_count && strcmp(loggers[place]->name, name) < 0) {
        place++;
    }
    if (place < logger_count && strcmp(loggers[place]->name, name) == 0) {
        return true;
    }
    if (logger_count == LOGGER_MOST_NAMES || strlen(name) > LOGGER_LONGEST_NAME) {
        return false;
    }
    for (size_t i = logger_count++; i > place; i--) {
        loggers[i] = loggers[i - 1];
    }
    loggers[place] = memory_alloc(1, sizeof(struct logger));
    loggers[place]->name = memory_string(name);
    return true;
}

bool logger_set_level(const char *name, enum logger_level level, logger_visitor *visit,
                      void *context)
{
    struct slice prefix = slice_of(strcmp(name, ROOT) == 0 ? "" : name);

    lock_loggers();

    size_t old_count = logger_count;
    bool exists = ensure_logger(name);

    for (size_t i = 0; exists && i < logger_count; i++) {
        struct logger *logger = loggers[i];
        bool is_new = logger_count > old_count && strcmp(logger->name, name) == 0;

        if (slice_starts_with(slice_of(logger->name), prefix) &&
            (is_new || logger->level != level)) {
            logger->level = level;
            logger->modified_ms = clock_wall_ms();
            visit(context, logger);
        }
    }
    pthread_mutex_unlock(&lock);
    return exists;
}

static void append_time(struct buffer *line)
{
    int64_t now_ms = clock_wall_ms();
    time_t seconds = now_ms / 1000;
    struct tm fields;
    char text[32];

    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &fields));
    buffer_printf(line, "%s.%03dZ", text, (int)(now_ms % 1000));
}

void logger_use_json(bool is_json)
{
    writes_json = is_json && !diversion;
}

void logger_divert(void (*take)(enum logger_level level, const char *message))
{
    diversion = take;
}

bool logger_uses_json(void)
{
    return writes_json;
}

static void add_field(json_t *object, const char *name, const char *given)
{
    struct buffer text = {0};

    if (*given) {
        buffer_append_text(&text, given);
        secrets_conceal(&text, 0);
        json_object_set_new(object, name, json_of_text(buffer_slice(&text)));
    }
    buffer_free(&text);
}

/* `err` may be NULL. */
static void format_json(const struct logger *logger, enum logger_level level, const char *message,
                        const struct error *err, struct buffer *line)
{
    append_time(line);
    json_t *object = json_pack("{ss ss ss}", "time", buffer_text(line), "level", level_names[level],
                               "logger", logger->name);

    add_field(object, "message", message);
    add_field(object, "cause", err ? err->cause : "");
    add_field(object, "hint", err ? err->hint : "");
    line->length = 0;
    json_append(object, line);
    json_decref(object);
}

static void format_text(enum logger_level level, const char *message, struct buffer *line)
{
    append_time(line);
    buffer_printf(line, " %s ", level_names[level]);

    size_t start = line->length;

    buffer_append_text(line, message);
    secrets_conceal(line, start);
}

static void write_line(const struct logger *logger, enum logger_level level, const char *message,
                       const struct error *err)
{
    struct buffer line = {0};

    if (diversion) {
        buffer_append_text(&line, message);
        secrets_conceal(&line, 0);
        diversion(level, buffer_text(&line));
        buffer_free(&line);
        return;
    }
    if (writes_json) {
        format_json(logger, level, message, err, &line);
    } else {
        format_text(level, message, &line);
    }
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

void logger_write_from(const char *file, enum logger_level level, const char *format, ...)
{
    const struct logger *logger = logger_of(file);
    struct buffer message = {0};
    va_list arguments;

    if (level < logger->level) {
        return;
    }
    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    write_line(logger, level, buffer_text(&message), NULL);
    buffer_free(&message);
}

void logger_report_from(const char *file, enum logger_level level, const struct error *err)
{
    const struct logger *logger = logger_of(file);
    struct error shown = *err;
    struct buffer message = {0};

    if (level < logger->level) {
        return;
    }
    if (writes_json) {
        shown.cause[0] = '\0';
        shown.hint[0] = '\0';
    }
    error_format(&shown, &message);
    write_line(logger, level, buffer_text(&message), err);
    buffer_free(&message);
}
