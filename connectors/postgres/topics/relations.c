#include "postgres/topics/relations.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "postgres/topics/describe.h"
#include "postgres/topics/types.h"

enum {
    /* A label that has been renamed since is never found, so it is not sought for every row. */
    LABEL_SEARCH_INTERVAL_MS = 1000
};

struct relation {
    struct map_item item;
    uint32_t oid;
    struct arena arena;
    struct pgoutput_message description;
    bool is_resolved;
    struct debezium_table *table; /* NULL if it is not captured. */
    int64_t next_search_ms;
};

static struct slice key_of(const uint32_t *oid)
{
    return (struct slice){(const char *)oid, sizeof *oid};
}

static struct relation *find(const struct pg_relations *relations, uint32_t oid)
{
    return map_find(&relations->items, key_of(&oid), map_hash(key_of(&oid)));
}

static void unresolve(struct relation *relation)
{
    debezium_table_free(relation->table);
    relation->table = NULL;
    relation->is_resolved = false;
}

void pg_relations_free(struct pg_relations *relations)
{
    for (size_t i = 0; i < relations->items.capacity; i++) {
        struct relation *relation = (struct relation *)relations->items.slots[i].item;

        if (relation) {
            unresolve(relation);
            arena_free(&relation->arena);
            free(relation);
        }
    }
    map_free(&relations->items);
}

void pg_relations_store(struct pg_relations *relations, uint32_t oid, struct slice bytes)
{
    struct relation *relation = find(relations, oid);

    if (!relation) {
        relation = memory_alloc(1, sizeof *relation);
        relation->oid = oid;
        relation->item.key = key_of(&relation->oid);
        map_insert(&relations->items, &relation->item, map_hash(relation->item.key));
    }
    unresolve(relation);
    arena_reset(&relation->arena);
    /* These bytes have been decoded before. */
    relation->is_resolved = !pgoutput_decode(arena_copy(&relation->arena, bytes), &relation->arena,
                                             &relation->description);
}

/* A partition that is not selected itself goes to its root's topic, if that has one. */
static bool find_root(struct pg_run *run, uint32_t oid, const struct pg_entry **root,
                      struct error *err)
{
    if (!pg_census_find(&run->census, oid) &&
        !pg_census_take(&run->census, &run->settings, &run->control, err)) {
        return false;
    }
    const struct pg_entry *entry = pg_census_find(&run->census, oid);

    *root = entry && entry->root != oid ? pg_census_find(&run->census, entry->root) : NULL;
    *root = *root && (*root)->is_captured ? *root : NULL;
    return true;
}

static void warn_of_unlogged_key(struct pg_run *run, const struct debezium_table *table,
                                 const struct pgoutput_message *description)
{
    for (size_t i = 0; i < table->key.count; i++) {
        size_t column = table->key.items[i];
        struct error warning;

        if (!description->columns[column].is_identity) {
            error_set(&warning, ERROR_CONFIG, "deletes from table \"%s\" will have a wrong key",
                      table->id);
            error_cause(&warning, "Its replica identity lacks the key's column \"%s\".",
                        table->columns[column].name);
            error_hint(&warning, "Give the table REPLICA IDENTITY FULL.");
            pg_run_warn(run, &warning);
        }
    }
}

static bool resolve(struct pg_run *run, struct relation *relation, uint32_t xid, struct error *err)
{
    struct pgoutput_message description = relation->description;
    const char *schema = description.schema.data;
    const char *name = description.name.data;
    bool is_selected = debezium_selects_table(&run->settings.selection, schema, name) ||
                       debezium_is_signal_table(&run->config->debezium, schema, name);
    const struct pg_entry *root = NULL;

    if (!pg_run_await_visible(run, xid, err) ||
        (!is_selected && !find_root(run, relation->oid, &root, err))) {
        return false;
    }
    if (root) {
        description.schema = slice_of(root->schema);
        description.name = slice_of(root->name);
    }
    if (is_selected || root) {
        relation->table =
            pg_describe_relation(&run->emitter.style, &run->control, &description, err);
    }
    if (relation->table) {
        warn_of_unlogged_key(run, relation->table, &description);
    }
    relation->is_resolved = relation->table || !(is_selected || root);
    return relation->is_resolved;
}

/* A new label changes nothing that the stream describes. */
static bool has_new_label(struct relation *relation, const struct weir_value *row)
{
    const struct debezium_table *table = relation->table;

    for (size_t i = 0; i < table->column_count; i++) {
        if (row[i].kind == WEIR_VALUE_TEXT &&
            pg_type_lacks_label(&table->columns[i].type,
                                (struct slice){row[i].data, row[i].length})) {
            return clock_steady_ms() >= relation->next_search_ms;
        }
    }
    return false;
}

/* The catalog may call a column NOT NULL that was not when the row was written. */
static void admit_nulls(struct debezium_table *table, const struct weir_value *row)
{
    for (size_t i = 0; i < table->column_count; i++) {
        if (row[i].kind == WEIR_VALUE_NULL && !table->columns[i].is_optional) {
            table->columns[i].is_optional = true;
            table->serial = ++table->style->table_count;
        }
    }
}

static bool has_layout(const struct pgoutput_tuple *tuple, const struct relation *relation)
{
    return !tuple->values || tuple->count == relation->description.column_count;
}

bool pg_relations_find(struct pg_relations *relations, uint32_t oid, uint32_t xid,
                       const struct pgoutput_message *change, struct debezium_table **table,
                       struct error *err)
{
    struct relation *relation = find(relations, oid);
    const struct weir_value *row = change->new_row.values;

    if (!relation || !has_layout(&change->old_row, relation) ||
        !has_layout(&change->new_row, relation)) {
        error_set(err, ERROR_DATA, "a change to relation %" PRIu32 " does not fit its description",
                  oid);
        return false;
    }
    bool seeks_label = row && relation->table && has_new_label(relation, row);

    if (seeks_label) {
        unresolve(relation);
    }
    if (!relation->is_resolved && !resolve(relations->run, relation, xid, err)) {
        return false;
    }
    if (seeks_label && relation->table && has_new_label(relation, row)) {
        relation->next_search_ms = clock_steady_ms() + LABEL_SEARCH_INTERVAL_MS;
    }
    if (row && relation->table) {
        admit_nulls(relation->table, row);
    }
    *table = relation->table;
    return true;
}
