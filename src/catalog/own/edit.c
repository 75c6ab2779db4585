#include "catalog/own/edit.h"

#include "base/map.h"
#include "catalog/clock_table.h"
#include "catalog/own/search.h"
#include "data/key.h"
#include "data/row.h"
#include "sql/edit_syntax.h"

/* A row whose key an UPDATE has changed. It is inserted once all have left their old keys. */
struct moved_row {
    struct moved_row *next;
    struct slice row;
};

struct editor {
    struct own_tables *tables;
    struct own_table next; /* As the statement leaves it. */
    const struct table_schema *schema;
    const struct sql_edit *edit;
    struct arena arena;
    struct arena scratch; /* For one row. */
    struct error *err;

    struct formula_scope scope;
    struct formula condition;
    struct formula *formulas; /* For each column, or with no `result` to leave it as it is. */
    struct value *row;        /* The stored row, and then the one that ON CONFLICT excluded. */
    struct buffer key;
    struct buffer stored;
    struct buffer bytes;

    struct map filled; /* The keys that it has given a row, and taken one from. */
    struct map vacated;
    struct moved_row *moved;
    uint64_t count;
};

static struct slice locate(struct editor *editor, const struct value *row)
{
    const struct column_list *key = &editor->schema->identity;

    own_table_start_key(&editor->next, &editor->key);
    for (size_t i = 0; i < key->count; i++) {
        key_encode(editor->schema->columns[key->columns[i]].type, &row[key->columns[i]],
                   &editor->key);
    }
    return buffer_slice(&editor->key);
}

static void remember(struct editor *editor, struct map *keys, struct slice key)
{
    struct map_item *item = arena_alloc(&editor->arena, 1, sizeof *item);

    item->key = arena_copy(&editor->arena, key);
    map_insert(keys, item, map_hash(key));
}

static bool recalls(const struct map *keys, struct slice key)
{
    return map_find(keys, key, map_hash(key)) != NULL;
}

static bool check_row(struct editor *editor, const struct value *row)
{
    for (size_t i = 0; i < editor->schema->column_count; i++) {
        if (editor->schema->columns[i].not_null && value_is_null(&row[i])) {
            error_set(editor->err, ERROR_DATA,
                      "null value in column \"%s\" of table \"%s\" violates not-null constraint",
                      editor->schema->columns[i].name, editor->schema->name);
            return false;
        }
    }
    return true;
}

static bool write_row(struct editor *editor, enum feed_entry_kind kind, const struct value *row)
{
    struct feeder *feeder = &editor->tables->feeder;
    struct slice key = locate(editor, row);
    struct feed_entry entry = {.kind = kind, .table = editor->next.entry->id};

    editor->bytes.length = 0;
    if (kind == FEED_DELETE) {
        store_batch_delete(feeder->state, STORE_TABLES, key);
    } else {
        own_layout_encode(&editor->next.layout, row, &editor->bytes);
        store_batch_put(feeder->state, STORE_TABLES, key, buffer_slice(&editor->bytes));
    }
    editor->bytes.length = 0;
    row_encode(row, editor->schema->column_count, &editor->bytes);
    *(kind == FEED_DELETE ? &entry.old_row : &entry.data) = buffer_slice(&editor->bytes);
    feed_writer_change(feeder->writer, &entry);
    editor->next.row_count += (uint64_t)((kind == FEED_INSERT) - (kind == FEED_DELETE));
    if (store_batch_size(feeder->state) + editor->arena.size > EDIT_MOST_BYTES) {
        error_set(editor->err, ERROR_UNSUPPORTED, "a statement may write at most %d MB",
                  EDIT_MOST_BYTES / 1024 / 1024);
        error_hint(editor->err, "Change the rows in several statements.");
        return false;
    }
    return true;
}

static enum store_result find_stored(struct editor *editor, struct slice key)
{
    return recalls(&editor->vacated, key)
               ? STORE_MISSING
               : store_get(editor->tables->feeder.catalog->store, NULL, STORE_TABLES, key,
                           &editor->stored, editor->err);
}

static bool refuse_duplicate(struct editor *editor, const struct value *row)
{
    const struct column_list *key = &editor->schema->identity;

    editor->bytes.length = 0;
    for (size_t i = 0; i < key->count; i++) {
        const struct column *column = &editor->schema->columns[key->columns[i]];

        buffer_printf(&editor->bytes, "%s%s = ", i ? ", " : "", column->name);
        value_print(column->type, &row[key->columns[i]], &editor->bytes);
    }
    error_set(editor->err, ERROR_CONFLICT, "duplicate key in table \"%s\"", editor->schema->name);
    error_cause(editor->err, "More than one row would have (%s).", buffer_text(&editor->bytes));
    return false;
}

static bool add_row(struct editor *editor, const struct value *row)
{
    remember(editor, &editor->filled, locate(editor, row));
    return write_row(editor, FEED_INSERT, row);
}

/* Changing rows */

static bool bind_value(struct editor *editor, const struct formula_scope *scope,
                       const struct sql_expr *syntax, size_t column, struct formula *out)
{
    const struct column *target = &editor->schema->columns[column];

    return syntax ? formula_bind(scope, syntax, target, out, editor->err)
                  : formula_bind_default(scope, editor->next.layout.columns[column].default_text,
                                         target, out, editor->err);
}

static bool refuse_repeated(struct editor *editor, const struct sql_name *name)
{
    error_set(editor->err, ERROR_INVALID, "column \"%s\" is given more than once", name->text);
    sql_locate(editor->err, name->position);
    return false;
}

static bool bind_changes(struct editor *editor)
{
    const struct sql_edit *edit = editor->edit;
    size_t column;

    for (size_t i = 0; i < edit->assignment_count; i++) {
        const struct sql_assignment *assignment = &edit->assignments[i];

        if (!own_layout_find(&editor->next.layout, &assignment->column, &editor->arena, &column,
                             editor->err)) {
            return false;
        }
        if (editor->formulas[column].result) {
            return refuse_repeated(editor, &assignment->column);
        }
        if (!bind_value(editor, &editor->scope, assignment->value, column,
                        &editor->formulas[column])) {
            return false;
        }
    }
    return !edit->where ||
           formula_bind(&editor->scope, edit->where, NULL, &editor->condition, editor->err);
}

static bool move_row(struct editor *editor, const struct value *row)
{
    struct moved_row *moved = arena_alloc(&editor->arena, 1, sizeof *moved);

    editor->bytes.length = 0;
    row_encode(row, editor->schema->column_count, &editor->bytes);
    *moved =
        (struct moved_row){editor->moved, arena_copy(&editor->arena, buffer_slice(&editor->bytes))};
    editor->moved = moved;
    remember(editor, &editor->vacated, locate(editor, editor->row));
    return write_row(editor, FEED_DELETE, editor->row);
}

static bool update_row(struct editor *editor, struct slice key)
{
    struct value *row = arena_alloc(&editor->scratch, editor->schema->column_count, sizeof *row);

    for (size_t i = 0; i < editor->schema->column_count; i++) {
        row[i] = editor->row[i];
        if (editor->formulas[i].result && !formula_eval(&editor->formulas[i], editor->row,
                                                        &editor->scratch, &row[i], editor->err)) {
            return false;
        }
    }
    return check_row(editor, row) &&
           (slice_equal(locate(editor, row), key) ? write_row(editor, FEED_UPDATE, row)
                                                  : move_row(editor, row));
}

/* Updates or deletes a stored row, if it meets the condition. */
static bool change_row(struct editor *editor, struct slice key, struct slice stored)
{
    struct value verdict = value_integer(true);

    if (!own_table_decode(&editor->next, stored, editor->row, editor->err) ||
        (editor->condition.result &&
         !formula_eval(&editor->condition, editor->row, &editor->scratch, &verdict, editor->err))) {
        return false;
    }
    if (!value_is_true(&verdict)) {
        return true;
    }
    editor->count++;
    return editor->edit->assignment_count ? update_row(editor, key)
                                          : write_row(editor, FEED_DELETE, editor->row);
}

static bool insert_moved_rows(struct editor *editor)
{
    for (const struct moved_row *moved = editor->moved; moved; moved = moved->next) {
        if (!row_decode(moved->row, editor->row, editor->schema->column_count)) {
            return false;
        }
        struct slice key = locate(editor, editor->row);
        enum store_result result =
            recalls(&editor->filled, key) ? STORE_FOUND : find_stored(editor, key);

        if (result == STORE_FAILED ||
            !(result == STORE_FOUND ? refuse_duplicate(editor, editor->row)
                                    : add_row(editor, editor->row))) {
            return false;
        }
    }
    return true;
}

static bool change_rows(struct editor *editor)
{
    struct key_ranges ranges = search_ranges(&editor->next, &editor->scope, editor->edit->where);
    struct store_iterator *rows =
        store_iterator_create(editor->tables->feeder.catalog->store, NULL, STORE_TABLES, true);
    enum store_result result = STORE_MISSING;
    struct slice key;
    struct slice stored;

    for (size_t i = 0; result == STORE_MISSING && i < ranges.count; i++) {
        if (slice_compare(ranges.ranges[i].start, ranges.ranges[i].end) >= 0) {
            continue;
        }
        store_iterator_seek(rows, ranges.ranges[i].start, ranges.ranges[i].end);
        do {
            arena_reset(&editor->scratch);
            result = store_iterator_next(rows, &key, &stored, editor->err);
        } while (result == STORE_FOUND && change_row(editor, key, stored));
    }
    store_iterator_destroy(rows);
    return result == STORE_MISSING;
}

static bool truncate_table(struct editor *editor)
{
    struct feeder *feeder = &editor->tables->feeder;

    own_table_start_key(&editor->next, &editor->key);
    store_batch_delete_prefix(feeder->state, STORE_TABLES, buffer_slice(&editor->key));
    feed_writer_change(feeder->writer, &(struct feed_entry){.kind = FEED_TRUNCATE,
                                                            .table = editor->next.entry->id});
    editor->count = editor->next.row_count;
    editor->next.row_count = 0;
    editor->next.generation++;
    return true;
}

/* Inserting */

static bool check_conflict_target(struct editor *editor)
{
    const struct sql_names *names = &editor->edit->conflict_columns;
    const struct column_list *key = &editor->schema->identity;
    bool *is_named = arena_alloc(&editor->arena, editor->schema->column_count, sizeof *is_named);
    bool is_key = names->count == key->count;
    size_t column;

    for (size_t i = 0; i < names->count; i++) {
        if (!own_layout_find(&editor->next.layout, &names->items[i], &editor->arena, &column,
                             editor->err)) {
            return false;
        }
        is_named[column] = true;
    }
    for (size_t i = 0; i < key->count; i++) {
        is_key = is_key && is_named[key->columns[i]];
    }
    if (names->count && !is_key) {
        error_set(editor->err, ERROR_INVALID,
                  "ON CONFLICT must name the columns of the primary key");
        sql_locate(editor->err, names->items[0].position);
    }
    return is_key || !names->count;
}

/* For each column, its place in a row of VALUES counted from 1, or 0. */
static size_t *place_columns(struct editor *editor)
{
    const struct sql_edit *edit = editor->edit;
    size_t *places = arena_alloc(&editor->arena, editor->schema->column_count, sizeof *places);
    size_t width = edit->columns.count ? edit->columns.count : edit->rows[0].count;

    for (size_t i = 0; i < edit->row_count; i++) {
        if (edit->rows[i].count != width || width > editor->schema->column_count) {
            error_set(editor->err, ERROR_INVALID,
                      "row %zu of VALUES has %zu values, for %zu columns", i + 1,
                      edit->rows[i].count,
                      width > editor->schema->column_count ? editor->schema->column_count : width);
            return NULL;
        }
    }
    for (size_t i = 0; i < width; i++) {
        size_t column = i;

        if (edit->columns.count &&
            (!own_layout_find(&editor->next.layout, &edit->columns.items[i], &editor->arena,
                              &column, editor->err) ||
             (places[column] && !refuse_repeated(editor, &edit->columns.items[i])))) {
            return NULL;
        }
        places[column] = i + 1;
    }
    return places;
}

static bool insert_row(struct editor *editor, const struct value *row)
{
    enum sql_conflict_action action = editor->edit->on_conflict;
    struct slice key = arena_copy(&editor->scratch, locate(editor, row));

    if (recalls(&editor->filled, key)) {
        return action == SQL_CONFLICT_DO_NOTHING || refuse_duplicate(editor, row);
    }
    enum store_result result = find_stored(editor, key);

    if (result != STORE_FOUND) {
        editor->count++;
        return result == STORE_MISSING && add_row(editor, row);
    }
    if (action != SQL_CONFLICT_DO_UPDATE) {
        return action == SQL_CONFLICT_DO_NOTHING || refuse_duplicate(editor, row);
    }
    uint64_t count = editor->count;
    bool is_well = change_row(editor, key, buffer_slice(&editor->stored));

    if (editor->count > count && !recalls(&editor->vacated, key)) {
        remember(editor, &editor->filled, key);
    }
    return is_well;
}

static bool insert_rows(struct editor *editor)
{
    size_t count = editor->schema->column_count;
    struct formula_scope scope = {.now = editor->scope.now, .arena = &editor->scratch};
    struct formula *defaults = arena_alloc(&editor->arena, count, sizeof *defaults);
    struct value *row = editor->row + count;
    const size_t *places = place_columns(editor);
    bool is_well = places && check_conflict_target(editor);

    for (size_t column = 0; is_well && column < count; column++) {
        is_well = bind_value(editor, &editor->scope, NULL, column, &defaults[column]);
    }
    for (size_t i = 0; is_well && i < editor->edit->row_count; i++) {
        arena_reset(&editor->scratch);
        for (size_t column = 0; is_well && column < count; column++) {
            const struct sql_expr *syntax =
                places[column] ? editor->edit->rows[i].items[places[column] - 1] : NULL;
            struct formula formula = defaults[column];

            is_well = (!syntax || bind_value(editor, &scope, syntax, column, &formula)) &&
                      formula_eval(&formula, row, &editor->scratch, &row[column], editor->err);
        }
        is_well = is_well && check_row(editor, row) && insert_row(editor, row);
    }
    return is_well;
}

static bool run(struct editor *editor, enum sql_statement_kind kind)
{
    if (kind == SQL_TRUNCATE || (kind == SQL_DELETE && !editor->edit->where)) {
        return truncate_table(editor);
    }
    return bind_changes(editor) &&
           (kind == SQL_INSERT_ROWS ? insert_rows(editor) : change_rows(editor)) &&
           insert_moved_rows(editor);
}

bool edit_run(struct own_tables *tables, struct own_table *table,
              const struct sql_statement *statement, uint64_t *count, struct error *err)
{
    const struct table_schema *schema = &table->layout.schema;
    const struct sql_edit *edit = statement->edit;
    struct editor editor = {
        .tables = tables, .next = *table, .schema = schema, .edit = edit, .err = err};

    editor.scope = (struct formula_scope){.schema = schema,
                                          .alias = edit->alias.text ? &edit->alias : NULL,
                                          .has_excluded = statement->kind == SQL_INSERT_ROWS,
                                          .now = clock_table_now(),
                                          .arena = &editor.arena};
    editor.formulas = arena_alloc(&editor.arena, schema->column_count, sizeof *editor.formulas);
    editor.row = arena_alloc(&editor.arena, 2 * schema->column_count, sizeof *editor.row);
    own_tables_begin(tables);
    bool is_done = run(&editor, statement->kind) &&
                   (editor.count == 0 || own_tables_commit(tables, table, &editor.next, err));

    *count = editor.count;
    store_batch_clear(tables->feeder.state);
    map_free(&editor.filled);
    map_free(&editor.vacated);
    buffer_free(&editor.key);
    buffer_free(&editor.stored);
    buffer_free(&editor.bytes);
    arena_free(&editor.scratch);
    arena_free(&editor.arena);
    return is_done;
}
