/*
 * pattern.h - regular expressions as Java spells them, with a limit on the work of a match.
 *
 * Threads: one at a time.
 */
#pragma once

#include "base/error.h"

struct pattern;

struct pattern *pattern_compile(const char *text, struct error *err);
void pattern_free(struct pattern *pattern);

/* Whether it matches the whole text. A match that passes the limit is logged, and counts as none.
 */
bool pattern_matches(struct pattern *pattern, struct slice text);

/*
 * Appends the text with its first match replaced. In `replacement`, $1 and ${name} are groups,
 * and a backslash quotes. A number that no group has gives ERROR_NOT_FOUND.
 */
MUST_CHECK bool pattern_replace_first(struct pattern *pattern, struct slice text,
                                      const char *replacement, struct buffer *out,
                                      struct error *err);

/* Spends time now to make its matches quicker. */
void pattern_accelerate(struct pattern *pattern);
/* Without the whole match, which is group 0. */
size_t pattern_group_count(const struct pattern *pattern);

/* Goes through a text's matches, as Java's Matcher does. Set the first two fields to start. */
struct pattern_search {
    struct pattern *pattern;
    struct slice text;
    size_t start; /* Of the current match. */
    size_t end;
    uint64_t work;
    bool has_begun;
    bool gave_up; /* The last attempt passed the limit. */
};

bool pattern_next(struct pattern_search *search);
/* Of the current match. False if the group took no part in it. */
bool pattern_group(const struct pattern_search *search, size_t group, struct slice *out);
/* Appends a replacement, written as above, for this match. It stops past `most_bytes`. */
MUST_CHECK bool pattern_expand(const struct pattern_search *search, const char *replacement,
                               size_t most_bytes, struct buffer *out, struct error *err);
