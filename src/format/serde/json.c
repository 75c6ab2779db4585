/*
 * JSON: an object with a member for each column, or one column's value alone.
 * JSON_SR: the same after a schema's id. Reading needs only the columns, and so no registry.
 */
#include <stdlib.h>

#include "base/json.h"
#include "format/serde/format.h"
#include "format/serde/json_schema.h"
#include "format/serde/json_values.h"
#include "format/serde/registered.h"

struct json_state {
    struct arena arena;
    struct json_shape row;
    struct slice *prefixes; /* What goes before each column's value. */
    struct json_reader reader;
    struct arena scratch;
    int32_t schema_id; /* To write with. */
};

static void open_json(struct serde *serde)
{
    const struct serde_spec *spec = serde->spec;
    struct json_state *state = memory_alloc(1, sizeof *state);
    struct buffer prefix = {0};

    json_shape_make(json_row_type(spec->columns, spec->column_count, &state->arena),
                    spec->format == SERDE_JSON ? JSON_FOR_RECORDS : JSON_WITH_SCHEMA, &state->arena,
                    &state->row);
    state->prefixes = arena_alloc(&state->arena, spec->column_count, sizeof *state->prefixes);
    for (size_t i = 0; i < spec->column_count; i++) {
        buffer_set(&prefix, slice_of(i ? "," : ""));
        json_from_text(slice_of(spec->columns[i].name), &prefix);
        buffer_append_byte(&prefix, ':');
        state->prefixes[i] = arena_copy(&state->arena, buffer_slice(&prefix));
    }
    buffer_free(&prefix);
    serde->state = state;
}

static void close_json(struct serde *serde)
{
    struct json_state *state = serde->state;

    json_reader_free(&state->reader);
    arena_free(&state->scratch);
    arena_free(&state->arena);
    free(state);
}

static bool is_alone(const struct serde_spec *spec)
{
    return spec->is_unwrapped && spec->column_count == 1;
}

static bool read_json(struct serde *serde, struct slice bytes, struct arena *arena,
                      struct value *values, bool *is_null, struct error *err)
{
    struct json_state *state = serde->state;
    const struct json_node *root = json_read(&state->reader, bytes, arena, err);

    if (!root) {
        return false;
    }
    if (root->kind == JSON_KIND_NULL && !root->text.length) {
        error_set(err, ERROR_DATA, "invalid JSON: the text is blank");
        return false;
    }
    if (is_alone(serde->spec)) {
        return json_to_value(&state->row.parts[0], root, arena, values, err);
    }
    *is_null = root->kind == JSON_KIND_NULL;
    return *is_null || json_to_fields(&state->row, root, arena, values, err);
}

static bool write_json(struct serde *serde, const struct value *values, struct buffer *out,
                       struct error *err)
{
    const struct serde_spec *spec = serde->spec;
    struct json_state *state = serde->state;

    (void)err;
    if (state->scratch.size) {
        arena_reset(&state->scratch);
    }
    if (is_alone(spec)) {
        json_from_value(spec->columns[0].type, values, JSON_FOR_RECORDS, &state->scratch, out);
        return true;
    }
    buffer_append_byte(out, '{');
    for (size_t i = 0; i < spec->column_count; i++) {
        buffer_append_slice(out, state->prefixes[i]);
        json_from_value(spec->columns[i].type, &values[i], JSON_FOR_RECORDS, &state->scratch, out);
    }
    buffer_append_byte(out, '}');
    return true;
}

const struct format json_format = {
    .name = "JSON",
    .can_wrap = true,
    .can_unwrap = true,
    .check = format_check_map_keys,
    .open = open_json,
    .close = close_json,
    .read = read_json,
    .write = write_json,
};

static bool infer_with_schema(struct serde_spec *spec, const struct registry_settings *settings,
                              struct arena *arena, struct error *err)
{
    struct registry *registry = registry_open(settings);
    struct registry_schema found;
    json_t *document = registered_fetch(registry, spec, "JSON", &found, err)
                           ? json_parse_object_with(found.texts[found.text_count - 1], 0, err)
                           : NULL;
    const struct type *type =
        document ? json_schema_type(document, spec->schema_id != 0, arena, err) : NULL;

    json_decref(document);
    registry_close(registry);
    return type && registered_set_columns(spec, type, arena, err);
}

static bool read_with_schema(struct serde *serde, struct slice bytes, struct arena *arena,
                             struct value *values, bool *is_null, struct error *err)
{
    int32_t id;

    return registered_take_id(&bytes, &id, err) &&
           read_json(serde, bytes, arena, values, is_null, err);
}

static bool register_own_schema(struct serde *serde, struct registry *registry, struct error *err)
{
    const struct serde_spec *spec = serde->spec;
    struct json_state *state = serde->state;
    json_t *schema =
        json_schema_of(is_alone(spec) ? spec->columns[0].type : state->row.type, spec->schema_name);
    struct buffer text = {0};

    json_append(schema, &text);
    bool is_registered =
        registered_add(registry, spec, "JSON", buffer_slice(&text), &state->schema_id, err);

    buffer_free(&text);
    json_decref(schema);
    return is_registered;
}

static bool prepare_with_schema(struct serde *serde, struct error *err)
{
    struct json_state *state = serde->state;
    struct registry_schema found;

    if (state->schema_id) {
        return true;
    }
    struct registry *registry = registry_open(serde->registry);
    bool is_ready = serde->spec->schema_id
                        ? registered_fetch(registry, serde->spec, "JSON", &found, err)
                        : register_own_schema(serde, registry, err);

    if (is_ready && serde->spec->schema_id) {
        state->schema_id = serde->spec->schema_id;
    }
    registry_close(registry);
    return is_ready;
}

static bool write_with_schema(struct serde *serde, const struct value *values, struct buffer *out,
                              struct error *err)
{
    const struct json_state *state = serde->state;

    buffer_append_big_endian(out, (uint32_t)state->schema_id, REGISTERED_HEAD_BYTES);
    return write_json(serde, values, out, err);
}

const struct format json_sr_format = {
    .name = "JSON_SR",
    .can_wrap = true,
    .can_unwrap = true,
    .check = format_check_map_keys,
    .infer = infer_with_schema,
    .open = open_json,
    .close = close_json,
    .read = read_with_schema,
    .prepare_writing = prepare_with_schema,
    .write = write_with_schema,
};
