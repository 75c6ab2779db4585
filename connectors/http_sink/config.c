#include "http_sink/config.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/option_rows.h"

#define FIELD(name) offsetof(struct http_sink_config, name)

/* A record must not choose the server. */
static const char *check_url(const char *url)
{
    size_t scheme_length = strncasecmp(url, "http://", 7) == 0    ? 7
                           : strncasecmp(url, "https://", 8) == 0 ? 8
                                                                  : 0;
    const char *variable = strstr(url, "${");

    if (!scheme_length) {
        return "It must begin with http:// or https://.";
    }
    if (variable && variable <= url + scheme_length + strcspn(url + scheme_length, "/?")) {
        return "A variable may stand only after the host.";
    }
    return NULL;
}

static const char *check_statuses(const char *list)
{
    return list[strspn(list, "0123456789,- ")] ? "Give numbers and ranges, as in 429,500-." : NULL;
}

static const char *check_headers(const char *headers)
{
    return strpbrk(headers, "\r\n") ? "They must be on one line." : NULL;
}

bool http_sink_lists_status(const char *list, long status)
{
    while (*list) {
        char *rest;
        long least = strtol(list, &rest, 10);
        const char *dash = memchr(rest, '-', strcspn(rest, ","));
        long most = dash ? strtol(dash + 1, NULL, 10) : least;

        if (status >= least && status <= (most || !dash ? most : LONG_MAX)) {
            return true;
        }
        list += strcspn(list, ",");
        list += *list == ',';
    }
    return false;
}

const struct weir_option http_sink_options[] = {
    {.name = "http.api.url",
     .type = WEIR_URL,
     .offset = FIELD(url),
     .required = true,
     .check = check_url,
     .importance = WEIR_IMPORTANCE_HIGH,
     .doc = "Where to send, with ${topic}, ${key} and ${FIELD}."},
    CHOICE("request.method", method, "The method.", "POST", "PUT", "PATCH"),
    {.name = "headers",
     .type = WEIR_SECRET,
     .offset = FIELD(headers),
     .default_value = "",
     .check = check_headers,
     .doc = "Headers for every request, as Name:value."},
    TEXT("header.separator", header_separator, "|", "What stands between them."),
    CHOICE("request.body.format", body_format, "How a value is written.", "string", "json"),
    CHOICE("behavior.on.null.values", on_null, "What a tombstone does.", "ignore", "delete", "log",
           "fail"),
    CHOICE("behavior.on.error", on_error, "What a record that the server refuses does.", "fail",
           "log", "ignore"),

    NUMBER("batch.max.size", batch_size, "1", 1, "The most records in one request."),
    OPTION(WEIR_BOOLEAN, "batch.json.as.array", is_array, "true", "Whether JSON goes in an array."),
    TEXT("batch.prefix", batch_prefix, "",
         "What comes before the records, if not an array's start."),
    TEXT("batch.separator", batch_separator, ",", "What stands between them. \\n is a line's end."),
    TEXT("batch.suffix", batch_suffix, "", "What comes after them."),

    NUMBER("max.retries", max_retries, "-1", -1, "Retries of one request. -1 is no limit."),
    NUMBER("retry.backoff.ms", retry_backoff_ms, "0", 0,
           "The pause between them. 0 starts short and grows."),
    {.name = "retry.on.status.codes",
     .offset = FIELD(retry_statuses),
     .default_value = "408,429,500-",
     .check = check_statuses,
     .doc = "The statuses that are retried."},
    NUMBER("http.connect.timeout.ms", connect_timeout_ms, "30000", 1, "The time for connecting."),
    NUMBER("http.request.timeout.ms", request_timeout_ms, "30000", 1, "The time for a request."),

    CHOICE("auth.type", authentication, "How to log in.", "NONE", "BASIC", "BEARER", "OAUTH2"),
    TEXT("connection.user", user, "", "For BASIC."),
    OPTION(WEIR_SECRET, "connection.password", password, "", "For BASIC."),
    {.name = "bearer.token",
     .type = WEIR_SECRET,
     .offset = FIELD(bearer_token),
     .default_value = "",
     .check = check_headers,
     .doc = "For BEARER."},
    OPTION(WEIR_URL, "oauth2.token.url", token_url, "", "Where OAUTH2 gets its token."),
    TEXT("oauth2.client.id", client_id, "", "For OAUTH2."),
    OPTION(WEIR_SECRET, "oauth2.client.secret", client_secret, "", "For OAUTH2."),
    TEXT("oauth2.client.scope", client_scope, "", "The scope to ask for."),
    CHOICE("oauth2.client.auth.mode", client_mode, "url puts the secret in the form.", "header",
           "url"),
    TEXT("oauth2.token.property", token_property, "access_token",
         "The token's name in the answer."),

    OPTION(WEIR_PATH, "https.ssl.truststore.location", authority_path, "",
           "A PEM file of the authorities to trust, instead of the system's."),
    {.name = "https.ssl.keystore.location",
     .type = WEIR_REFUSED,
     .doc = "Client certificates are not supported."},
    {.name = "regex.patterns", .type = WEIR_REFUSED, .doc = "Change values with a transform."},
    TEXT("http.proxy.host", proxy_host, "", "A proxy to go through."),
    NUMBER("http.proxy.port", proxy_port, "0", 0, "Its port."),
    TEXT("http.proxy.user", proxy_user, NULL, "Its user."),
    OPTION(WEIR_SECRET, "http.proxy.password", proxy_password, NULL, "That user's password."),
    {0},
};
