/* statements.h - ksqlDB's routes for statements and health. */
#pragma once

#include "http/request.h"

http_handler ksql_run_statements, ksql_list_statuses, ksql_read_status;
http_handler ksql_healthcheck;
