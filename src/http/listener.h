/* listener.h - a listening socket, from its URL. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct listener {
    int socket;
    const char *address; /* "host:port", with the real port if the URL gave 0. */
    const char *url;     /* The same, after its scheme. */
    bool has_tls;
    bool is_loopback;
};

/*
 * The URL is "http://host:port" or "https://host:port". An empty host means every interface. A port
 * that is taken gives ERROR_CONFLICT.
 */
MUST_CHECK bool listener_open(struct slice url, struct arena *arena, struct listener *out,
                              struct error *err);
