/* api.h - the routes of the two listeners. Their context is a struct api. */
#pragma once

#include "catalog/catalog.h"
#include "http/server.h"

struct api {
    struct catalog *catalog;
    struct board *board;
    struct engine *engine; /* These two are NULL on a node that does not own the home. */
    struct streams *streams;
    struct node *node; /* These four are NULL on the embedded log. */
    struct steward *steward;
    struct gate *gate;
    struct caller *caller;
    const _Atomic int64_t *offset_lag; /* Of the board, if it is a standby's. */
    uint32_t bay;                      /* Whose board it has. */
    http_handler *if_missing; /* Away from home, it takes over a read whose table has left. */
    struct audience *audience;
    const struct ksql_settings *ksql_settings;
    struct log *log;
    const struct worker_config *worker_config;
    /*
     * Whether a bearer token is a fellow node's. It is asked of the context that the listeners were
     * started with, on their threads, for each request of a FOR_NODES route. NULL admits nobody.
     */
    bool (*is_node_token)(const struct api *api, const char *token);
};

/* For `listeners`: Kafka Connect's REST API. */
extern const struct http_route api_connect_routes[];
/* For `ksql.listeners`: ksqlDB's REST API, and /v1. */
extern const struct http_route api_ksql_routes[];
