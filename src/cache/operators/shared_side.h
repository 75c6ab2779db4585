/*
 * shared_side.h - a join's side that is a table, read from its mirror or from a shared index.
 *
 * Those take each change before the join does. So the side's rows are theirs, less
 * what the scan has yet to reach, with the changes that are still in queues undone.
 *
 * Threads: whoever holds the engine.
 */
#pragma once

#include "cache/operators/scan.h"

struct shared_side;

/* NULL if the side must keep its own rows. It depends on the plan alone. */
struct shared_side *shared_side_create(struct step *join, size_t side);
void shared_side_destroy(struct shared_side *side);

/* Call it when the join begins to run, and when it has taken a change of this side. */
void shared_side_invalidate(struct shared_side *side);

/* Begins with the rows that have the join's `keys`, from the one whose id is `from`. */
void shared_side_open(struct shared_side *side, const struct value *keys, struct slice from);
/*
 * The row lasts as long as the join's output does, and its id until the next call. Once that
 * output is full, the row may be NULL, and the id is then where to go on.
 */
bool shared_side_next(struct shared_side *side, const struct value **row, struct slice *id);
