/* Applies events to tables' entries in memory, and commits them with their changes in the feed. */
#include <inttypes.h>

#include "base/clock.h"
#include "connect/ingest/columns.h"
#include "connect/ingest/parts.h"
#include "connect/ingest/replay.h"
#include "data/row.h"

enum {
    /* PostgreSQL moves no value out of a row that is shorter than about twice this. */
    LARGE_ROW_BYTES = 1024
};

/* What the batch has done to one key. */
struct row_change {
    struct map_item item; /* The entry's key in the store. */
    struct row_change *next;
    struct ingest_table *table;
    struct slice old_row; /* As it was stored before the batch. Empty unless it was visible. */
    struct entry entry;
};

/* One event on its way into a table. */
struct application {
    struct ingest *ingest;
    struct batch *batch;
    struct ingest_table *table;
    const struct event *event;
    struct event_origin origin;
    struct error *err;
};

struct field_list {
    const struct event_field *fields;
    size_t count;
};

static struct field_list list_fields(const struct application *step, struct event_row row)
{
    struct field_list list;

    list.fields = event_list_fields(row, &step->batch->scratch, &list.count);
    return list;
}

static bool read_field(const struct application *step, const struct event_field *field,
                       const struct type *type, enum seen_encoding *seen, struct value *out)
{
    struct value_source source = {&step->ingest->settings->encodings, step->event->connector, seen,
                                  &step->batch->scratch};

    if (encoding_read(&source, field->value, field->schema, type, out, step->err)) {
        return true;
    }
    error_context(step->err, "reading column \"%.*s\"", SLICE_ARGUMENTS(field->name));
    step->err->code = ERROR_DATA;
    return false;
}

/* Keys */

static bool refuse_keyless(const struct application *step, const char *name)
{
    error_set(step->err, ERROR_DATA, "it has no value for \"%s\", which is in the table's key",
              name);
    error_hint(step->err, "The key must be the one that the database's table has.");
    return false;
}

/* A posted event is read by its own types, since it may be from before the table's changed. */
static bool append_key_column(const struct application *step, struct field_list row, size_t index)
{
    struct table_facts *facts = &step->table->facts;
    bool is_declared = step->ingest->declaration != NULL;
    size_t column = is_declared ? facts->schema.primary_key.columns[index] : 0;
    const char *name =
        is_declared ? facts->schema.columns[column].name : step->table->key_names.items[index];
    const struct event_field *field = event_find_field(row.fields, row.count, name, column);
    enum seen_encoding unseen = SEEN_NOTHING;
    struct value value;

    if (!field || field->value->kind == JSON_KIND_NULL) {
        return refuse_keyless(step, name);
    }
    const struct type *type =
        is_declared ? facts->schema.columns[column].type
                    : encoding_type_of(field->value, field->schema, &step->batch->scratch);

    if (!read_field(step, field, type, is_declared ? &facts->columns[column].seen : &unseen,
                    &value)) {
        return false;
    }
    if (value.kind == VALUE_UNCHANGED) {
        return refuse_keyless(step, name);
    }
    table_append_id(type, &value, &step->batch->id);
    return true;
}

/* The id lasts for the event. */
static bool read_id(const struct application *step, struct field_list row, struct slice *out)
{
    const struct ingest_table *table = step->table;
    size_t count =
        step->ingest->declaration ? table->facts.schema.primary_key.count : table->key_names.count;

    step->batch->id.length = 0;
    for (size_t i = 0; i < count; i++) {
        if (!append_key_column(step, row, i)) {
            return false;
        }
    }
    *out = arena_copy(&step->batch->scratch, buffer_slice(&step->batch->id));
    return true;
}

/* Of a record's key, if that is JSON and has the table's key. Otherwise it is empty. */
static struct slice id_of_record_key(const struct application *step, struct slice key)
{
    struct json_reader reader = {0};
    const struct json_node *root = json_read(&reader, key, &step->batch->scratch, step->err);
    struct slice id = {0};

    if (root && !read_id(step, list_fields(step, event_read_key(root)), &id)) {
        id = (struct slice){0};
    }
    json_reader_free(&reader);
    return id;
}

/* Entries */

/* A key's entry as it is now, which put_entry can then replace. */
struct lookup {
    struct slice id;
    struct slice key;
    struct row_change *change; /* NULL if the batch has not touched it. */
    struct entry entry;
    struct slice visible_row; /* Empty if there is none. */
};

static bool look_up(const struct application *step, struct slice id, struct lookup *out)
{
    struct batch *batch = step->batch;
    struct slice key = table_entry_key(step->ingest->id, step->table, id, &batch->key);

    *out = (struct lookup){.id = id, .key = arena_copy(&batch->scratch, key)};
    out->change = map_find(&batch->changes, key, map_hash(key));
    if (out->change) {
        out->entry = out->change->entry;
    } else {
        enum store_result result =
            store_get(step->ingest->store, NULL, STORE_TABLES, key, &batch->value, step->err);

        if (result == STORE_FAILED) {
            return false;
        }
        if (result == STORE_FOUND) {
            out->entry = entry_decode(arena_copy(&batch->scratch, buffer_slice(&batch->value)));
        }
    }
    if (entry_is_visible(&step->table->facts, &out->entry)) {
        out->visible_row = out->entry.row;
    }
    return true;
}

static void put_entry(const struct application *step, const struct lookup *lookup)
{
    struct batch *batch = step->batch;
    struct row_change *change = lookup->change;
    uint64_t *row_count = &step->table->facts.row_count;

    if (!change) {
        change = arena_alloc(&batch->arena, 1, sizeof *change);
        *change = (struct row_change){.item.key = arena_copy(&batch->arena, lookup->key),
                                      .next = batch->first_change,
                                      .table = step->table,
                                      .old_row = arena_copy(&batch->arena, lookup->visible_row)};
        batch->first_change = change;
        map_insert(&batch->changes, &change->item, map_hash(lookup->key));
    }
    step->table->has_news = true;
    change->entry = lookup->entry;
    change->entry.row = arena_copy(&batch->arena, lookup->entry.row);
    *row_count += lookup->entry.is_live;
    *row_count -= lookup->visible_row.length && *row_count;
}

/* A large row that the event deletes is kept under this id, which no row can have. */
static struct slice relic_id(const struct application *step, struct slice id)
{
    struct buffer *relic = &step->batch->id;

    buffer_set(relic, id);
    buffer_append_varint(relic, step->event->position.minor);
    buffer_append_signed(relic, step->event->position.time_ms);
    return arena_copy(&step->batch->scratch, buffer_slice(relic));
}

static bool put_deletion(const struct application *step, struct lookup *lookup)
{
    struct lookup relic;

    if (lookup->visible_row.length >= LARGE_ROW_BYTES) {
        if (!look_up(step, relic_id(step, lookup->id), &relic)) {
            return false;
        }
        relic.entry = (struct entry){.deleted_ms = clock_wall_ms(), .row = lookup->visible_row};
        put_entry(step, &relic);
        step->table->facts.last_deleted = arena_copy(&step->batch->arena, lookup->id);
    }
    lookup->entry.is_live = false;
    lookup->entry.deleted_ms = clock_wall_ms();
    lookup->entry.row = (struct slice){0};
    put_entry(step, lookup);
    return true;
}

/* Rows */

/* The delete has not come. Until it does, the old key's partition may hold later values. */
static bool borrow_from_live_row(const struct application *step, struct slice id, struct slice *out)
{
    struct lookup old;

    if (!look_up(step, id, &old)) {
        return false;
    }
    if (old.entry.position.kind != POSITION_NONE &&
        position_compare(&old.entry.position, &step->event->position) >= 0) {
        return true;
    }
    if (step->origin.may_wait) {
        error_set(step->err, ERROR_UNAVAILABLE, "it waits for the delete of its old key");
        return false;
    }
    *out = old.visible_row;
    return true;
}

/* The stored row that has the values which the event leaves out. Empty if there is none. */
static bool find_donor(const struct application *step, const struct lookup *own,
                       const struct lookup *moved, struct slice *out)
{
    struct slice id = step->table->facts.last_deleted;
    struct lookup relic;

    *out = moved ? moved->visible_row : own->visible_row;
    if (out->length) {
        return true;
    }
    /* A key change is a delete and an insert at one position, perhaps in different partitions. */
    id = step->origin.old_key.length ? id_of_record_key(step, step->origin.old_key) : id;
    if (!id.length) {
        return true;
    }
    if (!look_up(step, relic_id(step, id), &relic)) {
        return false;
    }
    *out = relic.entry.row;
    return out->length || !step->origin.old_key.length || borrow_from_live_row(step, id, out);
}

static bool refuse_unchanged(const struct application *step, const char *column)
{
    error_set(step->err, ERROR_DATA, "it has only a placeholder for column \"%s\"", column);
    error_cause(step->err, "Weir never received the row's earlier value.");
    error_hint(step->err,
               "Have Debezium take a snapshot, or give the table REPLICA IDENTITY FULL.");
    return false;
}

static bool fill_unchanged(const struct application *step, const struct lookup *own,
                           const struct lookup *moved, struct value *row)
{
    const struct table_facts *facts = &step->table->facts;
    struct arena *scratch = &step->batch->scratch;
    struct value *old = NULL;
    struct slice donor;

    for (size_t i = 0; i < facts->schema.column_count; i++) {
        if (row[i].kind != VALUE_UNCHANGED) {
            continue;
        }
        if (!old) {
            old = arena_alloc(scratch, facts->schema.column_count, sizeof *old);
            if (!find_donor(step, own, moved, &donor) ||
                !table_unpack_row(facts, donor, scratch, old, step->err)) {
                return false;
            }
            if (!donor.length) {
                return refuse_unchanged(step, facts->schema.columns[i].name);
            }
        }
        row[i] = old[i];
    }
    return true;
}

/* A column that the event lacks is newer than it, or has been dropped. */
static struct value *read_row(const struct application *step, struct field_list after)
{
    struct table_facts *facts = &step->table->facts;
    struct value *row = arena_alloc(&step->batch->scratch, facts->schema.column_count, sizeof *row);

    for (size_t i = 0; i < facts->schema.column_count; i++) {
        const struct column *column = &facts->schema.columns[i];
        const struct event_field *field =
            event_find_field(after.fields, after.count, column->name, i);

        row[i] = facts->columns[i].fill;
        if (field && !read_field(step, field, column->type, &facts->columns[i].seen, &row[i])) {
            return NULL;
        }
    }
    return row;
}

static bool follow_columns(const struct application *step, struct field_list row)
{
    struct column_request request = {step->event,
                                     row.fields,
                                     row.count,
                                     step->table->key_names,
                                     &step->ingest->settings->encodings,
                                     &step->batch->scratch};

    return step->ingest->declaration || (columns_follow(step->table, &request, step->err) &&
                                         columns_check_key(step->table, request.key, step->err));
}

/* An update whose `before` has another key has moved the row. Otherwise `out` gets no id. */
static bool find_moved(const struct application *step, struct slice id, struct lookup *out)
{
    struct slice old_id;

    *out = (struct lookup){0};
    if (!step->event->before.values ||
        !read_id(step, list_fields(step, step->event->before), &old_id) ||
        slice_equal(id, old_id)) {
        return true;
    }
    return look_up(step, old_id, out);
}

static bool apply_write(const struct application *step)
{
    struct field_list after = list_fields(step, step->event->after);
    size_t partition = step->origin.partition;
    struct lookup own;
    struct lookup moved;
    struct slice id;

    if (!read_id(step, after, &id) || !look_up(step, id, &own) || !find_moved(step, id, &moved)) {
        return false;
    }
    if (replay_admit(step->table, step->event, partition, &own.entry)) {
        struct value *row = follow_columns(step, after) ? read_row(step, after) : NULL;

        if (!row || !fill_unchanged(step, &own, moved.id.length ? &moved : NULL, row)) {
            return false;
        }
        step->batch->row.length = 0;
        table_pack_row(&step->table->facts, row, &step->batch->row);
        own.entry.is_live = true;
        own.entry.deleted_ms = 0;
        own.entry.row = buffer_slice(&step->batch->row);
        put_entry(step, &own);
    }
    return !moved.id.length || !replay_admit(step->table, step->event, partition, &moved.entry) ||
           put_deletion(step, &moved);
}

static bool apply_delete(const struct application *step)
{
    struct field_list before = list_fields(step, step->event->before);
    struct lookup own;
    struct slice id;

    if (!read_id(step, before, &id) || !look_up(step, id, &own)) {
        return false;
    }
    bool was_deleted = own.entry.was_deleted;

    own.entry.was_deleted = true;
    if (!replay_admit(step->table, step->event, step->origin.partition, &own.entry)) {
        /* Its tombstone is coming again too, and must not be taken for one without a delete. */
        if (own.visible_row.length && !was_deleted) {
            put_entry(step, &own);
        }
        return true;
    }
    return follow_columns(step, before) && put_deletion(step, &own);
}

bool batch_apply(struct ingest *ingest, struct ingest_table *table, const struct event *event,
                 struct event_origin origin, struct error *err)
{
    struct application step = {ingest, &ingest->batch, table, event, origin, err};

    table->is_touched = true;
    if (event->kind == EVENT_TRUNCATE) {
        replay_truncate(table, event);
        return true;
    }
    return event->kind == EVENT_DELETE ? apply_delete(&step) : apply_write(&step);
}

/*
 * A tombstone has no position, and follows a delete that has one. So it counts only where that
 * is missing: compaction has removed it, or the key has never had one.
 */
bool batch_apply_tombstone(struct ingest *ingest, struct ingest_table *table, struct slice key,
                           bool follows_gap, struct error *err)
{
    struct application step = {ingest, &ingest->batch, table, &(struct event){0}, .err = err};
    struct slice id = id_of_record_key(&step, key);
    struct lookup own = {0};

    if (id.length && !look_up(&step, id, &own)) {
        return false;
    }
    if (own.visible_row.length && (follows_gap || !own.entry.was_deleted)) {
        table->is_touched = true;
        return put_deletion(&step, &own);
    }
    return true;
}

/* The end of a batch */

const char *batch_position(struct ingest *ingest)
{
    return arena_printf(&ingest->batch.scratch, "%" PRIu64, ingest->order);
}

/* With `is_key`, the other columns are NULL. */
static struct slice row_for_feed(struct batch *batch, const struct table_facts *facts,
                                 struct slice stored, bool is_key)
{
    const struct table_schema *schema = &facts->schema;
    struct value *row = arena_alloc(&batch->scratch, 2 * schema->column_count, sizeof *row);
    struct value *key = row + schema->column_count;
    struct error of_old_values; /* A new row fits, and of an old one only the key is needed. */
    bool fits = table_unpack_row(facts, stored, &batch->scratch, row, &of_old_values);

    for (size_t i = 0; i < schema->identity.count; i++) {
        key[schema->identity.columns[i]] = row[schema->identity.columns[i]];
    }
    batch->row.length = 0;
    row_encode(is_key || !fits ? key : row, schema->column_count, &batch->row);
    return buffer_slice(&batch->row);
}

static void report(struct ingest *ingest, const struct row_change *change)
{
    const struct ingest_table *table = change->table;
    struct feed_entry entry = {.table = table->captured_id};

    if (!table->captured_id || table->needs_load ||
        (change->entry.is_live ? slice_equal(change->old_row, change->entry.row)
                               : !change->old_row.length)) {
        return;
    }
    if (change->entry.is_live) {
        entry.kind = change->old_row.length ? FEED_UPDATE : FEED_INSERT;
        entry.data = row_for_feed(&ingest->batch, &table->facts, change->entry.row, false);
    } else {
        entry.kind = FEED_DELETE;
        entry.old_row = row_for_feed(&ingest->batch, &table->facts, change->old_row, true);
    }
    feed_writer_change(ingest->writer, &entry);
    arena_reset(&ingest->batch.scratch);
}

/* Decoding the facts again frees what they had replaced, and copies what is in the batch. */
static bool save_table(struct ingest *ingest, struct ingest_table *table, struct error *err)
{
    struct batch *batch = &ingest->batch;

    if (!ingest->declaration && ingest->settings->snapshots_replace &&
        replay_has_leftovers(table)) {
        replay_drop_leftovers(table);
    }
    if (table->must_reload) {
        pass_request_load(ingest, table);
    }
    batch->value.length = 0;
    table_encode_facts(table, &batch->value);
    store_batch_put(batch->writes, STORE_TABLES, table_facts_key(ingest->id, table, &batch->key),
                    buffer_slice(&batch->value));
    table->is_stored = true;
    table->is_touched = table->must_reload = false;
    return table_decode_facts(table, buffer_slice(&batch->value), err);
}

static void clear(struct batch *batch)
{
    map_free(&batch->changes);
    batch->first_change = NULL;
    arena_reset(&batch->arena);
    arena_reset(&batch->scratch);
    buffer_reset(&batch->value);
    buffer_reset(&batch->row);
    store_batch_clear(batch->writes);
}

bool batch_commit(struct ingest *ingest, struct error *err)
{
    struct batch *batch = &ingest->batch;
    bool is_well = true;

    for (struct ingest_table *table = ingest->tables; is_well && table; table = table->next) {
        is_well = !table->is_touched || save_table(ingest, table, err);
    }
    feed_writer_begin(ingest->writer, ++ingest->order);
    for (const struct row_change *change = batch->first_change; change; change = change->next) {
        batch->value.length = 0;
        entry_encode(&change->entry, &batch->value);
        store_batch_put(batch->writes, STORE_TABLES, change->item.key, buffer_slice(&batch->value));
        report(ingest, change);
    }
    tables_save_head(ingest);
    is_well = is_well && feed_writer_commit_with(ingest->writer, batch_position(ingest),
                                                 ingest->declaration ? 0 : clock_wall_ms(),
                                                 batch->writes, err);
    clear(batch);
    if (!is_well) {
        err->code = ERROR_STORAGE;
    }
    return is_well;
}

bool batch_discard(struct ingest *ingest, struct error *err)
{
    struct batch *batch = &ingest->batch;
    struct ingest_table *next;
    bool is_well = true;

    for (struct ingest_table *table = ingest->tables; is_well && table; table = next) {
        next = table->next;
        if (!table->is_stored) {
            tables_remove(ingest, table);
        } else if (table->is_touched) {
            table->is_touched = table->must_reload = false;
            batch->value.length = 0;
            is_well = store_get(ingest->store, NULL, STORE_TABLES,
                                table_facts_key(ingest->id, table, &batch->key), &batch->value,
                                err) != STORE_FAILED &&
                      table_decode_facts(table, buffer_slice(&batch->value), err);
        }
    }
    clear(batch);
    return is_well;
}

void batch_free(struct batch *batch)
{
    if (batch->writes) {
        store_batch_destroy(batch->writes);
    }
    map_free(&batch->changes);
    arena_free(&batch->arena);
    arena_free(&batch->scratch);
    json_reader_free(&batch->reader);
    buffer_free(&batch->key);
    buffer_free(&batch->id);
    buffer_free(&batch->value);
    buffer_free(&batch->row);
}
