#include "base/options.h"
#include "connect/config/parts.h"
#include "log/topics.h"

#define PREFIX "topic.creation."
#define FIELD(name) offsetof(struct topic_group, name)

static const struct weir_option group_options[] = {
    {.name = "include",
     .type = WEIR_LIST,
     .offset = FIELD(include),
     .doc = "Regular expressions for the group's topics."},
    {.name = "exclude",
     .type = WEIR_LIST,
     .offset = FIELD(exclude),
     .doc = "Regular expressions for topics to leave out of it."},
    {.name = "replication.factor",
     .type = WEIR_INT,
     .offset = FIELD(replicas),
     .min = INT16_MIN,
     .max = INT16_MAX,
     .doc = "The replicas of its topics. -1 leaves that to the broker."},
    {.name = "partitions",
     .type = WEIR_INT,
     .offset = FIELD(partitions),
     .min = INT32_MIN,
     .max = INT32_MAX,
     .doc = "The partitions of its topics. -1 leaves that to the broker."},
    {0},
};

static void check_patterns(struct review *review, const char *prefix, const char *name,
                           struct weir_list patterns)
{
    for (size_t i = 0; i < patterns.count; i++) {
        struct error why;
        struct pattern *pattern = pattern_compile(patterns.items[i], &why);

        if (!pattern) {
            review_refuse_value(review, arena_printf(review->arena, "%s%s", prefix, name),
                                "Syntax error in regular expression: %s", why.message);
        }
        pattern_free(pattern);
    }
}

static void check_count(struct review *review, const char *prefix, const char *name, int64_t count,
                        const char *rule)
{
    const char *key = arena_printf(review->arena, "%s%s", prefix, name);

    if (count < 1 && count != TOPIC_DEFAULT && review_text(review, key) &&
        !review_is_refused(review, key)) {
        review_refuse_value(review, key, "%s, or -1 to use the broker's default", rule);
    }
}

/* The default group must give both counts, and takes every topic whatever its lists say. */
static void read_group(struct review *review, const char *alias, bool is_default,
                       struct topic_group *group)
{
    const char *prefix = arena_printf(review->arena, PREFIX "%s.", alias);
    struct section section = {.prefix = prefix, .is_unlisted = true};

    for (size_t i = 0; group_options[i].name; i++) {
        struct weir_option option = group_options[i];

        option.required = is_default && option.type == WEIR_INT;
        if (!is_default || option.required) {
            review_option(review, &option, &section, -1, group);
        }
    }
    check_patterns(review, prefix, "include", group->include);
    check_patterns(review, prefix, "exclude", group->exclude);
    check_count(review, prefix, "partitions", group->partitions,
                "Number of partitions must be positive");
    check_count(review, prefix, "replication.factor", group->replicas,
                "Replication factor must be positive and not larger than the number of brokers in "
                "the Kafka cluster");
    group->config = options_take(review->unread, prefix);
}

static bool uses_groups(struct review *review, const struct common_fields *fields)
{
    const char *key;
    json_t *value;

    json_object_foreach (review->unread, key, value) {
        if (slice_starts_with(slice_of(key), slice_of(PREFIX))) {
            return true;
        }
    }
    return fields->topic_groups.count > 0;
}

static void ignore_list(struct review *review, json_t *config, const char *name)
{
    if (json_object_del(config, name) == 0) {
        json_array_append_new(review->warnings,
                              json_sprintf("\"" PREFIX "default.%s\" has no effect, since the "
                                           "default group takes every other topic.",
                                           name));
    }
}

void topic_groups_read(struct review *review, struct common_fields *fields)
{
    static const char *const everything[] = {".*"};
    struct weir_list aliases = fields->topic_groups;

    if (!classes_check_aliases(review, PREFIX "groups", aliases) || !uses_groups(review, fields)) {
        return;
    }
    if (!review->worker->creates_topics) {
        json_decref(options_take(review->unread, PREFIX));
        json_array_append_new(review->warnings,
                              json_string("\"" PREFIX "*\" has no effect, since the server's "
                                          "topic.creation.enable is false."));
        return;
    }
    struct topic_group *groups = arena_alloc(review->arena, aliases.count + 1, sizeof *groups);
    struct topic_group last = {.include = {everything, COUNT_OF(everything)}};
    size_t count = 0;

    read_group(review, "default", true, &last);
    ignore_list(review, last.config, "include");
    ignore_list(review, last.config, "exclude");
    for (size_t i = 0; i < aliases.count; i++) {
        if (strcmp(aliases.items[i], "default") != 0) {
            groups[count].partitions = last.partitions;
            groups[count].replicas = last.replicas;
            read_group(review, aliases.items[i], false, &groups[count++]);
        }
    }
    groups[count++] = last;
    fields->config.topic_groups = groups;
    fields->config.topic_group_count = count;
}
