/* The routes about the server itself: its version, health and loggers. */
#include <microhttpd.h>
#include <strings.h>

#include "api/connect/answers.h"
#include "api/connect/bodies.h"
#include "api/connect/handlers.h"
#include "base/json.h"
#include "base/logger.h"
#include "base/version.h"

static const char *const level_names[] = {
    [LOGGER_ALL] = "ALL",     [LOGGER_TRACE] = "TRACE",  [LOGGER_DEBUG] = "DEBUG",
    [LOGGER_INFO] = "INFO",   [LOGGER_WARNING] = "WARN", [LOGGER_ERROR] = "ERROR",
    [LOGGER_FATAL] = "FATAL", [LOGGER_OFF] = "OFF",
};

void connect_get_root(struct http_request *request)
{
    http_answer(request, MHD_HTTP_OK,
                json_pack("{ss ss ss}", "version", VERSION_TEXT, "commit", "", "kafka_cluster_id",
                          log_cluster_id(api_of(request)->log)));
}

void connect_get_health(struct http_request *request)
{
    struct error err;

    if (engine_is_healthy(api_of(request)->engine, &err)) {
        http_answer(request, MHD_HTTP_OK,
                    json_pack("{ss ss}", "status", "healthy", "message",
                              "Worker has completed startup and is ready to handle requests."));
    } else {
        http_answer(request, MHD_HTTP_INTERNAL_SERVER_ERROR,
                    json_pack("{ss so}", "status", "unhealthy", "message", json_of_error(&err)));
    }
}

/* Only Java workers call these, on each other, and none has a key to sign for Weir. */
void connect_refuse_internal(struct http_request *request)
{
    connect_fail(request, MHD_HTTP_BAD_REQUEST, "Internal request missing required signature");
}

static json_t *describe_logger(const struct logger *logger)
{
    return json_pack("{ss so}", "level", level_names[logger->level], "last_modified",
                     logger->modified_ms ? json_integer(logger->modified_ms) : json_null());
}

static void add_logger(void *loggers, const struct logger *logger)
{
    json_object_set_new(loggers, logger->name, describe_logger(logger));
}

static void add_unless_off(void *loggers, const struct logger *logger)
{
    if (logger->level != LOGGER_OFF) {
        add_logger(loggers, logger);
    }
}

static void add_name(void *names, const struct logger *logger)
{
    json_array_append_new(names, json_string(logger->name));
}

static const char *logger_in(const struct http_request *request)
{
    return strcasecmp(request->segments[2], "root") == 0 ? "root" : request->segments[2];
}

void connect_list_loggers(struct http_request *request)
{
    json_t *loggers = json_object();

    logger_list(add_unless_off, loggers);
    http_answer(request, MHD_HTTP_OK, loggers);
}

void connect_get_logger(struct http_request *request)
{
    json_t *loggers = json_object();

    logger_list(add_logger, loggers);

    json_t *found = json_object_get(loggers, logger_in(request));

    if (found) {
        http_answer(request, MHD_HTTP_OK, json_incref(found));
    } else {
        connect_fail(request, MHD_HTTP_NOT_FOUND, "Logger %s not found.", logger_in(request));
    }
    json_decref(loggers);
}

static void set_level(struct http_request *request, enum logger_level level)
{
    const char *scope = connect_parameter(request, "scope");
    json_t *changed = json_array();

    if (!logger_set_level(logger_in(request), level, add_name, changed)) {
        connect_fail(request, MHD_HTTP_BAD_REQUEST,
                     "There may be %d loggers, with names of up to %d bytes.", LOGGER_MOST_NAMES,
                     LOGGER_LONGEST_NAME);
    } else if (scope && strcasecmp(scope, "cluster") == 0) {
        request->status = MHD_HTTP_NO_CONTENT;
    } else {
        http_answer(request, MHD_HTTP_OK, json_incref(changed));
    }
    json_decref(changed);
}

void connect_set_logger(struct http_request *request)
{
    json_t *body = body_read_map(request);

    if (!body) {
        return;
    }
    const char *name = json_string_value(json_object_get(body, "level"));
    enum logger_level level = LOGGER_ALL;

    while (name && level < COUNT_OF(level_names) && strcasecmp(name, level_names[level]) != 0) {
        level++;
    }
    if (!name) {
        connect_fail(request, MHD_HTTP_BAD_REQUEST,
                     "Desired 'level' parameter was not specified in request.");
    } else if (level == COUNT_OF(level_names)) {
        connect_fail(request, MHD_HTTP_NOT_FOUND, "invalid log level '%s'.", name);
    } else {
        set_level(request, level);
    }
    json_decref(body);
}
