/* paced.h - a fixed offered rate. Time counts from when a request was due, not when it went. */
#pragma once

#include <sys/prctl.h>

#include "replication.h"

enum {
    NANOSECONDS = 1000000000
};

/* For this thread and those that it starts. By default a sleep may last 50 microseconds more. */
static inline void sleep_precisely(void)
{
    prctl(PR_SET_TIMERSLACK, 1);
}

static inline void sleep_until(double seconds)
{
    struct timespec until = {.tv_sec = (time_t)seconds};

    until.tv_nsec = (long)((seconds - (double)until.tv_sec) * NANOSECONDS);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}
