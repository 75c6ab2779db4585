/* The statements about semantic views. */
#include "sql/parser.h"
#include "sql/semantic_syntax.h"

static void parse_view_name(struct parser *parser, struct sql_statement *statement)
{
    statement->name = (struct sql_path){{parse_name(parser, "the name of a semantic view")}, 1};
}

/*
 * DIMENSIONS (...) would pass for a table's alias with its columns. So the relations are parsed
 * from a text that ends before it.
 */
static const char *find_end_of_relations(const struct parser *parser)
{
    struct parser ahead = *parser;
    int depth = 0;

    while (ahead.tokens[0].kind != TOKEN_END && !parser_at(&ahead, ";") &&
           !(depth == 0 && (parser_at(&ahead, "dimensions (") || parser_at(&ahead, "metrics (")))) {
        depth += parser_at(&ahead, "(") - parser_at(&ahead, ")");
        parser_take(&ahead);
    }
    return ahead.previous_end;
}

static void parse_relations(struct parser *parser, struct sql_semantic *semantic)
{
    const char *start = parser->tokens[0].source.data;
    const char *end = find_end_of_relations(parser);
    struct parser inner = *parser;

    if (parser->failed || end <= start) {
        parser_fail_expected(parser, "the tables that the metrics are computed from");
        return;
    }
    parser_start(&inner, (struct slice){start, (size_t)(end - start)}, parser_position(parser),
                 false);
    semantic->from = parse_from_list(&inner);
    semantic->from_source = parser_taken_since(&inner, start);
    semantic->where = parser_accept(&inner, "where") ? parse_expr(&inner) : NULL;
    if (inner.tokens[0].kind != TOKEN_END) {
        parser_fail_expected(&inner, "DIMENSIONS (name AS expression, ...) or METRICS (...)");
    }
    while (!parser->failed && parser->previous_end < end) {
        parser_take(parser);
    }
    if (inner.failed) {
        *parser = inner;
    }
}

/* A dimension that is a column may be written as that alone. */
static struct sql_member parse_member(struct parser *parser, bool may_be_column)
{
    struct sql_member member = {0};
    bool is_named = !may_be_column || token_is_any(&parser->tokens[1], "as");

    if (is_named) {
        member.name = parse_label(parser, "a name, AS and an expression");
        if (!parser_accept(parser, "as")) {
            parser_fail_expected(parser, "AS. The name comes first, as in revenue AS sum(amount)");
        }
    }
    const char *start = parser->tokens[0].source.data;

    member.expr = parse_expr(parser);
    member.source = parser_taken_since(parser, start);
    if (!is_named && member.expr->kind == SQL_COLUMN && !parser_at(parser, "as")) {
        member.name = member.expr->column->name;
    } else if (!is_named) {
        parser_fail(parser, member.expr->position, ERROR_INVALID, "the dimension has no name",
                    "The name comes first, as in region AS c.region.");
    }
    return member;
}

static struct sql_members parse_members(struct parser *parser, bool are_dimensions)
{
    struct sql_members list = {0};

    if (are_dimensions && parser_accept(parser, ")")) {
        return list;
    }
    do {
        parser_limit(parser, list.count + 1, are_dimensions ? SQL_MAX_DIMENSIONS : SQL_MAX_METRICS,
                     are_dimensions ? "dimensions" : "metrics");
        list.items = arena_extend(parser->arena, list.items, list.count, sizeof *list.items);
        list.items[list.count++] = parse_member(parser, are_dimensions);
    } while (parser_accept(parser, ","));
    parser_close_list(parser, ")");
    return list;
}

void parse_create_semantic(struct parser *parser, struct sql_statement *statement)
{
    struct sql_semantic *semantic = arena_alloc(parser->arena, 1, sizeof *semantic);

    statement->kind = SQL_CREATE_SEMANTIC;
    statement->semantic = semantic;
    parser_expect(parser, "view");
    statement->if_not_exists = parse_if_not_exists(parser);
    const char *name = parser->tokens[0].source.data;

    parse_view_name(parser, statement);
    const char *start = parser->tokens[0].source.data;

    parser_expect(parser, "from");
    parse_relations(parser, semantic);
    if (parser_accept(parser, "dimensions (")) {
        semantic->dimensions = parse_members(parser, true);
    }
    if (!parser_accept(parser, "metrics (")) {
        parser_fail_expected(parser, "METRICS (name AS aggregate, ...)");
    }
    semantic->metrics = parse_members(parser, false);
    if (semantic->dimensions.count == 0 && parser_accept(parser, "dimensions (")) {
        semantic->dimensions = parse_members(parser, true);
    }
    semantic->text_without_options =
        arena_printf(parser->arena, "CREATE SEMANTIC VIEW %.*s",
                     SLICE_ARGUMENTS(parser_taken_since(parser, name)));
    if (parser_at(parser, "with")) {
        parse_properties(parser, statement);
    }
    parser_define(parser, statement, start);
}

void parse_drop_semantic(struct parser *parser, struct sql_statement *statement)
{
    statement->kind = SQL_DROP_SEMANTIC;
    parser_expect(parser, "view");
    statement->if_exists = parser_accept(parser, "if exists");
    parse_view_name(parser, statement);
}

void parse_show_semantic(struct parser *parser, struct sql_statement *statement)
{
    statement->kind = SQL_SHOW_SEMANTIC;
    if (!parser_accept(parser, "view")) {
        parser_expect(parser, "views");
    } else if (token_is_name(&parser->tokens[0])) {
        parse_describe_semantic(parser, statement);
    }
}

void parse_describe_semantic(struct parser *parser, struct sql_statement *statement)
{
    statement->kind = SQL_DESCRIBE_SEMANTIC;
    parse_view_name(parser, statement);
}

bool sql_peek_source(struct slice text, struct arena *arena, struct sql_name *out)
{
    struct error unused;
    struct parser parser = {.arena = arena, .err = &unused};
    int depth = 0;

    if (!lexer_start(&parser.lexer, text, arena, &unused)) {
        return false;
    }
    parser_start(&parser, parser.lexer.rest, parser.lexer.position, false);
    if (!parser_accept(&parser, "select")) {
        return false;
    }
    while (parser.tokens[0].kind != TOKEN_END && !(depth == 0 && parser_accept(&parser, "from"))) {
        depth += parser_at(&parser, "(") - parser_at(&parser, ")");
        parser_take(&parser);
    }
    *out = parse_name(&parser, "a name");
    return !parser.failed && !parser_at(&parser, ".");
}

const struct sql_query *sql_parse_query(struct slice text, struct arena *arena, struct error *err)
{
    struct parser parser = {.arena = arena, .err = err};

    if (!lexer_start(&parser.lexer, text, arena, err)) {
        return NULL;
    }
    parser_start(&parser, parser.lexer.rest, parser.lexer.position, false);
    const struct sql_query *query = parse_query(&parser);

    parser_accept(&parser, ";");
    if (parser.tokens[0].kind != TOKEN_END) {
        parser_fail_expected(&parser, "the end of the query");
    }
    return parser.failed ? NULL : query;
}

const char *sql_normal_text(struct slice text, struct arena *arena)
{
    struct parser parser = {.arena = arena, .previous_end = text.data + text.length};
    struct sql_statement statement = {0};

    parser_define(&parser, &statement, text.data);
    return statement.definition;
}
