#include "http/listener.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <strings.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/text.h"

struct endpoint {
    bool has_tls;
    const char *host; /* As it was written. */
    const char *port;
};

static bool parse_url(struct slice url, struct arena *arena, struct endpoint *out)
{
    char *text = arena_text(arena, url);
    int64_t port;

    out->has_tls = strncasecmp(text, "https:", strlen("https:")) == 0;
    const char *scheme = out->has_tls ? "https://" : "http://";

    if (strncasecmp(text, scheme, strlen(scheme)) != 0) {
        return false;
    }
    if (text[url.length - 1] == '/') {
        text[url.length - 1] = '\0';
    }
    char *colon = strrchr(text + strlen(scheme), ':');

    if (!colon || !text_to_integer(slice_of(colon + 1), &port) || port < 0 || port > UINT16_MAX) {
        return false;
    }
    *colon = '\0';
    out->host = text[strlen(scheme)] ? text + strlen(scheme) : "0.0.0.0";
    out->port = colon + 1;
    return true;
}

static const char *without_brackets(const char *host, struct arena *arena)
{
    size_t length = strlen(host);

    return host[0] == '[' && host[length - 1] == ']'
               ? arena_text(arena, (struct slice){host + 1, length - 2})
               : host;
}

/* -1 on failure, with errno set. */
static int bind_and_listen(const struct addrinfo *address)
{
    int listening = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (listening < 0) {
        return -1;
    }
    setsockopt(listening, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(listening, address->ai_addr, address->ai_addrlen) != 0 ||
        listen(listening, SOMAXCONN) != 0) {
        int problem = errno;

        close(listening);
        errno = problem;
        return -1;
    }
    return listening;
}

static bool is_loopback(const struct addrinfo *address)
{
    if (address->ai_family == AF_INET6) {
        return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address->ai_addr)->sin6_addr);
    }
    return ntohl(((const struct sockaddr_in *)address->ai_addr)->sin_addr.s_addr) >>
               IN_CLASSA_NSHIFT ==
           IN_LOOPBACKNET;
}

static const char *bound_address(int listening, const char *host, struct arena *arena)
{
    struct sockaddr_storage address;
    socklen_t length = sizeof address;
    char port[NI_MAXSERV] = "";

    getsockname(listening, (struct sockaddr *)&address, &length);
    getnameinfo((struct sockaddr *)&address, length, NULL, 0, port, sizeof port, NI_NUMERICSERV);
    return arena_printf(arena, "%s:%s", host, port);
}

bool listener_open(struct slice url, struct arena *arena, struct listener *out, struct error *err)
{
    struct endpoint endpoint;
    struct addrinfo *addresses;

    if (memchr(url.data, '@', url.length)) {
        error_set(err, ERROR_CONFIG, "a listener's URL takes no login");
        error_hint(err, "\"weir credential\" makes users.");
        return false;
    }
    if (!parse_url(url, arena, &endpoint)) {
        error_set(err, ERROR_CONFIG, "invalid listener \"%.*s\"", SLICE_ARGUMENTS(url));
        error_hint(err, "Write it as http://127.0.0.1:8088, or with https.");
        return false;
    }
    int problem = getaddrinfo(without_brackets(endpoint.host, arena), endpoint.port,
                              &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &addresses);
    const char *reason = gai_strerror(problem);
    bool is_taken = false;

    out->socket = -1;
    if (problem == 0) {
        out->socket = bind_and_listen(addresses);
        reason = strerror(errno);
        is_taken = errno == EADDRINUSE;
        out->is_loopback = is_loopback(addresses);
        freeaddrinfo(addresses);
    }
    if (out->socket < 0) {
        error_set(err, is_taken ? ERROR_CONFLICT : ERROR_CONFIG, "could not listen on %s:%s",
                  endpoint.host, endpoint.port);
        error_cause(err, "%s.", reason);
        error_hint(err, "Choose an address of this machine, and a port that is free.");
        return false;
    }
    out->address = bound_address(out->socket, endpoint.host, arena);
    out->has_tls = endpoint.has_tls;
    out->url = arena_printf(arena, "%s://%s", out->has_tls ? "https" : "http", out->address);
    return true;
}
