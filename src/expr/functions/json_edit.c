/* Building and changing json and jsonb. Each writes plain JSON, which json_finish puts in order. */
#include "base/text.h"
#include "data/container.h"
#include "data/json_parts.h"
#include "data/json_text.h"
#include "expr/functions/family.h"
#include "format/json_writer.h"

enum edit {
    EDIT_DELETE,
    EDIT_REPLACE,
    EDIT_SET,
    EDIT_INSERT_BEFORE,
    EDIT_INSERT_AFTER
};

bool json_finish(const struct type *type, struct slice text, struct arena *arena, struct value *out,
                 struct error *err)
{
    if (text.length > VALUE_MAX_LENGTH) {
        error_set(err, ERROR_DATA, "a computed value is longer than 1 GB");
        return false;
    }
    if (type->id == TYPE_JSONB) {
        return json_text_parse(type, text, arena, out, err);
    }
    *out = value_bytes(arena_copy(arena, text));
    return true;
}

bool json_require_shallow(const struct call *call, size_t argument)
{
    if (part_is_too_deep(call_slice(call, argument))) {
        error_set(call->err, ERROR_DATA, "JSON is nested more than %d levels deep",
                  JSON_TEXT_MAX_DEPTH);
        return false;
    }
    return true;
}

bool json_append_key(const struct type *type, const struct value *key, struct arena *arena,
                     struct buffer *out, struct error *err)
{
    size_t start = out->length;

    if (type_is_container(type) || type_is_json(type)) {
        error_set(err, ERROR_DATA, "key value must be scalar, not array, composite, or json");
        return false;
    }
    json_write_value(type, key, out);
    if (out->data[start] != '"') {
        struct slice bare = arena_copy(arena, slice_from(buffer_slice(out), start));

        out->length = start;
        json_text_quote(bare, out);
    }
    return true;
}

static bool finish(const struct call *call, const struct buffer *text, struct value *out)
{
    return json_finish(call->expr->type, buffer_slice(text), call->arena, out, call->err);
}

static bool to_json(const struct call *call, struct value *out)
{
    struct buffer *text = workbench_text();

    json_write_value(call_type(call, 0), &call->arguments[0], text);
    return finish(call, text, out);
}

static bool build_array(const struct call *call, struct value *out)
{
    struct buffer *text = workbench_text();

    buffer_append_byte(text, '[');
    for (size_t i = 0; i < call_count(call); i++) {
        buffer_append_text(text, i ? ", " : "");
        json_write_value(call_type(call, i), &call->arguments[i], text);
    }
    buffer_append_byte(text, ']');
    return finish(call, text, out);
}

static bool build_object(const struct call *call, struct value *out)
{
    struct buffer *text = workbench_text();

    buffer_append_byte(text, '{');
    for (size_t i = 0; i + 1 < call_count(call); i += 2) {
        if (value_is_null(&call->arguments[i])) {
            error_set(call->err, ERROR_DATA, "argument %zu%s", i + 1,
                      call->expr->type->id == TYPE_JSON ? " cannot be null"
                                                        : ": key must not be null");
            return false;
        }
        buffer_append_text(text, i ? ", " : "");
        if (!json_append_key(call_type(call, i), &call->arguments[i], call->arena, text,
                             call->err)) {
            return false;
        }
        buffer_append_text(text, " : ");
        json_write_value(call_type(call, i + 1), &call->arguments[i + 1], text);
    }
    buffer_append_byte(text, '}');
    return finish(call, text, out);
}

/* Starts an element, or a member if there is a key. */
static void start_item(struct slice key, struct buffer *out)
{
    char last = out->data[out->length - 1];

    buffer_append(out, ",", last != '[' && last != '{');
    buffer_append_slice(out, key);
    buffer_append(out, ":", key.length > 0);
}

static void append_item(struct slice key, struct slice value, struct buffer *out)
{
    start_item(key, out);
    buffer_append_slice(out, value);
}

static bool concatenate(const struct call *call, struct value *out)
{
    struct slice sides[] = {part_of(&call->arguments[0]), part_of(&call->arguments[1])};
    bool merges = part_kind_of(sides[0]) == PART_OBJECT && part_kind_of(sides[1]) == PART_OBJECT;
    struct buffer *text = workbench_text();

    buffer_append_byte(text, merges ? '{' : '[');
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        bool is_spread = merges || part_kind_of(sides[i]) == PART_ARRAY;
        struct slice items = is_spread ? part_open(sides[i]).rest : sides[i];

        if (items.length) {
            append_item((struct slice){0}, items, text);
        }
    }
    buffer_append_byte(text, merges ? '}' : ']');
    return finish(call, text, out);
}

/* Whether the second argument, a text or an array of them, names the string. */
static bool is_named(const struct call *call, struct slice part)
{
    struct slice text = part_text(part, call->arena);
    struct array_reader names;
    struct value name;

    if (part_kind_of(part) != PART_STRING) {
        return false;
    }
    if (call_type(call, 1)->id != TYPE_ARRAY) {
        return slice_equal(text, call_slice(call, 1));
    }
    array_open(&call->arguments[1], &names);
    while (array_next(&names, &name)) {
        if (!value_is_null(&name) && slice_equal(text, value_slice(&name))) {
            return true;
        }
    }
    return false;
}

static bool delete_items(const struct call *call, struct value *out)
{
    struct slice whole = part_of(&call->arguments[0]);
    struct part_reader reader = part_open(whole);
    bool is_by_index = type_is_integer(call_type(call, 1));
    int64_t index = call_integer(call, 1);
    struct buffer *text = workbench_text();

    if (part_is_scalar(whole)) {
        return call_fail(call, "cannot delete from scalar");
    }
    if (is_by_index && reader.is_object) {
        return call_fail(call, "cannot delete from object using integer index");
    }
    index += is_by_index && index < 0 ? part_count(whole) : 0;
    buffer_append_byte(text, (uint8_t)whole.data[0]);
    for (int64_t i = 0; part_next(&reader); i++) {
        if (is_by_index ? i != index
                        : !is_named(call, reader.is_object ? reader.key : reader.value)) {
            append_item(reader.key, reader.value, text);
        }
    }
    buffer_append_byte(text, (uint8_t)whole.data[whole.length - 1]);
    return finish(call, text, out);
}

struct path_edit {
    const struct call *call;
    enum edit edit;
    struct value_list path;
    struct slice value;
    struct buffer *out;
};

static bool edit_part(const struct path_edit *edit, struct slice part, size_t level);

/* Writes what becomes of the item that the path names at this level. */
static bool edit_item(const struct path_edit *edit, const struct part_reader *item, size_t level)
{
    if (level + 1 < edit->path.count) {
        start_item(item->key, edit->out);
        return edit_part(edit, item->value, level + 1);
    }
    if (item->is_object && edit->edit >= EDIT_INSERT_BEFORE) {
        return call_fail(edit->call, "cannot replace existing key");
    }
    if (edit->edit == EDIT_INSERT_AFTER) {
        append_item(item->key, item->value, edit->out);
    }
    if (edit->edit != EDIT_DELETE) {
        append_item(item->key, edit->value, edit->out);
    }
    if (edit->edit == EDIT_INSERT_BEFORE) {
        append_item(item->key, item->value, edit->out);
    }
    return true;
}

static bool edit_items(const struct path_edit *edit, struct slice part, size_t level, int64_t index)
{
    struct slice name = value_slice(&edit->path.items[level]);
    struct part_reader reader = part_open(part);
    bool adds = edit->edit >= EDIT_SET && level + 1 == edit->path.count;

    if (adds && index < 0) {
        append_item(reader.key, edit->value, edit->out);
        adds = false;
    }
    for (int64_t i = 0; part_next(&reader); i++) {
        if (reader.is_object ? !slice_equal(part_text(reader.key, edit->call->arena), name)
                             : i != index) {
            append_item(reader.key, reader.value, edit->out);
        } else if (edit_item(edit, &reader, level)) {
            adds = false;
        } else {
            return false;
        }
    }
    if (adds) {
        start_item((struct slice){0}, edit->out);
        if (reader.is_object) {
            json_text_quote(name, edit->out);
            buffer_append_byte(edit->out, ':');
        }
        buffer_append_slice(edit->out, edit->value);
    }
    return true;
}

static bool edit_part(const struct path_edit *edit, struct slice part, size_t level)
{
    const struct value *step = &edit->path.items[level];
    int64_t index = 0;

    if (value_is_null(step)) {
        error_set(edit->call->err, ERROR_DATA, "path element at position %zu is null", level + 1);
        return false;
    }
    if (part_is_scalar(part)) {
        buffer_append_slice(edit->out, part);
        return true;
    }
    if (part_kind_of(part) == PART_ARRAY &&
        (!text_to_integer(value_slice(step), &index) || index != (int32_t)index)) {
        error_set(edit->call->err, ERROR_DATA,
                  "path element at position %zu is not an integer: \"%.*s\"", level + 1,
                  SLICE_ARGUMENTS(value_slice(step)));
        return false;
    }
    buffer_append_byte(edit->out, (uint8_t)part.data[0]);
    if (!edit_items(edit, part, level, index < 0 ? index + part_count(part) : index)) {
        return false;
    }
    buffer_append_byte(edit->out, (uint8_t)part.data[part.length - 1]);
    return true;
}

static bool edit_path(const struct call *call, struct value *out)
{
    struct slice whole = part_of(&call->arguments[0]);
    struct path_edit edit = {
        .call = call,
        .edit = (enum edit)call_variant(call),
        .path = container_open(call_type(call, 1), &call->arguments[1], call->arena),
        .value = call_count(call) > 2 ? call_slice(call, 2) : (struct slice){0},
        .out = workbench_text()};

    if (call_count(call) > 3 && edit.edit == EDIT_SET) {
        edit.edit = call_integer(call, 3) ? EDIT_SET : EDIT_REPLACE;
    } else if (call_count(call) > 3) {
        edit.edit = call_integer(call, 3) ? EDIT_INSERT_AFTER : EDIT_INSERT_BEFORE;
    }
    if (part_is_scalar(whole)) {
        return call_fail(call, edit.edit == EDIT_DELETE ? "cannot delete path in scalar"
                                                        : "cannot set path in scalar");
    }
    if (edit.path.count == 0 || (edit.edit < EDIT_SET && !part_open(whole).rest.length)) {
        *out = call->arguments[0];
        return true;
    }
    return json_require_shallow(call, 0) && edit_part(&edit, whole, 0) &&
           finish(call, edit.out, out);
}

static void append_without_nulls(struct slice part, struct arena *arena, struct buffer *out)
{
    if (part_kind_of(part) == PART_STRING) {
        json_text_quote(part_text(part, arena), out);
        return;
    }
    if (part_is_scalar(part)) {
        buffer_append_slice(out, part);
        return;
    }
    buffer_append_byte(out, (uint8_t)part.data[0]);
    for (struct part_reader reader = part_open(part); part_next(&reader);) {
        if (reader.is_object && part_kind_of(reader.value) == PART_NULL) {
            continue;
        }
        start_item((struct slice){0}, out);
        if (reader.is_object) {
            json_text_quote(part_text(reader.key, arena), out);
            buffer_append_byte(out, ':');
        }
        append_without_nulls(reader.value, arena, out);
    }
    buffer_append_byte(out, (uint8_t)part.data[part.length - 1]);
}

static bool strip_nulls(const struct call *call, struct value *out)
{
    struct buffer *text = workbench_text();

    if (!json_require_shallow(call, 0)) {
        return false;
    }
    append_without_nulls(part_of(&call->arguments[0]), call->arena, text);
    return finish(call, text, out);
}

static void append_line(size_t depth, struct buffer *out)
{
    buffer_append_byte(out, '\n');
    for (size_t i = 0; i < depth; i++) {
        buffer_append_text(out, "    ");
    }
}

static void append_pretty(struct slice part, size_t depth, struct buffer *out)
{
    bool is_first = true;

    if (part_is_scalar(part)) {
        buffer_append_slice(out, part);
        return;
    }
    buffer_append_byte(out, (uint8_t)part.data[0]);
    for (struct part_reader reader = part_open(part);
         out->length <= VALUE_MAX_LENGTH && part_next(&reader); is_first = false) {
        buffer_append(out, ",", !is_first);
        append_line(depth + 1, out);
        buffer_append_slice(out, reader.key);
        buffer_append_text(out, reader.is_object ? ": " : "");
        append_pretty(reader.value, depth + 1, out);
    }
    append_line(depth, out);
    buffer_append_byte(out, (uint8_t)part.data[part.length - 1]);
}

static bool pretty(const struct call *call, struct value *out)
{
    struct buffer *text = workbench_text();

    if (!json_require_shallow(call, 0)) {
        return false;
    }
    append_pretty(part_of(&call->arguments[0]), 0, text);
    return call_return_copy(call, text, out);
}

const struct function function_to_json = {.name = "to_json", .eval = to_json};
const struct function function_json_array = {
    .name = "json_build_array", .eval = build_array, .accepts_null = true};
const struct function function_json_object = {
    .name = "json_build_object", .eval = build_object, .accepts_null = true};

#define AT_PATH(text, how, ...)                                                                    \
    ARRAY_FUNCTION(text, TYPE_JSONB, TYPE_TEXT, edit_path, how, TYPE_JSONB, __VA_ARGS__)

const struct function json_edit_functions[] = {
    FUNCTION("||", TYPE_JSONB, concatenate, 0, TYPE_JSONB, TYPE_JSONB),
    FUNCTION("-", TYPE_JSONB, delete_items, 0, TYPE_JSONB, TYPE_TEXT),
    FUNCTION("-", TYPE_JSONB, delete_items, 0, TYPE_JSONB, TYPE_INTEGER),
    ARRAY_FUNCTION("-", TYPE_JSONB, TYPE_TEXT, delete_items, 0, TYPE_JSONB, TYPE_ARRAY),
    AT_PATH("#-", EDIT_DELETE, TYPE_ARRAY),
    AT_PATH("jsonb_set", EDIT_SET, TYPE_ARRAY, TYPE_JSONB),
    AT_PATH("jsonb_set", EDIT_SET, TYPE_ARRAY, TYPE_JSONB, TYPE_BOOLEAN),
    AT_PATH("jsonb_insert", EDIT_INSERT_BEFORE, TYPE_ARRAY, TYPE_JSONB),
    AT_PATH("jsonb_insert", EDIT_INSERT_BEFORE, TYPE_ARRAY, TYPE_JSONB, TYPE_BOOLEAN),
    FUNCTION("json_strip_nulls", TYPE_JSON, strip_nulls, 0, TYPE_JSON),
    FUNCTION("jsonb_strip_nulls", TYPE_JSONB, strip_nulls, 0, TYPE_JSONB),
    FUNCTION("jsonb_pretty", TYPE_TEXT, pretty, 0, TYPE_JSONB),
    {0},
};
