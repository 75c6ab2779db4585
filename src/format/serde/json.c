/* JSON: an object with a member for each column, or one column's value alone. */
#include <stdlib.h>

#include "format/serde/format.h"
#include "format/serde/json_values.h"

struct json_state {
    struct arena arena;
    struct json_shape row;
    struct slice *prefixes; /* What goes before each column's value. */
    struct json_reader reader;
    struct arena scratch;
};

static void open_json(struct serde *serde)
{
    const struct serde_spec *spec = serde->spec;
    struct json_state *state = memory_alloc(1, sizeof *state);
    struct buffer prefix = {0};

    json_shape_make(json_row_type(spec->columns, spec->column_count, &state->arena), &state->arena,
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
