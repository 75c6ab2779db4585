/*
 * The calls change the *wish*, and the supervisor makes the tasks match it. Its thread runs
 * only while they differ. Only the supervisor changes the plan and the slots, under the lock.
 *
 * A source with both records and a feed runs its capture as a *companion*: a last task that
 * Connect's API does not list. It restarts with task 0, whose status shows its failures.
 *
 * On Kafka, tasks that need neither a feed nor a view are spread over the cluster. They go on when
 * this server stops, and the next owner of the connector takes them up.
 */
#include "connect/connector.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/logger.h"
#include "connect/capture/capture.h"
#include "connect/runtime/offset_requests.h"
#include "connect/runtime/task_plan.h"
#include "connect/runtime/used_topics.h"
#include "connect/runtime/views/ledger.h"
#include "connect/spread/orders.h"

enum {
    SETTLING_MS = 3000 /* For tasks to start, pause or resume. */
};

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

static const char *const target_names[] = {
    [TARGET_RUNNING] = "RUNNING",
    [TARGET_PAUSED] = "PAUSED",
    [TARGET_STOPPED] = "STOPPED",
};

static const struct worker_config *settings_of(const struct connector *connector)
{
    return worker_config_of(connector->worker);
}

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
    connector->type = task_plan_type(settings_of(connector), spec->config);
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

/* The caller holds the lock. */
static size_t listed_count(const struct connector *connector)
{
    return connector->slot_count - connector->has_companion;
}

/* The supervisor */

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
    int64_t deadline_ms = clock_steady_ms() + settings_of(connector)->shutdown_timeout_ms;
    bool *is_stopped = memory_alloc(connector->slot_count + 1, sizeof *is_stopped);

    pthread_mutex_lock(&connector->lock);
    for (size_t i = 0; i < connector->slot_count; i++) {
        is_stopped[i] =
            stops_all || connector->slots[i < listed_count(connector) ? i : 0].is_restarting;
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

/* Wishes */

static struct wish *begin_wish(struct connector *connector)
{
    pthread_mutex_lock(&connector->lock);
    return &connector->wish;
}

static void end_wish(struct connector *connector)
{
    connector->wish_count++;
    if (!connector->is_supervised) {
        connector->is_supervised = true;
        worker_start_thread(connector->worker, "supervisor", supervise,
                            connector_retain(connector));
    }
    pthread_mutex_unlock(&connector->lock);
}

void connector_start(struct connector *connector)
{
    if (connector->capture) {
        capture_watch_slots(connector->capture);
    }
    begin_wish(connector)->is_started = true;
    end_wish(connector);
}

void connector_set_target(struct connector *connector, enum connector_target target)
{
    struct wish *wish = begin_wish(connector);

    wish->rereads_config |= wish->target == TARGET_STOPPED;
    wish->replaces_tasks |= target == TARGET_STOPPED;
    wish->target = target;
    end_wish(connector);
}

void connector_reconfigure(struct connector *connector, json_t *config)
{
    struct wish *wish = begin_wish(connector);

    wish->rereads_config = true;
    wish->replaces_tasks |= !json_equal(wish->config, config);
    json_decref(wish->config);
    wish->config = json_deep_copy(config);
    connector->type = task_plan_type(settings_of(connector), config);
    end_wish(connector);
}

bool connector_restart_task(struct connector *connector, int64_t task)
{
    begin_wish(connector);
    bool exists = task >= 0 && (uint64_t)task < listed_count(connector);

    if (exists) {
        connector->slots[task].is_restarting = true;
    }
    end_wish(connector);
    return exists;
}

void connector_interrupt(struct connector *connector)
{
    begin_wish(connector)->is_ending = true;
    end_wish(connector);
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
    int64_t most_ms = settings_of(connector)->shutdown_timeout_ms + SETTLING_MS;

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
                        clock_steady_ms() + settings_of(connector)->shutdown_timeout_ms);
    }
    if (connector->capture) {
        capture_drop(connector->capture, warnings);
    }
    if (!used_topics_reset(connector->used_topics, &err) ||
        !ledgers_drop(connector->worker, connector->name, &err)) {
        json_array_append_new(warnings, json_of_error(&err));
    }
}

/* Status */

static bool has_failed(const json_t *status)
{
    return strcmp(json_string_value(json_object_get(status, "state")), "FAILED") == 0;
}

static void show_restarting(json_t *status)
{
    json_object_set_new(status, "state", json_string("RESTARTING"));
}

/* The caller holds the lock. */
static json_t *status_of_slot(struct connector *connector, size_t id)
{
    json_t *status = hand_status(&connector->slots[id].hand);

    if (id > 0 || !connector->has_companion || has_failed(status)) {
        return status;
    }
    json_t *companion = hand_status(&connector->slots[listed_count(connector)].hand);

    if (has_failed(companion)) {
        json_object_update(status, companion);
    }
    json_decref(companion);
    return status;
}

/* The caller holds the lock. */
static json_t *status_of(struct connector *connector)
{
    bool is_failed = connector->plan.failure && connector->wish.target != TARGET_STOPPED;
    json_t *tasks = json_array();

    for (size_t i = 0; i < listed_count(connector); i++) {
        json_t *status = status_of_slot(connector, i);

        if (connector->slots[i].is_restarting) {
            show_restarting(status);
        }
        json_array_append_new(tasks, status);
    }
    return json_pack("{ss s{ss ss so*} so ss}", "name", connector->name, "connector", "state",
                     is_failed ? "FAILED" : connector->state, "worker_id",
                     settings_of(connector)->worker_id, "trace",
                     is_failed ? json_copy(connector->plan.failure) : NULL, "tasks", tasks, "type",
                     connector->type);
}

json_t *connector_status(struct connector *connector)
{
    pthread_mutex_lock(&connector->lock);
    json_t *status = status_of(connector);

    pthread_mutex_unlock(&connector->lock);
    return status;
}

enum task_condition connector_condition(struct connector *connector)
{
    pthread_mutex_lock(&connector->lock);
    enum task_condition worst = connector->wish.target == TARGET_STOPPED  ? CONDITION_STOPPED
                                : connector->plan.failure                 ? CONDITION_FAILED
                                : connector->wish.target == TARGET_PAUSED ? CONDITION_PAUSED
                                : connector->slot_count                   ? CONDITION_RUNNING
                                                                          : CONDITION_STARTING;

    for (size_t i = 0; worst != CONDITION_STOPPED && i < connector->slot_count; i++) {
        enum task_condition condition = hand_condition(&connector->slots[i].hand);

        worst = condition > worst ? condition : worst;
    }
    pthread_mutex_unlock(&connector->lock);
    return worst;
}

json_t *connector_restart(struct connector *connector, bool includes_tasks, bool only_failed)
{
    struct wish *wish = begin_wish(connector);
    json_t *status = status_of(connector);
    json_t *own = json_object_get(status, "connector");

    if (!only_failed || has_failed(own)) {
        wish->rereads_config = true;
        show_restarting(own);
    }
    for (size_t i = 0; includes_tasks && i < listed_count(connector); i++) {
        json_t *task = json_array_get(json_object_get(status, "tasks"), i);

        if (!only_failed || has_failed(task)) {
            connector->slots[i].is_restarting = true;
            show_restarting(task);
        }
    }
    end_wish(connector);
    return status;
}

const char *connector_type(struct connector *connector)
{
    pthread_mutex_lock(&connector->lock);
    const char *type = connector->type;

    pthread_mutex_unlock(&connector->lock);
    return type;
}

json_t *connector_task_configs(struct connector *connector)
{
    json_t *configs = json_array();

    pthread_mutex_lock(&connector->lock);
    for (size_t i = 0; connector->plan.task_config && i < listed_count(connector); i++) {
        json_array_append_new(configs, json_deep_copy(connector->plan.task_config));
    }
    pthread_mutex_unlock(&connector->lock);
    return configs;
}

json_t *connector_topics(struct connector *connector)
{
    return used_topics_list(connector->used_topics);
}

bool connector_reset_topics(struct connector *connector, struct error *err)
{
    return used_topics_reset(connector->used_topics, err);
}

/* Offsets */

static struct connector_config *read_config(struct connector *connector, struct error *err)
{
    pthread_mutex_lock(&connector->lock);
    json_t *values = json_deep_copy(connector->wish.config);

    pthread_mutex_unlock(&connector->lock);
    struct connector_config *config = connector_config_read(settings_of(connector), values, err);

    json_decref(values);
    return config;
}

json_t *connector_offsets(struct connector *connector, struct error *err)
{
    struct connector_config *config = read_config(connector, err);

    if (!config) {
        return NULL;
    }
    json_t *offsets = offset_requests_read(connector->worker, config, err);

    connector_config_destroy(config);
    return offsets;
}

static bool check_stopped(struct connector *connector, struct error *err)
{
    pthread_mutex_lock(&connector->lock);
    bool is_stopped = connector->wish.target == TARGET_STOPPED &&
                      connector->granted_count == connector->wish_count;

    pthread_mutex_unlock(&connector->lock);
    if (!is_stopped) {
        error_set(err, ERROR_INVALID,
                  "Connectors must be in the STOPPED state before their offsets can be modified. "
                  "This can be done for the specified connector by issuing a 'PUT' request to the "
                  "'/connectors/%s/stop' endpoint",
                  connector->name);
    }
    return is_stopped;
}

const char *connector_alter_offsets(struct connector *connector, json_t *offsets, struct error *err)
{
    connector_settle(connector);
    pthread_mutex_lock(&connector->offsets_lock);
    struct connector_config *config =
        check_stopped(connector, err) ? read_config(connector, err) : NULL;
    const char *message =
        config ? offset_requests_alter(connector->worker, config, offsets, err) : NULL;

    pthread_mutex_unlock(&connector->offsets_lock);
    if (config) {
        connector_config_destroy(config);
    }
    return message;
}
