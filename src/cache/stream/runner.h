/*
 * runner.h - the epochs of stream queries.
 *
 * Threads: whoever has passed the site's turnstile, unless it says otherwise.
 */
#pragma once

#include "cache/notices/herald.h"
#include "cache/stream/barrier.h"

struct runner {
    struct site site;
    struct barrier barrier;
    struct herald *herald; /* NULL until every stored query has been added. */
    int64_t deadline_ms;   /* Of the next epoch, if nothing wakes it. */
    int64_t inspection_ms;
    _Atomic bool is_interrupted;
    _Atomic bool has_failed;
    struct error failure; /* It is set before the flag, and never again. */
};

/* Returns whether there may be more to do at once. */
bool runner_run_epoch(struct runner *runner);
/* Commits what the queries hold. Returns whether they wrote records. */
bool runner_commit(struct runner *runner);
void runner_publish(struct runner *runner);
