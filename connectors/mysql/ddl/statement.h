/* statement.h - what a statement in the log is, and which tables it is about. */
#pragma once

#include "mysql/ddl/layout.h"
#include "mysql/ddl/lexer.h"

enum my_statement_kind {
    MY_STATEMENT_OTHER, /* It changes no table's rows or columns. */
    MY_STATEMENT_WRITE, /* It may change rows, and the log has only its text. */
    MY_STATEMENT_ROLLBACK_TO,
    MY_STATEMENT_CREATE_TABLE,
    MY_STATEMENT_ALTER_TABLE,
    MY_STATEMENT_RENAME_TABLE, /* The tables come in pairs, the old name first. */
    MY_STATEMENT_DROP_TABLE,
    MY_STATEMENT_TRUNCATE,
    MY_STATEMENT_CREATE_INDEX,
    MY_STATEMENT_DROP_INDEX,
    /* These have one name, whose table is empty. */
    MY_STATEMENT_CREATE_DATABASE,
    MY_STATEMENT_ALTER_DATABASE,
    MY_STATEMENT_DROP_DATABASE,
};

struct my_statement {
    enum my_statement_kind kind;
    const char *database; /* The session's, or empty. */
    /* The first is its subject. An ALTER adds its new name, or a table that it trades rows with. */
    struct my_name *tables;
    size_t table_count;
    bool is_conditional;  /* IF NOT EXISTS */
    bool renames;         /* An ALTER whose last table is the new name. */
    bool keeps_rows;      /* It changes at most indexes, constraints, defaults and storage. */
    const char *index;    /* Of CREATE UNIQUE INDEX and DROP INDEX. */
    struct my_lexer body; /* At what follows the subject. */
};

/* The result lives in the lexer's arena. */
struct my_statement my_statement_parse(struct my_lexer lexer, const char *database);
/* Whether the name is among the tokens of the body, in any letter case. */
bool my_statement_mentions(const struct my_statement *statement, const char *name);
/* Takes `table` or `database`.`table`. */
struct my_name my_take_name(struct my_lexer *lexer, const char *database);
