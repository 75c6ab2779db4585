/* ingest.h - the route to which Debezium Server posts its events. */
#pragma once

#include "http/request.h"

void v1_ingest(struct http_request *request);
