#include "base/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdlib.h>

#include "base/logger.h"
#include "base/memory.h"

enum {
    MOST_MATCH_STEPS = 1000000
};

struct pattern {
    pcre2_code *code;
    pcre2_match_data *groups;
    pcre2_match_context *limits;
};

struct pattern *pattern_compile(const char *text, struct error *err)
{
    int problem;
    size_t offset;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED,
                                     PCRE2_UTF | PCRE2_MATCH_INVALID_UTF, &problem, &offset, NULL);

    if (!code) {
        PCRE2_UCHAR reason[128];

        pcre2_get_error_message(problem, reason, sizeof reason);
        error_set(err, ERROR_CONFIG, "%s near index %zu", (const char *)reason, offset);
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

bool pattern_matches(struct pattern *pattern, struct slice text)
{
    int result =
        pcre2_match(pattern->code, (PCRE2_SPTR)(text.data ? text.data : ""), text.length, 0,
                    PCRE2_ANCHORED | PCRE2_ENDANCHORED, pattern->groups, pattern->limits);

    if (result < PCRE2_ERROR_NOMATCH) {
        logger_write(LOGGER_WARNING, "a regular expression took too long on \"%.*s\"",
                     SLICE_ARGUMENTS(text));
    }
    return result >= 0;
}
