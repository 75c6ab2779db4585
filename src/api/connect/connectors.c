/* The routes that read what a connector is and does. */
#include <microhttpd.h>

#include "api/connect/answers.h"
#include "api/connect/handlers.h"

/* Connect passes over an `expand` that it does not know. */
static json_t *expand(const struct http_request *request, const struct roster_item *found)
{
    json_t *expanded = json_object();

    for (size_t i = 0; i < request->parameter_count; i++) {
        const struct http_field *parameter = &request->parameters[i];
        bool is_expansion = strcmp(parameter->name, "expand") == 0;

        if (is_expansion && strcmp(parameter->value, "status") == 0) {
            json_object_set_new(expanded, "status", roster_item_status(found));
        } else if (is_expansion && strcmp(parameter->value, "info") == 0) {
            json_object_set_new(expanded, "info", roster_item_info(found));
        }
    }
    return expanded;
}

void connect_list(struct http_request *request)
{
    bool expands = connect_parameter(request, "expand") != NULL;
    json_t *answer = expands ? json_object() : json_array();
    size_t count;
    struct roster_item *all = roster_list(api_of(request)->catalog, &request->arena, &count);

    for (size_t i = 0; i < count; i++) {
        if (expands) {
            json_object_set_new(answer, all[i].name, expand(request, &all[i]));
        } else {
            json_array_append_new(answer, json_string(all[i].name));
        }
        roster_item_release(&all[i]);
    }
    http_answer(request, MHD_HTTP_OK, answer);
}

static bool find(struct http_request *request, struct roster_item *out)
{
    return roster_find(api_of(request)->catalog, request->segments[1], out);
}

static void answer_with(struct http_request *request,
                        json_t *(*describe)(const struct roster_item *))
{
    struct roster_item found;

    if (!find(request, &found)) {
        connect_fail(request, MHD_HTTP_NOT_FOUND,
                     describe == roster_item_status ? "No status found for connector %s"
                                                    : "Connector %s not found",
                     request->segments[1]);
        return;
    }
    http_answer(request, MHD_HTTP_OK, describe(&found));
    roster_item_release(&found);
}

void connect_get_info(struct http_request *request)
{
    answer_with(request, roster_item_info);
}

void connect_get_status(struct http_request *request)
{
    answer_with(request, roster_item_status);
}

static json_t *config_of(const struct roster_item *found)
{
    return json_incref(found->config);
}

void connect_get_config(struct http_request *request)
{
    answer_with(request, config_of);
}

static json_t *tasks_of(const struct roster_item *found)
{
    json_t *configs = connector_task_configs(found->connector);
    json_t *tasks = json_array();
    json_t *config;
    size_t index;

    json_array_foreach (configs, index, config) {
        json_array_append_new(tasks, json_pack("{s{ss sI} sO}", "id", "connector", found->name,
                                               "task", (json_int_t)index, "config", config));
    }
    json_decref(configs);
    return tasks;
}

void connect_get_tasks(struct http_request *request)
{
    answer_with(request, tasks_of);
}

void connect_get_task_status(struct http_request *request)
{
    struct roster_item found;
    json_t *status = NULL;
    int task;

    if (!connect_read_task(request, &task)) {
        return;
    }
    if (find(request, &found)) {
        status = roster_item_status(&found);
        roster_item_release(&found);
    }
    json_t *state = json_array_get(json_object_get(status, "tasks"), (size_t)task);

    if (state) {
        http_answer(request, MHD_HTTP_OK, json_incref(state));
    } else {
        connect_fail(request, MHD_HTTP_NOT_FOUND, "No status found for task %s-%d",
                     request->segments[1], task);
    }
    json_decref(status);
}

void connect_get_topics(struct http_request *request)
{
    struct roster_item found;

    if (!api_of(request)->worker_config->tracks_topics) {
        connect_fail(request, MHD_HTTP_FORBIDDEN, "Topic tracking is disabled.");
        return;
    }
    bool exists = find(request, &found);

    http_answer(request, MHD_HTTP_OK,
                json_pack("{s{so}}", request->segments[1], "topics",
                          exists ? connector_topics(found.connector) : json_array()));
    if (exists) {
        roster_item_release(&found);
    }
}

void connect_get_offsets(struct http_request *request)
{
    struct roster_item found;
    struct error err;

    if (!find(request, &found)) {
        connect_fail(request, MHD_HTTP_NOT_FOUND, "Connector %s not found", request->segments[1]);
        return;
    }
    json_t *offsets = connector_offsets(found.connector, &err);

    if (offsets) {
        http_answer(request, MHD_HTTP_OK, json_pack("{so}", "offsets", offsets));
    } else {
        http_fail_with(request, MHD_HTTP_INTERNAL_SERVER_ERROR, &err);
    }
    roster_item_release(&found);
}
