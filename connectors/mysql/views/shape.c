#include "mysql/views/shape.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "mysql/views/types.h"

enum {
    DEEPEST_CASCADE = 15 /* The server goes no further. */
};

static struct error *add_problem(struct my_shape *shape, struct my_name name, const char *cause)
{
    struct error *problem = arena_alloc(&shape->arena, 1, sizeof *problem);

    error_set(problem, ERROR_UNSUPPORTED, "cannot capture table \"%s.%s\"", name.database,
              name.table);
    error_cause(problem, "%s", cause);
    shape->problem = problem;
    return problem;
}

static void judge(struct my_shape *shape, const struct my_server *server)
{
    const struct my_layout *layout = shape->layout;
    struct my_name name = layout->name;

    if (layout->engine && strcasecmp(layout->engine, "InnoDB") != 0 &&
        strcasecmp(layout->engine, "RocksDB") != 0) {
        error_hint(add_problem(shape, name,
                               arena_printf(&shape->arena,
                                            "Its engine, %s, cannot give a consistent snapshot.",
                                            layout->engine)),
                   "Run ALTER TABLE %s ENGINE = InnoDB.", my_quoted_name(name, &shape->arena));
    } else if (!my_server_logs(server, name.database)) {
        error_hint(add_problem(shape, name, "The server keeps its database out of the log."),
                   "Change binlog_do_db or binlog_ignore_db, and restart the server.");
    }
    for (size_t i = 0; i < layout->column_count; i++) {
        if (layout->columns[i].is_row_end && layout->columns[i].kind != MY_TIMESTAMP) {
            add_problem(shape, name, "It is versioned by transaction, which logs only statements.");
        }
    }
}

/* A definition is in utf8mb3, which has a question mark for each character past U+FFFF. */
static bool may_have_lost_label(const struct my_column *column)
{
    for (size_t i = 0; i < column->labels.count; i++) {
        if (strchr(column->labels.items[i], '?')) {
            return strcmp(column->charset, "utf8mb4") == 0;
        }
    }
    return false;
}

static const char *unavailability(const struct my_settings *settings, struct my_name name,
                                  const struct my_field *field)
{
    if (debezium_masks_column(&settings->selection, name.database, name.table,
                              field->column->name)) {
        return DEBEZIUM_MASKED_REASON;
    }
    if (may_have_lost_label(field->column)) {
        return "A label has a question mark, which the server also shows in place of an emoji.";
    }
    return my_field_problem(field);
}

static void describe_columns(struct my_shape *shape, const struct my_settings *settings)
{
    const struct my_layout *layout = shape->layout;
    struct my_name name = layout->name;
    struct weir_column *columns = arena_alloc(&shape->arena, layout->column_count, sizeof *columns);
    size_t count = 0;

    shape->fields = arena_alloc(&shape->arena, layout->column_count, sizeof *shape->fields);
    for (size_t i = 0; i < layout->column_count; i++) {
        struct my_field field = my_field_of(layout, i);
        const struct my_column *column = field.column;

        if (debezium_selects_column(&settings->selection, name.database, name.table,
                                    column->name)) {
            const char *unavailable = unavailability(settings, name, &field);

            shape->fields[count] = unavailable ? (struct my_field){0} : field;
            columns[count++] =
                (struct weir_column){column->name, my_view_type(column, &shape->arena),
                                     column->not_null && !unavailable, unavailable};
        }
    }
    shape->table = (struct weir_table){.name = {name.database, name.database, name.table},
                                       .columns = columns,
                                       .column_count = count};
}

static bool try_key(struct my_shape *shape, const struct my_key *key)
{
    struct weir_table *table = &shape->table;
    size_t *positions = arena_alloc(&shape->arena, key->columns.count, sizeof *positions);
    size_t found = 0;

    for (size_t i = 0; i < table->column_count; i++) {
        size_t part = my_names_find(&key->columns, table->columns[i].name);

        if (part < key->columns.count && table->columns[i].not_null) {
            positions[part] = i;
            found++;
        }
    }
    if (!found || found < key->columns.count) {
        return false;
    }
    table->identity = table->primary_key = positions;
    table->identity_count = table->primary_key_count = found;
    return true;
}

/* The server lists the primary key first. Without a key, the log's whole old rows will do. */
static void choose_identity(struct my_shape *shape)
{
    const struct my_layout *layout = shape->layout;
    const struct weir_table *table = &shape->table;

    for (size_t i = 0; i < layout->key_count && !try_key(shape, &layout->keys[i]); i++) {
    }
    shape->is_identity = arena_alloc(&shape->arena, table->column_count, sizeof(bool));
    for (size_t i = 0; i < table->column_count; i++) {
        shape->is_identity[i] = !table->identity_count;
    }
    for (size_t i = 0; i < table->identity_count; i++) {
        shape->is_identity[table->identity[i]] = true;
    }
}

/* Cascades */

static struct my_cascade *cascade_from(struct my_shape *shape, struct my_name parent)
{
    for (size_t i = 0; i < shape->cascade_count; i++) {
        if (my_name_equal(shape->cascades[i].parent, parent, false)) {
            return &shape->cascades[i];
        }
    }
    shape->cascades =
        arena_extend(&shape->arena, shape->cascades, shape->cascade_count, sizeof *shape->cascades);
    shape->cascades[shape->cascade_count].parent = my_name_copy(parent, &shape->arena);
    return &shape->cascades[shape->cascade_count++];
}

static bool watches_column(const struct my_cascade *cascade, size_t column)
{
    for (size_t i = 0; i < cascade->column_count; i++) {
        if (cascade->columns[i] == column) {
            return true;
        }
    }
    return cascade->follows_every_update;
}

static bool watches_any(const struct my_cascade *cascade, const struct my_layout *layout,
                        const struct my_names *columns)
{
    for (size_t i = 0; i < columns->count; i++) {
        if (watches_column(cascade, my_layout_find_column(layout, columns->items[i]))) {
            return true;
        }
    }
    return false;
}

/* Returns whether that is more than was watched before. */
static bool watch(struct my_shape *shape, struct my_cascade *cascade,
                  const struct my_layout *parent, bool deletes, const struct my_names *updated)
{
    bool is_more = deletes && !cascade->follows_deletes;

    cascade->follows_deletes |= deletes;
    cascade->follows_every_update |= updated && !parent;
    for (size_t i = 0; updated && parent && i < updated->count; i++) {
        size_t column = my_layout_find_column(parent, updated->items[i]);

        if (!watches_column(cascade, column)) {
            cascade->columns =
                arena_extend(&shape->arena, cascade->columns, cascade->column_count, sizeof column);
            cascade->columns[cascade->column_count++] = column;
            is_more = true;
        }
    }
    return is_more;
}

/* Adds what can bring about the changes to `child` that `watched` names. */
static bool trace_cascades(struct my_shape *shape, struct my_link *link,
                           const struct my_layout *child, struct my_cascade watched, int depth,
                           struct error *err)
{
    for (size_t i = 0; i < child->foreign_key_count && depth < DEEPEST_CASCADE; i++) {
        const struct my_foreign_key *key = &child->foreign_keys[i];
        bool is_watched = watches_any(&watched, child, &key->columns);
        bool deletes = key->on_delete == MY_CASCADE ? watched.follows_deletes
                                                    : key->on_delete == MY_OVERWRITE && is_watched;
        bool updates = key->on_update != MY_RESTRICT && is_watched;

        if (!deletes && !updates) {
            continue;
        }
        struct my_layout *parent = my_catalog_layout(link, key->parent, err);

        if (!parent && err->code != ERROR_NOT_FOUND) {
            return false;
        }
        struct my_cascade *cascade = cascade_from(shape, key->parent);
        bool is_more =
            watch(shape, cascade, parent, deletes, updates ? &key->parent_columns : NULL);
        bool is_traced =
            !parent || !is_more || trace_cascades(shape, link, parent, *cascade, depth + 1, err);

        my_layout_free(parent);
        if (!is_traced) {
            return false;
        }
    }
    return true;
}

static void take_fingerprint(struct my_shape *shape)
{
    const struct my_layout *layout = shape->layout;
    struct buffer text = {0};

    for (size_t i = 0; i < layout->column_count; i++) {
        const struct my_column *column = &layout->columns[i];

        buffer_printf(&text, "`%s` %s %d %d %d %d %s %s", column->name, column->type_name,
                      column->length, column->scale, column->is_unsigned, column->not_null,
                      column->charset ? column->charset : "",
                      column->collation ? column->collation : "");
        for (size_t label = 0; label < column->labels.count; label++) {
            buffer_append_sized(&text, slice_of(column->labels.items[label]));
        }
    }
    for (size_t i = 0; i < shape->table.column_count; i++) {
        buffer_printf(&text, "`%s` %d %d", shape->table.columns[i].name, !shape->fields[i].column,
                      shape->is_identity[i]);
    }
    for (size_t i = 0; i < shape->cascade_count; i++) {
        const struct my_cascade *cascade = &shape->cascades[i];

        my_name_print(cascade->parent, &text);
        buffer_printf(&text, "%d %d", cascade->follows_deletes, cascade->follows_every_update);
        buffer_append(&text, cascade->columns, cascade->column_count * sizeof *cascade->columns);
    }
    buffer_printf(&text, "%d %zu", layout->is_versioned, shape->table.identity_count);
    shape->fingerprint = arena_printf(&shape->arena, "%016" PRIx64, map_hash(buffer_slice(&text)));
    buffer_free(&text);
}

static bool fill(struct my_shape *shape, struct my_link *link, const struct my_server *server,
                 struct my_name name, struct error *err)
{
    struct my_cascade everything = {.follows_deletes = true, .follows_every_update = true};

    shape->layout = my_catalog_layout(link, name, err);
    if (!shape->layout) {
        return false;
    }
    describe_columns(shape, link->settings);
    choose_identity(shape);
    judge(shape, server);
    if (!server->logs_cascades && !trace_cascades(shape, link, shape->layout, everything, 0, err)) {
        return false;
    }
    take_fingerprint(shape);
    return true;
}

struct my_shape *my_shape_read(struct my_link *link, const struct my_server *server,
                               struct my_name name, struct error *err)
{
    struct my_shape *shape = memory_alloc(1, sizeof *shape);

    if (!my_settings_select_table(link->settings, name)) {
        add_problem(shape, name, "The connector's database or table list leaves it out.");
    } else if (!fill(shape, link, server, name, err)) {
        if (err->code == ERROR_UNAVAILABLE) {
            my_shape_free(shape);
            return NULL;
        }
        *add_problem(shape, name, "") = *err;
    }
    return shape;
}

void my_shape_free(struct my_shape *shape)
{
    if (shape) {
        my_layout_free(shape->layout);
        arena_free(&shape->arena);
        free(shape);
    }
}
