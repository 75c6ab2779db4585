#include "api/ksql/query.h"

#include <microhttpd.h>

#include "api/access/rights.h"
#include "api/cluster/shards.h"
#include "base/json.h"
#include "catalog/semantic/semantics.h"
#include "format/json_reader.h"

enum {
    /* A longer request could take its planning long enough to hold up other connections. */
    LONGEST_QUICK_BODY = 4096,
    LONGEST_SEMANTIC_BODY = 64 * 1024,
};

/* The two routes differ in what they call things. */
struct dialect {
    const char *text;
    const char *properties;
    bool is_query_stream;
};

static const struct dialect query_dialect = {"ksql", "streamsProperties", false};
static const struct dialect query_stream_dialect = {"sql", "properties", true};

/* What is shared by every kind of query */

static void append_error(struct served_query *query, enum query_error_code code,
                         const struct error *err)
{
    query->out.length = 0;
    if (query->prepared.kind != PREPARED_PRINT) {
        row_writer_end_in_error(&query->writer, code, err, &query->out);
        return;
    }
    json_t *error = query_error_json(code, err);

    json_append(error, &query->out);
    buffer_append_byte(&query->out, '\n');
    json_decref(error);
}

bool query_open_stream(struct served_query *query, struct http_request *request,
                       struct http_stream_spec spec)
{
    struct error err;

    error_set(&err, ERROR_UNAVAILABLE, "the server is shutting down");
    append_error(query, QUERY_SHUTTING_DOWN, &err);
    spec.context = query;
    spec.parting = buffer_slice(&query->out);
    query->stream = http_stream_open(request, &spec, &err);
    query->out.length = 0;
    if (!query->stream) {
        query_fail(request, http_is_closing(request) ? QUERY_SHUTTING_DOWN : QUERY_TOO_MANY, &err);
    }
    return query->stream != NULL;
}

void query_end_in_error(struct served_query *query, enum query_error_code code,
                        const struct error *err)
{
    append_error(query, code, err);
    http_stream_end(query->stream, buffer_slice(&query->out));
    query->out.length = 0;
}

/* Text that did not prepare is not repeated: nothing says which parts of it are secret. */
void query_refuse(const struct served_query *query, struct http_request *request,
                  const struct error *err)
{
    enum query_error_code code = query_error_code_of(err);
    json_t *body = query_error_json(code, err);

    if (code == QUERY_BAD_STATEMENT) {
        json_object_update_new(body,
                               json_pack("{ss ss s[]}", "@type", "statement_error", "statementText",
                                         query ? query->prepared.text : "", "entities"));
    }
    if (err->line) {
        json_object_update_new(body,
                               json_pack("{si si}", "line", err->line, "column", err->column));
    }
    request->content_type = NULL;
    http_answer(request, (unsigned)code / 100, body);
}

void query_free(struct served_query *query)
{
    struct arena arena = query->arena;

    catalog_release_query(query->api->catalog, &query->prepared);
    buffer_free(&query->out);
    arena_free(&query->writer.scratch);
    arena_free(&arena);
}

/* The request */

static bool read_settings(const struct json_node *body, const char *name, json_t **out,
                          struct error *err)
{
    const struct json_node *node = json_node_member(body, name);

    if (!node || node->kind == JSON_KIND_NULL || (node->kind == JSON_KIND_OBJECT && !node->count)) {
        return true;
    }
    if (node->kind != JSON_KIND_OBJECT) {
        error_set(err, ERROR_INVALID, "field \"%s\" is not an object", name);
        return false;
    }
    *out = json_parse_object_with(node->text, 0, err);
    return *out != NULL;
}

static const char *read_text(const struct json_node *body, const char *name, struct arena *arena,
                             struct error *err)
{
    const struct json_node *node = json_node_member(body, name);

    if (!node || node->kind != JSON_KIND_STRING) {
        error_set(err, ERROR_INVALID, "field \"%s\" %s", name,
                  node ? "is not a string" : "is missing");
        error_hint(err, "The body is a JSON object with a string by that name.");
        return NULL;
    }
    if (memchr(node->text.data, '\0', node->text.length)) {
        error_set(err, ERROR_INVALID, "field \"%s\" holds a NUL character", name);
        return NULL;
    }
    return arena_text(arena, node->text);
}

/* jansson would take a fifth of a pull query's time, so it gets only settings that are there. */
static bool read_body(const struct http_request *request, const struct dialect *dialect,
                      struct arena *arena, struct ksql_request *out, struct error *err)
{
    struct json_reader reader = {0};
    const struct json_node *body = json_read(&reader, buffer_slice(&request->body), arena, err);

    out->text = body ? read_text(body, dialect->text, arena, err) : NULL;
    bool is_valid = out->text && read_settings(body, dialect->properties, &out->properties, err) &&
                    read_settings(body, "sessionVariables", &out->variables, err);

    json_reader_free(&reader);
    return is_valid;
}

static bool choose_layout(struct served_query *query, const struct http_request *request,
                          struct error *err)
{
    const struct dialect *dialect = request->state;
    bool is_as_in_2020 = query->prepared.is_legacy && !dialect->is_query_stream;
    enum row_layout *layout = &query->writer.layout;

    if (!layout_negotiate(request, dialect->is_query_stream,
                          is_as_in_2020 ? LAYOUT_ELEMENTS : LAYOUT_LINES, layout, err)) {
        return false;
    }
    if (query->prepared.kind == PREPARED_PRINT && dialect->is_query_stream &&
        *layout != LAYOUT_LINES) {
        error_set(err, ERROR_UNSUPPORTED, "on this route PRINT is served only as %s",
                  layout_content_type(LAYOUT_LINES));
        return false;
    }
    return true;
}

static void serve(struct served_query *query, struct http_request *request)
{
    struct error err;

    if (!choose_layout(query, request, &err)) {
        query_fail(request, QUERY_NOT_ACCEPTABLE, &err);
        query_free(query);
        return;
    }
    request->content_type = layout_content_type(query->writer.layout);
    /* Clients of this route in Python take each chunk for one row. */
    request->sends_lines_apart =
        request->state == &query_dialect && query->writer.layout == LAYOUT_LINES;
    buffer_free(&request->body);
    if (query->prepared.kind == PREPARED_PULL) {
        query_serve_pull(query, request);
    } else if (query->prepared.kind == PREPARED_PUSH) {
        query_serve_push(query, request);
    } else {
        query_serve_print(query, request);
    }
}

/* False if it needs to wait, and may not. Otherwise the request is answered. */
static bool try_to_serve(struct http_request *request, bool may_wait)
{
    struct arena arena = {0};
    struct served_query *query = arena_alloc(&arena, 1, sizeof *query);
    struct ksql_request asked = {0};
    struct error err;

    query->arena = arena;
    query->api = request->context;
    rights_limit_query(request, &asked);
    bool is_read = read_body(request, request->state, &query->arena, &asked, &err);
    bool is_prepared = is_read && catalog_prepare_query(query->api->catalog, &asked, may_wait,
                                                        &query->arena, &query->prepared, &err);

    json_decref(asked.properties);
    json_decref(asked.variables);
    if (is_prepared &&
        (may_wait || (query->prepared.kind == PREPARED_PULL && !query_must_gather(query)))) {
        serve(query, request);
    } else if (is_prepared) {
        query_free(query);
    } else {
        if (!is_read) {
            query_fail(request, QUERY_BAD_REQUEST, &err);
        } else if (may_wait || err.code != ERROR_UNAVAILABLE) {
            query_refuse(NULL, request, &err);
        }
        arena = query->arena;
        arena_free(&arena);
    }
    return request->status != 0;
}

static void serve_on_worker(struct http_request *request)
{
    try_to_serve(request, true);
}

static bool is_served_as_semantic(struct http_request *request, const struct dialect *dialect)
{
    struct ksql_request asked = {0};
    struct error unused;
    bool is_read = semantics_are_any(((const struct api *)request->context)->catalog) &&
                   request->body.length <= LONGEST_SEMANTIC_BODY &&
                   read_body(request, dialect, &request->arena, &asked, &unused);

    json_decref(asked.properties);
    json_decref(asked.variables);
    return is_read && query_serve_semantic(request, asked.text, dialect->is_query_stream);
}

bool ksql_pulls_spread_table(const struct api *api, struct http_request *request)
{
    bool is_query_stream = strcmp(request->segments[0], "query-stream") == 0;
    struct ksql_request asked = {0};
    struct spread_table table = {0};
    struct error unused;
    bool is_read = request->body.length <= LONGEST_SEMANTIC_BODY &&
                   read_body(request, is_query_stream ? &query_stream_dialect : &query_dialect,
                             &request->arena, &asked, &unused);
    const char *name = is_read ? catalog_find_pulled_name(&asked, &request->arena) : NULL;
    bool is_spread =
        name && shards_find(api, name, &table) && strcmp(table.query->table, name) == 0;

    shards_release(&table);
    json_decref(asked.properties);
    json_decref(asked.variables);
    return is_spread;
}

static void dispatch(struct http_request *request, const struct dialect *dialect)
{
    if (is_served_as_semantic(request, dialect)) {
        return;
    }
    request->state = (void *)dialect;
    if (request->body.length > LONGEST_QUICK_BODY || !try_to_serve(request, false)) {
        bool must_gather =
            shards_are_any(request->context) && ksql_pulls_spread_table(request->context, request);

        http_offload(request, must_gather ? HTTP_GATHER_POOL : HTTP_STATEMENT_POOL,
                     serve_on_worker);
    }
}

void ksql_query(struct http_request *request)
{
    dispatch(request, &query_dialect);
}

void ksql_query_stream(struct http_request *request)
{
    dispatch(request, &query_stream_dialect);
}

static void close_query(struct http_request *request)
{
    const struct api *api = request->context;
    struct json_reader reader = {0};
    struct error err;
    const struct json_node *body =
        json_read(&reader, buffer_slice(&request->body), &request->arena, &err);
    const char *id = body ? read_text(body, "queryId", &request->arena, &err) : NULL;

    json_reader_free(&reader);
    if (id && streams_end_push(api->streams, id)) {
        request->status = MHD_HTTP_OK;
        return;
    }
    if (id) {
        error_set(&err, ERROR_NOT_FOUND, "No query with id %s", id);
    }
    query_fail(request, QUERY_BAD_REQUEST, &err);
}

void ksql_close_query(struct http_request *request)
{
    http_offload(request, HTTP_STATEMENT_POOL, close_query);
}
