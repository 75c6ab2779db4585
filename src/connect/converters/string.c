/* StringConverter: any value as its text, and any bytes as a string. */
#include <stdlib.h>

#include "base/memory.h"
#include "connect/converters/converters.h"
#include "format/charset.h"
#include "format/record/datum_text.h"
#include "format/record/unicode.h"

struct string_config {
    struct converter_config base;
    const char *encoding;
};

struct string_state {
    struct charset *charset; /* NULL for UTF-8. */
    struct buffer scratch;
};

static const struct weir_option options[] = {
    CONVERTER_TYPE_OPTION,
    {.name = "converter.encoding",
     .type = WEIR_STRING,
     .offset = offsetof(struct string_config, encoding),
     .default_value = "UTF-8",
     .importance = WEIR_IMPORTANCE_HIGH,
     .width = WEIR_WIDTH_MEDIUM,
     .display_name = "Encoding",
     .doc = "The character set of the bytes in the topic."},
    {0},
};

static void *open_string(const void *config, enum converter_role role, struct weir_error *err)
{
    const char *encoding = ((const struct string_config *)config)->encoding;
    struct charset *charset = charset_open(encoding);

    (void)role;
    if (!charset) {
        failure_set(err, SERIALIZATION_EXCEPTION, "Unsupported encoding %s", encoding);
        return NULL;
    }
    struct string_state *state = memory_alloc(1, sizeof *state);

    if (charset_is_utf8(charset)) {
        charset_close(charset);
    } else {
        state->charset = charset;
    }
    return state;
}

static bool write_string(void *converter, const char *topic, const struct typed_datum *value,
                         struct weir_workspace *workspace, struct buffer *out, bool *is_null,
                         struct weir_error *err)
{
    struct string_state *state = converter;

    (void)topic, (void)err;
    if (datum_is_null(&value->datum)) {
        *is_null = true;
    } else if (state->charset) {
        struct weir_bytes text = workspace->text(workspace, &value->datum);

        charset_encode(state->charset, (struct slice){text.data, text.length}, out);
    } else {
        datum_print(&value->datum, out);
    }
    return true;
}

static bool read_string(void *converter, const char *topic, struct slice bytes,
                        struct weir_workspace *workspace, struct typed_datum *out,
                        struct weir_error *err)
{
    struct string_state *state = converter;

    (void)topic, (void)err;
    out->schema = schema_of_type(workspace, WEIR_DATUM_STRING, true);
    if (!bytes.data) {
        out->datum = DATUM_NULL;
    } else if (state->charset) {
        charset_decode(state->charset, bytes, &state->scratch);
        out->datum = datum_string(datum_copy_text(workspace, buffer_slice(&state->scratch)));
        buffer_reset(&state->scratch);
    } else {
        out->datum = datum_string(unicode_repair(bytes, workspace));
    }
    return true;
}

static void close_string(void *converter)
{
    struct string_state *state = converter;

    charset_close(state->charset);
    buffer_free(&state->scratch);
    free(state);
}

const struct converter string_converter = {
    .about = {.name = "org.apache.kafka.connect.storage.StringConverter",
              .version = VERSION_TEXT,
              .options = options,
              .config_size = sizeof(struct string_config)},
    .open = open_string,
    .write = write_string,
    .read = read_string,
    .close = close_string,
};
