/* Goes through a table's entries, to load its mirror and to remove those that are dead. */
#include "base/clock.h"
#include "base/plugin_error.h"
#include "connect/ingest/parts.h"
#include "data/row.h"

#define DAY_MS (INT64_C(24) * 3600 * 1000)
/* How long a deleted key is remembered, so that a replay cannot bring its row back. */
#define DELETIONS_KEPT_MS (30 * DAY_MS)

enum {
    ENTRIES_AT_ONCE = 2000,
    BYTES_AT_ONCE = 256 * 1024,
    RETRY_MS = 2000,
};

static void begin_load(struct ingest *ingest, const struct ingest_table *table)
{
    struct buffer schema = {0};

    schema_encode(&table->facts.schema, &schema);
    host_begin_load(ingest->host, table->captured_id, buffer_slice(&schema),
                    table->facts.row_count);
    buffer_free(&schema);
}

void pass_abandon(struct ingest *ingest, const struct ingest_table *table)
{
    struct pass *pass = &ingest->pass;

    if (table && pass->table == table) {
        store_snapshot_destroy(pass->snapshot);
        buffer_free(&pass->cursor);
        *pass = (struct pass){0};
    }
}

void pass_request_load(struct ingest *ingest, struct ingest_table *table)
{
    pass_abandon(ingest, table);
    if (table->captured_id) {
        begin_load(ingest, table);
        table->needs_load = true;
        table->retry_ms = 0;
    }
    ingest_wake(ingest);
}

/* A load that failed is tried again only after more events. */
static bool wants_load(const struct ingest_table *table)
{
    return table->captured_id && table->needs_load &&
           (!table->retry_ms || (clock_steady_ms() >= table->retry_ms && table->has_news));
}

static struct ingest_table *next_table(const struct ingest *ingest)
{
    struct ingest_table *unswept = NULL;
    int64_t due_ms = clock_wall_ms() - DELETIONS_KEPT_MS / 4;

    for (struct ingest_table *table = ingest->tables; table; table = table->next) {
        if (wants_load(table)) {
            return table;
        }
        unswept = table->is_stored && table->facts.swept_ms < due_ms ? table : unswept;
    }
    return unswept;
}

static void begin_pass(struct ingest *ingest, struct ingest_table *table)
{
    bool loads = wants_load(table);

    ingest->pass = (struct pass){.table = table,
                                 .snapshot = store_snapshot_create(ingest->store),
                                 .loaded_id = loads ? table->captured_id : 0,
                                 .order = ingest->order + 1};
    table_entry_key(ingest->id, table, (struct slice){0}, &ingest->pass.cursor);
    if (loads) {
        begin_load(ingest, table);
        table->needs_load = table->has_news = false;
    }
}

static void end_pass(struct ingest *ingest)
{
    const struct pass *pass = &ingest->pass;
    struct ingest_table *table = pass->table;

    if (pass->loaded_id) {
        ingest->interface->load_end(ingest->interface, pass->loaded_id, pass->order, "loaded");
    }
    table->facts.row_count = pass->row_count;
    table->facts.swept_ms = clock_wall_ms();
    table->is_touched = true;
    pass_abandon(ingest, table);
}

static void fail_load(struct ingest *ingest, const struct error *reason)
{
    struct pass *pass = &ingest->pass;
    struct weir_error exported;

    plugin_error_export(reason, &exported);
    ingest->interface->table_failed(ingest->interface, pass->loaded_id, &exported);
    pass->loaded_id = 0;
    pass->table->needs_load = true;
    pass->table->retry_ms = clock_steady_ms() + RETRY_MS;
}

static void load_row(struct ingest *ingest, struct slice stored)
{
    const struct table_facts *facts = &ingest->pass.table->facts;
    struct batch *batch = &ingest->batch;
    struct value *row = arena_alloc(&batch->scratch, facts->schema.column_count, sizeof *row);
    struct error reason;

    if (table_unpack_row(facts, stored, &batch->scratch, row, &reason)) {
        batch->row.length = 0;
        row_encode(row, facts->schema.column_count, &batch->row);
        host_load_encoded_row(ingest->host, ingest->pass.loaded_id, buffer_slice(&batch->row));
    } else {
        fail_load(ingest, &reason);
    }
    arena_reset(&batch->scratch);
}

/* A truncate's position stands for the keys that it removed. Others must be remembered. */
static bool sweep(struct ingest *ingest, struct slice key, struct slice stored, struct error *err)
{
    const struct table_facts *facts = &ingest->pass.table->facts;
    struct batch *batch = &ingest->batch;
    struct entry entry = entry_decode(stored);
    bool is_needless = entry.is_live ? entry_is_truncated(facts, &entry) &&
                                           facts->truncated_at.kind != POSITION_NONE
                                     : entry.deleted_ms < clock_wall_ms() - DELETIONS_KEPT_MS;

    if (!is_needless && !entry.is_live) {
        return true;
    }
    enum store_result result =
        store_get(ingest->store, NULL, STORE_TABLES, key, &batch->value, err);

    /* An event may have come since the pass began. */
    if (result != STORE_FOUND || !slice_equal(buffer_slice(&batch->value), stored)) {
        return result != STORE_FAILED;
    }
    if (is_needless) {
        store_batch_delete(batch->writes, STORE_TABLES, key);
        return true;
    }
    entry.is_live = false;
    entry.deleted_ms = clock_wall_ms();
    entry.row = (struct slice){0};
    batch->value.length = 0;
    entry_encode(&entry, &batch->value);
    store_batch_put(batch->writes, STORE_TABLES, key, buffer_slice(&batch->value));
    return true;
}

static bool visit(struct ingest *ingest, struct slice key, struct slice stored, struct error *err)
{
    struct pass *pass = &ingest->pass;
    struct entry entry = entry_decode(stored);

    buffer_set(&pass->cursor, key);
    buffer_append_byte(&pass->cursor, 0);
    if (!entry_is_visible(&pass->table->facts, &entry)) {
        return sweep(ingest, key, stored, err);
    }
    pass->row_count++;
    if (pass->loaded_id) {
        load_row(ingest, entry.row);
    }
    return true;
}

static bool has_room(const struct ingest *ingest)
{
    return !ingest->pass.loaded_id || ingest->interface->await_load_room(ingest->interface, 0);
}

static bool go_on(struct ingest *ingest, struct error *err)
{
    struct pass *pass = &ingest->pass;
    const struct ingest_table *table = pass->table;
    struct store_iterator *iterator =
        store_iterator_create(ingest->store, pass->snapshot, STORE_TABLES, true);
    enum store_result result = STORE_FOUND;
    size_t bytes = 0;

    store_iterator_seek_prefix(
        iterator, table_entry_key(ingest->id, table, (struct slice){0}, &ingest->batch.key),
        buffer_slice(&pass->cursor));
    for (size_t i = 0;
         result == STORE_FOUND && i < ENTRIES_AT_ONCE && bytes < BYTES_AT_ONCE && has_room(ingest);
         i++) {
        struct slice key;
        struct slice stored = {0};

        result = store_iterator_next(iterator, &key, &stored, err);
        result = result == STORE_FOUND && !visit(ingest, key, stored, err) ? STORE_FAILED : result;
        bytes += stored.length;
    }
    store_iterator_destroy(iterator);
    if (result == STORE_MISSING) {
        end_pass(ingest);
    }
    bool has_writes = table->is_touched || !store_batch_is_empty(ingest->batch.writes);

    return result != STORE_FAILED && (!has_writes || batch_commit(ingest, err));
}

bool pass_work(struct ingest *ingest, bool *has_more, struct error *err)
{
    struct ingest_table *table = ingest->pass.table ? NULL : next_table(ingest);

    if (table) {
        begin_pass(ingest, table);
    }
    *has_more = ingest->pass.table != NULL;
    return !*has_more || go_on(ingest, err);
}
