#include "connect/transforms/debezium/envelope.h"

#include <ctype.h>
#include <unicode/utf16.h>
#include <unicode/utf8.h>

const char *const envelope_name_modes[] = {"none", "avro", "avro_unicode", NULL};

bool envelope_is_in(const struct weir_record *record)
{
    static const char suffix[] = ".Envelope";
    const char *name = record->value_schema ? record->value_schema->name : NULL;
    size_t length = name ? strlen(name) : 0;

    return record->value.type == WEIR_DATUM_STRUCT && length >= strlen(suffix) &&
           strcmp(name + length - strlen(suffix), suffix) == 0;
}

bool envelope_get(const struct weir_datum *structure, const char *name, bool use_defaults,
                  struct weir_header *out, struct weir_error *err)
{
    const struct weir_schema *schema = structure->structure.schema;
    size_t index = schema_find_field(schema, slice_of(name));

    if (index == NO_FIELD) {
        return FAIL_DATA(err, "%s is not a valid field name", name);
    }
    *out = (struct weir_header){name, schema->fields[index].schema,
                                *datum_field(structure, index, use_defaults)};
    return true;
}

bool envelope_get_typed(const struct weir_datum *structure, const char *name,
                        enum weir_datum_type type, struct weir_datum *out, struct weir_error *err)
{
    struct weir_header field;

    if (!envelope_get(structure, name, true, &field, err)) {
        return false;
    }
    *out = field.value;
    if (field.schema->type != type) {
        return FAIL_DATA(err, "Field '%s' is not of type %s", name, datum_type_name(type));
    }
    return datum_is_null(out) || out->type == type ||
           FAIL_AS(err, CLASS_CAST_EXCEPTION, "Field '%s' holds a %s, and not a plain %s", name,
                   datum_class_name(out), datum_type_name(type));
}

bool envelope_get_topic(const struct weir_datum *row, const char *name, struct weir_datum *out,
                        struct weir_error *err)
{
    return envelope_get_typed(row, name, WEIR_DATUM_STRING, out, err) &&
           (!out->bytes.length || !memchr(out->bytes.data, '\0', out->bytes.length) ||
            FAIL_DATA(err, "Field '%s' holds U+0000, so it cannot name a topic", name));
}

struct route {
    bool is_matched;
    char text[];
};

static struct route *find_route(struct pattern *pattern, const char *replacement, struct slice text,
                                struct weir_workspace *workspace, struct weir_error *err)
{
    bool is_matched = pattern_matches(pattern, text);
    struct buffer routed = {0};
    struct route *route = NULL;
    struct error problem;

    if (!is_matched) {
        buffer_append_slice(&routed, text);
    }
    if (!is_matched || pattern_replace_first(pattern, text, replacement, &routed, &problem)) {
        route = workspace->allocate_kept(workspace, 1, sizeof *route + routed.length + 1);
        route->is_matched = is_matched;
        memcpy(route->text, buffer_text(&routed), routed.length);
    } else {
        failure_set(err, problem.code == ERROR_NOT_FOUND ? INDEX_EXCEPTION : ARGUMENT_EXCEPTION,
                    "%s", problem.message);
    }
    buffer_free(&routed);
    return route;
}

const char *envelope_route(struct pattern *pattern, const char *replacement, struct slice text,
                           struct weir_workspace *workspace, bool *is_matched,
                           struct weir_error *err)
{
    void **slot = workspace->memo(workspace, pattern, text.length ? text.data : "", text.length);

    *slot = *slot ? *slot : find_route(pattern, replacement, text, workspace, err);

    const struct route *route = *slot;

    if (route && is_matched) {
        *is_matched = route->is_matched;
    }
    return route ? route->text : NULL;
}

static void append_unit(bool spells_codes, bool is_field, unsigned unit, struct buffer *out)
{
    bool is_first = !out->length;
    bool is_valid = unit < 0x80 &&
                    (isalpha((int)unit) || (unit == '_' && !spells_codes) ||
                     (!is_first && isdigit((int)unit)) || (!is_first && !is_field && unit == '.'));

    if (is_valid) {
        buffer_append_byte(out, (uint8_t)unit);
    } else if (spells_codes) {
        buffer_printf(out, "_u%04x", unit);
    } else if (is_first && unit >= '0' && unit <= '9') {
        buffer_printf(out, "_%c", (char)unit);
    } else {
        buffer_append_byte(out, '_');
    }
}

const char *envelope_adjust_name(const char *mode, struct slice name, bool is_field,
                                 struct weir_workspace *workspace)
{
    bool spells_codes = strcmp(mode, "avro_unicode") == 0;
    struct buffer adjusted = {0};

    if (strcmp(mode, "none") == 0) {
        return datum_copy_text(workspace, name).data;
    }
    /* Java replaces each half of a surrogate pair. */
    for (size_t at = 0; at < name.length;) {
        UChar32 code;

        U8_NEXT_OR_FFFD((const uint8_t *)name.data, at, name.length, code);
        if (U16_LENGTH(code) == 2) {
            append_unit(spells_codes, is_field, U16_LEAD(code), &adjusted);
            code = U16_TRAIL(code);
        }
        append_unit(spells_codes, is_field, (unsigned)code, &adjusted);
    }
    const char *copy = datum_copy_text(workspace, buffer_slice(&adjusted)).data;

    buffer_free(&adjusted);
    return copy;
}
