/*
 * regex_search.h - the matches that PostgreSQL finds for a regular expression.
 *
 * Threads: a search stays on its thread, and lasts until that thread starts another.
 */
#pragma once

#include "base/arena.h"
#include "expr/functions/regex_syntax.h"

struct regex;

struct regex_search {
    struct regex *regex;
    struct slice text;
    size_t from; /* Where the next match may start. */
    size_t group_count;
    size_t start; /* Of the current match. */
    size_t end;
    uint64_t work;
    bool has_failed; /* It passed the limit on work, and the error says so. */
    struct error *err;
};

/* With `needs_extent` unset, only whether there is a match can be asked. */
MUST_CHECK bool regex_search_start(struct regex_search *search, struct slice pattern,
                                   struct regex_options options, bool needs_extent,
                                   struct arena *arena, struct error *err);
bool regex_search_any(struct regex_search *search);
bool regex_search_next(struct regex_search *search);
/* Of the current match, which is group 0. False if the group took no part in it. */
bool regex_search_group(const struct regex_search *search, size_t group, struct slice *out);
