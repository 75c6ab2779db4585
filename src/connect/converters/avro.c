/*
 * AvroConverter: a zero byte, a schema's id in a registry, and then the value in Avro's binary
 * form. What it works out for a topic and a schema is kept, so a record costs one look-up.
 */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "connect/converters/converters.h"
#include "format/avro/anything.h"
#include "format/avro/from_connect.h"
#include "format/avro/reader.h"
#include "format/avro/writer.h"
#include "format/record/decimal.h"
#include "format/record/workspace.h"
#include "format/registry/client.h"

#define STRATEGIES "io.confluent.kafka.serializers.subject."

enum {
    ID_BYTES = 4,
    HEAD_BYTES = 1 + ID_BYTES,
    REFUSAL_MS = 5000, /* For so long, a schema that was refused is not asked about again. */
};

struct avro_config {
    struct converter_config base;
    struct registry_settings registry;
    struct avro_mapping mapping;
    bool registers;
    bool uses_latest;
    int64_t schema_id;
    const char *strategies[2]; /* By role. */
    const char *unused;
};

struct plan {
    bool is_ready;
    int32_t id;
    bool is_bare;                     /* A value of type bytes has no length before it. */
    const struct avro_writer *writer; /* This and the reader are NULL for values with no schema. */
    const struct avro_reader *reader;
    struct weir_error *refusal;
    int64_t refused_until_ms;
};

struct avro_state {
    const struct avro_config *config;
    enum converter_role role;
    struct registry *registry;
    struct buffer key;
};

/* Options */

static const char *strategy_name(const char *class_name)
{
    bool is_full = slice_starts_with(slice_of(class_name), slice_of(STRATEGIES));

    return class_name + (is_full ? strlen(STRATEGIES) : 0);
}

static const char *check_strategy(const char *class_name)
{
    const char *name = strategy_name(class_name);

    return strcmp(name, "TopicNameStrategy") == 0 || strcmp(name, "RecordNameStrategy") == 0 ||
                   strcmp(name, "TopicRecordNameStrategy") == 0
               ? NULL
               : "It must be TopicNameStrategy, RecordNameStrategy or TopicRecordNameStrategy.";
}

#define FIELD(name) offsetof(struct avro_config, name)
#define FLAG(key, field, initial, text)                                                            \
    {                                                                                              \
        .name = (key), .type = WEIR_BOOLEAN, .offset = FIELD(field), .default_value = (initial),   \
        .doc = (text)                                                                              \
    }
#define STRATEGY(key, role)                                                                        \
    {                                                                                              \
        .name = (key), .offset = FIELD(strategies[role]),                                          \
        .default_value = STRATEGIES "TopicNameStrategy", .check = check_strategy,                  \
        .doc = "How a subject is named."                                                           \
    }
#define ONLY_FALSE(key)                                                                            \
    {                                                                                              \
        .name = (key), .type = WEIR_CHOICE, .offset = FIELD(unused), .default_value = "false",     \
        .choices = (const char *const[]){"false", NULL}, .doc = "It can only be false."            \
    }
#define REFUSED(key, text)                                                                         \
    {                                                                                              \
        .name = (key), .type = WEIR_REFUSED, .doc = (text)                                         \
    }

static const struct weir_option options[] = {
    CONVERTER_TYPE_OPTION,
    REGISTRY_OPTIONS,
    FLAG("auto.register.schemas", registers, "true", "Whether to register new schemas."),
    FLAG("use.latest.version", uses_latest, "false",
         "Without registering: whether to write by the subject's latest schema."),
    {.name = "use.schema.id",
     .type = WEIR_INT,
     .offset = FIELD(schema_id),
     .default_value = "-1",
     .min = -1,
     .max = INT32_MAX,
     .doc = "Without registering: the schema to write by."},
    STRATEGY("key.subject.name.strategy", CONVERTER_KEY),
    STRATEGY("value.subject.name.strategy", CONVERTER_VALUE),
    FLAG("connect.meta.data", mapping.keeps_metadata, "true",
         "Whether Avro's schemas carry what only Connect's have."),
    FLAG("enhanced.avro.schema.support", mapping.is_enhanced, "false",
         "Whether enums stay enums, and a union's fields have full names."),
    FLAG("scrub.invalid.names", mapping.scrubs_names, "false",
         "Whether to change names that Avro does not allow."),
    FLAG("ignore.default.for.nullables", mapping.keeps_optional_nulls, "false",
         "Whether a null stays one in an optional field that has a default."),
    ONLY_FALSE("generalized.sum.type.support"),
    ONLY_FALSE("allow.optional.map.keys"),
    ONLY_FALSE("flatten.singleton.unions"),
    ONLY_FALSE("discard.type.doc.default"),
    REFUSED("use.latest.with.metadata", "Name the schema with use.schema.id."),
    REFUSED("context.name.strategy", "Put the context in schema.registry.url."),
    REFUSED("rule.executors", "Weir runs no rules of data contracts."),
    {0},
};

static void *open_avro(const void *config, enum converter_role role, struct weir_error *err)
{
    if (role == CONVERTER_HEADER) {
        failure_set(err, CONFIG_EXCEPTION, "AvroConverter converts keys and values, not headers");
        return NULL;
    }
    struct avro_state *state = memory_alloc(1, sizeof *state);

    state->config = config;
    state->role = role;
    state->registry = registry_open(&state->config->registry);
    return state;
}

static void close_avro(void *converter)
{
    struct avro_state *state = converter;

    registry_close(state->registry);
    buffer_free(&state->key);
    free(state);
}

/* Plans */

/* What a plan is made from. `schema` is for writing. */
struct request {
    struct avro_state *state;
    const char *topic;
    const struct weir_schema *schema;
    struct weir_workspace *workspace;
    struct weir_error *err;
    const char *subject; /* NULL until it is known. */
};

static void add_context(struct request *request, const char *context)
{
    const char *message = arena_string(workspace_arena(request->workspace), request->err->message);

    snprintf(request->err->message, sizeof request->err->message, "%s: %s", context, message);
}

static bool parse_registered(const struct registry_schema *found, struct avro_schema *out,
                             struct weir_error *err)
{
    assert(found->text_count > 0);
    bool is_parsed = strcmp(found->format, "AVRO") == 0 ||
                     FAIL_AS(err, SERIALIZATION_EXCEPTION, "it is %s, and not Avro", found->format);

    for (size_t i = 0; is_parsed && i < found->text_count; i++) {
        is_parsed = avro_schema_parse(out, found->texts[i], err);
    }
    return is_parsed;
}

/* It leaves the subject NULL if that needs a record's name, and the type is no record. */
static void name_subject(struct request *request, const struct avro_type *type)
{
    const struct avro_state *state = request->state;
    const char *strategy = strategy_name(state->config->strategies[state->role]);
    struct arena *arena = workspace_arena(request->workspace);

    if (type->kind == AVRO_UNION && type->count == 2) {
        type = type->members[type->members[0].type->kind == AVRO_NULL].type;
    }
    if (strcmp(strategy, "TopicNameStrategy") == 0) {
        request->subject = arena_printf(arena, "%s-%s", request->topic,
                                        state->role == CONVERTER_KEY ? "key" : "value");
    } else if (type->kind == AVRO_RECORD) {
        request->subject = strategy[0] == 'R'
                               ? arena_string(arena, type->name)
                               : arena_printf(arena, "%s-%s", request->topic, type->name);
    }
}

static bool plan_writer(struct request *request, struct plan *plan, const struct avro_type *type,
                        bool may_drop)
{
    plan->is_bare = type->kind == AVRO_BYTES;
    if (!request->schema) {
        return avro_is_anything(type) || FAIL_DATA(request->err, "the value has no schema");
    }
    plan->writer = avro_writer_plan(request->schema, type, &request->state->config->mapping,
                                    may_drop, request->workspace, request->err);
    return plan->writer != NULL;
}

static bool plan_by_registered(struct request *request, struct plan *plan)
{
    const struct avro_state *state = request->state;
    int32_t id = (int32_t)state->config->schema_id;
    struct registry_schema found = {0};
    struct avro_schema schema = {0};
    bool is_planned = (id >= 0 ? registry_fetch(state->registry, id, &found, request->err)
                               : registry_fetch_latest(state->registry, request->subject, &found,
                                                       request->err)) &&
                      parse_registered(&found, &schema, request->err) &&
                      plan_writer(request, plan, schema.root, true);

    plan->id = found.id;
    avro_schema_free(&schema);
    return is_planned;
}

static bool plan_by_own(struct request *request, struct plan *plan, struct slice text,
                        const struct avro_type *type)
{
    const struct avro_config *config = request->state->config;

    name_subject(request, type);
    if (!request->subject) {
        return FAIL_AS(request->err, SERIALIZATION_EXCEPTION,
                       "the subject is named after a record, and the value is not a struct");
    }
    if (!config->registers && (config->uses_latest || config->schema_id >= 0)) {
        return plan_by_registered(request, plan);
    }
    return plan_writer(request, plan, type, false) &&
           registry_identify(request->state->registry, request->subject, "AVRO", text,
                             config->registers, &plan->id, request->err);
}

static bool plan_writing(struct request *request, struct plan *plan)
{
    struct buffer text = {0};
    struct avro_schema own = {0};

    buffer_append_text(&text, request->schema ? "" : avro_anything_schema);
    bool is_planned =
        (!request->schema || avro_from_connect(request->schema, &request->state->config->mapping,
                                               &text, request->err)) &&
        avro_schema_parse(&own, buffer_slice(&text), request->err) &&
        plan_by_own(request, plan, buffer_slice(&text), own.root);

    if (!is_planned && request->subject) {
        add_context(request, arena_printf(workspace_arena(request->workspace), "subject \"%s\"",
                                          request->subject));
    }
    avro_schema_free(&own);
    buffer_free(&text);
    return is_planned;
}

static bool plan_reader(struct request *request, struct plan *plan, const struct avro_type *type)
{
    const struct avro_state *state = request->state;
    int32_t version = 0;

    if (avro_is_anything(type)) {
        return true;
    }
    name_subject(request, type);
    if (request->subject && !json_object_get(type->node, "connect.version") &&
        !registry_find_version(state->registry, request->subject, plan->id, &version,
                               request->err)) {
        return false;
    }
    plan->is_bare = type->kind == AVRO_BYTES;
    plan->reader =
        avro_reader_plan(type, &state->config->mapping, version, request->workspace, request->err);
    return plan->reader != NULL;
}

static bool plan_reading(struct request *request, struct plan *plan)
{
    struct registry_schema found;
    struct avro_schema schema = {0};
    bool is_planned = registry_fetch(request->state->registry, plan->id, &found, request->err) &&
                      parse_registered(&found, &schema, request->err) &&
                      plan_reader(request, plan, schema.root);

    if (!is_planned) {
        add_context(request,
                    arena_printf(workspace_arena(request->workspace), "schema %d", plan->id));
    }
    avro_schema_free(&schema);
    return is_planned;
}

/* `what` is a schema's address, or an id with its lowest bit set. */
static struct plan *find_plan(const struct request *request, uint64_t what)
{
    struct weir_workspace *workspace = request->workspace;
    struct buffer *key = &request->state->key;

    buffer_set(key, (struct slice){(const char *)&what, sizeof what});
    buffer_append_text(key, request->topic);
    void **slot = workspace->memo(workspace, request->state, key->data, key->length);

    *slot = *slot ? *slot : workspace->allocate_kept(workspace, 1, sizeof(struct plan));
    return *slot;
}

static bool make_ready(struct request *request, struct plan *plan,
                       bool (*make)(struct request *, struct plan *))
{
    struct weir_workspace *workspace = request->workspace;

    if (plan->refusal && clock_steady_ms() < plan->refused_until_ms) {
        *request->err = *plan->refusal;
        return false;
    }
    plan->is_ready = make(request, plan);
    if (plan->is_ready) {
        *request->err = (struct weir_error){0}; /* A URL that failed before one that answered. */
    } else if (!request->err->retriable) {
        plan->refusal = plan->refusal
                            ? plan->refusal
                            : workspace->allocate_kept(workspace, 1, sizeof *request->err);
        *plan->refusal = *request->err;
        plan->refused_until_ms = clock_steady_ms() + REFUSAL_MS;
    }
    return plan->is_ready;
}

/* Records */

static bool write_avro(void *converter, const char *topic, const struct typed_datum *value,
                       struct weir_workspace *workspace, struct buffer *out, bool *is_null,
                       struct weir_error *err)
{
    struct request request = {converter, topic, value->schema, workspace, err, NULL};

    if (datum_is_null(&value->datum)) {
        *is_null = true;
        return true;
    }
    struct plan *plan = find_plan(&request, (uintptr_t)value->schema);

    if (!plan->is_ready && !make_ready(&request, plan, plan_writing)) {
        return false;
    }
    size_t start = out->length;

    buffer_append_big_endian(out, (uint32_t)plan->id, HEAD_BYTES);
    if (!(plan->writer ? avro_write(plan->writer, &value->datum, out, err)
                       : avro_write_anything(&value->datum, out, err))) {
        out->length = start;
        return false;
    }
    if (plan->is_bare) {
        out->length = start + HEAD_BYTES;
        buffer_append_slice(out, datum_slice(&value->datum));
    }
    return true;
}

static bool read_avro(void *converter, const char *topic, struct slice bytes,
                      struct weir_workspace *workspace, struct typed_datum *out,
                      struct weir_error *err)
{
    struct request request = {converter, topic, NULL, workspace, err, NULL};
    struct decoder head = {.rest = bytes};

    *out = (struct typed_datum){0};
    if (!bytes.data) {
        return true;
    }
    uint64_t id = decode_big_endian(&head, HEAD_BYTES);

    if (head.failed || id > INT32_MAX) {
        failure_set(err, SERIALIZATION_EXCEPTION, "Unknown magic byte!");
        strcpy(err->cause, "The record does not begin with a zero byte and a schema's id.");
        strcpy(err->hint, "If the topic does not hold Avro, use the converter that wrote it.");
        return false;
    }
    struct plan *plan = find_plan(&request, id << 1 | 1);

    plan->id = (int32_t)id;
    if (!plan->is_ready && !make_ready(&request, plan, plan_reading)) {
        return false;
    }
    if (!plan->reader) {
        return avro_read_anything(head.rest, workspace, &out->datum, err);
    }
    const struct weir_schema *schema = plan->reader->schema;

    if (plan->is_bare) {
        out->datum = schema_logical(schema)
                         ? decimal_from_bytes(head.rest, kept_schema(schema)->scale)
                         : datum_bytes(head.rest);
    } else if (!avro_read(plan->reader, head.rest, workspace, &out->datum, err)) {
        return false;
    }
    out->schema = datum_is_null(&out->datum) ? NULL : schema;
    return true;
}

const struct converter avro_converter = {
    .about = {.name = "io.confluent.connect.avro.AvroConverter",
              .version = VERSION_TEXT,
              .options = options,
              .config_size = sizeof(struct avro_config)},
    .open = open_avro,
    .write = write_avro,
    .read = read_avro,
    .close = close_avro,
};
