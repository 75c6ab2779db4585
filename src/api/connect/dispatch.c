/* Picks a request's route, and refuses it as Connect's web framework would. */
#include <microhttpd.h>
#include <strings.h>

#include "api/connect/answers.h"
#include "api/connect/handlers.h"
#include "base/logger.h"
#include "base/text.h"
#include "http/router.h"

static const struct http_route quick_routes[] = {
    {"GET", "/", connect_get_root},
    {"GET", "/health", connect_get_health},
    {"GET", "/connectors", connect_list},
    {"GET", "/connectors/*", connect_get_info},
    {"GET", "/connectors/*/config", connect_get_config},
    {"GET", "/connectors/*/status", connect_get_status},
    {"GET", "/connectors/*/tasks", connect_get_tasks},
    {"POST", "/connectors/*/tasks", connect_refuse_internal},
    {"PUT", "/connectors/*/fence", connect_refuse_internal},
    {"GET", "/connectors/*/tasks/*/status", connect_get_task_status},
    {"GET", "/connectors/*/topics", connect_get_topics},
    {"GET", "/connector-plugins", connect_list_plugins},
    {"GET", "/connector-plugins/*/config", connect_get_plugin_config},
    {"GET", "/admin/loggers", connect_list_loggers},
    {"GET", "/admin/loggers/*", connect_get_logger},
    {"PUT", "/admin/loggers/*", connect_set_logger},
    {0},
};

/* These may wait for a file, the log, a database or a task, so a worker runs them. */
static const struct http_route blocking_routes[] = {
    {"POST", "/connectors", connect_create},
    {"DELETE", "/connectors/*", connect_delete},
    {"PUT", "/connectors/*/config", connect_put_config},
    {"PATCH", "/connectors/*/config", connect_patch_config},
    {"PUT", "/connectors/*/pause", connect_pause},
    {"PUT", "/connectors/*/resume", connect_resume},
    {"PUT", "/connectors/*/stop", connect_stop},
    {"POST", "/connectors/*/restart", connect_restart},
    {"POST", "/connectors/*/tasks/*/restart", connect_restart_task},
    {"PUT", "/connectors/*/topics/reset", connect_reset_topics},
    {"GET", "/connectors/*/offsets", connect_get_offsets},
    {"PATCH", "/connectors/*/offsets", connect_alter_offsets},
    {"DELETE", "/connectors/*/offsets", connect_reset_offsets},
    {"PUT", "/connector-plugins/*/config/validate", connect_validate},
    {0},
};

/* Whether a header's list of media types is absent, or has one that covers JSON. */
static bool admits_json(struct http_request *request, const char *header)
{
    static const char *const types[] = {"application/json", "application/*", "*/*", "*"};
    const char *list = http_header(request, header);

    if (!list || !list[0]) {
        return true;
    }
    for (char *rest = arena_string(&request->arena, list); rest;) {
        const char *item = strsep(&rest, ",");
        const char *type =
            arena_text(&request->arena, text_trim((struct slice){item, strcspn(item, ";")}));

        for (size_t i = 0; i < COUNT_OF(types); i++) {
            if (strcasecmp(type, types[i]) == 0) {
                return true;
            }
        }
    }
    return false;
}

static void answer_without_route(struct http_request *request, const char *allowed)
{
    if (!allowed) {
        connect_fail_plainly(request, MHD_HTTP_NOT_FOUND);
        return;
    }
    allowed = arena_printf(&request->arena, "%s%s, OPTIONS", strstr(allowed, "GET") ? "HEAD, " : "",
                           allowed);
    http_add_header(request, MHD_HTTP_HEADER_ALLOW, allowed);
    if (strcmp(request->method, "OPTIONS") == 0) {
        request->status = MHD_HTTP_OK;
        request->content_type = "text/plain";
        buffer_append_text(&request->answer, allowed);
    } else {
        connect_fail_plainly(request, MHD_HTTP_METHOD_NOT_ALLOWED);
    }
}

void connect_dispatch(struct http_request *request)
{
    const char *allowed = NULL;
    http_handler *quick = router_find(quick_routes, request, &allowed);
    http_handler *blocking = router_find(blocking_routes, request, &allowed);
    bool takes_any_type = quick == connect_get_root || quick == connect_get_health ||
                          quick == connect_refuse_internal;

    logger_write(LOGGER_DEBUG, "%s %s", request->method, request->path);
    if (!quick && !blocking) {
        answer_without_route(request, allowed);
    } else if (!takes_any_type && !admits_json(request, MHD_HTTP_HEADER_CONTENT_TYPE)) {
        connect_fail_plainly(request, MHD_HTTP_UNSUPPORTED_MEDIA_TYPE);
    } else if (!admits_json(request, MHD_HTTP_HEADER_ACCEPT)) {
        connect_fail_plainly(request, MHD_HTTP_NOT_ACCEPTABLE);
    } else if (quick) {
        quick(request);
    } else {
        http_offload(request, HTTP_STATEMENT_POOL, blocking);
    }
}
