/* The statements of ksqlDB's dialect, and telling them from the others. */
#include <strings.h>

#include "sql/edit_syntax.h"
#include "sql/parser.h"

typedef void statement_rule(struct parser *parser, struct sql_statement *statement);

static void set_name(struct sql_statement *statement, struct sql_name name)
{
    statement->name = (struct sql_path){{name}, 1};
}

static void parse_own_name(struct parser *parser, struct sql_statement *statement,
                           const char *expected)
{
    set_name(statement, parse_name(parser, expected));
    if (token_is_any(&parser->tokens[0], ". -")) {
        parser_fail_expected(parser, "a single name. One with a hyphen needs quotes");
    }
}

static const char *parse_string(struct parser *parser, const char *expected)
{
    if (parser->tokens[0].kind != TOKEN_STRING) {
        parser_fail_expected(parser, expected);
        return "";
    }
    return parser_take(parser).value;
}

static void parse_quoted_name(struct parser *parser, struct sql_statement *statement,
                              const char *expected)
{
    struct sql_position position = parser_position(parser);

    set_name(statement, (struct sql_name){parse_string(parser, expected), true, position});
}

/* A topic or subject keeps its letter case, and may be a string. */
static void parse_outside_name(struct parser *parser, struct sql_statement *statement,
                               const char *expected)
{
    if (parser->tokens[0].kind == TOKEN_STRING) {
        parse_quoted_name(parser, statement, expected);
    } else {
        parse_own_name(parser, statement, expected);
    }
}

static struct sql_column_definition *add_column(struct parser *parser,
                                                struct sql_statement *statement)
{
    struct sql_column_definition *columns =
        arena_extend(parser->arena, (struct sql_column_definition *)statement->columns,
                     statement->column_count, sizeof *columns);
    struct sql_column_definition *column = &columns[statement->column_count++];

    statement->columns = columns;
    parser_limit(parser, statement->column_count, SQL_MAX_COLUMNS, "columns");
    column->name = parse_name(parser, "a column's name");
    return column;
}

static void parse_role(struct parser *parser, struct sql_column_definition *column)
{
    if (parser_accept(parser, "key")) {
        column->role = SQL_KEY_COLUMN;
    } else if (parser_accept(parser, "primary")) {
        parser_expect(parser, "key");
        column->role = SQL_PRIMARY_KEY_COLUMN;
    } else if (parser_accept(parser, "headers")) {
        column->role = SQL_HEADER_COLUMN;
    } else if (parser_accept(parser, "header")) {
        parser_expect(parser, "(");
        column->role = SQL_HEADER_COLUMN;
        column->header_key = parse_string(parser, "the header's key, in single quotes");
        parser_expect(parser, ")");
    }
}

static void parse_columns(struct parser *parser, struct sql_statement *statement)
{
    do {
        struct sql_column_definition *column = add_column(parser, statement);

        column->type = parse_type(parser);
        parse_role(parser, column);
    } while (parser_accept(parser, ","));
    parser_close_list(parser, ")");
}

static void parse_any_properties(struct parser *parser, struct sql_statement *statement)
{
    if (parser_at(parser, "with")) {
        parse_properties(parser, statement);
        parser->in_secrets = false;
    }
}

static void parse_relation_kind(struct parser *parser, struct sql_statement *statement)
{
    if (parser_accept(parser, "stream")) {
        statement->relation_kind = SQL_STREAM_RELATION;
    } else if (parser_accept(parser, "table")) {
        statement->relation_kind = SQL_TABLE_RELATION;
    } else {
        parser_fail_expected(parser, "STREAM or TABLE");
    }
}

static void parse_create(struct parser *parser, struct sql_statement *statement)
{
    statement->or_replace = parser_accept(parser, "or replace");
    statement->is_source = parser_accept(parser, "source");
    parse_relation_kind(parser, statement);
    statement->if_not_exists = parse_if_not_exists(parser);
    parse_own_name(parser, statement, "a name");

    const char *start = parser->tokens[0].source.data;

    if (parser_accept(parser, "(")) {
        parse_columns(parser, statement);
    }
    parse_any_properties(parser, statement);
    if (!statement->column_count && !statement->is_source && parser_accept(parser, "as")) {
        statement->kind = SQL_CREATE_AS;
        statement->stream_query = parse_stream_query(parser);
    }
    parser_define(parser, statement, start);
}

static void parse_create_type(struct parser *parser, struct sql_statement *statement)
{
    statement->if_not_exists = parse_if_not_exists(parser);
    parse_own_name(parser, statement, "a name for the type");
    parser_expect(parser, "as");
    statement->type = parse_type(parser);
}

static void parse_values(struct parser *parser, struct sql_statement *statement)
{
    const struct sql_expr **values = NULL;

    parser_expect(parser, "values (");
    while (!parser_at(parser, ")") && (!values || parser_accept(parser, ","))) {
        parser_limit(parser, statement->value_count + 1, SQL_MAX_COLUMNS, "values");
        values = arena_extend(parser->arena, values, statement->value_count, sizeof *values);
        values[statement->value_count++] = parse_operand(parser);
    }
    parser_close_list(parser, ")");
    statement->values = values;
    if (parser_at(parser, ",")) {
        parser_refuse(parser, "several rows in one INSERT are", "Write an INSERT for each.");
    }
}

static void parse_insert(struct parser *parser, struct sql_statement *statement)
{
    parser_expect(parser, "into");

    const char *start = parser->tokens[0].source.data;

    parse_own_name(parser, statement, "the name of a stream or table");
    if (token_is_any(&parser->tokens[0], "with select")) {
        statement->kind = SQL_INSERT_QUERY;
        parse_any_properties(parser, statement);
        statement->stream_query = parse_stream_query(parser);
        parser_define(parser, statement, start);
        return;
    }
    if (parser_accept(parser, "(")) {
        do {
            add_column(parser, statement);
        } while (parser_accept(parser, ","));
        parser_close_list(parser, ")");
    }
    parse_values(parser, statement);
}

static void parse_drop(struct parser *parser, struct sql_statement *statement)
{
    statement->if_exists = parser_accept(parser, "if exists");
    parse_own_name(parser, statement, "the name of what to drop");
    if (statement->kind == SQL_DROP_STREAM) {
        statement->relation_kind = SQL_STREAM_RELATION;
        statement->deletes_topic = parser_accept(parser, "delete topic");
        parse_drop_behaviour(parser, statement);
    }
}

static void parse_alter(struct parser *parser, struct sql_statement *statement)
{
    parse_relation_kind(parser, statement);
    parse_own_name(parser, statement, "the name of a stream or table");
    do {
        parser_expect(parser, "add");
        parser_accept(parser, "column");

        struct sql_column_definition *column = add_column(parser, statement);

        column->type = parse_type(parser);
    } while (parser_accept(parser, ","));
}

static void parse_query_id(struct parser *parser, struct sql_statement *statement)
{
    if (!parser_accept(parser, "all")) {
        parse_own_name(parser, statement, "a query's id, or ALL");
    }
}

static void parse_setting(struct parser *parser, struct sql_statement *statement)
{
    parser->in_secrets = true;
    if (statement->kind == SQL_DEFINE || statement->kind == SQL_UNDEFINE) {
        set_name(statement, parse_label(parser, "a variable's name"));
    } else {
        parse_quoted_name(parser, statement, "a property's name in single quotes");
    }
    if (statement->kind != SQL_UNSET && statement->kind != SQL_UNDEFINE) {
        parser_expect(parser, "=");
        statement->value = parse_string(parser, "a value in single quotes");
    }
}

static void parse_list(struct parser *parser, struct sql_statement *statement)
{
    statement->is_extended = parser_accept(parser, "extended");
    statement->describes = statement->is_extended;
}

static void parse_full_list(struct parser *parser, struct sql_statement *statement)
{
    parse_list(parser, statement);
    statement->shows_all = true;
}

static void parse_descriptions(struct parser *parser, struct sql_statement *statement)
{
    parse_list(parser, statement);
    statement->describes = true;
}

static void parse_function_name(struct parser *parser, struct sql_statement *statement)
{
    set_name(statement, parse_label(parser, "a function's name"));
}

static void parse_explain(struct parser *parser, struct sql_statement *statement)
{
    if (!token_is_any(&parser->tokens[0], "select create insert")) {
        parse_own_name(parser, statement, "a query, or a query's id");
        return;
    }
    struct sql_statement *explained = arena_alloc(parser->arena, 1, sizeof *explained);
    const char *start = parser->tokens[0].source.data;

    explained->position = parser_position(parser);
    parse_stream_statement(parser, explained);
    explained->text = arena_text(parser->arena, parser_taken_since(parser, start));
    statement->explained = explained;
}

static void parse_assert(struct parser *parser, struct sql_statement *statement)
{
    statement->asserts_absence = parser_accept(parser, "not exists");
    if (parser_accept(parser, "topic")) {
        parse_outside_name(parser, statement, "the name of a topic");
        parse_any_properties(parser, statement);
    } else if (parser_accept(parser, "schema")) {
        statement->kind = SQL_ASSERT_SCHEMA;
        if (parser_accept(parser, "subject")) {
            parse_outside_name(parser, statement, "the name of a subject");
        }
        if (parser_accept(parser, "id")) {
            statement->schema_id = parse_count(parser, "a schema's id");
        }
    } else {
        parser_fail_expected(parser, "TOPIC or SCHEMA");
    }
    if (parser_accept(parser, "timeout")) {
        statement->timeout_ms = parse_duration(parser);
    }
}

static void parse_print(struct parser *parser, struct sql_statement *statement)
{
    parse_outside_name(parser, statement, "the name of a topic");
    statement->from_beginning = parser_accept(parser, "from beginning");
    if (parser_accept(parser, "interval") || parser_accept(parser, "sample")) {
        statement->interval = parse_count(parser, "a number of records");
    }
    if (parser_accept(parser, "limit")) {
        statement->limit = parse_count(parser, "a number of records");
    }
}

/* The first that matches applies. */
static const struct form {
    const char *verbs; /* Any one of them. */
    const char *words; /* All of them, after the verb. */
    enum sql_statement_kind kind;
    statement_rule *parse_rest; /* It may refine the kind. */
} forms[] = {
    {"insert", "", SQL_INSERT_VALUES, parse_insert},
    {"create", "type", SQL_CREATE_TYPE, parse_create_type},
    {"create", "", SQL_CREATE_SOURCE, parse_create},
    {"drop", "stream", SQL_DROP_STREAM, parse_drop},
    {"drop", "type", SQL_DROP_TYPE, parse_drop},
    {"alter", "system", SQL_ALTER_SYSTEM, parse_setting},
    {"alter", "", SQL_ALTER_SOURCE, parse_alter},
    {"terminate", "", SQL_TERMINATE, parse_query_id},
    {"pause", "", SQL_PAUSE, parse_query_id},
    {"resume", "", SQL_RESUME, parse_query_id},
    {"set", "", SQL_SET, parse_setting},
    {"unset", "", SQL_UNSET, parse_setting},
    {"define", "", SQL_DEFINE, parse_setting},
    {"undefine", "", SQL_UNDEFINE, parse_setting},
    {"show list", "streams", SQL_SHOW_STREAMS, parse_list},
    {"show list", "tables", SQL_SHOW_TABLES, parse_list},
    {"show list", "queries", SQL_SHOW_QUERIES, parse_list},
    {"show list", "topics", SQL_SHOW_TOPICS, parse_list},
    {"show list", "all topics", SQL_SHOW_TOPICS, parse_full_list},
    {"show list", "properties", SQL_SHOW_PROPERTIES, NULL},
    {"show list", "functions", SQL_SHOW_FUNCTIONS, NULL},
    {"show list", "types", SQL_SHOW_TYPES, NULL},
    {"show list", "variables", SQL_SHOW_VARIABLES, NULL},
    {"describe", "streams", SQL_SHOW_STREAMS, parse_descriptions},
    {"describe", "tables", SQL_SHOW_TABLES, parse_descriptions},
    {"describe", "function", SQL_DESCRIBE_FUNCTION, parse_function_name},
    {"explain", "", SQL_EXPLAIN, parse_explain},
    {"assert", "", SQL_ASSERT_TOPIC, parse_assert},
    {"print", "", SQL_PRINT, parse_print},
};

/* Takes the verb and the words of the form that it returns. */
static const struct form *accept_form(struct parser *parser)
{
    struct token verb = parser_take(parser);

    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        if (token_is_any(&verb, forms[i].verbs) && parser_accept(parser, forms[i].words)) {
            return &forms[i];
        }
    }
    return NULL;
}

/* A table is ksqlDB's if it has a query or properties, and is not on Debezium's events. */
static bool is_stream_table(struct parser *ahead)
{
    bool has_clause = false;

    for (int depth = 0; ahead->tokens[0].kind != TOKEN_END && !parser_at(ahead, ";");) {
        if (ahead->tokens[0].kind == TOKEN_INVALID && !ahead->lexer.is_ksql) {
            parser_switch_dialect(ahead, true); /* It may be a backquote, or ksqlDB's comment. */
            continue;
        }
        struct token token = parser_take(ahead);
        const struct token *value = &ahead->tokens[1];

        if (token.kind == TOKEN_INVALID || (depth == 0 && token_is_any(&token, "as"))) {
            return true;
        }
        has_clause = has_clause || (depth == 0 && token_is_any(&token, "with"));
        depth += token_is_any(&token, "(") - token_is_any(&token, ")");
        if (has_clause && parser_at(ahead, "=") && value->kind == TOKEN_STRING &&
            strcasecmp(value->value, "DEBEZIUM_JSON") == 0) {
            return false;
        }
    }
    return has_clause;
}

static bool is_stream_creation(struct parser *ahead)
{
    parser_accept(ahead, "or replace");
    if (!parser_at(ahead, "source connector")) {
        parser_accept(ahead, "source");
    }
    return parser_at(ahead, "stream") || (parser_at(ahead, "table") && is_stream_table(ahead));
}

bool parser_at_stream_statement(const struct parser *parser)
{
    if (parser_at(parser, "select")) {
        return true;
    }
    struct parser ahead = *parser;
    const struct form *form = accept_form(&ahead);

    if (!form || form->kind == SQL_CREATE_SOURCE) {
        return form && is_stream_creation(&ahead);
    }
    /* These words may also begin the name of a connector's table. */
    return !parser_at(parser, "describe") ||
           !(parser_at(&ahead, ".") ||
             (form->kind == SQL_DESCRIBE_FUNCTION && ahead.tokens[0].kind != TOKEN_WORD &&
              ahead.tokens[0].kind != TOKEN_QUOTED_NAME && ahead.tokens[0].kind != TOKEN_INVALID));
}

void parse_stream_statement(struct parser *parser, struct sql_statement *statement)
{
    statement->interval = -1;
    statement->limit = -1;
    statement->schema_id = -1;
    statement->timeout_ms = -1;
    if (parser_at(parser, "select")) {
        statement->kind = SQL_SELECT;
        statement->stream_query = parse_stream_query(parser);
        return;
    }
    const struct form *form = accept_form(parser);

    if (!form) {
        parser_fail_expected(parser, "a statement");
        return;
    }
    statement->kind = form->kind;
    if (form->parse_rest) {
        form->parse_rest(parser, statement);
    }
}
