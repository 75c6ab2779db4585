#include "jdbc/url.h"

#include <curl/curl.h>
#include <strings.h>

#include "base/text.h"
#include "jdbc/driver.h"

static const struct {
    const char *prefix;
    const struct jdbc_driver *driver;
} schemes[] = {
    {"jdbc:postgresql:", &jdbc_postgres_driver},
    {"jdbc:mysql:", &jdbc_mysql_driver},
    {"jdbc:mariadb:", &jdbc_mysql_driver},
    {"jdbc:sqlite:", &jdbc_sqlite_driver},
};

static const char *decode(const char *text, struct arena *arena)
{
    char *decoded = curl_easy_unescape(NULL, text, 0, NULL);
    const char *copy = arena_string(arena, decoded);

    curl_free(decoded);
    return copy;
}

/* An IPv6 address stands in brackets. */
static const char *add_host(char *text, struct arena *arena, struct jdbc_url *url)
{
    char *bracket = text[0] == '[' ? strchr(text, ']') : NULL;
    char *colon = strchr(bracket ? bracket : text, ':');
    const char *port = colon ? colon + 1 : "";

    if (strchr(text, '@')) {
        return "Give the user and the password as parameters or keys, and not before the host.";
    }
    if (port[strspn(port, "0123456789")] || strlen(port) > 5) {
        return "Its port is not a number.";
    }
    if (bracket || colon) {
        *(bracket ? bracket : colon) = '\0';
    }
    url->hosts = arena_extend(arena, url->hosts, url->host_count, sizeof *url->hosts);
    url->hosts[url->host_count++] =
        (struct jdbc_host){text[0] ? decode(text + (bracket != NULL), arena) : "localhost", port};
    return NULL;
}

static const char *read_place(char *text, struct arena *arena, struct jdbc_url *url)
{
    char *hosts = arena_string(arena, "");
    const char *fault = NULL;

    if (strncmp(text, "//", 2) == 0) {
        text += 2;
        hosts = strsep(&text, "/");
    }
    url->database = text ? decode(text, arena) : "";
    while (hosts && !fault) {
        fault = add_host(strsep(&hosts, ","), arena, url);
    }
    return fault;
}

/* What follows the first semicolon, or all of it, is ODBC's list of name=value. */
static void read_attributes(char *text, struct arena *arena, struct jdbc_url *url)
{
    while (text) {
        char *value = strsep(&text, ";");
        struct slice name = text_trim(slice_of(strsep(&value, "=")));
        struct slice content = value ? text_trim(slice_of(value)) : name;

        if (content.length > 1 && content.data[0] == '{' &&
            content.data[content.length - 1] == '}') {
            content = (struct slice){content.data + 1, content.length - 2};
        }
        if (name.length) {
            jdbc_url_add(url, value ? arena_text(arena, name) : "DSN", arena_text(arena, content),
                         arena);
        }
    }
}

/* jdbc:odbc:ATTRIBUTES, or jdbc:DRIVER://HOST:PORT/DATABASE;ATTRIBUTES */
static const char *read_other(const char *text, struct arena *arena, struct jdbc_url *url)
{
    char *rest = arena_text(arena, slice_of(strncasecmp(text, "jdbc:", 5) == 0 ? text + 5 : ""));
    const char *name = strsep(&rest, ":");

    url->driver = &jdbc_odbc_driver;
    url->database = "";
    if (rest && strcasecmp(name, "odbc") == 0) {
        read_attributes(rest, arena, url);
        return NULL;
    }
    if (!rest || strncmp(rest, "//", 2) != 0) {
        return "It must begin with jdbc:postgresql:, jdbc:mysql:, jdbc:mariadb:, jdbc:sqlite:, "
               "jdbc:odbc: or, with the name of an ODBC driver, jdbc:NAME://.";
    }
    char *place = strsep(&rest, ";");

    if (strchr(place, '?')) {
        return "Write the parameters of an ODBC driver as ;name=value.";
    }
    const char *fault = read_place(place, arena, url);

    if (fault || url->host_count != 1) {
        return fault ? fault : "An ODBC driver takes one host.";
    }
    jdbc_url_add(url, "Driver", name, arena);
    jdbc_url_add(url, "Server", url->hosts[0].name, arena);
    jdbc_url_add(url, "Port", url->hosts[0].port[0] ? url->hosts[0].port : NULL, arena);
    jdbc_url_add(url, "Database", url->database[0] ? url->database : NULL, arena);
    read_attributes(rest, arena, url);
    return NULL;
}

const char *jdbc_url_parse(const char *text, struct arena *arena, struct jdbc_url *out)
{
    char *rest = NULL;

    *out = (struct jdbc_url){0};
    for (size_t i = 0; i < COUNT_OF(schemes); i++) {
        if (strncasecmp(text, schemes[i].prefix, strlen(schemes[i].prefix)) == 0) {
            out->driver = schemes[i].driver;
            rest = arena_string(arena, text + strlen(schemes[i].prefix));
        }
    }
    if (!rest) {
        return read_other(text, arena, out);
    }
    char *place = strsep(&rest, "?");

    while (rest && *rest) {
        char *value = strsep(&rest, "&");
        const char *name = strsep(&value, "=");

        jdbc_url_add(out, name, value ? decode(value, arena) : "true", arena);
    }
    if (out->driver == &jdbc_sqlite_driver) {
        out->database = strncmp(place, "file:", 5) == 0 ? decode(place + 5, arena) : place;
        return NULL;
    }
    return read_place(place, arena, out);
}

const char *jdbc_url_check(const char *text)
{
    struct arena arena = {0};
    const char *fault = jdbc_url_parse(text, &arena, &(struct jdbc_url){0});

    arena_free(&arena);
    return fault;
}

void jdbc_url_add(struct jdbc_url *url, const char *name, const char *value, struct arena *arena)
{
    if (value && !jdbc_url_parameter(url, name)) {
        url->parameters =
            arena_extend(arena, url->parameters, url->parameter_count, sizeof *url->parameters);
        url->parameters[url->parameter_count++] = (struct weir_parameter){name, value};
    }
}

const char *jdbc_url_parameter(const struct jdbc_url *url, const char *name)
{
    for (size_t i = 0; i < url->parameter_count; i++) {
        if (strcasecmp(url->parameters[i].name, name) == 0) {
            return url->parameters[i].value;
        }
    }
    return NULL;
}

bool jdbc_url_says(const struct jdbc_url *url, const char *name, const char *word)
{
    const char *value = jdbc_url_parameter(url, name);

    return value && strncasecmp(value, word, strlen(word)) == 0;
}

struct jdbc_url jdbc_url_copy(const struct jdbc_url *url, struct arena *arena)
{
    struct jdbc_url copy = {.driver = url->driver,
                            .hosts = arena_alloc(arena, url->host_count, sizeof *url->hosts),
                            .host_count = url->host_count,
                            .database = arena_string(arena, url->database)};

    for (size_t i = 0; i < url->host_count; i++) {
        copy.hosts[i] = (struct jdbc_host){arena_string(arena, url->hosts[i].name),
                                           arena_string(arena, url->hosts[i].port)};
    }
    for (size_t i = 0; i < url->parameter_count; i++) {
        jdbc_url_add(&copy, arena_string(arena, url->parameters[i].name),
                     arena_string(arena, url->parameters[i].value), arena);
    }
    return copy;
}
