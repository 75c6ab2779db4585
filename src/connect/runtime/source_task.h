/* source_task.h - polls a source, and sends its records and then its offsets. */
#pragma once

#include "connect/runtime/task.h"

/* For task_spec.run. */
void source_task_run(struct task *task);
