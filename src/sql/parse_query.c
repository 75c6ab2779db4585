/* SELECT and its clauses, VALUES, WITH and set operations. */
#include "sql/parser.h"

static const char tail_words[] = "union intersect except order limit offset fetch for";

bool parser_at_query(const struct parser *parser)
{
    return token_is_any(&parser->tokens[0], "select with table") || parser_at(parser, "values (");
}

bool parser_at_query_tail(const struct parser *parser)
{
    return token_is_any(&parser->tokens[0], tail_words);
}

void parser_refuse_subquery(struct parser *parser)
{
    if (parser_at(parser, "( select") || parser_at(parser, "( with") ||
        parser_at(parser, "( table") || parser_at(parser, "( values (")) {
        parser_refuse(parser, "subqueries are", "Rewrite the query with joins and GROUP BY.");
    }
}

void parser_count_relation(struct parser *parser)
{
    parser_limit(parser, ++parser->tables, SQL_MAX_RELATIONS, "tables and SELECTs");
}

static void add_expr(struct parser *parser, struct sql_exprs *list, const struct sql_expr *expr)
{
    list->items = arena_extend(parser->arena, list->items, list->count, sizeof *list->items);
    list->items[list->count++] = expr;
}

static const struct sql_expr *new_star(struct parser *parser, struct sql_position position)
{
    struct sql_expr *star = parser_node(parser, SQL_STAR, position);

    star->column = arena_alloc(parser->arena, 1, sizeof *star->column);
    return star;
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
        item.expr = new_star(parser, item.position);
        return item;
    }
    item.expr = parse_expr(parser);
    if (item.expr->kind != SQL_STAR && (parser_accept(parser, "as") || at_bare_alias(parser))) {
        item.alias = parse_label(parser, "a name for the column");
    }
    return item;
}

static bool at_end_of_items(const struct parser *parser)
{
    return parser->tokens[0].kind == TOKEN_END || parser_at_query_tail(parser) ||
           token_is_any(&parser->tokens[0], "; ) from where group having window primary with");
}

static void parse_items(struct parser *parser, struct sql_select *select)
{
    if (parser_accept(parser, "distinct on")) {
        parser_expect(parser, "(");
        do {
            parser_limit(parser, select->distinct_on.count + 1, SQL_MAX_COLUMNS, "columns");
            add_expr(parser, &select->distinct_on, parse_expr(parser));
        } while (parser_accept(parser, ","));
        parser_close_list(parser, ")");
    } else if (!parser_accept(parser, "all") && parser_accept(parser, "distinct")) {
        select->distinct = true;
    } else if (parser_at(parser, "from")) {
        return; /* As in EXISTS (SELECT FROM ...). */
    }
    do {
        parser_limit(parser, select->item_count + 1, SQL_MAX_COLUMNS, "columns");
        select->items =
            arena_extend(parser->arena, select->items, select->item_count, sizeof *select->items);
        select->items[select->item_count++] = parse_item(parser);
    } while (parser_accept(parser, ","));
    if (!at_end_of_items(parser)) {
        parser_fail_expected(parser, "a comma or FROM");
    }
}

static const struct sql_expr *parse_grouping_element(struct parser *parser)
{
    struct sql_position position = parser_position(parser);
    enum sql_expr_kind kind = parser_accept(parser, "rollup (")          ? SQL_ROLLUP
                              : parser_accept(parser, "cube (")          ? SQL_CUBE
                              : parser_accept(parser, "grouping sets (") ? SQL_GROUPING_SETS
                                                                         : SQL_ROW;

    if (kind == SQL_ROW) {
        return parser_accept(parser, "( )") ? parser_node(parser, kind, position)
                                            : parse_expr(parser);
    }
    struct sql_expr *node = parser_node(parser, kind, position);

    if (parser_descend(parser)) {
        do {
            parser_add_argument(parser, node,
                                kind == SQL_GROUPING_SETS ? parse_grouping_element(parser)
                                                          : parse_expr(parser));
        } while (parser_accept(parser, ","));
        parser_close_list(parser, ")");
        parser_ascend(parser);
    }
    return node;
}

static void parse_group_by(struct parser *parser, struct sql_select *select)
{
    parser_expect(parser, "by");
    select->has_distinct_sets = !parser_accept(parser, "all") && parser_accept(parser, "distinct");
    do {
        parser_limit(parser, select->group_by.count + 1, SQL_MAX_COLUMNS, "GROUP BY expressions");
        add_expr(parser, &select->group_by, parse_grouping_element(parser));
    } while (parser_accept(parser, ","));
}

static void parse_window_clause(struct parser *parser, struct sql_select *select)
{
    do {
        parser_limit(parser, select->window_count + 1, SQL_MAX_RELATIONS, "windows");
        select->windows = arena_extend(parser->arena, select->windows, select->window_count,
                                       sizeof *select->windows);
        struct sql_over *window = &select->windows[select->window_count++];

        window->name = parse_name(parser, "a name for the window");
        parser_expect(parser, "as");
        parse_window_definition(parser, window);
    } while (parser_accept(parser, ","));
}

static void parse_select(struct parser *parser, struct sql_select *select)
{
    parser_expect(parser, "select");
    parse_items(parser, select);
    if (parser_accept(parser, "from")) {
        select->from = parse_from_list(parser);
    }
    if (parser_accept(parser, "where")) {
        select->where = parse_expr(parser);
    }
    if (parser_accept(parser, "group")) {
        parse_group_by(parser, select);
    }
    if (parser_accept(parser, "having")) {
        select->having = parse_expr(parser);
    }
    if (parser_accept(parser, "window")) {
        parse_window_clause(parser, select);
    }
}

static void parse_values(struct parser *parser, struct sql_query *query)
{
    query->kind = SQL_VALUES_QUERY;
    do {
        struct sql_expr *row = parser_node(parser, SQL_ROW, parser_position(parser));

        parser_expect(parser, "(");
        parse_arguments(parser, row);
        parser_limit(parser, row->arguments.count, SQL_MAX_COLUMNS, "columns");
        parser_close_list(parser, ")");
        add_expr(parser, &query->rows, row);
    } while (parser_accept(parser, ","));
}

/* TABLE name is SELECT * FROM name. */
static void parse_whole_table(struct parser *parser, struct sql_query *query)
{
    struct sql_from *from = arena_alloc(parser->arena, 1, sizeof *from);
    struct sql_item *item = arena_alloc(parser->arena, 1, sizeof *item);

    parser_accept(parser, "only");
    from->position = parser_position(parser);
    from->table = parse_path(parser, "a table name");
    *item = (struct sql_item){new_star(parser, query->position), .position = query->position};
    query->select = (struct sql_select){.items = item, .item_count = 1, .from = from};
}

static struct sql_query *new_query(struct parser *parser, struct sql_query contents)
{
    struct sql_query *query = arena_alloc(parser->arena, 1, sizeof *query);

    *query = contents;
    return query;
}

static const struct sql_query *parse_query_operand(struct parser *parser)
{
    if (parser_accept(parser, "(")) {
        const struct sql_query *inner = parse_query(parser);

        parser_expect(parser, ")");
        return inner;
    }
    struct sql_query *query =
        new_query(parser, (struct sql_query){.position = parser_position(parser)});

    parser_count_relation(parser);
    if (parser_accept(parser, "values")) {
        parse_values(parser, query);
    } else if (parser_accept(parser, "table")) {
        parse_whole_table(parser, query);
    } else {
        parse_select(parser, &query->select);
    }
    return query;
}

/* `operators` are either INTERSECT, or UNION and EXCEPT, which bind less tightly. */
static const struct sql_query *
parse_set_operations(struct parser *parser, const struct sql_query *left, const char *operators)
{
    while (token_is_any(&parser->tokens[0], operators)) {
        enum sql_query_kind kind = parser_at(parser, "union")    ? SQL_UNION
                                   : parser_at(parser, "except") ? SQL_EXCEPT
                                                                 : SQL_INTERSECT;
        struct sql_query *query = new_query(
            parser, (struct sql_query){kind, parser_take(parser).position, .sides = {left}});

        query->keeps_duplicates =
            !parser_accept(parser, "distinct") && parser_accept(parser, "all");
        query->sides[1] = parse_query_operand(parser);
        if (kind != SQL_INTERSECT) {
            query->sides[1] = parse_set_operations(parser, query->sides[1], "intersect");
        }
        left = query;
    }
    return left;
}

static void forbid_repeat(struct parser *parser, bool is_repeated, const char *clause)
{
    if (is_repeated) {
        parser_fail(parser, parser_position(parser), ERROR_INVALID,
                    arena_printf(parser->arena, "a query can have only one %s", clause),
                    "Put the inner query in FROM, and select from it.");
    }
}

static bool accept_rows(struct parser *parser)
{
    return parser_accept(parser, "rows") || parser_accept(parser, "row");
}

static void parse_fetch(struct parser *parser, struct sql_query *query)
{
    if (!parser_accept(parser, "next")) {
        parser_expect(parser, "first");
    }
    if (accept_rows(parser)) {
        struct sql_expr *one = parser_node(parser, SQL_NUMBER, parser_position(parser));

        one->text = "1";
        query->limit = one;
    } else {
        query->limit = parse_operand(parser);
        if (!accept_rows(parser)) {
            parser_fail_expected(parser, "ROWS");
        }
    }
    if (parser_at(parser, "with ties") && query->order.count == 0) {
        parser_fail(parser, parser_position(parser), ERROR_INVALID, "WITH TIES needs an ORDER BY",
                    "Say which rows tie, or write ONLY.");
    }
    query->with_ties = parser_accept(parser, "with ties");
    if (!query->with_ties) {
        parser_expect(parser, "only");
    }
}

static void parse_limits(struct parser *parser, struct sql_query *query)
{
    while (token_is_any(&parser->tokens[0], "limit offset fetch")) {
        bool is_offset = parser_at(parser, "offset");

        forbid_repeat(parser, is_offset ? query->offset : query->limit,
                      is_offset ? "OFFSET" : "LIMIT or FETCH");
        if (parser_accept(parser, "offset")) {
            query->offset = parse_expr(parser);
            accept_rows(parser);
        } else if (parser_accept(parser, "fetch")) {
            parse_fetch(parser, query);
        } else if (parser_accept(parser, "limit all")) {
            query->limit = parser_node(parser, SQL_NULL, parser_position(parser));
        } else if (parser_accept(parser, "limit")) {
            query->limit = parse_expr(parser);
        }
    }
}

/* As in PostgreSQL, clauses after a query in parentheses join those inside. */
const struct sql_query *parse_query_tail(struct parser *parser, const struct sql_query *first)
{
    static const struct refusal refusals[] = {
        {"for", "locking clauses (FOR UPDATE, FOR SHARE) are", "Leave it out."},
        {"emit", "EMIT is", "Leave it out. A view always follows its tables."},
    };
    const struct sql_query *tight = parse_set_operations(parser, first, "intersect");
    struct sql_query *query =
        new_query(parser, *parse_set_operations(parser, tight, "union except"));

    if (parser_at(parser, "order")) {
        forbid_repeat(parser, query->order.count, "ORDER BY");
        parser_expect(parser, "order by");
        query->order = parse_sorts(parser);
    }
    parse_limits(parser, query);
    parser_refuse_any(parser, refusals, COUNT_OF(refusals));
    return query;
}

static struct sql_common_table parse_common_table(struct parser *parser)
{
    struct sql_common_table table = {.name = parse_name(parser, "a name for the query")};

    if (parser_at(parser, "(")) {
        table.columns = parse_column_names(parser);
    }
    parser_expect(parser, "as");
    if (!parser_accept(parser, "materialized")) {
        parser_accept(parser, "not materialized");
    }
    parser_expect(parser, "(");
    if (token_is_any(&parser->tokens[0], "insert update delete")) {
        parser_refuse(parser, "statements that change rows are", "A view can only read.");
    }
    table.query = parse_query(parser);
    parser_expect(parser, ")");
    if (token_is_any(&parser->tokens[0], "search cycle")) {
        parser_refuse(parser, "recursive queries are", "Write a join for each level.");
    }
    return table;
}

static const struct sql_query *parse_with(struct parser *parser)
{
    bool is_recursive = parser_accept(parser, "recursive");
    struct sql_common_table *tables = NULL;
    size_t count = 0;

    do {
        tables = arena_extend(parser->arena, tables, count, sizeof *tables);
        tables[count++] = parse_common_table(parser);
    } while (parser_accept(parser, ","));
    struct sql_query *query =
        new_query(parser, *parse_query_tail(parser, parse_query_operand(parser)));

    forbid_repeat(parser, query->common_table_count, "WITH");
    query->common_tables = tables;
    query->common_table_count = count;
    query->is_recursive = is_recursive;
    return query;
}

const struct sql_query *parse_query(struct parser *parser)
{
    if (!parser_descend(parser)) {
        return new_query(parser, (struct sql_query){0});
    }
    const struct sql_query *query = parser_accept(parser, "with")
                                        ? parse_with(parser)
                                        : parse_query_tail(parser, parse_query_operand(parser));

    parser_ascend(parser);
    return query;
}
