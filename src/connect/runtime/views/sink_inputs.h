/*
 * sink_inputs.h - which of the names in a sink's `topics` are views, and their readers.
 *
 * "view:NAME" is always a view. A bare name is read as a topic until a view has the name. It
 * then means the view for good, unless the topic has had a record. Each view goes to one task.
 *
 * Threads: the task's, except for sink_inputs_wake.
 */
#pragma once

#include "connect/runtime/task.h"
#include "connect/runtime/views/view_reader.h"
#include "log/consumer.h"

struct sink_inputs;

/*
 * Whether no name means a view, and each is a topic's already, so that the tasks can run where
 * there are no views. It then removes the ledgers of an earlier config. It waits for the log.
 */
bool sink_inputs_are_topics(struct worker *worker, const struct connector_config *config);

/* On failure it fails the task. */
struct sink_inputs *sink_inputs_open(struct task *task);
void sink_inputs_close(struct sink_inputs *inputs);

/* Looks for new views. True if the topics are now fewer. It may fail the task. */
bool sink_inputs_review(struct sink_inputs *inputs);
/* The names that are not views. They last until the next review. */
struct weir_list sink_inputs_topics(const struct sink_inputs *inputs);
/* This task's views. */
struct view_reader *const *sink_inputs_readers(const struct sink_inputs *inputs, size_t *count);

/* Sets the consumer whose poll a wake ends, or NULL. */
void sink_inputs_set_consumer(struct sink_inputs *inputs, struct consumer *consumer);
/* For a task with no consumer: waits for the time, or for a wake. */
void sink_inputs_wait(struct sink_inputs *inputs, int timeout_ms);
void sink_inputs_wake(void *inputs);
