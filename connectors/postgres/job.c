#include "postgres/job.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

static void finish(struct pg_job *job)
{
    job->done = true;
    pg_context_wake(job->context);
}

static void *run(void *argument)
{
    struct pg_job *job = argument;

    job->succeeded = job->work(job->argument, &job->error);
    finish(job);
    return NULL;
}

void pg_job_start(struct pg_job *job, struct pg_context *context,
                  bool (*work)(void *argument, struct error *err), void *argument)
{
    *job = (struct pg_job){.context = context, .work = work, .argument = argument};
    job->cancel_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

    int status = job->cancel_fd < 0 ? errno : pthread_create(&job->thread, NULL, run, job);

    job->has_thread = status == 0;
    if (!job->has_thread) {
        error_set(&job->error, ERROR_UNAVAILABLE, "could not start a thread");
        error_cause(&job->error, "%s.", strerror(status));
        finish(job);
    }
}

void pg_job_cancel(struct pg_job *job)
{
    eventfd_write(job->cancel_fd, 1);
}

void pg_job_collect(struct pg_job *job)
{
    if (job->has_thread) {
        pthread_join(job->thread, NULL);
    }
    close(job->cancel_fd);
}
