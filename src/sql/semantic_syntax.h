/*
 * semantic_syntax.h - the syntax tree of CREATE SEMANTIC VIEW, and the parsing of requests in SQL.
 *
 * Ownership: as in syntax.h. Sources point into the text that was parsed.
 */
#pragma once

#include "sql/syntax.h"

enum {
    SQL_MAX_DIMENSIONS = 250,
    SQL_MAX_METRICS = 500,
};

/* A dimension or a metric. */
struct sql_member {
    struct sql_name name;
    const struct sql_expr *expr;
    struct slice source; /* Of the expression. */
};

struct sql_members {
    struct sql_member *items;
    size_t count;
};

struct sql_semantic {
    const struct sql_from *from;
    struct slice from_source;
    const struct sql_expr *where; /* Or NULL. */
    struct sql_members dimensions;
    struct sql_members metrics;
    const char *text_without_options; /* They may hold secrets. */
};

/* The name after the FROM of a SELECT, found without parsing. False if the text has none. */
bool sql_peek_source(struct slice text, struct arena *arena, struct sql_name *out);
/* One query in PostgreSQL's dialect. NULL on failure. */
const struct sql_query *sql_parse_query(struct slice text, struct arena *arena, struct error *err);
/* As a statement's `definition` is made. */
const char *sql_normal_text(struct slice text, struct arena *arena);

/* For statement.c. Each takes over after the word SEMANTIC. */
struct parser;
void parse_create_semantic(struct parser *parser, struct sql_statement *statement);
void parse_drop_semantic(struct parser *parser, struct sql_statement *statement);
void parse_show_semantic(struct parser *parser, struct sql_statement *statement);
void parse_describe_semantic(struct parser *parser, struct sql_statement *statement);
