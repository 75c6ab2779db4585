#include "mysql/views/changes.h"

#include <stdlib.h>
#include <strings.h>

#include "mysql/views/types.h"

static bool is_named(const struct my_changes *changes, struct my_name name, struct my_name wanted)
{
    return my_name_equal(name, wanted, changes->tables->server->folds_case);
}

static void touch(struct my_changes *changes, const struct my_table *table, uint64_t order)
{
    struct weir_host *host = changes->tables->context->host;

    if (!changes->has_begun) {
        host->begin(host, order);
        changes->has_begun = true;
    }
    for (size_t i = 0; i < changes->touched_count; i++) {
        if (changes->touched[i] == table->id) {
            return;
        }
    }
    if (changes->touched_count == changes->touched_capacity) {
        changes->touched =
            memory_resize(changes->touched, ++changes->touched_capacity, sizeof table->id);
    }
    changes->touched[changes->touched_count++] = table->id;
}

/* Rows */

static struct weir_value *convert_image(struct my_changes *changes, const struct my_shape *shape,
                                        const struct my_table_map *map,
                                        const struct weir_value *cells, const bool *wanted)
{
    struct my_values *values = &changes->values;
    struct weir_value *row = arena_alloc(&values->arena, shape->table.column_count, sizeof *row);
    struct error ignored; /* The load that follows will meet the same, and report it. */

    for (size_t i = 0; i < shape->table.column_count; i++) {
        const struct my_field *field = &shape->fields[i];

        if (field->column && (!wanted || wanted[i]) &&
            (!my_value_of_cell(values, field, map, cells, &row[i]) ||
             !my_view_value(values, field->column, &row[i], &ignored))) {
            return NULL;
        }
    }
    return row;
}

/* A session may log only the key of an old row, and only the columns that it set of a new. */
static bool complete(const struct my_shape *shape, const struct weir_value *old_row,
                     struct weir_value *new_row)
{
    for (size_t i = 0; i < shape->table.column_count; i++) {
        bool lacks_new = new_row && new_row[i].kind == WEIR_VALUE_UNCHANGED;

        if (old_row ? old_row[i].kind == WEIR_VALUE_UNCHANGED : lacks_new) {
            return false;
        }
        if (lacks_new && shape->is_identity[i]) {
            new_row[i] = old_row[i];
        }
    }
    return true;
}

static bool report_row(struct my_changes *changes, const struct my_table *table,
                       const struct my_rows *rows)
{
    struct weir_host *host = changes->tables->context->host;
    const struct my_shape *shape = table->shape;
    const struct my_table_map *map = rows->map;
    bool has_old = rows->operation != WEIR_INSERT && my_row_is_current(shape->layout, map->before);
    bool has_new = rows->operation != WEIR_DELETE && my_row_is_current(shape->layout, map->after);
    struct weir_error ignored;

    arena_reset(&changes->values.arena);

    struct weir_value *new_row =
        has_new ? convert_image(changes, shape, map, map->after, NULL) : NULL;
    struct weir_change change = {
        .operation = !has_old  ? WEIR_INSERT
                     : has_new ? WEIR_UPDATE
                               : WEIR_DELETE,
        .table = table->id,
        .old_row =
            has_old ? convert_image(changes, shape, map, map->before, shape->is_identity) : NULL,
        .new_row = new_row,
    };

    if (has_old != (change.old_row != NULL) || has_new != (new_row != NULL)) {
        return false;
    }
    return (!has_old && !has_new) ||
           (complete(shape, change.old_row, new_row) && host->change(host, &change, &ignored));
}

static void report_rows(struct my_changes *changes, struct my_table *table, struct my_rows rows,
                        uint64_t order)
{
    bool is_whole = !rows.has_json_differences;

    touch(changes, table, order);
    while (is_whole && my_rows_next(&rows)) {
        is_whole = report_row(changes, table, &rows);
    }
    if (!is_whole || rows.rest.failed) {
        my_tables_miss(changes->tables, table, order,
                       "the log does not give one of its rows whole");
    }
}

/* The map keeps its table only while the table's shape fits it. */
static struct my_table *bind(struct my_changes *changes, struct my_table_map *map, uint64_t order)
{
    struct my_tables *tables = changes->tables;

    if (map->binding_generation == tables->generation) {
        return map->binding;
    }
    map->binding = NULL;
    map->binding_generation = tables->generation;
    for (size_t i = 0; i < tables->count; i++) {
        struct my_table *table = tables->items[i];
        struct buffer why = {0};

        if (!table->shape || table->shape->problem || !is_named(changes, table->name, map->name)) {
            continue;
        }
        if (my_table_map_fits(map, table->shape->layout, &why)) {
            map->binding = table;
        } else {
            map->binding_generation = 0;
            if (table->phase == MY_LIVE && order >= table->load_order) {
                my_tables_doubt(tables, table);
            }
            my_tables_miss(tables, table, order, buffer_text(&why));
        }
        buffer_free(&why);
    }
    return map->binding;
}

static bool sets_off(const struct my_cascade *cascade, struct my_rows rows)
{
    const struct my_table_map *map = rows.map;

    if (rows.operation == WEIR_DELETE || cascade->follows_every_update) {
        return rows.operation == WEIR_UPDATE || cascade->follows_deletes;
    }
    while (cascade->column_count && !rows.has_json_differences && my_rows_next(&rows)) {
        for (size_t i = 0; i < cascade->column_count; i++) {
            size_t column = cascade->columns[i] < map->column_count ? cascade->columns[i] : 0;
            const struct weir_value *before = &map->before[column];
            const struct weir_value *after = &map->after[column];

            if (after->kind != WEIR_VALUE_UNCHANGED &&
                (before->kind != after->kind ||
                 !slice_equal(my_value_slice(before), my_value_slice(after)))) {
                return true;
            }
        }
    }
    return cascade->column_count && (rows.rest.failed || rows.has_json_differences);
}

static void follow_cascades(struct my_changes *changes, const struct my_rows *rows, uint64_t order)
{
    for (size_t i = 0; i < changes->tables->count; i++) {
        struct my_table *table = changes->tables->items[i];

        for (size_t j = 0; my_table_takes_changes(table, order) && j < table->shape->cascade_count;
             j++) {
            const struct my_cascade *cascade = &table->shape->cascades[j];

            if (is_named(changes, cascade->parent, rows->map->name) && sets_off(cascade, *rows)) {
                my_tables_miss(changes->tables, table, order,
                               "a foreign key may have changed its rows, which is not logged");
            }
        }
    }
}

static void take_rows(struct my_changes *changes, const struct my_rows *rows, uint64_t order)
{
    struct my_table *table = bind(changes, rows->map, order);

    if (table && my_table_takes_changes(table, order)) {
        report_rows(changes, table, *rows, order);
    }
    if (rows->operation != WEIR_INSERT) {
        follow_cascades(changes, rows, order);
    }
}

/* Statements */

static bool is_about(const struct my_changes *changes, const struct my_statement *statement,
                     struct my_name name)
{
    for (size_t i = 0; i < statement->table_count; i++) {
        struct my_name named = statement->tables[i];

        named.table = statement->kind == MY_STATEMENT_DROP_DATABASE ? name.table : named.table;
        if (is_named(changes, name, named)) {
            return true;
        }
    }
    return false;
}

/* Through a trigger, a view or a function, it may write to any table of its databases. */
static bool may_write_to(const struct my_statement *statement, struct my_name name)
{
    return strcasecmp(statement->database, name.database) == 0 ||
           my_statement_mentions(statement, name.database);
}

static void apply_statement(struct my_changes *changes, struct my_table *table,
                            const struct my_statement *statement, uint64_t order)
{
    struct my_tables *tables = changes->tables;
    struct weir_host *host = tables->context->host;
    bool is_subject = is_about(changes, statement, table->name);
    bool may_write = statement->kind == MY_STATEMENT_WRITE && may_write_to(statement, table->name);
    struct weir_error ignored;

    for (size_t i = 0; table->shape && i < table->shape->cascade_count; i++) {
        struct my_name parent = table->shape->cascades[i].parent;

        may_write |= statement->kind == MY_STATEMENT_WRITE && may_write_to(statement, parent);
        if (is_about(changes, statement, parent)) {
            my_tables_doubt(tables, table);
        }
    }
    if (may_write) {
        my_tables_miss(
            tables, table, order,
            "a session logged a statement in place of rows; set its binlog_format to ROW");
    } else if (is_subject && statement->kind == MY_STATEMENT_TRUNCATE) {
        if (my_table_takes_changes(table, order)) {
            touch(changes, table, order);
            host->change(host, &(struct weir_change){WEIR_TRUNCATE, table->id, NULL, NULL},
                         &ignored);
        }
    } else if (is_subject) {
        my_tables_doubt(tables, table);
        if (!statement->keeps_rows &&
            !(statement->kind == MY_STATEMENT_CREATE_TABLE && statement->is_conditional)) {
            my_tables_miss(tables, table, order, "a statement changed or replaced it");
        }
    }
}

void my_changes_undo(struct my_changes *changes, uint64_t order)
{
    for (size_t i = 0; i < changes->tables->count; i++) {
        for (size_t j = 0; j < changes->touched_count; j++) {
            if (changes->touched[j] == changes->tables->items[i]->id) {
                my_tables_miss(changes->tables, changes->tables->items[i], order,
                               "the log has changes to it that were rolled back");
            }
        }
    }
}

void my_changes_take(struct my_changes *changes, struct my_reader *reader, enum my_item item)
{
    struct my_tables *tables = changes->tables;
    uint64_t order = my_position_rank(&reader->point.position);

    if (item == MY_ITEM_ROWS) {
        take_rows(changes, &reader->rows, order);
    } else if (item == MY_ITEM_STATEMENT && reader->statement.kind == MY_STATEMENT_ROLLBACK_TO) {
        my_changes_undo(changes, order);
    } else {
        for (size_t i = 0; i < tables->count; i++) {
            if (item == MY_ITEM_LOST) {
                my_tables_miss(tables, tables->items[i], order, reader->loss);
            } else {
                apply_statement(changes, tables->items[i], &reader->statement, order);
            }
        }
    }
}

void my_changes_reset(struct my_changes *changes)
{
    changes->has_begun = false;
    changes->touched_count = 0;
}

void my_changes_free(struct my_changes *changes)
{
    my_values_free(&changes->values);
    free(changes->touched);
}
