/*
 * fetch.h - gets an extract of one shard of a table, from this node or another.
 *
 * It goes to the owner, or to a standby if that is gone and the answer may be stale, and waits for
 * one of them until the request's time is up.
 *
 * Threads: a worker of HTTP_GATHER_POOL, since it blocks.
 */
#pragma once

#include "api/cluster/shards.h"
#include "api/v1/parameters.h"

struct fetch {
    const struct api *api;
    const char *table;
    uint32_t bay;
    struct freshness freshness; /* With no `after`. */
    int64_t most_standby_lag;   /* In offsets. Negative if no standby may answer. */
    struct slice request;
};

/* Replaces `out`. With local=true, a shard that is not here fails with ERROR_CONFLICT. */
MUST_CHECK bool fetch_extract(const struct fetch *fetch, struct buffer *out, struct error *err);
