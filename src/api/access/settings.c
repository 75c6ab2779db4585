#include "api/access/settings.h"

#include <strings.h>

#include "base/options.h"
#include "base/text.h"

#define HTTPS "listeners.https."

struct given {
    struct access_settings access;
    const char *method;
    const char *unused;
};

#define FIELD(name) offsetof(struct given, name)
#define TEXT(key, field, text)                                                                     \
    {                                                                                              \
        .name = (key), .type = WEIR_STRING, .offset = FIELD(field), .doc = (text)                  \
    }
#define CHECKED(key, test, text)                                                                   \
    {                                                                                              \
        .name = (key), .type = WEIR_STRING, .offset = FIELD(unused), .check = (test),              \
        .doc = (text)                                                                              \
    }
#define REFUSED(key, reason)                                                                       \
    {                                                                                              \
        .name = (key), .type = WEIR_REFUSED, .doc = (reason)                                       \
    }

static const char no_jaas[] =
    "Weir runs no Java. It takes the users that \"weir credential\" makes.";
static const char pem_only[] = "A PEM file has no password, but for its key's: ssl.key.password.";

static const char *check_pem(const char *type)
{
    return strcasecmp(type, "PEM") == 0
               ? NULL
               : "Listeners read only PEM files. \"openssl pkcs12 -nodes\" makes one from a store.";
}

static const char *check_no_client_certificates(const char *value)
{
    return strcasecmp(value, "none") == 0 || strcasecmp(value, "false") == 0
               ? NULL
               : "Weir asks clients for no certificate. It takes tokens and passwords.";
}

static const char *check_verified(const char *algorithm)
{
    return strcasecmp(algorithm, "https") == 0 ? NULL : "A node always checks another's name.";
}

static const char *check_origins(const char *list)
{
    struct arena arena = {0};
    struct weir_list origins = option_split_list(list, &arena);
    bool is_valid = true;

    for (size_t i = 0; i < origins.count; i++) {
        const char *scheme_end = strstr(origins.items[i], "://");
        const char *rest = scheme_end ? strpbrk(scheme_end + strlen("://"), "/*") : NULL;

        is_valid &=
            strcmp(origins.items[i], "*") == 0 || (scheme_end && (!rest || strcmp(rest, "/") == 0));
    }
    arena_free(&arena);
    return is_valid ? NULL : "Give whole origins, such as https://app.example.com, or only *.";
}

static const struct weir_option options[] = {
    {.name = "authentication.method",
     .type = WEIR_CHOICE,
     .offset = FIELD(method),
     .choices = (const char *const[]){"NONE", "BASIC", NULL},
     .doc = "With BASIC, the start fails if there is no credential."},
    {.name = "allowed.hosts",
     .type = WEIR_LIST,
     .offset = FIELD(access.hosts),
     .doc = "The names, beside this machine's own, that requests may give as their Host."},
    {.name = "access.control.allow.origin",
     .type = WEIR_LIST,
     .offset = FIELD(access.origins),
     .check = check_origins,
     .doc = "The origins whose web pages may call Weir."},
    {.name = "access.control.allow.methods",
     .type = WEIR_LIST,
     .offset = FIELD(access.methods),
     .default_value = "GET,POST,HEAD",
     .doc = "The methods that they may use."},
    {.name = "access.control.allow.headers",
     .type = WEIR_STRING,
     .offset = FIELD(access.headers),
     .default_value = "Authorization,Content-Type,Accept,If-None-Match,Last-Event-ID",
     .doc = "The headers that they may send."},
    {.name = "ksql.idle.connection.timeout.seconds",
     .type = WEIR_INT,
     .offset = FIELD(access.idle_seconds),
     .default_value = "300",
     .min = 1,
     .max = 7 * 24 * INT64_C(3600),
     .doc = "How long a client of either listener may be idle, or take over a request."},
    TEXT(HTTPS "ssl.keystore.location", access.keystore, "A PEM file of the key and its chain."),
    TEXT(HTTPS "ssl.certificate.location", access.certificate, "A PEM file of the chain."),
    TEXT(HTTPS "ssl.key.location", access.key, "A PEM file of the key."),
    TEXT(HTTPS "ssl.truststore.location", access.authorities, "Who signs other nodes' chains."),
    {.name = HTTPS "ssl.key.password",
     .type = WEIR_SECRET,
     .offset = FIELD(access.key_password),
     .doc = "If the key is encrypted."},
    CHECKED(HTTPS "ssl.keystore.type", check_pem, "PEM."),
    CHECKED(HTTPS "ssl.truststore.type", check_pem, "PEM."),
    CHECKED(HTTPS "ssl.endpoint.identification.algorithm", check_verified, "https."),
    CHECKED(HTTPS "ssl.client.auth", check_no_client_certificates, "none."),
    CHECKED("ssl.client.auth", check_no_client_certificates, "none."),
    CHECKED("ssl.client.authentication", check_no_client_certificates, "NONE."),
    REFUSED(HTTPS "ssl.keystore.password", pem_only),
    REFUSED(HTTPS "ssl.truststore.password", pem_only),
    REFUSED(HTTPS "ssl.enabled.protocols", "Listeners speak TLS 1.2 and 1.3."),
    REFUSED(HTTPS "ssl.cipher.suites", "Listeners take GnuTLS's choice of ciphers."),
    REFUSED("authentication.realm", no_jaas),
    REFUSED("authentication.roles", no_jaas),
    REFUSED("authentication.plugin.class", no_jaas),
    REFUSED("ksql.security.extension.class", no_jaas),
    REFUSED("authentication.skip.paths",
            "Only probes and the console's files need no credentials."),
    {0},
};

const struct weir_option *const access_settings_table = options;

static bool has_prefix(const char *name, const char *prefix)
{
    return slice_starts_with(slice_of(name), slice_of(prefix));
}

bool access_takes_setting(const char *name)
{
    return options_find(options, name) || has_prefix(name, CREDENTIAL_PREFIX) ||
           has_prefix(name, HTTPS);
}

static const char *text_of(json_t *values, const char *name)
{
    const char *text = json_string_value(json_object_get(values, name));

    return text ? text : "";
}

/*
 * As in Connect, a listener with no settings of its own takes the Kafka client's "ssl.*". That is
 * also how ksqlDB spells them. With no Kafka, nothing else has a use for them.
 */
static void borrow_client_settings(json_t *values, json_t *own, struct arena *arena)
{
    if (!strcasestr(text_of(values, "listeners"), "https:") &&
        !strcasestr(text_of(values, "ksql.listeners"), "https:")) {
        return;
    }
    for (const struct weir_option *option = options; option->name; option++) {
        if (has_prefix(option->name, HTTPS) && json_object_get(own, option->name)) {
            return;
        }
    }
    json_t *borrowed = json_object();
    const char *name;
    json_t *value;

    json_object_foreach (values, name, value) {
        const char *own_name = arena_printf(arena, HTTPS "%s", name);

        if (options_find(options, own_name)) {
            json_object_set(own, own_name, value);
            json_object_set(borrowed, name, value);
        }
    }
    json_object_foreach (*text_of(values, "bootstrap.servers") ? NULL : borrowed, name, value) {
        json_object_del(values, name);
    }
    json_decref(borrowed);
}

/* A new object. Containers leave settings blank that they do not want. */
static json_t *take_own(json_t *values)
{
    json_t *own = json_object();
    const char *name;
    json_t *value;
    void *next;

    json_object_foreach_safe (values, next, name, value) {
        if (!access_takes_setting(name)) {
            continue;
        }
        if (text_trim(slice_of(json_string_value(value))).length) {
            json_object_set(own, name, value);
        }
        json_object_del(values, name);
    }
    return own;
}

static bool check_method(const struct given *given, struct error *err)
{
    bool has_credentials = given->access.credentials.by_name.count > 0;

    if (!given->method || has_credentials == (strcmp(given->method, "BASIC") == 0)) {
        return true;
    }
    error_set(err, ERROR_CONFIG, "setting \"authentication.method\" is %s, but there %s",
              given->method, has_credentials ? "are credentials" : "is no credential");
    error_hint(err, "Authentication is on when there is one. \"weir credential\" makes them.");
    return false;
}

bool access_settings_take(json_t *values, struct arena *arena, struct access_settings *out,
                          struct error *err)
{
    json_t *credentials = options_take(values, CREDENTIAL_PREFIX);
    json_t *own = take_own(values);
    struct given given = {0};

    borrow_client_settings(values, own, arena);
    bool is_valid = options_apply(options, own, &given, arena, err) &&
                    credentials_read(credentials, arena, &given.access.credentials, err) &&
                    check_method(&given, err);

    *out = given.access;
    out->own_hosts[0] = arena_string(arena, text_of(values, "rest.advertised.host.name"));
    json_decref(own);
    json_decref(credentials);
    return is_valid;
}

void access_settings_free(struct access_settings *settings)
{
    credentials_free(&settings->credentials);
}
