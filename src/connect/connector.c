#include "connect/connector.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/json.h"
#include "connect/capture/capture.h"
#include "connect/connector/parts.h"
#include "connect/runtime/views/ledger.h"
#include "connect/spread/orders.h"

enum {
    SETTLING_MS = 3000 /* For tasks to start, pause or resume. */
};

struct connector *connector_open(struct worker *worker, const struct connector_spec *spec,
                                 struct error *err)
{
    struct connector *connector = memory_alloc(1, sizeof *connector);

    connector->worker = worker;
    connector->holders = 1;
    connector->id = spec->id;
    connector->name = memory_string(spec->name);
    connector->wish = (struct wish){
        .config = json_deep_copy(spec->config), .target = spec->target, .rereads_config = true};
    connector->type = task_plan_type(connector_settings(connector), spec->config);
    connector->state = "UNASSIGNED";
    connector->has_tasks = !spec->is_new;
    pthread_mutex_init(&connector->offsets_lock, NULL);
    pthread_mutex_init(&connector->lock, NULL);
    pthread_cond_init(&connector->settled, NULL);
    connector->used_topics =
        worker_link(worker)
            ? used_topics_open_shared(worker_link(worker), spec->id)
            : used_topics_open(worker_store(worker), worker_log(worker), spec->id, err);
    if (connector->used_topics && spec->has_feed) {
        connector->capture = capture_open(worker, spec, err);
    }
    if (!connector->used_topics || (spec->has_feed && !connector->capture)) {
        connector_release(connector);
        return NULL;
    }
    return connector;
}

struct connector *connector_retain(struct connector *connector)
{
    connector->holders++;
    return connector;
}

void connector_release(struct connector *connector)
{
    if (--connector->holders > 0) {
        return;
    }
    if (connector->capture) {
        capture_close(connector->capture);
    }
    if (connector->used_topics) {
        used_topics_release(connector->used_topics);
    }
    task_plan_free(&connector->plan);
    json_decref(connector->wish.config);
    free(connector->slots);
    free(connector->name);
    free(connector);
}

struct capture *connector_capture(struct connector *connector)
{
    return connector->capture;
}

json_t *connector_topics(struct connector *connector)
{
    return used_topics_list(connector->used_topics);
}

bool connector_reset_topics(struct connector *connector, struct error *err)
{
    return used_topics_reset(connector->used_topics, err);
}

/* Wishes */

void connector_start(struct connector *connector)
{
    if (connector->capture) {
        capture_watch_slots(connector->capture);
    }
    wish_begin(connector)->is_started = true;
    wish_end(connector);
}

void connector_set_target(struct connector *connector, enum connector_target target)
{
    struct wish *wish = wish_begin(connector);

    wish->rereads_config |= wish->target == TARGET_STOPPED;
    wish->replaces_tasks |= target == TARGET_STOPPED;
    wish->target = target;
    wish_end(connector);
}

void connector_reconfigure(struct connector *connector, json_t *config)
{
    struct wish *wish = wish_begin(connector);

    wish->rereads_config = true;
    wish->replaces_tasks |= !json_equal(wish->config, config);
    json_decref(wish->config);
    wish->config = json_deep_copy(config);
    connector->type = task_plan_type(connector_settings(connector), config);
    wish_end(connector);
}

bool connector_restart_task(struct connector *connector, int64_t task)
{
    wish_begin(connector);
    bool exists = task >= 0 && (uint64_t)task < connector_listed_count(connector);

    if (exists) {
        connector->slots[task].is_restarting = true;
    }
    wish_end(connector);
    return exists;
}

void connector_interrupt(struct connector *connector)
{
    wish_begin(connector)->is_ending = true;
    wish_end(connector);
    if (connector->capture) {
        capture_interrupt(connector->capture);
    }
}

static bool borrow_task(struct connector *connector, size_t id, struct hand *out)
{
    pthread_mutex_lock(&connector->lock);
    bool exists = id < connector->slot_count;

    if (exists) {
        *out = hand_retain(&connector->slots[id].hand);
    }
    pthread_mutex_unlock(&connector->lock);
    return exists;
}

void connector_settle_until(struct connector *connector, int64_t deadline_ms)
{
    struct hand hand;

    pthread_mutex_lock(&connector->lock);
    uint64_t wish_count = connector->wish_count;

    while (connector->granted_count < wish_count && clock_steady_ms() < deadline_ms) {
        clock_wait_until(&connector->settled, &connector->lock, deadline_ms);
    }
    pthread_mutex_unlock(&connector->lock);
    if (deadline_ms > clock_steady_ms() + SETTLING_MS) {
        deadline_ms = clock_steady_ms() + SETTLING_MS;
    }
    for (size_t id = 0; borrow_task(connector, id, &hand); id++) {
        hand_await_state(&hand, deadline_ms);
        hand_release(&hand);
    }
}

void connector_settle(struct connector *connector)
{
    int64_t most_ms = connector_settings(connector)->shutdown_timeout_ms + SETTLING_MS;

    connector_settle_until(connector, clock_steady_ms() + most_ms);
}

void connector_stop(struct connector *connector)
{
    connector_interrupt(connector);
    connector_settle(connector);
}

void connector_drop(struct connector *connector, json_t *warnings)
{
    struct error err;

    if (worker_link(connector->worker)) {
        orders_withdraw(connector->worker, connector->id,
                        clock_steady_ms() + connector_settings(connector)->shutdown_timeout_ms);
    }
    if (connector->capture) {
        capture_drop(connector->capture, warnings);
    }
    if (!used_topics_reset(connector->used_topics, &err) ||
        !ledgers_drop(connector->worker, connector->name, &err)) {
        json_array_append_new(warnings, json_of_error(&err));
    }
}
