#include "api/api.h"

#include "api/connect/handlers.h"
#include "api/ksql/statements.h"
#include "api/v1/ingest.h"
#include "api/v1/topics.h"
#include "api/v1/views.h"

const struct http_route api_connect_routes[] = {
    {"*", "/**", connect_dispatch},
    {0},
};

const struct http_route api_ksql_routes[] = {
    {"GET", "/v1/views/*/**", v1_read_view},
    {"GET", "/v1/views", v1_list_views},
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
    {0},
};
