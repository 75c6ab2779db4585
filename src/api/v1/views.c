#include "api/v1/views.h"

#include <microhttpd.h>

#include "api/access/rights.h"
#include "api/api.h"
#include "api/v1/events.h"
#include "api/v1/parameters.h"
#include "api/v1/view_read.h"
#include "catalog/view_json.h"

void v1_list_views(struct http_request *request)
{
    size_t count;
    const char **names = board_names(view_read_board(request), &request->arena, &count);
    json_t *views = json_array();

    for (size_t i = 0; i < count; i++) {
        json_t *status = catalog_hides_view(names[i])
                             ? NULL
                             : view_json_status(view_read_board(request), names[i]);

        if (status) {
            json_array_append_new(views, status);
        }
    }
    http_answer(request, MHD_HTTP_OK, json_pack("{so}", "views", rights_filter(request, views)));
}

static void answer_lookup(struct view_read *read)
{
    struct http_request *request = read->request;
    struct error err;
    const struct value *key = parameters_key(request, read->readings->shape->plan, &err);
    enum store_result result =
        key ? reader_lookup(read->readings, key, &request->answer, &err) : STORE_FAILED;

    if (result == STORE_FOUND) {
        view_read_succeed(request);
        return;
    }
    if (result == STORE_MISSING) {
        error_set(&err, ERROR_NOT_FOUND, "view \"%s\" has no row with that key", read->names[0]);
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
    if (parameters_page(request, read->readings->shape->plan, &page, &err) &&
        reader_page(read->readings, &page, answer, &next, &err)) {
        buffer_append_text(answer, next.length ? "],\"next\":\"" : "],\"next\":null");
        parameters_write_cursor(buffer_slice(&next), answer);
        buffer_append_text(answer, next.length ? "\"}" : "}");
        view_read_succeed(request);
    } else {
        http_fail(request, &err);
    }
    buffer_free(&next);
    view_read_release(read);
}

static void answer_read(struct view_read *read)
{
    const char *accept = http_header(read->request, MHD_HTTP_HEADER_ACCEPT);

    if (accept && strstr(accept, "text/event-stream")) {
        events_open(read->request, read->readings);
    } else if (parameters_name_a_key(read->request, read->readings->shape->plan)) {
        answer_lookup(read);
    } else if (http_offload(read->request, HTTP_READ_POOL, answer_page)) {
        return;
    }
    view_read_release(read);
}

void v1_read_view(struct http_request *request)
{
    struct view_read *read = arena_alloc(&request->arena, 1, sizeof *read);

    view_read_begin(read, request, &request->segments[2], 1, answer_read);
}
