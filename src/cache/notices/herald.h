/*
 * herald.h - adds to each commit what its readers will see, for standbys. See format.h.
 *
 * Threads: whoever holds the epoch.
 */
#pragma once

#include "cache/feed.h"
#include "cache/notices/format.h"

struct herald;

struct notice {
    uint32_t id;
    const char *name;
    const struct view_spec *spec; /* NULL for a table. */
    struct feed *const *feeds;
    size_t feed_count;
    struct shape *shape; /* NULL if it has no plan. */
    bool is_at_rest;
    const struct error *error;
    int64_t row_count;
};

/* NULL on a log that can have no standby. The other calls accept that. */
struct herald *herald_open(struct epoch *epoch, enum notice_source source);
void herald_close(struct herald *herald);
/* Before a commit, add everything that has a name, and then finish. */
void herald_add(struct herald *herald, const struct notice *notice);
void herald_finish(struct herald *herald);
