/*
 * faults.h - what becomes of a record that fails: the log, the dead-letter topic, and
 * errors.tolerance. None is skipped without a word in the log.
 *
 * Threads: the task's.
 */
#pragma once

#include "connect/runtime/task.h"

struct faults;

struct fault {
    const char *stage; /* As Connect names it, such as "VALUE_CONVERTER". */
    const char *class_name;
    struct weir_error error;
};

/* It creates the dead-letter topic. NULL if the task is ending. */
struct faults *faults_open(struct task *task);
void faults_close(struct faults *faults);

/* These return whether the task goes on without the record. If not, they have failed it. */
bool faults_in_source(struct faults *faults, const struct fault *fault, const char *topic,
                      const struct weir_record *record);
bool faults_in_sink(struct faults *faults, const struct fault *fault,
                    const struct topic_record *record);
/* Makes the dead letters safe. Call it before offsets pass them. False if the task is ending. */
bool faults_flush(struct faults *faults);
