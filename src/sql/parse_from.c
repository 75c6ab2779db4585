/* FROM: tables, subqueries, functions and their joins. */
#include "sql/parser.h"

static struct sql_from *parse_joins(struct parser *parser, struct sql_from *left);
static struct sql_from *parse_from_primary(struct parser *parser);

static bool at_column_definitions(const struct parser *parser, const struct sql_from *from)
{
    return from->kind == SQL_FROM_FUNCTIONS && parser_at(parser, "(") &&
           (parser->tokens[2].kind == TOKEN_WORD || token_is_name(&parser->tokens[2]));
}

static void parse_column_definitions(struct parser *parser, struct sql_from *from)
{
    struct sql_names *names = &from->column_aliases;

    parser_expect(parser, "(");
    do {
        parser_limit(parser, names->count + 1, SQL_MAX_COLUMNS, "columns in a list");
        names->items =
            arena_extend(parser->arena, names->items, names->count, sizeof *names->items);
        from->column_types = arena_extend(parser->arena, from->column_types, names->count,
                                          sizeof *from->column_types);
        names->items[names->count] = parse_name(parser, "a column name");
        from->column_types[names->count++] = parse_type(parser);
    } while (parser_accept(parser, ","));
    parser_close_list(parser, ")");
}

static void parse_table_alias(struct parser *parser, struct sql_from *from)
{
    if (parser_accept(parser, "as") ||
        (token_is_name(&parser->tokens[0]) && !parser_at(parser, "emit changes") &&
         !parser_at(parser, "emit final"))) {
        if (!at_column_definitions(parser, from)) {
            from->alias = parse_name(parser, "an alias");
        }
        if (at_column_definitions(parser, from)) {
            parse_column_definitions(parser, from);
        } else if (parser_at(parser, "(")) {
            from->column_aliases = parse_column_names(parser);
        }
    }
}

static struct sql_from *new_from(struct parser *parser, enum sql_from_kind kind)
{
    struct sql_from *from = arena_alloc(parser->arena, 1, sizeof *from);

    from->kind = kind;
    from->position = parser_position(parser);
    return from;
}

static void add_function(struct parser *parser, struct sql_from *from, const struct sql_path *name)
{
    struct sql_exprs *list = &from->functions;

    list->items = arena_extend(parser->arena, list->items, list->count, sizeof *list->items);
    list->items[list->count++] = parse_function_call(parser, name);
}

/* One call whose `name` has been read, or else those of ROWS FROM. */
static void parse_functions(struct parser *parser, struct sql_from *from,
                            const struct sql_path *name)
{
    from->kind = SQL_FROM_FUNCTIONS;
    if (name) {
        add_function(parser, from, name);
    } else {
        do {
            struct sql_path next = parse_path(parser, "a function");

            add_function(parser, from, &next);
        } while (parser_accept(parser, ","));
        parser_close_list(parser, ")");
    }
    from->with_ordinality = parser_accept(parser, "with ordinality");
}

static struct sql_from *parse_table_or_functions(struct parser *parser)
{
    struct sql_from *from = new_from(parser, SQL_FROM_TABLE);

    parser_count_relation(parser);
    if (parser_accept(parser, "rows from (")) {
        parse_functions(parser, from, NULL);
        return from;
    }
    /* A captured table holds its own rows alone, and not those of tables that inherit from it. */
    bool is_enclosed = parser_accept(parser, "only") && parser_accept(parser, "(");
    struct sql_path name = parse_path(parser, "a table name");

    if (is_enclosed) {
        parser_expect(parser, ")");
    }
    if (parser_at(parser, "(")) {
        parse_functions(parser, from, &name);
    } else {
        from->table = name;
    }
    return from;
}

/* A query or a join, after the opening parenthesis. */
static struct sql_from *parse_enclosed(struct parser *parser, struct sql_position position)
{
    struct sql_from *from = NULL;

    if (parser_at_query(parser)) {
        from = new_from(parser, SQL_FROM_QUERY);
        from->query = parse_query(parser);
    } else {
        from = parse_joins(parser, parse_from_primary(parser));
        if (from->kind == SQL_FROM_QUERY && !from->alias.text) {
            from->query = parse_query_tail(parser, from->query);
        } else if (from->kind != SQL_FROM_JOIN || from->alias.text) {
            parser_fail_expected(parser, "JOIN");
        }
    }
    if (from->kind == SQL_FROM_QUERY) {
        from->position = position;
    }
    parser_expect(parser, ")");
    return from;
}

static struct sql_from *parse_from_primary(struct parser *parser)
{
    bool is_lateral = parser_accept(parser, "lateral");
    struct sql_position position = parser_position(parser);
    struct sql_from *from = NULL;

    if (parser_accept(parser, "(") && parser_descend(parser)) {
        from = parse_enclosed(parser, position);
        parser_ascend(parser);
    } else {
        from = parse_table_or_functions(parser);
    }
    from->is_lateral = is_lateral;
    parse_table_alias(parser, from);
    if (parser_at(parser, "tablesample")) {
        parser_refuse(parser, "TABLESAMPLE is", "Choose the rows with WHERE.");
    }
    return from;
}

static enum sql_join_kind parse_join_kind(struct parser *parser)
{
    enum sql_join_kind kind = SQL_INNER_JOIN;

    if (token_is_any(&parser->tokens[0], "left right full")) {
        kind = parser_at(parser, "left")    ? SQL_LEFT_JOIN
               : parser_at(parser, "right") ? SQL_RIGHT_JOIN
                                            : SQL_FULL_JOIN;
        parser_take(parser);
        parser_accept(parser, "outer");
    } else {
        parser_accept(parser, "inner");
    }
    parser_expect(parser, "join");
    return kind;
}

static void parse_join(struct parser *parser, struct sql_join *join)
{
    if (parser_accept(parser, "cross")) {
        parser_expect(parser, "join");
        join->sides[1] = parse_from_primary(parser);
        return;
    }
    join->natural = parser_accept(parser, "natural");
    join->kind = parse_join_kind(parser);
    if (join->natural) {
        join->sides[1] = parse_from_primary(parser);
        return;
    }
    /* In "a JOIN b JOIN c ON x ON y" the inner join takes the first condition. */
    join->sides[1] = parse_joins(parser, parse_from_primary(parser));
    if (parser_accept(parser, "on")) {
        join->condition = parse_expr(parser);
    } else if (parser_accept(parser, "using")) {
        join->using_columns = parse_column_names(parser);
        if (parser_at(parser, "as")) {
            parser_refuse(parser, "an alias for USING is", "Name the columns by themselves.");
        }
    } else {
        parser_fail_expected(parser, "ON or USING for the join");
    }
}

static struct sql_from *parse_joins(struct parser *parser, struct sql_from *left)
{
    while (token_is_any(&parser->tokens[0], "join inner left right full cross natural")) {
        struct sql_from *from = new_from(parser, SQL_FROM_JOIN);

        from->join.sides[0] = left;
        parse_join(parser, &from->join);
        left = from;
    }
    return left;
}

const struct sql_from *parse_from_list(struct parser *parser)
{
    const struct sql_from *left = parse_joins(parser, parse_from_primary(parser));

    while (parser_accept(parser, ",")) {
        struct sql_from *from = new_from(parser, SQL_FROM_JOIN);

        from->join.sides[0] = left;
        from->join.sides[1] = parse_joins(parser, parse_from_primary(parser));
        left = from;
    }
    return left;
}
