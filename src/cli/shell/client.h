/* client.h - the shell's connection to a server. */
#pragma once

#include <curl/curl.h>
#include <jansson.h>
#include <signal.h>

#include "base/error.h"

/* Set by SIGINT, once client_open has been called. It ends the request under way. */
extern volatile sig_atomic_t client_is_interrupted;

struct client {
    const char *url;
    CURL *curl;
    struct curl_slist *headers;
};

struct exchange {
    const char *path;
    const json_t *body; /* NULL for a GET. */
    long timeout_ms;    /* 0 for none. */
    /* Optional. It gets each line of a 200 as it comes, and `answer` then gets none. */
    void (*on_line)(void *context, struct slice line);
    void *context;

    long status;
    struct buffer answer; /* The caller frees it. */
};

void client_open(struct client *client, const char *url);
void client_close(struct client *client);
/* True for any whole answer. It fails too when it is interrupted. */
MUST_CHECK bool client_exchange(struct client *client, struct exchange *exchange,
                                struct error *err);
