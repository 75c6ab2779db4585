/*
 * trail.h - how far a standby's copy of a bay is behind its owner's.
 *
 * The owner reports that it was current at some time, with some offset. Once the copy has reached
 * that offset, it was as current.
 *
 * A zeroed one is ready. Threads: the node's changes it, and any reads its first three fields.
 */
#pragma once

#include "cluster/census.h"
#include "log/log.h"

struct trail {
    _Atomic int64_t confirmed_ms; /* When it is last known to have held all that the owner had. */
    _Atomic int64_t tables_ms;    /* The owner's log_standing.tables_ms, as far as it holds here. */
    _Atomic int64_t offset_lag;   /* How many offsets of the changelog it is known to lack. */

    const struct log_standing *_Atomic standing; /* NULL until the bay's store is open. */
    struct stand awaited; /* The owner's earliest report that it has not caught up with. */
};

/* These two need its standing. The owner is another node. */
void trail_follow(struct trail *trail, const struct stand *owner);
struct stand trail_stand(const struct trail *trail);
