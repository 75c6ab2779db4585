#include "api/v1/views.h"

#include <microhttpd.h>

#include "api/api.h"
#include "api/v1/parameters.h"
#include "base/clock.h"
#include "base/map.h"
#include "catalog/view_json.h"

/* A read, from its arrival to its answer. */
struct view_read {
    struct waiter waiter;
    struct http_request *request;
    const char *view;
    struct freshness freshness;
    struct reading reading;
};

static struct board *board_of(const struct http_request *request)
{
    return engine_board(((const struct api *)request->context)->engine);
}

void v1_list_views(struct http_request *request)
{
    size_t count;
    const char **names = board_names(board_of(request), &request->arena, &count);
    json_t *views = json_array();

    for (size_t i = 0; i < count; i++) {
        json_t *status =
            catalog_hides_view(names[i]) ? NULL : view_json_status(board_of(request), names[i]);

        if (status) {
            json_array_append_new(views, status);
        }
    }
    http_answer(request, MHD_HTTP_OK, json_pack("{so}", "views", views));
}

/* Digits are written from the end of a small block, because printf would show in a lookup's cost.
 */
static char *write_digits(char *end, uint64_t number, unsigned base)
{
    do {
        *--end = "0123456789abcdef"[number % base];
        number /= base;
    } while (number);
    return end;
}

static char *digits_room(struct http_request *request)
{
    enum {
        ROOM = 24
    };
    char *end = arena_bytes(&request->arena, ROOM) + ROOM - 1;

    *end = '\0';
    return end;
}

static void add_position_headers(struct view_read *read)
{
    struct http_request *request = read->request;

    http_add_header(request, "Weir-Position", read->reading.position);
    http_add_header(
        request, "Weir-Lag-Ms",
        write_digits(digits_room(request), (uint64_t)reading_lag_ms(&read->reading), 10));
}

/* The answer has been written. Its tag is its hash, so it changes only when the rows do. */
static void succeed(struct http_request *request)
{
    const char *known = http_header(request, MHD_HTTP_HEADER_IF_NONE_MATCH);
    char *end = digits_room(request) - 1;
    char *tag = write_digits(end, map_hash(buffer_slice(&request->answer)), 16) - 1;

    *tag = '"';
    *end = '"';
    http_add_header(request, MHD_HTTP_HEADER_ETAG, tag);
    request->status = known && (strstr(known, tag) || strcmp(known, "*") == 0)
                          ? MHD_HTTP_NOT_MODIFIED
                          : MHD_HTTP_OK;
}

static void answer_lookup(struct view_read *read)
{
    struct http_request *request = read->request;
    struct error err;
    const struct value *key = parameters_key(request, read->reading.shape->plan, &err);
    enum store_result result =
        key ? reader_lookup(&read->reading, key, &request->answer, &err) : STORE_FAILED;

    if (result == STORE_FOUND) {
        succeed(request);
        return;
    }
    if (result == STORE_MISSING) {
        error_set(&err, ERROR_NOT_FOUND, "view \"%s\" has no row with that key", read->view);
    }
    http_fail(request, &err);
}

/* On a worker, because a filter may have to read the whole view. It releases the reading. */
static void answer_page(struct http_request *request)
{
    struct view_read *read = request->state;
    struct buffer *answer = &request->answer;
    struct buffer next = {0};
    struct page_request page;
    struct error err;

    buffer_append_text(answer, "{\"rows\":[");
    if (parameters_page(request, read->reading.shape->plan, &page, &err) &&
        reader_page(&read->reading, &page, answer, &next, &err)) {
        buffer_append_text(answer, next.length ? "],\"next\":\"" : "],\"next\":null");
        parameters_write_cursor(buffer_slice(&next), answer);
        buffer_append_text(answer, next.length ? "\"}" : "}");
        succeed(request);
    } else {
        http_fail(request, &err);
    }
    buffer_free(&next);
    reading_release(&read->reading);
}

static void refuse_for_now(struct view_read *read, const struct error *err)
{
    json_t *body = http_error_body(MHD_HTTP_SERVICE_UNAVAILABLE, err);

    json_object_set_new(body, "state", json_string(view_state_name(read->reading.state)));
    if (read->reading.state == VIEW_BACKFILLING || read->reading.progress.work) {
        json_object_set_new(body, "progress", view_json_progress(&read->reading.progress));
    }
    http_add_header(read->request, MHD_HTTP_HEADER_RETRY_AFTER, "1");
    http_answer(read->request, MHD_HTTP_SERVICE_UNAVAILABLE, body);
}

/* Answers the request itself if the reading may not be served. */
static bool check_reading(struct view_read *read)
{
    const struct reading *reading = &read->reading;
    struct error err;

    if (reading->state == VIEW_BACKFILLING) {
        error_set(&err, ERROR_UNAVAILABLE, "view \"%s\" is backfilling", read->view);
        error_hint(&err, "Try again soon, or wait for it with consistency=strong.");
    } else if (reading->ticket < read->waiter.ticket) {
        error_set(&err, ERROR_UNAVAILABLE, "view \"%s\" did not catch up with its database in time",
                  read->view);
        error_hint(&err, "Check the connector's status, or raise timeout_ms.");
    } else if (reading->state == VIEW_FAILED) {
        error_context(reading->error, "view \"%s\" has failed", read->view);
        http_fail_with(read->request, MHD_HTTP_CONFLICT, reading->error);
        return false;
    } else if (reading_lag_ms(reading) > read->freshness.max_lag_ms) {
        error_set(&err, ERROR_UNAVAILABLE, "view \"%s\" lags by more than max_lag_ms", read->view);
    } else {
        return true;
    }
    refuse_for_now(read, &err);
    return false;
}

static void answer_read(struct http_request *request)
{
    struct view_read *read = request->state;
    struct error err;

    if (!board_read(board_of(request), read->view, &read->reading, &err)) {
        http_fail(request, &err);
        return;
    }
    if (read->reading.state != VIEW_BACKFILLING) {
        add_position_headers(read);
    }
    if (check_reading(read)) {
        if (parameters_name_a_key(request, read->reading.shape->plan)) {
            answer_lookup(read);
        } else if (http_offload(request, HTTP_READ_POOL, answer_page)) {
            return;
        }
    }
    reading_release(&read->reading);
}

static void wake_read(struct waiter *waiter)
{
    http_resume(((struct view_read *)waiter)->request);
}

static bool check_accept(struct http_request *request)
{
    const char *accept = http_header(request, MHD_HTTP_HEADER_ACCEPT);
    struct error err;

    if (!accept || !strstr(accept, "text/event-stream")) {
        return true;
    }
    error_set(&err, ERROR_UNSUPPORTED, "views are served only as application/json");
    http_fail_with(request, MHD_HTTP_NOT_ACCEPTABLE, &err);
    return false;
}

void v1_read_view(struct http_request *request)
{
    struct view_read *read = arena_alloc(&request->arena, 1, sizeof *read);
    struct error err;

    request->state = read;
    read->request = request;
    read->view = request->segments[2];
    if (!check_accept(request)) {
        return;
    }
    if (!parameters_freshness(request, &read->freshness, &err)) {
        http_fail(request, &err);
    } else if (!read->freshness.is_strong) {
        answer_read(request);
    } else if (http_suspend(request, answer_read)) {
        read->waiter.deadline_ms = clock_steady_ms() + read->freshness.timeout_ms;
        read->waiter.wake = wake_read;
        board_await_barrier(board_of(request), read->view, &read->waiter);
    }
}
