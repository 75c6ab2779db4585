#include "connect/config/providers.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/options.h"
#include "base/paths.h"
#include "base/pattern.h"
#include "base/properties.h"
#include "base/secrets.h"
#include "base/text.h"
#include "base/text_file.h"

#define PACKAGE "org.apache.kafka.common.config.provider."
#define PREFIX "config.providers."

enum {
    MOST_REFERENCES = 1000,
    MOST_RESOLVED_BYTES = 16 * 1024 * 1024
};

struct provider {
    const char *name;
    const struct provider_class *class;
    struct weir_list allowed_paths;
    const char *allowed_names;
};

struct providers {
    struct arena arena;
    struct weir_list allowed_paths; /* The server's. */
    struct provider *all;
    size_t count;
};

/* One reference, and what it stands for: NULL if the provider has no such key. */
struct lookup {
    const struct providers *providers;
    const struct provider *provider;
    struct arena *arena;
    const char *path;
    const char *key;
    const char *value;
};

struct provider_class {
    const char *name;
    const struct weir_option *options;
    bool (*look_up)(struct lookup *lookup, struct error *err);
};

static const char *read_file(const struct lookup *lookup, const char *path, struct error *err)
{
    struct weir_list own = lookup->provider->allowed_paths;

    if (own.count && !paths_check(own, path, err)) {
        error_hint(err, "Add its directory to " PREFIX "%s.param.allowed.paths, and restart Weir.",
                   lookup->provider->name);
        return NULL;
    }
    /* Opening a pipe would otherwise wait for a writer. */
    int descriptor = paths_open(lookup->providers->allowed_paths, path, O_RDONLY | O_NONBLOCK, err);
    struct stat facts;

    if (descriptor < 0) {
        return NULL;
    }
    if (fstat(descriptor, &facts) != 0 || !S_ISREG(facts.st_mode)) {
        close(descriptor);
        error_set(err, ERROR_NOT_FOUND, "\"%s\" is not a file", path);
        return NULL;
    }
    return text_file_consume(fdopen(descriptor, "rb"), path, lookup->arena, err);
}

static bool look_up_in_file(struct lookup *lookup, struct error *err)
{
    if (!lookup->path[0]) {
        return true;
    }
    const char *text = read_file(lookup, lookup->path, err);
    json_t *properties = json_object();
    bool was_read = text && properties_parse(text, properties, err);

    if (!was_read) {
        struct error why = *err;

        error_set(err, ERROR_CONFIG, "Could not read properties from file %s", lookup->path);
        error_cause(err, "%s", why.cause[0] ? why.cause : why.message);
        error_hint(err, "%s", why.hint);
    }
    lookup->value =
        arena_string(lookup->arena, json_string_value(json_object_get(properties, lookup->key)));
    json_decref(properties);
    return was_read;
}

static bool look_up_in_directory(struct lookup *lookup, struct error *err)
{
    if (!lookup->path[0] || strchr(lookup->key, '/')) {
        return true;
    }
    const char *path = arena_printf(lookup->arena, "%s/%s", lookup->path, lookup->key);

    lookup->value = read_file(lookup, path, err);
    return lookup->value || err->code == ERROR_NOT_FOUND;
}

static bool look_up_in_environment(struct lookup *lookup, struct error *err)
{
    if (lookup->path[0]) {
        error_set(err, ERROR_CONFIG,
                  "Path is not supported for EnvVarConfigProvider, invalid value '%s'",
                  lookup->path);
        return false;
    }
    struct pattern *allowed = pattern_compile(lookup->provider->allowed_names, err);

    if (!allowed) {
        return false;
    }
    lookup->value = pattern_matches(allowed, slice_of(lookup->key)) ? getenv(lookup->key) : NULL;
    pattern_free(allowed);
    if (lookup->value && !text_is_utf8(slice_of(lookup->value))) {
        error_set(err, ERROR_CONFIG, "environment variable %s is not UTF-8", lookup->key);
        return false;
    }
    return true;
}

static const char *check_pattern(const char *text)
{
    struct error err;
    struct pattern *pattern = pattern_compile(text, &err);
    const char *objection = pattern ? NULL : "It is not a regular expression.";

    pattern_free(pattern);
    return objection;
}

static const struct weir_option file_options[] = {
    {.name = "allowed.paths",
     .type = WEIR_LIST,
     .offset = offsetof(struct provider, allowed_paths),
     .doc = "If set, narrows the server's allowed.paths for this provider."},
    {0},
};

static const struct weir_option environment_options[] = {
    {.name = "allowlist.pattern",
     .type = WEIR_STRING,
     .offset = offsetof(struct provider, allowed_names),
     .default_value = ".*",
     .check = check_pattern,
     .doc = "Matches the whole names of the variables that it may read."},
    {0},
};

static const struct provider_class classes[] = {
    {"FileConfigProvider", file_options, look_up_in_file},
    {"DirectoryConfigProvider", file_options, look_up_in_directory},
    {"EnvVarConfigProvider", environment_options, look_up_in_environment},
};

static const struct provider_class *find_class(const char *name)
{
    size_t skipped = slice_starts_with(slice_of(name), slice_of(PACKAGE)) ? strlen(PACKAGE) : 0;

    for (size_t i = 0; i < COUNT_OF(classes); i++) {
        if (strcmp(name + skipped, classes[i].name) == 0) {
            return &classes[i];
        }
    }
    return NULL;
}

/* Removes its keys from `unread`. */
static bool read_provider(struct provider *provider, json_t *unread, struct arena *arena,
                          struct error *err)
{
    const char *class_key = arena_printf(arena, PREFIX "%s.class", provider->name);
    const char *class_name = json_string_value(json_object_get(unread, class_key));

    provider->class =
        class_name ? find_class(arena_text(arena, text_trim(slice_of(class_name)))) : NULL;
    if (!provider->class) {
        error_set(err, ERROR_CONFIG, "setting \"%s\" %s", class_key,
                  class_name ? "names an unknown class" : "is missing");
        error_hint(err, "Weir has these: " PACKAGE "%s, " PACKAGE "%s, " PACKAGE "%s.",
                   classes[0].name, classes[1].name, classes[2].name);
        return false;
    }
    json_object_del(unread, class_key);

    const char *prefix = arena_printf(arena, PREFIX "%s.param.", provider->name);
    json_t *parameters = options_take(unread, prefix);
    bool applied = options_apply(provider->class->options, parameters, provider, arena, err);

    if (!applied) {
        error_context(err, "in the parameters of config provider \"%s\"", provider->name);
    }
    json_decref(parameters);
    return applied;
}

static struct weir_list list_setting(json_t *settings, const char *name, struct arena *arena)
{
    const char *text = json_string_value(json_object_get(settings, name));

    return option_split_list(text ? text : "", arena);
}

struct providers *providers_create(json_t *settings, struct error *err)
{
    struct providers *providers = memory_alloc(1, sizeof *providers);
    struct arena *arena = &providers->arena;
    struct weir_list names = list_setting(settings, "config.providers", arena);
    json_t *unread = json_copy(settings);
    bool is_valid = true;

    providers->allowed_paths = list_setting(settings, "allowed.paths", arena);
    providers->all = arena_alloc(arena, names.count, sizeof *providers->all);
    for (size_t i = 0; is_valid && i < names.count; i++) {
        struct provider *provider = &providers->all[providers->count++];

        provider->name = names.items[i];
        is_valid = read_provider(provider, unread, arena, err);
    }
    json_t *strays = options_take(unread, PREFIX);

    if (is_valid && json_object_size(strays) > 0) {
        error_set(err, ERROR_CONFIG, "unknown setting \"" PREFIX "%s\"",
                  json_object_iter_key(json_object_iter(strays)));
        error_hint(err, "List the provider in config.providers, and give it a " PREFIX
                        "NAME.class and any " PREFIX "NAME.param.KEY.");
        is_valid = false;
    }
    json_decref(strays);
    json_decref(unread);
    if (!is_valid) {
        providers_destroy(providers);
        return NULL;
    }
    return providers;
}

void providers_destroy(struct providers *providers)
{
    if (providers) {
        arena_free(&providers->arena);
        free(providers);
    }
}

struct resolution {
    const struct providers *providers;
    json_t *warnings;
    const char *key;
    struct buffer text;
    size_t reference_count;
    size_t resolved_bytes;
};

/* Finds the first ${provider:[path:]key}. */
static bool find_reference(const char *text, struct slice *reference)
{
    for (const char *start = strstr(text, "${"); start; start = strstr(text, "${")) {
        size_t length = strcspn(start, "}");

        if (start[length] && memchr(start, ':', length)) {
            *reference = (struct slice){start, length + 1};
            return true;
        }
        text = start + length;
    }
    return false;
}

static bool look_up(struct lookup *lookup, struct slice reference, struct error *err)
{
    char *rest =
        arena_text(lookup->arena, (struct slice){reference.data + 2, reference.length - 3});
    const char *name = strsep(&rest, ":");

    lookup->path = strchr(rest, ':') ? strsep(&rest, ":") : "";
    lookup->key = rest;
    for (size_t i = 0; i < lookup->providers->count; i++) {
        if (strcmp(lookup->providers->all[i].name, name) == 0) {
            lookup->provider = &lookup->providers->all[i];
            return lookup->provider->class->look_up(lookup, err);
        }
    }
    return true;
}

static bool append_resolved(struct resolution *resolution, struct slice reference,
                            struct error *err)
{
    struct arena arena = {0};
    struct lookup lookup = {.providers = resolution->providers, .arena = &arena};
    bool is_valid = look_up(&lookup, reference, err);

    if (is_valid && lookup.value) {
        secrets_add(lookup.value, reference);
        buffer_append_text(&resolution->text, lookup.value);
        resolution->resolved_bytes += strlen(lookup.value);
    } else if (is_valid) {
        /* It may be no reference at all but part of a password, so the warning does not quote it.
         */
        buffer_append_slice(&resolution->text, reference);
        json_array_append_new(
            resolution->warnings,
            json_sprintf("the reference in \"%s\" is left as it is, since %s", resolution->key,
                         lookup.provider ? "its config provider has no such key"
                                         : "it names none of the server's config.providers"));
    }
    arena_free(&arena);
    if (is_valid && (++resolution->reference_count > MOST_REFERENCES ||
                     resolution->resolved_bytes > MOST_RESOLVED_BYTES)) {
        error_set(err, ERROR_CONFIG, "a config may have %d references, to %d MB in all",
                  MOST_REFERENCES, MOST_RESOLVED_BYTES >> 20);
        return false;
    }
    return is_valid;
}

static bool resolve_text(struct resolution *resolution, const char *text, struct error *err)
{
    struct slice reference;

    resolution->text.length = 0;
    for (; find_reference(text, &reference); text = reference.data + reference.length) {
        buffer_append(&resolution->text, text, (size_t)(reference.data - text));
        if (!append_resolved(resolution, reference, err)) {
            err->code = ERROR_CONFIG;
            return false;
        }
    }
    buffer_append_text(&resolution->text, text);
    return true;
}

json_t *providers_resolve(const struct providers *providers, json_t *values, json_t *warnings,
                          struct error *err)
{
    struct resolution resolution = {.providers = providers, .warnings = warnings};
    json_t *resolved = json_object();
    json_t *value;

    json_object_foreach (values, resolution.key, value) {
        if (!json_is_string(value)) {
            json_object_set_new(resolved, resolution.key, json_null());
        } else if (resolve_text(&resolution, json_string_value(value), err)) {
            json_object_set_new(resolved, resolution.key,
                                json_string_nocheck(buffer_text(&resolution.text)));
        } else {
            json_decref(resolved);
            resolved = NULL;
            break;
        }
    }
    buffer_free(&resolution.text);
    return resolved;
}
