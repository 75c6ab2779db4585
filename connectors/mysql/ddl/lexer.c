#include "mysql/ddl/lexer.h"

#include <strings.h>

#include "data/digits.h"

static bool is_word_byte(char byte)
{
    return (uint8_t)byte >= 0x80 || byte == '_' || byte == '$' || digits_is_digit(byte) ||
           ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
}

static bool pass(struct slice *text, const char *prefix)
{
    bool found = slice_starts_with(*text, slice_of(prefix));

    *text = slice_from(*text, found ? strlen(prefix) : 0);
    return found;
}

static void pass_through(struct slice *text, const char *end)
{
    const char *found = memmem(text->data, text->length, end, strlen(end));

    *text = slice_from(*text, found ? (size_t)(found - text->data) + strlen(end) : text->length);
}

static bool starts_line_comment(struct slice text)
{
    return text.data[0] == '#' || (slice_starts_with(text, slice_of("--")) &&
                                   (text.length == 2 || (uint8_t)text.data[2] <= ' '));
}

static void pass_blanks(struct my_lexer *lexer)
{
    struct slice *rest = &lexer->rest;

    while (rest->length) {
        if ((uint8_t)rest->data[0] <= ' ') {
            *rest = slice_from(*rest, 1);
        } else if (starts_line_comment(*rest)) {
            pass_through(rest, "\n");
        } else if (pass(rest, "/*!") || pass(rest, "/*M!")) {
            lexer->in_comment = true;
            while (rest->length && digits_is_digit(rest->data[0])) {
                *rest = slice_from(*rest, 1);
            }
        } else if (pass(rest, "/*")) {
            pass_through(rest, "*/");
        } else if (lexer->in_comment && pass(rest, "*/")) {
            lexer->in_comment = false;
        } else {
            return;
        }
    }
}

static size_t quoted_length(struct slice text, bool has_escapes)
{
    char quote = text.data[0];

    for (size_t i = 1; i < text.length; i++) {
        bool is_doubled = text.data[i] == quote && i + 1 < text.length && text.data[i + 1] == quote;

        if (is_doubled || (text.data[i] == '\\' && has_escapes && quote != '`')) {
            i++;
        } else if (text.data[i] == quote) {
            return i + 1;
        }
    }
    return text.length;
}

void my_lexer_next(struct my_lexer *lexer)
{
    pass_blanks(lexer);

    struct slice rest = lexer->rest;
    size_t length = 0;

    if (!rest.length) {
        lexer->kind = MY_TOKEN_END;
    } else if (strchr("`'\"", rest.data[0])) {
        lexer->kind = MY_TOKEN_QUOTED;
        length = quoted_length(rest, lexer->has_escapes);
    } else {
        while (length < rest.length && is_word_byte(rest.data[length])) {
            length++;
        }
        lexer->kind = length ? MY_TOKEN_WORD : MY_TOKEN_SYMBOL;
        length = length ? length : 1;
    }
    lexer->token = (struct slice){rest.data, length};
    lexer->rest = slice_from(rest, length);
}

struct my_lexer my_lexer_start(struct slice text, bool has_escapes, struct arena *arena)
{
    struct my_lexer lexer = {.rest = text, .has_escapes = has_escapes, .arena = arena};

    my_lexer_next(&lexer);
    return lexer;
}

bool my_lexer_take(struct my_lexer *lexer, const char *words)
{
    struct my_lexer ahead = *lexer;

    while (*words) {
        size_t length = strcspn(words, " ");

        if (ahead.token.length != length || strncasecmp(ahead.token.data, words, length) != 0) {
            return false;
        }
        my_lexer_next(&ahead);
        words += length + (words[length] == ' ');
    }
    *lexer = ahead;
    return true;
}

bool my_lexer_at(const struct my_lexer *lexer, const char *words)
{
    struct my_lexer ahead = *lexer;

    return my_lexer_take(&ahead, words);
}

bool my_lexer_at_any(const struct my_lexer *lexer, const char *const *phrases)
{
    while (*phrases && !my_lexer_at(lexer, *phrases)) {
        phrases++;
    }
    return *phrases != NULL;
}

static char unescape(char letter)
{
    static const char letters[] = "0bnrtZ";
    static const char meanings[] = "\0\b\n\r\t\x1a";
    const char *found = letter ? strchr(letters, letter) : NULL;

    return (char)(found ? meanings[found - letters] : letter);
}

static struct slice unquote(const struct my_lexer *lexer)
{
    struct slice token = lexer->token;
    char *text = arena_bytes(lexer->arena, token.length);
    char quote = token.data[0];
    size_t length = 0;

    for (size_t i = 1; i + 1 < token.length; i++) {
        char byte = token.data[i];

        if (byte == quote) {
            i++;
        } else if (byte == '\\' && lexer->has_escapes && quote != '`' && token.data[i + 1] != '%' &&
                   token.data[i + 1] != '_') {
            byte = unescape(token.data[++i]);
        }
        text[length++] = byte;
    }
    text[length] = '\0';
    return (struct slice){text, length};
}

struct slice my_lexer_take_bytes(struct my_lexer *lexer)
{
    struct slice text = slice_of("");

    if (lexer->kind == MY_TOKEN_QUOTED) {
        text = unquote(lexer);
    } else if (lexer->kind == MY_TOKEN_WORD) {
        text = slice_of(arena_text(lexer->arena, lexer->token));
    } else {
        return text;
    }
    my_lexer_next(lexer);
    return text;
}

const char *my_lexer_take_text(struct my_lexer *lexer)
{
    return my_lexer_take_bytes(lexer).data;
}

void my_lexer_skip(struct my_lexer *lexer)
{
    size_t depth = 0;

    do {
        depth += my_lexer_at(lexer, "(");
        depth -= depth && my_lexer_at(lexer, ")");
        my_lexer_next(lexer);
    } while (depth && lexer->kind != MY_TOKEN_END);
}

bool my_lexer_at_item_end(const struct my_lexer *lexer)
{
    return lexer->kind == MY_TOKEN_END ||
           (lexer->kind == MY_TOKEN_SYMBOL && strchr(",);", lexer->token.data[0]));
}

void my_lexer_skip_item(struct my_lexer *lexer)
{
    while (!my_lexer_at_item_end(lexer)) {
        my_lexer_skip(lexer);
    }
}

void my_quote(struct slice text, char quote, struct buffer *out)
{
    buffer_append_byte(out, (uint8_t)quote);
    for (size_t i = 0; i < text.length; i++) {
        char byte = text.data[i];

        if (byte == quote || (byte == '\\' && quote != '`')) {
            buffer_append_byte(out, (uint8_t)byte);
        }
        if (byte) {
            buffer_append_byte(out, (uint8_t)byte);
        } else {
            buffer_append_text(out, "\\0");
        }
    }
    buffer_append_byte(out, (uint8_t)quote);
}
