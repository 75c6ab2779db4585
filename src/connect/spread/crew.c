#include "connect/spread/crew.h"

#include <stdlib.h>

#include "base/clock.h"
#include "connect/runtime/sink_task.h"
#include "connect/runtime/source_task.h"
#include "connect/runtime/task_plan.h"
#include "connect/runtime/used_topics.h"

struct assignee {
    struct assignee *next;
    char *token;
    uint32_t connector_id;
    uint32_t slot;
    struct task *task;
    bool is_ordered;
    int64_t stop_deadline_ms; /* 0 until it is asked to stop. */
};

struct crew {
    struct worker *worker;
    const struct cluster_link *link;
    pthread_mutex_t
        lock; /* Changing the list takes it, and so does reading it on another thread. */
    struct assignee *tasks;
};

struct crew *crew_open(const struct worker_config *config, const struct cluster_link *link)
{
    struct crew *crew = memory_alloc(1, sizeof *crew);

    crew->worker = worker_open(config, log_store(link->log), link->log);
    crew->link = link;
    worker_set_link(crew->worker, link);
    pthread_mutex_init(&crew->lock, NULL);
    return crew;
}

static struct assignee *find(const struct crew *crew, uint32_t connector_id, uint32_t task_id)
{
    struct assignee *each = crew->tasks;

    while (each && (each->connector_id != connector_id || each->task->spec.id != task_id)) {
        each = each->next;
    }
    return each;
}

static struct task *start_task(struct crew *crew, uint32_t connector_id, json_t *order, uint32_t id)
{
    json_t *config = json_object_get(order, "config");
    bool is_sink = strcmp(task_plan_type(worker_config_of(crew->worker), config), "sink") == 0;
    struct task_spec spec = {.worker = crew->worker,
                             .connector_name = json_string_value(json_object_get(order, "name")),
                             .config = config,
                             .used_topics = used_topics_open_shared(crew->link, connector_id),
                             .id = id,
                             .count = (uint32_t)json_array_size(json_object_get(order, "tokens")),
                             .is_paused = json_is_true(json_object_get(order, "paused")),
                             .run = is_sink ? sink_task_run : source_task_run};
    struct task *task = task_start(&spec);

    used_topics_release(spec.used_topics);
    return task;
}

/* A task whose predecessor is still stopping here starts at a later call. */
static void follow_order(struct crew *crew, uint32_t connector_id, json_t *order, uint64_t slots)
{
    json_t *tokens = json_object_get(order, "tokens");

    for (uint32_t id = 0; id < json_array_size(tokens); id++) {
        const char *token = json_string_value(json_array_get(tokens, id));
        uint32_t slot = (connector_id + id) % crew->link->slot_count;
        struct assignee *assignee = find(crew, connector_id, id);

        if (!token || !(slots >> slot & 1)) {
            continue;
        }
        if (!assignee) {
            assignee = memory_alloc(1, sizeof *assignee);
            *assignee = (struct assignee){crew->tasks, memory_string(token), connector_id, slot,
                                          .task = start_task(crew, connector_id, order, id)};
            crew->tasks = assignee;
        }
        assignee->is_ordered = !assignee->stop_deadline_ms && strcmp(assignee->token, token) == 0;
        if (assignee->is_ordered) {
            task_set_paused(assignee->task, json_is_true(json_object_get(order, "paused")));
        }
    }
}

static void ask_to_stop(const struct crew *crew, struct assignee *assignee)
{
    if (!assignee->stop_deadline_ms) {
        assignee->stop_deadline_ms =
            clock_steady_ms() + worker_config_of(crew->worker)->shutdown_timeout_ms;
        task_request_stop(assignee->task);
    }
}

static void dismiss(struct assignee **link)
{
    struct assignee *assignee = *link;

    *link = assignee->next;
    task_await_end(assignee->task, assignee->stop_deadline_ms);
    task_release(assignee->task);
    free(assignee->token);
    free(assignee);
}

static struct crew_state review(struct crew *crew)
{
    struct crew_state state = {0};

    for (struct assignee **link = &crew->tasks; *link;) {
        struct assignee *assignee = *link;

        state.is_changing |= !assignee->is_ordered || !task_is_settled(assignee->task);
        if (!assignee->is_ordered) {
            ask_to_stop(crew, assignee);
        }
        if (!assignee->is_ordered &&
            (task_has_ended(assignee->task) || clock_steady_ms() >= assignee->stop_deadline_ms)) {
            dismiss(link);
        } else {
            state.busy_slots |= UINT64_C(1) << assignee->slot;
            assignee->is_ordered = false;
            link = &assignee->next;
        }
    }
    return state;
}

struct crew_state crew_update(struct crew *crew, uint64_t slots)
{
    json_t *orders = crew->link->list(crew->link->context, BULLETIN_ORDERS);
    const char *id;
    json_t *order;

    pthread_mutex_lock(&crew->lock);
    json_object_foreach (orders, id, order) {
        follow_order(crew, (uint32_t)strtoul(id, NULL, 10), order, slots);
    }
    struct crew_state state = review(crew);

    pthread_mutex_unlock(&crew->lock);
    json_decref(orders);
    return state;
}

json_t *crew_report(struct crew *crew, const char *token)
{
    json_t *reports = json_object();

    pthread_mutex_lock(&crew->lock);
    for (const struct assignee *assignee = crew->tasks; assignee; assignee = assignee->next) {
        if (!token || strcmp(assignee->token, token) == 0) {
            bool is_settled =
                task_is_settled(assignee->task); /* First, so that the status shows it. */

            json_object_set_new(reports, assignee->token,
                                json_pack("{so si sb sb}", "status", task_status(assignee->task),
                                          "condition", task_condition(assignee->task), "paused",
                                          assignee->task->is_paused, "settled", is_settled));
        }
    }
    pthread_mutex_unlock(&crew->lock);
    return reports;
}

bool crew_close(struct crew *crew)
{
    for (struct assignee *assignee = crew->tasks; assignee; assignee = assignee->next) {
        ask_to_stop(crew, assignee);
    }
    while (crew->tasks) {
        dismiss(&crew->tasks);
    }
    if (!worker_close(crew->worker)) {
        return false;
    }
    free(crew);
    return true;
}
