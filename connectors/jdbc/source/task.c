/*
 * The JDBC source's task. It makes one pass at a time, over the table that has waited longest.
 * A pass is one transaction and one query, whose rows go out over as many polls as they take.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/map.h"
#include "common/stopping.h"
#include "format/record/workspace.h"
#include "jdbc/source/fields.h"
#include "jdbc/source/offsets.h"
#include "jdbc/source/source.h"

enum {
    LONGEST_NAP_MS = 1000,
    CLOCK_SLACK_MS = 60000, /* A row that is stamped less far ahead than this is not remarked on. */
};

/* A table, or the custom query. */
struct polled {
    struct map_item item; /* Its path. */
    struct arena arena;
    const struct jdbc_table *table;
    const char *topic;
    int64_t due_ms;
    struct place place; /* Every row up to it has been emitted. */
    bool has_place;
    bool was_refused; /* In its latest pass. */
};

struct source_task {
    struct weir_task_host *host;
    struct poller poller;
    struct polled **tables;
    size_t table_count;
    int64_t discovery_due_ms;
    bool has_discovered;
    int64_t failed_connections;
    int64_t retry_count;

    /* Of the pass under way */
    struct polled *current; /* NULL if there is none. */
    struct pass pass;
    struct fields fields;
    const struct weir_value *row; /* The next to emit, or NULL after the last. */
    struct place row_place;
};

PRINTF_LIKE(2, 3) static void warn(struct source_task *task, const char *format, ...)
{
    struct buffer message = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    task->host->log(task->host, WEIR_LOG_WARNING, buffer_text(&message));
    buffer_free(&message);
}

/* Tables */

static struct polled *make_polled(const struct source_task *task, const struct jdbc_table *table)
{
    struct polled *polled = memory_alloc(1, sizeof *polled);
    struct arena *arena = &polled->arena;
    const char *prefix = task->poller.config->topic_prefix;
    struct jdbc_table *copy = table ? arena_alloc(arena, 1, sizeof *copy) : NULL;

    if (table) {
        *copy = jdbc_table_copy(table, arena);
    }
    polled->table = copy;
    polled->item.key = slice_of(table ? jdbc_table_path(table, arena) : "the query");
    polled->topic = arena_printf(arena, "%s%s", prefix ? prefix : "", table ? table->name : "");
    return polled;
}

static void free_polled(struct polled *polled)
{
    arena_free(&polled->arena);
    free(polled);
}

/* A table never moves to another task, whose offsets would be out of date, as others appear. */
static bool is_own(const struct source_task *task, const struct jdbc_table *table,
                   struct slice path)
{
    size_t place = poller_whitelist_place(&task->poller, table);

    return (place == SIZE_MAX ? map_hash(path) : place) % task->host->task_count ==
           task->host->task_id;
}

static void adopt(struct source_task *task, const struct jdbc_tables *found, struct arena *arena)
{
    struct polled **tables = memory_alloc(found->count + 1, sizeof *tables);
    struct map earlier = {0};
    size_t count = 0;

    for (size_t i = 0; i < task->table_count; i++) {
        map_insert(&earlier, &task->tables[i]->item, map_hash(task->tables[i]->item.key));
    }
    for (size_t i = 0; i < found->count; i++) {
        struct slice path = slice_of(jdbc_table_path(&found->items[i], arena));
        struct polled *known = map_find(&earlier, path, map_hash(path));

        if (known) {
            map_remove(&earlier, &known->item, map_hash(path));
        }
        if (known || is_own(task, &found->items[i], path)) {
            tables[count++] = known ? known : make_polled(task, &found->items[i]);
        }
    }
    for (size_t i = 0; i < earlier.capacity; i++) {
        if (earlier.slots[i].item) {
            warn(task, "table \"%s\" has gone", earlier.slots[i].item->key.data);
            free_polled((struct polled *)earlier.slots[i].item);
        }
    }
    map_free(&earlier);
    free((void *)task->tables);
    task->tables = tables;
    task->table_count = count;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const struct jdbc_table *)left)->name,
                  ((const struct jdbc_table *)right)->name);
}

static bool check_topics(struct jdbc_tables *found, struct arena *arena, struct jdbc_error *err)
{
    if (found->count > 1) {
        qsort(found->items, found->count, sizeof *found->items, compare_names);
    }
    for (size_t i = 1; i < found->count; i++) {
        if (compare_names(&found->items[i - 1], &found->items[i]) == 0) {
            return jdbc_fail(err, JDBC_REFUSED,
                             "Name only one, with its schema, or set schema.pattern.",
                             "tables \"%s\" and \"%s\" would share a topic",
                             jdbc_table_path(&found->items[i - 1], arena),
                             jdbc_table_path(&found->items[i], arena));
        }
    }
    return true;
}

static void warn_of_missing(struct source_task *task, const struct jdbc_tables *found,
                            struct arena *arena)
{
    struct weir_list names = task->poller.config->whitelist;
    bool *is_found = arena_alloc(arena, names.count, sizeof *is_found);

    for (size_t i = 0; names.count && i < found->count; i++) {
        is_found[poller_whitelist_place(&task->poller, &found->items[i])] = true;
    }
    for (size_t i = 0; i < names.count; i++) {
        if (!is_found[i]) {
            warn(task, "\"%s\" of table.whitelist names nothing of table.types yet",
                 names.items[i]);
        }
    }
    if (!names.count && !found->count) {
        warn(task, "the config selects no table yet");
    }
}

static bool discover(struct source_task *task, struct jdbc_error *err)
{
    struct poller *poller = &task->poller;
    struct arena *arena = workspace_arena(task->host->workspace);
    struct jdbc_tables found;

    if (!poller_begin(poller, err) || !poller_list(poller, false, arena, &found, err) ||
        !jdbc_link_commit(poller->link, err) || !check_topics(&found, arena, err)) {
        return false;
    }
    if (!task->has_discovered && task->host->task_id == 0) {
        warn_of_missing(task, &found, arena);
    }
    adopt(task, &found, arena);
    task->has_discovered = true;
    task->discovery_due_ms = clock_steady_ms() + poller->config->table_interval_ms;
    return true;
}

/* A table's first pass */

static bool warn_of_strays(struct source_task *task, struct jdbc_error *err)
{
    const struct polled *polled = task->current;
    struct jdbc_moment future = {0};
    int64_t counts[2];

    if ((task->poller.uses_time && !pass_read_clock(&task->pass, -CLOCK_SLACK_MS, &future, err)) ||
        !pass_count_strays(&task->pass, &polled->place, &future, counts, err)) {
        return false;
    }
    if (counts[0]) {
        warn(task, "%" PRId64 " rows of \"%s\" will never be read: %s", counts[0],
             polled->item.key.data,
             task->poller.uses_time ? "their time is NULL, or not after the start of 1970"
                                    : "their id is NULL or negative");
    }
    if (counts[1]) {
        warn(task,
             "%" PRId64 " rows of \"%s\" are stamped in the future, and wait for the database's "
             "clock. Check db.timezone.",
             counts[1], polled->item.key.data);
    }
    return true;
}

static bool find_place(struct source_task *task, struct jdbc_error *err)
{
    struct polled *polled = task->current;
    struct weir_nullable_int initial = task->poller.config->initial_ms;
    bool is_stored;

    polled->place = (struct place){.id = -1};
    *err = (struct jdbc_error){.fault = JDBC_REFUSED};
    if (!offsets_read(task->host, polled->table, &polled->place, &is_stored, &err->detail)) {
        return false;
    }
    if (is_stored) {
        return true;
    }
    if (!task->poller.uses_time || !initial.is_set) {
        return !polled->table || warn_of_strays(task, err);
    }
    polled->place.time = jdbc_moment_of_millis(initial.value);
    if (initial.value == -1 && !pass_read_clock(&task->pass, 0, &polled->place.time, err)) {
        return false;
    }
    /* Or a restart before the first row would start from another "now". */
    offsets_note(task->host, &task->pass, &polled->place);
    return true;
}

static bool prepare_table(struct source_task *task, struct jdbc_error *err)
{
    const struct jdbc_result *result = &task->pass.result;

    for (size_t i = 0; i < result->count; i++) {
        if (result->fields[i].type == JDBC_TYPE_OTHER) {
            warn(task,
                 "records of \"%s\" leave out column \"%s\", whose type Connect lacks. A query "
                 "can cast it to text.",
                 task->current->item.key.data, result->fields[i].name);
        }
    }
    task->current->has_place =
        (!task->poller.uses_id && !task->poller.uses_time) || find_place(task, err);
    return task->current->has_place;
}

/* Passes */

static bool advance(struct source_task *task, struct jdbc_error *err)
{
    return jdbc_link_next(task->poller.link, &task->row, err) &&
           (!task->row || pass_place_of(&task->pass, task->row, &task->row_place, err));
}

static bool begin_pass(struct source_task *task, struct polled *polled, struct jdbc_error *err)
{
    struct poller *poller = &task->poller;
    struct jdbc_moment end = {0};

    if (!poller_begin(poller, err)) {
        return false;
    }
    task->current = polled;
    if (!pass_open(&task->pass, poller, polled->table, err) ||
        (!polled->has_place && !prepare_table(task, err)) ||
        (poller->uses_time && !pass_read_clock(&task->pass, poller->config->delay_ms, &end, err))) {
        return false;
    }
    fields_plan(&task->fields, &task->pass);
    pass_start(&task->pass,
               (struct span){&polled->place, &end, true, poller->config->query_suffix});
    if (advance(task, err)) {
        return true;
    }
    if (!polled->table && err->fault == JDBC_REFUSED && (poller->uses_id || poller->uses_time)) {
        strcpy(err->detail.hint, "The mode adds WHERE and ORDER BY to the query. If that has its "
                                 "own, write it as SELECT * FROM (...) AS q.");
    }
    return false;
}

static void leave_pass(struct source_task *task)
{
    pass_free(&task->pass);
    task->current = NULL;
    task->row = NULL;
}

static bool finish_pass(struct source_task *task, struct jdbc_error *err)
{
    task->current->due_ms = clock_steady_ms() + task->poller.config->poll_interval_ms;
    task->current->was_refused = false;
    task->retry_count = 0;
    task->failed_connections = 0;
    leave_pass(task);
    return jdbc_link_commit(task->poller.link, err);
}

/* `goes_on` is cleared if the task is ending. The place moves only past the last of equal times. */
static bool emit_row(struct source_task *task, bool *goes_on, struct jdbc_error *err)
{
    struct weir_record record = {.topic = task->current->topic,
                                 .partition = WEIR_NONE,
                                 .offset = WEIR_NONE,
                                 .timestamp_ms = WEIR_NONE};
    struct place place = task->row_place;

    if (!fields_convert(&task->fields, task->row, task->host->workspace, &record.value, err)) {
        return false;
    }
    record.value_schema = task->fields.schema;
    *goes_on = task->host->emit(task->host, &record, NULL, NULL);
    if (!*goes_on) {
        return true;
    }
    if (task->poller.uses_id) {
        task->current->place = place;
    }
    if (!advance(task, err)) {
        return false;
    }
    if (!task->row || place_compare(&task->row_place, &place) > 0) {
        task->current->place = place;
    }
    return true;
}

static bool emit_batch(struct source_task *task, struct jdbc_error *err)
{
    struct place before = task->current->place;
    bool has_offsets = task->poller.uses_id || task->poller.uses_time;
    bool is_well = true;
    bool goes_on = true;

    task->fields.schema = NULL;
    for (int64_t count = 0; is_well && goes_on && task->row && !task->host->is_full(task->host) &&
                            count < task->poller.config->batch_rows;
         count++) {
        is_well = emit_row(task, &goes_on, err);
    }
    if (has_offsets && place_compare(&before, &task->current->place) != 0) {
        offsets_note(task->host, &task->pass, &task->current->place);
    }
    return is_well && (task->row || finish_pass(task, err));
}

/* Polls */

static struct polled *longest_waiting(const struct source_task *task)
{
    struct polled *chosen = NULL;

    for (size_t i = 0; i < task->table_count; i++) {
        chosen = !chosen || task->tables[i]->due_ms < chosen->due_ms ? task->tables[i] : chosen;
    }
    return chosen;
}

static bool work(struct source_task *task, struct jdbc_error *err)
{
    if (task->current) {
        return emit_batch(task, err);
    }
    if (!task->poller.query && clock_steady_ms() >= task->discovery_due_ms &&
        !discover(task, err)) {
        return false;
    }
    struct polled *next = longest_waiting(task);
    int64_t left_ms = next ? next->due_ms - clock_steady_ms() : LONGEST_NAP_MS;

    if (next && left_ms <= 0) {
        return begin_pass(task, next, err) && emit_batch(task, err);
    }
    task->host->wait(task->host, -1, WEIR_READABLE,
                     (int)(left_ms < LONGEST_NAP_MS ? left_ms : LONGEST_NAP_MS));
    return true;
}

/* A table that is refused may have been dropped, so the task looks again before it fails. */
static bool recover(struct source_task *task, struct jdbc_error *cause, struct weir_error *err)
{
    const struct jdbc_source_config *config = task->poller.config;
    struct polled *polled = task->current;
    bool is_connecting = !task->poller.link;
    bool looks_again =
        polled && polled->table && cause->fault == JDBC_REFUSED && !polled->was_refused;

    if (polled) {
        pass_explain(&task->poller, polled->table, cause);
        polled->was_refused |= looks_again;
    }
    leave_pass(task);
    poller_disconnect(&task->poller);
    task->discovery_due_ms = looks_again ? 0 : task->discovery_due_ms;
    if (looks_again || host_is_stopping(task->host)) {
        return true;
    }
    bool is_free = is_connecting && ++task->failed_connections % config->connection_attempts != 0;

    jdbc_export(cause, err);
    err->retriable = err->retriable && (is_free || config->retry_attempts <= 0 ||
                                        task->retry_count++ < config->retry_attempts);
    err->retry_after_ms = is_connecting ? config->connection_backoff_ms : 0;
    return false;
}

static bool task_poll(void *context, struct weir_error *err)
{
    struct jdbc_error cause;

    return work(context, &cause) || recover(context, &cause, err);
}

/* Life */

static void task_stop(void *context)
{
    struct source_task *task = context;

    leave_pass(task);
    poller_free(&task->poller);
    for (size_t i = 0; i < task->table_count; i++) {
        free_polled(task->tables[i]);
    }
    free((void *)task->tables);
    free(task);
}

static void *task_start(const void *settings, struct weir_task_host *host, struct weir_error *err)
{
    const struct jdbc_source_config *config = settings;
    struct source_task *task = memory_alloc(1, sizeof *task);
    struct poller *poller = &task->poller;

    task->host = host;
    if (!poller_init(poller, config, jdbc_owner_of_task(host), err)) {
        task_stop(task);
        return NULL;
    }
    if (poller->query) {
        task->tables = memory_alloc(1, sizeof *task->tables);
        task->tables[task->table_count++] = make_polled(task, NULL);
    }
    if (poller->uses_time && !poller->uses_id && config->query_suffix[0]) {
        warn(task, "if query.suffix limits the rows, those that share the last one's time are "
                   "lost. mode=timestamp+incrementing loses none.");
    }
    return task;
}

static bool task_is_exact(const void *config)
{
    return jdbc_source_uses_id(config);
}

static uint32_t task_count(const void *settings, uint32_t most)
{
    const struct jdbc_source_config *config = settings;
    size_t named = jdbc_source_query(config)[0] ? 1 : config->whitelist.count;

    return named && named < most ? (uint32_t)named : most;
}

const struct weir_source_task jdbc_source_task = {
    .class_name = "io.confluent.connect.jdbc.source.JdbcSourceTask",
    .is_exact = task_is_exact,
    .count = task_count,
    .check_offset = offsets_check,
    .start = task_start,
    .poll = task_poll,
    .stop = task_stop,
};
