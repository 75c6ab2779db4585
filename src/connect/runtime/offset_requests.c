/* The messages are Connect's. */
#include "connect/runtime/offset_requests.h"

#include <stdlib.h>

#include "base/json.h"
#include "base/plugin_error.h"
#include "base/text.h"
#include "connect/runtime/offset_datum.h"
#include "connect/runtime/sink_task.h"
#include "connect/runtime/source_offsets.h"
#include "connect/runtime/views/ledger.h"
#include "log/consumer.h"

#define CHANGED(how) "The offsets for this connector have been " how " successfully"
#define CHANGED_UNCHECKED(how)                                                                     \
    "The Connect framework-managed offsets for this connector have been " how " successfully. "    \
    "However, if this connector manages offsets externally, they will need to be manually " how    \
    " in the system that the connector uses."

static json_t *member_or_null(json_t *object, const char *name)
{
    json_t *member = json_object_get(object, name);

    return member ? member : json_null();
}

/* Sources */

static struct offsets_owner owner_of(const struct connector_config *config)
{
    return (struct offsets_owner){config->name, config->offsets_topic};
}

static bool is_private(const json_t *partition)
{
    return json_object_get(partition, "weir") != NULL;
}

static json_t *read_source(struct worker *worker, const struct connector_config *config,
                           bool includes_private, struct error *err)
{
    struct offsets_owner owner = owner_of(config);
    json_t *stored = source_offsets_read(worker_offsets(worker), &owner, err);
    json_t *list = stored ? json_array() : NULL;
    const char *unused;
    json_t *entry;

    json_object_foreach (stored, unused, entry) {
        json_t *partition = json_object_get(entry, "partition");

        if (includes_private || !is_private(partition)) {
            json_array_append_new(list, json_pack("{sO sO}", "partition", partition, "offset",
                                                  json_object_get(entry, "offset")));
        }
    }
    json_decref(stored);
    return list;
}

static bool check_change(const struct connector_config *config, json_t *change, struct error *err)
{
    const struct weir_source_task *class = config->connector.plugin->source->task;
    struct arena arena = {0};
    struct weir_error cause = {0};
    struct weir_datum partition;
    struct weir_datum offset;
    bool is_valid =
        offset_datum_from_json(member_or_null(change, "partition"), &arena, &partition, err) &&
        offset_datum_from_json(member_or_null(change, "offset"), &arena, &offset, err) &&
        (!class->check_offset ||
         plugin_error_unless(
             class->check_offset(config->connector.fields, &partition, &offset, &cause), &cause,
             ERROR_DATA, err));

    arena_free(&arena);
    return is_valid;
}

static json_t *changes_of(const struct connector_config *config, json_t *entries, bool clears,
                          struct error *err)
{
    json_t *changes = json_object();
    json_t *entry;
    size_t index;

    json_array_foreach (entries, index, entry) {
        json_t *partition = member_or_null(entry, "partition");
        json_t *change = json_pack("{sO sO}", "partition", partition, "offset",
                                   clears ? json_null() : member_or_null(entry, "offset"));
        char *name = source_offsets_name(partition);

        json_object_set_new(changes, name, change);
        free(name);
        if (!is_private(partition) && !check_change(config, change, err)) {
            json_decref(changes);
            return NULL;
        }
    }
    return changes;
}

static const char *alter_source(struct worker *worker, const struct connector_config *config,
                                json_t *offsets, struct error *err)
{
    struct offsets_owner owner = owner_of(config);
    json_t *stored =
        check_change(config, NULL, err) ? read_source(worker, config, true, err) : NULL;
    json_t *changes = stored ? changes_of(config, offsets ? offsets : stored, !offsets, err) : NULL;
    bool altered = changes && source_offsets_write(worker_offsets(worker), &owner, changes, err) &&
                   log_sync(worker_log(worker), err);

    json_decref(stored);
    json_decref(changes);
    if (!altered) {
        return NULL;
    }
    if (config->connector.plugin->source->task->check_offset) {
        return offsets ? CHANGED("altered") : CHANGED("reset");
    }
    return offsets ? CHANGED_UNCHECKED("altered") : CHANGED_UNCHECKED("reset");
}

/* Sinks */

static json_t *read_sink(struct worker *worker, const struct connector_config *config,
                         struct error *err)
{
    struct arena arena = {0};
    struct group_offset *offsets;
    size_t count;
    json_t *list = NULL;

    if (group_read_offsets(worker_log(worker), sink_task_group(config, &arena),
                           config->admin_overrides, &arena, &offsets, &count, err)) {
        list = json_array();
    } else {
        error_context(err, "Failed to retrieve consumer group offsets for sink connector %s",
                      config->name);
    }
    for (size_t i = 0; list && i < count; i++) {
        json_array_append_new(list,
                              json_pack("{s{ss si} s{sI}}", "partition", "kafka_topic",
                                        offsets[i].topic, "kafka_partition", offsets[i].partition,
                                        "offset", "kafka_offset", (json_int_t)offsets[i].offset));
    }
    arena_free(&arena);
    return list;
}

static const char *text_of(const json_t *value, struct arena *arena)
{
    struct buffer text = {0};

    if (json_is_string(value)) {
        return json_string_value(value);
    }
    json_append(value, &text);
    const char *copy = arena_text(arena, buffer_slice(&text));

    buffer_free(&text);
    return copy;
}

static bool refuse(struct error *err, const char *message)
{
    error_set(err, ERROR_INVALID, "%s", message);
    return false;
}

static bool parse_partition(json_t *partition, struct arena *arena, struct group_offset *out,
                            struct error *err)
{
    json_t *topic = json_object_get(partition, "kafka_topic");
    json_t *number = json_object_get(partition, "kafka_partition");
    int64_t value;

    if (json_is_null(partition)) {
        return refuse(err, "The partition for a sink connector offset cannot be null or missing");
    }
    if (!topic || !number) {
        return refuse(err, "The partition for a sink connector offset must contain the keys "
                           "'kafka_topic' and 'kafka_partition'");
    }
    if (json_is_null(topic)) {
        return refuse(err, "Kafka topic names must be valid strings and may not be null");
    }
    if (json_is_null(number)) {
        return refuse(err, "Kafka partitions must be valid numbers and may not be null");
    }
    if (!text_to_integer(slice_of(text_of(number, arena)), &value) || value != (int32_t)value) {
        error_set(err, ERROR_INVALID,
                  "Failed to parse the following Kafka partition value in the provided offsets: "
                  "'%s'. Partition values for sink connectors need to be integers.",
                  text_of(number, arena));
        return false;
    }
    *out = (struct group_offset){.topic = text_of(topic, arena), .partition = (int32_t)value};
    return true;
}

static bool parse_offset(json_t *offset, struct arena *arena, int64_t *out, struct error *err)
{
    json_t *number = json_object_get(offset, "kafka_offset");

    *out = GROUP_NO_OFFSET;
    if (json_is_null(offset)) {
        return true;
    }
    if (!number) {
        return refuse(err, "The offset for a sink connector should either be null or contain the "
                           "key 'kafka_offset'");
    }
    if (!text_to_integer(slice_of(text_of(number, arena)), out)) {
        error_set(err, ERROR_INVALID,
                  "Failed to parse the following Kafka offset value in the provided offsets: '%s'. "
                  "Offset values for sink connectors need to be integers.",
                  text_of(number, arena));
        return false;
    }
    if (*out < 0) {
        error_set(err, ERROR_DATA, "Invalid negative offset");
    }
    return *out >= 0;
}

static bool alter_group(struct log *log, const struct connector_config *config, json_t *entries,
                        struct arena *arena, struct error *err)
{
    size_t count = json_array_size(entries);
    struct group_offset *offsets = arena_alloc(arena, count, sizeof *offsets);

    for (size_t i = 0; i < count; i++) {
        json_t *entry = json_array_get(entries, i);

        if (!parse_partition(member_or_null(entry, "partition"), arena, &offsets[i], err) ||
            !parse_offset(member_or_null(entry, "offset"), arena, &offsets[i].offset, err)) {
            return false;
        }
    }
    if (!group_alter_offsets(log, sink_task_group(config, arena), config->admin_overrides, offsets,
                             count, err)) {
        error_context(err, "Failed to alter consumer group offsets for connector %s", config->name);
        err->code = ERROR_DATA;
        return false;
    }
    return true;
}

static bool reset_group(struct log *log, const struct connector_config *config, struct arena *arena,
                        struct error *err)
{
    if (!group_delete(log, sink_task_group(config, arena), config->admin_overrides, err)) {
        error_context(err, "Failed to reset consumer group offsets for sink connector %s",
                      config->name);
        err->code = ERROR_DATA;
        return false;
    }
    return true;
}

static const char *alter_sink(struct worker *worker, const struct connector_config *config,
                              json_t *offsets, struct error *err)
{
    struct log *log = worker_log(worker);
    struct arena arena = {0};
    bool altered =
        offsets ? alter_group(log, config, offsets, &arena, err)
                : reset_group(log, config, &arena, err) && ledgers_reset(worker, config->name, err);

    arena_free(&arena);
    if (!altered || !log_sync(log, err)) {
        return NULL;
    }
    return offsets ? CHANGED("altered") : CHANGED("reset");
}

/* Either */

json_t *offset_requests_read(struct worker *worker, const struct connector_config *config,
                             struct error *err)
{
    const struct plugin *plugin = config->connector.plugin;

    if (plugin->kind == PLUGIN_SINK) {
        return read_sink(worker, config, err);
    }
    /* A position in a feed is not an offset: it belongs with the tables that were loaded. */
    return config->has_records ? read_source(worker, config, false, err) : json_array();
}

const char *offset_requests_alter(struct worker *worker, const struct connector_config *config,
                                  json_t *offsets, struct error *err)
{
    const struct plugin *plugin = config->connector.plugin;

    if (plugin->kind == PLUGIN_SINK) {
        return alter_sink(worker, config, offsets, err);
    }
    if (config->has_records) {
        return alter_source(worker, config, offsets, err);
    }
    error_set(err, ERROR_UNSUPPORTED,
              "Failed to modify offsets for connector %s because it doesn't support external "
              "modification of offsets",
              config->name);
    return NULL;
}
