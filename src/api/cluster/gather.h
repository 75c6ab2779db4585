/*
 * gather.h - a reading of a table that is spread, which fetches rows from its shards as it is read.
 *
 * Rows come in key order, so pages and their cursors are the same on every node. The shards are
 * not read at one commit, and a long scan reads each at several.
 *
 * Ownership: releasing its reading closes it. Threads: one at a time. Reading it blocks.
 */
#pragma once

#include "api/cluster/shards.h"
#include "api/v1/parameters.h"

struct gather;

/* It takes the table, and does no I/O. `most_standby_lag` is as in fetch.h. */
struct gather *gather_open(const struct api *api, struct spread_table *table,
                           const struct freshness *freshness, int64_t most_standby_lag,
                           struct reading *out);

/* Says that no rows will be read but those of such keys. Each has a value for each key column. */
void gather_narrow(struct gather *gather, const struct value *key);
/* The same for a key with its window's start, if any. Each shard's are then fetched together. */
void gather_expect(struct gather *gather, const struct value *key);

/* Once it has been read. One shard's rows may have aged while it waited for another's. */
MUST_CHECK bool gather_check_lag(const struct gather *gather, struct error *err);
/* These two also serve for a request that has several. */
void gather_add_headers(const struct gather *gather, struct http_request *request);
void gather_fail(struct http_request *request, const struct error *err);
