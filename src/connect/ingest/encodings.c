#include "connect/ingest/encodings.h"

#include <strings.h>

#include "base/text.h"
#include "connect/ingest/encoded.h"
#include "data/array.h"
#include "data/binary.h"
#include "data/json_text.h"
#include "data/row.h"
#include "expr/cast.h"
#include "format/base64.h"

enum {
    UUID_TEXT_LENGTH = 36
};

bool encoding_parse_as(const struct type *type, struct slice text, struct arena *arena,
                       struct value *out, struct error *err)
{
    bool is_json = type->id == TYPE_JSON || type->id == TYPE_JSONB;
    struct value parsed;

    if (!(is_json ? json_text_parse : value_parse)(type, text, arena, &parsed, err)) {
        return false;
    }
    *out = parsed;
    /* A declared length cuts nothing short. */
    if (type->has_modifier &&
        (type->id == TYPE_NUMERIC ||
         (type->id == TYPE_CHAR && text.length < (size_t)type->precision * 4))) {
        if (!cast_value(type_simple(type->id), type, &parsed, arena, out, err)) {
            return false;
        }
        *out = type->id == TYPE_CHAR && out->length < parsed.length ? parsed : *out;
    }
    return true;
}

bool encoding_convert(const struct type *from, const struct type *to, const struct value *value,
                      struct arena *arena, struct value *out, struct error *err)
{
    struct buffer text = {0};

    if (from->id == to->id && !to->has_modifier && to->id != TYPE_ARRAY) {
        *out = *value;
        return true;
    }
    if (!type_is_string(to) && !type_is_string(from) && cast_exists(from, to)) {
        return cast_value(from, to, value, arena, out, err);
    }
    value_print(from, value, &text);

    bool is_read = encoding_parse_as(to, arena_copy(arena, buffer_slice(&text)), arena, out, err);

    buffer_free(&text);
    return is_read;
}

/* Doubt */

bool encoding_refuse_doubt(const struct encoded *encoded, const char *cause, const char *remedy)
{
    error_set(encoded->err, ERROR_DATA, "a value without a schema is ambiguous");
    error_cause(encoded->err, "%s", cause);
    error_hint(encoded->err, "%s, or have Debezium send schemas.", remedy);
    return false;
}

enum seen_encoding encoding_settle(const struct encoded *encoded, bool is_base64, bool is_plain)
{
    if (is_base64 != is_plain) {
        *encoded->source->seen = is_base64 ? SEEN_BASE64 : SEEN_PLAIN;
    }
    return is_base64 || is_plain ? *encoded->source->seen : SEEN_PLAIN;
}

/* Bytes */

static bool decode_base64(const struct encoded *encoded, struct slice *out)
{
    struct slice text = encoded->node->text;
    char *standard = arena_text(encoded->arena, text);

    for (size_t i = 0; i < text.length; i++) {
        standard[i] = (char)(standard[i] == '-' ? '+' : standard[i] == '_' ? '/' : standard[i]);
    }
    return base64_decode((struct slice){standard, text.length}, encoded->arena, out);
}

static bool read_bytes(const struct encoded *encoded, struct value *out)
{
    const char *mode = encoded->source->settings->binary_mode;
    const char *hex = arena_printf(encoded->arena, "\\x%.*s", SLICE_ARGUMENTS(encoded->node->text));
    bool is_typed = is_word(event_text(encoded->schema, "type"), "bytes");
    bool is_hex = !is_typed && value_parse(type_simple(TYPE_BYTEA), slice_of(hex), encoded->arena,
                                           out, encoded->err);
    struct slice bytes = {0};
    bool is_base64 = decode_base64(encoded, &bytes);
    enum seen_encoding encoding = is_typed || !encoded->node->text.length ? SEEN_BASE64
                                  : encoding_is_mode(mode, "hex")         ? SEEN_PLAIN
                                  : mode                                  ? SEEN_BASE64
                                         : encoding_settle(encoded, is_base64, is_hex);

    if (encoding == SEEN_NOTHING) {
        return encoding_refuse_doubt(encoded, "It could be bytes in base64, or in hexadecimal.",
                                     "Give the table Debezium's 'binary.handling.mode'");
    }
    if (encoding == SEEN_BASE64) {
        *out = value_bytes(bytes);
    }
    error_set(encoded->err, ERROR_DATA, "the value is not bytes in %s",
              encoding_is_mode(mode, "hex") ? "hexadecimal" : "base64");
    return encoding == SEEN_BASE64 ? is_base64 : is_hex;
}

/* The bytes are a number, lowest first. One of varying length loses its leading zeros. */
static bool read_bits(const struct encoded *encoded, struct value *out)
{
    struct slice bytes;
    int64_t length = 0;

    if (!decode_base64(encoded, &bytes)) {
        error_set(encoded->err, ERROR_DATA, "the value is not bits in base64");
        return false;
    }
    bool is_fixed = encoding_read_parameter(encoded->schema, "length", &length) && length > 0;
    size_t count = is_fixed ? (size_t)length : bytes.length * 8;
    char *text = arena_bytes(encoded->arena, count + 1);
    size_t start = 0;

    for (size_t bit = 0; bit < count; bit++) {
        bool is_set = bit / 8 < bytes.length && ((uint8_t)bytes.data[bit / 8] >> bit % 8 & 1);

        text[count - 1 - bit] = is_set ? '1' : '0';
    }
    while (!is_fixed && start + 1 < count && text[start] == '0') {
        start++;
    }
    *out = value_bytes((struct slice){text + start, count - start});
    return true;
}

/* Any value */

static bool read_node(const struct value_source *source, const struct json_node *node,
                      const struct json_node *schema, const struct type *type, struct value *out,
                      struct error *err);

static bool read_array(const struct encoded *encoded, const struct type *type, struct value *out)
{
    const struct json_node *items =
        encoded->schema ? json_node_member(encoded->schema, "items") : NULL;
    const struct json_node *item = encoded->node + 1;
    struct array_shape shape = {encoded->node->count > 0, {(int32_t)encoded->node->count}, {1}};
    struct buffer elements = {0};
    bool is_read = true;

    for (size_t i = 0; is_read && i < encoded->node->count; i++, item = json_node_next(item)) {
        struct value element = {0};

        is_read = read_node(encoded->source, item, items, type->element, &element, encoded->err);
        value_encode(&element, &elements);
    }
    *out = array_value(&shape, buffer_slice(&elements), encoded->arena);
    buffer_free(&elements);
    return is_read;
}

static bool read_as(const struct encoded *encoded, const struct type *type, struct value *out)
{
    enum json_kind kind = encoded->node->kind;
    bool is_time = type->id >= TYPE_DATE && type->id <= TYPE_INTERVAL;

    if (type_is_integer(type) || type_is_float(type) || type->id == TYPE_NUMERIC) {
        return encoding_read_number(encoded, type, out);
    }
    if (is_time && kind == JSON_KIND_INTEGER && type->id != TYPE_TIMETZ) {
        return encoding_read_ticks(encoded, type, out);
    }
    if (is_time && kind == JSON_KIND_STRING && type->id != TYPE_INTERVAL) {
        return encoding_read_time_text(encoded, type, out);
    }
    if (type->id == TYPE_BYTEA && kind == JSON_KIND_STRING) {
        return read_bytes(encoded, out);
    }
    if (type->id == TYPE_ARRAY && kind == JSON_KIND_ARRAY) {
        return read_array(encoded, type, out);
    }
    if (type_is_string(type) && encoded->named && encoded->named->type == TYPE_TEXT) {
        return read_bits(encoded, out);
    }
    return encoding_parse_as(type, encoded->node->text, encoded->arena, out, encoded->err);
}

/* Whether the schema means something else than the column's type, so that both are needed. */
static bool needs_conversion(const struct encoded *encoded, const struct type *type)
{
    enum type_id own = encoded->named ? encoded->named->type : type->id;

    /* A column of integers takes a time's number as it is. */
    if (own == type->id || own == TYPE_TEXT || own == TYPE_JSON || type_is_integer(type)) {
        return false;
    }
    return own != TYPE_NUMERIC || !type_is_float(type);
}

static bool read_node(const struct value_source *source, const struct json_node *node,
                      const struct json_node *schema, const struct type *type, struct value *out,
                      struct error *err)
{
    struct encoded encoded = {source, source->arena, node, schema, encoding_find_named(schema),
                              err};
    struct value own;

    if (node->kind == JSON_KIND_NULL) {
        *out = (struct value){0};
        return true;
    }
    if (!needs_conversion(&encoded, type)) {
        return read_as(&encoded, type, out);
    }
    const struct type *own_type = type_simple(encoded.named->type);

    return read_as(&encoded, own_type, &own) &&
           encoding_convert(own_type, type, &own, source->arena, out, err);
}

static bool is_uuid_named(struct slice text, struct slice name, struct arena *arena)
{
    return text.length == UUID_TEXT_LENGTH &&
           strncasecmp(text.data, uuid_of_name(name, arena).data, text.length) == 0;
}

/* Debezium spells it to suit the column: as bytes, or as an array of it, its UUID or its bytes. */
static bool is_placeholder(const struct value_source *source, const struct json_node *node,
                           const struct type *type)
{
    struct slice placeholder = slice_of(source->settings->placeholder);
    struct slice bytes;
    int64_t number = 0;
    size_t matched = 0;

    if (node->kind == JSON_KIND_STRING) {
        return slice_equal(node->text, placeholder) ||
               (!type_is_integer(type) && node->text.length == (placeholder.length + 2) / 3 * 4 &&
                base64_decode(node->text, source->arena, &bytes) &&
                slice_equal(bytes, placeholder));
    }
    if (node->kind != JSON_KIND_ARRAY) {
        return false;
    }
    if (node->count == 1 && node[1].kind == JSON_KIND_STRING) {
        return is_placeholder(source, node + 1, type) ||
               is_uuid_named(node[1].text, placeholder, source->arena);
    }
    while (node->size == placeholder.length + 1 && matched < placeholder.length &&
           text_to_integer(node[matched + 1].text, &number) &&
           number == placeholder.data[matched]) {
        matched++;
    }
    return matched == placeholder.length;
}

bool encoding_read(const struct value_source *source, const struct json_node *node,
                   const struct json_node *schema, const struct type *type, struct value *out,
                   struct error *err)
{
    if (is_placeholder(source, node, type)) {
        *out = (struct value){.kind = VALUE_UNCHANGED};
        return true;
    }
    return read_node(source, node, schema, type, out, err);
}
