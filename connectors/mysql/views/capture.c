#include "mysql/views/capture.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/plugin_error.h"
#include "mysql/binlog/dump.h"
#include "mysql/views/shape.h"
#include "mysql/views/stream.h"

enum {
    FIRST_EVENT_WAIT_MS = 10 * 1000
};

/* Weir's questions about tables each have a connection, which lasts only as long as they do. */
struct inquiry {
    struct my_context *context;
    struct my_link link;
    struct my_server server;
    struct error error;
};

static bool start_inquiry(struct inquiry *inquiry, struct my_context *context)
{
    *inquiry = (struct inquiry){.context = context,
                                .link = my_link_make(&context->settings, context->stop_fd)};
    return my_link_open(&inquiry->link, &inquiry->error) &&
           my_server_read(&inquiry->server, &inquiry->link, &inquiry->error);
}

static bool end_inquiry(struct inquiry *inquiry, bool succeeded, struct weir_error *err)
{
    my_link_close(&inquiry->link);
    my_server_free(&inquiry->server);
    if (!succeeded) {
        plugin_error_export(&inquiry->error, err);
    }
    return succeeded;
}

static void capture_close(void *connector)
{
    struct my_context *context = connector;

    arena_free(&context->requests.arena);
    my_settings_free(&context->settings);
    close(context->stop_fd);
    close(context->wake_fd);
    pthread_cond_destroy(&context->checked);
    pthread_mutex_destroy(&context->lock);
    free(context);
}

static void *capture_open(const void *config, struct weir_host *host, struct weir_error *err)
{
    struct my_context *context = memory_alloc(1, sizeof *context);
    struct error cause;

    context->host = host;
    pthread_mutex_init(&context->lock, NULL);
    pthread_cond_init(&context->checked, NULL);
    context->stop_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    context->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (context->stop_fd < 0 || context->wake_fd < 0) {
        error_set(&cause, ERROR_UNAVAILABLE, "could not open the connector: %s", strerror(errno));
    } else if (my_settings_init(&context->settings, config, &cause)) {
        return context;
    }
    plugin_error_export(&cause, err);
    capture_close(context);
    return NULL;
}

/* Only a dump shows whether the user may have one. */
static bool try_dump(struct inquiry *inquiry)
{
    struct my_context *context = inquiry->context;
    struct my_point end = {0};
    struct my_dump_request request = {.settings = &context->settings,
                                      .server_identity = inquiry->server.identity,
                                      .server_id = my_derive_server_id(context->host->instance) + 1,
                                      .position = &end.position};
    struct my_dump *dump =
        my_log_end(&inquiry->link, &end, &inquiry->error) ? my_dump_start(&request) : NULL;
    struct slice event;
    enum my_dump_status status =
        dump ? my_dump_next(dump, &event, &inquiry->error) : MY_DUMP_FAILED;

    if (status == MY_DUMP_EMPTY) {
        my_dump_await(dump, context->stop_fd, FIRST_EVENT_WAIT_MS);
        status = my_dump_next(dump, &event, &inquiry->error);
    }
    my_dump_stop(dump);
    my_gtids_free(&end.gtids);
    return status != MY_DUMP_FAILED;
}

static bool find_database(struct inquiry *inquiry)
{
    const char *database = inquiry->context->settings.database;
    const char *charset = "";

    if (database && !my_catalog_charset(&inquiry->link, database, &charset, &inquiry->error)) {
        return false;
    }
    error_set(&inquiry->error, ERROR_CONFIG, "could not find database \"%s\"",
              database ? database : "");
    error_cause(&inquiry->error, "It does not exist, or the user has no privilege on it.");
    return charset != NULL;
}

static bool capture_create(void *connector, struct weir_error *err)
{
    struct inquiry inquiry;
    bool works =
        start_inquiry(&inquiry, connector) && find_database(&inquiry) && try_dump(&inquiry);

    return end_inquiry(&inquiry, works, err);
}

/* Each of these keeps tables from being read, so the last is the examination's own failure. */
static void put_off(struct my_context *context, const struct error *problem, bool *is_fit,
                    struct error *err)
{
    struct buffer text = {0};

    if (!*is_fit) {
        error_format(err, &text);
        context->host->log(context->host, WEIR_LOG_ERROR, buffer_text(&text));
    }
    buffer_free(&text);
    *err = *problem;
    *is_fit = false;
}

static bool examine_log(struct my_context *context, struct my_link *link, struct error *err)
{
    bool has_log = my_link_number(link, MY_LOG_BIN);
    struct my_point end = {0};
    struct error problem;
    bool is_fit = true;

    for (int setting = 0; setting < MY_FORMAT_SETTING_COUNT; setting++) {
        if (!my_server_judge_format(link, setting, &problem)) {
            put_off(context, &problem, &is_fit, err);
        }
    }
    if (!my_log_end(link, &end, &problem) && (has_log || my_link_was_denied(link))) {
        put_off(context, &problem, &is_fit, err);
    }
    my_gtids_free(&end.gtids);
    return is_fit;
}

bool my_capture_examine(void *connector, struct error *err)
{
    struct my_context *context = connector;
    struct my_link link = my_link_make(&context->settings, context->stop_fd);
    struct weir_error cause = {0};
    bool is_fit = my_link_open(&link, err) && my_server_read_format(&link, err) &&
                  examine_log(context, &link, err);

    my_link_close(&link);
    return is_fit &&
           plugin_error_unless(capture_create(connector, &cause), &cause, ERROR_CONFIG, err);
}

static bool capture_run(void *connector, struct weir_error *err)
{
    struct my_context *context = connector;
    struct error cause;

    context->has_begun = true;
    bool stopped = my_stream_run(context, &cause);

    if (!stopped) {
        plugin_error_export(&cause, err);
    }
    return stopped;
}

static void capture_stop(void *connector)
{
    struct my_context *context = connector;

    pthread_mutex_lock(&context->lock);
    context->stopping = true;
    pthread_cond_broadcast(&context->checked);
    pthread_mutex_unlock(&context->lock);
    eventfd_write(context->stop_fd, 1);
}

/* It makes nothing in the database. */
static bool capture_drop(void *connector, struct weir_error *err)
{
    (void)connector, (void)err;
    return true;
}

struct listing {
    const struct my_settings *settings;
    void (*found)(void *, const struct weir_table_name *);
    void *context;
};

/* Views are listed too, so that naming one gets the reason for the refusal. */
static void list_table(void *context, struct my_name name, bool is_view)
{
    const struct listing *listing = context;

    (void)is_view;
    if (my_settings_select_table(listing->settings, name)) {
        listing->found(listing->context,
                       &(struct weir_table_name){name.database, name.database, name.table});
    }
}

static bool capture_list_tables(void *connector,
                                void (*found)(void *, const struct weir_table_name *),
                                void *found_context, struct weir_error *err)
{
    struct my_context *context = connector;
    struct listing listing = {&context->settings, found, found_context};
    struct inquiry inquiry = {.link = my_link_make(&context->settings, context->stop_fd)};
    bool listed = my_link_open(&inquiry.link, &inquiry.error) &&
                  my_catalog_list(&inquiry.link, list_table, &listing, &inquiry.error);

    return end_inquiry(&inquiry, listed, err);
}

static struct my_shape *read_shape(struct inquiry *inquiry, void *connector,
                                   const struct weir_table_name *name)
{
    struct my_shape *shape =
        start_inquiry(inquiry, connector)
            ? my_shape_read(&inquiry->link, &inquiry->server,
                            (struct my_name){name->schema, name->name}, &inquiry->error)
            : NULL;

    if (shape && shape->problem) {
        inquiry->error = *shape->problem;
    }
    return shape;
}

static bool capture_describe_table(void *connector, const struct weir_table_name *name,
                                   void (*found)(void *, const struct weir_table *),
                                   void *found_context, struct weir_error *err)
{
    struct inquiry inquiry;
    struct my_shape *shape = read_shape(&inquiry, connector, name);
    bool exists = end_inquiry(&inquiry, shape && shape->layout, err);

    if (exists) {
        /* So that a view is never planned for columns that the feed has not heard of. */
        my_context_await_check(connector);
        found(found_context, &shape->table);
    }
    my_shape_free(shape);
    return exists;
}

static void warn_of_cascades(struct my_context *context, const struct my_shape *shape)
{
    for (size_t i = 0; i < shape->cascade_count; i++) {
        const struct my_cascade *cascade = &shape->cascades[i];

        if (cascade->follows_deletes) {
            my_context_log(context, WEIR_LOG_WARNING,
                           "each delete from \"%s.%s\" will reload table \"%s.%s\", because the "
                           "server does not log what a foreign key does",
                           cascade->parent.database, cascade->parent.table,
                           shape->table.name.schema, shape->table.name.name);
        }
    }
}

static bool capture_check_table(void *connector, const struct weir_table_name *name,
                                struct weir_error *err)
{
    struct inquiry inquiry;
    struct my_shape *shape = read_shape(&inquiry, connector, name);
    bool is_safe = shape && !shape->problem;

    if (is_safe) {
        warn_of_cascades(connector, shape);
    }
    my_shape_free(shape);
    return end_inquiry(&inquiry, is_safe, err);
}

static void request_table(struct my_context *context, struct my_table_request request)
{
    struct my_requests *requests = &context->requests;

    pthread_mutex_lock(&context->lock);
    request.name = my_name_copy(request.name, &requests->arena);
    request.state = arena_string(&requests->arena, request.state);
    requests->tables =
        arena_extend(&requests->arena, requests->tables, requests->table_count, sizeof request);
    requests->tables[requests->table_count++] = request;
    pthread_mutex_unlock(&context->lock);
    my_context_wake(context);
}

static void capture_add_table(void *connector, uint32_t table, const struct weir_table_name *name,
                              const char *state)
{
    request_table(connector, (struct my_table_request){table, {name->schema, name->name}, state});
}

static void capture_remove_table(void *connector, uint32_t table)
{
    request_table(connector, (struct my_table_request){.id = table});
}

static void capture_barrier(void *connector, uint64_t ticket)
{
    struct my_context *context = connector;

    pthread_mutex_lock(&context->lock);
    context->requests.ticket =
        ticket > context->requests.ticket ? ticket : context->requests.ticket;
    pthread_mutex_unlock(&context->lock);
    my_context_wake(context);
}

const struct weir_capture my_capture = {
    .open = capture_open,
    .create = capture_create,
    .run = capture_run,
    .stop = capture_stop,
    .drop = capture_drop,
    .close = capture_close,
    .list_tables = capture_list_tables,
    .describe_table = capture_describe_table,
    .check_table = capture_check_table,
    .add_table = capture_add_table,
    .remove_table = capture_remove_table,
    .barrier = capture_barrier,
};
