/* server.h - ksqlDB's routes about the server itself, and those that Weir refuses. */
#pragma once

#include "http/request.h"

http_handler ksql_redirect_to_info;
http_handler ksql_get_info;
http_handler ksql_get_metadata;
http_handler ksql_get_cluster_id;
http_handler ksql_answer_probe;
http_handler ksql_check_property;
http_handler ksql_refuse_websocket;
http_handler ksql_refuse_termination;
http_handler ksql_refuse_internal;
