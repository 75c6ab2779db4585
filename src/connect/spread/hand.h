/*
 * hand.h - a connector's hold on one of its tasks, which runs here or on any node of the cluster.
 *
 * One that is *spread* is known by a random token. Its connector changes the hand, and then posts
 * an order, which tells the task's node. The calls are those of task.h.
 *
 * Threads: as the connector's lock allows. A copy from hand_retain may wait without that.
 */
#pragma once

#include "connect/runtime/task.h"
#include "connect/spread/link.h"

enum {
    HAND_TOKEN_SIZE = 17
};

struct hand {
    struct task *task; /* NULL if it is spread. */
    struct worker *worker;
    uint32_t id;
    char token[HAND_TOKEN_SIZE];
    bool is_paused;
    bool is_stopping;
};

struct hand hand_start_here(const struct task_spec *spec);
/* With a token, it takes up a task that runs already. */
struct hand hand_start_spread(const struct task_spec *spec, const char *token);
struct hand hand_retain(const struct hand *hand);
void hand_release(struct hand *hand);

void hand_set_paused(struct hand *hand, bool is_paused);
void hand_request_stop(struct hand *hand);
void hand_await_state(const struct hand *hand, int64_t deadline_ms);
void hand_await_end(const struct hand *hand, int64_t deadline_ms);
json_t *hand_status(const struct hand *hand);
enum task_condition hand_condition(const struct hand *hand);
