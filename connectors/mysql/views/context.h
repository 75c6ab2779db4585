/*
 * context.h - what the capture's threads share.
 *
 * The thread of `run` owns the stream and the tables. The others leave requests, and wake it.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "mysql/settings.h"

/* To add a table, or with no name to remove it. */
struct my_table_request {
    uint32_t id;
    struct my_name name;
    const char *state;
};

struct my_requests {
    struct arena arena;
    struct my_table_request *tables; /* In the order made. */
    size_t table_count;
    uint64_t ticket; /* Of the latest barrier, or 0. */
};

struct my_context {
    struct weir_host *host;
    struct my_settings settings;
    int stop_fd; /* Readable for good once the connector is told to stop. */
    int wake_fd;
    atomic_bool stopping;
    atomic_bool awake;

    atomic_bool has_begun; /* Before `run`, nobody would answer a check. */
    pthread_mutex_t lock;
    pthread_cond_t checked;
    struct my_requests requests;
    uint64_t checks_asked;
    uint64_t checks_done;
};

/* Any thread. */
void my_context_wake(struct my_context *context);
PRINTF_LIKE(3, 4)
void my_context_log(struct my_context *context, enum weir_log_level level, const char *format, ...);
/* Waits, though not for long, until the feed shows the schema changes made so far. */
void my_context_await_check(struct my_context *context);

/* For the thread of `run`. `check` gets the number of the latest check that was asked for. */
struct my_requests my_context_take_requests(struct my_context *context, uint64_t *check);
void my_context_finish_check(struct my_context *context, uint64_t check);
/* Until the time is up, the connector is woken or stopped, or the descriptor is readable. */
void my_context_wait(struct my_context *context, int descriptor, int64_t timeout_ms);
/* A failure is ERROR_STORAGE. */
MUST_CHECK bool my_context_flush(struct my_context *context, struct error *err);
