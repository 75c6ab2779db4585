/*
 * request.h - one HTTP request and its answer.
 *
 * Ownership: the server frees it once it is answered.
 * Threads: whichever runs its handler.
 */
#pragma once

#include <jansson.h>

#include "base/arena.h"
#include "base/error.h"
#include "http/watchdog.h"
#include "http/workers.h"

struct credential;
struct http_request;

typedef void http_handler(struct http_request *request);

struct http_field {
    const char *name;
    const char *value;
};

/* Workers come in pools, so that slow statements hold up no reads. */
enum http_pool {
    HTTP_READ_POOL,
    HTTP_STATEMENT_POOL,
    HTTP_INGEST_POOL,
    HTTP_GATHER_POOL,   /* It waits for other nodes' reads. */
    HTTP_CLOSING_POOL,  /* It releases the owners of streams. */
    HTTP_PASSWORD_POOL, /* One thread, so that slow hashes take one core at most. */
    HTTP_POOL_COUNT
};

/* A connection. It outlasts its requests. */
struct http_client {
    const struct listener *listener;
    struct watch watch;
    bool is_surplus; /* It came when the listener was full, and is told so. */
    /* For the guard: the last Authorization that it accepted here, and whose that is. */
    struct buffer authorization;
    const struct credential *caller;
};

struct http_request {
    void *context; /* The server's. */
    void *state;   /* For handlers that continue one another. */
    struct arena arena;
    struct http_client *client;
    const void *guard;               /* The spec's. */
    const struct credential *caller; /* The guard sets it. */

    const char *method;
    const char *path; /* As it came. */

    /* Decoded, and valid UTF-8. */
    const char **segments;
    size_t segment_count;
    bool ends_in_slash;
    struct http_field *parameters;
    size_t parameter_count;
    struct buffer body;

    unsigned status; /* 0 until it is answered. */
    struct http_field *headers;
    size_t header_count;
    struct buffer answer;
    const char *content_type; /* NULL for JSON. */
    bool sends_lines_apart;   /* Each line of a 200 is a chunk, which costs a system call. */

    /* The server's own. */
    struct http_server *server;
    struct MHD_Connection *connection;
    size_t received; /* Bytes of the body. */
    size_t charged;  /* Its part of the server's buffered bytes. */
    http_handler *next;
    bool is_past_head; /* The guard has done. */
    bool is_suspended;
    struct job job;
    struct http_streams *streams;
    struct http_stream *stream; /* If it is set, it is what a 200 sends. */
    http_handler *take_piece;
    size_t taken_ahead; /* Bytes of the body that libmicrohttpd will offer again. */
};

/* Fills the segments and parameters. False if the URL does not decode to text. */
MUST_CHECK bool http_parse_target(struct http_request *request);
int http_socket(const struct http_request *request);
/* While a socket is corked, small writes are joined into full packets. */
void http_cork(int socket, bool is_corked);
/* NULL if the request has none by that name. */
const char *http_header(const struct http_request *request, const char *name);

/* The strings must last as long as the request. */
void http_add_header(struct http_request *request, const char *name, const char *value);
/* Takes the reference to `body`. */
void http_answer(struct http_request *request, unsigned status, json_t *body);
/* {"error_code", "message"}, as a new object. */
json_t *http_error_body(unsigned status, const struct error *err);
void http_fail_with(struct http_request *request, unsigned status, const struct error *err);
/* With the status that suits the error's code. */
void http_fail(struct http_request *request, const struct error *err);
unsigned http_status_of(const struct error *err);

bool http_is_closing(const struct http_request *request);
/* How large an answer that can be cut short should be, given what clients have yet to read. */
size_t http_answer_room(const struct http_request *request);

/*
 * Call one of these last in a handler that is not on a worker. The first has a
 * worker run `next`. The second runs `next` after http_resume, which any thread may
 * call once. If the server is closing, they answer 503 instead and return false.
 */
bool http_offload(struct http_request *request, enum http_pool pool, http_handler *next);
MUST_CHECK bool http_suspend(struct http_request *request, http_handler *next);
void http_resume(struct http_request *request);

/* For a handler on a worker that gives no answer: `next` then runs where it may wait again. */
static inline void http_hand_back(struct http_request *request, http_handler *next)
{
    request->next = next;
}
