#include "connect/capture/host.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/logger.h"
#include "base/paths.h"
#include "base/plugin_error.h"
#include "connect/capture/host_parts.h"

enum {
    ROOM_POLL_MICROSECONDS = 2000
};

/* Messages */

static void host_log(struct weir_host *interface, enum weir_log_level level, const char *message)
{
    static const enum logger_level levels[] = {
        [WEIR_LOG_INFO] = LOGGER_INFO,
        [WEIR_LOG_WARNING] = LOGGER_WARNING,
        [WEIR_LOG_ERROR] = LOGGER_ERROR,
    };

    logger_write(levels[level], "connector \"%s\": %s", interface->connector_name, message);
}

void host_log_error(struct weir_host *interface, const struct error *err)
{
    struct buffer text = {0};

    error_format(err, &text);
    host_log(interface, WEIR_LOG_WARNING, buffer_text(&text));
    buffer_free(&text);
}

static void host_warn(struct weir_host *interface, const char *message)
{
    struct host *host = host_of(interface);

    host_log(interface, WEIR_LOG_WARNING, message);
    pthread_mutex_lock(&host->status_lock);
    if (host->warnings) {
        json_array_append_new(host->warnings, json_string(message));
    }
    pthread_mutex_unlock(&host->status_lock);
}

/* Logs only changes, because a connector repeats its trouble at every retry. */
static void host_set_trouble(struct weir_host *interface, const struct weir_error *trouble)
{
    struct host *host = host_of(interface);

    pthread_mutex_lock(&host->status_lock);
    if (!trouble && host->troubled) {
        host_log(interface, WEIR_LOG_INFO, "working again");
    }
    if (trouble && (!host->troubled || strcmp(trouble->message, host->trouble.message) != 0 ||
                    strcmp(trouble->cause, host->trouble.cause) != 0)) {
        plugin_error_import(trouble, ERROR_CONFIG, &host->trouble);
        host_log_error(interface, &host->trouble);
    }
    host->troubled = trouble != NULL;
    if (host->watcher) {
        host->watcher(host->watch_context, trouble ? &host->trouble : NULL);
    }
    pthread_mutex_unlock(&host->status_lock);
}

void host_collect_warnings(struct host *host, json_t *warnings)
{
    pthread_mutex_lock(&host->status_lock);
    host->warnings = warnings;
    pthread_mutex_unlock(&host->status_lock);
}

void host_watch_trouble(struct host *host, void (*watcher)(void *, const struct error *),
                        void *context)
{
    pthread_mutex_lock(&host->status_lock);
    host->watcher = watcher;
    host->watch_context = context;
    pthread_mutex_unlock(&host->status_lock);
}

static bool host_check_path(struct weir_host *interface, const char *path, struct weir_error *err)
{
    return paths_check_for_plugin(host_of(interface)->allowed_paths, path, err);
}

/* Facts */

static char *recall_text(struct host *host, const char *fact)
{
    struct buffer value = {0};
    bool found = feed_writer_recall(host->writer, fact, &value);
    char *text = found ? memory_string(buffer_text(&value)) : NULL;

    buffer_free(&value);
    return text;
}

static void host_remember(struct weir_host *interface, const char *key, const char *value)
{
    struct buffer fact = {0};

    buffer_printf(&fact, "fact/%s", key);
    feed_writer_mark(host_of(interface)->writer, NULL, buffer_text(&fact),
                     value ? slice_of(value) : NO_FACT);
    buffer_free(&fact);
}

static char *host_recall(struct weir_host *interface, const char *key)
{
    struct buffer fact = {0};

    buffer_printf(&fact, "fact/%s", key);

    char *text = recall_text(host_of(interface), buffer_text(&fact));

    buffer_free(&fact);
    return text;
}

static char *host_position(struct weir_host *interface)
{
    return recall_text(host_of(interface), FEED_POSITION_FACT);
}

/* Flow */

bool host_export_result(bool succeeded, const struct error *cause, struct weir_error *err)
{
    if (!succeeded) {
        plugin_error_export(cause, err);
    }
    return succeeded;
}

/* Polls, because trimming tells nobody. A full feed gives its reader far more work than a nap. */
static bool await_room(struct weir_host *interface, bool (*has_room)(struct host *), int timeout_ms)
{
    int64_t deadline_ms = clock_steady_ms() + timeout_ms;

    while (!has_room(host_of(interface))) {
        if (clock_steady_ms() >= deadline_ms) {
            return false;
        }
        usleep(ROOM_POLL_MICROSECONDS);
    }
    return true;
}

static bool has_stream_room(struct host *host)
{
    return feed_writer_has_stream_room(host->writer);
}

static bool has_load_room(struct host *host)
{
    pthread_mutex_lock(&host->load.lock);
    bool is_due = pace_resume(&host->pace);

    pthread_mutex_unlock(&host->load.lock);
    return is_due && feed_writer_has_load_room(host->writer);
}

void host_limit_loads(struct host *host, int64_t rows_per_second)
{
    host->pace.rows_per_second = rows_per_second;
}

static bool host_await_stream_room(struct weir_host *interface, int timeout_ms)
{
    return await_room(interface, has_stream_room, timeout_ms);
}

static bool host_await_load_room(struct weir_host *interface, int timeout_ms)
{
    return await_room(interface, has_load_room, timeout_ms);
}

static bool host_flush(struct weir_host *interface, struct weir_error *err)
{
    struct error cause;

    return host_export_result(feed_writer_flush(host_of(interface)->writer, &cause), &cause, err);
}

static bool host_sync(struct weir_host *interface, struct weir_error *err)
{
    struct error cause;

    return host_export_result(feed_writer_sync(host_of(interface)->writer, &cause), &cause, err);
}

struct host *host_create(struct feed_writer *writer, const char *connector_name,
                         const char *instance, bool is_short_form, struct weir_list allowed_paths)
{
    struct host *host = memory_alloc(1, sizeof *host);

    host->interface = (struct weir_host){
        .connector_name = connector_name,
        .instance = instance,
        .is_short_form = is_short_form,
        .log = host_log,
        .warn = host_warn,
        .set_trouble = host_set_trouble,
        .check_path = host_check_path,
        .remember = host_remember,
        .recall = host_recall,
        .position = host_position,
        .await_stream_room = host_await_stream_room,
        .await_load_room = host_await_load_room,
        .flush = host_flush,
        .sync = host_sync,
    };
    host_offer_tables(&host->interface);
    host->writer = writer;
    host->allowed_paths = allowed_paths;
    pthread_mutex_init(&host->stream.lock, NULL);
    pthread_mutex_init(&host->load.lock, NULL);
    pthread_mutex_init(&host->status_lock, NULL);
    return host;
}

static void free_lane(struct lane *lane)
{
    pthread_mutex_destroy(&lane->lock);
    arena_free(&lane->arena);
    buffer_free(&lane->row);
    buffer_free(&lane->old_row);
}

void host_destroy(struct host *host)
{
    for (size_t i = 0; i < host->table_count; i++) {
        arena_free(&host->tables[i].arena);
    }
    free(host->tables);
    free_lane(&host->stream);
    free_lane(&host->load);
    buffer_free(&host->load_entries);
    pthread_mutex_destroy(&host->status_lock);
    free(host);
}

struct weir_host *host_interface(struct host *host)
{
    return &host->interface;
}
