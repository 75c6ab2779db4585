#include "sql/statement.h"

#include "base/text.h"
#include "sql/edit_syntax.h"
#include "sql/parser.h"
#include "sql/semantic_syntax.h"
#include "sql/variables.h"

static const char statements_hint[] =
    "Weir's objects are connectors, materialized views, streams, tables and types.";

/* Moves the 26 letters that start at `from` to those that start at `to`. */
static const char *change_case(const struct sql_name *name, char from, char to, struct arena *arena)
{
    if (name->quoted) {
        return name->text;
    }
    char *text = arena_text(arena, slice_of(name->text));

    for (char *letter = text; *letter; letter++) {
        if (*letter >= from && *letter < from + 26) {
            *letter = (char)(*letter - from + to);
        }
    }
    return text;
}

const char *sql_name_lower(const struct sql_name *name, struct arena *arena)
{
    return change_case(name, 'A', 'a', arena);
}

const char *sql_name_upper(const struct sql_name *name, struct arena *arena)
{
    return change_case(name, 'a', 'A', arena);
}

static void parse_object_name(struct parser *parser, struct sql_statement *statement,
                              const char *expected)
{
    statement->name.parts[0] = parse_name(parser, expected);
    statement->name.count = 1;
    if (token_is_any(&parser->tokens[0], ". -")) {
        parser_fail_expected(parser,
                             "a single name. One with a dot or a hyphen needs double quotes");
    }
}

static void parse_connector_name(struct parser *parser, struct sql_statement *statement)
{
    parse_object_name(parser, statement, "a connector name, bare or in double quotes");
}

static struct sql_name parse_property_key(struct parser *parser)
{
    if (parser->tokens[0].kind != TOKEN_STRING) {
        struct sql_name key = parse_label(parser, "a property name in single quotes");

        if (parser_at(parser, ".")) {
            parser_fail_expected(parser, "\"=\". A property name with a dot needs single quotes");
        }
        return key;
    }
    struct token token = parser_take(parser);

    return (struct sql_name){.text = token.value, .quoted = true, .position = token.position};
}

static const char *parse_property_value(struct parser *parser)
{
    if (parser->tokens[0].kind == TOKEN_STRING) {
        return parser_take(parser).value;
    }
    if (parser_accept(parser, "true")) {
        return "true";
    }
    if (parser_accept(parser, "false")) {
        return "false";
    }
    const char *sign = parser_accept(parser, "-") ? "-" : "";

    if (parser->tokens[0].kind != TOKEN_NUMBER) {
        parser_fail_expected(parser, "a value: a string in single quotes, a number, true or false");
    }
    struct token number = parser_take(parser);

    return arena_printf(parser->arena, "%s%.*s", sign, SLICE_ARGUMENTS(number.source));
}

void parse_properties(struct parser *parser, struct sql_statement *statement)
{
    struct sql_property *properties = NULL;
    const char **keys = NULL;
    size_t count = 0;

    parser_expect(parser, "with (");
    parser->in_secrets = true;
    do {
        parser_limit(parser, count + 1, SQL_MAX_PROPERTIES, "properties");
        struct sql_name key = parse_property_key(parser);

        keys = arena_extend(parser->arena, keys, count, sizeof *keys);
        keys[count] = sql_name_upper(&key, parser->arena);
        for (size_t i = 0; i < count; i++) {
            if (strcmp(keys[i], keys[count]) == 0) {
                struct sql_position first = properties[i].key.position;

                parser_fail(parser, key.position, ERROR_INVALID, "the property is given twice",
                            arena_printf(parser->arena,
                                         "Remove either this one or that at line %d, column %d.",
                                         first.line, first.column));
            }
        }
        parser_expect(parser, "=");
        properties = arena_extend(parser->arena, properties, count, sizeof *properties);
        properties[count++] = (struct sql_property){key, parse_property_value(parser)};
    } while (parser_accept(parser, ","));
    parser_close_list(parser, ")");
    statement->properties = properties;
    statement->property_count = count;
}

static enum sql_connector_kind parse_connector_kind(struct parser *parser)
{
    if (parser_accept(parser, "source")) {
        return SQL_SOURCE_CONNECTOR;
    }
    return parser_accept(parser, "sink") ? SQL_SINK_CONNECTOR : SQL_ANY_CONNECTOR;
}

bool parse_if_not_exists(struct parser *parser)
{
    if (!parser_accept(parser, "if not")) {
        return false;
    }
    parser_expect(parser, "exists");
    return true;
}

static void parse_create_connector(struct parser *parser, struct sql_statement *statement)
{
    statement->kind = SQL_CREATE_CONNECTOR;
    statement->connector_kind = parse_connector_kind(parser);
    parser_expect(parser, "connector");
    statement->if_not_exists = parse_if_not_exists(parser);
    parse_connector_name(parser, statement);
    parse_properties(parser, statement);
}

struct slice parser_taken_since(const struct parser *parser, const char *start)
{
    bool has_taken = !parser->failed && parser->previous_end > start;

    return (struct slice){start, has_taken ? (size_t)(parser->previous_end - start) : 0};
}

void parser_define(struct parser *parser, struct sql_statement *statement, const char *start)
{
    struct arena *arena = parser->arena;
    struct lexer lexer = {.is_ksql = parser->lexer.is_ksql,
                          .rest = parser_taken_since(parser, start),
                          .arena = arena};
    struct buffer out = {0};

    for (struct token token; (token = lexer_next(&lexer)).kind != TOKEN_END;) {
        struct sql_name word = {arena_text(arena, token.source),
                                .quoted = token.kind != TOKEN_WORD};

        buffer_printf(&out, "%s%s", out.length ? " " : "", sql_name_lower(&word, arena));
    }
    statement->definition = arena_text(arena, buffer_slice(&out));
    buffer_free(&out);
}

static void parse_create_view(struct parser *parser, struct sql_statement *statement)
{
    static const struct refusal refusals[] = {
        {"(", "a list of column names for the view is", "Name each column with AS in the query."},
        {"with (", "storage parameters are", "Leave them out."},
        {"with no data", "WITH NO DATA is", "Leave it out. A view fills in the background."},
    };

    statement->kind = SQL_CREATE_VIEW;
    parser_expect(parser, "materialized view");
    statement->if_not_exists = parse_if_not_exists(parser);
    parse_object_name(parser, statement, "a name for the view");
    parser_refuse_any(parser, refusals, COUNT_OF(refusals));
    parser_expect(parser, "as");
    const char *start = parser->tokens[0].source.data;

    statement->query = parse_query(parser);
    if (parser_accept(parser, "primary")) {
        parser_expect(parser, "key");
        struct sql_names key = parse_key_names(parser);

        statement->primary_key = key.items;
        statement->primary_key_count = key.count;
    }
    parser_define(parser, statement, start);
    if (parser_at(parser, "with")) {
        parser_refuse_any(parser, refusals, COUNT_OF(refusals));
        parser_expect(parser, "with data");
    }
}

static void parse_create_table(struct parser *parser, struct sql_statement *statement)
{
    static const struct refusal refusals[] = {
        {"as", "CREATE TABLE AS in this format is", "Write CREATE MATERIALIZED VIEW."},
        {"with", "a table with no list of columns is", "Name its columns, and their types."},
    };

    statement->kind = SQL_CREATE_TABLE;
    statement->if_not_exists = parse_if_not_exists(parser);
    parse_object_name(parser, statement, "a name for the table");
    parser_refuse_any(parser, refusals, COUNT_OF(refusals));

    const char *start = parser->tokens[0].source.data;

    parse_table_elements(parser, statement);
    if (parser_at(parser, "with")) {
        parse_properties(parser, statement);
    }
    parser_define(parser, statement, start);
}

/* Refuses a statement by its verb and the current word, if that is a known kind of object. */
static void refuse_object(struct parser *parser, const char *verb)
{
    const struct token *token = &parser->tokens[0];

    if (token_is_any(token, "unique function schema database temporary temp "
                            "trigger sequence extension topic query")) {
        struct sql_name word = {.text = arena_text(parser->arena, token->source)};
        const char *object = sql_name_upper(&word, parser->arena);

        parser_refuse(parser, arena_printf(parser->arena, "%s %s is", verb, object),
                      statements_hint);
    }
}

static void parse_create(struct parser *parser, struct sql_statement *statement)
{
    static const struct refusal refusals[] = {
        {"view", "CREATE VIEW is", "Write CREATE MATERIALIZED VIEW."},
    };

    if (parser_accept(parser, "or")) {
        parser_expect(parser, "replace");
        statement->or_replace = true;
    }
    if (parser_accept(parser, "index")) {
        parse_create_index(parser, statement);
        return;
    }
    if (parser_accept(parser, "semantic")) {
        parse_create_semantic(parser, statement);
        return;
    }
    if (parser_accept(parser, "function")) {
        parse_create_function(parser, statement);
        return;
    }
    if (parser_accept(parser, "table") || parser_accept(parser, "source table")) {
        parse_create_table(parser, statement);
        return;
    }
    parser_refuse_any(parser, refusals, COUNT_OF(refusals));
    refuse_object(parser, "CREATE");
    if (statement->or_replace || parser_at(parser, "materialized")) {
        parse_create_view(parser, statement);
    } else if (token_is_any(&parser->tokens[0], "source sink")) {
        parse_create_connector(parser, statement);
    } else {
        parser_fail_expected(
            parser, "MATERIALIZED VIEW, STREAM, TABLE, TYPE, SOURCE CONNECTOR or SINK CONNECTOR");
    }
}

static void parse_drop(struct parser *parser, struct sql_statement *statement)
{
    if (parser_accept(parser, "table")) {
        statement->kind = SQL_DROP_TABLE;
        statement->if_exists = parser_accept(parser, "if exists");
        statement->relation_kind = SQL_TABLE_RELATION;
        statement->name = (struct sql_path){{parse_label(parser, "the name of a table")}, 1};
        statement->deletes_topic = parser_accept(parser, "delete topic");
    } else if (parser_accept(parser, "index")) {
        statement->kind = SQL_DROP_INDEX;
        statement->if_exists = parser_accept(parser, "if exists");
        parse_object_name(parser, statement, "the name of an index");
    } else if (parser_accept(parser, "semantic")) {
        parse_drop_semantic(parser, statement);
    } else if (parser_accept(parser, "function")) {
        parse_drop_function(parser, statement);
    } else if (parser_accept(parser, "connector")) {
        statement->kind = SQL_DROP_CONNECTOR;
        statement->if_exists = parser_accept(parser, "if exists");
        parse_connector_name(parser, statement);
    } else if (parser_accept(parser, "materialized")) {
        parser_expect(parser, "view");
        statement->kind = SQL_DROP_VIEW;
        statement->if_exists = parser_accept(parser, "if exists");
        parse_object_name(parser, statement, "the name of a view");
    } else {
        refuse_object(parser, "DROP");
        parser_fail_expected(parser,
                             "MATERIALIZED VIEW, SEMANTIC VIEW, STREAM, TABLE, TYPE or CONNECTOR");
    }
    parse_drop_behaviour(parser, statement);
}

static void parse_show(struct parser *parser, struct sql_statement *statement)
{
    if (parser_accept(parser, "views") || parser_accept(parser, "materialized views")) {
        statement->kind = SQL_SHOW_VIEWS;
    } else if (parser_accept(parser, "semantic")) {
        parse_show_semantic(parser, statement);
    } else if (parser_accept(parser, "connector plugins")) {
        statement->kind = SQL_SHOW_CONNECTOR_PLUGINS;
    } else if (token_is_any(&parser->tokens[0], "source sink connectors")) {
        statement->kind = SQL_SHOW_CONNECTORS;
        statement->connector_kind = parse_connector_kind(parser);
        parser_expect(parser, "connectors");
    } else {
        refuse_object(parser, "SHOW");
        parser_fail_expected(parser, "CONNECTORS, VIEWS, STREAMS, TABLES, QUERIES, TOPICS, TYPES, "
                                     "FUNCTIONS, PROPERTIES or VARIABLES");
    }
}

/* Takes a word that says what kind of object follows, unless it is itself the object's name. */
static bool accept_object_kind(struct parser *parser, const char *word)
{
    const struct token *next = &parser->tokens[1];

    return next->kind != TOKEN_END && !token_is_any(next, "; .") && parser_accept(parser, word);
}

static void parse_describe(struct parser *parser, struct sql_statement *statement)
{
    if (parser_accept(parser, "semantic view")) {
        parse_describe_semantic(parser, statement);
        return;
    }
    if (accept_object_kind(parser, "connector")) {
        statement->kind = SQL_DESCRIBE_CONNECTOR;
        parse_connector_name(parser, statement);
        return;
    }
    statement->kind = SQL_DESCRIBE;
    statement->is_extended =
        !parser_at(parser, "extended extended") && accept_object_kind(parser, "extended");
    if (parser_accept(parser, "table")) {
        statement->relation_kind = SQL_TABLE_RELATION;
    } else if (parser_accept(parser, "materialized view") || accept_object_kind(parser, "view")) {
        statement->relation_kind = SQL_VIEW_RELATION;
    }
    /* Any word may be a stream's name, though PostgreSQL reserves it. */
    statement->name = (struct sql_path){{parse_label(parser, "the name of what to describe")}, 1};
    while (statement->name.count < COUNT_OF(statement->name.parts) && parser_accept(parser, ".")) {
        statement->name.parts[statement->name.count++] =
            parse_label(parser, "a name after the dot");
    }
    statement->is_extended |= parser_accept(parser, "extended");
}

static void reject_statement(struct parser *parser)
{
    static const char *const verbs[] = {"CREATE",    "DROP",   "SHOW",   "LIST",
                                        "DESCRIBE",  "SELECT", "INSERT", "EXPLAIN",
                                        "TERMINATE", "UPDATE", "DELETE", "VERIFY"};
    const struct token *token = &parser->tokens[0];
    struct sql_name word = {.text = arena_text(parser->arena, token->source)};
    struct suggestion verb = {.wanted = word.text};

    if (token_is_any(token, "with values table")) {
        parser_refuse(parser, "a query of this form is", "Begin it with SELECT.");
    } else if (parser_at(parser, "run script")) {
        parser_refuse(parser, "RUN SCRIPT on the server is", "Run it in the shell, weir sql.");
    } else if (token_is_any(token, "refresh")) {
        parser_refuse(parser, "REFRESH is", "Leave it out. A view always follows its tables.");
    } else if (token_is_any(token, "merge copy begin commit rollback grant "
                                   "revoke analyze vacuum")) {
        parser_refuse(parser,
                      arena_printf(parser->arena, "%s is", sql_name_upper(&word, parser->arena)),
                      statements_hint);
    }
    for (size_t i = 0; i < COUNT_OF(verbs); i++) {
        suggestion_offer(&verb, verbs[i]);
    }
    parser_fail_expected(parser, verb.best ? verb.best
                                           : "a statement, such as CREATE, DROP, SHOW or SELECT");
}

void parser_start(struct parser *parser, struct slice text, struct sql_position position,
                  bool is_ksql)
{
    parser->lexer = (struct lexer){
        .is_ksql = is_ksql, .rest = text, .position = position, .arena = parser->arena};
    parser->previous_end = text.data;
    parser->text_end = text.length ? text.data + text.length : text.data;
    for (size_t i = 0; i < PARSER_LOOKAHEAD; i++) {
        parser->tokens[i] = lexer_next(&parser->lexer);
    }
}

/* From the current token to `end`. */
static struct slice text_ahead(const struct parser *parser, const char *end)
{
    const char *start = parser->tokens[0].source.data;

    return (struct slice){start, (size_t)(end - start)};
}

void parser_switch_dialect(struct parser *parser, bool is_ksql)
{
    if (is_ksql != parser->lexer.is_ksql) {
        parser_start(parser, text_ahead(parser, parser->text_end), parser_position(parser),
                     is_ksql);
    }
}

static const char *expected_end(const struct sql_statement *statement)
{
    if (statement->stream_query) {
        return "a semicolon, or a later clause. Their order is FROM, WINDOW, WHERE, GROUP BY, "
               "PARTITION BY, HAVING, EMIT, LIMIT";
    }
    return statement->query ? "a semicolon, or a later clause. Their order is FROM, WHERE, GROUP "
                              "BY, HAVING, PRIMARY KEY"
                            : "a semicolon";
}

static void parse_explain(struct parser *parser, struct sql_statement *statement)
{
    struct sql_statement *explained = arena_alloc(parser->arena, 1, sizeof *explained);
    const char *start = parser->tokens[0].source.data;

    statement->kind = SQL_EXPLAIN_VIEW;
    statement->explained = explained;
    explained->kind = SQL_CREATE_VIEW;
    if (parser_accept(parser, "create")) {
        parser_accept(parser, "or replace");
        parse_create_view(parser, explained);
    } else if (parser_accept(parser, "materialized view")) {
        parse_object_name(parser, statement, "the name of a view");
        statement->explained = NULL;
    } else {
        explained->query = parse_query(parser);
    }
    explained->text = arena_text(parser->arena, parser_taken_since(parser, start));
}

static void parse_verify(struct parser *parser, struct sql_statement *statement)
{
    statement->kind = SQL_VERIFY;
    parser_expect(parser, "materialized view");
    parse_object_name(parser, statement, "the name of a view");
}

static void parse_own_dialect(struct parser *parser, struct sql_statement *statement)
{
    static const struct {
        const char *verb;
        void (*parse_rest)(struct parser *parser, struct sql_statement *statement);
    } verbs[] = {
        {"create", parse_create},     {"drop", parse_drop},         {"show", parse_show},
        {"list", parse_show},         {"describe", parse_describe}, {"insert", parse_insert_rows},
        {"update", parse_update},     {"delete", parse_delete},     {"truncate", parse_truncate},
        {"alter", parse_alter_table}, {"explain", parse_explain},   {"verify", parse_verify},
    };

    for (size_t i = 0; i < COUNT_OF(verbs); i++) {
        if (parser_accept(parser, verbs[i].verb)) {
            verbs[i].parse_rest(parser, statement);
            return;
        }
    }
    reject_statement(parser);
}

static void parse_in_dialect(struct parser *parser, bool is_ksql, struct sql_statement *statement)
{
    const char *start = parser->tokens[0].source.data;

    parser->terms = 0;
    parser->tables = 0;
    statement->position = parser_position(parser);
    if (parser->tokens[0].kind == TOKEN_WORD) {
        parser_switch_dialect(parser, is_ksql);
    }
    if (is_ksql) {
        parse_stream_statement(parser, statement);
    } else {
        parse_own_dialect(parser, statement);
    }
    statement->text = arena_text(parser->arena, parser_taken_since(parser, start));
    if (parser->tokens[0].kind != TOKEN_END && !parser_at(parser, ";")) {
        parser_fail_expected(parser, expected_end(statement));
    }
    parser->in_secrets = false;
}

static bool comes_later(const struct error *first, const struct error *second)
{
    return first->line != second->line ? first->line > second->line
                                       : first->column > second->column;
}

/* If neither reading parses, the error is that of the one that got further. */
static void parse_in_both_dialects(struct parser *parser, struct sql_statement *statement)
{
    struct sql_statement *twin = arena_alloc(parser->arena, 1, sizeof *twin);
    struct parser own = *parser;
    struct error *err = parser->err;
    struct error errors[2] = {0};

    parser->err = &errors[0];
    own.err = &errors[1];
    parse_in_dialect(parser, true, statement);
    parse_in_dialect(&own, false, twin);
    bool is_own = parser->failed && (!own.failed || comes_later(&errors[1], &errors[0]));

    if (is_own) {
        *parser = own;
        *statement = *twin;
    }
    parser->err = err;
    if (parser->failed) {
        *err = errors[is_own];
    } else if (is_own || own.failed) {
        statement->twin_error =
            memcpy(arena_alloc(parser->arena, 1, sizeof *err), &errors[!is_own], sizeof *err);
    } else if (own.previous_end == parser->previous_end) {
        statement->twin = twin;
    }
}

/* Each statement is stored and read again alone, so the one before must not sway its dialect. */
static void parse_statement(struct parser *parser, struct sql_statement *statement)
{
    if (parser->tokens[0].kind == TOKEN_WORD) {
        parser_switch_dialect(parser, false);
    }
    if (token_is_any(&parser->tokens[0], "insert explain") || parser_at(parser, "alter table")) {
        parse_in_both_dialects(parser, statement);
    } else {
        parse_in_dialect(parser, parser_at_stream_statement(parser), statement);
    }
}

/* A statement that names variables is parsed from a copy, which has their values. */
static void parse_substituted(struct parser *parser, const char *end, struct variables *variables,
                              struct sql_statement *statement)
{
    struct substitution result = {0};
    struct sql_position position = parser_position(parser);

    if (parser->tokens[0].kind == TOKEN_WORD &&
        !variables_substitute(variables, text_ahead(parser, end), position, parser->arena, &result,
                              parser->err)) {
        parser->failed = true;
    } else if (!result.text.data) {
        parse_statement(parser, statement);
    } else {
        parser_start(parser, result.text, position, false);
        parse_statement(parser, statement);
        if (!parser->failed) {
            parser_start(parser, result.rest, result.rest_position, false);
        }
    }
}

bool sql_parse_with(struct slice text, const struct sql_variable *variables, size_t variable_count,
                    struct arena *arena, struct sql_script *out, struct error *err)
{
    struct parser parser = {.arena = arena, .err = err};
    struct variables defined = {0};
    struct sql_statement *statements = NULL;
    size_t count = 0;

    if (!lexer_start(&parser.lexer, text, arena, err)) {
        return false;
    }
    const char *end = text.length ? text.data + text.length : text.data;

    for (size_t i = 0; i < variable_count; i++) {
        variables_set(&defined, variables[i].name, variables[i].value, arena);
    }
    parser_start(&parser, parser.lexer.rest, parser.lexer.position, false);
    while (!parser.failed && parser.tokens[0].kind != TOKEN_END) {
        if (parser_accept(&parser, ";")) {
            continue;
        }
        parser_limit(&parser, count + 1, SQL_MAX_STATEMENTS, "statements");
        statements = arena_extend(arena, statements, count, sizeof *statements);

        struct sql_statement *statement = &statements[count++];

        parse_substituted(&parser, end, &defined, statement);
        if (!parser.failed && (statement->kind == SQL_DEFINE || statement->kind == SQL_UNDEFINE)) {
            variables_set(&defined, statement->name.parts[0].text, statement->value, arena);
        }
    }
    *out = (struct sql_script){statements, count};
    return !parser.failed;
}

bool sql_parse(struct slice text, struct arena *arena, struct sql_script *out, struct error *err)
{
    return sql_parse_with(text, NULL, 0, arena, out, err);
}
