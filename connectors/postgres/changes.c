#include "postgres/changes.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"

enum {
    VISIBILITY_TIMEOUT_MS = 1000,
    VISIBILITY_POLL_MS = 1,
};

static const size_t no_source = SIZE_MAX;

/* How one relation's rows map to one table's. */
struct binding {
    struct pg_table *table;
    bool fits;
    size_t *sources; /* For each of the table's columns. */
    bool *names_row; /* For each column: whether old rows must have it. */
    struct weir_value *old_row;
    struct weir_value *new_row;
};

struct pg_relation {
    uint32_t oid;
    struct arena arena;
    char replica_identity;
    struct pgoutput_column *columns;
    size_t column_count;

    /* A partition may be captured by itself and as part of the whole. */
    struct arena binding_arena;
    struct binding *bindings;
    size_t binding_count;
    bool is_bound;
    uint64_t generation;
};

static void clear_relation(struct pg_relation *relation)
{
    arena_free(&relation->arena);
    arena_free(&relation->binding_arena);
    *relation = (struct pg_relation){.oid = relation->oid};
}

void pg_changes_reset(struct pg_changes *changes)
{
    for (size_t i = 0; i < changes->relation_count; i++) {
        clear_relation(&changes->relations[i]);
    }
    free(changes->relations);
    *changes = (struct pg_changes){.tables = changes->tables};
}

void pg_changes_begin(struct pg_changes *changes, const struct pgoutput_message *begin)
{
    changes->order = begin->lsn;
    changes->xid = begin->xid;
    changes->reported = false;
    changes->announced = 0;
}

/* Relations */

static int compare_relations(const void *left, const void *right)
{
    uint32_t left_oid = ((const struct pg_relation *)left)->oid;
    uint32_t right_oid = ((const struct pg_relation *)right)->oid;

    return (left_oid > right_oid) - (left_oid < right_oid);
}

static struct pg_relation *find_relation(const struct pg_changes *changes, uint32_t oid)
{
    struct pg_relation wanted;

    wanted.oid = oid;
    return changes->relation_count ? bsearch(&wanted, changes->relations, changes->relation_count,
                                             sizeof wanted, compare_relations)
                                   : NULL;
}

static struct pg_relation *add_relation(struct pg_changes *changes, uint32_t oid)
{
    size_t place = changes->relation_count++;

    changes->relations =
        memory_resize(changes->relations, changes->relation_count, sizeof *changes->relations);
    for (; place > 0 && changes->relations[place - 1].oid > oid; place--) {
        changes->relations[place] = changes->relations[place - 1];
    }
    changes->relations[place] = (struct pg_relation){.oid = oid};
    return &changes->relations[place];
}

static struct pg_relation *store_relation(struct pg_changes *changes,
                                          const struct pgoutput_message *message)
{
    struct pg_relation *relation = find_relation(changes, message->relation);

    relation = relation ? relation : add_relation(changes, message->relation);
    clear_relation(relation);
    relation->replica_identity = message->replica_identity;
    relation->column_count = message->column_count;
    relation->columns =
        arena_alloc(&relation->arena, message->column_count, sizeof *relation->columns);
    for (size_t i = 0; i < message->column_count; i++) {
        relation->columns[i] = message->columns[i];
        relation->columns[i].name = arena_copy(&relation->arena, message->columns[i].name);
    }
    return relation;
}

/* Partitions may order their columns differently, so columns are matched by name. */
static size_t find_source(const struct pg_relation *relation, const struct pg_column *column)
{
    for (size_t i = 0; i < relation->column_count; i++) {
        const struct pgoutput_column *sent = &relation->columns[i];

        if (slice_equal(sent->name, slice_of(column->name))) {
            return sent->type == column->type_oid && sent->modifier == column->modifier ? i
                                                                                        : no_source;
        }
    }
    return no_source;
}

/* Whether the relation's old rows have all that the table names a row by. */
static bool sends_identity(const struct pg_relation *relation, const struct pg_shape *shape)
{
    if (relation->replica_identity == 'f') {
        return true;
    }
    for (size_t i = 0; i < shape->table.identity_count; i++) {
        size_t source = find_source(relation, &shape->columns[shape->table.identity[i]]);

        if (source == no_source || !relation->columns[source].is_identity) {
            return false;
        }
    }
    return shape->table.identity_count > 0;
}

static bool has_leaf(const struct pg_shape *shape, uint32_t oid)
{
    for (size_t i = 0; i < shape->facts->member_count; i++) {
        if (shape->facts->members[i].oid == oid) {
            return pg_member_is_leaf(&shape->facts->members[i]);
        }
    }
    return false;
}

static bool is_partitioned(const struct pg_shape *shape)
{
    return shape->facts->members[0].kind == 'p';
}

static struct binding bind_table(const struct pg_relation *relation, struct pg_table *table,
                                 struct arena *arena)
{
    const struct pg_shape *shape = table->shape;
    size_t count = shape->table.column_count;
    struct binding binding = {
        .table = table,
        /* Sent as the whole table's, an old row still has what its partition's identity gives. */
        .fits = !has_leaf(shape, relation->oid) || sends_identity(relation, shape),
        .sources = arena_alloc(arena, count, sizeof *binding.sources),
        .names_row = arena_alloc(arena, count, sizeof *binding.names_row),
        .old_row = arena_alloc(arena, count, sizeof *binding.old_row),
        .new_row = arena_alloc(arena, count, sizeof *binding.new_row),
    };

    for (size_t i = 0; i < count; i++) {
        const struct pg_column *column = &shape->columns[i];

        binding.sources[i] = column->is_absent ? no_source : find_source(relation, column);
        binding.fits &= column->is_absent || binding.sources[i] != no_source;
        binding.names_row[i] = shape->table.identity_count == 0;
    }
    for (size_t i = 0; i < shape->table.identity_count; i++) {
        binding.names_row[shape->table.identity[i]] = true;
    }
    return binding;
}

static bool carries_rows_of(uint32_t oid, const struct pg_shape *shape)
{
    if (!shape || shape->problem) {
        return false;
    }
    return pg_shape_streams_as_itself(shape) ? shape->facts->members[0].oid == oid
                                             : has_leaf(shape, oid);
}

static void bind_relation(const struct pg_tables *tables, struct pg_relation *relation)
{
    struct arena *arena = &relation->binding_arena;

    if (relation->is_bound && relation->generation == tables->generation) {
        return;
    }
    arena_reset(arena);
    relation->bindings = NULL;
    relation->binding_count = 0;
    for (size_t i = 0; i < tables->count; i++) {
        if (carries_rows_of(relation->oid, tables->items[i]->shape)) {
            relation->bindings = arena_extend(arena, relation->bindings, relation->binding_count,
                                              sizeof *relation->bindings);
            relation->bindings[relation->binding_count++] =
                bind_table(relation, tables->items[i], arena);
        }
    }
    relation->is_bound = true;
    relation->generation = tables->generation;
}

static void miss_all(struct pg_changes *changes, struct pg_relation *relation)
{
    bind_relation(changes->tables, relation);
    for (size_t i = 0; i < relation->binding_count; i++) {
        pg_tables_miss(changes->tables, relation->bindings[i].table, changes->order);
    }
}

/*
 * A relation is described again after anything that may have changed it, and some changes
 * show only in the catalog. A commit can be decoded before other sessions see it.
 */
static bool check_catalog(struct pg_changes *changes, struct pg_relation *relation,
                          struct error *err)
{
    struct pg_tables *tables = changes->tables;
    int64_t deadline_ms = clock_steady_ms() + VISIBILITY_TIMEOUT_MS;

    for (int pause_ms = 0; !pg_snapshot_shows(buffer_text(&tables->checked_snapshot), changes->xid);
         pause_ms += VISIBILITY_POLL_MS) {
        if (clock_steady_ms() >= deadline_ms) {
            miss_all(changes, relation);
            return true;
        }
        if (!pg_link_pause(tables->link, pause_ms, err) || !pg_tables_check(tables, err)) {
            return false;
        }
    }
    return true;
}

/*
 * When changes are sent as the whole table's, the partition that they are from is described
 * right after it. That may be the only trace of one that was attached and detached again.
 */
static void check_partition(struct pg_changes *changes, const struct pg_relation *partition)
{
    struct pg_relation *whole = find_relation(changes, changes->announced);

    if (!whole || whole == partition) {
        return;
    }
    bind_relation(changes->tables, whole);
    for (size_t i = 0; i < whole->binding_count; i++) {
        struct pg_table *table = whole->bindings[i].table;

        if (!has_leaf(table->shape, whole->oid) &&
            !(has_leaf(table->shape, partition->oid) && sends_identity(partition, table->shape))) {
            pg_tables_miss(changes->tables, table, changes->order);
        }
    }
}

static bool take_relation(struct pg_changes *changes, const struct pgoutput_message *message,
                          struct error *err)
{
    struct pg_relation *relation = store_relation(changes, message);

    if (!check_catalog(changes, relation, err)) {
        return false;
    }
    check_partition(changes, relation);
    changes->announced = relation->oid;
    return true;
}

/* Rows */

static void report(struct pg_changes *changes, struct pg_table *table,
                   const struct weir_change *change)
{
    struct weir_host *host = changes->tables->context->host;
    struct weir_error cause;

    if (!changes->reported) {
        host->begin(host, changes->order);
        changes->reported = true;
    }
    /* Usually a new enum label. If it is worse, the load fails and says why. */
    if (!host->change(host, change, &cause)) {
        pg_tables_miss(changes->tables, table, changes->order);
    }
}

static const struct weir_value *arrange(const struct binding *binding,
                                        const struct pgoutput_tuple *tuple, struct weir_value *row)
{
    if (!tuple->values) {
        return NULL;
    }
    for (size_t i = 0; i < binding->table->shape->table.column_count; i++) {
        if (binding->sources[i] != no_source) {
            row[i] = tuple->values[binding->sources[i]];
        }
    }
    return row;
}

/*
 * A large value that an update left alone is not sent again. Weir has it, unless the value
 * is needed to find the row. Returns false if something that is needed is missing.
 */
static bool complete_rows(const struct binding *binding, const struct weir_change *change)
{
    const struct weir_table *table = &binding->table->shape->table;

    for (size_t i = 0; i < table->column_count; i++) {
        bool is_unchanged = change->new_row && change->new_row[i].kind == WEIR_VALUE_UNCHANGED;

        if (binding->names_row[i] && change->old_row &&
            change->old_row[i].kind == WEIR_VALUE_UNCHANGED) {
            return false;
        }
        if (is_unchanged && binding->names_row[i] && change->old_row) {
            binding->new_row[i] = change->old_row[i];
        } else if (is_unchanged && (binding->names_row[i] || change->operation == WEIR_INSERT)) {
            return false;
        }
    }
    return change->operation != WEIR_UPDATE || change->old_row || table->identity_count;
}

static void take_row(struct pg_changes *changes, const struct binding *binding,
                     const struct pgoutput_message *message)
{
    struct weir_change change = {
        .operation = message->kind == PGOUTPUT_INSERT   ? WEIR_INSERT
                     : message->kind == PGOUTPUT_UPDATE ? WEIR_UPDATE
                                                        : WEIR_DELETE,
        .table = binding->table->id,
        .old_row = arrange(binding, &message->old_row, binding->old_row),
        .new_row = arrange(binding, &message->new_row, binding->new_row),
    };

    if (binding->fits && complete_rows(binding, &change)) {
        report(changes, binding->table, &change);
    } else {
        pg_tables_miss(changes->tables, binding->table, changes->order);
    }
}

/* Weir does not know which partition a row is in, so truncating one is a miss. */
static void take_truncate(struct pg_changes *changes, struct pg_table *table)
{
    if (is_partitioned(table->shape)) {
        pg_tables_miss(changes->tables, table, changes->order);
    } else {
        report(changes, table,
               &(struct weir_change){.operation = WEIR_TRUNCATE, .table = table->id});
    }
}

static bool has_layout(const struct pgoutput_tuple *tuple, const struct pg_relation *relation)
{
    return !tuple->values || tuple->count == relation->column_count;
}

static bool take_change(struct pg_changes *changes, uint32_t oid,
                        const struct pgoutput_message *message, struct error *err)
{
    struct pg_relation *relation = find_relation(changes, oid);

    if (!relation || !has_layout(&message->old_row, relation) ||
        !has_layout(&message->new_row, relation)) {
        error_set(err, ERROR_DATA, "a change to relation %" PRIu32 " does not fit its description",
                  oid);
        return false;
    }
    bind_relation(changes->tables, relation);
    for (size_t i = 0; i < relation->binding_count; i++) {
        const struct binding *binding = &relation->bindings[i];

        if (!pg_table_takes_changes(binding->table, changes->order)) {
            continue;
        }
        if (message->kind == PGOUTPUT_TRUNCATE) {
            take_truncate(changes, binding->table);
        } else {
            take_row(changes, binding, message);
        }
    }
    return true;
}

bool pg_changes_take(struct pg_changes *changes, const struct pgoutput_message *message,
                     struct error *err)
{
    if (message->kind == PGOUTPUT_RELATION) {
        return take_relation(changes, message, err);
    }
    changes->announced = 0;
    if (message->kind != PGOUTPUT_TRUNCATE) {
        return take_change(changes, message->relation, message, err);
    }
    for (size_t i = 0; i < message->truncated_count; i++) {
        if (!take_change(changes, message->truncated[i], message, err)) {
            return false;
        }
    }
    return true;
}
