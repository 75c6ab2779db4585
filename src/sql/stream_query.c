/* SELECT and its clauses, in ksqlDB's dialect. */
#include "base/text.h"
#include "sql/parser.h"
#include "sql/stream_syntax.h"

/* A thousand years, so that sums of times and durations cannot overflow. */
static const int64_t longest_duration_ms = INT64_C(1000) * 366 * 86400000;

static const char view_hint[] = "A materialized view takes more of SQL.";

int64_t parse_count(struct parser *parser, const char *expected)
{
    int64_t count = 0;

    if (parser->tokens[0].kind != TOKEN_NUMBER ||
        !text_to_integer(parser->tokens[0].source, &count) || count < 0) {
        parser_fail_expected(parser, expected);
        return 0;
    }
    parser_take(parser);
    return count;
}

int64_t parse_duration(struct parser *parser)
{
    static const struct {
        const char *words;
        int64_t ms;
    } units[] = {
        {"millisecond milliseconds", 1}, {"second seconds", 1000}, {"minute minutes", 60000},
        {"hour hours", 3600000},         {"day days", 86400000},
    };
    struct sql_position position = parser_position(parser);
    int64_t count = parse_count(parser, "a whole number and a unit, such as 5 MINUTES");

    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (!token_is_any(&parser->tokens[0], units[i].words)) {
            continue;
        }
        if (count > longest_duration_ms / units[i].ms) {
            parser_fail(parser, position, ERROR_INVALID, "the duration is too long",
                        "The limit is 1,000 years.");
            return 0;
        }
        parser_take(parser);
        return count * units[i].ms;
    }
    parser_fail_expected(parser, "DAYS, HOURS, MINUTES, SECONDS or MILLISECONDS");
    return 0;
}

static bool at_alias(const struct parser *parser)
{
    return token_is_name(&parser->tokens[0]) && !parser_at(parser, "emit changes") &&
           !parser_at(parser, "emit final") && !parser_at(parser, "partition by");
}

static struct sql_name parse_alias(struct parser *parser)
{
    return parser_accept(parser, "as") || at_alias(parser) ? parse_name(parser, "an alias")
                                                           : (struct sql_name){0};
}

static void parse_items(struct parser *parser, struct sql_stream_query *query)
{
    if (parser_at(parser, "distinct")) {
        parser_refuse(parser, "DISTINCT is", "Use GROUP BY.");
    }
    do {
        struct sql_item item = {.position = parser_position(parser)};

        parser_limit(parser, query->item_count + 1, SQL_MAX_COLUMNS, "columns");
        if (parser_accept(parser, "*")) {
            struct sql_expr *star = parser_node(parser, SQL_STAR, item.position);

            star->column = arena_alloc(parser->arena, 1, sizeof *star->column);
            item.expr = star;
        } else {
            item.expr = parse_expr(parser);
        }
        if (item.expr->kind != SQL_STAR &&
            (item.expr->kind != SQL_FIELD || item.expr->field->text)) {
            item.alias = parse_alias(parser);
        }
        query->items = arena_extend(parser->arena, query->items, query->item_count, sizeof item);
        query->items[query->item_count++] = item;
    } while (parser_accept(parser, ","));
}

static struct sql_stream_input *parse_input(struct parser *parser, struct sql_stream_query *query)
{
    query->inputs =
        arena_extend(parser->arena, query->inputs, query->input_count, sizeof *query->inputs);

    struct sql_stream_input *input = &query->inputs[query->input_count++];

    parser_limit(parser, query->input_count, SQL_MAX_TABLES, "streams and tables");
    if (parser_at(parser, "( select")) {
        parser_refuse(parser, "subqueries are", "Make it a stream or table of its own.");
    }
    input->name = parse_path(parser, "the name of a stream or table");
    input->alias = parse_alias(parser);
    return input;
}

static bool accept_join(struct parser *parser, enum sql_stream_join_kind *kind)
{
    if (parser_accept(parser, "left")) {
        *kind = SQL_STREAM_LEFT;
    } else if (parser_accept(parser, "right")) {
        *kind = SQL_STREAM_RIGHT;
    } else if (parser_accept(parser, "full")) {
        *kind = SQL_STREAM_OUTER;
    } else {
        *kind = SQL_STREAM_INNER;
        return parser_accept(parser, "inner join") || parser_accept(parser, "join");
    }
    parser_accept(parser, "outer");
    parser_expect(parser, "join");
    return true;
}

static void parse_within(struct parser *parser, struct sql_stream_input *input)
{
    input->has_within = true;
    if (parser_accept(parser, "(")) {
        input->before_ms = parse_duration(parser);
        parser_expect(parser, ",");
        input->after_ms = parse_duration(parser);
        parser_expect(parser, ")");
    } else {
        input->before_ms = parse_duration(parser);
        input->after_ms = input->before_ms;
    }
    if (parser_accept(parser, "grace period")) {
        input->grace_ms = parse_duration(parser);
    }
}

static void parse_from(struct parser *parser, struct sql_stream_query *query)
{
    enum sql_stream_join_kind kind;

    if (!parser_accept(parser, "from")) {
        parser_fail_expected(parser, "a comma or FROM");
    }
    parse_input(parser, query);
    while (accept_join(parser, &kind)) {
        struct sql_stream_input *input = parse_input(parser, query);

        input->join = kind;
        input->grace_ms = SQL_NO_DURATION;
        if (parser_accept(parser, "within")) {
            parse_within(parser, input);
        }
        parser_expect(parser, "on");
        input->condition = parse_expr(parser);
    }
}

static void parse_window(struct parser *parser, struct sql_window *window)
{
    window->position = parser_position(parser);
    if (!token_is_any(&parser->tokens[1], "(")) {
        parse_name(parser, "TUMBLING, HOPPING or SESSION");
    }
    if (parser_accept(parser, "tumbling")) {
        window->kind = SQL_TUMBLING;
    } else if (parser_accept(parser, "hopping")) {
        window->kind = SQL_HOPPING;
    } else if (parser_accept(parser, "session")) {
        window->kind = SQL_SESSION;
    } else {
        parser_fail_expected(parser, "TUMBLING, HOPPING or SESSION");
    }
    parser_expect(parser, window->kind == SQL_SESSION ? "(" : "( size");
    window->size_ms = parse_duration(parser);
    window->advance_ms = window->size_ms;
    if (window->kind == SQL_HOPPING) {
        parser_expect(parser, ", advance by");
        window->advance_ms = parse_duration(parser);
    }
    window->retention_ms =
        parser_accept(parser, ", retention") ? parse_duration(parser) : SQL_NO_DURATION;
    window->grace_ms =
        parser_accept(parser, ", grace period") ? parse_duration(parser) : SQL_NO_DURATION;
    parser_expect(parser, ")");
}

/* Whether a parenthesis opens here that holds a list, and not the start of one expression. */
static bool at_enclosed_list(const struct parser *parser)
{
    struct parser ahead = *parser;
    int depth = 0;

    do {
        struct token token = parser_take(&ahead);

        if (token.kind == TOKEN_END) {
            return false;
        }
        if (depth == 1 && token_is_any(&token, ",")) {
            return true;
        }
        depth += token_is_any(&token, "( [") - token_is_any(&token, ") ]");
    } while (depth > 0);
    return false;
}

static struct sql_exprs parse_keys(struct parser *parser)
{
    struct sql_exprs keys = {0};
    bool is_enclosed =
        parser_at(parser, "(") && at_enclosed_list(parser) && parser_accept(parser, "(");

    do {
        parser_limit(parser, keys.count + 1, SQL_MAX_COLUMNS, "keys");
        keys.items = arena_extend(parser->arena, keys.items, keys.count, sizeof *keys.items);
        keys.items[keys.count++] = parse_operand(parser);
    } while (parser_accept(parser, ","));
    if (is_enclosed) {
        parser_close_list(parser, ")");
    }
    return keys;
}

static enum sql_emit parse_emit(struct parser *parser)
{
    if (!parser_accept(parser, "emit")) {
        return SQL_NO_EMIT;
    }
    if (parser_accept(parser, "final")) {
        return SQL_EMIT_FINAL;
    }
    if (!parser_accept(parser, "changes")) {
        parser_fail_expected(parser, "CHANGES or FINAL");
    }
    return SQL_EMIT_CHANGES;
}

const struct sql_stream_query *parse_stream_query(struct parser *parser)
{
    static const struct refusal refusals[] = {
        {"order by", "ORDER BY is", "A table's rows come in the order of its key."},
        {"by", "ORDER BY is", "A table's rows come in the order of its key."},
        {"union", "UNION is", "Use INSERT INTO to merge streams."},
        {",", "a list of inputs with commas is", view_hint},
    };
    struct sql_stream_query *query = arena_alloc(parser->arena, 1, sizeof *query);

    query->position = parser_position(parser);
    parser_expect(parser, "select");
    parse_items(parser, query);
    parse_from(parser, query);
    if (parser_accept(parser, "window")) {
        parse_window(parser, &query->window);
    }
    query->where = parser_accept(parser, "where") ? parse_expr(parser) : NULL;
    if (parser_accept(parser, "group by")) {
        query->group_by = parse_keys(parser);
    }
    if (parser_accept(parser, "partition by")) {
        query->partition_by = parse_keys(parser);
    }
    query->having = parser_accept(parser, "having") ? parse_expr(parser) : NULL;
    query->emit = parse_emit(parser);
    query->limit =
        parser_accept(parser, "limit") ? parse_count(parser, "a limit that is not negative") : -1;
    if (parser->tokens[0].kind != TOKEN_END && !parser_at(parser, ";")) {
        parser_refuse_any(parser, refusals, COUNT_OF(refusals));
    }
    return query;
}

static struct parser parser_of(const char *text, struct arena *arena, struct error *err)
{
    struct parser parser = {.arena = arena, .err = err};

    parser_start(&parser, slice_of(text), (struct sql_position){0}, true);
    return parser;
}

static bool finish(struct parser *parser)
{
    if (parser->tokens[0].kind != TOKEN_END) {
        parser_fail_expected(parser, "nothing more");
    }
    return !parser->failed;
}

bool sql_parse_duration(const char *text, struct arena *arena, int64_t *out_ms, struct error *err)
{
    struct parser parser = parser_of(text, arena, err);

    *out_ms = parse_duration(&parser);
    return finish(&parser);
}

const char *sql_parse_identifier(const char *text, struct arena *arena, struct error *err)
{
    struct parser parser = parser_of(text, arena, err);
    struct sql_name name = parse_label(&parser, "a name");

    return finish(&parser) ? sql_name_upper(&name, arena) : NULL;
}
