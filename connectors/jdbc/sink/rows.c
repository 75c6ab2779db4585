#include "jdbc/sink/rows.h"

#include <stdlib.h>

#include "data/digits.h"

enum {
    MOST_BYTES = 2 * 1024 * 1024, /* Of a statement's values. MySQL's packets have a limit. */
    MOST_DELETES = 300,           /* Each is one more level of OR. */
};

struct keyed_row {
    struct map_item item;
    size_t row;
};

/*
 * Whether it is an upsert that goes as an update, and as an insert only if that found no row.
 * Databases share no statement for it, and one that left out a required column would fail.
 */
static bool is_in_two_steps(const struct rows *rows, const struct shape *shape)
{
    return shape->kind == CHANGE_UPSERT &&
           (shape->is_partial || rows->session->driver->dialect == JDBC_STANDARD);
}

/* SQL */

static void append_place(struct rows *rows, size_t index)
{
    if (rows->session->driver->dialect == JDBC_MYSQL ||
        rows->session->driver->dialect == JDBC_STANDARD) {
        buffer_append_byte(&rows->text, '?');
    } else {
        buffer_append_byte(&rows->text,
                           rows->session->driver->dialect == JDBC_POSTGRES ? '$' : '?');
        digits_append((int64_t)index + 1, &rows->text);
    }
}

static void append_column(struct rows *rows, const char *before, size_t column)
{
    buffer_append_text(&rows->text, before);
    jdbc_append_name(rows->session->driver, rows->shape->columns[column].name, &rows->text);
}

static void append_start(struct rows *rows, const char *words)
{
    buffer_set(&rows->text, slice_of(words));
    shape_append_table(rows->session->driver, rows->shape, &rows->text);
}

static void append_key_test(struct rows *rows, const char *before, size_t first_value)
{
    for (size_t i = 0; i < rows->shape->key_count; i++) {
        append_column(rows, i ? " AND " : before, i);
        buffer_append_text(&rows->text, " = ");
        append_place(rows, first_value + i);
    }
}

static void append_mysql_conflict(struct rows *rows)
{
    const struct shape *shape = rows->shape;
    size_t first = shape->key_count < shape->column_count ? shape->key_count : 0;

    for (size_t i = first; i < shape->column_count; i++) {
        append_column(rows, i > first ? ", " : " ON DUPLICATE KEY UPDATE ", i);
        append_column(rows, " = VALUES(", i);
        buffer_append_byte(&rows->text, ')');
    }
}

static void append_conflict(struct rows *rows)
{
    const struct shape *shape = rows->shape;

    for (size_t i = 0; i < shape->key_count; i++) {
        append_column(rows, i ? ", " : " ON CONFLICT (", i);
    }
    buffer_append_text(&rows->text, shape->key_count < shape->column_count ? ")" : ") DO NOTHING");
    for (size_t i = shape->key_count; i < shape->column_count; i++) {
        append_column(rows, i > shape->key_count ? ", " : " DO UPDATE SET ", i);
        append_column(rows, " = EXCLUDED.", i);
    }
}

static void write_insert(struct rows *rows)
{
    size_t width = rows->shape->column_count;

    append_start(rows, "INSERT INTO ");
    for (size_t i = 0; i < width; i++) {
        append_column(rows, i ? ", " : " (", i);
    }
    for (size_t row = 0; row < rows->row_count; row++) {
        for (size_t i = 0; i < width; i++) {
            buffer_append_text(&rows->text, i ? "," : row ? "),(" : ") VALUES (");
            append_place(rows, row * width + i);
        }
    }
    buffer_append_byte(&rows->text, ')');
    if (rows->shape->kind == CHANGE_UPSERT && !is_in_two_steps(rows, rows->shape)) {
        (rows->session->driver->dialect == JDBC_MYSQL ? append_mysql_conflict
                                                      : append_conflict)(rows);
    }
}

/* It has one row. With no other columns it sets the key to itself, to count the rows. */
static void write_update(struct rows *rows)
{
    const struct shape *shape = rows->shape;
    size_t other_count = shape->column_count - shape->key_count;

    append_start(rows, "UPDATE ");
    for (size_t i = 0; i < other_count; i++) {
        append_column(rows, i ? ", " : " SET ", shape->key_count + i);
        buffer_append_text(&rows->text, " = ");
        append_place(rows, i);
    }
    if (other_count == 0) {
        append_column(rows, " SET ", 0);
        append_column(rows, " = ", 0);
    }
    append_key_test(rows, " WHERE ", other_count);
}

/* With no key it empties the table. TRUNCATE would end MySQL's transaction. */
static void write_delete(struct rows *rows)
{
    append_start(rows, "DELETE FROM ");
    for (size_t row = 0; row < rows->row_count; row++) {
        append_key_test(rows, row ? " OR " : " WHERE ", row * rows->shape->key_count);
    }
}

/* Gathering */

void rows_discard(struct rows *rows)
{
    rows->row_count = 0;
    rows->byte_count = 0;
    map_free(&rows->keys);
    arena_reset(&rows->arena);
}

void rows_free(struct rows *rows)
{
    map_free(&rows->keys);
    arena_free(&rows->arena);
    buffer_free(&rows->text);
    free(rows->values);
}

static bool execute(struct rows *rows, const struct jdbc_value *values, uint64_t *matched_count,
                    struct jdbc_error *err)
{
    struct jdbc_statement statement = {.text = buffer_text(&rows->text),
                                       .values = values,
                                       .value_count = rows->row_count * rows->shape->column_count,
                                       .matched_count = matched_count};

    return rows->session->driver->execute(rows->session->connection, &statement, err);
}

/* The key's values go behind the others. */
static bool run_update(struct rows *rows, uint64_t *matched_count, struct jdbc_error *err)
{
    size_t count = rows->shape->column_count;
    struct jdbc_value *values = arena_alloc(&rows->arena, count, sizeof *values);

    for (size_t i = 0; i < count; i++) {
        values[i] = rows->values[(i + rows->shape->key_count) % count];
    }
    write_update(rows);
    return execute(rows, values, matched_count, err);
}

static bool run(struct rows *rows, struct jdbc_error *err)
{
    const struct shape *shape = rows->shape;
    uint64_t matched_count = 0;

    if (shape->kind == CHANGE_UPDATE) {
        return shape->key_count == shape->column_count || run_update(rows, NULL, err);
    }
    if (is_in_two_steps(rows, shape) && !run_update(rows, &matched_count, err)) {
        return false;
    }
    (shape->kind >= CHANGE_DELETE ? write_delete : write_insert)(rows);
    return matched_count > 0 || execute(rows, rows->values, NULL, err);
}

bool rows_flush(struct rows *rows, struct jdbc_error *err)
{
    bool succeeded = rows->row_count == 0 || run(rows, err);

    rows_discard(rows);
    return succeeded;
}

static bool has_room(const struct rows *rows, const struct shape *shape)
{
    size_t most = shape->kind == CHANGE_UPDATE || is_in_two_steps(rows, shape) ? 1
                  : shape->kind >= CHANGE_DELETE                               ? MOST_DELETES
                                                                               : SIZE_MAX;

    return shape == rows->shape && rows->row_count < most && rows->byte_count < MOST_BYTES &&
           rows->row_count < (size_t)rows->session->config->batch_size &&
           (rows->row_count + 1) * shape->column_count <= rows->session->driver->most_values;
}

/* It goes after the last row, and does not count yet. */
static struct jdbc_value *write_row(struct rows *rows, const struct change *change,
                                    struct jdbc_error *err)
{
    struct session *session = rows->session;
    const struct shape *shape = rows->shape;
    size_t start = rows->row_count * shape->column_count;

    if (rows->capacity <= start + shape->column_count) {
        rows->capacity = 2 * (start + shape->column_count) + 1;
        rows->values = memory_resize(rows->values, rows->capacity, sizeof *rows->values);
    }
    for (size_t i = 0; i < shape->column_count; i++) {
        const struct shape_column *column = &shape->columns[i];
        struct weir_datum datum = shape_value(&session->shaper, column, change);

        if (!value_write(session->values, &column->type, column->target, &datum, &rows->arena,
                         &rows->values[start + i], err)) {
            jdbc_fail(err, JDBC_BAD_ROW, NULL, "the database has no such value for column \"%s\"",
                      column->name);
            return NULL;
        }
        rows->byte_count += rows->values[start + i].bytes.length;
    }
    return rows->values + start;
}

/* Returns the earlier row with its key, or else notes it. */
static struct keyed_row *meet_key(struct rows *rows, const struct jdbc_value *row)
{
    rows->text.length = 0;
    for (size_t i = 0; i < rows->shape->key_count; i++) {
        buffer_append_sized(&rows->text, row[i].bytes);
    }
    struct slice key = buffer_slice(&rows->text);
    uint64_t hash = map_hash(key);
    struct keyed_row *earlier = map_find(&rows->keys, key, hash);

    if (!earlier) {
        struct keyed_row *noted = arena_alloc(&rows->arena, 1, sizeof *noted);

        *noted = (struct keyed_row){{arena_copy(&rows->arena, key)}, rows->row_count};
        map_insert(&rows->keys, &noted->item, hash);
    }
    return earlier;
}

bool rows_add(struct rows *rows, const struct shape *shape, const struct change *change,
              struct jdbc_error *err)
{
    if (rows->row_count > 0 && !has_room(rows, shape) && !rows_flush(rows, err)) {
        return false;
    }
    rows->shape = shape;
    const struct jdbc_value *row = write_row(rows, change, err);

    if (!row) {
        return false;
    }
    bool takes_key_once =
        rows->session->driver->dialect == JDBC_POSTGRES || rows->session->config->reduces;
    const struct keyed_row *earlier =
        shape->kind == CHANGE_UPSERT && takes_key_once ? meet_key(rows, row) : NULL;

    if (!earlier) {
        rows->row_count++;
    } else if (rows->session->config->reduces) {
        memcpy(rows->values + earlier->row * shape->column_count, row,
               shape->column_count * sizeof *row);
    } else {
        return rows_flush(rows, err) && rows_add(rows, shape, change, err);
    }
    return true;
}
