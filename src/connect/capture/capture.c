#include "connect/capture/capture.h"

#include <stdlib.h>

#include "base/logger.h"
#include "base/plugin_error.h"
#include "connect/capture/instance.h"
#include "connect/capture/slot_watch.h"
#include "connect/ingest/ingest.h"
#include "connect/runtime/task.h"
#include "inquiry.h"
#include "mysql/mysql.h"
#include "postgres/postgres.h"

enum {
    TURN_WAIT_MS = 200,
    UNREADABLE_CONFIG_WAIT_MS = 5000
};

struct captured_table {
    struct captured_table *next;
    struct arena arena;
    uint32_t id;
    struct table_name name;
};

struct capture {
    struct worker *worker;
    struct journal *feed;

    pthread_mutex_t lock; /* Guards these four, and is held while the instance is replaced. */
    struct connector_spec spec;
    struct captured_table *tables;
    bool is_running;
    struct slot_watch *watch; /* NULL until it has had slots to watch. */

    pthread_mutex_t quick_lock; /* Guards the rest. Changing the instance takes both locks. */
    struct instance *instance;
    struct instance *trial; /* Of a config that is being checked. */
    struct task *task;      /* The one that is running the instance. */
    uint64_t ticket;
    bool is_interrupted;
};

/* Instances */

static struct instance *borrow(struct capture *capture)
{
    pthread_mutex_lock(&capture->quick_lock);
    struct instance *instance = instance_retain(capture->instance);

    pthread_mutex_unlock(&capture->quick_lock);
    return instance;
}

static const struct inquiry_class *inquiry_class_of(const struct instance *instance)
{
    if (!instance->plugin) {
        return NULL;
    }
    return instance->class == postgres_source.capture ? &postgres_inquiry
           : instance->class == mysql_source.capture  ? &mysql_inquiry
                                                      : NULL;
}

static void add_to(struct instance *instance, const struct captured_table *table)
{
    struct weir_table_name name = table_name_export(&table->name);
    char *state = host_add_table(instance->host, table->id);

    if (instance->plugin) {
        instance->class->add_table(instance->plugin, table->id, &name, state);
    }
    free(state);
}

static void sync_feed(struct instance *instance)
{
    struct error err;

    if (!feed_writer_sync(instance->writer, &err)) {
        logger_report(LOGGER_ERROR, &err);
    }
}

/* The caller holds the lock, and nothing is running. The new one goes on where the feed ends. */
static void renew(struct capture *capture)
{
    struct instance *old = capture->instance;
    struct error err;

    sync_feed(old);
    struct instance *instance = instance_open(capture->worker, &capture->spec, &err);

    if (!instance) {
        logger_report(LOGGER_ERROR, &err);
        return;
    }
    for (const struct captured_table *table = capture->tables; table; table = table->next) {
        add_to(instance, table);
    }
    pthread_mutex_lock(&capture->quick_lock);
    capture->instance = instance;
    if (capture->is_interrupted) {
        instance_stop(instance);
    } else if (instance->plugin && capture->ticket) {
        instance->class->barrier(instance->plugin, capture->ticket);
    }
    pthread_mutex_unlock(&capture->quick_lock);
    instance_release(old);
}

struct capture *capture_open(struct worker *worker, const struct connector_spec *spec,
                             struct error *err)
{
    struct capture *capture = memory_alloc(1, sizeof *capture);

    capture->worker = worker;
    capture->spec = (struct connector_spec){.id = spec->id,
                                            .name = memory_string(spec->name),
                                            .instance = memory_string(spec->instance),
                                            .config = json_deep_copy(spec->config)};
    pthread_mutex_init(&capture->lock, NULL);
    pthread_mutex_init(&capture->quick_lock, NULL);
    capture->instance = instance_open(worker, &capture->spec, err);
    if (!capture->instance) {
        capture_close(capture);
        return NULL;
    }
    capture->feed = feed_writer_journal(capture->instance->writer);
    return capture;
}

static void free_table(struct captured_table *table)
{
    arena_free(&table->arena);
    free(table);
}

void capture_close(struct capture *capture)
{
    if (capture->watch) {
        capture_interrupt(capture);
        slot_watch_stop(capture->watch);
    }
    if (capture->instance) {
        instance_release(capture->instance);
    }
    while (capture->tables) {
        struct captured_table *table = capture->tables;

        capture->tables = table->next;
        free_table(table);
    }
    json_decref(capture->spec.config);
    free((char *)capture->spec.name);
    free((char *)capture->spec.instance);
    free(capture);
}

void capture_configure(struct capture *capture, json_t *config)
{
    pthread_mutex_lock(&capture->lock);
    json_decref(capture->spec.config);
    capture->spec.config = json_deep_copy(config);
    if (!capture->is_running) {
        renew(capture);
    }
    pthread_mutex_unlock(&capture->lock);
}

void capture_interrupt(struct capture *capture)
{
    pthread_mutex_lock(&capture->quick_lock);
    capture->is_interrupted = true;
    instance_stop(capture->instance);
    if (capture->trial) {
        instance_stop(capture->trial);
    }
    pthread_mutex_unlock(&capture->quick_lock);
}

/* Slots */

static int64_t look_at_slots(void *capture, slot_visitor *visit, void *context)
{
    struct instance *instance = borrow(capture);
    const struct inquiry_class *class = inquiry_class_of(instance);
    int64_t pause_ms = class && class->watch_slots
                           ? class->watch_slots(instance->plugin, visit, context)
                           : UNREADABLE_CONFIG_WAIT_MS;

    instance_release(instance);
    return pause_ms;
}

void capture_watch_slots(struct capture *capture)
{
    pthread_mutex_lock(&capture->lock);
    const struct inquiry_class *class = inquiry_class_of(capture->instance);

    if (!capture->watch && class && class->watch_slots) {
        capture->watch = slot_watch_start(capture->spec.name, look_at_slots, capture);
    }
    pthread_mutex_unlock(&capture->lock);
}

/* Running */

static void stop_if_wanted(void *context)
{
    struct capture *capture = context;

    pthread_mutex_lock(&capture->quick_lock);
    if (capture->task && task_is_wanted(capture->task)) {
        instance_stop(capture->instance);
    }
    pthread_mutex_unlock(&capture->quick_lock);
}

static void set_task(struct capture *capture, struct task *task)
{
    pthread_mutex_lock(&capture->quick_lock);
    capture->task = task;
    pthread_mutex_unlock(&capture->quick_lock);
}

static bool begin_run(struct capture *capture)
{
    pthread_mutex_lock(&capture->lock);
    bool is_free = !capture->is_running;

    if (is_free && !capture->instance->plugin) {
        renew(capture);
    }
    capture->is_running = true;
    pthread_mutex_unlock(&capture->lock);
    return is_free;
}

static void end_run(struct capture *capture)
{
    pthread_mutex_lock(&capture->lock);
    renew(capture);
    capture->is_running = false;
    pthread_mutex_unlock(&capture->lock);
}

static void show_trouble(void *task, const struct error *trouble)
{
    task_show_trouble(task, trouble);
}

static void run_instance(struct capture *capture, struct task *task)
{
    struct instance *instance = capture->instance;
    struct weir_error cause = {0};
    struct error err;

    set_task(capture, task);
    stop_if_wanted(capture);
    task_set_state(task, TASK_RUNNING);
    host_watch_trouble(instance->host, show_trouble, task);
    if (!instance_check(instance, &err) ||
        !plugin_error_unless(instance->class->run(instance->plugin, &cause), &cause, ERROR_STORAGE,
                             &err)) {
        task_fail(task, &err);
    }
    host_watch_trouble(instance->host, NULL, NULL);
    task_show_trouble(task, NULL);
    set_task(capture, NULL);
}

void capture_run(struct capture *capture, struct task *task)
{
    struct error waiting;

    error_set(&waiting, ERROR_UNAVAILABLE, "the connector's previous task has yet to end");
    task_set_waker(task, stop_if_wanted, capture);
    while (task_await_turn(task)) {
        bool has_turn = begin_run(capture);

        task_set_trouble(task, has_turn ? NULL : &waiting);
        if (has_turn) {
            capture_watch_slots(capture); /* Its config may only now be readable. */
            run_instance(capture, task);
            end_run(capture);
        } else {
            task_sleep(task, TURN_WAIT_MS);
        }
    }
    task_set_waker(task, NULL, NULL);
}

void capture_barrier(struct capture *capture, uint64_t ticket)
{
    pthread_mutex_lock(&capture->quick_lock);
    capture->ticket = ticket > capture->ticket ? ticket : capture->ticket;
    if (capture->instance->plugin) {
        capture->instance->class->barrier(capture->instance->plugin, ticket);
    }
    pthread_mutex_unlock(&capture->quick_lock);
}

bool capture_ingest(struct capture *capture, struct slice body, size_t *count, struct error *err)
{
    struct instance *instance = borrow(capture);

    error_set(err, ERROR_INVALID, "connector \"%s\" is not of class debezium", capture->spec.name);

    bool is_taken = instance_check(instance, err) && instance_ingests(instance) &&
                    ingest_post(instance->plugin, body, count, err);

    instance_release(instance);
    return is_taken;
}

/* Creating and dropping */

static bool is_rehearsal(const struct capture *capture)
{
    return worker_config_of(capture->worker)->is_rehearsal;
}

/* Nothing says that a plugin's `create` changes nothing, but listing its tables cannot. */
static bool examine(struct instance *instance, struct error *err)
{
    const struct inquiry_class *class = inquiry_class_of(instance);
    struct arena arena = {0};
    struct table_name *names;
    size_t count;
    bool is_fit = class ? class->examine(instance->plugin, err)
                        : instance_list_tables(instance, &arena, &names, &count, err);

    arena_free(&arena);
    return is_fit;
}

bool capture_create(struct capture *capture, json_t *warnings, struct error *err)
{
    if (is_rehearsal(capture)) {
        return examine(capture->instance, err);
    }
    struct instance *instance = borrow(capture);
    struct weir_error cause = {0};

    host_collect_warnings(instance->host, warnings);
    bool created = instance_check(instance, err) &&
                   plugin_error_unless(instance->class->create(instance->plugin, &cause), &cause,
                                       ERROR_CONFIG, err) &&
                   feed_writer_sync(instance->writer, err);

    host_collect_warnings(instance->host, NULL);
    instance_release(instance);
    return created;
}

static void warn_of(struct instance *instance, const struct error *err)
{
    struct weir_host *host = host_interface(instance->host);
    struct buffer text = {0};

    error_format(err, &text);
    host->warn(host, buffer_text(&text));
    buffer_free(&text);
}

static bool has_streamed(struct instance *instance)
{
    struct buffer position = {0};
    bool has_position = feed_writer_recall(instance->writer, FEED_POSITION_FACT, &position);

    buffer_free(&position);
    return has_position;
}

void capture_drop(struct capture *capture, json_t *warnings)
{
    if (is_rehearsal(capture)) {
        return;
    }
    struct instance *instance = borrow(capture);
    struct weir_error cause = {0};
    struct error err;

    host_collect_warnings(instance->host, warnings);
    if (!instance->plugin && has_streamed(instance)) {
        err = instance->fault;
        error_context(&err, "could not remove what the connector made in its database");
        warn_of(instance, &err);
    }
    if (instance->plugin && !plugin_error_unless(instance->class->drop(instance->plugin, &cause),
                                                 &cause, ERROR_CONFIG, &err)) {
        warn_of(instance, &err);
    }
    pthread_mutex_lock(&capture->lock);
    /* A run that is stuck could still write to the feed. */
    if (!capture->is_running && !feed_writer_drop(instance->writer, &err)) {
        warn_of(instance, &err);
    }
    pthread_mutex_unlock(&capture->lock);
    host_collect_warnings(instance->host, NULL);
    instance_release(instance);
}

struct journal *capture_feed(struct capture *capture)
{
    return capture->feed;
}

/* Tables */

void capture_add_table(struct capture *capture, uint32_t id, const struct table_name *name)
{
    struct captured_table *table = memory_alloc(1, sizeof *table);
    struct captured_table **link = &capture->tables;

    table->id = id;
    table->name = table_name_copy(name, &table->arena);
    pthread_mutex_lock(&capture->lock);
    while (*link) {
        link = &(*link)->next;
    }
    *link = table;
    add_to(capture->instance, table);
    pthread_mutex_unlock(&capture->lock);
}

void capture_remove_table(struct capture *capture, uint32_t id)
{
    struct captured_table **link = &capture->tables;

    pthread_mutex_lock(&capture->lock);
    while ((*link)->id != id) {
        link = &(*link)->next;
    }
    struct captured_table *table = *link;
    struct instance *instance = capture->instance;

    *link = table->next;
    host_remove_table(instance->host, id);
    if (instance->plugin) {
        instance->class->remove_table(instance->plugin, id);
    }
    pthread_mutex_unlock(&capture->lock);
    free_table(table);
}

bool capture_list_tables(struct capture *capture, struct arena *arena, struct table_name **names,
                         size_t *count, struct error *err)
{
    struct instance *instance = borrow(capture);
    bool listed = instance_list_tables(instance, arena, names, count, err);

    instance_release(instance);
    return listed;
}

const struct table_schema *capture_describe_table(struct capture *capture,
                                                  const struct table_name *name,
                                                  struct arena *arena, struct error *err)
{
    struct instance *instance = borrow(capture);
    const struct table_schema *schema = instance_describe_table(instance, name, arena, err);

    instance_release(instance);
    return schema;
}

bool capture_check_table(struct capture *capture, const struct table_name *name, struct error *err)
{
    struct instance *instance = borrow(capture);
    bool is_safe = instance_check_table(instance, name, err);

    instance_release(instance);
    return is_safe;
}

/* Another config */

static void set_trial(struct capture *capture, struct instance *trial)
{
    pthread_mutex_lock(&capture->quick_lock);
    capture->trial = trial;
    if (trial && capture->is_interrupted) {
        instance_stop(trial);
    }
    pthread_mutex_unlock(&capture->quick_lock);
}

static struct table_name *copy_captured(struct capture *capture, struct arena *arena, size_t *count)
{
    struct table_name *names = NULL;

    pthread_mutex_lock(&capture->lock);
    for (const struct captured_table *table = capture->tables; table; table = table->next) {
        names = arena_extend(arena, names, *count, sizeof *names);
        names[(*count)++] = table_name_copy(&table->name, arena);
    }
    pthread_mutex_unlock(&capture->lock);
    return names;
}

bool capture_check_config(struct capture *capture, json_t *config, struct error *err)
{
    struct connector_spec spec = {.id = capture->spec.id,
                                  .name = capture->spec.name,
                                  .instance = capture->spec.instance,
                                  .config = config};
    struct instance *trial = instance_open(capture->worker, &spec, err);

    if (!trial) {
        return false;
    }
    struct arena arena = {0};
    size_t count = 0;
    const struct table_name *names = copy_captured(capture, &arena, &count);

    set_trial(capture, trial);
    bool fits = instance_check_tables(trial, names, count, err);

    set_trial(capture, NULL);
    instance_release(trial);
    arena_free(&arena);
    return fits;
}

/* Inquiries */

const struct inquiry_class *capture_inquiry_class(struct capture *capture)
{
    struct instance *instance = borrow(capture);
    const struct inquiry_class *class = inquiry_class_of(instance);

    instance_release(instance);
    return class;
}

uint64_t capture_estimate_rows(struct capture *capture, const struct table_name *name)
{
    struct instance *instance = borrow(capture);
    const struct inquiry_class *class = inquiry_class_of(instance);
    struct weir_table_name exported = table_name_export(name);
    uint64_t rows = class ? class->estimate_rows(instance->plugin, &exported) : 0;

    instance_release(instance);
    return rows;
}

bool capture_inquire(struct capture *capture, const struct inquiry *inquiry, struct error *err)
{
    struct instance *instance = borrow(capture);
    const struct inquiry_class *class = inquiry_class_of(instance);

    error_set(err, ERROR_UNAVAILABLE, "connector \"%s\" cannot reach its database",
              capture->spec.name);
    bool is_done = class && class->run(instance->plugin, inquiry, err);

    instance_release(instance);
    return is_done;
}
