/* ValueToKey: makes the key from some fields of the value. */
#include "connect/transforms/reshape.h"

struct key_config {
    struct weir_list fields;
    bool use_defaults;
};

static const struct weir_option options[] = {
    {.name = "fields",
     .type = WEIR_LIST,
     .offset = offsetof(struct key_config, fields),
     .required = true,
     .check = option_check_list,
     .importance = WEIR_IMPORTANCE_HIGH,
     .doc = "The fields of the value that make up the key."},
    USE_DEFAULTS_OPTION(struct key_config),
    {0},
};

static bool plan(void *transform, const struct weir_schema *input, struct reshape_draft *draft)
{
    struct weir_list fields = ((const struct key_config *)transform)->fields;

    draft->schema = (struct weir_schema){.type = WEIR_DATUM_STRUCT};
    for (size_t i = 0; i < fields.count; i++) {
        size_t index = schema_find_field(input, slice_of(fields.items[i]));

        if (index == NO_FIELD) {
            /* A name that was repeated before this one is the first mistake. */
            return schema_build(draft->operand->workspace, &draft->schema, draft->operand->err) &&
                   FAIL_DATA(draft->operand->err, "Field does not exist: %s", fields.items[i]);
        }
        reshape_keep(draft, input, index, 0);
    }
    return true;
}

static void pick_from_map(struct weir_list fields, const struct operand *operand)
{
    struct map_edit edit = {.entries =
                                operand_allocate(operand, fields.count, sizeof *edit.entries),
                            .capacity = fields.count};

    for (size_t i = 0; i < fields.count; i++) {
        struct slice name = slice_of(fields.items[i]);

        map_edit_put(&edit, name, *datum_lookup(operand->datum, name));
    }
    map_edit_finish(&edit, operand);
}

static enum weir_verdict apply(void *transform, struct weir_record *record,
                               struct weir_workspace *workspace, struct weir_error *err)
{
    static const struct reshaper reshaper = {.purpose = "copying fields from value to key",
                                             .plan = plan};
    const struct key_config *config = transform;
    const struct weir_schema *schema = record->value_schema;
    struct weir_datum key = record->value;
    struct operand operand = {&schema, &key, record, workspace, err};

    if (!operand_has_fields(&operand, reshaper.purpose)) {
        return WEIR_FAIL;
    }
    if (!schema) {
        pick_from_map(config->fields, &operand);
    } else if (!reshape_operand(&reshaper, transform, config->use_defaults, &operand)) {
        return WEIR_FAIL;
    }
    record->key_schema = schema;
    record->key = key;
    return WEIR_KEEP;
}

const struct weir_transform value_to_key = {
    .about = TRANSFORM_CLASS("ValueToKey", options, sizeof(struct key_config)),
    .apply = apply,
};
