/*
 * browsers.h - keeps web pages from driving Weir with their visitor's reach.
 *
 * A page of another site gives itself away by Origin. One whose own name has been made to resolve
 * to Weir's address (DNS rebinding) gives itself away by Host.
 */
#pragma once

#include "api/access/settings.h"

/* Each sets ERROR_FORBIDDEN. `machine` is this machine's name. */
MUST_CHECK bool browsers_check_host(const struct access_settings *settings, const char *machine,
                                    const struct http_request *request, struct error *err);
/* For an origin that is allowed it adds the CORS headers, and answers a preflight. */
MUST_CHECK bool browsers_check_origin(const struct access_settings *settings,
                                      struct http_request *request, struct error *err);
