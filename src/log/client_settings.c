#include "log/client_settings.h"

#include <pthread.h>

#include "base/logger.h"
#include "base/text.h"

enum {
    MOST_WARNINGS = 256
};

static const struct {
    const char *prefix;
    enum client_role role;
} role_prefixes[] = {
    {"producer.", CLIENT_PRODUCER},
    {"consumer.", CLIENT_CONSUMER},
    {"admin.", CLIENT_ADMIN},
};

/* The beginnings of the settings that every client takes, with no prefix. */
static const char *const common_prefixes[] = {
    "bootstrap.servers",
    "security.",
    "sasl.",
    "ssl.",
    "enable.ssl.certificate.verification",
    "client.",
    "socket.",
    "reconnect.backoff.",
    "retry.backoff.",
    "request.timeout.ms",
    "connections.max.idle.ms",
    "metadata.max.age.ms",
    "metadata.recovery.",
    "send.buffer.bytes",
    "receive.buffer.bytes",
    "broker.address.",
};

static bool starts_with(const char *text, const char *prefix)
{
    return slice_starts_with(slice_of(text), slice_of(prefix));
}

static bool is_common(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(common_prefixes); i++) {
        if (starts_with(name, common_prefixes[i])) {
            return true;
        }
    }
    return false;
}

enum client_role client_settings_split(const char **name)
{
    for (size_t i = 0; i < COUNT_OF(role_prefixes); i++) {
        if (starts_with(*name, role_prefixes[i].prefix)) {
            *name += strlen(role_prefixes[i].prefix);
            return role_prefixes[i].role;
        }
    }
    return CLIENT_ANY;
}

bool client_settings_knows(const char *name)
{
    /* Connect's own, for a listener. */
    if (starts_with(name, "admin.listeners")) {
        return false;
    }
    return is_common(name) || client_settings_split(&name) != CLIENT_ANY;
}

/* Values are copied, because jansson's reference counts would be shared between threads. */
static void add_layer(json_t *merged, json_t *server, enum client_role role)
{
    const char *name;
    json_t *value;

    json_object_foreach (server, name, value) {
        const char *bare = name;

        if (client_settings_knows(name) && client_settings_split(&bare) == role) {
            json_object_set_new(merged, bare, json_copy(value));
        }
    }
}

json_t *client_settings_merge(json_t *server, enum client_role role, json_t *overrides)
{
    const char *other_servers = client_settings_text(overrides, "bootstrap.servers");
    const char *own_servers = client_settings_text(server, "bootstrap.servers");
    json_t *merged = json_object();

    /* A connector that names other brokers must not show them the server's own credentials. */
    if (!other_servers || (own_servers && strcmp(other_servers, own_servers) == 0)) {
        add_layer(merged, server, CLIENT_ANY);
    }
    if (role != CLIENT_ANY) {
        add_layer(merged, server, role);
    }
    if (overrides) {
        json_object_update_new(merged, json_deep_copy(overrides));
    }
    return merged;
}

const char *client_settings_text(json_t *settings, const char *name)
{
    return json_string_value(json_object_get(settings, name));
}

bool client_settings_number(json_t *settings, const char *name, int64_t *out, struct error *err)
{
    const char *text = client_settings_text(settings, name);

    if (!text || (text_to_integer(text_trim(slice_of(text)), out) && *out > 0)) {
        return true;
    }
    error_set(err, ERROR_CONFIG, "invalid value \"%s\" for \"%s\"", text, name);
    error_hint(err, "Give a whole number above 0.");
    return false;
}

void client_settings_warn_unused(const char *name, const char *reason)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static json_t *warned;

    pthread_mutex_lock(&lock);
    if (!warned) {
        warned = json_object();
    }
    if (json_object_size(warned) < MOST_WARNINGS && !json_object_get(warned, name)) {
        json_object_set_new_nocheck(warned, name, json_true());
        logger_write(LOGGER_WARNING, "setting \"%s\" has no effect %s", name, reason);
    }
    pthread_mutex_unlock(&lock);
}
