#include "connect/config/redaction.h"

#include "base/options.h"
#include "base/text.h"
#include "base/url_secrets.h"
#include "connect/config/common_keys.h"

enum {
    MOST_PREFIX_DOTS = 8
};

static const char *redaction_of_url(const char *url, struct arena *arena)
{
    struct buffer text = {0};

    url_secrets_append(url, &text);

    const char *redacted = arena_text(arena, buffer_slice(&text));

    buffer_free(&text);
    return redacted;
}

const char *redaction_of_value(const char *text, enum weir_option_type type, struct arena *arena)
{
    if (text && type == WEIR_SECRET) {
        return SECRETS_HIDDEN;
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
