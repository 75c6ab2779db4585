#include "api/access/browsers.h"

#include <microhttpd.h>
#include <strings.h>

#include "http/listener.h"

static bool is_text(const char *header, const char *text)
{
    return header && strcmp(header, text) == 0;
}

static bool same_letters(struct slice left, struct slice right)
{
    return left.length == right.length && strncasecmp(left.data, right.data, left.length) == 0;
}

/* Without its port, or a dot at its end. */
static struct slice name_in(const char *address)
{
    struct slice name = {address, strcspn(address, ":")};

    name.length -= name.length && address[name.length - 1] == '.';
    return name;
}

/* As for cookies, ".example.com" covers the names below it. */
static bool covers(const char *allowed, struct slice name)
{
    struct slice pattern = name_in(allowed + (allowed[0] == '*' && allowed[1] == '.'));

    if (pattern.length && pattern.data[0] == '.' && name.length > pattern.length) {
        name = slice_from(name, name.length - pattern.length);
    }
    return strcmp(allowed, "*") == 0 || same_letters(pattern, name);
}

/* A browser reads a name of digits and dots as an address, and asks no DNS. */
static bool is_address(const char *host)
{
    const char *end = host;

    while (*end == '.' || (*end >= '0' && *end <= '9')) {
        end++;
    }
    return host[0] == '[' || !*end || *end == ':';
}

/* Public DNS has no such name, so no stranger can point one here. */
static bool is_private_name(struct slice name)
{
    return !memchr(name.data, '.', name.length) || covers(".localhost", name) ||
           covers(".internal", name);
}

static bool is_known_host(const struct access_settings *settings, const char *machine,
                          const struct http_request *request, struct slice name)
{
    const char *own[] = {"localhost", request->client->listener->address, machine,
                         settings->own_hosts[0], settings->own_hosts[1]};

    for (size_t i = 0; i < COUNT_OF(own); i++) {
        if (own[i] && covers(own[i], name)) {
            return true;
        }
    }
    for (size_t i = 0; i < settings->hosts.count; i++) {
        if (covers(settings->hosts.items[i], name)) {
            return true;
        }
    }
    return !settings->hosts.count && is_private_name(name);
}

/*
 * A rebound page has no credentials. Beyond loopback, programs reach Weir by names that it cannot
 * know, such as a service's, so only browsers are held to the list.
 */
static bool needs_known_host(const struct access_settings *settings,
                             const struct http_request *request)
{
    const char *agent = http_header(request, MHD_HTTP_HEADER_USER_AGENT);

    return settings->hosts.count ||
           (!settings->credentials.by_name.count &&
            (request->client->listener->is_loopback ||
             http_header(request, MHD_HTTP_HEADER_ORIGIN) ||
             (agent && slice_starts_with(slice_of(agent), slice_of("Mozilla/")))));
}

bool browsers_check_host(const struct access_settings *settings, const char *machine,
                         const struct http_request *request, struct error *err)
{
    const char *host = http_header(request, MHD_HTTP_HEADER_HOST);

    if (!host || is_address(host) || is_known_host(settings, machine, request, name_in(host)) ||
        !needs_known_host(settings, request)) {
        return true;
    }
    error_set(err, ERROR_FORBIDDEN, "host \"%.*s\" is not one of this server's names",
              SLICE_ARGUMENTS(name_in(host)));
    error_hint(err, "If it should be, add it to the setting allowed.hosts.");
    return false;
}

/* Behind a proxy that rewrites Host, only the browser can tell. */
static bool is_own_origin(const struct http_request *request, const char *origin)
{
    const char *site = http_header(request, "Sec-Fetch-Site");
    const char *host = http_header(request, MHD_HTTP_HEADER_HOST);
    const char *scheme_end = strstr(origin, "://");

    return site ? is_text(site, "same-origin")
                : host && scheme_end && strcasecmp(scheme_end + strlen("://"), host) == 0;
}

/* An image or a script sends no Origin. A link that is followed does no harm. */
static bool is_embedded_elsewhere(const struct http_request *request)
{
    const char *site = http_header(request, "Sec-Fetch-Site");

    return (is_text(site, "cross-site") || is_text(site, "same-site")) &&
           !is_text(http_header(request, "Sec-Fetch-Dest"), "document");
}

static bool lists(struct weir_list list, const char *wanted)
{
    for (size_t i = 0; i < list.count; i++) {
        struct slice item = slice_of(list.items[i]);

        item.length -= item.length && item.data[item.length - 1] == '/';
        if (same_letters(item, slice_of(wanted)) || is_text(list.items[i], "*")) {
            return true;
        }
    }
    return false;
}

static void answer_preflight(const struct access_settings *settings, struct http_request *request,
                             const char *method)
{
    http_add_header(request, "Access-Control-Allow-Methods", method);
    http_add_header(request, "Access-Control-Allow-Headers", settings->headers);
    http_add_header(request, "Access-Control-Max-Age", "600");
    request->status = MHD_HTTP_NO_CONTENT;
}

static bool admit_other_origin(const struct access_settings *settings, struct http_request *request,
                               const char *origin, struct error *err)
{
    const char *asked = is_text(request->method, "OPTIONS")
                            ? http_header(request, "Access-Control-Request-Method")
                            : NULL;
    const char *method = asked ? asked : request->method;

    if (!lists(settings->methods, method)) {
        error_set(err, ERROR_FORBIDDEN, "a web page of another origin may not use %s", method);
        error_hint(err, "If it should, add that to the setting access.control.allow.methods.");
        return false;
    }
    http_add_header(request, MHD_HTTP_HEADER_ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    if (asked) {
        answer_preflight(settings, request, asked);
    } else {
        http_add_header(request, "Access-Control-Expose-Headers", "*");
    }
    return true;
}

bool browsers_check_origin(const struct access_settings *settings, struct http_request *request,
                           struct error *err)
{
    const char *origin = http_header(request, MHD_HTTP_HEADER_ORIGIN);

    if (settings->origins.count) {
        http_add_header(request, MHD_HTTP_HEADER_VARY, MHD_HTTP_HEADER_ORIGIN);
    }
    if (origin ? is_own_origin(request, origin) : !is_embedded_elsewhere(request)) {
        return true;
    }
    if (origin && lists(settings->origins, origin)) {
        return admit_other_origin(settings, request, origin, err);
    }
    error_set(err, ERROR_FORBIDDEN, "a web page of another origin may not call this server");
    error_hint(err, "If it should, add its origin to the setting access.control.allow.origin.");
    return false;
}
