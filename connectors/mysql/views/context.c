#include "mysql/views/context.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/plugin_error.h"

enum {
    CHECK_TIMEOUT_MS = 5000
};

void my_context_wake(struct my_context *context)
{
    context->awake = true;
    eventfd_write(context->wake_fd, 1);
}

void my_context_log(struct my_context *context, enum weir_log_level level, const char *format, ...)
{
    struct buffer message = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    context->host->log(context->host, level, buffer_text(&message));
    buffer_free(&message);
}

void my_context_await_check(struct my_context *context)
{
    int64_t deadline_ms = clock_steady_ms() + CHECK_TIMEOUT_MS;

    pthread_mutex_lock(&context->lock);
    uint64_t check = ++context->checks_asked;

    my_context_wake(context);
    while (context->has_begun && context->checks_done < check && !context->stopping &&
           clock_steady_ms() < deadline_ms) {
        clock_wait_until(&context->checked, &context->lock, deadline_ms);
    }
    pthread_mutex_unlock(&context->lock);
}

struct my_requests my_context_take_requests(struct my_context *context, uint64_t *check)
{
    context->awake = false;
    pthread_mutex_lock(&context->lock);
    struct my_requests requests = context->requests;

    context->requests = (struct my_requests){0};
    *check = context->checks_asked;
    pthread_mutex_unlock(&context->lock);
    return requests;
}

void my_context_finish_check(struct my_context *context, uint64_t check)
{
    pthread_mutex_lock(&context->lock);
    context->checks_done = check;
    pthread_cond_broadcast(&context->checked);
    pthread_mutex_unlock(&context->lock);
}

void my_context_wait(struct my_context *context, int descriptor, int64_t timeout_ms)
{
    struct pollfd waits[] = {{.fd = context->wake_fd, .events = POLLIN},
                             {.fd = context->stop_fd, .events = POLLIN},
                             {.fd = descriptor, .events = POLLIN}};
    eventfd_t ignored;

    if (poll(waits, COUNT_OF(waits), timeout_ms > 0 ? (int)timeout_ms : 0) > 0 &&
        waits[0].revents) {
        eventfd_read(context->wake_fd, &ignored);
    }
}

bool my_context_flush(struct my_context *context, struct error *err)
{
    struct weir_error cause;

    if (context->host->flush(context->host, &cause)) {
        return true;
    }
    cause.retriable = false;
    plugin_error_import(&cause, ERROR_STORAGE, err);
    return false;
}
