/* views.h - the routes that list views and read their rows. */
#pragma once

#include "api/api.h"

http_handler v1_list_views;
http_handler v1_read_view;
/* In lookup.c. */
http_handler v1_look_up;
/* Whether every lookup of the request is in a table that is spread. */
bool v1_looks_up_spread_tables(const struct api *api, struct http_request *request);
