/* MaskField: hides the values of fields behind an empty one of their type, or a replacement. */
#include <stdlib.h>

#include "connect/transforms/reshape.h"
#include "format/record/decimal.h"

struct mask_config {
    struct weir_list fields;
    const char *replacement;
    bool use_defaults;
};

struct mask {
    const struct mask_config *config;
    bool is_numeric; /* The replacement is a number. */
    struct decimal_text number;
    struct weir_datum names; /* A map, for the order in which Connect goes through them. */
    struct weir_entry entries[];
};

static const struct weir_option options[] = {
    {.name = "fields",
     .type = WEIR_LIST,
     .offset = offsetof(struct mask_config, fields),
     .required = true,
     .check = option_check_list,
     .importance = WEIR_IMPORTANCE_HIGH,
     .doc = "The fields to hide."},
    {.name = "replacement",
     .type = WEIR_STRING,
     .offset = offsetof(struct mask_config, replacement),
     .check = option_check_text,
     .importance = WEIR_IMPORTANCE_LOW,
     .doc = "What they become instead of empty. It suits only strings and numbers."},
    USE_DEFAULTS_OPTION(struct mask_config),
    {0},
};

static void *open_mask(const void *config, struct weir_error *err)
{
    const struct mask_config *wanted = config;
    size_t count = wanted->fields.count;
    size_t capacity = java_map_copy_capacity(count);
    struct mask *mask = memory_alloc(1, sizeof *mask + count * sizeof *mask->entries);

    (void)err;
    mask->config = wanted;
    mask->is_numeric =
        wanted->replacement && decimal_scan(slice_of(wanted->replacement), &mask->number);
    for (size_t i = 0; i < count; i++) {
        mask->entries[i].key = datum_string(slice_of(wanted->fields.items[i]));
    }
    capacity = capacity > JAVA_MAP_DEFAULT_CAPACITY ? capacity : JAVA_MAP_DEFAULT_CAPACITY;
    mask->names = java_map_hashed(mask->entries, count, capacity);
    return mask;
}

static bool make_empty(struct weir_datum *value, struct weir_error *err)
{
    if (value->type == WEIR_DATUM_BYTES || value->type == WEIR_DATUM_STRUCT) {
        return FAIL_DATA(err, "Cannot mask value of type: class %s", datum_class_name(value));
    }
    if (value->type == WEIR_DATUM_DECIMAL) {
        *value = decimal_from_bytes((struct slice){0}, 0);
    } else if (value->type == WEIR_DATUM_STRING) {
        *value = datum_string(slice_of(""));
    } else {
        enum weir_datum_type type = value->type;

        memset(value, 0, sizeof *value);
        value->type = type;
    }
    return true;
}

static bool replace(const struct mask *mask, struct weir_datum *value,
                    const struct operand *operand)
{
    enum weir_datum_type type = value->type;

    if (type == WEIR_DATUM_STRING) {
        *value = datum_string(slice_of(mask->config->replacement));
    } else if (!datum_type_is_integer(type) && !datum_type_is_real(type) &&
               type != WEIR_DATUM_DECIMAL) {
        return FAIL_DATA(operand->err,
                         "Cannot mask value of type class %s with custom replacement.",
                         datum_class_name(value));
    } else if (!mask->is_numeric) {
        return FAIL_DATA(operand->err, "Unable to convert %s (class java.lang.String) to number",
                         mask->config->replacement);
    } else if (type == WEIR_DATUM_DECIMAL) {
        *value = decimal_text_to_datum(&mask->number, operand->workspace);
    } else if (datum_type_is_real(type)) {
        *value = datum_real(type, decimal_text_to_real(&mask->number, false));
    } else {
        *value = datum_integer(type, decimal_text_to_integer(&mask->number));
    }
    return true;
}

static bool mask_datum(void *transform, int action, const struct weir_schema *schema,
                       struct weir_datum *value, const struct operand *operand)
{
    const struct mask *mask = transform;

    (void)action, (void)schema;
    if (datum_is_null(value)) {
        return true;
    }
    return mask->config->replacement ? replace(mask, value, operand)
                                     : make_empty(value, operand->err);
}

static bool plan(void *transform, const struct weir_schema *input, struct reshape_draft *draft)
{
    const struct mask *mask = transform;

    for (size_t i = 0; i < input->field_count; i++) {
        reshape_keep(draft, input, i,
                     option_list_has(mask->config->fields, slice_of(input->fields[i].name)));
    }
    draft->schema = *input;
    return true;
}

static bool mask_map(struct mask *mask, const struct operand *operand)
{
    struct map_edit edit = map_edit_begin(operand, mask->names.map.count);

    for (size_t i = 0; i < mask->names.map.count; i++) {
        struct slice name = datum_slice(&mask->entries[i].key);
        struct weir_datum value = *datum_lookup(operand->datum, name);

        if (!mask_datum(mask, 1, NULL, &value, operand)) {
            return false;
        }
        map_edit_replace(&edit, name, value);
    }
    map_edit_finish_replacing(&edit, operand);
    return true;
}

static bool apply(struct mask *mask, const struct operand *operand)
{
    static const struct reshaper reshaper = {"mask fields", plan, mask_datum};

    return *operand->schema
               ? reshape_operand(&reshaper, mask, mask->config->use_defaults, operand)
               : operand_has_fields(operand, reshaper.purpose) && mask_map(mask, operand);
}

DEFINE_KEY_AND_VALUE(mask_field, "MaskField", struct mask_config, open_mask, free);
