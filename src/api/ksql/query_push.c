/* A push query: the runtime writes its rows to the client's backlog, and never waits for it. */
#include <stdatomic.h>

#include "api/ksql/query.h"

enum {
    MOST_PUSH_QUERIES = 2500 /* The other streams are left for scans and PRINT. */
};

static _Atomic size_t running_count;

static bool on_row(void *context, const struct value *row, bool is_deletion, struct error *err)
{
    struct served_query *query = context;
    size_t limit = http_stream_shed(query->stream);

    if (limit) {
        error_set(err, ERROR_UNAVAILABLE, "the client is too slow, so its query was ended");
        error_cause(err, "More than %zu KB of rows were waiting for it, and were dropped.",
                    limit / 1024);
        error_hint(err, "Read faster, select less, or consume a persistent query's topic.");
        return false;
    }
    row_writer_add(&query->writer, row, is_deletion, &query->out);
    http_stream_write(query->stream, buffer_slice(&query->out));
    buffer_reset(&query->out);
    return true;
}

static void on_flush(void *context)
{
    struct served_query *query = context;

    http_stream_flush(query->stream);
    buffer_free(&query->out);
    arena_free(&query->writer.scratch);
}

static bool is_full(void *context)
{
    return http_stream_is_full(((struct served_query *)context)->stream);
}

static void on_room(void *context)
{
    streams_wake(((struct served_query *)context)->api->streams);
}

static void on_end(void *context, enum push_end end, const struct error *err)
{
    struct served_query *query = context;

    if (end == PUSH_FAILED) {
        query_end_in_error(query, QUERY_SERVER_ERROR, err);
        return;
    }
    row_writer_end(&query->writer, end == PUSH_LIMIT_REACHED ? "Limit Reached" : "Query Completed",
                   &query->out);
    http_stream_end(query->stream, buffer_slice(&query->out));
}

static void release(void *context)
{
    struct served_query *query = context;

    if (query->state) {
        streams_close_push(query->api->streams, query->state);
    }
    running_count--;
    query_free(query);
}

void query_serve_push(struct served_query *query, struct http_request *request)
{
    const struct stream_plan *plan = query->prepared.push;
    struct push_spec spec = {.name = query->prepared.id,
                             .plan = plan,
                             .on_row = on_row,
                             .on_flush = on_flush,
                             .is_full = is_full,
                             .on_end = on_end,
                             .context = query};
    struct error err;

    if (++running_count > MOST_PUSH_QUERIES) {
        error_set(&err, ERROR_CONFLICT, "%d push queries are running, which is the limit",
                  MOST_PUSH_QUERIES);
        error_hint(&err, "End some: SHOW QUERIES lists them.");
        query_fail(request, QUERY_TOO_MANY, &err);
        release(query);
        return;
    }
    query->writer.is_push = true;
    query->writer.columns = plan->columns;
    query->writer.column_count = plan->root->column_count;
    row_writer_begin(&query->writer, query->prepared.id, NULL, &request->answer);
    if (!query_open_stream(query, request,
                           (struct http_stream_spec){.on_room = on_room, .release = release})) {
        release(query);
        return;
    }
    query->state = streams_open_push(query->api->streams, &spec, &err);
    if (!query->state) {
        query_refuse(query, request, &err);
    }
}
