/* stream.h - the log's rows and statements as events. */
#pragma once

#include "mysql/topics/state.h"

/*
 * ERROR_NOT_FOUND from either says that only a new snapshot could go on without a gap: the
 * log has lost the place, or does not say what happened.
 */

/* Starts the reader at its point, after learning the layouts if the stage says so. */
MUST_CHECK bool my_stream_start(struct my_task *task, struct error *err);
/* Sends a batch. `is_idle` says that there was nothing to read. */
MUST_CHECK bool my_stream_step(struct my_task *task, bool *is_idle, struct error *err);
