/* SimpleHeaderConverter: a header as plain text, whose type is guessed when it is read. */
#include "connect/converters/converters.h"
#include "format/record/literal.h"
#include "format/record/unicode.h"

static bool write_header(void *converter, const char *topic, const struct typed_datum *value,
                         struct weir_workspace *workspace, struct buffer *out, bool *is_null,
                         struct weir_error *err)
{
    (void)converter, (void)topic, (void)workspace, (void)err;
    if (datum_is_null(&value->datum)) {
        *is_null = true;
    } else {
        literal_print(&value->datum, out);
    }
    return true;
}

static bool read_header(void *converter, const char *topic, struct slice bytes,
                        struct weir_workspace *workspace, struct typed_datum *out,
                        struct weir_error *err)
{
    (void)converter, (void)topic, (void)err;
    *out = (struct typed_datum){0};
    if (bytes.data &&
        !literal_parse(unicode_repair(bytes, workspace), workspace, &out->schema, &out->datum)) {
        out->schema = schema_of_type(workspace, WEIR_DATUM_BYTES, false);
        out->datum = datum_bytes(bytes);
    }
    return true;
}

const struct converter simple_header_converter = {
    .about = {.name = "org.apache.kafka.connect.storage.SimpleHeaderConverter",
              .version = VERSION_TEXT},
    .is_for_headers_only = true,
    .open = converter_open_plain,
    .write = write_header,
    .read = read_header,
    .close = converter_close_plain,
};
