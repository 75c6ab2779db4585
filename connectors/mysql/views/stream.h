/* stream.h - follows the log for the captured tables, and connects again whenever it must. */
#pragma once

#include "mysql/views/context.h"

/* Returns true once the connector is stopped, or false if Weir cannot store changes. */
MUST_CHECK bool my_stream_run(struct my_context *context, struct error *err);
