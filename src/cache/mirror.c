#include "cache/mirror.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "cache/dataflow.h"
#include "cache/shared_index.h"
#include "cache/space.h"
#include "data/folding.h"
#include "data/key.h"
#include "data/row.h"

enum {
    ROWS_BETWEEN_CHECKS = 256
};

/* One side of a comparison, in key order. */
struct walk {
    struct store_iterator *iterator;
    bool has_row;
    struct slice id; /* The key without its space. */
    struct slice stored;
};

struct mirror *mirror_create(struct epoch *epoch, uint32_t space, struct slice encoded_schema)
{
    struct mirror *mirror = memory_alloc(1, sizeof *mirror);
    struct error err;

    mirror->epoch = epoch;
    mirror->space = space;
    mirror->encoded_schema = arena_copy(&mirror->arena, encoded_schema);
    mirror->schema = schema_decode(encoded_schema, &mirror->arena, &err);
    if (!mirror->schema) {
        state_damaged(&epoch->state, "a table's schema");
        mirror_destroy(mirror);
        return NULL;
    }
    mirror->values =
        arena_alloc(&mirror->arena, mirror->schema->column_count, sizeof(struct value));
    return mirror;
}

void mirror_destroy(struct mirror *mirror)
{
    if (mirror) {
        arena_free(&mirror->arena);
        buffer_free(&mirror->key);
        buffer_free(&mirror->stored);
        free(mirror);
    }
}

void mirror_add_reader(struct mirror *mirror, struct scan *scan)
{
    scan->mirror = mirror;
    scan->next_reader = mirror->readers;
    mirror->readers = scan;
    for (struct index_use *use = scan->index_uses; use; use = use->next) {
        use->index = shared_index_acquire(mirror, use->columns);
    }
}

void mirror_remove_reader(struct scan *scan)
{
    struct scan **link = &scan->mirror->readers;

    while (*link != scan) {
        link = &(*link)->next_reader;
    }
    *link = scan->next_reader;
    for (struct index_use *use = scan->index_uses; use; use = use->next) {
        shared_index_release(use->index);
        use->index = NULL;
    }
}

/* A change spells its row's key as the row does, and a mirror must outlive ICU's keys. */
void mirror_encode_identity(const struct type *type, const struct value *value, struct buffer *key)
{
    key_encode(folding_of(type->collation) ? type_simple(TYPE_TEXT) : type, value, key);
}

bool mirror_probe(struct mirror *mirror, struct state *state, struct slice key, struct slice *row)
{
    struct decoder stored = {0};

    if (!state_recall(state, key, &stored.rest)) {
        if (!state_get(state, STORE_TABLES, key, &stored.rest)) {
            return false;
        }
        atomic_store_explicit(&mirror->is_probed, true, memory_order_relaxed);
        state_memorize(state, key, stored.rest);
    }
    decode_varint(&stored);
    *row = stored.rest;
    return true;
}

static bool is_multiset(const struct mirror *mirror)
{
    return mirror->schema->identity.count == 0;
}

static void decode_row(struct mirror *mirror, struct slice row, struct value *values)
{
    if (!row_decode(row, values, mirror->schema->column_count)) {
        state_damaged(&mirror->epoch->state, "a table's row");
        memset(values, 0, mirror->schema->column_count * sizeof *values);
    }
}

/* Decodes a copy that lasts until the scans have read it. */
static struct value *take_in(struct mirror *mirror, struct slice row)
{
    struct arena *intake = &mirror->epoch->intake;
    struct value *values = arena_alloc(intake, mirror->schema->column_count, sizeof *values);

    decode_row(mirror, arena_copy(intake, row), values);
    return values;
}

static struct change take_in_stored(struct mirror *mirror, struct slice stored)
{
    struct decoder decoder = {.rest = stored};
    int64_t copies = (int64_t)decode_varint(&decoder);

    return (struct change){take_in(mirror, decoder.rest), copies};
}

/* Makes `mirror->key` the row's key. */
static struct slice locate(struct mirror *mirror, struct slice row, const struct value *values)
{
    const struct table_schema *schema = mirror->schema;

    space_start_key(&mirror->key, mirror->space);
    if (is_multiset(mirror)) {
        row_id_append(row, &mirror->key);
    }
    for (size_t i = 0; i < schema->identity.count; i++) {
        size_t column = schema->identity.columns[i];

        mirror_encode_identity(schema->columns[column].type, &values[column], &mirror->key);
    }
    return buffer_slice(&mirror->key);
}

static void forget_row(struct epoch *epoch, struct slice key)
{
    state_forget(&epoch->state, key);
    for (size_t i = 0; i < epoch->desk_count; i++) {
        state_forget(&epoch->desks[i].state, key);
    }
}

/* Announces a change to the row under `mirror->key`. */
static void offer(struct mirror *mirror, struct change change)
{
    mirror->row_count += (uint64_t)change.weight;
    mirror->changed_in = mirror->epoch->number;
    if (mirror->is_probed) {
        forget_row(mirror->epoch, buffer_slice(&mirror->key));
    }
    for (struct shared_index *index = mirror->indexes; index; index = index->next_of_mirror) {
        shared_index_offer(index, buffer_slice(&mirror->key), change);
    }
    for (struct scan *scan = mirror->readers; scan; scan = scan->next_reader) {
        scan_offer(scan, buffer_slice(&mirror->key), change);
    }
}

static struct slice stored_form(struct mirror *mirror, int64_t copies, struct slice row)
{
    buffer_reset(&mirror->stored);
    buffer_append_varint(&mirror->stored, (uint64_t)copies);
    buffer_append_slice(&mirror->stored, row);
    return buffer_slice(&mirror->stored);
}

static void store_row(struct mirror *mirror, int64_t copies, struct slice row)
{
    struct state *state = &mirror->epoch->state;

    if (copies == 0) {
        state_delete(state, STORE_TABLES, buffer_slice(&mirror->key));
    } else {
        state_put(state, STORE_TABLES, buffer_slice(&mirror->key),
                  stored_form(mirror, copies, row));
    }
}

static int64_t stored_copies(struct mirror *mirror)
{
    struct decoder stored = {0};

    if (!state_get(&mirror->epoch->state, STORE_TABLES, buffer_slice(&mirror->key), &stored.rest)) {
        return 0;
    }
    return (int64_t)decode_varint(&stored);
}

/* A feed repeats nothing, so a new identity needs no read. */
static void insert_row(struct mirror *mirror, struct slice row, const struct value *values)
{
    locate(mirror, row, values);
    store_row(mirror, is_multiset(mirror) ? stored_copies(mirror) + 1 : 1, row);
    offer(mirror, (struct change){values, 1});
}

/* Removes the row that `named` identifies. Returns its values, or NULL if it is not there. */
static const struct value *delete_row(struct mirror *mirror, struct slice named)
{
    struct decoder stored = {0};

    decode_row(mirror, named, mirror->values);
    if (!state_get(&mirror->epoch->state, STORE_TABLES, locate(mirror, named, mirror->values),
                   &stored.rest)) {
        return NULL;
    }
    struct change old = take_in_stored(mirror, stored.rest);

    store_row(mirror, old.weight - 1, named); /* Only a multiset has copies left, named whole. */
    offer(mirror, (struct change){old.row, -1});
    return old.row;
}

static void insert_updated_row(struct mirror *mirror, struct slice row, const struct value *old)
{
    struct value *values = take_in(mirror, row);
    bool is_filled = false;

    for (size_t i = 0; i < mirror->schema->column_count; i++) {
        if (values[i].kind == VALUE_UNCHANGED) {
            values[i] = old[i];
            is_filled = true;
        }
    }
    if (is_filled) {
        mirror->epoch->value.length = 0;
        row_encode(values, mirror->schema->column_count, &mirror->epoch->value);
        row = buffer_slice(&mirror->epoch->value);
    }
    insert_row(mirror, row, values);
}

static struct slice named_row(const struct feed_entry *change)
{
    return change->old_row.length ? change->old_row : change->data;
}

void mirror_expect(struct mirror *mirror, const struct feed_entry *change)
{
    struct slice named = named_row(change);

    if (change->kind == FEED_UPDATE || change->kind == FEED_DELETE || change->kind == FEED_UPSERT) {
        decode_row(mirror, named, mirror->values);
        state_expect_row(&mirror->epoch->state, locate(mirror, named, mirror->values));
    }
}

static enum mirror_result adjust_copies(struct mirror *mirror, struct slice row, int64_t weight)
{
    const struct value *values = take_in(mirror, row);

    locate(mirror, row, values);
    int64_t copies = stored_copies(mirror) + weight;

    if (copies < 0) {
        return MIRROR_ROW_MISSING;
    }
    store_row(mirror, copies, row);
    offer(mirror, (struct change){values, weight});
    return MIRROR_DONE;
}

enum mirror_result mirror_apply(struct mirror *mirror, const struct feed_entry *change)
{
    mirror->change_count++;
    if (change->kind == FEED_ADJUST) {
        return adjust_copies(mirror, change->data, (int64_t)change->number);
    }
    if (change->kind == FEED_UPSERT) {
        delete_row(mirror, change->data);
    }
    if (change->kind == FEED_INSERT || change->kind == FEED_UPSERT) {
        insert_row(mirror, change->data, take_in(mirror, change->data));
        return MIRROR_DONE;
    }
    const struct value *old = delete_row(mirror, named_row(change));

    if (!old) {
        return MIRROR_ROW_MISSING;
    }
    if (change->kind == FEED_UPDATE) {
        insert_updated_row(mirror, change->data, old);
    }
    return MIRROR_DONE;
}

void mirror_load(struct mirror *mirror, struct slice row)
{
    decode_row(mirror, row, mirror->values);
    struct slice key = locate(mirror, row, mirror->values);

    if (is_multiset(mirror)) {
        store_row(mirror, stored_copies(mirror) + 1, row);
    } else {
        store_batch_put(epoch_batch_for_load(mirror->epoch, mirror->space), STORE_TABLES, key,
                        stored_form(mirror, 1, row));
    }
    mirror->row_count++;
}

static void walk_on(struct walk *walk, struct state *state)
{
    struct slice key;

    walk->has_row =
        state_found(state, store_iterator_next(walk->iterator, &key, &walk->stored, &state->error));
    if (walk->has_row) {
        walk->id = slice_from(key, SPACE_BYTES);
    }
}

/* Starts after the id, or at the first row if that is empty. It sees only committed rows. */
static struct walk walk_begin(const struct mirror *mirror, struct slice after_id)
{
    struct epoch *epoch = mirror->epoch;
    struct walk walk = {store_iterator_create(epoch->state.store, NULL, STORE_TABLES, true),
                        .has_row = false};

    space_start_key(&epoch->key, mirror->space);
    buffer_append_slice(&epoch->key, after_id);
    if (after_id.length) {
        buffer_append_byte(&epoch->key, 0);
    }
    store_iterator_seek_prefix(walk.iterator, (struct slice){epoch->key.data, SPACE_BYTES},
                               buffer_slice(&epoch->key));
    walk_on(&walk, &epoch->state);
    return walk;
}

static void walk_end(struct walk *walk)
{
    if (walk->iterator) {
        store_iterator_destroy(walk->iterator);
    }
}

/* Replaces what is stored under an id. Either side may be NULL, for nothing. */
static void replace(struct mirror *mirror, struct slice id, const struct slice *old,
                    const struct slice *new)
{
    struct state *state = &mirror->epoch->state;

    space_start_key(&mirror->key, mirror->space);
    buffer_append_slice(&mirror->key, id);
    mirror->change_count++;
    if (old) {
        struct change change = take_in_stored(mirror, *old);

        offer(mirror, (struct change){change.row, -change.weight});
    }
    if (new) {
        offer(mirror, take_in_stored(mirror, *new));
        state_put(state, STORE_TABLES, buffer_slice(&mirror->key), *new);
    } else {
        state_delete(state, STORE_TABLES, buffer_slice(&mirror->key));
    }
}

/* Settles the least id of the two walks, and moves past it. */
static void reconcile_next(struct mirror *mirror, struct walk *own, struct walk *wanted,
                           struct buffer *cursor)
{
    int order = !wanted->has_row ? -1 : !own->has_row ? 1 : slice_compare(own->id, wanted->id);

    buffer_set(cursor, order <= 0 ? own->id : wanted->id);
    if (order != 0 || !slice_equal(own->stored, wanted->stored)) {
        replace(mirror, buffer_slice(cursor), order <= 0 ? &own->stored : NULL,
                order >= 0 ? &wanted->stored : NULL);
    }
    if (order <= 0) {
        walk_on(own, &mirror->epoch->state);
    }
    if (order >= 0) {
        walk_on(wanted, &mirror->epoch->state);
    }
}

static bool may_go_on(struct epoch *epoch, size_t rows)
{
    return dataflow_pump(epoch) && (rows % ROWS_BETWEEN_CHECKS != 0 || !epoch_should_end(epoch));
}

enum mirror_result mirror_become(struct mirror *mirror, const struct mirror *target,
                                 struct buffer *cursor)
{
    if (mirror->changed_in == mirror->epoch->number) {
        return MIRROR_PAUSED;
    }
    struct walk own = walk_begin(mirror, buffer_slice(cursor));
    struct walk wanted = target ? walk_begin(target, buffer_slice(cursor)) : (struct walk){0};
    bool has_room = true;

    for (size_t rows = 1; has_room && (own.has_row || wanted.has_row); rows++) {
        reconcile_next(mirror, &own, &wanted, cursor);
        has_room = may_go_on(mirror->epoch, rows);
    }
    walk_end(&own);
    walk_end(&wanted);
    if (!has_room) {
        return MIRROR_PAUSED;
    }
    cursor->length = 0;
    return MIRROR_DONE;
}

void mirror_backfill(struct mirror *mirror, struct scan *scan)
{
    struct slice cursor = buffer_slice(&scan->cursor);
    struct walk walk = walk_begin(mirror, cursor.length ? slice_from(cursor, SPACE_BYTES) : cursor);
    bool has_room = true;

    dataflow_activate(scan->step.flow);
    for (size_t rows = 1; has_room && walk.has_row; rows++) {
        struct change change = take_in_stored(mirror, walk.stored);

        space_start_key(&scan->cursor, mirror->space);
        buffer_append_slice(&scan->cursor, walk.id);
        scan->rows_read += (uint64_t)change.weight;
        for (struct index_use *use = scan->index_uses; use; use = use->next) {
            shared_index_extend(use->index, buffer_slice(&scan->cursor), change);
        }
        scan_offer(scan, buffer_slice(&scan->cursor), change);
        walk_on(&walk, &mirror->epoch->state);
        has_room = may_go_on(mirror->epoch, rows);
    }
    scan->is_backfilled = !walk.has_row;
    for (struct index_use *use = scan->index_uses; use; use = use->next) {
        shared_index_save(use->index, scan->is_backfilled);
    }
    walk_end(&walk);
}
