/* outbox.EventRouter: turns each row that is inserted in an outbox table into a message. */
#include <stdlib.h>
#include <strings.h>

#include "base/logger.h"
#include "base/text.h"
#include "connect/transforms/debezium/envelope.h"
#include "connect/transforms/debezium/json_payload.h"

struct outbox_config {
    const char *id_field;
    const char *key_field;
    const char *payload_field;
    const char *timestamp_field;
    const char *version_field;
    struct weir_list placements;
    const char *on_missing;
    bool fails_on_missing;
    const char *on_update;
    bool expands_json;
    const char *on_null;
    const char *on_empty_array;
    const char *name_mode;
    const char *route_field;
    const char *route_regex;
    const char *route_replacement;
    bool makes_tombstones;
    const char *unused_text;
    bool unused_flag;
};

enum placement {
    PLACE_IN_HEADER,
    PLACE_IN_ENVELOPE,
    PLACE_AS_PARTITION,
    PLACEMENT_COUNT
};

struct extra_field {
    const char *column;
    const char *alias;
    enum placement placement;
};

struct outbox {
    const struct outbox_config *config;
    struct pattern *pattern;
    struct extra_field *extras; /* One for each of the config's placements. */
    bool has_envelope;
    struct json_payload json;
    struct arena arena;
};

#define FIELD(name) offsetof(struct outbox_config, name)
#define TEXT_OPTION(option_name, field, default_text, description)                                 \
    {                                                                                              \
        .name = (option_name), .type = WEIR_STRING, .offset = FIELD(field),                        \
        .default_value = (default_text), .doc = (description)                                      \
    }
#define FLAG_OPTION(option_name, field, default_text, description)                                 \
    {                                                                                              \
        .name = (option_name), .type = WEIR_BOOLEAN, .offset = FIELD(field),                       \
        .default_value = (default_text), .doc = (description)                                      \
    }
#define CHOICE_OPTION(option_name, field, description, first, ...)                                 \
    {                                                                                              \
        .name = (option_name), .type = WEIR_CHOICE, .offset = FIELD(field),                        \
        .default_value = (first), .choices = (const char *const[]){first, __VA_ARGS__, NULL},      \
        .doc = (description)                                                                       \
    }
#define NO_TRACING "It has no effect, as in a Debezium that has no OpenTelemetry."

static const struct weir_option options[] = {
    TEXT_OPTION("table.field.event.id", id_field, "id", "The column for the header id."),
    TEXT_OPTION("table.field.event.key", key_field, "aggregateid", "The column for the key."),
    TEXT_OPTION("table.field.event.type", unused_text, "type",
                "It has no effect, as in Debezium. Use table.fields.additional.placement."),
    TEXT_OPTION("table.field.event.payload", payload_field, "payload", "The column for the value."),
    TEXT_OPTION("table.field.event.timestamp", timestamp_field, NULL,
                "The column for the timestamp, in place of the event's ts_ms."),
    TEXT_OPTION("table.field.event.schema.version", version_field, NULL,
                "The column for the version of the value's schema, if that is an envelope."),
    {.name = "table.fields.additional.placement",
     .type = WEIR_LIST,
     .offset = FIELD(placements),
     .doc = "More columns to send, each as column:header, column:envelope or column:partition, "
            "and then perhaps :alias."},
    CHOICE_OPTION("table.field.additional.missing", on_missing,
                  "What happens if the table lacks one of those.", "error", "ignore"),
    FLAG_OPTION("table.fields.additional.error.on.missing", fails_on_missing, "true",
                "False is the older way to say table.field.additional.missing=ignore."),
    CHOICE_OPTION("table.op.invalid.behavior", on_update,
                  "Whether an update is logged and dropped, or fails.", "warn", "error", "fatal"),
    FLAG_OPTION("table.expand.json.payload", expands_json, "false",
                "Whether a payload that is a JSON object becomes a struct."),
    CHOICE_OPTION("table.json.payload.null.behavior", on_null,
                  "Whether that leaves out a member that is null.", "ignore", "optional_bytes"),
    CHOICE_OPTION("table.json.payload.empty.array.behavior", on_empty_array,
                  "Whether it leaves out an empty array.", "ignore", "optional_string"),
    CHOICE_OPTION("field.name.adjustment.mode", name_mode,
                  "How its members' names are made fit for Avro.", "none", "avro", "avro_unicode"),
    TEXT_OPTION("route.by.field", route_field, "aggregatetype",
                "The column that the topic is made from."),
    {.name = "route.topic.regex",
     .type = WEIR_STRING,
     .offset = FIELD(route_regex),
     .default_value = "(?<routedByValue>.*)",
     .check = option_check_regex,
     .doc = "That column's text is the topic as it is, unless all of it matches this."},
    TEXT_OPTION("route.topic.replacement", route_replacement, "outbox.event.${routedByValue}",
                "The topic if it does match."),
    FLAG_OPTION("route.tombstone.on.empty.payload", makes_tombstones, "false",
                "Whether a null or blank payload makes a tombstone."),
    TEXT_OPTION("tracing.span.context.field", unused_text, "tracingspancontext", NO_TRACING),
    TEXT_OPTION("tracing.operation.name", unused_text, "debezium-read", NO_TRACING),
    FLAG_OPTION("tracing.with.context.field.only", unused_flag, "false", NO_TRACING),
    {.name = "table.field.event.payload.id",
     .type = WEIR_REFUSED,
     .doc = "Use table.field.event.key."},
    {0},
};

static bool parse_extra(struct arena *arena, const char *item, struct extra_field *out,
                        struct weir_error *err)
{
    static const char *const names[PLACEMENT_COUNT] = {"header", "envelope", "partition"};
    char *rest = arena_string(arena, item);
    const char *parts[3] = {"", "", ""};

    for (size_t i = 0; rest && i < 3; i++) {
        parts[i] = arena_text(arena, text_trim(slice_of(strsep(&rest, ":"))));
    }
    *out = (struct extra_field){parts[0], parts[2][0] ? parts[2] : parts[0], PLACE_IN_HEADER};
    while (out->placement < PLACEMENT_COUNT && strcasecmp(parts[1], names[out->placement]) != 0) {
        out->placement++;
    }
    return (!rest && parts[0][0] && out->placement < PLACEMENT_COUNT) ||
           FAIL_AS(err, CONFIG_EXCEPTION,
                   "Invalid value %s for configuration table.fields.additional.placement: Write "
                   "column:header, column:envelope or column:partition, and then perhaps :alias",
                   item);
}

static void close_outbox(void *transform)
{
    struct outbox *outbox = transform;

    pattern_free(outbox->pattern);
    json_reader_free(&outbox->json.reader);
    arena_free(&outbox->arena);
    free(outbox);
}

static void *open_outbox(const void *config, struct weir_error *err)
{
    const struct outbox_config *wanted = config;
    struct outbox *outbox = memory_alloc(1, sizeof *outbox);

    outbox->config = wanted;
    outbox->json.keeps_nulls = strcmp(wanted->on_null, "ignore") != 0;
    outbox->json.keeps_empty_arrays = strcmp(wanted->on_empty_array, "ignore") != 0;
    outbox->json.name_mode = wanted->name_mode;
    outbox->pattern = option_open_regex(wanted->route_regex, err);
    outbox->extras =
        arena_alloc(&outbox->arena, wanted->placements.count + 1, sizeof *outbox->extras);

    bool is_valid = outbox->pattern != NULL;

    for (size_t i = 0; is_valid && i < wanted->placements.count; i++) {
        is_valid =
            parse_extra(&outbox->arena, wanted->placements.items[i], &outbox->extras[i], err);
        outbox->has_envelope |= outbox->extras[i].placement == PLACE_IN_ENVELOPE;
    }
    if (!is_valid) {
        close_outbox(outbox);
        return NULL;
    }
    return outbox;
}

static bool has_column(const struct weir_datum *row, const char *name)
{
    return schema_find_field(row->structure.schema, slice_of(name)) != NO_FIELD;
}

static bool require_column(const struct weir_datum *row, const char *role, const char *name,
                           struct weir_error *err)
{
    return has_column(row, name) ||
           FAIL_AS(err, CONNECT_EXCEPTION, "Unable to find %s %s in event", role, name);
}

static bool stamp_from_column(const char *name, const struct weir_datum *row,
                              const struct operand *operand)
{
    static const char *const units[] = {"io.debezium.time.Timestamp",
                                        "io.debezium.time.MicroTimestamp",
                                        "io.debezium.time.NanoTimestamp"};
    struct weir_header column;
    struct weir_datum time;

    if (!require_column(row, "timestamp field", name, operand->err) ||
        !envelope_get(row, name, true, &column, operand->err) ||
        !envelope_get_typed(row, name, WEIR_DATUM_INT64, &time, operand->err)) {
        return false;
    }
    if (datum_is_null(&time)) {
        return true;
    }
    for (size_t i = 0; column.schema->name && i < 3; i++, time.integer /= 1000) {
        if (strcmp(column.schema->name, units[i]) == 0) {
            operand->record->timestamp_ms = time.integer;
            return true;
        }
    }
    return FAIL_AS(operand->err, CONNECT_EXCEPTION, "Unsupported field type %s for event timestamp",
                   column.schema->name ? column.schema->name : "INT64");
}

static bool stamp(const struct outbox *outbox, const struct weir_datum *row,
                  const struct operand *operand)
{
    const char *column = outbox->config->timestamp_field;
    struct weir_datum time;

    if (!envelope_get_typed(operand->datum, "ts_ms", WEIR_DATUM_INT64, &time, operand->err)) {
        return false;
    }
    operand->record->timestamp_ms = datum_is_null(&time) ? WEIR_NONE : time.integer;
    return !column || stamp_from_column(column, row, operand);
}

static bool is_skipped(const struct outbox *outbox, const struct extra_field *extra,
                       const struct weir_datum *row)
{
    const struct outbox_config *config = outbox->config;

    return (!config->fails_on_missing || strcmp(config->on_missing, "ignore") == 0) &&
           !has_column(row, extra->column);
}

static bool add_header(const struct weir_datum *row, const char *column, const char *name,
                       const struct operand *operand)
{
    struct weir_header *header = record_add_headers(operand->record, 1, operand->workspace);
    bool is_found = envelope_get(row, column, true, header, operand->err);

    header->name = name;
    return is_found;
}

static bool place_extras(const struct outbox *outbox, const struct weir_datum *row,
                         const struct operand *operand)
{
    operand->record->partition =
        operand->record->offset == WEIR_NONE ? WEIR_NONE : operand->record->partition;
    for (const struct extra_field *extra = outbox->extras; extra->column; extra++) {
        struct weir_datum partition;

        if (extra->placement == PLACE_IN_ENVELOPE || is_skipped(outbox, extra, row)) {
            continue;
        }
        if (extra->placement == PLACE_IN_HEADER) {
            if (!add_header(row, extra->column, extra->alias, operand)) {
                return false;
            }
        } else if (envelope_get_typed(row, extra->column, WEIR_DATUM_INT32, &partition,
                                      operand->err)) {
            operand->record->partition =
                datum_is_null(&partition) ? WEIR_NONE : (int32_t)partition.integer;
        } else {
            return false;
        }
    }
    return true;
}

/* The row's schema's name, with the route before its last part. */
static const char *name_envelope(const char *row_name, struct slice route, struct arena *arena)
{
    if (!row_name) {
        return arena_text(arena, route);
    }
    const char *dot = strrchr(row_name, '.');
    int kept = dot ? (int)(dot + 1 - row_name) : 0;

    return arena_printf(arena, "%.*s%.*s.%s", kept, row_name, SLICE_ARGUMENTS(route),
                        row_name + kept);
}

/* Replaces the payload with a struct of it and the columns that are placed in the envelope. */
static bool wrap(const struct outbox *outbox, const struct weir_datum *row, struct slice route,
                 struct weir_header *payload, const struct operand *operand)
{
    const struct outbox_config *config = outbox->config;
    struct weir_datum *values =
        operand_allocate(operand, config->placements.count + 1, sizeof *values);
    struct reshape_draft draft = {.schema.type = WEIR_DATUM_STRUCT, .operand = operand};
    struct weir_datum version = DATUM_NULL;

    if (config->version_field &&
        !envelope_get_typed(row, config->version_field, WEIR_DATUM_INT32, &version, operand->err)) {
        return false;
    }
    draft.schema.name =
        name_envelope(row->structure.schema->name, route, workspace_arena(operand->workspace));
    draft.schema.has_version = !datum_is_null(&version);
    draft.schema.version = (int32_t)version.integer;
    values[0] = payload->value;
    reshape_add(&draft, "payload", payload->schema, (struct reshape_step){0});
    for (const struct extra_field *extra = outbox->extras; extra->column; extra++) {
        struct weir_header column;

        if (extra->placement != PLACE_IN_ENVELOPE || is_skipped(outbox, extra, row)) {
            continue;
        }
        if (!require_column(row, "field", extra->column, operand->err) ||
            !envelope_get(row, extra->column, true, &column, operand->err)) {
            return false;
        }
        values[draft.schema.field_count] = column.value;
        reshape_add(&draft, extra->alias, column.schema, (struct reshape_step){0});
    }
    payload->schema = schema_build(operand->workspace, &draft.schema, operand->err);
    payload->value = datum_struct(payload->schema, values);
    return payload->schema != NULL;
}

static bool is_empty(const struct weir_datum *payload)
{
    return datum_is_null(payload) ||
           (payload->type == WEIR_DATUM_STRING && !text_trim(datum_slice(payload)).length);
}

static bool make_value(struct outbox *outbox, const struct weir_datum *row, struct slice route,
                       const struct operand *operand)
{
    const struct outbox_config *config = outbox->config;
    struct weir_header payload;

    if (!envelope_get(row, config->payload_field, true, &payload, operand->err)) {
        return false;
    }
    bool is_tombstone = config->makes_tombstones && is_empty(&payload.value);

    if (config->expands_json && !is_empty(&payload.value) &&
        (payload.value.type != WEIR_DATUM_STRING ||
         !json_payload_expand(&outbox->json, &payload, operand->workspace))) {
        logger_write(LOGGER_WARNING,
                     "an outbox row's \"%s\" is sent as it is: it is no JSON object, or an array "
                     "in it mixes types",
                     config->payload_field);
    }
    if (outbox->has_envelope && !wrap(outbox, row, route, &payload, operand)) {
        return false;
    }
    *operand->schema = is_tombstone ? NULL : payload.schema;
    *operand->datum = is_tombstone ? DATUM_NULL : payload.value;
    return true;
}

static bool make_message(struct outbox *outbox, const struct operand *operand)
{
    const struct outbox_config *config = outbox->config;
    struct weir_record *record = operand->record;
    struct weir_error *err = operand->err;
    struct weir_header after;
    struct weir_header key;
    struct weir_datum route;

    if (!envelope_get(operand->datum, "after", true, &after, err)) {
        return false;
    }
    const struct weir_datum *row = &after.value;

    if (row->type != WEIR_DATUM_STRUCT) {
        return operand_refuse(row, WEIR_DATUM_STRUCT, "Read Outbox Event", err);
    }
    if (!require_column(row, "payload field", config->payload_field, err) ||
        !stamp(outbox, row, operand) || !add_header(row, config->id_field, "id", operand) ||
        !envelope_get_topic(row, config->route_field, &route, err) ||
        !make_value(outbox, row, datum_slice(&route), operand) ||
        !place_extras(outbox, row, operand) ||
        !envelope_get(row, config->key_field, true, &key, err)) {
        return false;
    }
    if (datum_is_null(&route)) {
        return FAIL_AS(err, NULL_POINTER_EXCEPTION, "Field '%s' is null, so there is no topic",
                       config->route_field);
    }
    record->key_schema = key.schema;
    record->key = key.value;
    record->topic = envelope_route(outbox->pattern, config->route_replacement, datum_slice(&route),
                                   operand->workspace, NULL, err);
    return record->topic != NULL;
}

static enum weir_verdict refuse_update(const struct outbox *outbox, struct weir_error *err)
{
    const char *behavior = outbox->config->on_update;

    if (strcmp(behavior, "fatal") == 0) {
        failure_set(err, "java.lang.IllegalStateException", "A row of the outbox was updated");
        return WEIR_FAIL;
    }
    logger_write(strcmp(behavior, "warn") == 0 ? LOGGER_WARNING : LOGGER_ERROR,
                 "a row of the outbox was updated, and that is not sent");
    return WEIR_DROP;
}

static enum weir_verdict apply(void *transform, struct weir_record *record,
                               struct weir_workspace *workspace, struct weir_error *err)
{
    struct operand operand = {&record->value_schema, &record->value, record, workspace, err};
    struct weir_datum operation;

    if (datum_is_null(&record->value)) {
        return WEIR_DROP;
    }
    if (!envelope_is_in(record)) {
        return WEIR_KEEP;
    }
    if (!envelope_get_typed(&record->value, "op", WEIR_DATUM_STRING, &operation, err)) {
        return WEIR_FAIL;
    }
    if (slice_equal(datum_slice(&operation), slice_of("d"))) {
        return WEIR_DROP;
    }
    if (slice_equal(datum_slice(&operation), slice_of("u"))) {
        return refuse_update(transform, err);
    }
    return make_message(transform, &operand) ? WEIR_KEEP : WEIR_FAIL;
}

const struct weir_transform outbox_event_router = {
    .about = DEBEZIUM_TRANSFORM_CLASS("outbox.EventRouter", options, sizeof(struct outbox_config)),
    .open = open_outbox,
    .apply = apply,
    .close = close_outbox,
};
