/*
 * schedule.h - a stage's durable timers: ids that fall due in order of time, and then of id.
 *
 * Each is a key with no value: the stage's part, the time, and the id. An epoch's additions wait
 * in memory, and those that fall due within it never reach the store. An id that is added twice
 * for one time may come once or twice.
 */
#pragma once

#include "cache/stream/stage.h"

struct schedule {
    struct stage *stage;
    struct buffer prefix;
    struct arena arena;
    struct slice *heap; /* This epoch's keys, earliest first. */
    size_t count;
    size_t capacity;

    struct buffer first;             /* The earliest stored key, or empty if there is none. */
    struct store_iterator *iterator; /* If there is one, it has just given `first`. */
    int64_t due_ms;                  /* Of the earliest of all, or INT64_MAX. */
};

void schedule_open(struct schedule *schedule, struct stage *stage, uint8_t part);
void schedule_close(struct schedule *schedule);

void schedule_add(struct schedule *schedule, int64_t time_ms, struct slice id);
/* Removes the earliest if its time is no later than `until_ms`. Its id is in the stage's arena. */
bool schedule_take(struct schedule *schedule, int64_t until_ms, struct decoder *id);
/* At the end of each epoch. */
void schedule_flush(struct schedule *schedule);

/* Gives the query a backlog if something is due. */
static inline void schedule_check(const struct schedule *schedule, int64_t until_ms)
{
    schedule->stage->query->has_backlog |= schedule->due_ms <= until_ms;
}
