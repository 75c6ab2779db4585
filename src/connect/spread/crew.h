/*
 * crew.h - runs the ordered tasks that fall in this node's slots. See orders.h.
 *
 * A task's slot is its connector's id plus its own, modulo the slots. So one connector's tasks are
 * in consecutive slots, and these are on different nodes where there are enough.
 *
 * Threads: one at a time, but for the reports.
 */
#pragma once

#include "connect/spread/link.h"
#include "connect/worker.h"

struct crew;

struct crew *crew_open(const struct worker_config *config, const struct cluster_link *link);
/* Stops its tasks, and waits for them. False if one is stuck, as from worker_close. */
bool crew_close(struct crew *crew);

struct crew_state {
    uint64_t busy_slots; /* Those in which it has a task, even one that is stopping. */
    bool is_changing;    /* Call it again soon. */
};

/* Starts, pauses and stops tasks to match the bulletin. It does not wait. */
struct crew_state crew_update(struct crew *crew, uint64_t slots);

/*
 * A new object, by token, of one task or of all for NULL. Each has the "status" and "condition",
 * whether it is to be "paused", and whether it has "settled".
 */
json_t *crew_report(struct crew *crew, const char *token);
