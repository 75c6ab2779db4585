/* Picks a request's route, and refuses it as Connect's web framework would. */
#include <microhttpd.h>
#include <strings.h>

#include "api/connect/answers.h"
#include "api/connect/handlers.h"
#include "base/logger.h"
#include "base/text.h"
#include "http/router.h"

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
    const struct http_route *route = router_find(connect_routes, request, &allowed);
    http_handler *handler = route ? route->handler : NULL;
    bool takes_any_type = handler == connect_get_root || handler == connect_get_health ||
                          handler == connect_refuse_internal;

    logger_write(LOGGER_DEBUG, "%s %s", request->method, request->path);
    if (!route) {
        answer_without_route(request, allowed);
    } else if (!takes_any_type && !admits_json(request, MHD_HTTP_HEADER_CONTENT_TYPE)) {
        connect_fail_plainly(request, MHD_HTTP_UNSUPPORTED_MEDIA_TYPE);
    } else if (!admits_json(request, MHD_HTTP_HEADER_ACCEPT)) {
        connect_fail_plainly(request, MHD_HTTP_NOT_ACCEPTABLE);
    } else {
        router_run(route, request);
    }
}
