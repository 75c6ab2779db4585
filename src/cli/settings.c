#include "cli/settings.h"

#include <ctype.h>
#include <unistd.h>

#include "base/logger.h"
#include "base/options.h"
#include "cli/properties.h"
#include "cli/text_file.h"

#define FIELD(name) offsetof(struct settings, name)

static const char no_kafka[] = "This release runs as one node, on its embedded log.";
static const char no_topics[] = "This release writes no records to topics, so it converts none.";

static const struct weir_option options[] = {
    {.name = "data.dir",
     .type = WEIR_STRING,
     .offset = FIELD(data_directory),
     .default_value = "./weir-data",
     .doc = "Where state is kept. :memory: keeps nothing on disk."},
    {.name = "listeners",
     .type = WEIR_STRING,
     .offset = FIELD(listeners),
     .default_value = "http://127.0.0.1:8083",
     .doc = "Where the Connect REST API is served."},
    {.name = "ksql.listeners",
     .type = WEIR_STRING,
     .offset = FIELD(ksql_listeners),
     .default_value = "http://127.0.0.1:8088",
     .doc = "Where statements and views are served."},
    {.name = "memory.limit",
     .type = WEIR_SIZE,
     .offset = FIELD(memory_bytes),
     .default_value = "256MB",
     .min = INT64_C(64) << 20,
     .max = INT64_C(1) << 40,
     .doc = "The memory that Weir plans to use."},
    {.name = "bootstrap.servers", .type = WEIR_REFUSED, .doc = no_kafka},
    {.name = "group.id", .type = WEIR_REFUSED, .doc = no_kafka},
    {.name = "application.server", .type = WEIR_REFUSED, .doc = no_kafka},
    {.name = "key.converter", .type = WEIR_REFUSED, .doc = no_topics},
    {.name = "value.converter", .type = WEIR_REFUSED, .doc = no_topics},
    {0},
};

/* Weir's own prefix comes last, so that it wins. */
static const char *const environment_prefixes[] = {"CONNECT_", "KSQL_", "WEIR_"};

/* "DATA_DIR" is "data.dir". In ksqlDB's containers, "listeners" means its own. */
static const char *setting_for(const char *prefix, struct slice variable, struct arena *arena)
{
    char *name = arena_text(arena, slice_from(variable, strlen(prefix)));

    for (char *next = name; *next; next++) {
        *next = (char)(*next == '_' ? '.' : tolower((uint8_t)*next));
    }
    return strcmp(prefix, "KSQL_") == 0 && strcmp(name, "listeners") == 0 ? "ksql.listeners" : name;
}

/* Other programs set variables with these prefixes too, so an unknown one is only a warning. */
static void read_variable(const char *prefix, const char *entry, json_t *values,
                          struct arena *arena)
{
    struct slice variable = {entry, strcspn(entry, "=")};

    if (!slice_starts_with(variable, slice_of(prefix)) || !entry[variable.length]) {
        return;
    }
    const char *name = setting_for(prefix, variable, arena);

    if (options_find(options, name)) {
        json_object_set_new(values, name, json_string_nocheck(entry + variable.length + 1));
    } else {
        logger_write(LOGGER_WARNING,
                     "environment variable %.*s names no setting, and has no effect",
                     SLICE_ARGUMENTS(variable));
    }
}

static bool read_file(const char *path, json_t *values, struct arena *arena, struct error *err)
{
    const char *text = text_file_read(path, arena, err);

    if (!text) {
        return false;
    }
    if (!properties_parse(text, values, err) ||
        !options_apply(options, values, &(struct settings){0}, arena, err)) {
        error_context(err, "in file \"%s\"", path);
        return false;
    }
    return true;
}

bool settings_load(const char *path, json_t *overrides, struct arena *arena, struct settings *out,
                   struct error *err)
{
    json_t *values = json_object();
    bool loaded = !path || read_file(path, values, arena, err);

    for (size_t i = 0; i < COUNT_OF(environment_prefixes); i++) {
        for (char **entry = environ; *entry; entry++) {
            read_variable(environment_prefixes[i], *entry, values, arena);
        }
    }
    json_object_update(values, overrides);
    loaded = loaded && options_apply(options, values, out, arena, err);
    json_decref(values);
    return loaded;
}
