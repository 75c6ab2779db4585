/* topics.h - /v1/topics: making, describing and deleting topics, and their records. */
#pragma once

#include "http/request.h"

http_handler v1_list_topics;
http_handler v1_describe_topic;
http_handler v1_put_topic;
http_handler v1_delete_topic;
http_handler v1_append_records;
http_handler v1_read_records;
