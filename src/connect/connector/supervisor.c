/*
 * Starts and stops a connector's tasks until they match its wish.
 *
 * On Kafka, tasks that need neither a feed nor a view are spread over the cluster. They go on when
 * this server stops, and the next owner of the connector takes them up.
 */
#include <stdlib.h>

#include "base/clock.h"
#include "base/logger.h"
#include "connect/capture/capture.h"
#include "connect/connector/parts.h"
#include "connect/spread/orders.h"

static const char *const target_names[] = {
    [TARGET_RUNNING] = "RUNNING",
    [TARGET_PAUSED] = "PAUSED",
    [TARGET_STOPPED] = "STOPPED",
};

static void run_capture(struct task *task)
{
    capture_run(connector_capture(task->spec.context), task);
}

static void release_connector(void *connector)
{
    connector_release(connector);
}

/* `inherited` holds the tokens of tasks that run already, or is NULL. */
static struct hand start_task(struct connector *connector, const struct wish *wish, size_t id,
                              json_t *inherited)
{
    struct task_spec spec = {.worker = connector->worker,
                             .connector_name = connector->name,
                             .config = wish->config,
                             .used_topics = connector->used_topics,
                             .id = (uint32_t)id,
                             .count = (uint32_t)connector->plan.count,
                             .is_paused = wish->target == TARGET_PAUSED,
                             .run = connector->plan.run};

    if (connector->capture && (!connector->plan.run || id == connector->plan.count)) {
        spec.id = 0;
        spec.run = run_capture;
        spec.context = connector_retain(connector);
        spec.release_context = release_connector;
    } else if (connector->plan.can_spread) {
        return hand_start_spread(&spec, json_string_value(json_array_get(inherited, id)));
    }
    return hand_start_here(&spec);
}

/* Tasks that are stopping keep the config that they have, so the new one does no harm. */
static void post_order(struct connector *connector, const struct wish *wish)
{
    const struct cluster_link *link = worker_link(connector->worker);
    json_t *tokens = json_array();

    for (size_t i = 0; i < connector->slot_count && !connector->slots[i].hand.task; i++) {
        const struct hand *hand = &connector->slots[i].hand;

        json_array_append_new(tokens, hand->is_stopping ? json_null() : json_string(hand->token));
    }
    if (link && wish->is_started && !wish->is_ending) {
        connector->has_posted = true;
        orders_post(link, connector->id,
                    json_array_size(tokens)
                        ? json_pack("{ss sO sb sO}", "name", connector->name, "config",
                                    wish->config, "paused", wish->target == TARGET_PAUSED, "tokens",
                                    tokens)
                        : NULL);
    }
    json_decref(tokens);
}

/* A new reference to the tokens of the last owner's order, if that is still what is wished. */
static json_t *inherit_tasks(const struct connector *connector, const struct wish *wish)
{
    const struct cluster_link *link = worker_link(connector->worker);
    json_t *order = link && !connector->has_posted ? orders_find(link, connector->id) : NULL;
    json_t *tokens = json_object_get(order, "tokens");
    bool is_same = json_equal(json_object_get(order, "config"), wish->config) &&
                   json_array_size(tokens) == connector->plan.count;

    tokens = is_same ? json_incref(tokens) : NULL;
    json_decref(order);
    return tokens;
}

/* Returns the slots whose tasks it stopped, as flags, which the caller frees. */
static bool *stop_tasks(struct connector *connector, const struct wish *wish, bool stops_all)
{
    int64_t deadline_ms = clock_steady_ms() + connector_settings(connector)->shutdown_timeout_ms;
    bool *is_stopped = memory_alloc(connector->slot_count + 1, sizeof *is_stopped);

    pthread_mutex_lock(&connector->lock);
    for (size_t i = 0; i < connector->slot_count; i++) {
        is_stopped[i] =
            stops_all ||
            connector->slots[i < connector_listed_count(connector) ? i : 0].is_restarting;
        if (is_stopped[i]) {
            hand_request_stop(&connector->slots[i].hand);
        }
    }
    pthread_mutex_unlock(&connector->lock);
    if (connector->slot_count) {
        post_order(connector, wish);
    }
    for (size_t i = 0; i < connector->slot_count; i++) {
        if (is_stopped[i] && (connector->slots[i].hand.task || !wish->is_ending)) {
            hand_await_end(&connector->slots[i].hand, deadline_ms);
        }
    }
    return is_stopped;
}

/* The caller holds the lock. */
static void fill_slots(struct connector *connector, const struct wish *wish, const bool *is_stopped,
                       size_t count)
{
    size_t old_count = connector->slot_count;
    json_t *inherited = inherit_tasks(connector, wish);

    for (size_t i = 0; i < old_count; i++) {
        if (is_stopped[i]) {
            hand_release(&connector->slots[i].hand);
        }
    }
    connector->slots = memory_resize(connector->slots, count + 1, sizeof *connector->slots);
    connector->slot_count = count;
    for (size_t i = 0; i < count; i++) {
        if (i >= old_count || is_stopped[i]) {
            connector->slots[i] = (struct slot){.hand = start_task(connector, wish, i, inherited)};
        } else {
            hand_set_paused(&connector->slots[i].hand, wish->target == TARGET_PAUSED);
        }
    }
    json_decref(inherited);
}

static void replan(struct connector *connector, const struct wish *wish)
{
    struct task_plan plan = task_plan_make(connector->worker, wish->config);

    if (plan.failure) {
        logger_write(LOGGER_ERROR, "connector \"%s\" failed: %s", connector->name,
                     json_string_value(plan.failure));
    }
    pthread_mutex_lock(&connector->lock);
    task_plan_free(&connector->plan);
    connector->plan = plan;
    pthread_mutex_unlock(&connector->lock);
}

static void grant(struct connector *connector, const struct wish *wish)
{
    if (wish->rereads_config && !wish->is_ending) {
        replan(connector, wish);
    }
    if (wish->target != TARGET_PAUSED) {
        connector->has_tasks = wish->target == TARGET_RUNNING;
    }
    bool runs_tasks = wish->is_started && !wish->is_ending && connector->has_tasks;
    bool has_companion = runs_tasks && connector->capture && connector->plan.run;
    size_t count = runs_tasks ? connector->plan.count + has_companion : 0;
    bool stops_all = wish->replaces_tasks || count != connector->slot_count ||
                     (count && connector->plan.can_spread != !connector->slots[0].hand.task);
    bool *is_stopped = stop_tasks(connector, wish, stops_all);

    if (connector->capture && wish->replaces_tasks) {
        capture_configure(connector->capture, wish->config);
    }
    if (count > 0) {
        pthread_mutex_lock(&connector->offsets_lock);
        pthread_mutex_unlock(&connector->offsets_lock);
    }
    pthread_mutex_lock(&connector->lock);
    fill_slots(connector, wish, is_stopped, count);
    connector->has_companion = has_companion;
    connector->state = wish->is_started ? target_names[wish->target] : "UNASSIGNED";
    pthread_mutex_unlock(&connector->lock);
    post_order(connector, wish);
    free(is_stopped);
}

static void *supervise(void *argument)
{
    struct connector *connector = argument;
    struct worker *worker = connector->worker;

    pthread_mutex_lock(&connector->lock);
    while (connector->granted_count != connector->wish_count) {
        uint64_t wish_count = connector->wish_count;
        struct wish wish = connector->wish;

        wish.config = json_deep_copy(wish.config);
        connector->wish.rereads_config = false;
        connector->wish.replaces_tasks = false;
        pthread_mutex_unlock(&connector->lock);
        grant(connector, &wish);
        json_decref(wish.config);
        pthread_mutex_lock(&connector->lock);
        connector->granted_count = wish_count;
        pthread_cond_broadcast(&connector->settled);
    }
    connector->is_supervised = false;
    pthread_mutex_unlock(&connector->lock);
    connector_release(connector);
    return worker_thread_ended(worker);
}

struct wish *wish_begin(struct connector *connector)
{
    pthread_mutex_lock(&connector->lock);
    return &connector->wish;
}

void wish_end(struct connector *connector)
{
    connector->wish_count++;
    if (!connector->is_supervised) {
        connector->is_supervised = true;
        worker_start_thread(connector->worker, "supervisor", supervise,
                            connector_retain(connector));
    }
    pthread_mutex_unlock(&connector->lock);
}
