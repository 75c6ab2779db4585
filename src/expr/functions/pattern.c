/* LIKE. The binder makes ILIKE of it and lower(), and ESCAPE of it and like_escape(). */
#include "data/folding.h"
#include "expr/characters.h"
#include "expr/function.h"

/* The pattern's collation counts if a COLLATE clause chose it, or if the text has none. */
static const struct folding *folding_for(const struct call *call)
{
    const struct collation *own = call_type(call, 0)->collation;
    const struct collation *other = call_type(call, 1)->collation;

    return folding_of(!own || (other && other->is_explicit) ? other : own);
}

/* Passes the next character of both if it is the same, or without a folding the next byte. */
static bool take_same(const struct folding *folding, struct slice *text, struct slice *pattern)
{
    struct slice given = folding ? characters_first(*text, 1) : (struct slice){text->data, 1};
    struct slice wanted =
        folding ? characters_first(*pattern, 1) : (struct slice){pattern->data, 1};
    bool is_same =
        folding ? folding_compare(folding, given, wanted) == 0 : given.data[0] == wanted.data[0];

    if (is_same) {
        *text = slice_from(*text, given.length);
        *pattern = slice_from(*pattern, wanted.length);
    }
    return is_same;
}

/*
 * On a mismatch only the latest % takes one more character: whatever an earlier one
 * could take, the latest can too. So the time is at most text times pattern.
 */
static bool like(const struct call *call, struct value *out)
{
    struct slice text = call_slice(call, 0);
    struct slice pattern = call_slice(call, 1);
    const struct folding *folding = folding_for(call);
    struct slice retry_text = {0};
    struct slice retry_pattern = {0};

    while (text.length) {
        char symbol = (char)(pattern.length ? pattern.data[0] : '\0');
        struct slice literal = slice_from(pattern, symbol == '\\');

        if (symbol == '%') {
            pattern = slice_from(pattern, 1);
            retry_pattern = pattern;
            retry_text = text;
        } else if (symbol == '_') {
            pattern = slice_from(pattern, 1);
            text = characters_after(text, 1);
        } else if (symbol == '\\' && pattern.length == 1) {
            return call_fail(call, "LIKE pattern must not end with escape character");
        } else if (pattern.length && take_same(folding, &text, &literal)) {
            pattern = literal;
        } else if (retry_text.length) {
            retry_text = characters_after(retry_text, 1);
            text = retry_pattern.length ? retry_text : (struct slice){0};
            pattern = retry_pattern;
        } else {
            break;
        }
    }
    while (pattern.length && pattern.data[0] == '%') {
        pattern = slice_from(pattern, 1);
    }
    *out = value_integer(!text.length && !pattern.length);
    return true;
}

static bool like_can_fail(const struct expr *expr)
{
    if (expr->arguments[1]->kind != EXPR_CONSTANT) {
        return true;
    }
    struct slice pattern = value_slice(&expr->arguments[1]->constant);
    size_t backslashes = 0;

    while (backslashes < pattern.length && pattern.data[pattern.length - 1 - backslashes] == '\\') {
        backslashes++;
    }
    return backslashes % 2 == 1;
}

/* Rewrites a pattern so that its escape character is the backslash. */
static bool like_escape(const struct call *call, struct value *out)
{
    struct slice escape = call_slice(call, 1);
    struct buffer pattern = {0};
    bool is_escaped = false;

    if (characters_count(escape) > 1) {
        call_fail(call, "invalid escape string");
        error_hint(call->err, "Give one character, or none.");
        return false;
    }
    for (struct slice rest = call_slice(call, 0); rest.length; rest = characters_after(rest, 1)) {
        struct slice character = characters_first(rest, 1);
        bool escapes = !is_escaped && slice_equal(character, escape);

        if (escapes || (!is_escaped && character.data[0] == '\\')) {
            buffer_append_byte(&pattern, '\\');
        }
        if (!escapes) {
            buffer_append_slice(&pattern, character);
        }
        is_escaped = escapes;
    }
    return call_return_buffer(call, &pattern, out);
}

const struct function pattern_functions[] = {
    {.name = "like",
     .parameters = {TYPE_TEXT, TYPE_TEXT},
     .result = TYPE_BOOLEAN,
     .eval = like,
     .can_fail = like_can_fail,
     .collation_use = COLLATION_EQUALITY},
    {.name = "like_escape",
     .parameters = {TYPE_TEXT, TYPE_TEXT},
     .result = TYPE_TEXT,
     .eval = like_escape},
    {0},
};
