/* workers.h - threads that run the jobs which may block. Threads: any. */
#pragma once

#include <stddef.h>

struct workers;

/* It is part of whatever it works on, which `run` may free. */
struct job {
    void (*run)(struct job *job);
    struct job *next;
};

/* Threads start as they are needed. */
struct workers *workers_create(size_t most_threads);
void workers_submit(struct workers *workers, struct job *job);
/* Nothing may be queued. */
void workers_destroy(struct workers *workers);
