#include "debezium/chunk.h"

#include <stdlib.h>

#include "base/json.h"
#include "base/map.h"

enum {
    /* A chunk goes out in one poll, and each event may spell out a schema for each value. */
    MOST_VALUES = 64 * 1024
};

struct chunk_row {
    struct map_item item; /* Its key's texts. */
    struct chunk_row *next;
    struct weir_value *read;
    struct weir_value *values; /* To send. */
    bool is_evicted;
};

struct chunk {
    struct debezium_table *table; /* Its arena holds the rows too. */
    struct column_list order;
    struct column_list identity; /* By which changes name a row. */
    int64_t room;                /* How many more rows were asked for. */
    struct chunk_row *first;
    struct chunk_row *last;
    struct map rows;
    struct buffer key;
    bool is_truncated;
};

/* The other table may have another layout, so columns go by name. */
static struct slice key_of(struct chunk *chunk, const struct debezium_table *table,
                           const struct weir_value *row)
{
    chunk->key.length = 0;
    for (size_t i = 0; i < chunk->identity.count; i++) {
        size_t column = chunk->identity.items[i];

        if (table != chunk->table) {
            column = debezium_table_find(table, chunk->table->columns[column].name);
        }
        if (column != SIZE_MAX && row[column].kind == WEIR_VALUE_TEXT) {
            buffer_append_sized(&chunk->key, (struct slice){row[column].data, row[column].length});
        }
    }
    return buffer_slice(&chunk->key);
}

static struct weir_value copy_value(struct weir_value value, struct arena *arena)
{
    if (value.kind == WEIR_VALUE_TEXT) {
        value.data = arena_text(arena, (struct slice){value.data, value.length});
    }
    return value;
}

static void take_row(void *argument, const struct weir_value *values)
{
    struct chunk *chunk = argument;
    struct debezium_table *table = chunk->table;
    struct chunk_row *row = arena_alloc(&table->arena, 1, sizeof *row);

    row->values = arena_alloc(&table->arena, table->column_count, sizeof *values);
    for (size_t i = 0; i < table->column_count; i++) {
        row->values[i] = copy_value(values[i], &table->arena);
    }
    row->read = row->values;
    row->item.key = arena_copy(&table->arena, key_of(chunk, table, values));
    map_insert(&chunk->rows, &row->item, map_hash(row->item.key));
    *(chunk->last ? &chunk->last->next : &chunk->first) = row;
    chunk->last = row;
    chunk->room--;
}

static bool choose_order(struct chunk *chunk, const char *surrogate, struct error *err)
{
    struct debezium_table *table = chunk->table;

    chunk->order = table->primary_key.count > 0 ? table->primary_key : table->key;
    chunk->identity = chunk->order;
    if (surrogate) {
        size_t *column = arena_alloc(&table->arena, 1, sizeof *column);

        *column = debezium_table_find(table, surrogate);
        if (*column == SIZE_MAX) {
            error_set(err, ERROR_INVALID, "it has no column \"%s\"", surrogate);
            return false;
        }
        chunk->order = (struct column_list){column, 1};
        chunk->identity = chunk->identity.count > 0 ? chunk->identity : chunk->order;
    }
    if (chunk->order.count == 0) {
        error_set(err, ERROR_INVALID, "it has no key");
        error_cause(err, "Name a \"surrogate-key\", or ask for a blocking snapshot.");
    }
    return chunk->order.count > 0;
}

/* A key that has changed its shape starts the table again. */
static const char *const *read_after(struct chunk *chunk, const json_t *after)
{
    if (json_array_size(after) != chunk->order.count) {
        return NULL;
    }
    const char **texts = arena_alloc(&chunk->table->arena, chunk->order.count, sizeof *texts);

    for (size_t i = 0; i < chunk->order.count; i++) {
        texts[i] = json_string_value(json_array_get(after, i));
    }
    return texts;
}

static bool check_last_key(const struct chunk *chunk, struct error *err)
{
    for (size_t i = 0; chunk->room == 0 && i < chunk->order.count; i++) {
        if (chunk->last->values[chunk->order.items[i]].kind != WEIR_VALUE_TEXT) {
            error_set(err, ERROR_INVALID, "the key that orders it has nulls");
            return false;
        }
    }
    return true;
}

struct chunk *chunk_read(const struct debezium_reader *reader, struct debezium_table *table,
                         const struct chunk_request *request, struct error *err)
{
    struct chunk *chunk = memory_alloc(1, sizeof *chunk);
    int64_t most_rows = MOST_VALUES / ((int64_t)table->column_count + 1);

    chunk->table = table;
    chunk->room = request->limit < most_rows ? request->limit : most_rows;
    if (choose_order(chunk, request->surrogate, err)) {
        struct chunk_query query = {table, chunk->order, read_after(chunk, request->after),
                                    request->filter, chunk->room};

        if (reader->read_chunk(reader->context, &query, take_row, chunk, err) &&
            check_last_key(chunk, err)) {
            return chunk;
        }
    }
    chunk_free(chunk);
    return NULL;
}

void chunk_free(struct chunk *chunk)
{
    if (chunk) {
        debezium_table_free(chunk->table);
        map_free(&chunk->rows);
        buffer_free(&chunk->key);
        free(chunk);
    }
}

static struct chunk_row *find_row(struct chunk *chunk, const struct debezium_table *table,
                                  const struct weir_value *values)
{
    if (!values) {
        return NULL;
    }
    struct slice key = key_of(chunk, table, values);

    return map_find(&chunk->rows, key, map_hash(key));
}

static bool lacks_values(const struct debezium_table *table, const struct weir_value *values)
{
    for (size_t i = 0; i < table->fields.count; i++) {
        if (values[table->fields.items[i]].kind == WEIR_VALUE_UNCHANGED) {
            return true;
        }
    }
    return false;
}

/* Where the chunk ends is its last row's key as it was read, so the values go to a new array. */
static void refresh_row(struct chunk *chunk, struct chunk_row *row,
                        const struct debezium_table *table, const struct weir_value *values)
{
    struct arena *arena = &chunk->table->arena;
    size_t count = chunk->table->column_count;

    if (row->values == row->read) {
        row->values =
            memcpy(arena_alloc(arena, count, sizeof *values), row->read, count * sizeof *values);
    }
    for (size_t i = 0; i < count; i++) {
        size_t column = debezium_table_find(table, chunk->table->columns[i].name);

        if (column != SIZE_MAX && values[column].kind != WEIR_VALUE_UNCHANGED) {
            row->values[i] = copy_value(values[column], arena);
        }
    }
}

void chunk_evict(struct chunk *chunk, const struct debezium_table *table,
                 const struct debezium_change *change)
{
    if (strcmp(table->id, chunk->table->id) != 0) {
        return;
    }
    struct chunk_row *old_row = find_row(chunk, table, change->old_row);
    struct chunk_row *new_row = find_row(chunk, table, change->new_row);

    chunk->is_truncated |= change->operation == 't';
    if (old_row && old_row != new_row) {
        old_row->is_evicted = true;
    }
    if (new_row && lacks_values(table, change->new_row)) {
        refresh_row(chunk, new_row, table, change->new_row);
    } else if (new_row) {
        new_row->is_evicted = true;
    }
}

bool chunk_send(struct chunk *chunk, struct debezium_emitter *emitter,
                const struct debezium_origin *origin, struct error *err)
{
    for (struct chunk_row *row = chunk->first; row && !chunk->is_truncated; row = row->next) {
        struct debezium_change change = {.operation = 'r', .new_row = row->values};

        if (!row->is_evicted &&
            !debezium_emit_change(emitter, chunk->table, &change, origin, err)) {
            return false;
        }
    }
    return true;
}

json_t *chunk_last_key(const struct chunk *chunk)
{
    json_t *key = chunk->room == 0 ? json_array() : NULL;

    for (size_t i = 0; key && i < chunk->order.count; i++) {
        const struct weir_value *value = &chunk->last->read[chunk->order.items[i]];

        json_array_append_new(key, json_of_text((struct slice){value->data, value->length}));
    }
    return key;
}
