#include <stdio.h>

#include "base/text.h"
#include "format/base64.h"
#include "format/record/datum_json.h"
#include "format/record/decimal.h"
#include "format/record/java_map.h"
#include "format/record/kept_schema.h"
#include "format/record/workspace.h"

/*
 * Connect reads a number where it wants a string, and the like, as null. Only a struct
 * then notices that the null was required, so `in_struct` says whether one is above.
 * `node` is NULL for a member that is missing.
 */
static bool read_value(struct datum_json *json, const struct weir_schema *schema,
                       const struct json_node *node, bool in_struct, struct weir_datum *out);

static void *allocate(struct datum_json *json, size_t count, size_t size)
{
    return json->workspace->allocate(json->workspace, count, size);
}

static const char *kind_name(const struct json_node *node)
{
    static const char *const names[] = {"NULL",   "BOOLEAN", "BOOLEAN", "NUMBER",
                                        "NUMBER", "STRING",  "ARRAY",   "OBJECT"};

    return names[node->kind];
}

static bool scan_number(const struct json_node *node, struct decimal_text *out)
{
    return (node->kind == JSON_KIND_INTEGER || node->kind == JSON_KIND_FRACTION) &&
           decimal_scan(node->text, out);
}

/* The low 64 bits, and 0 for what is no number. */
static inline int64_t integer_of(const struct json_node *node)
{
    struct decimal_text decimal;

    if (node->kind != JSON_KIND_INTEGER) {
        return scan_number(node, &decimal) ? decimal_text_to_integer(&decimal) : 0;
    }
    bool is_negative = node->text.data[0] == '-';
    uint64_t magnitude = 0;

    for (size_t i = is_negative; i < node->text.length; i++) {
        magnitude = magnitude * 10 + (uint64_t)(node->text.data[i] - '0');
    }
    return (int64_t)(is_negative ? -magnitude : magnitude);
}

static struct weir_datum real_of(enum weir_datum_type type, const struct json_node *node)
{
    struct decimal_text decimal;

    return datum_real(type, scan_number(node, &decimal)
                                ? decimal_text_to_real(&decimal, type == WEIR_DATUM_FLOAT32)
                                : 0);
}

/* The members of an object, each once. The values are for `member_node`, and yet to be read. */
static struct weir_entry *list_members(struct datum_json *json, const struct json_node *object,
                                       bool is_linked, size_t *count)
{
    struct weir_entry *entries = allocate(json, object->count, sizeof *entries);
    const struct json_node *name = object + 1;

    for (size_t i = 0; i < object->count; i++, name = json_node_next(name + 1)) {
        entries[i].key = datum_string(name->text);
        entries[i].value.integer = name + 1 - object;
    }
    *count = is_linked
                 ? java_map_linked(entries, object->count).map.count
                 : java_map_hashed(entries, object->count, JAVA_MAP_DEFAULT_CAPACITY).map.count;
    return entries;
}

static const struct json_node *member_node(const struct json_node *object,
                                           const struct weir_entry *entry)
{
    return object + entry->value.integer;
}

static bool spend(struct datum_json *json, size_t size)
{
    if (size > json->allowance) {
        return FAIL_DATA(json->err, "With its missing fields and defaults, the value would be over "
                                    "256 times the size of its JSON.");
    }
    json->allowance -= size;
    return true;
}

/* Connect's messages do not say where. The innermost field does. */
static bool blame_field(struct datum_json *json, const char *name)
{
    if (!json->err->cause[0]) {
        struct slice shown = text_truncate(slice_of(name), sizeof json->err->cause / 2);

        snprintf(json->err->cause, sizeof json->err->cause, "It is in the field \"%.*s\".",
                 SLICE_ARGUMENTS(shown));
    }
    return false;
}

/* Connect takes an object as its values, and anything else as empty. */
static bool read_array(struct datum_json *json, const struct weir_schema *values,
                       const struct json_node *node, bool in_struct, struct weir_datum *out)
{
    size_t count = node->count;
    const struct weir_entry *members =
        node->kind == JSON_KIND_OBJECT ? list_members(json, node, true, &count) : NULL;
    struct weir_datum *items = allocate(json, count, sizeof *items);
    const struct json_node *item = node + 1;

    for (size_t i = 0; i < count; i++, item = json_node_next(item)) {
        item = members ? member_node(node, &members[i]) : item;
        if (!read_value(json, values, item, in_struct, &items[i])) {
            return false;
        }
    }
    *out = datum_array(items, count);
    return true;
}

static bool read_object(struct datum_json *json, const struct weir_schema *values,
                        const struct json_node *node, bool in_struct, struct weir_datum *out)
{
    size_t count;

    if (node->kind != JSON_KIND_OBJECT) {
        return FAIL_DATA(json->err,
                         "Maps with string fields should be encoded as JSON objects, but found %s",
                         kind_name(node));
    }
    struct weir_entry *entries = list_members(json, node, false, &count);

    for (size_t i = 0; i < count; i++) {
        if (!read_value(json, values, member_node(node, &entries[i]), in_struct,
                        &entries[i].value)) {
            return false;
        }
    }
    *out = datum_map(entries, count);
    return true;
}

static bool read_pairs(struct datum_json *json, const struct weir_schema *schema,
                       const struct json_node *node, bool in_struct, struct weir_datum *out)
{
    if (node->kind != JSON_KIND_ARRAY) {
        return FAIL_DATA(json->err,
                         "Maps with non-string fields should be encoded as JSON array of tuples, "
                         "but found %s",
                         kind_name(node));
    }
    struct weir_entry *entries = allocate(json, node->count, sizeof *entries);
    const struct json_node *pair = node + 1;

    for (size_t i = 0; i < node->count; i++, pair = json_node_next(pair)) {
        if (pair->kind != JSON_KIND_ARRAY) {
            return FAIL_DATA(json->err, "Found invalid map entry instead of array tuple: %s",
                             kind_name(pair));
        }
        if (pair->count != 2) {
            return FAIL_DATA(json->err, "Found invalid map entry, expected length 2 but found :%u",
                             pair->count);
        }
        if (!read_value(json, schema->keys, pair + 1, in_struct, &entries[i].key) ||
            !read_value(json, schema->values, json_node_next(pair + 1), in_struct,
                        &entries[i].value)) {
            return false;
        }
    }
    *out = java_map_hashed(entries, node->count, JAVA_MAP_DEFAULT_CAPACITY);
    return true;
}

static bool read_struct(struct datum_json *json, const struct weir_schema *schema,
                        const struct json_node *node, struct weir_datum *out)
{
    if (node->kind != JSON_KIND_OBJECT) {
        return FAIL_DATA(json->err, "Structs should be encoded as JSON objects, but found %s",
                         kind_name(node));
    }
    const struct slice *names = kept_schema(schema)->field_names;
    struct weir_datum *fields = allocate(json, schema->field_count, sizeof *fields);
    const struct json_node *name = node + 1;

    /* Each field first holds the distance to its node. Members mostly come in the fields' order. */
    for (size_t i = 0; i < node->count; i++, name = json_node_next(name + 1)) {
        bool is_in_place = i < schema->field_count && slice_equal(names[i], name->text);
        size_t index = is_in_place ? i : schema_find_field(schema, name->text);

        if (index != NO_FIELD) {
            fields[index].integer = name + 1 - node;
        }
    }
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct json_node *member = fields[i].integer ? node + fields[i].integer : NULL;

        if ((!member && !spend(json, sizeof *fields + names[i].length)) ||
            !read_value(json, schema->fields[i].schema, member, true, &fields[i])) {
            return blame_field(json, names[i].data);
        }
    }
    *out = datum_struct(schema, fields);
    return true;
}

static bool read_decimal(struct datum_json *json, const struct kept_schema *kept,
                         const struct json_node *node, struct weir_datum *out)
{
    struct decimal_text decimal;
    struct slice bytes;

    if (scan_number(node, &decimal)) {
        *out = decimal_text_to_datum(&decimal, json->workspace);
        return true;
    }
    if (node->kind != JSON_KIND_STRING) {
        return FAIL_DATA(json->err,
                         "Invalid type for Decimal, underlying representation should be numeric or "
                         "bytes but was %s",
                         kind_name(node));
    }
    if (!kept->has_scale || !base64_decode(node->text, workspace_arena(json->workspace), &bytes) ||
        !bytes.length) {
        return FAIL_DATA(json->err, "Invalid bytes for Decimal field");
    }
    *out = decimal_from_bytes(bytes, kept->scale);
    return true;
}

static bool read_instant(struct datum_json *json, const struct weir_schema *schema,
                         const struct json_node *node, struct weir_datum *out)
{
    bool is_timestamp = schema_logical(schema) == LOGICAL_TIMESTAMP;
    int64_t number = integer_of(node);

    if (node->kind != JSON_KIND_INTEGER ||
        !(is_timestamp || (text_to_integer(node->text, &number) && number == (int32_t)number))) {
        return FAIL_DATA(
            json->err, "Invalid type for %s, underlying representation should be %s but was %s",
            strrchr(schema->name, '.') + 1, is_timestamp ? "integral" : "integer", kind_name(node));
    }
    return logical_decode_instant(schema_logical(schema), number, out, json->err);
}

static bool read_text(struct datum_json *json, const struct weir_schema *schema,
                      const struct json_node *node, bool in_struct, struct weir_datum *out)
{
    struct slice bytes;

    if (node->kind != JSON_KIND_STRING) {
        *out = DATUM_NULL;
        return !in_struct || schema_validate(schema, out, NULL, json->err);
    }
    if (schema->type == WEIR_DATUM_STRING) {
        *out = datum_string(node->text);
        return true;
    }
    if (!base64_decode(node->text, workspace_arena(json->workspace), &bytes)) {
        return FAIL_DATA(json->err, "Invalid bytes field");
    }
    *out = datum_bytes(bytes);
    return true;
}

static bool read_schemaless(struct datum_json *json, const struct json_node *node,
                            struct weir_datum *out)
{
    switch (node->kind) {
    case JSON_KIND_NULL:
        *out = DATUM_NULL;
        break;
    case JSON_KIND_FALSE:
    case JSON_KIND_TRUE:
        *out = datum_boolean(node->kind == JSON_KIND_TRUE);
        break;
    case JSON_KIND_INTEGER:
        *out = datum_integer(WEIR_DATUM_INT64, integer_of(node));
        break;
    case JSON_KIND_FRACTION:
        *out = real_of(WEIR_DATUM_FLOAT64, node);
        break;
    case JSON_KIND_STRING:
        *out = datum_string(node->text);
        break;
    case JSON_KIND_ARRAY:
        return read_array(json, NULL, node, false, out);
    case JSON_KIND_OBJECT:
        return read_object(json, NULL, node, false, out);
    }
    return true;
}

static bool read_value(struct datum_json *json, const struct weir_schema *schema,
                       const struct json_node *node, bool in_struct, struct weir_datum *out)
{
    if (!schema) {
        return read_schemaless(json, node, out);
    }
    if (!node || node->kind == JSON_KIND_NULL) {
        *out = json->nulls_take_defaults ? schema->default_value : DATUM_NULL;
        if (datum_is_null(out) && !schema->optional) {
            return FAIL_DATA(json->err, "Invalid null value for required %s field",
                             datum_type_name(schema->type));
        }
        return spend(json, kept_schema(schema)->default_size);
    }
    switch (kept_schema(schema)->value_type) {
    case WEIR_DATUM_BOOLEAN:
        *out = datum_boolean(node->kind == JSON_KIND_TRUE);
        return true;
    case WEIR_DATUM_FLOAT32:
    case WEIR_DATUM_FLOAT64:
        *out = real_of(schema->type, node);
        return true;
    case WEIR_DATUM_STRING:
    case WEIR_DATUM_BYTES:
        return read_text(json, schema, node, in_struct, out);
    case WEIR_DATUM_DECIMAL:
        return read_decimal(json, kept_schema(schema), node, out);
    case WEIR_DATUM_INSTANT:
        return read_instant(json, schema, node, out);
    case WEIR_DATUM_ARRAY:
        return read_array(json, schema->values, node, in_struct, out);
    case WEIR_DATUM_MAP:
        return schema->keys && schema->keys->type != WEIR_DATUM_STRING
                   ? read_pairs(json, schema, node, in_struct, out)
                   : read_object(json, schema->values, node, in_struct, out);
    case WEIR_DATUM_STRUCT:
        return read_struct(json, schema, node, out);
    default:
        *out = datum_integer(schema->type, integer_of(node));
        return true;
    }
}

bool datum_json_read(struct datum_json *json, const struct weir_schema *schema,
                     const struct json_node *node, struct weir_datum *out)
{
    return read_value(json, schema, node, false, out);
}

/* Schemas */

static const struct json_node *member_of_kind(const struct json_node *object, const char *name,
                                              enum json_kind kind)
{
    const struct json_node *member = json_node_member(object, name);

    return member && member->kind == kind ? member : NULL;
}

static bool copy_name(struct datum_json *json, struct slice text, const char **out)
{
    *out = datum_copy_text(json->workspace, text).data;
    return strlen(*out) == text.length ||
           FAIL_DATA(json->err, "A name or text in a schema may not hold the character U+0000.");
}

/* It stays NULL unless the member is a string. */
static bool read_name(struct datum_json *json, const struct json_node *object, const char *name,
                      const char **out)
{
    const struct json_node *member = member_of_kind(object, name, JSON_KIND_STRING);

    return !member || copy_name(json, member->text, out);
}

static bool read_type(struct datum_json *json, const struct json_node *node,
                      struct weir_schema *draft)
{
    const struct json_node *type = member_of_kind(node, "type", JSON_KIND_STRING);

    if (!type) {
        return FAIL_DATA(json->err, "Schema must contain 'type' field");
    }
    for (draft->type = WEIR_DATUM_BOOLEAN; draft->type <= WEIR_DATUM_STRUCT; draft->type++) {
        if (slice_equal(type->text, slice_of(datum_json_type_names[draft->type]))) {
            return true;
        }
    }
    return FAIL_DATA(json->err, "Unknown schema type: %.*s", SLICE_ARGUMENTS(type->text));
}

static bool read_fields(struct datum_json *json, const struct json_node *node,
                        struct weir_schema *draft)
{
    const struct json_node *list = member_of_kind(node, "fields", JSON_KIND_ARRAY);

    if (!list) {
        return FAIL_DATA(json->err, "Struct schema's \"fields\" argument is not an array.");
    }
    struct weir_field *fields = allocate(json, list->count, sizeof *fields);
    const struct json_node *item = list + 1;

    for (size_t i = 0; i < list->count; i++, item = json_node_next(item)) {
        if (!read_name(json, item, "field", &fields[i].name)) {
            return false;
        }
        if (!fields[i].name) {
            return FAIL_DATA(json->err, "Struct schema's field name not specified properly");
        }
        if (!datum_json_read_schema(json, item, &fields[i].schema)) {
            return false;
        }
    }
    draft->fields = fields;
    draft->field_count = list->count;
    return true;
}

static bool read_map_schemas(struct datum_json *json, const struct json_node *node,
                             struct weir_schema *draft)
{
    const struct json_node *keys = json_node_member(node, "keys");
    const struct json_node *values = json_node_member(node, "values");

    if (!keys || !values) {
        return FAIL_DATA(json->err, "Map schema did not specify the %s type",
                         keys ? "value" : "key");
    }
    if (!datum_json_read_schema(json, keys, &draft->keys) ||
        !datum_json_read_schema(json, values, &draft->values)) {
        return false;
    }
    return (draft->keys && draft->values) ||
           FAIL_AS(json->err, SCHEMA_EXCEPTION, "%sSchema cannot be null.",
                   draft->keys ? "value" : "key");
}

static bool read_children(struct datum_json *json, const struct json_node *node,
                          struct weir_schema *draft)
{
    const struct json_node *items = json_node_member(node, "items");

    switch (draft->type) {
    case WEIR_DATUM_ARRAY:
        return items && items->kind != JSON_KIND_NULL
                   ? datum_json_read_schema(json, items, &draft->values)
                   : FAIL_DATA(json->err, "Array schema did not specify the element type");
    case WEIR_DATUM_MAP:
        return read_map_schemas(json, node, draft);
    case WEIR_DATUM_STRUCT:
        return read_fields(json, node, draft);
    default:
        return true;
    }
}

static bool read_parameters(struct datum_json *json, const struct json_node *node,
                            struct weir_schema *draft)
{
    const struct json_node *object = member_of_kind(node, "parameters", JSON_KIND_OBJECT);
    const struct weir_entry *members =
        object ? list_members(json, object, true, &draft->parameter_count) : NULL;
    struct weir_parameter *parameters = allocate(json, draft->parameter_count, sizeof *parameters);

    for (size_t i = 0; members && i < draft->parameter_count; i++) {
        const struct json_node *value = member_node(object, &members[i]);

        if (value->kind != JSON_KIND_STRING) {
            return FAIL_DATA(json->err, "Schema parameters must have string values.");
        }
        if (!copy_name(json, datum_slice(&members[i].key), &parameters[i].name) ||
            !copy_name(json, value->text, &parameters[i].value)) {
            return false;
        }
    }
    draft->parameters = parameters;
    return true;
}

/* `*schema` is as yet without the default. */
static bool add_default(struct datum_json *json, const struct json_node *node,
                        const struct weir_schema **schema)
{
    struct weir_schema draft = **schema;

    if (!datum_json_read(json, *schema, node, &draft.default_value)) {
        return false;
    }
    /* Connect takes no struct as a default, since it has a schema from before the default. */
    if (draft.default_value.type == WEIR_DATUM_STRUCT ||
        (datum_is_null(&draft.default_value) && !draft.optional)) {
        return FAIL_AS(json->err, SCHEMA_EXCEPTION, "Invalid default value");
    }
    *schema = schema_build(json->workspace, &draft, json->err);
    return *schema != NULL;
}

bool datum_json_read_schema(struct datum_json *json, const struct json_node *node,
                            const struct weir_schema **out)
{
    const struct json_node *version = member_of_kind(node, "version", JSON_KIND_INTEGER);
    const struct json_node *default_value = json_node_member(node, "default");
    /* Not on the stack, since this recurses as deep as the text is nested. */
    struct weir_schema *draft = allocate(json, 1, sizeof *draft);

    *out = NULL;
    if (node->kind == JSON_KIND_NULL) {
        return true;
    }
    draft->optional = member_of_kind(node, "optional", JSON_KIND_TRUE) != NULL;
    draft->has_version = version != NULL;
    draft->version = version ? (int32_t)integer_of(version) : 0;
    if (!read_type(json, node, draft) || !read_children(json, node, draft) ||
        !read_name(json, node, "name", &draft->name) ||
        !read_name(json, node, "doc", &draft->doc) || !read_parameters(json, node, draft)) {
        return false;
    }
    *out = schema_build(json->workspace, draft, json->err);
    return *out && (!default_value || add_default(json, default_value, out));
}
