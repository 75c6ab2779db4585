/*
 * task.h - the thread of one task: its state, its pauses and retries, and its status.
 *
 * A task reads its connector's config itself, so it shares nothing with the connector
 * but the list of used topics. One that is stuck can be abandoned and replaced.
 *
 * Ownership: its supervisor and its thread each hold it until they let go.
 * Threads: as the two parts below say.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/metrics.h"
#include "connect/connector.h"

struct task;

struct task_spec {
    struct worker *worker;
    const char *connector_name;
    json_t *config;
    struct used_topics *used_topics;
    uint32_t id;
    uint32_t count;
    bool is_paused;
    /* Works until the task is to stop, or calls task_fail. */
    void (*run)(struct task *task);
    void *context;
    void (*release_context)(void *context); /* May be NULL. */
};

enum task_state {
    TASK_UNASSIGNED,
    TASK_RUNNING,
    TASK_PAUSED
};

struct task {
    struct weir_task_host host; /* The source's and the sink's parts are theirs to fill. */
    struct task_spec spec;
    char *label; /* "connector-0" */
    struct connector_config *config;
    struct series *records; /* Sent, or delivered. These two last as long as `run`. */
    struct series *skipped;
    void *runner; /* What `run` keeps, for the host's functions. */

    atomic_int holders;
    atomic_bool is_stopping;
    atomic_bool is_paused;
    atomic_bool is_abandoned; /* Another task may have its place, so it must commit nothing. */
    _Atomic int64_t call_began_ms;
    const char *_Atomic call_name;
    int wake_descriptor;
    bool is_troubled;
    bool is_log_the_trouble;

    pthread_mutex_t lock; /* Guards the rest. */
    pthread_cond_t changed;
    enum task_state state;
    bool has_ended;
    char *trouble;
    char *failure;
    int64_t failed_ms;
    int64_t stop_deadline_ms;
    void (*waker)(void *context);
    void *waker_context;
};

/* For its supervisor, on any thread */

struct task *task_start(const struct task_spec *spec);
void task_set_paused(struct task *task, bool is_paused);
void task_request_stop(struct task *task);
/* Waits until it is in the state that was asked for, or says why not, or the deadline passes. */
void task_await_state(struct task *task, int64_t deadline_ms);
/* Whether the wait above, or the one below, would end at once. */
bool task_is_settled(struct task *task);
bool task_has_ended(struct task *task);
/* After task_request_stop: waits until it has ended, and abandons it at the deadline. */
void task_await_end(struct task *task, int64_t deadline_ms);
struct task *task_retain(struct task *task);
void task_release(struct task *task);
/* A new {"id", "state", "worker_id", "trace"}. */
json_t *task_status(struct task *task);
enum task_condition task_condition(struct task *task);

/* For its own thread */

/* Waits for as long as it is paused. False if it is to end. */
bool task_await_turn(struct task *task);
/* For a task that must keep busy while it is paused. */
void task_set_state(struct task *task, enum task_state state);
/* Whether it is asked to pause or to stop. */
bool task_is_wanted(const struct task *task);
bool task_has_failed(const struct task *task);
/* Sets what is called, on another thread, when it is asked to pause, resume or stop. */
void task_set_waker(struct task *task, void (*waker)(void *context), void *context);
/* A pause ends it early. False if it is to stop. */
bool task_sleep(struct task *task, int64_t duration_ms);

/* Only the first failure counts. These always give false. */
bool task_fail(struct task *task, const struct error *err);
bool task_fail_with_trace(struct task *task, const char *trace);
/* Shows in its status, until it is called with NULL. */
void task_set_trouble(struct task *task, const struct error *err);
/* The same from any thread, and with nothing in the log. */
void task_show_trouble(struct task *task, const struct error *err);

/*
 * Takes the result of a call of the log, and says whether to make it again: after a pause,
 * if the log was out of reach. Any other error fails the task. One that is to stop goes on
 * trying for offset.flush.timeout.ms.
 */
bool task_retries_log(struct task *task, bool succeeded, const struct error *err);
/* The same for a plugin's call, with a back-off. `attempt` starts at 0. */
bool task_retries_plugin(struct task *task, bool succeeded, const struct weir_error *err,
                         unsigned *attempt);
/* Calls a source's or a sink's `start` until it works. NULL if the task is ending. */
void *task_start_plugin(struct task *task,
                        void *(*start)(const void *, struct weir_task_host *, struct weir_error *));
/* Whether to commit offsets: at offset.flush.interval.ms, and sooner in a lull. */
bool task_is_flush_due(const struct task *task, int64_t elapsed_ms, bool is_idle);
/* The pause before a retry: 300 ms, doubled each time, and then random up to `most_ms`. */
int64_t task_back_off_ms(unsigned attempt, int64_t most_ms);

/* Around calls of a plugin, so that its status can say when one is stuck. NULL ends the call. */
void task_note_call(struct task *task, const char *name);

/* The Java exception that stands for it. */
const char *task_exception_of(const struct weir_error *err);
/* Appends "exception: message", and the cause and the hint. */
void task_format_error(const struct weir_error *err, struct buffer *out);
