#include "connect/config/common_keys.h"

#include <strings.h>

#include "base/options.h"

#define FIELD(name) offsetof(struct common_fields, name)

/* Connect takes these two in lower case only, which a WEIR_CHOICE would not insist on. */
static const char *check_reload_action(const char *value)
{
    bool is_valid = strcmp(value, "none") == 0 || strcmp(value, "restart") == 0;

    return is_valid ? NULL : "String must be one of: none, restart";
}

static const char *check_tolerance(const char *value)
{
    bool is_valid = strcmp(value, "none") == 0 || strcmp(value, "all") == 0;

    return is_valid ? NULL : "String must be one of: none, all";
}

static const char *check_support(const char *value)
{
    bool is_valid = strcasecmp(value, "required") == 0 || strcasecmp(value, "requested") == 0;

    return is_valid ? NULL : "String must be one of (case insensitive): REQUIRED, REQUESTED";
}

static const char *check_boundary(const char *value)
{
    bool is_valid = strcasecmp(value, "poll") == 0 || strcasecmp(value, "interval") == 0 ||
                    strcasecmp(value, "connector") == 0;

    return is_valid ? NULL : "String must be one of (case insensitive): INTERVAL, POLL, CONNECTOR";
}

static const char *check_not_empty(const char *value)
{
    return value[0] ? NULL : "String must be non-empty";
}

static const struct weir_option general_options[] = {
    {.name = "name",
     .type = WEIR_STRING,
     .offset = FIELD(config.name),
     .required = true,
     .importance = WEIR_IMPORTANCE_HIGH,
     .group = "Common",
     .display_name = "Connector name",
     .width = WEIR_WIDTH_MEDIUM,
     .doc = "The connector's name, which no other connector has."},
    {.name = "connector.class",
     .type = WEIR_STRING,
     .offset = FIELD(class_name),
     .required = true,
     .importance = WEIR_IMPORTANCE_HIGH,
     .group = "Common",
     .display_name = "Connector class",
     .width = WEIR_WIDTH_LONG,
     .doc = "The kind of connector: its class's full name, or a short one such as FileStreamSink."},
    {.name = "tasks.max",
     .type = WEIR_INT,
     .offset = FIELD(config.max_tasks),
     .default_value = "1",
     .min = 1,
     .max = INT32_MAX,
     .importance = WEIR_IMPORTANCE_HIGH,
     .group = "Common",
     .display_name = "Tasks max",
     .width = WEIR_WIDTH_SHORT,
     .doc = "The most tasks that it may run."},
    {.name = "tasks.max.enforce",
     .type = WEIR_BOOLEAN,
     .offset = FIELD(config.enforces_max_tasks),
     .default_value = "true",
     .importance = WEIR_IMPORTANCE_LOW,
     .group = "Common",
     .display_name = "Enforce tasks max",
     .width = WEIR_WIDTH_SHORT,
     .doc = "Whether a connector that asks for more than tasks.max tasks fails."},
    {.name = "key.converter",
     .type = WEIR_CLASS,
     .offset = FIELD(converters[CONVERTER_KEY]),
     .importance = WEIR_IMPORTANCE_LOW,
     .group = "Common",
     .display_name = "Key converter class",
     .width = WEIR_WIDTH_SHORT,
     .doc = "Turns keys into bytes and back. Without it, the server's does."},
    {.name = "value.converter",
     .type = WEIR_CLASS,
     .offset = FIELD(converters[CONVERTER_VALUE]),
     .importance = WEIR_IMPORTANCE_LOW,
     .group = "Common",
     .display_name = "Value converter class",
     .width = WEIR_WIDTH_SHORT,
     .doc = "Turns values into bytes and back. Without it, the server's does."},
    {.name = "header.converter",
     .type = WEIR_CLASS,
     .offset = FIELD(converters[CONVERTER_HEADER]),
     .importance = WEIR_IMPORTANCE_LOW,
     .group = "Common",
     .display_name = "Header converter class",
     .width = WEIR_WIDTH_SHORT,
     .doc = "Turns headers into bytes and back. Without it, the server's does."},
    {.name = "transforms",
     .type = WEIR_LIST,
     .offset = FIELD(transforms),
     .default_value = "",
     .importance = WEIR_IMPORTANCE_LOW,
     .group = "Transforms",
     .display_name = "Transforms",
     .width = WEIR_WIDTH_LONG,
     .doc = "Names for the transforms that each record passes through, in order."},
    {.name = "predicates",
     .type = WEIR_LIST,
     .offset = FIELD(predicates),
     .default_value = "",
     .importance = WEIR_IMPORTANCE_LOW,
     .group = "Predicates",
     .display_name = "Predicates",
     .width = WEIR_WIDTH_LONG,
     .doc = "Names for the predicates that transforms may depend on."},
    {.name = "config.action.reload",
     .type = WEIR_STRING,
     .offset = FIELD(reload_action),
     .default_value = "restart",
     .check = check_reload_action,
     .importance = WEIR_IMPORTANCE_LOW,
     .group = "Common",
     .display_name = "Reload Action",
     .width = WEIR_WIDTH_MEDIUM,
     .doc = "What to do when a config provider's value expires, which none of Weir's does."},
    {0},
};

static const struct weir_option error_options[] = {
    {.name = "errors.retry.timeout",
     .type = WEIR_INT,
     .offset = FIELD(config.errors.retry_timeout_ms),
     .default_value = "0",
     .min = INT64_MIN,
     .max = INT64_MAX,
     .group = "Error Handling",
     .display_name = "Retry Timeout for Errors",
     .width = WEIR_WIDTH_MEDIUM,
     .doc = "For how many milliseconds a step that fails for now is tried again. -1 is forever."},
    {.name = "errors.retry.delay.max.ms",
     .type = WEIR_INT,
     .offset = FIELD(config.errors.retry_delay_max_ms),
     .default_value = "60000",
     .min = INT64_MIN,
     .max = INT64_MAX,
     .group = "Error Handling",
     .display_name = "Maximum Delay Between Retries for Errors",
     .width = WEIR_WIDTH_MEDIUM,
     .doc = "The longest pause between two tries."},
    {.name = "errors.tolerance",
     .type = WEIR_STRING,
     .offset = FIELD(tolerance),
     .default_value = "none",
     .check = check_tolerance,
     .group = "Error Handling",
     .display_name = "Error Tolerance",
     .width = WEIR_WIDTH_SHORT,
     .doc = "With none, a bad record fails its task. With all, it is skipped."},
    {.name = "errors.log.enable",
     .type = WEIR_BOOLEAN,
     .offset = FIELD(config.errors.logs),
     .default_value = "false",
     .group = "Error Handling",
     .display_name = "Log Errors",
     .width = WEIR_WIDTH_SHORT,
     .doc = "Whether each bad record's error is logged."},
    {.name = "errors.log.include.messages",
     .type = WEIR_BOOLEAN,
     .offset = FIELD(config.errors.logs_messages),
     .default_value = "false",
     .group = "Error Handling",
     .display_name = "Log Error Details",
     .width = WEIR_WIDTH_SHORT,
     .doc = "Whether such a line also shows the record, or where a sink read it."},
    {0},
};

static const struct weir_option topics_options[] = {
    {.name = "topics",
     .type = WEIR_LIST,
     .offset = FIELD(config.topics),
     .default_value = "",
     .importance = WEIR_IMPORTANCE_HIGH,
     .group = "Common",
     .display_name = "Topics",
     .width = WEIR_WIDTH_LONG,
     .doc = "The topics to read."},
    {0},
};

static const struct weir_option pattern_options[] = {
    {.name = "topics.regex",
     .type = WEIR_STRING,
     .offset = FIELD(config.topics_pattern),
     .default_value = "",
     .importance = WEIR_IMPORTANCE_HIGH,
     .group = "Common",
     .display_name = "Topics regex",
     .width = WEIR_WIDTH_LONG,
     .doc = "Instead of topics, a regular expression that matches their whole names."},
    {0},
};

static const struct weir_option dead_letter_options[] = {
    {.name = "errors.deadletterqueue.topic.name",
     .type = WEIR_STRING,
     .offset = FIELD(config.errors.dead_letter_topic),
     .default_value = "",
     .group = "Error Handling",
     .display_name = "Dead Letter Queue Topic Name",
     .width = WEIR_WIDTH_MEDIUM,
     .doc = "The topic that gets a copy of each bad record. Without it, none does."},
    {.name = "errors.deadletterqueue.topic.replication.factor",
     .type = WEIR_INT,
     .offset = FIELD(config.errors.dead_letter_replicas),
     .default_value = "3",
     .min = INT16_MIN,
     .max = INT16_MAX,
     .group = "Error Handling",
     .display_name = "Dead Letter Queue Topic Replication Factor",
     .width = WEIR_WIDTH_MEDIUM,
     .doc = "The replicas of that topic, if Weir has to create it."},
    {.name = "errors.deadletterqueue.context.headers.enable",
     .type = WEIR_BOOLEAN,
     .offset = FIELD(config.errors.dead_letter_has_context),
     .default_value = "false",
     .group = "Error Handling",
     .display_name = "Enable Error Context Headers",
     .width = WEIR_WIDTH_MEDIUM,
     .doc = "Whether each copy gets __connect.errors.* headers that say what failed."},
    {0},
};

static const struct weir_option source_options[] = {
    {.name = "topic.creation.groups",
     .type = WEIR_LIST,
     .offset = FIELD(topic_groups),
     .default_value = "",
     .importance = WEIR_IMPORTANCE_LOW,
     .group = "Topic Creation",
     .display_name = "Topic Creation Groups",
     .width = WEIR_WIDTH_LONG,
     .doc = "Names for groups of topics that are created with settings of their own."},
    {.name = "exactly.once.support",
     .type = WEIR_STRING,
     .offset = FIELD(support),
     .default_value = "requested",
     .check = check_support,
     .group = "Exactly Once Support",
     .display_name = "Exactly once support",
     .width = WEIR_WIDTH_SHORT,
     .doc = "With required, the config is refused unless no record can be repeated."},
    {.name = "transaction.boundary",
     .type = WEIR_STRING,
     .offset = FIELD(boundary),
     .default_value = "poll",
     .check = check_boundary,
     .group = "Exactly Once Support",
     .display_name = "Transaction Boundary",
     .width = WEIR_WIDTH_SHORT,
     .doc = "Where a transaction ends: after each poll, after an interval, or where the connector "
            "says."},
    {.name = "transaction.boundary.interval.ms",
     .type = WEIR_INT,
     .offset = FIELD(config.boundary_interval_ms),
     .min = 0,
     .max = INT64_MAX,
     .importance = WEIR_IMPORTANCE_LOW,
     .group = "Exactly Once Support",
     .display_name = "Transaction boundary interval",
     .width = WEIR_WIDTH_SHORT,
     .doc = "That interval. Without it, the server's offset.flush.interval.ms."},
    {0},
};

static const struct weir_option offsets_options[] = {
    {.name = "offsets.storage.topic",
     .type = WEIR_STRING,
     .offset = FIELD(config.offsets_topic),
     .check = check_not_empty,
     .importance = WEIR_IMPORTANCE_LOW,
     .group = "offsets.topic",
     .display_name = "Offsets topic",
     .width = WEIR_WIDTH_LONG,
     .doc = "A topic for this connector's offsets. Without it, the server's."},
    {0},
};

static const struct weir_option capture_options[] = {
    {.name = "snapshot.max.rows.per.second",
     .type = WEIR_INT,
     .offset = FIELD(config.snapshot_rows_per_second),
     .default_value = "0",
     .min = 0,
     .max = INT32_MAX,
     .group = "Snapshots",
     .display_name = "Rows per second",
     .width = WEIR_WIDTH_SHORT,
     .doc = "The most rows to read in a second when a table is read whole. 0 is no limit."},
    {0},
};

const struct common_table common_tables[] = {
    {PLUGIN_CONNECTOR, general_options, {.first_order = 1}, false},
    {PLUGIN_CONNECTOR, error_options, {.first_order = 1}, false},
    {PLUGIN_SINK, topics_options, {.first_order = 4}, false},
    {PLUGIN_SINK, pattern_options, {.first_order = 4}, false},
    {PLUGIN_SINK, dead_letter_options, {.first_order = 6}, false},
    {PLUGIN_SOURCE, source_options, {.first_order = 1}, false},
    {PLUGIN_SOURCE, offsets_options, {.first_order = 1}, false},
    {PLUGIN_SOURCE, capture_options, {.first_order = 1}, true},
    {0},
};

const struct weir_option *common_keys_find(const char *key)
{
    const struct weir_option *option = NULL;

    for (const struct common_table *table = common_tables; table->options && !option; table++) {
        option = options_find(table->options, key);
    }
    return option;
}

/* It leaves out the keys that `hidden` has too. */
static void define_table(const struct weir_option *options, const struct section *section,
                         const struct weir_option *hidden, json_t *definitions)
{
    for (size_t i = 0; options && options[i].name; i++) {
        if (options[i].type != WEIR_REFUSED && !options_find(hidden, options[i].name)) {
            json_array_append_new(
                definitions, key_definition(&options[i], section, key_order(options, i, section)));
        }
    }
}

json_t *common_keys_define(const struct plugin *plugin)
{
    json_t *definitions = json_array();

    define_table(plugin->about->options, &(struct section){0}, NULL, definitions);
    for (const struct common_table *table = common_tables; table->options; table++) {
        if (common_table_applies(table, plugin)) {
            define_table(table->options, &table->section, plugin->about->options, definitions);
        }
    }
    return definitions;
}
