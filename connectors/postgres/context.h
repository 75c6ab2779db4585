/*
 * context.h - what the connector's threads share.
 *
 * The thread of `run` owns the stream and the state of every table. Weir's other calls
 * leave requests here and wake it. It hands slow work to jobs, each on its own thread.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "postgres/link.h"

/* To add a table, or with no name to remove it. The texts are on the heap. */
struct pg_table_request {
    uint32_t id;
    char *schema;
    char *name;
    char *state;
};

struct pg_requests {
    struct pg_table_request *tables; /* In the order made. */
    size_t table_count;
    uint64_t ticket; /* Of the latest barrier, or 0. */
    uint64_t check;  /* The number of the latest request to check the catalog, or 0. */
};

/* The status shows the first of these that is set. */
enum pg_trouble {
    PG_TROUBLE_STREAM,
    PG_TROUBLE_PUBLISHING,
    PG_TROUBLE_LOADING,
    PG_TROUBLE_COUNT,
};

struct pg_context {
    struct weir_host *host;
    struct pg_settings settings;
    int stop_fd; /* Readable for good once the connector is told to stop. */
    int wake_fd; /* Readable while `awake` may be set. */
    atomic_bool stopping;
    atomic_bool awake; /* There is a request, or a job has ended. */

    atomic_int sender_pid;          /* Of the server's process that streams to it. */
    int64_t next_wal_warning_ms[2]; /* For wal_budget.c alone: of topics' slot, and views'. */

    pthread_mutex_t lock;
    pthread_cond_t checked;
    struct pg_requests requests;
    uint64_t checks_asked;
    uint64_t checks_done;
    bool streaming;

    /* For the thread of `run` alone. */
    bool troubled[PG_TROUBLE_COUNT];
    struct error troubles[PG_TROUBLE_COUNT];
};

/* `context` starts zeroed, and must be freed even after a failure. */
MUST_CHECK bool pg_context_init(struct pg_context *context, const struct pg_config *config,
                                struct weir_host *host, struct error *err);
void pg_context_free(struct pg_context *context);

/* Any thread. */
void pg_context_stop(struct pg_context *context);
void pg_context_wake(struct pg_context *context);
/* Takes over the request's texts. */
void pg_context_request_table(struct pg_context *context, struct pg_table_request request);
void pg_context_request_barrier(struct pg_context *context, uint64_t ticket);
/* Waits, though not for long, until the feed shows every schema change made so far. */
void pg_context_await_check(struct pg_context *context);

/* For the thread of `run`. */
/* Waits until there is a request. False if the connector stops first. */
MUST_CHECK bool pg_context_await_wake(struct pg_context *context, struct error *err);
struct pg_requests pg_context_take_requests(struct pg_context *context);
void pg_requests_free(struct pg_requests *requests);
void pg_context_finish_check(struct pg_context *context, uint64_t check);
void pg_context_set_streaming(struct pg_context *context, bool streaming);
/* NULL clears it. */
void pg_context_set_trouble(struct pg_context *context, enum pg_trouble kind,
                            const struct error *err);

/* The host's calls, with this library's errors. A failure to store is ERROR_STORAGE. */
MUST_CHECK bool pg_context_flush(struct pg_context *context, struct error *err);
MUST_CHECK bool pg_context_sync(struct pg_context *context, struct error *err);
/* Whether the fact is remembered, with any value. */
bool pg_context_recalls(struct pg_context *context, const char *key);
void pg_context_log_problem(struct pg_context *context, const struct error *err);
PRINTF_LIKE(2, 3) void pg_context_log(struct pg_context *context, const char *format, ...);
PRINTF_LIKE(2, 3) void pg_context_warn(struct pg_context *context, const char *format, ...);
