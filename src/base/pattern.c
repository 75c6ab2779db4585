#include "base/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <ctype.h>
#include <pcre2.h>
#include <stdlib.h>

#include "base/logger.h"
#include "base/memory.h"
#include "base/pattern_syntax.h"

enum {
    MOST_MATCH_STEPS = 1000000
};

struct pattern {
    pcre2_code *code;
    pcre2_match_data *groups;
    pcre2_match_context *limits;
};

static pcre2_code *compile(const char *text, struct error *err)
{
    struct buffer translated = {0};
    pcre2_code *code = NULL;
    int problem;
    size_t offset;

    if (pattern_translate(text, &translated, err)) {
        code = pcre2_compile((PCRE2_SPTR)buffer_text(&translated), PCRE2_ZERO_TERMINATED,
                             PCRE2_UTF | PCRE2_MATCH_INVALID_UTF, &problem, &offset, NULL);
        if (!code) {
            PCRE2_UCHAR reason[128];

            pcre2_get_error_message(problem, reason, sizeof reason);
            error_set(err, ERROR_CONFIG, "%s", (const char *)reason);
        }
    }
    buffer_free(&translated);
    return code;
}

struct pattern *pattern_compile(const char *text, struct error *err)
{
    pcre2_code *code = compile(text, err);

    if (!code) {
        return NULL;
    }
    struct pattern *pattern = memory_alloc(1, sizeof *pattern);

    pattern->code = code;
    pattern->groups = pcre2_match_data_create_from_pattern(code, NULL);
    pattern->limits = pcre2_match_context_create(NULL);
    pcre2_set_match_limit(pattern->limits, MOST_MATCH_STEPS);
    return pattern;
}

void pattern_free(struct pattern *pattern)
{
    if (pattern) {
        pcre2_match_context_free(pattern->limits);
        pcre2_match_data_free(pattern->groups);
        pcre2_code_free(pattern->code);
        free(pattern);
    }
}

static bool find(struct pattern *pattern, struct slice text, uint32_t options)
{
    int result = pcre2_match(pattern->code, (PCRE2_SPTR)(text.data ? text.data : ""), text.length,
                             0, options, pattern->groups, pattern->limits);

    if (result < PCRE2_ERROR_NOMATCH) {
        logger_write(LOGGER_WARNING, "a regular expression took too long on \"%.*s\"",
                     SLICE_ARGUMENTS(text));
    }
    return result >= 0;
}

bool pattern_matches(struct pattern *pattern, struct slice text)
{
    return find(pattern, text, PCRE2_ANCHORED | PCRE2_ENDANCHORED);
}

/* After "${". */
static bool take_group_name(const struct pattern *pattern, const char **at, size_t *group,
                            struct error *err)
{
    size_t length = strcspn(*at, "}");
    struct buffer name = {0};

    buffer_append(&name, *at, length);
    int number = pcre2_substring_number_from_name(pattern->code, (PCRE2_SPTR)buffer_text(&name));
    bool is_known = number >= 0 && (*at)[length];

    if (is_known) {
        *group = (size_t)number;
        *at += length + 1;
    } else {
        error_set(err, ERROR_INVALID, "No group with name {%s}", name.data);
    }
    buffer_free(&name);
    return is_known;
}

/* After "$". A number takes as many digits as still name a group. */
static bool take_group(const struct pattern *pattern, const char **at, size_t *group,
                       struct error *err)
{
    size_t count = pcre2_get_ovector_count(pattern->groups);

    if (**at == '{') {
        ++*at;
        return take_group_name(pattern, at, group, err);
    }
    if (!isdigit((uint8_t) * *at)) {
        error_set(err, ERROR_INVALID, "Illegal group reference");
        return false;
    }
    *group = (size_t)(*(*at)++ - '0');
    while (isdigit((uint8_t) * *at) && *group * 10 + (size_t)(**at - '0') < count) {
        *group = *group * 10 + (size_t)(*(*at)++ - '0');
    }
    if (*group >= count) {
        error_set(err, ERROR_NOT_FOUND, "No group %zu", *group);
    }
    return *group < count;
}

void pattern_accelerate(struct pattern *pattern)
{
    pcre2_jit_compile(pattern->code, PCRE2_JIT_COMPLETE); /* If it cannot, matching still works. */
}

size_t pattern_group_count(const struct pattern *pattern)
{
    return pcre2_get_ovector_count(pattern->groups) - 1;
}

bool pattern_next(struct pattern_search *search)
{
    struct pattern *pattern = search->pattern;
    struct slice text = search->text.data ? search->text : slice_of("");
    size_t from = search->end;

    if (search->has_begun && search->start == search->end) {
        if (from == text.length) {
            return false;
        }
        do {
            from++;
        } while (from < text.length && ((uint8_t)text.data[from] & 0xc0) == 0x80);
    }
    int result = pcre2_match(pattern->code, (PCRE2_SPTR)text.data, text.length, from, 0,
                             pattern->groups, pattern->limits);

    if (result == PCRE2_ERROR_JIT_STACKLIMIT) {
        result = pcre2_match(pattern->code, (PCRE2_SPTR)text.data, text.length, from, PCRE2_NO_JIT,
                             pattern->groups, pattern->limits);
    }
    search->has_begun = true;
    search->gave_up = result < PCRE2_ERROR_NOMATCH;
    if (result >= 0) {
        search->start = pcre2_get_ovector_pointer(pattern->groups)[0];
        search->end = pcre2_get_ovector_pointer(pattern->groups)[1];
    }
    return result >= 0;
}

bool pattern_group(const struct pattern_search *search, size_t group, struct slice *out)
{
    const size_t *bounds = pcre2_get_ovector_pointer(search->pattern->groups) + 2 * group;

    if (bounds[0] == PCRE2_UNSET) {
        return false;
    }
    *out = search->text.data ? (struct slice){search->text.data + bounds[0], bounds[1] - bounds[0]}
                             : slice_of("");
    return true;
}

bool pattern_expand(const struct pattern_search *search, const char *replacement, size_t most_bytes,
                    struct buffer *out, struct error *err)
{
    for (const char *at = replacement; *at && out->length <= most_bytes;) {
        char character = *at++;
        struct slice matched;
        size_t group;

        if (character == '\\' && !*at) {
            error_set(err, ERROR_INVALID, "character to be escaped is missing");
            return false;
        }
        if (character != '$') {
            buffer_append_byte(out, (uint8_t)(character == '\\' ? *at++ : character));
        } else if (!take_group(search->pattern, &at, &group, err)) {
            return false;
        } else if (pattern_group(search, group, &matched)) {
            buffer_append_slice(out, matched);
        }
    }
    return true;
}

bool pattern_replace_first(struct pattern *pattern, struct slice text, const char *replacement,
                           struct buffer *out, struct error *err)
{
    if (!find(pattern, text, 0)) {
        buffer_append_slice(out, text);
        return true;
    }
    const size_t *bounds = pcre2_get_ovector_pointer(pattern->groups);
    struct pattern_search search = {.pattern = pattern, .text = text};

    buffer_append(out, text.data, bounds[0]);
    if (!pattern_expand(&search, replacement, SIZE_MAX, out, err)) {
        return false;
    }
    buffer_append_slice(out, slice_from(text, bounds[1]));
    return true;
}
