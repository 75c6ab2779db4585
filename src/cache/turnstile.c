#include "cache/turnstile.h"

#include "base/clock.h"

void turnstile_init(struct turnstile *turnstile)
{
    pthread_mutex_init(&turnstile->lock, NULL);
    pthread_cond_init(&turnstile->work_arrived, NULL);
    pthread_cond_init(&turnstile->released, NULL);
}

void turnstile_enter(struct turnstile *turnstile)
{
    pthread_mutex_lock(&turnstile->lock);
    turnstile->callers_waiting++;
    while (turnstile->is_held) {
        pthread_cond_signal(&turnstile->work_arrived);
        pthread_cond_wait(&turnstile->released, &turnstile->lock);
    }
    turnstile->callers_waiting--;
    turnstile->is_held = true;
    pthread_mutex_unlock(&turnstile->lock);
}

void turnstile_leave(struct turnstile *turnstile)
{
    turnstile_end_turn(turnstile, true);
    pthread_cond_signal(&turnstile->work_arrived);
}

void turnstile_wake(struct turnstile *turnstile)
{
    pthread_mutex_lock(&turnstile->lock);
    turnstile->may_have_work = true;
    pthread_mutex_unlock(&turnstile->lock);
    pthread_cond_signal(&turnstile->work_arrived);
}

void turnstile_stop(struct turnstile *turnstile)
{
    turnstile->is_stopping = true;
    turnstile_wake(turnstile);
}

bool turnstile_begin_turn(struct turnstile *turnstile, int64_t deadline_ms)
{
    pthread_mutex_lock(&turnstile->lock);
    while (!turnstile->is_stopping) {
        bool is_free = !turnstile->is_held && !turnstile->callers_waiting;

        if (is_free && (turnstile->may_have_work || clock_steady_ms() >= deadline_ms)) {
            break;
        }
        if (is_free && deadline_ms != INT64_MAX) {
            clock_wait_until(&turnstile->work_arrived, &turnstile->lock, deadline_ms);
        } else {
            pthread_cond_wait(&turnstile->work_arrived, &turnstile->lock);
        }
    }
    bool has_turn = !turnstile->is_stopping;

    turnstile->is_held |= has_turn;
    turnstile->may_have_work = false;
    pthread_mutex_unlock(&turnstile->lock);
    return has_turn;
}

void turnstile_end_turn(struct turnstile *turnstile, bool may_have_work)
{
    pthread_mutex_lock(&turnstile->lock);
    turnstile->is_held = false;
    turnstile->may_have_work |= may_have_work;
    pthread_cond_signal(&turnstile->released);
    pthread_mutex_unlock(&turnstile->lock);
}

void turnstile_pause(struct turnstile *turnstile, int64_t deadline_ms)
{
    pthread_mutex_lock(&turnstile->lock);
    if (!turnstile->may_have_work && !turnstile->callers_waiting) {
        clock_wait_until(&turnstile->work_arrived, &turnstile->lock, deadline_ms);
    }
    turnstile->may_have_work = false;
    pthread_mutex_unlock(&turnstile->lock);
}
