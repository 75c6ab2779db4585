#include "connect/spread/hand.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"

enum {
    LOOK_MS = 5
};

struct hand hand_start_here(const struct task_spec *spec)
{
    return (struct hand){.task = task_start(spec)};
}

struct hand hand_start_spread(const struct task_spec *spec, const char *token)
{
    struct hand hand = {.worker = spec->worker, .id = spec->id, .is_paused = spec->is_paused};
    uint64_t random;

    arc4random_buf(&random, sizeof random);
    if (token) {
        snprintf(hand.token, sizeof hand.token, "%s", token);
    } else {
        snprintf(hand.token, sizeof hand.token, "%016" PRIx64, random);
    }
    return hand;
}

struct hand hand_retain(const struct hand *hand)
{
    if (hand->task) {
        task_retain(hand->task);
    }
    return *hand;
}

void hand_release(struct hand *hand)
{
    if (hand->task) {
        task_release(hand->task);
    }
}

void hand_set_paused(struct hand *hand, bool is_paused)
{
    hand->is_paused = is_paused;
    if (hand->task) {
        task_set_paused(hand->task, is_paused);
    }
}

void hand_request_stop(struct hand *hand)
{
    hand->is_stopping = true;
    if (hand->task) {
        task_request_stop(hand->task);
    }
}

static json_t *report_of(const struct hand *hand)
{
    const struct cluster_link *link = worker_link(hand->worker);

    return link->find_report(link->context, hand->token);
}

static bool is_settled(const struct hand *hand)
{
    json_t *report = report_of(hand);
    bool has_settled = json_is_true(json_object_get(report, "settled")) &&
                       json_is_true(json_object_get(report, "paused")) == hand->is_paused;

    json_decref(report);
    return has_settled || hand->is_stopping;
}

static bool has_ended(const struct hand *hand)
{
    json_t *report = report_of(hand);
    bool is_gone = report == NULL;

    json_decref(report);
    return is_gone;
}

static void await(const struct hand *hand, bool (*holds)(const struct hand *), int64_t deadline_ms)
{
    while (!holds(hand) && clock_steady_ms() < deadline_ms) {
        poll(NULL, 0, LOOK_MS);
    }
}

void hand_await_state(const struct hand *hand, int64_t deadline_ms)
{
    if (hand->task) {
        task_await_state(hand->task, deadline_ms);
    } else {
        await(hand, is_settled, deadline_ms);
    }
}

void hand_await_end(const struct hand *hand, int64_t deadline_ms)
{
    if (hand->task) {
        task_await_end(hand->task, deadline_ms);
    } else {
        await(hand, has_ended, deadline_ms);
    }
}

json_t *hand_status(const struct hand *hand)
{
    if (hand->task) {
        return task_status(hand->task);
    }
    json_t *report = report_of(hand);
    json_t *status = json_deep_copy(json_object_get(report, "status"));

    json_decref(report);
    return json_is_string(json_object_get(status, "state"))
               ? status
               : json_pack("{si ss ss}", "id", (int)hand->id, "state", "UNASSIGNED", "worker_id",
                           worker_config_of(hand->worker)->worker_id);
}

enum task_condition hand_condition(const struct hand *hand)
{
    if (hand->task) {
        return task_condition(hand->task);
    }
    json_t *report = report_of(hand);
    enum task_condition condition =
        report ? (enum task_condition)json_integer_value(json_object_get(report, "condition"))
               : CONDITION_STARTING;

    json_decref(report);
    return condition;
}
