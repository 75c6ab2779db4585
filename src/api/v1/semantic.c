#include "api/v1/semantic.h"

#include <microhttpd.h>

#include "api/access/rights.h"
#include "api/api.h"

enum {
    MOST_RETRIES = 3
};

static struct catalog *catalog_of(const struct http_request *request)
{
    return ((const struct api *)request->context)->catalog;
}

/* A quoted name may hold anything, and a header may not. */
static const char *header_text(const char *name, struct arena *arena)
{
    char *text = arena_string(arena, name);

    for (char *next = text; *next; next++) {
        *next = (char)(*next >= ' ' && *next <= '~' ? *next : '?');
    }
    return text;
}

static http_handler route_again;

static bool is_surveyed(const struct semantic_read *read)
{
    return read->read.readings->shape->space == read->route.surveyed_space;
}

static void name_server(struct http_request *request)
{
    const struct semantic_read *read = request->state;

    http_add_header(request, "Weir-Served-By", header_text(read->route.query, &request->arena));
}

static void compute(struct http_request *request)
{
    struct semantic_read *read = request->state;
    struct answer answer;
    struct error err;

    name_server(request);
    if (answer_compute(&read->route.recipe, read->read.readings, &answer, &err)) {
        read->write(read, &answer);
    } else {
        /* As with a view, a row that raises an error is no fault of the request. */
        read->refuse(request, err.code == ERROR_DATA ? MHD_HTTP_CONFLICT : http_status_of(&err),
                     &err);
    }
    answer_free(&answer);
    view_read_release(&read->read);
}

static void survey_and_compute(struct http_request *request)
{
    struct semantic_read *read = request->state;
    struct error err;
    enum store_result result = semantics_survey(catalog_of(request), read->route.query,
                                                read->read.readings->shape->space, &err);

    if (result == STORE_FOUND) {
        compute(request);
        return;
    }
    view_read_release(&read->read);
    if (result == STORE_MISSING) {
        http_hand_back(request, route_again);
    } else {
        read->refuse(request, http_status_of(&err), &err);
    }
}

static void answer_read(struct view_read *read)
{
    const struct semantic_read *own = (struct semantic_read *)read;

    if (!own->write) {
        name_server(read->request);
        semantic_open_events(read->request);
    } else if (is_surveyed(own)
                   ? http_offload(read->request, HTTP_READ_POOL, compute)
                   : http_offload(read->request, HTTP_STATEMENT_POOL, survey_and_compute)) {
        return;
    }
    view_read_release(read);
}

/* Its query was dropped meanwhile, as when the semantic view is replaced. */
static void route_again(struct http_request *request)
{
    struct semantic_read *read = request->state;
    struct error err;

    request->header_count = read->header_count;
    if (++read->retry_count <= MOST_RETRIES) {
        semantic_read_begin(read, request);
        return;
    }
    error_set(&err, ERROR_UNAVAILABLE, "the queries that serve this request keep being dropped");
    read->refuse(request, MHD_HTTP_SERVICE_UNAVAILABLE, &err);
}

/* Waiting could not make a suspended query's answer fresher. */
static void await_query(struct http_request *request)
{
    struct semantic_read *read = request->state;
    struct freshness freshness;
    struct error err;

    bool wants_more =
        parameters_freshness(request, &freshness, &err) && (freshness.is_strong || freshness.after);

    if (read->route.is_suspended && wants_more) {
        error_set(&err, ERROR_UNAVAILABLE,
                  "semantic view \"%s\" is suspended outside its active hours",
                  read->question.view);
        error_hint(&err,
                   "Leave out consistency and after, for its last answer and the age of that.");
        read->refuse(request, MHD_HTTP_SERVICE_UNAVAILABLE, &err);
        return;
    }
    view_read_begin_at(&read->read, request, &read->route.query, 1, answer_read,
                       wants_more && !read->route.is_new ? 0 : read->route.ticket, route_again);
}

static void refuse_route(struct semantic_read *read, struct http_request *request,
                         const struct error *err)
{
    read->refuse(request, read->route.is_at_cap ? MHD_HTTP_TOO_MANY_REQUESTS : http_status_of(err),
                 err);
}

static void start_query(struct http_request *request)
{
    struct semantic_read *read = request->state;
    struct error err;

    if (semantics_start(catalog_of(request), &read->question, &request->arena, &read->route,
                        &err)) {
        http_hand_back(request, await_query);
    } else {
        refuse_route(read, request, &err);
    }
}

void semantic_read_begin(struct semantic_read *read, struct http_request *request)
{
    struct freshness freshness;
    struct error err;

    request->state = read;
    read->header_count = request->header_count;
    if (!parameters_freshness(request, &freshness, &err) ||
        !semantics_route(catalog_of(request), &read->question, true, &request->arena, &read->route,
                         &err)) {
        refuse_route(read, request, &err);
    } else if (read->route.is_running) {
        await_query(request);
    } else {
        http_offload(request, HTTP_STATEMENT_POOL, start_query);
    }
}

void v1_list_semantic_views(struct http_request *request)
{
    http_answer(request, MHD_HTTP_OK,
                json_pack("{so}", "semantic_views",
                          rights_filter(request, semantics_describe_all(catalog_of(request)))));
}

static void describe(struct http_request *request)
{
    struct error err;
    json_t *description = semantics_describe(catalog_of(request), request->segments[2], &err);

    if (description) {
        http_answer(request, MHD_HTTP_OK, description);
    } else {
        http_fail(request, &err);
    }
}

static void explain(struct semantic_read *read, struct http_request *request)
{
    struct error err;

    if (semantics_route(catalog_of(request), &read->question, false, &request->arena, &read->route,
                        &err)) {
        http_answer(request, MHD_HTTP_OK, route_explain(&read->route));
    } else {
        http_fail(request, &err);
    }
}

void v1_read_semantic_view(struct http_request *request)
{
    static semantic_writer *const writers[] = {[SEMANTIC_JSON] = semantic_write_json,
                                               [SEMANTIC_CSV] = semantic_write_csv,
                                               [SEMANTIC_EVENTS] = NULL};
    struct semantic_read *read = arena_alloc(&request->arena, 1, sizeof *read);
    enum semantic_format format;
    struct error err;

    if (!rights_check_semantic_view(request, request->segments[2], &err) ||
        (request->parameter_count &&
         !semantic_read_parameters(request, &request->arena, &read->question, &format, &err))) {
        http_fail(request, &err);
    } else if (!request->parameter_count) {
        describe(request);
    } else if (format == SEMANTIC_EXPLANATION) {
        explain(read, request);
    } else {
        read->write = writers[format];
        read->refuse = http_fail_with;
        semantic_read_begin(read, request);
    }
}
