/* TimestampRouter: puts the record's date or time into the name of its topic. */
#include <stdlib.h>

#include "connect/transforms/support.h"
#include "data/datetime.h"
#include "format/record/date_format.h"

struct router_config {
    const char *topic_format;
    const char *time_format;
};

struct router {
    const struct router_config *config;
    struct date_format format;
    const char *format_problem; /* Connect reports it only when a record comes. */
    int64_t resolution_ms;
    struct arena arena;

    /* The last name, and what it was made from. */
    struct buffer name;
    struct buffer topic;
    int64_t period;
    bool has_name;
    struct buffer time;
    struct buffer half_done;
};

static const struct weir_option options[] = {
    {.name = "topic.format",
     .type = WEIR_STRING,
     .offset = offsetof(struct router_config, topic_format),
     .default_value = "${topic}-${timestamp}",
     .importance = WEIR_IMPORTANCE_HIGH,
     .doc = "The new name, in which ${topic} is the old one and ${timestamp} the record's time."},
    {.name = "timestamp.format",
     .type = WEIR_STRING,
     .offset = offsetof(struct router_config, time_format),
     .default_value = "yyyyMMdd",
     .importance = WEIR_IMPORTANCE_HIGH,
     .doc = "How the time is written, in UTC, as for Java's SimpleDateFormat."},
    {0},
};

static void *open_router(const void *config, struct weir_error *err)
{
    struct router *router = memory_alloc(1, sizeof *router);

    (void)err;
    router->config = config;
    router->format_problem =
        date_format_compile(router->config->time_format, &router->arena, &router->format);
    router->resolution_ms = date_format_resolution_ms(&router->format);
    return router;
}

static void substitute(const char *text, const char *placeholder, struct slice value,
                       struct buffer *out)
{
    out->length = 0;
    for (const char *found; (found = strstr(text, placeholder));) {
        buffer_append(out, text, (size_t)(found - text));
        buffer_append_slice(out, value);
        text = found + strlen(placeholder);
    }
    buffer_append_text(out, text);
}

static void make_name(struct router *router, struct slice topic, int64_t millis)
{
    router->time.length = 0;
    date_format_print(&router->format, millis, &router->time);
    substitute(router->config->topic_format, "${topic}", topic, &router->half_done);
    substitute(buffer_text(&router->half_done), "${timestamp}", buffer_slice(&router->time),
               &router->name);
    buffer_set(&router->topic, topic);
    router->has_name = true;
}

static bool check(const struct router *router, const struct weir_record *record,
                  struct weir_error *err)
{
    if (record->timestamp_ms == WEIR_NONE) {
        return FAIL_DATA(err, "Timestamp missing on record");
    }
    if (router->format_problem) {
        return FAIL_AS(err, ARGUMENT_EXCEPTION, "%s in timestamp.format", router->format_problem);
    }
    return record->topic || FAIL_AS(err, NULL_POINTER_EXCEPTION, "The record has no topic");
}

static enum weir_verdict apply(void *transform, struct weir_record *record,
                               struct weir_workspace *workspace, struct weir_error *err)
{
    struct router *router = transform;

    if (!check(router, record, err)) {
        return WEIR_FAIL;
    }
    struct slice topic = slice_of(record->topic);
    int64_t period = floor_divide(record->timestamp_ms, router->resolution_ms);

    if (!router->has_name || period != router->period ||
        !slice_equal(topic, buffer_slice(&router->topic))) {
        make_name(router, topic, record->timestamp_ms);
        router->period = period;
    }
    record->topic = datum_copy_text(workspace, buffer_slice(&router->name)).data;
    return WEIR_KEEP;
}

static void close_router(void *transform)
{
    struct router *router = transform;

    arena_free(&router->arena);
    buffer_free(&router->name);
    buffer_free(&router->topic);
    buffer_free(&router->time);
    buffer_free(&router->half_done);
    free(router);
}

const struct weir_transform timestamp_router = {
    .about = TRANSFORM_CLASS("TimestampRouter", options, sizeof(struct router_config)),
    .open = open_router,
    .apply = apply,
    .close = close_router,
};
