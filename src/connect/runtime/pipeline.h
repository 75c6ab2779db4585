/*
 * pipeline.h - a task's converters, transforms and predicates, and their retries.
 *
 * Threads: the task's.
 */
#pragma once

#include "connect/runtime/faults.h"

struct pipeline;

/* On failure it fails the task. */
struct pipeline *pipeline_open(struct task *task);
void pipeline_close(struct pipeline *pipeline);

/* Transforms a source's record, and converts it. The result lasts until the next call. */
enum weir_verdict pipeline_encode(struct pipeline *pipeline, const struct weir_record *record,
                                  struct topic_record *out);
/* Converts a record for a sink, and transforms it. The result lasts for the batch. */
enum weir_verdict pipeline_decode(struct pipeline *pipeline, const struct topic_record *record,
                                  struct weir_record *out);
/* Transforms a record for a sink that needs no converter. */
enum weir_verdict pipeline_transform(struct pipeline *pipeline, struct weir_record *record);
/* What went wrong, after WEIR_FAIL. NULL if the task was told to stop during a retry. */
const struct fault *pipeline_fault(const struct pipeline *pipeline);
