#include "cache/table.h"

#include <stdlib.h>

#include "base/logger.h"
#include "cache/dataflow.h"
#include "cache/space.h"

const char table_record_kind[] = "table";

static void save_mirror(const struct mirror *mirror, struct buffer *out)
{
    buffer_append_varint(out, mirror ? mirror->space : 0);
    if (mirror) {
        buffer_append_varint(out, mirror->row_count);
        buffer_append_sized(out, mirror->encoded_schema);
    }
}

static struct mirror *restore_mirror(struct epoch *epoch, struct decoder *record)
{
    uint32_t space = (uint32_t)decode_varint(record);

    if (space == 0) {
        return NULL;
    }
    uint64_t row_count = decode_varint(record);
    struct mirror *mirror = mirror_create(epoch, space, decode_sized(record));

    if (mirror) {
        mirror->row_count = row_count;
    }
    return mirror;
}

void table_save(struct table *table)
{
    struct buffer *record = &table->epoch->value;

    record->length = 0;
    buffer_append_byte(record, (uint8_t)table->phase);
    save_mirror(table->mirror, record);
    save_mirror(table->incoming, record);
    buffer_append_varint(record, table->estimated_rows);
    buffer_append_varint(record, table->load_order);
    buffer_append_varint(record, table->stash.space);
    buffer_append_varint(record, table->stash.head);
    buffer_append_varint(record, table->stash.tail);
    buffer_append_sized(record, buffer_slice(&table->cursor));
    if (table->phase == TABLE_FAILED) {
        error_encode(&table->failure, record);
    }
    epoch_put_record(table->epoch, table_record_kind, table->id, buffer_slice(record));
    table->is_unsaved = false;
}

static void restore(struct table *table, struct slice saved)
{
    struct decoder record = {.rest = saved};

    table->phase = (enum table_phase)decode_byte(&record);
    table->mirror = restore_mirror(table->epoch, &record);
    table->incoming = restore_mirror(table->epoch, &record);
    table->estimated_rows = decode_varint(&record);
    table->load_order = decode_varint(&record);
    table->stash.space = (uint32_t)decode_varint(&record);
    table->stash.head = decode_varint(&record);
    table->stash.tail = decode_varint(&record);
    buffer_set(&table->cursor, decode_sized(&record));
    if (table->phase == TABLE_FAILED) {
        error_decode(&record, &table->failure);
    }
    if (record.failed) {
        state_damaged(&table->epoch->state, "a table's progress");
    }
}

struct table *table_open(struct epoch *epoch, uint32_t id, struct feed *feed)
{
    struct table *table = memory_alloc(1, sizeof *table);

    table->id = id;
    table->feed = feed;
    table->epoch = epoch;
    if (epoch_get_record(epoch, table_record_kind, id, &epoch->value)) {
        restore(table, buffer_slice(&epoch->value));
    }
    return table;
}

void table_close(struct table *table)
{
    table_meter_close(table);
    mirror_destroy(table->mirror);
    mirror_destroy(table->incoming);
    buffer_free(&table->cursor);
    free(table);
}

static void drop_mirror(struct mirror **mirror)
{
    if (*mirror) {
        epoch_drop_space((*mirror)->epoch, STORE_TABLES, (*mirror)->space);
        mirror_destroy(*mirror);
        *mirror = NULL;
    }
}

static void drop_stash(struct table *table)
{
    if (table->stash.tail > 0) {
        epoch_drop_space(table->epoch, STORE_TABLES, table->stash.space);
    }
    table->stash = (struct stash){0};
}

static void abandon_load(struct table *table)
{
    drop_mirror(&table->incoming);
    drop_stash(table);
    table->cursor.length = 0;
}

void table_erase(struct table *table)
{
    abandon_load(table);
    drop_mirror(&table->mirror);
    epoch_delete_record(table->epoch, table_record_kind, table->id);
}

static void begin_load(struct table *table, const struct feed_entry *entry)
{
    abandon_load(table);
    table->incoming = mirror_create(table->epoch, epoch_new_space(table->epoch), entry->data);
    table->stash.space = epoch_new_space(table->epoch);
    table->estimated_rows = entry->number;
    table->phase = table->incoming ? TABLE_LOADING : TABLE_UNLOADED;
}

static void end_load(struct table *table, uint64_t order)
{
    table->load_order = order;
    if (table->mirror &&
        slice_equal(table->mirror->encoded_schema, table->incoming->encoded_schema)) {
        table->phase = TABLE_COMPARING;
        return;
    }
    table->on_replace(table->context, table);
    drop_mirror(&table->mirror);
    table->mirror = table->incoming;
    table->incoming = NULL;
    table->phase = TABLE_REPLAYING;
}

static void fail(struct table *table)
{
    abandon_load(table);
    table->phase = TABLE_FAILED;
}

static void fail_for_missing_row(struct table *table)
{
    const struct table_schema *schema = table->mirror->schema;

    error_set(&table->failure, ERROR_DATA, "the copy of table \"%s.%s\" differs from the database",
              schema->schema, schema->name);
    error_cause(&table->failure, "The database changed a row that Weir never received.");
    error_hint(&table->failure, "Drop the views that read the table, and create them again.");
    logger_report(LOGGER_ERROR, &table->failure);
    fail(table);
}

/* False if it has paused. */
static bool apply(struct table *table, const struct feed_entry *change)
{
    enum mirror_result result = change->kind == FEED_TRUNCATE
                                    ? mirror_become(table->mirror, NULL, &table->cursor)
                                    : mirror_apply(table->mirror, change);

    if (result == MIRROR_ROW_MISSING) {
        fail_for_missing_row(table);
    }
    return result != MIRROR_PAUSED;
}

static struct slice stash_key(struct table *table, uint64_t number)
{
    struct buffer *key = &table->epoch->key;

    space_start_key(key, table->stash.space);
    buffer_append_big_endian(key, number, sizeof number);
    return buffer_slice(key);
}

static void stash_change(struct table *table, const struct feed_entry *change, uint64_t order)
{
    struct buffer *stored = &table->epoch->value;

    stored->length = 0;
    buffer_append_varint(stored, order);
    feed_encode(change, stored);
    store_batch_put(table->epoch->batch, STORE_TABLES, stash_key(table, table->stash.tail++),
                    buffer_slice(stored));
}

static bool take_change(struct table *table, const struct feed_entry *change, uint64_t order)
{
    if (table->phase == TABLE_READY) {
        return apply(table, change);
    }
    if (table->phase == TABLE_LOADING || table_is_catching_up(table)) {
        stash_change(table, change, order);
    }
    return true;
}

bool table_take(struct table *table, const struct feed_entry *entry, uint64_t order)
{
    table->is_unsaved = true;
    switch (entry->kind) {
    case FEED_LOAD_BEGIN:
        begin_load(table, entry);
        return true;
    case FEED_LOAD_ROW:
        if (table->phase == TABLE_LOADING) {
            mirror_load(table->incoming, entry->data);
            table->meter.new_changes++;
        }
        return true;
    case FEED_LOAD_END:
        if (table->phase == TABLE_LOADING) {
            end_load(table, entry->number);
        }
        return true;
    case FEED_TABLE_FAILED:
        error_decode(&(struct decoder){.rest = entry->data}, &table->failure);
        fail(table);
        return true;
    default:
        if (!take_change(table, entry, order)) {
            return false;
        }
        table->meter.new_changes++;
        return true;
    }
}

void table_defer(struct table *table)
{
    if (table->phase == TABLE_READY) {
        table->stash.space = epoch_new_space(table->epoch);
        table->load_order = 0;
        table->phase = TABLE_REPLAYING;
    }
}

bool table_is_catching_up(const struct table *table)
{
    return table->phase == TABLE_COMPARING || table->phase == TABLE_REPLAYING;
}

/* False if the epoch should end. */
static bool replay_next(struct table *table, struct store_iterator *stash)
{
    struct epoch *epoch = table->epoch;
    struct decoder stored = {0};
    struct feed_entry change;
    struct slice key;

    state_found(&epoch->state, store_iterator_next(stash, &key, &stored.rest, &epoch->state.error));
    uint64_t order = decode_varint(&stored);

    feed_decode(&stored, &change);
    if (stored.failed) {
        state_damaged(&epoch->state, "a change that waited for a load");
        return false;
    }
    if (order >= table->load_order && (!apply(table, &change) || table->phase == TABLE_FAILED)) {
        return false;
    }
    table->stash.head++;
    /* It does not give way to the feed, or a busy table might never catch up. */
    return dataflow_pump(epoch);
}

static void replay(struct table *table)
{
    struct store_iterator *stash =
        store_iterator_create(table->epoch->state.store, NULL, STORE_TABLES, true);
    struct slice start = stash_key(table, table->stash.head);
    bool has_room = true;

    store_iterator_seek_prefix(stash, (struct slice){start.data, SPACE_BYTES}, start);
    while (has_room && table->stash.head < table->stash.tail) {
        has_room = replay_next(table, stash);
    }
    store_iterator_destroy(stash);
    if (table->phase == TABLE_REPLAYING && table->stash.head == table->stash.tail) {
        drop_stash(table);
        table->phase = TABLE_READY;
    }
}

void table_catch_up(struct table *table)
{
    table->is_unsaved = true;
    if (table->phase == TABLE_REPLAYING) {
        replay(table);
    } else if (mirror_become(table->mirror, table->incoming, &table->cursor) == MIRROR_DONE) {
        drop_mirror(&table->incoming);
        table->phase = TABLE_REPLAYING;
    }
}
