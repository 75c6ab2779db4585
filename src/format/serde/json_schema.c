#include "format/serde/json_schema.h"

#include <stdlib.h>

#include "base/text.h"
#include "data/ksql_type.h"
#include "data/numeric.h"
#include "format/avro/mapping.h"
#include "format/serde/registered.h"

enum {
    MOST_DEPTH = 100,
    MOST_TYPES = 200000, /* With each use of a definition counted in full. */
};

/* The first row that fits a schema gives its type. */
static const struct spelling {
    enum type_id id;
    const char *type;
    const char *connect_type;
    const char *title;
} spellings[] = {
    {TYPE_NUMERIC, "number", "bytes", WEIR_DECIMAL_NAME},
    {TYPE_DATE, "integer", "int32", WEIR_DATE_NAME},
    {TYPE_TIME, "integer", "int32", WEIR_TIME_NAME},
    {TYPE_TIMESTAMP, "integer", "int64", WEIR_TIMESTAMP_NAME},
    {TYPE_INTEGER, "integer", "int32", NULL},
    {TYPE_INTEGER, "integer", "int16", NULL},
    {TYPE_INTEGER, "integer", "int8", NULL},
    {TYPE_BIGINT, "integer", "int64", NULL},
    {TYPE_BIGINT, "integer", NULL, NULL},
    {TYPE_DOUBLE, "number", "float64", NULL},
    {TYPE_DOUBLE, "number", NULL, NULL},
    {TYPE_BYTEA, "string", "bytes", NULL},
    {TYPE_BOOLEAN, "boolean", NULL, NULL},
    {TYPE_MAP, "object", "map", NULL},
    {TYPE_MAP, "array", "map", NULL},
    {TYPE_STRUCT, "object", NULL, NULL},
    {TYPE_ARRAY, "array", NULL, NULL},
    {TYPE_TEXT, "string", NULL, NULL},
};

static json_t *nullable_schema_of(const struct type *type)
{
    return json_pack("{s[{ss} o]}", "oneOf", "type", "null", json_schema_of(type, NULL));
}

static json_t *properties_of(const struct type *type)
{
    json_t *properties = json_object();

    for (size_t i = 0; i < type->field_count; i++) {
        json_t *property = json_pack("{sI}", "connect.index", (json_int_t)i);

        json_object_update_new(property, nullable_schema_of(type->fields[i].type));
        json_object_set_new(properties, type->fields[i].name, property);
    }
    return properties;
}

json_t *json_schema_of(const struct type *type, const char *title)
{
    const struct spelling *spelling = spellings;

    while (spelling->id != type->id && spelling->id != TYPE_TEXT) {
        spelling++;
    }
    bool is_plain_number = type->id == TYPE_NUMERIC && !type->has_modifier;

    if (is_plain_number) {
        return json_pack("{ss}", "type", "number");
    }
    json_t *schema =
        json_pack("{ss ss* so* ss*}", "type", spelling->type, "title",
                  type->id == TYPE_STRUCT ? title : spelling->title, "connect.version",
                  spelling->title ? json_integer(1) : NULL, "connect.type", spelling->connect_type);

    if (type->id == TYPE_NUMERIC) {
        json_object_set_new(schema, "connect.parameters",
                            json_pack("{so so}", "scale", json_sprintf("%d", type->scale),
                                      AVRO_PRECISION, json_sprintf("%d", type->precision)));
    } else if (type->id == TYPE_STRUCT) {
        json_object_set_new(schema, "properties", properties_of(type));
    } else if (type->element) {
        json_object_set_new(schema, type->id == TYPE_MAP ? "additionalProperties" : "items",
                            nullable_schema_of(type->element));
    }
    return schema;
}

struct inference {
    json_t *document;
    bool keeps_case;
    struct arena *arena;
    size_t types_left;
    struct error *err;
};

struct property {
    json_int_t index;
    struct type_field field;
};

static const struct type *infer(struct inference *inference, json_t *schema, int depth);

static bool is_text(const json_t *value, const char *text)
{
    return json_is_string(value) && strcmp(json_string_value(value), text) == 0;
}

static bool has_text(const json_t *schema, const char *name, const char *text)
{
    return !text || is_text(json_object_get(schema, name), text);
}

/* The one item of a list that is not null's type or schema. NULL if there are several. */
static json_t *sole_choice(json_t *choices)
{
    json_t *found = NULL;
    json_t *choice;
    size_t index;

    json_array_foreach (choices, index, choice) {
        if (is_text(choice, "null") || has_text(choice, "type", "null")) {
            continue;
        }
        if (found) {
            return NULL;
        }
        found = choice;
    }
    return found;
}

static const struct type *infer_reference(struct inference *inference, const char *reference,
                                          int depth)
{
    json_t *target = reference[0] == '#' ? inference->document : NULL;

    for (const char *slash = strchr(reference, '/'); slash; slash = strchr(slash + 1, '/')) {
        target = json_object_getn(target, slash + 1, strcspn(slash + 1, "/"));
    }
    if (!target) {
        error_set(inference->err, ERROR_INVALID, "the schema refers to \"%s\", which is not in it",
                  reference);
        error_hint(inference->err, "List the columns in the statement.");
        return NULL;
    }
    return infer(inference, target, depth + 1);
}

static int compare_properties(const void *left, const void *right)
{
    json_int_t first = ((const struct property *)left)->index;
    json_int_t second = ((const struct property *)right)->index;

    return (first > second) - (first < second);
}

static const struct type *infer_struct(struct inference *inference, json_t *members, int depth)
{
    struct arena *arena = inference->arena;
    struct property *properties = arena_alloc(arena, json_object_size(members), sizeof *properties);
    struct type_field *fields = arena_alloc(arena, json_object_size(members), sizeof *fields);
    size_t count = 0;
    const char *name;
    json_t *member;

    json_object_foreach (members, name, member) {
        json_t *index = json_object_get(member, "connect.index");

        properties[count].index = index ? json_integer_value(index) : (json_int_t)count;
        properties[count].field.name = registered_name(name, inference->keeps_case, arena);
        properties[count].field.type = infer(inference, member, depth + 1);
        if (!properties[count++].field.type) {
            return NULL;
        }
    }
    qsort(properties, count, sizeof *properties, compare_properties);
    for (size_t i = 0; i < count; i++) {
        fields[i] = properties[i].field;
    }
    return ksql_type_struct(fields, count, arena);
}

static int32_t parameter_of(const json_t *schema, const char *name, int32_t otherwise)
{
    const char *text =
        json_string_value(json_object_get(json_object_get(schema, "connect.parameters"), name));
    int64_t number;

    return text && text_to_integer(slice_of(text), &number) && number >= 0 &&
                   number <= NUMERIC_MAX_SCALE
               ? (int32_t)number
               : otherwise;
}

static enum type_id find_type(const json_t *schema)
{
    json_t *type = json_object_get(schema, "type");

    type = json_is_array(type) ? sole_choice(type) : type;
    if (!type && json_object_get(schema, "properties")) {
        return TYPE_STRUCT;
    }
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        if (is_text(type, spellings[i].type) && has_text(schema, "title", spellings[i].title) &&
            has_text(schema, "connect.type", spellings[i].connect_type)) {
            return spellings[i].id;
        }
    }
    return TYPE_TEXT;
}

static const struct type *infer_plain(struct inference *inference, json_t *schema, int depth)
{
    struct arena *arena = inference->arena;
    json_t *members = json_object_get(schema, "properties");
    json_t *values = json_object_get(schema, "additionalProperties");
    json_t *items = json_object_get(schema, "items");
    enum type_id id = find_type(schema);

    if (id == TYPE_NUMERIC) {
        return ksql_type_decimal(parameter_of(schema, AVRO_PRECISION, AVRO_USUAL_PRECISION),
                                 parameter_of(schema, "scale", 0), arena);
    }
    if (id == TYPE_STRUCT && json_object_size(members)) {
        return infer_struct(inference, members, depth);
    }
    if (id != TYPE_ARRAY && id != TYPE_MAP && id != TYPE_STRUCT) {
        return type_simple(id);
    }
    if (id == TYPE_MAP && items) {
        values = json_object_get(json_object_get(items, "properties"), "value");
    }
    const struct type *element = infer(inference, id == TYPE_ARRAY ? items : values, depth + 1);

    if (!element) {
        return NULL;
    }
    return id == TYPE_ARRAY ? ksql_type_array(element, arena)
                            : ksql_type_map(type_simple(TYPE_TEXT), element, arena);
}

static const struct type *infer(struct inference *inference, json_t *schema, int depth)
{
    static const char *const combiners[] = {"oneOf", "anyOf", "allOf"};
    const char *reference = json_string_value(json_object_get(schema, "$ref"));

    if (depth > MOST_DEPTH || inference->types_left-- == 0) {
        error_set(inference->err, ERROR_INVALID, "the schema contains itself, or is too large");
        error_hint(inference->err, "List the columns in the statement.");
        return NULL;
    }
    if (reference) {
        return infer_reference(inference, reference, depth);
    }
    for (size_t i = 0; i < COUNT_OF(combiners) && !json_object_get(schema, "type"); i++) {
        json_t *choice = sole_choice(json_object_get(schema, combiners[i]));

        if (choice) {
            return infer(inference, choice, depth + 1);
        }
    }
    return infer_plain(inference, schema, depth);
}

const struct type *json_schema_type(json_t *document, bool keeps_case, struct arena *arena,
                                    struct error *err)
{
    struct inference inference = {document, keeps_case, arena, MOST_TYPES, err};

    return infer(&inference, document, 0);
}
