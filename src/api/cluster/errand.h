/* errand.h - what a request asks of a cluster, and so which bay must answer it. */
#pragma once

#include "api/api.h"
#include "api/v1/parameters.h"

enum errand_kind {
    ERRAND_CHANGES,
    ERRAND_READS,
    ERRAND_READS_VIEWS, /* A standby has what it needs, if it may be stale. */
    ERRAND_ASKS_NODE,   /* Any node answers, and gathers from others what it needs. */
    ERRAND_FOLLOWS_ALL, /* It wants the events of every shard of a table. */
};

struct errand {
    enum errand_kind kind;
    uint32_t bay;       /* For ERRAND_FOLLOWS_ALL, the first. */
    uint32_t bay_count; /* Only for that. */
    const char *table;  /* Unless the bay is the home. */
    struct freshness freshness;
    bool may_be_stale;
};

/* It is quick. False if the request is surely for the home, or for this node alone. */
bool errand_may_be_spread(const struct api *api, const struct http_request *request);
/* Whoever answers is left to refuse a parameter that is wrong. */
struct errand errand_of(const struct api *api, struct http_request *request, bool is_for_connect);
