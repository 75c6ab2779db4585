#include "http/router.h"

#include <microhttpd.h>

bool router_matches(const char *pattern, const struct http_request *request)
{
    size_t index = 0;

    for (const char *slash = pattern; slash[0] && slash[1]; index++) {
        struct slice part = {slash + 1, strcspn(slash + 1, "/")};

        if (slice_equal(part, slice_of("**"))) {
            return true;
        }
        if (index == request->segment_count ||
            !(slice_equal(part, slice_of("*")) ||
              slice_equal(part, slice_of(request->segments[index])))) {
            return false;
        }
        slash = part.data + part.length;
    }
    return index == request->segment_count;
}

const struct http_route *router_find(const struct http_route *routes, struct http_request *request,
                                     const char **allowed)
{
    const char *wanted = strcmp(request->method, "HEAD") == 0 ? "GET" : request->method;

    for (const struct http_route *route = routes; route->method; route++) {
        if (!router_matches(route->pattern, request) || strcmp(route->method, HTTP_PIECES) == 0) {
            continue;
        }
        if (strcmp(route->method, wanted) == 0 || strcmp(route->method, "*") == 0) {
            return route;
        }
        *allowed = *allowed ? arena_printf(&request->arena, "%s, %s", *allowed, route->method)
                            : route->method;
    }
    return NULL;
}

http_handler *router_find_piecewise(const struct http_route *routes, const char *path)
{
    for (const struct http_route *route = routes; route->method; route++) {
        if (route->method[0] == HTTP_PIECES[0] && strcmp(route->pattern, path) == 0) {
            return route->handler;
        }
    }
    return NULL;
}

void router_run(const struct http_route *route, struct http_request *request)
{
    if (route->blocks) {
        http_offload(request, HTTP_STATEMENT_POOL, route->handler);
    } else {
        route->handler(request);
    }
}

void router_dispatch(const struct http_route *routes, struct http_request *request)
{
    const char *allowed = NULL;
    const struct http_route *route = router_find(routes, request, &allowed);
    struct error err;

    if (route) {
        router_run(route, request);
        return;
    }
    if (!allowed) {
        error_set(&err, ERROR_NOT_FOUND, "no such route");
        http_fail(request, &err);
        return;
    }
    error_set(&err, ERROR_INVALID, "this route takes only %s", allowed);
    http_add_header(request, MHD_HTTP_HEADER_ALLOW, allowed);
    http_fail_with(request, MHD_HTTP_METHOD_NOT_ALLOWED, &err);
}
