/*
 * currency.h - learns how current the tables are, on Kafka.
 *
 * A follower that seems to be at its end may be cut off, or may have been frozen. So twice a second
 * each lane *sounds* its topics: it asks the broker for their ends. A query that has reached those
 * is current as of the asking, or as of the queries that write those topics, if that is earlier.
 *
 * A table's mark is stored for standbys, and so must not change while nothing happens. Tables that
 * keep up are marked INT64_MAX, and share the time in the log's standing. None is older than that.
 *
 * Threads: whoever has passed the site's turnstile.
 */
#pragma once

#include "cache/stream/query.h"

/* Before a commit. */
void currency_mark(struct query *table);
/* After a commit has been published. It does I/O. Returns whether a mark is now out of date. */
bool currency_review(struct site *site);
