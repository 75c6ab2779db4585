/* Operators, by precedence climbing. */
#include "sql/parser.h"

/* PostgreSQL's, loosest first. */
enum precedence {
    PRECEDENCE_NONE,
    PRECEDENCE_OR,
    PRECEDENCE_AND,
    PRECEDENCE_NOT,
    PRECEDENCE_IS,
    PRECEDENCE_COMPARISON,
    PRECEDENCE_PREDICATE, /* BETWEEN, IN, LIKE */
    PRECEDENCE_OTHER,     /* || and every operator with no place of its own */
    PRECEDENCE_SUM,
    PRECEDENCE_PRODUCT,
    PRECEDENCE_POWER,
    PRECEDENCE_TIME_ZONE,
    PRECEDENCE_COLLATE,
    PRECEDENCE_SIGN,
    PRECEDENCE_POSTFIX, /* :: and subscripts */
};

static const struct sql_expr *parse_above(struct parser *parser, enum precedence floor);

struct sql_expr *parser_node(struct parser *parser, enum sql_expr_kind kind,
                             struct sql_position position)
{
    struct sql_expr *node = arena_alloc(parser->arena, 1, sizeof *node);

    *node = (struct sql_expr){.kind = kind, .position = position, .depth = 1, .terms = 1};
    parser_limit(parser, ++parser->terms, SQL_MAX_TERMS, "terms");
    return node;
}

void parser_add_argument(struct parser *parser, struct sql_expr *node,
                         const struct sql_expr *argument)
{
    struct sql_exprs *list = &node->arguments;

    list->items = arena_extend(parser->arena, list->items, list->count, sizeof *list->items);
    list->items[list->count++] = argument;
    node->terms += argument->terms;
    if (node->depth <= argument->depth) {
        node->depth = argument->depth + 1;
    }
    if (parser->deepest < node->depth) {
        parser->deepest = node->depth;
    }
    /* A chain such as a + b + c is parsed by a loop, but is as deep as it is long. */
    parser_limit(parser, (size_t)node->depth, SQL_MAX_DEPTH, "levels of nesting");
}

void parser_reuse(struct parser *parser, struct sql_expr *node, const struct sql_expr *operand,
                  size_t uses)
{
    if (!parser->failed) {
        node->terms += uses * operand->terms;
        parser->terms += uses * operand->terms;
        parser_limit(parser, parser->terms, SQL_MAX_TERMS, "terms");
    }
}

struct sql_expr *parser_call(struct parser *parser, const char *name, struct sql_position position)
{
    struct sql_expr *node = parser_node(parser, SQL_FUNCTION, position);
    struct sql_function *function = arena_alloc(parser->arena, 1, sizeof *function);

    function->name = (struct sql_path){.parts = {{.text = name, .position = position}}, .count = 1};
    node->function = function;
    return node;
}

void parse_arguments(struct parser *parser, struct sql_expr *node)
{
    do {
        parser_add_argument(parser, node, parse_expr(parser));
    } while (parser_accept(parser, ","));
}

static struct sql_expr *wrap(struct parser *parser, enum sql_expr_kind kind,
                             struct sql_position position, const struct sql_expr *first)
{
    struct sql_expr *node = parser_node(parser, kind, position);

    parser_add_argument(parser, node, first);
    return node;
}

static struct sql_expr *apply(struct parser *parser, const char *name, struct sql_position position,
                              const struct sql_expr *first)
{
    struct sql_expr *node = wrap(parser, SQL_OPERATOR, position, first);

    node->text = name;
    return node;
}

static enum precedence symbol_precedence(const struct token *token)
{
    if (token_is_any(token, "= <> != < <= > >=")) {
        return PRECEDENCE_COMPARISON;
    }
    if (token_is_any(token, "+ -")) {
        return PRECEDENCE_SUM;
    }
    if (token_is_any(token, "* / %")) {
        return PRECEDENCE_PRODUCT;
    }
    return token_is_any(token, "^") ? PRECEDENCE_POWER : PRECEDENCE_OTHER;
}

/* Of the infix or postfix operator at the current token. */
static enum precedence current_precedence(const struct parser *parser)
{
    const struct token *token = &parser->tokens[0];
    const struct token *verb = parser_at(parser, "not") ? &parser->tokens[1] : token;

    if (token->kind == TOKEN_OPERATOR) {
        return symbol_precedence(token);
    }
    if (token_is_any(token, ":: [")) {
        return PRECEDENCE_POSTFIX;
    }
    if (token_is_any(verb, "between in like ilike overlaps") || parser_at(parser, "similar to") ||
        parser_at(parser, "not similar")) {
        return PRECEDENCE_PREDICATE;
    }
    if (token_is_any(token, "is isnull notnull")) {
        return PRECEDENCE_IS;
    }
    if (token_is_any(token, "and or")) {
        return parser_at(parser, "and") ? PRECEDENCE_AND : PRECEDENCE_OR;
    }
    if (parser_at(parser, "at time")) {
        return PRECEDENCE_TIME_ZONE;
    }
    if (parser_at(parser, "operator (")) {
        return PRECEDENCE_OTHER;
    }
    return parser_at(parser, "collate") ? PRECEDENCE_COLLATE : PRECEDENCE_NONE;
}

/* For operators that do not associate: a < b < c is an error. */
static void forbid_chain(struct parser *parser, enum precedence precedence)
{
    if (current_precedence(parser) == precedence) {
        parser_fail_expected(parser, "AND, OR or parentheses, since comparisons do not chain");
    }
}

static const struct sql_expr *parse_logical(struct parser *parser, const struct sql_expr *left,
                                            enum precedence precedence)
{
    bool is_and = precedence == PRECEDENCE_AND;
    struct sql_expr *node = wrap(parser, is_and ? SQL_AND : SQL_OR, parser_position(parser), left);

    while (parser_accept(parser, is_and ? "and" : "or")) {
        parser_add_argument(parser, node, parse_above(parser, precedence));
    }
    return node;
}

static const struct sql_expr *parse_is(struct parser *parser, const struct sql_expr *left)
{
    static const char *const tests[] = {
        "is null",  "is not null",  "is true",    "is not true",
        "is false", "is not false", "is unknown", "is not unknown",
    };
    static const char *const comparisons[] = {"is distinct from", "is not distinct from"};
    struct sql_position position = parser_position(parser);

    if (parser_accept(parser, "isnull")) {
        return apply(parser, "is null", position, left);
    }
    if (parser_accept(parser, "notnull")) {
        return apply(parser, "is not null", position, left);
    }
    for (size_t i = 0; i < COUNT_OF(tests); i++) {
        if (parser_accept(parser, tests[i])) {
            return apply(parser, tests[i], position, left);
        }
    }
    for (size_t i = 0; i < COUNT_OF(comparisons); i++) {
        if (parser_accept(parser, comparisons[i])) {
            struct sql_expr *node = apply(parser, comparisons[i], position, left);

            parser_add_argument(parser, node, parse_above(parser, PRECEDENCE_IS));
            forbid_chain(parser, PRECEDENCE_IS);
            return node;
        }
    }
    parser_take(parser);
    parser_accept(parser, "not");
    parser_fail_expected(parser, "NULL, TRUE, FALSE, UNKNOWN or DISTINCT FROM");
    return left;
}

/* `list` is from parse_list_or_query. NULL unless it is a query, in any number of parentheses. */
static const struct sql_expr *as_query_rows(struct sql_expr *list)
{
    if (list->kind != SQL_SUBQUERY) {
        return NULL;
    }
    list->kind = SQL_QUERY_ROWS;
    return list;
}

/* What follows the operator `name`: its right operand, or ANY or ALL of an array or a query. */
static struct sql_expr *parse_right_side(struct parser *parser, const char *name,
                                         struct sql_position position, const struct sql_expr *left,
                                         enum precedence precedence)
{
    struct sql_expr *node = apply(parser, name, position, left);

    if (token_is_any(&parser->tokens[0], "any some all")) {
        node->kind = parser_at(parser, "all") ? SQL_ALL : SQL_ANY;
        parser_take(parser);
        struct sql_expr *list = parse_list_or_query(parser);
        const struct sql_expr *rows = as_query_rows(list);

        if (!rows && list->arguments.count != 1) {
            parser_fail(parser, list->position, ERROR_INVALID, "ANY and ALL take one array",
                        "Write ARRAY[1, 2] inside the parentheses.");
        }
        parser_add_argument(parser, node, rows || parser->failed ? list : list->arguments.items[0]);
        parser_reuse(parser, node, left, left->kind == SQL_ROW);
        return node;
    }
    parser_add_argument(parser, node, parse_above(parser, precedence));
    if (left->kind == SQL_ROW) {
        parser_reuse(parser, node, node, 1); /* Fields are compared for equality and for order. */
    }
    if (precedence == PRECEDENCE_COMPARISON || precedence == PRECEDENCE_PREDICATE) {
        forbid_chain(parser, precedence);
    }
    return node;
}

/* `a NOT LIKE ANY (b)` is `NOT (a LIKE ALL (b))`. */
static const struct sql_expr *negate_match(struct parser *parser, struct sql_expr *match)
{
    if (match->kind != SQL_OPERATOR) {
        match->kind = match->kind == SQL_ANY ? SQL_ALL : SQL_ANY;
    }
    return apply(parser, "not", match->position, match);
}

/* An operator's token, also inside OPERATOR(pg_catalog.+). */
static struct token take_operator(struct parser *parser)
{
    if (!parser_accept(parser, "operator (")) {
        return parser_take(parser);
    }
    parser_accept(parser, "pg_catalog .");
    if (parser->tokens[0].kind != TOKEN_OPERATOR) {
        parser_fail_expected(parser, "a built-in operator");
    }
    struct token token = parser_take(parser);

    parser_expect(parser, ")");
    return token;
}

static const struct sql_expr *parse_symbol(struct parser *parser, const struct sql_expr *left,
                                           enum precedence precedence)
{
    struct token token = take_operator(parser);
    const char *name = token_is_any(&token, "!=") ? "<>" : arena_text(parser->arena, token.source);

    /* PostgreSQL prints LIKE in these spellings when it shows a view's definition. */
    if (token_is_any(&token, "~~ !~~ ~~* !~~*")) {
        struct sql_expr *like = parse_right_side(parser, strchr(name, '*') ? "ilike" : "like",
                                                 token.position, left, precedence);

        return name[0] == '!' ? negate_match(parser, like) : like;
    }
    return parse_right_side(parser, name, token.position, left, precedence);
}

static const struct sql_expr *parse_between(struct parser *parser, const struct sql_expr *left,
                                            struct sql_position position)
{
    struct sql_expr *node = wrap(parser, SQL_BETWEEN, position, left);

    node->symmetric = !parser_accept(parser, "asymmetric") && parser_accept(parser, "symmetric");
    parser_add_argument(parser, node, parse_above(parser, PRECEDENCE_IS));
    parser_expect(parser, "and");
    parser_add_argument(parser, node, parse_operand(parser));
    forbid_chain(parser, PRECEDENCE_PREDICATE);
    parser_reuse(parser, node, left, 1);
    if (node->symmetric) {
        parser_reuse(parser, node, node, 1);
    }
    return node;
}

static const struct sql_expr *parse_in(struct parser *parser, const struct sql_expr *left,
                                       struct sql_position position)
{
    struct sql_expr *node = apply(parser, "in", position, left);
    struct sql_expr *list = parse_list_or_query(parser);

    if (as_query_rows(list)) {
        node->kind = SQL_ANY;
        node->text = "=";
        parser_add_argument(parser, node, list);
        return node;
    }
    for (size_t i = 0; i < list->arguments.count; i++) {
        parser_add_argument(parser, node, list->arguments.items[i]);
    }
    if (left->kind == SQL_ROW) {
        parser_reuse(parser, node, left, list->arguments.count);
    }
    return node;
}

static const struct sql_expr *parse_overlaps(struct parser *parser, const struct sql_expr *left,
                                             struct sql_position position)
{
    struct sql_expr *node = parser_call(parser, "overlaps", position);
    const struct sql_expr *periods[] = {left, parse_primary(parser)};

    for (size_t i = 0; i < COUNT_OF(periods); i++) {
        if (periods[i]->kind != SQL_ROW || periods[i]->arguments.count != 2) {
            parser_fail(parser, position, ERROR_INVALID, "OVERLAPS compares two periods",
                        "Write (start, end) on each side of it.");
            break;
        }
        parser_add_argument(parser, node, periods[i]->arguments.items[0]);
        parser_add_argument(parser, node, periods[i]->arguments.items[1]);
    }
    return node;
}

static struct sql_expr *parse_match(struct parser *parser, const struct sql_expr *left,
                                    struct sql_position position)
{
    const char *name = parser_at(parser, "like")    ? "like"
                       : parser_at(parser, "ilike") ? "ilike"
                                                    : "similar to";

    parser_expect(parser, name);
    struct sql_expr *node = parse_right_side(parser, name, position, left, PRECEDENCE_PREDICATE);

    if (node->kind == SQL_OPERATOR && parser_accept(parser, "escape")) {
        parser_add_argument(parser, node, parse_operand(parser));
    }
    return node;
}

static const struct sql_expr *parse_predicate(struct parser *parser, const struct sql_expr *left)
{
    struct sql_position position = parser_position(parser);

    if (parser_accept(parser, "not")) {
        return token_is_any(&parser->tokens[0], "between in")
                   ? apply(parser, "not", position, parse_predicate(parser, left))
                   : negate_match(parser, parse_match(parser, left, parser_position(parser)));
    }
    if (parser_accept(parser, "between")) {
        return parse_between(parser, left, position);
    }
    if (parser_accept(parser, "in")) {
        return parse_in(parser, left, position);
    }
    return parser_accept(parser, "overlaps") ? parse_overlaps(parser, left, position)
                                             : parse_match(parser, left, position);
}

static const struct sql_expr *parse_time_zone(struct parser *parser, const struct sql_expr *left)
{
    struct sql_expr *node = parser_call(parser, "timezone", parser_position(parser));

    parser_expect(parser, "at time zone");
    parser_add_argument(parser, node, parse_above(parser, PRECEDENCE_TIME_ZONE));
    parser_add_argument(parser, node, left);
    return node;
}

static const struct sql_expr *parse_collate(struct parser *parser, const struct sql_expr *left)
{
    struct sql_expr *node = wrap(parser, SQL_COLLATE, parser_take(parser).position, left);
    struct sql_path *collation = arena_alloc(parser->arena, 1, sizeof *collation);

    *collation = parse_path(parser, "a collation name");
    node->collation = collation;
    return node;
}

/* The bound of a slice, or `extreme` if `next` shows that it was left out. */
static const struct sql_expr *parse_bound(struct parser *parser, const char *next,
                                          const char *extreme)
{
    if (!parser_at(parser, next)) {
        return parse_expr(parser);
    }
    struct sql_expr *node = parser_node(parser, SQL_NUMBER, parser_position(parser));

    node->text = extreme;
    return node;
}

static const struct sql_expr *parse_postfix(struct parser *parser, const struct sql_expr *left)
{
    bool is_cast = parser_at(parser, "::");
    struct sql_expr *node =
        wrap(parser, is_cast ? SQL_CAST : SQL_SUBSCRIPT, parser_take(parser).position, left);

    if (is_cast) {
        node->type = parse_type(parser);
        return node;
    }
    parser_add_argument(parser, node, parse_bound(parser, ":", "-2147483648"));
    if (parser_accept(parser, ":")) {
        node->kind = SQL_SLICE;
        parser_add_argument(parser, node, parse_bound(parser, "]", "2147483647"));
    }
    parser_expect(parser, "]");
    return node;
}

/* The sign joins the number, so that -2147483648 is an integer. */
static const struct sql_expr *negate_number(struct parser *parser, const struct sql_expr *number,
                                            struct sql_position position)
{
    struct sql_expr *node = parser_node(parser, SQL_NUMBER, position);

    node->text = number->text[0] == '-' ? number->text + 1
                                        : arena_printf(parser->arena, "-%s", number->text);
    return node;
}

static const struct sql_expr *parse_prefixed(struct parser *parser)
{
    struct token token = parser->tokens[0];

    if (parser_accept(parser, "not")) {
        return apply(parser, "not", token.position, parse_above(parser, PRECEDENCE_NOT));
    }
    bool is_sign = token_is_any(&token, "+ -");

    if (!is_sign && !token_is_any(&token, "~ @ |/ ||/ !! @@ #")) {
        return parse_primary(parser);
    }
    parser_take(parser);
    const struct sql_expr *operand =
        parse_above(parser, is_sign ? PRECEDENCE_SIGN : PRECEDENCE_OTHER);

    if (operand->kind == SQL_NUMBER && token_is_any(&token, "-")) {
        return negate_number(parser, operand, token.position);
    }
    return apply(parser, arena_text(parser->arena, token.source), token.position, operand);
}

static const struct sql_expr *parse_infix(struct parser *parser, const struct sql_expr *left,
                                          enum precedence precedence)
{
    switch (precedence) {
    case PRECEDENCE_OR:
    case PRECEDENCE_AND:
        return parse_logical(parser, left, precedence);
    case PRECEDENCE_IS:
        return parse_is(parser, left);
    case PRECEDENCE_PREDICATE:
        return parse_predicate(parser, left);
    case PRECEDENCE_TIME_ZONE:
        return parse_time_zone(parser, left);
    case PRECEDENCE_COLLATE:
        return parse_collate(parser, left);
    case PRECEDENCE_POSTFIX:
        return parse_postfix(parser, left);
    default:
        return parse_symbol(parser, left, precedence);
    }
}

/* An expression whose operators all bind more tightly than `floor`. */
static const struct sql_expr *parse_above(struct parser *parser, enum precedence floor)
{
    if (!parser_descend(parser)) {
        return parser_node(parser, SQL_NULL, parser_position(parser));
    }
    const struct sql_expr *left = parse_prefixed(parser);

    for (enum precedence next; (next = current_precedence(parser)) > floor;) {
        left = parse_infix(parser, left, next);
    }
    parser_ascend(parser);
    return left;
}

const struct sql_expr *parser_set_source(const struct parser *parser, const struct sql_expr *node,
                                         const char *start)
{
    if (!parser->failed) {
        ((struct sql_expr *)node)->source = parser_taken_since(parser, start);
    }
    return node;
}

const struct sql_expr *parse_expr(struct parser *parser)
{
    const char *start = parser->tokens[0].source.data;

    return parser->lexer.is_ksql
               ? parse_ksql_expr(parser)
               : parser_set_source(parser, parse_above(parser, PRECEDENCE_NONE), start);
}

const struct sql_expr *parse_operand(struct parser *parser)
{
    return parser->lexer.is_ksql ? parse_ksql_operand(parser)
                                 : parse_above(parser, PRECEDENCE_PREDICATE);
}
