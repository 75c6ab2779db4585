#include "sql/statement.h"

#include "base/text.h"
#include "sql/parser.h"

static const char statements_hint[] =
    "Weir takes CREATE, DROP, SHOW and DESCRIBE, for connectors, tables and materialized views.";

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

static void parse_properties(struct parser *parser, struct sql_statement *statement)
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

static bool parse_if_not_exists(struct parser *parser)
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

static const char *normalise(struct slice text, struct arena *arena)
{
    struct lexer lexer = {.rest = text, .arena = arena};
    struct buffer out = {0};

    for (struct token token; (token = lexer_next(&lexer)).kind != TOKEN_END;) {
        struct sql_name word = {arena_text(arena, token.source),
                                .quoted = token.kind != TOKEN_WORD};

        buffer_printf(&out, "%s%s", out.length ? " " : "", sql_name_lower(&word, arena));
    }
    const char *result = arena_text(arena, buffer_slice(&out));

    buffer_free(&out);
    return result;
}

static struct slice taken_since(const struct parser *parser, const char *start)
{
    return (struct slice){start, parser->failed ? 0 : (size_t)(parser->previous_end - start)};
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
        struct sql_names key = parse_column_names(parser);

        statement->primary_key = key.items;
        statement->primary_key_count = key.count;
    }
    statement->definition = normalise(taken_since(parser, start), parser->arena);
    if (parser_at(parser, "with")) {
        parser_refuse_any(parser, refusals, COUNT_OF(refusals));
        parser_expect(parser, "with data");
    }
}

static void parse_create_table(struct parser *parser, struct sql_statement *statement)
{
    static const struct refusal refusals[] = {
        {"as", "CREATE TABLE AS is", "Write CREATE MATERIALIZED VIEW."},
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
    statement->definition = normalise(taken_since(parser, start), parser->arena);
}

/* Refuses a statement by its verb and the current word, if that is a known kind of object. */
static void refuse_object(struct parser *parser, const char *verb)
{
    const struct token *token = &parser->tokens[0];

    if (token_is_any(token, "stream streams table index unique function functions type types "
                            "semantic schema database temporary temp trigger sequence extension "
                            "topics queries query properties variables")) {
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
        {"source stream", "CREATE SOURCE STREAM is", statements_hint},
    };

    if (parser_accept(parser, "or")) {
        parser_expect(parser, "replace");
        statement->or_replace = true;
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
        parser_fail_expected(parser,
                             "MATERIALIZED VIEW, TABLE, SOURCE CONNECTOR or SINK CONNECTOR");
    }
}

static void parse_drop(struct parser *parser, struct sql_statement *statement)
{
    if (parser_accept(parser, "table")) {
        statement->kind = SQL_DROP_TABLE;
        statement->if_exists = parser_accept(parser, "if exists");
        parse_object_name(parser, statement, "the name of a table");
        statement->deletes_topic = parser_accept(parser, "delete topic");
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
        parser_fail_expected(parser, "MATERIALIZED VIEW, TABLE or CONNECTOR");
    }
    if (parser_at(parser, "cascade")) {
        parser_refuse(parser, "CASCADE is", "Drop each object by itself, views first.");
    }
}

static void parse_show(struct parser *parser, struct sql_statement *statement)
{
    if (parser_accept(parser, "tables")) {
        statement->kind = SQL_SHOW_TABLES;
    } else if (parser_accept(parser, "views") || parser_accept(parser, "materialized views")) {
        statement->kind = SQL_SHOW_VIEWS;
    } else if (parser_accept(parser, "connector plugins")) {
        statement->kind = SQL_SHOW_CONNECTOR_PLUGINS;
    } else if (token_is_any(&parser->tokens[0], "source sink connectors")) {
        statement->kind = SQL_SHOW_CONNECTORS;
        statement->connector_kind = parse_connector_kind(parser);
        parser_expect(parser, "connectors");
    } else {
        refuse_object(parser, "SHOW");
        parser_fail_expected(parser, "CONNECTORS, TABLES or VIEWS");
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
    if (accept_object_kind(parser, "connector")) {
        statement->kind = SQL_DESCRIBE_CONNECTOR;
        parse_connector_name(parser, statement);
        return;
    }
    statement->kind = SQL_DESCRIBE;
    if (parser_accept(parser, "table")) {
        statement->relation_kind = SQL_TABLE_RELATION;
    } else if (parser_accept(parser, "materialized view") || accept_object_kind(parser, "view")) {
        statement->relation_kind = SQL_VIEW_RELATION;
    }
    statement->name = parse_path(parser, "the name of a table or view");
    parser_accept(parser, "extended");
}

static void reject_statement(struct parser *parser)
{
    static const char *const verbs[] = {"CREATE", "DROP", "SHOW", "LIST", "DESCRIBE"};
    const struct token *token = &parser->tokens[0];
    struct sql_name word = {.text = arena_text(parser->arena, token->source)};
    struct suggestion verb = {.wanted = word.text};

    if (token_is_any(token, "select with values table")) {
        parser_refuse(parser, "a query by itself is",
                      "Put CREATE MATERIALIZED VIEW name AS before it, and read /v1/views/name.");
    } else if (token_is_any(token, "refresh")) {
        parser_refuse(parser, "REFRESH is", "Leave it out. A view always follows its tables.");
    } else if (token_is_any(token, "insert update delete merge truncate copy alter explain set "
                                   "unset define undefine print pause resume terminate run assert "
                                   "begin commit rollback grant revoke analyze vacuum")) {
        parser_refuse(parser,
                      arena_printf(parser->arena, "%s is", sql_name_upper(&word, parser->arena)),
                      statements_hint);
    }
    for (size_t i = 0; i < COUNT_OF(verbs); i++) {
        suggestion_offer(&verb, verbs[i]);
    }
    parser_fail_expected(parser, verb.best ? verb.best : "CREATE, DROP, SHOW or DESCRIBE");
}

static void parse_statement(struct parser *parser, struct sql_statement *statement)
{
    const char *start = parser->tokens[0].source.data;

    parser->terms = 0;
    parser->tables = 0;
    statement->position = parser_position(parser);
    if (parser_accept(parser, "create")) {
        parse_create(parser, statement);
    } else if (parser_accept(parser, "drop")) {
        parse_drop(parser, statement);
    } else if (parser_accept(parser, "show") || parser_accept(parser, "list")) {
        parse_show(parser, statement);
    } else if (parser_accept(parser, "describe")) {
        parse_describe(parser, statement);
    } else {
        reject_statement(parser);
    }
    statement->text = arena_text(parser->arena, taken_since(parser, start));
    if (parser->tokens[0].kind != TOKEN_END && !parser_at(parser, ";")) {
        parser_fail_expected(parser, statement->query
                                         ? "a semicolon, or a later clause. Their order is FROM, "
                                           "WHERE, GROUP BY, HAVING, PRIMARY KEY"
                                         : "a semicolon");
    }
    parser->in_secrets = false;
}

bool sql_parse(struct slice text, struct arena *arena, struct sql_script *out, struct error *err)
{
    struct parser parser = {.arena = arena, .err = err};
    struct sql_statement *statements = NULL;
    size_t count = 0;

    if (!lexer_start(&parser.lexer, text, arena, err)) {
        return false;
    }
    parser.previous_end = parser.lexer.rest.data;
    for (size_t i = 0; i < PARSER_LOOKAHEAD; i++) {
        parser.tokens[i] = lexer_next(&parser.lexer);
    }
    while (parser.tokens[0].kind != TOKEN_END) {
        if (!parser_accept(&parser, ";")) {
            parser_limit(&parser, count + 1, SQL_MAX_STATEMENTS, "statements");
            statements = arena_extend(arena, statements, count, sizeof *statements);
            parse_statement(&parser, &statements[count++]);
        }
    }
    *out = (struct sql_script){statements, count};
    return !parser.failed;
}
