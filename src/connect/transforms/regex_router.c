/* RegexRouter: renames the topics that match a regular expression. */
#include <stdlib.h>

#include "connect/transforms/support.h"

struct router_config {
    const char *regex;
    const char *replacement;
};

struct router {
    const struct router_config *config;
    struct pattern *pattern;
};

static const struct weir_option options[] = {
    {.name = "regex",
     .type = WEIR_STRING,
     .offset = offsetof(struct router_config, regex),
     .required = true,
     .check = option_check_regex,
     .importance = WEIR_IMPORTANCE_HIGH,
     .doc = "A regular expression, in Java's syntax. A topic is renamed if all of it matches."},
    {.name = "replacement",
     .type = WEIR_STRING,
     .offset = offsetof(struct router_config, replacement),
     .required = true,
     .importance = WEIR_IMPORTANCE_HIGH,
     .doc = "The new name, in which $1 and ${name} stand for groups."},
    {0},
};

static void *open_router(const void *config, struct weir_error *err)
{
    struct pattern *pattern = option_open_regex(((const struct router_config *)config)->regex, err);

    if (!pattern) {
        return NULL;
    }
    struct router *router = memory_alloc(1, sizeof *router);

    *router = (struct router){config, pattern};
    return router;
}

/* The kept name, or NULL on failure. */
static char *route(const struct router *router, struct slice topic,
                   struct weir_workspace *workspace, struct weir_error *err)
{
    struct buffer name = {0};
    struct error problem;
    char *kept = NULL;
    bool is_named = true;

    if (pattern_matches(router->pattern, topic)) {
        is_named = pattern_replace_first(router->pattern, topic, router->config->replacement, &name,
                                         &problem);
    } else {
        buffer_append_slice(&name, topic);
    }
    if (is_named) {
        kept = workspace->allocate_kept(workspace, name.length + 1, 1);
        memcpy(kept, buffer_text(&name), name.length);
    } else {
        failure_set(err, problem.code == ERROR_NOT_FOUND ? INDEX_EXCEPTION : ARGUMENT_EXCEPTION,
                    "%s", problem.message);
    }
    buffer_free(&name);
    return kept;
}

static enum weir_verdict apply(void *transform, struct weir_record *record,
                               struct weir_workspace *workspace, struct weir_error *err)
{
    if (!record->topic) {
        failure_set(err, NULL_POINTER_EXCEPTION, "The record has no topic");
        return WEIR_FAIL;
    }
    struct slice topic = slice_of(record->topic);
    void **slot = workspace->memo(workspace, transform, topic.data, topic.length);

    *slot = *slot ? *slot : route(transform, topic, workspace, err);
    if (!*slot) {
        return WEIR_FAIL;
    }
    record->topic = *slot;
    return WEIR_KEEP;
}

static void close_router(void *transform)
{
    pattern_free(((struct router *)transform)->pattern);
    free(transform);
}

const struct weir_transform regex_router = {
    .about = TRANSFORM_CLASS("RegexRouter", options, sizeof(struct router_config)),
    .open = open_router,
    .apply = apply,
    .close = close_router,
};
