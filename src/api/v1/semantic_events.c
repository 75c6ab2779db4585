/*
 * A semantic view's answer as Server-Sent Events: all of it, each time that it differs.
 *
 * It is made only when the client can take more, so a slow client gets fewer, and holds up nothing.
 */
#include <stdatomic.h>
#include <stdlib.h>

#include "api/api.h"
#include "api/v1/audience.h"
#include "api/v1/semantic.h"
#include "base/json.h"
#include "http/stream.h"

struct follower {
    struct arena arena;
    const struct api *api;
    struct question question;
    struct route route;
    struct http_stream *stream;
    struct subscription subscription;
    struct listener listener;
    bool is_subscribed;
    _Atomic bool owes_heartbeat;
    _Atomic bool has_news;
    uint64_t told; /* A hash of the last event, less its age. */
    struct buffer data;
};

static void send_event(struct follower *follower, const char *type, size_t lasting_length)
{
    struct buffer *data = &follower->data;
    uint64_t hash = map_hash((struct slice){data->data, lasting_length});

    if (hash == follower->told) {
        return;
    }
    follower->told = hash;
    /* A json column keeps its line breaks, which are only white space, and would end the line. */
    for (size_t i = 0; i < data->length; i++) {
        data->data[i] =
            (char)(data->data[i] == '\n' || data->data[i] == '\r' ? ' ' : data->data[i]);
    }
    buffer_append_text(data, "\n\n");
    http_stream_write(follower->stream, slice_of(type));
    http_stream_write(follower->stream, buffer_slice(data));
}

static void send_error(struct follower *follower, const char *type, const struct error *err)
{
    json_t *body = json_pack("{so}", "message", json_of_error(err));

    buffer_append_text(&follower->data, "data: ");
    json_append(body, &follower->data);
    json_decref(body);
    send_event(follower, type, follower->data.length);
}

static void send_answer(struct follower *follower, const struct reading *reading)
{
    struct answer answer;
    struct error err;

    if (answer_compute(&follower->route.recipe, reading, &answer, &err)) {
        buffer_append_text(&follower->data, "data: {");
        semantic_append_fields(&follower->route, &answer, &follower->data);
        size_t lasting_length = follower->data.length;

        semantic_append_age(&follower->route, reading, &follower->data);
        buffer_append_byte(&follower->data, '}');
        send_event(follower, "", lasting_length);
    } else {
        send_error(follower, "event: failed\n", &err);
    }
    answer_free(&answer);
}

/* If the survey drops the query, that wakes the follower again, to end it. */
static void send_if_surveyed(struct follower *follower, const struct reading *reading)
{
    struct route *route = &follower->route;
    uint32_t space = reading->shape->space;
    struct error err;
    enum store_result result =
        space == route->surveyed_space
            ? STORE_FOUND
            : semantics_survey(follower->api->catalog, route->query, space, &err);

    if (result == STORE_FOUND) {
        route->surveyed_space = space;
        send_answer(follower, reading);
    } else if (result == STORE_FAILED) {
        send_error(follower, "event: failed\n", &err);
    }
}

static void send_news(struct follower *follower)
{
    struct key_log written = {0};
    struct reading reading;
    struct error err;

    if (!board_take_changes(engine_board(follower->api->engine), &follower->subscription, &reading,
                            &written, &err)) {
        if (err.code != ERROR_UNAVAILABLE) {
            error_set(&err, ERROR_NOT_FOUND, "the query that served this request was dropped");
            error_hint(&err, "Ask again.");
            send_error(follower, "event: end\n", &err);
        }
        http_stream_end(follower->stream, (struct slice){0});
        return;
    }
    if (reading.state == VIEW_LIVE) {
        send_if_surveyed(follower, &reading);
    } else if (reading.state == VIEW_FAILED) {
        send_error(follower, "event: failed\n", reading.error);
    }
    reading_release(&reading);
    buffer_free(&written.ids);
}

static bool fill(void *context)
{
    struct follower *follower = context;

    if (atomic_exchange(&follower->owes_heartbeat, false)) {
        http_stream_write(follower->stream, slice_of(":\n\n"));
    }
    if (atomic_exchange(&follower->has_news, false)) {
        send_news(follower);
    }
    buffer_reset(&follower->data);
    http_stream_flush(follower->stream);
    return false;
}

static void wake(void *context)
{
    struct follower *follower = context;

    follower->has_news = true;
    http_stream_wake(follower->stream);
}

static void beat(void *context)
{
    struct follower *follower = context;

    follower->owes_heartbeat = true;
    http_stream_wake(follower->stream);
}

static void release(void *context)
{
    struct follower *follower = context;

    if (follower->is_subscribed) {
        audience_leave(follower->api->audience, &follower->listener);
        board_unsubscribe(engine_board(follower->api->engine), &follower->subscription);
        semantics_follow(follower->api->catalog, follower->route.query, false);
    }
    buffer_free(&follower->data);
    arena_free(&follower->arena);
    free(follower);
}

/* The stream outlasts the request, so it has a question and a route of its own. */
static bool find_route(struct follower *follower, const struct http_request *request,
                       struct error *err)
{
    enum semantic_format format;

    if (!semantic_read_parameters(request, &follower->arena, &follower->question, &format, err) ||
        !semantics_route(follower->api->catalog, &follower->question, true, &follower->arena,
                         &follower->route, err)) {
        return false;
    }
    error_set(err, ERROR_UNAVAILABLE, "the query that served this request was dropped");
    return follower->route.is_running;
}

void semantic_open_events(struct http_request *request)
{
    struct follower *follower = memory_alloc(1, sizeof *follower);
    struct http_stream_spec spec = {
        .fill = fill, .pool = HTTP_READ_POOL, .release = release, .context = follower};
    struct error err;

    follower->api = request->context;
    follower->has_news = true;
    follower->stream =
        find_route(follower, request, &err) ? http_stream_open(request, &spec, &err) : NULL;
    if (!follower->stream) {
        release(follower);
        http_fail(request, &err);
        return;
    }
    request->content_type = "text/event-stream";
    http_add_header(request, "Cache-Control", "no-store");
    follower->subscription =
        (struct subscription){.name = follower->route.query, .wake = wake, .context = follower};
    follower->listener = (struct listener){.beat = beat, .context = follower};
    follower->is_subscribed = true;
    semantics_follow(follower->api->catalog, follower->route.query, true);
    board_subscribe(engine_board(follower->api->engine), &follower->subscription);
    audience_join(follower->api->audience, &follower->listener);
}
