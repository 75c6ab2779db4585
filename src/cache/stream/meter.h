/*
 * meter.h - a persistent query's series of metrics. Runs of it under one name add up.
 *
 * A zeroed one is ready.
 * Threads: whoever has passed the site's turnstile.
 */
#pragma once

#include "base/metrics.h"

struct query;

enum {
    QUERY_COUNTER_COUNT = 4
};

struct query_meter {
    struct series *state;
    struct series *lag;
    struct series *counters[QUERY_COUNTER_COUNT];
    uint64_t counted[QUERY_COUNTER_COUNT];
    int64_t behind_since_ms;
};

/* After each epoch. It passes over a push query. */
void query_meter_update(struct query *query);
void query_meter_close(struct query_meter *meter);
