/* answers.h - what the routes of Connect's API share: their context, and Connect's errors. */
#pragma once

#include "api/api.h"
#include "catalog/roster.h"

static inline const struct api *api_of(const struct http_request *request)
{
    return request->context;
}

/* NULL if the request has none by that name. */
const char *connect_parameter(const struct http_request *request, const char *name);
/* As Java reads a boolean: anything but "true" is false. */
bool connect_flag(const struct http_request *request, const char *name, bool fallback);
/* Of /connectors/NAME/tasks/N. It answers the request if that is not a number. */
MUST_CHECK bool connect_read_task(struct http_request *request, int *task);

PRINTF_LIKE(3, 4)
void connect_fail(struct http_request *request, unsigned status, const char *format, ...);
/* Such as "HTTP 404 Not Found". */
void connect_fail_plainly(struct http_request *request, unsigned status);
/* With 404, 409 or 400 for the codes that mean those, and 500 for any other. */
void connect_fail_for(struct http_request *request, const struct error *err);
