#include "format/avro/schema.h"

#include "format/avro/mapping.h"
#include "format/record/failure.h"

#define INVALID(err, ...)                                                                          \
    (failure_set(err, DATA_EXCEPTION, "invalid Avro schema: " __VA_ARGS__), NULL)

static const char *const kind_names[] = {"null",   "boolean", "int",    "long",  "float",
                                         "double", "bytes",   "string", "array", "map",
                                         "record", "enum",    "fixed",  "union"};

struct parser {
    struct avro_schema *schema;
    struct weir_error *err;
    int depth;
};

static const struct avro_type *parse(struct parser *parser, const json_t *node, const char *space);

const char *avro_property(const struct avro_type *type, const char *name)
{
    return json_string_value(json_object_get(type->node, name));
}

static struct slice text_of(const json_t *string)
{
    return (struct slice){json_string_value(string), json_string_length(string)};
}

struct slice avro_symbol(const struct avro_type *type, size_t index)
{
    return text_of(json_array_get(json_object_get(type->node, "symbols"), index));
}

const char *avro_simple_name(const struct avro_type *type)
{
    const char *dot = strrchr(type->name, '.');

    return dot ? dot + 1 : type->name;
}

bool avro_is_map_entry(const struct avro_type *type)
{
    const char *mark = avro_property(type, "connect.internal.type");

    return type->kind == AVRO_RECORD && type->count == 2 &&
           strcmp(type->members[0].name, "key") == 0 &&
           strcmp(type->members[1].name, "value") == 0 &&
           (strcmp(type->name, AVRO_MAP_ENTRY) == 0 || (mark && strcmp(mark, "MapEntry") == 0));
}

/* Parsing */

static const char *full_name(struct parser *parser, const char *name, const char *space)
{
    return strchr(name, '.') || !space[0]
               ? name
               : arena_printf(&parser->schema->arena, "%s.%s", space, name);
}

static const struct avro_type *find_named(struct parser *parser, const char *name,
                                          const char *space)
{
    json_t *names = parser->schema->names;
    json_t *place = json_object_get(names, full_name(parser, name, space));

    place = place ? place : json_object_get(names, name);
    return place ? parser->schema->named[json_integer_value(place)]
                 : INVALID(parser->err, "type \"%s\" is not defined", name);
}

static const struct avro_type *parse_members(struct parser *parser, struct avro_type *type,
                                             const json_t *list, const char *space)
{
    bool has_fields = type->kind == AVRO_RECORD;

    if (!json_is_array(list)) {
        return INVALID(parser->err, "record \"%s\" has no fields", type->name);
    }
    type->count = json_array_size(list);
    type->members = arena_alloc(&parser->schema->arena, type->count, sizeof *type->members);
    for (size_t i = 0; i < type->count; i++) {
        struct avro_member *member = &type->members[i];

        member->node = json_array_get(list, i);
        member->name = json_string_value(json_object_get(member->node, "name"));
        if (has_fields && !member->name) {
            return INVALID(parser->err, "a field of \"%s\" has no name", type->name);
        }
        member->type =
            parse(parser, has_fields ? json_object_get(member->node, "type") : member->node, space);
        if (!member->type) {
            return NULL;
        }
        if (!has_fields && member->type->kind == AVRO_UNION) {
            return INVALID(parser->err, "a union is directly inside another");
        }
    }
    return type;
}

static const struct avro_type *parse_enum(struct parser *parser, struct avro_type *type)
{
    type->count = json_array_size(json_object_get(type->node, "symbols"));
    for (size_t i = 0; i < type->count; i++) {
        if (!avro_symbol(type, i).data) {
            return INVALID(parser->err, "a symbol of \"%s\" is not a string", type->name);
        }
    }
    return type;
}

static const struct avro_type *parse_named(struct parser *parser, struct avro_type *type,
                                           const char *space)
{
    struct avro_schema *schema = parser->schema;
    const char *name = avro_property(type, "name");
    const char *own_space = avro_property(type, "namespace");
    size_t count = json_object_size(schema->names);
    json_int_t size = json_integer_value(json_object_get(type->node, "size"));

    if (!name) {
        return INVALID(parser->err, "a %s has no name", type->name);
    }
    type->name = full_name(parser, name, own_space ? own_space : space);
    if (json_object_get(schema->names, type->name)) {
        return INVALID(parser->err, "type \"%s\" is defined twice", type->name);
    }
    schema->named = arena_extend(&schema->arena, schema->named, count, sizeof *schema->named);
    schema->named[count] = type;
    json_object_set_new(schema->names, type->name, json_integer((json_int_t)count));
    if (type->kind == AVRO_FIXED) {
        type->count = (size_t)size;
        return size >= 0 && size <= INT32_MAX
                   ? type
                   : INVALID(parser->err, "the size of \"%s\" is out of range", type->name);
    }
    size_t length = (size_t)(avro_simple_name(type) - type->name);

    return type->kind == AVRO_ENUM
               ? parse_enum(parser, type)
               : parse_members(
                     parser, type, json_object_get(type->node, "fields"),
                     arena_text(&schema->arena, (struct slice){type->name, length - (length > 0)}));
}

static const struct avro_type *parse_at_depth(struct parser *parser, const json_t *node,
                                              const char *space)
{
    const json_t *inner = json_is_object(node) ? json_object_get(node, "type") : node;
    const char *word = json_is_array(node) ? "union" : json_string_value(inner);
    size_t last = json_is_array(node) ? AVRO_UNION : inner == node ? AVRO_STRING : AVRO_FIXED;
    size_t kind = 0;

    if (!word) {
        return inner && inner != node ? parse(parser, inner, space)
                                      : INVALID(parser->err, "a type is missing");
    }
    while (kind <= last && strcmp(word, kind_names[kind]) != 0) {
        kind++;
    }
    if (kind > last) {
        return find_named(parser, word, space);
    }
    struct avro_type *type = arena_alloc(&parser->schema->arena, 1, sizeof *type);

    *type = (struct avro_type){.kind = kind, .node = node, .name = kind_names[kind]};
    if (kind == AVRO_ARRAY || kind == AVRO_MAP) {
        type->items =
            parse(parser, json_object_get(node, kind == AVRO_MAP ? "values" : "items"), space);
        return type->items ? type : NULL;
    }
    return kind == AVRO_UNION    ? parse_members(parser, type, node, space)
           : kind >= AVRO_RECORD ? parse_named(parser, type, space)
                                 : type;
}

static const struct avro_type *parse(struct parser *parser, const json_t *node, const char *space)
{
    const struct avro_type *type =
        ++parser->depth > AVRO_MAX_DEPTH
            ? INVALID(parser->err, "it nests more than %d types deep", AVRO_MAX_DEPTH)
            : parse_at_depth(parser, node, space);

    parser->depth--;
    return type;
}

bool avro_schema_parse(struct avro_schema *schema, struct slice text, struct weir_error *err)
{
    json_error_t problem;
    json_t *document =
        json_loadb(text.data, text.length, JSON_DECODE_ANY | JSON_ALLOW_NUL, &problem);

    if (!document) {
        return FAIL_DATA(err, "invalid Avro schema: %s", problem.text);
    }
    if (!schema->documents) {
        schema->documents = json_array();
        schema->names = json_object();
    }
    json_array_append_new(schema->documents, document);
    schema->root = parse(&(struct parser){schema, err, 0}, document, "");
    return schema->root != NULL;
}

void avro_schema_free(struct avro_schema *schema)
{
    json_decref(schema->documents);
    json_decref(schema->names);
    arena_free(&schema->arena);
}
