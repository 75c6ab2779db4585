#include "api/api.h"

#include "api/cluster/status.h"
#include "api/connect/handlers.h"
#include "api/ksql/inserts.h"
#include "api/ksql/query.h"
#include "api/ksql/server.h"
#include "api/ksql/statements.h"
#include "api/v1/ingest.h"
#include "api/v1/semantic.h"
#include "api/v1/topics.h"
#include "api/v1/views.h"

const struct http_route api_connect_routes[] = {
    {"*", "/**", connect_dispatch},
    {0},
};

const struct http_route api_ksql_routes[] = {
    {"GET", "/v1/views/*/**", v1_read_view},
    {"POST", "/v1/lookup", v1_look_up},
    {"POST", "/query-stream", ksql_query_stream},
    {"POST", "/query", ksql_query},
    {"GET", "/v1/views", v1_list_views},
    {"GET", "/v1/semantic/*", v1_read_semantic_view},
    {"GET", "/v1/semantic", v1_list_semantic_views},
    {"GET", "/v1/topics", v1_list_topics},
    {"GET", "/v1/topics/*", v1_describe_topic},
    {"PUT", "/v1/topics/*", v1_put_topic},
    {"DELETE", "/v1/topics/*", v1_delete_topic},
    {"GET", "/v1/topics/*/records", v1_read_records},
    {"POST", "/v1/topics/*/records", v1_append_records},
    {"POST", "/v1/ingest/*", v1_ingest},
    {"GET", "/healthcheck", ksql_healthcheck},
    {"POST", "/ksql", ksql_run_statements},
    {"GET", "/status", ksql_list_statuses},
    {"GET", "/status/*/*/*", ksql_read_status},
    {"POST", "/close-query", ksql_close_query},
    {HTTP_PIECES, "/inserts-stream", ksql_take_inserts},
    {"POST", "/inserts-stream", ksql_finish_inserts},
    {"GET", "/", ksql_redirect_to_info},
    {"GET", "/info", ksql_get_info},
    {"GET", "/v1/metadata", ksql_get_metadata},
    {"GET", "/v1/metadata/id", ksql_get_cluster_id},
    {"GET", "/v1/cluster", cluster_describe},
    {"GET", "/v1/cluster/locate/*/**", cluster_locate},
    {"GET", "/clusterStatus", cluster_describe_for_ksql},
    {"GET", "/chc/live", ksql_answer_probe},
    {"GET", "/chc/ready", ksql_answer_probe},
    {"GET", "/is_valid_property/*", ksql_check_property},
    {"GET", "/ws/query", ksql_refuse_websocket},
    {"POST", "/ksql/terminate", ksql_refuse_termination},
    {"POST", "/heartbeat", ksql_refuse_internal},
    {"POST", "/lag", ksql_refuse_internal},
    {0},
};
