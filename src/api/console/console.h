/* console.h - the console's files, and the routes that it needs. docs/console.md describes them. */
#pragma once

#include "http/request.h"

void console_serve_file(struct http_request *request);
void console_describe_flow(struct http_request *request);
void console_list_connector_classes(struct http_request *request);
