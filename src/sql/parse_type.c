/* Type names, and literals that start with one. */
#include "base/text.h"
#include "sql/parser.h"

static int32_t parse_modifier(struct parser *parser)
{
    bool is_negative = parser_accept(parser, "-");
    int64_t number = 0;

    if (parser->tokens[0].kind != TOKEN_NUMBER ||
        !text_to_integer(parser->tokens[0].source, &number) || number > INT32_MAX) {
        parser_fail_expected(parser, "a whole number that fits an integer");
        return 0;
    }
    parser_take(parser);
    return (int32_t)(is_negative ? -number : number);
}

void parse_type_modifiers(struct parser *parser, struct sql_type *type)
{
    if (!parser_accept(parser, "(")) {
        return;
    }
    do {
        type->modifiers[type->modifier_count++] = parse_modifier(parser);
    } while (type->modifier_count < COUNT_OF(type->modifiers) && parser_accept(parser, ","));
    parser_expect(parser, ")");
}

static void accept_words(struct parser *parser, struct sql_type *type, const char *words)
{
    struct sql_name *name = &type->name.parts[0];

    if (parser_accept(parser, words)) {
        name->text = arena_printf(parser->arena, "%s %s", name->text, words);
    }
}

static struct sql_type *parse_element_type(struct parser *parser)
{
    struct sql_type *type = arena_alloc(parser->arena, 1, sizeof *type);
    struct token first = parser->tokens[0];

    type->name = parse_path(parser, "a type name");
    if (token_is_any(&first, "double")) {
        accept_words(parser, type, "precision");
    } else if (token_is_any(&first, "character char bit")) {
        accept_words(parser, type, "varying");
    }
    parse_type_modifiers(parser, type);
    if (token_is_any(&first, "time timestamp")) {
        accept_words(parser, type, "with time zone");
        accept_words(parser, type, "without time zone");
    }
    return type;
}

static void parse_interval_unit(struct parser *parser, struct sql_type *type)
{
    if (!token_is_any(&parser->tokens[0], "year month day hour minute second")) {
        return;
    }
    struct sql_name unit = parse_label(parser, "a unit");

    type->unit = sql_name_lower(&unit, parser->arena);
    if (token_is_any(&parser->tokens[0], "to (")) {
        parser_refuse(parser, "a range or precision of interval fields is",
                      "Put the units in the string: INTERVAL '1 day 2 hours'.");
    }
}

const struct sql_type *parse_type(struct parser *parser)
{
    if (parser->lexer.is_ksql) {
        return parse_ksql_type(parser);
    }
    bool is_interval = parser_at(parser, "interval");
    struct sql_type *type = parse_element_type(parser);

    if (is_interval) {
        parse_interval_unit(parser, type);
    }
    type->is_array = parser_accept(parser, "array");
    /* As in PostgreSQL, the sizes and the number of dimensions mean nothing. */
    while (parser_accept(parser, "[")) {
        type->is_array = true;
        if (parser->tokens[0].kind == TOKEN_NUMBER) {
            parse_modifier(parser);
        }
        parser_expect(parser, "]");
    }
    return type;
}

static bool may_start_typed_literal(const struct parser *parser)
{
    const struct token *tokens = parser->tokens;

    if (token_is_any(&tokens[1], ".")) {
        return tokens[3].kind == TOKEN_STRING;
    }
    return tokens[1].kind == TOKEN_STRING ||
           token_is_any(&tokens[0], "double character char varchar bit numeric decimal float time "
                                    "timestamp timestamptz interval");
}

const struct sql_expr *parse_typed_literal(struct parser *parser)
{
    if (!may_start_typed_literal(parser)) {
        return NULL;
    }
    /* Only the string shows that the words were a type, so they are read on a copy. */
    struct parser trial = *parser;
    struct sql_type *type = parse_element_type(&trial);

    if (trial.tokens[0].kind != TOKEN_STRING) {
        return NULL;
    }
    struct sql_position position = parser_position(parser);
    bool is_interval = parser_at(parser, "interval");

    *parser = trial;
    struct sql_expr *node = parser_node(parser, SQL_LITERAL, position);

    parser_add_argument(parser, node, parse_primary(parser));
    if (is_interval) {
        parse_interval_unit(parser, type);
    }
    node->type = type;
    return node;
}
