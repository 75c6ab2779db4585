/*
 * bodies.h - reads the bodies of requests as Connect does.
 *
 * Each function gives a new value, or answers the request and gives NULL. Like Connect, it
 * answers 500 to a body that has the wrong shape.
 */
#pragma once

#include "http/request.h"

/* An object of strings and nulls. Numbers and booleans become their text. */
json_t *body_read_map(struct http_request *request);
/* {"name", "config", "initial_state"}, where "config" is such a map and the others may be null. */
json_t *body_read_creation(struct http_request *request);
/* An array of {"partition", "offset"}, each of them an object or null. */
json_t *body_read_offsets(struct http_request *request);
