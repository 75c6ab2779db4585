#include "api/ksql/rows.h"

#include <microhttpd.h>
#include <stdlib.h>
#include <strings.h>

#include "base/json.h"
#include "base/text.h"
#include "data/ksql_type.h"
#include "format/serde/json_values.h"

const char *layout_content_type(enum row_layout layout)
{
    static const char *const types[] = {
        [LAYOUT_ELEMENTS] = "application/vnd.ksql.v1+json",
        [LAYOUT_LINES] = "application/vnd.ksqlapi.delimited.v1",
        [LAYOUT_ARRAY] = "application/json",
    };

    return types[layout];
}

static bool is_type(struct slice given, const char *type)
{
    return given.length == strlen(type) && strncasecmp(given.data, type, given.length) == 0;
}

static bool find_layout(struct slice type, enum row_layout any, enum row_layout *out)
{
    for (enum row_layout layout = LAYOUT_ELEMENTS; layout <= LAYOUT_ARRAY; layout++) {
        if (is_type(type, layout_content_type(layout))) {
            *out = layout;
            return true;
        }
    }
    *out = any;
    return is_type(type, "*/*") || is_type(type, "application/*");
}

bool layout_negotiate(const struct http_request *request, bool is_query_stream, enum row_layout any,
                      enum row_layout *out, struct error *err)
{
    const char *accept = http_header(request, MHD_HTTP_HEADER_ACCEPT);
    double best = 0;

    *out = is_query_stream ? LAYOUT_LINES : LAYOUT_ELEMENTS;
    if (!accept || !accept[0]) {
        return true;
    }
    do {
        size_t length = strcspn(accept, ",");
        const char *weight = memmem(accept, length, "q=", 2);
        double quality = weight ? strtod(weight + 2, NULL) : 1;
        enum row_layout layout;

        if (quality > best &&
            find_layout(text_trim((struct slice){accept, strcspn(accept, ",;")}), any, &layout)) {
            best = quality;
            *out = layout == LAYOUT_ARRAY && !is_query_stream ? LAYOUT_ELEMENTS : layout;
        }
        accept += length;
    } while (*accept++);
    if (best == 0) {
        error_set(err, ERROR_UNSUPPORTED, "rows are not served in any type that is accepted");
        error_hint(err, "Accept %s, %s or %s. Weir does not serve protobuf.",
                   layout_content_type(LAYOUT_ELEMENTS), layout_content_type(LAYOUT_LINES),
                   layout_content_type(LAYOUT_ARRAY));
    }
    return best > 0;
}

static void append_schema(struct row_writer *writer, const bool *is_key, struct buffer *out)
{
    struct buffer schema = {0};

    for (size_t i = 0; i < writer->column_count; i++) {
        buffer_append_text(&schema, i ? ", `" : "`");
        buffer_append_text(&schema, writer->columns[i].name);
        buffer_append_text(&schema, "` ");
        buffer_append_text(&schema, ksql_type_name(writer->columns[i].type, &writer->scratch));
        buffer_append_text(&schema, is_key && is_key[i] ? " KEY" : "");
    }
    buffer_append_text(out, ",\"schema\":");
    json_from_text(buffer_slice(&schema), out);
    buffer_free(&schema);
}

static void append_columns(struct row_writer *writer, struct buffer *out)
{
    buffer_append_text(out, ",\"columnNames\":[");
    for (size_t i = 0; i < writer->column_count; i++) {
        buffer_append_text(out, i ? "," : "");
        json_from_text(slice_of(writer->columns[i].name), out);
    }
    buffer_append_text(out, "],\"columnTypes\":[");
    for (size_t i = 0; i < writer->column_count; i++) {
        buffer_append_text(out, i ? "," : "");
        json_from_text(slice_of(ksql_type_name(writer->columns[i].type, &writer->scratch)), out);
    }
    buffer_append_byte(out, ']');
}

/* A push query's element has its comma at once, as the next may be long in coming. */
static const char *before_element(const struct row_writer *writer)
{
    if (writer->layout == LAYOUT_ELEMENTS) {
        return writer->is_push ? "" : ",\n";
    }
    return writer->layout == LAYOUT_ARRAY ? "," : "";
}

static const char *after_element(const struct row_writer *writer)
{
    if (writer->layout == LAYOUT_ELEMENTS) {
        return writer->is_push ? ",\n" : "";
    }
    return writer->layout == LAYOUT_LINES ? "\n" : "";
}

void row_writer_begin(struct row_writer *writer, const char *query_id, const bool *is_key,
                      struct buffer *out)
{
    bool has_elements = writer->layout == LAYOUT_ELEMENTS;

    buffer_append_text(out, writer->layout == LAYOUT_LINES ? "" : "[");
    buffer_append_text(out, has_elements ? "{\"header\":{\"queryId\":" : "{\"queryId\":");
    json_from_text(slice_of(query_id), out);
    if (has_elements) {
        append_schema(writer, is_key, out);
    } else {
        append_columns(writer, out);
    }
    buffer_append_text(out, has_elements ? "}}" : "}");
    buffer_append_text(out, after_element(writer));
}

void row_writer_add(struct row_writer *writer, const struct value *row, bool is_deletion,
                    struct buffer *out)
{
    bool has_elements = writer->layout == LAYOUT_ELEMENTS;

    if (is_deletion && !has_elements) {
        return;
    }
    arena_reset(&writer->scratch);
    buffer_append_text(out, before_element(writer));
    buffer_append_text(out, has_elements ? "{\"row\":{\"columns\":[" : "[");
    for (size_t i = 0; i < writer->column_count; i++) {
        if (i) {
            buffer_append_byte(out, ',');
        }
        json_from_value(writer->columns[i].type, &row[i], JSON_FOR_CLIENTS, &writer->scratch, out);
    }
    buffer_append_text(out, is_deletion ? "],\"tombstone\":true}}" : has_elements ? "]}}" : "]");
    buffer_append_text(out, after_element(writer));
}

void row_writer_end(const struct row_writer *writer, const char *message, struct buffer *out)
{
    if (message && writer->layout == LAYOUT_ELEMENTS) {
        buffer_printf(out, "%s{\"finalMessage\":\"%s\"}", before_element(writer), message);
    }
    buffer_append_text(out, writer->layout == LAYOUT_LINES ? "" : "]");
}

void row_writer_end_in_error(const struct row_writer *writer, enum query_error_code code,
                             const struct error *err, struct buffer *out)
{
    json_t *error = query_error_json(code, err);

    if (writer->layout == LAYOUT_ELEMENTS) {
        error = json_pack("{so}", "errorMessage", error);
    }
    buffer_append_text(out, before_element(writer));
    json_append(error, out);
    buffer_append_text(out, writer->layout == LAYOUT_LINES ? "\n" : "]");
    json_decref(error);
}

enum query_error_code query_error_code_of(const struct error *err)
{
    if (err->code == ERROR_STORAGE) {
        return QUERY_SERVER_ERROR;
    }
    if (err->code == ERROR_FORBIDDEN) {
        return QUERY_FORBIDDEN;
    }
    return err->code == ERROR_UNAVAILABLE ? QUERY_NOT_READY : QUERY_BAD_STATEMENT;
}

json_t *query_error_json(enum query_error_code code, const struct error *err)
{
    return json_pack("{ss si so}", "@type", "generic_error", "error_code", (int)code, "message",
                     json_of_error(err));
}

void query_fail(struct http_request *request, enum query_error_code code, const struct error *err)
{
    request->content_type = NULL;
    http_answer(request, (unsigned)code / 100, query_error_json(code, err));
}
