/* config.h - the HTTP sink's settings, under Confluent's names. */
#pragma once

#include "weir_connector.h"

struct http_sink_config {
    const char *url;
    const char *method;
    const char *headers;
    const char *header_separator;
    const char *body_format;
    const char *on_null;
    const char *on_error;

    int64_t batch_size;
    bool is_array;
    const char *batch_prefix;
    const char *batch_separator;
    const char *batch_suffix;

    int64_t max_retries; /* Negative is for ever. */
    int64_t retry_backoff_ms;
    const char *retry_statuses;
    int64_t connect_timeout_ms;
    int64_t request_timeout_ms;

    const char *authentication;
    const char *user;
    const char *password;
    const char *bearer_token;
    const char *token_url;
    const char *client_id;
    const char *client_secret;
    const char *client_scope;
    const char *client_mode;
    const char *token_property;

    const char *authority_path;
    const char *proxy_host;
    int64_t proxy_port;
    const char *proxy_user;
    const char *proxy_password;
};

extern const struct weir_option http_sink_options[];

/* Whether a list such as "408,500-599,700-" has the status. */
bool http_sink_lists_status(const char *list, long status);
