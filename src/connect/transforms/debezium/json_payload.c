#include "connect/transforms/debezium/json_payload.h"

#include <stdlib.h>

#include "base/map.h"
#include "base/text.h"
#include "connect/transforms/debezium/envelope.h"

struct expansion {
    const struct json_payload *payload;
    struct weir_workspace *workspace;
    struct arena *arena;
    size_t allowance; /* Of fields. Items that each bring new ones would cost their square. */
    bool has_failed;
};

static void *fail(struct expansion *expansion)
{
    expansion->has_failed = true;
    return NULL;
}

static bool spend(struct expansion *expansion, size_t amount)
{
    expansion->has_failed |= amount > expansion->allowance;
    expansion->allowance -= expansion->has_failed ? 0 : amount;
    return !expansion->has_failed;
}

static const struct weir_schema *array_of(struct expansion *expansion,
                                          const struct weir_schema *items)
{
    struct weir_schema draft = {.type = WEIR_DATUM_ARRAY, .optional = true, .values = items};

    return items ? expansion->workspace->keep_schema(expansion->workspace, &draft)
                 : fail(expansion);
}

static const struct weir_schema *struct_of(struct expansion *expansion, const char *name,
                                           const struct weir_field *fields, size_t count)
{
    struct weir_schema draft = {.type = WEIR_DATUM_STRUCT,
                                .optional = true,
                                .name = name,
                                .fields = fields,
                                .field_count = count};
    struct weir_error unused;
    const struct weir_schema *schema =
        expansion->has_failed ? NULL : schema_build(expansion->workspace, &draft, &unused);

    return schema ? schema : fail(expansion);
}

static const struct weir_schema *merge(struct expansion *expansion, const struct weir_schema *left,
                                       const struct weir_schema *right);

static const struct weir_schema *merge_structs(struct expansion *expansion,
                                               const struct weir_schema *left,
                                               const struct weir_schema *right)
{
    size_t count = left->field_count;

    if (!spend(expansion, count)) {
        return NULL;
    }
    struct weir_field *fields =
        arena_alloc(expansion->arena, count + right->field_count + 1, sizeof *fields);

    for (size_t i = 0; i < count; i++) {
        fields[i] = left->fields[i];
    }
    for (size_t i = 0; i < right->field_count; i++) {
        size_t index = schema_find_field(left, slice_of(right->fields[i].name));

        if (index == NO_FIELD) {
            fields[count++] = right->fields[i];
        } else {
            fields[index].schema = merge(expansion, fields[index].schema, right->fields[i].schema);
        }
    }
    return struct_of(expansion, left->name, fields, count);
}

/* The schema that holds both. Bytes stand for null here. */
static const struct weir_schema *merge(struct expansion *expansion, const struct weir_schema *left,
                                       const struct weir_schema *right)
{
    if (!left || (right && left->type == WEIR_DATUM_BYTES)) {
        return right;
    }
    if (!right || left == right || right->type == WEIR_DATUM_BYTES) {
        return left;
    }
    if (left->type == WEIR_DATUM_ARRAY && right->type == WEIR_DATUM_ARRAY) {
        if (left->doc || right->doc) {
            return left->doc ? right : left;
        }
        return array_of(expansion, merge(expansion, left->values, right->values));
    }
    return left->type == WEIR_DATUM_STRUCT && right->type == WEIR_DATUM_STRUCT
               ? merge_structs(expansion, left, right)
               : fail(expansion);
}

static const struct weir_schema *infer(struct expansion *expansion, const char *name,
                                       const struct json_node *node);

static const char *field_name(const struct expansion *expansion, struct slice member)
{
    return envelope_adjust_name(expansion->payload->name_mode, member, true, expansion->workspace);
}

struct member {
    struct map_item item;
    const struct json_node *value;
};

/* A repeated name keeps its first place and its last value. */
static size_t list_members(const struct expansion *expansion, const struct json_node *object,
                           struct member **out)
{
    struct member *members = arena_alloc(expansion->arena, object->count + 1, sizeof *members);
    const struct json_node *name = object + 1;
    struct map seen = {0};
    size_t count = 0;

    for (size_t i = 0; i < object->count; i++, name = json_node_next(name + 1)) {
        struct slice key = slice_of(field_name(expansion, name->text));
        struct member *member = map_find(&seen, key, map_hash(key));

        if (!member) {
            member = &members[count++];
            member->item.key = key;
            map_insert(&seen, &member->item, map_hash(key));
        }
        member->value = name + 1;
    }
    map_free(&seen);
    *out = members;
    return count;
}

static const struct weir_schema *infer_object(struct expansion *expansion, const char *name,
                                              const struct json_node *object)
{
    struct member *members;
    size_t member_count = list_members(expansion, object, &members);
    struct weir_field *fields = arena_alloc(expansion->arena, member_count + 1, sizeof *fields);
    size_t count = 0;

    for (size_t i = 0; i < member_count && spend(expansion, name ? strlen(name) / 16 : 0); i++) {
        const char *member = members[i].item.key.data;
        const char *path = name ? arena_printf(expansion->arena, "%s.%s", name, member) : member;

        fields[count] = (struct weir_field){member, infer(expansion, path, members[i].value)};
        count += fields[count].schema != NULL;
    }
    return struct_of(expansion, name, fields, count);
}

static const struct weir_schema *infer_array(struct expansion *expansion, const char *name,
                                             const struct json_node *array)
{
    const struct json_node *item = array + 1;
    const struct weir_schema *items = NULL;

    if (!array->count) {
        /* The doc marks it as one that yields to any other array, until `finish` removes that. */
        struct weir_schema draft = {
            .type = WEIR_DATUM_ARRAY,
            .optional = true,
            .doc = "empty",
            .values = schema_of_type(expansion->workspace, WEIR_DATUM_STRING, true)};

        return expansion->payload->keeps_empty_arrays
                   ? expansion->workspace->keep_schema(expansion->workspace, &draft)
                   : NULL;
    }
    for (size_t i = 0; i < array->count && !expansion->has_failed; i++) {
        items = merge(expansion, items,
                      infer(expansion, item->kind == JSON_KIND_OBJECT ? name : NULL, item));
        item = json_node_next(item);
    }
    return array_of(expansion, items);
}

/* NULL for what is left out. */
static const struct weir_schema *infer(struct expansion *expansion, const char *name,
                                       const struct json_node *node)
{
    enum weir_datum_type type = WEIR_DATUM_BOOLEAN;
    int64_t number = 0;

    switch (node->kind) {
    case JSON_KIND_OBJECT:
        return infer_object(expansion, name, node);
    case JSON_KIND_ARRAY:
        return infer_array(expansion, name, node);
    case JSON_KIND_NULL:
        if (!expansion->payload->keeps_nulls) {
            return NULL;
        }
        type = WEIR_DATUM_BYTES;
        break;
    case JSON_KIND_INTEGER:
        if (!text_to_integer(node->text, &number)) {
            return fail(expansion);
        }
        type = number == (int32_t)number ? WEIR_DATUM_INT32 : WEIR_DATUM_INT64;
        break;
    case JSON_KIND_FRACTION:
        type = WEIR_DATUM_FLOAT64;
        break;
    case JSON_KIND_STRING:
        type = WEIR_DATUM_STRING;
        break;
    default:
        break;
    }
    return schema_of_type(expansion->workspace, type, true);
}

/* The schema without the marks of empty arrays. */
static const struct weir_schema *finish(struct expansion *expansion,
                                        const struct weir_schema *schema)
{
    if (schema->type == WEIR_DATUM_ARRAY) {
        return array_of(expansion, finish(expansion, schema->values));
    }
    if (schema->type != WEIR_DATUM_STRUCT) {
        return schema;
    }
    struct weir_field *fields =
        arena_alloc(expansion->arena, schema->field_count + 1, sizeof *fields);

    for (size_t i = 0; i < schema->field_count; i++) {
        fields[i].name = schema->fields[i].name;
        fields[i].schema = finish(expansion, schema->fields[i].schema);
    }
    return struct_of(expansion, schema->name, fields, schema->field_count);
}

static struct weir_datum convert(struct expansion *expansion, const struct weir_schema *schema,
                                 const struct json_node *node);

static struct weir_datum convert_object(struct expansion *expansion,
                                        const struct weir_schema *schema,
                                        const struct json_node *object)
{
    if (!spend(expansion, schema->field_count)) {
        return DATUM_NULL;
    }
    struct weir_datum *fields =
        arena_alloc(expansion->arena, schema->field_count + 1, sizeof *fields);
    struct member *members;
    size_t count = list_members(expansion, object, &members);

    for (size_t i = 0; i < count; i++) {
        size_t index = schema_find_field(schema, members[i].item.key);

        if (index != NO_FIELD) {
            fields[index] = convert(expansion, schema->fields[index].schema, members[i].value);
        }
    }
    return datum_struct(schema, fields);
}

static struct weir_datum convert_array(struct expansion *expansion,
                                       const struct weir_schema *schema,
                                       const struct json_node *array)
{
    struct weir_datum *items = arena_alloc(expansion->arena, array->count + 1, sizeof *items);
    const struct json_node *item = array + 1;

    for (size_t i = 0; i < array->count; i++, item = json_node_next(item)) {
        items[i] = convert(expansion, schema->values, item);
    }
    return datum_array(items, array->count);
}

static struct weir_datum convert(struct expansion *expansion, const struct weir_schema *schema,
                                 const struct json_node *node)
{
    int64_t number = 0;

    switch (node->kind) {
    case JSON_KIND_OBJECT:
        return convert_object(expansion, schema, node);
    case JSON_KIND_ARRAY:
        /* An empty one may have been left out of the schema that its neighbours gave. */
        expansion->has_failed |= schema->type != WEIR_DATUM_ARRAY;
        return expansion->has_failed ? DATUM_NULL : convert_array(expansion, schema, node);
    case JSON_KIND_INTEGER:
        (void)text_to_integer(node->text, &number);
        return datum_integer(schema->type, number);
    case JSON_KIND_FRACTION:
        return datum_real(schema->type, strtod(arena_text(expansion->arena, node->text), NULL));
    case JSON_KIND_STRING:
        return datum_string(node->text);
    case JSON_KIND_NULL:
        return DATUM_NULL;
    default:
        return datum_boolean(node->kind == JSON_KIND_TRUE);
    }
}

bool json_payload_expand(struct json_payload *payload, struct weir_header *field,
                         struct weir_workspace *workspace)
{
    struct slice text = datum_slice(&field->value);
    struct expansion expansion = {payload, workspace, workspace_arena(workspace),
                                  .allowance = 65536 + 4 * text.length};
    struct error unused;
    const struct json_node *root = slice_starts_with(text, slice_of("{"))
                                       ? json_read(&payload->reader, text, expansion.arena, &unused)
                                       : NULL;
    const struct weir_schema *schema = root ? infer(&expansion, field->name, root) : NULL;

    if (schema && payload->keeps_empty_arrays) {
        schema = finish(&expansion, schema);
    }
    if (!schema) {
        return false;
    }
    struct weir_datum value = convert(&expansion, schema, root);

    if (!expansion.has_failed) {
        field->schema = schema;
        field->value = value;
    }
    return !expansion.has_failed;
}
