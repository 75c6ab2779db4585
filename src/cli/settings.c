#include "cli/settings.h"

#include <ctype.h>
#include <unistd.h>

#include "base/logger.h"
#include "base/options.h"
#include "base/properties.h"
#include "base/text.h"
#include "base/text_file.h"
#include "cache/desks.h"
#include "cache/stream/shards/placement.h"
#include "cli/stream_settings.h"
#include "connect/config/worker_config.h"

#define FIELD(name) offsetof(struct settings, name)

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
    {.name = "engine.threads",
     .type = WEIR_INT,
     .offset = FIELD(engine_threads),
     .default_value = "1",
     .min = 1,
     .max = MOST_DESKS,
     .doc = "How many views, and how many stream queries, may compute at the same time."},
    {.name = "disk.reserve",
     .type = WEIR_SIZE,
     .offset = FIELD(reserve_bytes),
     .max = INT64_C(1) << 50,
     .doc = "With less free space, intake stops. By default 256MB, or a twentieth of the disk."},
    {.name = "logging.format",
     .type = WEIR_CHOICE,
     .offset = FIELD(logging_format),
     .default_value = "text",
     .choices = (const char *const[]){"text", "json", NULL},
     .doc = "How messages are written to standard error."},
    {.name = "group.id",
     .type = WEIR_STRING,
     .offset = FIELD(group_id),
     .default_value = "weir",
     .doc = "On Kafka, nodes that share it form a cluster. It names Weir's own topics."},
    {.name = "application.server",
     .type = WEIR_STRING,
     .offset = FIELD(advertised_address),
     .doc = "The host and port at which other nodes reach ksql.listeners."},
    {.name = "cluster.slots",
     .type = WEIR_INT,
     .offset = FIELD(slot_count),
     .default_value = "8",
     .min = 1,
     .max = MOST_SLOTS,
     .doc = "How many parts a cluster's work has. Its first node fixes that for good."},
    {.name = "num.standby.replicas",
     .type = WEIR_INT,
     .offset = FIELD(standby_count),
     .default_value = "1",
     .max = 1000,
     .doc = "How many other nodes keep a copy of each slot's state."},
    {0},
};

const struct weir_option *const settings_table = options;

/* ksqlDB's names for those. */
static const char *const synonyms[][2] = {
    {"ksql.advertised.listener", "application.server"},
    {"ksql.streams.application.server", "application.server"},
    {"ksql.streams.num.standby.replicas", "num.standby.replicas"},
};

static const char *own_name(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(synonyms); i++) {
        if (strcmp(name, synonyms[i][0]) == 0) {
            return synonyms[i][1];
        }
    }
    return name;
}

/* It may be a URL. */
static bool read_address(struct settings *settings, struct arena *arena, struct error *err)
{
    const char *given = settings->advertised_address;

    if (!given) {
        return true;
    }
    const char *scheme = strncmp(given, "https:", strlen("https:")) == 0 ? "https://" : "http://";

    given += strncmp(given, scheme, strlen(scheme)) == 0 ? strlen(scheme) : 0;
    struct slice address = {given, strcspn(given, "/@?#, ")};
    const char *colon = memrchr(given, ':', address.length);
    const char *rest = given + address.length;
    int64_t port;

    if (!colon || colon == given || (*rest && strcmp(rest, "/") != 0) ||
        !text_to_integer((struct slice){colon + 1, (size_t)(rest - colon - 1)}, &port) ||
        port < 1 || port > UINT16_MAX) {
        error_set(err, ERROR_CONFIG, "setting \"application.server\" is not a host and a port");
        error_hint(err, "Write it as weir-1:8088, or http://weir-1:8088.");
        return false;
    }
    settings->advertised_address = arena_text(arena, address);
    settings->access.own_hosts[1] = settings->advertised_address;
    return true;
}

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
static void read_variable(const char *prefix, const char *entry, json_t *values, json_t *warnings,
                          struct arena *arena)
{
    struct slice variable = {entry, strcspn(entry, "=")};

    if (!slice_starts_with(variable, slice_of(prefix)) || !entry[variable.length]) {
        return;
    }
    const char *name = setting_for(prefix, variable, arena);

    if (options_find(options, own_name(name)) || log_takes_setting(name) ||
        stream_settings_takes(name) || worker_config_takes_setting(name) ||
        access_takes_setting(name)) {
        json_object_set_new(values, name, json_string_nocheck(entry + variable.length + 1));
    } else {
        json_array_append_new(
            warnings, json_sprintf("environment variable %.*s names no setting, and has no effect",
                                   SLICE_ARGUMENTS(variable)));
    }
}

/* A shell expands "~", and a settings file does not. */
static bool check_data_directory(const char *path, struct error *err)
{
    if (path[0] && path[0] != '~') {
        return true;
    }
    error_set(err, ERROR_CONFIG, "invalid value \"%s\" for \"data.dir\"", path);
    error_hint(err, "Give a directory's path, with a home directory spelt out, or :memory:.");
    return false;
}

/* Each layer checks its own settings when it opens. */
static bool share_out(json_t *values, struct arena *arena, struct settings *out, struct error *err)
{
    json_t *own = json_object();
    json_t *streams = json_object();
    const char *name;
    json_t *value;

    out->log = json_object();
    out->warnings = json_array();
    out->reserve_bytes = -1;
    out->worker = json_object();
    json_object_foreach (values, name, value) {
        const char *usual = own_name(name);

        json_object_set(stream_settings_takes(usual)         ? streams
                        : worker_config_takes_setting(usual) ? out->worker
                        : log_takes_setting(usual)           ? out->log
                                                             : own,
                        usual, value);
    }
    bool applied = options_apply(options, own, out, arena, err) &&
                   check_data_directory(out->data_directory, err) &&
                   read_address(out, arena, err) &&
                   stream_settings_read(streams, arena, &out->ksql, out->warnings, err);

    if (applied) {
        json_object_set_new(out->log, "group.id", json_string_nocheck(out->group_id));
        json_object_set_new(out->worker, "group.id", json_string_nocheck(out->group_id));
    }
    json_decref(own);
    json_decref(streams);
    return applied;
}

void settings_free(struct settings *settings)
{
    access_settings_free(&settings->access);
    json_decref(settings->log);
    json_decref(settings->ksql.properties);
    json_decref(settings->warnings);
    json_decref(settings->worker);
}

/* So that an error can name the file. References and credentials wait for all the settings. */
static bool check_alone(json_t *values, struct arena *arena, struct error *err)
{
    json_t *plain = json_object();
    struct settings alone = {0};
    const char *name;
    json_t *value;

    json_object_foreach (values, name, value) {
        if (!strstr(json_string_value(value), "${") && !access_takes_setting(name)) {
            json_object_set(plain, name, value);
        }
    }
    bool is_valid = share_out(plain, arena, &alone, err);

    settings_free(&alone);
    json_decref(plain);
    return is_valid;
}

/* A shell would remove them, and a properties file does not. A password may really have them. */
static void warn_of_quotes(json_t *values, json_t *warnings)
{
    const char *name;
    json_t *value;

    json_object_foreach (values, name, value) {
        struct slice text = text_trim(slice_of(json_string_value(value)));

        if (text.length > 1 && strchr("\"'", text.data[0]) &&
            text.data[text.length - 1] == text.data[0]) {
            json_array_append_new(
                warnings, json_sprintf("the quotes in setting \"%s\" are part of its value", name));
        }
    }
}

static bool read_file(const char *path, json_t *values, struct arena *arena, struct error *err)
{
    const char *text = text_file_read(path, arena, err);

    if (!text) {
        return false;
    }
    bool is_valid = properties_parse(text, values, err) && check_alone(values, arena, err);

    if (!is_valid) {
        error_context(err, "in file \"%s\"", path);
    }
    return is_valid;
}

bool settings_load(const char *path, json_t *overrides, struct arena *arena, struct settings *out,
                   struct error *err)
{
    json_t *values = json_object();
    json_t *warnings = json_array();
    bool loaded = !path || read_file(path, values, arena, err);

    warn_of_quotes(values, warnings);
    for (size_t i = 0; i < COUNT_OF(environment_prefixes); i++) {
        for (char **entry = environ; *entry; entry++) {
            read_variable(environment_prefixes[i], *entry, values, warnings, arena);
        }
    }
    json_object_update(values, overrides);
    loaded = loaded && worker_config_resolve(values, err) &&
             access_settings_take(values, arena, &out->access, err) &&
             share_out(values, arena, out, err);
    logger_use_json(loaded && strcmp(out->logging_format, "json") == 0);
    json_array_extend(warnings, out->warnings);
    for (size_t i = 0; i < json_array_size(warnings); i++) {
        logger_write(LOGGER_WARNING, "%s", json_string_value(json_array_get(warnings, i)));
    }
    json_decref(warnings);
    json_decref(values);
    return loaded;
}
