#include "log/embedded/config.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/options.h"
#include "log/embedded/embedded.h"

static const char unused_here[] = "on the embedded log";

struct topic_fields {
    struct topic_config config;
    struct weir_list policies;
    const char *timestamp_type;
    const char *dirty_ratio;
};

#define TOPIC(name) offsetof(struct topic_fields, name)

static const struct weir_option topic_options[] = {
    {.name = "cleanup.policy",
     .type = WEIR_LIST,
     .offset = TOPIC(policies),
     .default_value = "delete"},
    {.name = "retention.ms",
     .type = WEIR_INT,
     .offset = TOPIC(config.retention_ms),
     .default_value = "604800000",
     .min = -1,
     .max = INT64_MAX},
    {.name = "retention.bytes",
     .type = WEIR_INT,
     .offset = TOPIC(config.retention_bytes),
     .default_value = "-1",
     .min = -1,
     .max = INT64_MAX},
    {.name = "delete.retention.ms",
     .type = WEIR_INT,
     .offset = TOPIC(config.delete_retention_ms),
     .default_value = "86400000",
     .max = INT64_MAX},
    {.name = "min.compaction.lag.ms",
     .type = WEIR_INT,
     .offset = TOPIC(config.min_compaction_lag_ms),
     .default_value = "0",
     .max = INT64_MAX},
    {.name = "max.compaction.lag.ms",
     .type = WEIR_INT,
     .offset = TOPIC(config.max_compaction_lag_ms),
     .default_value = "9223372036854775807",
     .min = 1,
     .max = INT64_MAX},
    {.name = "min.cleanable.dirty.ratio",
     .type = WEIR_STRING,
     .offset = TOPIC(dirty_ratio),
     .default_value = "0.5"},
    {.name = "max.message.bytes",
     .type = WEIR_INT,
     .offset = TOPIC(config.max_message_bytes),
     .default_value = "1048588",
     .max = INT32_MAX},
    {.name = "message.timestamp.type",
     .type = WEIR_CHOICE,
     .offset = TOPIC(timestamp_type),
     .default_value = "CreateTime",
     .choices = (const char *const[]){"CreateTime", "LogAppendTime", NULL}},
    {0},
};

/* The beginnings of Kafka's topic settings about replicas and files, which this log has none of. */
static const char *const moot_topic_settings[] = {
    "compression.",     "file.delete.",
    "flush.",           "follower.",
    "index.interval.",  "leader.",
    "local.retention.", "min.insync.replicas",
    "preallocate",      "remote.",
    "segment.",         "unclean.",
    "message.format.",  "message.downconversion.",
};

/* The server settings that give topics their defaults. A later one wins. */
static const struct {
    const char *name;
    const char *topic_setting;
    int64_t unit_ms; /* 0 if the value is taken as it is. */
} default_settings[] = {
    {"log.cleanup.policy", "cleanup.policy", 0},
    {"log.retention.hours", "retention.ms", 3600 * 1000},
    {"log.retention.minutes", "retention.ms", 60 * 1000},
    {"log.retention.ms", "retention.ms", 0},
    {"log.retention.bytes", "retention.bytes", 0},
    {"log.cleaner.delete.retention.ms", "delete.retention.ms", 0},
    {"log.cleaner.min.compaction.lag.ms", "min.compaction.lag.ms", 0},
    {"log.cleaner.max.compaction.lag.ms", "max.compaction.lag.ms", 0},
    {"log.cleaner.min.cleanable.ratio", "min.cleanable.dirty.ratio", 0},
    {"log.message.timestamp.type", "message.timestamp.type", 0},
    {"message.max.bytes", "max.message.bytes", 0},
};

#define BROKER(name) offsetof(struct broker_config, name)

static const struct weir_option broker_options[] = {
    {.name = "num.partitions",
     .type = WEIR_INT,
     .offset = BROKER(partitions),
     .default_value = "1",
     .min = 1,
     .max = MOST_PARTITIONS},
    {.name = "auto.create.topics.enable",
     .type = WEIR_BOOLEAN,
     .offset = BROKER(creates_topics),
     .default_value = "true"},
    {.name = "log.retention.check.interval.ms",
     .type = WEIR_INT,
     .offset = BROKER(check_interval_ms),
     .default_value = "15000",
     .min = 1,
     .max = INT32_MAX},
    {.name = "log.cleaner.dedupe.buffer.size",
     .type = WEIR_INT,
     .offset = BROKER(dedupe_bytes),
     .default_value = "8388608",
     .min = 1024,
     .max = INT32_MAX},
    {0},
};

/* The clients' settings that are honoured here. */
static const struct {
    enum client_role role;
    struct weir_option option;
} client_options[] = {
    {CLIENT_PRODUCER, {.name = "max.request.size", .type = WEIR_INT, .min = 1, .max = INT32_MAX}},
    {CLIENT_PRODUCER, {.name = "buffer.memory", .type = WEIR_INT, .min = 1, .max = INT64_MAX}},
    {CLIENT_CONSUMER, {.name = "max.poll.records", .type = WEIR_INT, .min = 1, .max = INT32_MAX}},
    {CLIENT_CONSUMER,
     {.name = "max.poll.interval.ms", .type = WEIR_INT, .min = 1, .max = INT32_MAX}},
    {CLIENT_CONSUMER, {.name = "group.id", .type = WEIR_STRING}},
    {CLIENT_CONSUMER,
     {.name = "auto.offset.reset",
      .type = WEIR_CHOICE,
      .choices = (const char *const[]){"earliest", "latest", "none", NULL}}},
};

/* The option's offset must be 0. */
static bool apply_one(const struct weir_option *option, const char *value, void *field,
                      struct error *err)
{
    json_t *values = json_object();
    struct arena arena = {0};

    json_object_set_new(values, option->name, json_string_nocheck(value));
    bool is_valid = options_apply((struct weir_option[]){*option, {0}}, values, field, &arena, err);

    arena_free(&arena);
    json_decref(values);
    return is_valid;
}

static const struct weir_option *find_client_option(enum client_role role, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(client_options); i++) {
        if (client_options[i].role == role && strcmp(client_options[i].option.name, name) == 0) {
            return &client_options[i].option;
        }
    }
    return NULL;
}

bool embedded_check_setting(enum client_role role, const char *name, const char *value,
                            struct error *err)
{
    const struct weir_option *option = find_client_option(role, name);
    union {
        int64_t number;
        const char *text;
    } field;

    return !option || apply_one(option, value, &field, err);
}

bool embedded_accept_overrides(enum client_role role, json_t *overrides, struct error *err)
{
    const char *name;
    json_t *value;

    json_object_foreach (overrides, name, value) {
        if (!find_client_option(role, name)) {
            client_settings_warn_unused(name, unused_here);
        } else if (!embedded_check_setting(role, name, json_string_value(value), err)) {
            return false;
        }
    }
    return true;
}

static bool read_policies(struct topic_fields *fields, struct error *err)
{
    bool is_valid = fields->policies.count > 0;

    for (size_t i = 0; i < fields->policies.count; i++) {
        bool deletes = strcmp(fields->policies.items[i], "delete") == 0;
        bool compacts = strcmp(fields->policies.items[i], "compact") == 0;

        fields->config.deletes |= deletes;
        fields->config.compacts |= compacts;
        is_valid &= deletes || compacts;
    }
    if (!is_valid) {
        error_set(err, ERROR_CONFIG, "invalid value for \"cleanup.policy\"");
        error_hint(err, "Give delete, compact, or both with a comma.");
    }
    return is_valid;
}

static bool read_ratio(struct topic_fields *fields, struct error *err)
{
    char *end;
    double ratio = strtod(fields->dirty_ratio, &end);

    if (end != fields->dirty_ratio && !*end && ratio >= 0 && ratio <= 1) {
        fields->config.min_dirty_ratio = ratio;
        return true;
    }
    error_set(err, ERROR_CONFIG, "invalid value \"%s\" for \"min.cleanable.dirty.ratio\"",
              fields->dirty_ratio);
    error_hint(err, "Give a number from 0 to 1.");
    return false;
}

static bool is_moot(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(moot_topic_settings); i++) {
        if (slice_starts_with(slice_of(name), slice_of(moot_topic_settings[i]))) {
            return true;
        }
    }
    return false;
}

bool topic_config_read(const struct broker_config *broker, json_t *own, struct topic_config *out,
                       struct error *err)
{
    json_t *values = json_deep_copy(broker->topic_defaults);
    struct topic_fields fields = {0};
    struct arena arena = {0};
    const char *name;
    json_t *value;

    json_object_foreach (own, name, value) {
        if (is_moot(name)) {
            client_settings_warn_unused(name, unused_here);
        } else {
            json_object_set_new(values, name, json_copy(value));
        }
    }
    bool is_valid = options_apply(topic_options, values, &fields, &arena, err) &&
                    read_policies(&fields, err) && read_ratio(&fields, err);

    if (is_valid) {
        *out = fields.config;
        out->stamps_on_append = strcmp(fields.timestamp_type, "LogAppendTime") == 0;
    }
    arena_free(&arena);
    json_decref(values);
    return is_valid;
}

bool embedded_takes_setting(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(default_settings); i++) {
        if (strcmp(default_settings[i].name, name) == 0) {
            return true;
        }
    }
    return options_find(broker_options, name) != NULL;
}

static bool set_default(struct broker_config *broker, size_t index, const char *text,
                        struct error *err)
{
    const char *name = default_settings[index].name;
    int64_t unit_ms = default_settings[index].unit_ms;
    struct weir_option units = {.name = name, .type = WEIR_INT, .min = -1, .max = INT32_MAX};
    struct topic_config checked;
    int64_t count = 0;

    if (unit_ms && !apply_one(&units, text, &count, err)) {
        return false;
    }
    json_object_set_new(broker->topic_defaults, default_settings[index].topic_setting,
                        unit_ms ? json_sprintf("%" PRId64, count < 0 ? -1 : count * unit_ms)
                                : json_string_nocheck(text));
    if (!topic_config_read(broker, NULL, &checked, err)) {
        error_context(err, "setting \"%s\"", name);
        return false;
    }
    return true;
}

static bool read_defaults(json_t *settings, struct broker_config *out, struct error *err)
{
    for (const struct weir_option *option = topic_options; option->name; option++) {
        json_object_set_new(out->topic_defaults, option->name, json_string(option->default_value));
    }
    for (size_t i = 0; i < COUNT_OF(default_settings); i++) {
        const char *text = client_settings_text(settings, default_settings[i].name);

        if (text && !set_default(out, i, text, err)) {
            return false;
        }
    }
    return true;
}

static bool accept_client_setting(const char *name, const char *value, struct error *err)
{
    const char *bare = name;
    enum client_role role = client_settings_split(&bare);

    /* Only a connector can choose its group. */
    if ((!find_client_option(role, bare) || strcmp(bare, "group.id") == 0) && *value) {
        client_settings_warn_unused(name, unused_here);
    }
    return embedded_check_setting(role, bare, value, err);
}

bool broker_config_read(json_t *settings, struct broker_config *out, struct error *err)
{
    json_t *own = json_object();
    struct arena arena = {0};
    bool is_valid = true;
    const char *name;
    json_t *value;

    out->topic_defaults = json_object();
    json_object_foreach (settings, name, value) {
        if (options_find(broker_options, name)) {
            json_object_set(own, name, value);
        } else if (is_valid && client_settings_knows(name)) {
            is_valid = accept_client_setting(name, json_string_value(value), err);
        }
    }
    is_valid = is_valid && options_apply(broker_options, own, out, &arena, err) &&
               read_defaults(settings, out, err);
    arena_free(&arena);
    json_decref(own);
    return is_valid;
}
