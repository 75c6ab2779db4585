/*
 * client.h - one task's connection, with the config's headers and login.
 *
 * It follows no redirect. No error shows a URL's query, or what the server answered.
 */
#pragma once

#include "base/buffer.h"
#include "http_sink/config.h"

struct http_client;

struct http_reply {
    long status;
    int64_t retry_after_ms; /* 0 if the server did not say. */
};

/* The config outlives it. NULL on failure. */
struct http_client *http_client_open(const struct http_sink_config *config,
                                     struct weir_task_host *host, struct weir_error *err);
void http_client_close(struct http_client *client);

/* False if there was no answer. That is retriable, unless the login was refused. */
MUST_CHECK bool http_client_send(struct http_client *client, const char *method, const char *url,
                                 struct slice body, struct http_reply *out, struct weir_error *err);
