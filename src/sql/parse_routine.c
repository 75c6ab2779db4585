/* CREATE FUNCTION and DROP FUNCTION. */
#include <strings.h>

#include "sql/parser.h"
#include "sql/routine.h"

static struct sql_routine *start_routine(struct parser *parser, struct sql_statement *statement)
{
    struct sql_routine *routine = arena_alloc(parser->arena, 1, sizeof *routine);
    struct sql_path path = parse_path(parser, "the name of a function");

    /* Functions have one namespace, so a schema's name is passed over. */
    statement->name = (struct sql_path){{path.parts[path.count ? path.count - 1 : 0]}, 1};
    statement->routine = routine;
    return routine;
}

/* A name comes first unless a type alone takes up the whole parameter. */
static bool starts_with_name(const struct parser *parser)
{
    struct parser ahead = *parser;
    struct error ignored;

    ahead.err = &ignored;
    parse_type(&ahead);
    return ahead.failed || !token_is_any(&ahead.tokens[0], ", ) = default");
}

static struct sql_parameter parse_parameter(struct parser *parser)
{
    static const struct refusal refusals[] = {
        {"out", "OUT parameters are", "Return one value."},
        {"inout", "INOUT parameters are", "Return one value."},
        {"variadic", "VARIADIC is", "Take an array."},
    };
    struct sql_parameter parameter = {0};

    parser_refuse_any(parser, refusals, COUNT_OF(refusals));
    parser_accept(parser, "in");
    if (starts_with_name(parser)) {
        parameter.name = parse_label(parser, "a parameter");
    }
    const char *start = parser->tokens[0].source.data;

    parameter.type = parse_type(parser);
    parameter.type_text = arena_text(parser->arena, parser_taken_since(parser, start));
    if (parser_accept(parser, "default") || parser_accept(parser, "=")) {
        parameter.fallback = parse_expr(parser);
    }
    return parameter;
}

static void parse_parameters(struct parser *parser, struct sql_routine *routine)
{
    routine->lists_parameters = true;
    parser_expect(parser, "(");
    if (parser_accept(parser, ")")) {
        return;
    }
    do {
        size_t count = routine->parameter_count++;

        parser_limit(parser, count + 1, SQL_MAX_PARAMETERS, "parameters");
        routine->parameters =
            arena_extend(parser->arena, routine->parameters, count, sizeof *routine->parameters);
        routine->parameters[count] = parse_parameter(parser);
    } while (parser_accept(parser, ","));
    parser_close_list(parser, ")");
}

static bool is_lone_expression(const struct sql_query *query)
{
    const struct sql_select *select = &query->select;

    return query->kind == SQL_SELECT_QUERY && select->item_count == 1 && !select->from &&
           !select->where && !select->having && !select->group_by.count && !select->window_count &&
           !query->common_table_count && !query->offset && !query->limit;
}

/* A function gives its query's first row, where a subquery would refuse a second. */
static const struct sql_expr *as_first_row(struct parser *parser, const struct sql_query *query)
{
    struct sql_expr *subquery = parser_node(parser, SQL_SUBQUERY, query->position);
    struct sql_expr *one = parser_node(parser, SQL_NUMBER, query->position);
    struct sql_query *limited = arena_alloc(parser->arena, 1, sizeof *limited);

    one->text = "1";
    *limited = *query;
    limited->limit = query->limit ? query->limit : one;
    subquery->query = limited;
    return subquery;
}

static const struct sql_expr *parse_body_statement(struct parser *parser)
{
    if (parser_accept(parser, "return")) {
        return parse_expr(parser);
    }
    if (!parser_at_query(parser) && !parser_at(parser, "(")) {
        parser_fail_expected(parser, "a function's body, which is one SELECT");
    }
    const struct sql_query *query = parse_query(parser);

    if (parser->failed) {
        return NULL;
    }
    return is_lone_expression(query) ? query->select.items[0].expr : as_first_row(parser, query);
}

static const struct sql_expr *parse_quoted_body(struct parser *parser, struct token quoted)
{
    struct parser inner = {.arena = parser->arena, .err = parser->err, .takes_parameters = true};

    quoted.position.column +=
        (int)(quoted.source.data[0] == '$' ? strcspn(quoted.source.data + 1, "$") + 2 : 1);
    parser_start(&inner, slice_of(quoted.value), quoted.position, false);
    const struct sql_expr *body = parse_body_statement(&inner);

    parser_accept(&inner, ";");
    if (inner.tokens[0].kind != TOKEN_END) {
        parser_fail_expected(&inner, "the end of the function's body, which is one SELECT");
    }
    parser->failed = inner.failed;
    return body;
}

static void parse_language(struct parser *parser)
{
    const struct token *token = &parser->tokens[0];

    if (!token_is_any(token, "sql") && !(token->value && strcasecmp(token->value, "sql") == 0)) {
        parser_refuse(parser, "a language other than SQL is",
                      "Write the body as one SELECT, or make a plugin: see docs/plugins.md.");
    }
    parser_take(parser);
}

/* Those that only advise PostgreSQL's planner change no result. False if none comes. */
static bool parse_option(struct parser *parser, struct sql_routine *routine, struct token *quoted)
{
    static const char *const advice[] = {
        "immutable",           "stable",          "volatile",
        "leakproof",           "not leakproof",   "parallel safe",
        "parallel restricted", "parallel unsafe", "security invoker",
        "called on null input"};

    for (size_t i = 0; i < COUNT_OF(advice); i++) {
        if (parser_accept(parser, advice[i])) {
            return true;
        }
    }
    if (parser_accept(parser, "language")) {
        parse_language(parser);
    } else if (parser_accept(parser, "strict")) {
        routine->is_strict = true;
    } else if (parser_accept(parser, "returns null")) {
        parser_expect(parser, "on null input");
        routine->is_strict = true;
    } else if (parser_accept(parser, "cost")) {
        parse_operand(parser);
    } else if (parser_accept(parser, "as")) {
        if (parser->tokens[0].kind != TOKEN_STRING) {
            parser_fail_expected(parser, "the function's body, between $$ and $$");
        }
        *quoted = parser_take(parser);
    } else {
        return false;
    }
    return true;
}

static const struct sql_expr *parse_body(struct parser *parser, struct token quoted)
{
    const struct sql_expr *body = NULL;

    if (quoted.kind == TOKEN_STRING) {
        return parser->failed ? NULL : parse_quoted_body(parser, quoted);
    }
    parser->takes_parameters = true;
    if (parser_accept(parser, "begin atomic")) {
        body = parse_body_statement(parser);
        parser_expect(parser, "; end");
    } else if (parser_at(parser, "return")) {
        body = parse_body_statement(parser);
    } else {
        parser_fail_expected(parser, "AS, RETURN, LANGUAGE, STRICT or IMMUTABLE");
    }
    parser->takes_parameters = false;
    return body;
}

void parse_create_function(struct parser *parser, struct sql_statement *statement)
{
    static const struct refusal refusals[] = {
        {"setof", "a function that returns rows is", "Make a view of its query."},
        {"table", "a function that returns rows is", "Make a view of its query."},
    };
    struct sql_routine *routine = start_routine(parser, statement);
    const char *start = parser->tokens[0].source.data;
    struct token quoted = {0};

    statement->kind = SQL_CREATE_FUNCTION;
    parse_parameters(parser, routine);
    parser_expect(parser, "returns");
    parser_refuse_any(parser, refusals, COUNT_OF(refusals));
    routine->result = parse_type(parser);
    while (parse_option(parser, routine, &quoted)) {
    }
    routine->body = parse_body(parser, quoted);
    parser_define(parser, statement, start);
}

void parse_drop_function(struct parser *parser, struct sql_statement *statement)
{
    statement->kind = SQL_DROP_FUNCTION;
    statement->if_exists = parser_accept(parser, "if exists");
    struct sql_routine *routine = start_routine(parser, statement);

    if (parser_at(parser, "(")) {
        parse_parameters(parser, routine);
    }
    routine->cascades = !parser_accept(parser, "restrict") && parser_accept(parser, "cascade");
}
