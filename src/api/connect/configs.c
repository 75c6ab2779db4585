/* The routes that make, change and remove a connector's config. */
#include <ctype.h>
#include <microhttpd.h>
#include <strings.h>

#include "api/cluster/forward.h"
#include "api/connect/answers.h"
#include "api/connect/bodies.h"
#include "api/connect/handlers.h"
#include "base/text.h"
#include "connect/config/review.h"
#include "http/listener.h"

static void add_location(struct http_request *request, const char *name)
{
    const char *first_host = http_header(request, FORWARDED_HOST_HEADER);
    const char *host = first_host ? first_host : http_header(request, MHD_HTTP_HEADER_HOST);
    struct buffer url = {0};

    buffer_printf(&url, "%s://%s/connectors/",
                  request->client->listener->has_tls ? "https" : "http",
                  host ? host : api_of(request)->worker_config->worker_id);
    /* libcurl would also escape the punctuation that a path may hold, which Connect leaves. */
    for (const char *next = name; *next; next++) {
        bool is_plain = isalnum((uint8_t)*next) || strchr("-._~!$&'()*+,;=:@", *next);

        buffer_printf(&url, is_plain ? "%c" : "%%%02X", (uint8_t)*next);
    }
    http_add_header(request, MHD_HTTP_HEADER_LOCATION,
                    arena_text(&request->arena, buffer_slice(&url)));
    buffer_free(&url);
}

static void fail_validation(struct http_request *request, json_t *validation)
{
    struct buffer lines = {0};

    review_list_errors(validation, false, &lines);
    connect_fail(request, MHD_HTTP_BAD_REQUEST,
                 "Connector configuration is invalid and contains the following %d error(s):\n%s\n"
                 "You can also find the above list of errors at the endpoint "
                 "`/connector-plugins/{connectorType}/config/validate`",
                 (int)json_integer_value(json_object_get(validation, "error_count")),
                 buffer_text(&lines));
    buffer_free(&lines);
}

static void fail_to_read(struct http_request *request, const struct error *err)
{
    struct buffer message = {0};

    connector_config_explain(api_of(request)->worker_config, err, &message);
    connect_fail(request,
                 err->code == ERROR_INVALID ? MHD_HTTP_BAD_REQUEST : MHD_HTTP_INTERNAL_SERVER_ERROR,
                 "%s", buffer_text(&message));
    buffer_free(&message);
}

/* Connect's bodies have no place for warnings, which are in the log too. */
static void put(struct http_request *request, const struct connector_put *change)
{
    struct put_outcome outcome = {0};
    struct error err;

    if (roster_put(api_of(request)->catalog, change, &outcome, &err)) {
        if (outcome.was_created) {
            add_location(request, change->name);
        }
        http_answer(request, outcome.was_created ? MHD_HTTP_CREATED : MHD_HTTP_OK,
                    json_incref(outcome.info));
    } else if (outcome.validation) {
        fail_validation(request, outcome.validation);
    } else if (outcome.is_unreadable) {
        fail_to_read(request, &err);
    } else if (outcome.is_refused_by_database) {
        http_fail_with(request, MHD_HTTP_BAD_REQUEST, &err);
    } else {
        connect_fail_for(request, &err);
    }
    put_outcome_free(&outcome);
}

static bool read_state(const char *state, enum connector_target *target)
{
    static const char *const names[] = {
        [TARGET_RUNNING] = "RUNNING", [TARGET_PAUSED] = "PAUSED", [TARGET_STOPPED] = "STOPPED"};

    for (*target = 0; *target < COUNT_OF(names); (*target)++) {
        if (strcasecmp(state, names[*target]) == 0) {
            return true;
        }
    }
    return false;
}

void connect_create(struct http_request *request)
{
    json_t *body = body_read_creation(request);

    if (!body) {
        return;
    }
    const char *name = json_string_value(json_object_get(body, "name"));
    const char *state = json_string_value(json_object_get(body, "initial_state"));
    struct connector_put change = {
        .mode = PUT_CREATE,
        .name = arena_text(&request->arena, text_trim(slice_of(name ? name : ""))),
        .config = json_object_get(body, "config"),
    };

    if (read_state(state ? state : "RUNNING", &change.target)) {
        put(request, &change);
    } else {
        connect_fail(request, MHD_HTTP_INTERNAL_SERVER_ERROR,
                     "\"initial_state\" must be RUNNING, PAUSED or STOPPED");
    }
    json_decref(body);
}

static void put_body(struct http_request *request, enum put_mode mode)
{
    json_t *config = body_read_map(request);

    if (config) {
        put(request,
            &(struct connector_put){.mode = mode, .name = request->segments[1], .config = config});
    }
    json_decref(config);
}

void connect_put_config(struct http_request *request)
{
    put_body(request, PUT_REPLACE);
}

void connect_patch_config(struct http_request *request)
{
    put_body(request, PUT_PATCH);
}

void connect_delete(struct http_request *request)
{
    json_t *warnings = json_array();
    struct error err;

    if (roster_drop(api_of(request)->catalog, request->segments[1], warnings, &err)) {
        request->status = MHD_HTTP_NO_CONTENT;
    } else {
        connect_fail_for(request, &err);
    }
    json_decref(warnings);
}
