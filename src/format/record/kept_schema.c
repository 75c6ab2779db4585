#include "format/record/kept_schema.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "format/json_reader.h"

static const struct {
    const char *name;
    enum weir_datum_type type;
    enum weir_datum_type value_type;
} logical_types[] = {
    [LOGICAL_DECIMAL] = {WEIR_DECIMAL_NAME, WEIR_DATUM_BYTES, WEIR_DATUM_DECIMAL},
    [LOGICAL_DATE] = {WEIR_DATE_NAME, WEIR_DATUM_INT32, WEIR_DATUM_INSTANT},
    [LOGICAL_TIME] = {WEIR_TIME_NAME, WEIR_DATUM_INT32, WEIR_DATUM_INSTANT},
    [LOGICAL_TIMESTAMP] = {WEIR_TIMESTAMP_NAME, WEIR_DATUM_INT64, WEIR_DATUM_INSTANT},
};

static int compare_names(const void *left, const void *right, void *context)
{
    const struct slice *names = context;

    return slice_compare(names[*(const size_t *)left], names[*(const size_t *)right]);
}

static void index_fields(struct kept_schema *kept, struct weir_workspace *workspace)
{
    size_t count = kept->schema.field_count;
    struct slice *names = workspace->allocate_kept(workspace, count, sizeof *names);
    size_t *order = workspace->allocate_kept(workspace, count, sizeof *order);

    for (size_t i = 0; i < count; i++) {
        names[i] = slice_of(kept->schema.fields[i].name);
        order[i] = i;
    }
    qsort_r(order, count, sizeof *order, compare_names, names);
    kept->field_names = names;
    kept->fields_by_name = order;
}

static size_t expanded_size(const struct weir_schema *schema, const struct weir_datum *value)
{
    size_t size = sizeof *value;

    if (!schema || datum_is_null(value)) {
        return size + (schema ? kept_schema(schema)->default_size : 0);
    }
    for (size_t i = 0; value->type == WEIR_DATUM_ARRAY && i < value->array.count; i++) {
        size += expanded_size(schema->values, &value->array.items[i]);
    }
    for (size_t i = 0; value->type == WEIR_DATUM_MAP && i < value->map.count; i++) {
        size += expanded_size(schema->keys, &value->map.entries[i].key) +
                expanded_size(schema->values, &value->map.entries[i].value);
    }
    if (value->type == WEIR_DATUM_STRUCT) {
        for (size_t i = 0; i < value->structure.schema->field_count; i++) {
            const struct weir_field *field = &value->structure.schema->fields[i];

            size += strlen(field->name) + expanded_size(field->schema, &value->structure.fields[i]);
        }
    }
    return size + (datum_type_has_bytes(value->type) ? value->bytes.length : 0);
}

void kept_schema_prepare(struct kept_schema *kept, struct weir_workspace *workspace)
{
    const struct weir_schema *schema = &kept->schema;

    kept->keeper = workspace;
    kept->value_type = schema->type;
    for (size_t i = LOGICAL_DECIMAL; i < COUNT_OF(logical_types) && schema->name; i++) {
        if (strcmp(schema->name, logical_types[i].name) == 0) {
            kept->logical = (enum logical_type)i;
            kept->value_type = logical_types[i].value_type;
        }
    }
    for (size_t i = 0; i < schema->parameter_count; i++) {
        const struct weir_parameter *parameter = &schema->parameters[i];
        int64_t scale;

        if (strcmp(parameter->name, "scale") == 0 &&
            text_to_integer(slice_of(parameter->value), &scale)) {
            kept->scale = (int32_t)scale;
            kept->has_scale = kept->scale == scale;
        }
    }
    if (!datum_is_null(&schema->default_value)) {
        kept->default_size = expanded_size(schema, &schema->default_value);
    }
    index_fields(kept, workspace);
    kept->has_plain_names = true;
    for (size_t i = 0; i < schema->field_count; i++) {
        struct slice name = kept->field_names[i];

        kept->has_plain_names &= json_plain_length(name.data, name.length) == name.length;
    }
}

const struct weir_schema *schema_of_type(struct weir_workspace *workspace,
                                         enum weir_datum_type type, bool optional)
{
    static const char owners[WEIR_DATUM_STRUCT + 1][2];
    void **slot = workspace->memo(workspace, &owners[type][optional], NULL, 0);

    if (!*slot) {
        struct weir_schema draft = {.type = type, .optional = optional};

        *slot = (void *)workspace->keep_schema(workspace, &draft);
    }
    return *slot;
}

const struct weir_schema *schema_of_logical(struct weir_workspace *workspace,
                                            enum logical_type logical, int32_t scale, bool optional)
{
    int32_t key[] = {optional, logical == LOGICAL_DECIMAL ? scale : 0};
    void **slot = workspace->memo(workspace, &logical_types[logical], key, sizeof key);

    if (!*slot) {
        char digits[sizeof "-2147483648"];
        struct weir_parameter parameter = {"scale", digits};
        struct weir_schema draft = {.type = logical_types[logical].type,
                                    .optional = optional,
                                    .name = logical_types[logical].name,
                                    .has_version = true,
                                    .version = 1,
                                    .parameters = &parameter,
                                    .parameter_count = logical == LOGICAL_DECIMAL};

        snprintf(digits, sizeof digits, "%d", scale);
        *slot = (void *)workspace->keep_schema(workspace, &draft);
    }
    return *slot;
}

struct weir_schema schema_draft_like(const struct weir_schema *model, enum weir_datum_type type)
{
    return (struct weir_schema){.type = type,
                                .name = model->name,
                                .has_version = model->has_version,
                                .version = model->version,
                                .doc = model->doc,
                                .parameters = model->parameters,
                                .parameter_count = model->parameter_count};
}

static bool check_field_names(const struct kept_schema *kept, struct weir_error *err)
{
    struct slice previous = {0};

    for (size_t i = 0; i < kept->schema.field_count; i++) {
        struct slice name = kept->field_names[kept->fields_by_name[i]];

        if (!name.length) {
            return FAIL_AS(err, SCHEMA_EXCEPTION, "fieldName cannot be null.");
        }
        if (slice_equal(name, previous)) {
            return FAIL_AS(err, SCHEMA_EXCEPTION,
                           "Cannot create field because of field name duplication %s", name.data);
        }
        previous = name;
    }
    return true;
}

const struct weir_schema *schema_build(struct weir_workspace *workspace,
                                       const struct weir_schema *draft, struct weir_error *err)
{
    const struct weir_schema *schema = workspace->keep_schema(workspace, draft);

    if (!check_field_names(kept_schema(schema), err)) {
        return NULL;
    }
    if (!datum_is_null(&schema->default_value) &&
        !schema_validate(schema, &schema->default_value, NULL, err)) {
        failure_set(err, SCHEMA_EXCEPTION, "Invalid default value");
        return NULL;
    }
    return schema;
}

size_t schema_find_field(const struct weir_schema *schema, struct slice name)
{
    const struct kept_schema *kept = kept_schema(schema);
    size_t low = 0;
    size_t high = schema->field_count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        int order = slice_compare(name, kept->field_names[kept->fields_by_name[middle]]);

        if (order == 0) {
            return kept->fields_by_name[middle];
        }
        if (order < 0) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return NO_FIELD;
}

/* Apart, so that its text takes no room in each frame of the recursion. */
__attribute__((noinline)) static bool refuse_value(const struct weir_schema *schema,
                                                   const struct weir_datum *value,
                                                   const char *field, struct weir_error *err)
{
    const char *type = datum_type_name(schema->type);
    char place[WEIR_ERROR_TEXT_SIZE] = "value";

    if (field) {
        snprintf(place, sizeof place, "field: \"%s\"", field);
    }
    if (datum_is_null(value)) {
        return FAIL_DATA(err, "Invalid value: null used for required %s, schema type: %s", place,
                         type);
    }
    if (schema->name) {
        return FAIL_DATA(err, "Invalid Java object for schema \"%s\" with type %s: class %s for %s",
                         schema->name, type, datum_class_name(value), place);
    }
    return FAIL_DATA(err, "Invalid Java object for schema with type %s: class %s for %s", type,
                     datum_class_name(value), place);
}

static bool validate_struct(const struct weir_schema *schema, const struct weir_datum *value,
                            struct weir_error *err)
{
    if (value->structure.schema != schema) {
        return FAIL_DATA(err, "Struct schemas do not match.");
    }
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct weir_field *field = &schema->fields[i];
        const struct weir_datum *item = &value->structure.fields[i];
        bool takes_default = datum_is_null(item) && !datum_is_null(&field->schema->default_value);

        if (!takes_default && !schema_validate(field->schema, item, field->name, err)) {
            return false;
        }
    }
    return true;
}

static bool validate_elements(const struct weir_schema *schema, const struct weir_datum *value,
                              const char *field, struct weir_error *err)
{
    bool is_map = value->type == WEIR_DATUM_MAP;
    bool fits = true;

    if (!schema->values || (is_map && !schema->keys)) {
        return FAIL_DATA(err, "No schema defined for the elements of %s", field ? field : "value");
    }
    for (size_t i = 0; is_map && fits && i < value->map.count; i++) {
        fits = schema_validate(schema->keys, &value->map.entries[i].key, field, err) &&
               schema_validate(schema->values, &value->map.entries[i].value, field, err);
    }
    for (size_t i = 0; !is_map && fits && i < value->array.count; i++) {
        fits = schema_validate(schema->values, &value->array.items[i], field, err);
    }
    return fits;
}

bool schema_validate_deeply(const struct weir_schema *schema, const struct weir_datum *value,
                            const char *field, struct weir_error *err)
{
    if (datum_is_null(value) ? !schema->optional : value->type != kept_schema(schema)->value_type) {
        return refuse_value(schema, value, field, err);
    }
    if (value->type == WEIR_DATUM_STRUCT) {
        return validate_struct(schema, value, err);
    }
    return !datum_type_is_container(value->type) || validate_elements(schema, value, field, err);
}

bool logical_encode_instant(enum logical_type logical, int64_t millis, struct weir_datum *out,
                            struct weir_error *err)
{
    if (logical == LOGICAL_DATE && millis % MILLIS_PER_DAY != 0) {
        return FAIL_DATA(err, "Kafka Connect Date type should not have any time fields set to "
                              "non-zero values.");
    }
    if (logical == LOGICAL_TIME && (millis < 0 || millis > MILLIS_PER_DAY)) {
        return FAIL_DATA(err, "Kafka Connect Time type should not have any date fields set to "
                              "non-zero values.");
    }
    *out = datum_integer(logical_types[logical].type,
                         logical == LOGICAL_DATE ? millis / MILLIS_PER_DAY : millis);
    return true;
}

bool logical_decode_instant(enum logical_type logical, int64_t number, struct weir_datum *out,
                            struct weir_error *err)
{
    if (logical == LOGICAL_TIME && (number < 0 || number > MILLIS_PER_DAY)) {
        return FAIL_DATA(err, "Time values must use number of milliseconds greater than 0 and "
                              "less than 86400000");
    }
    *out = datum_integer(WEIR_DATUM_INSTANT,
                         logical == LOGICAL_DATE ? (int32_t)number * MILLIS_PER_DAY : number);
    return true;
}
