#include "sql/variables.h"

#include <strings.h>

#include "sql/lexer.h"
#include "sql/syntax.h"

enum {
    MOST_ADDED_BYTES = 16 << 20
};

/* A walk through one statement, which copies it. */
struct walk {
    struct variables *variables;
    struct slice rest;
    struct sql_position position;
    char quote; /* That it is between, or 0. */
    struct buffer copy;
    bool has_changed;
};

static struct sql_variable *find(const struct variables *variables, struct slice name)
{
    for (size_t i = 0; i < variables->count; i++) {
        const char *known = variables->items[i].name;

        if (strncasecmp(known, name.data, name.length) == 0 && !known[name.length]) {
            return &variables->items[i];
        }
    }
    return NULL;
}

void variables_set(struct variables *variables, const char *name, const char *value,
                   struct arena *arena)
{
    struct sql_variable *variable = find(variables, slice_of(name));

    if (!variable) {
        variables->items =
            arena_extend(arena, variables->items, variables->count, sizeof *variable);
        variable = &variables->items[variables->count++];
    }
    *variable = (struct sql_variable){name, value};
}

static void skip(struct walk *walk, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (walk->rest.data[i] == '\n') {
            walk->position = (struct sql_position){walk->position.line + 1, 1};
        } else if ((walk->rest.data[i] & 0xc0) != 0x80) {
            walk->position.column++;
        }
    }
    walk->rest = slice_from(walk->rest, length);
}

static void copy(struct walk *walk, size_t length)
{
    buffer_append(&walk->copy, walk->rest.data, length);
    skip(walk, length);
}

static void copy_through(struct walk *walk, const char *end)
{
    const char *found = memmem(walk->rest.data, walk->rest.length, end, strlen(end));

    copy(walk, found ? (size_t)(found - walk->rest.data) + strlen(end) : walk->rest.length);
}

static bool is_one_token(const char *value, struct arena *arena)
{
    struct lexer lexer = {.is_ksql = true, .rest = slice_of(value), .arena = arena};
    bool has_sign = value[0] == '-';

    lexer.rest = slice_from(lexer.rest, has_sign);

    struct token token = lexer_next(&lexer);
    bool is_whole = token.source.length + has_sign == strlen(value);

    return is_whole &&
           (token.kind == TOKEN_NUMBER ||
            (!has_sign && (token.kind == TOKEN_WORD || token.kind == TOKEN_QUOTED_NAME ||
                           token.kind == TOKEN_STRING)));
}

static bool check_value(const struct walk *walk, struct slice name, const char *value,
                        struct arena *arena, struct error *err)
{
    if (!walk->quote && !is_one_token(value, arena)) {
        error_set(err, ERROR_INVALID, "variable \"%.*s\" is not one name or literal",
                  SLICE_ARGUMENTS(name));
        error_hint(err, "To use it as text, put it between single quotes.");
    } else if (walk->variables->added_bytes + strlen(value) > MOST_ADDED_BYTES) {
        error_set(err, ERROR_UNSUPPORTED, "the values of variables are too long");
        error_hint(err, "They may add %d MB to a request.", MOST_ADDED_BYTES >> 20);
    } else {
        return true;
    }
    sql_locate(err, walk->position);
    return false;
}

static bool substitute_one(struct walk *walk, struct arena *arena, struct error *err)
{
    struct slice name = slice_from(walk->rest, strlen("${"));
    const char *end =
        memchr(name.data, '}', name.length < SQL_MAX_NAME_BYTES ? name.length : SQL_MAX_NAME_BYTES);

    name.length = end ? (size_t)(end - name.data) : 0;

    const struct sql_variable *variable = end ? find(walk->variables, name) : NULL;
    const char *value = variable ? variable->value : NULL;

    if (!value && (walk->quote || !end)) {
        copy(walk, 1);
        return true;
    }
    if (!value) {
        error_set(err, ERROR_INVALID, "variable \"%.*s\" is not defined", SLICE_ARGUMENTS(name));
        error_hint(err, "DEFINE it first, or send it in \"sessionVariables\".");
        sql_locate(err, walk->position);
        return false;
    }
    if (!check_value(walk, name, value, arena, err)) {
        return false;
    }
    for (const char *next = value; *next; next++) {
        if (*next == walk->quote) {
            buffer_append(&walk->copy, next, 1);
        }
        buffer_append(&walk->copy, next, 1);
    }
    walk->variables->added_bytes += strlen(value);
    walk->has_changed = true;
    skip(walk, name.length + strlen("${}"));
    return true;
}

static bool step(struct walk *walk, struct arena *arena, struct error *err)
{
    char next = walk->rest.data[0];

    if (slice_starts_with(walk->rest, slice_of("${"))) {
        return substitute_one(walk, arena, err);
    }
    if (walk->quote) {
        walk->quote = (char)(next == walk->quote ? 0 : walk->quote);
    } else if (slice_starts_with(walk->rest, slice_of("--"))) {
        copy_through(walk, "\n");
        return true;
    } else if (slice_starts_with(walk->rest, slice_of("/*"))) {
        copy_through(walk, "*/");
        return true;
    } else if (strchr("'\"`", next)) {
        walk->quote = next;
    }
    copy(walk, 1);
    return true;
}

bool variables_substitute(struct variables *variables, struct slice text,
                          struct sql_position position, struct arena *arena,
                          struct substitution *out, struct error *err)
{
    struct walk walk = {.variables = variables, .rest = text, .position = position};
    bool is_well = true;

    while (variables->count && is_well && walk.rest.length &&
           (walk.quote || walk.rest.data[0] != ';')) {
        is_well = step(&walk, arena, err);
    }
    if (is_well && walk.has_changed) {
        *out = (struct substitution){arena_copy(arena, buffer_slice(&walk.copy)), walk.rest,
                                     walk.position};
    }
    buffer_free(&walk.copy);
    return is_well;
}
