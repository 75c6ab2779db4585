/*
 * desks.h - the parts of an epoch at which several threads work at once.
 *
 * With one thread there are none, and queries work in the epoch itself. With more, each query has
 * a desk: an epoch with its own cache, changes and output, which the whole one commits. Mirrors and
 * shared indexes stay with the whole epoch, and desks only read them. They also share its batch, so
 * nothing may write to that while they work.
 *
 * Threads: whoever holds the whole epoch.
 */
#pragma once

#include "cache/epoch.h"

enum {
    MOST_DESKS = 64
};

/* Before the epoch has any query. The threads take the name. */
void desks_open(struct epoch *epoch, size_t thread_count, const char *name);
void desks_close(struct epoch *epoch);

/* Where a new query is to work: `wanted` if that is not NULL, or else the least used desk. */
struct epoch *desks_take(struct epoch *epoch, struct epoch *wanted);
void desks_leave(struct epoch *desk);

/* Gives them the whole epoch's number and start, and their shares of its memory. */
void desks_align(struct epoch *epoch);
/* Does the work at each desk that has some, all at once. `has_work` may be NULL, for all in use. */
void desks_work(struct epoch *epoch, bool (*has_work)(const struct epoch *desk),
                void (*work)(struct epoch *desk, void *context), void *context);

/* Moves their changes, records and failures to the whole epoch, before its own are flushed. */
void desks_hand_in(struct epoch *epoch);
/* After the commit. */
void desks_clear(struct epoch *epoch);
