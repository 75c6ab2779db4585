#include "data/json_text.h"

#include <stdlib.h>
#include <unicode/utf16.h>
#include <unicode/utf8.h>

#include "data/binary.h"
#include "data/numeric.h"
#include "data/scanner.h"

/* A backslash and a letter stand for the character at the same place. */
static const char escape_letters[] = "\"\\bfnrt/";
static const char escaped_characters[] = "\"\\\b\f\n\r\t/";

static bool is_plain(char character)
{
    return (uint8_t)character >= ' ' && character != '"' && character != '\\';
}

void json_text_quote(struct slice text, struct buffer *out)
{
    buffer_append_byte(out, '"');
    buffer_append_slice(out, scan_while(&text, is_plain));
    while (text.length) {
        char character = *scan_take(&text, 1).data;
        const char *known = character ? strchr(escaped_characters, character) : NULL;

        if (known) {
            buffer_append_byte(out, '\\');
            buffer_append_byte(out, (uint8_t)escape_letters[known - escaped_characters]);
        } else {
            buffer_printf(out, "\\u%04x", (unsigned)character);
        }
        buffer_append_slice(out, scan_while(&text, is_plain));
    }
    buffer_append_byte(out, '"');
}

struct json_parser {
    struct slice rest;
    bool is_jsonb; /* A json is only checked for its syntax, and `out` goes unused. */
    bool is_too_deep;
    struct buffer out;
    struct buffer string; /* The latest one, without its escapes. */
    struct arena scratch;
};

struct member {
    struct slice key;
    size_t start; /* Of its text in `out`. */
    size_t length;
};

static bool parse_value(struct json_parser *parser, int depth);

static bool is_json_space(char character)
{
    return character == ' ' || character == '\t' || character == '\n' || character == '\r';
}

static bool scan_token(struct json_parser *parser, char token)
{
    scan_while(&parser->rest, is_json_space);
    return scan_character(&parser->rest, token);
}

static bool scan_code_unit(struct slice *text, UChar32 *out)
{
    *out = 0;
    for (int i = 0; i < 4; i++) {
        int digit = binary_hex_digit(scan_peek(text));

        if (digit < 0) {
            return false;
        }
        *out = *out * 16 + digit;
        scan_take(text, 1);
    }
    return true;
}

static bool parse_unicode_escape(struct json_parser *parser)
{
    UChar32 code;
    UChar32 trail;

    if (!scan_code_unit(&parser->rest, &code)) {
        return false;
    }
    if (!parser->is_jsonb) {
        return true;
    }
    if (U16_IS_LEAD(code) && scan_character(&parser->rest, '\\') &&
        scan_character(&parser->rest, 'u') && scan_code_unit(&parser->rest, &trail) &&
        U16_IS_TRAIL(trail)) {
        code = U16_GET_SUPPLEMENTARY(code, trail);
    }
    if (code == 0 || U_IS_SURROGATE(code)) {
        return false;
    }
    buffer_reserve(&parser->string, U8_MAX_LENGTH);
    U8_APPEND_UNSAFE(parser->string.data, parser->string.length, code);
    return true;
}

static bool parse_escape(struct json_parser *parser)
{
    char letter = scan_peek(&parser->rest);
    const char *known = letter ? strchr(escape_letters, letter) : NULL;

    if (!known) {
        return scan_character(&parser->rest, 'u') && parse_unicode_escape(parser);
    }
    scan_take(&parser->rest, 1);
    buffer_append_byte(&parser->string, (uint8_t)escaped_characters[known - escape_letters]);
    return true;
}

/* After the opening quote. */
static bool read_string(struct json_parser *parser)
{
    buffer_set(&parser->string, scan_while(&parser->rest, is_plain));
    while (scan_character(&parser->rest, '\\')) {
        if (!parse_escape(parser)) {
            return false;
        }
        buffer_append_slice(&parser->string, scan_while(&parser->rest, is_plain));
    }
    return scan_character(&parser->rest, '"');
}

static bool parse_string(struct json_parser *parser)
{
    bool is_valid = read_string(parser);

    json_text_quote(buffer_slice(&parser->string), &parser->out);
    return is_valid;
}

struct slice json_text_unquote(struct slice string, struct arena *arena)
{
    struct json_parser parser = {.rest = slice_from(string, 1), .is_jsonb = true};

    read_string(&parser);
    string = arena_copy(arena, buffer_slice(&parser.string));
    buffer_free(&parser.string);
    return string;
}

static bool scan_digits(struct slice *text)
{
    return scan_while(text, digits_is_digit).length > 0;
}

static bool parse_number(struct json_parser *parser)
{
    struct slice *rest = &parser->rest;
    struct slice text = *rest;
    struct value number;
    struct error ignored;

    scan_character(rest, '-');
    if ((!scan_character(rest, '0') && !scan_digits(rest)) ||
        (scan_character(rest, '.') && !scan_digits(rest))) {
        return false;
    }
    if (scan_character(rest, 'e') || scan_character(rest, 'E')) {
        scan_sign(rest);
        if (!scan_digits(rest)) {
            return false;
        }
    }
    if (!parser->is_jsonb) {
        return true;
    }
    text.length -= rest->length;
    if (parser->out.length > VALUE_MAX_LENGTH / 4 ||
        !numeric_parse(text, &parser->scratch, &number, &ignored)) {
        return false;
    }
    numeric_print(&number, &parser->out);
    return true;
}

static bool parse_array(struct json_parser *parser, int depth)
{
    const char *separator = "";

    buffer_append_byte(&parser->out, '[');
    while (!scan_token(parser, ']')) {
        if (*separator && !scan_token(parser, ',')) {
            return false;
        }
        buffer_append_text(&parser->out, separator);
        if (!parse_value(parser, depth)) {
            return false;
        }
        separator = ", ";
    }
    buffer_append_byte(&parser->out, ']');
    return true;
}

/* Shorter keys come first. Members with the same key stay in the order written. */
static int compare_members(const void *left, const void *right)
{
    const struct member *first = left;
    const struct member *second = right;

    if (first->key.length != second->key.length) {
        return first->key.length < second->key.length ? -1 : 1;
    }
    int order = slice_compare(first->key, second->key);

    return order ? order : (first->start > second->start) - (first->start < second->start);
}

/* Replaces the members' texts, which `out` holds from `start` on, by the object. */
static void assemble_object(struct member *members, size_t count, size_t start, struct buffer *out)
{
    struct buffer object = {0};

    if (count) {
        qsort(members, count, sizeof *members, compare_members);
    }
    buffer_append_byte(&object, '{');
    for (size_t i = 0; i < count; i++) {
        if (i + 1 == count || !slice_equal(members[i].key, members[i + 1].key)) {
            buffer_append_text(&object, object.length > 1 ? ", " : "");
            buffer_append(&object, out->data + members[i].start, members[i].length);
        }
    }
    buffer_append_byte(&object, '}');
    out->length = start;
    buffer_append_slice(out, buffer_slice(&object));
    buffer_free(&object);
}

static bool parse_object(struct json_parser *parser, int depth)
{
    size_t start = parser->out.length;
    struct member *members = NULL;
    size_t count = 0;

    while (!scan_token(parser, '}')) {
        struct member member = {.start = parser->out.length};

        if ((count && !scan_token(parser, ',')) || !scan_token(parser, '"') ||
            !parse_string(parser) || !scan_token(parser, ':')) {
            return false;
        }
        member.key = arena_copy(&parser->scratch, buffer_slice(&parser->string));
        buffer_append_text(&parser->out, ": ");
        if (!parse_value(parser, depth)) {
            return false;
        }
        member.length = parser->out.length - member.start;
        members = arena_extend(&parser->scratch, members, count, sizeof *members);
        members[count++] = member;
    }
    assemble_object(members, count, start, &parser->out);
    return true;
}

static bool parse_value(struct json_parser *parser, int depth)
{
    if (depth > JSON_TEXT_MAX_DEPTH) {
        parser->is_too_deep = true;
        return false;
    }
    if (scan_token(parser, '{')) {
        return parse_object(parser, depth + 1);
    }
    if (scan_token(parser, '[')) {
        return parse_array(parser, depth + 1);
    }
    if (scan_token(parser, '"')) {
        return parse_string(parser);
    }
    struct slice word = scan_while(&parser->rest, scan_is_letter);

    if (!word.length) {
        return parse_number(parser);
    }
    buffer_append_slice(&parser->out, word);
    return slice_equal(word, slice_of("true")) || slice_equal(word, slice_of("false")) ||
           slice_equal(word, slice_of("null"));
}

bool json_text_parse(const struct type *type, struct slice text, struct arena *arena,
                     struct value *out, struct error *err)
{
    struct json_parser parser = {.rest = text, .is_jsonb = type->id == TYPE_JSONB};
    bool is_valid = parse_value(&parser, 0);

    scan_while(&parser.rest, is_json_space);
    is_valid = is_valid && !parser.rest.length;
    if (is_valid) {
        *out = value_bytes(parser.is_jsonb ? arena_copy(arena, buffer_slice(&parser.out)) : text);
    } else if (parser.is_too_deep) {
        error_set(err, ERROR_DATA, "JSON is nested more than %d levels deep", JSON_TEXT_MAX_DEPTH);
    } else {
        scan_fail("json", text, err);
    }
    buffer_free(&parser.out);
    buffer_free(&parser.string);
    arena_free(&parser.scratch);
    return is_valid;
}
