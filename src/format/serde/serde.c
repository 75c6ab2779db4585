#include "format/serde/serde.h"

#include <stdlib.h>
#include <strings.h>

#include "data/ksql_type.h"
#include "format/serde/format.h"

static bool check_none(const struct serde_spec *spec, struct error *err)
{
    if (spec->column_count) {
        error_set(err, ERROR_INVALID,
                  "The 'NONE' format can only be used when no columns are defined. Got: `%s`",
                  spec->columns[0].name);
    }
    return !spec->column_count;
}

/* With no columns, serde_read and serde_write call no format. */
static const struct format none_format = {.name = "NONE", .check = check_none};

static const struct format *const formats[] = {
    [SERDE_KAFKA] = &kafka_format,         [SERDE_JSON] = &json_format,
    [SERDE_DELIMITED] = &delimited_format, [SERDE_NONE] = &none_format,
    [SERDE_AVRO] = &avro_format,           [SERDE_JSON_SR] = &json_sr_format,
};

bool serde_find_format(const char *name, enum serde_format *out, struct error *err)
{
    for (size_t i = 0; i < sizeof formats / sizeof formats[0]; i++) {
        if (strcasecmp(name, formats[i]->name) == 0) {
            *out = (enum serde_format)i;
            return true;
        }
    }
    if (strcasecmp(name, "PROTOBUF") == 0 || strcasecmp(name, "PROTOBUF_NOSR") == 0) {
        error_set(err, ERROR_UNSUPPORTED, "Weir does not read or write the format %s", name);
    } else {
        error_set(err, ERROR_INVALID, "Unknown format: %s", name);
    }
    error_hint(err, "The formats are KAFKA, JSON, DELIMITED, NONE, AVRO and JSON_SR.");
    return false;
}

const char *serde_format_name(enum serde_format format)
{
    return formats[format]->name;
}

bool serde_needs_registry(enum serde_format format)
{
    return formats[format]->infer != NULL;
}

bool serde_can_wrap(enum serde_format format)
{
    return formats[format]->can_wrap;
}

bool serde_can_unwrap(enum serde_format format)
{
    return formats[format]->can_unwrap;
}

bool format_refuse_type(const struct serde_spec *spec, const struct column *column,
                        struct error *err)
{
    error_set(err, ERROR_INVALID, "The '%s' format does not support type '%s', column: `%s`",
              serde_format_name(spec->format), ksql_type_base_name(column->type), column->name);
    error_hint(err, "Set %s_FORMAT = 'JSON', which does.", spec->is_key ? "KEY" : "VALUE");
    return false;
}

static bool has_only_string_keys(const struct type *type)
{
    if (type->id == TYPE_MAP && !type_is_string(type->key)) {
        return false;
    }
    for (size_t i = 0; i < type->field_count; i++) {
        if (!has_only_string_keys(type->fields[i].type)) {
            return false;
        }
    }
    return !type->element || has_only_string_keys(type->element);
}

bool format_check_map_keys(const struct serde_spec *spec, struct error *err)
{
    for (size_t i = 0; i < spec->column_count; i++) {
        if (!has_only_string_keys(spec->columns[i].type)) {
            error_set(err, ERROR_INVALID,
                      "%s only supports MAP types with STRING keys, column: `%s`",
                      serde_format_name(spec->format), spec->columns[i].name);
            return false;
        }
    }
    return true;
}

bool serde_check(const struct serde_spec *spec, struct error *err)
{
    return formats[spec->format]->check(spec, err);
}

static bool require_registry(const struct serde_spec *spec,
                             const struct registry_settings *registry, struct error *err)
{
    if (!registry && serde_needs_registry(spec->format)) {
        error_set(err, ERROR_CONFIG, "the format %s of topic \"%s\" needs a schema registry",
                  serde_format_name(spec->format), spec->topic);
        error_hint(err, "Set ksql.schema.registry.url, and restart Weir.");
        return false;
    }
    return true;
}

bool serde_infer(struct serde_spec *spec, const struct registry_settings *registry,
                 struct arena *arena, struct error *err)
{
    if (!serde_needs_registry(spec->format)) {
        error_set(err, ERROR_INVALID, "the format %s has no schema to take columns from",
                  serde_format_name(spec->format));
        return false;
    }
    return require_registry(spec, registry, err) &&
           formats[spec->format]->infer(spec, registry, arena, err);
}

struct serde *serde_open(const struct serde_spec *spec, const struct registry_settings *registry)
{
    struct serde *serde = memory_alloc(1, sizeof *serde);

    *serde = (struct serde){.spec = spec, .registry = registry, .format = formats[spec->format]};
    if (serde->format->open) {
        serde->format->open(serde);
    }
    return serde;
}

void serde_close(struct serde *serde)
{
    if (serde && serde->format->close) {
        serde->format->close(serde);
    }
    free(serde);
}

/* Whatever bytes such a part has are passed over. */
static bool is_absent(const struct serde *serde)
{
    return !serde->spec->column_count && (serde->spec->is_key || !serde->format->can_wrap);
}

bool serde_read(struct serde *serde, struct slice bytes, struct arena *arena, struct value *values,
                bool *is_null, struct error *err)
{
    *is_null = is_absent(serde);
    return *is_null || serde->format->read(serde, bytes, arena, values, is_null, err);
}

bool serde_prepare_writing(struct serde *serde, struct error *err)
{
    return is_absent(serde) || !serde->format->prepare_writing ||
           (require_registry(serde->spec, serde->registry, err) &&
            serde->format->prepare_writing(serde, err));
}

bool serde_write(struct serde *serde, const struct value *values, struct buffer *out, bool *is_null,
                 struct error *err)
{
    const struct serde_spec *spec = serde->spec;
    bool is_alone =
        spec->format == SERDE_KAFKA || (spec->is_unwrapped && spec->format != SERDE_DELIMITED);
    size_t start = out->length;

    buffer_reserve(out, 1); /* So that empty bytes have an address, unlike null ones. */
    *is_null = is_absent(serde) || (is_alone && value_is_null(&values[0]));
    if (!*is_null && !serde->format->write(serde, values, out, err)) {
        out->length = start;
        return false;
    }
    return true;
}
