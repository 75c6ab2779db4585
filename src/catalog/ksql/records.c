#include "catalog/ksql/records.h"

#include "data/ksql_type.h"
#include "plan/ksql/planner.h"

json_t *records_of_type(const struct type *type)
{
    json_t *record = json_pack("{si so* so*}", "id", type->id, "key",
                               type->key ? records_of_type(type->key) : NULL, "element",
                               type->element ? records_of_type(type->element) : NULL);

    if (type->has_modifier) {
        json_object_update_new(
            record, json_pack("{si si}", "precision", type->precision, "scale", type->scale));
    }
    if (type->id == TYPE_STRUCT) {
        json_t *fields = json_array();

        for (size_t i = 0; i < type->field_count; i++) {
            json_array_append_new(fields, json_pack("{ss so}", "name", type->fields[i].name, "type",
                                                    records_of_type(type->fields[i].type)));
        }
        json_object_set_new(record, "fields", fields);
    }
    return record;
}

static bool read_column(json_t *record, struct arena *arena, struct column *out)
{
    out->name = arena_string(arena, json_string_value(json_object_get(record, "name")));
    out->type = records_read_type(json_object_get(record, "type"), arena);
    return out->name && out->type;
}

static const struct type *read_struct(json_t *records, struct arena *arena)
{
    size_t count = json_array_size(records);
    struct type_field *fields = arena_alloc(arena, count, sizeof *fields);

    for (size_t i = 0; i < count; i++) {
        struct column column;

        if (!read_column(json_array_get(records, i), arena, &column)) {
            return NULL;
        }
        fields[i] = (struct type_field){column.name, column.type};
    }
    return ksql_type_struct(fields, count, arena);
}

const struct type *records_read_type(json_t *record, struct arena *arena)
{
    int id;
    int precision = 0;
    int scale = 0;

    if (!record ||
        json_unpack(record, "{si s?i s?i}", "id", &id, "precision", &precision, "scale", &scale) ||
        id <= TYPE_UNKNOWN || id >= TYPE_ID_COUNT) {
        return NULL;
    }
    const struct type *key = records_read_type(json_object_get(record, "key"), arena);
    const struct type *element = records_read_type(json_object_get(record, "element"), arena);

    switch (id) {
    case TYPE_STRUCT:
        return read_struct(json_object_get(record, "fields"), arena);
    case TYPE_MAP:
        return key && element ? ksql_type_map(key, element, arena) : NULL;
    case TYPE_ARRAY:
        return element ? ksql_type_array(element, arena) : NULL;
    default:
        return id == TYPE_NUMERIC && precision ? ksql_type_decimal(precision, scale, arena)
                                               : type_simple((enum type_id)id);
    }
}

static json_t *of_column(const struct column *column, const char *header_key)
{
    return json_pack("{ss so ss*}", "name", column->name, "type", records_of_type(column->type),
                     "header", header_key);
}

static json_t *of_part(const struct serde_spec *part)
{
    json_t *columns = json_array();

    for (size_t i = 0; i < part->column_count; i++) {
        json_array_append_new(columns, of_column(&part->columns[i], NULL));
    }
    return json_pack("{ss so sb si si ss*}", "format", serde_format_name(part->format), "columns",
                     columns, "unwrapped", part->is_unwrapped, "delimiter", part->delimiter,
                     "schema_id", part->schema_id, "schema_name", part->schema_name);
}

json_t *records_of_source(const struct ksql_source *source)
{
    json_t *headers = json_array();

    for (size_t i = 0; i < source->header_count; i++) {
        json_array_append_new(headers,
                              of_column(&source->headers[i].column, source->headers[i].key));
    }
    return json_pack(
        "{ss sb sb sb ss* ss* ss* so so so ss* sI ss* ss*}", "name", source->name, "table",
        source->is_table, "read_only", source->is_read_only, "legacy", source->is_legacy,
        "legacy_key", source->legacy_key, "view", source->view, "topic", source->topic, "key",
        of_part(&source->key), "value", of_part(&source->value), "headers", headers, "window",
        window_kind_name(source->window), "window_ms", (json_int_t)source->window_size_ms,
        "time_column", source->time.column, "time_format", source->time.format);
}

static const char *read_text(json_t *record, const char *name, struct arena *arena)
{
    return arena_string(arena, json_string_value(json_object_get(record, name)));
}

static bool read_part(json_t *record, struct arena *arena, struct serde_spec *part,
                      struct error *err)
{
    const char *format;
    json_t *records;
    int is_unwrapped;
    int delimiter;

    if (!record ||
        json_unpack(record, "{ss so sb si si}", "format", &format, "columns", &records, "unwrapped",
                    &is_unwrapped, "delimiter", &delimiter, "schema_id", &part->schema_id) != 0) {
        return false;
    }
    struct column *columns = arena_alloc(arena, json_array_size(records), sizeof *columns);

    part->columns = columns;
    part->column_count = json_array_size(records);
    part->is_unwrapped = is_unwrapped;
    part->delimiter = (char)delimiter;
    part->schema_name = read_text(record, "schema_name", arena);
    for (size_t i = 0; i < part->column_count; i++) {
        if (!read_column(json_array_get(records, i), arena, &columns[i])) {
            return false;
        }
    }
    return serde_find_format(format, &part->format, err);
}

static bool read_headers(json_t *records, struct arena *arena, struct ksql_source *source)
{
    struct header_column *headers = arena_alloc(arena, json_array_size(records), sizeof *headers);

    source->headers = headers;
    source->header_count = json_array_size(records);
    for (size_t i = 0; i < source->header_count; i++) {
        headers[i].key = read_text(json_array_get(records, i), "header", arena);
        if (!read_column(json_array_get(records, i), arena, &headers[i].column)) {
            return false;
        }
    }
    return true;
}

static enum window_kind read_window(const char *name)
{
    enum window_kind kind = name ? WINDOW_SESSION : WINDOW_NONE;

    while (kind && strcmp(window_kind_name(kind), name) != 0) {
        kind--;
    }
    return kind;
}

struct ksql_source *records_read_source(json_t *record, struct arena *arena, struct error *err)
{
    struct ksql_source *source = arena_alloc(arena, 1, sizeof *source);
    const char *topic = read_text(record, "topic", arena);

    *source = (struct ksql_source){
        .name = read_text(record, "name", arena),
        .is_table = json_is_true(json_object_get(record, "table")),
        .is_read_only = json_is_true(json_object_get(record, "read_only")),
        .is_legacy = json_is_true(json_object_get(record, "legacy")),
        .legacy_key = read_text(record, "legacy_key", arena),
        .view = read_text(record, "view", arena),
        .topic = topic,
        .key = {.topic = topic, .is_key = true},
        .value = {.topic = topic},
        .window = read_window(read_text(record, "window", arena)),
        .window_size_ms = json_integer_value(json_object_get(record, "window_ms")),
        .time = {.column = read_text(record, "time_column", arena),
                 .format = read_text(record, "time_format", arena)},
    };
    error_set(err, ERROR_STORAGE, "a source in the catalog is damaged");
    return source->name && read_part(json_object_get(record, "key"), arena, &source->key, err) &&
                   read_part(json_object_get(record, "value"), arena, &source->value, err) &&
                   read_headers(json_object_get(record, "headers"), arena, source) &&
                   ksql_bind_time_rule(source, arena, err)
               ? source
               : NULL;
}
