/* Functions of regular expressions. */
#include "base/pattern.h"
#include "expr/ksql/routine.h"
#include "expr/ksql/values.h"
#include "expr/workbench.h"

static void *make_regex(const char *text, struct arena *arena, struct error *err)
{
    struct pattern *pattern = pattern_compile(text, err);

    (void)arena;
    if (pattern) {
        pattern_accelerate(pattern);
    } else {
        error_context(err, "invalid regular expression");
    }
    return pattern;
}

static void release_regex(void *pattern)
{
    pattern_free(pattern);
}

static bool start_search(const struct call *call, size_t regex, size_t text,
                         struct pattern_search *out)
{
    static const struct workbench_maker maker = {
        .shelf = SHELF_REGEXES, .make = make_regex, .release = release_regex};

    *out = (struct pattern_search){
        .pattern = workbench_find(&maker, call_slice(call, regex), call->err),
        .text = call_slice(call, text),
    };
    return out->pattern;
}

static bool finish_search(const struct call *call, const struct pattern_search *search)
{
    return !search->gave_up || call_fail(call, "the regular expression took too many steps");
}

static bool extract(const struct call *call, struct value *out)
{
    bool wants_all = call->expr->type->id == TYPE_ARRAY;
    int64_t group = call_count(call) > 2 ? call_integer(call, 2) : 0;
    struct value_list matches = {0};
    struct pattern_search search;

    if (!start_search(call, 0, 1, &search)) {
        return false;
    }
    if (group < 0 || group > (int64_t)pattern_group_count(search.pattern)) {
        return group > 0 || call_fail(call, "the number of a group cannot be negative");
    }
    while (matches.count <= KSQL_MAX_ITEMS && pattern_next(&search)) {
        struct slice text;
        struct value match =
            pattern_group(&search, (size_t)group, &text) ? value_bytes(text) : (struct value){0};

        if (!wants_all) {
            *out = match;
            return true;
        }
        value_list_add(&matches, match, call->arena);
    }
    return finish_search(call, &search) && (!wants_all || call_return_items(call, matches, out));
}

static struct slice before_match(const struct pattern_search *search, size_t from)
{
    return (struct slice){slice_from(search->text, from).data, search->start - from};
}

static bool replace(const struct call *call, struct value *out)
{
    const char *replacement = arena_text(call->arena, call_slice(call, 2));
    struct buffer *text = workbench_text();
    struct pattern_search search;
    size_t done = 0;

    if (!start_search(call, 1, 0, &search)) {
        return false;
    }
    for (; text->length <= KSQL_MAX_BYTES && pattern_next(&search); done = search.end) {
        buffer_append_slice(text, before_match(&search, done));
        if (!pattern_expand(&search, replacement, KSQL_MAX_BYTES, text, call->err)) {
            call->err->code = ERROR_DATA;
            return false;
        }
    }
    buffer_append_slice(text, slice_from(search.text, done));
    return finish_search(call, &search) && call_return_text(call, text, out);
}

/* ksqlDB splits by Java's rules if the pattern matches an empty text, and else by Guava's. */
static bool split(const struct call *call, struct value *out)
{
    struct value_list pieces = {0};
    struct pattern_search search;
    size_t done = 0;

    if (!start_search(call, 1, 0, &search)) {
        return false;
    }
    bool drops_last_empties = pattern_matches(search.pattern, slice_of(""));

    while (pieces.count <= KSQL_MAX_ITEMS && pattern_next(&search)) {
        bool is_empty = search.start == search.end;

        if (search.end > (drops_last_empties ? 0 : done) &&
            !(is_empty && search.end == search.text.length)) {
            value_list_add(&pieces, value_bytes(before_match(&search, done)), call->arena);
            done = search.end;
        }
    }
    value_list_add(&pieces, value_bytes(slice_from(search.text, done)), call->arena);
    while (drops_last_empties && done && pieces.count && !pieces.items[pieces.count - 1].length) {
        pieces.count--;
    }
    return finish_search(call, &search) && call_return_items(call, pieces, out);
}

const struct routine regex_routines[] = {
    {.name = "REGEXP_EXTRACT",
     .doc = "The first match, or a group of it.",
     .takes = "STRING regex, STRING text, INT group",
     .optional = 1,
     .gives = "STRING",
     .eval = extract},
    {.name = "REGEXP_EXTRACT_ALL",
     .doc = "Every match, or a group of each.",
     .takes = "STRING regex, STRING text, INT group",
     .optional = 1,
     .gives = "ARRAY<STRING>",
     .eval = extract},
    {.name = "REGEXP_REPLACE",
     .doc = "The text with every match replaced. $1 stands for a group.",
     .takes = "STRING text, STRING regex, STRING replacement",
     .gives = "STRING",
     .eval = replace},
    {.name = "REGEXP_SPLIT_TO_ARRAY",
     .doc = "The pieces of the text between the matches.",
     .takes = "STRING text, STRING regex",
     .gives = "ARRAY<STRING>",
     .eval = split},
    {0},
};
