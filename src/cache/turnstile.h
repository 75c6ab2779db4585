/*
 * turnstile.h - shares what a thread works on with callers from other threads.
 *
 * Whoever has passed it owns all that it guards. Callers go first: the worker takes no new turn
 * while one waits.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct turnstile {
    pthread_mutex_t lock; /* Nothing is locked inside it. */
    pthread_cond_t work_arrived;
    pthread_cond_t released;
    bool is_held;
    bool may_have_work;
    _Atomic size_t callers_waiting;
    _Atomic bool is_stopping;
};

void turnstile_init(struct turnstile *turnstile);

void turnstile_enter(struct turnstile *turnstile);
/* The caller may have made work. */
void turnstile_leave(struct turnstile *turnstile);

/* These two may be called from any thread, at any time. */
void turnstile_wake(struct turnstile *turnstile);
void turnstile_stop(struct turnstile *turnstile);

/* For the worker. It waits until there may be work, or the deadline. False once it is stopping. */
bool turnstile_begin_turn(struct turnstile *turnstile, int64_t deadline_ms);
void turnstile_end_turn(struct turnstile *turnstile, bool may_have_work);
/* Waits, within a turn, until it is woken or someone wants to enter. */
void turnstile_pause(struct turnstile *turnstile, int64_t deadline_ms);
