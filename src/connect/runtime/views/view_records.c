#include "connect/runtime/views/view_records.h"

#include <stdlib.h>

#include "data/array.h"
#include "data/interval.h"
#include "data/numeric.h"
#include "data/row.h"
#include "format/record/decimal.h"
#include "format/record/kept_schema.h"
#include "format/record/workspace.h"

#define DEBEZIUM "io.debezium."
/* What Debezium writes for PostgreSQL's infinite timestamps. */
#define DEBEZIUM_INFINITY INT64_C(9223372036825200000)
#define DEBEZIUM_MINUS_INFINITY INT64_C(-9223372036832400000)

/* Any other type is a string of PostgreSQL's text. */
static const struct {
    enum weir_datum_type type;
    const char *name;
} forms[TYPE_ID_COUNT] = {
    [TYPE_BOOLEAN] = {WEIR_DATUM_BOOLEAN, NULL},
    [TYPE_SMALLINT] = {WEIR_DATUM_INT16, NULL},
    [TYPE_INTEGER] = {WEIR_DATUM_INT32, NULL},
    [TYPE_BIGINT] = {WEIR_DATUM_INT64, NULL},
    [TYPE_REAL] = {WEIR_DATUM_FLOAT32, NULL},
    [TYPE_DOUBLE] = {WEIR_DATUM_FLOAT64, NULL},
    [TYPE_NUMERIC] = {WEIR_DATUM_BYTES, WEIR_DECIMAL_NAME},
    [TYPE_BYTEA] = {WEIR_DATUM_BYTES, NULL},
    [TYPE_DATE] = {WEIR_DATUM_INT32, DEBEZIUM "time.Date"},
    [TYPE_TIME] = {WEIR_DATUM_INT64, DEBEZIUM "time.MicroTime"},
    [TYPE_TIMETZ] = {WEIR_DATUM_STRING, DEBEZIUM "time.ZonedTime"},
    [TYPE_TIMESTAMP] = {WEIR_DATUM_INT64, DEBEZIUM "time.MicroTimestamp"},
    [TYPE_TIMESTAMPTZ] = {WEIR_DATUM_STRING, DEBEZIUM "time.ZonedTimestamp"},
    [TYPE_INTERVAL] = {WEIR_DATUM_STRING, DEBEZIUM "time.Interval"},
    [TYPE_UUID] = {WEIR_DATUM_STRING, DEBEZIUM "data.Uuid"},
    [TYPE_JSON] = {WEIR_DATUM_STRING, DEBEZIUM "data.Json"},
    [TYPE_JSONB] = {WEIR_DATUM_STRING, DEBEZIUM "data.Json"},
    [TYPE_ARRAY] = {WEIR_DATUM_ARRAY, NULL},
};

static const struct weir_schema *schema_for(const struct type *type,
                                            struct weir_workspace *workspace)
{
    struct weir_parameter scale = {"scale", NULL};
    struct weir_schema draft = {.type =
                                    forms[type->id].type ? forms[type->id].type : WEIR_DATUM_STRING,
                                .optional = true,
                                .name = forms[type->id].name};

    draft.has_version = draft.name != NULL;
    draft.version = draft.has_version;
    if (type->id == TYPE_ARRAY) {
        draft.values = schema_for(type->element, workspace);
    }
    /* Without a scale, as for a sum, each value has its own. */
    if (type->id == TYPE_NUMERIC && type->has_modifier) {
        scale.value =
            arena_printf(workspace_arena(workspace), "%d", type->scale > 0 ? type->scale : 0);
        draft.parameters = &scale;
        draft.parameter_count = 1;
    }
    return workspace->keep_schema(workspace, &draft);
}

struct row_form row_form_make(const struct column *columns, size_t count, const char *topic,
                              bool is_key, struct weir_workspace *workspace)
{
    struct weir_field *fields = workspace->allocate(workspace, count + 1, sizeof *fields);
    struct weir_schema draft = {
        .type = WEIR_DATUM_STRUCT,
        .optional = !is_key,
        .name = arena_printf(workspace_arena(workspace), "%s.%s", topic, is_key ? "Key" : "Value"),
        .fields = fields,
        .field_count = count};

    for (size_t i = 0; i < count; i++) {
        fields[i] = (struct weir_field){columns[i].name, schema_for(columns[i].type, workspace)};
    }
    if (is_key && !count) {
        fields[draft.field_count++] =
            (struct weir_field){"__view", schema_of_type(workspace, WEIR_DATUM_STRING, false)};
    }
    return (struct row_form){workspace->keep_schema(workspace, &draft), columns, count};
}

struct conversion {
    struct weir_workspace *workspace;
    struct buffer text;
};

static struct slice keep_text(struct conversion *conversion)
{
    return datum_copy_text(conversion->workspace, buffer_slice(&conversion->text));
}

/* ISO 8601, with each field's own sign. */
static void print_interval(struct interval interval, struct buffer *out)
{
    int64_t micros = interval.micros % MICROS_PER_MINUTE;

    buffer_printf(out, "P%dY%dM%dDT%lldH%lldM%s%lld", interval.months / 12, interval.months % 12,
                  interval.days, (long long)(interval.micros / MICROS_PER_HOUR),
                  (long long)(interval.micros / MICROS_PER_MINUTE % 60), micros < 0 ? "-" : "",
                  llabs(micros) / MICROS_PER_SECOND);
    if (micros % MICROS_PER_SECOND) {
        buffer_printf(out, ".%06lld", llabs(micros) % MICROS_PER_SECOND);
        while (out->data[out->length - 1] == '0') {
            out->length--;
        }
    }
    buffer_append_byte(out, 'S');
}

static void print_zoned(const struct type *type, const struct value *value, struct buffer *out)
{
    static const char utc[] = "+00:00";
    size_t length = strlen(utc);

    datetime_print(type, value, DATETIME_JSON, out);
    if (out->data[out->length - 3] == '+' || out->data[out->length - 3] == '-') {
        buffer_append_text(out, ":00");
    }
    if (out->length > length && memcmp(out->data + out->length - length, utc, length) == 0) {
        out->length -= length;
        buffer_append_byte(out, 'Z');
    }
}

static struct weir_datum text_of(struct conversion *conversion, const struct type *type,
                                 const struct value *value)
{
    if (type_is_string(type)) {
        return datum_string(value_slice(value));
    }
    if (type->id == TYPE_INTERVAL && !interval_is_infinite(interval_of(value))) {
        print_interval(interval_of(value), &conversion->text);
    } else if (type->id == TYPE_TIMESTAMPTZ || type->id == TYPE_TIMETZ) {
        print_zoned(type, value, &conversion->text);
    } else {
        value_print(type, value, &conversion->text);
    }
    return datum_string(keep_text(conversion));
}

static const char *convert(struct conversion *conversion, const struct type *type,
                           const struct value *value, struct weir_datum *out);

static const char *convert_array(struct conversion *conversion, const struct type *type,
                                 const struct value *value, struct weir_datum *out)
{
    struct weir_workspace *workspace = conversion->workspace;
    struct array_reader reader;
    struct value element;
    const char *fault = NULL;
    size_t count = 0;

    array_open(value, &reader);
    if (reader.shape.dimension_count > 1) {
        return "an array of several dimensions";
    }
    struct weir_datum *items = workspace->allocate(workspace, reader.remaining + 1, sizeof *items);

    while (!fault && array_next(&reader, &element)) {
        fault = convert(conversion, type->element, &element, &items[count++]);
    }
    *out = datum_array(items, count);
    return fault;
}

static const char *convert_numeric(struct conversion *conversion, const struct value *value,
                                   struct weir_datum *out)
{
    struct decimal_text digits;

    numeric_print(value, &conversion->text);
    if (!decimal_scan(buffer_slice(&conversion->text), &digits)) {
        return "a numeric that is not finite";
    }
    *out = decimal_text_to_datum(&digits, conversion->workspace);
    return NULL;
}

static const char *convert_timestamp(int64_t micros, struct weir_datum *out)
{
    *out =
        datum_integer(WEIR_DATUM_INT64, micros > 0 ? DEBEZIUM_INFINITY : DEBEZIUM_MINUS_INFINITY);
    return !datetime_is_infinite(micros) &&
                   __builtin_sub_overflow(micros, DATE_UNIX_EPOCH * MICROS_PER_DAY, &out->integer)
               ? "a timestamp after the year 294246"
               : NULL;
}

/* NULL, or what the value is that Connect cannot hold. */
static const char *convert(struct conversion *conversion, const struct type *type,
                           const struct value *value, struct weir_datum *out)
{
    enum weir_datum_type target = forms[type->id].type;

    conversion->text.length = 0;
    if (value_is_null(value)) {
        *out = DATUM_NULL;
    } else if (type->id == TYPE_ARRAY) {
        return convert_array(conversion, type, value, out);
    } else if (type->id == TYPE_NUMERIC) {
        return convert_numeric(conversion, value, out);
    } else if (type->id == TYPE_TIMESTAMP) {
        return convert_timestamp(value->integer, out);
    } else if (type->id == TYPE_DATE) {
        if (datetime_is_infinite(value->integer)) {
            return "an infinite date";
        }
        *out = datum_integer(target, value->integer - DATE_UNIX_EPOCH);
    } else if (target == WEIR_DATUM_BOOLEAN) {
        *out = datum_boolean(value->integer);
    } else if (datum_type_is_integer(target)) {
        *out = datum_integer(target, value->integer);
    } else if (datum_type_is_real(target)) {
        *out = datum_real(target, value->real);
    } else if (target == WEIR_DATUM_BYTES) {
        *out = datum_bytes(value_slice(value));
    } else {
        *out = text_of(conversion, type, value);
    }
    return NULL;
}

bool row_form_read(const struct row_form *form, struct slice row, const char *topic,
                   struct weir_workspace *workspace, struct weir_datum *out, struct weir_error *err)
{
    struct weir_datum *fields = workspace->allocate(workspace, form->count + 1, sizeof *fields);
    struct conversion conversion = {.workspace = workspace};
    struct decoder decoder = {.rest = row};
    const char *fault = NULL;

    fields[0] = datum_string(slice_of(topic));
    for (size_t i = 0; !fault && i < form->count; i++) {
        struct value value;

        value_decode(&decoder, &value);
        fault = decoder.failed ? "damaged bytes"
                               : convert(&conversion, form->columns[i].type, &value, &fields[i]);
        if (fault) {
            failure_set(err, DATA_EXCEPTION,
                        "Column %s of view %s holds %s, which has no form in a record. Cast it to "
                        "text in the view.",
                        form->columns[i].name, topic, fault);
        }
    }
    buffer_free(&conversion.text);
    *out = datum_struct(form->schema, fields);
    return !fault;
}
