/*
 * server.h - HTTP/1.1 on libmicrohttpd: listeners, routing and limits.
 *
 * Handlers run on a few threads that serve many connections each, so they must not
 * block. One that would passes its request to a worker, or suspends it.
 */
#pragma once

#include "http/request.h"

struct http_server;

/* Who may call a route, when authentication is on. An admin may call all but the nodes'. */
#define HTTP_STOPPING_HEADER "Weir-Stopping"

enum http_access {
    FOR_ADMINS, /* So a route that does not say is theirs alone. */
    FOR_ANYONE, /* With no credentials. */
    FOR_USERS,  /* With any role. */
    /* With the read role. The handler keeps one that is limited to named views to those. */
    FOR_READERS,
    FOR_UNLIMITED_READERS,
    FOR_INGESTERS,
    FOR_NODES, /* Other nodes of the cluster, and no user. */
};

/*
 * In a pattern, a segment "*" matches any one segment, and a last segment "**" any
 * number. A slash at the end of a path does not count. A table of routes ends with
 * a zeroed entry. A GET route serves HEAD too, and the method "*" is any.
 */
struct http_route {
    const char *method;
    const char *pattern;
    http_handler *handler;
    enum http_access access;
    bool blocks; /* Its handler may wait, so a worker runs it. */

    /* For the OpenAPI document. api/openapi/parts.c defines the names, and they may be NULL. */
    const char *summary;    /* NULL for a route that only refuses, which is left out. */
    const char *parameters; /* Between spaces: one for each wildcard, and then the query's. */
    const char *body;       /* The schemas of the request, */
    const char *answer;     /* and of a success. */
};

/*
 * A route with this method has a whole path for its pattern. Its handler is called as the body of
 * a POST arrives, and removes from `body` what it has used, so only the rest is limited in size.
 * It may offload. The POST route runs at the end, unless an answer is set by then: libmicrohttpd
 * sends none before the body is over.
 */
#define HTTP_PIECES "pieces"

enum {
    HTTP_LARGEST_BODY = 4 * 1024 * 1024,
    HTTP_LARGEST_HEAD = 16 * 1024, /* The request line and headers. Each request clears it all. */
    HTTP_MOST_CONNECTIONS = 4096,  /* For each listener. */
};

/* PEM texts. */
struct http_identity {
    const char *chain;
    const char *key;
    const char *key_password; /* Or NULL. */
};

struct http_spec {
    const char *setting; /* It names the URLs in errors. */
    const char *urls;    /* Such as "http://127.0.0.1:8088", with commas between several. */
    struct http_identity identity; /* If any is https. */
    /* A client has as long again to send a request's head, to send its body, and to read. */
    unsigned idle_seconds;
    /* It sees each request once its head has come, and refuses it by answering. It may offload. */
    http_handler *check;
    const void *guard;
};

/* What the spec points to must last. Connections wait until http_server_start. */
struct http_server *http_server_open(const struct http_spec *spec, struct error *err);
const struct listener *http_server_listeners(const struct http_server *server, size_t *count);
/* The first listener's. */
const char *http_server_url(const struct http_server *server);
/* The first listener, as "host:port". */
const char *http_server_address(const struct http_server *server);
/* Handlers find `context` in their requests. */
MUST_CHECK bool http_server_start(struct http_server *server, const struct http_route *routes,
                                  void *context, struct error *err);
/* From now on a 503 has HTTP_STOPPING_HEADER, since another node may do better. */
void http_server_announce_stop(struct http_server *server);
/* Refuses new requests, and waits for those under way. Wake any that are suspended first.
 * Streams are ended. */
void http_server_close(struct http_server *server);
