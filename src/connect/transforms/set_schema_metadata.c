/* SetSchemaMetadata: sets the name or version of a struct's schema. */
#include "connect/transforms/reshape.h"

struct metadata_config {
    const char *name;
    struct weir_nullable_int version;
    bool use_defaults;
};

static const struct weir_option options[] = {
    {.name = "schema.name",
     .type = WEIR_STRING,
     .offset = offsetof(struct metadata_config, name),
     .importance = WEIR_IMPORTANCE_HIGH,
     .doc = "The schema's new name."},
    {.name = "schema.version",
     .type = WEIR_INT,
     .offset = offsetof(struct metadata_config, version),
     .is_nullable = true,
     .min = INT32_MIN,
     .max = INT32_MAX,
     .importance = WEIR_IMPORTANCE_HIGH,
     .doc = "The schema's new version."},
    USE_DEFAULTS_OPTION(struct metadata_config),
    {0},
};

static void *open_metadata(const void *config, struct weir_error *err)
{
    const struct metadata_config *wanted = config;

    if (!wanted->name && !wanted->version.is_set) {
        failure_set(err, CONFIG_EXCEPTION, "Neither schema name nor version configured");
        return NULL;
    }
    return (void *)config;
}

static bool plan(void *transform, const struct weir_schema *input, struct reshape_draft *draft)
{
    const struct metadata_config *config = transform;

    for (size_t i = 0; i < input->field_count; i++) {
        reshape_keep(draft, input, i, 0);
    }
    draft->schema = *input;
    if (config->name) {
        draft->schema.name = config->name;
    }
    if (config->version.is_set) {
        draft->schema.has_version = true;
        draft->schema.version = (int32_t)config->version.value;
    }
    return true;
}

static bool apply(struct metadata_config *config, const struct operand *operand)
{
    static const struct reshaper reshaper = {.purpose = "updating schema metadata", .plan = plan};

    if (!*operand->schema) {
        return datum_is_null(operand->datum) ||
               FAIL_DATA(operand->err, "Schema required for [%s]", reshaper.purpose);
    }
    if (operand->datum->type == WEIR_DATUM_STRUCT) {
        return reshape_operand(&reshaper, config, config->use_defaults, operand);
    }
    const struct reshape *renamed = reshape_plan(&reshaper, config, *operand->schema, operand);

    if (renamed) {
        *operand->schema = renamed->schema;
    }
    return renamed != NULL;
}

DEFINE_KEY_AND_VALUE(set_schema_metadata, "SetSchemaMetadata", struct metadata_config,
                     open_metadata, NULL);
