#include "expr/functions/json_path_syntax.h"

#include "base/text.h"
#include "data/json_text.h"
#include "data/scanner.h"

enum {
    MOST_PATH_PARTS = 200
};

/* After a failure it has no text left, so every loop ends. */
struct path_parser {
    struct slice rest;
    struct arena *arena;
    struct error *err;
    int parts;
    int filters;
    bool failed;
};

static const struct path *parse_or(struct path_parser *parser);

static void require(struct path_parser *parser, bool holds)
{
    if (holds || parser->failed) {
        return;
    }
    error_set(parser->err, ERROR_UNSUPPORTED, "cannot read the JSON path at \"%.*s\"",
              SLICE_ARGUMENTS(text_truncate(parser->rest, 20)));
    error_hint(parser->err,
               "A path has up to %d keys, subscripts and conditions. Weir lacks strict, .**, "
               "arithmetic, like_regex and all methods but size() and type().",
               MOST_PATH_PARTS);
    parser->failed = true;
    parser->rest.length = 0;
}

static bool is_in_word(char character)
{
    return scan_is_letter(character) || digits_is_digit(character) || character == '_' ||
           (uint8_t)character >= 0x80;
}

static bool is_in_number(char character)
{
    return digits_is_digit(character) || character == '.' || character == 'e' || character == 'E';
}

static bool accept(struct path_parser *parser, const char *token)
{
    size_t length = strlen(token);

    scan_spaces(&parser->rest);
    struct slice rest = parser->rest;

    if (rest.length < length || memcmp(rest.data, token, length) != 0 ||
        (scan_is_letter(*token) && rest.length > length && is_in_word(rest.data[length]))) {
        return false;
    }
    scan_take(&parser->rest, length);
    return true;
}

static void expect(struct path_parser *parser, const char *token)
{
    require(parser, accept(parser, token));
}

static struct path *new_path(struct path_parser *parser, enum path_kind kind,
                             const struct path *left)
{
    struct path *path = arena_alloc(parser->arena, 1, sizeof *path);

    require(parser, ++parser->parts <= MOST_PATH_PARTS);
    *path = (struct path){kind, .left = left};
    return path;
}

static struct slice parse_literal(struct path_parser *parser)
{
    struct slice rest = parser->rest;
    struct value value = {0};
    struct error ignored;

    if (scan_character(&rest, '"')) {
        while (rest.length && !scan_character(&rest, '"')) {
            scan_character(&rest, '\\');
            scan_take(&rest, rest.length > 0);
        }
    } else {
        scan_character(&rest, '-');
        scan_while(&rest, digits_is_digit(scan_peek(&rest)) ? is_in_number : is_in_word);
    }
    struct slice token = {parser->rest.data, parser->rest.length - rest.length};

    require(parser, token.length && json_text_parse(type_simple(TYPE_JSONB), token, parser->arena,
                                                    &value, &ignored));
    if (parser->failed) {
        return slice_of("\"\"");
    }
    parser->rest = rest;
    return value_slice(&value);
}

static struct slice parse_key(struct path_parser *parser)
{
    scan_spaces(&parser->rest);
    if (scan_peek(&parser->rest) == '"') {
        return json_text_unquote(parse_literal(parser), parser->arena);
    }
    char first = scan_peek(&parser->rest);

    require(parser, is_in_word(first) && !digits_is_digit(first));
    return scan_while(&parser->rest, is_in_word);
}

static struct path_index parse_index(struct path_parser *parser)
{
    struct path_index index = {.is_from_end = accept(parser, "last")};

    if (!index.is_from_end || accept(parser, "-")) {
        scan_spaces(&parser->rest);
        require(parser, scan_number(&parser->rest, &index.offset) && index.offset <= INT32_MAX);
    }
    return index;
}

static void parse_subscript(struct path_parser *parser, struct path *path)
{
    path->last.offset = INT32_MAX;
    if (!accept(parser, "*")) {
        path->first = parse_index(parser);
        path->last = accept(parser, "to") ? parse_index(parser) : path->first;
    }
    expect(parser, "]");
}

static void parse_member(struct path_parser *parser, struct path *path)
{
    if (accept(parser, "*")) {
        path->kind = PATH_MEMBERS;
        return;
    }
    path->text = parse_key(parser);
    if ((scan_is_word(path->text, "size") || scan_is_word(path->text, "type")) &&
        accept(parser, "(")) {
        path->kind = scan_is_word(path->text, "size") ? PATH_SIZE : PATH_TYPE;
        expect(parser, ")");
    }
}

static const struct path *as_predicate(struct path_parser *parser, const struct path *path)
{
    require(parser, path->kind >= PATH_COMPARE);
    return path;
}

/* After the opening parenthesis. */
static const struct path *parse_enclosed(struct path_parser *parser)
{
    require(parser, ++parser->parts <= MOST_PATH_PARTS);
    const struct path *inner =
        parser->failed ? new_path(parser, PATH_ROOT, NULL) : parse_or(parser);

    expect(parser, ")");
    return inner;
}

static const struct path *parse_start(struct path_parser *parser)
{
    if (accept(parser, "(")) {
        return parse_enclosed(parser);
    }
    struct path *path = new_path(parser, PATH_ROOT, NULL);

    if (parser->filters && accept(parser, "@")) {
        path->kind = PATH_CURRENT;
    } else if (!accept(parser, "$")) {
        path->kind = PATH_LITERAL;
        path->text = parse_literal(parser);
    } else if (is_in_word(scan_peek(&parser->rest)) || scan_peek(&parser->rest) == '"') {
        path->kind = PATH_VARIABLE;
        path->text = parse_key(parser);
    }
    return path;
}

static const struct path *parse_steps(struct path_parser *parser)
{
    const struct path *path = parse_start(parser);

    for (struct path *step;; path = step) {
        if (accept(parser, ".")) {
            step = new_path(parser, PATH_MEMBER, path);
            parse_member(parser, step);
        } else if (accept(parser, "[")) {
            step = new_path(parser, PATH_ELEMENTS, path);
            parse_subscript(parser, step);
        } else if (accept(parser, "?")) {
            step = new_path(parser, PATH_FILTER, path);
            expect(parser, "(");
            parser->filters++;
            step->right = as_predicate(parser, parse_enclosed(parser));
            parser->filters--;
        } else {
            return path;
        }
    }
}

static const struct path *parse_test(struct path_parser *parser)
{
    static const struct {
        const char *token;
        int orders;
    } comparisons[] = {{"==", PATH_EQUAL},
                       {"!=", PATH_LESS | PATH_GREATER},
                       {"<>", PATH_LESS | PATH_GREATER},
                       {"<=", PATH_LESS | PATH_EQUAL},
                       {">=", PATH_GREATER | PATH_EQUAL},
                       {"<", PATH_LESS},
                       {">", PATH_GREATER}};

    if (accept(parser, "exists")) {
        expect(parser, "(");
        return new_path(parser, PATH_EXISTS, parse_enclosed(parser));
    }
    const struct path *left = parse_steps(parser);

    if (accept(parser, "is")) {
        expect(parser, "unknown");
        return new_path(parser, PATH_IS_UNKNOWN, as_predicate(parser, left));
    }
    if (accept(parser, "starts")) {
        struct path *test = new_path(parser, PATH_STARTS_WITH, left);

        expect(parser, "with");
        test->right = parse_start(parser);
        return test;
    }
    for (size_t i = 0; i < COUNT_OF(comparisons); i++) {
        if (accept(parser, comparisons[i].token)) {
            struct path *test = new_path(parser, PATH_COMPARE, left);

            test->orders = comparisons[i].orders;
            test->right = parse_steps(parser);
            return test;
        }
    }
    return left;
}

static const struct path *parse_not(struct path_parser *parser)
{
    return accept(parser, "!")
               ? new_path(parser, PATH_NOT, as_predicate(parser, parse_test(parser)))
               : parse_test(parser);
}

static const struct path *parse_junction(struct path_parser *parser, enum path_kind kind,
                                         const struct path *(*parse_operand)(struct path_parser *))
{
    const struct path *left = parse_operand(parser);

    while (accept(parser, kind == PATH_AND ? "&&" : "||")) {
        struct path *junction = new_path(parser, kind, as_predicate(parser, left));

        junction->right = as_predicate(parser, parse_operand(parser));
        left = junction;
    }
    return left;
}

static const struct path *parse_and(struct path_parser *parser)
{
    return parse_junction(parser, PATH_AND, parse_not);
}

static const struct path *parse_or(struct path_parser *parser)
{
    return parse_junction(parser, PATH_OR, parse_and);
}

const struct path *path_parse(struct slice text, struct arena *arena, struct error *err)
{
    struct path_parser parser = {text, arena, .err = err};

    accept(&parser, "lax");
    const struct path *path = parse_or(&parser);

    scan_spaces(&parser.rest);
    require(&parser, parser.rest.length == 0);
    return parser.failed ? NULL : path;
}
