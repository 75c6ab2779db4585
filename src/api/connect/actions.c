/* The routes that act on a connector: its state, its restarts, its topics and its offsets. */
#include <microhttpd.h>

#include "api/connect/answers.h"
#include "api/connect/bodies.h"
#include "api/connect/handlers.h"

static void set_target(struct http_request *request, enum connector_target target, unsigned status)
{
    const char *name = request->segments[1];
    struct error err;

    if (roster_set_target(api_of(request)->catalog, name, target, &err)) {
        request->status = status;
    } else if (err.code == ERROR_NOT_FOUND) {
        connect_fail(request, MHD_HTTP_NOT_FOUND, "Unknown connector %s", name);
    } else {
        connect_fail_for(request, &err);
    }
}

void connect_pause(struct http_request *request)
{
    set_target(request, TARGET_PAUSED, MHD_HTTP_ACCEPTED);
}

void connect_resume(struct http_request *request)
{
    set_target(request, TARGET_RUNNING, MHD_HTTP_ACCEPTED);
}

void connect_stop(struct http_request *request)
{
    set_target(request, TARGET_STOPPED, MHD_HTTP_NO_CONTENT);
}

static bool find_to_restart(struct http_request *request, struct roster_item *out)
{
    if (roster_find(api_of(request)->catalog, request->segments[1], out)) {
        return true;
    }
    connect_fail(request, MHD_HTTP_NOT_FOUND, "Unknown connector: %s", request->segments[1]);
    return false;
}

void connect_restart(struct http_request *request)
{
    bool includes_tasks = connect_flag(request, "includeTasks", false);
    bool only_failed = connect_flag(request, "onlyFailed", false);
    struct roster_item found;

    if (!find_to_restart(request, &found)) {
        return;
    }
    json_t *status = roster_item_restart(&found, includes_tasks, only_failed);

    connector_settle(found.connector);
    if (includes_tasks || only_failed) {
        http_answer(request, MHD_HTTP_ACCEPTED, status);
    } else {
        request->status = MHD_HTTP_NO_CONTENT;
        json_decref(status);
    }
    roster_item_release(&found);
}

void connect_restart_task(struct http_request *request)
{
    struct roster_item found;
    int task;

    if (!connect_read_task(request, &task) || !find_to_restart(request, &found)) {
        return;
    }
    if (connector_restart_task(found.connector, task)) {
        connector_settle(found.connector);
        request->status = MHD_HTTP_NO_CONTENT;
    } else {
        connect_fail(request, MHD_HTTP_NOT_FOUND, "Unknown task: %s-%d", request->segments[1],
                     task);
    }
    roster_item_release(&found);
}

void connect_reset_topics(struct http_request *request)
{
    const struct worker_config *worker = api_of(request)->worker_config;
    struct roster_item found;
    struct error err;

    if (!worker->tracks_topics || !worker->allows_tracking_reset) {
        connect_fail(request, MHD_HTTP_FORBIDDEN, "Topic tracking %sis disabled.",
                     worker->tracks_topics ? "reset " : "");
        return;
    }
    request->status = MHD_HTTP_ACCEPTED;
    if (roster_find(api_of(request)->catalog, request->segments[1], &found)) {
        if (!connector_reset_topics(found.connector, &err)) {
            http_fail_with(request, MHD_HTTP_INTERNAL_SERVER_ERROR, &err);
        }
        roster_item_release(&found);
    }
}

static void change_offsets(struct http_request *request, json_t *offsets)
{
    struct error err;
    const char *message =
        roster_alter_offsets(api_of(request)->catalog, request->segments[1], offsets, &err);

    if (message) {
        http_answer(request, MHD_HTTP_OK, json_pack("{ss}", "message", message));
    } else {
        connect_fail_for(request, &err);
    }
}

void connect_alter_offsets(struct http_request *request)
{
    json_t *offsets = body_read_offsets(request);

    if (json_array_size(offsets) > 0) {
        change_offsets(request, offsets);
    } else if (offsets) {
        connect_fail(request, MHD_HTTP_BAD_REQUEST,
                     "Partitions / offsets need to be provided for an alter offsets request");
    }
    json_decref(offsets);
}

void connect_reset_offsets(struct http_request *request)
{
    change_offsets(request, NULL);
}
