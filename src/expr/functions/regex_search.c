/*
 * PCRE2's usual matcher gives the first match that it comes upon, and PostgreSQL the longest or
 * the shortest. They agree on where it starts. So PCRE2's automaton finds the end from there, and
 * the usual matcher, made to end at that place, finds the groups.
 */
#include "expr/functions/regex_search.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "expr/characters.h"
#include "expr/workbench.h"

enum {
    MOST_STEPS = 1000 * 1000,
    MOST_HEAP_KILOBYTES = 16 * 1024,
    AUTOMATON_WORDS = 6000,
    LONGEST_RETRIED = 2000 /* Bytes that the automaton searches when backtracking gives up. */
};

struct regex {
    pcre2_code *code;
    pcre2_match_data *match;
    pcre2_match_context *context;
    struct regex_facts facts;
    uint32_t group_count;
    size_t wanted_end; /* SIZE_MAX for any. */
};

static int check_end(pcre2_callout_block *block, void *context)
{
    const struct regex *regex = context;

    return regex->wanted_end != SIZE_MAX && block->current_position != regex->wanted_end;
}

static pcre2_code *compile(struct slice source, struct error *err)
{
    PCRE2_UCHAR reason[128];
    PCRE2_SIZE offset;
    int status;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)source.data, source.length,
                      PCRE2_UTF | PCRE2_DOTALL | PCRE2_NO_AUTO_POSSESS, &status, &offset, NULL);

    if (!code) {
        pcre2_get_error_message(status, reason, sizeof reason);
        error_set(err, ERROR_UNSUPPORTED, "regular expression is not supported: %s",
                  (const char *)reason);
    }
    return code;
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
    if (regex_translate(slice_of(key + sizeof options), options, &source, &regex->facts, err)) {
        buffer_append_text(&source, "(?C)");
        regex->code = compile(buffer_slice(&source), err);
    }
    buffer_free(&source);
    if (!regex->code) {
        return NULL;
    }
    pcre2_jit_compile(regex->code, PCRE2_JIT_COMPLETE);
    pcre2_pattern_info(regex->code, PCRE2_INFO_CAPTURECOUNT, &regex->group_count);
    regex->match = pcre2_match_data_create_from_pattern(regex->code, NULL);
    regex->context = pcre2_match_context_create(NULL);
    pcre2_set_match_limit(regex->context, MOST_STEPS);
    pcre2_set_heap_limit(regex->context, MOST_HEAP_KILOBYTES);
    pcre2_set_callout(regex->context, check_end, regex);
    return regex;
}

static void release_regex(void *thing)
{
    struct regex *regex = thing;

    pcre2_match_context_free(regex->context);
    pcre2_match_data_free(regex->match);
    pcre2_code_free(regex->code);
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

static int backtrack(const struct regex_search *search, size_t from, uint32_t options)
{
    const struct regex *regex = search->regex;
    int status = PCRE2_ERROR_JIT_STACKLIMIT;

    for (int i = 0; i < 2 && status == PCRE2_ERROR_JIT_STACKLIMIT; i++) {
        status = pcre2_match(regex->code, (PCRE2_SPTR)search->text.data, search->text.length, from,
                             options | (i ? PCRE2_NO_JIT : 0), regex->match, regex->context);
    }
    return status;
}

static int run_automaton(const struct regex_search *search, size_t from, uint32_t options)
{
    const struct regex *regex = search->regex;
    int words[AUTOMATON_WORDS];

    return pcre2_dfa_match(regex->code, (PCRE2_SPTR)search->text.data, search->text.length, from,
                           options | PCRE2_NO_UTF_CHECK, regex->match, regex->context, words,
                           COUNT_OF(words));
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
    search->regex->wanted_end = SIZE_MAX;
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
    const PCRE2_SIZE *offsets = pcre2_get_ovector_pointer(regex->match);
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
    regex->wanted_end = search->end;
    return !search->group_count ||
           is_match(search, backtrack(search, search->start, PCRE2_ANCHORED | PCRE2_NO_UTF_CHECK));
}

bool regex_search_group(const struct regex_search *search, size_t group, struct slice *out)
{
    const PCRE2_SIZE *offsets = pcre2_get_ovector_pointer(search->regex->match);

    if (group > search->group_count || offsets[2 * group] == PCRE2_UNSET) {
        return false;
    }
    *out = (struct slice){search->text.data + offsets[2 * group],
                          offsets[2 * group + 1] - offsets[2 * group]};
    return true;
}
