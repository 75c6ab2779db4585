/* TopicNameMatches, HasHeaderKey and RecordIsTombstone. */
#include <stdlib.h>

#include "connect/transforms/support.h"
#include "connect/transforms/transforms.h"

struct predicate_config {
    const char *text;
};

static const struct weir_option header_options[] = {
    {.name = "name",
     .type = WEIR_STRING,
     .required = true,
     .check = option_check_text,
     .doc = "The header that a record must have."},
    {0},
};

static bool test_header(void *predicate, const struct weir_record *record)
{
    const struct predicate_config *config = predicate;

    for (size_t i = 0; i < record->header_count; i++) {
        if (strcmp(record->headers[i].name, config->text) == 0) {
            return true;
        }
    }
    return false;
}

static const struct weir_predicate has_header_key = {
    .about =
        TRANSFORM_CLASS("predicates.HasHeaderKey", header_options, sizeof(struct predicate_config)),
    .test = test_header,
};

static bool test_tombstone(void *predicate, const struct weir_record *record)
{
    (void)predicate;
    return datum_is_null(&record->value);
}

static const struct weir_predicate record_is_tombstone = {
    .about = TRANSFORM_CLASS("predicates.RecordIsTombstone", NULL, 0),
    .test = test_tombstone,
};

/* Records of one topic come in runs, so the last answer is mostly the next. */
struct topic_test {
    struct pattern *pattern;
    struct buffer topic;
    bool matches;
};

static const char *check_pattern(const char *value)
{
    return value[0] ? option_check_regex(value) : option_check_text(value);
}

static const struct weir_option topic_options[] = {
    {.name = "pattern",
     .type = WEIR_STRING,
     .required = true,
     .check = check_pattern,
     .doc = "A regular expression, in Java's syntax, that the whole name of the topic must match."},
    {0},
};

static void *open_topic(const void *config, struct weir_error *err)
{
    struct pattern *pattern =
        option_open_regex(((const struct predicate_config *)config)->text, err);

    if (!pattern) {
        return NULL;
    }
    struct topic_test *test = memory_alloc(1, sizeof *test);

    test->pattern = pattern;
    test->matches = pattern_matches(pattern, slice_of(""));
    return test;
}

static bool test_topic(void *predicate, const struct weir_record *record)
{
    struct topic_test *test = predicate;

    if (!record->topic) {
        return false;
    }
    struct slice topic = slice_of(record->topic);

    if (!slice_equal(topic, buffer_slice(&test->topic))) {
        buffer_set(&test->topic, topic);
        test->matches = pattern_matches(test->pattern, topic);
    }
    return test->matches;
}

static void close_topic(void *predicate)
{
    struct topic_test *test = predicate;

    pattern_free(test->pattern);
    buffer_free(&test->topic);
    free(test);
}

static const struct weir_predicate topic_name_matches = {
    .about = TRANSFORM_CLASS("predicates.TopicNameMatches", topic_options,
                             sizeof(struct predicate_config)),
    .open = open_topic,
    .test = test_topic,
    .close = close_topic,
};

const struct weir_predicate *const builtin_predicates[] = {
    &has_header_key,
    &record_is_tombstone,
    &topic_name_matches,
    NULL,
};
