/* Functions of JSON that is held in strings. */
#include "base/text.h"
#include "data/scanner.h"
#include "expr/ksql/convert.h"
#include "expr/ksql/routine.h"
#include "expr/ksql/values.h"
#include "expr/workbench.h"
#include "format/record/java_real.h"
#include "format/serde/json_values.h"

/* The node lasts until the next call. It is NULL for a blank text, and for NULL. */
static bool parse(const struct call *call, struct slice text, struct error *err,
                  const struct json_node **out)
{
    *out = NULL;
    if (!text_trim(text).length) {
        return true;
    }
    *out = json_read(workbench_json_reader(), text, call->arena, err);
    return *out;
}

/* The same for the first argument, with NULL too for a node of another kind. */
static bool parse_as(const struct call *call, enum json_kind kind, const struct json_node **out)
{
    bool is_valid = parse(call, call_slice(call, 0), call->err, out);

    *out = *out && (*out)->kind == kind ? *out : NULL;
    return is_valid;
}

static struct value written(const struct call *call, const struct json_node *node)
{
    struct buffer *text = workbench_text();

    json_node_write(node, call->arena, text);
    return value_bytes(arena_copy(call->arena, buffer_slice(text)));
}

static struct value as_string(const struct call *call, const struct json_node *node)
{
    return node->kind == JSON_KIND_STRING ? value_bytes(node->text) : written(call, node);
}

static bool is_json(const struct call *call, struct value *out)
{
    const struct json_node *node;
    struct error ignored;

    *out = value_integer(parse(call, call_slice(call, 0), &ignored, &node) && node);
    return true;
}

static bool is_in_name(char character)
{
    return character != '.' && character != '[' && character != ']';
}

static bool is_not_quote(char character)
{
    return character != '"';
}

/* Consumes .name, [name] or ["name"]. */
static bool scan_step(struct slice *path, struct slice *out)
{
    if (scan_character(path, '.')) {
        *out = scan_while(path, is_in_name);
        return out->length;
    }
    if (!scan_character(path, '[')) {
        return false;
    }
    bool is_quoted = scan_character(path, '"');

    *out = scan_while(path, is_quoted ? is_not_quote : is_in_name);
    return (is_quoted ? scan_character(path, '"') : out->length) && scan_character(path, ']');
}

static const struct json_node *child_of(const struct json_node *node, struct slice name)
{
    const struct json_node *item = node + 1;
    const struct json_node *found = NULL;
    int64_t index;

    if (node->kind == JSON_KIND_ARRAY && text_to_integer(name, &index) && index >= 0 &&
        index < node->count) {
        for (found = item; index; index--) {
            found = json_node_next(found);
        }
    }
    for (uint32_t i = 0; node->kind == JSON_KIND_OBJECT && i < node->count; i++) {
        found = slice_equal(item->text, name) ? item + 1 : found;
        item = json_node_next(item + 1);
    }
    return found;
}

static bool extract(const struct call *call, struct value *out)
{
    struct slice path = call_slice(call, 1);
    const struct json_node *node;
    bool is_valid = scan_character(&path, '$');

    if (!parse(call, call_slice(call, 0), call->err, &node)) {
        return false;
    }
    for (struct slice name; is_valid && path.length;) {
        is_valid = scan_step(&path, &name);
        node = node && is_valid ? child_of(node, name) : NULL;
    }
    if (node) {
        *out = as_string(call, node);
    }
    return is_valid ||
           call_fail(call, "the JSON path is not of the form $.name[0][\"other name\"]");
}

static bool node_equals(const struct json_node *node, const struct type *type,
                        const struct value *value)
{
    int64_t integer;
    double real;

    if (value_is_null(value)) {
        return node->kind == JSON_KIND_NULL;
    }
    switch (node->kind) {
    case JSON_KIND_FALSE:
    case JSON_KIND_TRUE:
        return type->id == TYPE_BOOLEAN && value->integer == (node->kind == JSON_KIND_TRUE);
    case JSON_KIND_INTEGER:
        return type_is_integer(type) && text_to_integer(node->text, &integer) &&
               integer == value->integer;
    case JSON_KIND_FRACTION:
        return type->id == TYPE_DOUBLE && java_real_parse(node->text, false, &real) &&
               real == value->real;
    case JSON_KIND_STRING:
        return type->id == TYPE_TEXT && slice_equal(node->text, value_slice(value));
    default:
        return false;
    }
}

static bool array_contains(const struct call *call, struct value *out)
{
    const struct json_node *array;
    struct error ignored;

    if (call_is_null(call, 0)) {
        return true;
    }
    *out = value_integer(false);
    if (parse(call, call_slice(call, 0), &ignored, &array) && array &&
        array->kind == JSON_KIND_ARRAY) {
        for (const struct json_node *item = array + 1;
             item < json_node_next(array) && !out->integer; item = json_node_next(item)) {
            out->integer = node_equals(item, call_type(call, 1), &call->arguments[1]);
        }
    }
    return true;
}

static bool array_length(const struct call *call, struct value *out)
{
    const struct json_node *array;
    bool is_valid = parse_as(call, JSON_KIND_ARRAY, &array);

    *out = array ? value_integer(array->count) : *out;
    return is_valid;
}

static bool list_items(const struct call *call, struct value *out)
{
    const struct json_node *array;
    struct value_list items = {0};
    bool is_valid = parse_as(call, JSON_KIND_ARRAY, &array);

    if (!array) {
        return is_valid;
    }
    for (const struct json_node *item = array + 1; items.count < array->count;
         item = json_node_next(item)) {
        value_list_add(&items, written(call, item), call->arena);
    }
    return call_return_items(call, items, out);
}

/* The keys alone for an array, and with their values for a map. */
static bool list_members(const struct call *call, struct value *out)
{
    bool wants_map = call->expr->type->id == TYPE_MAP;
    const struct json_node *object;
    struct value_list items = {0};
    bool is_valid = parse_as(call, JSON_KIND_OBJECT, &object);
    size_t kept = 0;

    if (!object) {
        return is_valid;
    }
    for (const struct json_node *key = object + 1; key < json_node_next(object);
         key = json_node_next(key + 1)) {
        value_list_add(&items, value_bytes(key->text), call->arena);
        if (wants_map) {
            value_list_add(&items, as_string(call, key + 1), call->arena);
        }
    }
    if (wants_map) {
        return call_return_map(call, items, object->count, out);
    }
    const size_t *firsts = ksql_first_equals(type_simple(TYPE_TEXT), items, call->arena);

    for (size_t i = 0; i < items.count; i++) {
        if (firsts[i] == i) {
            items.items[kept++] = items.items[i];
        }
    }
    return call_return_items(call, (struct value_list){items.items, kept}, out);
}

/* `open` starts the result. A part that starts alike gives what is inside it. */
static struct slice join_parts(const struct value_list *parts, char open, struct arena *arena)
{
    struct buffer *text = workbench_text();

    buffer_append(text, &open, 1);
    for (size_t i = 0; i < parts->count; i++) {
        struct slice part = value_slice(&parts->items[i]);

        part.length -= scan_character(&part, open) ? 1 : 0;
        buffer_append(text, ",", part.length && text->length > 1);
        buffer_append_slice(text, part);
    }
    buffer_append_byte(text, open == '{' ? '}' : ']');
    return arena_copy(arena, buffer_slice(text));
}

static bool concatenate(const struct call *call, struct value *out)
{
    struct value_list parts = {0};
    const struct json_node *node;
    bool are_objects = true;
    size_t bytes = 0;

    for (size_t i = 0; i < call_count(call); i++) {
        bool is_valid = parse(call, call_slice(call, i), call->err, &node);

        if (!node) {
            return is_valid;
        }
        are_objects = are_objects && node->kind == JSON_KIND_OBJECT;
        value_list_add(&parts, written(call, node), call->arena);
        bytes += parts.items[i].length;
        if (!call_has_room(call, bytes)) {
            return false;
        }
    }
    *out = parts.count == 1 ? parts.items[0]
                            : value_bytes(join_parts(&parts, are_objects ? '{' : '[', call->arena));
    /* Writing an object again leaves one member for each name. */
    if (are_objects && parse(call, value_slice(out), call->err, &node) && node) {
        *out = written(call, node);
    }
    return true;
}

static void write_value(const struct type *type, const struct value *value, struct arena *arena,
                        struct buffer *out);

/* Its members are in the order of their names. */
static void write_object(const struct type *type, struct value_list items, struct arena *arena,
                         struct buffer *out)
{
    bool is_map = type->id == TYPE_MAP;
    struct value_list names = {0};
    size_t start = out->length;

    for (size_t i = 0; i < items.count; i += 1 + is_map) {
        if (is_map) {
            ksql_print_as_java(type->key, &items.items[i], out);
        } else {
            buffer_append_text(out, type->fields[i].name);
        }
        value_list_add(&names, value_bytes(arena_copy(arena, slice_from(buffer_slice(out), start))),
                       arena);
        out->length = start;
    }
    const size_t *order = ksql_sort(type_simple(TYPE_TEXT), names, arena);

    buffer_append_byte(out, '{');
    for (size_t i = 0; i < names.count && out->length <= KSQL_MAX_BYTES; i++) {
        size_t position = is_map ? 2 * order[i] + 1 : order[i];

        buffer_append(out, ",", i > 0);
        json_from_text(value_slice(&names.items[order[i]]), out);
        buffer_append_byte(out, ':');
        write_value(container_item_type(type, position), &items.items[position], arena, out);
    }
    buffer_append_byte(out, '}');
}

static void write_value(const struct type *type, const struct value *value, struct arena *arena,
                        struct buffer *out)
{
    if (value_is_null(value) || !type_is_container(type)) {
        json_from_value(type, value, JSON_FOR_CLIENTS, arena, out);
        return;
    }
    struct value_list items = container_open(type, value, arena);

    if (type->id != TYPE_ARRAY) {
        write_object(type, items, arena, out);
        return;
    }
    buffer_append_byte(out, '[');
    for (size_t i = 0; i < items.count && out->length <= KSQL_MAX_BYTES; i++) {
        buffer_append(out, ",", i > 0);
        write_value(type->element, &items.items[i], arena, out);
    }
    buffer_append_byte(out, ']');
}

static bool to_json(const struct call *call, struct value *out)
{
    struct buffer *text = workbench_text();

    write_value(call_type(call, 0), call->arguments, call->arena, text);
    return call_return_text(call, text, out);
}

const struct routine json_routines[] = {
    {.name = "EXTRACTJSONFIELD",
     .doc = "What a path such as $.a.b[0] leads to: a string itself, or else its JSON.",
     .takes = "STRING json, STRING path",
     .gives = "STRING",
     .eval = extract},
    {.name = "IS_JSON_STRING",
     .doc = "Whether the text starts with a JSON value.",
     .takes = "STRING text",
     .gives = "BOOLEAN",
     .eval = is_json,
     .accepts_null = true},
    {.name = "JSON_ARRAY_CONTAINS",
     .doc = "Whether a JSON array has the value, with a type that matches.",
     .takes = "STRING json, T value",
     .gives = "BOOLEAN",
     .eval = array_contains,
     .accepts_null = true},
    {.name = "JSON_ARRAY_LENGTH",
     .doc = "The number of elements in a JSON array.",
     .takes = "STRING json",
     .gives = "INT",
     .eval = array_length},
    {.name = "JSON_CONCAT",
     .doc = "One object with the members of all, if all are objects, and otherwise one array.",
     .takes = "STRING json, STRING... others",
     .gives = "STRING",
     .eval = concatenate},
    {.name = "JSON_ITEMS",
     .doc = "The JSON of each element of a JSON array.",
     .takes = "STRING json",
     .gives = "ARRAY<STRING>",
     .eval = list_items},
    {.name = "JSON_KEYS",
     .doc = "The names in a JSON object.",
     .takes = "STRING json",
     .gives = "ARRAY<STRING>",
     .eval = list_members},
    {.name = "JSON_RECORDS",
     .doc = "A JSON object as a map, whose values are as EXTRACTJSONFIELD gives them.",
     .takes = "STRING json",
     .gives = "MAP<STRING, STRING>",
     .eval = list_members},
    {.name = "TO_JSON_STRING",
     .doc = "The value as JSON, with the names of each object in order.",
     .takes = "T value",
     .gives = "STRING",
     .eval = to_json,
     .accepts_null = true},
    {0},
};
