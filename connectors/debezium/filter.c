#include "debezium/filter.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/memory.h"
#include "base/text.h"

/* Moves the next pattern from the list to `pattern`. */
static void take_pattern(const char **list, struct buffer *pattern)
{
    const char *next = *list;

    pattern->length = 0;
    for (; *next && *next != ','; next++) {
        if (next[0] == '\\' && next[1] == ',') {
            next++;
        } else if (next[0] == '\\' && next[1]) {
            buffer_append_byte(pattern, (uint8_t)*next++);
        }
        buffer_append_byte(pattern, (uint8_t)*next);
    }
    *list = *next ? next + 1 : next;
}

bool name_filter_add(struct name_filter *filter, const char *setting, struct slice text,
                     struct error *err)
{
    uint32_t flags = PCRE2_ANCHORED | PCRE2_ENDANCHORED | PCRE2_CASELESS | PCRE2_UTF;
    int status;
    PCRE2_SIZE offset;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)text.data, text.length, flags, &status, &offset, NULL);

    if (!code) {
        PCRE2_UCHAR reason[256];

        pcre2_get_error_message(status, reason, sizeof reason);
        error_set(err, ERROR_CONFIG, "invalid regular expression \"%.*s\" in \"%s\"",
                  SLICE_ARGUMENTS(text), setting);
        error_cause(err, "At offset %zu: %s.", offset, (const char *)reason);
        error_hint(err, "Give regular expressions between commas. \".*\" matches any text.");
        return false;
    }
    filter->patterns = memory_resize(filter->patterns, filter->count + 1, sizeof(void *));
    filter->patterns[filter->count++] = code;
    return true;
}

bool name_filter_add_list(struct name_filter *filter, const char *setting, const char *list,
                          struct error *err)
{
    struct buffer pattern = {0};
    bool compiled = true;

    while (compiled && list && *list) {
        take_pattern(&list, &pattern);

        struct slice text = text_trim(buffer_slice(&pattern));

        compiled = !text.length || name_filter_add(filter, setting, text, err);
    }
    buffer_free(&pattern);
    return compiled;
}

bool name_filter_compile(struct name_filter *filter, const char *subject, const char *include,
                         const char *exclude, struct error *err)
{
    filter->excludes = exclude && *exclude;
    if (filter->excludes && include && *include) {
        error_set(err, ERROR_CONFIG, "\"%s.include.list\" and \"%s.exclude.list\" are both set",
                  subject, subject);
        error_hint(err, "Remove one of them.");
        return false;
    }
    struct buffer setting = {0};

    buffer_printf(&setting, "%s.%s.list", subject, filter->excludes ? "exclude" : "include");
    bool compiled = name_filter_add_list(filter, buffer_text(&setting),
                                         filter->excludes ? exclude : include, err);

    buffer_free(&setting);
    return compiled;
}

bool name_filter_accepts(const struct name_filter *filter, const char *name)
{
    if (!filter->count) {
        return true;
    }
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
    int status = PCRE2_ERROR_NOMATCH;

    for (size_t i = 0; i < filter->count && status == PCRE2_ERROR_NOMATCH; i++) {
        status = pcre2_match(filter->patterns[i], (PCRE2_SPTR)name, PCRE2_ZERO_TERMINATED, 0, 0,
                             match, NULL);
    }
    pcre2_match_data_free(match);
    /* A name that could not be tested is left out, whichever list this is. */
    return filter->excludes ? status == PCRE2_ERROR_NOMATCH : status >= 0;
}

bool name_filter_matches(const struct name_filter *filter, const char *name)
{
    return filter->count > 0 && name_filter_accepts(filter, name);
}

void name_filter_free(struct name_filter *filter)
{
    for (size_t i = 0; i < filter->count; i++) {
        pcre2_code_free(filter->patterns[i]);
    }
    free(filter->patterns);
    *filter = (struct name_filter){0};
}
