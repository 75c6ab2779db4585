/* Polled tables for views. With no table that a view reads, it holds no connection. */
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "format/record/failure.h"
#include "jdbc/source/round.h"
#include "jdbc/source/source.h"

enum {
    FIRST_RETRY_MS = 250,
    LONGEST_RETRY_MS = 5000
};

struct capture {
    struct weir_host *host;
    const struct jdbc_source_config *config;
    struct poller polling; /* For `run`. */
    struct poller asking;  /* For Weir's questions about tables. */
    struct round round;
    bool shows_warnings;
    _Atomic bool is_stopping;
    int stop_signal;

    pthread_mutex_t lock; /* Guards the rest. */
    pthread_cond_t changed;
    struct watched *added;
    struct buffer removed; /* Of ids. */
    uint64_t ticket;
    bool is_wanted; /* A round should begin now. */
};

/* The owner of its links */

static bool check_path(void *context, const char *path, struct weir_error *err)
{
    struct weir_host *host = ((struct capture *)context)->host;

    return host->check_path(host, path, err);
}

static void warn(void *context, const char *message)
{
    struct capture *capture = context;

    if (capture->shows_warnings) {
        capture->host->warn(capture->host, message);
    }
}

static bool await_link(void *context, int descriptor, int timeout_ms)
{
    struct capture *capture = context;
    struct pollfd watched[] = {{.fd = descriptor, .events = POLLIN},
                               {.fd = capture->stop_signal, .events = POLLIN}};

    poll(watched, COUNT_OF(watched), timeout_ms);
    return !capture->is_stopping;
}

/* Life */

static void destroy_all(struct watched *list)
{
    for (struct watched *next; list; list = next) {
        next = list->next;
        watched_destroy(list, NULL);
    }
}

static void capture_close(void *context)
{
    struct capture *capture = context;

    destroy_all(capture->round.tables);
    destroy_all(capture->added);
    poller_free(&capture->polling);
    poller_free(&capture->asking);
    buffer_free(&capture->removed);
    close(capture->stop_signal);
    pthread_mutex_destroy(&capture->lock);
    pthread_cond_destroy(&capture->changed);
    free(capture);
}

static bool check_keys(const struct jdbc_source_config *config, bool is_short_form,
                       struct weir_error *err)
{
    bool writes_topics = config->topic_prefix || !is_short_form;

    if (!config->mode && !is_short_form) {
        return FAIL_AS(err, CONFIG_EXCEPTION,
                       "\"mode\" must be bulk, incrementing, timestamp or timestamp+incrementing");
    }
    return !writes_topics || !jdbc_source_query(config)[0] ||
           (config->topic_prefix && config->topic_prefix[0]) ||
           FAIL_AS(err, CONFIG_EXCEPTION, "\"topic.prefix\" must name the query's topic");
}

static void *capture_open(const void *config, struct weir_host *host, struct weir_error *err)
{
    struct capture *capture = memory_alloc(1, sizeof *capture);
    struct jdbc_owner owner = {capture, check_path, warn, await_link};
    struct poller *polling = &capture->polling;

    capture->host = host;
    capture->config = config;
    capture->round = (struct round){.host = host,
                                    .poller = polling,
                                    .order = (uint64_t)clock_wall_ms() << 10,
                                    .is_stopping = &capture->is_stopping};
    capture->stop_signal = eventfd(0, EFD_CLOEXEC);
    capture->is_wanted = true;
    pthread_mutex_init(&capture->lock, NULL);
    pthread_cond_init(&capture->changed, NULL);
    if (!check_keys(config, host->is_short_form, err) ||
        !poller_init(polling, config, owner, err) ||
        !poller_init(&capture->asking, config, owner, err)) {
        capture_close(capture);
        return NULL;
    }
    /* All tables are then read at one commit. Elsewhere that level may lock what it reads. */
    if (!polling->isolation && polling->url.driver->dialect != JDBC_STANDARD) {
        polling->isolation = JDBC_REPEATABLE_READ;
    }
    return capture;
}

static void capture_stop(void *context)
{
    struct capture *capture = context;

    pthread_mutex_lock(&capture->lock);
    capture->is_stopping = true;
    pthread_cond_signal(&capture->changed);
    pthread_mutex_unlock(&capture->lock);
    eventfd_write(capture->stop_signal, 1);
}

static bool capture_drop(void *context, struct weir_error *err)
{
    (void)context;
    (void)err;
    return true;
}

/* Questions */

/* Each has a connection of its own, which it ends. */
static bool answer(struct capture *capture, bool succeeded, const struct jdbc_error *cause,
                   struct weir_error *err)
{
    poller_disconnect(&capture->asking);
    return succeeded || jdbc_export(cause, err);
}

static bool begin_asking(struct poller *poller, struct arena *arena, struct jdbc_tables *tables,
                         struct jdbc_error *err)
{
    *tables = (struct jdbc_tables){0};
    return poller_begin(poller, err) &&
           (poller->query || poller_list(poller, true, arena, tables, err));
}

static bool capture_list_tables(void *context,
                                void (*found)(void *, const struct weir_table_name *),
                                void *listener, struct weir_error *err)
{
    struct capture *capture = context;
    struct poller *poller = &capture->asking;
    struct arena arena = {0};
    struct jdbc_tables tables = {0};
    struct jdbc_error cause;
    bool succeeded = poller->query || begin_asking(poller, &arena, &tables, &cause);

    for (size_t i = 0; succeeded && i < (poller->query ? 1 : tables.count); i++) {
        struct weir_table_name name = view_table_name(
            poller, poller->query ? NULL : &tables.items[i], capture->host->connector_name);

        found(listener, &name);
    }
    arena_free(&arena);
    return answer(capture, succeeded, &cause, err);
}

static bool capture_describe_table(void *context, const struct weir_table_name *name,
                                   void (*found)(void *, const struct weir_table *), void *listener,
                                   struct weir_error *err)
{
    struct capture *capture = context;
    struct poller *poller = &capture->asking;
    const char *connector = capture->host->connector_name;
    struct arena arena = {0};
    struct jdbc_tables tables;
    const struct jdbc_table *table = NULL;
    struct pass pass = {0};
    struct view_table view;
    struct jdbc_error cause;
    bool exists = begin_asking(poller, &arena, &tables, &cause) &&
                  round_find_table(poller, connector, &tables, name, &table, &cause);
    bool succeeded = exists && pass_open(&pass, poller, table, &cause) &&
                     view_table_describe(&pass, connector, &view, &cause);

    if (succeeded && found) {
        found(listener, &view.description);
    } else if (exists && !succeeded) {
        pass_explain(poller, table, &cause);
    }
    pass_free(&pass);
    arena_free(&arena);
    return answer(capture, succeeded, &cause, err);
}

static bool capture_check_table(void *context, const struct weir_table_name *name,
                                struct weir_error *err)
{
    return capture_describe_table(context, name, NULL, NULL, err);
}

/* A config for topics may be made while its database is down, as on a Java worker. */
static bool capture_create(void *context, struct weir_error *err)
{
    struct capture *capture = context;
    struct poller *poller = &capture->asking;
    struct weir_table_name name = view_table_name(poller, NULL, capture->host->connector_name);
    struct jdbc_error cause;

    capture->shows_warnings = true;
    if (!jdbc_login_read(&capture->config->login, &poller->owner, &poller->arena,
                         &(struct jdbc_url){0}, err)) {
        return false;
    }
    if (!capture->host->is_short_form) {
        return true;
    }
    return poller->query && !capture->config->topic_prefix
               ? capture_check_table(capture, &name, err)
               : answer(capture, poller_begin(poller, &cause), &cause, err);
}

/* Requests */

static void want_round(struct capture *capture)
{
    capture->is_wanted = true;
    pthread_cond_signal(&capture->changed);
    pthread_mutex_unlock(&capture->lock);
}

static void capture_add_table(void *context, uint32_t id, const struct weir_table_name *name,
                              const char *state)
{
    struct capture *capture = context;
    struct watched *watched = watched_create(capture->host, id, name, state);

    pthread_mutex_lock(&capture->lock);
    watched->next = capture->added;
    capture->added = watched;
    want_round(capture);
}

static void capture_remove_table(void *context, uint32_t id)
{
    struct capture *capture = context;

    pthread_mutex_lock(&capture->lock);
    buffer_append_varint(&capture->removed, id);
    want_round(capture);
}

static void capture_barrier(void *context, uint64_t ticket)
{
    struct capture *capture = context;

    pthread_mutex_lock(&capture->lock);
    capture->ticket = ticket;
    want_round(capture);
}

/* Running */

/* The caller holds the lock. */
static void take_requests(struct capture *capture, struct watched **removed)
{
    struct watched **link = &capture->round.tables;

    while (*link) {
        link = &(*link)->next;
    }
    *link = capture->added;
    capture->added = NULL;
    for (struct decoder ids = {.rest = buffer_slice(&capture->removed)}; ids.rest.length;) {
        uint64_t id = decode_varint(&ids);

        for (link = &capture->round.tables; *link && (*link)->id != id;) {
            link = &(*link)->next;
        }
        struct watched *watched = *link;

        if (watched) {
            *link = watched->next;
            watched->next = *removed;
            *removed = watched;
        }
    }
    capture->removed.length = 0;
    capture->is_wanted = false;
}

/* Returns the ticket that the round answers. A retry is not hurried by requests. */
static uint64_t await_round(struct capture *capture, int64_t pause_ms, bool is_retry)
{
    int64_t deadline_ms = clock_steady_ms() + pause_ms;
    struct watched *removed = NULL;

    pthread_mutex_lock(&capture->lock);
    while (!capture->is_stopping && (is_retry || !capture->is_wanted)) {
        if (!capture->round.tables && !is_retry) {
            pthread_cond_wait(&capture->changed, &capture->lock);
        } else if (clock_steady_ms() < deadline_ms) {
            clock_wait_until(&capture->changed, &capture->lock, deadline_ms);
        } else {
            break;
        }
    }
    take_requests(capture, &removed);
    uint64_t ticket = capture->ticket;

    pthread_mutex_unlock(&capture->lock);
    for (struct watched *next; removed; removed = next) {
        next = removed->next;
        watched_destroy(removed, capture->host);
    }
    return ticket;
}

static bool capture_run(void *context, struct weir_error *err)
{
    struct capture *capture = context;
    struct weir_host *host = capture->host;
    int64_t retry_ms = 0;
    struct jdbc_error cause;

    while (host->flush(host, err)) {
        uint64_t ticket =
            await_round(capture, retry_ms ? retry_ms : capture->config->poll_interval_ms, retry_ms);
        bool succeeded = !capture->is_stopping && round_run(&capture->round, ticket, &cause);

        if (!capture->round.tables || capture->is_stopping) {
            poller_disconnect(&capture->polling);
        }
        if (capture->is_stopping) {
            return true;
        }
        host->set_trouble(host, succeeded ? NULL : &cause.detail);
        retry_ms = succeeded ? 0 : retry_ms ? 2 * retry_ms : FIRST_RETRY_MS;
        retry_ms = retry_ms < LONGEST_RETRY_MS ? retry_ms : LONGEST_RETRY_MS;
    }
    return false;
}

const struct weir_capture jdbc_source_capture = {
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
