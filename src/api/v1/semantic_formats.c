/* The answers of semantic views, as JSON and as CSV. */
#include <inttypes.h>

#include "api/v1/semantic.h"
#include "format/json_writer.h"

void semantic_append_fields(const struct route *route, const struct answer *answer,
                            struct buffer *out)
{
    buffer_append_text(out, "\"rows\":[");
    for (size_t i = 0; i < answer->row_count; i++) {
        buffer_append_text(out, i ? "," : "");
        json_write_row(answer->columns, answer->rows[i].values, answer->column_count, out);
    }
    buffer_append_text(out, "],\"served_by\":");
    json_write_string(slice_of(route->query), out);
}

void semantic_append_age(const struct route *route, const struct reading *reading,
                         struct buffer *out)
{
    if (route->may_be_old || reading->is_asleep) {
        buffer_printf(out, ",\"age_ms\":%" PRId64 ",\"suspended\":%s", reading_lag_ms(reading),
                      reading->is_asleep ? "true" : "false");
    }
}

void semantic_write_json(struct semantic_read *read, const struct answer *answer)
{
    struct buffer *out = &read->read.request->answer;

    buffer_append_byte(out, '{');
    semantic_append_fields(&read->route, answer, out);
    semantic_append_age(&read->route, read->read.readings, out);
    buffer_append_byte(out, '}');
    view_read_succeed(read->read.request);
}

/* A spreadsheet may skip spaces, and takes the full-width signs for the plain ones. */
static bool could_be_formula(struct slice text)
{
    static const char *const starts[] = {"=",  "+",      "-",      "@",      "\t",    "\r",
                                         "\n", "\uff1d", "\uff0b", "\uff0d", "\uff20"};

    while (text.length && text.data[0] == ' ') {
        text = slice_from(text, 1);
    }
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        if (slice_starts_with(text, slice_of(starts[i]))) {
            return true;
        }
    }
    return false;
}

/*
 * An apostrophe keeps a cell text. Quotes tell an empty text from NULL, and keep a spreadsheet that
 * splits at semicolons or tabs from finding another cell inside this one.
 */
static void write_cell(struct slice text, bool is_number, struct buffer *out)
{
    bool is_guarded = !is_number && could_be_formula(text);
    bool is_quoted = is_guarded || text.length == 0;

    for (size_t i = 0; i < text.length; i++) {
        is_quoted |= strchr(",;\t\"\r\n", text.data[i]) != NULL;
    }
    buffer_append_text(out, is_guarded ? "\"'" : is_quoted ? "\"" : "");
    for (size_t i = 0; i < text.length; i++) {
        buffer_append_text(out, text.data[i] == '"' ? "\"" : "");
        buffer_append_byte(out, (uint8_t)text.data[i]);
    }
    buffer_append_text(out, is_quoted ? "\"" : "");
}

static void write_value(const struct type *type, const struct value *value, struct buffer *text,
                        struct buffer *out)
{
    text->length = 0;
    if (type->id == TYPE_BOOLEAN) {
        json_write_value(type, value, text);
    } else {
        value_print(type, value, text);
    }
    bool is_number = type_is_integer(type) || type_is_float(type) || type->id == TYPE_NUMERIC;

    write_cell(buffer_slice(text), is_number && !memchr(text->data, 'I', text->length), out);
}

void semantic_write_csv(struct semantic_read *read, const struct answer *answer)
{
    struct http_request *request = read->read.request;
    struct buffer *out = &request->answer;
    struct buffer text = {0};

    for (size_t i = 0; i < answer->column_count; i++) {
        buffer_append_text(out, i ? "," : "");
        write_cell(slice_of(answer->columns[i].name), false, out);
    }
    buffer_append_text(out, "\r\n");
    for (size_t row = 0; row < answer->row_count; row++) {
        for (size_t i = 0; i < answer->column_count; i++) {
            buffer_append_text(out, i ? "," : "");
            if (!value_is_null(&answer->rows[row].values[i])) {
                write_value(answer->columns[i].type, &answer->rows[row].values[i], &text, out);
            }
        }
        buffer_append_text(out, "\r\n");
    }
    buffer_free(&text);
    request->content_type = "text/csv; charset=utf-8";
    view_read_succeed(request);
}
