/* Functions and operators on regular expressions. The text comes first, and then the pattern. */
#include "data/container.h"
#include "data/scanner.h"
#include "expr/characters.h"
#include "expr/functions/family.h"
#include "expr/functions/regex_search.h"

/* A variant is a set of these, plus the position of the argument that may hold flags. */
enum {
    FLAGS_POSITION = 7,
    ONLY_TESTS = 8,
    NEGATES = 16,
    IGNORES_CASE = 32,
    TAKES_GLOBAL = 64,
    IS_SIMILAR = 128 /* The pattern is SIMILAR TO's, and an escape may follow it. */
};

static const struct collation *collation_for(const struct call *call)
{
    const struct collation *own = call_type(call, 0)->collation;
    const struct collation *other = call_type(call, 1)->collation;

    return other && other->is_explicit ? other : own;
}

static bool read_flags(const struct call *call, struct regex_options *options, bool *is_global)
{
    size_t position = (size_t)call_variant(call) & FLAGS_POSITION;
    struct slice flags =
        position && position < call_count(call) ? call_slice(call, position) : (struct slice){0};

    for (; flags.length; flags = slice_from(flags, 1)) {
        if (flags.data[0] == 'g') {
            *is_global = true;
        } else if (!regex_set_option(options, flags.data[0])) {
            error_set(call->err, ERROR_DATA, "invalid regular expression option: \"%.*s\"",
                      SLICE_ARGUMENTS(characters_first(flags, 1)));
            return false;
        }
    }
    if (*is_global && !(call_variant(call) & TAKES_GLOBAL)) {
        error_set(call->err, ERROR_DATA, "%s() does not support the \"global\" option",
                  call->expr->function->name);
        return false;
    }
    return true;
}

struct matching {
    struct regex_search search;
    bool is_global;
};

static bool start(const struct call *call, struct matching *out)
{
    const struct collation *collation = collation_for(call);
    struct regex_options options = {.case_rule =
                                        (uint8_t)(collation ? collation->case_rule : CASE_ASCII),
                                    .ignores_case = (call_variant(call) & IGNORES_CASE) != 0};
    struct slice pattern = call_slice(call, 1);

    *out = (struct matching){.search.text = call_slice(call, 0)};
    if (call_variant(call) & IS_SIMILAR) {
        struct buffer *text = workbench_text();

        if (!regex_from_similar(pattern,
                                call_count(call) > 2 ? call_slice(call, 2) : slice_of("\\"), text,
                                call->err)) {
            return false;
        }
        pattern = buffer_slice(text);
    }
    return read_flags(call, &options, &out->is_global) &&
           regex_search_start(&out->search, pattern, options, !(call_variant(call) & ONLY_TESTS),
                              call->arena, call->err);
}

/* An optional argument, which must be at least `least`. */
static bool read_number(const struct call *call, size_t position, const char *name, int64_t least,
                        int64_t *number)
{
    if (position >= call_count(call) || !type_is_integer(call_type(call, position))) {
        return true;
    }
    *number = call_integer(call, position);
    if (*number < least) {
        error_set(call->err, ERROR_DATA, "invalid value for parameter \"%s\": %d", name,
                  (int)*number);
    }
    return *number >= least;
}

static bool start_at(const struct call *call, size_t position, struct matching *out)
{
    int64_t first = 1;

    if (!read_number(call, position, "start", 1, &first) || !start(call, out)) {
        return false;
    }
    struct slice skipped = characters_first(out->search.text, first - 1);

    out->search.from = characters_count(skipped) < first - 1 ? SIZE_MAX : skipped.length;
    return true;
}

static struct value group_value(const struct regex_search *search, size_t group)
{
    struct slice text;

    return regex_search_group(search, group, &text) ? value_bytes(text) : (struct value){0};
}

static bool test(const struct call *call, struct value *out)
{
    struct matching matching;

    if (!start(call, &matching)) {
        return false;
    }
    *out =
        value_integer(regex_search_any(&matching.search) != ((call_variant(call) & NEGATES) != 0));
    return !matching.search.has_failed;
}

static bool substring(const struct call *call, struct value *out)
{
    struct matching matching;

    if (!start(call, &matching)) {
        return false;
    }
    if (regex_search_next(&matching.search)) {
        *out = group_value(&matching.search, matching.search.group_count > 0);
    }
    return !matching.search.has_failed;
}

static struct value groups_array(const struct regex_search *search, struct arena *arena)
{
    size_t count = search->group_count ? search->group_count : 1;
    struct value *groups = arena_alloc(arena, count, sizeof *groups);

    for (size_t i = 0; i < count; i++) {
        groups[i] = group_value(search, search->group_count ? i + 1 : 0);
    }
    return container_build(&(struct type){.id = TYPE_ARRAY}, groups, count, arena);
}

static bool match(const struct call *call, struct value *out)
{
    struct matching matching;

    if (!start(call, &matching)) {
        return false;
    }
    if (regex_search_next(&matching.search)) {
        *out = groups_array(&matching.search, call->arena);
    }
    return !matching.search.has_failed;
}

static bool matches(const struct call *call, struct value *out)
{
    struct matching matching;

    if (!start(call, &matching)) {
        return false;
    }
    struct array_builder rows = array_builder_start();

    while ((matching.is_global || !rows.count) && regex_search_next(&matching.search)) {
        array_builder_add(&rows, groups_array(&matching.search, call->arena));
    }
    return !matching.search.has_failed && array_builder_finish(&rows, call, out);
}

/* An empty match splits nothing at either end of the text, or just after another match. */
static bool split(const struct call *call, struct value *out)
{
    struct matching matching;
    struct regex_search *search = &matching.search;
    size_t done = 0;

    if (!start(call, &matching)) {
        return false;
    }
    struct array_builder parts = array_builder_start();

    while (regex_search_next(search)) {
        if (search->start < search->text.length && search->end > done) {
            array_builder_add(&parts, value_bytes((struct slice){search->text.data + done,
                                                                 search->start - done}));
            done = search->end;
        }
    }
    array_builder_add(&parts, value_bytes(slice_from(search->text, done)));
    return !search->has_failed && array_builder_finish(&parts, call, out);
}

static void expand(const struct regex_search *search, struct slice replacement, struct buffer *out)
{
    while (replacement.length && out->length <= VALUE_MAX_LENGTH) {
        struct slice piece = scan_take(&replacement, 1);
        char next = (char)(piece.data[0] == '\\' ? scan_peek(&replacement) : '\0');

        if (next == '&' || (next >= '1' && next <= '9')) {
            piece = (struct slice){0};
            regex_search_group(search, next == '&' ? 0 : (size_t)(next - '0'), &piece);
            scan_take(&replacement, 1);
        } else if (next == '\\') {
            scan_take(&replacement, 1);
        }
        buffer_append_slice(out, piece);
    }
}

static bool replace(const struct call *call, struct value *out)
{
    struct matching matching;
    struct regex_search *search = &matching.search;
    int64_t wanted = -1; /* Which match, or 0 for all. */
    size_t done = 0;

    if (!start_at(call, 3, &matching) || !read_number(call, 4, "n", 0, &wanted)) {
        return false;
    }
    struct buffer *text = workbench_text();

    wanted = wanted < 0 ? !matching.is_global : wanted;
    for (int64_t i = 1; (!wanted || i <= wanted) && regex_search_next(search); i++) {
        if (!wanted || i == wanted) {
            buffer_append(text, search->text.data + done, search->start - done);
            expand(search, call_slice(call, 2), text);
            done = search->end;
        }
    }
    buffer_append_slice(text, slice_from(search->text, done));
    return !search->has_failed && call_return_copy(call, text, out);
}

static bool count(const struct call *call, struct value *out)
{
    struct matching matching;

    if (!start_at(call, 2, &matching)) {
        return false;
    }
    for (*out = value_integer(0); regex_search_next(&matching.search);) {
        out->integer++;
    }
    return !matching.search.has_failed;
}

/* regexp_substr, and regexp_instr, which has one more argument before its flags. */
static bool locate(const struct call *call, struct value *out)
{
    bool gives_position = call->expr->type->id == TYPE_INTEGER;
    struct matching matching;
    struct regex_search *search = &matching.search;
    int64_t wanted = 1;
    int64_t after = 0;
    int64_t group = 0;
    struct slice found;

    if (!start_at(call, 2, &matching) || !read_number(call, 3, "n", 1, &wanted) ||
        !read_number(call, 4, "endoption", 0, &after) ||
        (after > 1 && !read_number(call, 4, "endoption", INT64_MAX, &after)) ||
        !read_number(call, 5 + gives_position, "subexpr", 0, &group)) {
        return false;
    }
    while (wanted && regex_search_next(search)) {
        wanted--;
    }
    if (wanted || !regex_search_group(
                      search, group == 1 && !search->group_count ? 0 : (size_t)group, &found)) {
        *out = gives_position ? value_integer(0) : (struct value){0};
        return !search->has_failed;
    }
    struct slice before = {search->text.data,
                           (size_t)(found.data - search->text.data) + (after ? found.length : 0)};

    *out = gives_position ? value_integer(characters_count(before) + 1) : value_bytes(found);
    return true;
}

/* With constants for all but the text, what is wrong with them shows on an empty one. */
static bool check_pattern(const struct expr *expr, struct arena *arena, struct error *err)
{
    struct value arguments[FUNCTION_MAX_PARAMETERS] = {value_bytes(slice_of(""))};
    struct value result = {0};

    for (size_t i = 1; i < expr->argument_count; i++) {
        if (expr->arguments[i]->kind != EXPR_CONSTANT ||
            value_is_null(&expr->arguments[i]->constant)) {
            return true;
        }
        arguments[i] = expr->arguments[i]->constant;
    }
    return expr->function->eval(&(struct call){expr, arguments, arena, err}, &result);
}

#define T TYPE_TEXT
#define N TYPE_INTEGER
#define REGEX(text, type, function, how, ...)                                                      \
    {                                                                                              \
        .name = (text), .result = (type), .element = TYPE_TEXT, .eval = (function),                \
        .variant = (how), .check = check_pattern, .collation_use = COLLATION_CASE, .parameters = { \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }
#define OPERATOR(text, how)                                                                        \
    REGEX(text, TYPE_BOOLEAN, test, ONLY_TESTS | (how), T, T),                                     \
        REGEX(text, TYPE_BOOLEAN, test, ONLY_TESTS | (how), TYPE_CHAR, T)
#define WITH_FLAGS(text, type, function, how)                                                      \
    REGEX(text, type, function, how, T, T), REGEX(text, type, function, (how) | 2, T, T, T)

const struct function regex_functions[] = {
    OPERATOR("~", 0),
    OPERATOR("~*", IGNORES_CASE),
    OPERATOR("!~", NEGATES),
    OPERATOR("!~*", NEGATES | IGNORES_CASE),
    OPERATOR("similar to", IS_SIMILAR),
    REGEX("similar to", TYPE_BOOLEAN, test, ONLY_TESTS | IS_SIMILAR, T, T, T),
    REGEX("similar to", TYPE_BOOLEAN, test, ONLY_TESTS | IS_SIMILAR, TYPE_CHAR, T, T),
    REGEX("substring", T, substring, 0, T, T),
    REGEX("substring", T, substring, IS_SIMILAR, T, T, T),
    WITH_FLAGS("regexp_like", TYPE_BOOLEAN, test, ONLY_TESTS),
    WITH_FLAGS("regexp_match", TYPE_ARRAY, match, 0),
    WITH_FLAGS("regexp_matches", TYPE_ARRAY, matches, TAKES_GLOBAL),
    WITH_FLAGS("regexp_split_to_array", TYPE_ARRAY, split, 0),
    WITH_FLAGS("regexp_split_to_table", TYPE_ARRAY, split, 0),
    REGEX("regexp_replace", T, replace, 0, T, T, T),
    REGEX("regexp_replace", T, replace, TAKES_GLOBAL | 3, T, T, T, T),
    REGEX("regexp_replace", T, replace, 0, T, T, T, N),
    REGEX("regexp_replace", T, replace, 0, T, T, T, N, N),
    REGEX("regexp_replace", T, replace, TAKES_GLOBAL | 5, T, T, T, N, N, T),
    REGEX("regexp_count", N, count, 0, T, T),
    REGEX("regexp_count", N, count, 0, T, T, N),
    REGEX("regexp_count", N, count, 3, T, T, N, T),
    REGEX("regexp_substr", T, locate, 0, T, T),
    REGEX("regexp_substr", T, locate, 0, T, T, N),
    REGEX("regexp_substr", T, locate, 0, T, T, N, N),
    REGEX("regexp_substr", T, locate, 4, T, T, N, N, T),
    REGEX("regexp_substr", T, locate, 4, T, T, N, N, T, N),
    REGEX("regexp_instr", N, locate, 0, T, T),
    REGEX("regexp_instr", N, locate, 0, T, T, N),
    REGEX("regexp_instr", N, locate, 0, T, T, N, N),
    REGEX("regexp_instr", N, locate, 0, T, T, N, N, N),
    REGEX("regexp_instr", N, locate, 5, T, T, N, N, N, T),
    REGEX("regexp_instr", N, locate, 5, T, T, N, N, N, T, N),
    {0},
};
