#include "http_sink/client.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <jansson.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/version.h"
#include "common/stopping.h"
#include "format/record/failure.h"

enum {
    LONGEST_KEPT_ANSWER = 64 * 1024,
    LONGEST_RETRY_AFTER_SECONDS = 3600
};

struct http_client {
    const struct http_sink_config *config;
    struct weir_task_host *host;
    CURL *link;
    struct curl_slist *headers;
    char *token; /* NULL until OAuth has given one. */
    struct buffer answer;
};

static bool logs_in_by(const struct http_client *client, const char *kind)
{
    return strcmp(client->config->authentication, kind) == 0;
}

static bool read_headers(struct http_client *client, struct weir_error *err)
{
    const struct http_sink_config *config = client->config;
    const char *separator = config->header_separator[0] ? config->header_separator : "|";
    struct buffer line = {0};
    bool has_type = false;
    bool is_valid = true;

    for (const char *rest = config->headers; is_valid && *rest;) {
        const char *next = strstr(rest, separator);

        buffer_set(&line,
                   text_trim(next ? (struct slice){rest, (size_t)(next - rest)} : slice_of(rest)));
        rest = next ? next + strlen(separator) : "";
        is_valid = strchr(buffer_text(&line), ':') ||
                   FAIL_AS(err, CONFIG_EXCEPTION, "one of the \"headers\" has no colon");
        has_type |= strncasecmp(line.data, "Content-Type:", strlen("Content-Type:")) == 0;
        client->headers = curl_slist_append(client->headers, line.data);
    }
    if (!has_type) {
        client->headers =
            curl_slist_append(client->headers, strcmp(config->body_format, "json") == 0
                                                   ? "Content-Type: application/json"
                                                   : "Content-Type: text/plain; charset=utf-8");
    }
    client->headers = curl_slist_append(client->headers, "Expect:");
    buffer_free(&line);
    return is_valid;
}

static bool check_authorities(const char *path, struct weir_task_host *host, struct weir_error *err)
{
    int descriptor = path[0] ? host->open_file(host, path, O_RDONLY | O_NONBLOCK, err) : -1;

    if (descriptor >= 0) {
        close(descriptor);
    }
    return !path[0] || descriptor >= 0;
}

struct http_client *http_client_open(const struct http_sink_config *config,
                                     struct weir_task_host *host, struct weir_error *err)
{
    struct http_client *client = memory_alloc(1, sizeof *client);

    client->config = config;
    client->host = host;
    client->link = curl_easy_init();
    if (!read_headers(client, err) || !check_authorities(config->authority_path, host, err)) {
        http_client_close(client);
        return NULL;
    }
    return client;
}

void http_client_close(struct http_client *client)
{
    curl_easy_cleanup(client->link);
    curl_slist_free_all(client->headers);
    buffer_free(&client->answer);
    free(client->token);
    free(client);
}

static size_t keep_answer(char *data, size_t size, size_t count, void *answer)
{
    if (((struct buffer *)answer)->length < LONGEST_KEPT_ANSWER) {
        buffer_append(answer, data, size * count);
    }
    return size * count;
}

/* libcurl asks about once a second, so a server that hangs does not keep a task from stopping. */
static int should_give_up(void *host, curl_off_t to_receive, curl_off_t received,
                          curl_off_t to_send, curl_off_t sent)
{
    (void)to_receive, (void)received, (void)to_send, (void)sent;
    return host_is_stopping(host);
}

/* A reset keeps the connections. */
static CURL *begin_request(struct http_client *client, const char *url, struct slice body)
{
    const struct http_sink_config *config = client->config;
    CURL *link = client->link;

    curl_easy_reset(link);
    client->answer.length = 0;
    curl_easy_setopt(link, CURLOPT_URL, url);
    curl_easy_setopt(link, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(link, CURLOPT_USERAGENT, "Weir/" VERSION_TEXT);
    curl_easy_setopt(link, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(link, CURLOPT_CONNECTTIMEOUT_MS, (long)config->connect_timeout_ms);
    curl_easy_setopt(link, CURLOPT_TIMEOUT_MS, (long)config->request_timeout_ms);
    curl_easy_setopt(link, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(link, CURLOPT_XFERINFOFUNCTION, should_give_up);
    curl_easy_setopt(link, CURLOPT_XFERINFODATA, client->host);
    curl_easy_setopt(link, CURLOPT_WRITEFUNCTION, keep_answer);
    curl_easy_setopt(link, CURLOPT_WRITEDATA, &client->answer);
    curl_easy_setopt(link, CURLOPT_POSTFIELDS, body.length ? body.data : "");
    curl_easy_setopt(link, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body.length);
    curl_easy_setopt(link, CURLOPT_PROXY, config->proxy_host);
    curl_easy_setopt(link, CURLOPT_PROXYPORT, (long)config->proxy_port);
    curl_easy_setopt(link, CURLOPT_PROXYUSERNAME, config->proxy_user);
    curl_easy_setopt(link, CURLOPT_PROXYPASSWORD, config->proxy_password);
    if (config->proxy_host[0]) {
        curl_easy_setopt(link, CURLOPT_NOPROXY, "");
    }
    if (config->authority_path[0]) {
        curl_easy_setopt(link, CURLOPT_CAINFO, config->authority_path);
        curl_easy_setopt(link, CURLOPT_CAPATH, NULL);
    }
    return link;
}

static bool perform(CURL *link, const char *key, struct http_reply *out, struct weir_error *err)
{
    CURLcode code = curl_easy_perform(link);
    curl_off_t seconds = 0;

    if (code != CURLE_OK) {
        failure_set(err, CONNECT_EXCEPTION, "there was no answer from %s", key);
        snprintf(err->cause, sizeof err->cause, "%s.", curl_easy_strerror(code));
        err->retriable = code != CURLE_URL_MALFORMAT && code != CURLE_UNSUPPORTED_PROTOCOL;
        return false;
    }
    curl_easy_getinfo(link, CURLINFO_RESPONSE_CODE, &out->status);
    curl_easy_getinfo(link, CURLINFO_RETRY_AFTER, &seconds);
    out->retry_after_ms =
        1000 * (seconds < LONGEST_RETRY_AFTER_SECONDS ? seconds : LONGEST_RETRY_AFTER_SECONDS);
    return true;
}

static void append_field(const char *name, const char *value, struct buffer *form)
{
    char *escaped = curl_easy_escape(NULL, value, 0);

    if (value[0]) {
        buffer_printf(form, "&%s=%s", name, escaped);
    }
    curl_free(escaped);
}

static bool keep_token(struct http_client *client, long status, struct weir_error *err)
{
    json_t *answer = json_loadb(buffer_text(&client->answer), client->answer.length, 0, NULL);
    const char *token = json_string_value(json_object_get(answer, client->config->token_property));

    if (status == 200 && token && !strpbrk(token, "\r\n")) {
        client->token = memory_string(token);
    } else {
        failure_set(err, CONNECT_EXCEPTION, "oauth2.token.url answered %ld, with no token", status);
        err->retriable = status == 429 || status >= 500;
    }
    json_decref(answer);
    return client->token != NULL;
}

static bool fetch_token(struct http_client *client, struct weir_error *err)
{
    const struct http_sink_config *config = client->config;
    bool is_in_form = strcmp(config->client_mode, "url") == 0;
    struct buffer form = {0};
    struct http_reply reply;

    buffer_append_text(&form, "grant_type=client_credentials");
    append_field("scope", config->client_scope, &form);
    append_field("client_id", is_in_form ? config->client_id : "", &form);
    append_field("client_secret", is_in_form ? config->client_secret : "", &form);
    CURL *link = begin_request(client, config->token_url, buffer_slice(&form));

    if (!is_in_form) {
        curl_easy_setopt(link, CURLOPT_USERNAME, config->client_id);
        curl_easy_setopt(link, CURLOPT_PASSWORD, config->client_secret);
    }
    bool has_token =
        perform(link, "oauth2.token.url", &reply, err) && keep_token(client, reply.status, err);

    buffer_free(&form);
    return has_token;
}

static bool send_once(struct http_client *client, const char *method, const char *url,
                      struct slice body, struct http_reply *out, struct weir_error *err)
{
    const struct http_sink_config *config = client->config;

    if (logs_in_by(client, "OAUTH2") && !client->token && !fetch_token(client, err)) {
        return false;
    }
    CURL *link = begin_request(client, url, body);

    curl_easy_setopt(link, CURLOPT_CUSTOMREQUEST, method);
    curl_easy_setopt(link, CURLOPT_HTTPHEADER, client->headers);
    if (logs_in_by(client, "BASIC")) {
        curl_easy_setopt(link, CURLOPT_USERNAME, config->user);
        curl_easy_setopt(link, CURLOPT_PASSWORD, config->password);
    } else if (!logs_in_by(client, "NONE")) {
        curl_easy_setopt(link, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(link, CURLOPT_XOAUTH2_BEARER,
                         client->token ? client->token : config->bearer_token);
    }
    return perform(link, "http.api.url", out, err);
}

bool http_client_send(struct http_client *client, const char *method, const char *url,
                      struct slice body, struct http_reply *out, struct weir_error *err)
{
    bool had_token = client->token != NULL;

    if (!send_once(client, method, url, body, out, err)) {
        return false;
    }
    if (out->status != 401 || !had_token) {
        return true;
    }
    free(client->token); /* It has expired. */
    client->token = NULL;
    return send_once(client, method, url, body, out, err);
}
