#include "cli/shell/remote.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/json.h"
#include "base/text.h"
#include "cli/commands.h"

enum {
    CONNECT_TIMEOUT_SECONDS = 10,
    STATUS_OK = 200,
    STATUS_UNAUTHORIZED = 401,
};

volatile sig_atomic_t remote_is_interrupted;

struct transfer {
    CURL *curl;
    struct exchange *exchange;
};

static void interrupt(int signal_number)
{
    (void)signal_number;
    remote_is_interrupted = true;
}

void remote_open(struct remote *remote, const char *url)
{
    sigaction(SIGINT, &(struct sigaction){.sa_handler = interrupt}, NULL);
    remote->url = url;
    remote->curl = curl_easy_init();
    remote->headers = curl_slist_append(curl_slist_append(NULL, "Content-Type: application/json"),
                                        "Accept: application/json");
}

void remote_close(struct remote *remote)
{
    curl_easy_cleanup(remote->curl);
    curl_slist_free_all(remote->headers);
}

static bool takes_lines(const struct exchange *exchange)
{
    return exchange->on_line && exchange->status == STATUS_OK;
}

static size_t receive(char *data, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    struct exchange *exchange = transfer->exchange;
    struct slice rest = {data, size * count};
    const char *end;

    curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &exchange->status);
    if (exchange->file && exchange->status == STATUS_OK) {
        size_t written = fwrite(rest.data, 1, rest.length, exchange->file);

        exchange->file_error = written < rest.length ? errno : 0;
        return written;
    }
    while (takes_lines(exchange) && (end = memchr(rest.data, '\n', rest.length))) {
        buffer_append(&exchange->answer, rest.data, (size_t)(end - rest.data));
        exchange->on_line(exchange->context, buffer_slice(&exchange->answer));
        exchange->answer.length = 0;
        rest = slice_from(rest, (size_t)(end + 1 - rest.data));
    }
    buffer_append_slice(&exchange->answer, rest);
    /* When standard output is gone, as after `| head`, a push query has no reason to go on. */
    return fflush(stdout) == 0 ? size * count : 0;
}

static int check_interruption(void *context, curl_off_t to_receive, curl_off_t received,
                              curl_off_t to_send, curl_off_t sent)
{
    (void)context;
    (void)to_receive;
    (void)received;
    (void)to_send;
    (void)sent;
    return remote_is_interrupted;
}

static void explain(CURLcode code, const struct exchange *exchange, const char *problem,
                    struct error *err)
{
    if (code == CURLE_WRITE_ERROR) {
        error_set(err, ERROR_UNAVAILABLE, "could not write to standard output");
        return;
    }
    error_set(err, ERROR_UNAVAILABLE, "%s",
              exchange->status ? "the connection to Weir was lost" : "could not reach Weir");
    error_cause(err, "%s.", problem[0] ? problem : curl_easy_strerror(code));
    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE) {
        error_hint(err, "Give --ca-file a PEM file of the authority that signed its certificate.");
    } else if (!exchange->status) {
        error_hint(err, "Start it with \"weir serve\", or give the URL of its ksql.listeners.");
    }
}

int remote_read_option(struct remote *remote, const char *option, const char *value)
{
    bool is_user = strcmp(option, "--user") == 0;

    if (!is_user && strcmp(option, "--ca-file") != 0) {
        return command_unexpected("unexpected argument", option);
    }
    if (!value) {
        return command_misused("%s needs a value", option);
    }
    *(is_user ? &remote->user : &remote->authorities) = value;
    return EXIT_SUCCESS;
}

/* No secret is an argument, since other users can see those. */
int remote_find_secret(struct remote *remote, struct arena *arena)
{
    const char *secret = getenv(remote->user ? "WEIR_PASSWORD" : "WEIR_TOKEN");

    if (remote->user && !secret && isatty(STDIN_FILENO)) {
        secret = getpass("Password: ");
    }
    if (remote->user && !secret) {
        return command_misused("--user needs a password, in WEIR_PASSWORD or from a terminal");
    }
    if (secret && !remote->user) {
        secret = arena_text(arena, text_trim(slice_of(secret)));
    }
    remote->secret = secret && *secret ? arena_string(arena, secret) : NULL;
    return EXIT_SUCCESS;
}

static void set_credentials(const struct remote *remote)
{
    if (remote->user) {
        curl_easy_setopt(remote->curl, CURLOPT_USERNAME, remote->user);
        curl_easy_setopt(remote->curl, CURLOPT_PASSWORD, remote->secret);
    } else if (remote->secret) {
        curl_easy_setopt(remote->curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(remote->curl, CURLOPT_XOAUTH2_BEARER, remote->secret);
    }
    if (remote->authorities) {
        curl_easy_setopt(remote->curl, CURLOPT_CAINFO, remote->authorities);
        curl_easy_setopt(remote->curl, CURLOPT_CAPATH, NULL);
    }
}

static void refuse_credentials(const struct remote *remote, struct error *err)
{
    error_set(err, ERROR_FORBIDDEN, "%s",
              remote->secret || strchr(remote->url, '@') ? "Weir did not accept the credentials"
                                                         : "Weir needs credentials");
    error_hint(err, "Set WEIR_TOKEN to a token, or give --user and a password.");
}

bool remote_exchange(struct remote *remote, struct exchange *exchange, struct error *err)
{
    CURL *curl = remote->curl;
    struct transfer transfer = {curl, exchange};
    struct buffer url = {0};
    struct buffer body = {0};
    char problem[CURL_ERROR_SIZE] = "";

    buffer_append_text(&url, remote->url);
    url.length -= url.length && url.data[url.length - 1] == '/';
    buffer_append_text(&url, exchange->path);
    curl_easy_setopt(curl, CURLOPT_URL, buffer_text(&url));
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, remote->headers);
    set_credentials(remote);
    if (exchange->body) {
        json_append(exchange->body, &body);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.data);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, (long)body.length);
    }
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, exchange->timeout_ms);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, check_interruption);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, problem);
    CURLcode code = curl_easy_perform(curl);

    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &exchange->status);
    if (code != CURLE_OK) {
        explain(code, exchange, problem, err);
    } else if (exchange->status == STATUS_UNAUTHORIZED) {
        refuse_credentials(remote, err);
    } else if (takes_lines(exchange) && exchange->answer.length) {
        exchange->on_line(exchange->context, buffer_slice(&exchange->answer));
    }
    curl_easy_reset(curl); /* This keeps the connection. */
    buffer_free(&url);
    buffer_free(&body);
    return code == CURLE_OK && exchange->status != STATUS_UNAUTHORIZED;
}
