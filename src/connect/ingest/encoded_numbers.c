/* Numbers in events: plain, as digits in a string, or as a decimal's bytes. */
#include "base/text.h"
#include "connect/ingest/encoded.h"
#include "data/numeric.h"
#include "format/base64.h"
#include "format/record/decimal.h"

static bool decimal_digits(const struct encoded *encoded, struct slice base64, int64_t scale,
                           struct slice *out)
{
    struct buffer text = {0};
    struct slice bytes;

    if (!base64_decode(base64, encoded->arena, &bytes) || !bytes.length ||
        bytes.length > NUMERIC_MAX_WHOLE_DIGITS / 2) {
        error_set(encoded->err, ERROR_DATA, "a decimal's bytes are not a number in base64");
        return false;
    }
    struct weir_datum unscaled = decimal_from_bytes(bytes, 0);

    decimal_print(&unscaled, &text);
    buffer_printf(&text, "e%lld", (long long)-scale);
    *out = arena_copy(encoded->arena, buffer_slice(&text));
    buffer_free(&text);
    return true;
}

/* Bits are a number with no sign, lowest byte first. */
static bool bits_digits(const struct encoded *encoded, struct slice *out)
{
    struct slice bytes;
    uint64_t number = 0;

    if (!base64_decode(encoded->node->text, encoded->arena, &bytes) ||
        bytes.length > sizeof number) {
        error_set(encoded->err, ERROR_DATA, "the value is not up to 64 bits in base64");
        return false;
    }
    for (size_t i = 0; i < bytes.length; i++) {
        number |= (uint64_t)(uint8_t)bytes.data[i] << 8 * i;
    }
    *out = slice_of(arena_printf(encoded->arena, "%llu", (unsigned long long)number));
    return true;
}

/* A string without a schema, for a column of numbers. */
static bool guess_digits(const struct encoded *encoded, const struct type *type, struct slice *out)
{
    const char *mode = encoded->source->settings->decimal_mode;
    struct slice text = encoded->node->text;
    enum seen_encoding encoding = encoding_is_mode(mode, "precise") ? SEEN_BASE64 : SEEN_PLAIN;
    struct slice bytes;
    struct value unused;

    if (is_word(text, "Infinity")) {
        encoding = SEEN_PLAIN; /* It is base64 too. */
    } else if (!mode) {
        encoding =
            encoding_settle(encoded, text.length && base64_decode(text, encoded->arena, &bytes),
                            numeric_parse(text, encoded->arena, &unused, encoded->err));
    }
    if (encoding == SEEN_NOTHING) {
        return encoding_refuse_doubt(encoded,
                                     "It could be a decimal's digits, or its bytes in base64.",
                                     "Give the table Debezium's 'decimal.handling.mode'");
    }
    *out = text;
    if (encoding != SEEN_BASE64 ||
        (type_is_float(type) && !base64_decode(text, encoded->arena, &bytes))) {
        return true;
    }
    if (!type_is_integer(type) && !(type->id == TYPE_NUMERIC && type->has_modifier)) {
        return encoding_refuse_doubt(encoded,
                                     "It is a decimal in base64, which does not say its scale.",
                                     "Declare the column with the database's precision and scale");
    }
    return decimal_digits(encoded, text, type->scale, out);
}

bool encoding_read_number(const struct encoded *encoded, const struct type *type, struct value *out)
{
    const struct json_node *node = encoded->node;
    struct slice digits = node->text;
    int64_t scale = 0;
    bool is_read = true;

    if (node->kind == JSON_KIND_OBJECT && encoding_is_variable_decimal(node) &&
        text_to_integer(event_text(node, "scale"), &scale) && scale == (int32_t)scale) {
        is_read = decimal_digits(encoded, event_text(node, "value"), scale, &digits);
    } else if (node->kind == JSON_KIND_STRING && encoded->named &&
               encoding_read_parameter(encoded->schema, "scale", &scale)) {
        is_read = decimal_digits(encoded, node->text, scale, &digits);
    } else if (node->kind == JSON_KIND_STRING && encoded->named &&
               encoded->named->type == TYPE_TEXT) {
        is_read = bits_digits(encoded, &digits);
    } else if (node->kind == JSON_KIND_STRING && !encoded->schema) {
        is_read = guess_digits(encoded, type, &digits);
    }
    if (is_word(digits, "POSITIVE_INFINITY") || is_word(digits, "NEGATIVE_INFINITY")) {
        digits = slice_of(digits.data[0] == 'P' ? "Infinity" : "-Infinity");
    }
    if (!is_read || !type_is_integer(type) || node->kind == JSON_KIND_INTEGER) {
        return is_read && encoding_parse_as(type, digits, encoded->arena, out, encoded->err);
    }
    struct decimal_text scanned;

    *out = value_integer(0);
    if (!decimal_scan(digits, &scanned) || !decimal_text_to_exact(&scanned, &out->integer) ||
        !type_holds_integer(type, out->integer)) {
        error_set(encoded->err, ERROR_DATA, "the value is not a whole number of type %s",
                  type_base_name(type));
        return false;
    }
    return true;
}
