/* Every character and class is written out, so that nothing of PCRE2's own syntax shows through. */
#include "expr/functions/regex_syntax.h"

#include <unicode/utf8.h>

#include "data/binary.h"
#include "data/scanner.h"
#include "expr/characters.h"

enum {
    DEEPEST_GROUP = 100,
    LARGEST_BOUND = 255,
    LAST_CHARACTER = 0x10ffff,
    CASE_BIT = 'a' ^ 'A'
};

/* A whole expression takes the preference of the first part that has one. */
enum preference {
    NO_PREFERENCE,
    LONGEST,
    SHORTEST
};

struct translator {
    struct slice rest;
    struct regex_options options;
    struct buffer *out;
    struct regex_facts *facts;
    struct error *err;
    int64_t group_count;
    int depth;
    int lookaround_depth;
};

#define LIBC_SPACES                                                                                \
    "\\t-\\r \\x{1680}\\x{2000}-\\x{2006}\\x{2008}-\\x{200a}\\x{2028}\\x{2029}\\x{205f}\\x{3000}"

static const struct {
    const char *name;
    const char *members[CASE_ICU + 1];
} classes[] = {
    {"digit", {"0-9", "0-9", "\\p{Nd}"}},
    {"space", {"\\t-\\r ", LIBC_SPACES, "\\t-\\r\\x{1c}-\\x{1f}\\x{85}\\p{Z}"}},
    {"word", {"0-9A-Za-z_", "\\p{Alphabetic}\\p{Nd}_", "\\p{L}\\p{Nd}_"}},
    {"alnum", {"0-9A-Za-z", "\\p{Alphabetic}\\p{Nd}", "\\p{L}\\p{Nd}"}},
    {"alpha", {"A-Za-z", "\\p{Alphabetic}", "\\p{L}"}},
    {"upper", {"A-Z", "\\p{Uppercase}\\p{Lt}", "\\p{Lu}"}},
    {"lower", {"a-z", "\\p{Lowercase}\\p{Lt}", "\\p{Ll}"}},
    {"punct", {"!-/:-@\\[-`{-~", "\\p{P}\\p{S}\\p{No}", "\\p{P}"}},
    {"graph", {"!-~", "\\p{L}\\p{M}\\p{N}\\p{P}\\p{S}", "\\p{L}\\p{M}\\p{N}\\p{P}\\p{S}"}},
    {"print", {" -~", "\\P{Cc}", "\\P{C}"}},
    {"blank", {"\\t ", "\\t ", "\\t "}},
    {"cntrl", {"\\x00-\\x1f\\x7f-\\x9f", "\\p{Cc}", "\\p{Cc}"}},
    {"xdigit", {"0-9A-Fa-f", "0-9A-Fa-f", "0-9A-Fa-f"}},
    {"ascii", {"\\x00-\\x7f", "\\x00-\\x7f", "\\x00-\\x7f"}},
};

static bool fail(const struct translator *translator, const char *problem)
{
    error_set(translator->err, ERROR_DATA, "invalid regular expression: %s", problem);
    return false;
}

static bool refuse(const struct translator *translator, const char *what)
{
    error_set(translator->err, ERROR_UNSUPPORTED, "%s in a regular expression is not supported",
              what);
    error_hint(translator->err, "Write the characters themselves, or as \\uXXXX.");
    return false;
}

static bool scan_text(struct slice *text, const char *wanted)
{
    return slice_starts_with(*text, slice_of(wanted)) && scan_take(text, strlen(wanted)).length;
}

static int32_t take_character(struct slice *text)
{
    int32_t length = 0;
    int32_t code;

    U8_NEXT_OR_FFFD((const uint8_t *)text->data, length, (int32_t)text->length, code);
    scan_take(text, (size_t)length);
    return code;
}

static const char *class_members(const struct translator *translator, struct slice name)
{
    if (translator->options.ignores_case &&
        (slice_equal(name, slice_of("upper")) || slice_equal(name, slice_of("lower")))) {
        name = slice_of("alpha");
    }
    for (size_t i = 0; i < COUNT_OF(classes); i++) {
        if (slice_equal(name, slice_of(classes[i].name))) {
            return classes[i].members[translator->options.case_rule];
        }
    }
    return NULL;
}

/* For \d, \s and \w in either case, and else NULL. */
static const char *shorthand_members(const struct translator *translator, char letter)
{
    static const char letters[] = "dsw";
    const char *found = scan_is_letter(letter) ? strchr(letters, letter | CASE_BIT) : NULL;

    return found ? classes[found - letters].members[translator->options.case_rule] : NULL;
}

/* Inside brackets. PCRE2 ignores case only by Unicode's rules, so ASCII's are written out. */
static void append_range(const struct translator *translator, int32_t low, int32_t high)
{
    bool adds_case =
        translator->options.ignores_case && translator->options.case_rule == CASE_ASCII;

    buffer_printf(translator->out, "\\x{%x}-\\x{%x}", (unsigned)low, (unsigned)high);
    for (int32_t letter = 'A'; adds_case && letter <= 'z'; letter++) {
        if (scan_is_letter((char)letter) && letter >= low && letter <= high) {
            buffer_append_byte(translator->out, (uint8_t)(letter ^ CASE_BIT));
        }
    }
}

static void append_literal(const struct translator *translator, int32_t code)
{
    if (translator->options.ignores_case && code <= 'z' && scan_is_letter((char)code)) {
        buffer_printf(translator->out, "[%c%c]", code, code ^ CASE_BIT);
    } else {
        buffer_printf(translator->out, "\\x{%x}", (unsigned)code);
    }
}

static bool read_digits(struct translator *translator, int base, int fewest, int most,
                        int32_t *code)
{
    int count = 0;

    for (*code = 0; count < most && *code <= LAST_CHARACTER; count++) {
        int digit = binary_hex_digit(scan_peek(&translator->rest));

        if (digit < 0 || digit >= base) {
            break;
        }
        *code = *code * base + digit;
        scan_take(&translator->rest, 1);
    }
    if (*code > LAST_CHARACTER || U_IS_SURROGATE(*code)) {
        return refuse(translator, "an escape that is no character");
    }
    return count >= fewest || fail(translator, "invalid escape \\ sequence");
}

/* After a backslash: an escape that stands for one character. */
static bool read_escaped(struct translator *translator, int32_t *code)
{
    static const char letters[] = "abBefnrtv";
    static const char meanings[] = "\a\b\\\033\f\n\r\t\v";
    char letter = scan_peek(&translator->rest);

    if (!letter) {
        return fail(translator, "invalid escape \\ sequence");
    }
    *code = take_character(&translator->rest);
    if (strchr(letters, letter)) {
        *code = (uint8_t)meanings[strchr(letters, letter) - letters];
    } else if (letter == 'u' || letter == 'U') {
        return read_digits(translator, 16, letter == 'u' ? 4 : 8, letter == 'u' ? 4 : 8, code);
    } else if (letter == 'x') {
        return read_digits(translator, 16, 1, LARGEST_BOUND, code);
    } else if (letter == '0') {
        return read_digits(translator, 8, 0, 2, code);
    } else if (letter == 'c' && translator->rest.length) {
        *code = take_character(&translator->rest) & 0x1f;
    } else if (scan_is_letter(letter) || digits_is_digit(letter)) {
        return fail(translator, "invalid escape \\ sequence");
    }
    return true;
}

static bool read_member(struct translator *translator, int32_t *code)
{
    if (scan_text(&translator->rest, "[.") || scan_text(&translator->rest, "[=")) {
        return refuse(translator, "a collating element");
    }
    if (!translator->rest.length) {
        return fail(translator, "brackets [] not balanced");
    }
    *code = take_character(&translator->rest);
    return *code != '\\' || read_escaped(translator, code);
}

static bool starts_range(struct slice text)
{
    return text.length > 1 && text.data[0] == '-' && text.data[1] != ']';
}

/* Each item is a set of its own, since one may be a complement. */
static bool translate_item(struct translator *translator)
{
    struct slice *rest = &translator->rest;
    bool is_escape = rest->length > 1 && rest->data[0] == '\\';
    const char *members = is_escape ? shorthand_members(translator, rest->data[1]) : NULL;
    int32_t low;
    int32_t high;

    if (members) {
        bool is_complement = !(scan_take(rest, 2).data[1] & CASE_BIT);

        buffer_printf(translator->out, is_complement ? "]|[^%s]|[\\p{Cs}" : "%s", members);
    } else if (scan_text(rest, "[:")) {
        members = class_members(translator, scan_while(rest, scan_is_letter));
        if (!members || !scan_text(rest, ":]")) {
            return fail(translator, "invalid character class");
        }
        buffer_append_text(translator->out, members);
    } else {
        if (!read_member(translator, &low)) {
            return false;
        }
        high = low;
        if (starts_range(*rest) && scan_character(rest, '-') && !read_member(translator, &high)) {
            return false;
        }
        if (high < low) {
            return fail(translator, "invalid character range");
        }
        append_range(translator, low, high);
    }
    return !starts_range(*rest) || fail(translator, "invalid character range");
}

/* After the opening bracket. A set starts with the surrogates, so that none is empty. */
static bool translate_brackets(struct translator *translator)
{
    struct buffer *out = translator->out;
    bool is_negated = scan_character(&translator->rest, '^');
    struct buffer members = {0};
    bool is_valid;

    translator->out = &members;
    do {
        is_valid = translate_item(translator);
    } while (is_valid && !scan_character(&translator->rest, ']'));
    translator->out = out;
    buffer_append_text(&members, is_negated && translator->options.dot_stops_at_lines ? "\\n" : "");
    if (!strstr(buffer_text(&members), "]|[")) {
        buffer_printf(out, "[%s%s]", is_negated ? "^" : "", buffer_text(&members));
    } else {
        buffer_printf(out, is_negated ? "(?:(?![\\p{Cs}%s]).)" : "(?:[\\p{Cs}%s])",
                      buffer_text(&members));
    }
    buffer_free(&members);
    return is_valid;
}

/* `kind` is m for the start of a word, M for its end, y for either and Y for neither. */
static void append_word_edge(const struct translator *translator, char kind)
{
    const char *word = shorthand_members(translator, 'w');
    bool first_follows_word = kind == 'M' || kind == 'Y';

    buffer_printf(translator->out, "(?:(?<%c[%s])(?%c[%s])", first_follows_word ? '=' : '!', word,
                  kind == 'M' ? '!' : '=', word);
    if (kind == 'y' || kind == 'Y') {
        buffer_printf(translator->out, "|(?<%c[%s])(?![%s])", kind == 'y' ? '=' : '!', word, word);
    }
    buffer_append_byte(translator->out, ')');
}

/* What matches a place and no characters, apart from lookarounds. False if there is none here. */
static bool translate_anchor(struct translator *translator)
{
    struct slice *rest = &translator->rest;
    bool at_lines = translator->options.anchors_at_lines;

    if (scan_character(rest, '^')) {
        buffer_append_text(translator->out, at_lines ? "(?<![^\\n])" : "\\A");
    } else if (scan_character(rest, '$')) {
        buffer_append_text(translator->out, at_lines ? "(?![^\\n])" : "\\z");
    } else if (scan_text(rest, "\\A")) {
        buffer_append_text(translator->out, "\\A");
    } else if (scan_text(rest, "\\Z")) {
        buffer_append_text(translator->out, "\\z");
    } else if (scan_text(rest, "[[:<:]]")) {
        append_word_edge(translator, 'm');
    } else if (scan_text(rest, "[[:>:]]")) {
        append_word_edge(translator, 'M');
    } else if (rest->length > 1 && rest->data[0] == '\\' && strchr("mMyY", rest->data[1])) {
        append_word_edge(translator, scan_take(rest, 2).data[1]);
    } else {
        return false;
    }
    return true;
}

static bool translate_escape(struct translator *translator)
{
    char letter = scan_peek(&translator->rest);
    const char *members = shorthand_members(translator, letter);
    int64_t group;
    int32_t code;

    if (members) {
        scan_take(&translator->rest, 1);
        buffer_printf(translator->out, "[%s%s]", letter & CASE_BIT ? "" : "^", members);
    } else if (letter >= '1' && letter <= '9') {
        if (scan_number(&translator->rest, &group) > 1 && group > translator->group_count) {
            return refuse(translator, "an octal escape");
        }
        if (group > translator->group_count || translator->lookaround_depth) {
            return fail(translator, "invalid backreference number");
        }
        translator->facts->has_back_reference = true;
        buffer_printf(translator->out, "(?%s:\\g{%d})", translator->options.ignores_case ? "i" : "",
                      (int)group);
    } else if (read_escaped(translator, &code)) {
        append_literal(translator, code);
    } else {
        return false;
    }
    return true;
}

static bool is_not_newline(char character)
{
    return character != '\n';
}

static void skip_layout(struct translator *translator)
{
    while (translator->options.is_expanded) {
        scan_spaces(&translator->rest);
        if (!scan_character(&translator->rest, '#')) {
            return;
        }
        scan_while(&translator->rest, is_not_newline);
    }
}

static bool starts_quantifier(struct slice text)
{
    char symbol = scan_peek(&text);

    return symbol == '*' || symbol == '+' || symbol == '?' ||
           (symbol == '{' && text.length > 1 && digits_is_digit(text.data[1]));
}

/* An exact count keeps the preference of its atom. */
static bool translate_quantifier(struct translator *translator, enum preference *preference)
{
    struct slice *rest = &translator->rest;
    struct slice text = *rest;
    bool is_exact = false;
    int64_t least;
    int64_t most;

    if (!starts_quantifier(*rest)) {
        return true;
    }
    if (*scan_take(rest, 1).data == '{') {
        scan_number(rest, &least);
        is_exact = !scan_character(rest, ',');
        if (is_exact || !scan_number(rest, &most)) {
            most = least;
        }
        if (!rest->length) {
            return fail(translator, "braces {} not balanced");
        }
        if (!scan_character(rest, '}') || most < least || most > LARGEST_BOUND) {
            return fail(translator, "invalid repetition count(s)");
        }
    }
    bool is_lazy = scan_character(rest, '?');

    *preference = is_exact ? *preference : is_lazy ? SHORTEST : LONGEST;
    buffer_append(translator->out, text.data, text.length - rest->length);
    return true;
}

static bool translate_branches(struct translator *translator, enum preference *preference);

static bool translate_group(struct translator *translator, const char *opening,
                            enum preference *preference)
{
    buffer_append_text(translator->out, opening);
    if (++translator->depth > DEEPEST_GROUP) {
        return fail(translator, "regular expression is too complex");
    }
    if (!translate_branches(translator, preference)) {
        return false;
    }
    translator->depth--;
    buffer_append_byte(translator->out, ')');
    return scan_character(&translator->rest, ')') ||
           fail(translator, "parentheses () not balanced");
}

static bool translate_atom(struct translator *translator, enum preference *preference)
{
    struct slice *rest = &translator->rest;

    if (starts_quantifier(*rest)) {
        return fail(translator, "quantifier operand invalid");
    }
    if (scan_character(rest, '(')) {
        bool captures = !scan_text(rest, "?:") && !translator->lookaround_depth;

        translator->group_count += captures;
        return translate_group(translator, captures ? "(" : "(?:", preference);
    }
    if (scan_character(rest, '[')) {
        return translate_brackets(translator);
    }
    if (scan_character(rest, '\\')) {
        return translate_escape(translator);
    }
    if (scan_character(rest, '.')) {
        buffer_append_text(translator->out,
                           translator->options.dot_stops_at_lines ? "[^\\n]" : ".");
    } else {
        append_literal(translator, take_character(rest));
    }
    return true;
}

static bool translate_piece(struct translator *translator, enum preference *preference)
{
    static const char *const lookarounds[] = {"(?=", "(?!", "(?<=", "(?<!"};
    enum preference ignored = NO_PREFERENCE;

    for (size_t i = 0; i < COUNT_OF(lookarounds); i++) {
        if (scan_text(&translator->rest, lookarounds[i])) {
            translator->lookaround_depth++;
            bool is_valid = translate_group(translator, lookarounds[i], &ignored);

            translator->lookaround_depth--;
            return is_valid;
        }
    }
    if (translate_anchor(translator)) {
        return true;
    }
    if (!translate_atom(translator, preference)) {
        return false;
    }
    skip_layout(translator);
    return translate_quantifier(translator, preference);
}

static bool translate_branches(struct translator *translator, enum preference *preference)
{
    for (skip_layout(translator); translator->rest.length && scan_peek(&translator->rest) != ')';
         skip_layout(translator)) {
        enum preference own = NO_PREFERENCE;

        if (scan_character(&translator->rest, '|')) {
            buffer_append_byte(translator->out, '|');
            *preference = LONGEST;
        } else if (!translate_piece(translator, &own)) {
            return false;
        }
        *preference = *preference ? *preference : own;
    }
    return true;
}

bool regex_set_option(struct regex_options *options, char letter)
{
    if (letter == 'i' || letter == 'c') {
        options->ignores_case = letter == 'i';
    } else if (letter == 'x' || letter == 't') {
        options->is_expanded = letter == 'x';
    } else if (letter == 'q') {
        options->is_literal = true;
    } else if (letter && strchr("nmpws", letter)) {
        options->dot_stops_at_lines = letter != 'w' && letter != 's';
        options->anchors_at_lines = letter != 'p' && letter != 's';
    } else {
        return false;
    }
    return true;
}

static bool read_prefixes(struct translator *translator)
{
    struct slice *rest = &translator->rest;

    translator->options.is_literal = translator->options.is_literal || scan_text(rest, "***=");
    if (translator->options.is_literal) {
        return true;
    }
    scan_text(rest, "***:");
    if (rest->length < 3 || !scan_is_letter(rest->data[2]) || !scan_text(rest, "(?")) {
        return true;
    }
    while (regex_set_option(&translator->options, scan_peek(rest))) {
        scan_take(rest, 1);
    }
    return scan_character(rest, ')') || fail(translator, "invalid embedded option");
}

bool regex_translate(struct slice pattern, struct regex_options options, struct buffer *out,
                     struct regex_facts *facts, struct error *err)
{
    struct translator translator = {
        .rest = pattern, .options = options, .out = out, .facts = facts, .err = err};
    enum preference preference = NO_PREFERENCE;

    if (!read_prefixes(&translator)) {
        return false;
    }
    buffer_append_text(
        out, translator.options.ignores_case && options.case_rule != CASE_ASCII ? "(?i:" : "(?:");
    while (translator.options.is_literal && translator.rest.length) {
        append_literal(&translator, take_character(&translator.rest));
    }
    if (!translate_branches(&translator, &preference)) {
        return false;
    }
    buffer_append_byte(out, ')');
    facts->prefers_shortest = preference == SHORTEST;
    return !translator.rest.length || fail(&translator, "parentheses () not balanced");
}

/* Outside brackets. */
static void append_similar(struct slice character, struct buffer *out)
{
    char symbol = character.data[0];

    if (symbol == '%' || symbol == '_' || symbol == '(') {
        buffer_append_text(out, symbol == '%' ? ".*" : symbol == '_' ? "." : "(?:");
    } else {
        buffer_append(out, "\\", strchr("\\.^$", symbol) != NULL);
        buffer_append_slice(out, character);
    }
}

/* Escaped quotes mark the part that substring gives, and what is before it takes the least. */
bool regex_from_similar(struct slice pattern, struct slice escape, struct buffer *out,
                        struct error *err)
{
    static const char *const separators[] = {"){1,1}?(", "){1,1}(?:"};
    size_t separator_count = 0;
    size_t bracket_depth = 0;
    bool is_escaped = false;

    if (characters_count(escape) > 1) {
        error_set(err, ERROR_DATA, "invalid escape string");
        return false;
    }
    buffer_append_text(out, "^(?:");
    for (; pattern.length; pattern = characters_after(pattern, 1)) {
        struct slice character = characters_first(pattern, 1);
        char symbol = character.data[0];
        bool escapes = !is_escaped && slice_equal(character, escape);

        if (is_escaped && symbol == '"' && !bracket_depth) {
            if (separator_count == COUNT_OF(separators)) {
                error_set(err, ERROR_DATA,
                          "SQL regular expression may not contain more than two "
                          "escape-double-quote separators");
                return false;
            }
            buffer_append_text(out, separators[separator_count++]);
        } else if (is_escaped || (!escapes && bracket_depth && symbol == '\\')) {
            buffer_append_byte(out, '\\');
            buffer_append_slice(out, character);
        } else if (!escapes && (bracket_depth || symbol == '[')) {
            bracket_depth += (size_t)((symbol == '[') - (symbol == ']'));
            buffer_append_slice(out, character);
        } else if (!escapes) {
            append_similar(character, out);
            buffer_append(out, "?",
                          symbol == '%' && !separator_count &&
                              !starts_quantifier(slice_from(pattern, 1)));
        }
        is_escaped = escapes;
    }
    buffer_append_text(out, ")$");
    return true;
}
