#include "api/cluster/gate.h"

#include <microhttpd.h>
#include <stdlib.h>
#include <unistd.h>

#include "api/cluster/forward.h"
#include "api/ksql/inserts.h"
#include "api/v1/parameters.h"
#include "base/clock.h"
#include "base/memory.h"
#include "http/router.h"

enum {
    MOST_FORWARDS = 256, /* At once. More wait their turn. */
    PAUSE_MICROSECONDS = 50 * 1000,
    CLOSING_MICROSECONDS = 300 * 1000,
    VIEW_MARGIN_MS = 5000,               /* Beyond timeout_ms, for the owner's own refusal. */
    LONGEST_FORWARD_MS = 15 * 60 * 1000, /* An ASSERT may wait for ten minutes. */
    LAG_MARGIN_MS = 20,
};

struct gate {
    struct api *spare;
    struct api *_Atomic owner;
    struct standby *standby;
    struct forwarder *forwarder;
    struct workers *workers;
    _Atomic bool is_closed;
};

enum request_kind {
    REQUEST_CHANGES,
    REQUEST_READS,
    REQUEST_READS_VIEWS, /* A standby has what it needs, if it may be stale. */
    REQUEST_ASKS_NODE,
};

static const struct {
    const char *method;
    const char *pattern;
    enum request_kind kind;
} request_kinds[] = {
    {"GET", "/v1/views/**", REQUEST_READS_VIEWS},
    {"POST", "/v1/lookup", REQUEST_READS_VIEWS},
    {"POST", "/query", REQUEST_READS_VIEWS},
    {"POST", "/query-stream", REQUEST_READS_VIEWS},
    {"GET", "/v1/cluster/locate/**", REQUEST_READS_VIEWS},
    {"GET", "/v1/cluster", REQUEST_ASKS_NODE},
    {"GET", "/clusterStatus", REQUEST_ASKS_NODE},
    {"GET", "/healthcheck", REQUEST_ASKS_NODE},
    {"GET", "/v1/ready", REQUEST_ASKS_NODE},
    {"GET", "/metrics", REQUEST_ASKS_NODE},
    {"GET", "/ui/**", REQUEST_ASKS_NODE},
    {"GET", "/chc/*", REQUEST_ASKS_NODE},
    {"GET", "/info", REQUEST_ASKS_NODE},
};

/* A request on its way. It is the request's `state`, until a handler here takes that. */
struct passage {
    struct job job;
    struct gate *gate;
    struct http_request *request;
    const struct http_route *routes;
    enum request_kind kind;
    struct freshness freshness;
    bool may_be_stale;
    int64_t patience_end_ms; /* For a node to take it. */

    /* Of this round of attempts. */
    bool has_tried_owner;
    size_t standbys_tried;
    struct forward_spec next; /* With no target, it pauses and begins another round. */
    struct arena arena;
    struct error *trouble; /* The last, or NULL. */
};

struct gate *gate_create(struct api *spare, struct standby *standby)
{
    struct gate *gate = memory_alloc(1, sizeof *gate);

    gate->spare = spare;
    gate->standby = standby;
    gate->forwarder = forwarder_create(spare->node);
    gate->workers = workers_create(MOST_FORWARDS);
    spare->gate = gate;
    return gate;
}

void gate_open(struct gate *gate, struct api *owner)
{
    owner->gate = gate;
    gate->owner = owner;
}

void gate_close(struct gate *gate)
{
    struct arena arena = {0};

    gate->is_closed = true;
    if (node_census(gate->spare->node, &arena).count > 1) {
        usleep(CLOSING_MICROSECONDS);
    }
    forwarder_interrupt(gate->forwarder);
    arena_free(&arena);
}

void gate_destroy(struct gate *gate)
{
    workers_destroy(gate->workers);
    forwarder_destroy(gate->forwarder);
    free(gate);
}

static struct gate *gate_of(const struct http_request *request)
{
    return ((const struct api *)request->context)->gate;
}

static void serve(struct http_request *request, const struct http_route *routes, struct api *api)
{
    request->context = api;
    request->state = NULL;
    http_add_header(request, NODE_HEADER, api->ksql_settings->address);
    router_dispatch(routes, request);
}

/* On a worker */

static void give_up(struct passage *passage)
{
    struct error err;

    error_set(&err, ERROR_UNAVAILABLE, "no node has taken the request in time");
    error_cause(&err, "The cluster has no owner.");
    if (passage->trouble) {
        err = *passage->trouble;
    }
    error_hint(&err, "GET /v1/cluster shows the nodes.");
    http_add_header(passage->request, MHD_HTTP_HEADER_RETRY_AFTER, "1");
    http_fail(passage->request, &err);
}

static void attempt(struct passage *passage)
{
    struct http_request *request = passage->request;

    if (!passage->trouble) {
        passage->trouble = arena_alloc(&request->arena, 1, sizeof *passage->trouble);
    }
    if (forward(passage->gate->forwarder, request, &passage->next, passage->trouble) ==
            FORWARD_LOST &&
        passage->kind == REQUEST_CHANGES) {
        error_hint(passage->trouble, "It may have done what was asked. Look before trying again.");
        http_fail(request, passage->trouble);
    }
}

static void run_job(struct job *job)
{
    struct passage *passage = (struct passage *)job;

    if (passage->next.target) {
        attempt(passage);
    } else if (clock_steady_ms() >= passage->patience_end_ms || passage->gate->is_closed) {
        give_up(passage);
    } else {
        usleep(PAUSE_MICROSECONDS);
        passage->has_tried_owner = false;
        passage->standbys_tried = 0;
    }
    arena_free(&passage->arena);
    http_resume(passage->request);
}

/* Choosing */

static const struct member *untried_standby(const struct passage *passage,
                                            const struct census *census)
{
    size_t passed = 0;

    for (const struct member *member = census->members;
         passage->may_be_stale && member < census->members + census->count; member++) {
        if (member->duty == DUTY_STANDBY && !member->is_self && !member->is_silent &&
            passed++ == passage->standbys_tried) {
            return member;
        }
    }
    return NULL;
}

static int64_t time_limit_ms(const struct passage *passage)
{
    return passage->kind == REQUEST_READS_VIEWS ? passage->freshness.timeout_ms + VIEW_MARGIN_MS
                                                : LONGEST_FORWARD_MS;
}

/* False if this node should answer as a standby. */
static bool choose_target(struct passage *passage)
{
    struct census census = node_census(passage->gate->spare->node, &passage->arena);
    bool can_stand_in = passage->may_be_stale && standby_is_ready(passage->gate->standby);
    const struct member *standby = untried_standby(passage, &census);
    const struct member *target = census.owner;

    if (target && !target->is_self && !passage->has_tried_owner &&
        !(target->is_silent && (can_stand_in || standby))) {
        passage->has_tried_owner = true;
    } else if (can_stand_in) {
        return false;
    } else {
        target = standby;
        passage->standbys_tried++;
    }
    passage->next = (struct forward_spec){.target = target,
                                          .deadline_ms = clock_steady_ms() + time_limit_ms(passage),
                                          .is_repeatable = passage->kind != REQUEST_CHANGES,
                                          .has_alternative = can_stand_in || standby};
    if (target) {
        passage->next.address =
            passage->routes == api_connect_routes ? target->connect_address : target->address;
        passage->next.listener = passage->routes == api_connect_routes ? PEER_CONNECT : PEER_KSQL;
    }
    return true;
}

/* It runs again after each attempt that gives no answer. */
static void pass(struct http_request *request)
{
    struct passage *passage = request->state;
    struct gate *gate = passage->gate;
    struct api *owner = gate->is_closed ? NULL : gate->owner;

    if (!owner && choose_target(passage)) {
        if (http_suspend(request, pass)) {
            workers_submit(gate->workers, &passage->job);
        } else {
            arena_free(&passage->arena);
        }
        return;
    }
    arena_free(&passage->arena);
    serve(request, passage->routes, owner ? owner : gate->spare);
}

static bool meets_bound(const struct passage *passage)
{
    const struct http_request *request = passage->request;
    struct reading reading;
    struct error unused;

    if (passage->freshness.max_lag_ms == INT64_MAX || !router_matches("/v1/views/*/**", request) ||
        !board_read(passage->gate->spare->board, request->segments[2], &reading, &unused)) {
        return false;
    }
    bool is_met = reading.state == VIEW_LIVE &&
                  reading_lag_ms(&reading) + LAG_MARGIN_MS <= passage->freshness.max_lag_ms;

    reading_release(&reading);
    return is_met;
}

static enum request_kind kind_of(const struct http_request *request,
                                 const struct http_route *routes)
{
    const char *method = strcmp(request->method, "HEAD") == 0 ? "GET" : request->method;

    for (size_t i = 0; routes == api_ksql_routes && i < COUNT_OF(request_kinds); i++) {
        if (strcmp(request_kinds[i].method, method) == 0 &&
            router_matches(request_kinds[i].pattern, request)) {
            return request_kinds[i].kind;
        }
    }
    return strcmp(method, "GET") == 0 ? REQUEST_READS : REQUEST_CHANGES;
}

/* The owner is left to refuse a parameter that is wrong. */
static struct passage *begin_passage(struct http_request *request, const struct http_route *routes)
{
    struct passage *passage = arena_alloc(&request->arena, 1, sizeof *passage);
    const char *accept = http_header(request, MHD_HTTP_HEADER_ACCEPT);
    struct freshness *freshness = &passage->freshness;
    struct error unused;

    *passage = (struct passage){.job.run = run_job,
                                .gate = gate_of(request),
                                .request = request,
                                .routes = routes,
                                .kind = kind_of(request, routes)};
    passage->may_be_stale = parameters_freshness(request, freshness, &unused) &&
                            passage->kind == REQUEST_READS_VIEWS && !freshness->is_strong &&
                            !freshness->after && !(accept && strstr(accept, "text/event-stream"));
    passage->patience_end_ms = clock_steady_ms() + freshness->timeout_ms;
    return passage;
}

static void refuse_here(const struct passage *passage)
{
    struct error err;

    error_set(&err, ERROR_UNAVAILABLE, "this node cannot answer by itself");
    error_cause(&err, standby_is_ready(passage->gate->standby)
                          ? "It is a standby, and only the owner serves such a request."
                          : "It holds no copy of the data.");
    http_fail_with(passage->request, MHD_HTTP_MISDIRECTED_REQUEST, &err);
}

static void enter(struct http_request *request, const struct http_route *routes)
{
    struct gate *gate = gate_of(request);
    struct api *owner = gate->owner;

    if (request->context == owner) {
        http_add_header(request, NODE_HEADER, owner->ksql_settings->address);
        router_dispatch(routes, request); /* It has taken pieces of the body. */
        return;
    }
    if (owner && !gate->is_closed) {
        serve(request, routes, owner);
        return;
    }
    struct passage *passage = begin_passage(request, routes);
    const char *chosen_as = http_header(request, FORWARDED_HEADER);
    bool is_asked_here = passage->freshness.is_local ||
                         (chosen_as && strcmp(chosen_as, duty_name(DUTY_STANDBY)) == 0);

    if (passage->kind == REQUEST_ASKS_NODE ||
        (passage->may_be_stale && standby_is_ready(gate->standby) &&
         (is_asked_here || meets_bound(passage)))) {
        serve(request, routes, gate->spare);
    } else if (chosen_as || is_asked_here) {
        refuse_here(passage);
    } else {
        request->state = passage;
        pass(request);
    }
}

static void enter_connect(struct http_request *request)
{
    enter(request, api_connect_routes);
}

static void enter_ksql(struct http_request *request)
{
    enter(request, api_ksql_routes);
}

/* Another node keeps the whole body, to forward it. */
static void take_inserts(struct http_request *request)
{
    struct api *owner = gate_of(request)->owner;

    if (owner) {
        request->context = owner;
        ksql_take_inserts(request);
    }
}

const struct http_route gate_connect_routes[] = {
    {"*", "/**", .handler = enter_connect},
    {0},
};

const struct http_route gate_ksql_routes[] = {
    {"*", "/**", .handler = enter_ksql},
    {HTTP_PIECES, "/inserts-stream", .handler = take_inserts},
    {0},
};
