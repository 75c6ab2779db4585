/* router.h - finding a request's handler. */
#pragma once

#include "http/server.h"

/* Runs the handler, or answers 404 or 405. */
void router_dispatch(const struct http_route *routes, const char *method,
                     struct http_request *request);
