/* settings.h - how to reach a schema registry, under the keys of Confluent's client. */
#pragma once

#include "weir_connector.h"

struct registry_settings {
    const char *urls; /* With commas between them. */
    const char *basic_source;
    const char *user_info;
    const char *bearer_source;
    const char *bearer_token;
    const char *cluster;
    const char *identity_pool;
    const char *authorities_path;
    const char *authorities_type;
    const char *identity_path;
    const char *identity_type;
    const char *identity_password;
    const char *host_check;
    const char *proxy_host;
    int64_t proxy_port;
    int64_t connect_timeout_ms;
    int64_t read_timeout_ms;
    bool normalizes;
    struct registry_watch *watch; /* No option sets it. See watch.h. */
};

const char *registry_check_urls(const char *urls);
const char *registry_check_header(const char *value);

#define REGISTRY_ROW(key, kind, field, initial, text)                                              \
    .name = (key), .type = (kind), .offset = FIELD(registry.field), .default_value = (initial),    \
    .doc = (text)
#define REGISTRY_CHOICES(...) .choices = ((const char *const[]){__VA_ARGS__, NULL})

/* Rows of an option table, whose file defines FIELD and has these settings as `registry`. */
#define REGISTRY_OPTIONS                                                                           \
    {REGISTRY_ROW("schema.registry.url", WEIR_SECRET, urls, NULL,                                  \
                  "The registry's URLs, with commas between them."),                               \
     .required = true, .check = registry_check_urls, .importance = WEIR_IMPORTANCE_HIGH},          \
        {REGISTRY_ROW("basic.auth.credentials.source", WEIR_CHOICE, basic_source, "URL",           \
                      "Where the user and the password are."),                                     \
         REGISTRY_CHOICES("URL", "USER_INFO")},                                                    \
        {REGISTRY_ROW("basic.auth.user.info", WEIR_SECRET, user_info, "", "user:password")},       \
        {REGISTRY_ROW("schema.registry.basic.auth.user.info", WEIR_SECRET, user_info, NULL,        \
                      "The older name of basic.auth.user.info.")},                                 \
        {REGISTRY_ROW("bearer.auth.credentials.source", WEIR_CHOICE, bearer_source,                \
                      "STATIC_TOKEN", "Where the token is."),                                      \
         REGISTRY_CHOICES("STATIC_TOKEN")},                                                        \
        {REGISTRY_ROW("bearer.auth.token", WEIR_SECRET, bearer_token, "",                          \
                      "A token to log in with."),                                                  \
         .check = registry_check_header},                                                          \
        {REGISTRY_ROW("bearer.auth.logical.cluster", WEIR_STRING, cluster, "",                     \
                      "The cluster that the token is for."),                                       \
         .check = registry_check_header},                                                          \
        {REGISTRY_ROW("bearer.auth.identity.pool.id", WEIR_STRING, identity_pool, "",              \
                      "The pool that the token is from."),                                         \
         .check = registry_check_header},                                                          \
        {REGISTRY_ROW("schema.registry.ssl.truststore.location", WEIR_PATH, authorities_path, "",  \
                      "A PEM file of the authorities to trust, instead of the system's.")},        \
        {REGISTRY_ROW("schema.registry.ssl.truststore.type", WEIR_CHOICE, authorities_type, "PEM", \
                      "Its format."),                                                              \
         REGISTRY_CHOICES("PEM")},                                                                 \
        {REGISTRY_ROW("schema.registry.ssl.keystore.location", WEIR_PATH, identity_path, "",       \
                      "A file with the client's certificate and key.")},                           \
        {REGISTRY_ROW("schema.registry.ssl.keystore.type", WEIR_CHOICE, identity_type, "PEM",      \
                      "Its format."),                                                              \
         REGISTRY_CHOICES("PEM", "PKCS12")},                                                       \
        {REGISTRY_ROW("schema.registry.ssl.keystore.password", WEIR_SECRET, identity_password,     \
                      NULL, "Its password.")},                                                     \
        {REGISTRY_ROW("schema.registry.ssl.key.password", WEIR_SECRET, identity_password, NULL,    \
                      "Its key's password.")},                                                     \
        {REGISTRY_ROW("schema.registry.ssl.endpoint.identification.algorithm", WEIR_STRING,        \
                      host_check, "https", "If it is empty, any host's certificate will do.")},    \
        {REGISTRY_ROW("proxy.host", WEIR_STRING, proxy_host, "", "A proxy to go through.")},       \
        {REGISTRY_ROW("proxy.port", WEIR_INT, proxy_port, "-1", "Its port."), .min = -1,           \
         .max = UINT16_MAX},                                                                       \
        {REGISTRY_ROW("http.connect.timeout.ms", WEIR_INT, connect_timeout_ms, "4000",             \
                      "The time for connecting."),                                                 \
         .min = 1, .max = INT32_MAX},                                                              \
        {REGISTRY_ROW("http.read.timeout.ms", WEIR_INT, read_timeout_ms, "10000",                  \
                      "The time for a request."),                                                  \
         .min = 1, .max = INT32_MAX},                                                              \
    {                                                                                              \
        REGISTRY_ROW("normalize.schemas", WEIR_BOOLEAN, normalizes, "false",                       \
                     "Whether the registry compares schemas in their normal form.")                \
    }
