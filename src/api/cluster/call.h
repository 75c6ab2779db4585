/*
 * call.h - one HTTP request to another node, and its answer as it arrives.
 *
 * Threads: any for a caller. One at a time for a call, and for all the calls on one link.
 */
#pragma once

#include "api/cluster/peer_tls.h"
#include "cluster/node.h"
#include "http/request.h"

/* On a call: the duty for which its node was chosen. It is never forwarded again. */
#define FORWARDED_HEADER "Weir-Forwarded"
/* On a call: the bay that is to answer, unless that is the home. */
#define BAY_HEADER "Weir-Bay"
/* On a forwarded request: the Host that its client gave. */
#define FORWARDED_HOST_HEADER "Weir-Forwarded-Host"
/* On an answer: the node that gave it. One without it is a refusal to take the request. */
#define NODE_HEADER "Weir-Node"

struct caller;

struct caller *caller_create(struct node *node);
/* Makes every wait give up, now and from now on. */
void caller_interrupt(struct caller *caller);
bool caller_is_interrupted(const struct caller *caller);
/* After the last call. */
void caller_destroy(struct caller *caller);
/* A link keeps its connections from one call to the next. */
CURLM *caller_take_link(struct caller *caller);
void caller_return_link(struct caller *caller, CURLM *link);

struct call_spec {
    const struct member *target;
    uint32_t bay;
    uint32_t slot;
    enum peer_listener listener;
    int64_t deadline_ms;  /* For the answer to begin, on the steady clock. */
    bool is_repeatable;   /* It changes nothing. */
    bool has_alternative; /* So it does not wait for a node that has fallen silent. */
};

struct call {
    struct caller *caller;
    struct arena arena;
    struct call_spec spec; /* Without the target, for which the next three stand. */
    const char *address;
    const char *session;
    enum duty duty;
    CURLM *link;
    CURL *transfer;
    struct curl_slist *headers;
    struct buffer received;
    int64_t head_ms; /* When the answer's headers had all come, or 0. */
    bool is_done;
    CURLcode outcome;
};

/* Repeats a client's request, but for the header with that name, if it is not NULL. */
struct call *call_repeat(struct caller *caller, CURLM *link, const struct call_spec *spec,
                         const struct http_request *request, const char *omitted_header);
/* Posts in this node's own name. The body is borrowed. */
struct call *call_post(struct caller *caller, CURLM *link, const struct call_spec *spec,
                       const char *path, struct slice body);
void call_end(struct call *call);

/* Moves on every call of the link, after waiting up to so long for one to have news. */
void call_advance(CURLM *link, int wait_ms);
/* Waits until it is done, or `suffices` holds. False if the node has not taken the request. */
MUST_CHECK bool call_await(struct call *call, bool (*suffices)(const struct call *call),
                           struct error *err);
/* Whether its node still has the duty. */
bool call_is_worth_waiting_for(const struct call *call, bool has_alternative);

/* Whether the node may have acted on a call that it did not answer. */
bool call_is_lost(const struct call *call);
unsigned call_status(const struct call *call);
/* Or NULL. */
const char *call_header(const struct call *call, const char *name);
/* Gives the client the answer's status and headers, and takes what has been received. */
void call_pass_on(struct call *call, struct http_request *request);
/* Appends one segment of a path, or one part of a query. */
void call_append_escaped(const char *before, const char *text, struct buffer *out);
