#include "catalog/own/layout.h"

#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "catalog/clock_table.h"
#include "catalog/own/formula.h"
#include "data/row.h"
#include "plan/typing.h"
#include "sql/edit_syntax.h"

enum {
    LONGEST_NAME = 63
};

static bool refuse_at(const struct sql_name *name, const char *problem, struct arena *arena,
                      struct error *err)
{
    error_set(err, ERROR_INVALID, "column \"%s\" %s", sql_name_lower(name, arena), problem);
    sql_locate(err, name->position);
    return false;
}

static size_t index_of(const struct own_layout *layout, const char *name)
{
    size_t index = 0;

    while (index < layout->schema.column_count &&
           strcmp(layout->schema.columns[index].name, name) != 0) {
        index++;
    }
    return index;
}

bool own_layout_find(const struct own_layout *layout, const struct sql_name *name,
                     struct arena *arena, size_t *out, struct error *err)
{
    const struct table_schema *schema = &layout->schema;
    struct suggestion suggestion = {.wanted = sql_name_lower(name, arena)};
    size_t similar_count = 0;

    *out = index_of(layout, suggestion.wanted);
    if (*out < schema->column_count) {
        return true;
    }
    for (size_t i = 0; i < schema->column_count; i++) {
        suggestion_offer(&suggestion, schema->columns[i].name);
        if (!name->quoted && strcasecmp(schema->columns[i].name, name->text) == 0) {
            *out = i;
            similar_count++;
        }
    }
    if (similar_count == 1) {
        return true;
    }
    refuse_at(name, arena_printf(arena, "of table \"%s\" does not exist", schema->name), arena,
              err);
    if (suggestion.best) {
        error_hint(err, "Did you mean \"%s\"?", suggestion.best);
    }
    return false;
}

/* Gives the layout arrays of its own, with room for more columns. */
static struct column *make_room(struct own_layout *layout, size_t extra, struct arena *arena)
{
    size_t count = layout->schema.column_count;
    struct column *columns = arena_alloc(arena, count + extra, sizeof *columns);
    struct own_column *own = arena_alloc(arena, count + extra, sizeof *own);

    for (size_t i = 0; i < count; i++) {
        columns[i] = layout->schema.columns[i];
        own[i] = layout->columns[i];
    }
    layout->schema.columns = columns;
    layout->columns = own;
    return columns;
}

static bool check_new_name(const struct own_layout *layout, const struct sql_name *name,
                           struct arena *arena, struct error *err)
{
    if (strlen(name->text) > LONGEST_NAME) {
        return refuse_at(name, "has a name of more than 63 bytes", arena, err);
    }
    return index_of(layout, sql_name_lower(name, arena)) == layout->schema.column_count ||
           refuse_at(name, "already exists", arena, err);
}

static bool compute_default(const struct sql_column_definition *definition,
                            const struct column *column, struct arena *arena, struct value *out,
                            struct error *err)
{
    struct formula formula;

    if (!formula_bind_default(&(struct formula_scope){.now = clock_table_now(), .arena = arena},
                              definition->default_text, column, &formula, err) ||
        !formula_eval(&formula, NULL, arena, out, err)) {
        sql_locate(err, definition->name.position);
        return false;
    }
    return true;
}

static bool add_column(struct own_layout *layout, struct column *columns,
                       const struct sql_column_definition *definition, struct arena *arena,
                       struct error *err)
{
    struct column column = {.name = sql_name_lower(&definition->name, arena),
                            .type = formula_type(definition->type, arena, err),
                            .not_null = definition->not_null};
    struct own_column own = {.slot = layout->slot_count, .default_text = definition->default_text};

    if (!column.type || !check_new_name(layout, &definition->name, arena, err) ||
        !compute_default(definition, &column, arena, &own.missing, err)) {
        return false;
    }
    if (layout->slot_count++ == SQL_MAX_COLUMNS) {
        return refuse_at(&definition->name, "is past the limit of 1600, with those dropped", arena,
                         err);
    }
    columns[layout->schema.column_count] = column;
    layout->columns[layout->schema.column_count++] = own;
    return true;
}

static bool is_in_key(const struct own_layout *layout, size_t column)
{
    for (size_t i = 0; i < layout->schema.identity.count; i++) {
        if (layout->schema.identity.columns[i] == column) {
            return true;
        }
    }
    return false;
}

static bool declare_key(struct own_layout *layout, struct column *columns,
                        const struct sql_statement *statement, struct arena *arena,
                        struct error *err)
{
    size_t *key = arena_alloc(arena, statement->primary_key_count, sizeof *key);

    if (statement->primary_key_count == 0) {
        error_set(err, ERROR_INVALID, "table \"%s\" has no primary key", layout->schema.name);
        error_hint(err,
                   "Add PRIMARY KEY (...) to its columns. For a table on a topic, add WITH (...).");
        sql_locate(err, statement->name.parts[0].position);
        return false;
    }
    for (size_t i = 0; i < statement->primary_key_count; i++) {
        const struct sql_name *name = &statement->primary_key[i];

        if (!own_layout_find(layout, name, arena, &key[i], err)) {
            return false;
        }
        if (is_in_key(layout, key[i])) {
            return refuse_at(name, "is in the key twice", arena, err);
        }
        if (!typing_require_equality(columns[key[i]].type, err)) {
            sql_locate(err, name->position);
            return false;
        }
        columns[key[i]].not_null = true;
        layout->schema.identity = (struct column_list){key, i + 1};
    }
    layout->schema.primary_key = layout->schema.identity;
    return true;
}

bool own_layout_declare(const struct sql_statement *statement, struct arena *arena,
                        struct own_layout *out, struct error *err)
{
    *out = (struct own_layout){.schema = {.database = "weir",
                                          .schema = "public",
                                          .name = sql_name_lower(&statement->name.parts[0], arena)},
                               .version = 1,
                               .definition = statement->definition};
    struct column *columns = make_room(out, statement->column_count, arena);

    for (size_t i = 0; i < statement->column_count; i++) {
        if (!add_column(out, columns, &statement->columns[i], arena, err)) {
            return false;
        }
    }
    return declare_key(out, columns, statement, arena, err);
}

static void drop_column(struct own_layout *layout, struct column *columns, size_t index,
                        struct arena *arena)
{
    struct column_list *old_key = &layout->schema.identity;
    size_t *key = arena_alloc(arena, old_key->count, sizeof *key);
    size_t after = --layout->schema.column_count - index;

    memmove(&columns[index], &columns[index + 1], after * sizeof *columns);
    memmove(&layout->columns[index], &layout->columns[index + 1], after * sizeof *layout->columns);
    for (size_t i = 0; i < old_key->count; i++) {
        key[i] = old_key->columns[i] - (old_key->columns[i] > index);
    }
    old_key->columns = key;
    layout->schema.primary_key = *old_key;
}

static bool change_column(struct own_layout *layout, struct column *columns,
                          const struct sql_alteration *change, struct arena *arena,
                          struct error *err)
{
    struct value unused;
    size_t index;

    if (!own_layout_find(layout, &change->column.name, arena, &index, err)) {
        return change->is_conditional;
    }
    if (change->kind == SQL_SET_DEFAULT) {
        layout->columns[index].default_text = change->column.default_text;
        return compute_default(&change->column, &columns[index], arena, &unused, err);
    }
    if (change->kind == SQL_RENAME_COLUMN) {
        bool is_free = check_new_name(layout, &change->new_name, arena, err);

        columns[index].name = sql_name_lower(&change->new_name, arena);
        return is_free;
    }
    if (is_in_key(layout, index)) {
        return refuse_at(&change->column.name, "is in the primary key, so it cannot be dropped",
                         arena, err);
    }
    drop_column(layout, columns, index, arena);
    return true;
}

bool own_layout_alter(struct own_layout *layout, const struct sql_statement *statement,
                      bool has_rows, struct arena *arena, struct error *err)
{
    const struct sql_edit *edit = statement->edit;
    struct column *columns = make_room(layout, edit->alteration_count, arena);

    if (statement->primary_key_count) {
        return refuse_at(statement->primary_key, "cannot be added to the primary key", arena, err);
    }
    layout->version++;
    for (const struct sql_alteration *change = edit->alterations;
         change < edit->alterations + edit->alteration_count; change++) {
        size_t count = layout->schema.column_count;

        if (change->kind == SQL_ADD_COLUMN && change->is_conditional &&
            index_of(layout, sql_name_lower(&change->column.name, arena)) < count) {
            continue;
        }
        if (change->kind == SQL_ADD_COLUMN
                ? !add_column(layout, columns, &change->column, arena, err)
                : !change_column(layout, columns, change, arena, err)) {
            return false;
        }
        if (has_rows && change->column.not_null && value_is_null(&layout->columns[count].missing)) {
            return refuse_at(&change->column.name,
                             "is NOT NULL, so the table's rows need a default for it", arena, err);
        }
    }
    return true;
}

static void describe(const struct own_layout *layout, struct buffer *out)
{
    schema_encode(&layout->schema, out);
    for (size_t i = 0; i < layout->schema.column_count; i++) {
        const char *text = layout->columns[i].default_text;

        buffer_append_sized(out, slice_of(text ? text : ""));
    }
}

bool own_layout_is_like(const struct own_layout *first, const struct own_layout *second)
{
    struct buffer descriptions[2] = {0};

    describe(first, &descriptions[0]);
    describe(second, &descriptions[1]);
    bool is_like = slice_equal(buffer_slice(&descriptions[0]), buffer_slice(&descriptions[1]));

    buffer_free(&descriptions[0]);
    buffer_free(&descriptions[1]);
    return is_like;
}

/* Records */

/* It empties the buffer. */
static json_t *record_of_bytes(struct buffer *bytes)
{
    struct value value = value_bytes(buffer_slice(bytes));
    struct buffer text = {0};

    value_print(type_simple(TYPE_BYTEA), &value, &text);
    json_t *record = json_string(buffer_text(&text));

    buffer_free(&text);
    buffer_free(bytes);
    return record;
}

static bool read_bytes(const char *text, struct arena *arena, struct slice *out, struct error *err)
{
    struct value value = {0};
    bool is_read = value_parse(type_simple(TYPE_BYTEA), slice_of(text), arena, &value, err);

    *out = value_slice(&value);
    return is_read;
}

json_t *own_layout_record(const struct own_layout *layout)
{
    json_t *columns = json_array();
    struct buffer bytes = {0};

    for (size_t i = 0; i < layout->schema.column_count; i++) {
        const struct own_column *column = &layout->columns[i];

        value_encode(&column->missing, &bytes);
        json_array_append_new(columns,
                              json_pack("{sI ss? so}", "slot", (json_int_t)column->slot, "default",
                                        column->default_text, "missing", record_of_bytes(&bytes)));
    }
    schema_encode(&layout->schema, &bytes);
    return json_pack("{ss ss sI so sI so}", "kind", OWN_TABLE_KIND, "definition",
                     layout->definition, "version", (json_int_t)layout->version, "schema",
                     record_of_bytes(&bytes), "slots", (json_int_t)layout->slot_count, "columns",
                     columns);
}

static bool read_column(json_t *record, struct arena *arena, struct own_column *out,
                        struct error *err)
{
    const char *missing;
    struct slice bytes;
    json_int_t slot;

    if (json_unpack(record, "{sI ss}", "slot", &slot, "missing", &missing) != 0 ||
        !read_bytes(missing, arena, &bytes, err)) {
        return false;
    }
    out->slot = (size_t)slot;
    out->default_text = arena_string(arena, json_string_value(json_object_get(record, "default")));
    return row_decode(bytes, &out->missing, 1);
}

bool own_layout_read(json_t *record, struct arena *arena, struct own_layout *out, struct error *err)
{
    const char *definition;
    const char *text;
    json_int_t version;
    json_int_t slots;
    json_t *columns;
    struct slice bytes;
    bool is_read =
        json_unpack(record, "{ss sI ss sI so}", "definition", &definition, "version", &version,
                    "schema", &text, "slots", &slots, "columns", &columns) == 0 &&
        read_bytes(text, arena, &bytes, err);
    const struct table_schema *schema = is_read ? schema_decode(bytes, arena, err) : NULL;

    if (schema) {
        *out = (struct own_layout){*schema,
                                   arena_alloc(arena, schema->column_count, sizeof *out->columns),
                                   (size_t)slots, version, arena_string(arena, definition)};
    }
    for (size_t i = 0; schema && i < schema->column_count; i++) {
        schema =
            read_column(json_array_get(columns, i), arena, &out->columns[i], err) ? schema : NULL;
    }
    if (!schema) {
        error_set(err, ERROR_STORAGE, "the catalog's record of a table is damaged");
    }
    return schema != NULL;
}

/* Rows. The columns are in the order of their slots. */

void own_layout_encode(const struct own_layout *layout, const struct value *row, struct buffer *out)
{
    size_t slot = 0;

    for (size_t i = 0; i < layout->schema.column_count; i++) {
        for (; slot++ < layout->columns[i].slot;) {
            value_encode(&(struct value){0}, out);
        }
        value_encode(&row[i], out);
    }
}

bool own_layout_decode(const struct own_layout *layout, struct slice stored, struct value *row)
{
    struct decoder decoder = {.rest = stored};
    size_t slot = 0;

    for (size_t i = 0; i < layout->schema.column_count; i++) {
        for (; slot <= layout->columns[i].slot && decoder.rest.length; slot++) {
            value_decode(&decoder, &row[i]);
        }
        if (slot <= layout->columns[i].slot) {
            row[i] = layout->columns[i].missing;
        }
    }
    return !decoder.failed;
}
