#include "base/url_secrets.h"

#include <stdlib.h>

#include "base/memory.h"

#define SCHEME_END "://"
#define LOGIN_OF_HINTS SCHEME_END "USER:PASSWORD@HOST"

/* A name with an escape could spell anything, so it counts too. */
static bool names_secret(const char *name, size_t length)
{
    const char *word = strcasestr(name, "password");
    const char *brief = strcasestr(name, "pwd");
    const char *secret = strcasestr(name, "secret");

    return (word && word < name + length) || (brief && brief < name + length) ||
           (secret && secret < name + length) || memchr(name, '%', length);
}

/* Copies what follows the login of a URL, with the values of secret parameters hidden. */
static void append_after_login(const char *rest, struct buffer *out)
{
    size_t length = strcspn(rest, "?;");
    const char *separator = rest[length] == ';' ? ";" : "&"; /* ODBC's, or a query's. */

    buffer_append(out, rest, length);
    for (rest += length; *rest; rest += length) {
        size_t name_length = strcspn(rest, "=");

        length = 1 + strcspn(rest + 1, separator);
        if (name_length < length && names_secret(rest, name_length)) {
            buffer_append(out, rest, name_length + 1);
            buffer_append_text(out, SECRETS_HIDDEN);
        } else {
            buffer_append(out, rest, length);
        }
    }
}

/* A password may hold a slash that was not escaped. What seems to be a port is then no number. */
static const char *find_login_end(const char *authority)
{
    size_t length = strcspn(authority, "/");
    const char *at = memrchr(authority, '@', length);
    const char *colon = memrchr(authority, ':', length);
    size_t digits = colon ? strspn(colon + 1, "0123456789") : 0;
    bool has_odd_port = colon && !(digits && strchr("/?;]", colon[1 + digits]));

    return at || !has_odd_port ? at : strrchr(authority, '@');
}

void url_secrets_append(const char *url, struct buffer *out)
{
    const char *scheme_end = strstr(url, SCHEME_END);

    if (!scheme_end) {
        buffer_append_text(out, SECRETS_HIDDEN);
        return;
    }
    const char *authority = scheme_end + strlen(SCHEME_END);
    const char *login_end = find_login_end(authority);
    const char *colon = login_end ? memchr(authority, ':', (size_t)(login_end - authority)) : NULL;

    if (colon) {
        buffer_append(out, url, (size_t)(colon + 1 - url));
        buffer_append_text(out, SECRETS_HIDDEN);
    }
    append_after_login(colon ? login_end : url, out);
}

void url_secrets_conceal(struct buffer *text, size_t start)
{
    if (!strstr(buffer_text(text) + start, SCHEME_END)) {
        return;
    }
    char *original = memory_string(buffer_text(text) + start);
    const char *rest = original;
    struct buffer url = {0};

    text->length = start;
    for (const char *next; (next = strstr(rest, SCHEME_END)); rest = next + url.length) {
        buffer_append(text, rest, (size_t)(next - rest));
        buffer_set(&url, (struct slice){next, strcspn(next, " \t\r\n\"")});
        if (slice_starts_with(buffer_slice(&url), slice_of(LOGIN_OF_HINTS))) {
            buffer_append_slice(text, buffer_slice(&url));
        } else {
            url_secrets_append(buffer_text(&url), text);
        }
    }
    buffer_append_text(text, rest);
    buffer_free(&url);
    free(original);
}
