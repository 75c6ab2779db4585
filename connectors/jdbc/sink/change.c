#include "jdbc/sink/change.h"

#include "format/record/datum.h"

static const struct weir_datum *field_named(const struct weir_datum *structure, struct slice name)
{
    if (!structure || structure->type != WEIR_DATUM_STRUCT) {
        return NULL;
    }
    const struct weir_schema *schema = structure->structure.schema;

    for (size_t i = 0; i < schema->field_count; i++) {
        if (slice_equal(slice_of(schema->fields[i].name), name)) {
            return &structure->structure.fields[i];
        }
    }
    return NULL;
}

static enum change_kind write_kind(const struct jdbc_sink_config *config)
{
    return strcmp(config->insert_mode, "insert") == 0   ? CHANGE_INSERT
           : strcmp(config->insert_mode, "upsert") == 0 ? CHANGE_UPSERT
                                                        : CHANGE_UPDATE;
}

static bool is_named(const struct weir_schema *schema, const char *ending)
{
    const char *dot = schema && schema->name ? strrchr(schema->name, '.') : NULL;

    return dot && strcmp(dot, ending) == 0;
}

static bool read_envelope(const struct jdbc_sink_config *config, struct change *out,
                          struct jdbc_error *err)
{
    const struct weir_datum *envelope = &out->record->value;
    const struct weir_datum *operation = field_named(envelope, slice_of("op"));
    const struct weir_datum *after = field_named(envelope, slice_of("after"));
    bool has_letter = operation && operation->type == WEIR_DATUM_STRING && operation->bytes.length;
    int letter = has_letter ? operation->bytes.data[0] : '?';

    out->source = field_named(envelope, slice_of("source"));
    if (letter == 'd' || letter == 't') {
        bool is_wanted = letter == 'd' ? config->deletes : config->truncates;

        out->kind = !is_wanted ? CHANGE_NONE : letter == 'd' ? CHANGE_DELETE : CHANGE_TRUNCATE;
        return true;
    }
    if (!after || after->type != WEIR_DATUM_STRUCT) {
        return jdbc_fail(err, JDBC_BAD_ROW, NULL, "the envelope has no row in \"after\"");
    }
    out->kind = write_kind(config);
    out->row = after;
    out->row_schema = after->structure.schema;
    return true;
}

bool change_read(const struct jdbc_sink_config *config, const struct weir_record *record,
                 struct change *out, struct jdbc_error *err)
{
    const struct weir_datum *value = &record->value;

    *out = (struct change){.record = record};
    if (datum_is_null(value)) {
        /* Where envelopes name the table, a tombstone only repeats the delete before it. */
        bool is_echo = config->is_debezium && strstr(config->table_format, "${source.");

        out->kind = config->deletes && !is_echo ? CHANGE_DELETE : CHANGE_NONE;
        return config->deletes || config->is_debezium ||
               jdbc_fail(err, JDBC_BAD_ROW, "A tombstone needs delete.enabled=true.",
                         "the record's value is null");
    }
    if (config->is_debezium && is_named(record->value_schema, ".SchemaChangeValue")) {
        return true;
    }
    if (config->is_debezium && is_named(record->value_schema, ".Envelope")) {
        return read_envelope(config, out, err);
    }
    bool is_text = value->type == WEIR_DATUM_STRING && config->string_column;

    if (!record->value_schema || (value->type != WEIR_DATUM_STRUCT && !is_text)) {
        return jdbc_fail(
            err, JDBC_BAD_ROW,
            "The sink needs a schema, as JsonConverter gives with schemas.enable=true.",
            "the record's value is not a struct");
    }
    out->kind = write_kind(config);
    out->row = value;
    out->row_schema = is_text ? record->value_schema : value->structure.schema;
    return true;
}

static bool append_variable(const struct jdbc_sink_config *config, const struct change *change,
                            struct slice name, struct buffer *out, struct jdbc_error *err)
{
    struct slice prefix = slice_of("source.");
    const struct weir_datum *value =
        slice_starts_with(name, prefix)
            ? field_named(change->source, slice_from(name, prefix.length))
            : NULL;
    size_t start = out->length;

    if (slice_equal(name, slice_of("topic"))) {
        buffer_append_text(out, change->record->topic);
    } else if (value && value->type == WEIR_DATUM_STRING) {
        buffer_append_slice(out, datum_slice(value));
    } else {
        return jdbc_fail(err, JDBC_BAD_ROW, NULL,
                         "the record has nothing for ${%.*s} in the table's name",
                         SLICE_ARGUMENTS(name));
    }
    for (size_t i = start; config->is_debezium && i < out->length; i++) {
        if (out->data[i] == '.') {
            out->data[i] = '_';
        }
    }
    return true;
}

bool change_append_table(const struct jdbc_sink_config *config, const struct change *change,
                         struct buffer *out, struct jdbc_error *err)
{
    const char *rest = config->table_format;
    const char *start;
    const char *end;

    while ((start = strstr(rest, "${")) && (end = strchr(start, '}'))) {
        buffer_append(out, rest, (size_t)(start - rest));
        if (!append_variable(config, change, (struct slice){start + 2, (size_t)(end - start - 2)},
                             out, err)) {
            return false;
        }
        rest = end + 1;
    }
    buffer_append_text(out, rest);
    return true;
}
