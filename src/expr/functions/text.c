/* Functions on text and bytea. */
#include <unicode/ucasemap.h>
#include <unicode/uchar.h>

#include "expr/characters.h"
#include "expr/function.h"

enum {
    IN_CHARACTERS,
    IN_BYTES
};

enum {
    TO_LOWER,
    TO_UPPER,
    TO_TITLE
};

enum {
    TRIM_START = 1,
    TRIM_END = 2
};

static bool measure(const struct call *call, struct value *out)
{
    if (call_variant(call) == IN_BYTES) {
        *out = value_integer(call->arguments[0].length);
    } else {
        bool is_padded = call_type(call, 0)->id == TYPE_CHAR;

        *out = value_integer(characters_count(is_padded ? value_unpadded(&call->arguments[0])
                                                        : call_slice(call, 0)));
    }
    return true;
}

static bool concatenate(const struct call *call, struct value *out)
{
    struct buffer text = {0};

    for (size_t i = 0; i < call->expr->argument_count && text.length <= VALUE_MAX_LENGTH; i++) {
        if (call_variant(call) == IN_BYTES) {
            buffer_append_slice(&text, call_slice(call, i));
        } else if (!value_is_null(&call->arguments[i])) {
            value_print(call_type(call, i), &call->arguments[i], &text);
        }
    }
    return call_return_buffer(call, &text, out);
}

static void map_ascii(struct slice text, bool to_upper, struct buffer *out)
{
    char first = to_upper ? 'a' : 'A';

    buffer_append_slice(out, text);
    for (size_t i = 0; i < out->length; i++) {
        if (out->data[i] >= first && out->data[i] <= first + 'z' - 'a') {
            out->data[i] ^= 'a' ^ 'A';
        }
    }
}

static UChar32 map_character(UChar32 code, bool to_upper, bool has_dotless_i)
{
    enum {
        CAPITAL_DOTTED_I = 0x130,
        SMALL_DOTLESS_I = 0x131
    };

    if (has_dotless_i && code == (to_upper ? 'i' : 'I')) {
        return to_upper ? CAPITAL_DOTTED_I : SMALL_DOTLESS_I;
    }
    return to_upper ? u_toupper(code) : u_tolower(code);
}

static bool is_turkic(const char *locale)
{
    return strncmp(locale, "tr_", 3) == 0 || strncmp(locale, "az_", 3) == 0;
}

static void map_simple(struct slice text, bool to_upper, const char *locale, struct buffer *out)
{
    bool has_dotless_i = is_turkic(locale);

    for (size_t i = 0; i < text.length;) {
        UChar32 code;

        U8_NEXT_OR_FFFD(text.data, i, text.length, code);
        code = map_character(code, to_upper, has_dotless_i);
        buffer_reserve(out, U8_MAX_LENGTH);
        U8_APPEND_UNSAFE(out->data, out->length, code);
    }
}

static bool map_fully(struct slice text, int direction, const char *locale, struct buffer *out)
{
    enum {
        LARGEST_GROWTH = 3
    };
    size_t room =
        text.length < INT32_MAX / LARGEST_GROWTH ? text.length * LARGEST_GROWTH : INT32_MAX;
    UErrorCode status = U_ZERO_ERROR;
    UCaseMap *map = ucasemap_open(locale, 0, &status);

    if (U_SUCCESS(status) && text.length && direction == TO_TITLE) {
        out->length = (size_t)ucasemap_utf8ToTitle(map, buffer_reserve(out, room), (int32_t)room,
                                                   text.data, (int32_t)text.length, &status);
    } else if (U_SUCCESS(status) && text.length) {
        out->length = (size_t)(direction == TO_UPPER ? ucasemap_utf8ToUpper : ucasemap_utf8ToLower)(
            map, buffer_reserve(out, room), (int32_t)room, text.data, (int32_t)text.length,
            &status);
    }
    ucasemap_close(map);
    return U_SUCCESS(status);
}

/* A word is a run of letters and digits. */
static void map_words(struct slice text, bool is_ascii, const char *locale, struct buffer *out)
{
    bool is_in_word = false;

    for (size_t i = 0; i < text.length;) {
        UChar32 code;

        U8_NEXT_OR_FFFD(text.data, i, text.length, code);
        bool has_class = !is_ascii || code <= INT8_MAX;

        code = has_class ? map_character(code, !is_in_word, is_turkic(locale)) : code;
        is_in_word = has_class && (u_isUAlphabetic(code) || u_isdigit(code));
        buffer_reserve(out, U8_MAX_LENGTH);
        U8_APPEND_UNSAFE(out->data, out->length, code);
    }
}

static bool change_case(const struct call *call, struct value *out)
{
    const struct collation *collation = call->expr->type->collation;
    const char *locale = collation && collation->locale ? collation->locale : "";
    enum case_rule rule = collation ? collation->case_rule : CASE_ASCII;
    bool to_upper = call_variant(call) == TO_UPPER;
    struct buffer text = {0};

    if (call_variant(call) == TO_TITLE && rule != CASE_ICU) {
        map_words(call_slice(call, 0), rule == CASE_ASCII, locale, &text);
    } else if (rule == CASE_ASCII) {
        map_ascii(call_slice(call, 0), to_upper, &text);
    } else if (rule == CASE_SIMPLE) {
        map_simple(call_slice(call, 0), to_upper, locale, &text);
    } else if (!map_fully(call_slice(call, 0), call_variant(call), locale, &text)) {
        buffer_free(&text);
        return call_fail(call, "case conversion failed");
    }
    return call_return_buffer(call, &text, out);
}

/* The offset of the first match, or SIZE_MAX. In UTF-8 a match is always of whole characters. */
static size_t find(struct slice text, struct slice sought)
{
    if (!sought.length || !text.length) {
        return sought.length ? SIZE_MAX : 0;
    }
    const char *match = memmem(text.data, text.length, sought.data, sought.length);

    return match ? (size_t)(match - text.data) : SIZE_MAX;
}

static struct slice last_character(struct slice text)
{
    size_t start = text.length - 1;

    while (start > 0 && characters_is_continuation(text.data[start])) {
        start--;
    }
    return slice_from(text, start);
}

static bool trim(const struct call *call, struct value *out)
{
    struct slice text = call_slice(call, 0);
    struct slice unwanted = call->expr->argument_count > 1 ? call_slice(call, 1) : slice_of(" ");

    while ((call_variant(call) & TRIM_START) && text.length &&
           find(unwanted, characters_first(text, 1)) != SIZE_MAX) {
        text = characters_after(text, 1);
    }
    while ((call_variant(call) & TRIM_END) && text.length &&
           find(unwanted, last_character(text)) != SIZE_MAX) {
        text.length -= last_character(text).length;
    }
    *out = value_bytes(text);
    return true;
}

static struct slice leading(const struct call *call, struct slice text, int64_t count)
{
    if (call_variant(call) == IN_CHARACTERS || count <= 0) {
        return characters_first(text, count);
    }
    return (struct slice){text.data, (size_t)count < text.length ? (size_t)count : text.length};
}

static bool substring(const struct call *call, struct value *out)
{
    struct slice text = call_slice(call, 0);
    int64_t skipped = call->arguments[1].integer - 1;

    if (call->expr->argument_count > 2) {
        if (call->arguments[2].integer < 0) {
            return call_fail(call, "negative substring length not allowed");
        }
        text = leading(call, text, skipped + call->arguments[2].integer);
    }
    *out = value_bytes(slice_from(text, leading(call, text, skipped).length));
    return true;
}

static bool substring_can_fail(const struct expr *expr)
{
    const struct expr *count = expr->argument_count > 2 ? expr->arguments[2] : NULL;

    return count && (count->kind != EXPR_CONSTANT || count->constant.integer < 0);
}

static bool left(const struct call *call, struct value *out)
{
    struct slice text = call_slice(call, 0);
    int64_t count = call->arguments[1].integer;

    *out = value_bytes(characters_first(text, count < 0 ? characters_count(text) + count : count));
    return true;
}

static bool right(const struct call *call, struct value *out)
{
    struct slice text = call_slice(call, 0);
    int64_t count = call->arguments[1].integer;

    *out = value_bytes(characters_after(text, count < 0 ? -count : characters_count(text) - count));
    return true;
}

static bool replace(const struct call *call, struct value *out)
{
    struct slice rest = call_slice(call, 0);
    struct slice sought = call_slice(call, 1);
    struct buffer text = {0};

    while (sought.length && text.length <= VALUE_MAX_LENGTH) {
        size_t offset = find(rest, sought);

        if (offset == SIZE_MAX) {
            break;
        }
        buffer_append(&text, rest.data, offset);
        buffer_append_slice(&text, call_slice(call, 2));
        rest = slice_from(rest, offset + sought.length);
    }
    buffer_append_slice(&text, rest);
    return call_return_buffer(call, &text, out);
}

static bool position(const struct call *call, struct value *out)
{
    struct slice before = {call->arguments[0].bytes,
                           find(call_slice(call, 0), call_slice(call, 1))};

    if (before.length == SIZE_MAX) {
        *out = value_integer(0);
    } else {
        *out = value_integer(1 + (call_variant(call) == IN_BYTES ? (int64_t)before.length
                                                                 : characters_count(before)));
    }
    return true;
}

/* Consumes a field and the delimiter after it. False if it was the last. */
static bool next_field(struct slice *rest, struct slice delimiter, struct slice *field)
{
    size_t offset = delimiter.length ? find(*rest, delimiter) : SIZE_MAX;

    *field = *rest;
    if (offset == SIZE_MAX) {
        return false;
    }
    field->length = offset;
    *rest = slice_from(*rest, offset + delimiter.length);
    return true;
}

static bool split_part(const struct call *call, struct value *out)
{
    struct slice rest = call_slice(call, 0);
    struct slice delimiter = call_slice(call, 1);
    int64_t wanted = call->arguments[2].integer;
    struct slice field = slice_of("");
    bool has_more = true;

    if (wanted == 0) {
        return call_fail(call, "field position must not be zero");
    }
    if (wanted < 0) {
        struct slice counted = rest;

        for (wanted += 2; next_field(&counted, delimiter, &field);) {
            wanted++;
        }
        field.length = 0;
    }
    for (; wanted > 0 && has_more; wanted--) {
        has_more = next_field(&rest, delimiter, &field);
    }
    *out = value_bytes(wanted > 0 ? slice_of("") : field);
    return true;
}

static bool starts_with(const struct call *call, struct value *out)
{
    *out = value_integer(slice_starts_with(call_slice(call, 0), call_slice(call, 1)));
    return true;
}

const struct function function_concat = {
    .name = "concat", .result = TYPE_TEXT, .eval = concatenate, .accepts_null = true};

#define MEASURE(text, type, unit)                                                                  \
    {                                                                                              \
        .name = (text), .parameters = {type}, .result = TYPE_INTEGER, .eval = measure,             \
        .variant = (unit), .never_fails = true                                                     \
    }
#define LENGTH(text, unit) MEASURE(text, TYPE_TEXT, unit), MEASURE(text, TYPE_CHAR, unit)
#define CASE(text, direction)                                                                      \
    {                                                                                              \
        .name = (text), .parameters = {TYPE_TEXT}, .result = TYPE_TEXT, .eval = change_case,       \
        .variant = (direction), .collation_use = COLLATION_CASE, .never_fails = true               \
    }
#define SAFE(text, function, how, ...)                                                             \
    {                                                                                              \
        .name = (text), .parameters = {__VA_ARGS__}, .result = TYPE_TEXT, .eval = (function),      \
        .variant = (how), .never_fails = true                                                      \
    }
#define TRIM(text, ends)                                                                           \
    SAFE(text, trim, ends, TYPE_TEXT), SAFE(text, trim, ends, TYPE_TEXT, TYPE_TEXT)
#define PART(text, type, unit, ...)                                                                \
    {                                                                                              \
        .name = (text), .parameters = {type, __VA_ARGS__}, .result = (type), .eval = substring,    \
        .variant = (unit), .can_fail = substring_can_fail                                          \
    }
#define SUBSTRING(text, type, unit)                                                                \
    PART(text, type, unit, TYPE_INTEGER), PART(text, type, unit, TYPE_INTEGER, TYPE_INTEGER)
#define SEARCH(text, type, function, is_safe, ...)                                                 \
    {                                                                                              \
        .name = (text), .parameters = {TYPE_TEXT, __VA_ARGS__}, .result = (type),                  \
        .eval = (function), .collation_use = COLLATION_EQUALITY, .never_fails = (is_safe)          \
    }

const struct function text_functions[] = {
    {.name = "||",
     .parameters = {TYPE_TEXT, TYPE_TEXT},
     .result = TYPE_TEXT,
     .eval = concatenate,
     .variant = IN_BYTES},
    {.name = "||",
     .parameters = {TYPE_BYTEA, TYPE_BYTEA},
     .result = TYPE_BYTEA,
     .eval = concatenate,
     .variant = IN_BYTES},
    LENGTH("length", IN_CHARACTERS),
    LENGTH("char_length", IN_CHARACTERS),
    LENGTH("character_length", IN_CHARACTERS),
    LENGTH("octet_length", IN_BYTES),
    MEASURE("length", TYPE_BYTEA, IN_BYTES),
    MEASURE("octet_length", TYPE_BYTEA, IN_BYTES),
    CASE("lower", TO_LOWER),
    CASE("upper", TO_UPPER),
    CASE("initcap", TO_TITLE),
    TRIM("btrim", TRIM_START | TRIM_END),
    TRIM("ltrim", TRIM_START),
    TRIM("rtrim", TRIM_END),
    SUBSTRING("substring", TYPE_TEXT, IN_CHARACTERS),
    SUBSTRING("substring", TYPE_BYTEA, IN_BYTES),
    SUBSTRING("substr", TYPE_TEXT, IN_CHARACTERS),
    SUBSTRING("substr", TYPE_BYTEA, IN_BYTES),
    SAFE("left", left, 0, TYPE_TEXT, TYPE_INTEGER),
    SAFE("right", right, 0, TYPE_TEXT, TYPE_INTEGER),
    SEARCH("position", TYPE_INTEGER, position, true, TYPE_TEXT),
    SEARCH("strpos", TYPE_INTEGER, position, true, TYPE_TEXT),
    SEARCH("starts_with", TYPE_BOOLEAN, starts_with, true, TYPE_TEXT),
    SEARCH("^@", TYPE_BOOLEAN, starts_with, true, TYPE_TEXT),
    SEARCH("replace", TYPE_TEXT, replace, false, TYPE_TEXT, TYPE_TEXT),
    SEARCH("split_part", TYPE_TEXT, split_part, false, TYPE_TEXT, TYPE_INTEGER),
    {.name = "position",
     .parameters = {TYPE_BYTEA, TYPE_BYTEA},
     .result = TYPE_INTEGER,
     .eval = position,
     .variant = IN_BYTES,
     .never_fails = true},
    {0},
};
