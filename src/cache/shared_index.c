#include "cache/shared_index.h"

#include <stdlib.h>

#include "cache/space.h"
#include "data/folding.h"
#include "data/key.h"
#include "data/row.h"

enum {
    LONGEST_COPY = 256,
    HASH_BYTES = 8,
    LAYOUT_VERSION =
        1, /* Raise it with STATE_LAYOUT_VERSION when entries are stored differently. */
};

static const char record_kind[] = "index";

static struct shared_index *add_index(struct epoch *epoch, uint32_t space, struct slice definition)
{
    struct shared_index *index = memory_alloc(1, sizeof *index);

    index->epoch = epoch;
    index->space = space;
    buffer_set(&index->definition, definition);
    index->next = epoch->indexes;
    epoch->indexes = index;
    return index;
}

static void destroy_index(struct shared_index *index)
{
    buffer_free(&index->definition);
    buffer_free(&index->cursor);
    buffer_free(&index->key);
    buffer_free(&index->id);
    buffer_free(&index->row);
    free(index->columns);
    free(index);
}

void shared_index_save(struct shared_index *index, bool is_complete)
{
    index->is_complete |= is_complete;
    index->row.length = 0;
    buffer_append_sized(&index->row, buffer_slice(&index->definition));
    buffer_append_sized(&index->row, buffer_slice(&index->cursor));
    buffer_append_byte(&index->row, index->is_complete);
    epoch_put_record(index->epoch, record_kind, index->space, buffer_slice(&index->row));
}

void shared_indexes_load(struct epoch *epoch)
{
    struct buffer spaces = {0};

    epoch_list_records(epoch, record_kind, &spaces);
    for (struct decoder list = {.rest = buffer_slice(&spaces)}; list.rest.length;) {
        uint32_t space = (uint32_t)decode_big_endian(&list, SPACE_BYTES);

        if (epoch_get_record(epoch, record_kind, space, &epoch->value)) {
            struct decoder record = {.rest = buffer_slice(&epoch->value)};
            struct shared_index *index = add_index(epoch, space, decode_sized(&record));

            buffer_set(&index->cursor, decode_sized(&record));
            index->is_complete = decode_byte(&record);
        }
    }
    buffer_free(&spaces);
}

void shared_indexes_sweep(struct epoch *epoch)
{
    for (struct shared_index **link = &epoch->indexes; *link;) {
        struct shared_index *index = *link;

        if (index->user_count) {
            link = &index->next;
            continue;
        }
        *link = index->next;
        epoch_drop_space(epoch, STORE_STATE, index->space);
        epoch_delete_record(epoch, record_kind, index->space);
        destroy_index(index);
    }
}

void shared_indexes_free(struct epoch *epoch)
{
    while (epoch->indexes) {
        struct shared_index *index = epoch->indexes;

        epoch->indexes = index->next;
        destroy_index(index);
    }
}

static struct shared_index *find_or_add_index(const struct mirror *mirror,
                                              struct column_list columns)
{
    struct epoch *epoch = mirror->epoch;
    struct shared_index *index = epoch->indexes;
    struct buffer definition = {0};

    buffer_append_varint(&definition, LAYOUT_VERSION);
    buffer_append_varint(&definition, folding_version());
    buffer_append_varint(&definition, mirror->space);
    for (size_t i = 0; i < columns.count; i++) {
        buffer_append_varint(&definition, columns.columns[i]);
    }
    while (index && (index->is_abandoned ||
                     !slice_equal(buffer_slice(&index->definition), buffer_slice(&definition)))) {
        index = index->next;
    }
    if (!index) {
        index = add_index(epoch, epoch_new_space(epoch), buffer_slice(&definition));
        shared_index_save(index, false);
    }
    buffer_free(&definition);
    return index;
}

struct shared_index *shared_index_acquire(struct mirror *mirror, struct column_list columns)
{
    struct shared_index *index = find_or_add_index(mirror, columns);

    if (index->user_count++ == 0) {
        index->mirror = mirror;
        index->columns = memory_alloc(columns.count, sizeof *index->columns);
        index->column_count = columns.count;
        memcpy(index->columns, columns.columns, columns.count * sizeof *index->columns);
        index->next_of_mirror = mirror->indexes;
        mirror->indexes = index;
    }
    return index;
}

void shared_index_release(struct shared_index *index)
{
    struct shared_index **link = &index->mirror->indexes;

    if (--index->user_count) {
        return;
    }
    while (*link != index) {
        link = &(*link)->next_of_mirror;
    }
    *link = index->next_of_mirror;
    index->is_abandoned = true;
}

/* A row with a NULL among the columns has no partner, and is left out. */
static void enter(struct shared_index *index, struct slice mirror_key, struct change change)
{
    const struct table_schema *schema = index->mirror->schema;

    space_start_key(&index->key, index->space);
    for (size_t i = 0; i < index->column_count; i++) {
        size_t column = index->columns[i];

        if (value_is_null(&change.row[column])) {
            return;
        }
        key_encode(schema->columns[column].type, &change.row[column], &index->key);
    }
    buffer_reset(&index->row);
    row_encode(change.row, schema->column_count, &index->row);
    struct slice copy =
        index->row.length <= LONGEST_COPY ? buffer_slice(&index->row) : (struct slice){"", 0};

    buffer_set(&index->id, slice_from(mirror_key, SPACE_BYTES));
    buffer_append_big_endian(&index->id, map_hash(copy), HASH_BYTES);
    bags_add(&index->epoch->bags, buffer_slice(&index->key),
             &(struct bag_member){buffer_slice(&index->id), copy, change.weight}, true);
}

static bool covers(const struct shared_index *index, struct slice key)
{
    return index->is_complete || slice_compare(key, buffer_slice(&index->cursor)) <= 0;
}

void shared_index_offer(struct shared_index *index, struct slice key, struct change change)
{
    if (covers(index, key)) {
        enter(index, key, change);
    }
}

void shared_index_extend(struct shared_index *index, struct slice key, struct change change)
{
    if (!covers(index, key)) {
        enter(index, key, change);
        buffer_set(&index->cursor, key);
    }
}

struct slice shared_index_identity(const struct bag_member *member)
{
    size_t length = member->id.length;

    return (struct slice){member->id.data, length < HASH_BYTES ? 0 : length - HASH_BYTES};
}
