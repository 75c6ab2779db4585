#include "connect/runtime/task.h"

#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/logger.h"
#include "base/paths.h"
#include "base/plugin_error.h"
#include "base/thread.h"
#include "connect/runtime/used_topics.h"
#include "format/record/workspace.h"

enum {
    FIRST_BACK_OFF_MS = 300,
    LONGEST_PLUGIN_BACK_OFF_MS = 5000,
    LOG_RETRY_MS = 100,
    IDLE_FLUSH_MS = 1000,
    WINDING_UP_MS = 2000,
};

static const char *const state_names[] = {
    [TASK_UNASSIGNED] = "UNASSIGNED",
    [TASK_RUNNING] = "RUNNING",
    [TASK_PAUSED] = "PAUSED",
};

static const struct worker_config *settings_of(const struct task *task)
{
    return worker_config_of(task->spec.worker);
}

/* State */

void task_set_state(struct task *task, enum task_state state)
{
    if (task->state != state) {
        pthread_mutex_lock(&task->lock);
        task->state = state;
        pthread_cond_broadcast(&task->changed);
        pthread_mutex_unlock(&task->lock);
    }
}

static void publish(struct task *task, char **field, const char *text)
{
    pthread_mutex_lock(&task->lock);
    free(*field);
    *field = text ? memory_string(text) : NULL;
    pthread_cond_broadcast(&task->changed);
    pthread_mutex_unlock(&task->lock);
}

bool task_has_failed(const struct task *task)
{
    return task->failure != NULL;
}

bool task_is_wanted(const struct task *task)
{
    return task->is_stopping || task->is_paused;
}

bool task_fail_with_trace(struct task *task, const char *trace)
{
    if (!task_has_failed(task)) {
        logger_write(LOGGER_ERROR, "task %s failed: %s", task->label, trace);
        task->failed_ms = clock_steady_ms();
        publish(task, &task->failure, trace);
    }
    return false;
}

const char *task_exception_of(const struct weir_error *err)
{
    return err->exception ? err->exception : "org.apache.kafka.connect.errors.ConnectException";
}

void task_format_error(const struct weir_error *err, struct buffer *out)
{
    struct error imported;

    plugin_error_import(err, ERROR_DATA, &imported);
    buffer_printf(out, "%s: ", task_exception_of(err));
    error_format(&imported, out);
}

static bool fail_for_plugin(struct task *task, const struct weir_error *err)
{
    struct buffer trace = {0};

    task_format_error(err, &trace);
    task_fail_with_trace(task, buffer_text(&trace));
    buffer_free(&trace);
    return false;
}

bool task_fail(struct task *task, const struct error *err)
{
    struct weir_error exported;

    plugin_error_export(err, &exported);
    return fail_for_plugin(task, &exported);
}

void task_show_trouble(struct task *task, const struct error *err)
{
    struct buffer text = {0};

    if (err) {
        error_format(err, &text);
    }
    publish(task, &task->trouble, err ? buffer_text(&text) : NULL);
    buffer_free(&text);
}

void task_set_trouble(struct task *task, const struct error *err)
{
    if (task_has_failed(task) || (!err && !task->is_troubled)) {
        return;
    }
    task_show_trouble(task, err);
    if (!err) {
        logger_write(LOGGER_INFO, "task %s works again", task->label);
    } else if (!task->is_troubled) {
        logger_write(LOGGER_WARNING, "task %s is retrying: %s", task->label, task->trouble);
    }
    task->is_troubled = err != NULL;
    task->is_log_the_trouble = false;
}

void task_note_call(struct task *task, const char *name)
{
    task->call_began_ms = name ? clock_steady_ms() : 0;
    task->call_name = name;
}

/* Waiting */

static bool await_descriptor(struct task *task, int descriptor, short events, int timeout_ms)
{
    struct pollfd watched[] = {{.fd = descriptor, .events = events},
                               {.fd = task->wake_descriptor, .events = POLLIN}};
    eventfd_t unused;

    poll(watched, COUNT_OF(watched), task->is_stopping ? 0 : timeout_ms);
    if (watched[1].revents) {
        eventfd_read(task->wake_descriptor, &unused);
    }
    return watched[0].revents != 0;
}

bool task_sleep(struct task *task, int64_t duration_ms)
{
    int64_t deadline_ms = clock_steady_ms() + duration_ms;

    pthread_mutex_lock(&task->lock);
    while (!task_is_wanted(task) && clock_steady_ms() < deadline_ms) {
        clock_wait_until(&task->changed, &task->lock, deadline_ms);
    }
    pthread_mutex_unlock(&task->lock);
    return !task->is_stopping;
}

/* Afterwards it is in the state that it was in, which it may not have left UNASSIGNED. */
static void sit_out_pause(struct task *task)
{
    enum task_state before = task->state;

    if (!task->is_paused) {
        return;
    }
    task_set_state(task, TASK_PAUSED);
    pthread_mutex_lock(&task->lock);
    while (task->is_paused && !task->is_stopping) {
        pthread_cond_wait(&task->changed, &task->lock);
    }
    pthread_mutex_unlock(&task->lock);
    task_note_call(task, task->call_name);
    task_set_state(task, task->is_stopping ? TASK_PAUSED : before);
}

bool task_await_turn(struct task *task)
{
    if (!task_has_failed(task)) {
        sit_out_pause(task);
    }
    return !task->is_stopping && !task_has_failed(task);
}

int64_t task_back_off_ms(unsigned attempt, int64_t most_ms)
{
    int64_t delay_ms = (int64_t)FIRST_BACK_OFF_MS << (attempt < 22 ? attempt : 22);

    return delay_ms <= most_ms ? delay_ms : arc4random_uniform((uint32_t)most_ms + 1);
}

static bool is_out_of_time(struct task *task)
{
    pthread_mutex_lock(&task->lock);
    bool is_late = task->is_stopping && clock_steady_ms() >= task->stop_deadline_ms;

    pthread_mutex_unlock(&task->lock);
    return is_late || task->is_abandoned;
}

bool task_retries_log(struct task *task, bool succeeded, const struct error *err)
{
    if (succeeded) {
        if (task->is_log_the_trouble) {
            task_set_trouble(task, NULL);
        }
        return false;
    }
    if (err->code != ERROR_UNAVAILABLE) {
        return task_fail(task, err);
    }
    task_set_trouble(task, err);
    task->is_log_the_trouble = true;
    task_note_call(task, task->call_name);
    poll(NULL, 0, LOG_RETRY_MS);
    return !is_out_of_time(task);
}

bool task_retries_plugin(struct task *task, bool succeeded, const struct weir_error *err,
                         unsigned *attempt)
{
    task_note_call(task, NULL);
    if (succeeded) {
        if (*attempt > 0) {
            task_set_trouble(task, NULL);
        }
        return false;
    }
    if (!err->retriable) {
        return fail_for_plugin(task, err);
    }
    struct error trouble;
    int64_t most_ms = task->config->errors.retry_delay_max_ms;

    plugin_error_import(err, ERROR_UNAVAILABLE, &trouble);
    task_set_trouble(task, &trouble);
    most_ms = most_ms < LONGEST_PLUGIN_BACK_OFF_MS ? most_ms : LONGEST_PLUGIN_BACK_OFF_MS;
    int64_t delay_ms = task_back_off_ms((*attempt)++, most_ms);

    return task_sleep(task, err->retry_after_ms > 0 ? err->retry_after_ms : delay_ms) &&
           task_await_turn(task);
}

void *task_start_plugin(struct task *task,
                        void *(*start)(const void *, struct weir_task_host *, struct weir_error *))
{
    struct weir_error err;
    unsigned attempt = 0;
    void *plugin;

    do {
        err = (struct weir_error){0};
        task_note_call(task, "start");
        plugin = start(task->config->connector.fields, &task->host, &err);
    } while (task_retries_plugin(task, plugin != NULL, &err, &attempt));
    return plugin;
}

bool task_is_flush_due(const struct task *task, int64_t elapsed_ms, bool is_idle)
{
    return elapsed_ms >= settings_of(task)->flush_interval_ms ||
           (is_idle && elapsed_ms >= IDLE_FLUSH_MS);
}

/* What every task's host does */

static struct task *task_of(struct weir_task_host *host)
{
    return (struct task *)host;
}

static void host_log(struct weir_task_host *host, enum weir_log_level level, const char *message)
{
    enum logger_level own_level = level == WEIR_LOG_INFO      ? LOGGER_INFO
                                  : level == WEIR_LOG_WARNING ? LOGGER_WARNING
                                                              : LOGGER_ERROR;

    logger_write(own_level, "task %s: %s", task_of(host)->label, message);
}

static void host_set_trouble(struct weir_task_host *host, const struct weir_error *trouble)
{
    struct error imported;

    if (trouble) {
        plugin_error_import(trouble, ERROR_UNAVAILABLE, &imported);
    }
    task_set_trouble(task_of(host), trouble ? &imported : NULL);
}

static int host_open_file(struct weir_task_host *host, const char *path, int flags,
                          struct weir_error *err)
{
    struct error cause;
    int descriptor = paths_open(settings_of(task_of(host))->allowed_paths, path, flags, &cause);

    if (descriptor < 0) {
        plugin_error_export(&cause, err);
        err->retriable = cause.code == ERROR_NOT_FOUND;
    }
    return descriptor;
}

static bool host_check_path(struct weir_task_host *host, const char *path, struct weir_error *err)
{
    return paths_check_for_plugin(settings_of(task_of(host))->allowed_paths, path, err);
}

static bool host_wait(struct weir_task_host *host, int descriptor, enum weir_readiness readiness,
                      int timeout_ms)
{
    struct task *task = task_of(host);
    const char *call = task->call_name;

    task_note_call(task, NULL);
    bool is_ready = await_descriptor(task, descriptor,
                                     readiness == WEIR_WRITABLE ? POLLOUT : POLLIN, timeout_ms);

    task_note_call(task, call);
    return is_ready;
}

/* Life */

static void *run_task(void *argument)
{
    struct task *task = argument;
    struct worker *worker = task->spec.worker;
    struct error err;

    task_note_call(task, "reading its config");
    task->config = connector_config_read(settings_of(task), task->spec.config, &err);
    task_note_call(task, NULL);
    if (task->config) {
        task->host.workspace = workspace_create();
        task->records = series_open(METRIC_CONNECTOR_RECORDS, LABELS(task->spec.connector_name));
        task->skipped = series_open(METRIC_CONNECTOR_SKIPPED, LABELS(task->spec.connector_name));
        task->spec.run(task);
        series_close(task->records);
        series_close(task->skipped);
        workspace_destroy(task->host.workspace);
        connector_config_destroy(task->config);
    } else {
        task_fail(task, &err);
    }
    if (task->spec.release_context) {
        task->spec.release_context(task->spec.context);
    }
    pthread_mutex_lock(&task->lock);
    task->has_ended = true;
    pthread_cond_broadcast(&task->changed);
    pthread_mutex_unlock(&task->lock);
    task_release(task);
    return worker_thread_ended(worker);
}

struct task *task_start(const struct task_spec *spec)
{
    struct task *task = memory_alloc(1, sizeof *task);
    struct buffer label = {0};

    buffer_printf(&label, "%s-%" PRIu32, spec->connector_name, spec->id);
    buffer_text(&label);
    task->label = label.data;
    task->spec = *spec;
    task->spec.connector_name = memory_string(spec->connector_name);
    task->spec.config = json_deep_copy(spec->config);
    task->spec.used_topics = used_topics_retain(spec->used_topics);
    task->host = (struct weir_task_host){.connector_name = task->spec.connector_name,
                                         .task_id = spec->id,
                                         .task_count = spec->count,
                                         .log = host_log,
                                         .set_trouble = host_set_trouble,
                                         .open_file = host_open_file,
                                         .check_path = host_check_path,
                                         .wait = host_wait};
    task->is_paused = spec->is_paused;
    task->wake_descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    task->host.stop_descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    task->holders = 2;
    pthread_mutex_init(&task->lock, NULL);
    pthread_cond_init(&task->changed, NULL);
    worker_start_thread(spec->worker, "task", run_task, task);
    return task;
}

struct task *task_retain(struct task *task)
{
    task->holders++;
    return task;
}

void task_release(struct task *task)
{
    if (--task->holders == 0) {
        close(task->wake_descriptor);
        close(task->host.stop_descriptor);
        used_topics_release(task->spec.used_topics);
        json_decref(task->spec.config);
        free((char *)task->spec.connector_name);
        free(task->trouble);
        free(task->failure);
        free(task->label);
        free(task);
    }
}

void task_set_waker(struct task *task, void (*waker)(void *context), void *context)
{
    pthread_mutex_lock(&task->lock);
    task->waker = waker;
    task->waker_context = context;
    pthread_mutex_unlock(&task->lock);
}

/* The caller holds the lock. */
static void wake(struct task *task)
{
    eventfd_write(task->wake_descriptor, 1);
    pthread_cond_broadcast(&task->changed);
    if (task->waker) {
        task->waker(task->waker_context);
    }
}

void task_set_paused(struct task *task, bool is_paused)
{
    pthread_mutex_lock(&task->lock);
    if (task->is_paused != is_paused) {
        task->is_paused = is_paused;
        wake(task);
    }
    pthread_mutex_unlock(&task->lock);
}

void task_request_stop(struct task *task)
{
    pthread_mutex_lock(&task->lock);
    if (!task->is_stopping) {
        task->stop_deadline_ms = clock_steady_ms() + settings_of(task)->flush_timeout_ms;
        task->is_stopping = true;
        eventfd_write(task->host.stop_descriptor, 1);
        wake(task);
    }
    pthread_mutex_unlock(&task->lock);
}

/* The caller holds the lock. */
static bool is_settled(const struct task *task)
{
    return task->state == (task->is_paused ? TASK_PAUSED : TASK_RUNNING) || task->trouble ||
           task->has_ended || task->is_stopping;
}

bool task_is_settled(struct task *task)
{
    pthread_mutex_lock(&task->lock);
    bool has_settled = is_settled(task);

    pthread_mutex_unlock(&task->lock);
    return has_settled;
}

bool task_has_ended(struct task *task)
{
    pthread_mutex_lock(&task->lock);
    bool has_ended = task->has_ended;

    pthread_mutex_unlock(&task->lock);
    return has_ended;
}

void task_await_state(struct task *task, int64_t deadline_ms)
{
    pthread_mutex_lock(&task->lock);
    while (!is_settled(task) && clock_steady_ms() < deadline_ms) {
        clock_wait_until(&task->changed, &task->lock, deadline_ms);
    }
    pthread_mutex_unlock(&task->lock);
}

void task_await_end(struct task *task, int64_t deadline_ms)
{
    pthread_mutex_lock(&task->lock);
    while (!task->has_ended && clock_steady_ms() < deadline_ms) {
        clock_wait_until(&task->changed, &task->lock, deadline_ms);
    }
    if (!task->has_ended && !task->is_abandoned) {
        task->is_abandoned = true;
        logger_write(LOGGER_ERROR, "task %s did not stop in time, and is abandoned", task->label);
    }
    pthread_mutex_unlock(&task->lock);
}

/* Status */

/*
 * The caller holds the lock. A failure shows once the task has delivered what came before it.
 * A task that makes no progress shows FAILED too, until it does.
 */
static void describe_problem(struct task *task, struct buffer *out)
{
    int64_t now_ms = clock_steady_ms();
    const char *call = task->call_name;
    int64_t began_ms = task->call_began_ms;
    int64_t stuck_ms = call && began_ms ? now_ms - began_ms : 0;

    if (task->failure && (task->has_ended || now_ms - task->failed_ms > WINDING_UP_MS)) {
        buffer_append_text(out, task->failure);
    } else if (task->state == TASK_PAUSED) {
        return;
    } else if (task->trouble) {
        buffer_printf(out, "%s\nThe task keeps trying, and needs no restart.", task->trouble);
    } else if (stuck_ms > settings_of(task)->stall_timeout_ms) {
        buffer_printf(out, "The task has been stuck in %s for %" PRId64 " seconds.", call,
                      stuck_ms / 1000);
    }
}

enum task_condition task_condition(struct task *task)
{
    static const enum task_condition conditions[] = {[TASK_UNASSIGNED] = CONDITION_STARTING,
                                                     [TASK_RUNNING] = CONDITION_RUNNING,
                                                     [TASK_PAUSED] = CONDITION_PAUSED};
    struct buffer problem = {0};

    pthread_mutex_lock(&task->lock);
    describe_problem(task, &problem);
    enum task_condition condition = task->failure    ? CONDITION_FAILED
                                    : problem.length ? CONDITION_STALLED
                                                     : conditions[task->state];

    pthread_mutex_unlock(&task->lock);
    buffer_free(&problem);
    return condition;
}

json_t *task_status(struct task *task)
{
    struct buffer problem = {0};

    pthread_mutex_lock(&task->lock);
    describe_problem(task, &problem);
    const char *state = problem.length ? "FAILED" : state_names[task->state];

    pthread_mutex_unlock(&task->lock);
    json_t *status = json_pack("{si ss ss}", "id", (int)task->spec.id, "state", state, "worker_id",
                               settings_of(task)->worker_id);

    if (problem.length) {
        json_object_set_new(status, "trace", json_of_text(buffer_slice(&problem)));
    }
    buffer_free(&problem);
    return status;
}
