#include "format/json_reader.h"

#include <ctype.h>
#include <unicode/utf16.h>

#include "base/text.h"
#include "data/binary.h"
#include "data/digits.h"
#include "format/charset.h"
#include "format/record/decimal.h"
#include "format/record/unicode.h"

enum {
    END = -1
};

/* Each function takes its place in the text, and returns the place after it, or NULL. */
struct parser {
    const char *end;
    struct buffer *nodes;
    struct arena *arena;
    const char *problem;
    const char *problem_place;
};

static const char *parse_value(struct parser *parser, const char *at, int depth);

static const char *refuse(struct parser *parser, const char *at, const char *problem)
{
    parser->problem = at < parser->end ? problem : "the text ends too soon";
    parser->problem_place = at;
    return NULL;
}

static int peek(const struct parser *parser, const char *at)
{
    return at < parser->end ? (uint8_t)*at : END;
}

static bool is_space(int character)
{
    return character <= ' ' &&
           (character == ' ' || character == '\n' || character == '\r' || character == '\t');
}

static inline const char *skip_spaces(const struct parser *parser, const char *at)
{
    while (is_space(peek(parser, at))) {
        at++;
    }
    return at;
}

static inline void add_node(struct parser *parser, enum json_kind kind, const char *start,
                            const char *end)
{
    struct json_node *node = (struct json_node *)buffer_reserve(parser->nodes, sizeof *node);

    *node = (struct json_node){.kind = kind, .size = 1, .text = {start, (size_t)(end - start)}};
    parser->nodes->length += sizeof *node;
}

static const char *parse_word(struct parser *parser, const char *at, const char *word,
                              enum json_kind kind)
{
    size_t length = strlen(word);

    if ((size_t)(parser->end - at) < length || memcmp(at, word, length) != 0) {
        return refuse(parser, at, "a word is not true, false or null");
    }
    int next = peek(parser, at + length);

    if (next >= '0' && (isalnum(next) || next == '_' || next >= 0x7f)) {
        return refuse(parser, at, "a word is not true, false or null");
    }
    add_node(parser, kind, at, at + length);
    return at + length;
}

/* Adds the number of digits to `count`. There must be one. */
static inline const char *parse_digits(struct parser *parser, const char *at, size_t *count)
{
    const char *start = at;

    while (at < parser->end && digits_is_digit(*at)) {
        at++;
    }
    *count += (size_t)(at - start);
    return at > start ? at : refuse(parser, at, "a digit is missing");
}

static const char *parse_exponent(struct parser *parser, const char *start, const char *at,
                                  size_t *count)
{
    struct decimal_text decimal;

    at = parse_digits(parser, at + (peek(parser, at) == '-' || peek(parser, at) == '+'), count);
    if (at && !decimal_scan((struct slice){start, (size_t)(at - start)}, &decimal)) {
        return refuse(parser, start, "a number's exponent is too large");
    }
    return at;
}

static const char *parse_number(struct parser *parser, const char *start)
{
    const char *at = start + (*start == '-');
    size_t count = 0;

    while (peek(parser, at) == '0' && at + 1 < parser->end && digits_is_digit(at[1])) {
        at++;
    }
    at = parse_digits(parser, at, &count);
    const char *end_of_integer = at;

    if (at && peek(parser, at) == '.') {
        at = parse_digits(parser, at + 1, &count);
    }
    if (at && (peek(parser, at) | ' ') == 'e') {
        at = parse_exponent(parser, start, at + 1, &count);
    }
    if (at && count > JSON_READER_MAX_DIGITS) {
        return refuse(parser, start, "a number has more than 1000 digits");
    }
    if (at) {
        add_node(parser, at == end_of_integer ? JSON_KIND_INTEGER : JSON_KIND_FRACTION, start, at);
    }
    return at;
}

/* `at` is after the backslash. */
static const char *parse_escape(struct parser *parser, const char *at, int32_t *character)
{
    static const char letters[] = "\"\\/bfnrt";
    const char *letter = peek(parser, at) > 0 ? strchr(letters, *at) : NULL;

    if (letter) {
        *character = (uint8_t) "\"\\/\b\f\n\r\t"[letter - letters];
        return at + 1;
    }
    if (peek(parser, at) != 'u') {
        return refuse(parser, at, "an escape is unknown");
    }
    *character = 0;
    for (int i = 1; i <= 4; i++) {
        int digit = at + i < parser->end ? binary_hex_digit(at[i]) : -1;

        if (digit < 0) {
            return refuse(parser, at + i, "a hexadecimal digit is missing");
        }
        *character = *character << 4 | digit;
    }
    return at + 5;
}

/* As in Connect, only the shape of a sequence is checked, and not that it is the shortest. */
static const char *parse_multibyte(struct parser *parser, const char *at, int32_t *character)
{
    int length = __builtin_clz(~((unsigned)(uint8_t)*at << 24));

    if (length < 2 || length > UNICODE_LONGEST) {
        return refuse(parser, at, "the text is not UTF-8");
    }
    *character = *at & 0x7f >> length;
    for (int i = 1; i < length; i++) {
        if ((peek(parser, at + i) & 0xc0) != 0x80) {
            return refuse(parser, at + i, "the text is not UTF-8");
        }
        *character = *character << 6 | (at[i] & 0x3f);
    }
    return at + length;
}

static const char *parse_character(struct parser *parser, const char *at, int32_t *character)
{
    int first = peek(parser, at);

    if (first < ' ') {
        return refuse(parser, at, "a string holds a control character");
    }
    if (first == '\\') {
        return parse_escape(parser, at + 1, character);
    }
    *character = first;
    return first < 0x80 ? at + 1 : parse_multibyte(parser, at, character);
}

/* UTF-8 cannot hold half a surrogate pair. Java writes a question mark for one too. */
static const char *parse_whole_character(struct parser *parser, const char *at, int32_t *character)
{
    at = parse_character(parser, at, character);
    if (at && U16_IS_LEAD(*character)) {
        int32_t trail;
        const char *after = parse_character(parser, at, &trail);

        if (after && U16_IS_TRAIL(trail)) {
            *character = U16_GET_SUPPLEMENTARY(*character, trail);
            return after;
        }
    }
    if (at && (U_IS_SURROGATE(*character) || *character > 0x10ffff)) {
        *character = '?';
    }
    return at;
}

static const char *find_closing_quote(const struct parser *parser, const char *at)
{
    while (at < parser->end && *at != '"') {
        at += *at == '\\' && at + 1 < parser->end ? 2 : 1;
    }
    return at;
}

/* Decoding never makes a string longer. */
static const char *parse_coded_string(struct parser *parser, const char *at)
{
    char *start = arena_bytes(parser->arena, (size_t)(find_closing_quote(parser, at) - at));
    char *out = start;

    for (;;) {
        size_t plain = json_plain_length(at, (size_t)(parser->end - at));
        int32_t character;

        out = mempcpy(out, at, plain);
        at += plain;
        if (peek(parser, at) == '"') {
            add_node(parser, JSON_KIND_STRING, start, out);
            return at + 1;
        }
        at = parse_whole_character(parser, at, &character);
        if (!at) {
            return NULL;
        }
        out += unicode_encode(character, out);
    }
}

static struct json_node *last_node(const struct parser *parser)
{
    return (struct json_node *)(parser->nodes->data + parser->nodes->length) - 1;
}

/* `start` is after the opening quote. */
static inline const char *parse_string(struct parser *parser, const char *start, bool is_name)
{
    const char *at = start + json_plain_length(start, (size_t)(parser->end - start));

    if (peek(parser, at) == '"') {
        add_node(parser, JSON_KIND_STRING, start, at++);
    } else {
        at = parse_coded_string(parser, start);
    }
    if (at && at - start > JSON_READER_MAX_NAME) {
        struct slice text = last_node(parser)->text;

        if (is_name ? text.length > JSON_READER_MAX_NAME
                    : unicode_length(text) > JSON_READER_MAX_STRING) {
            return refuse(parser, start, is_name ? "a name is too long" : "a string is too long");
        }
    }
    return at;
}

static inline const char *parse_name(struct parser *parser, const char *at)
{
    if (peek(parser, at) != '"') {
        return refuse(parser, at, "a name in double quotes is missing");
    }
    at = parse_string(parser, at + 1, true);
    if (!at) {
        return NULL;
    }
    at = skip_spaces(parser, at);
    return peek(parser, at) == ':' ? skip_spaces(parser, at + 1)
                                   : refuse(parser, at, "a colon is missing");
}

static const char *parse_container(struct parser *parser, const char *start, int depth)
{
    bool is_object = *start == '{';
    int closing = is_object ? '}' : ']';
    size_t place = parser->nodes->length;
    const char *at = skip_spaces(parser, start + 1);
    uint32_t count = 0;

    if (depth > JSON_READER_MAX_DEPTH) {
        return refuse(parser, start, "it is nested more than 1000 deep");
    }
    add_node(parser, is_object ? JSON_KIND_OBJECT : JSON_KIND_ARRAY, start, start);
    for (; peek(parser, at) != closing; count++) {
        if (count && peek(parser, at) != ',') {
            return refuse(parser, at, "a comma or a closing bracket is missing");
        }
        at = count ? skip_spaces(parser, at + 1) : at;
        at = is_object ? parse_name(parser, at) : at;
        at = at ? parse_value(parser, at, depth) : NULL;
        if (!at) {
            return NULL;
        }
        at = skip_spaces(parser, at);
    }
    struct json_node *node = (struct json_node *)(parser->nodes->data + place);

    node->count = count;
    node->size = (parser->nodes->length - place) / sizeof *node;
    node->text.length = (size_t)(at + 1 - start);
    return at + 1;
}

static inline const char *parse_value(struct parser *parser, const char *at, int depth)
{
    int first = peek(parser, at);

    switch (first) {
    case '"':
        return parse_string(parser, at + 1, false);
    case '{':
    case '[':
        return parse_container(parser, at, depth + 1);
    case 't':
        return parse_word(parser, at, "true", JSON_KIND_TRUE);
    case 'f':
        return parse_word(parser, at, "false", JSON_KIND_FALSE);
    case 'n':
        return parse_word(parser, at, "null", JSON_KIND_NULL);
    default:
        return first == '-' || digits_is_digit((char)first)
                   ? parse_number(parser, at)
                   : refuse(parser, at, "a value is missing");
    }
}

/* JSON begins with ASCII or a byte order mark, so its first bytes tell. NULL for UTF-8. */
static const char *wide_encoding(struct slice text)
{
    struct decoder decoder = {.rest = text};

    if (text.length < 2 || (text.data[0] > 0 && text.data[1])) {
        return NULL;
    }
    uint64_t pair = decode_big_endian(&decoder, 2);
    uint64_t next = decode_big_endian(&decoder, 2);

    if (!decoder.failed && pair == 0) {
        return "UTF-32BE";
    }
    if (!decoder.failed && (pair == 0xfffe || !(pair & 0xff))) {
        return next == 0 ? "UTF-32LE" : "UTF-16LE";
    }
    if (pair <= 0xff || (!decoder.failed && pair == 0xfeff)) {
        return "UTF-16BE";
    }
    return pair & 0xff ? NULL : "UTF-16LE";
}

static struct slice to_utf8(struct slice text, struct arena *arena)
{
    const char *encoding = wide_encoding(text);

    if (!encoding) {
        return text.length > 3 && text.data[0] == '\xef' ? text_skip_bom(text) : text;
    }
    struct charset *charset = charset_open(encoding);
    struct buffer decoded = {0};

    charset_decode(charset, text, &decoded);
    text = arena_copy(arena, text_skip_bom(buffer_slice(&decoded)));
    buffer_free(&decoded);
    charset_close(charset);
    return text;
}

static struct parser begin(struct json_reader *reader, struct slice text, struct arena *arena)
{
    buffer_reset(&reader->nodes);
    return (struct parser){.end = text.data + text.length, .nodes = &reader->nodes, .arena = arena};
}

const struct json_node *json_read(struct json_reader *reader, struct slice text,
                                  struct arena *arena, struct error *err)
{
    text = text.length ? to_utf8(text, arena) : slice_of("");
    struct parser parser = begin(reader, text, arena);
    const char *at = skip_spaces(&parser, text.data);

    if (at == parser.end) {
        add_node(&parser, JSON_KIND_NULL, at, at);
    } else {
        at = parse_value(&parser, at, 0);
    }
    const struct json_node *root = (const struct json_node *)reader->nodes.data;

    if (at && at < parser.end && !is_space(*at) &&
        (root->kind == JSON_KIND_INTEGER || root->kind == JSON_KIND_FRACTION)) {
        at = refuse(&parser, at, "a number runs into something else");
    }
    if (!at) {
        error_set(err, ERROR_DATA, "invalid JSON at byte %td: %s", parser.problem_place - text.data,
                  parser.problem);
        return NULL;
    }
    return root;
}

const struct json_node *json_read_inner(struct json_reader *reader, struct slice *rest, int depth,
                                        struct arena *arena)
{
    struct parser parser = begin(reader, *rest, arena);
    const char *at = parse_value(&parser, skip_spaces(&parser, rest->data), depth);

    if (!at) {
        return NULL;
    }
    *rest = (struct slice){at, (size_t)(parser.end - at)};
    return (const struct json_node *)reader->nodes.data;
}

bool json_read_token(struct slice *rest, struct slice token)
{
    while (rest->length && is_space((uint8_t)rest->data[0])) {
        *rest = slice_from(*rest, 1);
    }
    bool is_next = slice_starts_with(*rest, token);

    *rest = slice_from(*rest, is_next ? token.length : 0);
    return is_next;
}

const struct json_node *json_node_member(const struct json_node *object, const char *name)
{
    const struct json_node *found = NULL;
    const struct json_node *key = object + 1;

    for (uint32_t i = 0; object->kind == JSON_KIND_OBJECT && i < object->count; i++) {
        found = slice_equal(key->text, slice_of(name)) ? key + 1 : found;
        key = json_node_next(key + 1);
    }
    return found;
}

void json_reader_free(struct json_reader *reader)
{
    buffer_free(&reader->nodes);
}
