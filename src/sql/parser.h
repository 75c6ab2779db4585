/*
 * parser.h - what the parts of the recursive-descent parser share.
 *
 * Failure is sticky. The first error is kept, and from then on every token is
 * TOKEN_END, so rules run to their end on placeholders and need no checks of
 * their own. Only sql_parse looks at `failed`.
 *
 * A `symbols` argument is keywords in lower case or punctuation, with single
 * spaces between: "is not", "( select". A `choices` argument looks the same, and
 * means any one of them.
 */
#pragma once

#include "sql/lexer.h"
#include "sql/syntax.h"

enum {
    PARSER_LOOKAHEAD = 4
};

/* A copy of it is a bookmark. */
struct parser {
    struct lexer lexer;
    struct token tokens[PARSER_LOOKAHEAD]; /* The current one first. */
    const char *previous_end;              /* Of the last token taken. */
    const char *text_end;
    struct arena *arena;
    struct error *err;
    bool failed;
    bool in_secrets;       /* Errors quote no token at all. */
    bool takes_parameters; /* $1 is a name, as in a function's body. */
    int depth;
    int deepest;   /* Of the expressions in the innermost subquery. */
    size_t terms;  /* Of this statement. */
    size_t tables; /* Of this statement. */
    const struct lambda_scope *lambdas;
};

/* A construct that is valid elsewhere, and that is refused by name. */
struct refusal {
    const char *symbols;
    const char *what; /* Completes "... not supported", so it ends in "is" or "are". */
    const char *hint;
};

static inline struct sql_position parser_position(const struct parser *parser)
{
    return parser->tokens[0].position;
}

bool token_is_any(const struct token *token, const char *choices);
/* Whether it can name a column, table or alias. */
bool token_is_name(const struct token *token);
bool token_is_function_name(const struct token *token);

struct token parser_take(struct parser *parser);
bool parser_at(const struct parser *parser, const char *symbols);
bool parser_accept(struct parser *parser, const char *symbols);
void parser_expect(struct parser *parser, const char *symbols);
/* Takes the closing symbol of a list whose items are separated by commas. */
void parser_close_list(struct parser *parser, const char *symbol);

void parser_fail(struct parser *parser, struct sql_position position, enum error_code code,
                 const char *message, const char *hint);
/* A syntax error at the current token. `expected` completes "Expected ...". */
void parser_fail_expected(struct parser *parser, const char *expected);
/* Refuses what starts at the current token. The texts are as in struct refusal. */
void parser_refuse(struct parser *parser, const char *what, const char *hint);
/* Refuses the first construct of the table that starts at the current token, if any does. */
void parser_refuse_any(struct parser *parser, const struct refusal *refusals, size_t count);
/* Fails if `count` is over `limit`. `things` is a plural. */
void parser_limit(struct parser *parser, size_t count, size_t limit, const char *things);
/* Every recursive rule runs between these. */
bool parser_descend(struct parser *parser);
void parser_ascend(struct parser *parser);

/* Any word, reserved or not, or a quoted name. */
struct sql_name parse_label(struct parser *parser, const char *expected);
struct sql_name parse_name(struct parser *parser, const char *expected);
struct sql_path parse_path(struct parser *parser, const char *expected);
/* (name, ...) */
struct sql_names parse_column_names(struct parser *parser);

/* parse_expr.c: operators, and the making of nodes. */
struct sql_expr *parser_node(struct parser *parser, enum sql_expr_kind kind,
                             struct sql_position position);
void parser_add_argument(struct parser *parser, struct sql_expr *node,
                         const struct sql_expr *argument);
/* Counts `uses` more evaluations of the node's operand against SQL_MAX_TERMS. */
void parser_reuse(struct parser *parser, struct sql_expr *node, const struct sql_expr *operand,
                  size_t uses);
/* A call, with no arguments so far, that special syntax stands for. */
struct sql_expr *parser_call(struct parser *parser, const char *name, struct sql_position position);
/* Makes what was taken since `start` the node's source. */
const struct sql_expr *parser_set_source(const struct parser *parser, const struct sql_expr *node,
                                         const char *start);
const struct sql_expr *parse_expr(struct parser *parser);
/* An expression that stops before comparisons, IN, LIKE and all that binds less tightly. */
const struct sql_expr *parse_operand(struct parser *parser);
/* Adds one or more expressions, separated by commas, to the node's arguments. */
void parse_arguments(struct parser *parser, struct sql_expr *node);

/* parse_primary.c */
const struct sql_expr *parse_primary(struct parser *parser);
/* (query), or (expression, ...) as a SQL_ROW even if there is one. */
struct sql_expr *parse_list_or_query(struct parser *parser);

/* parse_call.c */
const struct sql_expr *parse_function_call(struct parser *parser, const struct sql_path *name);
/* What follows ORDER BY. */
struct sql_sorts parse_sorts(struct parser *parser);
/* (PARTITION BY ... ORDER BY ... frame) */
void parse_window_definition(struct parser *parser, struct sql_over *window);

/* parse_from.c */
const struct sql_from *parse_from_list(struct parser *parser);

/* parse_ksql_expr.c and parse_ksql_type.c: where the rules around them lead in ksqlDB's dialect. */
bool token_is_ksql_reserved(const struct token *token);
const struct sql_expr *parse_ksql_expr(struct parser *parser);
const struct sql_expr *parse_ksql_operand(struct parser *parser);
const struct sql_type *parse_ksql_type(struct parser *parser);

/* parse_type.c */
/* One or two numbers in parentheses, if they come. */
void parse_type_modifiers(struct parser *parser, struct sql_type *type);
const struct sql_type *parse_type(struct parser *parser);
/* DATE '2024-01-31' and its like. NULL, with nothing taken, if that is not what comes. */
const struct sql_expr *parse_typed_literal(struct parser *parser);

/* parse_routine.c: what follows CREATE FUNCTION and DROP FUNCTION. */
void parse_create_function(struct parser *parser, struct sql_statement *statement);
void parse_drop_function(struct parser *parser, struct sql_statement *statement);

/* parse_table.c */

/* (column, ..., PRIMARY KEY (...)) */
void parse_table_elements(struct parser *parser, struct sql_statement *statement);

/* parse_query.c */
const struct sql_query *parse_query(struct parser *parser);
/* Whether a query starts at the current token, with no parenthesis. */
bool parser_at_query(const struct parser *parser);
/* Whether what comes can only go on with a query: UNION, ORDER BY and their like. */
bool parser_at_query_tail(const struct parser *parser);
/* The rest of a query whose first operand, which was in parentheses, has been read. */
const struct sql_query *parse_query_tail(struct parser *parser, const struct sql_query *first);
void parser_count_relation(struct parser *parser);
/* For ksqlDB's dialect: refuses a subquery, if one starts at the current token. */
void parser_refuse_subquery(struct parser *parser);

/* statement.c */

/* Reads on from the start of `text`, which is at that position. */
void parser_start(struct parser *parser, struct slice text, struct sql_position position,
                  bool is_ksql);
/* Reads on from the current token, by that dialect's rules for tokens and comments. */
void parser_switch_dialect(struct parser *parser, bool is_ksql);
/* From `start` to the end of the last token taken. */
struct slice parser_taken_since(const struct parser *parser, const char *start);
/* Sets the statement's definition from what was taken since `start`. */
void parser_define(struct parser *parser, struct sql_statement *statement, const char *start);
bool parse_if_not_exists(struct parser *parser);
/* WITH (key = value, ...) */
void parse_properties(struct parser *parser, struct sql_statement *statement);

/* stream_statement.c */

/* Whether the statement that starts at the current token is in ksqlDB's dialect. */
bool parser_at_stream_statement(const struct parser *parser);
void parse_stream_statement(struct parser *parser, struct sql_statement *statement);

/* stream_query.c */
const struct sql_stream_query *parse_stream_query(struct parser *parser);
/* A whole number that is not negative. */
int64_t parse_count(struct parser *parser, const char *expected);
/* A number and a unit, in milliseconds. */
int64_t parse_duration(struct parser *parser);
