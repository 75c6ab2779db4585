#include "cli/shell/script.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

static bool is_word_byte(char byte)
{
    return isalnum((uint8_t)byte) || (uint8_t)byte >= 0x80 || byte == '_' || byte == '@';
}

static bool has_at(struct slice text, size_t place, const char *wanted)
{
    return place <= text.length && slice_starts_with(slice_from(text, place), slice_of(wanted));
}

/* These give a length, or 0 if the thing is not closed. */

/* Comments nest in one dialect and not in the other, so they nest if that closes them. */
static size_t measure_comment(struct slice text)
{
    size_t first_end = 0;
    size_t depth = 1;

    for (size_t i = 2; i < text.length; i++) {
        if (has_at(text, i, "*/")) {
            first_end = first_end ? first_end : i + 2;
            if (--depth == 0) {
                return i + 2;
            }
            i++;
        } else if (has_at(text, i, "/*")) {
            depth++;
            i++;
        }
    }
    return first_end;
}

static size_t measure_quoted(struct slice text, size_t start, bool has_escapes)
{
    char quote = text.data[start];

    for (size_t i = start + 1; i < text.length; i++) {
        bool is_doubled = text.data[i] == quote && i + 1 < text.length && text.data[i + 1] == quote;

        if (is_doubled || (has_escapes && text.data[i] == '\\')) {
            i++;
        } else if (text.data[i] == quote) {
            return i + 1;
        }
    }
    return 0;
}

static size_t measure_word(struct slice text, size_t start)
{
    while (start < text.length && is_word_byte(text.data[start])) {
        start++;
    }
    return start;
}

static size_t measure_dollar_quoted(struct slice text, size_t tag_length)
{
    const char *end =
        memmem(text.data + tag_length, text.length - tag_length, text.data, tag_length);

    return end ? (size_t)(end - text.data) + tag_length : 0;
}

static enum piece_kind measure(struct slice text, size_t *length)
{
    char first = text.data[0];

    *length = 1;
    if (has_at(text, 0, "--")) {
        while (*length < text.length && text.data[*length] != '\n' && text.data[*length] != '\r') {
            ++*length;
        }
        return PIECE_SPACE;
    }
    if (has_at(text, 0, "/*")) {
        *length = measure_comment(text);
        return PIECE_SPACE;
    }
    bool has_escapes = (first == 'e' || first == 'E') && has_at(text, 1, "'");

    if (has_escapes || first == '\'' || first == '"' || first == '`') {
        *length = measure_quoted(text, has_escapes, has_escapes);
        return PIECE_QUOTED;
    }
    if (first == '$' && has_at(text, measure_word(text, 1), "$")) {
        *length = measure_dollar_quoted(text, measure_word(text, 1) + 1);
        return PIECE_QUOTED;
    }
    if (!is_word_byte(first)) {
        return isspace((uint8_t)first) ? PIECE_SPACE : PIECE_SYMBOL;
    }
    *length = measure_word(text, 0);
    while (has_at(text, *length, "$") && !has_at(text, *length, "${")) {
        *length = measure_word(text, *length + 1);
    }
    return PIECE_WORD;
}

struct piece script_take(struct slice *rest)
{
    struct piece piece = {PIECE_END, {rest->data, 0}};

    if (rest->length) {
        piece.kind = measure(*rest, &piece.text.length);
    }
    if (rest->length && !piece.text.length) {
        piece = (struct piece){PIECE_UNCLOSED, *rest};
    }
    *rest = slice_from(*rest, piece.text.length);
    return piece;
}

struct piece script_take_token(struct slice *rest)
{
    struct piece piece = script_take(rest);

    while (piece.kind == PIECE_SPACE) {
        piece = script_take(rest);
    }
    return piece;
}

static bool is_token(struct piece piece, const char *word)
{
    return piece.text.length == strlen(word) &&
           strncasecmp(piece.text.data, word, piece.text.length) == 0;
}

bool script_take_if(struct slice *rest, const char *word)
{
    struct slice after = *rest;
    bool is_next = is_token(script_take_token(&after), word);

    *rest = is_next ? after : *rest;
    return is_next;
}

const char *script_string(struct piece piece, struct arena *arena)
{
    if (piece.kind != PIECE_QUOTED || piece.text.data[0] != '\'') {
        return NULL;
    }
    char *text = arena_alloc(arena, piece.text.length, 1);
    size_t length = 0;

    for (size_t i = 1; i + 1 < piece.text.length; i += piece.text.data[i] == '\'' ? 2 : 1) {
        text[length++] = piece.text.data[i];
    }
    return text;
}

struct slice script_take_statement(struct slice *rest)
{
    struct piece piece = script_take_token(rest);

    while (is_token(piece, ";")) {
        piece = script_take_token(rest);
    }
    const char *start = piece.text.data;

    while (piece.kind != PIECE_END && !is_token(piece, ";")) {
        piece = script_take_token(rest);
    }
    return (struct slice){start, (size_t)(rest->data - start)};
}

bool script_is_complete(struct slice text)
{
    bool is_complete = true;

    for (struct piece piece; (piece = script_take_token(&text)).kind != PIECE_END;) {
        is_complete = is_token(piece, ";");
    }
    return is_complete;
}

void script_flatten(struct slice text, struct buffer *out)
{
    const char *last_end = NULL;

    for (struct piece piece; (piece = script_take_token(&text)).kind != PIECE_END;) {
        if (last_end && last_end != piece.text.data) {
            buffer_append_byte(out, ' ');
        }
        buffer_append_slice(out, piece.text);
        last_end = text.data;
    }
}

static bool has_url_with_login(const char *text)
{
    for (const char *url = strstr(text, "://"); url; url = strstr(url + 1, "://")) {
        if (url[strcspn(url, "@' \n")] == '@') {
            return true;
        }
    }
    return false;
}

/* Any setting of a connector may be a secret, and so may a variable that one will use. */
static bool configures(struct slice statement)
{
    if (script_take_if(&statement, "DEFINE")) {
        return true;
    }
    bool names_connector = false;

    for (struct piece piece; (piece = script_take_token(&statement)).kind != PIECE_END;) {
        if (names_connector && is_token(piece, "(")) {
            return true;
        }
        names_connector |= is_token(piece, "CONNECTOR");
    }
    return false;
}

bool script_has_secret(struct slice text)
{
    static const char *const signs[] = {"passw",      "pwd",     "secret",    "token",
                                        "credential", "jaas",    "user.info", "api.key",
                                        "apikey",     "api_key", "bearer",    ".key'"};
    struct buffer copy = {0};

    buffer_append_slice(&copy, text);
    bool has_secret = has_url_with_login(buffer_text(&copy));

    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        has_secret |= strcasestr(buffer_text(&copy), signs[i]) != NULL;
    }
    while (text.length) {
        has_secret |= configures(script_take_statement(&text));
    }
    buffer_free(&copy);
    return has_secret;
}
