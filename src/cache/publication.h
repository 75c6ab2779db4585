/*
 * publication.h - the store as one epoch left it, and where each feed then stood.
 *
 * Ownership: counted references. Threads: any; it does not change.
 */
#pragma once

#include <stdatomic.h>

#include "cache/feed.h"

struct published_mark {
    uint32_t feed;
    struct slice position;
    int64_t as_of_ms;
    uint64_t ticket;
};

struct publication {
    _Atomic size_t references;
    struct store_snapshot *snapshot;
    struct row_cache *row_cache; /* Whose stamps count these epochs. NULL on a standby. */
    uint64_t epoch;
    size_t mark_count;
    struct published_mark marks[];
};

/* It has one reference, and is shared only once it has its snapshot. */
struct publication *publication_create(struct feed *const *feeds, size_t feed_count);
/* Call it just after the commit. */
void publication_seal(struct publication *publication, const struct epoch *epoch);
/* Both accept NULL. */
struct publication *publication_retain(struct publication *publication);
void publication_release(struct publication *publication);

/* The feed must have existed when it was made. */
const struct published_mark *publication_mark(const struct publication *publication, uint32_t feed);
