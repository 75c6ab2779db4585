#include "api/cluster/errand.h"

#include <microhttpd.h>

#include "api/cluster/call.h"
#include "api/cluster/shards.h"
#include "api/ksql/query.h"
#include "api/v1/views.h"
#include "base/text.h"
#include "http/router.h"

static const char view_pattern[] = "/v1/views/*/**";
static const char extract_pattern[] = "/v1/cluster/internal/extracts/*";

static bool locates_spread_table(const struct api *api, struct http_request *request)
{
    struct spread_table table;
    bool is_spread = request->segment_count > 3 && shards_find(api, request->segments[3], &table);

    if (is_spread) {
        shards_release(&table);
    }
    return is_spread;
}

static const struct route_kind {
    const char *method;
    const char *pattern;
    enum errand_kind kind;
    /* Optional: whether it reads only spread tables, and so needs no home. */
    bool (*is_spread)(const struct api *api, struct http_request *request);
} route_kinds[] = {
    {"GET", "/v1/views/**", .kind = ERRAND_READS_VIEWS},
    {"POST", extract_pattern, .kind = ERRAND_READS_VIEWS},
    {"POST", "/v1/lookup", ERRAND_READS_VIEWS, v1_looks_up_spread_tables},
    {"POST", "/query", ERRAND_READS_VIEWS, ksql_pulls_spread_table},
    {"POST", "/query-stream", ERRAND_READS_VIEWS, ksql_pulls_spread_table},
    {"GET", "/v1/cluster/locate/**", ERRAND_READS_VIEWS, locates_spread_table},
    {"GET", "/v1/cluster", .kind = ERRAND_ASKS_NODE},
    {"GET", "/clusterStatus", .kind = ERRAND_ASKS_NODE},
    {"GET", "/healthcheck", .kind = ERRAND_ASKS_NODE},
    {"GET", "/v1/ready", .kind = ERRAND_ASKS_NODE},
    {"GET", "/metrics", .kind = ERRAND_ASKS_NODE},
    {"GET", "/chc/*", .kind = ERRAND_ASKS_NODE},
    {"GET", "/info", .kind = ERRAND_ASKS_NODE},
};

static enum errand_kind kind_of(const struct api *api, struct http_request *request,
                                bool is_for_connect)
{
    const char *method = strcmp(request->method, "HEAD") == 0 ? "GET" : request->method;

    for (size_t i = 0; !is_for_connect && i < COUNT_OF(route_kinds); i++) {
        const struct route_kind *route = &route_kinds[i];

        if (strcmp(route->method, method) == 0 && router_matches(route->pattern, request)) {
            bool is_spread =
                route->is_spread && shards_are_any(api) && route->is_spread(api, request);

            return is_spread ? ERRAND_ASKS_NODE : route->kind;
        }
    }
    return strcmp(method, "GET") == 0 ? ERRAND_READS : ERRAND_CHANGES;
}

bool errand_may_be_spread(const struct api *api, const struct http_request *request)
{
    return (shards_are_any(api) && router_matches(view_pattern, request)) ||
           http_header(request, BAY_HEADER);
}

static void aim_at_named_bay(struct errand *errand, const struct http_request *request,
                             const char *number)
{
    bool is_extract = router_matches(extract_pattern, request);
    int64_t bay;

    if ((is_extract || router_matches(view_pattern, request)) &&
        text_to_integer(slice_of(number), &bay) && bay > HOME_BAY && bay < MOST_BAYS) {
        errand->bay = (uint32_t)bay;
        errand->table =
            request->segments[is_extract ? request->segment_count - 1 : V1_NAME_SEGMENT];
    }
}

/* Any shard can refuse a key that is wrong. */
static void aim_at_table(struct errand *errand, const struct spread_table *table,
                         struct http_request *request, bool wants_events)
{
    const struct placement *placement = &table->query->placement;
    struct error unused;

    errand->table = arena_string(&request->arena, table->query->table);
    errand->bay = placement->first_bay;
    if (parameters_name_a_key(request, table->query->shape->plan)) {
        uint32_t bay = shards_find_bay(table, request, V1_NAME_SEGMENT, &unused);

        errand->bay = bay == HOME_BAY ? placement->first_bay : bay;
    } else if (placement->shard_count > 1) {
        errand->kind = wants_events ? ERRAND_FOLLOWS_ALL : ERRAND_ASKS_NODE;
        errand->bay_count = placement->shard_count;
    }
}

struct errand errand_of(const struct api *api, struct http_request *request, bool is_for_connect)
{
    const char *accept = http_header(request, MHD_HTTP_HEADER_ACCEPT);
    const char *named_bay = http_header(request, BAY_HEADER);
    bool wants_events = accept && strstr(accept, "text/event-stream");
    struct errand errand = {.kind = kind_of(api, request, is_for_connect)};
    struct spread_table table;
    struct error unused;

    errand.may_be_stale = parameters_freshness(request, &errand.freshness, &unused) &&
                          errand.kind == ERRAND_READS_VIEWS && !errand.freshness.is_strong &&
                          !errand.freshness.after && !wants_events;
    if (errand.kind != ERRAND_READS_VIEWS) {
        return errand;
    }
    if (named_bay) {
        aim_at_named_bay(&errand, request, named_bay);
    } else if (router_matches(view_pattern, request) &&
               shards_find(api, request->segments[V1_NAME_SEGMENT], &table)) {
        aim_at_table(&errand, &table, request, wants_events);
        shards_release(&table);
    }
    return errand;
}
