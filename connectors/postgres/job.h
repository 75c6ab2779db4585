/*
 * job.h - work that may wait for the database, on a thread of its own.
 *
 * Threads: the thread of `run` starts, cancels and collects a job. It may read what the
 * work wrote once the job is collected.
 */
#pragma once

#include "postgres/context.h"

struct pg_job {
    struct pg_context *context;
    bool (*work)(void *argument, struct error *err);
    void *argument;
    int cancel_fd; /* The interrupt for the work's links. */
    pthread_t thread;
    bool has_thread;
    atomic_bool done;
    bool succeeded;
    struct error error;
};

/* Wakes the context when the work ends. A job that cannot start ends at once, as a failure. */
void pg_job_start(struct pg_job *job, struct pg_context *context,
                  bool (*work)(void *argument, struct error *err), void *argument);
void pg_job_cancel(struct pg_job *job);
/* Waits for the work to end, and releases the thread. Call it once. */
void pg_job_collect(struct pg_job *job);
