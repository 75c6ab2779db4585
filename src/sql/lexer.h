/*
 * lexer.h - cuts SQL text into tokens, by PostgreSQL's rules or ksqlDB's.
 *
 * No word is a keyword here: the parser decides that by context. A lexer is a
 * plain value, so a copy of it is a bookmark.
 *
 * Ownership: tokens point into the text and the arena.
 */
#pragma once

#include "sql/statement.h"

enum token_kind {
    TOKEN_END,
    TOKEN_WORD,
    TOKEN_QUOTED_NAME, /* Also $1. */
    TOKEN_STRING,
    TOKEN_NUMBER,
    TOKEN_OPERATOR,
    TOKEN_PUNCTUATION,
    TOKEN_INVALID,
};

struct token_problem {
    enum error_code code;
    const char *message;
    const char *hint;
};

/* That of $1 outside a function's body. */
extern const struct token_problem lexer_parameter;

struct token {
    enum token_kind kind;
    struct sql_position position;
    struct slice source;
    const char *value;                   /* Of a string or quoted name, with escapes undone. */
    const struct token_problem *problem; /* Of TOKEN_INVALID. */
    bool is_ksql;                        /* As the lexer was when it read the token. */
};

struct lexer {
    bool is_ksql; /* The statement is in ksqlDB's dialect, whose tokens and grammar differ. */
    struct slice rest;
    struct sql_position position;
    struct arena *arena;
};

/* Fails unless the text is UTF-8 with no NUL. */
MUST_CHECK bool lexer_start(struct lexer *lexer, struct slice text, struct arena *arena,
                            struct error *err);
/* After TOKEN_INVALID, as after the text, come only TOKEN_ENDs. */
struct token lexer_next(struct lexer *lexer);
