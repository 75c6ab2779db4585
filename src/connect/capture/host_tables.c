/* The part of a host that takes tables' transactions and loads. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/plugin_error.h"
#include "connect/capture/description.h"
#include "connect/capture/host_parts.h"
#include "data/row.h"

enum {
    TABLE_FACT_SIZE = 32
};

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

void host_hand_over_load_rows(struct host *host)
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
    host_hand_over_load_rows(host);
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
    feed_writer_mark(host->writer, NULL, table_fact(table, fact), NO_FACT);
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
        [WEIR_INSERT] = FEED_INSERT,     [WEIR_UPDATE] = FEED_UPDATE, [WEIR_DELETE] = FEED_DELETE,
        [WEIR_TRUNCATE] = FEED_TRUNCATE, [WEIR_UPSERT] = FEED_UPSERT,
    };
    const struct table_schema *schema = table->schema;
    struct lane *lane = &host->stream;
    struct feed_entry entry = {.kind = kinds[change->operation], .table = table->id};

    if (entry.kind == FEED_INSERT || entry.kind == FEED_UPDATE || entry.kind == FEED_UPSERT) {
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

    return host_export_result(
        feed_writer_commit(writer, position->text, position->as_of_ms, &cause), &cause, err);
}

static void host_progress(struct weir_host *interface, const struct weir_position *position,
                          uint64_t ticket)
{
    feed_writer_progress(host_of(interface)->writer, position->text, position->as_of_ms, ticket);
}

/* Loads */

void host_begin_load(struct host *host, uint32_t id, struct slice schema, uint64_t estimated_rows)
{
    struct feed_entry entry = {
        .kind = FEED_LOAD_BEGIN, .table = id, .number = estimated_rows, .data = schema};
    struct error unused;

    lock_tables(host);
    struct hosted_table *table = find_table(host, id);

    if (table) {
        clear_schema(table);
        set_schema(table, schema_decode(schema, &table->arena, &unused));
        table->loading = true;
        mark_table(host, &entry, NO_FACT);
    }
    unlock_tables(host);
}

static void host_load_begin(struct weir_host *interface, uint32_t id,
                            const struct weir_table *description, uint64_t estimated_rows)
{
    struct arena arena = {0};
    struct buffer schema = {0};

    schema_encode(description_to_schema(description, &arena), &schema);
    host_begin_load(host_of(interface), id, buffer_slice(&schema), estimated_rows);
    buffer_free(&schema);
    arena_free(&arena);
}

/* The caller holds the load lane's lock. */
static void add_load_row(struct host *host, uint32_t table, struct slice row)
{
    feed_encode(&(struct feed_entry){.kind = FEED_LOAD_ROW, .table = table, .data = row},
                &host->load_entries);
    pace_count_row(&host->pace);
    if (host->load_entries.length >= FEED_RECORD_BYTES) {
        host_hand_over_load_rows(host);
    }
}

void host_load_encoded_row(struct host *host, uint32_t id, struct slice row)
{
    pthread_mutex_lock(&host->load.lock);
    const struct hosted_table *table = find_table(host, id);

    if (table && table->loading) {
        add_load_row(host, id, row);
    }
    pthread_mutex_unlock(&host->load.lock);
}

/* A slow load hands its rows on while it waits, or its progress would not show. */
static void nap(struct host *host, int64_t duration_ms)
{
    struct error reported_later;

    if (feed_writer_flush(host->writer, &reported_later)) {
        usleep((useconds_t)duration_ms * 1000);
    }
}

static bool host_load_row(struct weir_host *interface, uint32_t id, const struct weir_value *row,
                          struct weir_error *err)
{
    struct host *host = host_of(interface);
    struct lane *lane = &host->load;
    bool written = true;

    pthread_mutex_lock(&lane->lock);
    const struct hosted_table *table = find_table(host, id);

    if (table && table->loading) {
        written = encode_row(table->schema, row, NULL, &lane->arena, &lane->row, err);
        if (written) {
            add_load_row(host, id, buffer_slice(&lane->row));
        }
    }
    int64_t nap_ms = pace_take_nap(&host->pace);

    if (nap_ms) {
        host_hand_over_load_rows(host);
    }
    pthread_mutex_unlock(&lane->lock);
    if (nap_ms) {
        nap(host, nap_ms);
    }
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
    host_log_error(interface, &err);
    error_encode(&err, &encoded);
    lock_tables(host);

    struct hosted_table *table = find_table(host, id);
    struct feed_entry entry = {
        .kind = FEED_TABLE_FAILED, .table = id, .data = buffer_slice(&encoded)};

    if (table) {
        clear_schema(table);
        mark_table(host, &entry, NO_FACT);
    }
    unlock_tables(host);
    buffer_free(&encoded);
}

void host_offer_tables(struct weir_host *interface)
{
    interface->begin = host_begin;
    interface->change = host_change;
    interface->commit = host_commit;
    interface->progress = host_progress;
    interface->load_begin = host_load_begin;
    interface->load_row = host_load_row;
    interface->load_end = host_load_end;
    interface->table_failed = host_table_failed;
}
