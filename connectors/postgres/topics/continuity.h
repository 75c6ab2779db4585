/*
 * continuity.h - whether the slot continues what the topics have, and what to do if not.
 *
 * A gap is never passed over. It leads to a new snapshot if snapshot.mode allows one, and
 * otherwise to a failure that says how to go on.
 */
#pragma once

#include "postgres/topics/run.h"

/* By snapshot.mode */
bool pg_takes_snapshots(const struct pg_config *config);
bool pg_streams(const struct pg_config *config);

/*
 * Opens the links, and makes the publication and the slot if they are missing. The position's
 * `commit` is then where to stream from, or 0 if the snapshot that it awaits is to say.
 */
MUST_CHECK bool pg_continuity_establish(struct pg_run *run, struct error *err);
