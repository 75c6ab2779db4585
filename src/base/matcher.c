#include "base/matcher.h"

enum {
    MOST_STEPS_AT_ONE_PLACE = 1000 * 1000,
    MOST_STEPS = 20 * 1000 * 1000,
    MORE_STEPS_FOR_EACH_BYTE = 50,
    STEP_WORK = 16, /* To pass over a byte is 1. */
    LONGEST_UNCOUNTED = 8 * 1024,
    MOST_HEAP_KILOBYTES = 16 * 1024,
    AUTOMATON_WORDS = 6000,
};

static int on_step(pcre2_callout_block *block, void *context)
{
    struct matcher *matcher = context;
    size_t position = block->current_position;

    if (block->callout_number == 0) {
        return matcher->wanted_end != SIZE_MAX && position != matcher->wanted_end;
    }
    matcher->work += STEP_WORK + (position > matcher->position ? position - matcher->position : 0);
    matcher->position = position;
    return matcher->work > matcher->most_work ? PCRE2_ERROR_MATCHLIMIT : 0;
}

static pcre2_code *compile(struct slice source, uint32_t options, struct error *err)
{
    PCRE2_UCHAR reason[128];
    PCRE2_SIZE offset;
    int status;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)(source.data ? source.data : ""), source.length,
                                     options, &status, &offset, NULL);

    if (!code) {
        pcre2_get_error_message(status, reason, sizeof reason);
        error_set(err, ERROR_CONFIG, "%s", (const char *)reason);
    }
    return code;
}

bool matcher_compile(struct matcher *matcher, struct slice source, uint32_t options,
                     struct error *err)
{
    *matcher = (struct matcher){
        .code = compile(source, options, err), .wanted_end = SIZE_MAX, .options = options};
    if (!matcher->code) {
        return false;
    }
    buffer_set(&matcher->source, source);
    matcher->match = pcre2_match_data_create_from_pattern(matcher->code, NULL);
    matcher->context = pcre2_match_context_create(NULL);
    pcre2_set_heap_limit(matcher->context, MOST_HEAP_KILOBYTES);
    pcre2_set_callout(matcher->context, on_step, matcher);
    return true;
}

void matcher_free(struct matcher *matcher)
{
    pcre2_match_context_free(matcher->context);
    pcre2_match_data_free(matcher->match);
    pcre2_code_free(matcher->counting_code);
    pcre2_code_free(matcher->code);
    buffer_free(&matcher->source);
}

void matcher_accelerate(struct matcher *matcher)
{
    matcher->is_accelerated = pcre2_jit_compile(matcher->code, PCRE2_JIT_COMPLETE) == 0;
}

/* False if the pattern is too large to hold the calls. */
static bool begin_counting(struct matcher *matcher, struct slice text, size_t from, uint64_t work)
{
    struct error unused;

    if (!matcher->counting_code) {
        matcher->counting_code =
            compile(buffer_slice(&matcher->source), matcher->options | PCRE2_AUTO_CALLOUT, &unused);
        if (matcher->counting_code && matcher->is_accelerated) {
            pcre2_jit_compile(matcher->counting_code, PCRE2_JIT_COMPLETE);
        }
    }
    matcher->work = work;
    matcher->most_work = (MOST_STEPS + MORE_STEPS_FOR_EACH_BYTE * text.length) * STEP_WORK;
    matcher->position = from;
    return matcher->counting_code != NULL;
}

static int backtrack(struct matcher *matcher, const pcre2_code *code, struct slice text,
                     size_t from, uint32_t options, size_t most_steps)
{
    int status = PCRE2_ERROR_JIT_STACKLIMIT;

    pcre2_set_match_limit(matcher->context, most_steps < MOST_STEPS_AT_ONE_PLACE
                                                ? (uint32_t)most_steps
                                                : MOST_STEPS_AT_ONE_PLACE);
    for (int i = 0; i < 2 && status == PCRE2_ERROR_JIT_STACKLIMIT; i++) {
        status = pcre2_match(code, (PCRE2_SPTR)(text.data ? text.data : ""), text.length, from,
                             options | (i ? PCRE2_NO_JIT : 0), matcher->match, matcher->context);
    }
    return status;
}

int matcher_backtrack(struct matcher *matcher, struct slice text, size_t from, uint32_t options,
                      uint64_t *work)
{
    size_t share = MOST_STEPS / (text.length + 1); /* Of each place. */

    if (text.length <= LONGEST_UNCOUNTED) {
        int status = backtrack(matcher, matcher->code, text, from, options, share);

        if (status != PCRE2_ERROR_MATCHLIMIT) {
            return status;
        }
    }
    if (!begin_counting(matcher, text, from, *work)) {
        return backtrack(matcher, matcher->code, text, from, options, share);
    }
    int status = backtrack(matcher, matcher->counting_code, text, from, options, SIZE_MAX);

    *work = matcher->work;
    return status;
}

int matcher_run_automaton(struct matcher *matcher, struct slice text, size_t from, uint32_t options,
                          uint64_t *work)
{
    bool counts = text.length > LONGEST_UNCOUNTED && begin_counting(matcher, text, from, *work);
    int words[AUTOMATON_WORDS];

    pcre2_set_match_limit(matcher->context, MOST_STEPS_AT_ONE_PLACE);
    int status = pcre2_dfa_match(counts ? matcher->counting_code : matcher->code,
                                 (PCRE2_SPTR)text.data, text.length, from, options, matcher->match,
                                 matcher->context, words, COUNT_OF(words));

    *work = counts ? matcher->work : *work;
    return status;
}
