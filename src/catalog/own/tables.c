#include "catalog/own/tables.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/logger.h"
#include "base/memory.h"
#include "base/text.h"
#include "data/row.h"

#define OWN_FEED_ID UINT32_MAX
#define SPACE_OF_OWN_TABLES UINT32_C(0x80000000)

enum {
    TEXT_SIZE = 32
};

static const char position_prefix[] = OWN_POSITION_PREFIX;

static const char *print_position(int64_t transaction_count, char text[TEXT_SIZE])
{
    snprintf(text, TEXT_SIZE, "%s%" PRId64, position_prefix, transaction_count);
    return text;
}

static const char *fact_of(uint32_t id, char text[TEXT_SIZE])
{
    snprintf(text, TEXT_SIZE, "table/%" PRIu32, id);
    return text;
}

static int64_t beat(struct feeder *feeder, uint64_t ticket)
{
    struct own_tables *tables = (struct own_tables *)feeder;
    char position[TEXT_SIZE];

    pthread_mutex_lock(&tables->lock);
    if (tables->list) {
        feeder_report(feeder, print_position(tables->transaction_count, position), clock_wall_ms(),
                      ticket);
    }
    pthread_mutex_unlock(&tables->lock);
    return FEEDER_HEARTBEAT_MS;
}

static void destroy(struct feeder *feeder)
{
    free(feeder);
}

static struct own_tables *open_feed(struct catalog *catalog, struct error *err)
{
    static const struct feeder_class class = {
        .thread_name = "own tables", .beat = beat, .destroy = destroy};
    struct own_tables *tables = memory_alloc(1, sizeof *tables);
    struct buffer position = {0};

    pthread_mutex_init(&tables->lock, NULL);
    if (!feeder_open(&tables->feeder, &class, catalog, OWN_FEED_ID, err)) {
        return NULL;
    }
    if (feed_writer_recall(tables->feeder.writer, FEED_POSITION_FACT, &position)) {
        text_to_integer(slice_from(buffer_slice(&position), strlen(position_prefix)),
                        &tables->transaction_count);
    }
    buffer_free(&position);
    return tables;
}

bool own_tables_open(struct catalog *catalog, struct table_entry *entry, struct error *err)
{
    struct own_table *table = arena_alloc(&entry->arena, 1, sizeof *table);
    struct buffer stored = {0};
    char fact[TEXT_SIZE];

    if (!catalog->own_tables) {
        catalog->own_tables = open_feed(catalog, err);
    }
    struct own_tables *tables = catalog->own_tables;

    if (!tables || !own_layout_read(entry->record, &entry->arena, &table->layout, err)) {
        return false;
    }
    feed_writer_recall(tables->feeder.writer, fact_of(entry->id, fact), &stored);
    struct decoder decoder = {.rest = buffer_slice(&stored)};

    table->entry = entry;
    table->generation = decode_varint(&decoder);
    table->row_count = decode_varint(&decoder);
    table->loaded_version = decode_signed(&decoder);
    buffer_free(&stored);
    entry->schema = &table->layout.schema;
    entry->feeder = &tables->feeder;
    pthread_mutex_lock(&tables->lock);
    table->next = tables->list;
    tables->list = table;
    pthread_mutex_unlock(&tables->lock);
    return true;
}

struct own_table *own_tables_lock(struct own_tables *tables, uint32_t id)
{
    pthread_mutex_lock(&tables->lock);
    struct own_table *table = tables->list;

    while (table && table->entry->id != id) {
        table = table->next;
    }
    if (!table) {
        pthread_mutex_unlock(&tables->lock);
    }
    return table;
}

void own_tables_unlock(struct own_tables *tables)
{
    pthread_mutex_unlock(&tables->lock);
}

void own_tables_install(struct table_entry *entry)
{
    struct own_tables *tables = (struct own_tables *)entry->feeder;
    struct own_table *table = own_tables_lock(tables, entry->id);
    struct error err;

    if (table->loaded_version != table->layout.version && !own_tables_load(tables, table, &err)) {
        logger_report(LOGGER_ERROR, &err);
    }
    own_tables_unlock(tables);
}

static void unlist(struct own_tables *tables, const struct table_entry *entry)
{
    struct own_table **link = &tables->list;

    pthread_mutex_lock(&tables->lock);
    while (*link && (*link)->entry != entry) {
        link = &(*link)->next;
    }
    if (*link) {
        *link = (*link)->next;
    }
    pthread_mutex_unlock(&tables->lock);
}

void own_tables_forget(struct table_entry *entry)
{
    unlist((struct own_tables *)entry->feeder, entry);
}

static void start_space_key(uint32_t id, struct buffer *key)
{
    key->length = 0;
    buffer_append_big_endian(key, SPACE_OF_OWN_TABLES | id, sizeof id);
}

void own_tables_erase(const struct table_entry *entry, struct store_batch *batch)
{
    struct buffer prefix = {0};
    char fact[TEXT_SIZE];

    if (entry->kind != TABLE_OF_WEIR) {
        return;
    }
    unlist((struct own_tables *)entry->feeder, entry);
    start_space_key(entry->id, &prefix);
    store_batch_delete_prefix(batch, STORE_TABLES, buffer_slice(&prefix));
    feed_writer_stage_fact(entry->feeder->writer, fact_of(entry->id, fact), (struct slice){0},
                           batch);
    buffer_free(&prefix);
}

void own_tables_close(struct own_tables *tables)
{
    if (tables) {
        feeder_close(&tables->feeder);
    }
}

void own_table_start_key(const struct own_table *table, struct buffer *key)
{
    start_space_key(table->entry->id, key);
    buffer_append_varint(key, table->generation);
}

bool own_table_decode(const struct own_table *table, struct slice stored, struct value *row,
                      struct error *err)
{
    if (!own_layout_decode(&table->layout, stored, row)) {
        error_set(err, ERROR_STORAGE, "a row of table \"%s\" in the store is damaged",
                  table->layout.schema.name);
        return false;
    }
    return true;
}

void own_tables_begin(struct own_tables *tables)
{
    store_batch_clear(tables->feeder.state);
    feed_writer_begin(tables->feeder.writer, 0);
}

bool own_tables_commit(struct own_tables *tables, struct own_table *table,
                       const struct own_table *next, struct error *err)
{
    struct buffer stored = {0};
    char text[TEXT_SIZE];

    buffer_append_varint(&stored, next->generation);
    buffer_append_varint(&stored, next->row_count);
    buffer_append_signed(&stored, next->loaded_version);
    feeder_remember(&tables->feeder, fact_of(table->entry->id, text), buffer_slice(&stored));
    buffer_free(&stored);
    if (!feeder_commit(&tables->feeder, print_position(tables->transaction_count + 1, text),
                       clock_wall_ms(), err)) {
        return false;
    }
    tables->transaction_count++;
    table->generation = next->generation;
    table->row_count = next->row_count;
    table->loaded_version = next->loaded_version;
    return true;
}

bool own_tables_load(struct own_tables *tables, struct own_table *table, struct error *err)
{
    struct feeder *feeder = &tables->feeder;
    const struct table_schema *schema = &table->layout.schema;
    struct store_iterator *rows =
        store_iterator_create(feeder->catalog->store, NULL, STORE_TABLES, true);
    struct value *row = memory_alloc(schema->column_count, sizeof *row);
    struct feed_entry entry = {.kind = FEED_LOAD_ROW, .table = table->entry->id};
    struct own_table next = *table;
    struct buffer bytes = {0};
    enum store_result result;
    struct slice key;
    struct slice stored;

    own_tables_begin(tables);
    feeder_begin_load(feeder, entry.table, schema, table->row_count);
    own_table_start_key(table, &bytes);
    store_iterator_seek_prefix(rows, buffer_slice(&bytes), buffer_slice(&bytes));
    while ((result = store_iterator_next(rows, &key, &stored, err)) == STORE_FOUND &&
           own_table_decode(table, stored, row, err)) {
        bytes.length = 0;
        row_encode(row, schema->column_count, &bytes);
        entry.data = buffer_slice(&bytes);
        feed_writer_change(feeder->writer, &entry);
    }
    store_iterator_destroy(rows);
    buffer_free(&bytes);
    free(row);
    feed_writer_change(feeder->writer,
                       &(struct feed_entry){.kind = FEED_LOAD_END, .table = entry.table});
    next.loaded_version = table->layout.version;
    return result == STORE_MISSING && own_tables_commit(tables, table, &next, err);
}
