/* Functions that build text: padding, quoting, formatting and splitting. */
#include <inttypes.h>
#include <unicode/utf8.h>

#include "base/text.h"
#include "data/scanner.h"
#include "expr/characters.h"
#include "expr/functions/family.h"

enum {
    ON_THE_LEFT,
    ON_THE_RIGHT
};

static bool pad(const struct call *call, struct value *out)
{
    struct slice kept = characters_first(call_slice(call, 0), call_integer(call, 1));
    struct slice fill = call_count(call) > 2 ? call_slice(call, 2) : slice_of(" ");
    int64_t missing = fill.length ? call_integer(call, 1) - characters_count(kept) : 0;
    int64_t fill_length = characters_count(fill);
    struct buffer *text = workbench_text();

    if (missing > 0 &&
        !call_require_length(call, (__int128)call_integer(call, 1) * U8_MAX_LENGTH + 4)) {
        return false;
    }
    buffer_append(text, kept.data, call_variant(call) == ON_THE_RIGHT ? kept.length : 0);
    for (; missing > 0; missing -= fill_length) {
        buffer_append_slice(text, characters_first(fill, missing));
    }
    buffer_append(text, kept.data, call_variant(call) == ON_THE_LEFT ? kept.length : 0);
    return call_return_copy(call, text, out);
}

static bool repeat(const struct call *call, struct value *out)
{
    struct slice piece = call_slice(call, 0);
    struct buffer *text = workbench_text();

    if (!call_require_length(call, (__int128)call_integer(call, 1) * piece.length)) {
        return false;
    }
    for (int64_t i = 0; piece.length && i < call_integer(call, 1); i++) {
        buffer_append_slice(text, piece);
    }
    return call_return_copy(call, text, out);
}

static bool reverse(const struct call *call, struct value *out)
{
    struct slice rest = call_slice(call, 0);
    char *reversed = arena_bytes(call->arena, rest.length);

    *out = value_bytes((struct slice){reversed, rest.length});
    while (rest.length) {
        struct slice character = scan_take(&rest, characters_first(rest, 1).length);

        memcpy(reversed + rest.length, character.data, character.length);
    }
    return true;
}

static bool translate(const struct call *call, struct value *out)
{
    struct slice from = call_slice(call, 1);
    struct buffer *text = workbench_text();

    for (struct slice rest = call_slice(call, 0); rest.length; rest = characters_after(rest, 1)) {
        struct slice character = characters_first(rest, 1);
        const char *found =
            from.length ? memmem(from.data, from.length, character.data, character.length) : NULL;

        if (found) {
            int64_t position =
                characters_count((struct slice){from.data, (size_t)(found - from.data)});

            character = characters_first(characters_after(call_slice(call, 2), position), 1);
        }
        buffer_append_slice(text, character);
    }
    return call_return_copy(call, text, out);
}

static bool overlay(const struct call *call, struct value *out)
{
    int64_t start = call_integer(call, 2);
    int64_t count =
        call_count(call) > 3 ? call_integer(call, 3) : characters_count(call_slice(call, 1));
    struct buffer *text = workbench_text();

    if (start <= 0) {
        return call_fail(call, "negative substring length not allowed");
    }
    if (start + count > INT32_MAX) {
        return fail_out_of_range("integer", call->err);
    }
    buffer_append_slice(text, characters_first(call_slice(call, 0), start - 1));
    buffer_append_slice(text, call_slice(call, 1));
    buffer_append_slice(text, characters_after(call_slice(call, 0), start + count - 1));
    return call_return_copy(call, text, out);
}

static bool first_code(const struct call *call, struct value *out)
{
    struct slice text = call_slice(call, 0);
    size_t length = 0;
    int32_t code = 0;

    if (text.length) {
        U8_NEXT_OR_FFFD(text.data, length, text.length, code);
    }
    *out = value_integer(code);
    return true;
}

static bool character_of(const struct call *call, struct value *out)
{
    int32_t code = (int32_t)call_integer(call, 0);
    char *bytes = arena_bytes(call->arena, U8_MAX_LENGTH);
    size_t length = 0;

    if (code <= 0) {
        return call_fail(call, code ? "character number must be positive"
                                    : "null character not permitted");
    }
    if (code > 0x10ffff || U_IS_SURROGATE(code)) {
        error_set(call->err, ERROR_DATA, "requested character %s for encoding: %d",
                  U_IS_SURROGATE(code) ? "not valid" : "too large", code);
        return false;
    }
    U8_APPEND_UNSAFE(bytes, length, code);
    *out = value_bytes((struct slice){bytes, length});
    return true;
}

static bool to_hex(const struct call *call, struct value *out)
{
    uint64_t bits = (uint64_t)call_integer(call, 0) &
                    (call_variant(call) == TYPE_BIGINT ? UINT64_MAX : UINT32_MAX);

    *out = value_bytes(slice_of(arena_printf(call->arena, "%" PRIx64, bits)));
    return true;
}

static bool bit_length(const struct call *call, struct value *out)
{
    *out = value_integer((int64_t)call->arguments[0].length * 8);
    return out->integer <= INT32_MAX || fail_out_of_range("integer", call->err);
}

static void append_quoted(struct slice text, char quote, struct buffer *out)
{
    bool escapes = quote == '\'' && text.length && memchr(text.data, '\\', text.length);

    buffer_append(out, "E", escapes);
    buffer_append_byte(out, (uint8_t)quote);
    for (size_t i = 0; i < text.length; i++) {
        buffer_append(out, &text.data[i],
                      text.data[i] == quote || (escapes && text.data[i] == '\\'));
        buffer_append(out, &text.data[i], 1);
    }
    buffer_append_byte(out, (uint8_t)quote);
}

static bool is_plain_in_name(char character)
{
    return (character >= 'a' && character <= 'z') || digits_is_digit(character) || character == '_';
}

/* PostgreSQL's keywords that cannot be a name everywhere. */
static bool keyword_needs_quotes(struct slice name)
{
    static const char keywords[] =
        " all analyse analyze and any array as asc asymmetric authorization between bigint binary "
        "bit boolean both case cast char character check coalesce collate collation column "
        "concurrently constraint create cross current_catalog current_date current_role "
        "current_schema current_time current_timestamp current_user dec decimal default deferrable "
        "desc distinct do else end except exists extract false fetch float for foreign freeze from "
        "full grant greatest group grouping having ilike in initially inner inout int integer "
        "intersect interval into is isnull join lateral leading least left like limit localtime "
        "localtimestamp national natural nchar none normalize not notnull null nullif numeric "
        "offset on only or order out outer overlaps overlay placing position precision primary "
        "real references returning right row select session_user setof similar smallint some "
        "substring symmetric table tablesample then time timestamp to trailing treat trim true "
        "union unique user using values varchar variadic verbose when where window with "
        "xmlattributes xmlconcat xmlelement xmlexists xmlforest xmlnamespaces xmlparse xmlpi "
        "xmlroot xmlserialize xmltable ";

    for (struct slice rest = slice_of(keywords); scan_character(&rest, ' ');) {
        if (slice_equal(scan_while(&rest, is_plain_in_name), name)) {
            return true;
        }
    }
    return false;
}

static void append_name(struct slice name, struct buffer *out)
{
    struct slice rest = name;

    if (scan_while(&rest, is_plain_in_name).length && !rest.length &&
        !digits_is_digit(name.data[0]) && !keyword_needs_quotes(name)) {
        buffer_append_slice(out, name);
    } else {
        append_quoted(name, '"', out);
    }
}

/* The variant is the letter that format has for it. */
static bool append_as(const struct call *call, char letter, size_t argument, struct buffer *out)
{
    const struct value *value = &call->arguments[argument];
    size_t start = out->length;

    if (value_is_null(value)) {
        buffer_append_text(out, letter == 'L' ? "NULL" : "");
        return letter != 'I' ||
               call_fail(call, "null values cannot be formatted as an SQL identifier");
    }
    value_print(call_type(call, argument), value, out);
    if (letter != 's') {
        struct slice text = arena_copy(call->arena, slice_from(buffer_slice(out), start));

        out->length = start;
        if (letter == 'I') {
            append_name(text, out);
        } else {
            append_quoted(text, '\'', out);
        }
    }
    return true;
}

static bool quote(const struct call *call, struct value *out)
{
    struct buffer *text = workbench_text();

    return append_as(call, (char)call_variant(call), 0, text) && call_return_copy(call, text, out);
}

struct formatter {
    const struct call *call;
    struct slice rest;
    int64_t next; /* The argument that is taken when none is named. */
};

/* Consumes "n$" if it is there, which makes that argument the next. */
static bool scan_position(struct formatter *formatter)
{
    struct slice rest = formatter->rest;
    int64_t position;

    if (!scan_number(&rest, &position) || !scan_character(&rest, '$')) {
        return true;
    }
    formatter->rest = rest;
    formatter->next = position;
    return position || call_fail(formatter->call,
                                 "format specifies argument 0, but arguments are numbered from 1");
}

static bool take_argument(struct formatter *formatter, size_t *out)
{
    if (formatter->next >= (int64_t)call_count(formatter->call)) {
        return call_fail(formatter->call, "too few arguments for format()");
    }
    *out = (size_t)formatter->next++;
    return true;
}

static bool scan_width(struct formatter *formatter, int64_t *width)
{
    const struct call *call = formatter->call;
    size_t argument;

    if (!scan_character(&formatter->rest, '*')) {
        scan_number(&formatter->rest, width);
        return true;
    }
    if (!scan_position(formatter) || !take_argument(formatter, &argument)) {
        return false;
    }
    *width = value_is_null(&call->arguments[argument]) ? 0 : call_integer(call, argument);
    return value_is_null(&call->arguments[argument]) ||
           type_is_integer(call_type(call, argument)) ||
           call_fail(call, "a width for format() must be an integer");
}

/* After the percent sign. */
static bool format_one(struct formatter *formatter, struct buffer *out)
{
    const struct call *call = formatter->call;
    struct formatter named = *formatter;
    size_t start = out->length;
    bool is_left = false;
    int64_t width = 0;
    size_t argument;

    if (!scan_position(&named)) {
        return false;
    }
    bool has_position = named.rest.length != formatter->rest.length;

    for (formatter->rest = named.rest; scan_character(&formatter->rest, '-');) {
        is_left = true;
    }
    if (!scan_width(formatter, &width) || !call_require_length(call, digits_magnitude(width))) {
        return false;
    }
    if (!formatter->rest.length) {
        return call_fail(call, "unterminated format() type specifier");
    }
    if (!strchr("sIL", formatter->rest.data[0])) {
        error_set(call->err, ERROR_DATA, "unrecognized format() type specifier \"%.*s\"",
                  SLICE_ARGUMENTS(characters_first(formatter->rest, 1)));
        return false;
    }
    formatter->next = has_position ? named.next : formatter->next;
    if (!take_argument(formatter, &argument) ||
        !append_as(call, *scan_take(&formatter->rest, 1).data, argument, out)) {
        return false;
    }
    size_t length = out->length - start;
    int64_t missing =
        (int64_t)digits_magnitude(width) - characters_count(slice_from(buffer_slice(out), start));

    if (missing > 0) {
        char *end = buffer_reserve(out, (size_t)missing);
        size_t shift = is_left || width < 0 ? 0 : (size_t)missing;

        memmove(end - length + shift, end - length, length);
        memset(shift ? end - length : end, ' ', (size_t)missing);
        out->length += (size_t)missing;
    }
    return call_require_length(call, out->length);
}

static bool format(const struct call *call, struct value *out)
{
    struct formatter formatter = {.call = call, .rest = call_slice(call, 0), .next = 1};
    struct buffer *text = workbench_text();

    while (formatter.rest.length) {
        struct slice symbol = scan_take(&formatter.rest, 1);

        if (symbol.data[0] != '%' || scan_character(&formatter.rest, '%')) {
            buffer_append_slice(text, symbol);
        } else if (!format_one(&formatter, text)) {
            return false;
        }
    }
    return value_is_null(&call->arguments[0]) || call_return_copy(call, text, out);
}

static bool join_arguments(const struct call *call, struct value *out)
{
    struct buffer *text = workbench_text();
    bool has_any = false;

    for (size_t i = 1; i < call_count(call) && text->length <= VALUE_MAX_LENGTH; i++) {
        if (!value_is_null(&call->arguments[i])) {
            buffer_append(text, call->arguments[0].bytes, has_any ? call->arguments[0].length : 0);
            value_print(call_type(call, i), &call->arguments[i], text);
            has_any = true;
        }
    }
    return value_is_null(&call->arguments[0]) || call_return_copy(call, text, out);
}

static const struct value *null_text_of(const struct call *call)
{
    return call_count(call) > 2 && !value_is_null(&call->arguments[2]) ? &call->arguments[2] : NULL;
}

static bool join_elements(const struct call *call, struct value *out)
{
    struct buffer *text = workbench_text();
    struct array_reader reader;
    struct value element;
    bool has_any = false;

    array_open(&call->arguments[0], &reader);
    while (text->length <= VALUE_MAX_LENGTH && array_next(&reader, &element)) {
        if (value_is_null(&element) && !null_text_of(call)) {
            continue;
        }
        buffer_append(text, call->arguments[1].bytes, has_any ? call->arguments[1].length : 0);
        if (value_is_null(&element)) {
            buffer_append_slice(text, call_slice(call, 2));
        } else {
            value_print(call_type(call, 0)->element, &element, text);
        }
        has_any = true;
    }
    return value_is_null(&call->arguments[0]) || value_is_null(&call->arguments[1]) ||
           call_return_copy(call, text, out);
}

/* A NULL delimiter splits into characters, and an empty one not at all. */
static bool split(const struct call *call, struct value *out)
{
    struct slice rest = call_slice(call, 0);
    struct slice delimiter = call_slice(call, 1);
    struct array_builder parts = array_builder_start();

    for (bool has_more = rest.length > 0; has_more;) {
        const char *found = delimiter.length
                                ? memmem(rest.data, rest.length, delimiter.data, delimiter.length)
                                : NULL;
        size_t length = value_is_null(&call->arguments[1]) ? characters_first(rest, 1).length
                        : found                            ? (size_t)(found - rest.data)
                                                           : rest.length;
        struct value part = value_bytes(scan_take(&rest, length));

        array_builder_add(&parts, null_text_of(call) && value_identical(&part, null_text_of(call))
                                      ? (struct value){0}
                                      : part);
        has_more = rest.length > 0;
        scan_take(&rest, found ? delimiter.length : 0);
    }
    return value_is_null(&call->arguments[0]) || array_builder_finish(&parts, call, out);
}

/* The variant says whether it counts NULLs, or the others. */
static bool count_nulls(const struct call *call, struct value *out)
{
    *out = value_integer(0);
    for (size_t i = 0; i < call_count(call); i++) {
        out->integer += value_is_null(&call->arguments[i]) == call_variant(call);
    }
    return true;
}

const struct function variadic_functions[] = {
    {.name = "format",
     .parameters = {TYPE_TEXT},
     .result = TYPE_TEXT,
     .eval = format,
     .accepts_null = true},
    {.name = "concat_ws",
     .parameters = {TYPE_TEXT},
     .result = TYPE_TEXT,
     .eval = join_arguments,
     .accepts_null = true},
    {.name = "num_nulls",
     .result = TYPE_INTEGER,
     .eval = count_nulls,
     .variant = true,
     .accepts_null = true,
     .never_fails = true},
    {.name = "num_nonnulls",
     .result = TYPE_INTEGER,
     .eval = count_nulls,
     .accepts_null = true,
     .never_fails = true},
    {0},
};

#define T TYPE_TEXT
#define N TYPE_INTEGER
#define SPLIT(text, ...)                                                                           \
    {                                                                                              \
        .name = (text), .result = TYPE_ARRAY, .element = T, .eval = split, .accepts_null = true,   \
        .collation_use = COLLATION_EQUALITY, .parameters = {                                       \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }
#define JOIN(...)                                                                                  \
    {                                                                                              \
        .name = "array_to_string", .result = T, .eval = join_elements, .accepts_null = true,       \
        .parameters = {                                                                            \
            TYPE_ARRAY,                                                                            \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }

const struct function string_functions[] = {
    FUNCTION("lpad", T, pad, ON_THE_LEFT, T, N),
    FUNCTION("lpad", T, pad, ON_THE_LEFT, T, N, T),
    FUNCTION("rpad", T, pad, ON_THE_RIGHT, T, N),
    FUNCTION("rpad", T, pad, ON_THE_RIGHT, T, N, T),
    FUNCTION("repeat", T, repeat, 0, T, N),
    SAFE_FUNCTION("reverse", T, reverse, 0, T),
    FUNCTION("translate", T, translate, 0, T, T, T),
    FUNCTION("overlay", T, overlay, 0, T, T, N),
    FUNCTION("overlay", T, overlay, 0, T, T, N, N),
    SAFE_FUNCTION("ascii", N, first_code, 0, T),
    FUNCTION("chr", T, character_of, 0, N),
    SAFE_FUNCTION("to_hex", T, to_hex, N, N),
    SAFE_FUNCTION("to_hex", T, to_hex, TYPE_BIGINT, TYPE_BIGINT),
    FUNCTION("bit_length", N, bit_length, 0, T),
    FUNCTION("bit_length", N, bit_length, 0, TYPE_BYTEA),
    FUNCTION("quote_ident", T, quote, 'I', T),
    FUNCTION("quote_literal", T, quote, 'L', T),
    {.name = "quote_nullable",
     .parameters = {T},
     .result = T,
     .eval = quote,
     .variant = 'L',
     .accepts_null = true},
    SPLIT("string_to_array", T, T),
    SPLIT("string_to_array", T, T, T),
    SPLIT("string_to_table", T, T),
    SPLIT("string_to_table", T, T, T),
    JOIN(T),
    JOIN(T, T),
    {0},
};
