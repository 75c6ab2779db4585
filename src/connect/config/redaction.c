#include "connect/config/redaction.h"

#include "base/options.h"
#include "base/text.h"
#include "connect/config/common_keys.h"

#define HIDDEN "********"

enum {
    MOST_PREFIX_DOTS = 8
};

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
            buffer_append_text(out, HIDDEN);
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

static const char *redaction_of_url(const char *url, struct arena *arena)
{
    const char *scheme_end = strstr(url, "://");

    if (!scheme_end) {
        return HIDDEN;
    }
    const char *authority = scheme_end + strlen("://");
    const char *login_end = find_login_end(authority);
    const char *colon = login_end ? memchr(authority, ':', (size_t)(login_end - authority)) : NULL;
    struct buffer text = {0};

    if (colon) {
        buffer_append(&text, url, (size_t)(colon + 1 - url));
        buffer_append_text(&text, HIDDEN);
    }
    append_after_login(colon ? login_end : url, &text);

    const char *redacted = arena_text(arena, buffer_slice(&text));

    buffer_free(&text);
    return redacted;
}

const char *redaction_of_value(const char *text, enum weir_option_type type, struct arena *arena)
{
    if (text && type == WEIR_SECRET) {
        return HIDDEN;
    }
    return text && (type == WEIR_URL || strstr(text, "://")) ? redaction_of_url(text, arena) : text;
}

enum weir_option_type redaction_guess_type(const char *key, const char *value)
{
    static const char *const words[] = {
        "pass",         "pwd",     "secret",  "token",      "jaas",      "credential",
        "keystore.key", "key.pem", "api.key", "access.key", "user.info", "oauthbearer.config"};

    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcasestr(key, words[i])) {
            return WEIR_SECRET;
        }
    }
    return value && strstr(value, "://") ? WEIR_URL : WEIR_STRING;
}

static const struct weir_option *option_of_class(const struct plugins *plugins, json_t *values,
                                                 const char *class_key, const char *name,
                                                 struct arena *arena)
{
    const char *class_name = json_string_value(json_object_get(values, class_key));
    struct error unused;

    if (!class_name) {
        return NULL;
    }
    const struct plugin *plugin = plugins_find(
        plugins, PLUGIN_ANY, arena_text(arena, text_trim(slice_of(class_name))), &unused);

    return plugin ? options_find(plugin->about->options, name) : NULL;
}

/* Any dot may end the prefix of a converter, a transform or a predicate. */
static const struct weir_option *option_of_key(const struct plugins *plugins, json_t *values,
                                               const char *key, struct arena *arena)
{
    const struct weir_option *option =
        option_of_class(plugins, values, "connector.class", key, arena);
    size_t dot_count = 0;

    for (const char *dot = strchr(key, '.'); dot && !option && dot_count++ < MOST_PREFIX_DOTS;
         dot = strchr(dot + 1, '.')) {
        const char *prefix = arena_text(arena, (struct slice){key, (size_t)(dot - key)});

        option = option_of_class(plugins, values, prefix, dot + 1, arena);
        if (!option) {
            option = option_of_class(plugins, values, arena_printf(arena, "%s.type", prefix),
                                     dot + 1, arena);
        }
    }
    return option;
}

static bool is_structural(const char *key)
{
    const char *dot = strrchr(key, '.');
    bool is_of_step = slice_starts_with(slice_of(key), slice_of("transforms.")) ||
                      slice_starts_with(slice_of(key), slice_of("predicates."));

    return common_keys_find(key) || slice_starts_with(slice_of(key), slice_of("topic.creation.")) ||
           (is_of_step && (strcmp(dot, ".type") == 0 || strcmp(dot, ".predicate") == 0 ||
                           strcmp(dot, ".negate") == 0));
}

/* A key that nothing describes may be a secret's, mistyped or of a plugin that has gone. */
static enum weir_option_type type_of_key(const struct plugins *plugins, json_t *values,
                                         const char *key, const char *value, struct arena *arena)
{
    const struct weir_option *option = option_of_key(plugins, values, key, arena);

    if (option) {
        return option->type;
    }
    if (is_structural(key)) {
        return WEIR_STRING;
    }
    return strstr(key, ".override.") ? redaction_guess_type(key, value) : WEIR_SECRET;
}

json_t *redaction_of_config(const struct plugins *plugins, json_t *values)
{
    json_t *shown = json_object();
    struct arena arena = {0};
    const char *key;
    json_t *value;

    json_object_foreach (values, key, value) {
        const char *text = json_string_value(value);
        enum weir_option_type type =
            text ? type_of_key(plugins, values, key, text, &arena) : WEIR_STRING;

        text = redaction_of_value(text, type, &arena);
        json_object_set_new(shown, key, text ? json_string(text) : json_null());
        arena_reset(&arena);
    }
    arena_free(&arena);
    return shown;
}
