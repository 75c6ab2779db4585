/*
 * matcher.h - a regular expression in PCRE2's syntax, with a bound on all the work for one text.
 *
 * PCRE2's own limit starts again at each place in the text, and leaves out the bytes that a repeat
 * passes over. So a text that is long, or costly at some place, is searched by a second program,
 * which calls back at each step and is several times slower. Steps are counted and not timed,
 * because a view must get the same outcome when a row goes as when it came.
 *
 * Threads: one at a time.
 */
#pragma once

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/buffer.h"
#include "base/error.h"

struct matcher {
    pcre2_code *code;
    pcre2_match_data *match;
    size_t wanted_end; /* A "(?C)" passes only at this offset, unless it is SIZE_MAX. */

    /* The rest is its own. */
    pcre2_code *counting_code; /* Made when it is first needed. */
    pcre2_match_context *context;
    struct buffer source;
    uint32_t options;
    bool is_accelerated;
    uint64_t work; /* These three are of the call under way. */
    uint64_t most_work;
    size_t position;
};

/* It must not move afterwards. The error's message is PCRE2's. A failure leaves nothing to free. */
MUST_CHECK bool matcher_compile(struct matcher *matcher, struct slice source, uint32_t options,
                                struct error *err);
void matcher_free(struct matcher *matcher);
/* Compiles it to machine code, if that can be done. */
void matcher_accelerate(struct matcher *matcher);

/*
 * As pcre2_match and pcre2_dfa_match. `work` is 0 for a new text, and is kept between the searches
 * of one. Too much of it gives PCRE2_ERROR_MATCHLIMIT.
 */
int matcher_backtrack(struct matcher *matcher, struct slice text, size_t from, uint32_t options,
                      uint64_t *work);
int matcher_run_automaton(struct matcher *matcher, struct slice text, size_t from, uint32_t options,
                          uint64_t *work);
