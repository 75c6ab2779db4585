/*
 * edit_syntax.h - what the statements about Weir's own tables, and CREATE INDEX, say.
 *
 * Ownership: as in syntax.h.
 */
#pragma once

#include "sql/syntax.h"

/* Here and in a row of VALUES, a NULL expression is DEFAULT. */
struct sql_assignment {
    struct sql_name column;
    const struct sql_expr *value;
};

enum sql_conflict_action {
    SQL_CONFLICT_FAILS,
    SQL_CONFLICT_DO_NOTHING,
    SQL_CONFLICT_DO_UPDATE
};

enum sql_alteration_kind {
    SQL_ADD_COLUMN,
    SQL_DROP_COLUMN,
    SQL_RENAME_COLUMN,
    SQL_SET_DEFAULT
};

struct sql_alteration {
    enum sql_alteration_kind kind;
    struct sql_column_definition column;
    struct sql_name new_name;
    bool is_conditional; /* IF EXISTS, or IF NOT EXISTS */
};

/* What was left out is NULL or empty. */
struct sql_edit {
    struct sql_name alias;
    struct sql_name relation; /* Of an index. */
    struct sql_names columns; /* Of an INSERT or an index. */
    struct sql_exprs *rows;
    size_t row_count;
    enum sql_conflict_action on_conflict;
    struct sql_names conflict_columns;
    struct sql_assignment *assignments;
    size_t assignment_count;
    const struct sql_expr *where;
    struct sql_alteration *alterations;
    size_t alteration_count;
};

struct parser;

/* parse_edit.c. Each begins after the statement's verb. */
void parse_insert_rows(struct parser *parser, struct sql_statement *statement);
void parse_update(struct parser *parser, struct sql_statement *statement);
void parse_delete(struct parser *parser, struct sql_statement *statement);
void parse_truncate(struct parser *parser, struct sql_statement *statement);
void parse_alter_table(struct parser *parser, struct sql_statement *statement);
void parse_create_index(struct parser *parser, struct sql_statement *statement);
/* [CASCADE | RESTRICT] */
void parse_drop_behaviour(struct parser *parser, struct sql_statement *statement);

/* parse_table.c */
struct sql_column_definition parse_column_definition(struct parser *parser,
                                                     struct sql_statement *statement);
const char *parse_default(struct parser *parser);
/* (name, ...), where the first names may be in parentheses of their own, as in CQL. */
struct sql_names parse_key_names(struct parser *parser);
