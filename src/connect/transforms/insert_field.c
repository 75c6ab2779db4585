/* InsertField: adds fields with the record's topic, partition, offset or timestamp, or a text. */
#include <stdlib.h>

#include "connect/transforms/reshape.h"

enum insertion_kind {
    INSERT_TOPIC,
    INSERT_PARTITION,
    INSERT_OFFSET,
    INSERT_TIMESTAMP,
    INSERT_STATIC,
    INSERT_KINDS
};

struct insert_config {
    const char *fields[INSERT_KINDS];
    const char *static_value;
    bool use_defaults;
};

struct inserted_field {
    enum insertion_kind kind;
    struct slice name;
    bool optional;
};

struct insert {
    const struct insert_config *config;
    struct inserted_field fields[INSERT_KINDS];
    size_t count;
    struct slice static_value;
};

#define FIELD_OPTION(option_name, kind, contents)                                                  \
    {                                                                                              \
        .name = (option_name), .type = WEIR_STRING,                                                \
        .offset = offsetof(struct insert_config, fields[kind]),                                    \
        .doc = "The field for " contents ". It is optional, unless its name ends in !."            \
    }

static const struct weir_option options[] = {
    FIELD_OPTION("topic.field", INSERT_TOPIC, "the topic"),
    FIELD_OPTION("partition.field", INSERT_PARTITION, "the partition"),
    FIELD_OPTION("offset.field", INSERT_OFFSET, "the offset, which only a sink's records have"),
    FIELD_OPTION("timestamp.field", INSERT_TIMESTAMP, "the record's timestamp"),
    FIELD_OPTION("static.field", INSERT_STATIC, "static.value"),
    {.name = "static.value",
     .type = WEIR_STRING,
     .offset = offsetof(struct insert_config, static_value),
     .doc = "The text that static.field gets."},
    USE_DEFAULTS_OPTION(struct insert_config),
    {0},
};

static struct inserted_field parse_field(enum insertion_kind kind, struct slice name)
{
    int last = name.length ? name.data[name.length - 1] : 0;

    name.length -= last == '!' || last == '?';
    return (struct inserted_field){kind, name, last != '!'};
}

static void *open_insert(const void *config, struct weir_error *err)
{
    const struct insert_config *wanted = config;
    struct insert insert = {.config = wanted};

    for (enum insertion_kind kind = INSERT_TOPIC; kind < INSERT_KINDS; kind++) {
        if (wanted->fields[kind]) {
            insert.fields[insert.count++] = parse_field(kind, slice_of(wanted->fields[kind]));
        }
    }
    if (!insert.count) {
        failure_set(err, CONFIG_EXCEPTION, "No field insertion configured");
        return NULL;
    }
    if (wanted->fields[INSERT_STATIC] && !wanted->static_value) {
        failure_set(err, CONFIG_EXCEPTION,
                    "Invalid value null for configuration static.value: No value specified for "
                    "static field: %s",
                    wanted->fields[INSERT_STATIC]);
        return NULL;
    }
    insert.static_value = slice_of(wanted->static_value ? wanted->static_value : "");
    return memcpy(memory_alloc(1, sizeof insert), &insert, sizeof insert);
}

static const struct weir_schema *schema_for(const struct inserted_field *field,
                                            struct weir_workspace *workspace)
{
    switch (field->kind) {
    case INSERT_PARTITION:
        return schema_of_type(workspace, WEIR_DATUM_INT32, field->optional);
    case INSERT_OFFSET:
        return schema_of_type(workspace, WEIR_DATUM_INT64, field->optional);
    case INSERT_TIMESTAMP:
        return schema_of_logical(workspace, LOGICAL_TIMESTAMP, 0, field->optional);
    default:
        return schema_of_type(workspace, WEIR_DATUM_STRING, field->optional);
    }
}

static bool plan(void *transform, const struct weir_schema *input, struct reshape_draft *draft)
{
    const struct insert *insert = transform;
    struct weir_workspace *workspace = draft->operand->workspace;

    for (size_t i = 0; i < input->field_count; i++) {
        reshape_keep(draft, input, i, 0);
    }
    for (size_t i = 0; i < insert->count; i++) {
        reshape_add(draft, datum_copy_text(workspace, insert->fields[i].name).data,
                    schema_for(&insert->fields[i], workspace), (struct reshape_step){NO_FIELD, 0});
    }
    return true;
}

static struct weir_datum number_or_null(enum weir_datum_type type, int64_t number)
{
    return number == WEIR_NONE ? DATUM_NULL : datum_integer(type, number);
}

/* It is null if the record has no such thing. */
static bool value_for(const struct insert *insert, enum insertion_kind kind,
                      const struct operand *operand, struct weir_datum *out)
{
    const struct weir_record *record = operand->record;

    switch (kind) {
    case INSERT_TOPIC:
        *out = record->topic ? datum_string(slice_of(record->topic)) : DATUM_NULL;
        return true;
    case INSERT_PARTITION:
        *out = number_or_null(WEIR_DATUM_INT32, record->partition);
        return true;
    case INSERT_OFFSET:
        *out = number_or_null(WEIR_DATUM_INT64, record->offset);
        return !datum_is_null(out) ||
               FAIL_DATA(operand->err, "Only SinkRecord supported for [field insertion], found: "
                                       "org.apache.kafka.connect.source.SourceRecord");
    case INSERT_TIMESTAMP:
        *out = number_or_null(*operand->schema ? WEIR_DATUM_INSTANT : WEIR_DATUM_INT64,
                              record->timestamp_ms);
        return true;
    default:
        *out = datum_string(insert->static_value);
        return true;
    }
}

static bool insert_into_map(const struct insert *insert, const struct operand *operand)
{
    struct map_edit edit = map_edit_begin(operand, insert->count);

    for (size_t i = 0; i < insert->count; i++) {
        struct weir_datum value;

        if (!value_for(insert, insert->fields[i].kind, operand, &value)) {
            return false;
        }
        if (!datum_is_null(&value)) {
            map_edit_put(&edit, insert->fields[i].name, value);
        }
    }
    map_edit_finish(&edit, operand);
    return true;
}

static bool insert_into_struct(struct insert *insert, const struct operand *operand)
{
    static const struct reshaper reshaper = {.plan = plan};
    const struct weir_schema *input = operand->datum->structure.schema;
    const struct reshape *wider = reshape_plan(&reshaper, insert, input, operand);
    struct weir_datum *fields = wider ? reshape_fields(&reshaper, insert, wider, operand->datum,
                                                       insert->config->use_defaults, operand)
                                      : NULL;

    if (!fields) {
        return false;
    }
    for (size_t i = 0; i < insert->count; i++) {
        if (!value_for(insert, insert->fields[i].kind, operand, &fields[input->field_count + i])) {
            return false;
        }
    }
    *operand->schema = wider->schema;
    *operand->datum = datum_struct(wider->schema, fields);
    return true;
}

static bool apply(struct insert *insert, const struct operand *operand)
{
    if (datum_is_null(operand->datum)) {
        return true;
    }
    if (!operand_has_fields(operand, "field insertion")) {
        return false;
    }
    return *operand->schema ? insert_into_struct(insert, operand)
                            : insert_into_map(insert, operand);
}

DEFINE_KEY_AND_VALUE(insert_field, "InsertField", struct insert_config, open_insert, free);
