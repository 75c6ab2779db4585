#include "jdbc/sink/shape.h"

#include <ctype.h>

#include "base/text.h"
#include "format/record/datum.h"

enum {
    POSTGRES_LONGEST_NAME = 63
};

struct draft {
    const struct shaper *shaper;
    const struct change *change;
    struct shape *shape;
    struct jdbc_error *err;
};

char *shape_keep_text(struct weir_workspace *workspace, struct slice text)
{
    char *copy = workspace->allocate_kept(workspace, text.length + 1, 1);

    memcpy(copy, text.length ? text.data : "", text.length);
    return copy;
}

/* Names are always quoted, so one that the user wants unquoted is folded here. */
static const char *keep_name(const struct shaper *shaper, struct slice name)
{
    bool is_postgres = shaper->driver->dialect == JDBC_POSTGRES;
    char *copy = shape_keep_text(shaper->workspace,
                                 is_postgres ? text_truncate(name, POSTGRES_LONGEST_NAME) : name);

    for (char *next = copy; is_postgres && !shaper->config->keeps_case && *next; next++) {
        *next = (char)tolower((uint8_t)*next);
    }
    return copy;
}

static struct shape_column *find_column(const struct shape *shape, const char *name)
{
    for (size_t i = 0; i < shape->column_count; i++) {
        if (strcmp(shape->columns[i].name, name) == 0) {
            return &shape->columns[i];
        }
    }
    return NULL;
}

static void treat_as_timestamp(const struct jdbc_sink_config *config, struct column_type *type)
{
    if (type->kind == JDBC_COLUMN_INT64 || type->kind == JDBC_COLUMN_STRING) {
        type->kind = JDBC_COLUMN_TIMESTAMP;
        type->ticks_per_second = config->timestamp_unit[0] == 'n' ? 1000000000 : 1000000;
    }
}

/* A field with the name of one of the key's is that column, and gives it its place. */
static bool add_column(struct draft *draft, const char *field, const struct weir_schema *schema,
                       enum column_source source, size_t index)
{
    const struct shaper *shaper = draft->shaper;
    struct shape *shape = draft->shape;
    struct shape_column column = {.name = keep_name(shaper, slice_of(field)),
                                  .schema = schema,
                                  .source = source,
                                  .index = index,
                                  .rank = source <= FROM_OFFSET ? 0
                                          : source >= FROM_ROW  ? 1 + index
                                                                : SIZE_MAX};
    struct shape_column *earlier = find_column(shape, column.name);

    if (earlier) {
        earlier->rank = column.rank < earlier->rank ? column.rank : earlier->rank;
        return (size_t)(earlier - shape->columns) < shape->key_count ||
               jdbc_fail(draft->err, JDBC_BAD_ROW, NULL, "two fields have the column \"%s\"",
                         column.name);
    }
    if (!schema || !column_type_of(shaper->driver, schema, &column.type)) {
        return jdbc_fail(draft->err, JDBC_BAD_ROW,
                         "It needs a schema, and cannot be a struct, a map or, except on "
                         "PostgreSQL, an array.",
                         "no column can hold field \"%s\"", field);
    }
    if (jdbc_list_has(shaper->config->timestamp_fields, field)) {
        treat_as_timestamp(shaper->config, &column.type);
    }
    shape->columns[shape->column_count++] = column;
    return true;
}

/* The key */

static bool add_coordinates(struct draft *draft)
{
    static const char *const usual[] = {"__connect_topic", "__connect_partition",
                                        "__connect_offset"};
    static const struct weir_schema schemas[] = {
        {.type = WEIR_DATUM_STRING}, {.type = WEIR_DATUM_INT32}, {.type = WEIR_DATUM_INT64}};
    struct weir_list names = draft->shaper->config->key_fields;
    const char *const *chosen = names.count ? names.items : usual;

    return add_column(draft, chosen[0], &schemas[0], FROM_TOPIC, 0) &&
           add_column(draft, chosen[1], &schemas[1], FROM_PARTITION, 0) &&
           add_column(draft, chosen[2], &schemas[2], FROM_OFFSET, 0);
}

static bool add_headers(struct draft *draft)
{
    const struct weir_record *record = draft->change->record;
    struct weir_list names = draft->shaper->config->key_fields;

    for (size_t i = 0; i < record->header_count; i++) {
        const struct weir_header *header = &record->headers[i];

        if ((!names.count || jdbc_list_has(names, header->name)) &&
            !add_column(draft, header->name, header->schema, FROM_HEADER, i)) {
            return false;
        }
    }
    return true;
}

static bool add_key_fields(struct draft *draft, const struct weir_schema *schema,
                           enum column_source source)
{
    struct weir_list names = draft->shaper->config->key_fields;

    for (size_t place = 0; place < (names.count ? names.count : schema->field_count); place++) {
        size_t i = names.count ? 0 : place;

        while (names.count && i < schema->field_count &&
               strcmp(schema->fields[i].name, names.items[place]) != 0) {
            i++;
        }
        if (i == schema->field_count) {
            return jdbc_fail(draft->err, JDBC_BAD_ROW, NULL, "the record has no key field \"%s\"",
                             names.items[place]);
        }
        if (!add_column(draft, schema->fields[i].name, schema->fields[i].schema, source, i)) {
            return false;
        }
    }
    return true;
}

static bool add_record_key(struct draft *draft)
{
    const struct weir_record *record = draft->change->record;
    struct weir_list names = draft->shaper->config->key_fields;

    if (record->key.type == WEIR_DATUM_STRUCT) {
        return add_key_fields(draft, record->key.structure.schema, FROM_KEY_FIELD);
    }
    if (names.count != 1) {
        return jdbc_fail(draft->err, JDBC_BAD_ROW, "Give one name as the key's fields.",
                         "the record's key is not a struct");
    }
    return add_column(draft, names.items[0], record->key_schema, FROM_KEY, 0);
}

static bool add_key(struct draft *draft)
{
    const char *mode = draft->shaper->config->key_mode;
    bool added = true;

    if (strcmp(mode, "none") == 0 || draft->change->kind == CHANGE_TRUNCATE) {
        return true;
    }
    if (strcmp(mode, "kafka") == 0) {
        added = add_coordinates(draft);
    } else if (strcmp(mode, "record_header") == 0) {
        added = add_headers(draft);
    } else if (strcmp(mode, "record_value") == 0) {
        added = add_key_fields(draft, draft->change->row_schema, FROM_ROW_FIELD);
    } else if (!datum_is_null(&draft->change->record->key)) {
        added = add_record_key(draft);
    }
    draft->shape->key_count = draft->shape->column_count;
    return added && (draft->shape->key_count > 0 ||
                     jdbc_fail(draft->err, JDBC_BAD_ROW, NULL, "the record has no key"));
}

/* The rest */

static bool is_listed(struct weir_list list, const char *topic, const char *field)
{
    for (size_t i = 0; i < list.count; i++) {
        struct slice item = slice_of(list.items[i]);
        bool has_topic =
            slice_starts_with(item, slice_of(topic)) && item.data[strlen(topic)] == ':';

        if (strcmp(item.data + (has_topic ? strlen(topic) + 1 : 0), field) == 0) {
            return true;
        }
    }
    return false;
}

static bool add_row(struct draft *draft)
{
    const struct jdbc_sink_config *config = draft->shaper->config;
    const struct change *change = draft->change;
    const struct weir_schema *schema = change->row_schema;
    const char *topic = change->record->topic;

    if (schema && schema->type == WEIR_DATUM_STRING) {
        return add_column(draft, config->string_column, schema, FROM_ROW, 0);
    }
    for (size_t i = 0; schema && i < schema->field_count; i++) {
        const char *name = schema->fields[i].name;

        if ((config->included_fields.count && !is_listed(config->included_fields, topic, name)) ||
            is_listed(config->excluded_fields, topic, name)) {
            continue;
        }
        if (placeholder_matches(&draft->shaper->placeholder, &change->row->structure.fields[i])) {
            draft->shape->is_partial = true;
        } else if (!add_column(draft, name, schema->fields[i].schema, FROM_ROW_FIELD, i)) {
            return false;
        }
    }
    return true;
}

/* Of "catalog.schema.table", the catalog can only be the database that it is connected to. */
static bool name_table(struct draft *draft, const char *path)
{
    const char *last = strrchr(path, '.');
    const char *before = last ? memrchr(path, '.', (size_t)(last - path)) : NULL;
    const char *schema = before ? before + 1 : path;

    if (before && strchr(path, '.') != before) {
        return jdbc_fail(draft->err, JDBC_BAD_ROW, "Rename the topic with RegexRouter.",
                         "\"%s\" has too many dots for a table's name", path);
    }
    if (last) {
        draft->shape->schema_name =
            keep_name(draft->shaper, (struct slice){schema, (size_t)(last - schema)});
    }
    draft->shape->table_name = keep_name(draft->shaper, slice_of(last ? last + 1 : path));
    return true;
}

static struct shape *make_shape(const struct shaper *shaper, const struct change *change,
                                struct jdbc_error *err)
{
    struct weir_workspace *workspace = shaper->workspace;
    const struct weir_record *record = change->record;
    size_t most =
        4 + shaper->config->key_fields.count + record->header_count +
        (change->row_schema ? change->row_schema->field_count : 0) +
        (record->key.type == WEIR_DATUM_STRUCT ? record->key.structure.schema->field_count : 0);
    struct shape *shape = workspace->allocate_kept(workspace, 1, sizeof *shape);
    struct draft draft = {shaper, change, shape, err};

    shape->kind = change->kind;
    shape->columns = workspace->allocate_kept(workspace, most, sizeof *shape->columns);
    if (!name_table(&draft, shaper->signature.data) || !add_key(&draft) || !add_row(&draft)) {
        return NULL;
    }
    if (change->row && shape->column_count == 0) {
        jdbc_fail(err, JDBC_BAD_ROW, NULL, "the record has no field to write");
        return NULL;
    }
    return shape;
}

static void append_address(struct buffer *out, const void *address)
{
    buffer_append(out, &address, sizeof address);
}

/* It begins with the table's name, and holds all else that decides the shape. */
static bool sign(struct shaper *shaper, const struct change *change, struct jdbc_error *err)
{
    const struct weir_record *record = change->record;
    const struct weir_schema *schema = change->row_schema;
    struct buffer *out = &shaper->signature;

    out->length = 0;
    if (!change_append_table(shaper->config, change, out, err)) {
        return false;
    }
    buffer_append_byte(out, '\0');
    buffer_append_sized(out, slice_of(record->topic));
    buffer_append_byte(out, change->kind);
    buffer_append_byte(out, record->key.type);
    append_address(out, record->key.type == WEIR_DATUM_STRUCT ? record->key.structure.schema
                                                              : record->key_schema);
    append_address(out, schema);
    for (size_t i = 0; schema && i < schema->field_count; i++) {
        buffer_append_byte(
            out, placeholder_matches(&shaper->placeholder, &change->row->structure.fields[i]));
    }
    for (size_t i = 0;
         i < record->header_count && strcmp(shaper->config->key_mode, "record_header") == 0; i++) {
        buffer_append_sized(out, slice_of(record->headers[i].name));
        append_address(out, record->headers[i].schema);
    }
    return true;
}

struct shape *shape_of(struct shaper *shaper, const struct change *change, struct jdbc_error *err)
{
    if (!sign(shaper, change, err)) {
        return NULL;
    }
    void **memo = shaper->workspace->memo(shaper->workspace, shaper, shaper->signature.data,
                                          shaper->signature.length);

    if (!*memo) {
        *memo = make_shape(shaper, change, err);
    }
    return *memo;
}

struct weir_datum shape_value(const struct shaper *shaper, const struct shape_column *column,
                              const struct change *change)
{
    const struct weir_record *record = change->record;
    bool with_default = shaper->config->nulls_take_defaults;

    switch (column->source) {
    case FROM_TOPIC:
        return datum_string(slice_of(record->topic));
    case FROM_PARTITION:
        return datum_integer(WEIR_DATUM_INT32, record->partition);
    case FROM_OFFSET:
        return datum_integer(WEIR_DATUM_INT64, record->offset);
    case FROM_HEADER:
        return record->headers[column->index].value;
    case FROM_KEY:
        return record->key;
    case FROM_KEY_FIELD:
        return *datum_field(&record->key, column->index, with_default);
    case FROM_ROW:
        return *change->row;
    case FROM_ROW_FIELD:
        break;
    }
    return *datum_field(change->row, column->index, with_default);
}

void shape_append_table(const struct jdbc_driver *driver, const struct shape *shape,
                        struct buffer *out)
{
    if (shape->schema_name) {
        jdbc_append_name(driver, shape->schema_name, out);
        buffer_append_byte(out, '.');
    }
    jdbc_append_name(driver, shape->table_name, out);
}
