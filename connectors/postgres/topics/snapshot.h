/*
 * snapshot.h - reads whole tables into their topics, as they were at an exact position.
 *
 * The stream goes up to that position first, and waits there. So a topic never goes back in
 * time, and a row that an interrupted snapshot sent gets its delete.
 */
#pragma once

#include "postgres/topics/run.h"

struct pg_snapshot;

/* Sets `out` to NULL unless the run awaits one, or a table or a signal does. */
MUST_CHECK bool pg_snapshot_begin(struct pg_run *run, struct pg_snapshot **out, struct error *err);
uint64_t pg_snapshot_position(const struct pg_snapshot *snapshot);
/* Sends a batch of rows, or waits for some. */
MUST_CHECK bool pg_snapshot_step(struct pg_snapshot *snapshot, bool *is_done, struct error *err);
/* `snapshot` may be NULL. */
void pg_snapshot_close(struct pg_snapshot *snapshot);
