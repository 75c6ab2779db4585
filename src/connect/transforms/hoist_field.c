/* HoistField: wraps the key or value in a struct or map with one field. */
#include "connect/transforms/support.h"

struct hoist_config {
    const char *field;
};

static const struct weir_option options[] = {
    {.name = "field",
     .type = WEIR_STRING,
     .required = true,
     .doc = "The name of the field that holds what was the whole."},
    {0},
};

static bool apply(const struct hoist_config *config, const struct operand *operand)
{
    struct weir_entry *entry = operand_allocate(operand, 1, sizeof *entry);
    const struct weir_schema *inner = *operand->schema;

    *entry = (struct weir_entry){datum_string(slice_of(config->field)), *operand->datum};
    if (!inner) {
        *operand->datum = datum_map(entry, 1);
        return true;
    }
    void **slot = operand_memo(operand, config, inner);

    if (!*slot) {
        struct weir_field field = {config->field, inner};
        struct weir_schema draft = {.type = WEIR_DATUM_STRUCT, .fields = &field, .field_count = 1};

        *slot = (void *)schema_build(operand->workspace, &draft, operand->err);
    }
    if (!*slot || !schema_validate(inner, &entry->value, config->field, operand->err)) {
        return false;
    }
    *operand->schema = *slot;
    *operand->datum = datum_struct(*slot, &entry->value);
    return true;
}

DEFINE_KEY_AND_VALUE(hoist_field, "HoistField", struct hoist_config, NULL, NULL);
