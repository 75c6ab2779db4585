/*
 * currency.h - on Kafka, marks each table with the time that the survey gives it.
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
/* After a commit has been published. Returns whether a mark is now out of date. */
bool currency_review(struct site *site);
