/* snapshot.h - the rows that tables already have, read while the stream waits. */
#pragma once

#include "mysql/topics/state.h"

/*
 * Starts the first one: it sets the reader's point, learns and announces the layouts, and
 * chooses the tables by snapshot.mode.
 */
MUST_CHECK bool my_snapshot_start(struct my_task *task, struct error *err);
/* Starts the blocking one that signals ask for, if they do. The stream keeps its place. */
MUST_CHECK bool my_snapshot_start_signalled(struct my_task *task, struct error *err);
/* Sends a batch. After the last, the task has no snapshot. */
MUST_CHECK bool my_snapshot_step(struct my_task *task, struct error *err);
/* Gives up the task's snapshot, if it has one. */
void my_snapshot_free(struct my_task *task);
