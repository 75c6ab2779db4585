#include "api/access/guard.h"

#include <gnutls/gnutls.h>
#include <limits.h>
#include <microhttpd.h>
#include <strings.h>
#include <unistd.h>

#include "api/access/browsers.h"
#include "api/access/identity.h"
#include "api/access/rights.h"
#include "api/api.h"
#include "api/connect/handlers.h"
#include "base/logger.h"
#include "base/text.h"
#include "format/base64.h"
#include "http/listener.h"
#include "http/router.h"

struct guard {
    const struct access_settings *settings;
    const struct http_route *routes;
    char machine[HOST_NAME_MAX + 1];
};

static const struct credential everyone = {.name = "",
                                           .roles = ROLE_READ | ROLE_INGEST | ROLE_ADMIN};
static const struct credential nobody = {.name = ""};

static const struct guard *guard_of(const struct http_request *request)
{
    return request->guard;
}

/* ksqlDB's own routes have its codes. */
static void refuse(struct http_request *request, unsigned status, const struct error *err)
{
    json_t *body = http_error_body(status, err);

    if (guard_of(request)->routes == api_ksql_routes && !router_matches("/v1/**", request)) {
        json_object_update_new(
            body, json_pack("{ss si}", "@type", "generic_error", "error_code", (int)status * 100));
    }
    http_answer(request, status, body);
}

/* NULL unless the request's credentials are of that scheme. */
static const char *presented(const struct http_request *request, const char *scheme)
{
    const char *header = http_header(request, MHD_HTTP_HEADER_AUTHORIZATION);
    size_t length = strlen(scheme);

    return header && strncasecmp(header, scheme, length) == 0 && header[length] == ' '
               ? header + length + strspn(header + length, " ")
               : NULL;
}

/* A browser meets a Basic challenge with a dialog, which a page's own script does not want. */
static void challenge(struct http_request *request)
{
    const char *mode = http_header(request, "Sec-Fetch-Mode");
    bool has_tried = http_header(request, MHD_HTTP_HEADER_AUTHORIZATION) != NULL;
    struct error err;

    error_set(&err, ERROR_FORBIDDEN, "%s",
              has_tried ? "the credentials are not valid" : "the request has no credentials");
    error_hint(&err, "Send a token as \"Authorization: Bearer ...\", or use Basic authentication.");
    if (!presented(request, "Bearer") && (!mode || strcmp(mode, "navigate") == 0)) {
        http_add_header(request, MHD_HTTP_HEADER_WWW_AUTHENTICATE,
                        "Basic realm=\"Weir\", charset=\"UTF-8\"");
    }
    http_add_header(request, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer realm=\"Weir\"");
    refuse(request, MHD_HTTP_UNAUTHORIZED, &err);
}

static void refuse_guesses(struct http_request *request)
{
    struct error err;

    error_set(&err, ERROR_UNAVAILABLE, "too many wrong passwords have been given for this name");
    http_add_header(request, MHD_HTTP_HEADER_RETRY_AFTER, "1");
    refuse(request, MHD_HTTP_TOO_MANY_REQUESTS, &err);
}

/* A request that no route takes is left to the router, which tells any user so. */
static enum http_access access_for(struct http_request *request)
{
    const char *allowed = NULL;
    const struct http_route *route = router_find(guard_of(request)->routes, request, &allowed);

    return route ? route->access : FOR_USERS;
}

static void authorize(struct http_request *request, const struct credential *caller)
{
    struct error err;

    request->caller = caller;
    if (!rights_check_access(caller, access_for(request), &err)) {
        refuse(request, MHD_HTTP_FORBIDDEN, &err);
    }
}

/* The connection remembers the header, so that its next request costs no hash at all. */
static void admit(struct http_request *request, const struct credential *caller)
{
    buffer_set(&request->client->authorization,
               slice_of(http_header(request, MHD_HTTP_HEADER_AUTHORIZATION)));
    request->client->caller = caller;
    authorize(request, caller);
}

static bool is_as_before(const struct http_request *request)
{
    const char *header = http_header(request, MHD_HTTP_HEADER_AUTHORIZATION);
    const struct buffer *known = &request->client->authorization;

    return header && request->client->caller && strlen(header) == known->length &&
           gnutls_memcmp(header, known->data, known->length) == 0;
}

static bool read_basic(struct http_request *request, struct slice *name, struct slice *secret)
{
    const char *encoded = presented(request, "Basic");
    struct slice pair;

    if (!encoded || !base64_decode(text_trim(slice_of(encoded)), &request->arena, &pair)) {
        return false;
    }
    const char *colon = pair.length ? memchr(pair.data, ':', pair.length) : NULL;

    if (colon) {
        *name = (struct slice){pair.data, (size_t)(colon - pair.data)};
        *secret = slice_from(pair, name->length + 1);
    }
    return colon != NULL;
}

static http_handler check_password_on_worker;

/* A token will do for its own credential's password, for clients that can send nothing else. */
static void check_basic(struct http_request *request, bool is_on_worker)
{
    const struct credentials *credentials = &guard_of(request)->settings->credentials;
    struct slice name;
    struct slice secret;
    const struct credential *named =
        read_basic(request, &name, &secret) ? credentials_by_name(credentials, name) : NULL;

    if (!named) {
        challenge(request);
        return;
    }
    switch (credentials_by_token(credentials, secret) == named
                ? PASSWORD_RIGHT
                : credential_check_password(named, secret, is_on_worker)) {
    case PASSWORD_RIGHT:
        admit(request, named);
        break;
    case PASSWORD_WRONG:
        challenge(request);
        break;
    case PASSWORD_THROTTLED:
        refuse_guesses(request);
        break;
    case PASSWORD_UNCHECKED:
        http_offload(request, HTTP_PASSWORD_POOL, check_password_on_worker);
        break;
    }
}

static void check_password_on_worker(struct http_request *request)
{
    check_basic(request, true);
}

static void authenticate(struct http_request *request)
{
    if (is_as_before(request)) {
        authorize(request, request->client->caller);
        return;
    }
    if (access_for(request) == FOR_ANYONE) {
        return;
    }
    const char *token = presented(request, "Bearer");
    const struct credential *caller =
        token ? credentials_by_token(&guard_of(request)->settings->credentials,
                                     text_trim(slice_of(token)))
              : NULL;

    if (caller) {
        admit(request, caller);
    } else {
        check_basic(request, false);
    }
}

/* Whether or not users need credentials, nodes do. */
static void authenticate_node(struct http_request *request)
{
    const struct api *api = request->context;
    const char *token = presented(request, "Bearer");
    struct error err;

    if (!token || !api->is_node_token || !api->is_node_token(api, token)) {
        error_set(&err, ERROR_FORBIDDEN, "only the cluster's nodes may call this route");
        refuse(request, MHD_HTTP_FORBIDDEN, &err);
    }
}

static void check(struct http_request *request)
{
    const struct guard *guard = guard_of(request);
    struct error err;

    request->caller = &nobody;
    if (!browsers_check_host(guard->settings, guard->machine, request, &err) ||
        !browsers_check_origin(guard->settings, request, &err)) {
        refuse(request, MHD_HTTP_FORBIDDEN, &err);
    } else if (request->status) {
        return; /* It was a preflight, which has no credentials. */
    } else if (router_matches("/v1/cluster/internal/**", request)) {
        authenticate_node(request);
    } else if (guard->settings->credentials.by_name.count) {
        authenticate(request);
    } else {
        request->caller = &everyone;
    }
}

static void warn_of_exposure(const struct access_settings *settings,
                             const struct listener *listener)
{
    if (listener->is_loopback) {
        return;
    }
    if (!settings->credentials.by_name.count) {
        logger_write(LOGGER_WARNING,
                     "*** NO AUTHENTICATION on %s: whoever can reach it can read all data and "
                     "connectors' passwords, and run any statement. Add a credential with "
                     "\"weir credential\", or listen on 127.0.0.1. ***",
                     listener->url);
    } else if (!listener->has_tls) {
        logger_write(LOGGER_WARNING,
                     "credentials reach %s unencrypted, unless a proxy before it has TLS",
                     listener->url);
    }
}

struct http_server *guard_open_server(const struct access_settings *settings,
                                      enum peer_listener kind, const char *urls,
                                      struct arena *arena, struct error *err)
{
    struct guard *guard = arena_alloc(arena, 1, sizeof *guard);
    struct http_spec spec = {.setting = kind == PEER_KSQL ? "ksql.listeners" : "listeners",
                             .urls = urls,
                             .idle_seconds = (unsigned)settings->idle_seconds,
                             .check = check,
                             .guard = guard};
    size_t count;

    guard->settings = settings;
    guard->routes = kind == PEER_KSQL ? api_ksql_routes : connect_routes;
    gethostname(guard->machine, sizeof guard->machine - 1);
    if (strcasestr(urls, "https:") && !identity_load(settings, arena, &spec.identity, err)) {
        error_context(err, "setting \"%s\"", spec.setting);
        return NULL;
    }
    struct http_server *server = http_server_open(&spec, err);

    if (!server) {
        return NULL;
    }
    const struct listener *listeners = http_server_listeners(server, &count);

    for (size_t i = 0; i < count; i++) {
        warn_of_exposure(settings, &listeners[i]);
    }
    peer_tls_set(kind, (struct peer_tls){listeners->has_tls, settings->authorities});
    return server;
}
