#include "api/api.h"

#include "api/connect/handlers.h"
#include "api/ksql/statements.h"
#include "api/v1/views.h"

const struct http_route api_connect_routes[] = {
    {"*", "/**", connect_dispatch},
    {0},
};

const struct http_route api_ksql_routes[] = {
    {"GET", "/v1/views/*/**", v1_read_view},
    {"GET", "/v1/views", v1_list_views},
    {"GET", "/healthcheck", ksql_healthcheck},
    {"POST", "/ksql", ksql_run_statements},
    {0},
};
