/* view_stages.h - the sources that are materialized views. */
#pragma once

#include "cache/stream/stage.h"

/* Has a view_lookup_stage emit the view's row with the event's key, if there is one. */
void view_lookup_emit(struct stage *stage, const struct event *event);
