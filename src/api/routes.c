#include "api/api.h"

#include "api/connect/connectors.h"
#include "api/ksql/statements.h"
#include "api/v1/views.h"

const struct http_route api_connect_routes[] = {
    {"GET", "/", connect_get_root},
    {"GET", "/connectors", connect_list_connectors},
    {"POST", "/connectors", connect_create_connector},
    {"GET", "/connectors/*", connect_get_connector},
    {"DELETE", "/connectors/*", connect_delete_connector},
    {"GET", "/connectors/*/config", connect_get_config},
    {"GET", "/connectors/*/status", connect_get_status},
    {0},
};

const struct http_route api_ksql_routes[] = {
    {"GET", "/v1/views/*/**", v1_read_view},
    {"GET", "/v1/views", v1_list_views},
    {"GET", "/healthcheck", ksql_healthcheck},
    {"POST", "/ksql", ksql_run_statements},
    {0},
};
