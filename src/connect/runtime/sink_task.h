/* sink_task.h - reads a group's share of topics, puts it to a sink, and commits what is safe. */
#pragma once

#include "connect/runtime/task.h"

/* For task_spec.run. */
void sink_task_run(struct task *task);
/* The name of the connector's consumer group, in `arena`. */
const char *sink_task_group(const struct connector_config *config, struct arena *arena);
