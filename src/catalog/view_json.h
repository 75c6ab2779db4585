/* view_json.h - where a view stands, as both SHOW VIEWS and GET /v1/views give it. */
#pragma once

#include <jansson.h>

#include "cache/board.h"

/* A new object, or NULL if there is no such view. Threads: any. */
json_t *view_json_of_reading(const char *name, const struct reading *reading);
/* The same from the board, with any replacement. */
json_t *view_json_status(struct board *board, const char *name);
json_t *view_json_progress(const struct view_progress *progress);
