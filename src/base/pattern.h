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
