#include "format/avro/from_connect.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/json.h"
#include "format/avro/schema.h"
#include "format/record/kept_schema.h"

struct maker {
    const struct avro_mapping *mapping;
    struct arena arena;
    json_t *defined; /* The full names so far. */
    json_t *unnamed; /* From a schema's address to the name that it was given. */
    size_t unnamed_structs;
    size_t unnamed_entries;
    size_t type_count;
    int depth;
    bool has_failed;
    struct weir_error *err;
};

static json_t *make_type(struct maker *maker, const struct weir_schema *schema, const char *space);

const char *avro_connect_parameter(const struct weir_schema *schema, const char *name)
{
    for (size_t i = 0; i < schema->parameter_count; i++) {
        if (strcmp(schema->parameters[i].name, name) == 0) {
            return schema->parameters[i].value;
        }
    }
    return NULL;
}

static const char *parameter_of(struct maker *maker, const struct weir_schema *schema,
                                const char *prefix, const char *name)
{
    return avro_connect_parameter(schema, arena_printf(&maker->arena, "%s%s", prefix, name));
}

bool avro_is_connect_union(const struct weir_schema *schema)
{
    return schema->type == WEIR_DATUM_STRUCT && schema->name &&
           strcmp(schema->name, AVRO_UNION_NAME) == 0;
}

static bool has_text_keys(const struct weir_schema *map)
{
    return map->keys->type == WEIR_DATUM_STRING && !map->keys->optional;
}

static void set_text(json_t *object, const char *name, const char *text)
{
    if (text) {
        json_object_set_new(object, name, json_of_text(slice_of(text)));
    }
}

/* Names */

const char *avro_scrub_name(const char *name, struct arena *arena)
{
    char *scrubbed = arena_bytes(arena, 3 * strlen(name) + 2);
    char *next = scrubbed;

    if (!isalpha((uint8_t)name[0]) && name[0] != '_') {
        *next++ = 'x';
    }
    for (; *name; name++) {
        if (isalnum((uint8_t)*name)) {
            *next++ = *name;
        } else {
            next += strchr("_ -.*", *name) ? sprintf(next, "_")
                                           : sprintf(next, "_%02X", (uint8_t)*name);
        }
    }
    *next = '\0';
    return scrubbed;
}

/* Java takes letters of any alphabet. */
static const char *check_name(struct maker *maker, const char *name)
{
    bool is_valid = name[0] && !isdigit((uint8_t)name[0]);

    if (maker->mapping->scrubs_names) {
        return avro_scrub_name(name, &maker->arena);
    }
    for (const char *next = name; *next; next++) {
        is_valid &= isalnum((uint8_t)*next) || *next == '_' || *next & 0x80;
    }
    if (!is_valid && !maker->has_failed) {
        failure_set(maker->err, DATA_EXCEPTION, "Avro does not allow the name \"%s\"", name);
        strcpy(maker->err->hint, "Rename it, or set the converter's scrub.invalid.names=true.");
        maker->has_failed = true;
    }
    return name;
}

static const char *check_space(struct maker *maker, struct slice space)
{
    char *rest = arena_text(&maker->arena, space);
    const char *checked = maker->mapping->scrubs_names ? "" : rest;

    while (maker->mapping->scrubs_names && space.length && rest) {
        checked = arena_printf(&maker->arena, "%s%s%s", checked, checked[0] ? "." : "",
                               avro_scrub_name(strsep(&rest, "."), &maker->arena));
    }
    return checked;
}

/*
 * Starts a named type inside the namespace `*space`, which becomes the type's own. For one that
 * is defined already it gives a string.
 */
static json_t *make_named(struct maker *maker, const char *kind, const char *given,
                          const char **space)
{
    const char *dot = strrchr(given, '.');
    const char *name = check_name(maker, dot ? dot + 1 : given);
    const char *own = check_space(maker, (struct slice){given, dot ? (size_t)(dot - given) : 0});
    const char *full = arena_printf(&maker->arena, "%s%s%s", own, own[0] ? "." : "", name);
    bool is_at_home = strcmp(own, *space) == 0;

    if (json_object_get(maker->defined, full)) {
        return json_of_text(slice_of(is_at_home ? name : full));
    }
    json_t *type = json_pack("{ss}", "type", kind);

    json_object_set_new_nocheck(maker->defined, full, json_true());
    set_text(type, "name", name);
    set_text(type, "namespace", is_at_home ? NULL : own);
    *space = own;
    return type;
}

/* The second is ConnectDefault2, and so on. */
static const char *name_unnamed(struct maker *maker, const struct weir_schema *schema,
                                const char *stem, size_t *count)
{
    const char *key = arena_printf(&maker->arena, "%p", (const void *)schema);

    if (!json_object_get(maker->unnamed, key)) {
        set_text(maker->unnamed, key,
                 ++*count > 1 ? arena_printf(&maker->arena, "%s%zu", stem, *count) : stem);
    }
    return json_string_value(json_object_get(maker->unnamed, key));
}

/* Defaults */

static json_t *make_default(struct maker *maker, const struct weir_schema *schema,
                            const struct weir_datum *value);

static json_t *make_latin(struct slice bytes)
{
    struct buffer text = {0};

    for (size_t i = 0; i < bytes.length; i++) {
        uint8_t byte = (uint8_t)bytes.data[i];

        if (byte >= 0x80) {
            buffer_append_byte(&text, 0xc0 | byte >> 6);
        }
        buffer_append_byte(&text, byte >= 0x80 ? byte & 0xbf : byte);
    }
    json_t *string = json_stringn(buffer_text(&text), text.length);

    buffer_free(&text);
    return string;
}

static json_t *make_map_default(struct maker *maker, const struct weir_schema *schema,
                                const struct weir_datum *map)
{
    json_t *all = has_text_keys(schema) ? json_object() : json_array();

    for (size_t i = 0; i < map->map.count; i++) {
        const struct weir_entry *entry = &map->map.entries[i];
        json_t *value = make_default(maker, schema->values, &entry->value);

        if (has_text_keys(schema)) {
            json_object_set_new(all, arena_text(&maker->arena, datum_slice(&entry->key)), value);
        } else {
            json_array_append_new(all, json_pack("{so so}", "key",
                                                 make_default(maker, schema->keys, &entry->key),
                                                 "value", value));
        }
    }
    return all;
}

static json_t *make_container_default(struct maker *maker, const struct weir_schema *schema,
                                      const struct weir_datum *value)
{
    json_t *all = value->type == WEIR_DATUM_ARRAY ? json_array() : json_object();

    for (size_t i = 0; value->type == WEIR_DATUM_ARRAY && i < value->array.count; i++) {
        json_array_append_new(all, make_default(maker, schema->values, &value->array.items[i]));
    }
    for (size_t i = 0; value->type == WEIR_DATUM_STRUCT && i < schema->field_count; i++) {
        const struct weir_datum *field = datum_field(value, i, true);

        if (avro_is_connect_union(schema) && !datum_is_null(field)) {
            json_decref(all);
            return make_default(maker, schema->fields[i].schema, field);
        }
        json_object_set_new(all, check_name(maker, schema->fields[i].name),
                            make_default(maker, schema->fields[i].schema, field));
    }
    return all;
}

static json_t *make_default(struct maker *maker, const struct weir_schema *schema,
                            const struct weir_datum *value)
{
    switch (value->type) {
    case WEIR_DATUM_NULL:
        return json_null();
    case WEIR_DATUM_BOOLEAN:
        return json_boolean(value->boolean);
    case WEIR_DATUM_FLOAT32:
    case WEIR_DATUM_FLOAT64:
        return isfinite(value->real) ? json_real(value->real)
               : isnan(value->real)  ? json_string("NaN")
                                     : json_string(value->real > 0 ? "Infinity" : "-Infinity");
    case WEIR_DATUM_STRING:
        return json_of_text(datum_slice(value));
    case WEIR_DATUM_BYTES:
    case WEIR_DATUM_DECIMAL:
        return make_latin(datum_slice(value));
    case WEIR_DATUM_MAP:
        return make_map_default(maker, schema, value);
    case WEIR_DATUM_ARRAY:
    case WEIR_DATUM_STRUCT:
        return make_container_default(maker, schema, value);
    default:
        return json_integer(schema_logical(schema) == LOGICAL_DATE ? value->integer / MILLIS_PER_DAY
                                                                   : value->integer);
    }
}

/* Types */

static json_t *make_field(struct maker *maker, const char *name, const struct weir_schema *schema,
                          const char *doc, const char *space)
{
    json_t *field = json_object();

    set_text(field, "name", check_name(maker, name));
    json_object_set_new(field, "type", make_type(maker, schema, space));
    set_text(field, "doc", doc);
    if (schema->optional || !datum_is_null(&schema->default_value)) {
        json_object_set_new(field, "default", make_default(maker, schema, &schema->default_value));
    }
    return field;
}

static json_t *make_record(struct maker *maker, const struct weir_schema *schema, const char *space)
{
    const char *name = schema->name
                           ? schema->name
                           : name_unnamed(maker, schema, AVRO_UNNAMED, &maker->unnamed_structs);
    json_t *type = make_named(maker, "record", name, &space);
    json_t *fields = json_array();

    for (size_t i = 0; json_is_object(type) && i < schema->field_count; i++) {
        const struct weir_field *field = &schema->fields[i];

        json_array_append_new(
            fields, make_field(maker, field->name, field->schema,
                               parameter_of(maker, schema, AVRO_FIELD_DOC, field->name), space));
    }
    set_text(type, "doc", avro_connect_parameter(schema, AVRO_RECORD_DOC));
    json_object_set_new(type, "fields", fields);
    return type;
}

/* Avro's maps have only strings for keys, so any other is an array of entries. */
static json_t *make_map(struct maker *maker, const struct weir_schema *schema, const char *space)
{
    if (has_text_keys(schema)) {
        return json_pack("{ss so}", "type", "map", "values",
                         make_type(maker, schema->values, space));
    }
    const char *name = schema->name
                           ? schema->name
                           : name_unnamed(maker, schema, AVRO_MAP_ENTRY, &maker->unnamed_entries);
    json_t *entry = make_named(maker, "record", name, &space);

    if (json_is_object(entry)) {
        json_t *key = make_field(maker, "key", schema->keys, NULL, space);
        json_t *value = make_field(maker, "value", schema->values, NULL, space);

        json_object_set_new(entry, "fields", json_pack("[oo]", key, value));
        set_text(entry, "connect.internal.type", strcmp(name, AVRO_MAP_ENTRY) ? "MapEntry" : NULL);
    }
    return json_pack("{ss so}", "type", "array", "items", entry);
}

static json_t *make_enum(struct maker *maker, const struct weir_schema *schema, const char *space)
{
    const char *name = avro_connect_parameter(schema, AVRO_ENUM_NAME);
    const char *simple = strrchr(name, '.') ? strrchr(name, '.') + 1 : name;
    json_t *type = make_named(maker, "enum", name, &space);
    json_t *symbols = json_array();

    for (size_t i = 0; i < schema->parameter_count; i++) {
        if (slice_starts_with(slice_of(schema->parameters[i].name), slice_of(AVRO_ENUM_NAME "."))) {
            json_array_append_new(symbols, json_of_text(slice_of(schema->parameters[i].value)));
        }
    }
    set_text(type, "doc", parameter_of(maker, schema, AVRO_ENUM_DOC, simple));
    json_object_set_new(type, "symbols", symbols);
    set_text(type, "default", parameter_of(maker, schema, AVRO_ENUM_DEFAULT, simple));
    return type;
}

static json_t *make_bytes(struct maker *maker, const struct weir_schema *schema, const char *space)
{
    const char *size = avro_connect_parameter(schema, AVRO_FIXED_SIZE);
    const char *precision = avro_connect_parameter(schema, AVRO_PRECISION);

    if (schema_logical(schema) == LOGICAL_DECIMAL) {
        return json_pack("{ss si si}", "type", "bytes", "scale", kept_schema(schema)->scale,
                         "precision",
                         precision ? (int)strtol(precision, NULL, 10) : AVRO_USUAL_PRECISION);
    }
    if (!size || !schema->name) {
        return json_pack("{ss}", "type", "bytes");
    }
    json_t *type = make_named(maker, "fixed", schema->name, &space);

    json_object_set_new(type, "size", json_integer(strtol(size, NULL, 10)));
    return type;
}

static void add_metadata(struct maker *maker, const struct weir_schema *schema, json_t *type)
{
    json_t *parameters = json_object();

    for (size_t i = 0; i < schema->parameter_count; i++) {
        if (strcmp(schema->parameters[i].name, AVRO_FIELD_DEFAULT) != 0) {
            set_text(parameters, schema->parameters[i].name, schema->parameters[i].value);
        }
    }
    set_text(type, "connect.doc", schema->doc);
    if (schema->has_version) {
        json_object_set_new(type, "connect.version", json_integer(schema->version));
    }
    if (json_object_size(parameters)) {
        json_object_set(type, "connect.parameters", parameters);
    }
    if (!datum_is_null(&schema->default_value) &&
        !avro_connect_parameter(schema, AVRO_FIELD_DEFAULT)) {
        json_object_set_new(type, "connect.default",
                            make_default(maker, schema, &schema->default_value));
    }
    set_text(type, "connect.name", schema->name);
    set_text(type, "connect.type",
             schema->type == WEIR_DATUM_INT8    ? "int8"
             : schema->type == WEIR_DATUM_INT16 ? "int16"
                                                : NULL);
    json_decref(parameters);
}

/* It takes the type, and gives it or its short form. */
static json_t *annotate(struct maker *maker, const struct weir_schema *schema, json_t *type)
{
    static const char *const logical_names[] = {[LOGICAL_DECIMAL] = "decimal",
                                                [LOGICAL_DATE] = "date",
                                                [LOGICAL_TIME] = "time-millis",
                                                [LOGICAL_TIMESTAMP] = "timestamp-millis"};

    if (maker->mapping->keeps_metadata) {
        add_metadata(maker, schema, type);
    }
    set_text(type, "logicalType", logical_names[schema_logical(schema)]);
    for (size_t i = 0; i < schema->parameter_count; i++) {
        if (slice_starts_with(slice_of(schema->parameters[i].name), slice_of("avro"))) {
            set_text(type, schema->parameters[i].name, schema->parameters[i].value);
        }
    }
    json_t *shortest =
        json_incref(json_object_size(type) == 1 ? json_object_get(type, "type") : type);

    json_decref(type);
    return shortest;
}

/* In a union, an enum that became a string could not be told from one. */
static json_t *make_required(struct maker *maker, const struct weir_schema *schema, bool is_branch,
                             const char *space)
{
    static const char *const primitives[] = {
        [WEIR_DATUM_BOOLEAN] = "boolean", [WEIR_DATUM_INT8] = "int",
        [WEIR_DATUM_INT16] = "int",       [WEIR_DATUM_INT32] = "int",
        [WEIR_DATUM_INT64] = "long",      [WEIR_DATUM_FLOAT32] = "float",
        [WEIR_DATUM_FLOAT64] = "double",  [WEIR_DATUM_STRING] = "string"};
    json_t *type;

    if (schema->type == WEIR_DATUM_STRUCT) {
        type = make_record(maker, schema, space);
    } else if (schema->type == WEIR_DATUM_MAP) {
        type = make_map(maker, schema, space);
    } else if (schema->type == WEIR_DATUM_ARRAY) {
        type =
            json_pack("{ss so}", "type", "array", "items", make_type(maker, schema->values, space));
    } else if (schema->type == WEIR_DATUM_BYTES) {
        type = make_bytes(maker, schema, space);
    } else if (schema->type == WEIR_DATUM_STRING && (maker->mapping->is_enhanced || is_branch) &&
               avro_connect_parameter(schema, AVRO_ENUM_NAME)) {
        type = make_enum(maker, schema, space);
    } else {
        type = json_pack("{ss}", "type", primitives[schema->type]);
    }
    return annotate(maker, schema, type);
}

static bool is_within_limits(struct maker *maker, const struct weir_schema *schema)
{
    bool has_parts =
        (schema->type != WEIR_DATUM_MAP || schema->keys) &&
        (schema->values || (schema->type != WEIR_DATUM_MAP && schema->type != WEIR_DATUM_ARRAY));

    if (!maker->has_failed &&
        (!has_parts || maker->depth > AVRO_MAX_DEPTH || ++maker->type_count > AVRO_MAX_TYPES)) {
        failure_set(maker->err, DATA_EXCEPTION,
                    has_parts ? "the schema is too large, or nests too deeply, for Avro"
                              : "the schema has a collection with no schema for its elements");
        maker->has_failed = true;
    }
    return !maker->has_failed;
}

/* A field's default must fit the first branch of its union. */
static json_t *make_type(struct maker *maker, const struct weir_schema *schema, const char *space)
{
    bool is_union = avro_is_connect_union(schema);

    if (!is_within_limits(maker, schema)) {
        return json_null();
    }
    json_t *branches = json_array();

    maker->depth++;
    for (size_t i = 0; i < (is_union ? schema->field_count : 1); i++) {
        const struct weir_schema *branch = is_union ? schema->fields[i].schema : schema;

        json_array_append_new(branches, !is_union || is_within_limits(maker, branch)
                                            ? make_required(maker, branch, is_union, space)
                                            : json_null());
    }
    maker->depth--;
    if (schema->optional) {
        json_array_insert_new(branches,
                              datum_is_null(&schema->default_value) ? 0 : json_array_size(branches),
                              json_string("null"));
    }
    json_t *type =
        json_incref(is_union || schema->optional ? branches : json_array_get(branches, 0));

    json_decref(branches);
    return type;
}

bool avro_from_connect(const struct weir_schema *schema, const struct avro_mapping *mapping,
                       struct buffer *out, struct weir_error *err)
{
    struct maker maker = {
        .mapping = mapping, .defined = json_object(), .unnamed = json_object(), .err = err};
    json_t *type = make_type(&maker, schema, "");
    char *text = json_dumps(type, JSON_COMPACT | JSON_ENCODE_ANY);

    buffer_append_text(out, text ? text : "");
    free(text);
    json_decref(type);
    json_decref(maker.defined);
    json_decref(maker.unnamed);
    arena_free(&maker.arena);
    return !maker.has_failed;
}
