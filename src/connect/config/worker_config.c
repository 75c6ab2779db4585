#include "connect/config/worker_config.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/logger.h"
#include "base/options.h"
#include "connect/config/java_settings.h"
#include "connect/config/parts.h"
#include "connect/config/providers.h"
#include "log/topics.h"

#define FIELD(name) offsetof(struct worker_fields, name)

struct worker_fields {
    struct worker_config config;
    struct weir_list plugin_path;
    const char *exactly_once;
    const char *policy;
    const char *advertised_host;
    int64_t advertised_port;
    const char *advertised_scheme;
};

static const char *const exactly_once_choices[] = {"disabled", "preparing", "enabled", NULL};
static const char *const schemes[] = {"http", "https", NULL};

static const char *check_not_empty(const char *value)
{
    return value[0] ? NULL : "It may not be empty.";
}

static const char *check_not_zero(const char *value)
{
    return value[strspn(value, "+-0")] ? NULL : "It must be positive, or -1 for the log's default.";
}

/* A policy is a Java class too, and has its three names. */
static const char *find_policy(const char *name)
{
    static const char *const policies[] = {"All", "None", "Principal"};
    static const char package[] = "org.apache.kafka.connect.connector.policy.";

    name += slice_starts_with(slice_of(name), slice_of(package)) ? strlen(package) : 0;
    for (size_t i = 0; i < COUNT_OF(policies); i++) {
        size_t length = strlen(policies[i]);

        if (strncmp(name, policies[i], length) == 0 &&
            (!name[length] || strcmp(name + length, "ConnectorClientConfigOverridePolicy") == 0)) {
            return policies[i];
        }
    }
    return NULL;
}

static const char *check_policy(const char *value)
{
    return find_policy(value) ? NULL : "The policies are All, None and Principal.";
}

static const struct weir_option options[] = {
    {.name = "allowed.paths",
     .type = WEIR_LIST,
     .offset = FIELD(config.allowed_paths),
     .default_value = "",
     .doc = "The directories and files that connectors and config providers may touch."},
    {.name = "plugin.path",
     .type = WEIR_LIST,
     .offset = FIELD(plugin_path),
     .default_value = "",
     .doc = "The directories that hold plugins."},
    {.name = "offset.storage.topic",
     .type = WEIR_STRING,
     .offset = FIELD(config.offsets_topic.name),
     .default_value = "connect-offsets",
     .check = check_not_empty,
     .doc = "Where sources' offsets are kept."},
    {.name = "offset.storage.partitions",
     .type = WEIR_INT,
     .offset = FIELD(config.offsets_topic.partitions),
     .default_value = "-1",
     .min = TOPIC_DEFAULT,
     .max = INT32_MAX,
     .check = check_not_zero,
     .doc = "Its partitions, if Weir has to create it."},
    {.name = "offset.storage.replication.factor",
     .type = WEIR_INT,
     .offset = FIELD(config.offsets_topic.replicas),
     .default_value = "-1",
     .min = TOPIC_DEFAULT,
     .max = INT16_MAX,
     .check = check_not_zero,
     .doc = "Its replicas, if Weir has to create it."},
    {.name = "offset.flush.interval.ms",
     .type = WEIR_INT,
     .offset = FIELD(config.flush_interval_ms),
     .default_value = "60000",
     .min = 0,
     .max = INT32_MAX,
     .doc = "The longest time between commits of a task's offsets."},
    {.name = "offset.flush.timeout.ms",
     .type = WEIR_INT,
     .offset = FIELD(config.flush_timeout_ms),
     .default_value = "5000",
     .min = 0,
     .max = INT32_MAX,
     .doc = "How long such a commit may take."},
    {.name = "task.shutdown.graceful.timeout.ms",
     .type = WEIR_INT,
     .offset = FIELD(config.shutdown_timeout_ms),
     .default_value = "5000",
     .min = 0,
     .max = INT32_MAX,
     .doc = "How long tasks get to stop."},
    {.name = "task.stall.timeout.ms",
     .type = WEIR_INT,
     .offset = FIELD(config.stall_timeout_ms),
     .default_value = "30000",
     .min = 1,
     .max = INT32_MAX,
     .doc = "How long one call of a connector may take before its task shows as stuck."},
    {.name = "exactly.once.source.support",
     .type = WEIR_CHOICE,
     .offset = FIELD(exactly_once),
     .default_value = "disabled",
     .choices = exactly_once_choices,
     .doc = "Whether sources write in transactions."},
    {.name = "topic.creation.enable",
     .type = WEIR_BOOLEAN,
     .offset = FIELD(config.creates_topics),
     .default_value = "true",
     .doc = "Whether sources' topic.creation keys count."},
    {.name = "topic.tracking.enable",
     .type = WEIR_BOOLEAN,
     .offset = FIELD(config.tracks_topics),
     .default_value = "true",
     .doc = "Whether to note the topics that each connector uses."},
    {.name = "topic.tracking.allow.reset",
     .type = WEIR_BOOLEAN,
     .offset = FIELD(config.allows_tracking_reset),
     .default_value = "true",
     .doc = "Whether a request may clear them."},
    {.name = "connector.client.config.override.policy",
     .type = WEIR_STRING,
     .offset = FIELD(policy),
     .default_value = "All",
     .check = check_policy,
     .doc = "Which client settings a connector may override."},
    {.name = "rest.advertised.host.name",
     .type = WEIR_STRING,
     .offset = FIELD(advertised_host),
     .doc = "The host in the worker's id."},
    {.name = "rest.advertised.port",
     .type = WEIR_INT,
     .offset = FIELD(advertised_port),
     .min = 1,
     .max = UINT16_MAX,
     .doc = "The port in the worker's id."},
    {.name = "rest.advertised.listener",
     .type = WEIR_CHOICE,
     .offset = FIELD(advertised_scheme),
     .default_value = "http",
     .choices = schemes,
     .doc = "The scheme by which it is reached."},
    {.name = "group.id",
     .type = WEIR_STRING,
     .offset = FIELD(config.group_id),
     .default_value = "weir",
     .doc = "The server's group."},
    {0},
};

const struct weir_option *const worker_config_table = options;

static const char *const default_converters[] = {
    [CONVERTER_KEY] = "org.apache.kafka.connect.json.JsonConverter",
    [CONVERTER_VALUE] = "org.apache.kafka.connect.json.JsonConverter",
    [CONVERTER_HEADER] = "org.apache.kafka.connect.storage.SimpleHeaderConverter",
};

/* Whether the name is the other one, or begins with it and a dot. */
static bool is_under(const char *name, const char *parent)
{
    size_t length = strlen(parent);

    return strncmp(name, parent, length) == 0 && (!name[length] || name[length] == '.');
}

static bool is_of_converter(const char *name)
{
    return is_under(name, converter_keys[CONVERTER_KEY]) ||
           is_under(name, converter_keys[CONVERTER_VALUE]) ||
           is_under(name, converter_keys[CONVERTER_HEADER]);
}

bool worker_config_takes_setting(const char *name)
{
    return (options_find(options, name) && strcmp(name, "group.id") != 0) ||
           is_of_converter(name) || is_under(name, "config.providers") || java_setting_exists(name);
}

static void log_warnings(json_t *warnings)
{
    size_t index;
    json_t *warning;

    json_array_foreach (warnings, index, warning) {
        logger_write(LOGGER_WARNING, "in the settings, %s", json_string_value(warning));
    }
}

bool worker_config_resolve(json_t *settings, struct error *err)
{
    struct providers *providers = providers_create(settings, err);
    json_t *warnings = json_array();
    json_t *resolved = providers ? providers_resolve(providers, settings, warnings, err) : NULL;
    bool is_resolved = resolved != NULL;

    log_warnings(warnings);
    json_object_update(settings, resolved);
    json_decref(resolved);
    json_decref(warnings);
    providers_destroy(providers);
    return is_resolved;
}

static bool read_converters(struct worker_config *config, json_t *values, struct error *err)
{
    struct review review = {config, &config->arena, values, values, .warnings = json_array()};

    review_begin(&review);
    for (enum converter_role role = CONVERTER_KEY; role <= CONVERTER_HEADER; role++) {
        const char *name = review_text(&review, converter_keys[role]);

        review_note(&review, converter_keys[role], false);
        classes_read_converter(&review, role, name ? name : default_converters[role],
                               &config->converters[role]);
    }
    bool is_valid = review.error_count == 0;

    if (is_valid) {
        review_report_unread(&review, false);
        log_warnings(review.warnings);
    } else {
        review_fail(&review, err);
    }
    json_decref(review.warnings);
    review_end(&review);
    return is_valid;
}

static const char *advertised_id(struct worker_fields *fields, const char *listener)
{
    struct arena *arena = &fields->config.arena;
    const char *colon = strrchr(listener, ':');
    const char *host = arena_text(arena, (struct slice){listener, (size_t)(colon - listener)});

    if (fields->advertised_host && fields->advertised_host[0]) {
        host = fields->advertised_host;
    }
    return fields->advertised_port
               ? arena_printf(arena, "%s:%" PRId64, host, fields->advertised_port)
               : arena_printf(arena, "%s%s", host, colon);
}

static bool share_out(json_t *settings, json_t *own, json_t *of_converters, struct error *err)
{
    const char *name;
    json_t *value;

    json_object_foreach (settings, name, value) {
        if (is_of_converter(name)) {
            json_object_set(of_converters, name, value);
        } else if (!options_find(options, name) && java_setting_exists(name)) {
            if (!java_setting_check(name, json_string_value(value), err)) {
                return false;
            }
        } else if (!is_under(name, "config.providers")) {
            json_object_set(own, name, value);
        }
    }
    return true;
}

static bool read_settings(struct worker_fields *fields, json_t *settings, json_t *own,
                          json_t *of_converters, struct error *err)
{
    struct worker_config *config = &fields->config;

    if (!share_out(settings, own, of_converters, err) ||
        !options_apply(options, own, fields, &config->arena, err)) {
        return false;
    }
    config->is_exactly_once = strcmp(fields->exactly_once, "enabled") == 0;
    config->override_policy = find_policy(fields->policy);
    config->providers = providers_create(settings, err);
    config->plugins = config->providers ? plugins_load(fields->plugin_path, err) : NULL;
    return config->plugins && read_converters(config, of_converters, err);
}

struct worker_config *worker_config_create(json_t *settings, const char *worker_id,
                                           struct error *err)
{
    struct worker_fields *fields = memory_alloc(1, sizeof *fields);
    json_t *own = json_object();
    json_t *of_converters = json_object();
    bool is_valid = read_settings(fields, settings, own, of_converters, err);

    json_decref(own);
    json_decref(of_converters);
    if (!is_valid) {
        worker_config_destroy(&fields->config);
        return NULL;
    }
    fields->config.worker_id = advertised_id(fields, worker_id);
    return &fields->config;
}

void worker_config_destroy(struct worker_config *config)
{
    if (config) {
        plugins_free(config->plugins);
        providers_destroy(config->providers);
        arena_free(&config->arena);
        free(config); /* It is the start of a struct worker_fields. */
    }
}
