/*
 * The state is {"signals", "incremental", "blocking", "paused"}. A signal is {"id", "type",
 * "data"}, as it was inserted. The other lists hold {"namespace", "name", "filter", "surrogate"},
 * and the table under way has "after" too.
 */
#include "debezium/signals.h"

#include <stdlib.h>
#include <strings.h>

#include "base/clock.h"
#include "base/json.h"
#include "debezium/chunk.h"
#include "debezium/state.h"

enum {
    MOST_WAITING_SIGNALS = 1000
};

struct debezium_signals {
    struct debezium_emitter *emitter;
    struct debezium_reader reader;
    struct arena arena;
    struct weir_datum partition;
    json_t *state;
    bool has_changed;
    struct chunk *chunk; /* While a window is open. */
};

/* One signal, while its tables are being found. */
struct request {
    json_t *data;
    struct name_filter tables;
    json_t *found;
};

static json_t *list_of(const struct debezium_signals *signals, const char *name)
{
    return json_object_get(signals->state, name);
}

static const char *string_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));

    return text && text[0] ? text : NULL;
}

PRINTF_LIKE(3, 4)
static void report(struct debezium_signals *signals, enum weir_log_level level, const char *format,
                   ...)
{
    struct weir_task_host *host = signals->emitter->host;
    struct buffer text = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    host->log(host, level, buffer_text(&text));
    buffer_free(&text);
}

/* The stream */

static void take_signal(struct debezium_signals *signals, const struct debezium_table *table,
                        const struct weir_value *row)
{
    static const char *const names[] = {"id", "type", "data"};

    if (table->column_count != COUNT_OF(names)) {
        report(signals, WEIR_LOG_WARNING,
               "ignoring a signal: table \"%s\" must have exactly the "
               "columns id, type and data",
               table->id);
        return;
    }
    if (json_array_size(list_of(signals, "signals")) >= MOST_WAITING_SIGNALS) {
        report(signals, WEIR_LOG_WARNING, "ignoring a signal: one transaction may hold %d",
               MOST_WAITING_SIGNALS);
        return;
    }
    json_t *signal = json_object();

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        size_t length = row[i].kind == WEIR_VALUE_TEXT ? row[i].length : 0;

        json_object_set_new(signal, names[i], json_of_text((struct slice){row[i].data, length}));
    }
    json_array_append_new(list_of(signals, "signals"), signal);
    signals->has_changed = true;
}

static void observe(void *observer, const struct debezium_table *table,
                    const struct debezium_change *change)
{
    struct debezium_signals *signals = observer;

    if (table->is_signal_table && change->operation == 'c') {
        take_signal(signals, table, change->new_row);
    }
    if (signals->chunk) {
        chunk_evict(signals->chunk, table, change);
    }
}

/* Signals */

static bool matches(const char *pattern, const char *id)
{
    struct name_filter filter = {0};
    struct error unused;
    bool is_match = pattern && (debezium_names_table(pattern, id) ||
                                (name_filter_add(&filter, "", slice_of(pattern), &unused) &&
                                 name_filter_accepts(&filter, id)));

    name_filter_free(&filter);
    return is_match;
}

static const char *filter_for(const json_t *data, const char *id)
{
    const json_t *conditions = json_object_get(data, "additional-conditions");

    for (size_t i = 0; i < json_array_size(conditions); i++) {
        const json_t *condition = json_array_get(conditions, i);

        if (matches(string_at(condition, "data-collection"), id)) {
            return string_at(condition, "filter");
        }
    }
    return string_at(data, "additional-condition");
}

static bool is_named(const json_t *data, const char *id)
{
    const json_t *names = json_object_get(data, "data-collections");

    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));

        if (name && debezium_names_table(name, id)) {
            return true;
        }
    }
    return false;
}

static void note_table(void *argument, const char *namespace, const char *name)
{
    struct request *request = argument;
    struct arena arena = {0};
    const char *id = arena_printf(&arena, "%s.%s", namespace, name);

    if (name_filter_matches(&request->tables, id) || is_named(request->data, id)) {
        json_array_append_new(request->found,
                              json_pack("{ss ss ss* ss*}", "namespace", namespace, "name", name,
                                        "filter", filter_for(request->data, id), "surrogate",
                                        string_at(request->data, "surrogate-key")));
    }
    arena_free(&arena);
}

static bool find_tables(struct debezium_signals *signals, struct request *request,
                        struct error *err)
{
    const json_t *patterns = json_object_get(request->data, "data-collections");

    for (size_t i = 0; i < json_array_size(patterns); i++) {
        const char *pattern = json_string_value(json_array_get(patterns, i));

        if (pattern &&
            !name_filter_add(&request->tables, "data-collections", slice_of(pattern), err)) {
            return false;
        }
    }
    return signals->reader.list_tables(signals->reader.context, note_table, request, err);
}

static bool execute(struct debezium_signals *signals, struct request *request, struct error *err)
{
    const char *type = string_at(request->data, "type");
    bool is_blocking = type && strcasecmp(type, "blocking") == 0;

    if (type && !is_blocking && strcasecmp(type, "incremental") != 0) {
        error_set(err, ERROR_INVALID, "a snapshot's type is incremental or blocking");
        return false;
    }
    if (!find_tables(signals, request, err)) {
        return false;
    }
    json_array_extend(list_of(signals, is_blocking ? "blocking" : "incremental"), request->found);
    error_set(err, ERROR_INVALID, "its data-collections match no captured table");
    return json_array_size(request->found) > 0;
}

static bool is_among(const json_t *table, const json_t *tables)
{
    for (size_t i = 0; i < json_array_size(tables); i++) {
        const json_t *other = json_array_get(tables, i);

        if (json_equal(json_object_get(table, "namespace"), json_object_get(other, "namespace")) &&
            json_equal(json_object_get(table, "name"), json_object_get(other, "name"))) {
            return true;
        }
    }
    return false;
}

static bool stop(struct debezium_signals *signals, struct request *request, struct error *err)
{
    json_t *queue = list_of(signals, "incremental");

    if (!find_tables(signals, request, err)) {
        return false;
    }
    debezium_signals_drop_window(signals);
    for (size_t i = json_array_size(queue); i-- > 0;) {
        if (request->tables.count == 0 || is_among(json_array_get(queue, i), request->found)) {
            json_array_remove(queue, i);
        }
    }
    return true;
}

static bool obey(struct debezium_signals *signals, const char *type, struct request *request,
                 struct error *err)
{
    if (strcmp(type, "execute-snapshot") == 0) {
        return execute(signals, request, err);
    }
    if (strcmp(type, "stop-snapshot") == 0) {
        return stop(signals, request, err);
    }
    if (strcmp(type, "pause-snapshot") == 0 || strcmp(type, "resume-snapshot") == 0) {
        json_object_set_new(signals->state, "paused", json_boolean(type[0] == 'p'));
    } else if (strcmp(type, "log") == 0) {
        const char *message = string_at(request->data, "message");

        report(signals, WEIR_LOG_INFO, "signal: %s", message ? message : "");
    } else if (!slice_starts_with(slice_of(type), slice_of("snapshot-window-"))) {
        error_set(err, ERROR_INVALID, "its type \"%s\" is unknown", type);
        return false;
    }
    return true;
}

/* A signal that makes no sense is logged and passed over: its row cannot be corrected. */
static bool act_on(struct debezium_signals *signals, const json_t *signal, struct error *err)
{
    const char *data = string_at(signal, "data");
    struct request request = {json_parse_object(slice_of(data ? data : "{}"), err),
                              .found = json_array()};
    bool was_obeyed =
        request.data &&
        obey(signals, json_string_value(json_object_get(signal, "type")), &request, err);

    json_decref(request.data);
    json_decref(request.found);
    name_filter_free(&request.tables);
    if (!was_obeyed && err->code != ERROR_UNAVAILABLE) {
        report(signals, WEIR_LOG_WARNING, "ignoring signal \"%s\": %s",
               json_string_value(json_object_get(signal, "id")), err->message);
    }
    return was_obeyed || err->code != ERROR_UNAVAILABLE;
}

/* Windows */

static void finish_table(struct debezium_signals *signals, const struct error *why)
{
    json_t *queue = list_of(signals, "incremental");
    const json_t *table = json_array_get(queue, 0);

    report(signals, why ? WEIR_LOG_WARNING : WEIR_LOG_INFO,
           "the signalled snapshot of table \"%s.%s\" %s%s%s%s", string_at(table, "namespace"),
           string_at(table, "name"), why ? "is given up: " : "is complete", why ? why->message : "",
           why && why->cause[0] ? ". " : "", why ? why->cause : "");
    json_array_remove(queue, 0);
    signals->has_changed = true;
}

static bool open_window(struct debezium_signals *signals, const json_t *entry, struct error *err)
{
    struct debezium_table *table = signals->reader.describe(
        signals->reader.context, string_at(entry, "namespace"), string_at(entry, "name"), err);
    struct chunk_request request = {.filter = string_at(entry, "filter"),
                                    .surrogate = string_at(entry, "surrogate"),
                                    .after = json_object_get(entry, "after"),
                                    .limit = signals->emitter->config->chunk_size};

    signals->chunk = table ? chunk_read(&signals->reader, table, &request, err) : NULL;
    if (!signals->chunk && err->code != ERROR_UNAVAILABLE) {
        finish_table(signals, err);
        return true;
    }
    return signals->chunk != NULL;
}

bool debezium_signals_work(struct debezium_signals *signals, struct error *err)
{
    json_t *waiting = list_of(signals, "signals");

    while (json_array_size(waiting) > 0) {
        if (!act_on(signals, json_array_get(waiting, 0), err)) {
            return false;
        }
        /* A pause is of the snapshot under way, and must not hold up a later one. */
        if (json_array_size(list_of(signals, "incremental")) == 0) {
            json_object_del(signals->state, "paused");
        }
        json_array_remove(waiting, 0);
        signals->has_changed = true;
    }
    const json_t *next = json_array_get(list_of(signals, "incremental"), 0);
    bool is_early = (int64_t)signals->emitter->snapshot_due_ms > clock_steady_ms();

    return !next || is_early || signals->chunk || json_is_true(list_of(signals, "paused")) ||
           open_window(signals, next, err);
}

bool debezium_signals_have_window(const struct debezium_signals *signals)
{
    return signals->chunk != NULL;
}

bool debezium_signals_close_window(struct debezium_signals *signals, struct debezium_origin origin,
                                   struct error *err)
{
    origin.snapshot = SNAPSHOT_INCREMENTAL;
    if (!chunk_send(signals->chunk, signals->emitter, &origin, err)) {
        return false;
    }
    json_t *last = chunk_last_key(signals->chunk);

    if (last) {
        json_object_set_new(json_array_get(list_of(signals, "incremental"), 0), "after", last);
        signals->has_changed = true;
    } else {
        finish_table(signals, NULL);
    }
    debezium_signals_drop_window(signals);
    return true;
}

void debezium_signals_drop_window(struct debezium_signals *signals)
{
    chunk_free(signals->chunk);
    signals->chunk = NULL;
}

struct blocking_request *debezium_signals_blocking(const struct debezium_signals *signals,
                                                   struct arena *arena, size_t *count)
{
    const json_t *queue = list_of(signals, "blocking");

    *count = json_array_size(queue);
    struct blocking_request *requests = arena_alloc(arena, *count, sizeof *requests);

    for (size_t i = 0; i < *count; i++) {
        const json_t *entry = json_array_get(queue, i);

        requests[i] = (struct blocking_request){arena_string(arena, string_at(entry, "namespace")),
                                                arena_string(arena, string_at(entry, "name")),
                                                arena_string(arena, string_at(entry, "filter"))};
    }
    return requests;
}

void debezium_signals_finish_blocking(struct debezium_signals *signals, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        json_array_remove(list_of(signals, "blocking"), 0);
        signals->has_changed = true;
    }
}

/* The state */

void debezium_signals_note_offset(struct debezium_signals *signals)
{
    if (signals->has_changed) {
        debezium_note_state(signals->emitter, &signals->partition, signals->state);
        signals->has_changed = false;
    }
}

struct debezium_signals *debezium_signals_open(struct debezium_emitter *emitter,
                                               struct debezium_reader reader, struct error *err)
{
    struct debezium_signals *signals = memory_alloc(1, sizeof *signals);

    signals->emitter = emitter;
    signals->reader = reader;
    signals->partition = debezium_private_partition(emitter->config, "signals", &signals->arena);
    if (!debezium_read_state(emitter, &signals->partition, &signals->state, err)) {
        debezium_signals_close(signals);
        return NULL;
    }
    if (!signals->state) {
        signals->state = json_pack("{s[] s[] s[]}", "signals", "incremental", "blocking");
    }
    emitter->observe = observe;
    emitter->observer = signals;
    return signals;
}

void debezium_signals_close(struct debezium_signals *signals)
{
    if (signals) {
        chunk_free(signals->chunk);
        json_decref(signals->state);
        arena_free(&signals->arena);
        free(signals);
    }
}
