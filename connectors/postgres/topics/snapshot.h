/*
 * snapshot.h - reads whole tables into their topics, as they were at an exact position.
 *
 * The stream goes up to that position first, and waits there. So a topic never goes back in
 * time, and a row that an interrupted snapshot sent gets its delete.
 *
 * A first snapshot gets its position from a temporary slot, which waits for every transaction that
 * is writing. A later one must not hold up the stream so. It takes a plain snapshot, and its place
 * in the stream is before the first transaction that this does not show.
 */
#pragma once

#include "postgres/topics/run.h"

struct pg_snapshot;

/* Sets `out` to NULL unless the run awaits one, or a table or a signal does. */
MUST_CHECK bool pg_snapshot_begin(struct pg_run *run, struct pg_snapshot **out, struct error *err);
/* No transaction that it reflects commits later. */
uint64_t pg_snapshot_position(const struct pg_snapshot *snapshot);
/* As pg_current_snapshot prints it, or NULL if the position is exact. */
const char *pg_snapshot_visibility(const struct pg_snapshot *snapshot);
/* Sends a batch of rows, or waits for some. */
MUST_CHECK bool pg_snapshot_step(struct pg_snapshot *snapshot, bool *is_done, struct error *err);
/* `snapshot` may be NULL. */
void pg_snapshot_close(struct pg_snapshot *snapshot);
