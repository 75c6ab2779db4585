#include "data/array.h"

#include "data/row.h"
#include "data/scanner.h"

void array_open(const struct value *array, struct array_reader *out)
{
    *out = (struct array_reader){.decoder = {.rest = value_slice(array)}};
    size_t dimension_count = decode_byte(&out->decoder);
    uint64_t count = 1;

    if (dimension_count == 0 || dimension_count > ARRAY_MAX_DIMENSIONS) {
        return;
    }
    for (size_t i = 0; i < dimension_count; i++) {
        int32_t length = (int32_t)decode_varint(&out->decoder);

        out->shape.lengths[i] = length;
        out->shape.lower_bounds[i] = (int32_t)decode_signed(&out->decoder);
        count *= (uint32_t)length;
        if (length <= 0 || count > out->decoder.rest.length) {
            return; /* Every element takes a byte at least. */
        }
    }
    out->shape.dimension_count = dimension_count;
    out->remaining = count;
}

bool array_next(struct array_reader *reader, struct value *out)
{
    if (!reader->remaining) {
        *out = (struct value){0};
        return false;
    }
    reader->remaining--;
    value_decode(&reader->decoder, out);
    return true;
}

struct value array_value(const struct array_shape *shape, struct slice elements,
                         struct arena *arena)
{
    /* With room for two varints a dimension, the buffer never grows. */
    size_t room = 1 + shape->dimension_count * 2 * 10 + elements.length;
    struct buffer bytes = {.data = arena_bytes(arena, room), .capacity = room};

    buffer_append_byte(&bytes, (uint8_t)shape->dimension_count);
    for (size_t i = 0; i < shape->dimension_count; i++) {
        buffer_append_varint(&bytes, (uint64_t)shape->lengths[i]);
        buffer_append_signed(&bytes, shape->lower_bounds[i]);
    }
    buffer_append_slice(&bytes, elements);
    return value_bytes(buffer_slice(&bytes));
}

static int compare_numbers(const int32_t *left, const int32_t *right, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (left[i] != right[i]) {
            return left[i] < right[i] ? -1 : 1;
        }
    }
    return 0;
}

static int compare_shapes(const struct array_shape *left, const struct array_shape *right)
{
    size_t count = left->dimension_count;

    if (count != right->dimension_count) {
        return count < right->dimension_count ? -1 : 1;
    }
    int order = compare_numbers(left->lengths, right->lengths, count);

    return order ? order : compare_numbers(left->lower_bounds, right->lower_bounds, count);
}

int array_compare(const struct type *type, const struct value *left, const struct value *right)
{
    struct array_reader first;
    struct array_reader second;

    array_open(left, &first);
    array_open(right, &second);
    while (first.remaining && second.remaining) {
        struct value one;
        struct value other;

        array_next(&first, &one);
        array_next(&second, &other);
        int order = value_is_null(&one) || value_is_null(&other)
                        ? value_is_null(&one) - value_is_null(&other)
                        : value_compare(type->element, &one, &other);

        if (order) {
            return order;
        }
    }
    if (first.remaining || second.remaining) {
        return first.remaining ? 1 : -1;
    }
    return compare_shapes(&first.shape, &second.shape);
}

static char delimiter_of(const struct type *type)
{
    return (char)(type->delimiter ? type->delimiter : ',');
}

struct array_parser {
    const struct type *type;
    struct slice text;
    struct slice rest;
    struct array_shape shape; /* A length is 0 until the first list of its dimension ends. */
    struct buffer elements;
    char *unescaped; /* Room for any one element. */
    struct arena *arena;
    struct error *err;
};

static bool fail_malformed(struct array_parser *parser, const char *cause)
{
    error_set(parser->err, ERROR_DATA, "malformed array literal: \"%.*s\"",
              SLICE_ARGUMENTS(parser->text));
    error_cause(parser->err, "%s", cause);
    return false;
}

static bool scan_quoted(struct array_parser *parser, struct slice *out)
{
    size_t length = 0;

    while (!scan_character(&parser->rest, '"')) {
        scan_character(&parser->rest, '\\');
        if (!parser->rest.length) {
            return false;
        }
        parser->unescaped[length++] = *scan_take(&parser->rest, 1).data;
    }
    *out = (struct slice){parser->unescaped, length};
    return true;
}

static bool scan_bare(struct array_parser *parser, struct slice *out, bool *is_null)
{
    size_t length = 0;
    size_t kept = 0; /* Without the spaces at the end. */
    bool has_escape = false;

    while (scan_peek(&parser->rest) != delimiter_of(parser->type) &&
           scan_peek(&parser->rest) != '}') {
        bool is_escaped = scan_character(&parser->rest, '\\');
        char character = scan_peek(&parser->rest);

        if (!parser->rest.length || (!is_escaped && (character == '{' || character == '"'))) {
            return false;
        }
        scan_take(&parser->rest, 1);
        parser->unescaped[length++] = character;
        kept = is_escaped || !scan_is_space(character) ? length : kept;
        has_escape = has_escape || is_escaped;
    }
    *out = (struct slice){parser->unescaped, kept};
    *is_null = !has_escape && scan_is_word(*out, "null");
    return kept > 0;
}

static bool parse_element(struct array_parser *parser)
{
    struct slice text;
    struct value element = {0};
    bool is_null = false;

    if (!(scan_character(&parser->rest, '"') ? scan_quoted(parser, &text)
                                             : scan_bare(parser, &text, &is_null))) {
        return fail_malformed(parser, "An element is missing or unfinished.");
    }
    if (!is_null &&
        !value_parse(parser->type->element, text, parser->arena, &element, parser->err)) {
        return false;
    }
    value_encode(&element, &parser->elements);
    return true;
}

static bool parse_list(struct array_parser *parser, size_t dimension)
{
    bool is_last = dimension + 1 == parser->shape.dimension_count;
    int32_t *expected = &parser->shape.lengths[dimension];
    int32_t length = 0;

    if (!scan_character(&parser->rest, '{')) {
        return fail_malformed(parser, "Elements and lists of elements are mixed.");
    }
    do {
        scan_spaces(&parser->rest);
        if (!(is_last ? parse_element(parser) : parse_list(parser, dimension + 1))) {
            return false;
        }
        length++;
        scan_spaces(&parser->rest);
    } while (scan_character(&parser->rest, delimiter_of(parser->type)));
    if (!scan_character(&parser->rest, '}')) {
        return fail_malformed(parser, "A delimiter or a closing brace is missing.");
    }
    if (*expected && *expected != length) {
        return fail_malformed(parser, "The lengths within a dimension differ.");
    }
    *expected = length;
    return true;
}

static bool scan_bound(struct slice *text, int64_t *out)
{
    bool is_negative = scan_sign(text);
    size_t length = scan_number(text, out);

    *out = is_negative ? -*out : *out;
    return length && *out >= INT32_MIN && *out < INT32_MAX;
}

/* "[0:1][1:3]=", if it is there. */
static bool scan_bounds(struct slice *text, struct array_shape *shape)
{
    while (scan_character(text, '[')) {
        int64_t lower = 1;
        int64_t upper;

        if (shape->dimension_count == ARRAY_MAX_DIMENSIONS || !scan_bound(text, &upper)) {
            return false;
        }
        if (scan_character(text, ':')) {
            lower = upper;
            if (!scan_bound(text, &upper)) {
                return false;
            }
        }
        if (!scan_character(text, ']') || upper < lower || upper - lower >= INT32_MAX) {
            return false;
        }
        shape->lower_bounds[shape->dimension_count] = (int32_t)lower;
        shape->lengths[shape->dimension_count++] = (int32_t)(upper - lower + 1);
        scan_spaces(text);
    }
    return !shape->dimension_count || scan_character(text, '=');
}

static bool parse_whole(struct array_parser *parser)
{
    struct array_shape *shape = &parser->shape;
    size_t depth = 0;

    scan_spaces(&parser->rest);
    if (!scan_bounds(&parser->rest, shape)) {
        return fail_malformed(parser, "Its bounds are not of the form [lower:upper]=.");
    }
    scan_spaces(&parser->rest);
    struct slice inside = parser->rest;

    for (; scan_character(&inside, '{'); scan_spaces(&inside)) {
        depth++;
    }
    if (depth == 0 || depth > ARRAY_MAX_DIMENSIONS) {
        return fail_malformed(parser, "An array starts with one to six opening braces.");
    }
    if (shape->dimension_count && shape->dimension_count != depth) {
        return fail_malformed(parser, "Its bounds do not match its contents.");
    }
    if (depth == 1 && !shape->dimension_count && scan_character(&inside, '}')) {
        parser->rest = inside;
    } else {
        while (shape->dimension_count < depth) {
            shape->lower_bounds[shape->dimension_count++] = 1;
        }
        if (!parse_list(parser, 0)) {
            return false;
        }
    }
    scan_spaces(&parser->rest);
    return !parser->rest.length || fail_malformed(parser, "Text follows the closing brace.");
}

bool array_parse(const struct type *type, struct slice text, struct arena *arena, struct value *out,
                 struct error *err)
{
    struct array_parser parser = {.type = type,
                                  .text = text,
                                  .rest = text,
                                  .unescaped = arena_bytes(arena, text.length),
                                  .arena = arena,
                                  .err = err};
    bool is_valid = parse_whole(&parser);

    if (is_valid) {
        *out = array_value(&parser.shape, buffer_slice(&parser.elements), arena);
    }
    buffer_free(&parser.elements);
    return is_valid;
}

static void write_list(const struct type *type, struct array_reader *reader, size_t dimension,
                       const struct array_syntax *syntax, struct buffer *out)
{
    size_t dimension_count = reader->shape.dimension_count;

    buffer_append_byte(out, (uint8_t)syntax->open);
    for (int32_t i = 0; dimension_count && i < reader->shape.lengths[dimension]; i++) {
        struct value element;

        if (i) {
            buffer_append_byte(out, (uint8_t)syntax->separator);
        }
        if (dimension + 1 < dimension_count) {
            write_list(type, reader, dimension + 1, syntax, out);
        } else if (array_next(reader, &element)) {
            syntax->write_element(type, &element, out);
        }
    }
    buffer_append_byte(out, (uint8_t)syntax->close);
}

void array_write(const struct type *type, const struct value *value,
                 const struct array_syntax *syntax, struct buffer *out)
{
    struct array_reader reader;

    array_open(value, &reader);
    write_list(type, &reader, 0, syntax, out);
}

static bool needs_escape(char character)
{
    return character == '"' || character == '\\';
}

/* Quotes what was appended from `start` on, if it would not read back as it is. */
static void quote_element(size_t start, char delimiter, struct buffer *out)
{
    struct slice text = slice_from(buffer_slice(out), start);
    bool needs_quotes = !text.length || scan_is_word(text, "null");
    size_t extra = 2;

    for (size_t i = 0; i < text.length; i++) {
        char character = text.data[i];

        extra += needs_escape(character);
        needs_quotes = needs_quotes || needs_escape(character) || character == delimiter ||
                       character == '{' || character == '}' || scan_is_space(character);
    }
    if (!needs_quotes) {
        return;
    }
    char *target = buffer_reserve(out, extra) + extra;

    *--target = '"';
    for (size_t i = out->length; i > start; i--) {
        *--target = out->data[i - 1];
        if (needs_escape(*target)) {
            *--target = '\\';
        }
    }
    *--target = '"';
    out->length += extra;
}

static void print_element(const struct type *type, const struct value *element, struct buffer *out)
{
    size_t start = out->length;

    if (value_is_null(element)) {
        buffer_append_text(out, "NULL");
        return;
    }
    value_print(type->element, element, out);
    quote_element(start, delimiter_of(type), out);
}

static void print_bounds(const struct array_shape *shape, struct buffer *out)
{
    bool all_start_at_one = true;

    for (size_t i = 0; i < shape->dimension_count; i++) {
        all_start_at_one = all_start_at_one && shape->lower_bounds[i] == 1;
    }
    if (all_start_at_one) {
        return;
    }
    for (size_t i = 0; i < shape->dimension_count; i++) {
        long lower = shape->lower_bounds[i];

        buffer_printf(out, "[%ld:%ld]", lower, lower + shape->lengths[i] - 1);
    }
    buffer_append_byte(out, '=');
}

void array_print(const struct type *type, const struct value *value, struct buffer *out)
{
    struct array_syntax syntax = {
        .open = '{', .separator = delimiter_of(type), .close = '}', .write_element = print_element};
    struct array_reader reader;

    array_open(value, &reader);
    print_bounds(&reader.shape, out);
    write_list(type, &reader, 0, &syntax, out);
}
