#include "connect/ingest/ingest.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/plugin_error.h"
#include "connect/capture/description.h"
#include "connect/ingest/parts.h"
#include "connect/ingest/replay.h"
#include "log/log.h"

enum {
    PROGRESS_INTERVAL_MS = 500,
    EMBEDDED_POLL_MS = 10,
    KAFKA_POLL_MS = 100,
    RETRY_MS = 1000,
    ROOM_WAIT_MS = 20,
    PASS_TURN_MS = 100, /* How long a pass goes on before the topic is read again. */
};

#define FIELD(name) offsetof(struct ingest_config, name)

static const struct weir_option options[] = {
    {.name = "message.key.columns",
     .type = WEIR_STRING,
     .offset = FIELD(key_columns),
     .default_value = "",
     .importance = WEIR_IMPORTANCE_HIGH,
     .doc = "Each table's key, as in public.orders:id;public.lines:order_id,number. A table is a "
            "regular expression, and the first that matches counts."},
    {.name = "table.include.list",
     .type = WEIR_LIST,
     .offset = FIELD(included),
     .doc = "Regular expressions for the tables to keep. Without it, all are kept."},
    {.name = "table.exclude.list",
     .type = WEIR_LIST,
     .offset = FIELD(excluded),
     .doc = "Regular expressions for the tables whose events are accepted and dropped."},
    INGEST_SHARED_OPTIONS(FIELD(settings)),
    {.name = INGEST_STATEMENT_KEY,
     .type = WEIR_STRING,
     .offset = FIELD(statement),
     .importance = WEIR_IMPORTANCE_LOW,
     .doc = "Weir's own. It sets this for a table that CREATE TABLE puts on a topic."},
    {0},
};

static bool export_result(bool succeeded, const struct error *cause, struct weir_error *err)
{
    if (!succeeded) {
        plugin_error_export(cause, err);
    }
    return succeeded;
}

void ingest_wake(struct ingest *ingest)
{
    pthread_mutex_lock(&ingest->quick_lock);
    ingest->has_work = true;
    pthread_cond_broadcast(&ingest->changed);
    pthread_mutex_unlock(&ingest->quick_lock);
}

/* Opening */

static void ingest_close(void *plugin)
{
    struct ingest *ingest = plugin;

    while (ingest->tables) {
        tables_remove(ingest, ingest->tables);
    }
    map_free(&ingest->tables_by_name);
    batch_free(&ingest->batch);
    rules_free(&ingest->rules);
    free(ingest->offsets);
    arena_free(&ingest->arena);
    free(ingest);
}

static void *ingest_open(const void *given, struct weir_host *host, struct weir_error *err)
{
    const struct ingest_config *config = given;
    struct ingest *ingest = memory_alloc(1, sizeof *ingest);
    struct error cause;
    bool is_valid = rules_read(config, &ingest->arena, &ingest->rules, &cause);

    ingest->interface = host;
    ingest->settings = &config->settings;
    pthread_mutex_init(&ingest->lock, NULL);
    pthread_mutex_init(&ingest->quick_lock, NULL);
    pthread_cond_init(&ingest->changed, NULL);
    if (is_valid && config->statement) {
        struct declaration *declaration = arena_alloc(&ingest->arena, 1, sizeof *declaration);

        is_valid = declaration_parse(config->statement, &ingest->arena, declaration, &cause);
        ingest->declaration = declaration;
        ingest->settings = &declaration->settings;
    }
    if (!export_result(is_valid, &cause, err)) {
        ingest_close(ingest);
        return NULL;
    }
    return ingest;
}

/* What was read by another declaration is forgotten here, and removed by the run's first commit. */
static void declare(struct ingest *ingest)
{
    struct batch *batch = &ingest->batch;
    struct ingest_table *old = ingest->tables;

    if (old && ingest->fingerprint == ingest->declaration->fingerprint) {
        return;
    }
    if (old) {
        store_batch_delete_prefix(batch->writes, STORE_TABLES,
                                  table_entry_key(ingest->id, old, (struct slice){0}, &batch->key));
        store_batch_delete(batch->writes, STORE_TABLES,
                           table_facts_key(ingest->id, old, &batch->key));
        tables_remove(ingest, old);
    }
    tables_add(ingest, &ingest->declaration->schema)->is_touched = true;
    ingest->fingerprint = ingest->declaration->fingerprint;
    ingest->offset_count = 0;
}

bool ingest_attach(void *plugin, struct worker *worker, uint32_t connector_id, struct host *host,
                   struct feed_writer *writer, struct error *err)
{
    struct ingest *ingest = plugin;

    ingest->id = connector_id;
    ingest->host = host;
    ingest->writer = writer;
    ingest->store = worker_store(worker);
    ingest->log = worker_log(worker);
    ingest->batch.writes = store_batch_create(ingest->store);
    if (!tables_restore(ingest, err)) {
        return false;
    }
    if (ingest->declaration) {
        declare(ingest);
    }
    return true;
}

static bool ingest_create(void *plugin, struct weir_error *err)
{
    (void)plugin;
    (void)err;
    return true;
}

static bool ingest_drop(void *plugin, struct weir_error *err)
{
    struct ingest *ingest = plugin;
    struct store_batch *batch = store_batch_create(ingest->store);
    struct buffer key = {0};
    struct error cause;

    store_batch_delete_prefix(batch, STORE_TABLES, table_store_key(ingest->id, "", &key));

    bool is_dropped = log_commit(ingest->log, NULL, 0, batch, &cause);

    store_batch_destroy(batch);
    buffer_free(&key);
    return export_result(is_dropped, &cause, err);
}

/* Running */

struct run {
    struct ingest *ingest;
    uint64_t answered_ticket;
    int64_t reported_ms;
    bool is_stuck; /* At a record that it cannot read. Only another declaration gets it past. */
    struct error obstacle;
    int wait_ms;
};

static bool has_readers(const struct ingest *ingest)
{
    const struct ingest_table *table = ingest->tables;

    while (table && !table->captured_id) {
        table = table->next;
    }
    return table != NULL;
}

/* Views may come and go meanwhile, so each new one is told. */
static void report_obstacle(struct run *run)
{
    struct ingest *ingest = run->ingest;
    struct ingest_table *table = ingest->tables;
    struct weir_error exported;

    if (table->captured_id && !(table->needs_load && table->retry_ms == INT64_MAX)) {
        plugin_error_export(&run->obstacle, &exported);
        pass_abandon(ingest, table);
        ingest->interface->table_failed(ingest->interface, table->captured_id, &exported);
        table->needs_load = true;
        table->retry_ms = INT64_MAX;
    }
}

/* Under the lock, once every event up to `as_of_ms` has been committed. */
static bool tend_tables(struct run *run, uint64_t ticket, int64_t as_of_ms, struct error *err)
{
    struct ingest *ingest = run->ingest;
    bool has_more = false;

    if (run->is_stuck) {
        report_obstacle(run);
    } else if (ingest->declaration && ingest->settings->snapshots_replace &&
               replay_has_leftovers(ingest->tables)) {
        replay_drop_leftovers(ingest->tables);
        ingest->tables->is_touched = true;
        if (!batch_commit(ingest, err)) {
            return false;
        }
    }
    if (!run->is_stuck && !pass_work(ingest, &has_more, err)) {
        return false;
    }
    run->wait_ms = has_more ? 0 : run->wait_ms;
    if (ticket > run->answered_ticket ||
        (clock_steady_ms() - run->reported_ms >= PROGRESS_INTERVAL_MS && has_readers(ingest))) {
        feed_writer_progress(ingest->writer, batch_position(ingest), as_of_ms, ticket);
        arena_reset(&ingest->batch.scratch);
        run->answered_ticket = ticket;
        run->reported_ms = clock_steady_ms();
    }
    return feed_writer_flush(ingest->writer, err);
}

/* Returns whether the table is as current as it can be. */
static bool read_topic(struct run *run, struct error *err)
{
    struct ingest *ingest = run->ingest;
    struct weir_error trouble;
    bool is_read = run->is_stuck || topic_read_to_end(ingest, err);

    if (!is_read && err->code == ERROR_DATA) {
        run->is_stuck = true;
        run->obstacle = *err;
    }
    if (run->is_stuck || !is_read) {
        plugin_error_export(run->is_stuck ? &run->obstacle : err, &trouble);
    }
    ingest->interface->set_trouble(ingest->interface, run->is_stuck || !is_read ? &trouble : NULL);
    run->wait_ms = !is_read || run->is_stuck         ? RETRY_MS
                   : log_outlives_store(ingest->log) ? KAFKA_POLL_MS
                                                     : EMBEDDED_POLL_MS;
    return is_read || run->is_stuck;
}

static bool take_turn(struct run *run, uint64_t ticket, struct error *err)
{
    struct ingest *ingest = run->ingest;
    int64_t as_of_ms = clock_wall_ms();
    bool is_well = true;

    run->wait_ms = PROGRESS_INTERVAL_MS;
    if (ingest->declaration && !read_topic(run, err)) {
        return err->code != ERROR_STORAGE;
    }
    int idle_wait_ms = run->wait_ms;
    int64_t end_ms = clock_steady_ms() + PASS_TURN_MS;

    /* A stop may have cut the reading short, so no barrier is answered after one. */
    while (is_well && !ingest->is_stopping) {
        run->wait_ms = idle_wait_ms;
        pthread_mutex_lock(&ingest->lock);
        is_well = tend_tables(run, ticket, as_of_ms, err);
        pthread_mutex_unlock(&ingest->lock);
        if (run->wait_ms > 0 || clock_steady_ms() >= end_ms) {
            break;
        }
        ingest->interface->await_load_room(ingest->interface, ROOM_WAIT_MS);
    }
    return is_well;
}

/* Returns the latest ticket. */
static uint64_t await_work(struct ingest *ingest, int timeout_ms)
{
    pthread_mutex_lock(&ingest->quick_lock);
    if (!ingest->is_running) {
        ingest->is_running = true;
        pthread_cond_broadcast(&ingest->changed);
    }
    if (!ingest->has_work && timeout_ms > 0) {
        clock_wait_until(&ingest->changed, &ingest->quick_lock, clock_steady_ms() + timeout_ms);
    }
    uint64_t ticket = ingest->ticket;

    ingest->has_work = false;
    pthread_mutex_unlock(&ingest->quick_lock);
    return ticket;
}

static bool ingest_run(void *plugin, struct weir_error *err)
{
    struct ingest *ingest = plugin;
    struct run run = {.ingest = ingest};
    struct error cause;

    pthread_mutex_lock(&ingest->lock);
    if (ingest->declaration && !ingest->tables->is_stored) {
        ingest->tables->must_reload = true;
    }
    bool is_well =
        !ingest->declaration || ingest->tables->is_stored || batch_commit(ingest, &cause);

    pthread_mutex_unlock(&ingest->lock);
    while (is_well && !ingest->is_stopping) {
        is_well = take_turn(&run, await_work(ingest, run.wait_ms), &cause);
    }
    topic_stop_reading(ingest);
    pthread_mutex_lock(&ingest->lock);
    ingest->is_stopping = true;
    pass_abandon(ingest, ingest->pass.table);
    pthread_mutex_unlock(&ingest->lock);
    return export_result(is_well, &cause, err);
}

static void ingest_stop(void *plugin)
{
    ((struct ingest *)plugin)->is_stopping = true;
    ingest_wake(plugin);
}

static void ingest_barrier(void *plugin, uint64_t ticket)
{
    struct ingest *ingest = plugin;

    pthread_mutex_lock(&ingest->quick_lock);
    ingest->ticket = ticket > ingest->ticket ? ticket : ingest->ticket;
    pthread_mutex_unlock(&ingest->quick_lock);
    ingest_wake(ingest);
}

/* Tables */

static bool ingest_list_tables(void *plugin, void (*found)(void *, const struct weir_table_name *),
                               void *context, struct weir_error *err)
{
    struct ingest *ingest = plugin;
    struct arena scratch = {0};

    (void)err;
    pthread_mutex_lock(&ingest->lock);
    for (const struct ingest_table *table = ingest->tables; table; table = table->next) {
        const struct table_schema *schema = &table->facts.schema;

        if (schema->column_count && rules_select(&ingest->rules, schema, &scratch)) {
            found(context,
                  &(struct weir_table_name){schema->database, schema->schema, schema->name});
        }
    }
    pthread_mutex_unlock(&ingest->lock);
    arena_free(&scratch);
    return true;
}

static bool ingest_describe_table(void *plugin, const struct weir_table_name *name,
                                  void (*found)(void *, const struct weir_table *), void *context,
                                  struct weir_error *err)
{
    struct ingest *ingest = plugin;
    struct arena scratch = {0};
    struct error cause;

    pthread_mutex_lock(&ingest->lock);
    const struct ingest_table *table = tables_named(ingest, name->schema, name->name);

    if (table) {
        found(context, description_of_schema(&table->facts.schema, &scratch));
    }
    pthread_mutex_unlock(&ingest->lock);
    arena_free(&scratch);
    error_set(&cause, ERROR_NOT_FOUND, "table \"%s.%s\" has had no event", name->schema,
              name->name);
    return export_result(table != NULL, &cause, err);
}

static bool ingest_check_table(void *plugin, const struct weir_table_name *name,
                               struct weir_error *err)
{
    (void)plugin;
    (void)name;
    (void)err;
    return true;
}

static void ingest_add_table(void *plugin, uint32_t id, const struct weir_table_name *name,
                             const char *state)
{
    struct ingest *ingest = plugin;

    pthread_mutex_lock(&ingest->lock);
    struct ingest_table *table = tables_named(ingest, name->schema, name->name);

    if (table) {
        table->captured_id = id;
        table->needs_load = !state;
        table->retry_ms = 0;
    }
    pthread_mutex_unlock(&ingest->lock);
    ingest_wake(ingest);
}

static void ingest_remove_table(void *plugin, uint32_t id)
{
    struct ingest *ingest = plugin;

    pthread_mutex_lock(&ingest->lock);
    for (struct ingest_table *table = ingest->tables; table; table = table->next) {
        if (table->captured_id == id) {
            table->captured_id = 0;
            pass_abandon(ingest, table);
        }
    }
    pthread_mutex_unlock(&ingest->lock);
}

static const struct weir_capture capture = {
    .open = ingest_open,
    .create = ingest_create,
    .run = ingest_run,
    .stop = ingest_stop,
    .drop = ingest_drop,
    .close = ingest_close,
    .list_tables = ingest_list_tables,
    .describe_table = ingest_describe_table,
    .check_table = ingest_check_table,
    .add_table = ingest_add_table,
    .remove_table = ingest_remove_table,
    .barrier = ingest_barrier,
};

const struct weir_source debezium_source = {
    .about = {.name = "weir.ingest.DebeziumSourceConnector",
              .alias = "debezium",
              .version = VERSION_TEXT,
              .options = options,
              .config_size = sizeof(struct ingest_config)},
    .capture = &capture,
};
