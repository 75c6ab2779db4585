#include "jdbc/link.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"

enum {
    BATCH_BYTES = 128 * 1024,
    TABLE_WIDTH = 4,
    LOOK_MS = 1000,
    PARTING_MS = 500, /* A close waits this long for the thread to hang up properly. */
};

enum job {
    JOB_NONE,
    JOB_OPEN,
    JOB_BEGIN,
    JOB_COMMIT,
    JOB_LIST,
    JOB_DESCRIBE,
    JOB_READ
};

struct batch {
    struct buffer values; /* Of struct weir_value, a row after another. */
    struct arena bytes;
    size_t size;
};

struct jdbc_link {
    struct jdbc_consumer consumer;
    struct jdbc_owner owner;
    struct arena arena;
    struct jdbc_url url;
    int64_t patience_ms; /* 0 is no limit. */
    int signal;          /* Readable when the thread has news. */
    pthread_t thread;
    atomic_size_t row_count;

    /* The thread's while there is a job, and otherwise the owner's. */
    struct arena arguments;
    const char *query;
    const struct jdbc_table *table;
    enum jdbc_isolation isolation;
    size_t width;
    struct arena answer;
    struct jdbc_result result;
    bool has_succeeded;
    bool has_wrong_width;
    struct jdbc_error failure;
    struct batch filling;

    /* The owner's */
    struct batch reading;
    size_t read_bytes;

    pthread_mutex_t lock; /* Guards the rest. */
    pthread_cond_t changed;
    void *connection;
    enum job job;
    bool is_full; /* `filling` is then the owner's to take. */
    bool is_closed;
    bool has_ended;
    bool is_left; /* The owner has gone, so the thread frees it. */
};

static void free_link(struct jdbc_link *link)
{
    buffer_free(&link->filling.values);
    buffer_free(&link->reading.values);
    arena_free(&link->filling.bytes);
    arena_free(&link->reading.bytes);
    arena_free(&link->answer);
    arena_free(&link->arguments);
    arena_free(&link->arena);
    close(link->signal);
    pthread_mutex_destroy(&link->lock);
    pthread_cond_destroy(&link->changed);
    free(link);
}

/* The thread */

static bool hand_over(struct jdbc_link *link)
{
    pthread_mutex_lock(&link->lock);
    link->is_full = true;
    eventfd_write(link->signal, 1);
    while (link->is_full && !link->is_closed) {
        pthread_cond_wait(&link->changed, &link->lock);
    }
    bool goes_on = !link->is_closed;

    pthread_mutex_unlock(&link->lock);
    return goes_on;
}

static bool take_row(struct jdbc_consumer *consumer, const struct weir_value *row, size_t width)
{
    struct jdbc_link *link = (struct jdbc_link *)consumer;
    struct batch *batch = &link->filling;
    size_t length = 0;

    link->has_wrong_width = width != link->width;
    if (link->has_wrong_width) {
        return false;
    }
    for (size_t i = 0; i < width; i++) {
        length += row[i].length + 1;
    }
    char *bytes = arena_bytes(&batch->bytes, length);
    struct weir_value *copy = (void *)buffer_reserve(&batch->values, width * sizeof *row);

    for (size_t i = 0; i < width; i++) {
        copy[i] = (struct weir_value){row[i].kind, bytes, row[i].length};
        bytes = row[i].length ? mempcpy(bytes, row[i].data, row[i].length) : bytes;
        *bytes++ = '\0';
    }
    batch->values.length += width * sizeof *row;
    batch->size += length + width * sizeof *row;
    atomic_fetch_add_explicit(&link->row_count, 1, memory_order_relaxed);
    return batch->size < BATCH_BYTES || hand_over(link);
}

static bool connect_once(struct jdbc_link *link, struct jdbc_error *err)
{
    void *connection = link->url.driver->open(&link->url, err);

    pthread_mutex_lock(&link->lock);
    link->connection = connection;
    pthread_mutex_unlock(&link->lock);
    return connection != NULL;
}

static bool do_job(struct jdbc_link *link, enum job job, struct jdbc_error *err)
{
    const struct jdbc_reader *reader = link->url.driver->reader;

    switch (job) {
    case JOB_OPEN:
        return connect_once(link, err);
    case JOB_BEGIN:
        return reader->begin(link->connection, link->isolation, err);
    case JOB_COMMIT:
        return link->url.driver->end(link->connection, true, err);
    case JOB_LIST:
        return reader->list_tables(link->connection, &link->consumer, err);
    case JOB_DESCRIBE:
        return reader->describe(link->connection, link->query, link->table, &link->answer,
                                &link->result, err);
    default:
        return reader->read(link->connection, link->query, &link->consumer, err) ||
               (link->has_wrong_width &&
                jdbc_fail(err, JDBC_UNAVAILABLE, NULL, "the query's columns have just changed"));
    }
}

static void *run_thread(void *argument)
{
    struct jdbc_link *link = argument;

    pthread_mutex_lock(&link->lock);
    while (!link->is_closed) {
        enum job job = link->job;

        if (job == JOB_NONE) {
            pthread_cond_wait(&link->changed, &link->lock);
            continue;
        }
        pthread_mutex_unlock(&link->lock);
        link->has_succeeded = do_job(link, job, &link->failure);
        pthread_mutex_lock(&link->lock);
        link->job = JOB_NONE;
        eventfd_write(link->signal, 1);
    }
    pthread_mutex_unlock(&link->lock);
    if (link->connection) {
        link->url.driver->close(link->connection);
    }
    pthread_mutex_lock(&link->lock);
    bool is_left = link->is_left;

    link->has_ended = true;
    pthread_cond_broadcast(&link->changed);
    pthread_mutex_unlock(&link->lock);
    if (is_left) {
        free_link(link);
    }
    return NULL;
}

/* The owner */

static void post(struct jdbc_link *link, enum job job)
{
    pthread_mutex_lock(&link->lock);
    link->job = job;
    pthread_cond_broadcast(&link->changed);
    pthread_mutex_unlock(&link->lock);
}

static bool has_news(struct jdbc_link *link)
{
    eventfd_t unused;

    eventfd_read(link->signal, &unused);
    pthread_mutex_lock(&link->lock);
    bool has_any = link->job == JOB_NONE || link->is_full;

    pthread_mutex_unlock(&link->lock);
    return has_any;
}

/* Until the job is done, or a batch is full. */
static bool await_news(struct jdbc_link *link, struct jdbc_error *err)
{
    int64_t heard_ms = clock_steady_ms();
    size_t row_count = link->row_count;

    while (!has_news(link)) {
        if (row_count != link->row_count) {
            row_count = link->row_count;
            heard_ms = clock_steady_ms();
        }
        if (link->patience_ms && clock_steady_ms() - heard_ms >= link->patience_ms) {
            return jdbc_fail(err, JDBC_UNAVAILABLE, NULL,
                             "the database did not answer within socketTimeout");
        }
        if (!link->owner.wait(link->owner.context, link->signal, LOOK_MS)) {
            return jdbc_fail_as_ended(err);
        }
    }
    return true;
}

static bool outcome(const struct jdbc_link *link, struct jdbc_error *err)
{
    if (!link->has_succeeded) {
        *err = link->failure;
    }
    return link->has_succeeded;
}

static bool call(struct jdbc_link *link, enum job job, struct jdbc_error *err)
{
    post(link, job);
    return await_news(link, err) && outcome(link, err);
}

struct jdbc_link *jdbc_link_open(const struct jdbc_url *url, const struct jdbc_owner *owner,
                                 struct jdbc_error *err)
{
    if (!url->driver->check(url, owner, err)) {
        return NULL;
    }
    struct jdbc_link *link = memory_alloc(1, sizeof *link);
    const char *timeout = jdbc_url_parameter(url, "socketTimeout");

    link->consumer.take = take_row;
    link->owner = *owner;
    link->url = jdbc_url_copy(url, &link->arena);
    link->patience_ms = (int64_t)(uint32_t)strtoul(timeout ? timeout : "", NULL, 10) *
                        url->driver->reader->socket_timeout_unit_ms;
    link->signal = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    pthread_mutex_init(&link->lock, NULL);
    pthread_cond_init(&link->changed, NULL);
    thread_start(&link->thread, "jdbc", run_thread, link);
    if (!call(link, JOB_OPEN, err)) {
        jdbc_link_close(link);
        return NULL;
    }
    return link;
}

void jdbc_link_close(struct jdbc_link *link)
{
    int64_t deadline_ms = clock_steady_ms() + PARTING_MS;

    if (!link) {
        return;
    }
    pthread_t thread = link->thread;

    pthread_mutex_lock(&link->lock);
    link->is_closed = true;
    if (link->job != JOB_NONE && link->connection) {
        link->url.driver->reader->interrupt(link->connection);
    }
    pthread_cond_broadcast(&link->changed);
    while (!link->has_ended && clock_steady_ms() < deadline_ms) {
        clock_wait_until(&link->changed, &link->lock, deadline_ms);
    }
    bool has_ended = link->has_ended;

    link->is_left = !has_ended;
    pthread_mutex_unlock(&link->lock);
    if (has_ended) {
        pthread_join(thread, NULL);
        free_link(link);
    } else {
        pthread_detach(thread);
    }
}

bool jdbc_link_begin(struct jdbc_link *link, enum jdbc_isolation isolation, struct jdbc_error *err)
{
    link->isolation = isolation;
    return call(link, JOB_BEGIN, err);
}

bool jdbc_link_commit(struct jdbc_link *link, struct jdbc_error *err)
{
    return call(link, JOB_COMMIT, err);
}

static void set_query(struct jdbc_link *link, const char *query, const struct jdbc_table *table)
{
    struct arena *arena = &link->arguments;

    arena_reset(arena);
    link->query = arena_string(arena, query);
    link->table = NULL;
    if (table) {
        struct jdbc_table *copy = arena_alloc(arena, 1, sizeof *copy);

        *copy = jdbc_table_copy(table, arena);
        link->table = copy;
    }
}

bool jdbc_link_describe(struct jdbc_link *link, const char *query, const struct jdbc_table *table,
                        struct arena *arena, struct jdbc_result *out, struct jdbc_error *err)
{
    set_query(link, query, table);
    link->result = (struct jdbc_result){0};
    if (!call(link, JOB_DESCRIBE, err)) {
        return false;
    }
    *out = link->result;
    *arena = link->answer;
    link->answer = (struct arena){0};
    return out->count > 0 || jdbc_fail(err, JDBC_REFUSED, NULL, "the query gives no columns");
}

void jdbc_link_start(struct jdbc_link *link, const char *query, size_t width)
{
    set_query(link, query, NULL);
    link->width = width;
    post(link, JOB_READ);
}

/* The batch is empty after the last row. The rows before a failure come before its error. */
static bool take_batch(struct jdbc_link *link, struct jdbc_error *err)
{
    struct batch spent = link->reading;

    if (!await_news(link, err)) {
        return false;
    }
    spent.size = 0;
    spent.values.length = 0;
    arena_reset(&spent.bytes);
    link->read_bytes = 0;
    link->reading = link->filling;
    link->filling = spent;
    pthread_mutex_lock(&link->lock);
    link->is_full = false;
    pthread_mutex_unlock(&link->lock);
    pthread_cond_broadcast(&link->changed);
    return link->reading.size > 0 || outcome(link, err);
}

bool jdbc_link_next(struct jdbc_link *link, const struct weir_value **row, struct jdbc_error *err)
{
    const struct buffer *values = &link->reading.values;

    *row = NULL;
    if (link->read_bytes == values->length && !take_batch(link, err)) {
        return false;
    }
    if (values->length) {
        *row = (const void *)(values->data + link->read_bytes);
        link->read_bytes += link->width * sizeof **row;
    }
    return true;
}

bool jdbc_link_ask(struct jdbc_link *link, const char *query, struct arena *arena,
                   struct slice *out, struct jdbc_error *err)
{
    const struct weir_value *row;

    *out = slice_of("");
    jdbc_link_start(link, query, 1);
    while (jdbc_link_next(link, &row, err)) {
        if (!row) {
            return true;
        }
        *out = slice_of(arena_string(arena, row->data));
    }
    return false;
}

bool jdbc_link_list_tables(struct jdbc_link *link, struct arena *arena, struct jdbc_tables *out,
                           struct jdbc_error *err)
{
    const struct weir_value *row;

    *out = (struct jdbc_tables){0};
    link->width = TABLE_WIDTH;
    post(link, JOB_LIST);
    while (jdbc_link_next(link, &row, err)) {
        if (!row) {
            return true;
        }
        struct jdbc_table table = {row[0].data, row[1].data, row[2].data, row[3].data};

        out->items = arena_extend(arena, out->items, out->count, sizeof table);
        out->items[out->count++] = jdbc_table_copy(&table, arena);
    }
    return false;
}
