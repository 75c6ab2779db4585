/* connectors.h - Kafka Connect's routes for connectors. */
#pragma once

#include "http/request.h"

http_handler connect_get_root;
http_handler connect_list_connectors;
http_handler connect_create_connector;
http_handler connect_get_connector;
http_handler connect_delete_connector;
http_handler connect_get_config;
http_handler connect_get_status;
