/* What a connector tells of itself and its tasks, and the restarts that depend on that. */
#include "connect/connector/parts.h"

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
    json_t *companion = hand_status(&connector->slots[connector_listed_count(connector)].hand);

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

    for (size_t i = 0; i < connector_listed_count(connector); i++) {
        json_t *status = status_of_slot(connector, i);

        if (connector->slots[i].is_restarting) {
            show_restarting(status);
        }
        json_array_append_new(tasks, status);
    }
    return json_pack("{ss s{ss ss so*} so ss}", "name", connector->name, "connector", "state",
                     is_failed ? "FAILED" : connector->state, "worker_id",
                     connector_settings(connector)->worker_id, "trace",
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
    struct wish *wish = wish_begin(connector);
    json_t *status = status_of(connector);
    json_t *own = json_object_get(status, "connector");

    if (!only_failed || has_failed(own)) {
        wish->rereads_config = true;
        show_restarting(own);
    }
    for (size_t i = 0; includes_tasks && i < connector_listed_count(connector); i++) {
        json_t *task = json_array_get(json_object_get(status, "tasks"), i);

        if (!only_failed || has_failed(task)) {
            connector->slots[i].is_restarting = true;
            show_restarting(task);
        }
    }
    wish_end(connector);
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
    for (size_t i = 0; connector->plan.task_config && i < connector_listed_count(connector); i++) {
        json_array_append_new(configs, json_deep_copy(connector->plan.task_config));
    }
    pthread_mutex_unlock(&connector->lock);
    return configs;
}
