/* ReplaceField: drops and renames fields. */
#include <stdlib.h>

#include "base/options.h"
#include "connect/transforms/reshape.h"

struct replace_config {
    struct weir_list exclude;
    struct weir_list include;
    struct weir_list renames;
    bool use_defaults;
};

struct replace {
    const struct replace_config *config;
    struct weir_datum renames; /* A map from old names to new ones. */
    struct weir_entry entries[];
};

static const char *check_renames(const char *value)
{
    struct arena arena = {0};
    struct weir_list renames = option_split_list(value, &arena);
    const char *objection = NULL;
    struct slice names[2];

    for (size_t i = 0; i < renames.count && !objection; i++) {
        if (option_split_pair(renames.items[i], names) != 2) {
            objection = option_objection_text("Invalid rename mapping: %s", renames.items[i]);
        }
    }
    arena_free(&arena);
    return objection;
}

#define FIELD(name) offsetof(struct replace_config, name)

static const struct weir_option options[] = {
    {.name = "exclude",
     .type = WEIR_LIST,
     .offset = FIELD(exclude),
     .default_value = "",
     .doc = "Fields to drop, even if they are included."},
    {.name = "include",
     .type = WEIR_LIST,
     .offset = FIELD(include),
     .default_value = "",
     .doc = "If any are listed, the only fields to keep."},
    {.name = "renames",
     .type = WEIR_LIST,
     .offset = FIELD(renames),
     .default_value = "",
     .check = check_renames,
     .doc = "Pairs such as old:new. The other two lists go by the old names."},
    USE_DEFAULTS_OPTION(struct replace_config),
    {0},
};

static void *open_replace(const void *config, struct weir_error *err)
{
    struct weir_list renames = ((const struct replace_config *)config)->renames;
    struct replace *replace =
        memory_alloc(1, sizeof *replace + renames.count * sizeof *replace->entries);

    (void)err;
    for (size_t i = 0; i < renames.count; i++) {
        struct slice names[2];

        option_split_pair(renames.items[i], names);
        replace->entries[i] = (struct weir_entry){datum_string(names[0]), datum_string(names[1])};
    }
    replace->config = config;
    replace->renames = java_map_hashed(replace->entries, renames.count, JAVA_MAP_DEFAULT_CAPACITY);
    return replace;
}

static bool is_kept(const struct replace_config *config, struct slice name)
{
    return !option_list_has(config->exclude, name) &&
           (!config->include.count || option_list_has(config->include, name));
}

static struct slice new_name(const struct replace *replace, struct slice name)
{
    const struct weir_datum *renamed = datum_lookup(&replace->renames, name);

    return datum_is_null(renamed) ? name : datum_slice(renamed);
}

/* Connect finds a field's value by undoing the renames, even one that did not apply. */
static struct slice old_name(const struct replace *replace, struct slice name)
{
    for (size_t i = replace->renames.map.count; i-- > 0;) {
        if (slice_equal(datum_slice(&replace->entries[i].value), name)) {
            return datum_slice(&replace->entries[i].key);
        }
    }
    return name;
}

static bool plan(void *transform, const struct weir_schema *input, struct reshape_draft *draft)
{
    const struct replace *replace = transform;
    const struct operand *operand = draft->operand;

    for (size_t i = 0; i < input->field_count; i++) {
        struct slice name = slice_of(input->fields[i].name);

        if (is_kept(replace->config, name)) {
            name = datum_copy_text(operand->workspace, new_name(replace, name));
            reshape_add(
                draft, name.data, input->fields[i].schema,
                (struct reshape_step){schema_find_field(input, old_name(replace, name)), 0});
        }
    }
    /* A clash of names comes before a name that is missing. */
    if (!schema_build(operand->workspace, &draft->schema, operand->err)) {
        return false;
    }
    for (size_t i = 0; i < draft->schema.field_count; i++) {
        if (draft->steps[i].source == NO_FIELD) {
            struct slice missing = old_name(replace, slice_of(draft->fields[i].name));

            return FAIL_DATA(operand->err, "%.*s is not a valid field name",
                             SLICE_ARGUMENTS(missing));
        }
    }
    return true;
}

static bool replace_in_map(const struct replace *replace, const struct operand *operand)
{
    size_t count = operand->datum->map.count;
    struct map_edit edit = {.entries = operand_allocate(operand, count, sizeof *edit.entries),
                            .capacity = count};

    for (size_t i = 0; i < count; i++) {
        const struct weir_entry *entry = &operand->datum->map.entries[i];

        if (!operand_check_key(operand, &entry->key)) {
            return false;
        }
        if (is_kept(replace->config, datum_slice(&entry->key))) {
            map_edit_put(&edit, new_name(replace, datum_slice(&entry->key)), entry->value);
        }
    }
    map_edit_finish(&edit, operand);
    return true;
}

static bool apply(struct replace *replace, const struct operand *operand)
{
    static const struct reshaper reshaper = {.purpose = "field replacement", .plan = plan};

    if (datum_is_null(operand->datum)) {
        return true;
    }
    return *operand->schema
               ? reshape_operand(&reshaper, replace, replace->config->use_defaults, operand)
               : operand_has_fields(operand, reshaper.purpose) && replace_in_map(replace, operand);
}

DEFINE_KEY_AND_VALUE(replace_field, "ReplaceField", struct replace_config, open_replace, free);
