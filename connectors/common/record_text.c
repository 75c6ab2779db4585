#include "common/record_text.h"

#include "format/record/datum.h"
#include "format/record/datum_json.h"
#include "format/record/datum_text.h"
#include "format/record/failure.h"

void record_text_append(const struct weir_datum *datum, struct buffer *out)
{
    if (datum->type == WEIR_DATUM_STRING || datum->type == WEIR_DATUM_BYTES) {
        buffer_append_slice(out, datum_slice(datum));
    } else {
        datum_print(datum, out);
    }
}

bool record_text_append_json(const struct weir_record *record, struct weir_workspace *workspace,
                             struct buffer *out, struct weir_error *err)
{
    struct datum_json json = {.workspace = workspace, .decimals_are_numbers = true, .err = err};

    return datum_json_write(&json, record->value_schema, &record->value, 0, out);
}

/* NULL if there is none, or it is null. */
static const struct weir_datum *find_member(const struct weir_datum *datum, struct slice name)
{
    const struct weir_datum *found =
        datum->type == WEIR_DATUM_MAP ? datum_lookup(datum, name) : NULL;

    for (size_t i = 0; datum->type == WEIR_DATUM_STRUCT && i < datum->structure.schema->field_count;
         i++) {
        if (slice_equal(slice_of(datum->structure.schema->fields[i].name), name)) {
            found = &datum->structure.fields[i];
        }
    }
    return found && !datum_is_null(found) ? found : NULL;
}

/* A backslash before colons and backslashes keeps ("a:b", "c") and ("a", "b:c") apart. */
static void append_key_part(const struct weir_datum *part, struct buffer *out)
{
    struct buffer text = {0};

    record_text_append(part, &text);
    for (size_t i = 0; i < text.length; i++) {
        if (text.data[i] == ':' || text.data[i] == '\\') {
            buffer_append_byte(out, '\\');
        }
        buffer_append_byte(out, (uint8_t)text.data[i]);
    }
    buffer_free(&text);
}

static void append_key(const struct weir_datum *key, struct buffer *out)
{
    size_t count = key->type == WEIR_DATUM_STRUCT ? key->structure.schema->field_count : 0;

    if (count <= 1) {
        record_text_append(count ? key->structure.fields : key, out);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        buffer_append_text(out, i ? ":" : "");
        append_key_part(&key->structure.fields[i], out);
    }
}

static bool append_variable(struct slice name, const struct weir_record *record, struct buffer *out)
{
    if (slice_equal(name, slice_of("topic"))) {
        buffer_append_text(out, record->topic);
        return true;
    }
    if (slice_equal(name, slice_of("key"))) {
        append_key(&record->key, out);
        return !datum_is_null(&record->key);
    }
    const struct weir_datum *field = find_member(&record->key, name);

    field = field ? field : find_member(&record->value, name);
    if (field) {
        record_text_append(field, out);
    }
    return field != NULL;
}

bool record_text_fill(const char *template, const struct weir_record *record,
                      record_text_escape *escape, struct buffer *out, struct weir_error *err)
{
    struct buffer raw = {0};
    const char *start;
    const char *end;
    bool is_filled = true;

    while (is_filled && (start = strstr(template, "${")) && (end = strchr(start, '}'))) {
        struct slice name = {start + 2, (size_t)(end - start - 2)};

        buffer_append(out, template, (size_t)(start - template));
        raw.length = 0;
        is_filled =
            (append_variable(name, record, escape ? &raw : out) &&
             (!escape || escape(buffer_slice(&raw), out))) ||
            FAIL_DATA(err, "the record has nothing to use for ${%.*s}", SLICE_ARGUMENTS(name));
        template = end + 1;
    }
    buffer_append_text(out, template);
    buffer_free(&raw);
    return is_filled;
}
