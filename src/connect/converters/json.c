/*
 * JsonConverter: a value as JSON, alone or in an envelope with its schema.
 *
 * An envelope's schema is most of its bytes, and is the same from record to record. So the
 * *head* of an envelope, from its start to the end of its schema, is written once for each
 * schema, and is recognised by comparing bytes when it is read.
 */
#include <stdlib.h>
#include <strings.h>

#include "connect/converters/converters.h"
#include "format/record/datum_json.h"
#include "format/record/workspace.h"

enum {
    RECENT_HEADS = 8
};

struct json_config {
    struct converter_config base;
    bool has_schemas;
    int64_t cache_size;
    const char *decimal_format;
    bool nulls_take_defaults;
};

struct head {
    struct slice text;
    const struct weir_schema *schema;
};

/* It is kept in the workspace, as the heads are. */
struct read_heads {
    const struct head *recent[RECENT_HEADS]; /* The latest first. */
    int64_t count;                           /* Of all that have a memo. */
};

/* Each field's address also stands for one kind of memo. */
struct json_state {
    const struct json_config *config;
    bool decimals_are_numbers; /* From a schema to the head that is written. */
    struct json_reader reader; /* From a head that was read to its schema. */
};

static const char *check_decimal_format(const char *value)
{
    return strcasecmp(value, "BASE64") == 0 || strcasecmp(value, "NUMERIC") == 0
               ? NULL
               : "String must be one of (case insensitive): NUMERIC, BASE64";
}

#define FIELD(name) offsetof(struct json_config, name)

static const struct weir_option options[] = {
    CONVERTER_TYPE_OPTION,
    {.name = "schemas.enable",
     .type = WEIR_BOOLEAN,
     .offset = FIELD(has_schemas),
     .default_value = "true",
     .importance = WEIR_IMPORTANCE_HIGH,
     .group = "Schemas",
     .width = WEIR_WIDTH_MEDIUM,
     .display_name = "Enable Schemas",
     .doc = "Whether each value is wrapped in an object with its schema."},
    {.name = "schemas.cache.size",
     .type = WEIR_INT,
     .offset = FIELD(cache_size),
     .default_value = "1000",
     .min = INT32_MIN,
     .max = INT32_MAX,
     .importance = WEIR_IMPORTANCE_HIGH,
     .group = "Schemas",
     .width = WEIR_WIDTH_MEDIUM,
     .display_name = "Schema Cache Size",
     .doc = "How many schemas' texts are remembered, to save reading them again."},
    {.name = "decimal.format",
     .type = WEIR_STRING,
     .offset = FIELD(decimal_format),
     .default_value = "BASE64",
     .check = check_decimal_format,
     .importance = WEIR_IMPORTANCE_LOW,
     .group = "Serialization",
     .width = WEIR_WIDTH_MEDIUM,
     .display_name = "Decimal Format",
     .doc = "How decimals are written: BASE64 of the unscaled value, or NUMERIC. Both are read."},
    {.name = "replace.null.with.default",
     .type = WEIR_BOOLEAN,
     .offset = FIELD(nulls_take_defaults),
     .default_value = "true",
     .importance = WEIR_IMPORTANCE_LOW,
     .group = "Serialization",
     .width = WEIR_WIDTH_MEDIUM,
     .display_name = "Replace null with default",
     .doc = "Whether a null becomes its schema's default, if that has one."},
    {0},
};

static void *open_json(const void *config, enum converter_role role, struct weir_error *err)
{
    struct json_state *state = memory_alloc(1, sizeof *state);

    (void)role, (void)err;
    state->config = config;
    state->decimals_are_numbers = strcasecmp(state->config->decimal_format, "NUMERIC") == 0;
    return state;
}

static struct datum_json json_of(const struct json_state *state, struct weir_workspace *workspace,
                                 struct weir_error *err)
{
    return (struct datum_json){.workspace = workspace,
                               .nulls_take_defaults = state->config->nulls_take_defaults,
                               .decimals_are_numbers = state->decimals_are_numbers,
                               .err = err};
}

static struct head *keep_head(struct weir_workspace *workspace, struct slice text,
                              const struct weir_schema *schema)
{
    struct head *head = workspace->allocate_kept(workspace, 1, sizeof *head + text.length);

    *head = (struct head){{memcpy(head + 1, text.data, text.length), text.length}, schema};
    return head;
}

static bool write_head(struct json_state *state, const struct datum_json *json,
                       const struct weir_schema *schema, struct buffer *out)
{
    struct weir_workspace *workspace = json->workspace;
    void **slot = workspace->memo(workspace, &state->decimals_are_numbers, &schema, sizeof schema);
    size_t start = out->length;

    if (*slot) {
        buffer_append_slice(out, ((const struct head *)*slot)->text);
        return true;
    }
    buffer_append_text(out, "{\"schema\":");
    if (!datum_json_write_schema(json, schema, 1, out)) {
        return false;
    }
    *slot = keep_head(workspace, slice_from(buffer_slice(out), start), schema);
    return true;
}

static bool write_envelope(struct json_state *state, const struct datum_json *json,
                           const struct typed_datum *value, struct buffer *out)
{
    if (!write_head(state, json, value->schema, out)) {
        return false;
    }
    buffer_append_text(out, ",\"payload\":");
    if (!datum_json_write(json, value->schema, &value->datum, 1, out)) {
        return false;
    }
    buffer_append_byte(out, '}');
    return true;
}

static bool write_json(void *converter, const char *topic, const struct typed_datum *value,
                       struct weir_workspace *workspace, struct buffer *out, bool *is_null,
                       struct weir_error *err)
{
    struct json_state *state = converter;
    struct datum_json json = json_of(state, workspace, err);
    size_t start = out->length;

    (void)topic;
    if (!value->schema && datum_is_null(&value->datum)) {
        *is_null = true;
        return true;
    }
    bool is_written = state->config->has_schemas
                          ? write_envelope(state, &json, value, out)
                          : datum_json_write(&json, value->schema, &value->datum, 0, out);

    out->length = is_written ? out->length : start;
    return is_written;
}

static const struct json_node *parse(struct json_state *state, struct datum_json *json,
                                     struct slice bytes)
{
    struct error problem;
    const struct json_node *root =
        json_read(&state->reader, bytes, workspace_arena(json->workspace), &problem);

    if (!root) {
        failure_set(json->err, DATA_EXCEPTION,
                    "Converting byte[] to Kafka Connect data failed due to serialization error: %s",
                    problem.message);
    }
    return root;
}

static void put_first(struct read_heads *heads, const struct head *head, size_t old_place)
{
    memmove(heads->recent + 1, heads->recent, old_place * sizeof *heads->recent);
    heads->recent[0] = head;
}

/* The payload, if the envelope has a recent head and nothing unusual after it. */
static const struct json_node *parse_after_head(struct json_state *state, struct read_heads *heads,
                                                struct slice bytes, struct arena *arena)
{
    for (size_t i = 0; i < RECENT_HEADS && heads->recent[i]; i++) {
        if (!slice_starts_with(bytes, heads->recent[i]->text)) {
            continue;
        }
        struct slice rest = slice_from(bytes, heads->recent[i]->text.length);
        bool has_payload = json_read_token(&rest, slice_of(",")) &&
                           json_read_token(&rest, slice_of("\"payload\"")) &&
                           json_read_token(&rest, slice_of(":"));
        const struct json_node *payload =
            has_payload ? json_read_inner(&state->reader, &rest, 1, arena) : NULL;

        put_first(heads, heads->recent[i], i);
        return payload && json_read_token(&rest, slice_of("}")) ? payload : NULL;
    }
    return NULL;
}

static bool is_envelope(const struct json_node *root)
{
    const struct json_node *name = root + 1;

    if (!json_node_member(root, "schema") || !json_node_member(root, "payload")) {
        return false;
    }
    for (size_t i = 0; i < root->count; i++, name = json_node_next(name + 1)) {
        if (!slice_equal(name->text, slice_of("schema")) &&
            !slice_equal(name->text, slice_of("payload"))) {
            return false;
        }
    }
    return true;
}

static bool read_schema(struct json_state *state, struct datum_json *json, struct read_heads *heads,
                        const struct json_node *root, const struct weir_schema **out)
{
    struct weir_workspace *workspace = json->workspace;
    const struct json_node *node = json_node_member(root, "schema");

    if (heads->count >= state->config->cache_size || node->kind == JSON_KIND_STRING) {
        return datum_json_read_schema(json, node, out);
    }
    /* A schema that comes after the payload makes no head, but its text is still remembered. */
    bool is_first = node == root + 2;
    const char *start = is_first ? root->text.data : node->text.data;
    struct slice text = {start, (size_t)(node->text.data + node->text.length - start)};
    void **slot = workspace->memo(workspace, &state->reader, text.data, text.length);

    if (!*slot) {
        if (!datum_json_read_schema(json, node, out)) {
            return false;
        }
        *slot = keep_head(workspace, text, *out);
        heads->count++;
    }
    if (is_first && heads->recent[0] != *slot) {
        put_first(heads, *slot, RECENT_HEADS - 1);
    }
    *out = ((const struct head *)*slot)->schema;
    return true;
}

static const struct json_node *parse_envelope(struct json_state *state, struct datum_json *json,
                                              struct slice bytes, const struct weir_schema **schema)
{
    struct weir_workspace *workspace = json->workspace;
    void **slot = workspace->memo(workspace, state, NULL, 0);

    *slot = *slot ? *slot : workspace->allocate_kept(workspace, 1, sizeof(struct read_heads));
    struct read_heads *heads = *slot;
    const struct json_node *node =
        parse_after_head(state, heads, bytes, workspace_arena(workspace));

    if (node) {
        *schema = heads->recent[0]->schema;
        return node;
    }
    node = parse(state, json, bytes);
    if (node && !is_envelope(node)) {
        failure_set(json->err, DATA_EXCEPTION,
                    "JsonConverter with schemas.enable requires \"schema\" and \"payload\" fields "
                    "and may not contain additional fields. If you are trying to deserialize plain "
                    "JSON data, set schemas.enable=false in your converter configuration.");
        return NULL;
    }
    return node && read_schema(state, json, heads, node, schema) ? json_node_member(node, "payload")
                                                                 : NULL;
}

static bool read_json(void *converter, const char *topic, struct slice bytes,
                      struct weir_workspace *workspace, struct typed_datum *out,
                      struct weir_error *err)
{
    struct json_state *state = converter;
    struct datum_json json = json_of(state, workspace, err);

    (void)topic;
    json.allowance = datum_json_allowance(bytes.length);
    *out = (struct typed_datum){0};
    if (!bytes.data) {
        return true;
    }
    const struct json_node *payload = state->config->has_schemas
                                          ? parse_envelope(state, &json, bytes, &out->schema)
                                          : parse(state, &json, bytes);

    return payload && datum_json_read(&json, out->schema, payload, &out->datum);
}

static void close_json(void *converter)
{
    json_reader_free(&((struct json_state *)converter)->reader);
    free(converter);
}

const struct converter json_converter = {
    .about = {.name = "org.apache.kafka.connect.json.JsonConverter",
              .version = VERSION_TEXT,
              .options = options,
              .config_size = sizeof(struct json_config)},
    .open = open_json,
    .write = write_json,
    .read = read_json,
    .close = close_json,
};
