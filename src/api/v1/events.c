#include "api/v1/events.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "api/api.h"
#include "api/v1/audience.h"
#include "api/v1/view_read.h"
#include "base/json.h"
#include "base/logger.h"
#include "base/map.h"
#include "base/memory.h"
#include "cache/row_changes.h"
#include "http/stream.h"

enum {
    KEYS_IN_A_FILL = 1024,
    BYTES_IN_A_FILL = 64 * 1024,
};

struct events {
    struct http_stream *stream;
    struct board *board;
    struct audience *audience;
    struct subscription subscription;
    struct listener listener;
    bool is_subscribed;
    _Atomic bool owes_heartbeat;

    struct http_request target; /* A copy of the path and the parameters, to read for each plan. */
    struct row_selection selection;
    bool is_for_key;
    uint64_t empty_id; /* That of no rows. */

    uint64_t id;
    bool has_begun;       /* The client has rows, which `id` stands for. */
    struct reading given; /* It has a publication if those rows are known to be its. */
    struct reading latest;
    struct key_log written;
    struct row_changes *changes; /* Under way, from the one to the other. */
    bool
        is_measuring; /* It only adds up the latest's rows, to learn whether the client has them. */
    uint64_t measure;
    bool has_told_failure;
    struct buffer out;
};

/* The request */

static bool select_key(struct events *events, const struct plan *plan, struct error *err)
{
    const struct value *key = parameters_key(&events->target, plan, err);
    struct row_filter *filters =
        arena_alloc(&events->target.arena, plan->key.count, sizeof *filters);

    for (size_t i = 0; key && i < plan->key.count; i++) {
        filters[i] = (struct row_filter){plan->key.columns[i], FILTER_IN, &key[i], 1};
    }
    events->selection = (struct row_selection){.filters = filters, .filter_count = plan->key.count};
    return key != NULL;
}

static bool select_rows(struct events *events, const struct plan *plan, struct error *err)
{
    if (!plan->has_key) {
        error_set(err, ERROR_UNSUPPORTED, "view \"%s\" has no key", events->subscription.name);
        error_cause(err, "Without one, an event cannot say which row has changed.");
        error_hint(err, "Replace the view with one that has a PRIMARY KEY clause.");
        return false;
    }
    events->is_for_key = parameters_name_a_key(&events->target, plan);
    return events->is_for_key ? select_key(events, plan, err)
                              : parameters_filters(&events->target, plan, &events->selection, err);
}

static void copy_target(struct events *events, const struct http_request *request)
{
    struct http_request *target = &events->target;
    struct arena *arena = &target->arena;

    target->segments = arena_alloc(arena, request->segment_count, sizeof *target->segments);
    target->parameters = arena_alloc(arena, request->parameter_count, sizeof *target->parameters);
    target->ends_in_slash = request->ends_in_slash;
    for (size_t i = 0; i < request->segment_count; i++) {
        target->segments[target->segment_count++] = arena_string(arena, request->segments[i]);
        events->empty_id = events->empty_id * 31 + map_hash(slice_of(request->segments[i]));
    }
    for (const struct http_field *field = request->parameters;
         field < request->parameters + request->parameter_count; field++) {
        if (!parameters_is_freshness(field)) {
            target->parameters[target->parameter_count++] = (struct http_field){
                arena_string(arena, field->name), arena_string(arena, field->value)};
            events->empty_id +=
                map_hash(slice_of(field->name)) * 31 ^ map_hash(slice_of(field->value));
        }
    }
}

/* Writing */

static void write_event(struct events *events, const char *type, struct slice data)
{
    if (type) {
        buffer_printf(&events->out, "event: %s\n", type);
    }
    buffer_printf(&events->out, "id: %016" PRIx64 "\ndata: ", events->id);
    char *text = buffer_reserve(&events->out, data.length);

    /* A json column keeps its line breaks, which are only white space, and would end the line. */
    for (size_t i = 0; i < data.length; i++) {
        text[i] = (char)(data.data[i] == '\n' || data.data[i] == '\r' ? ' ' : data.data[i]);
    }
    events->out.length += data.length;
    buffer_append_text(&events->out, "\n\n");
}

static void write_error(struct events *events, const char *type, const struct error *err)
{
    json_t *body = json_pack("{so}", "message", json_of_error(err));
    struct buffer text = {0};

    json_append(body, &text);
    write_event(events, type, buffer_slice(&text));
    buffer_free(&text);
    json_decref(body);
}

static uint64_t hash_of(struct slice row)
{
    return row.length ? map_hash(row) : 0;
}

static void write_change(struct events *events, const struct row_change *change)
{
    events->id += hash_of(change->after) - hash_of(change->before);
    if (change->after.length) {
        write_event(events, NULL, change->after);
    } else if (change->before.length) {
        write_event(events, events->is_for_key ? NULL : "delete",
                    events->is_for_key ? slice_of("null") : change->before);
    }
}

/* Comparing */

static void forget_given(struct events *events)
{
    reading_release(&events->given);
    events->given = (struct reading){0};
}

static void keep_place(struct events *events)
{
    if (events->given.publication && !events->is_for_key && !events->changes) {
        audience_keep_place(events->audience, events->id, &events->given);
    }
}

static void begin_comparison(struct events *events)
{
    bool has_base = events->given.publication != NULL;

    events->is_measuring = !has_base && events->has_begun;
    events->measure = events->empty_id;
    events->changes = row_changes_open(has_base ? &events->given : NULL, &events->latest,
                                       &events->selection, &events->written);
}

static void end_comparison(struct events *events)
{
    bool must_start_over = events->is_measuring && events->measure != events->id;

    row_changes_close(events->changes);
    events->changes = NULL;
    if (must_start_over) {
        events->id = events->empty_id;
        events->has_begun = false;
        if (!events->is_for_key) {
            write_event(events, "reset", slice_of("null"));
        }
        begin_comparison(events);
        return;
    }
    if (!events->has_begun && events->is_for_key && events->id == events->empty_id) {
        write_event(events, NULL, slice_of("null"));
    }
    events->has_begun = true;
    forget_given(events);
    events->given = events->latest;
    events->latest = (struct reading){0};
    key_log_clear(&events->written);
    keep_place(events);
}

static bool compare_some(struct events *events, struct error *err)
{
    struct row_change change;

    for (size_t i = 0;
         events->changes && i < KEYS_IN_A_FILL && events->out.length < BYTES_IN_A_FILL; i++) {
        enum store_result result = row_changes_next(events->changes, &change, err);

        if (result == STORE_FAILED) {
            return false;
        }
        if (result == STORE_MISSING) {
            end_comparison(events);
        } else if (events->is_measuring) {
            events->measure += hash_of(change.after);
        } else {
            write_change(events, &change);
        }
    }
    return true;
}

/* False if the stream must end. */
static bool take_latest(struct events *events, struct error *err)
{
    struct reading *latest = &events->latest;

    if (!board_take_changes(events->board, &events->subscription, latest, &events->written, err)) {
        return false;
    }
    if (latest->state == VIEW_FAILED && !events->has_told_failure) {
        write_error(events, "failed", latest->error);
    }
    if (latest->state == VIEW_LIVE && events->has_told_failure) {
        write_event(events, "live", slice_of("null"));
    }
    events->has_told_failure =
        latest->state == VIEW_FAILED || (events->has_told_failure && latest->state != VIEW_LIVE);
    if (latest->state != VIEW_LIVE) {
        reading_release(latest);
        *latest = (struct reading){0};
        keep_place(events);
        forget_given(events);
        return true;
    }
    if (events->given.publication && events->given.shape->plan != latest->shape->plan) {
        forget_given(events);
    }
    if ((!events->given.publication || events->written.has_gap) &&
        !select_rows(events, latest->shape->plan, err)) {
        return false;
    }
    begin_comparison(events);
    return true;
}

/* The stream */

static bool fill(void *context)
{
    struct events *events = context;
    bool was_comparing = events->changes != NULL;
    struct error err;
    bool is_well = (was_comparing || take_latest(events, &err)) && compare_some(events, &err);

    if (atomic_exchange(&events->owes_heartbeat, false) && events->out.length == 0) {
        buffer_append_text(&events->out, ":\n\n");
    }
    if (is_well) {
        http_stream_write(events->stream, buffer_slice(&events->out));
        http_stream_flush(events->stream);
    } else {
        if (err.code != ERROR_UNAVAILABLE) {
            write_error(events, "end", &err);
        }
        http_stream_end(events->stream, buffer_slice(&events->out));
    }
    buffer_reset(&events->out);
    return is_well && (was_comparing || events->changes);
}

static void wake(void *context)
{
    http_stream_wake(((struct events *)context)->stream);
}

static void beat(void *context)
{
    ((struct events *)context)->owes_heartbeat = true;
    wake(context);
}

static void release(void *context)
{
    struct events *events = context;

    if (events->is_subscribed) {
        audience_leave(events->audience, &events->listener);
        board_unsubscribe(events->board, &events->subscription);
    }
    keep_place(events);
    row_changes_close(events->changes);
    reading_release(&events->given);
    reading_release(&events->latest);
    buffer_free(&events->written.ids);
    buffer_free(&events->out);
    arena_free(&events->target.arena);
    free(events);
}

void events_open(struct http_request *request, const struct reading *reading)
{
    struct events *events = memory_alloc(1, sizeof *events);
    const char *last_id = http_header(request, "Last-Event-ID");
    struct http_stream_spec spec = {
        .fill = fill, .pool = HTTP_READ_POOL, .release = release, .context = events};
    struct error err;

    copy_target(events, request);
    events->board = view_read_board(request);
    events->audience = ((const struct api *)request->context)->audience;
    events->subscription =
        (struct subscription){.name = events->target.segments[2], .wake = wake, .context = events};
    events->listener = (struct listener){.beat = beat, .context = events};
    events->has_begun = last_id && *last_id;
    events->id = events->has_begun ? strtoull(last_id, NULL, 16) : events->empty_id;
    events->owes_heartbeat = true; /* So that the client hears something at once. */
    if (select_rows(events, reading->shape->plan, &err)) {
        events->stream = http_stream_open(request, &spec, &err);
    }
    if (!events->stream) {
        release(events);
        http_fail(request, &err);
        return;
    }
    if (events->has_begun && !audience_find_place(events->audience, events->id, &events->given)) {
        logger_write(LOGGER_DEBUG, "a client of view \"%s\" resumes from a place that is not kept",
                     events->subscription.name);
    }
    request->content_type = "text/event-stream";
    http_add_header(request, "Cache-Control", "no-store");
    events->is_subscribed = true;
    board_subscribe(events->board, &events->subscription);
    audience_join(events->audience, &events->listener);
}
