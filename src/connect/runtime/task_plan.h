/* task_plan.h - which tasks a connector's config calls for. */
#pragma once

#include "connect/runtime/task.h"

/* A zeroed plan has none. */
struct task_plan {
    size_t count;
    void (*run)(struct task *task); /* NULL for a connector that only captures tables. */
    bool can_spread;                /* Over a cluster's nodes. */
    json_t *task_config;            /* As Connect's API shows it. */
    json_t *failure;                /* A string, if the config cannot be read. */
};

struct task_plan task_plan_make(struct worker *worker, json_t *config);
void task_plan_free(struct task_plan *plan);

/* "source", "sink" or "unknown". It does no I/O. */
const char *task_plan_type(const struct worker_config *settings, json_t *config);
