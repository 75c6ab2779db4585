/* views.h - the routes that list views and read their rows. */
#pragma once

#include "http/request.h"

http_handler v1_list_views;
http_handler v1_read_view;
/* In lookup.c. */
http_handler v1_look_up;
