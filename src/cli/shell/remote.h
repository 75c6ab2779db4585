/* remote.h - the shell's connection to a server. */
#pragma once

#include <curl/curl.h>
#include <jansson.h>
#include <signal.h>

#include "base/arena.h"
#include "base/error.h"

/* Set by SIGINT, once remote_open has been called. It ends the request under way. */
extern volatile sig_atomic_t remote_is_interrupted;

#define REMOTE_USUAL_URL "http://127.0.0.1:8088"

struct remote {
    const char *url;
    /* Any of these may be NULL. With a user, the secret is a password, and otherwise a token. */
    const char *user;
    const char *secret;
    const char *authorities; /* A PEM file's path. */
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
    FILE *file; /* Optional. The same, for all its bytes. */

    int file_error; /* The errno of a write to it that failed. */
    long status;
    struct buffer answer; /* The caller frees it. */
};

void remote_open(struct remote *remote, const char *url);
void remote_close(struct remote *remote);
/* These two give an exit status. The first takes --user or --ca-file, and `value` may be NULL. */
int remote_read_option(struct remote *remote, const char *option, const char *value);
int remote_find_secret(struct remote *remote, struct arena *arena);
/* True for any whole answer but a 401. It fails too when it is interrupted. */
MUST_CHECK bool remote_exchange(struct remote *remote, struct exchange *exchange,
                                struct error *err);
