/* query.h - a SELECT or PRINT, from its request until its answer has ended. */
#pragma once

#include "api/api.h"
#include "api/ksql/rows.h"
#include "catalog/ksql/requests.h"
#include "http/stream.h"

/* A streamed answer may outlast its request, so this has an arena of its own, and lives in it. */
struct served_query {
    struct arena arena;
    const struct api *api;
    struct prepared_query prepared;
    struct row_writer writer;
    struct buffer out; /* What is about to be written. */
    struct http_stream *stream;
    void *state; /* Of its kind. */
};

/* Whether serving it would wait for other nodes. */
bool query_must_gather(const struct served_query *query);
/* Each answers the request, and frees the query sooner or later. The last two may wait. */
void query_serve_pull(struct served_query *query, struct http_request *request);
void query_serve_push(struct served_query *query, struct http_request *request);
void query_serve_print(struct served_query *query, struct http_request *request);

/* False, with nothing done, unless the text selects from a semantic view. It is not for a worker.
 */
bool query_serve_semantic(struct http_request *request, const char *text, bool is_query_stream);

/* Streams the answer, with the query as the context. If it cannot, it answers with the reason. */
MUST_CHECK bool query_open_stream(struct served_query *query, struct http_request *request,
                                  struct http_stream_spec spec);
/* Ends the stream. The buffer is left empty. */
void query_end_in_error(struct served_query *query, enum query_error_code code,
                        const struct error *err);
/* Answers a request for which nothing has been sent. */
void query_refuse(const struct served_query *query, struct http_request *request,
                  const struct error *err);
void query_free(struct served_query *query);

/* Whether a request to either route is a pull query on a table that is spread. */
bool ksql_pulls_spread_table(const struct api *api, struct http_request *request);

http_handler ksql_query;
http_handler ksql_query_stream;
http_handler ksql_close_query;
