/* A SELECT from a semantic view, answered in the layouts of a pull query. */
#include <microhttpd.h>

#include "api/access/rights.h"
#include "api/ksql/query.h"
#include "api/v1/semantic.h"
#include "data/ksql_type.h"
#include "sql/semantic_syntax.h"

static void write_rows(struct semantic_read *read, const struct answer *answer)
{
    struct http_request *request = read->read.request;
    struct row_writer *writer = read->context;
    struct column *columns = arena_alloc(&request->arena, answer->column_count, sizeof *columns);
    struct value *row = arena_alloc(&request->arena, answer->column_count, sizeof *row);

    for (size_t i = 0; i < answer->column_count; i++) {
        columns[i] =
            (struct column){.name = answer->columns[i].name,
                            .type = ksql_type_for(answer->columns[i].type, &request->arena)};
    }
    writer->columns = columns;
    writer->column_count = answer->column_count;
    row_writer_begin(writer, read->route.query, NULL, &request->answer);
    for (size_t next = 0; next < answer->row_count; next++) {
        for (size_t i = 0; i < answer->column_count; i++) {
            const struct value *value = &answer->rows[next].values[i];

            row[i] = value_is_null(value)
                         ? *value
                         : ksql_value_for(answer->columns[i].type, value, &request->arena);
        }
        row_writer_add(writer, row, false, &request->answer);
    }
    row_writer_end(writer, NULL, &request->answer);
    arena_free(&writer->scratch);
    request->content_type = layout_content_type(writer->layout);
    request->status = MHD_HTTP_OK;
}

static void refuse(struct http_request *request, unsigned status, const struct error *err)
{
    (void)status;
    query_refuse(NULL, request, err);
}

bool query_serve_semantic(struct http_request *request, const char *text, bool is_query_stream)
{
    struct catalog *catalog = ((const struct api *)request->context)->catalog;
    struct arena *arena = &request->arena;
    struct sql_name name;
    struct error err;

    if (!semantics_are_any(catalog) || !sql_peek_source(slice_of(text), arena, &name) ||
        !semantics_claim_name(catalog, &name, arena)) {
        return false;
    }
    if (catalog->is_standby) {
        error_set(&err, ERROR_UNAVAILABLE, "the cluster's owner is out of reach");
        error_cause(&err, "Only the owner answers for a semantic view.");
        query_refuse(NULL, request, &err);
        return true;
    }
    const struct sql_query *query =
        sql_parse_query(slice_of(arena_string(arena, text)), arena, &err);
    struct semantic_read *read = arena_alloc(arena, 1, sizeof *read);
    struct row_writer *writer = arena_alloc(arena, 1, sizeof *writer);

    *read = (struct semantic_read){.write = write_rows, .refuse = refuse, .context = writer};
    if (!query || !question_of_query(query, arena, &read->question, &err) ||
        !rights_check_semantic_view(request, read->question.view, &err)) {
        if (!query && err.code == ERROR_UNSUPPORTED && strstr(err.message, "EMIT")) {
            error_hint(
                &err,
                "To follow a semantic view, ask /v1/semantic with Accept: text/event-stream.");
        }
        query_refuse(NULL, request, &err);
    } else if (!layout_negotiate(request, is_query_stream, LAYOUT_LINES, &writer->layout, &err)) {
        query_fail(request, QUERY_NOT_ACCEPTABLE, &err);
    } else {
        request->sends_lines_apart = !is_query_stream && writer->layout == LAYOUT_LINES;
        semantic_read_begin(read, request);
    }
    return true;
}
