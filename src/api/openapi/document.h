/* document.h - GET /v1/openapi.json: a listener's table of routes, in OpenAPI 3.1. */
#pragma once

#include "http/request.h"

http_handler openapi_describe_ksql_routes;
http_handler openapi_describe_connect_routes;
