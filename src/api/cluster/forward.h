/*
 * forward.h - has another node answer a request.
 *
 * An answer that goes on, such as a push query's, is relayed by a thread of its own.
 *
 * Threads: any.
 */
#pragma once

#include "api/cluster/peer_tls.h"
#include "cluster/node.h"
#include "http/request.h"

/* On a forwarded request: the duty for which its node was chosen. It is never forwarded again. */
#define FORWARDED_HEADER "Weir-Forwarded"
/* On a forwarded request: the Host that its client gave. */
#define FORWARDED_HOST_HEADER "Weir-Forwarded-Host"
/* On an answer: the node that gave it. One without it is a refusal to take the request. */
#define NODE_HEADER "Weir-Node"

struct forwarder;

struct forward_spec {
    const struct member *target;
    const char *address;
    enum peer_listener listener;
    int64_t deadline_ms;  /* For the answer to begin, on the steady clock. */
    bool is_repeatable;   /* It changes nothing. */
    bool has_alternative; /* So it does not wait for a node that has fallen silent. */
};

enum forward_result {
    FORWARD_ANSWERED,
    FORWARD_NOT_TAKEN,
    FORWARD_LOST, /* The node may have acted on it. */
};

struct forwarder *forwarder_create(struct node *node);
/* Makes every call give up, now and from now on. */
void forwarder_interrupt(struct forwarder *forwarder);
/* After the last answer. */
void forwarder_destroy(struct forwarder *forwarder);

/* It blocks, so the request is suspended. The error says why there is no answer. */
enum forward_result forward(struct forwarder *forwarder, struct http_request *request,
                            const struct forward_spec *spec, struct error *err);
