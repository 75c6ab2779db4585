/* Expressions in ksqlDB's dialect. */
#include "sql/ksql_expr.h"
#include "sql/parser.h"

enum {
    MOST_LAMBDA_VARIABLES = 3
};

/* The variables of the lambda being parsed, and of those around it. */
struct lambda_scope {
    const struct sql_names *names;
    const struct lambda_scope *outer;
};

/* Loosest first. */
static const char *const binary_operators[] = {"||", "+ -", "* / %"};

bool token_is_ksql_reserved(const struct token *token)
{
    return token_is_any(
        token, "advance all and as at beginning between by case cast catalog connector connectors "
               "create days decimal delete describe distinct drop else end exists export extended "
               "false from full group having hopping hours in inner insert into is join left like "
               "limit list load materialized millisecond milliseconds minutes months namespace not "
               "null on or outer pause print properties queries query rename resume retention "
               "right run sample script seconds select size stream streams table terminate then to "
               "topic topics true tumbling unset values view when where window with within years");
}

static struct sql_expr *text_node(struct parser *parser, enum sql_expr_kind kind,
                                  struct sql_position position, const char *text)
{
    struct sql_expr *node = parser_node(parser, kind, position);

    node->text = text;
    return node;
}

static struct sql_expr *apply(struct parser *parser, const char *name, struct sql_position position,
                              const struct sql_expr *first)
{
    struct sql_expr *node = text_node(parser, SQL_OPERATOR, position, name);

    parser_add_argument(parser, node, first);
    return node;
}

static void add_name(struct parser *parser, struct sql_names *names, struct sql_name name)
{
    names->items = arena_extend(parser->arena, names->items, names->count, sizeof *names->items);
    names->items[names->count++] = name;
}

static bool is_variable(const struct lambda_scope *scope, const struct sql_name *name)
{
    for (; scope; scope = scope->outer) {
        for (size_t i = 0; i < scope->names->count; i++) {
            if (ksql_names_equal(&scope->names->items[i], name)) {
                return true;
            }
        }
    }
    return false;
}

static bool at_lambda(const struct parser *parser)
{
    const struct token *tokens = parser->tokens;

    if (!parser_at(parser, "(")) {
        return token_is_any(&tokens[1], "=>");
    }
    return token_is_any(&tokens[2], ",")
               ? token_is_name(&tokens[1])
               : token_is_any(&tokens[3], "=>") && token_is_any(&tokens[2], ")");
}

static const struct sql_expr *parse_lambda(struct parser *parser)
{
    struct sql_expr *node = parser_node(parser, SQL_LAMBDA, parser_position(parser));
    struct sql_names *names = arena_alloc(parser->arena, 1, sizeof *names);
    struct lambda_scope scope = {names, parser->lambdas};
    bool has_list = parser_accept(parser, "(");

    do {
        struct sql_name name = parse_name(parser, "a variable's name");

        if (is_variable(&scope, &name)) {
            parser_fail(parser, name.position, ERROR_INVALID,
                        "a lambda's variable has the name of another",
                        "Give each variable its own name, in nested lambdas too.");
        }
        add_name(parser, names, name);
        parser_limit(parser, names->count, MOST_LAMBDA_VARIABLES, "variables in a lambda");
    } while (has_list && parser_accept(parser, ","));
    parser_expect(parser, has_list ? ") =>" : "=>");
    node->names = names;
    parser->lambdas = &scope;
    parser_add_argument(parser, node, parse_ksql_expr(parser));
    parser->lambdas = scope.outer;
    return node;
}

/* DAY and its like may be columns too, so they are units only where one is wanted. */
static bool at_unit(const struct parser *parser, const struct token *function, size_t position)
{
    return token_is_any(&parser->tokens[0],
                        "days hours minutes seconds milliseconds millisecond") ||
           (position == 0 && token_is_any(&parser->tokens[0], "day hour minute second") &&
            token_is_any(function, "dateadd datesub timeadd timesub timestampadd timestampsub"));
}

static const struct sql_expr *parse_unit(struct parser *parser)
{
    struct sql_name word = parse_label(parser, "a unit");
    const char *name = sql_name_upper(&word, parser->arena);

    return text_node(parser, SQL_UNIT, word.position,
                     name[strlen(name) - 1] == 'S' ? name
                                                   : arena_printf(parser->arena, "%sS", name));
}

static const struct sql_expr *parse_call(struct parser *parser)
{
    struct token token = parser->tokens[0];
    struct sql_expr *node = parser_node(parser, SQL_FUNCTION, token.position);
    struct sql_function *function = arena_alloc(parser->arena, 1, sizeof *function);

    function->name = (struct sql_path){.parts = {parse_name(parser, "a function")}, .count = 1};
    node->function = function;
    parser_expect(parser, "(");
    function->star = parser_accept(parser, "* )");
    if (function->star || parser_accept(parser, ")")) {
        return node;
    }
    if (parser_at(parser, "distinct")) {
        parser_refuse(parser, "DISTINCT in a stream query is",
                      "Use COUNT_DISTINCT or COLLECT_SET.");
    }
    do {
        size_t position = node->arguments.count;

        parser_add_argument(parser, node,
                            at_unit(parser, &token, position) ? parse_unit(parser)
                            : at_lambda(parser)               ? parse_lambda(parser)
                                                              : parse_ksql_expr(parser));
    } while (parser_accept(parser, ","));
    parser_close_list(parser, ")");
    return node;
}

static const struct sql_expr *parse_array(struct parser *parser)
{
    struct sql_expr *node = parser_node(parser, SQL_ARRAY, parser_take(parser).position);

    parser_take(parser);
    if (!parser_accept(parser, "]")) {
        parse_arguments(parser, node);
        parser_close_list(parser, "]");
    }
    return node;
}

static const struct sql_expr *parse_constructor(struct parser *parser)
{
    enum sql_expr_kind kind = parser_at(parser, "map") ? SQL_MAP : SQL_STRUCT;
    struct sql_expr *node = parser_node(parser, kind, parser_take(parser).position);
    struct sql_names *names = arena_alloc(parser->arena, 1, sizeof *names);

    node->names = names;
    parser_take(parser);
    if (parser_accept(parser, ")")) {
        return node;
    }
    do {
        if (kind == SQL_MAP) {
            parser_add_argument(parser, node, parse_ksql_expr(parser));
        } else {
            add_name(parser, names, parse_name(parser, "a field name"));
            parser_limit(parser, names->count, SQL_MAX_COLUMNS, "fields in a struct");
        }
        parser_expect(parser, ":=");
        parser_add_argument(parser, node, parse_ksql_expr(parser));
    } while (parser_accept(parser, ","));
    parser_close_list(parser, ")");
    return node;
}

/* A column, source.* or a lambda's variable. */
static const struct sql_expr *parse_named(struct parser *parser)
{
    struct sql_expr *node = parser_node(parser, SQL_COLUMN, parser_position(parser));
    struct sql_column *column = arena_alloc(parser->arena, 1, sizeof *column);

    node->column = column;
    column->name = parse_name(parser, "an expression");
    if (parser_accept(parser, ".")) {
        column->table = (struct sql_path){.parts = {column->name}, .count = 1};
        if (parser_accept(parser, "*")) {
            node->kind = SQL_STAR;
        } else {
            column->name = parse_name(parser, "a column name or * after the dot");
        }
    } else if (is_variable(parser->lambdas, &column->name)) {
        node->kind = SQL_VARIABLE;
        node->text = sql_name_upper(&column->name, parser->arena);
    }
    if (parser->tokens[0].kind == TOKEN_STRING) {
        parser_refuse(parser, "a type's name before a string is", "Write CAST('...' AS type).");
    }
    return node;
}

static const struct sql_expr *parse_atom(struct parser *parser)
{
    struct token token = parser->tokens[0];

    if (token.kind == TOKEN_STRING || token.kind == TOKEN_NUMBER ||
        token_is_any(&token, "null true false case cast")) {
        return parse_primary(parser); /* These are spelt as in PostgreSQL. */
    }
    if (parser_at(parser, "(")) {
        parser_refuse_subquery(parser);
        parser_take(parser);
        const struct sql_expr *inner = parse_ksql_expr(parser);

        parser_expect(parser, ")");
        return inner;
    }
    if (parser_at(parser, "array [")) {
        return parse_array(parser);
    }
    if (!token_is_any(&parser->tokens[1], "(")) {
        return parse_named(parser);
    }
    return token_is_any(&token, "map struct") ? parse_constructor(parser) : parse_call(parser);
}

static const struct sql_expr *parse_suffixed(struct parser *parser)
{
    const struct sql_expr *left = parse_atom(parser);

    while (token_is_any(&parser->tokens[0], "[ ->")) {
        enum sql_expr_kind kind = parser_at(parser, "[") ? SQL_SUBSCRIPT : SQL_FIELD;
        struct sql_expr *node = parser_node(parser, kind, parser_take(parser).position);

        parser_add_argument(parser, node, left);
        if (kind == SQL_SUBSCRIPT) {
            parser_add_argument(parser, node, parse_ksql_operand(parser));
            parser_expect(parser, "]");
        } else {
            struct sql_name *field = arena_alloc(parser->arena, 1, sizeof *field);

            if (!parser_accept(parser, "*")) {
                *field = parse_name(parser, "a field name");
            }
            node->field = field;
        }
        left = node;
    }
    if (parser_at(parser, "at time")) {
        parser_refuse(parser, "AT TIME ZONE in a stream query is", "Use CONVERT_TZ.");
    }
    return left;
}

static const struct sql_expr *parse_signed(struct parser *parser)
{
    struct sql_position position = parser_position(parser);
    const struct sql_expr *node;

    if (!parser_descend(parser)) {
        return parser_node(parser, SQL_NULL, position);
    }
    if (parser->tokens[1].kind == TOKEN_NUMBER && parser_accept(parser, "-")) {
        struct slice digits = parser_take(parser).source;

        node = text_node(parser, SQL_NUMBER, position,
                         arena_printf(parser->arena, "-%.*s", SLICE_ARGUMENTS(digits)));
    } else if (token_is_any(&parser->tokens[0], "+ -")) {
        const char *sign = arena_text(parser->arena, parser_take(parser).source);

        node = apply(parser, sign, position, parse_signed(parser));
    } else {
        node = parse_suffixed(parser);
    }
    parser_ascend(parser);
    return node;
}

static const struct sql_expr *parse_binary(struct parser *parser, size_t level)
{
    if (level == COUNT_OF(binary_operators)) {
        return parse_signed(parser);
    }
    const struct sql_expr *left = parse_binary(parser, level + 1);

    while (token_is_any(&parser->tokens[0], binary_operators[level])) {
        struct token token = parser_take(parser);
        struct sql_expr *node = token_is_any(&token, "||")
                                    ? parser_call(parser, "CONCAT", token.position)
                                    : text_node(parser, SQL_OPERATOR, token.position,
                                                arena_text(parser->arena, token.source));

        parser_add_argument(parser, node, left);
        parser_add_argument(parser, node, parse_binary(parser, level + 1));
        left = node;
    }
    return left;
}

const struct sql_expr *parse_ksql_operand(struct parser *parser)
{
    return parse_binary(parser, 0);
}

static const struct sql_expr *parse_is(struct parser *parser, const struct sql_expr *left)
{
    static const char *const tests[] = {"is null", "is not null", "is distinct from",
                                        "is not distinct from"};
    struct sql_position position = parser_position(parser);

    for (size_t i = 0; i < COUNT_OF(tests); i++) {
        if (parser_accept(parser, tests[i])) {
            struct sql_expr *node = apply(parser, tests[i], position, left);

            if (strstr(tests[i], "from")) {
                parser_add_argument(parser, node, parse_ksql_operand(parser));
            }
            return node;
        }
    }
    parser_take(parser);
    parser_accept(parser, "not");
    parser_fail_expected(parser, "NULL or DISTINCT FROM");
    return left;
}

/* BETWEEN, IN or LIKE. */
static const struct sql_expr *parse_test(struct parser *parser, const struct sql_expr *left)
{
    struct token verb = parser_take(parser);
    struct sql_expr *node =
        apply(parser, token_is_any(&verb, "in") ? "in" : "like", verb.position, left);

    if (token_is_any(&verb, "in")) {
        parser_refuse_subquery(parser);
        parser_expect(parser, "(");
        if (parser_descend(parser)) {
            parse_arguments(parser, node);
            parser_ascend(parser);
        }
        parser_close_list(parser, ")");
        return node;
    }
    parser_add_argument(parser, node, parse_ksql_operand(parser));
    if (token_is_any(&verb, "between")) {
        node->kind = SQL_BETWEEN;
        node->symmetric = false;
        parser_expect(parser, "and");
        parser_add_argument(parser, node, parse_ksql_operand(parser));
        parser_reuse(parser, node, left, 1);
    } else if (parser->tokens[1].kind == TOKEN_STRING && parser_accept(parser, "escape")) {
        parser_add_argument(parser, node, parse_primary(parser));
    }
    return node;
}

static const struct sql_expr *parse_predicate(struct parser *parser)
{
    const struct sql_expr *left = parse_ksql_operand(parser);
    struct token token = parser->tokens[0];

    if (token_is_any(&token, "= <> != < <= > >=")) {
        const char *name =
            token_is_any(&token, "!=") ? "<>" : arena_text(parser->arena, token.source);
        struct sql_expr *node = apply(parser, name, parser_take(parser).position, left);

        parser_add_argument(parser, node, parse_ksql_operand(parser));
        return node;
    }
    if (token_is_any(&token, "is")) {
        return parse_is(parser, left);
    }
    if (token_is_any(&parser->tokens[1], "between in like") && parser_accept(parser, "not")) {
        return apply(parser, "not", token.position, parse_test(parser, left));
    }
    return token_is_any(&token, "between in like") ? parse_test(parser, left) : left;
}

static const struct sql_expr *parse_negation(struct parser *parser)
{
    struct sql_position position = parser_position(parser);

    if (!parser_accept(parser, "not") || !parser_descend(parser)) {
        return parse_predicate(parser);
    }
    const struct sql_expr *node = apply(parser, "not", position, parse_negation(parser));

    parser_ascend(parser);
    return node;
}

static const struct sql_expr *parse_junction(struct parser *parser, enum sql_expr_kind kind)
{
    const char *word = kind == SQL_OR ? "or" : "and";
    struct sql_expr *node = NULL;

    for (;;) {
        const struct sql_expr *operand =
            kind == SQL_OR ? parse_junction(parser, SQL_AND) : parse_negation(parser);

        if (!node && !parser_at(parser, word)) {
            return operand;
        }
        node = node ? node : parser_node(parser, kind, parser_position(parser));
        parser_add_argument(parser, node, operand);
        if (!parser_accept(parser, word)) {
            return node;
        }
    }
}

const struct sql_expr *parse_ksql_expr(struct parser *parser)
{
    return parse_junction(parser, SQL_OR);
}
