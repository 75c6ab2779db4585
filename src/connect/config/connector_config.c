#include "connect/config/connector_config.h"

#include <stdlib.h>
#include <strings.h>
#include <unicode/uchar.h>

#include "base/options.h"
#include "base/secrets.h"
#include "base/text.h"
#include "connect/config/parts.h"
#include "connect/config/providers.h"
#include "connect/config/redaction.h"

enum {
    MOST_KEYS = 10000
};

static void check_name(struct review *review, const char *name)
{
    struct buffer codes = {0};
    size_t length = strlen(name);

    for (size_t next = 0; next < length;) {
        UChar32 character;

        U8_NEXT_OR_FFFD((const uint8_t *)name, next, length, character);
        if (u_isISOControl(character)) {
            buffer_printf(&codes, "%s%d", codes.length ? ", " : "", character);
        }
    }
    if (length == 0) {
        review_refuse_value(review, "name", "String may not be empty");
    } else if (codes.length) {
        review_refuse_value(review, "name",
                            "String may not contain control sequences but had the following "
                            "ASCII chars: %s",
                            buffer_text(&codes));
    }
    buffer_free(&codes);
}

/* Without empty items and repeats. */
static struct weir_list distinct(struct weir_list list, struct arena *arena)
{
    const char **items = arena_alloc(arena, list.count + 1, sizeof *items);
    json_t *seen = json_object();
    size_t count = 0;

    for (size_t i = 0; i < list.count; i++) {
        if (list.items[i][0] && !json_object_get(seen, list.items[i])) {
            json_object_set_new(seen, list.items[i], json_true());
            items[count++] = list.items[i];
        }
    }
    json_decref(seen);
    return (struct weir_list){items, count};
}

static void check_topics(struct review *review, struct weir_list topics, const char *dead_letters)
{
    struct buffer names = {0};
    bool has_dead_letters = false;

    for (size_t i = 0; i < topics.count; i++) {
        buffer_printf(&names, "%s%s", i ? ", " : "", topics.items[i]);
        has_dead_letters |= dead_letters && strcmp(topics.items[i], dead_letters) == 0;
    }
    if (has_dead_letters) {
        review_refuse(review, "topics",
                      "The DLQ topic '%s' may not be included in the list of topics "
                      "('topics=[%s]') consumed by the connector",
                      dead_letters, buffer_text(&names));
    }
    buffer_free(&names);
}

static void check_pattern(struct review *review, const char *text, const char *dead_letters)
{
    struct error why;
    struct pattern *pattern = pattern_compile(text, &why);

    if (!pattern) {
        review_refuse_value(review, "topics.regex", "Invalid regex: %s", why.message);
    } else if (dead_letters && pattern_matches(pattern, slice_of(dead_letters))) {
        review_refuse(review, "topics.regex",
                      "The DLQ topic '%s' may not be matched by the regex for the topics "
                      "('topics.regex=%s') consumed by the connector",
                      dead_letters, text);
    }
    pattern_free(pattern);
}

static const char *unless_empty(const char *text)
{
    return text && text[0] ? text : NULL;
}

static void settle_sink(struct review *review, struct connector_config *config)
{
    config->topics = distinct(config->topics, review->arena);
    config->topics_pattern = unless_empty(config->topics_pattern);
    config->errors.dead_letter_topic = unless_empty(config->errors.dead_letter_topic);

    if ((config->topics.count > 0) == (config->topics_pattern != NULL)) {
        const char *message =
            config->topics_pattern
                ? "topics and topics.regex are mutually exclusive options, but both are set."
                : "Must configure one of topics or topics.regex";

        review_refuse(review, "topics", "%s", message);
        review_refuse(review, "topics.regex", "%s", message);
    }
    check_topics(review, config->topics, config->errors.dead_letter_topic);
    if (config->topics_pattern) {
        check_pattern(review, config->topics_pattern, config->errors.dead_letter_topic);
    }
}

static bool is_choice(const char *value, const char *choice)
{
    return value && strcasecmp(value, choice) == 0;
}

static void require_exactness(struct review *review, struct configured_plugin source,
                              bool has_valid_fields)
{
    const struct worker_config *worker = review->worker;
    const struct weir_source_task *task = source.plugin->source->task;

    if (!worker->is_exactly_once && !(worker->log && log_has_free_transactions(worker->log))) {
        review_refuse(review, "exactly.once.support",
                      "This worker does not have exactly-once source support enabled.");
    }
    if (has_valid_fields && !(task->is_exact && task->is_exact(source.fields))) {
        review_refuse(review, "exactly.once.support",
                      "The connector does not support exactly-once semantics with the provided "
                      "configuration.");
    }
}

static void settle_source(struct review *review, struct common_fields *fields,
                          bool has_valid_fields)
{
    struct connector_config *config = &fields->config;

    config->boundary = is_choice(fields->boundary, "interval")    ? BOUNDARY_INTERVAL
                       : is_choice(fields->boundary, "connector") ? BOUNDARY_CONNECTOR
                                                                  : BOUNDARY_POLL;
    if (is_choice(fields->support, "required")) {
        require_exactness(review, config->connector, has_valid_fields);
    }
    if (config->boundary == BOUNDARY_CONNECTOR &&
        !config->connector.plugin->source->task->marks_transactions) {
        review_refuse(review, "transaction.boundary",
                      "The connector does not support connector-defined transaction boundaries "
                      "with the given configuration. Please reconfigure it to use a different "
                      "transaction boundary definition.");
    }
    topic_groups_read(review, fields);
}

static void read_converter(struct review *review, struct common_fields *fields,
                           enum converter_role role)
{
    const char *key = converter_keys[role];

    if (fields->converters[role]) {
        classes_read_converter(review, role, fields->converters[role],
                               &fields->config.converters[role]);
        return;
    }
    json_t *strays = options_take(review->unread, arena_printf(review->arena, "%s.", key));
    const char *name;
    json_t *value;

    json_object_foreach (strays, name, value) {
        json_array_append_new(
            review->warnings,
            json_sprintf("\"%s.%s\" has no effect unless the connector also sets \"%s\".", key,
                         name, key));
    }
    json_decref(strays);
}

static bool read_class_fields(struct review *review, struct configured_plugin *connector)
{
    const struct weir_class *about = connector->plugin->about;
    void *fields = arena_alloc(review->arena, 1, about->config_size);

    connector->fields = fields;
    return review_table(review, about->options, &(struct section){0}, fields);
}

/* A capture's own keys are read by now, since they say whether it has records. */
static void read_for_records(struct review *review, struct common_fields *fields,
                             bool has_valid_fields)
{
    struct connector_config *config = &fields->config;

    config->errors.tolerates_all = is_choice(fields->tolerance, "all");
    classes_read_steps(review, fields);
    if (!plugin_captures(config->connector.plugin)) {
        has_valid_fields = read_class_fields(review, &config->connector);
    }
    if (config->connector.plugin->kind == PLUGIN_SINK) {
        settle_sink(review, config);
    } else {
        settle_source(review, fields, has_valid_fields);
    }
    overrides_read(review, config);
    read_converter(review, fields, CONVERTER_HEADER);
    read_converter(review, fields, CONVERTER_KEY);
    read_converter(review, fields, CONVERTER_VALUE);
}

static bool is_in_family_for_records(const struct weir_class *about, const char *key)
{
    for (const struct weir_option *option = about->options; option && option->name; option++) {
        if (option->type == WEIR_FAMILY && option->is_for_records &&
            slice_starts_with(slice_of(key), slice_of(option->name))) {
            return true;
        }
    }
    return false;
}

/* A form sends every key, so one that has its default asks for nothing. */
static bool acts_on_records(struct review *review, const struct weir_class *about, const char *key)
{
    static const char *const general[] = {"name",
                                          "connector.class",
                                          "tasks.max",
                                          "tasks.max.enforce",
                                          "config.action.reload",
                                          "snapshot.max.rows.per.second"};
    static const char *const prefixes[] = {
        "transforms.",        "predicates.",        "key.converter.",
        "value.converter.",   "header.converter.",  "topic.creation.",
        "producer.override.", "consumer.override.", "admin.override."};
    const struct weir_option *own = options_find(about->options, key);
    const struct weir_option *option = own && own->is_for_records ? own : common_keys_find(key);

    for (size_t i = 0; i < COUNT_OF(general); i++) {
        if (strcmp(key, general[i]) == 0) {
            return false;
        }
    }
    if (option) {
        return !option->default_value ||
               !is_choice(review_text(review, key), option->default_value);
    }
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (slice_starts_with(slice_of(key), slice_of(prefixes[i]))) {
            return true;
        }
    }
    return !own && is_in_family_for_records(about, key);
}

static void read_for_capture(struct review *review, struct connector_config *config)
{
    const char *key;
    json_t *value;
    const struct plugin *plugin = config->connector.plugin;

    json_object_foreach (review->values, key, value) {
        if (acts_on_records(review, plugin->about, key)) {
            review_refuse(review, key,
                          "Configuration \"%s\" is not supported. It acts on records, and this "
                          "connector feeds materialized views and writes none. Remove it%s.",
                          key, plugin->source->task ? ", or set \"topic.prefix\"" : "");
        }
    }
    config->producer_overrides = json_object();
    config->consumer_overrides = json_object();
    config->admin_overrides = json_object();
}

static void refuse_nulls(struct review *review)
{
    const char *key;
    json_t *value;

    json_object_foreach (review->values, key, value) {
        if (json_is_null(value)) {
            review_refuse(review, key,
                          "Null value can not be supplied as the configuration value.");
        }
    }
}

static void read_keys(struct review *review, const struct plugin *plugin,
                      struct common_fields *fields)
{
    struct connector_config *config = &fields->config;
    bool is_capture = plugin_captures(plugin);

    config->connector.plugin = plugin;
    config->boundary_interval_ms = review->worker->flush_interval_ms;
    memcpy(config->converters, review->worker->converters, sizeof config->converters);
    for (const struct common_table *table = common_tables; table->options; table++) {
        if (common_table_applies(table, plugin)) {
            review_table(review, table->options, &table->section, fields);
        }
    }
    config->is_short_form = plugin_is_alias(plugin, fields->class_name);
    if (config->name) {
        check_name(review, config->name);
    }
    bool has_valid_fields = is_capture && read_class_fields(review, &config->connector);

    config->has_records = !is_capture || (plugin->source->task &&
                                          plugin->source->wants_records(config->connector.fields,
                                                                        config->is_short_form));
    if (config->has_records) {
        read_for_records(review, fields, has_valid_fields);
    } else {
        read_for_capture(review, config);
    }
    refuse_nulls(review);
    review_report_unread(review, !config->has_records);
}

static void refuse_classless(const struct worker_config *worker, json_t *values, struct error *err)
{
    json_t *shown = redaction_of_config(worker->plugins, values);
    struct buffer text = {0};
    const char *key;
    json_t *value;

    json_object_foreach (shown, key, value) {
        buffer_printf(&text, "%s%s=%s", text.length ? ", " : "", key,
                      json_is_string(value) ? json_string_value(value) : "null");
    }
    error_set(err, ERROR_INVALID, "Connector config {%.*s} contains no connector type",
              SLICE_ARGUMENTS(text_truncate(buffer_slice(&text), ERROR_TEXT_SIZE / 2)));
    error_hint(err, "Set \"connector.class\" to the kind of connector, such as \"postgres\".");
    buffer_free(&text);
    json_decref(shown);
}

static void refuse_class(const char *name, struct error *err)
{
    struct error unknown = *err;

    error_set(err, ERROR_NOT_FOUND,
              "Failed to find any class that implements Connector and which name matches %s", name);
    error_hint(err, "%s", unknown.hint);
}

void connector_config_explain(const struct worker_config *worker, const struct error *err,
                              struct buffer *out)
{
    if (err->code == ERROR_NOT_FOUND) {
        size_t start = out->length;

        buffer_append_text(out, err->message);
        secrets_conceal(out, start);
        buffer_append_text(out, ", available connectors are: ");
        plugins_append_names(worker->plugins, PLUGIN_CONNECTOR, out);
    } else {
        error_format(err, out);
    }
}

const struct plugin *connector_config_class(const struct worker_config *worker, json_t *values,
                                            struct error *err)
{
    json_t *given = json_object_get(values, "connector.class");

    if (!json_is_string(given)) {
        refuse_classless(worker, values, err);
        return NULL;
    }
    json_t *alone = json_pack("{s:O}", "class", given);
    json_t *resolved = providers_resolve(worker->providers, alone, NULL, err);
    const char *name = json_string_value(json_object_get(resolved, "class"));
    struct arena arena = {0};
    const struct plugin *plugin =
        name ? plugins_find(worker->plugins, PLUGIN_CONNECTOR,
                            arena_text(&arena, text_trim(slice_of(name))), err)
             : NULL;

    if (name && !plugin) {
        refuse_class(json_string_value(given), err);
    }
    arena_free(&arena);
    json_decref(resolved);
    json_decref(alone);
    return plugin;
}

/* Sets `validation` to the result, or without it fails on any key's error. */
static struct connector_config *read_config(const struct worker_config *worker, json_t *values,
                                            json_t *warnings, json_t **validation,
                                            struct error *err)
{
    if (json_object_size(values) > MOST_KEYS) {
        error_set(err, ERROR_INVALID, "a connector's config may have at most %d keys", MOST_KEYS);
        return NULL;
    }
    json_t *resolved = providers_resolve(worker->providers, values, warnings, err);
    const struct plugin *plugin = resolved ? connector_config_class(worker, values, err) : NULL;

    if (!plugin) {
        json_decref(resolved);
        return NULL;
    }
    struct common_fields *fields = memory_alloc(1, sizeof *fields);
    struct connector_config *config = &fields->config;
    struct review review = {worker, &config->arena, values, resolved, .warnings = warnings};

    review_begin(&review);
    read_keys(&review, plugin, fields);
    if (validation) {
        if (plugin_captures(plugin) && review.error_count == 0) {
            capture_trial_run(&review, config);
        }
        *validation =
            review_result(&review, json_string_value(json_object_get(values, "connector.class")));
    } else if (review.error_count > 0) {
        review_fail(&review, err);
        connector_config_destroy(config);
        config = NULL;
    }
    review_end(&review);
    json_decref(resolved);
    return config;
}

struct connector_config *connector_config_read(const struct worker_config *worker, json_t *values,
                                               struct error *err)
{
    struct connector_config *config = read_config(worker, values, NULL, NULL, err);

    if (!config) {
        err->code = ERROR_CONFIG;
    }
    return config;
}

json_t *connector_config_validate(const struct worker_config *worker, json_t *values,
                                  json_t *warnings, struct error *err)
{
    json_t *validation = NULL;

    connector_config_destroy(read_config(worker, values, warnings, &validation, err));
    return validation;
}

void connector_config_destroy(struct connector_config *config)
{
    if (!config) {
        return;
    }
    for (size_t i = 0; i < config->topic_group_count; i++) {
        json_decref(config->topic_groups[i].config);
    }
    json_decref(config->producer_overrides);
    json_decref(config->consumer_overrides);
    json_decref(config->admin_overrides);
    arena_free(&config->arena);
    free(config); /* It is the start of a struct common_fields. */
}
