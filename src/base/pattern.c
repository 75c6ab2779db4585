#include "base/pattern.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/logger.h"
#include "base/matcher.h"
#include "base/memory.h"
#include "base/pattern_syntax.h"
#include "base/text.h"

enum {
    LONGEST_LOGGED = 300
};

struct pattern {
    struct matcher matcher;
};

struct pattern *pattern_compile(const char *text, struct error *err)
{
    struct pattern *pattern = memory_alloc(1, sizeof *pattern);
    struct buffer translated = {0};

    if (!pattern_translate(text, &translated, err) ||
        !matcher_compile(&pattern->matcher, buffer_slice(&translated),
                         PCRE2_UTF | PCRE2_MATCH_INVALID_UTF, err)) {
        free(pattern);
        pattern = NULL;
    }
    buffer_free(&translated);
    return pattern;
}

void pattern_free(struct pattern *pattern)
{
    if (pattern) {
        matcher_free(&pattern->matcher);
        free(pattern);
    }
}

static bool find(struct pattern *pattern, struct slice text, uint32_t options)
{
    int result = matcher_backtrack(&pattern->matcher, text, 0, options, &(uint64_t){0});

    if (result < PCRE2_ERROR_NOMATCH) {
        logger_write(LOGGER_WARNING, "a regular expression took too long on \"%.*s\"",
                     SLICE_ARGUMENTS(text_truncate(text, LONGEST_LOGGED)));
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
    int number =
        pcre2_substring_number_from_name(pattern->matcher.code, (PCRE2_SPTR)buffer_text(&name));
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
    size_t count = pcre2_get_ovector_count(pattern->matcher.match);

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
    matcher_accelerate(&pattern->matcher);
}

size_t pattern_group_count(const struct pattern *pattern)
{
    return pcre2_get_ovector_count(pattern->matcher.match) - 1;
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
    int result = matcher_backtrack(&pattern->matcher, text, from, 0, &search->work);

    search->has_begun = true;
    search->gave_up = result < PCRE2_ERROR_NOMATCH;
    if (result >= 0) {
        search->start = pcre2_get_ovector_pointer(pattern->matcher.match)[0];
        search->end = pcre2_get_ovector_pointer(pattern->matcher.match)[1];
    }
    return result >= 0;
}

bool pattern_group(const struct pattern_search *search, size_t group, struct slice *out)
{
    const size_t *bounds = pcre2_get_ovector_pointer(search->pattern->matcher.match) + 2 * group;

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
    const size_t *bounds = pcre2_get_ovector_pointer(pattern->matcher.match);
    struct pattern_search search = {.pattern = pattern, .text = text};

    buffer_append(out, text.data, bounds[0]);
    if (!pattern_expand(&search, replacement, SIZE_MAX, out, err)) {
        return false;
    }
    buffer_append_slice(out, slice_from(text, bounds[1]));
    return true;
}
