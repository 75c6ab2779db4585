#include "postgres/shape.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>

#include "postgres/safety.h"

enum key {
    PRIMARY_KEY,
    IDENTITY_INDEX
};

static size_t place_in(const struct pg_column *column, enum key key)
{
    return key == PRIMARY_KEY ? column->primary_key_place : column->identity_index_place;
}

static void select_columns(struct pg_shape *shape, const struct pg_settings *settings,
                           const struct pg_columns *all)
{
    struct pg_column *kept = arena_alloc(&shape->arena, all->count, sizeof *kept);
    struct weir_column *columns = arena_alloc(&shape->arena, all->count, sizeof *columns);
    const struct weir_table_name *name = &shape->table.name;
    size_t count = 0;

    for (size_t i = 0; i < all->count; i++) {
        const struct pg_column *column = &all->items[i];

        if (!pg_settings_select_column(settings, name, column->name)) {
            continue;
        }
        bool is_masked =
            debezium_masks_column(&settings->selection, name->schema, name->name, column->name);

        kept[count] = *column;
        kept[count].is_absent = column->is_generated || is_masked;
        columns[count++] = (struct weir_column){
            .name = column->name,
            .type = column->type,
            .not_null = column->not_null && !column->is_generated && !is_masked,
            .unavailable = column->is_generated
                               ? "PostgreSQL does not send changes to generated columns."
                           : is_masked ? DEBEZIUM_MASKED_REASON
                                       : NULL,
        };
    }
    shape->columns = kept;
    shape->table.columns = columns;
    shape->table.column_count = count;
}

/* Returns the number of the key's columns, or 0 unless every one of them is captured. */
static size_t find_key(struct pg_shape *shape, const struct pg_columns *all, enum key key,
                       const size_t **out)
{
    size_t *positions = arena_alloc(&shape->arena, all->count, sizeof *positions);
    size_t wanted = 0;
    size_t found = 0;

    for (size_t i = 0; i < all->count; i++) {
        wanted += place_in(&all->items[i], key) > 0;
    }
    for (size_t i = 0; i < shape->table.column_count; i++) {
        size_t place = place_in(&shape->columns[i], key);

        if (place > 0 && place <= wanted && !shape->columns[i].is_absent) {
            positions[place - 1] = i;
            found++;
        }
    }
    *out = positions;
    return found == wanted ? found : 0;
}

/* Whether the old rows that every leaf sends have these columns. */
static bool leaves_send(const struct pg_facts *facts, const char *key_columns)
{
    for (size_t i = 0; i < facts->member_count; i++) {
        const struct pg_member *member = &facts->members[i];

        if (pg_member_is_leaf(member) && member->replica_identity != 'f' &&
            strcmp(member->identity_key, key_columns) != 0) {
            return false;
        }
    }
    return *key_columns;
}

/* Only a key of the table itself will do: a partition's is not unique across the others. */
static void choose_keys(struct pg_shape *shape, const struct pg_columns *all)
{
    const struct pg_member *root = &shape->facts->members[0];
    struct weir_table *table = &shape->table;

    table->primary_key_count = find_key(shape, all, PRIMARY_KEY, &table->primary_key);
    if (leaves_send(shape->facts, root->primary_key)) {
        table->identity = table->primary_key;
        table->identity_count = table->primary_key_count;
    }
    if (!table->identity_count && root->replica_identity == 'i' &&
        leaves_send(shape->facts, root->identity_key)) {
        table->identity_count = find_key(shape, all, IDENTITY_INDEX, &table->identity);
    }
}

static void take_fingerprint(struct pg_shape *shape)
{
    struct buffer text = {0};

    pg_facts_fingerprint(shape->facts, &text);
    for (size_t i = 0; i < shape->table.column_count; i++) {
        buffer_append_sized(&text, slice_of(shape->columns[i].name));
        buffer_append_byte(&text, shape->columns[i].is_absent);
    }
    XXH128_hash_t hash = XXH3_128bits(text.data, text.length);

    snprintf(shape->fingerprint, sizeof shape->fingerprint, "%016" PRIx64 "%016" PRIx64,
             hash.high64, hash.low64);
    buffer_free(&text);
}

static bool read_parts(struct pg_link *link, struct pg_shape *shape, struct error *err)
{
    struct pg_columns all;

    shape->facts = pg_facts_read(link, &shape->table.name, 1, &shape->arena, err);
    if (!shape->facts || !pg_shape_exists(shape)) {
        return shape->facts != NULL;
    }
    if (!pg_columns_read(link, shape->facts->members[0].oid, &shape->arena, &all, err)) {
        return false;
    }
    shape->table.name.database = all.database;
    shape->table.collation = all.default_collation;
    select_columns(shape, link->settings, &all);
    choose_keys(shape, &all);
    take_fingerprint(shape);
    return true;
}

struct pg_shape *pg_shape_read(struct pg_link *link, const struct weir_table_name *name,
                               struct error *err)
{
    struct pg_shape *shape = memory_alloc(1, sizeof *shape);
    bool joins = PQtransactionStatus(link->connection) == PQTRANS_INTRANS;
    struct error problem;

    shape->table.name.schema = arena_string(&shape->arena, name->schema);
    shape->table.name.name = arena_string(&shape->arena, name->name);
    if (!(joins || pg_link_run(link, "BEGIN ISOLATION LEVEL REPEATABLE READ", NULL, err)) ||
        !read_parts(link, shape, err) || !(joins || pg_link_run(link, "COMMIT", NULL, err))) {
        pg_shape_free(shape);
        return NULL;
    }
    if (!pg_safety_check(shape, link->settings, &problem)) {
        shape->problem =
            memcpy(arena_alloc(&shape->arena, 1, sizeof problem), &problem, sizeof problem);
    }
    return shape;
}

void pg_shape_free(struct pg_shape *shape)
{
    if (shape) {
        arena_free(&shape->arena);
        free(shape);
    }
}

bool pg_shape_exists(const struct pg_shape *shape)
{
    return shape->facts->member_count > 0;
}

bool pg_shape_streams_as_itself(const struct pg_shape *shape)
{
    return shape->facts->members[0].kind != 'p' || shape->facts->publication.via_root;
}
