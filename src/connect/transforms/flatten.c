/* Flatten: brings the fields of nested structs or maps to the top, with their names joined. */
#include "connect/transforms/reshape.h"

/* Each leaf repeats the names above it, so they can take far more than the record did. */
enum {
    MOST_NAME_BYTES = 16 * 1024 * 1024
};

struct flatten_config {
    const char *delimiter;
};

static const struct weir_option options[] = {
    {.name = "delimiter",
     .type = WEIR_STRING,
     .default_value = ".",
     .doc = "What stands between the parts of a joined name."},
    {0},
};

/* One key, value or schema that is being flattened. */
struct flattening {
    struct slice delimiter;
    size_t name_bytes;
    const struct operand *operand;
    struct weir_entry *entries; /* Of a map. */
    size_t count;
};

/* What a nested struct passes on to its fields. */
struct nesting {
    struct slice prefix;
    bool optional;
    const struct weir_datum *default_value;
};

/* Puts the prefix before the name, which keeps the NUL at its end if it has one. */
static bool join(struct flattening *flattening, struct slice prefix, struct slice *name)
{
    if (!prefix.length) {
        return true;
    }
    struct slice delimiter = flattening->delimiter;
    size_t length = prefix.length + delimiter.length + name->length;

    flattening->name_bytes += length;
    if (flattening->name_bytes > MOST_NAME_BYTES) {
        return FAIL_DATA(flattening->operand->err, "The flattened names would take over 16 MiB.");
    }
    char *joined = operand_allocate(flattening->operand, length + 1, 1);
    char *end =
        mempcpy(mempcpy(joined, prefix.data, prefix.length), delimiter.data, delimiter.length);

    if (name->length) {
        memcpy(end, name->data, name->length);
    }
    *name = (struct slice){joined, length};
    return true;
}

static bool plan_leaf(const struct weir_schema *old, const struct nesting *nesting,
                      struct reshape_draft *draft)
{
    struct weir_schema leaf = *old;

    if (old->type == WEIR_DATUM_MAP) {
        return FAIL_DATA(draft->operand->err,
                         "Flatten transformation does not support MAP for record with schemas "
                         "(for field %s).",
                         nesting->prefix.data);
    }
    leaf.optional = nesting->optional;
    leaf.default_value = *nesting->default_value;
    const struct weir_schema *schema =
        schema_build(draft->operand->workspace, &leaf, draft->operand->err);

    reshape_add(draft, nesting->prefix.data, schema, (struct reshape_step){NO_FIELD, 0});
    return schema != NULL;
}

static bool plan_fields(struct flattening *flattening, const struct weir_schema *schema,
                        const struct nesting *outer, struct reshape_draft *draft)
{
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct weir_schema *child = schema->fields[i].schema;
        struct nesting inner = {
            .prefix = slice_of(schema->fields[i].name),
            .optional = outer->optional || child->optional,
            .default_value = &child->default_value,
        };

        if (!join(flattening, outer->prefix, &inner.prefix)) {
            return false;
        }
        if (datum_is_null(inner.default_value) && outer->default_value->type == WEIR_DATUM_STRUCT) {
            inner.default_value = datum_field(outer->default_value, i, false);
        }
        if (child->type == WEIR_DATUM_STRUCT ? !plan_fields(flattening, child, &inner, draft)
                                             : !plan_leaf(child, &inner, draft)) {
            return false;
        }
    }
    return true;
}

static bool plan(void *transform, const struct weir_schema *input, struct reshape_draft *draft)
{
    const struct flatten_config *config = transform;
    struct flattening flattening = {.delimiter = slice_of(config->delimiter),
                                    .operand = draft->operand};
    struct nesting top = {.optional = input->optional, .default_value = &input->default_value};

    return plan_fields(&flattening, input, &top, draft);
}

/* The leaves under a null struct stay null, and are not checked. */
static bool copy_leaves(const struct weir_schema *schema, const struct weir_datum *value,
                        const struct weir_field **target, struct weir_datum **out,
                        struct weir_error *err)
{
    bool is_null = datum_is_null(value);

    if (!is_null && (value->type != WEIR_DATUM_STRUCT || value->structure.schema != schema)) {
        return FAIL_DATA(err, "Struct schemas do not match.");
    }
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct weir_schema *child = schema->fields[i].schema;
        bool is_leaf = child->type != WEIR_DATUM_STRUCT;
        const struct weir_datum *field = is_null ? value : datum_field(value, i, is_leaf);

        if (!is_leaf) {
            if (!copy_leaves(child, field, target, out, err)) {
                return false;
            }
            continue;
        }
        if (!is_null && !schema_validate((*target)->schema, field, (*target)->name, err)) {
            return false;
        }
        *(*out)++ = *field;
        ++*target;
    }
    return true;
}

static bool flatten_struct(struct flatten_config *config, const struct operand *operand)
{
    static const struct reshaper reshaper = {.plan = plan};
    const struct weir_schema *input = operand->datum->structure.schema;
    const struct reshape *flat = reshape_plan(&reshaper, config, input, operand);

    if (!flat) {
        return false;
    }
    struct weir_datum *fields =
        operand_allocate(operand, flat->schema->field_count, sizeof *fields);
    struct weir_datum *next = fields;
    const struct weir_field *target = flat->schema->fields;

    if (!copy_leaves(input, operand->datum, &target, &next, operand->err)) {
        return false;
    }
    *operand->schema = flat->schema;
    *operand->datum = datum_struct(flat->schema, fields);
    return true;
}

static size_t count_leaves(const struct weir_datum *map)
{
    size_t count = 0;

    for (size_t i = 0; i < map->map.count; i++) {
        const struct weir_datum *value = &map->map.entries[i].value;

        count += value->type == WEIR_DATUM_MAP ? count_leaves(value) : 1;
    }
    return count;
}

static bool flatten_map(struct flattening *flat, const struct weir_datum *map, struct slice prefix)
{
    const struct operand *operand = flat->operand;

    for (size_t i = 0; i < map->map.count; i++) {
        const struct weir_entry *entry = &map->map.entries[i];
        struct slice name = datum_slice(&entry->key);

        if (!operand_check_key(operand, &entry->key) || !join(flat, prefix, &name)) {
            return false;
        }
        if (entry->value.type >= WEIR_DATUM_STRUCT) {
            return FAIL_DATA(operand->err,
                             "Flatten transformation does not support class %s for record without "
                             "schemas (for field %.*s).",
                             datum_class_name(&entry->value), SLICE_ARGUMENTS(name));
        }
        if (entry->value.type != WEIR_DATUM_MAP) {
            flat->entries[flat->count++] = (struct weir_entry){datum_string(name), entry->value};
        } else if (!flatten_map(flat, &entry->value, name)) {
            return false;
        }
    }
    return true;
}

static bool apply(struct flatten_config *config, const struct operand *operand)
{
    if (datum_is_null(operand->datum)) {
        return true;
    }
    if (!operand_has_fields(operand, "flattening")) {
        return false;
    }
    if (*operand->schema) {
        return flatten_struct(config, operand);
    }
    struct flattening flat = {
        .delimiter = slice_of(config->delimiter),
        .operand = operand,
        .entries = operand_allocate(operand, count_leaves(operand->datum), sizeof *flat.entries)};

    if (!flatten_map(&flat, operand->datum, (struct slice){0})) {
        return false;
    }
    *operand->datum = java_map_linked(flat.entries, flat.count);
    return true;
}

DEFINE_KEY_AND_VALUE(flatten, "Flatten", struct flatten_config, NULL, NULL);
