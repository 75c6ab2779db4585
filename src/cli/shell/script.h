/*
 * script.h - finds where statements end, in either dialect and before variables are replaced.
 *
 * It knows quotes and comments, and leaves all else for the server to judge.
 */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

enum piece_kind {
    PIECE_END,
    PIECE_SPACE, /* Or a comment. */
    PIECE_WORD,
    PIECE_QUOTED,
    PIECE_SYMBOL,
    PIECE_UNCLOSED, /* A quote or comment that runs to the end of the text. */
};

struct piece {
    enum piece_kind kind;
    struct slice text;
};

/* Consumes one piece. */
struct piece script_take(struct slice *rest);
/* The same, passing over space and comments. */
struct piece script_take_token(struct slice *rest);
/* Consumes the word, in any letter case, or the symbol, if it is next. */
bool script_take_if(struct slice *rest, const char *word);
/* What stands between the quotes. NULL unless it is a string in single quotes. */
const char *script_string(struct piece piece, struct arena *arena);

/* Consumes a statement, from its first token to its semicolon. It is empty after the last. */
struct slice script_take_statement(struct slice *rest);
/* Whether the text ends after a statement's semicolon, or has no statement. */
bool script_is_complete(struct slice text);
/* Appends the text with no comments, and with line breaks only inside quotes. */
void script_flatten(struct slice text, struct buffer *out);
/* Whether it may hold a password or the like. */
bool script_has_secret(struct slice text);
