/* router.h - finding a request's handler. */
#pragma once

#include "http/server.h"

/* NULL if no route fits. The methods of those that fit but for theirs are added to `allowed`. */
const struct http_route *router_find(const struct http_route *routes, struct http_request *request,
                                     const char **allowed);
void router_run(const struct http_route *route, struct http_request *request);
/* The handler of the HTTP_PIECES route for the path, or NULL. */
http_handler *router_find_piecewise(const struct http_route *routes, const char *path);
/* Runs the handler, or answers 404 or 405. */
void router_dispatch(const struct http_route *routes, struct http_request *request);
bool router_matches(const char *pattern, const struct http_request *request);
