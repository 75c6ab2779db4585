/*
 * parts.h - what the connector's files share.
 *
 * The calls change the *wish*, and the supervisor makes the tasks match it. Its thread runs
 * only while they differ. Only the supervisor changes the plan and the slots, under the lock.
 *
 * A source with both records and a feed runs its capture as a *companion*: a last task that
 * Connect's API does not list. It restarts with task 0, whose status shows its failures.
 */
#pragma once

#include "connect/connector.h"
#include "connect/runtime/task_plan.h"
#include "connect/runtime/used_topics.h"
#include "connect/spread/hand.h"

struct wish {
    json_t *config; /* Never changed in place. */
    enum connector_target target;
    bool is_started;
    bool is_ending;
    bool rereads_config;
    bool replaces_tasks;
};

struct slot {
    struct hand hand;
    bool is_restarting;
};

struct connector {
    struct worker *worker;
    atomic_int holders;
    uint32_t id;
    char *name;
    struct capture *capture;
    struct used_topics *used_topics;
    pthread_mutex_t offsets_lock; /* No task starts while a user changes the offsets. */

    pthread_mutex_t lock; /* Guards the rest. */
    pthread_cond_t settled;
    struct wish wish;
    uint64_t wish_count;
    uint64_t granted_count;
    bool is_supervised;

    const char *type;
    const char *state;
    bool has_tasks; /* False from a stop until it is resumed. */
    struct task_plan plan;
    struct slot *slots;
    size_t slot_count;
    bool has_companion;
    bool has_posted; /* The supervisor's own. */
};

static inline const struct worker_config *connector_settings(const struct connector *connector)
{
    return worker_config_of(connector->worker);
}

/* The caller holds the lock. */
static inline size_t connector_listed_count(const struct connector *connector)
{
    return connector->slot_count - connector->has_companion;
}

/* Takes the lock. Change the wish, and then call wish_end. */
struct wish *wish_begin(struct connector *connector);
/* Has the supervisor grant the wish, and gives up the lock. */
void wish_end(struct connector *connector);
