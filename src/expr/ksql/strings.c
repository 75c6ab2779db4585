/*
 * Functions of strings, of which some take BYTES too. A position counts bytes in BYTES, and UTF-16
 * code units in a string.
 */
#include <ctype.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unicode/ucasemap.h>
#include <unicode/uchar.h>

#include "data/scanner.h"
#include "expr/characters.h"
#include "expr/ksql/routine.h"
#include "expr/ksql/values.h"
#include "expr/workbench.h"
#include "format/record/java_map.h"
#include "format/record/unicode.h"

enum {
    MOST_CASE_GROWTH = 3 /* The bytes of a text grow by no more than this factor. */
};

enum masked_part {
    MASKS_ALL,
    MASKS_LEFT,
    MASKS_RIGHT,
    KEEPS_LEFT,
    KEEPS_RIGHT,
};

static bool takes_text(const struct call *call)
{
    return call_type(call, 0)->id == TYPE_TEXT;
}

static int64_t length_of(const struct call *call, struct slice text)
{
    return (int64_t)(takes_text(call) ? unicode_length(text) : text.length);
}

static int64_t width_of(struct slice character)
{
    return character.length == UNICODE_LONGEST ? 2 : 1;
}

/* Consumes one character, or one byte of BYTES. */
static struct slice take_one(const struct call *call, struct slice *text)
{
    return scan_take(text, takes_text(call) ? characters_first(*text, 1).length : 1);
}

/* Appends the positions from `start` up to `end`. Half of a character is '?', as Java writes it. */
static void append_range(const struct call *call, struct slice text, int64_t start, int64_t end,
                         struct buffer *out)
{
    if (length_of(call, text) == (int64_t)text.length) {
        buffer_append(out, text.data + start, (size_t)(end - start));
        return;
    }
    for (int64_t position = 0; text.length && position < end && start < end;) {
        struct slice character = take_one(call, &text);
        int64_t next = position + width_of(character);

        if (next > start) {
            buffer_append_slice(out, position >= start && next <= end ? character : slice_of("?"));
        }
        position = next;
    }
}

static bool length(const struct call *call, struct value *out)
{
    *out = value_integer(length_of(call, call_slice(call, 0)));
    return true;
}

static bool substring(const struct call *call, struct value *out)
{
    struct buffer *text = workbench_text();
    int64_t size = length_of(call, call_slice(call, 0));
    int64_t position = call_integer(call, 1);
    int64_t start = MAX(position < 0 ? size + position : MIN(position - 1, size), 0);
    int64_t end = call_count(call) > 2 ? MIN(start + call_integer(call, 2), size) : size;

    append_range(call, call_slice(call, 0), start, MAX(start, end), text);
    return call_return_text(call, text, out);
}

static bool pad(const struct call *call, struct value *out)
{
    struct buffer *text = workbench_text();
    struct slice padding = call_slice(call, 2);
    int64_t wanted = call_integer(call, 1);
    int64_t kept = MIN(length_of(call, call_slice(call, 0)), wanted);
    int64_t step = length_of(call, padding);
    bool pads_left = call_variant(call);

    if (wanted < 0 || step <= 0) {
        return true;
    }
    if (!call_has_room(call, (size_t)((wanted - kept) / step) * padding.length)) {
        return false;
    }
    append_range(call, call_slice(call, 0), 0, pads_left ? 0 : kept, text);
    for (int64_t i = (wanted - kept) / step; i; i--) {
        buffer_append_slice(text, padding);
    }
    append_range(call, padding, 0, (wanted - kept) % step, text);
    append_range(call, call_slice(call, 0), 0, pads_left ? kept : 0, text);
    return call_return_text(call, text, out);
}

static bool trim(const struct call *call, struct value *out)
{
    *out = value_bytes(unicode_trim(call_slice(call, 0)));
    return true;
}

static UCaseMap *case_map;

static void open_case_map(void)
{
    UErrorCode status = U_ZERO_ERROR;

    case_map = ucasemap_open("", 0, &status);
}

static void append_in_case(struct slice text, bool is_upper, struct buffer *out)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    char *target = buffer_reserve(out, text.length);
    size_t done = 0;

    for (; done < text.length && isascii(text.data[done]); done++) {
        target[done] = (char)(is_upper ? toupper(text.data[done]) : tolower(text.data[done]));
    }
    if (done < text.length) {
        size_t room = MIN(text.length * MOST_CASE_GROWTH, INT32_MAX);
        UErrorCode status = U_ZERO_ERROR;

        pthread_once(&once, open_case_map);
        done = (size_t)(is_upper ? ucasemap_utf8ToUpper : ucasemap_utf8ToLower)(
            case_map, buffer_reserve(out, room), (int32_t)room, text.data, (int32_t)text.length,
            &status);
        done = MIN(done, room);
    }
    out->length += done;
}

static bool change_case(const struct call *call, struct value *out)
{
    struct buffer *text = workbench_text();

    append_in_case(call_slice(call, 0), call_variant(call), text);
    return call_return_text(call, text, out);
}

static bool is_in_word(char character)
{
    return !scan_is_space(character);
}

static bool capitalize(const struct call *call, struct value *out)
{
    struct buffer *text = workbench_text();

    append_in_case(call_slice(call, 0), false, text);
    struct slice rest = arena_copy(call->arena, buffer_slice(text));

    text->length = 0;
    for (scan_spaces(&rest); rest.length;) {
        append_in_case(take_one(call, &rest), true, text);
        buffer_append_slice(text, scan_while(&rest, is_in_word));
        buffer_append_slice(text, scan_while(&rest, scan_is_space));
    }
    return call_return_text(call, text, out);
}

/* The variant says whether the first argument is a separator. */
static bool concatenate(const struct call *call, struct value *out)
{
    size_t first = (size_t)call_variant(call);
    struct buffer *text = workbench_text();
    struct slice separator = {0};

    if (first && (call_is_null(call, 0) || call_count(call) == 1)) {
        return call_count(call) > 1 || call_fail(call, "CONCAT_WS needs something to join");
    }
    for (size_t i = first; i < call_count(call) && text->length <= KSQL_MAX_BYTES; i++) {
        if (!call_is_null(call, i)) {
            buffer_append_slice(text, separator);
            buffer_append_slice(text, call_slice(call, i));
            separator = first ? call_slice(call, 0) : separator;
        }
    }
    return call_return_text(call, text, out);
}

static bool element_at(const struct call *call, struct value *out)
{
    if (!call_is_null(call, 0) && call_integer(call, 0) > 0 &&
        call_integer(call, 0) < (int64_t)call_count(call)) {
        *out = call->arguments[call_integer(call, 0)];
    }
    return true;
}

static bool position_among(const struct call *call, struct value *out)
{
    *out = value_integer(0);
    for (size_t i = 1; i < call_count(call) && !out->integer && !call_is_null(call, 0); i++) {
        out->integer = value_identical(call->arguments, &call->arguments[i]) ? (int64_t)i : 0;
    }
    return true;
}

/* Consumes the text up to the delimiter, and that too. With none, it takes all and is false. */
static bool take_until(struct slice *text, struct slice delimiter, struct slice *out)
{
    const char *found =
        text->length ? memmem(text->data, text->length, delimiter.data, delimiter.length) : NULL;

    *out = scan_take(text, found ? (size_t)(found - text->data) : text->length);
    scan_take(text, found ? delimiter.length : 0);
    return found;
}

/* Lists the position of each occurrence, of overlapping ones too. `sought` is not empty. */
static bool find_all(const struct call *call, struct slice text, struct slice sought,
                     struct value_list *out)
{
    int64_t position = 1;
    struct slice skipped;

    for (struct slice rest = text; take_until(&rest, sought, &skipped); rest = text) {
        position += length_of(call, scan_take(&text, skipped.length));
        if (out->count > KSQL_MAX_ITEMS || out->count * sought.length > KSQL_MAX_SEARCH_STEPS) {
            return call_fail(call, "INSTR took too many steps");
        }
        value_list_add(out, value_integer(position), call->arena);
        position += width_of(take_one(call, &text));
    }
    return true;
}

static bool find(const struct call *call, struct value *out)
{
    for (size_t i = call_count(call); i--;) {
        if (call_is_null(call, i)) {
            *out = i < 2 ? value_integer(0) : *out;
            return true;
        }
    }
    int64_t size = length_of(call, call_slice(call, 0));
    int64_t width = length_of(call, call_slice(call, 1));
    int64_t from = call_count(call) > 2 ? call_integer(call, 2) : 1;
    int64_t wanted = call_count(call) > 3 ? call_integer(call, 3) : 1;

    *out = value_integer(0);
    if (!from || llabs(from) > size || wanted <= 0) {
        return true;
    }
    if (!width) {
        out->integer = from > 0 ? from : size + from + 2;
        return true;
    }
    struct value_list all = {0};

    if (!find_all(call, call_slice(call, 0), call_slice(call, 1), &all)) {
        return false;
    }
    for (size_t i = 0; i < all.count && wanted; i++) {
        int64_t position = all.items[from > 0 ? i : all.count - 1 - i].integer;

        wanted -= from > 0 ? position >= from : position + width <= size + from + 2;
        out->integer = wanted ? 0 : position;
    }
    return true;
}

static bool replace(const struct call *call, struct value *out)
{
    struct buffer *text = workbench_text();
    struct slice rest = call_slice(call, 0);
    struct slice old = call_slice(call, 1);
    struct slice piece = {0};

    while (text->length <= KSQL_MAX_BYTES && (!old.length || take_until(&rest, old, &piece))) {
        buffer_append_slice(text, piece);
        buffer_append_slice(text, call_slice(call, 2));
        /* An empty string is found around every character. */
        piece = old.length ? piece : take_one(call, &rest);
        if (!old.length && !piece.length) {
            break;
        }
    }
    buffer_append_slice(text, piece);
    return call_return_text(call, text, out);
}

static bool split(const struct call *call, struct value *out)
{
    struct slice rest = call_slice(call, 0);
    struct slice delimiter = call_slice(call, 1);
    struct value_list pieces = {0};

    for (bool has_more = true; has_more && pieces.count <= KSQL_MAX_ITEMS;) {
        struct slice piece;

        if (delimiter.length || !rest.length) {
            has_more = take_until(&rest, delimiter, &piece);
        } else {
            piece = take_one(call, &rest);
            has_more = rest.length;
        }
        value_list_add(&pieces, value_bytes(piece), call->arena);
    }
    return call_return_items(call, pieces, out);
}

static bool split_to_map(const struct call *call, struct value *out)
{
    struct slice between = call_slice(call, 1);
    struct slice within = call_slice(call, 2);
    struct value_list items = {0};

    if (!between.length || !within.length || slice_equal(between, within)) {
        return true;
    }
    for (struct slice rest = call_slice(call, 0);
         rest.length && items.count / 2 <= KSQL_MAX_ITEMS;) {
        struct slice entry;
        struct slice part;

        take_until(&rest, between, &entry);
        if (take_until(&entry, within, &part)) {
            value_list_add(&items, value_bytes(part), call->arena);
            take_until(&entry, within, &part);
            value_list_add(&items, value_bytes(part), call->arena);
        }
    }
    return call_return_map(call, items, JAVA_MAP_DEFAULT_CAPACITY, out);
}

/* `masks` are for upper case, lower case, digits and the rest. A NULL one keeps the character. */
static void append_masked(struct slice character, const struct value *masks, struct buffer *out)
{
    struct slice copy = character;
    int8_t category = u_charType(unicode_next(&copy));
    const struct value *mask = &masks[category == U_UPPERCASE_LETTER       ? 0
                                      : category == U_LOWERCASE_LETTER     ? 1
                                      : category == U_DECIMAL_DIGIT_NUMBER ? 2
                                                                           : 3];

    buffer_append_slice(out, value_is_null(mask) ? character : value_slice(mask));
    /* Java meets the second half of a wide character by itself. */
    if (width_of(character) == 2 && !value_is_null(&masks[3])) {
        buffer_append_slice(out, value_slice(&masks[3]));
    }
}

static bool mask(const struct call *call, struct value *out)
{
    enum masked_part part = (enum masked_part)call_variant(call);
    size_t first_mask = part == MASKS_ALL ? 1 : 2;
    struct value masks[4];

    if (call_is_null(call, 0) || call_is_null(call, first_mask - 1)) {
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(masks); i++) {
        masks[i] = call_count(call) > first_mask ? call->arguments[first_mask + i]
                                                 : value_bytes((struct slice){&"Xxn-"[i], 1});
        if (!value_is_null(&masks[i]) && unicode_length(value_slice(&masks[i])) != 1) {
            return call_fail(call, "a mask must be one character");
        }
    }
    struct buffer *text = workbench_text();
    struct slice rest = call_slice(call, 0);
    int64_t count = part == MASKS_ALL ? 0 : call_integer(call, 1);
    int64_t border =
        part == MASKS_RIGHT || part == KEEPS_RIGHT ? length_of(call, rest) - count : count;

    if (count < 0) {
        return call_fail(call, "the number of characters to mask or keep cannot be negative");
    }
    for (int64_t position = 0; rest.length;) {
        struct slice character = take_one(call, &rest);

        if ((position < border) == (part == MASKS_LEFT || part == KEEPS_RIGHT)) {
            append_masked(character, masks, text);
        } else {
            buffer_append_slice(text, character);
        }
        position += width_of(character);
    }
    return call_return_text(call, text, out);
}

#define MASKS "STRING upper, STRING lower, STRING digit, STRING other"
#define MASKING(title, parameters, part, text)                                                     \
    {.name = (title),                                                                              \
     .doc = (text),                                                                                \
     .takes = (parameters),                                                                        \
     .gives = "STRING",                                                                            \
     .eval = mask,                                                                                 \
     .variant = (part),                                                                            \
     .accepts_null = true},                                                                        \
    {                                                                                              \
        .name = (title), .takes = parameters ", " MASKS, .gives = "STRING", .eval = mask,          \
        .variant = (part), .accepts_null = true                                                    \
    }

const struct routine string_routines[] = {
    {.name = "CONCAT",
     .doc = "The arguments that are not NULL, one after another.",
     .takes = "X... parts",
     .gives = "X",
     .each = "STRING BYTES",
     .eval = concatenate,
     .accepts_null = true},
    {.name = "CONCAT_WS",
     .doc = "The parts that are not NULL, with the separator between them.",
     .takes = "X separator, X... parts",
     .gives = "X",
     .each = "STRING BYTES",
     .eval = concatenate,
     .variant = true,
     .accepts_null = true},
    {.name = "ELT",
     .doc = "The choice at that position, counted from 1.",
     .takes = "INT position, STRING... choices",
     .gives = "STRING",
     .eval = element_at,
     .accepts_null = true},
    {.name = "FIELD",
     .doc = "The position of the first choice that equals the text, or 0.",
     .takes = "STRING text, STRING... choices",
     .gives = "INT",
     .eval = position_among,
     .accepts_null = true},
    {.name = "INITCAP",
     .doc = "The text in lower case, with a capital at the start of each word.",
     .takes = "STRING text",
     .gives = "STRING",
     .eval = capitalize},
    {.name = "INSTR",
     .doc = "Where the part occurs in the text, or 0. A negative start searches backward.",
     .takes = "STRING text, STRING part, INT start, INT occurrence",
     .optional = 2,
     .gives = "INT",
     .eval = find,
     .accepts_null = true},
    {.name = "LCASE",
     .doc = "The text in lower case.",
     .takes = "STRING text",
     .gives = "STRING",
     .eval = change_case},
    {.name = "LEN",
     .doc = "The number of UTF-16 units in a string, or of bytes.",
     .takes = "X value",
     .gives = "INT",
     .each = "STRING BYTES",
     .eval = length},
    {.name = "LPAD",
     .doc = "The value cut to that length, or filled out to it on the left.",
     .takes = "X value, INT length, X padding",
     .gives = "X",
     .each = "STRING BYTES",
     .eval = pad,
     .variant = true},
    MASKING("MASK", "STRING text", MASKS_ALL,
            "The text with X, x, n and - for its capitals, small letters, digits and the rest."),
    MASKING("MASK_KEEP_LEFT", "STRING text, INT count", KEEPS_LEFT,
            "As MASK, sparing the first characters."),
    MASKING("MASK_KEEP_RIGHT", "STRING text, INT count", KEEPS_RIGHT,
            "As MASK, sparing the last characters."),
    MASKING("MASK_LEFT", "STRING text, INT count", MASKS_LEFT,
            "As MASK, for the first characters only."),
    MASKING("MASK_RIGHT", "STRING text, INT count", MASKS_RIGHT,
            "As MASK, for the last characters only."),
    {.name = "REPLACE",
     .doc = "The text with each occurrence of one string changed to another.",
     .takes = "STRING text, STRING old, STRING new",
     .gives = "STRING",
     .eval = replace},
    {.name = "RPAD",
     .doc = "The value cut to that length, or filled out to it on the right.",
     .takes = "X value, INT length, X padding",
     .gives = "X",
     .each = "STRING BYTES",
     .eval = pad},
    {.name = "SPLIT",
     .doc = "The pieces between the delimiters. An empty one parts every character.",
     .takes = "X value, X delimiter",
     .gives = "ARRAY<X>",
     .each = "STRING BYTES",
     .eval = split},
    {.name = "SPLIT_TO_MAP",
     .doc = "The keys and values in a text such as a=1;b=2.",
     .takes = "STRING text, STRING betweenEntries, STRING withinEntry",
     .gives = "MAP<STRING, STRING>",
     .eval = split_to_map},
    {.name = "SUBSTRING",
     .doc = "The part from a position, counted from 1, or from the end if negative.",
     .takes = "X value, INT start, INT length",
     .optional = 1,
     .gives = "X",
     .each = "STRING BYTES",
     .eval = substring},
    {.name = "TRIM",
     .doc = "The text without spaces or control characters at its ends.",
     .takes = "STRING text",
     .gives = "STRING",
     .eval = trim},
    {.name = "UCASE",
     .doc = "The text in upper case.",
     .takes = "STRING text",
     .gives = "STRING",
     .eval = change_case,
     .variant = true},
    {0},
};
