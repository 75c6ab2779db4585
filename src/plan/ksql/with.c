/* Reads the properties of WITH. */
#include "plan/ksql/with.h"

#include <strings.h>

#include "base/text.h"

enum property_type {
    TEXT_PROPERTY,
    NAME_PROPERTY,
    COUNT_PROPERTY,
    MILLISECONDS_PROPERTY,
    DURATION_PROPERTY,
    FORMAT_PROPERTY,
    DELIMITER_PROPERTY,
    WRAPPING_PROPERTY,
    WINDOW_PROPERTY,
    REMARK_PROPERTY, /* It says where the records come from, and ksqlDB does nothing with it. */
};

enum {
    IN_CREATE = 1,
    IN_CREATE_AS = 2,
    IN_INSERT = 4,
    IN_BOTH = IN_CREATE | IN_CREATE_AS,
};

#define FIELD(name) offsetof(struct with, name)

static const struct property {
    const char *name;
    enum property_type type;
    int places;
    size_t offset;
} properties[] = {
    {"KAFKA_TOPIC", TEXT_PROPERTY, IN_BOTH, FIELD(topic)},
    {"PARTITIONS", COUNT_PROPERTY, IN_BOTH, FIELD(wishes.partitions)},
    {"REPLICAS", COUNT_PROPERTY, IN_BOTH, FIELD(wishes.replicas)},
    {"RETENTION_MS", MILLISECONDS_PROPERTY, IN_BOTH, FIELD(wishes.retention_ms)},
    {"TIMESTAMP", NAME_PROPERTY, IN_BOTH, FIELD(time_column)},
    {"TIMESTAMP_FORMAT", TEXT_PROPERTY, IN_BOTH, FIELD(time_format)},
    {"FORMAT", FORMAT_PROPERTY, IN_BOTH, FIELD(key)},
    {"FORMAT", FORMAT_PROPERTY, IN_BOTH, FIELD(value)},
    {"KEY_FORMAT", FORMAT_PROPERTY, IN_BOTH, FIELD(key)},
    {"VALUE_FORMAT", FORMAT_PROPERTY, IN_BOTH, FIELD(value)},
    {"WRAP_SINGLE_VALUE", WRAPPING_PROPERTY, IN_BOTH, FIELD(wraps)},
    {"KEY_DELIMITER", DELIMITER_PROPERTY, IN_BOTH, FIELD(key.delimiter)},
    {"VALUE_DELIMITER", DELIMITER_PROPERTY, IN_BOTH, FIELD(value.delimiter)},
    {"KEY_SCHEMA_ID", COUNT_PROPERTY, IN_BOTH, FIELD(key.schema_id)},
    {"VALUE_SCHEMA_ID", COUNT_PROPERTY, IN_BOTH, FIELD(value.schema_id)},
    {"KEY_SCHEMA_FULL_NAME", TEXT_PROPERTY, IN_BOTH, FIELD(key.schema_name)},
    {"VALUE_SCHEMA_FULL_NAME", TEXT_PROPERTY, IN_BOTH, FIELD(value.schema_name)},
    {"VALUE_AVRO_SCHEMA_FULL_NAME", TEXT_PROPERTY, IN_BOTH, FIELD(value.schema_name)},
    {"WINDOW_TYPE", WINDOW_PROPERTY, IN_CREATE, FIELD(window)},
    {"WINDOW_SIZE", DURATION_PROPERTY, IN_CREATE, FIELD(window_size_ms)},
    {"KEY", NAME_PROPERTY, IN_CREATE, FIELD(legacy_key)},
    {"SOURCE_CONNECTOR", REMARK_PROPERTY, IN_CREATE, 0},
    {"SOURCED_BY_CONNECTOR", REMARK_PROPERTY, IN_CREATE, 0},
    {"QUERY_ID", TEXT_PROPERTY, IN_INSERT, FIELD(query_id)},
};

const char *planner_property(const struct ksql_planner *planner, const char *name)
{
    return json_string_value(json_object_get(planner->properties, name));
}

bool planner_refuse(struct error *err, struct sql_position position, const char *format, ...)
{
    struct buffer message = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    error_set(err, ERROR_INVALID, "%s", buffer_text(&message));
    sql_locate(err, position);
    buffer_free(&message);
    return false;
}

static bool refuse_value(const char *expected, struct error *err)
{
    error_set(err, ERROR_INVALID, "expected %s", expected);
    return false;
}

static bool read_number(const char *text, int64_t most, int64_t *out, struct error *err)
{
    return (text_to_integer(text_trim(slice_of(text)), out) && *out > 0 && *out <= most) ||
           refuse_value("a whole number above 0", err);
}

static bool read_delimiter(const char *text, char *out, struct error *err)
{
    if (strcasecmp(text, "TAB") == 0 || strcasecmp(text, "SPACE") == 0) {
        *out = strcasecmp(text, "TAB") == 0 ? '\t' : ' ';
        return true;
    }
    *out = text[0];
    return (strlen(text) == 1 && text_trim(slice_of(text)).length && *out != '"') ||
           refuse_value("one ASCII character other than a double quote, or 'TAB' or 'SPACE'", err);
}

static bool read_format(const char *text, struct with_part *part, struct error *err)
{
    if (part->has_format) {
        return refuse_value("either FORMAT, or KEY_FORMAT and VALUE_FORMAT", err);
    }
    part->has_format = true;
    return serde_find_format(text, &part->format, err);
}

static bool read_window(const char *text, enum window_kind *out, struct error *err)
{
    for (*out = WINDOW_TUMBLING; *out <= WINDOW_SESSION; (*out)++) {
        if (strcasecmp(text, window_kind_name(*out)) == 0) {
            return true;
        }
    }
    return refuse_value("'TUMBLING', 'HOPPING' or 'SESSION'", err);
}

static bool read_value(const struct property *property, const char *text, struct arena *arena,
                       struct with *with, struct error *err)
{
    void *field = (char *)with + property->offset;
    int64_t number = 0;

    switch (property->type) {
    case TEXT_PROPERTY:
        if (*(const char **)field) {
            return refuse_value("only one of this property's two names", err);
        }
        *(const char **)field = text;
        return text_trim(slice_of(text)).length || refuse_value("text that is not empty", err);
    case NAME_PROPERTY:
        *(const char **)field = sql_parse_identifier(text, arena, err);
        return *(const char **)field != NULL;
    case COUNT_PROPERTY:
        if (!read_number(text, INT32_MAX, &number, err)) {
            return false;
        }
        *(int32_t *)field = (int32_t)number;
        return true;
    case MILLISECONDS_PROPERTY:
        *(int64_t *)field = -1;
        return strcmp(text, "-1") == 0 || read_number(text, INT64_MAX, field, err);
    case DURATION_PROPERTY:
        return sql_parse_duration(text, arena, field, err) &&
               (*(int64_t *)field > 0 || refuse_value("a duration above 0", err));
    case FORMAT_PROPERTY:
        return read_format(text, field, err);
    case DELIMITER_PROPERTY:
        return read_delimiter(text, field, err);
    case WRAPPING_PROPERTY:
        with->has_wrapping = true;
        with->wraps = strcasecmp(text, "true") == 0;
        return with->wraps || strcasecmp(text, "false") == 0 || refuse_value("true or false", err);
    case WINDOW_PROPERTY:
        return read_window(text, field, err);
    case REMARK_PROPERTY:
        break;
    }
    return true;
}

static bool read_property(const struct sql_property *given, int place, struct arena *arena,
                          struct with *out, struct error *err)
{
    const char *name = sql_name_upper(&(struct sql_name){.text = given->key.text}, arena);
    struct suggestion suggestion = {.wanted = name};
    bool is_known = false;

    for (const struct property *known = properties; known < properties + COUNT_OF(properties);
         known++) {
        if (!(known->places & place)) {
            continue;
        }
        suggestion_offer(&suggestion, known->name);
        if (strcmp(known->name, name) != 0) {
            continue;
        }
        is_known = true;
        if (!read_value(known, given->value, arena, out, err)) {
            error_context(err, "Configuration %s is invalid", name);
            sql_locate(err, given->key.position);
            return false;
        }
    }
    if (!is_known) {
        planner_refuse(err, given->key.position,
                       "Invalid config variable(s) in the WITH clause: %s", name);
        if (strcmp(name, "CLEANUP_POLICY") == 0) {
            error_hint(err, "A stream's topic deletes, and a table's compacts.");
        } else if (suggestion.best) {
            error_hint(err, "Did you mean %s?", suggestion.best);
        }
    }
    return is_known;
}

bool with_read(const struct sql_statement *statement, struct arena *arena, struct with *out,
               struct error *err)
{
    int place = statement->kind == SQL_CREATE_SOURCE ? IN_CREATE
                : statement->kind == SQL_CREATE_AS   ? IN_CREATE_AS
                                                     : IN_INSERT;

    *out = (struct with){0};
    for (size_t i = 0; i < statement->property_count; i++) {
        if (!read_property(&statement->properties[i], place, arena, out, err)) {
            return false;
        }
    }
    if (out->window == WINDOW_SESSION && out->window_size_ms) {
        return planner_refuse(err, statement->position,
                              "'WINDOW_SIZE' should not be set for SESSION windows.");
    }
    if (out->window != WINDOW_SESSION && !out->window != !out->window_size_ms) {
        return planner_refuse(err, statement->position,
                              "WINDOW_SIZE goes with a WINDOW_TYPE of TUMBLING or HOPPING, and "
                              "each needs the other");
    }
    return true;
}
