#include <stdlib.h>

#include "base/text.h"
#include "data/container.h"
#include "data/datetime.h"
#include "data/digits.h"
#include "data/ksql_type.h"
#include "format/record/datum.h"
#include "format/record/java_map.h"
#include "format/serde/json_values.h"
#include "format/serde/scalar.h"

enum {
    EXACT_DIGITS = 15, /* Of a double. */
    USUAL_FIELDS = 32  /* The members of a struct with no more are found on the stack. */
};

/* Shapes */

static inline char upper(char character)
{
    return (char)(character >= 'a' && character <= 'z' ? character - 'a' + 'A' : character);
}

/* Shorter names come first. */
static inline int compare_names(struct slice left, struct slice right)
{
    if (left.length != right.length) {
        return left.length < right.length ? -1 : 1;
    }
    for (size_t i = 0; i < left.length; i++) {
        if (upper(left.data[i]) != upper(right.data[i])) {
            return upper(left.data[i]) - upper(right.data[i]);
        }
    }
    return 0;
}

static int compare_fields(const void *left, const void *right)
{
    return compare_names(((const struct json_field *)left)->name,
                         ((const struct json_field *)right)->name);
}

const struct type *json_row_type(const struct column *columns, size_t count, struct arena *arena)
{
    struct type_field *fields = arena_alloc(arena, count, sizeof *fields);

    for (size_t i = 0; i < count; i++) {
        fields[i] = (struct type_field){columns[i].name, columns[i].type};
    }
    return ksql_type_struct(fields, count, arena);
}

void json_shape_make(const struct type *type, enum json_style style, struct arena *arena,
                     struct json_shape *out)
{
    size_t count = type->field_count;

    *out = (struct json_shape){.type = type, .style = style};
    if (type->element) {
        out->parts = arena_alloc(arena, 1, sizeof *out->parts);
        json_shape_make(type->element, style, arena, out->parts);
    }
    if (type->id != TYPE_STRUCT) {
        return;
    }
    out->parts = arena_alloc(arena, count, sizeof *out->parts);
    out->fields = arena_alloc(arena, count, sizeof *out->fields);
    out->sorted = arena_alloc(arena, count, sizeof *out->sorted);
    for (size_t i = 0; i < count; i++) {
        json_shape_make(type->fields[i].type, style, arena, &out->parts[i]);
        out->fields[i] = out->sorted[i] = (struct json_field){slice_of(type->fields[i].name), i};
    }
    qsort(out->sorted, count, sizeof *out->sorted, compare_fields);
    for (size_t i = 1; i < count; i++) {
        out->has_twins |= compare_fields(&out->sorted[i - 1], &out->sorted[i]) == 0;
    }
}

/* Structs */

static bool has_lower_case(struct slice name)
{
    for (size_t i = 0; i < name.length; i++) {
        if (upper(name.data[i]) != name.data[i]) {
            return true;
        }
    }
    return false;
}

/*
 * The names differ at most in case. A field takes the last member with exactly its name, or else
 * the last whose name in upper case is that.
 */
static inline void offer(const struct json_field *field, const struct json_node *key,
                         const struct json_node **keys)
{
    const struct json_node **chosen = &keys[field->position];

    if ((!has_lower_case(field->name) && !(*chosen && slice_equal((*chosen)->text, field->name))) ||
        slice_equal(key->text, field->name)) {
        *chosen = key;
    }
}

/* Returns the position of the field that the next member probably has. */
static size_t offer_by_search(const struct json_shape *shape, const struct json_node *key,
                              const struct json_node **keys, size_t expected)
{
    size_t count = shape->type->field_count;
    size_t low = 0;

    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (compare_names(shape->sorted[middle].name, key->text) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    for (; low < count && compare_names(shape->sorted[low].name, key->text) == 0; low++) {
        offer(&shape->sorted[low], key, keys);
        expected = shape->sorted[low].position + 1;
    }
    return expected;
}

static void find_members(const struct json_shape *shape, const struct json_node *object,
                         const struct json_node **keys)
{
    const struct json_node *key = object + 1;
    size_t expected = 0;

    for (uint32_t i = 0; i < object->count; i++, key = json_node_next(key + 1)) {
        if (expected < shape->type->field_count && !shape->has_twins &&
            (slice_equal(shape->fields[expected].name, key->text) ||
             compare_names(shape->fields[expected].name, key->text) == 0)) {
            offer(&shape->fields[expected++], key, keys);
        } else {
            expected = offer_by_search(shape, key, keys, expected);
        }
    }
}

static bool refuse(const struct type *type, const struct json_node *node, struct error *err)
{
    static const char *const kinds[] = {
        [JSON_KIND_NULL] = "null",         [JSON_KIND_FALSE] = "a boolean",
        [JSON_KIND_TRUE] = "a boolean",    [JSON_KIND_INTEGER] = "a number",
        [JSON_KIND_FRACTION] = "a number", [JSON_KIND_STRING] = "a string",
        [JSON_KIND_ARRAY] = "an array",    [JSON_KIND_OBJECT] = "an object",
    };

    error_set(err, ERROR_DATA, "%s cannot be read as %s", kinds[node->kind],
              ksql_type_base_name(type));
    return false;
}

bool json_to_fields(const struct json_shape *shape, const struct json_node *node,
                    struct arena *arena, struct value *out, struct error *err)
{
    size_t count = shape->type->field_count;
    const struct json_node *usual[USUAL_FIELDS];
    const struct json_node **keys = count <= USUAL_FIELDS
                                        ? memset(usual, 0, count * sizeof usual[0])
                                        : arena_alloc(arena, count, sizeof usual[0]);

    if (node->kind != JSON_KIND_OBJECT) {
        return refuse(shape->type, node, err);
    }
    find_members(shape, node, keys);
    for (size_t i = 0; i < count; i++) {
        if (!keys[i]) {
            out[i] = (struct value){0};
        } else if (!json_to_value(&shape->parts[i], keys[i] + 1, arena, &out[i], err)) {
            error_context(err, "field `%s`", shape->type->fields[i].name);
            return false;
        }
    }
    return true;
}

/* Containers */

static bool to_struct(const struct json_shape *shape, const struct json_node *node,
                      struct arena *arena, struct value *out, struct error *err)
{
    struct value *fields = arena_alloc(arena, shape->type->field_count, sizeof *fields);

    if (!json_to_fields(shape, node, arena, fields, err)) {
        return false;
    }
    *out = container_build(shape->type, fields, shape->type->field_count, arena);
    return true;
}

static bool to_array(const struct json_shape *shape, const struct json_node *node,
                     struct arena *arena, struct value *out, struct error *err)
{
    struct value *items = arena_alloc(arena, node->count, sizeof *items);
    const struct json_node *item = node + 1;

    for (uint32_t i = 0; i < node->count; i++, item = json_node_next(item)) {
        if (!json_to_value(shape->parts, item, arena, &items[i], err)) {
            error_context(err, "element %u", i + 1);
            return false;
        }
    }
    *out = container_build(shape->type, items, node->count, arena);
    return true;
}

/* Each entry's value is the distance of its name's node from the object's. */
static struct weir_entry *list_members(const struct json_node *object, struct arena *arena)
{
    struct weir_entry *entries = arena_alloc(arena, object->count, sizeof *entries);
    const struct json_node *key = object + 1;

    for (uint32_t i = 0; i < object->count; i++, key = json_node_next(key + 1)) {
        entries[i].key = datum_string(key->text);
        entries[i].value = datum_integer(WEIR_DATUM_INT64, key - object);
    }
    return entries;
}

/* The same for an array of objects with a "key" and a "value". NULL if it is something else. */
static struct weir_entry *list_entries(const struct json_node *array, struct arena *arena)
{
    struct weir_entry *entries = arena_alloc(arena, array->count, sizeof *entries);
    const struct json_node *item = array + 1;

    for (uint32_t i = 0; i < array->count; i++, item = json_node_next(item)) {
        const struct json_node *key = json_node_member(item, "key");
        const struct json_node *value = json_node_member(item, "value");

        if (!key || !value) {
            return NULL;
        }
        entries[i].key = datum_string(key->text);
        entries[i].value = datum_integer(WEIR_DATUM_INT64, value - 1 - array);
    }
    return entries;
}

/* The entries take the order of a Java HashMap, which MAP_KEYS and the like make visible. */
static bool to_map(const struct json_shape *shape, const struct json_node *node,
                   struct arena *arena, struct value *out, struct error *err)
{
    bool is_list = node->kind == JSON_KIND_ARRAY && shape->style == JSON_WITH_SCHEMA;
    struct weir_entry *entries = node->kind == JSON_KIND_OBJECT ? list_members(node, arena)
                                 : is_list                      ? list_entries(node, arena)
                                                                : NULL;

    if (!entries) {
        return refuse(shape->type, node, err);
    }
    struct weir_datum map = java_map_hashed(entries, node->count, node->count);
    struct value *items = arena_alloc(arena, 2 * map.map.count, sizeof *items);

    for (size_t i = 0; i < map.map.count; i++) {
        const struct weir_entry *entry = &map.map.entries[i];

        if (!scalar_parse(shape->type->key, datum_slice(&entry->key), arena, &items[2 * i], err) ||
            !json_to_value(shape->parts, node + entry->value.integer + 1, arena, &items[2 * i + 1],
                           err)) {
            error_context(err, "an entry");
            return false;
        }
    }
    *out = container_build(shape->type, items, 2 * map.map.count, arena);
    return true;
}

/* Anything as a string */

static void write_object(const struct json_node *node, struct arena *scratch, struct buffer *out)
{
    struct weir_datum map = java_map_linked(list_members(node, scratch), node->count);

    buffer_append_byte(out, '{');
    for (size_t i = 0; i < map.map.count; i++) {
        const struct json_node *key = node + map.map.entries[i].value.integer;

        buffer_append_text(out, i ? "," : "");
        json_from_text(key->text, out);
        buffer_append_byte(out, ':');
        json_node_write(key + 1, scratch, out);
    }
    buffer_append_byte(out, '}');
}

static void write_array(const struct json_node *node, const char *separator,
                        void (*write)(const struct json_node *, struct arena *, struct buffer *),
                        struct arena *scratch, struct buffer *out)
{
    const struct json_node *item = node + 1;

    buffer_append_byte(out, '[');
    for (uint32_t i = 0; i < node->count; i++, item = json_node_next(item)) {
        buffer_append_text(out, i ? separator : "");
        write(item, scratch, out);
    }
    buffer_append_byte(out, ']');
}

static bool is_number(const struct json_node *node)
{
    return node->kind == JSON_KIND_INTEGER || node->kind == JSON_KIND_FRACTION;
}

void json_node_write(const struct json_node *node, struct arena *scratch, struct buffer *out)
{
    struct decimal_text decimal;

    if (node->kind == JSON_KIND_OBJECT) {
        write_object(node, scratch, out);
    } else if (node->kind == JSON_KIND_ARRAY) {
        write_array(node, ",", json_node_write, scratch, out);
    } else if (node->kind == JSON_KIND_STRING) {
        json_from_text(node->text, out);
    } else if (is_number(node) && decimal_scan(node->text, &decimal)) {
        decimal_text_print(&decimal, scratch, out);
    } else {
        buffer_append_slice(out, node->text);
    }
}

/* An array reads as Java prints a list of strings, and anything else as its JSON. */
static void write_as_string(const struct json_node *node, struct arena *scratch, struct buffer *out)
{
    if (node->kind == JSON_KIND_STRING) {
        buffer_append_slice(out, node->text);
    } else if (node->kind == JSON_KIND_ARRAY) {
        write_array(node, ", ", write_as_string, scratch, out);
    } else {
        json_node_write(node, scratch, out);
    }
}

static struct value to_string(const struct json_node *node, struct arena *arena)
{
    struct buffer text = {0};

    write_as_string(node, arena, &text);
    struct value value = value_bytes(arena_copy(arena, buffer_slice(&text)));

    buffer_free(&text);
    return value;
}

/* Scalars */

/* Most numbers have few digits and no exponent. Then they, and so their quotient, are exact. */
static bool from_short_number(const struct type *type, const struct json_node *node,
                              struct value *out)
{
    bool is_negative = node->text.data[0] == '-';
    const char *end = node->text.data + node->text.length;
    const char *point = end - 1;
    int64_t digits = 0;

    if (node->text.length > EXACT_DIGITS ||
        (type->id != TYPE_DOUBLE && (type->id != TYPE_BIGINT || node->kind != JSON_KIND_INTEGER))) {
        return false;
    }
    for (const char *at = node->text.data + is_negative; at < end; at++) {
        if (*at == '.') {
            point = at;
        } else if (digits_is_digit(*at)) {
            digits = digits * 10 + (*at - '0');
        } else {
            return false;
        }
    }
    digits = is_negative ? -digits : digits;
    *out = type->id == TYPE_BIGINT
               ? value_integer(digits)
               : value_float((double)digits / (double)digits_power_of_ten((int)(end - 1 - point)));
    return true;
}

/* As in Java, an integer type takes the low bits of the whole part. */
static bool from_number(const struct type *type, const struct json_node *node, struct arena *arena,
                        struct value *out, struct error *err)
{
    struct decimal_text decimal;
    int64_t integer;

    if (from_short_number(type, node, out)) {
        return true;
    }
    if (type_is_integer(type) || scalar_is_instant(type)) {
        if (!text_to_integer(node->text, &integer) && decimal_scan(node->text, &decimal)) {
            integer = decimal_text_to_integer(&decimal);
        }
        *out = value_integer(type->id == TYPE_INTEGER ? (int32_t)integer : integer);
        return type_is_integer(type) || scalar_from_epoch(type, integer, out, err);
    }
    if (type_is_float(type) && decimal_scan(node->text, &decimal)) {
        *out = value_float(decimal_text_to_real(&decimal, false));
        return true;
    }
    return type->id == TYPE_NUMERIC ? scalar_parse(type, node->text, arena, out, err)
                                    : refuse(type, node, err);
}

static bool from_calendar(const struct type *type, struct slice text, struct arena *arena,
                          struct value *out, struct error *err)
{
    const struct type *zoned = type->id == TYPE_TIMESTAMP ? type_simple(TYPE_TIMESTAMPTZ) : type;

    if (datetime_parse(zoned, text, arena, out, err)) {
        *out = ksql_value_for(zoned, out, arena);
        if (!value_is_null(out)) {
            return true;
        }
    }
    error_set(err, ERROR_DATA, "the text cannot be read as %s", ksql_type_base_name(type));
    error_hint(err, "Write it as in 2031-01-27T14:05:00.000.");
    return false;
}

/* For a value that a client inserts, of a type that is neither a boolean nor a container. */
static bool from_client(const struct type *type, const struct json_node *node, struct arena *arena,
                        struct value *out, struct error *err)
{
    bool is_text = node->kind == JSON_KIND_STRING;

    if (is_text && scalar_is_instant(type)) {
        return from_calendar(type, node->text, arena, out, err);
    }
    if (!is_text && (!is_number(node) || type_is_string(type) || type->id == TYPE_BYTEA)) {
        return refuse(type, node, err);
    }
    return scalar_parse(type, node->text, arena, out, err);
}

bool json_to_value(const struct json_shape *shape, const struct json_node *node,
                   struct arena *arena, struct value *out, struct error *err)
{
    const struct type *type = shape->type;

    if (node->kind == JSON_KIND_NULL) {
        *out = (struct value){0};
        return true;
    }
    if (type_is_string(type) && shape->style != JSON_FOR_CLIENTS) {
        *out = node->kind == JSON_KIND_STRING ? value_bytes(node->text) : to_string(node, arena);
        return true;
    }
    switch (type->id) {
    case TYPE_BOOLEAN:
        *out = value_integer(node->kind == JSON_KIND_TRUE);
        return node->kind == JSON_KIND_TRUE || node->kind == JSON_KIND_FALSE ||
               refuse(type, node, err);
    case TYPE_STRUCT:
        return to_struct(shape, node, arena, out, err);
    case TYPE_ARRAY:
        return node->kind == JSON_KIND_ARRAY ? to_array(shape, node, arena, out, err)
                                             : refuse(type, node, err);
    case TYPE_MAP:
        return to_map(shape, node, arena, out, err);
    default:
        if (shape->style == JSON_FOR_CLIENTS) {
            return from_client(type, node, arena, out, err);
        }
        if (node->kind == JSON_KIND_STRING) {
            return scalar_parse(type, node->text, arena, out, err);
        }
        return is_number(node) ? from_number(type, node, arena, out, err) : refuse(type, node, err);
    }
}
