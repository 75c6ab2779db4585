#include "base/pattern_syntax.h"

#include <ctype.h>
#include <stdlib.h>
#include <unicode/utf16.h>
#include <unicode/utf8.h>

enum {
    DEEPEST_CLASS = 50,
    NO_CHARACTER = -1,
};

struct translation {
    const char *start;
    const char *at;
    bool is_quoting; /* Between \Q and \E. */
    struct buffer *out;
    struct error *err;
};

static const char *const named_classes[][2] = {
    {"Lower", "[a-z]"},
    {"Upper", "[A-Z]"},
    {"ASCII", "[[:ascii:]]"},
    {"Alpha", "[[:alpha:]]"},
    {"Digit", "[0-9]"},
    {"Alnum", "[[:alnum:]]"},
    {"Punct", "[[:punct:]]"},
    {"Graph", "[[:graph:]]"},
    {"Print", "[[:print:]]"},
    {"Blank", "[[:blank:]]"},
    {"Cntrl", "[[:cntrl:]]"},
    {"XDigit", "[[:xdigit:]]"},
    {"Space", "\\s"},
    {"javaLowerCase", "\\p{Ll}"},
    {"javaUpperCase", "\\p{Lu}"},
    {"javaLetter", "\\p{L}"},
    {"javaDigit", "\\p{Nd}"},
    {"javaLetterOrDigit", "[\\p{L}\\p{Nd}]"},
    {"javaWhitespace", "\\s"},
    {"IsLetter", "\\p{L}"},
    {"IsDigit", "\\p{Nd}"},
};

static bool refuse(const struct translation *translation, const char *problem)
{
    error_set(translation->err, ERROR_CONFIG, "%s near index %td", problem,
              translation->at - translation->start);
    return false;
}

static bool take(struct translation *translation, const char *text)
{
    bool is_next = strncmp(translation->at, text, strlen(text)) == 0;

    translation->at += is_next ? strlen(text) : 0;
    return is_next;
}

static bool take_operator(struct translation *translation, const char *text)
{
    return !translation->is_quoting && take(translation, text);
}

static void skip_quote_marks(struct translation *translation)
{
    while (take(translation, translation->is_quoting ? "\\E" : "\\Q")) {
        translation->is_quoting = !translation->is_quoting;
    }
}

static int32_t take_character(struct translation *translation)
{
    int32_t length = 0;
    UChar32 character;

    U8_NEXT_OR_FFFD((const uint8_t *)translation->at, length, -1, character);
    translation->at += length;
    return character;
}

static bool take_code(struct translation *translation, int base, size_t fewest, size_t most,
                      int32_t *out)
{
    char digits[8] = "";
    size_t count = strspn(translation->at, base == 8 ? "01234567" : "0123456789abcdefABCDEF");

    count = count < most ? count : most;
    *out = (int32_t)strtol(memcpy(digits, translation->at, count), NULL, base);
    translation->at += count;
    return count >= fewest || refuse(translation, "an escape lacks a digit");
}

static bool take_code_unit(struct translation *translation, int32_t *character)
{
    int32_t trail;

    if (!take_code(translation, 16, 4, 4, character)) {
        return false;
    }
    if (!U16_IS_LEAD(*character) || !take(translation, "\\u")) {
        return true;
    }
    bool is_taken = take_code(translation, 16, 4, 4, &trail);

    *character = U16_GET_SUPPLEMENTARY(*character, trail);
    return is_taken;
}

static void append_property(struct slice name, struct buffer *out)
{
    for (size_t i = 0; i < COUNT_OF(named_classes); i++) {
        if (slice_equal(name, slice_of(named_classes[i][0]))) {
            buffer_append_text(out, named_classes[i][1]);
            return;
        }
    }
    const char *equals = memchr(name.data, '=', name.length);

    name = slice_from(name, equals ? (size_t)(equals + 1 - name.data) : 0);
    name = slice_from(name, slice_starts_with(name, slice_of("Is")) ? 2 : 0);
    buffer_printf(out, "\\p{%.*s}", SLICE_ARGUMENTS(name));
}

static bool translate_property(struct translation *translation, bool is_negated)
{
    bool has_braces = take(translation, "{");
    struct slice name = {translation->at,
                         has_braces ? strcspn(translation->at, "}") : strnlen(translation->at, 1)};

    translation->at += name.length;
    if (!name.length || (has_braces && !take(translation, "}"))) {
        return refuse(translation, "a character property is incomplete");
    }
    buffer_append_text(translation->out, is_negated ? "(?:(?!" : "");
    append_property(name, translation->out);
    buffer_append_text(translation->out, is_negated ? ")(?s:.))" : "");
    return true;
}

/* After a backslash: gives the character that it means, or else appends what it means. */
static bool take_escape(struct translation *translation, bool in_class, int32_t *character)
{
    static const char controls[] = "aefnrt";

    if (!*translation->at) {
        return refuse(translation, "a backslash ends the expression");
    }
    int32_t letter = take_character(translation);

    *character = letter;
    if (letter >= 0x80 || !isalnum(letter)) {
        return true;
    }
    if (strchr(controls, letter)) {
        *character = (uint8_t) "\a\033\f\n\r\t"[strchr(controls, letter) - controls];
        return true;
    }
    switch (letter) {
    case '0':
        return take_code(translation, 8, 1, *translation->at <= '3' ? 3 : 2, character);
    case 'u':
        return take_code_unit(translation, character);
    case 'x':
        return take(translation, "{")
                   ? take_code(translation, 16, 1, 6, character) &&
                         (take(translation, "}") || refuse(translation, "an escape is not closed"))
                   : take_code(translation, 16, 2, 2, character);
    case 'c':
        *character = *translation->at ? take_character(translation) ^ '@' : NO_CHARACTER;
        return *character != NO_CHARACTER || refuse(translation, "an escape is incomplete");
    default:
        break;
    }
    *character = NO_CHARACTER;
    if (letter == 'p' || letter == 'P') {
        return translate_property(translation, letter == 'P');
    }
    buffer_printf(translation->out, "\\%c", letter);
    return strchr(in_class ? "dDhHsSvVwW" : "dDhHsSvVwWbBAGZzRXk123456789", letter) ||
           refuse(translation, "an escape is unknown");
}

static bool take_class_character(struct translation *translation, int32_t *character)
{
    if (!*translation->at) {
        return refuse(translation, "a character class is not closed");
    }
    if (take_operator(translation, "\\")) {
        return take_escape(translation, true, character);
    }
    *character = take_character(translation);
    return true;
}

/* A character or a range goes to `ranges`, and anything else straight out, as an alternative. */
static bool translate_class_item(struct translation *translation, struct buffer *ranges)
{
    int32_t first;
    int32_t last;

    if (!take_class_character(translation, &first)) {
        return false;
    }
    if (first == NO_CHARACTER) {
        buffer_append_byte(translation->out, '|');
        return true;
    }
    buffer_printf(ranges, "\\x{%x}", (unsigned)first);
    skip_quote_marks(translation);
    if (strncmp(translation->at, "-]", 2) == 0 || strncmp(translation->at, "-[", 2) == 0 ||
        !take_operator(translation, "-")) {
        return true;
    }
    skip_quote_marks(translation);
    if (!take_class_character(translation, &last)) {
        return false;
    }
    buffer_printf(ranges, "-\\x{%x}", (unsigned)last);
    return last >= first || refuse(translation, "a range of characters is out of order");
}

static bool translate_class(struct translation *translation, int depth);

/* One side of an intersection, as a lookahead. */
static bool translate_union(struct translation *translation, int depth, bool *is_closed)
{
    struct buffer ranges = {0};
    bool is_valid = true;
    /* At the very start of a class, a closing bracket is itself. */
    bool may_close = translation->at[-1] == '&';

    buffer_append_text(translation->out, "(?=");
    for (; is_valid; may_close = true) {
        skip_quote_marks(translation);
        *is_closed = may_close && take_operator(translation, "]");
        if (*is_closed || take_operator(translation, "&&")) {
            break;
        }
        if (take_operator(translation, "[")) {
            is_valid = translate_class(translation, depth + 1);
            buffer_append_byte(translation->out, '|');
        } else {
            is_valid = translate_class_item(translation, &ranges);
        }
    }
    if (ranges.length) {
        buffer_printf(translation->out, "[%s]|", buffer_text(&ranges));
    }
    translation->out->length -= translation->out->data[translation->out->length - 1] == '|';
    buffer_append_byte(translation->out, ')');
    buffer_free(&ranges);
    return is_valid;
}

/* PCRE2's classes neither nest nor intersect, so a class becomes tests of the next character. */
static bool translate_class(struct translation *translation, int depth)
{
    bool is_closed = false;

    if (depth > DEEPEST_CLASS) {
        return refuse(translation, "character classes are nested too deeply");
    }
    buffer_append_text(translation->out, take(translation, "^") ? "(?:(?!" : "(?:(?:");
    while (!is_closed) {
        if (!translate_union(translation, depth, &is_closed)) {
            return false;
        }
    }
    buffer_append_text(translation->out, ")(?s:.))");
    return true;
}

/* After "(?". Of Java's flags, those for Unicode and line ends do not bear on names. */
static bool translate_group(struct translation *translation)
{
    const char *at = translation->at;

    buffer_append_text(translation->out, "(?");
    if (at[0] == '<' && at[1] != '=' && at[1] != '!') {
        return (isalpha((uint8_t)at[1]) && at[strcspn(at, "_>")] == '>') ||
               refuse(translation, "a group's name is not letters and digits");
    }
    if (at[0] && strchr("<=!>", at[0])) {
        return true;
    }
    for (; *translation->at && strchr("imsx-duU", *translation->at); translation->at++) {
        buffer_append(translation->out, translation->at, !strchr("duU", *translation->at));
    }
    return *translation->at == ')' || *translation->at == ':' ||
           refuse(translation, "a group's kind is unknown");
}

static bool is_repetition(const char *at)
{
    size_t digits = strspn(at, "0123456789");

    at += digits;
    at += *at == ',' ? 1 + strspn(at + 1, "0123456789") : 0;
    return digits && *at == '}';
}

static bool translate_next(struct translation *translation)
{
    int32_t character = NO_CHARACTER;

    if (translation->is_quoting) {
        character = take_character(translation);
    } else if (take(translation, "\\")) {
        if (!take_escape(translation, false, &character)) {
            return false;
        }
    } else if (take(translation, "[")) {
        return translate_class(translation, 1);
    } else if (take(translation, "(?")) {
        return translate_group(translation);
    } else if (take(translation, "(*")) {
        return refuse(translation, "a star follows nothing");
    } else if (*translation->at == '{' && !is_repetition(translation->at + 1)) {
        return refuse(translation, "a repetition is malformed");
    } else {
        buffer_append(translation->out, translation->at++, 1);
    }
    if (character != NO_CHARACTER) {
        buffer_printf(translation->out, "\\x{%x}", (unsigned)character);
    }
    return true;
}

bool pattern_translate(const char *text, struct buffer *out, struct error *err)
{
    struct translation translation = {.start = text, .at = text, .out = out, .err = err};

    for (skip_quote_marks(&translation); *translation.at; skip_quote_marks(&translation)) {
        if (!translate_next(&translation)) {
            return false;
        }
    }
    return true;
}
