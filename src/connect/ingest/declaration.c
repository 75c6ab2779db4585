#include "connect/ingest/declaration.h"

#include <strings.h>

#include "base/map.h"
#include "base/options.h"
#include "log/topics.h"
#include "plan/typing.h"
#include "sql/syntax.h"

struct properties {
    struct ingest_settings shared;
    const char *topic;
    const char *format;
    const char *key_format;
    int64_t partitions;
    int64_t replicas;
    const char *tolerance;
};

#define FIELD(field) offsetof(struct properties, field)

static const struct weir_option options[] = {
    {.name = "kafka_topic", .offset = FIELD(topic), .required = true, .doc = "The topic."},
    {.name = "value_format", .offset = FIELD(format)},
    {.name = "format", .offset = FIELD(format)},
    {.name = "key_format", .offset = FIELD(key_format)},
    {.name = "partitions",
     .type = WEIR_INT,
     .offset = FIELD(partitions),
     .min = 1,
     .max = INT32_MAX},
    {.name = "replicas", .type = WEIR_INT, .offset = FIELD(replicas), .min = 1, .max = INT16_MAX},
    {.name = "errors.tolerance",
     .type = WEIR_CHOICE,
     .offset = FIELD(tolerance),
     .default_value = "none",
     .choices = (const char *const[]){"none", "all", NULL}},
    {.name = "decimal.handling.mode",
     .type = WEIR_CHOICE,
     .offset = FIELD(shared.encodings.decimal_mode),
     .choices = (const char *const[]){"precise", "string", "double", NULL}},
    {.name = "time.precision.mode",
     .type = WEIR_CHOICE,
     .offset = FIELD(shared.encodings.time_mode),
     .choices = (const char *const[]){"adaptive", "adaptive_time_microseconds", "connect",
                                      "microseconds", "nanoseconds", "isostring", NULL}},
    {.name = "binary.handling.mode",
     .type = WEIR_CHOICE,
     .offset = FIELD(shared.encodings.binary_mode),
     .choices = (const char *const[]){"bytes", "base64", "base64-url-safe", "hex", NULL}},
    INGEST_SHARED_OPTIONS(FIELD(shared)),
    {0},
};

static bool read_properties(const struct sql_statement *statement, struct arena *arena,
                            struct properties *out, struct error *err)
{
    json_t *values = json_object();

    for (size_t i = 0; i < statement->property_count; i++) {
        const struct sql_property *property = &statement->properties[i];
        struct sql_name key = {.text = property->key.text};

        json_object_set_new(values, sql_name_lower(&key, arena), json_string(property->value));
    }
    const char *format = json_string_value(json_object_get(values, "value_format"));

    format = format ? format : json_string_value(json_object_get(values, "format"));

    bool is_debezium = format && strcasecmp(format, "DEBEZIUM_JSON") == 0;
    bool is_read = is_debezium && options_apply(options, values, out, arena, err) &&
                   topics_check_name(out->topic, err);

    if (!is_debezium) {
        error_set(err, ERROR_UNSUPPORTED,
                  "a table that is not on a topic of Debezium's events is not supported");
        error_hint(err, "Write WITH (kafka_topic = '...', value_format = 'DEBEZIUM_JSON').");
    }
    if (!is_read) {
        sql_locate(err, statement->property_count ? statement->properties[0].key.position
                                                  : statement->position);
    }
    json_decref(values);
    return is_read;
}

static const struct type *read_type(const struct sql_type *written, struct arena *arena,
                                    struct error *err)
{
    /* ksqlDB's names, and some that a table's own definition may have. */
    static const char *const aliases[][2] = {
        {"string", "text"},        {"double", "double precision"}, {"bytes", "bytea"},
        {"serial", "integer"},     {"bigserial", "bigint"},        {"smallserial", "smallint"},
        {"datetime", "timestamp"}, {"tinyint", "smallint"},
    };
    struct typing typing = {.arena = arena};
    const struct sql_name *word = &written->name.parts[written->name.count - 1];
    const char *name = sql_name_lower(word, arena);
    size_t modifier_count = written->modifier_count;

    /* MySQL's has no fraction unless it says so. */
    modifier_count += strcmp(name, "datetime") == 0 && !modifier_count;
    for (size_t i = 0; i < COUNT_OF(aliases); i++) {
        name = strcmp(name, aliases[i][0]) == 0 ? aliases[i][1] : name;
    }
    const struct type *type = typing_type(&typing, name, written->modifiers, modifier_count, err);

    if (!type) {
        sql_locate(err, word->position);
        if (err->code == ERROR_NOT_FOUND) {
            error_cause(err, "A column has one of PostgreSQL's or ksqlDB's built-in types. Text "
                             "takes any other, such as an enum.");
        }
    }
    return type && written->is_array ? typing_array_of(&typing, type) : type;
}

static size_t find_column(const struct column *columns, size_t count, const char *name)
{
    size_t index = 0;

    while (index < count && strcmp(columns[index].name, name) != 0) {
        index++;
    }
    return index;
}

static bool refuse_column(const struct sql_name *name, const char *fault, struct error *err)
{
    error_set(err, ERROR_INVALID, "column \"%s\" %s", name->text, fault);
    sql_locate(err, name->position);
    return false;
}

static bool read_columns(const struct sql_statement *statement, struct arena *arena,
                         struct table_schema *schema, struct error *err)
{
    struct column *columns = arena_alloc(arena, statement->column_count + 1, sizeof *columns);

    for (size_t i = 0; i < statement->column_count; i++) {
        const struct sql_column_definition *written = &statement->columns[i];

        columns[i].name = sql_name_lower(&written->name, arena);
        if (find_column(columns, i, columns[i].name) < i) {
            return refuse_column(&written->name, "is named twice", err);
        }
        columns[i].type = read_type(written->type, arena, err);
        if (!columns[i].type) {
            return false;
        }
    }
    schema->columns = columns;
    schema->column_count = statement->column_count;
    return true;
}

static bool read_key(const struct sql_statement *statement, struct arena *arena,
                     struct table_schema *schema, struct error *err)
{
    size_t *key = arena_alloc(arena, statement->primary_key_count + 1, sizeof *key);

    if (!statement->primary_key_count) {
        error_set(err, ERROR_INVALID,
                  "Tables require a PRIMARY KEY. Please define the PRIMARY KEY.");
        sql_locate(err, statement->name.parts[0].position);
        return false;
    }
    for (size_t i = 0; i < statement->primary_key_count; i++) {
        const struct sql_name *name = &statement->primary_key[i];

        key[i] = find_column(schema->columns, schema->column_count, sql_name_lower(name, arena));
        if (key[i] == schema->column_count) {
            return refuse_column(name, "is in the key, but not in the table", err);
        }
        if (!type_has_equality(schema->columns[key[i]].type)) {
            return refuse_column(name, "is of a type that cannot be a key", err);
        }
    }
    schema->identity = schema->primary_key =
        (struct column_list){key, statement->primary_key_count};
    return true;
}

static uint64_t fingerprint(const struct declaration *declaration)
{
    const struct encoding_settings *encodings = &declaration->settings.encodings;
    const char *const texts[] = {declaration->topic, encodings->decimal_mode, encodings->time_mode,
                                 encodings->binary_mode, encodings->placeholder};
    struct buffer all = {0};

    schema_encode(&declaration->schema, &all);
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        buffer_append_sized(&all, slice_of(texts[i] ? texts[i] : ""));
    }
    uint64_t hash = map_hash(buffer_slice(&all));

    buffer_free(&all);
    return hash;
}

bool declaration_read(const struct sql_statement *statement, struct arena *arena,
                      struct declaration *out, struct error *err)
{
    struct table_schema schema = {.database = "weir",
                                  .schema = DECLARED_SCHEMA,
                                  .name = sql_name_lower(&statement->name.parts[0], arena)};
    struct properties properties = {0};

    if (!read_properties(statement, arena, &properties, err) ||
        !read_columns(statement, arena, &schema, err) ||
        !read_key(statement, arena, &schema, err)) {
        return false;
    }
    *out = (struct declaration){.schema = schema,
                                .topic = properties.topic,
                                .partitions = properties.partitions,
                                .replicas = properties.replicas,
                                .settings = properties.shared,
                                .tolerates_all = strcmp(properties.tolerance, "all") == 0};
    out->fingerprint = fingerprint(out);
    return true;
}

bool declaration_parse(const char *text, struct arena *arena, struct declaration *out,
                       struct error *err)
{
    struct sql_script script;

    if (!sql_parse(slice_of(text), arena, &script, err)) {
        return false;
    }
    if (script.count != 1 || script.statements[0].kind != SQL_CREATE_TABLE) {
        error_set(err, ERROR_INVALID, "the statement is not one CREATE TABLE");
        return false;
    }
    return declaration_read(&script.statements[0], arena, out, err);
}
