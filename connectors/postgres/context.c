#include "postgres/context.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/plugin_error.h"

enum {
    CHECK_TIMEOUT_MS = 5000
};

static bool check_path(void *host, const char *path, struct weir_error *err)
{
    return ((struct weir_host *)host)->check_path(host, path, err);
}

bool pg_context_init(struct pg_context *context, const struct pg_config *config,
                     struct weir_host *host, struct error *err)
{
    context->host = host;
    pthread_mutex_init(&context->lock, NULL);
    pthread_cond_init(&context->checked, NULL);
    context->stop_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    context->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (context->stop_fd < 0 || context->wake_fd < 0) {
        error_set(err, ERROR_UNAVAILABLE, "could not open the connector");
        error_cause(err, "%s.", strerror(errno));
        return false;
    }
    return pg_settings_init(&context->settings, config, host->instance, err) &&
           pg_settings_check_files(&context->settings, check_path, host, err);
}

void pg_context_free(struct pg_context *context)
{
    pg_requests_free(&context->requests);
    pg_settings_free(&context->settings);
    close(context->stop_fd);
    close(context->wake_fd);
    pthread_cond_destroy(&context->checked);
    pthread_mutex_destroy(&context->lock);
}

void pg_context_stop(struct pg_context *context)
{
    context->stopping = true;
    eventfd_write(context->stop_fd, 1);
    pg_context_set_streaming(context, false);
}

void pg_context_wake(struct pg_context *context)
{
    pthread_mutex_lock(&context->lock);
    if (!atomic_exchange(&context->awake, true)) {
        eventfd_write(context->wake_fd, 1);
    }
    pthread_mutex_unlock(&context->lock);
}

void pg_context_request_table(struct pg_context *context, struct pg_table_request request)
{
    struct pg_requests *requests = &context->requests;

    pthread_mutex_lock(&context->lock);
    requests->tables = memory_resize(requests->tables, requests->table_count + 1, sizeof request);
    requests->tables[requests->table_count++] = request;
    pthread_mutex_unlock(&context->lock);
    pg_context_wake(context);
}

void pg_context_request_barrier(struct pg_context *context, uint64_t ticket)
{
    pthread_mutex_lock(&context->lock);
    if (ticket > context->requests.ticket) {
        context->requests.ticket = ticket;
    }
    pthread_mutex_unlock(&context->lock);
    pg_context_wake(context);
}

void pg_context_await_check(struct pg_context *context)
{
    int64_t deadline_ms = clock_steady_ms() + CHECK_TIMEOUT_MS;

    pthread_mutex_lock(&context->lock);
    uint64_t check = ++context->checks_asked;

    context->requests.check = check;
    pthread_mutex_unlock(&context->lock);
    pg_context_wake(context);

    pthread_mutex_lock(&context->lock);
    while (context->streaming && context->checks_done < check && clock_steady_ms() < deadline_ms) {
        clock_wait_until(&context->checked, &context->lock, deadline_ms);
    }
    pthread_mutex_unlock(&context->lock);
}

bool pg_context_await_wake(struct pg_context *context, struct error *err)
{
    struct pollfd watched[] = {{.fd = context->stop_fd, .events = POLLIN},
                               {.fd = context->wake_fd, .events = POLLIN}};

    poll(watched, COUNT_OF(watched), -1);
    error_set(err, ERROR_UNAVAILABLE, "the connector is stopping");
    return !context->stopping;
}

struct pg_requests pg_context_take_requests(struct pg_context *context)
{
    eventfd_t ignored;

    pthread_mutex_lock(&context->lock);
    struct pg_requests requests = context->requests;

    context->requests = (struct pg_requests){0};
    if (atomic_exchange(&context->awake, false)) {
        eventfd_read(context->wake_fd, &ignored);
    }
    pthread_mutex_unlock(&context->lock);
    return requests;
}

void pg_requests_free(struct pg_requests *requests)
{
    for (size_t i = 0; i < requests->table_count; i++) {
        free(requests->tables[i].schema);
        free(requests->tables[i].name);
        free(requests->tables[i].state);
    }
    free(requests->tables);
}

void pg_context_finish_check(struct pg_context *context, uint64_t check)
{
    pthread_mutex_lock(&context->lock);
    context->checks_done = check;
    pthread_cond_broadcast(&context->checked);
    pthread_mutex_unlock(&context->lock);
}

void pg_context_set_streaming(struct pg_context *context, bool streaming)
{
    pthread_mutex_lock(&context->lock);
    context->streaming = streaming;
    pthread_cond_broadcast(&context->checked);
    pthread_mutex_unlock(&context->lock);
}

void pg_context_set_trouble(struct pg_context *context, enum pg_trouble kind,
                            const struct error *err)
{
    struct weir_error shown;

    if (!err && !context->troubled[kind]) {
        return;
    }
    context->troubled[kind] = err != NULL;
    if (err) {
        context->troubles[kind] = *err;
    }
    for (size_t i = 0; i < PG_TROUBLE_COUNT; i++) {
        if (context->troubled[i]) {
            plugin_error_export(&context->troubles[i], &shown);
            context->host->set_trouble(context->host, &shown);
            return;
        }
    }
    context->host->set_trouble(context->host, NULL);
}

static bool store_with(bool (*call)(struct weir_host *, struct weir_error *),
                       struct weir_host *host, struct error *err)
{
    struct weir_error cause;

    if (call(host, &cause)) {
        return true;
    }
    plugin_error_import(&cause, ERROR_STORAGE, err);
    err->code = ERROR_STORAGE;
    return false;
}

bool pg_context_flush(struct pg_context *context, struct error *err)
{
    return store_with(context->host->flush, context->host, err);
}

bool pg_context_sync(struct pg_context *context, struct error *err)
{
    return store_with(context->host->sync, context->host, err);
}

bool pg_context_recalls(struct pg_context *context, const char *key)
{
    char *value = context->host->recall(context->host, key);
    bool found = value != NULL;

    free(value);
    return found;
}

void pg_context_log(struct pg_context *context, const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    context->host->log(context->host, WEIR_LOG_INFO, buffer_text(&text));
    buffer_free(&text);
}

void pg_context_warn(struct pg_context *context, const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    context->host->warn(context->host, buffer_text(&text));
    buffer_free(&text);
}

void pg_context_log_problem(struct pg_context *context, const struct error *err)
{
    struct buffer text = {0};

    error_format(err, &text);
    context->host->log(context->host, WEIR_LOG_ERROR, buffer_text(&text));
    buffer_free(&text);
}
