/*
 * guard.h - opens a listener, and admits to it only those who may call the route that they ask for.
 *
 * It looks at a request's head, before any of the body is kept. A request that another node
 * forwards brings its user's credentials, and is judged again.
 */
#pragma once

#include "api/access/settings.h"
#include "api/cluster/peer_tls.h"

/* As http_server_open. The settings and the arena must outlast the server. */
struct http_server *guard_open_server(const struct access_settings *settings,
                                      enum peer_listener kind, const char *urls,
                                      struct arena *arena, struct error *err);
