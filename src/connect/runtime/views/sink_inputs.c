#include "connect/runtime/views/sink_inputs.h"

#include <stdlib.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/logger.h"
#include "log/topics.h"

enum {
    REVIEW_INTERVAL_MS = 500
};

static const char view_prefix[] = "view:";

enum input_kind {
    INPUT_UNDECIDED,
    INPUT_TOPIC,
    INPUT_VIEW
};

struct sink_inputs {
    struct task *task;
    struct arena arena;
    size_t count;
    const char **names; /* Without the prefix. */
    enum input_kind *kinds;
    const char **topics;
    size_t topic_count;
    struct view_reader **readers;
    size_t reader_count;
    int64_t next_review_ms;

    pthread_mutex_t lock; /* Guards the rest. */
    pthread_cond_t woken;
    bool is_woken;
    struct consumer *consumer;
};

void sink_inputs_wake(void *context)
{
    struct sink_inputs *inputs = context;

    pthread_mutex_lock(&inputs->lock);
    inputs->is_woken = true;
    if (inputs->consumer) {
        consumer_wake(inputs->consumer);
    }
    pthread_cond_signal(&inputs->woken);
    pthread_mutex_unlock(&inputs->lock);
}

void sink_inputs_set_consumer(struct sink_inputs *inputs, struct consumer *consumer)
{
    pthread_mutex_lock(&inputs->lock);
    inputs->consumer = consumer;
    pthread_mutex_unlock(&inputs->lock);
}

void sink_inputs_wait(struct sink_inputs *inputs, int timeout_ms)
{
    pthread_mutex_lock(&inputs->lock);
    if (!inputs->is_woken && timeout_ms > 0) {
        clock_wait_until(&inputs->woken, &inputs->lock, clock_steady_ms() + timeout_ms);
    }
    inputs->is_woken = false;
    pthread_mutex_unlock(&inputs->lock);
}

static uint64_t hash_config(json_t *config)
{
    char *text = json_dumps(config, JSON_COMPACT | JSON_SORT_KEYS);
    uint64_t hash = XXH3_64bits(text, strlen(text));

    free(text);
    return hash;
}

static bool take_as_view(struct sink_inputs *inputs, size_t index)
{
    struct task *task = inputs->task;
    struct error err;

    inputs->kinds[index] = INPUT_VIEW;
    if (index % task->spec.count != task->spec.id) {
        return true;
    }
    struct view_reader_spec spec = {.worker = task->spec.worker,
                                    .connector = task->config->name,
                                    .view = inputs->names[index],
                                    .config_hash = hash_config(task->spec.config),
                                    .wake = sink_inputs_wake,
                                    .context = inputs};
    struct view_reader *reader = view_reader_open(&spec, &err);

    if (reader) {
        inputs->readers[inputs->reader_count++] = reader;
    }
    return reader || task_fail(task, &err);
}

static void list_topics(struct sink_inputs *inputs)
{
    inputs->topic_count = 0;
    for (size_t i = 0; i < inputs->count; i++) {
        if (inputs->kinds[i] != INPUT_VIEW) {
            inputs->topics[inputs->topic_count++] = inputs->names[i];
        }
    }
}

/* A name that has meant a view goes on doing so, even while there is none. */
static bool recall(struct sink_inputs *inputs, size_t index, bool is_marked)
{
    struct task *task = inputs->task;
    struct ledger ledger;
    struct error err;
    bool is_read =
        ledger_open(&ledger, task->spec.worker, task->config->name, inputs->names[index], &err);
    bool is_view = is_marked || ledger.exists;

    ledger_close(&ledger);
    return is_read ? !is_view || take_as_view(inputs, index) : task_fail(task, &err);
}

static bool is_also_marked(struct weir_list names, const char *name)
{
    for (size_t i = 0; i < names.count; i++) {
        if (slice_starts_with(slice_of(names.items[i]), slice_of(view_prefix)) &&
            strcmp(names.items[i] + strlen(view_prefix), name) == 0) {
            return true;
        }
    }
    return false;
}

static bool take_names(struct sink_inputs *inputs, struct weir_list names)
{
    struct task *task = inputs->task;
    struct error err;

    for (size_t i = 0; i < names.count; i++) {
        bool is_marked = slice_starts_with(slice_of(names.items[i]), slice_of(view_prefix));

        inputs->names[i] = names.items[i] + (is_marked ? strlen(view_prefix) : 0);
        if (!worker_views(task->spec.worker) || is_also_marked(names, names.items[i])) {
            inputs->kinds[i] = INPUT_TOPIC;
        } else if (!recall(inputs, i, is_marked)) {
            return false;
        }
    }
    list_topics(inputs);
    return task->spec.id > 0 || !worker_views(task->spec.worker) ||
           ledgers_keep_only(task->spec.worker, task->config->name,
                             (struct weir_list){inputs->names, inputs->count}, &err) ||
           task_fail(task, &err);
}

struct sink_inputs *sink_inputs_open(struct task *task)
{
    struct sink_inputs *inputs = memory_alloc(1, sizeof *inputs);
    size_t count = task->config->topics.count;

    inputs->task = task;
    inputs->count = count;
    inputs->names = arena_alloc(&inputs->arena, count + 1, sizeof *inputs->names);
    inputs->kinds = arena_alloc(&inputs->arena, count + 1, sizeof *inputs->kinds);
    inputs->topics = arena_alloc(&inputs->arena, count + 1, sizeof *inputs->topics);
    inputs->readers = arena_alloc(&inputs->arena, count + 1, sizeof *inputs->readers);
    pthread_mutex_init(&inputs->lock, NULL);
    pthread_cond_init(&inputs->woken, NULL);
    if (!take_names(inputs, task->config->topics)) {
        sink_inputs_close(inputs);
        return NULL;
    }
    return inputs;
}

void sink_inputs_close(struct sink_inputs *inputs)
{
    for (size_t i = 0; i < inputs->reader_count; i++) {
        view_reader_close(inputs->readers[i]);
    }
    arena_free(&inputs->arena);
    free(inputs);
}

/* For a name that a view has. It stays undecided while the log cannot say. */
static enum input_kind judge(struct log *log, const char *name)
{
    struct error err;
    int32_t count = 0;

    if (!topics_check_name(name, &err)) {
        return INPUT_VIEW;
    }
    if (!topics_count_partitions(log, name, &count, &err)) {
        return err.code == ERROR_UNAVAILABLE ? INPUT_UNDECIDED : INPUT_VIEW;
    }
    struct offset_range *ranges = memory_alloc((size_t)count + 1, sizeof *ranges);
    enum input_kind kind =
        topics_read_ranges(log, name, ranges, count, &err) ? INPUT_VIEW : INPUT_UNDECIDED;

    for (int32_t i = 0; kind == INPUT_VIEW && i < count; i++) {
        kind = ranges[i].end > 0 ? INPUT_TOPIC : kind;
    }
    free(ranges);
    return kind;
}

static void warn_of_namesake(const char *kind, const char *reader, const char *name)
{
    logger_write(LOGGER_WARNING,
                 "%s %s reads topic \"%s\", and not the view of that name. For the view, write "
                 "topics=%s%s.",
                 kind, reader, name, view_prefix, name);
}

static bool is_topic(struct worker *worker, const char *connector, const char *name)
{
    const struct view_source *views = worker_views(worker);
    struct ledger ledger;
    struct error unused;
    int32_t count;
    bool was_view = !ledger_open(&ledger, worker, connector, name, &unused) || ledger.exists;

    ledger_close(&ledger);
    if (was_view || !topics_check_name(name, &unused)) {
        return false;
    }
    if (!views->exists(views->context, name)) {
        return topics_count_partitions(worker_log(worker), name, &count, &unused);
    }
    if (judge(worker_log(worker), name) != INPUT_TOPIC) {
        return false;
    }
    warn_of_namesake("connector", connector, name); /* Its tasks may run where no view is known. */
    return true;
}

bool sink_inputs_are_topics(struct worker *worker, const struct connector_config *config)
{
    struct error unused;

    for (size_t i = 0; i < config->topics.count; i++) {
        if (!is_topic(worker, config->name, config->topics.items[i])) {
            return false;
        }
    }
    return ledgers_keep_only(worker, config->name, (struct weir_list){0}, &unused);
}

bool sink_inputs_review(struct sink_inputs *inputs)
{
    struct task *task = inputs->task;
    const struct view_source *views = worker_views(task->spec.worker);
    size_t old_count = inputs->topic_count;

    if (!old_count || clock_steady_ms() < inputs->next_review_ms) {
        return false;
    }
    inputs->next_review_ms = clock_steady_ms() + REVIEW_INTERVAL_MS;
    for (size_t i = 0; i < inputs->count; i++) {
        const char *name = inputs->names[i];

        if (inputs->kinds[i] != INPUT_UNDECIDED || !views->exists(views->context, name)) {
            continue;
        }
        inputs->kinds[i] = judge(worker_log(task->spec.worker), name);
        if (inputs->kinds[i] == INPUT_VIEW) {
            take_as_view(inputs, i);
        } else if (inputs->kinds[i] == INPUT_TOPIC) {
            warn_of_namesake("task", task->label, name);
        }
    }
    list_topics(inputs);
    return inputs->topic_count < old_count;
}

struct weir_list sink_inputs_topics(const struct sink_inputs *inputs)
{
    return (struct weir_list){inputs->topic_count ? inputs->topics : NULL, inputs->topic_count};
}

struct view_reader *const *sink_inputs_readers(const struct sink_inputs *inputs, size_t *count)
{
    *count = inputs->reader_count;
    return inputs->readers;
}
