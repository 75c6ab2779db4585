/* SELECT and its clauses. */
#include "sql/parser.h"

static const char join_hint[] = "Rewrite the query with joins and GROUP BY.";
static const char set_hint[] = "Create one view for each SELECT.";
static const char limit_hint[] =
    "Leave it out, and page through the view with ?limit= and ?cursor=.";
static const char grouping_hint[] = "Create one view for each grouping.";

static struct sql_from *parse_joins(struct parser *parser, struct sql_from *left);

void parser_refuse_subquery(struct parser *parser)
{
    if (parser_at(parser, "( select") || parser_at(parser, "( with") ||
        parser_at(parser, "( table") || parser_at(parser, "( values (")) {
        parser_refuse(parser, "subqueries are", join_hint);
    }
}

static void parse_table_alias(struct parser *parser, struct sql_from *from)
{
    if (parser_accept(parser, "as") ||
        (token_is_name(&parser->tokens[0]) && !parser_at(parser, "emit changes") &&
         !parser_at(parser, "emit final"))) {
        from->alias = parse_name(parser, "an alias");
        if (parser_at(parser, "(")) {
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

static struct sql_from *parse_table(struct parser *parser)
{
    struct sql_from *from = new_from(parser, SQL_FROM_TABLE);

    parser_limit(parser, ++parser->tables, SQL_MAX_TABLES, "tables");
    from->table = parse_path(parser, "a table name");
    if (parser_at(parser, "(")) {
        parser_fail(parser, from->position, ERROR_UNSUPPORTED,
                    "functions in FROM are not supported", "Name a table of a source connector.");
    }
    parse_table_alias(parser, from);
    if (parser_at(parser, "tablesample")) {
        parser_refuse(parser, "TABLESAMPLE is", "Choose the rows with WHERE.");
    }
    return from;
}

/* A table, or a join in parentheses. */
static struct sql_from *parse_from_primary(struct parser *parser)
{
    static const struct refusal refusals[] = {
        {"lateral", "LATERAL is", join_hint},
        {"only", "ONLY is", "Name the table by itself."},
    };

    parser_refuse_any(parser, refusals, COUNT_OF(refusals));
    parser_refuse_subquery(parser);
    if (!parser_accept(parser, "(") || !parser_descend(parser)) {
        return parse_table(parser);
    }
    struct sql_from *from = parse_joins(parser, parse_from_primary(parser));

    if (from->kind != SQL_FROM_JOIN || from->alias.text) {
        parser_fail_expected(parser, "JOIN");
    }
    parser_expect(parser, ")");
    parse_table_alias(parser, from);
    parser_ascend(parser);
    return from;
}

static enum sql_join_kind parse_join_kind(struct parser *parser)
{
    enum sql_join_kind kind = SQL_INNER_JOIN;

    if (parser_at(parser, "full")) {
        parser_refuse(parser, "FULL JOIN is", "Use LEFT JOIN or RIGHT JOIN.");
    }
    if (token_is_any(&parser->tokens[0], "left right")) {
        kind = parser_at(parser, "left") ? SQL_LEFT_JOIN : SQL_RIGHT_JOIN;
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

static const struct sql_from *parse_from(struct parser *parser)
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

/* Even a reserved word may go without AS, where it can be nothing else. */
static bool at_bare_alias(const struct parser *parser)
{
    const struct token *tokens = parser->tokens;

    return token_is_name(&tokens[0]) ||
           (tokens[0].kind == TOKEN_WORD && token_is_any(&tokens[1], ", from") &&
            !token_is_any(&tokens[0], "from where group having order limit into"));
}

static struct sql_item parse_item(struct parser *parser)
{
    struct sql_item item = {.position = parser_position(parser)};

    if (parser_accept(parser, "*")) {
        struct sql_expr *star = parser_node(parser, SQL_STAR, item.position);

        star->column = arena_alloc(parser->arena, 1, sizeof *star->column);
        item.expr = star;
        return item;
    }
    item.expr = parse_expr(parser);
    if (item.expr->kind != SQL_STAR && (parser_accept(parser, "as") || at_bare_alias(parser))) {
        item.alias = parse_label(parser, "a name for the column");
    }
    return item;
}

static void parse_items(struct parser *parser, struct sql_select *select)
{
    if (parser_at(parser, "distinct on")) {
        parser_refuse(parser, "DISTINCT ON is", "Use GROUP BY with min or max.");
    }
    select->distinct = !parser_accept(parser, "all") && parser_accept(parser, "distinct");
    do {
        parser_limit(parser, select->item_count + 1, SQL_MAX_COLUMNS, "columns");
        select->items =
            arena_extend(parser->arena, select->items, select->item_count, sizeof *select->items);
        select->items[select->item_count++] = parse_item(parser);
    } while (parser_accept(parser, ","));
}

static struct sql_exprs parse_group_by(struct parser *parser)
{
    static const struct refusal refusals[] = {
        {"rollup (", "grouping sets (ROLLUP) are", grouping_hint},
        {"cube (", "grouping sets (CUBE) are", grouping_hint},
        {"grouping sets", "grouping sets are", grouping_hint},
        {"( )", "grouping sets are", grouping_hint},
    };
    struct sql_exprs keys = {0};

    parser_expect(parser, "by");
    /* These two differ only for grouping sets. */
    if (!parser_accept(parser, "all")) {
        parser_accept(parser, "distinct");
    }
    do {
        parser_limit(parser, keys.count + 1, SQL_MAX_COLUMNS, "GROUP BY expressions");
        parser_refuse_any(parser, refusals, COUNT_OF(refusals));
        keys.items = arena_extend(parser->arena, keys.items, keys.count, sizeof *keys.items);
        keys.items[keys.count++] = parse_expr(parser);
    } while (parser_accept(parser, ","));
    return keys;
}

static void parse_select(struct parser *parser, struct sql_select *select)
{
    static const struct refusal refusals[] = {
        {"with", "common table expressions (WITH) are", join_hint},
        {"values", "VALUES is", "Select from a table of a source connector."},
        {"table", "TABLE as a query is", "Write SELECT * FROM and the table's name."},
    };

    parser_refuse_any(parser, refusals, COUNT_OF(refusals));
    parser_expect(parser, "select");
    parse_items(parser, select);
    if (parser_accept(parser, "from")) {
        select->from = parse_from(parser);
    } else if (parser->tokens[0].kind != TOKEN_END &&
               !token_is_any(&parser->tokens[0], "; ) where group having union intersect except "
                                                 "order limit primary")) {
        parser_fail_expected(parser, "a comma or FROM");
    }
    if (parser_accept(parser, "where")) {
        select->where = parse_expr(parser);
    }
    if (parser_accept(parser, "group")) {
        select->group_by = parse_group_by(parser);
    }
    if (parser_accept(parser, "having")) {
        select->having = parse_expr(parser);
    }
}

const struct sql_query *parse_query(struct parser *parser)
{
    static const struct refusal refusals[] = {
        {"union", "UNION is", set_hint},
        {"intersect", "INTERSECT is", set_hint},
        {"except", "EXCEPT is", set_hint},
        {"order by", "ORDER BY is", "Leave it out. A view lists its rows in the order of its key."},
        {"limit", "LIMIT is", limit_hint},
        {"offset", "OFFSET is", limit_hint},
        {"fetch", "FETCH is", limit_hint},
        {"window", "WINDOW is", "Aggregate with GROUP BY, on date_trunc for spans of time."},
        {"for", "locking clauses (FOR UPDATE, FOR SHARE) are", "Leave it out."},
        {"emit", "EMIT is", "Leave it out. A view always follows its tables."},
    };
    const struct sql_query *result = NULL;

    if (parser_accept(parser, "(") && parser_descend(parser)) {
        result = parse_query(parser);
        parser_expect(parser, ")");
        parser_ascend(parser);
    } else {
        struct sql_query *query = arena_alloc(parser->arena, 1, sizeof *query);

        query->position = parser_position(parser);
        parse_select(parser, &query->select);
        result = query;
    }
    parser_refuse_any(parser, refusals, COUNT_OF(refusals));
    return result;
}
