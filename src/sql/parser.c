#include "sql/parser.h"

#include <ctype.h>
#include <strings.h>

#include "base/text.h"

enum {
    LONGEST_QUOTED_TOKEN = 64,
    LONGEST_SYMBOL = 31,
};

/* Words that name nothing unless they are quoted, or follow AS or a dot. */
static const char reserved_words[] =
    "all analyse analyze and any array as asc asymmetric both case cast check collate column "
    "constraint create current_catalog current_date current_role current_time current_timestamp "
    "current_user default deferrable desc distinct do else end except false fetch for foreign "
    "from grant group having in initially intersect into lateral leading limit localtime "
    "localtimestamp not null offset on only or order placing primary references returning select "
    "session_user some symmetric table then to trailing true union unique using variadic "
    "when where window with";

/* The same, except that they may name a function. */
static const char function_words[] =
    "authorization binary collation concurrently cross current_schema freeze full ilike inner is "
    "isnull join left like natural notnull outer overlaps right similar tablesample verbose";

/* Takes the first of the symbols off `*symbols`. */
static struct slice next_symbol(const char **symbols)
{
    struct slice symbol = {*symbols, strcspn(*symbols, " ")};

    *symbols += symbol.length + (symbol.data[symbol.length] == ' ');
    return symbol;
}

/* A string or quoted name never matches, since its source has the quotes. */
static bool token_is(const struct token *token, struct slice symbol)
{
    return token->kind != TOKEN_INVALID && token->source.length == symbol.length &&
           strncasecmp(token->source.data, symbol.data, symbol.length) == 0;
}

/* Each pull query comes through here many times, so the library searches the list in one go. */
bool token_is_any(const struct token *token, const char *choices)
{
    size_t length = token->source.length;
    char word[LONGEST_SYMBOL + 1];

    if (token->kind == TOKEN_INVALID || length == 0 || length > LONGEST_SYMBOL) {
        return false;
    }
    for (size_t i = 0; i < length; i++) {
        word[i] = (char)tolower((uint8_t)token->source.data[i]);
    }
    word[length] = '\0';
    for (const char *found = choices; (found = strstr(found, word)) != NULL; found++) {
        if ((found == choices || found[-1] == ' ') && (found[length] == ' ' || !found[length])) {
            return true;
        }
    }
    return false;
}

bool token_is_function_name(const struct token *token)
{
    if (token->is_ksql && token->kind == TOKEN_WORD) {
        return !token_is_ksql_reserved(token);
    }
    return token->kind == TOKEN_QUOTED_NAME ||
           (token->kind == TOKEN_WORD && !token_is_any(token, reserved_words));
}

bool token_is_name(const struct token *token)
{
    return token_is_function_name(token) &&
           (token->is_ksql || !token_is_any(token, function_words));
}

struct token parser_take(struct parser *parser)
{
    struct token token = parser->tokens[0];

    if (token.kind == TOKEN_QUOTED_NAME && token.source.data[0] == '$' &&
        !parser->takes_parameters) {
        parser_fail(parser, token.position, lexer_parameter.code, lexer_parameter.message,
                    lexer_parameter.hint);
    }
    if (!parser->failed) {
        parser->previous_end = token.source.data + token.source.length;
        memmove(parser->tokens, parser->tokens + 1, (PARSER_LOOKAHEAD - 1) * sizeof token);
        parser->tokens[PARSER_LOOKAHEAD - 1] = lexer_next(&parser->lexer);
    }
    return token;
}

bool parser_at(const struct parser *parser, const char *symbols)
{
    struct slice first = parser->tokens[0].source;

    if (*symbols && (!first.length || tolower((uint8_t)first.data[0]) != *symbols)) {
        return false;
    }
    for (size_t i = 0; *symbols; i++) {
        if (i == PARSER_LOOKAHEAD || !token_is(&parser->tokens[i], next_symbol(&symbols))) {
            return false;
        }
    }
    return true;
}

bool parser_accept(struct parser *parser, const char *symbols)
{
    if (!parser_at(parser, symbols)) {
        return false;
    }
    while (next_symbol(&symbols).length) {
        parser_take(parser);
    }
    return true;
}

void parser_expect(struct parser *parser, const char *symbols)
{
    while (*symbols && !parser->failed) {
        struct slice symbol = next_symbol(&symbols);

        if (token_is(&parser->tokens[0], symbol)) {
            parser_take(parser);
            continue;
        }
        struct sql_name name = {.text = arena_text(parser->arena, symbol)};

        parser_fail_expected(parser, isalpha((uint8_t)name.text[0])
                                         ? sql_name_upper(&name, parser->arena)
                                         : arena_printf(parser->arena, "\"%s\"", name.text));
    }
}

void parser_close_list(struct parser *parser, const char *symbol)
{
    if (!parser_accept(parser, symbol)) {
        parser_fail_expected(parser, arena_printf(parser->arena, "a comma or \"%s\"", symbol));
    }
}

void parser_fail(struct parser *parser, struct sql_position position, enum error_code code,
                 const char *message, const char *hint)
{
    if (parser->failed) {
        return;
    }
    error_set(parser->err, code, "%s", message);
    error_hint(parser->err, "%s", hint);
    sql_locate(parser->err, position);
    parser->failed = true;
    for (size_t i = 0; i < PARSER_LOOKAHEAD; i++) {
        parser->tokens[i] = (struct token){.kind = TOKEN_END, .source = {parser->previous_end, 0}};
    }
}

static const char *describe_token(const struct parser *parser, const struct token *token)
{
    if (token->kind == TOKEN_END) {
        return "the end of the text";
    }
    if (token->kind == TOKEN_STRING) {
        return "a string";
    }
    if (token->kind == TOKEN_QUOTED_NAME) {
        return "a quoted name";
    }
    if (parser->in_secrets) {
        return "unquoted text";
    }
    struct slice shown = text_truncate(token->source, LONGEST_QUOTED_TOKEN);

    return arena_printf(parser->arena, "\"%.*s\"", SLICE_ARGUMENTS(shown));
}

void parser_fail_expected(struct parser *parser, const char *expected)
{
    const struct token *token = &parser->tokens[0];

    if (token->kind == TOKEN_INVALID) {
        parser_fail(parser, token->position, token->problem->code, token->problem->message,
                    token->problem->hint);
        return;
    }
    parser_fail(parser, token->position, ERROR_INVALID,
                arena_printf(parser->arena, "syntax error at %s", describe_token(parser, token)),
                arena_printf(parser->arena, "Expected %s.", expected));
}

void parser_refuse(struct parser *parser, const char *what, const char *hint)
{
    parser_fail(parser, parser_position(parser), ERROR_UNSUPPORTED,
                arena_printf(parser->arena, "%s not supported", what), hint);
}

void parser_refuse_any(struct parser *parser, const struct refusal *refusals, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (parser_at(parser, refusals[i].symbols)) {
            parser_refuse(parser, refusals[i].what, refusals[i].hint);
        }
    }
}

void parser_limit(struct parser *parser, size_t count, size_t limit, const char *things)
{
    if (count > limit && !parser->failed) {
        parser_fail(parser, parser_position(parser), ERROR_UNSUPPORTED,
                    arena_printf(parser->arena, "too many %s", things),
                    arena_printf(parser->arena, "The limit is %zu.", limit));
    }
}

bool parser_descend(struct parser *parser)
{
    parser_limit(parser, (size_t)parser->depth + 1, SQL_MAX_DEPTH, "levels of nesting");
    if (parser->failed) {
        return false;
    }
    parser->depth++;
    return true;
}

void parser_ascend(struct parser *parser)
{
    parser->depth--;
}

struct sql_name parse_label(struct parser *parser, const char *expected)
{
    enum token_kind kind = parser->tokens[0].kind;

    if (kind != TOKEN_WORD && kind != TOKEN_QUOTED_NAME) {
        parser_fail_expected(parser, expected);
        return (struct sql_name){.text = ""};
    }
    struct token token = parser_take(parser);

    return (struct sql_name){
        .text = kind == TOKEN_WORD ? arena_text(parser->arena, token.source) : token.value,
        .quoted = kind == TOKEN_QUOTED_NAME,
        .position = token.position,
    };
}

struct sql_name parse_name(struct parser *parser, const char *expected)
{
    if (parser->tokens[0].kind == TOKEN_WORD && !token_is_name(&parser->tokens[0])) {
        parser_fail_expected(
            parser,
            arena_printf(parser->arena, "%s. To use a reserved word as one, quote it", expected));
    }
    return parse_label(parser, expected);
}

struct sql_path parse_path(struct parser *parser, const char *expected)
{
    struct sql_path path = {.parts = {parse_name(parser, expected)}, .count = 1};

    while (path.count < COUNT_OF(path.parts) && parser_accept(parser, ".")) {
        path.parts[path.count++] = parse_label(parser, "a name after the dot");
    }
    return path;
}

struct sql_names parse_column_names(struct parser *parser)
{
    struct sql_names names = {0};

    parser_expect(parser, "(");
    do {
        parser_limit(parser, names.count + 1, SQL_MAX_COLUMNS, "columns in a list");
        names.items = arena_extend(parser->arena, names.items, names.count, sizeof *names.items);
        names.items[names.count++] = parse_name(parser, "a column name");
    } while (parser_accept(parser, ","));
    parser_close_list(parser, ")");
    return names;
}
