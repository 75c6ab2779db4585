/* The operands of operators: literals, columns, calls, and forms with a syntax of their own. */
#include "base/map.h"
#include "sql/parser.h"

static struct sql_expr *text_node(struct parser *parser, enum sql_expr_kind kind,
                                  struct sql_position position, const char *text)
{
    struct sql_expr *node = parser_node(parser, kind, position);

    node->text = text;
    return node;
}

/* A subquery is as deep as the deepest expression in it, so that a walk's depth has one limit. */
static void parse_subquery(struct parser *parser, struct sql_expr *node,
                           const struct sql_expr *first, const char *start)
{
    struct sql_query *query = arena_alloc(parser->arena, 1, sizeof *query);
    int outside = parser->deepest;

    parser->deepest = first ? first->depth : 1;
    node->kind = SQL_SUBQUERY;
    *query = *(first ? parse_query_tail(parser, first->query) : parse_query(parser));
    if (!parser->failed) {
        query->digest = map_hash(parser_taken_since(parser, start));
    }
    node->query = query;
    node->depth = parser->deepest + 1;
    parser->deepest = outside > node->depth ? outside : node->depth;
    parser_expect(parser, ")");
}

struct sql_expr *parse_list_or_query(struct parser *parser)
{
    struct sql_expr *node = parser_node(parser, SQL_ROW, parser_position(parser));
    const char *start = parser->tokens[0].source.data;

    parser_expect(parser, "(");
    if (parser_at_query(parser)) {
        parse_subquery(parser, node, NULL, start);
        return node;
    }
    const struct sql_expr *first = parse_expr(parser);

    if (first->kind == SQL_SUBQUERY && (parser_at_query_tail(parser) || parser_at(parser, ")"))) {
        parse_subquery(parser, node, first, start);
        return node;
    }
    parser_add_argument(parser, node, first);
    if (parser_accept(parser, ",")) {
        parse_arguments(parser, node);
    }
    parser_close_list(parser, ")");
    return node;
}

static const struct sql_expr *parse_parenthesised(struct parser *parser)
{
    const struct sql_expr *inner = parse_list_or_query(parser);

    if (inner->kind == SQL_ROW && inner->arguments.count == 1) {
        inner = inner->arguments.items[0];
    }
    while (parser_accept(parser, ".")) {
        struct sql_expr *node = parser_node(parser, SQL_FIELD, parser_position(parser));
        struct sql_name *field = arena_alloc(parser->arena, 1, sizeof *field);

        field->position = parser_position(parser);
        if (!parser_accept(parser, "*")) {
            *field = parse_label(parser, "the name of a field");
        }
        node->field = field;
        parser_add_argument(parser, node, inner);
        inner = node;
    }
    return inner;
}

static const struct sql_expr *parse_query_as(struct parser *parser, enum sql_expr_kind kind,
                                             struct sql_position position)
{
    struct sql_expr *node = parse_list_or_query(parser);

    if (node->kind != SQL_SUBQUERY) {
        parser_fail(parser, node->position, ERROR_INVALID, "syntax error at \"(\"",
                    "Expected a query inside the parentheses.");
    }
    node->kind = kind;
    node->position = position;
    return node;
}

static const struct sql_expr *parse_exists(struct parser *parser)
{
    return parse_query_as(parser, SQL_EXISTS, parser_take(parser).position);
}

static const struct sql_expr *parse_row(struct parser *parser)
{
    struct sql_expr *node = parser_node(parser, SQL_ROW, parser_take(parser).position);

    parser_take(parser);
    if (!parser_at(parser, ")")) {
        parse_arguments(parser, node);
    }
    parser_close_list(parser, ")");
    return node;
}

static const struct sql_expr *parse_case(struct parser *parser)
{
    struct sql_expr *node = parser_node(parser, SQL_CASE, parser_take(parser).position);
    const struct sql_expr *operand = NULL;
    size_t branches = 0;

    if (!parser_at(parser, "when")) {
        node->kind = SQL_SIMPLE_CASE;
        operand = parse_expr(parser);
        parser_add_argument(parser, node, operand);
    }
    do {
        parser_expect(parser, "when");
        parser_add_argument(parser, node, parse_expr(parser));
        parser_expect(parser, "then");
        parser_add_argument(parser, node, parse_expr(parser));
        branches++;
    } while (parser_at(parser, "when"));
    parser_add_argument(parser, node,
                        parser_accept(parser, "else")
                            ? parse_expr(parser)
                            : parser_node(parser, SQL_NULL, node->position));
    if (operand) {
        parser_reuse(parser, node, operand, branches - 1);
    }
    parser_expect(parser, "end");
    return node;
}

static const struct sql_expr *parse_cast(struct parser *parser)
{
    struct sql_expr *node = parser_node(parser, SQL_CAST, parser_take(parser).position);

    parser_expect(parser, "(");
    parser_add_argument(parser, node, parse_expr(parser));
    parser_expect(parser, "as");
    node->type = parse_type(parser);
    parser_expect(parser, ")");
    return node;
}

static const struct sql_expr *parse_elements(struct parser *parser, struct sql_position position)
{
    struct sql_expr *node = parser_node(parser, SQL_ARRAY, position);

    parser_expect(parser, "[");
    if (parser_accept(parser, "]") || !parser_descend(parser)) {
        return node;
    }
    do {
        parser_add_argument(parser, node,
                            parser_at(parser, "[") ? parse_elements(parser, parser_position(parser))
                                                   : parse_expr(parser));
    } while (parser_accept(parser, ","));
    parser_close_list(parser, "]");
    parser_ascend(parser);
    return node;
}

static const struct sql_expr *parse_array(struct parser *parser)
{
    struct sql_position position = parser_take(parser).position;

    return parser_at(parser, "(") ? parse_query_as(parser, SQL_ARRAY_QUERY, position)
                                  : parse_elements(parser, position);
}

/* Takes the name and the opening parenthesis. */
static struct sql_expr *open_call(struct parser *parser, const char *name)
{
    struct sql_expr *node = parser_call(parser, name, parser_take(parser).position);

    parser_take(parser);
    return node;
}

static const struct sql_expr *parse_extract(struct parser *parser)
{
    struct sql_expr *node = open_call(parser, "extract");

    if (parser->tokens[0].kind == TOKEN_STRING) {
        parser_add_argument(parser, node, parse_primary(parser));
    } else {
        struct sql_name field = parse_name(parser, "a field such as YEAR");
        const char *text = sql_name_lower(&field, parser->arena);

        parser_add_argument(parser, node, text_node(parser, SQL_STRING, field.position, text));
    }
    parser_expect(parser, "from");
    parser_add_argument(parser, node, parse_expr(parser));
    parser_expect(parser, ")");
    return node;
}

static const struct sql_expr *parse_position(struct parser *parser)
{
    struct sql_expr *node = open_call(parser, "position");
    const struct sql_expr *sought = parse_operand(parser);

    parser_expect(parser, "in");
    parser_add_argument(parser, node, parse_operand(parser));
    parser_add_argument(parser, node, sought);
    parser_expect(parser, ")");
    return node;
}

static const struct sql_expr *parse_substring(struct parser *parser)
{
    struct sql_expr *node = open_call(parser, "substring");

    parse_arguments(parser, node);
    if (node->arguments.count == 1 && parser_accept(parser, "similar")) {
        parser_add_argument(parser, node, parse_expr(parser));
        parser_expect(parser, "escape");
        parser_add_argument(parser, node, parse_expr(parser));
    } else if (node->arguments.count == 1) {
        const struct sql_expr *start = parser_accept(parser, "from") ? parse_expr(parser) : NULL;
        const struct sql_expr *count = parser_accept(parser, "for") ? parse_expr(parser) : NULL;

        if (!start) {
            start = parser_accept(parser, "from")
                        ? parse_expr(parser)
                        : text_node(parser, SQL_NUMBER, node->position, "1");
            if (!count) {
                parser_fail_expected(parser, "FROM, FOR or a comma");
            }
        }
        parser_add_argument(parser, node, start);
        if (count) {
            parser_add_argument(parser, node, count);
        }
    }
    parser_expect(parser, ")");
    return node;
}

static const struct sql_expr *parse_trim(struct parser *parser)
{
    const char *name = parser_at(parser, "trim ( leading")    ? "ltrim"
                       : parser_at(parser, "trim ( trailing") ? "rtrim"
                                                              : "btrim";
    struct sql_expr *node = open_call(parser, name);

    if (token_is_any(&parser->tokens[0], "leading trailing both")) {
        parser_take(parser);
    }
    const struct sql_expr *first = parser_at(parser, "from") ? NULL : parse_expr(parser);

    if (parser_accept(parser, "from")) {
        parse_arguments(parser, node);
        if (first) {
            parser_add_argument(parser, node, first);
        }
    } else if (first) {
        parser_add_argument(parser, node, first);
        if (parser_accept(parser, ",")) {
            parse_arguments(parser, node);
        }
    }
    parser_expect(parser, ")");
    return node;
}

static const struct sql_expr *parse_overlay(struct parser *parser)
{
    struct sql_expr *node = open_call(parser, "overlay");

    parse_arguments(parser, node);
    if (node->arguments.count == 1) {
        parser_expect(parser, "placing");
        parser_add_argument(parser, node, parse_expr(parser));
        parser_expect(parser, "from");
        parser_add_argument(parser, node, parse_expr(parser));
        if (parser_accept(parser, "for")) {
            parser_add_argument(parser, node, parse_expr(parser));
        }
    }
    parser_expect(parser, ")");
    return node;
}

/* CURRENT_DATE and its like, which are calls with no parentheses unless they have a precision. */
static const struct sql_expr *parse_clock(struct parser *parser)
{
    struct sql_name word = parse_label(parser, "a name");
    struct sql_expr *node =
        parser_call(parser, sql_name_lower(&word, parser->arena), word.position);

    if (parser_accept(parser, "(")) {
        parser_add_argument(parser, node, parse_expr(parser));
        parser_expect(parser, ")");
    }
    return node;
}

/* A column, table.* or a call. */
static const struct sql_expr *parse_named(struct parser *parser)
{
    struct sql_column *column = arena_alloc(parser->arena, 1, sizeof *column);
    struct sql_path *path = &column->table;
    struct sql_position position = parser_position(parser);
    enum sql_expr_kind kind = SQL_COLUMN;

    column->name = parse_label(parser, "a name");
    while (kind == SQL_COLUMN && path->count < COUNT_OF(path->parts) &&
           parser_accept(parser, ".")) {
        path->parts[path->count++] = column->name;
        if (parser_accept(parser, "*")) {
            kind = SQL_STAR;
        } else {
            column->name = parse_label(parser, "a column name or * after the dot");
        }
    }
    if (kind == SQL_COLUMN && path->count < COUNT_OF(path->parts) && parser_at(parser, "(")) {
        path->parts[path->count++] = column->name;
        return parse_function_call(parser, path);
    }
    struct sql_expr *node = parser_node(parser, kind, position);

    node->column = column;
    return node;
}

static void refuse_special_forms(struct parser *parser)
{
    static const char hint[] =
        "Write the value out. To look rows up by a column, select it and make it the view's key.";
    static const struct refusal refusals[] = {
        {"?", "parameters are", hint},
        {"% s", "parameters are", hint},
        {"% (", "parameters are", hint},
        {":", "parameters are", hint},
    };
    const struct token *token = &parser->tokens[0];

    parser_refuse_any(parser, refusals, COUNT_OF(refusals));
    if (token_is_any(token, "current_user current_role session_user current_catalog "
                            "current_schema")) {
        parser_refuse(parser,
                      arena_printf(parser->arena, "%.*s is", SLICE_ARGUMENTS(token->source)),
                      "A view depends on its tables alone, not on the session. Write "
                      "a fixed value, or double quotes around a column of this name.");
    }
}

static const struct sql_expr *parse_word(struct parser *parser)
{
    static const struct {
        const char *symbols;
        const struct sql_expr *(*parse)(struct parser *parser);
    } forms[] = {
        {"case", parse_case},           {"cast", parse_cast},
        {"array", parse_array},         {"extract (", parse_extract},
        {"position (", parse_position}, {"substring (", parse_substring},
        {"trim (", parse_trim},         {"overlay (", parse_overlay},
        {"exists (", parse_exists},     {"row (", parse_row},
    };

    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        if (parser_at(parser, forms[i].symbols)) {
            return forms[i].parse(parser);
        }
    }
    if (token_is_any(&parser->tokens[0],
                     "current_date current_time current_timestamp localtime localtimestamp")) {
        return parse_clock(parser);
    }
    refuse_special_forms(parser);
    const struct sql_expr *literal = parse_typed_literal(parser);
    const struct token *token = &parser->tokens[0];

    if (literal) {
        return literal;
    }
    if (token_is_any(&parser->tokens[1], "(") ? token_is_function_name(token)
                                              : token_is_name(token)) {
        return parse_named(parser);
    }
    parser_fail_expected(parser, token->kind == TOKEN_WORD
                                     ? "an expression. To use a reserved word as a name, quote it"
                                     : "an expression");
    return parser_node(parser, SQL_NULL, parser_position(parser));
}

const struct sql_expr *parse_primary(struct parser *parser)
{
    struct token token = parser->tokens[0];

    if (token.kind == TOKEN_STRING) {
        return text_node(parser, SQL_STRING, token.position, parser_take(parser).value);
    }
    if (token.kind == TOKEN_NUMBER) {
        return text_node(parser, SQL_NUMBER, token.position,
                         arena_text(parser->arena, parser_take(parser).source));
    }
    if (parser_accept(parser, "null")) {
        return parser_node(parser, SQL_NULL, token.position);
    }
    if (parser_accept(parser, "true") || parser_accept(parser, "false")) {
        struct sql_expr *node = parser_node(parser, SQL_BOOLEAN, token.position);

        node->boolean = token_is_any(&token, "true");
        return node;
    }
    return parser_set_source(
        parser, parser_at(parser, "(") ? parse_parenthesised(parser) : parse_word(parser),
        token.source.data);
}
