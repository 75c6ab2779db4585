/*
 * readiness.h - what keeps this node from giving current answers.
 *
 * Threads: workers, because it may wait a few seconds for a broker.
 */
#pragma once

#include "api/api.h"

enum {
    /* For sources that read a database's log, which hear from it twice a second. */
    READINESS_USUAL_LAG_MS = 30 * 1000,
    READINESS_NO_BOUND = -1
};

/* A new array of {"kind", "name", "state"}. A bound on the lag holds for every source. */
json_t *readiness_problems(const struct api *api, int64_t max_lag_ms, struct arena *arena);
/* The answer may be a second old. */
bool readiness_has_broker(struct log *log);
