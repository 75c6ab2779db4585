#include "api/api.h"

#include "api/cluster/shards.h"
#include "api/cluster/status.h"
#include "api/connect/handlers.h"
#include "api/console/console.h"
#include "api/ksql/inserts.h"
#include "api/ksql/query.h"
#include "api/ksql/server.h"
#include "api/ksql/statements.h"
#include "api/openapi/document.h"
#include "api/operations/operations.h"
#include "api/v1/ingest.h"
#include "api/v1/semantic.h"
#include "api/v1/topics.h"
#include "api/v1/views.h"

#define FRESHNESS "consistency after timeout_ms max_lag_ms local"

const struct http_route api_connect_routes[] = {
    {"*", "/**", .handler = connect_dispatch},
    {0},
};

const struct http_route api_ksql_routes[] = {
    {"GET", "/v1/views/*/**", v1_read_view, .access = FOR_READERS,
     .summary = "Read a view's rows, or the row with a key",
     .parameters = "view key filters limit cursor order " FRESHNESS, .answer = "RowOrPage"},
    {"POST", "/v1/lookup", v1_look_up, .access = FOR_READERS,
     .summary = "Read many keys at one commit", .parameters = FRESHNESS, .body = "Lookups",
     .answer = "Rows"},
    {"POST", "/query-stream", ksql_query_stream, .access = FOR_READERS,
     .summary = "Run a pull or push query", .body = "QueryStream"},
    {"POST", "/query", ksql_query, .access = FOR_READERS,
     .summary = "Run a pull or push query, in ksqlDB's older shapes", .body = "Statements"},
    {"GET", "/v1/views", v1_list_views, .access = FOR_READERS, .summary = "List views",
     .answer = "Views"},
    {"GET", "/v1/semantic/*", v1_read_semantic_view, .access = FOR_READERS,
     .summary = "Read a semantic view's metrics, or describe it",
     .parameters = "view metrics by filters order limit offset grain time_zone explain " FRESHNESS},
    {"GET", "/v1/semantic", v1_list_semantic_views, .access = FOR_READERS,
     .summary = "List semantic views"},
    {"GET", "/v1/topics", v1_list_topics, .access = FOR_UNLIMITED_READERS,
     .summary = "List topics"},
    {"GET", "/v1/topics/*", v1_describe_topic, .access = FOR_UNLIMITED_READERS,
     .summary = "Describe a topic", .parameters = "topic"},
    {"PUT", "/v1/topics/*", v1_put_topic, .access = FOR_ADMINS, .summary = "Create a topic",
     .parameters = "topic", .body = "Topic"},
    {"DELETE", "/v1/topics/*", v1_delete_topic, .access = FOR_ADMINS, .summary = "Delete a topic",
     .parameters = "topic"},
    {"GET", "/v1/topics/*/records", v1_read_records, .access = FOR_UNLIMITED_READERS,
     .summary = "Read a topic's records", .parameters = "topic format limit cursor"},
    {"POST", "/v1/topics/*/records", v1_append_records, .access = FOR_INGESTERS,
     .summary = "Append records to a topic", .parameters = "topic format wait", .body = "Records"},
    {"POST", "/v1/ingest/*", v1_ingest, .access = FOR_INGESTERS,
     .summary = "Take Debezium Server's events", .parameters = "connector", .body = "Events"},
    {"GET", "/healthcheck", ksql_healthcheck, .access = FOR_ANYONE,
     .summary = "This node's health"},
    {"GET", "/v1/ready", operations_check_readiness, .access = FOR_ANYONE,
     .summary = "Whether this node gives current answers", .parameters = "max_lag_ms needed_views"},
    {"GET", "/v1/backup", operations_back_up, .access = FOR_ADMINS,
     .summary = "Everything that is stored, for weir restore"},
    {"GET", "/metrics", operations_scrape, .access = FOR_UNLIMITED_READERS,
     .summary = "Metrics, in Prometheus's text format"},
    {"GET", "/v1/flow", console_describe_flow, .access = FOR_UNLIMITED_READERS,
     .summary = "What feeds what, and how each part is doing"},
    {"GET", "/v1/connector-classes", console_list_connector_classes, .access = FOR_USERS,
     .summary = "List connectors' classes, with their options"},
    {"GET", "/ui/**", console_serve_file, .access = FOR_ANYONE},
    {"GET", "/v1/openapi.json", openapi_describe_ksql_routes, .access = FOR_USERS,
     .summary = "This document"},
    {"POST", "/ksql", ksql_run_statements, .access = FOR_USERS,
     .summary = "Run statements. Each needs a role of its own.", .body = "Statements"},
    {"GET", "/status", ksql_list_statuses, .access = FOR_ADMINS,
     .summary = "The outcomes of commands"},
    {"GET", "/status/*/*/*", ksql_read_status, .access = FOR_ADMINS,
     .summary = "The outcome of a command", .parameters = "kind entity action"},
    {"POST", "/close-query", ksql_close_query, .access = FOR_READERS, .summary = "End a push query",
     .body = "QueryId"},
    {HTTP_PIECES, "/inserts-stream", ksql_take_inserts, .access = FOR_INGESTERS},
    {"POST", "/inserts-stream", ksql_finish_inserts, .access = FOR_INGESTERS,
     .summary = "Insert rows: the target, and then a row on each line", .body = "Inserts"},
    {"GET", "/", ksql_redirect_to_info, .access = FOR_ANYONE, .summary = "Go to /info"},
    {"GET", "/info", ksql_get_info, .access = FOR_USERS, .summary = "Versions and ids"},
    {"GET", "/v1/metadata", ksql_get_metadata, .access = FOR_USERS,
     .summary = "The version and the cluster's ids"},
    {"GET", "/v1/metadata/id", ksql_get_cluster_id, .access = FOR_USERS,
     .summary = "The cluster's ids"},
    {"GET", "/v1/cluster", cluster_describe, .access = FOR_UNLIMITED_READERS,
     .summary = "Nodes, slots and lag"},
    {"GET", "/v1/cluster/locate/*/**", cluster_locate, .access = FOR_UNLIMITED_READERS,
     .summary = "A key's owner and standbys", .parameters = "view key"},
    {"POST", "/v1/cluster/internal/extracts/*", shards_serve_extract, .access = FOR_NODES},
    {"GET", "/clusterStatus", cluster_describe_for_ksql, .access = FOR_UNLIMITED_READERS,
     .summary = "Nodes and lag, in ksqlDB's shape"},
    {"GET", "/chc/live", ksql_answer_probe, .access = FOR_ANYONE,
     .summary = "A probe that always passes"},
    {"GET", "/chc/ready", ksql_answer_probe, .access = FOR_ANYONE,
     .summary = "A probe that always passes"},
    {"GET", "/is_valid_property/*", ksql_check_property, .access = FOR_USERS,
     .summary = "Whether a request may set a property", .parameters = "property"},
    {"GET", "/ws/query", ksql_refuse_websocket, .access = FOR_USERS},
    {"POST", "/ksql/terminate", ksql_refuse_termination, .access = FOR_ADMINS},
    {"POST", "/heartbeat", ksql_refuse_internal, .access = FOR_ADMINS},
    {"POST", "/lag", ksql_refuse_internal, .access = FOR_ADMINS},
    {0},
};
