#include "sql/lexer.h"

#include <ctype.h>
#include <unicode/utf16.h>
#include <unicode/utf8.h>

#include "base/text.h"
#include "sql/syntax.h"

static const struct token_problem open_comment = {
    ERROR_INVALID, "unterminated comment",
    "Close it with */. Comments nest, so each /* needs one."};
static const struct token_problem open_string = {
    ERROR_INVALID, "unterminated string",
    "Add the closing quote. Write a quote inside a string twice."};
static const struct token_problem open_name = {ERROR_INVALID, "unterminated quoted name",
                                               "Add the closing quote."};
static const struct token_problem empty_name = {ERROR_INVALID, "a quoted name cannot be empty",
                                                "Write an empty string with single quotes."};
static const struct token_problem long_name = {ERROR_INVALID, "the name is too long",
                                               "A name may have up to 255 bytes."};
static const struct token_problem bad_escape = {
    ERROR_INVALID, "invalid escape in a string",
    "Escapes must give UTF-8 with no NUL. Write a code point as \\uXXXX or \\UXXXXXXXX."};
static const struct token_problem bad_number = {
    ERROR_INVALID, "trailing junk after a number",
    "Put a space after the number, or double quotes around a name that starts with a digit."};
static const struct token_problem bad_character = {ERROR_INVALID, "unexpected character",
                                                   "Remove it, or put it inside quotes."};
static const struct token_problem typographic = {
    ERROR_INVALID, "unexpected typographic quote or space",
    "Retype it as a plain quote or space. Word processors and web pages substitute these."};
const struct token_problem lexer_parameter = {
    ERROR_UNSUPPORTED, "parameters and variables are not supported",
    "Write the value out. To look rows up by a column, select it and make it the view's key."};
static const struct token_problem unknown_variable = {ERROR_INVALID, "the variable is not defined",
                                                      "Give it a value with DEFINE."};
static const struct token_problem prefixed_string = {
    ERROR_UNSUPPORTED, "B'', X'', N'' and U&'' literals are not supported",
    "Use a plain string, or an E'' string with escapes."};

/* NUL past the end, which the text itself cannot hold. */
static char peek(const struct lexer *lexer, size_t ahead)
{
    if (ahead >= lexer->rest.length) {
        return '\0';
    }
    return lexer->rest.data[ahead];
}

static inline bool looking_at(const struct lexer *lexer, const char *text)
{
    return peek(lexer, 0) == text[0] && slice_starts_with(lexer->rest, slice_of(text));
}

static bool is_one_of(char byte, const char *set)
{
    while (*set && *set != byte) {
        set++;
    }
    return *set != '\0';
}

static void skip(struct lexer *lexer, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        char byte = peek(lexer, i);

        if (byte == '\n' || (byte == '\r' && peek(lexer, i + 1) != '\n')) {
            lexer->position.line++;
            lexer->position.column = 1;
        } else if (!U8_IS_TRAIL(byte)) {
            lexer->position.column++;
        }
    }
    lexer->rest = slice_from(lexer->rest, count);
}

static bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

static bool starts_word(char byte)
{
    return (uint8_t)byte >= 0x80 || byte == '_' || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
}

/* PostgreSQL would take these as letters, and then report a baffling name. */
static bool at_typographic_mark(const struct lexer *lexer)
{
    return (uint8_t)peek(lexer, 0) >= 0x80 &&
           (looking_at(lexer, "\u00a0") || looking_at(lexer, "\u2018") ||
            looking_at(lexer, "\u2019") || looking_at(lexer, "\u201c") ||
            looking_at(lexer, "\u201d"));
}

static void skip_space_and_line_comments(struct lexer *lexer)
{
    for (;;) {
        char next = peek(lexer, 0);

        if (next == ' ' || (next >= '\t' && next <= '\r')) {
            skip(lexer, 1);
        } else if (looking_at(lexer, "--")) {
            while (lexer->rest.length && !is_one_of(peek(lexer, 0), "\n\r")) {
                skip(lexer, 1);
            }
        } else {
            return;
        }
    }
}

static bool skip_block_comment(struct lexer *lexer)
{
    size_t depth = 0;

    do {
        if (looking_at(lexer, "/*") && !(depth && lexer->is_ksql)) {
            depth++;
            skip(lexer, 2);
        } else if (looking_at(lexer, "*/")) {
            depth--;
            skip(lexer, 2);
        } else if (lexer->rest.length) {
            skip(lexer, 1);
        } else {
            return false;
        }
    } while (depth);
    return true;
}

/* Returns how many digits it read. */
static size_t read_digits(struct lexer *lexer, uint32_t base, size_t most, uint32_t *out)
{
    static const char digits[] = "0123456789abcdef";
    size_t count = 0;

    for (*out = 0; count < most; count++) {
        const char *digit = memchr(digits, tolower((uint8_t)peek(lexer, 0)), base);

        if (!digit) {
            break;
        }
        *out = *out * base + (uint32_t)(digit - digits);
        skip(lexer, 1);
    }
    return count;
}

static bool read_code_unit(struct lexer *lexer, uint32_t *out)
{
    size_t width = looking_at(lexer, "\\u") ? 4 : 8;

    if (width == 8 && !looking_at(lexer, "\\U")) {
        return false;
    }
    skip(lexer, 2);
    return read_digits(lexer, 16, width, out) == width;
}

static bool read_unicode_escape(struct lexer *lexer, struct buffer *out)
{
    uint32_t point = 0;
    uint32_t trail = 0;

    if (!read_code_unit(lexer, &point)) {
        return false;
    }
    if (U16_IS_LEAD(point)) {
        if (!read_code_unit(lexer, &trail) || !U16_IS_TRAIL(trail)) {
            return false;
        }
        point = (uint32_t)U16_GET_SUPPLEMENTARY(point, trail);
    }
    if (point > 0x10ffff) {
        return false;
    }
    buffer_reserve(out, U8_MAX_LENGTH);
    U8_APPEND_UNSAFE((uint8_t *)out->data, out->length, point);
    return true;
}

static bool read_escape(struct lexer *lexer, struct buffer *out)
{
    static const char letters[] = "bfnrt";
    char first = peek(lexer, 1);
    uint32_t byte = (uint8_t)first;

    if (first == 'u' || first == 'U') {
        return read_unicode_escape(lexer, out);
    }
    if (first >= '0' && first <= '7') {
        skip(lexer, 1);
        read_digits(lexer, 8, 3, &byte);
    } else if (first == 'x' && isxdigit((uint8_t)peek(lexer, 2))) {
        skip(lexer, 2);
        read_digits(lexer, 16, 2, &byte);
    } else {
        if (is_one_of(first, letters)) {
            byte = (uint8_t) "\b\f\n\r\t"[strchr(letters, first) - letters];
        }
        skip(lexer, 2);
    }
    buffer_append_byte(out, (uint8_t)byte);
    return true;
}

/* Two strings are one if only white space with a line break is between them. */
static bool continue_string(struct lexer *lexer)
{
    struct lexer ahead = *lexer;

    skip_space_and_line_comments(&ahead);
    if (ahead.position.line == lexer->position.line || peek(&ahead, 0) != '\'') {
        return false;
    }
    skip(&ahead, 1);
    *lexer = ahead;
    return true;
}

static const struct token_problem *unquote(struct lexer *lexer, bool escapes, struct buffer *out)
{
    char quote = peek(lexer, 0);

    skip(lexer, 1);
    while (lexer->rest.length) {
        char byte = peek(lexer, 0);

        if (escapes && byte == '\\' && peek(lexer, 1)) {
            if (!read_escape(lexer, out)) {
                return &bad_escape;
            }
        } else if (byte != quote || peek(lexer, 1) == quote) {
            buffer_append_byte(out, (uint8_t)byte);
            skip(lexer, byte == quote ? 2 : 1);
        } else {
            skip(lexer, 1);
            if (quote != '\'' || lexer->is_ksql || !continue_string(lexer)) {
                return NULL;
            }
        }
    }
    return quote == '\'' ? &open_string : &open_name;
}

static void read_quoted(struct lexer *lexer, bool escapes, struct token *token)
{
    struct buffer text = {0};

    token->kind = peek(lexer, 0) == '\'' ? TOKEN_STRING : TOKEN_QUOTED_NAME;
    token->problem = unquote(lexer, escapes, &text);
    token->value = arena_text(lexer->arena, buffer_slice(&text));
    if (!token->problem) {
        if (strlen(token->value) != text.length || !text_is_utf8(slice_of(token->value))) {
            token->problem = &bad_escape;
        } else if (token->kind == TOKEN_QUOTED_NAME && text.length == 0) {
            token->problem = &empty_name;
        } else if (token->kind == TOKEN_QUOTED_NAME && text.length > SQL_MAX_NAME_BYTES) {
            token->problem = &long_name;
        }
    }
    buffer_free(&text);
}

static void read_dollar(struct lexer *lexer, struct token *token)
{
    size_t length = 1;

    if (peek(lexer, 1) == '{') {
        token->problem = &lexer_parameter;
        return;
    }
    if (is_digit(peek(lexer, 1))) {
        while (is_digit(peek(lexer, length))) {
            length++;
        }
        token->kind = TOKEN_QUOTED_NAME;
        token->value = arena_text(lexer->arena, (struct slice){lexer->rest.data, length});
        skip(lexer, length);
        return;
    }
    while (starts_word(peek(lexer, length)) || is_digit(peek(lexer, length))) {
        length++;
    }
    if (peek(lexer, length++) != '$') {
        token->problem = &bad_character;
        return;
    }
    struct slice body = slice_from(lexer->rest, length);
    const char *end = memmem(body.data, body.length, lexer->rest.data, length);

    if (!end) {
        token->problem = &open_string;
        return;
    }
    body.length = (size_t)(end - body.data);
    token->kind = TOKEN_STRING;
    token->value = arena_text(lexer->arena, body);
    skip(lexer, body.length + 2 * length);
}

static void skip_digits(struct lexer *lexer)
{
    while (is_digit(peek(lexer, 0))) {
        skip(lexer, 1);
    }
}

static void read_number(struct lexer *lexer, struct token *token)
{
    token->kind = TOKEN_NUMBER;
    skip_digits(lexer);
    if (peek(lexer, 0) == '.') {
        skip(lexer, 1);
        skip_digits(lexer);
    }
    if (is_one_of(peek(lexer, 0), "eE")) {
        size_t digits_at = is_one_of(peek(lexer, 1), "+-") ? 2 : 1;

        if (is_digit(peek(lexer, digits_at))) {
            skip(lexer, digits_at);
            skip_digits(lexer);
        }
    }
    if (starts_word(peek(lexer, 0)) && !at_typographic_mark(lexer)) {
        token->problem = &bad_number;
    }
}

static void read_word(struct lexer *lexer, struct token *token)
{
    size_t length = 0;

    token->kind = TOKEN_WORD;
    while ((starts_word(peek(lexer, 0)) || is_digit(peek(lexer, 0)) ||
            peek(lexer, 0) == (lexer->is_ksql ? '@' : '$')) &&
           !at_typographic_mark(lexer)) {
        skip(lexer, 1);
        length++;
    }
    if (length > SQL_MAX_NAME_BYTES) {
        token->problem = &long_name;
    }
}

static bool is_operator_character(char byte)
{
    return is_one_of(byte, "+-*/<>=~!@#%^&|?");
}

static void read_operator(struct lexer *lexer, struct token *token)
{
    size_t length = 0;
    bool may_end_in_sign = false;

    while (is_operator_character(peek(lexer, length))) {
        struct slice rest = slice_from(lexer->rest, length);

        if (slice_starts_with(rest, slice_of("--")) || slice_starts_with(rest, slice_of("/*"))) {
            break;
        }
        may_end_in_sign |= is_one_of(peek(lexer, length), "~!@#%^&|?");
        if (++length > SQL_MAX_NAME_BYTES) {
            token->problem = &long_name;
            return;
        }
    }
    /* So that a<-1 compares with a negative number. */
    while (length > 1 && !may_end_in_sign && is_one_of(peek(lexer, length - 1), "+-")) {
        length--;
    }
    token->kind = TOKEN_OPERATOR;
    skip(lexer, length);
}

static void read_token(struct lexer *lexer, struct token *token)
{
    char first = peek(lexer, 0);
    char second = peek(lexer, 1);

    if (is_one_of(first, "'\"`")) {
        read_quoted(lexer, false, token);
    } else if (is_one_of(first, "eE") && second == '\'') {
        skip(lexer, 1);
        read_quoted(lexer, true, token);
    } else if ((is_one_of(first, "bBxXnN") && second == '\'') ||
               (is_one_of(first, "uU") && second == '&' && is_one_of(peek(lexer, 2), "'\""))) {
        token->problem = &prefixed_string;
    } else if (first == '$') {
        read_dollar(lexer, token);
    } else if (is_digit(first) || (first == '.' && is_digit(second))) {
        read_number(lexer, token);
    } else if (at_typographic_mark(lexer)) {
        token->problem = &typographic;
    } else if (starts_word(first)) {
        read_word(lexer, token);
    } else if (is_operator_character(first)) {
        read_operator(lexer, token);
    } else if (is_one_of(first, "()[],;.:")) {
        token->kind = TOKEN_PUNCTUATION;
        skip(lexer, looking_at(lexer, "::") ? 2 : 1);
    } else if (first) {
        token->problem = &bad_character;
    }
}

static void read_ksql_symbol(struct lexer *lexer, struct token *token)
{
    static const char *const pairs[] = {"<>", "!=", "<=", ">=", "||", ":=", "->", "=>"};

    token->kind = is_one_of(peek(lexer, 0), "()[],;.") ? TOKEN_PUNCTUATION : TOKEN_OPERATOR;
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        if (looking_at(lexer, pairs[i])) {
            skip(lexer, 2);
            return;
        }
    }
    if (is_one_of(peek(lexer, 0), "()[],;.=<>+-*/%")) {
        skip(lexer, 1);
    } else {
        token->problem = looking_at(lexer, "${") ? &unknown_variable : &bad_character;
    }
}

static void read_ksql_token(struct lexer *lexer, struct token *token)
{
    char first = peek(lexer, 0);

    if (is_one_of(first, "'\"`")) {
        read_quoted(lexer, false, token);
    } else if (is_digit(first) || (first == '.' && is_digit(peek(lexer, 1)))) {
        struct lexer start = *lexer;

        read_number(lexer, token);
        /* A name may start with a digit. */
        if (token->problem &&
            !memchr(start.rest.data, '.', start.rest.length - lexer->rest.length)) {
            *lexer = start;
            token->problem = NULL;
            read_word(lexer, token);
        }
    } else if (at_typographic_mark(lexer)) {
        token->problem = &typographic;
    } else if (starts_word(first)) {
        read_word(lexer, token);
    } else if (first) {
        read_ksql_symbol(lexer, token);
    }
}

struct token lexer_next(struct lexer *lexer)
{
    struct token token = {.kind = TOKEN_END, .is_ksql = lexer->is_ksql};

    for (;;) {
        skip_space_and_line_comments(lexer);
        token.position = lexer->position;
        token.source.data = lexer->rest.data;
        if (!looking_at(lexer, "/*")) {
            (lexer->is_ksql ? read_ksql_token : read_token)(lexer, &token);
            break;
        }
        if (!skip_block_comment(lexer)) {
            token.problem = &open_comment;
            break;
        }
    }
    token.source.length = (size_t)(lexer->rest.data - token.source.data);
    if (token.problem) {
        token.kind = TOKEN_INVALID;
        lexer->rest.length = 0;
    }
    return token;
}

bool lexer_start(struct lexer *lexer, struct slice text, struct arena *arena, struct error *err)
{
    text = text.length ? text_skip_bom(text) : slice_of("");
    *lexer = (struct lexer){.rest = text, .position = {1, 1}, .arena = arena};

    for (size_t next = 0; next < text.length;) {
        size_t start = next;
        UChar32 point = 0;

        U8_NEXT((const uint8_t *)text.data, next, text.length, point);
        if (point <= 0) {
            error_set(err, ERROR_INVALID, "the text %s",
                      point ? "is not valid UTF-8" : "holds a NUL byte");
            error_hint(err, "Save it as UTF-8, not as UTF-16 or a legacy encoding.");
            skip(lexer, start);
            sql_locate(err, lexer->position);
            return false;
        }
    }
    return true;
}
