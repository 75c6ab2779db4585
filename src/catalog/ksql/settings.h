/* settings.h - the server's settings for streams, tables and their queries. */
#pragma once

#include <jansson.h>

#include "format/registry/settings.h"

struct ksql_settings {
    const char *service_id;
    const char *address;                      /* Of this server, as host:port. */
    const struct registry_settings *registry; /* Or NULL. */
    json_t *properties; /* What a request starts with: strings, under their shortest names. */

    const char *log_topic; /* Of the processing log. NULL if there is none. */
    bool creates_log_topic;
    int64_t log_partitions;
    int64_t log_replicas; /* 0 for the log's default. */
    const char *log_stream;
    bool creates_log_stream;
    bool logs_rows;
};
