/* Calls, with what aggregates and window functions add to them. */
#include "sql/parser.h"

struct sql_sorts parse_sorts(struct parser *parser)
{
    struct sql_sorts sorts = {0};

    do {
        struct sql_sort sort = {.expr = parse_expr(parser)};

        sort.descending = parser_accept(parser, "desc") || parser_accept(parser, "using >");
        if (!sort.descending && !parser_accept(parser, "asc")) {
            parser_accept(parser, "using <");
        }
        sort.nulls_first = parser_accept(parser, "nulls first") ||
                           (!parser_accept(parser, "nulls last") && sort.descending);
        parser_limit(parser, sorts.count + 1, SQL_MAX_COLUMNS, "ORDER BY expressions");
        sorts.items = arena_extend(parser->arena, sorts.items, sorts.count, sizeof sort);
        sorts.items[sorts.count++] = sort;
    } while (parser_accept(parser, ","));
    return sorts;
}

static struct sql_edge parse_edge(struct parser *parser)
{
    if (parser_accept(parser, "unbounded preceding")) {
        return (struct sql_edge){.kind = SQL_UNBOUNDED_PRECEDING};
    }
    if (parser_accept(parser, "unbounded following")) {
        return (struct sql_edge){.kind = SQL_UNBOUNDED_FOLLOWING};
    }
    if (parser_accept(parser, "current row")) {
        return (struct sql_edge){.kind = SQL_CURRENT_ROW};
    }
    struct sql_edge edge = {SQL_PRECEDING, parse_expr(parser)};

    if (parser_accept(parser, "following")) {
        edge.kind = SQL_FOLLOWING;
    } else if (!parser_accept(parser, "preceding")) {
        parser_fail_expected(parser, "PRECEDING or FOLLOWING");
    }
    return edge;
}

static void parse_frame(struct parser *parser, struct sql_over *window)
{
    window->has_frame = true;
    window->unit = parser_at(parser, "rows")     ? SQL_ROWS
                   : parser_at(parser, "groups") ? SQL_GROUPS
                                                 : SQL_RANGE;
    struct sql_position position = parser_take(parser).position;
    bool has_end = parser_accept(parser, "between");

    window->start = parse_edge(parser);
    if (has_end) {
        parser_expect(parser, "and");
        window->end = parse_edge(parser);
    }
    if (window->start.kind > window->end.kind || window->start.kind == SQL_UNBOUNDED_FOLLOWING ||
        window->end.kind == SQL_UNBOUNDED_PRECEDING) {
        parser_fail(parser, position, ERROR_INVALID, "the frame ends before it starts",
                    "Write BETWEEN the earlier edge AND the later one.");
    }
    if (!parser_accept(parser, "exclude no others") && parser_at(parser, "exclude")) {
        parser_refuse(parser, "EXCLUDE in a frame is",
                      "Subtract the current row's value, or end the frame at 1 PRECEDING.");
    }
}

void parse_window_definition(struct parser *parser, struct sql_over *window)
{
    static const char units[] = "range rows groups";

    window->position = parser_position(parser);
    window->end.kind = SQL_CURRENT_ROW;
    parser_expect(parser, "(");
    if (token_is_name(&parser->tokens[0]) && !parser_at(parser, "partition") &&
        !token_is_any(&parser->tokens[0], units)) {
        window->base = parse_name(parser, "a window");
    }
    if (parser_accept(parser, "partition")) {
        struct sql_expr *list = parser_node(parser, SQL_ROW, window->position);

        parser_expect(parser, "by");
        parse_arguments(parser, list);
        parser_limit(parser, list->arguments.count, SQL_MAX_COLUMNS, "PARTITION BY expressions");
        window->partition = list->arguments;
    }
    if (parser_accept(parser, "order")) {
        parser_expect(parser, "by");
        window->order = parse_sorts(parser);
    }
    if (token_is_any(&parser->tokens[0], units)) {
        parse_frame(parser, window);
    }
    parser_expect(parser, ")");
}

static const struct sql_over *parse_over(struct parser *parser)
{
    struct sql_over *window = arena_alloc(parser->arena, 1, sizeof *window);

    if (parser_at(parser, "(")) {
        parse_window_definition(parser, window);
    } else {
        window->base = parse_name(parser, "a window's name, or its definition in parentheses");
        window->position = window->base.position;
        window->is_reference = true;
    }
    return window;
}

static const struct sql_expr *parse_argument(struct parser *parser)
{
    const struct token *tokens = parser->tokens;
    bool has_arrow = token_is_any(&tokens[1], "=>");

    if (parser_at(parser, "variadic")) {
        parser_refuse(parser, "VARIADIC is", "Give the arguments one by one.");
    }
    if (!has_arrow && !(token_is_any(&tokens[1], ":") && token_is_any(&tokens[2], "="))) {
        return parse_expr(parser);
    }
    struct sql_expr *node = parser_node(parser, SQL_NAMED, parser_position(parser));
    struct sql_name *name = arena_alloc(parser->arena, 1, sizeof *name);

    *name = parse_label(parser, "the name of a parameter");
    node->field = name;
    parser_expect(parser, has_arrow ? "=>" : ": =");
    parser_add_argument(parser, node, parse_expr(parser));
    return node;
}

static void parse_call_arguments(struct parser *parser, struct sql_expr *node,
                                 struct sql_function *function)
{
    parser_expect(parser, "(");
    parser->deepest = 0;
    if (parser_accept(parser, "*")) {
        function->star = true;
    } else if (!parser_at(parser, ")")) {
        function->distinct = !parser_accept(parser, "all") && parser_accept(parser, "distinct");
        do {
            parser_add_argument(parser, node, parse_argument(parser));
        } while (parser_accept(parser, ","));
        parser->deepest = 0;
        if (parser_accept(parser, "order by")) {
            function->order = parse_sorts(parser);
        }
    }
    parser_close_list(parser, ")");
}

const struct sql_expr *parse_function_call(struct parser *parser, const struct sql_path *name)
{
    struct sql_expr *node = parser_node(parser, SQL_FUNCTION, name->parts[0].position);
    struct sql_function *function = arena_alloc(parser->arena, 1, sizeof *function);
    size_t terms_before = parser->terms;
    int outside = parser->deepest;

    function->name = *name;
    node->function = function;
    parse_call_arguments(parser, node, function);
    if (function->order.count == 0 && parser_accept(parser, "within group")) {
        parser_expect(parser, "( order by");
        function->order = parse_sorts(parser);
        function->is_within_group = true;
        parser_expect(parser, ")");
    }
    if (parser_accept(parser, "filter (")) {
        parser_expect(parser, "where");
        function->filter = parse_expr(parser);
        parser_expect(parser, ")");
    }
    if (parser_accept(parser, "over")) {
        function->over = parse_over(parser);
    }
    /* Those clauses count as much as the arguments do. */
    node->terms = parser->terms - terms_before + 1;
    if (node->depth <= parser->deepest) {
        node->depth = parser->deepest + 1;
    }
    parser->deepest = outside > node->depth ? outside : node->depth;
    return node;
}
