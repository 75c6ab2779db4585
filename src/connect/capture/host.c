#include "connect/capture/host.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/logger.h"
#include "base/paths.h"
#include "base/plugin_error.h"
#include "connect/capture/description.h"
#include "data/row.h"

enum {
    ROOM_POLL_MICROSECONDS = 2000,
    TABLE_FACT_SIZE = 32,
};

struct hosted_table {
    uint32_t id;
    struct arena arena;
    const struct table_schema *schema; /* NULL until a load begins, and after a failure. */
    bool *is_identity;                 /* For each column. */
    bool loading;
};

/* The stream and the loads each parse in a lane of their own, so neither waits for the other. */
struct lane {
    pthread_mutex_t lock;
    struct arena arena;
    struct buffer row;
    struct buffer old_row;
};

struct host {
    struct weir_host interface; /* First, so that a pointer to it is one to the host. */
    struct feed_writer *writer;
    struct weir_list allowed_paths;

    struct lane stream;
    struct lane load;
    struct buffer load_entries; /* Under the load lane's lock. */
    /* Sorted by id. Reading them takes either lane's lock, and changing them takes both. */
    struct hosted_table *tables;
    size_t table_count;

    pthread_mutex_t status_lock;
    json_t *warnings;
    bool troubled;
    struct error trouble;
    void (*watcher)(void *context, const struct error *trouble);
    void *watch_context;
};

static const struct slice no_value = {0};

static struct host *host_of(struct weir_host *interface)
{
    return (struct host *)interface;
}

/* Messages */

static void host_log(struct weir_host *interface, enum weir_log_level level, const char *message)
{
    static const enum logger_level levels[] = {
        [WEIR_LOG_INFO] = LOGGER_INFO,
        [WEIR_LOG_WARNING] = LOGGER_WARNING,
        [WEIR_LOG_ERROR] = LOGGER_ERROR,
    };

    logger_write(levels[level], "connector \"%s\": %s", interface->connector_name, message);
}

static void log_error(struct weir_host *interface, const struct error *err)
{
    struct buffer text = {0};

    error_format(err, &text);
    host_log(interface, WEIR_LOG_WARNING, buffer_text(&text));
    buffer_free(&text);
}

static void host_warn(struct weir_host *interface, const char *message)
{
    struct host *host = host_of(interface);

    host_log(interface, WEIR_LOG_WARNING, message);
    pthread_mutex_lock(&host->status_lock);
    if (host->warnings) {
        json_array_append_new(host->warnings, json_string(message));
    }
    pthread_mutex_unlock(&host->status_lock);
}

/* Logs only changes, because a connector repeats its trouble at every retry. */
static void host_set_trouble(struct weir_host *interface, const struct weir_error *trouble)
{
    struct host *host = host_of(interface);

    pthread_mutex_lock(&host->status_lock);
    if (!trouble && host->troubled) {
        host_log(interface, WEIR_LOG_INFO, "working again");
    }
    if (trouble && (!host->troubled || strcmp(trouble->message, host->trouble.message) != 0 ||
                    strcmp(trouble->cause, host->trouble.cause) != 0)) {
        plugin_error_import(trouble, ERROR_CONFIG, &host->trouble);
        log_error(interface, &host->trouble);
    }
    host->troubled = trouble != NULL;
    if (host->watcher) {
        host->watcher(host->watch_context, trouble ? &host->trouble : NULL);
    }
    pthread_mutex_unlock(&host->status_lock);
}

void host_collect_warnings(struct host *host, json_t *warnings)
{
    pthread_mutex_lock(&host->status_lock);
    host->warnings = warnings;
    pthread_mutex_unlock(&host->status_lock);
}

void host_watch_trouble(struct host *host, void (*watcher)(void *, const struct error *),
                        void *context)
{
    pthread_mutex_lock(&host->status_lock);
    host->watcher = watcher;
    host->watch_context = context;
    pthread_mutex_unlock(&host->status_lock);
}

static bool host_check_path(struct weir_host *interface, const char *path, struct weir_error *err)
{
    return paths_check_for_plugin(host_of(interface)->allowed_paths, path, err);
}

/* Facts */

static char *recall_text(struct host *host, const char *fact)
{
    struct buffer value = {0};
    bool found = feed_writer_recall(host->writer, fact, &value);
    char *text = found ? memory_string(buffer_text(&value)) : NULL;

    buffer_free(&value);
    return text;
}

static void host_remember(struct weir_host *interface, const char *key, const char *value)
{
    struct buffer fact = {0};

    buffer_printf(&fact, "fact/%s", key);
    feed_writer_mark(host_of(interface)->writer, NULL, buffer_text(&fact),
                     value ? slice_of(value) : no_value);
    buffer_free(&fact);
}

static char *host_recall(struct weir_host *interface, const char *key)
{
    struct buffer fact = {0};

    buffer_printf(&fact, "fact/%s", key);

    char *text = recall_text(host_of(interface), buffer_text(&fact));

    buffer_free(&fact);
    return text;
}

static char *host_position(struct weir_host *interface)
{
    return recall_text(host_of(interface), FEED_POSITION_FACT);
}

/* Tables */

/* A loaded table's fact is its encoded schema, with its size, and then the connector's state. */
static const char *table_fact(uint32_t table, char text[TABLE_FACT_SIZE])
{
    snprintf(text, TABLE_FACT_SIZE, "table/%" PRIu32, table);
    return text;
}

static int compare_tables(const void *left, const void *right)
{
    uint32_t left_id = ((const struct hosted_table *)left)->id;
    uint32_t right_id = ((const struct hosted_table *)right)->id;

    return (left_id > right_id) - (left_id < right_id);
}

static struct hosted_table *find_table(struct host *host, uint32_t id)
{
    struct hosted_table wanted = {.id = id};

    if (!host->table_count) {
        return NULL;
    }
    return bsearch(&wanted, host->tables, host->table_count, sizeof wanted, compare_tables);
}

static void hand_over_load_rows(struct host *host)
{
    if (host->load_entries.length) {
        feed_writer_load_rows(host->writer, buffer_slice(&host->load_entries));
        buffer_reset(&host->load_entries);
    }
}

/* Rows that were reported go first, so that none follows the mark that ends their load. */
static void lock_tables(struct host *host)
{
    pthread_mutex_lock(&host->stream.lock);
    pthread_mutex_lock(&host->load.lock);
    hand_over_load_rows(host);
}

static void unlock_tables(struct host *host)
{
    pthread_mutex_unlock(&host->load.lock);
    pthread_mutex_unlock(&host->stream.lock);
}

static void clear_schema(struct hosted_table *table)
{
    arena_free(&table->arena);
    *table = (struct hosted_table){.id = table->id};
}

static void set_schema(struct hosted_table *table, const struct table_schema *schema)
{
    table->schema = schema;
    table->is_identity = arena_alloc(&table->arena, schema->column_count, sizeof(bool));
    for (size_t i = 0; i < schema->identity.count; i++) {
        table->is_identity[schema->identity.columns[i]] = true;
    }
}

static void mark_table(struct host *host, const struct feed_entry *entry, struct slice stored)
{
    char fact[TABLE_FACT_SIZE];

    feed_writer_mark(host->writer, entry, table_fact(entry->table, fact), stored);
}

/* A fact that cannot be read is as good as none: the table is loaded again. */
static char *restore_table(struct host *host, struct hosted_table *table)
{
    char fact[TABLE_FACT_SIZE];
    struct buffer stored = {0};
    char *state = NULL;

    if (feed_writer_recall(host->writer, table_fact(table->id, fact), &stored)) {
        struct decoder decoder = {.rest = buffer_slice(&stored)};
        struct error err;
        const struct table_schema *schema =
            schema_decode(decode_sized(&decoder), &table->arena, &err);

        if (schema) {
            set_schema(table, schema);
            state = memory_string(arena_text(&table->arena, decoder.rest));
        }
    }
    buffer_free(&stored);
    return state;
}

char *host_add_table(struct host *host, uint32_t table)
{
    struct hosted_table added = {.id = table};
    char *state = restore_table(host, &added);

    lock_tables(host);
    host->tables = memory_resize(host->tables, host->table_count + 1, sizeof added);
    host->tables[host->table_count++] = added;
    qsort(host->tables, host->table_count, sizeof added, compare_tables);
    unlock_tables(host);
    return state;
}

void host_remove_table(struct host *host, uint32_t table)
{
    char fact[TABLE_FACT_SIZE];

    lock_tables(host);

    struct hosted_table *found = find_table(host, table);

    if (found) {
        clear_schema(found);
        *found = host->tables[--host->table_count];
        qsort(host->tables, host->table_count, sizeof *found, compare_tables);
    }
    feed_writer_mark(host->writer, NULL, table_fact(table, fact), no_value);
    unlock_tables(host);
}

/* Rows */

/* With `wanted`, the other columns are written as NULL. */
static bool encode_row(const struct table_schema *schema, const struct weir_value *row,
                       const bool *wanted, struct arena *arena, struct buffer *out,
                       struct weir_error *err)
{
    arena_reset(arena);
    buffer_reset(out);
    for (size_t i = 0; i < schema->column_count; i++) {
        enum weir_value_kind kind = !wanted || wanted[i] ? row[i].kind : WEIR_VALUE_NULL;
        struct value value = {.kind = kind == WEIR_VALUE_UNCHANGED ? VALUE_UNCHANGED : VALUE_NULL};
        struct slice text = {row[i].data, row[i].length};
        struct error cause;

        if (kind == WEIR_VALUE_TEXT &&
            !value_parse(schema->columns[i].type, text, arena, &value, &cause)) {
            error_context(&cause, "reading column \"%s\" of table \"%s.%s\"",
                          schema->columns[i].name, schema->schema, schema->name);
            plugin_error_export(&cause, err);
            return false;
        }
        value_encode(&value, out);
    }
    return true;
}

static bool keeps_identity(const struct table_schema *schema, const struct weir_change *change)
{
    for (size_t i = 0; i < schema->identity.count; i++) {
        const struct weir_value *before = &change->old_row[schema->identity.columns[i]];
        const struct weir_value *after = &change->new_row[schema->identity.columns[i]];

        if (before->kind != WEIR_VALUE_TEXT || after->kind != WEIR_VALUE_TEXT ||
            !slice_equal((struct slice){before->data, before->length},
                         (struct slice){after->data, after->length})) {
            return false;
        }
    }
    return schema->identity.count > 0;
}

static bool write_change(struct host *host, const struct hosted_table *table,
                         const struct weir_change *change, struct weir_error *err)
{
    static const enum feed_entry_kind kinds[] = {
        [WEIR_INSERT] = FEED_INSERT,
        [WEIR_UPDATE] = FEED_UPDATE,
        [WEIR_DELETE] = FEED_DELETE,
        [WEIR_TRUNCATE] = FEED_TRUNCATE,
    };
    const struct table_schema *schema = table->schema;
    struct lane *lane = &host->stream;
    struct feed_entry entry = {.kind = kinds[change->operation], .table = table->id};

    if (entry.kind == FEED_INSERT || entry.kind == FEED_UPDATE) {
        if (!encode_row(schema, change->new_row, NULL, &lane->arena, &lane->row, err)) {
            return false;
        }
        entry.data = buffer_slice(&lane->row);
    }
    if (entry.kind == FEED_DELETE ||
        (entry.kind == FEED_UPDATE && change->old_row && !keeps_identity(schema, change))) {
        const bool *wanted = schema->identity.count ? table->is_identity : NULL;

        if (!encode_row(schema, change->old_row, wanted, &lane->arena, &lane->old_row, err)) {
            return false;
        }
        entry.old_row = buffer_slice(&lane->old_row);
    }
    feed_writer_change(host->writer, &entry);
    return true;
}

/* Transactions */

static bool export_result(bool succeeded, const struct error *cause, struct weir_error *err)
{
    if (!succeeded) {
        plugin_error_export(cause, err);
    }
    return succeeded;
}

static void host_begin(struct weir_host *interface, uint64_t order)
{
    feed_writer_begin(host_of(interface)->writer, order);
}

static bool host_change(struct weir_host *interface, const struct weir_change *change,
                        struct weir_error *err)
{
    struct host *host = host_of(interface);

    pthread_mutex_lock(&host->stream.lock);

    const struct hosted_table *table = find_table(host, change->table);
    bool written = !table || !table->schema || write_change(host, table, change, err);

    pthread_mutex_unlock(&host->stream.lock);
    return written;
}

static bool host_commit(struct weir_host *interface, const struct weir_position *position,
                        struct weir_error *err)
{
    struct feed_writer *writer = host_of(interface)->writer;
    struct error cause;

    return export_result(feed_writer_commit(writer, position->text, position->as_of_ms, &cause),
                         &cause, err);
}

static void host_progress(struct weir_host *interface, const struct weir_position *position,
                          uint64_t ticket)
{
    feed_writer_progress(host_of(interface)->writer, position->text, position->as_of_ms, ticket);
}

/* Loads */

static void host_load_begin(struct weir_host *interface, uint32_t id,
                            const struct weir_table *description, uint64_t estimated_rows)
{
    struct host *host = host_of(interface);
    struct feed_entry entry = {.kind = FEED_LOAD_BEGIN, .table = id, .number = estimated_rows};
    struct buffer schema = {0};

    lock_tables(host);

    struct hosted_table *table = find_table(host, id);

    if (table) {
        clear_schema(table);
        set_schema(table, description_to_schema(description, &table->arena));
        table->loading = true;
        schema_encode(table->schema, &schema);
        entry.data = buffer_slice(&schema);
        mark_table(host, &entry, no_value);
    }
    unlock_tables(host);
    buffer_free(&schema);
}

static bool write_load_row(struct host *host, const struct hosted_table *table,
                           const struct weir_value *row, struct weir_error *err)
{
    struct lane *lane = &host->load;

    if (!encode_row(table->schema, row, NULL, &lane->arena, &lane->row, err)) {
        return false;
    }
    struct feed_entry entry = {
        .kind = FEED_LOAD_ROW, .table = table->id, .data = buffer_slice(&lane->row)};

    feed_encode(&entry, &host->load_entries);
    if (host->load_entries.length >= FEED_RECORD_BYTES) {
        hand_over_load_rows(host);
    }
    return true;
}

static bool host_load_row(struct weir_host *interface, uint32_t id, const struct weir_value *row,
                          struct weir_error *err)
{
    struct host *host = host_of(interface);

    pthread_mutex_lock(&host->load.lock);

    const struct hosted_table *table = find_table(host, id);
    bool written = !table || !table->loading || write_load_row(host, table, row, err);

    pthread_mutex_unlock(&host->load.lock);
    return written;
}

static void host_load_end(struct weir_host *interface, uint32_t id, uint64_t order,
                          const char *state)
{
    struct host *host = host_of(interface);
    struct feed_entry entry = {.kind = FEED_LOAD_END, .table = id, .number = order};
    struct buffer schema = {0};
    struct buffer stored = {0};

    lock_tables(host);

    struct hosted_table *table = find_table(host, id);

    if (table && table->loading) {
        table->loading = false;
        schema_encode(table->schema, &schema);
        buffer_append_sized(&stored, buffer_slice(&schema));
        buffer_append_text(&stored, state);
        mark_table(host, &entry, buffer_slice(&stored));
    }
    unlock_tables(host);
    buffer_free(&schema);
    buffer_free(&stored);
}

static void host_table_failed(struct weir_host *interface, uint32_t id,
                              const struct weir_error *reason)
{
    struct host *host = host_of(interface);
    struct buffer encoded = {0};
    struct error err;

    plugin_error_import(reason, ERROR_UNSUPPORTED, &err);
    log_error(interface, &err);
    error_encode(&err, &encoded);
    lock_tables(host);

    struct hosted_table *table = find_table(host, id);
    struct feed_entry entry = {
        .kind = FEED_TABLE_FAILED, .table = id, .data = buffer_slice(&encoded)};

    if (table) {
        clear_schema(table);
        mark_table(host, &entry, no_value);
    }
    unlock_tables(host);
    buffer_free(&encoded);
}

/* Flow */

/* Polls, because trimming tells nobody. A full feed gives its reader far more work than a nap. */
static bool await_room(struct weir_host *interface, bool (*has_room)(struct feed_writer *),
                       int timeout_ms)
{
    int64_t deadline_ms = clock_steady_ms() + timeout_ms;

    while (!has_room(host_of(interface)->writer)) {
        if (clock_steady_ms() >= deadline_ms) {
            return false;
        }
        usleep(ROOM_POLL_MICROSECONDS);
    }
    return true;
}

static bool host_await_stream_room(struct weir_host *interface, int timeout_ms)
{
    return await_room(interface, feed_writer_has_stream_room, timeout_ms);
}

static bool host_await_load_room(struct weir_host *interface, int timeout_ms)
{
    return await_room(interface, feed_writer_has_load_room, timeout_ms);
}

static bool host_flush(struct weir_host *interface, struct weir_error *err)
{
    struct error cause;

    return export_result(feed_writer_flush(host_of(interface)->writer, &cause), &cause, err);
}

static bool host_sync(struct weir_host *interface, struct weir_error *err)
{
    struct error cause;

    return export_result(feed_writer_sync(host_of(interface)->writer, &cause), &cause, err);
}

struct host *host_create(struct feed_writer *writer, const char *connector_name,
                         const char *instance, bool is_short_form, struct weir_list allowed_paths)
{
    struct host *host = memory_alloc(1, sizeof *host);

    host->interface = (struct weir_host){
        .connector_name = connector_name,
        .instance = instance,
        .is_short_form = is_short_form,
        .log = host_log,
        .warn = host_warn,
        .set_trouble = host_set_trouble,
        .check_path = host_check_path,
        .remember = host_remember,
        .recall = host_recall,
        .position = host_position,
        .begin = host_begin,
        .change = host_change,
        .commit = host_commit,
        .progress = host_progress,
        .load_begin = host_load_begin,
        .load_row = host_load_row,
        .load_end = host_load_end,
        .table_failed = host_table_failed,
        .await_stream_room = host_await_stream_room,
        .await_load_room = host_await_load_room,
        .flush = host_flush,
        .sync = host_sync,
    };
    host->writer = writer;
    host->allowed_paths = allowed_paths;
    pthread_mutex_init(&host->stream.lock, NULL);
    pthread_mutex_init(&host->load.lock, NULL);
    pthread_mutex_init(&host->status_lock, NULL);
    return host;
}

static void free_lane(struct lane *lane)
{
    pthread_mutex_destroy(&lane->lock);
    arena_free(&lane->arena);
    buffer_free(&lane->row);
    buffer_free(&lane->old_row);
}

void host_destroy(struct host *host)
{
    for (size_t i = 0; i < host->table_count; i++) {
        arena_free(&host->tables[i].arena);
    }
    free(host->tables);
    free_lane(&host->stream);
    free_lane(&host->load);
    buffer_free(&host->load_entries);
    pthread_mutex_destroy(&host->status_lock);
    free(host);
}

struct weir_host *host_interface(struct host *host)
{
    return &host->interface;
}
