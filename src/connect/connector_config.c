#include "connect/connector_config.h"

#include "connect/registry.h"

#define HIDDEN "********"

struct common_config {
    const char *name;
    const char *class_name;
    int64_t max_tasks;
};

#define FIELD(name) offsetof(struct common_config, name)

static const struct weir_option common_options[] = {
    {.name = "name", .type = WEIR_STRING, .offset = FIELD(name), .doc = "The connector's name."},
    {.name = "connector.class",
     .type = WEIR_STRING,
     .offset = FIELD(class_name),
     .required = true,
     .doc = "Set it to the kind of connector, such as \"postgres\"."},
    {.name = "tasks.max",
     .type = WEIR_INT,
     .offset = FIELD(max_tasks),
     .default_value = "1",
     .min = 1,
     .max = INT32_MAX,
     .doc = "The most tasks that it may run. A connector that captures changes runs one."},
    {0},
};

static bool apply_both(json_t *common_values, json_t *class_values, struct arena *arena,
                       struct connector_config *out, struct error *err)
{
    struct common_config common = {0};

    if (!options_apply(common_options, common_values, &common, arena, err)) {
        return false;
    }
    out->source = registry_find(common.class_name, &out->is_short_form, err);
    if (!out->source) {
        return false;
    }
    out->fields = arena_alloc(arena, 1, out->source->about.config_size);
    return options_apply(out->source->about.options, class_values, out->fields, arena, err);
}

bool connector_config_parse(json_t *values, struct arena *arena, struct connector_config *out,
                            struct error *err)
{
    json_t *common_values = json_object();
    json_t *class_values = json_object();
    const char *name;
    json_t *value;

    json_object_foreach (values, name, value) {
        json_object_set(options_find(common_options, name) ? common_values : class_values, name,
                        value);
    }
    bool parsed = apply_both(common_values, class_values, arena, out, err);

    json_decref(common_values);
    json_decref(class_values);
    return parsed;
}

/* A name with an escape could spell anything, so it counts too. */
static bool names_secret(const char *name, size_t length)
{
    const char *word = strcasestr(name, "password");
    const char *secret = strcasestr(name, "secret");

    return (word && word < name + length) || (secret && secret < name + length) ||
           memchr(name, '%', length);
}

/* Copies what follows the login of a URL, with the values of secret parameters hidden. */
static void append_after_login(const char *rest, struct buffer *out)
{
    size_t length = strcspn(rest, "?");

    buffer_append(out, rest, length);
    for (rest += length; *rest; rest += length) {
        size_t name_length = strcspn(rest, "=");

        length = 1 + strcspn(rest + 1, "&");
        if (name_length < length && names_secret(rest, name_length)) {
            buffer_append(out, rest, name_length + 1);
            buffer_append_text(out, HIDDEN);
        } else {
            buffer_append(out, rest, length);
        }
    }
}

static json_t *redact_url(const char *url)
{
    const char *scheme_end = strstr(url, "://");

    if (!scheme_end) {
        return json_string(HIDDEN);
    }
    const char *authority = scheme_end + strlen("://");
    const char *login_end = memrchr(authority, '@', strcspn(authority, "/"));
    const char *colon = login_end ? memchr(authority, ':', (size_t)(login_end - authority)) : NULL;
    struct buffer text = {0};

    if (colon) {
        buffer_append(&text, url, (size_t)(colon + 1 - url));
        buffer_append_text(&text, HIDDEN);
    }
    append_after_login(colon ? login_end : url, &text);

    json_t *redacted = json_string(buffer_text(&text));

    buffer_free(&text);
    return redacted;
}

json_t *connector_config_redact(const struct weir_option *options, json_t *values)
{
    json_t *shown = json_deep_copy(values);

    for (const struct weir_option *option = options; option->name; option++) {
        const char *value = json_string_value(json_object_get(values, option->name));

        if (value && option->type == WEIR_SECRET) {
            json_object_set_new(shown, option->name, json_string(HIDDEN));
        } else if (value && option->type == WEIR_URL) {
            json_object_set_new(shown, option->name, redact_url(value));
        }
    }
    return shown;
}
