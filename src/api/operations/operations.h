/* operations.h - the routes for whoever runs the server. docs/operations.md describes them. */
#pragma once

#include "http/request.h"

void operations_back_up(struct http_request *request);
void operations_scrape(struct http_request *request);
void operations_check_readiness(struct http_request *request);
