/* A pull query on a table: answered at once if it is small, and otherwise streamed. */
#include <microhttpd.h>

#include "api/ksql/query.h"
#include "cache/stream/pull.h"

enum {
    QUICK_STEPS = 64, /* What the connection's own thread may read. */
    USUAL_ANSWER_BYTES = 512,
    STEPS_AT_ONCE = 4096,
    BYTES_AT_ONCE = 32 * 1024,
};

static enum pull_step append_rows(struct served_query *query, size_t budget, struct buffer *out,
                                  struct error *err)
{
    while (out->length < BYTES_AT_ONCE) {
        const struct value *row;
        enum pull_step step = pull_next(query->state, &budget, &row, err);

        if (step != PULL_ROW) {
            return step;
        }
        row_writer_add(&query->writer, row, false, out);
    }
    return PULL_PAUSED;
}

static bool fill(void *context)
{
    struct served_query *query = context;
    struct error err;
    enum pull_step step = append_rows(query, STEPS_AT_ONCE, &query->out, &err);

    http_stream_write(query->stream, buffer_slice(&query->out));
    buffer_reset(&query->out);
    if (step == PULL_FAILED) {
        query_end_in_error(query, QUERY_SERVER_ERROR, &err);
    } else if (step == PULL_ENDED) {
        row_writer_end(&query->writer, NULL, &query->out);
        http_stream_end(query->stream, buffer_slice(&query->out));
    }
    return step == PULL_PAUSED;
}

static void release(void *context)
{
    struct served_query *query = context;

    pull_close(query->state);
    query_free(query);
}

void query_serve_pull(struct served_query *query, struct http_request *request)
{
    static const struct http_stream_spec spec = {
        .fill = fill, .pool = HTTP_READ_POOL, .release = release};
    const struct pull_plan *plan = query->prepared.pull;
    struct error err;

    query->state = pull_open(plan, query->api->board, &query->arena, &err);
    if (!query->state) {
        query_refuse(query, request, &err);
        query_free(query);
        return;
    }
    query->writer.columns = plan->columns;
    query->writer.column_count = plan->column_count;
    buffer_reserve(&request->answer, USUAL_ANSWER_BYTES);
    row_writer_begin(&query->writer, query->prepared.id, plan->is_key, &request->answer);
    enum pull_step step = append_rows(query, QUICK_STEPS, &request->answer, &err);

    if (step == PULL_ENDED) {
        row_writer_end(&query->writer, NULL, &request->answer);
        request->status = MHD_HTTP_OK;
    } else if (step == PULL_FAILED) {
        query_refuse(query, request, &err);
    } else if (query_open_stream(query, request, spec)) {
        return;
    }
    release(query);
}
