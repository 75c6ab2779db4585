#include "api/v1/record_json.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/text.h"
#include "format/base64.h"
#include "format/json_writer.h"

void record_json_free(struct record_json *json)
{
    json_reader_free(&json->reader);
    buffer_free(&json->scratch);
}

/* The reader takes "007", which is not JSON. */
static bool has_leading_zero(struct slice number)
{
    struct slice digits = slice_from(number, number.data[0] == '-');

    return digits.length > 1 && digits.data[0] == '0' && isdigit((uint8_t)digits.data[1]);
}

/* With no white space, and every number as it was spelt. False if it is not strict JSON. */
static bool write_compact(const struct json_node *node, struct buffer *out)
{
    bool is_object = node->kind == JSON_KIND_OBJECT;

    if (node->kind == JSON_KIND_STRING) {
        json_write_string(node->text, out);
        return text_is_utf8(node->text);
    }
    if (!is_object && node->kind != JSON_KIND_ARRAY) {
        buffer_append_slice(out, node->text);
        return !has_leading_zero(node->text);
    }
    const struct json_node *inner = node + 1;

    buffer_append_byte(out, is_object ? '{' : '[');
    for (size_t i = 0; inner < json_node_next(node); i++, inner = json_node_next(inner)) {
        if (i > 0) {
            buffer_append_byte(out, is_object && i % 2 ? ':' : ',');
        }
        if (!write_compact(inner, out)) {
            return false;
        }
    }
    buffer_append_byte(out, is_object ? '}' : ']');
    return true;
}

/* NULL unless the text is one value. */
static const struct json_node *read_whole(struct record_json *json, struct slice text)
{
    const struct json_node *node =
        text.length ? json_read_inner(&json->reader, &text, 0, json->arena) : NULL;

    return text_trim(text).length == 0 ? node : NULL;
}

static bool refuse(struct error *err, const char *name, const char *wanted)
{
    error_set(err, ERROR_INVALID, "\"%s\" must be %s", name, wanted);
    return false;
}

/* `names` ends with NULL. */
static bool check_object(const struct json_node *node, const char *const *names, struct error *err)
{
    if (node->kind != JSON_KIND_OBJECT) {
        error_set(err, ERROR_INVALID, "it must be a JSON object");
        return false;
    }
    for (const struct json_node *name = node + 1; name < json_node_next(node);
         name = json_node_next(name + 1)) {
        const char *const *known = names;

        while (*known && !slice_equal(name->text, slice_of(*known))) {
            known++;
        }
        if (!*known) {
            error_set(err, ERROR_INVALID, "unknown member \"%.*s\"",
                      SLICE_ARGUMENTS(text_truncate(name->text, 100)));
            return false;
        }
    }
    return true;
}

/* NULL if it is left out or null. */
static const struct json_node *member(const struct json_node *object, const char *name)
{
    const struct json_node *node = json_node_member(object, name);

    return node && node->kind != JSON_KIND_NULL ? node : NULL;
}

static bool read_bytes(struct record_json *json, enum record_format format,
                       const struct json_node *object, const char *name, struct slice *out,
                       struct error *err)
{
    const struct json_node *node = member(object, name);

    if (!node) {
        return true;
    }
    if (format == RECORD_FORMAT_JSON) {
        json->scratch.length = 0;
        bool is_json = write_compact(node, &json->scratch);

        *out = arena_copy(json->arena, buffer_slice(&json->scratch));
        return is_json || refuse(err, name, "valid JSON, with no leading zero in a number");
    }
    *out = node->text;
    bool is_base64 = format == RECORD_FORMAT_BASE64;

    if (node->kind != JSON_KIND_STRING ||
        (is_base64 && !base64_decode(node->text, json->arena, out))) {
        return refuse(err, name, is_base64 ? "a string of base64, or null" : "a string, or null");
    }
    out->data = out->length ? out->data : "";
    return true;
}

static enum record_format header_format(const struct record_json *json)
{
    return json->format == RECORD_FORMAT_BASE64 ? RECORD_FORMAT_BASE64 : RECORD_FORMAT_TEXT;
}

static bool read_header(struct record_json *json, const struct json_node *node,
                        struct record_header *out, struct error *err)
{
    if (!check_object(node, (const char *const[]){"key", "value", NULL}, err) ||
        !read_bytes(json, RECORD_FORMAT_TEXT, node, "key", &out->name, err)) {
        return false;
    }
    if (!out->name.data || memchr(out->name.data, 0, out->name.length)) {
        return refuse(err, "key", "a string with no NUL");
    }
    const struct json_node *value = member(node, "value");
    bool is_other_json =
        json->format == RECORD_FORMAT_JSON && value && value->kind != JSON_KIND_STRING;

    return read_bytes(json, is_other_json ? RECORD_FORMAT_JSON : header_format(json), node, "value",
                      &out->value, err);
}

static bool read_headers(struct record_json *json, const struct json_node *list, struct record *out,
                         struct error *err)
{
    if (!list) {
        return true;
    }
    if (list->kind != JSON_KIND_ARRAY) {
        return refuse(err, "headers", "an array of {\"key\", \"value\"}");
    }
    struct record_header *headers = NULL;

    for (const struct json_node *node = list + 1; node < json_node_next(list);
         node = json_node_next(node)) {
        headers = arena_extend(json->arena, headers, out->header_count, sizeof *headers);
        if (!read_header(json, node, &headers[out->header_count], err)) {
            error_context(err, "headers[%zu]", out->header_count);
            return false;
        }
        out->header_count++;
    }
    out->headers = headers;
    return true;
}

/* It leaves `out` alone if there is none. */
static bool read_number(const struct json_node *object, const char *name, int64_t most,
                        int64_t *out, struct error *err)
{
    const struct json_node *node = member(object, name);

    return !node ||
           (node->kind == JSON_KIND_INTEGER && text_to_integer(node->text, out) && *out >= 0 &&
            *out <= most) ||
           refuse(err, name, "a whole number that is not negative or too large");
}

static bool read_record(struct record_json *json, const struct json_node *node,
                        struct topic_record *out, struct error *err)
{
    /* "offset" is passed over, so that what was read can be written again. */
    static const char *const names[] = {"key",     "value",  "timestamp", "partition",
                                        "headers", "offset", NULL};
    struct record *record = &out->record;
    int64_t partition = RECORD_ANY_PARTITION;

    record->timestamp_ms = RECORD_NO_TIMESTAMP;
    bool is_read = check_object(node, names, err) &&
                   read_bytes(json, json->format, node, "key", &record->key, err) &&
                   read_bytes(json, json->format, node, "value", &record->value, err) &&
                   read_number(node, "timestamp", INT64_MAX, &record->timestamp_ms, err) &&
                   read_number(node, "partition", INT32_MAX, &partition, err) &&
                   read_headers(json, member(node, "headers"), record, err);

    out->partition = (int32_t)partition;
    return is_read;
}

static const struct json_node *read_list(struct record_json *json, struct slice body,
                                         struct error *err)
{
    const struct json_node *root = read_whole(json, text_skip_bom(body));

    if (!root) {
        if (json_read(&json->reader, body, json->arena, err)) {
            error_set(err, ERROR_INVALID, "it must be one JSON object, in UTF-8");
        }
        return NULL;
    }
    if (!check_object(root, (const char *const[]){"records", NULL}, err)) {
        return NULL;
    }
    const struct json_node *list = member(root, "records");

    if (!list || list->kind != JSON_KIND_ARRAY) {
        refuse(err, "records", "an array");
        return NULL;
    }
    if (list->count > RECORD_JSON_MOST_RECORDS) {
        error_set(err, ERROR_INVALID, "it has more than %d records", RECORD_JSON_MOST_RECORDS);
        return NULL;
    }
    return list;
}

struct topic_record *record_json_read(struct record_json *json, struct slice body,
                                      const char *topic, size_t *count, struct error *err)
{
    const struct json_node *list = read_list(json, body, err);

    if (!list) {
        error_context(err, "the request's body");
        error_hint(err, "Send {\"records\": [{\"key\": ..., \"value\": ...}]}.");
        return NULL;
    }
    struct topic_record *records = arena_alloc(json->arena, list->count + 1, sizeof *records);
    const struct json_node *node = list + 1;

    for (*count = 0; *count < list->count; ++*count, node = json_node_next(node)) {
        records[*count].topic = topic;
        if (!read_record(json, node, &records[*count], err)) {
            error_context(err, "records[%zu]", *count);
            return NULL;
        }
    }
    return records;
}

/* Returns the format that it took. */
static enum record_format write_bytes(struct record_json *json, enum record_format format,
                                      struct slice bytes, struct buffer *out)
{
    const struct json_node *node = format == RECORD_FORMAT_JSON ? read_whole(json, bytes) : NULL;
    size_t start = out->length;

    if (node && write_compact(node, out)) {
        return RECORD_FORMAT_JSON;
    }
    out->length = start;
    if (format != RECORD_FORMAT_BASE64 && text_is_utf8(bytes)) {
        json_write_string(bytes, out);
        return RECORD_FORMAT_TEXT;
    }
    buffer_append_byte(out, '"');
    base64_encode(bytes, out);
    buffer_append_byte(out, '"');
    return RECORD_FORMAT_BASE64;
}

static void write_member(struct record_json *json, enum record_format format, const char *name,
                         struct slice bytes, struct buffer *out)
{
    buffer_printf(out, "\"%s\":%s", name, bytes.data ? "" : "null");
    enum record_format taken = bytes.data ? write_bytes(json, format, bytes, out) : format;

    if (taken != format) {
        buffer_printf(out, ",\"%s_format\":\"%s\"", name,
                      taken == RECORD_FORMAT_TEXT ? "text" : "base64");
    }
}

void record_json_write(struct record_json *json, const struct topic_record *found,
                       struct buffer *out)
{
    const struct record *record = &found->record;

    buffer_printf(out,
                  "{\"partition\":%" PRId32 ",\"offset\":%" PRIu64 ",\"timestamp\":%" PRId64 ",",
                  found->partition, record->offset, record->timestamp_ms);
    write_member(json, json->format, "key", record->key, out);
    buffer_append_byte(out, ',');
    write_member(json, json->format, "value", record->value, out);
    buffer_append_text(out, ",\"headers\":[");
    for (size_t i = 0; i < record->header_count; i++) {
        buffer_append_text(out, i ? ",{" : "{");
        write_member(json, RECORD_FORMAT_TEXT, "key", record->headers[i].name, out);
        buffer_append_byte(out, ',');
        write_member(json, header_format(json), "value", record->headers[i].value, out);
        buffer_append_byte(out, '}');
    }
    buffer_append_text(out, "]}");
}
