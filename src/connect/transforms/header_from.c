/* HeaderFrom: copies or moves fields into headers. */
#include "connect/transforms/reshape.h"

struct header_from_config {
    struct weir_list fields;
    struct weir_list headers;
    const char *operation;
    bool use_defaults;
};

static const char *check_operation(const char *value)
{
    return strcmp(value, "move") == 0 || strcmp(value, "copy") == 0
               ? NULL
               : "String must be one of: move, copy";
}

#define FIELD(name) offsetof(struct header_from_config, name)

static const struct weir_option options[] = {
    {.name = "fields",
     .type = WEIR_LIST,
     .offset = FIELD(fields),
     .required = true,
     .check = option_check_list,
     .importance = WEIR_IMPORTANCE_HIGH,
     .doc = "The fields that become headers."},
    {.name = "headers",
     .type = WEIR_LIST,
     .offset = FIELD(headers),
     .required = true,
     .check = option_check_list,
     .importance = WEIR_IMPORTANCE_HIGH,
     .doc = "A header's name for each of the fields."},
    {.name = "operation",
     .type = WEIR_STRING,
     .offset = FIELD(operation),
     .required = true,
     .check = check_operation,
     .importance = WEIR_IMPORTANCE_HIGH,
     .doc = "With move the fields are removed, and with copy they stay."},
    USE_DEFAULTS_OPTION(struct header_from_config),
    {0},
};

static void *open_header_from(const void *config, struct weir_error *err)
{
    const struct header_from_config *wanted = config;

    if (wanted->fields.count != wanted->headers.count) {
        failure_set(err, CONFIG_EXCEPTION,
                    "'fields' config must have the same number of elements as 'headers' config.");
        return NULL;
    }
    return (void *)config;
}

static bool plan(void *transform, const struct weir_schema *input, struct reshape_draft *draft)
{
    const struct header_from_config *config = transform;

    for (size_t i = 0; i < input->field_count; i++) {
        if (!option_list_has(config->fields, slice_of(input->fields[i].name))) {
            reshape_keep(draft, input, i, 0);
        }
    }
    return true;
}

static bool header_from_struct(const struct header_from_config *config,
                               const struct weir_datum *structure, const char *name,
                               struct weir_header *header, struct weir_error *err)
{
    const struct weir_schema *schema = structure->structure.schema;
    size_t index = schema_find_field(schema, slice_of(name));

    if (index == NO_FIELD) {
        return FAIL_AS(err, NULL_POINTER_EXCEPTION, "Unknown field: %s", name);
    }
    header->schema = schema->fields[index].schema;
    header->value = *datum_field(structure, index, config->use_defaults);
    return !datum_is_null(&header->value) || header->schema->optional ||
           FAIL_DATA(err, "A null value requires an optional schema but was Schema{%s}",
                     datum_type_name(header->schema->type));
}

static bool add_headers(const struct header_from_config *config, const struct weir_datum *whole,
                        const struct operand *operand)
{
    struct weir_header *headers =
        record_add_headers(operand->record, config->fields.count, operand->workspace);

    for (size_t i = 0; i < config->fields.count; i++) {
        struct weir_header *header = &headers[i];

        header->name = config->headers.items[i];
        if (whole->type == WEIR_DATUM_MAP) {
            header->value = *datum_lookup(whole, slice_of(config->fields.items[i]));
            header->schema =
                header->value.type == WEIR_DATUM_STRUCT ? header->value.structure.schema : NULL;
        } else if (!header_from_struct(config, whole, config->fields.items[i], header,
                                       operand->err)) {
            return false;
        }
    }
    return true;
}

/* Even when nothing is removed, the copy that Connect makes may have another order. */
static void copy_map(struct weir_list removed, const struct operand *operand)
{
    struct map_edit edit = map_edit_begin(operand, 0);
    size_t count = 0;

    for (size_t i = 0; i < edit.count; i++) {
        const struct weir_datum *key = &edit.entries[i].key;

        if (key->type != WEIR_DATUM_STRING || !option_list_has(removed, datum_slice(key))) {
            edit.entries[count++] = edit.entries[i];
        }
    }
    edit.count = count;
    map_edit_finish(&edit, operand);
}

static bool apply(struct header_from_config *config, const struct operand *operand)
{
    static const struct reshaper reshaper = {.purpose = "header move", .plan = plan};
    bool moves = config->operation[0] == 'm';
    struct weir_record old = *operand->record;
    struct weir_datum whole = *operand->datum;

    if (!operand_has_fields(operand, moves ? reshaper.purpose : "header copy")) {
        return false;
    }
    if (!*operand->schema) {
        copy_map(moves ? config->fields : (struct weir_list){0}, operand);
    } else if (moves && !reshape_operand(&reshaper, config, config->use_defaults, operand)) {
        return false;
    }
    if (!add_headers(config, &whole, operand)) {
        *operand->record = old;
        return false;
    }
    return true;
}

DEFINE_KEY_AND_VALUE(header_from, "HeaderFrom", struct header_from_config, open_header_from, NULL);
