/*
 * lexer.h - the tokens of a MySQL statement, one at a time.
 *
 * A comment that the server runs counts as text. To look ahead, copy the lexer.
 */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

enum my_token_kind {
    MY_TOKEN_END,
    MY_TOKEN_WORD,   /* A keyword, a bare name or a number's digits. */
    MY_TOKEN_QUOTED, /* In any of the three quotes, which `token` includes. */
    MY_TOKEN_SYMBOL,
};

struct my_lexer {
    enum my_token_kind kind;
    struct slice token;
    struct slice rest;
    bool has_escapes; /* A backslash in a string quotes the next character. */
    bool in_comment;
    struct arena *arena; /* For the texts that it returns. */
};

/* The text, in UTF-8, must outlive the lexer. */
struct my_lexer my_lexer_start(struct slice text, bool has_escapes, struct arena *arena);
void my_lexer_next(struct my_lexer *lexer);

/* `words` are keywords in capitals, or symbols, with one space between them. */
bool my_lexer_at(const struct my_lexer *lexer, const char *words);
/* Passes them if they come next. */
bool my_lexer_take(struct my_lexer *lexer, const char *words);
/* The same for the first phrase that matches. The list ends with NULL. */
bool my_lexer_at_any(const struct my_lexer *lexer, const char *const *phrases);
/* Takes a word, or a quoted name or string, without its quoting. Empty at any other token. */
struct slice my_lexer_take_bytes(struct my_lexer *lexer);
const char *my_lexer_take_text(struct my_lexer *lexer);

/* Passes one token, or all from an opening parenthesis to its partner. */
void my_lexer_skip(struct my_lexer *lexer);
/* Whether a comma, a closing parenthesis or the statement's end comes next. */
bool my_lexer_at_item_end(const struct my_lexer *lexer);
void my_lexer_skip_item(struct my_lexer *lexer);

/* Appends the text between quotes, which are "`" for a name and "'" for a string. */
void my_quote(struct slice text, char quote, struct buffer *out);
