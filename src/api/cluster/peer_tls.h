/*
 * peer_tls.h - how this node reaches another's listeners.
 *
 * The nodes of a cluster are set up alike, so a peer's listener has TLS if this node's has.
 *
 * Threads: any, once the listeners are open.
 */
#pragma once

#include <curl/curl.h>
#include <stdbool.h>

struct peer_tls {
    bool is_used;
    const char *authorities; /* A PEM file's path, or NULL for the system's. */
};

enum peer_listener {
    PEER_KSQL,
    PEER_CONNECT
};

/* Call it before any request is made. The path must last. */
void peer_tls_set(enum peer_listener listener, struct peer_tls tls);
/* "https" or "http". */
const char *peer_tls_scheme(enum peer_listener listener);
/* Has the transfer verify the peer, and returns the scheme for its URL. */
const char *peer_tls_apply(enum peer_listener listener, CURL *transfer);
