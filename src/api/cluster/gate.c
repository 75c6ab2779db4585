#include "api/cluster/gate.h"

#include <microhttpd.h>
#include <poll.h>
#include <stdlib.h>

#include "api/cluster/errand.h"
#include "api/cluster/forward.h"
#include "api/cluster/round.h"
#include "api/ksql/inserts.h"
#include "base/clock.h"
#include "base/memory.h"
#include "cluster/steward.h"
#include "http/router.h"

enum {
    MOST_FORWARDS = 256, /* At once. More wait their turn. */
    CLOSING_MS = 300,
    LONGEST_FORWARD_MS = 15 * 60 * 1000, /* An ASSERT may wait for ten minutes. */
    LAG_MARGIN_MS = 20,
};

struct gate {
    struct api *spare;
    struct api *_Atomic owner;
    struct standby *standby;
    struct workers *workers;
    _Atomic bool is_closed;
};

/* A request on its way. It is the request's `state`, until a handler here takes that. */
struct passage {
    struct job job;
    struct gate *gate;
    struct http_request *request;
    const struct http_route *routes;
    struct errand errand;
    int64_t patience_end_ms; /* For a node to take it. */

    struct round round;
    struct call_spec *calls; /* With none, it pauses and begins another round. */
    size_t call_count;
    struct arena arena;
    struct error *trouble; /* The last, or NULL. */
};

static bool is_node_token(const struct api *api, const char *token)
{
    struct arena arena = {0};
    struct census census = node_census(api->node, &arena);
    bool is_known = census_find(&census, token) != NULL;

    arena_free(&arena);
    return is_known;
}

struct gate *gate_create(struct api *spare, struct standby *standby)
{
    struct gate *gate = memory_alloc(1, sizeof *gate);

    gate->spare = spare;
    gate->standby = standby;
    gate->workers = workers_create(MOST_FORWARDS);
    spare->gate = gate;
    spare->caller = caller_create(spare->node);
    spare->is_node_token = is_node_token;
    return gate;
}

void gate_open(struct gate *gate, struct api *owner)
{
    owner->gate = gate;
    owner->caller = gate->spare->caller;
    gate->owner = owner;
}

void gate_close(struct gate *gate)
{
    struct arena arena = {0};

    gate->is_closed = true;
    if (node_census(gate->spare->node, &arena).count > 1) {
        poll(NULL, 0, CLOSING_MS);
    }
    caller_interrupt(gate->spare->caller);
    arena_free(&arena);
}

void gate_destroy(struct gate *gate)
{
    workers_destroy(gate->workers);
    caller_destroy(gate->spare->caller);
    free(gate);
}

static struct gate *gate_of(const struct http_request *request)
{
    return ((const struct api *)request->context)->gate;
}

/* Answering here */

static http_handler enter_again;

static void serve(struct http_request *request, const struct http_route *routes, struct api *api)
{
    request->context = api;
    request->state = NULL;
    http_add_header(request, NODE_HEADER, api->ksql_settings->address);
    router_dispatch(routes, request);
}

/* What this node would answer with in that duty, or NULL if it cannot. */
static struct api *find_api(const struct passage *passage, enum duty duty)
{
    const struct errand *errand = &passage->errand;
    struct gate *gate = passage->gate;
    struct api *spare = gate->spare;

    if (duty == DUTY_OWNER ? gate->is_closed : !errand->may_be_stale) {
        return NULL;
    }
    if (errand->bay == HOME_BAY) {
        return duty == DUTY_OWNER ? gate->owner : standby_is_ready(gate->standby) ? spare : NULL;
    }
    struct board *board = bay_board(steward_bay(spare->steward, errand->bay), duty, errand->table);
    struct api *api = board ? arena_alloc(&passage->request->arena, 1, sizeof *api) : NULL;

    if (api) {
        *api = *spare;
        api->board = board;
        api->bay = errand->bay;
        api->offset_lag = duty == DUTY_OWNER ? NULL : &node_trail(api->node, api->bay)->offset_lag;
        api->if_missing = enter_again;
    }
    return api;
}

/* On a worker */

static void give_up(struct passage *passage)
{
    struct error err;

    round_give_up(passage->trouble, &err);
    http_add_header(passage->request, MHD_HTTP_HEADER_RETRY_AFTER, "1");
    http_fail(passage->request, &err);
}

static void attempt(struct passage *passage)
{
    struct http_request *request = passage->request;
    struct caller *caller = passage->gate->spare->caller;

    if (!passage->trouble) {
        passage->trouble = arena_alloc(&request->arena, 1, sizeof *passage->trouble);
    }
    if (passage->errand.kind == ERRAND_FOLLOWS_ALL) {
        forward_to_shards(caller, request, passage->calls, passage->call_count, passage->trouble);
    } else if (forward(caller, request, passage->calls, passage->trouble) == FORWARD_LOST &&
               passage->errand.kind == ERRAND_CHANGES) {
        error_hint(passage->trouble, "It may have done what was asked. Look before trying again.");
        http_fail(request, passage->trouble);
    }
}

/* Its table may have been dropped meanwhile, or made. */
static void begin_round(struct passage *passage)
{
    poll(NULL, 0, ROUND_PAUSE_MS);
    passage->round = (struct round){0};
    passage->errand =
        errand_of(passage->gate->spare, passage->request, passage->routes == api_connect_routes);
}

static void run_job(struct job *job)
{
    struct passage *passage = (struct passage *)job;

    if (passage->call_count) {
        attempt(passage);
    } else if (clock_steady_ms() >= passage->patience_end_ms || passage->gate->is_closed) {
        give_up(passage);
    } else {
        begin_round(passage);
    }
    arena_free(&passage->arena);
    http_resume(passage->request);
}

/* Choosing */

static struct call_spec usual_call(const struct passage *passage)
{
    const struct errand *errand = &passage->errand;
    bool is_brief = errand->kind == ERRAND_READS_VIEWS || errand->kind == ERRAND_FOLLOWS_ALL;
    int64_t limit_ms =
        is_brief ? errand->freshness.timeout_ms + ROUND_MARGIN_MS : LONGEST_FORWARD_MS;

    return (struct call_spec){.listener =
                                  passage->routes == api_connect_routes ? PEER_CONNECT : PEER_KSQL,
                              .deadline_ms = clock_steady_ms() + limit_ms,
                              .is_repeatable = errand->kind != ERRAND_CHANGES};
}

/* It calls even itself, so that all the shards' events come in one way. */
static void choose_owners(struct passage *passage, const struct census *census)
{
    const struct errand *errand = &passage->errand;

    passage->calls = arena_alloc(&passage->arena, errand->bay_count, sizeof *passage->calls);
    for (uint32_t i = 0; i < errand->bay_count && !passage->round.has_tried_owner; i++) {
        struct call_spec call = usual_call(passage);

        call.bay = errand->bay + i;
        call.slot = bay_slot(call.bay, census->slot_count);
        call.target = census_owner(census, call.slot);
        if (!call.target) {
            passage->call_count = 0;
            break;
        }
        if (call.target->is_self || !errand->freshness.is_local) {
            passage->calls[passage->call_count++] = call;
        }
    }
    passage->round.has_tried_owner = true;
}

/* Returns what this node should answer with, or NULL if it has chosen whom to call. */
static struct api *choose(struct passage *passage)
{
    const struct errand *errand = &passage->errand;
    struct gate *gate = passage->gate;
    struct api *owner = errand->kind == ERRAND_FOLLOWS_ALL ? NULL : find_api(passage, DUTY_OWNER);

    if (errand->kind == ERRAND_ASKS_NODE) {
        return gate->owner ? gate->owner : gate->spare;
    }
    if (owner) {
        return owner;
    }
    struct census census = node_census(gate->spare->node, &passage->arena);

    passage->call_count = 0;
    if (errand->kind == ERRAND_FOLLOWS_ALL) {
        choose_owners(passage, &census);
        return NULL;
    }
    struct api *standby = find_api(passage, DUTY_STANDBY);
    struct round_terms terms = {errand->bay, errand->may_be_stale, standby != NULL};

    passage->calls = arena_alloc(&passage->arena, 1, sizeof *passage->calls);
    *passage->calls = usual_call(passage);
    if (!round_choose(&passage->round, &census, terms, passage->calls)) {
        return standby;
    }
    passage->call_count = passage->calls->target != NULL;
    return NULL;
}

/* It runs again after each attempt that gives no answer. */
static void pass(struct http_request *request)
{
    struct passage *passage = request->state;
    struct api *api = choose(passage);

    if (!api && http_suspend(request, pass)) {
        workers_submit(passage->gate->workers, &passage->job);
        return;
    }
    arena_free(&passage->arena);
    if (api) {
        serve(request, passage->routes, api);
    }
}

static bool meets_bound(const struct passage *passage, const struct api *standby)
{
    const struct http_request *request = passage->request;
    int64_t max_lag_ms = passage->errand.freshness.max_lag_ms;
    struct reading reading;
    struct error unused;

    if (max_lag_ms == INT64_MAX || !router_matches("/v1/views/*/**", request) ||
        !board_read(standby->board, request->segments[V1_NAME_SEGMENT], &reading, &unused)) {
        return false;
    }
    bool is_met =
        reading.state == VIEW_LIVE && reading_lag_ms(&reading) + LAG_MARGIN_MS <= max_lag_ms;

    reading_release(&reading);
    return is_met;
}

static bool owns_any_shard(const struct passage *passage)
{
    const struct errand *errand = &passage->errand;
    bool owns_any = false;

    for (uint32_t i = 0; i < errand->bay_count; i++) {
        struct bay *bay = steward_bay(passage->gate->spare->steward, errand->bay + i);

        owns_any |= bay_board(bay, DUTY_OWNER, errand->table) != NULL;
    }
    return owns_any;
}

static void refuse_here(const struct passage *passage)
{
    bool is_standby = passage->errand.bay == HOME_BAY && standby_is_ready(passage->gate->standby);
    struct error err;

    error_set(&err, ERROR_UNAVAILABLE, "this node cannot answer by itself");
    error_cause(&err, is_standby ? "It is a standby, and only the owner serves such a request."
                                 : "It holds no copy of the data that could serve it.");
    http_fail_with(passage->request, MHD_HTTP_MISDIRECTED_REQUEST, &err);
}

/* One that was chosen as the owner, and has yet to take over, answers as the standby that it was.
 */
static void begin_passage(struct passage *passage)
{
    struct http_request *request = passage->request;
    const struct errand *errand = &passage->errand;
    bool is_asked_here = errand->freshness.is_local || http_header(request, FORWARDED_HEADER);
    bool is_for_one_bay = errand->kind != ERRAND_ASKS_NODE && errand->kind != ERRAND_FOLLOWS_ALL;
    struct api *api = is_for_one_bay ? find_api(passage, DUTY_OWNER) : NULL;

    if (is_for_one_bay && !api) {
        api = find_api(passage, DUTY_STANDBY);
        api = api && (is_asked_here || meets_bound(passage, api)) ? api : NULL;
    }
    if (api) {
        serve(request, passage->routes, api);
    } else if (is_asked_here && errand->kind != ERRAND_ASKS_NODE && !owns_any_shard(passage)) {
        refuse_here(passage);
    } else {
        request->state = passage;
        pass(request);
    }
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
    if (owner && !gate->is_closed && !errand_may_be_spread(owner, request)) {
        serve(request, routes, owner);
        return;
    }
    struct passage *passage = arena_alloc(&request->arena, 1, sizeof *passage);

    *passage =
        (struct passage){.job.run = run_job,
                         .gate = gate,
                         .request = request,
                         .routes = routes,
                         .errand = errand_of(gate->spare, request, routes == api_connect_routes)};
    passage->patience_end_ms = clock_steady_ms() + passage->errand.freshness.timeout_ms;
    begin_passage(passage);
}

static void enter_connect(struct http_request *request)
{
    enter(request, api_connect_routes);
}

static void enter_ksql(struct http_request *request)
{
    enter(request, api_ksql_routes);
}

/* The bay has left this node since the request came in. Its last header says that it was taken. */
static void enter_again(struct http_request *request)
{
    request->header_count--;
    request->context = gate_of(request)->spare;
    enter_ksql(request);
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
