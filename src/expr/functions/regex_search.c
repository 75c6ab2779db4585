/*
 * PCRE2's usual matcher gives the first match that it comes upon, and PostgreSQL the longest or
 * the shortest. They agree on where it starts. So PCRE2's automaton finds the end from there, and
 * the usual matcher, made to end at that place, finds the groups.
 */
#include "expr/functions/regex_search.h"

#include "base/matcher.h"
#include "expr/characters.h"
#include "expr/workbench.h"

enum {
    LONGEST_RETRIED = 2000 /* Bytes that the automaton searches when backtracking gives up. */
};

struct regex {
    struct matcher matcher;
    struct regex_facts facts;
    uint32_t group_count;
};

static bool compile(struct regex *regex, struct buffer *source, struct error *err)
{
    struct error reason;

    buffer_append_text(source, "(?C)");
    if (!matcher_compile(&regex->matcher, buffer_slice(source),
                         PCRE2_UTF | PCRE2_DOTALL | PCRE2_NO_AUTO_POSSESS, &reason)) {
        error_set(err, ERROR_UNSUPPORTED, "regular expression is not supported: %s",
                  reason.message);
        return false;
    }
    matcher_accelerate(&regex->matcher);
    pcre2_pattern_info(regex->matcher.code, PCRE2_INFO_CAPTURECOUNT, &regex->group_count);
    return true;
}

/* The key is a digit for each byte of the options, and then the pattern. */
static void *make_regex(const char *key, struct arena *arena, struct error *err)
{
    struct regex *regex = arena_alloc(arena, 1, sizeof *regex);
    struct regex_options options;
    struct buffer source = {0};

    for (size_t i = 0; i < sizeof options; i++) {
        ((char *)&options)[i] = (char)(key[i] - '0');
    }
    bool is_made =
        regex_translate(slice_of(key + sizeof options), options, &source, &regex->facts, err) &&
        compile(regex, &source, err);

    buffer_free(&source);
    return is_made ? regex : NULL;
}

static void release_regex(void *thing)
{
    matcher_free(&((struct regex *)thing)->matcher);
}

bool regex_search_start(struct regex_search *search, struct slice pattern,
                        struct regex_options options, bool needs_extent, struct arena *arena,
                        struct error *err)
{
    static const struct workbench_maker maker = {
        .shelf = SHELF_POSTGRES_REGEXES, .make = make_regex, .release = release_regex};
    char *key = arena_bytes(arena, sizeof options + pattern.length);

    for (size_t i = 0; i < sizeof options; i++) {
        key[i] = (char)(((const char *)&options)[i] + '0');
    }
    if (pattern.length) {
        memcpy(key + sizeof options, pattern.data, pattern.length);
    }
    search->text = search->text.length ? search->text : slice_of("");
    search->err = err;
    search->work = 0;
    search->regex =
        workbench_find(&maker, (struct slice){key, sizeof options + pattern.length}, err);
    if (!search->regex) {
        return false;
    }
    if (needs_extent && search->regex->facts.has_back_reference) {
        error_set(err, ERROR_UNSUPPORTED,
                  "a back reference is supported only in testing for a match");
        error_hint(err, "Use it with ~ or regexp_like.");
        return false;
    }
    search->group_count = search->regex->group_count;
    return true;
}

static int backtrack(struct regex_search *search, size_t from, uint32_t options)
{
    return matcher_backtrack(&search->regex->matcher, search->text, from, options, &search->work);
}

static int run_automaton(struct regex_search *search, size_t from, uint32_t options)
{
    return matcher_run_automaton(&search->regex->matcher, search->text, from,
                                 options | PCRE2_NO_UTF_CHECK, &search->work);
}

static bool is_match(struct regex_search *search, int status)
{
    if (status < 0 && status != PCRE2_ERROR_NOMATCH) {
        error_set(search->err, ERROR_DATA, "a regular expression needs too much work to match");
        error_hint(search->err, "Avoid repeating a part that itself repeats, as in (a+)+.");
        search->has_failed = true;
    }
    return status >= 0;
}

bool regex_search_any(struct regex_search *search)
{
    if (search->from > search->text.length) {
        return false;
    }
    search->regex->matcher.wanted_end = SIZE_MAX;
    /* The text is checked once, and not for each match in it. */
    int status = backtrack(search, search->from, search->end ? PCRE2_NO_UTF_CHECK : 0);

    if ((status == PCRE2_ERROR_MATCHLIMIT || status == PCRE2_ERROR_HEAPLIMIT) &&
        search->text.length <= LONGEST_RETRIED) {
        status = run_automaton(search, search->from, PCRE2_DFA_SHORTEST);
    }
    return is_match(search, status);
}

bool regex_search_next(struct regex_search *search)
{
    struct regex *regex = search->regex;
    const PCRE2_SIZE *offsets = pcre2_get_ovector_pointer(regex->matcher.match);
    uint32_t choice = regex->facts.prefers_shortest ? PCRE2_DFA_SHORTEST : 0;

    if (!regex_search_any(search)) {
        return false;
    }
    search->start = offsets[0];
    if (!is_match(search, run_automaton(search, search->start, PCRE2_ANCHORED | choice))) {
        return false;
    }
    search->end = offsets[1];
    search->from = search->end;
    if (search->end == search->start) {
        struct slice rest = slice_from(search->text, search->end);

        search->from += rest.length ? characters_first(rest, 1).length : 1;
    }
    regex->matcher.wanted_end = search->end;
    return !search->group_count ||
           is_match(search, backtrack(search, search->start, PCRE2_ANCHORED | PCRE2_NO_UTF_CHECK));
}

bool regex_search_group(const struct regex_search *search, size_t group, struct slice *out)
{
    const PCRE2_SIZE *offsets = pcre2_get_ovector_pointer(search->regex->matcher.match);

    if (group > search->group_count || offsets[2 * group] == PCRE2_UNSET) {
        return false;
    }
    *out = (struct slice){search->text.data + offsets[2 * group],
                          offsets[2 * group + 1] - offsets[2 * group]};
    return true;
}
