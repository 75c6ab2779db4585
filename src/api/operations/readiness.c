/* The route needs no credentials, so it gives names and states, and never a cause. */
#include "api/operations/readiness.h"

#include <microhttpd.h>

#include "api/cluster/shards.h"
#include "api/operations/operations.h"
#include "base/clock.h"
#include "base/metrics.h"
#include "base/text.h"
#include "catalog/roster.h"
#include "connect/capture/capture.h"
#include "log/topics.h"
#include "store/health.h"

enum {
    BROKER_PROBE_INTERVAL_MS = 1000
};

/* One caller at a time asks, so a flood of requests neither reaches the broker nor waits for it. */
bool readiness_has_broker(struct log *log)
{
    static _Atomic int64_t next_probe_ms;
    static _Atomic bool is_down;
    int64_t due_ms = next_probe_ms;
    struct error err;
    int32_t unused;

    if (log_outlives_store(log) && clock_steady_ms() >= due_ms &&
        atomic_compare_exchange_strong(&next_probe_ms, &due_ms, INT64_MAX)) {
        /* Any answer will do, even a refusal. */
        is_down = !topics_count_partitions(log, "__consumer_offsets", &unused, &err) &&
                  err.code == ERROR_UNAVAILABLE;
        next_probe_ms = clock_steady_ms() + BROKER_PROBE_INTERVAL_MS;
    }
    return !is_down;
}

static void add_problem(json_t *problems, const char *kind, const char *name, const char *state)
{
    json_array_append_new(problems,
                          json_pack("{ss ss* ss}", "kind", kind, "name", name, "state", state));
}

/* One that an operator has paused or stopped is as it should be, unless there is a bound. */
static void judge_source(const struct roster_item *source, int64_t max_lag_ms, json_t *problems)
{
    enum task_condition condition = connector_condition(source->connector);
    struct capture *capture = connector_capture(source->connector);

    if (max_lag_ms == READINESS_NO_BOUND) {
        bool reads_log =
            condition == CONDITION_RUNNING && capture && capture_inquiry_class(capture);

        max_lag_ms = reads_log ? READINESS_USUAL_LAG_MS : INT64_MAX;
    }
    if (condition >= CONDITION_STALLED) {
        add_problem(problems, "connector", source->name,
                    condition == CONDITION_STALLED ? "stalled" : "failed");
    } else if (series_read(METRIC_CONNECTOR_LAG, LABELS(source->name)) > max_lag_ms) {
        add_problem(problems, "connector", source->name, "lagging");
    }
}

static void judge_sources(struct catalog *catalog, int64_t max_lag_ms, struct arena *arena,
                          json_t *problems)
{
    size_t count;
    struct roster_item *all = roster_list(catalog, arena, &count);

    for (size_t i = 0; i < count; i++) {
        if (strcmp(connector_type(all[i].connector), "sink") != 0) {
            judge_source(&all[i], max_lag_ms, problems);
        }
        roster_item_release(&all[i]);
    }
}

json_t *readiness_problems(const struct api *api, int64_t max_lag_ms, struct arena *arena)
{
    json_t *problems = json_array();
    enum store_state state = health_survey().state;
    struct error unused;

    if (state != STORE_IS_OK) {
        add_problem(problems, "store", NULL, store_state_name(state));
    } else if ((api->engine && !engine_is_healthy(api->engine, &unused)) ||
               (api->streams && !streams_is_healthy(api->streams, &unused))) {
        add_problem(problems, "store", NULL, "failed");
    }
    if (!readiness_has_broker(api->log)) {
        add_problem(problems, "broker", NULL, "unreachable");
    }
    if (api->engine) {
        judge_sources(api->catalog, max_lag_ms, arena, problems);
    }
    return problems;
}

/* False if there is none. */
static bool judge_view(const struct api *api, const char *name, json_t *problems)
{
    struct reading reading;
    struct error unused;

    if (!shards_describe(api, name, &reading, &unused)) {
        add_problem(problems, "view", name, "missing");
        return false;
    }
    if (reading.state != VIEW_LIVE) {
        add_problem(problems, "view", name, view_state_name(reading.state));
    }
    reading_release(&reading);
    return true;
}

static bool read_parameters(const struct http_request *request, int64_t *max_lag_ms,
                            struct error *err)
{
    for (size_t i = 0; i < request->parameter_count; i++) {
        const struct http_field *parameter = &request->parameters[i];

        if (strcmp(parameter->name, "view") == 0) {
            continue;
        }
        if (strcmp(parameter->name, "max_lag_ms") != 0) {
            error_set(err, ERROR_INVALID, "unknown parameter \"%s\"", parameter->name);
            error_hint(err, "This route takes max_lag_ms and view.");
            return false;
        }
        if (!text_to_integer(slice_of(parameter->value), max_lag_ms) || *max_lag_ms < 0) {
            error_set(err, ERROR_INVALID, "max_lag_ms is not a whole number of 0 or more");
            return false;
        }
    }
    return true;
}

static void answer_readiness(struct http_request *request)
{
    const struct api *api = request->context;
    int64_t max_lag_ms = READINESS_NO_BOUND;
    struct error err;

    if (!read_parameters(request, &max_lag_ms, &err)) {
        http_fail(request, &err);
        return;
    }
    json_t *problems = readiness_problems(api, max_lag_ms, &request->arena);
    unsigned refusal = MHD_HTTP_SERVICE_UNAVAILABLE;

    for (size_t i = 0; i < request->parameter_count; i++) {
        if (strcmp(request->parameters[i].name, "view") == 0 &&
            !judge_view(api, request->parameters[i].value, problems)) {
            refusal = MHD_HTTP_NOT_FOUND;
        }
    }
    bool is_ready = json_array_size(problems) == 0;

    http_answer(request, is_ready ? MHD_HTTP_OK : refusal,
                json_pack("{sb ss* so}", "ready", is_ready, "message",
                          is_ready ? NULL : "this node is not ready", "problems", problems));
}

void operations_check_readiness(struct http_request *request)
{
    http_offload(request, HTTP_READ_POOL, answer_readiness);
}
