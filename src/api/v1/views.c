#include "api/v1/views.h"

#include <microhttpd.h>

#include "api/access/rights.h"
#include "api/cluster/gather.h"
#include "api/v1/events.h"
#include "api/v1/parameters.h"
#include "api/v1/view_read.h"
#include "catalog/view_json.h"

static json_t *status_of(const struct api *api, const char *name)
{
    json_t *status = view_json_status(api->board, name);
    struct reading reading;
    struct error unused;

    if (!status && shards_describe(api, name, &reading, &unused)) {
        status = view_json_of_reading(name, &reading);
        reading_release(&reading);
    }
    return status;
}

void v1_list_views(struct http_request *request)
{
    size_t count;
    const char **names = shards_names(request->context, &request->arena, &count);
    json_t *views = json_array();

    for (size_t i = 0; i < count; i++) {
        json_t *status =
            catalog_hides_view(names[i]) ? NULL : status_of(request->context, names[i]);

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

static bool write_page(struct http_request *request, const struct reading *reading,
                       struct error *err)
{
    struct buffer *answer = &request->answer;
    struct buffer next = {0};
    struct page_request page;

    buffer_append_text(answer, "{\"rows\":[");
    bool is_written = parameters_page(request, reading->shape->plan, &page, err) &&
                      reader_page(reading, &page, answer, &next, err);

    if (is_written) {
        buffer_append_text(answer, next.length ? "],\"next\":\"" : "],\"next\":null");
        parameters_write_cursor(buffer_slice(&next), answer);
        buffer_append_text(answer, next.length ? "\"}" : "}");
        view_read_succeed(request);
    }
    buffer_free(&next);
    return is_written;
}

/* On a worker, because a filter may have to read the whole view. It releases the reading. */
static void answer_page(struct http_request *request)
{
    struct view_read *read = request->state;
    struct error err;

    if (!write_page(request, read->readings, &err)) {
        http_fail(request, &err);
    }
    view_read_release(read);
}

static bool open_gather(struct http_request *request, struct gather **gather,
                        struct reading *reading, struct error *err)
{
    const char *name = request->segments[V1_NAME_SEGMENT];
    struct freshness freshness;
    struct spread_table table;

    if (!rights_check_view(request, name, err) || !parameters_freshness(request, &freshness, err)) {
        return false;
    }
    if (!shards_find(request->context, name, &table)) {
        error_set(err, ERROR_NOT_FOUND, "view \"%s\" does not exist", name);
        return false;
    }
    *gather = gather_open(request->context, &table, &freshness, INT64_MAX, reading);
    return true;
}

static void gather_page(struct http_request *request)
{
    struct gather *gather;
    struct reading reading;
    struct error err;

    if (!open_gather(request, &gather, &reading, &err)) {
        http_fail(request, &err);
        return;
    }
    reading.shape->read_count++;
    if (write_page(request, &reading, &err) && gather_check_lag(gather, &err)) {
        gather_add_headers(gather, request);
    } else {
        gather_fail(request, &err);
    }
    reading_release(&reading);
}

/* The gate has sent a key, or a request for events, to its bay. */
static bool is_page_of_spread_table(const struct http_request *request)
{
    struct spread_table table;
    bool is_page = shards_find(request->context, request->segments[V1_NAME_SEGMENT], &table) &&
                   !parameters_name_a_key(request, table.query->shape->plan);

    shards_release(&table);
    return is_page;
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
    if (is_page_of_spread_table(request)) {
        http_offload(request, HTTP_GATHER_POOL, gather_page);
        return;
    }
    struct view_read *read = arena_alloc(&request->arena, 1, sizeof *read);

    view_read_begin(read, request, &request->segments[V1_NAME_SEGMENT], 1, answer_read);
}
