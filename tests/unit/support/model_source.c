#include "model_source.h"

#include <stdlib.h>

#include "data/row.h"
#include "format/feed.h"

enum column_number {
    ID,
    K,
    V,
    T,
    COLUMN_COUNT
};
enum {
    MULTISET = 3,
    PART_CHANGES = 40
};

static const struct type money = {
    .id = TYPE_NUMERIC, .has_modifier = true, .precision = 8, .scale = 2};
static const size_t id_column[] = {ID};
static const char *const table_names[MODEL_TABLE_SLOTS] = {"", "a", "b", "m"};

size_t model_random(struct model_source *source, size_t bound)
{
    source->random = source->random * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(source->random >> 33) % bound;
}

static void remember_tables(struct model_source *source)
{
    struct relation *copies = arena_alloc(&source->arena, MODEL_TABLE_SLOTS, sizeof *copies);

    for (size_t table = 1; table < MODEL_TABLE_SLOTS; table++) {
        for (size_t i = 0; i < source->tables[table].count; i++) {
            relation_add(&copies[table], source->tables[table].rows[i], &source->arena);
        }
    }
    source->history[source->position] = copies;
}

static void advance_position(struct model_source *source)
{
    source->position++;
    source->history =
        arena_extend(&source->arena, source->history, source->position, sizeof *source->history);
    remember_tables(source);
}

static void add_entry(struct model_source *source, struct feed_entry entry)
{
    if (source->record.length == 0) {
        buffer_append_byte(&source->record, FEED_WHOLE);
    }
    feed_encode(&entry, &source->record);
}

static void send_record(struct model_source *source, enum feed_record_kind kind)
{
    struct error err;

    if (source->record.length == 0) {
        return;
    }
    source->record.data[0] = (char)kind;
    struct log_append append = {source->journal, buffer_slice(&source->record)};

    if (!log_commit(source->log, &append, 1, source->batch, &err)) {
        abort();
    }
    source->record.length = 0;
}

static void add_position(struct model_source *source, enum feed_entry_kind kind)
{
    const char *position = arena_printf(&source->arena, "%zu", source->position);

    add_entry(source, (struct feed_entry){.kind = kind, .data = slice_of(position)});
}

void model_open(struct model_source *source, struct store *store, struct log *log, uint64_t seed,
                int64_t key_range)
{
    struct error err;

    *source = (struct model_source){.log = log,
                                    .journal = journal_open(log, "feed", &err),
                                    .batch = store_batch_create(store),
                                    .random = seed,
                                    .key_range = key_range};
    struct column *columns = arena_alloc(&source->arena, COLUMN_COUNT, sizeof *columns);

    columns[ID] =
        (struct column){.name = "id", .type = type_simple(TYPE_INTEGER), .not_null = true};
    columns[K] = (struct column){.name = "k", .type = type_simple(TYPE_INTEGER)};
    columns[V] = (struct column){.name = "v", .type = &money};
    columns[T] = (struct column){.name = "t", .type = type_simple(TYPE_TEXT)};
    for (size_t table = 1; table < MODEL_TABLE_SLOTS; table++) {
        struct column_list key = {id_column, table == MULTISET ? 0 : 1};

        source->schemas[table] = (struct table_schema){
            "model", "public", table_names[table], columns, COLUMN_COUNT, key, key, NULL};
    }
    source->history = arena_extend(&source->arena, NULL, 0, sizeof *source->history);
    remember_tables(source);
    add_position(source, FEED_PROGRESS);
    send_record(source, FEED_WHOLE);
}

void model_close(struct model_source *source)
{
    store_batch_destroy(source->batch);
    buffer_free(&source->record);
    arena_free(&source->arena);
}

uint32_t model_table_id(const struct model_source *source, const char *name)
{
    for (uint32_t table = 1; table < MODEL_TABLE_SLOTS; table++) {
        if (strcmp(source->schemas[table].name, name) == 0) {
            return table;
        }
    }
    return 0;
}

static struct value random_value(struct model_source *source, enum column_number column)
{
    size_t choice = model_random(source, 8);

    if (choice == 0) {
        return (struct value){0};
    }
    if (column == K) {
        return value_integer((int64_t)model_random(source, (size_t)source->key_range));
    }
    if (column == V) {
        int64_t cents = ((int64_t)model_random(source, 12) - 3) * 125;

        return (struct value){.kind = VALUE_DECIMAL, .scale = 2, .integer = cents};
    }
    /* One in eight is too long to serve as its row's id. */
    return value_bytes(slice_of(
        arena_printf(&source->arena, "%0*zu", choice == 1 ? 150 : 1, model_random(source, 4))));
}

static struct value *random_row(struct model_source *source, uint32_t table)
{
    struct value *row = arena_alloc(&source->arena, COLUMN_COUNT, sizeof *row);

    row[ID] = value_integer(table == MULTISET ? 0 : ++source->last_id);
    for (enum column_number column = K; column < COLUMN_COUNT; column++) {
        row[column] = random_value(source, column);
    }
    return row;
}

static struct slice encode(struct model_source *source, const struct value *row)
{
    struct buffer bytes = {0};

    row_encode(row, COLUMN_COUNT, &bytes);
    struct slice copy = arena_copy(&source->arena, buffer_slice(&bytes));

    buffer_free(&bytes);
    return copy;
}

/* As a database sends it: only the key of a keyed row. */
static struct slice encode_old(struct model_source *source, uint32_t table, const struct value *row)
{
    return encode(source, table == MULTISET ? row : (struct value[COLUMN_COUNT]){row[ID]});
}

static void insert(struct model_source *source, uint32_t table)
{
    struct relation *rows = &source->tables[table];
    bool is_copy = table == MULTISET && rows->count && model_random(source, 2);
    const struct value *row =
        is_copy ? rows->rows[model_random(source, rows->count)] : random_row(source, table);

    relation_add(rows, row, &source->arena);
    add_entry(source, (struct feed_entry){
                          .kind = FEED_INSERT, .table = table, .data = encode(source, row)});
}

static void update(struct model_source *source, uint32_t table, size_t index)
{
    const struct value *old = source->tables[table].rows[index];
    struct value *row = random_row(source, table);
    struct feed_entry entry = {.kind = FEED_UPDATE, .table = table};
    struct value sent[COLUMN_COUNT];

    for (enum column_number column = ID; column < COLUMN_COUNT; column++) {
        row[column] = model_random(source, column == ID ? 5 : 2) ? old[column] : row[column];
    }
    memcpy(sent, row, sizeof sent);
    if (value_identical(&row[T], &old[T])) {
        sent[T] = (struct value){.kind = VALUE_UNCHANGED};
    }
    if (table == MULTISET || !value_identical(&row[ID], &old[ID])) {
        entry.old_row = encode_old(source, table, old);
    }
    entry.data = encode(source, sent);
    source->tables[table].rows[index] = row;
    add_entry(source, entry);
}

static void change_something(struct model_source *source, bool may_truncate)
{
    uint32_t table = 1 + (uint32_t)model_random(source, MODEL_TABLE_COUNT);
    struct relation *rows = &source->tables[table];
    size_t choice = model_random(source, 100);

    if (choice < 35 || rows->count == 0) {
        insert(source, table);
        return;
    }
    size_t index = model_random(source, rows->count);

    if (choice < 70) {
        update(source, table, index);
    } else if (choice < 98 || !may_truncate) {
        add_entry(source,
                  (struct feed_entry){.kind = FEED_DELETE,
                                      .table = table,
                                      .old_row = encode_old(source, table, rows->rows[index])});
        rows->rows[index] = rows->rows[--rows->count];
    } else {
        add_entry(source, (struct feed_entry){.kind = FEED_TRUNCATE, .table = table});
        *rows = (struct relation){0};
    }
}

void model_fill(struct model_source *source, uint32_t table, size_t rows)
{
    for (size_t i = 0; i < rows; i++) {
        relation_add(&source->tables[table], random_row(source, table), &source->arena);
    }
    advance_position(source);
}

void model_transact(struct model_source *source, size_t changes)
{
    bool is_in_parts = false;

    add_entry(source, (struct feed_entry){.kind = FEED_BEGIN, .number = source->position});
    for (size_t i = 1; i <= changes; i++) {
        change_something(source, changes < PART_CHANGES);
        if (i % PART_CHANGES == 0) {
            send_record(source, is_in_parts ? FEED_PART : FEED_FIRST_PART);
            is_in_parts = true;
            model_continue_loads(source, 0);
        }
    }
    advance_position(source);
    add_position(source, FEED_COMMIT);
    send_record(source, is_in_parts ? FEED_LAST_PART : FEED_WHOLE);
}

void model_abandon_transaction(struct model_source *source)
{
    add_entry(source, (struct feed_entry){.kind = FEED_BEGIN, .number = source->position});
    add_entry(source, (struct feed_entry){.kind = FEED_TRUNCATE, .table = 1});
    send_record(source, FEED_FIRST_PART);
    add_entry(source, (struct feed_entry){.kind = FEED_TRUNCATE, .table = 2});
    send_record(source, FEED_PART);
}

void model_begin_load(struct model_source *source, uint32_t table)
{
    struct buffer schema = {0};

    schema_encode(&source->schemas[table], &schema);
    add_entry(source, (struct feed_entry){
                          .kind = FEED_LOAD_BEGIN, .table = table, .data = buffer_slice(&schema)});
    send_record(source, FEED_WHOLE);
    buffer_free(&schema);
    source->loads[table] = (struct model_load){.is_running = true};
}

static void continue_load(struct model_source *source, uint32_t table, size_t rows)
{
    struct model_load *load = &source->loads[table];

    /* The snapshot comes after the load's start, so it reflects some of the stashed changes. */
    if (load->rows_sent == 0) {
        load->position = source->position;
    }
    struct relation snapshot = source->history[load->position][table];

    for (size_t i = 0; i <= rows && load->rows_sent < snapshot.count; i++) {
        add_entry(source,
                  (struct feed_entry){.kind = FEED_LOAD_ROW,
                                      .table = table,
                                      .data = encode(source, snapshot.rows[load->rows_sent++])});
    }
    if (load->rows_sent == snapshot.count && rows > 0) {
        add_position(source, FEED_PROGRESS);
        add_entry(source, (struct feed_entry){
                              .kind = FEED_LOAD_END, .table = table, .number = load->position});
        load->is_running = false;
    }
    send_record(source, FEED_WHOLE);
}

void model_continue_loads(struct model_source *source, size_t rows)
{
    for (uint32_t table = 1; table < MODEL_TABLE_SLOTS; table++) {
        if (source->loads[table].is_running) {
            continue_load(source, table, rows);
        }
    }
}
