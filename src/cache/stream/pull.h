/*
 * pull.h - runs a pull query on one snapshot of a table or view, a few rows at a time.
 *
 * Ownership: it lives in the arena, borrows the plan, and holds the snapshot until it is closed.
 * Threads: one at a time. It never waits for the engine.
 */
#pragma once

#include "cache/board.h"
#include "plan/ksql/stream_plan.h"

struct pull;

enum pull_step {
    PULL_ROW,
    PULL_PAUSED, /* The budget is spent. */
    PULL_ENDED,
    PULL_FAILED,
};

/* It takes the reading of its source. Fails with ERROR_UNAVAILABLE while that is backfilling. */
struct pull *pull_open(const struct pull_plan *plan, const struct reading *reading,
                       struct arena *arena, struct error *err);
/*
 * Gives a value for each of the plan's columns, which last until the next call. Each key that it
 * seeks and each row that it reads takes one from the budget.
 */
MUST_CHECK enum pull_step pull_next(struct pull *pull, size_t *budget, const struct value **row,
                                    struct error *err);
void pull_close(struct pull *pull);
