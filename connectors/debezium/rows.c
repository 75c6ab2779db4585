#include "debezium/rows.h"

#include <ctype.h>
#include <inttypes.h>

#include "data/binary.h"
#include "debezium/masks.h"
#include "debezium/names.h"
#include "format/record/kept_schema.h"
#include "format/record/unicode.h"
#include "format/record/workspace.h"

#define SOURCE_COLUMN "__debezium.source.column."

const struct weir_schema debezium_transaction_block = {
    .type = WEIR_DATUM_STRUCT,
    .optional = true,
    .name = "event.block",
    .has_version = true,
    .version = 1,
    .fields =
        (const struct weir_field[]){
            {"id", &(const struct weir_schema){.type = WEIR_DATUM_STRING}},
            {"total_order", &(const struct weir_schema){.type = WEIR_DATUM_INT64}},
            {"data_collection_order", &(const struct weir_schema){.type = WEIR_DATUM_INT64}}},
    .field_count = 3,
};

static struct conversion conversion_for(const struct debezium_table *table)
{
    struct weir_workspace *workspace = table->style->host->workspace;

    return (struct conversion){.workspace = workspace, .arena = workspace_arena(workspace)};
}

/* Schemas */

static bool applies(const struct column_rule *rule, const struct debezium_column *column)
{
    return rule->kind == RULE_TRUNCATE ? column->length < 0 || column->length > rule->length
                                       : column->type.is_text;
}

static void add_number(struct weir_schema *schema, const char *name, int64_t number,
                       struct arena *arena)
{
    if (number != DEBEZIUM_UNKNOWN) {
        debezium_add_parameter(schema, name, arena_printf(arena, "%" PRId64, number), arena);
    }
}

static void name_type(struct weir_schema *schema, const struct debezium_column *column,
                      struct arena *arena)
{
    char *type_name = arena_string(arena, column->type_name);

    for (char *next = type_name; *next; next++) {
        *next = (char)toupper((uint8_t)*next);
    }
    debezium_add_parameter(schema, SOURCE_COLUMN "type", type_name, arena);
    add_number(schema, SOURCE_COLUMN "length", column->length, arena);
    add_number(schema, SOURCE_COLUMN "scale", column->scale, arena);
    if (column->comment && column->comment[0]) {
        debezium_add_parameter(schema, SOURCE_COLUMN "comment", column->comment, arena);
    }
    debezium_add_parameter(schema, SOURCE_COLUMN "name", column->name, arena);
}

static void annotate(struct weir_schema *schema, const struct debezium_column *column,
                     const struct column_rule *rule, struct arena *arena)
{
    if (column->names_its_type) {
        name_type(schema, column, arena);
    } else if (rule && rule->kind != RULE_TRUNCATE) {
        debezium_add_parameter(schema, "masked", "true", arena);
    } else if (rule && applies(rule, column)) {
        add_number(schema, "truncateLength", rule->length, arena);
    }
}

/* Debezium gives no struct a default. */
static struct weir_datum default_of(const struct debezium_table *table,
                                    const struct debezium_column *column)
{
    struct conversion conversion = conversion_for(table);
    struct weir_datum value;

    if (!column->default_text || column->type.schema.type == WEIR_DATUM_STRUCT) {
        return DATUM_NULL;
    }
    conversion.type = &column->type;
    conversion.schema =
        conversion.workspace->keep_schema(conversion.workspace, &column->type.schema);
    return column->type.convert(&conversion, slice_of(column->default_text), &value) ? value
                                                                                     : DATUM_NULL;
}

static const char *schema_name(const struct debezium_table *table, const char *ending)
{
    struct arena *arena = conversion_for(table).arena;

    return debezium_schema_name(table->style->selection->config,
                                arena_printf(arena, "%s.%s", table->topic, ending), arena);
}

static const struct weir_schema *keep_struct(const struct debezium_table *table, bool is_key)
{
    struct conversion conversion = conversion_for(table);
    struct column_list list = is_key ? table->key : table->fields;
    struct weir_field *fields = arena_alloc(conversion.arena, list.count, sizeof *fields);

    for (size_t i = 0; i < list.count; i++) {
        const struct debezium_column *column = &table->columns[list.items[i]];
        struct weir_schema schema = column->type.schema;

        schema.optional |= column->is_optional;
        schema.doc = column->comment ? column->comment : schema.doc;
        schema.default_value = default_of(table, column);
        if (!is_key) {
            annotate(&schema, column, table->rules[list.items[i]], conversion.arena);
        }
        fields[i].name = column->field_name;
        fields[i].schema = conversion.workspace->keep_schema(conversion.workspace, &schema);
    }
    struct weir_schema whole = {.type = WEIR_DATUM_STRUCT,
                                .optional = !is_key,
                                .name = schema_name(table, is_key ? "Key" : "Value"),
                                .fields = fields,
                                .field_count = list.count};

    return conversion.workspace->keep_schema(conversion.workspace, &whole);
}

const struct table_schemas *debezium_table_schemas(struct debezium_table *table)
{
    struct weir_workspace *workspace = table->style->host->workspace;
    void **memo = workspace->memo(workspace, table->style, &table->serial, sizeof table->serial);

    if (*memo) {
        return *memo;
    }
    struct table_schemas *schemas = workspace->allocate_kept(workspace, 1, sizeof *schemas);

    schemas->key = table->key.count ? keep_struct(table, true) : NULL;
    schemas->row = keep_struct(table, false);

    const struct weir_schema *time = debezium_schema(WEIR_DATUM_INT64, true);
    const struct weir_field fields[] = {
        {"before", schemas->row},
        {"after", schemas->row},
        {"source", &table->style->source_schema},
        {"transaction", &debezium_transaction_block},
        {"op", debezium_schema(WEIR_DATUM_STRING, false)},
        {"ts_ms", time},
        {"ts_us", time},
        {"ts_ns", time},
    };
    struct weir_schema envelope =
        debezium_struct(schema_name(table, "Envelope"), fields, COUNT_OF(fields));

    envelope.version = 2;
    schemas->envelope = workspace->keep_schema(workspace, &envelope);
    *memo = schemas;
    return schemas;
}

/* Placeholders */

static bool make_placeholder(struct slice bytes, const struct weir_schema *schema,
                             const struct conversion *conversion, struct weir_datum *out);

static bool make_placeholder_array(struct slice bytes, const struct weir_schema *element,
                                   const struct conversion *conversion, struct weir_datum *out)
{
    struct weir_datum *items = arena_alloc(conversion->arena, bytes.length + 1, sizeof *items);
    enum weir_datum_type type = kept_schema(element)->value_type;

    if (datum_type_is_integer(type)) {
        for (size_t i = 0; i < bytes.length; i++) {
            items[i] = datum_integer(type, (int8_t)bytes.data[i]);
        }
        *out = datum_array(items, bytes.length);
        return true;
    }
    if (element->name && strcmp(element->name, "io.debezium.data.Uuid") == 0) {
        bytes = uuid_of_name(bytes, conversion->arena);
    }
    *out = datum_array(items, 1);
    return make_placeholder(bytes, element, conversion, items);
}

/* False if the schema has no room for one. */
static bool make_placeholder(struct slice bytes, const struct weir_schema *schema,
                             const struct conversion *conversion, struct weir_datum *out)
{
    struct weir_datum text = datum_string(unicode_repair(bytes, conversion->workspace));
    struct weir_entry *entry;

    switch (kept_schema(schema)->value_type) {
    case WEIR_DATUM_STRING:
        *out = text;
        return true;
    case WEIR_DATUM_BYTES:
        *out = datum_bytes(bytes);
        return true;
    case WEIR_DATUM_MAP:
        entry = arena_alloc(conversion->arena, 1, sizeof *entry);
        *entry = (struct weir_entry){text, text};
        *out = datum_map(entry, 1);
        return true;
    case WEIR_DATUM_ARRAY:
        return make_placeholder_array(bytes, schema->values, conversion, out);
    default:
        return false;
    }
}

/* Values */

static bool convert_value(const struct debezium_table *table, const struct conversion *conversion,
                          bool is_optional, const struct weir_value *value, struct weir_datum *out)
{
    const struct debezium_type *type = conversion->type;
    const struct weir_schema *schema = conversion->schema;

    if (value->kind == WEIR_VALUE_TEXT) {
        return type->convert(conversion, (struct slice){value->data, value->length}, out);
    }
    if (value->kind == WEIR_VALUE_UNCHANGED) {
        return type->stand_in
                   ? type->stand_in(conversion, table->style->placeholder, out)
                   : make_placeholder(table->style->placeholder, schema, conversion, out);
    }
    if (is_optional || !datum_is_null(&schema->default_value)) {
        *out = is_optional ? DATUM_NULL : schema->default_value;
        return true;
    }
    return type->convert(conversion, slice_of(type->zero), out);
}

/* The value may be private, so it is not quoted. */
static void describe_failure(const struct debezium_table *table,
                             const struct debezium_column *column, const struct weir_value *value,
                             struct error *err)
{
    error_set(err, ERROR_DATA, "could not convert a value of column \"%s.%s\"", table->id,
              column->name);
    if (value->kind == WEIR_VALUE_UNCHANGED) {
        error_cause(err,
                    "An update left it alone and did not send it, and type %s has no room "
                    "for a placeholder.",
                    column->type_name);
        error_hint(err, "Set the table's REPLICA IDENTITY to FULL.");
    } else {
        error_cause(err, "The field for type %s cannot hold it.", column->type_name);
        error_hint(err, "Another decimal.handling.mode or time.precision.mode may.");
    }
}

static bool tolerates_failure(struct debezium_table *table, const struct error *err)
{
    struct weir_task_host *host = table->style->host;
    const char *mode = table->style->selection->config->conversion_failure_mode;

    if (strcmp(mode, "warn") == 0 && !table->has_warned) {
        host->log(
            host, WEIR_LOG_WARNING,
            arena_printf(conversion_for(table).arena,
                         "%s, so its event has null. %s Later ones of this table go unlogged.",
                         err->message, err->cause));
        table->has_warned = true;
    }
    return strcmp(mode, "fail") != 0;
}

static bool convert_struct(struct debezium_table *table, const struct weir_schema *schema,
                           bool is_key, const struct weir_value *row, struct weir_datum *out,
                           struct error *err)
{
    struct conversion conversion = conversion_for(table);
    struct weir_datum *fields = debezium_make_struct(schema, conversion.arena, out);
    const size_t *indexes = is_key ? table->key.items : table->fields.items;

    for (size_t i = 0; i < schema->field_count; i++) {
        const struct debezium_column *column = &table->columns[indexes[i]];
        const struct column_rule *rule = is_key ? NULL : table->rules[indexes[i]];

        conversion.type = &column->type;
        conversion.schema = schema->fields[i].schema;
        if (!convert_value(table, &conversion, column->is_optional, &row[indexes[i]], &fields[i])) {
            fields[i] = DATUM_NULL;
            describe_failure(table, column, &row[indexes[i]], err);
            if (is_key || !column->is_optional || !tolerates_failure(table, err)) {
                return false;
            }
        }
        /* A placeholder stays as it is, so that sinks know it. */
        if (rule && applies(rule, column) &&
            (row[indexes[i]].kind != WEIR_VALUE_UNCHANGED || rule->kind == RULE_STARS)) {
            debezium_apply_rule(rule, column->length, conversion.arena, &fields[i]);
        }
    }
    return true;
}

bool debezium_table_key(struct debezium_table *table, const struct weir_schema *schema,
                        const struct weir_value *row, struct weir_datum *out, struct error *err)
{
    *out = DATUM_NULL;
    return !schema || !row || convert_struct(table, schema, true, row, out, err);
}

bool debezium_table_row(struct debezium_table *table, const struct weir_schema *schema,
                        const struct weir_value *row, struct weir_datum *out, struct error *err)
{
    *out = DATUM_NULL;
    return !row || convert_struct(table, schema, false, row, out, err);
}
