#include "api/ksql/inserts.h"

#include <inttypes.h>
#include <stdlib.h>

#include "api/api.h"
#include "api/ksql/rows.h"
#include "base/json.h"
#include "base/text.h"
#include "catalog/ksql/requests.h"
#include "format/serde/json_values.h"
#include "http/stream.h"

enum {
    ROWS_AT_ONCE = 2048,
    ACKNOWLEDGEMENTS_AT_ONCE = 1024,
};

/* It lives in the request's arena. */
struct inserter {
    const struct ksql_source *target; /* NULL until the first line has come. */
    struct json_shape shape;          /* The key's columns, the value's, and ROWTIME. */
    int64_t inserted;
    bool has_failed; /* At the row after those. The rest of the body is passed over. */
    struct error failure;
};

/* The rows of some lines, which are committed together. */
struct batch {
    struct arena arena;
    struct json_reader reader;
    const struct value *rows[ROWS_AT_ONCE];
    size_t count;
};

/* Acknowledgements are made as the client reads them, so that their number costs no memory. */
struct acknowledger {
    struct http_stream *stream;
    bool is_array;
    int64_t next;
    int64_t count;
    struct buffer ending;
};

static struct catalog *catalog_of(const struct http_request *request)
{
    return ((const struct api *)request->context)->catalog;
}

static void make_shape(struct inserter *inserter, struct arena *arena)
{
    const struct serde_spec *keys = &inserter->target->key;
    const struct serde_spec *values = &inserter->target->value;
    size_t count = keys->column_count + values->column_count;
    struct column *columns = arena_alloc(arena, count + 1, sizeof *columns);

    for (size_t i = 0; i < count; i++) {
        columns[i] =
            i < keys->column_count ? keys->columns[i] : values->columns[i - keys->column_count];
    }
    columns[count] = (struct column){.name = "ROWTIME", .type = type_simple(TYPE_BIGINT)};
    json_shape_make(json_row_type(columns, count + 1, arena), JSON_FOR_CLIENTS, arena,
                    &inserter->shape);
}

static bool check_properties(json_t *properties, struct error *err)
{
    const char *name;
    json_t *value;

    json_object_foreach (properties, name, value) {
        if (!catalog_check_property(name, err)) {
            return false;
        }
    }
    return true;
}

/* A refusal is the request's answer. */
static void read_target(struct http_request *request, struct slice line)
{
    struct inserter *inserter = request->state;
    struct error err;
    json_t *head = json_parse_object(line, &err);
    const char *name = json_string_value(json_object_get(head, "target"));

    if (head && !name) {
        error_set(&err, ERROR_INVALID, "the first line has no \"target\"");
        error_hint(&err, "Send {\"target\": \"NAME\"}, and then a JSON object on each line.");
    }
    if (!name || !check_properties(json_object_get(head, "properties"), &err)) {
        query_fail(request, QUERY_BAD_REQUEST, &err);
    } else {
        inserter->target = catalog_find_target(catalog_of(request), name, &request->arena, &err);
        if (inserter->target) {
            make_shape(inserter, &request->arena);
        } else {
            query_fail(request, query_error_code_of(&err), &err);
        }
    }
    json_decref(head);
}

/* A legacy source's ROWKEY is filled from another column. */
static bool check_key(const struct ksql_source *target, const struct value *row, struct error *err)
{
    for (size_t i = 0; i < target->key.column_count && !target->is_legacy; i++) {
        if (value_is_null(&row[i])) {
            error_set(err, ERROR_DATA, "Key field must be specified: %s",
                      target->key.columns[i].name);
            return false;
        }
    }
    return true;
}

static bool add_row(const struct inserter *inserter, struct batch *batch, struct slice line,
                    struct error *err)
{
    const struct ksql_source *target = inserter->target;
    const struct json_node *object = json_read(&batch->reader, line, &batch->arena, err);
    struct value *row = arena_alloc(&batch->arena, source_row_width(target), sizeof *row);
    struct value *time = &row[inserter->shape.type->field_count - 1];

    if (object && (object->kind != JSON_KIND_OBJECT ||
                   object->text.data + object->text.length != line.data + line.length)) {
        error_set(err, ERROR_DATA, "the line is not one JSON object");
        return false;
    }
    if (!object || !json_to_fields(&inserter->shape, object, &batch->arena, row, err) ||
        !check_key(target, row, err)) {
        return false;
    }
    struct value given_time = *time;

    *time = (struct value){0};
    row[source_pseudocolumn(target, PSEUDO_ROWTIME)] = given_time;
    batch->rows[batch->count++] = row;
    return true;
}

/* If a row is unfit, those before it are inserted, as they would have been on their own. */
static void commit(struct http_request *request, struct batch *batch)
{
    struct inserter *inserter = request->state;
    size_t step = batch->count;
    struct error err;

    for (size_t done = 0; done < batch->count;) {
        step = step < batch->count - done ? step : batch->count - done;
        if (catalog_insert_rows(catalog_of(request), inserter->target, batch->rows + done, step,
                                &err)) {
            done += step;
            inserter->inserted += (int64_t)step;
        } else if (step > 1 && query_error_code_of(&err) == QUERY_BAD_STATEMENT) {
            step /= 2;
        } else {
            inserter->has_failed = true;
            inserter->failure = err;
            break;
        }
    }
    batch->count = 0;
    arena_reset(&batch->arena);
}

static void insert_lines(struct http_request *request)
{
    struct inserter *inserter = request->state;
    struct batch *batch = memory_alloc(1, sizeof *batch);
    struct slice rest = buffer_slice(&request->body);
    const char *end;

    while (!request->status && !inserter->has_failed && rest.length &&
           (end = memchr(rest.data, '\n', rest.length))) {
        struct slice line =
            text_trim(text_skip_bom((struct slice){rest.data, (size_t)(end - rest.data)}));

        rest = slice_from(rest, (size_t)(end + 1 - rest.data));
        if (line.length && !inserter->target) {
            read_target(request, line);
        } else if (line.length) {
            inserter->has_failed = !add_row(inserter, batch, line, &inserter->failure);
        }
        if (batch->count == ROWS_AT_ONCE) {
            commit(request, batch);
        }
    }
    commit(request, batch);
    request->body.length = inserter->has_failed ? 0 : rest.length;
    if (request->body.length) {
        memmove(request->body.data, rest.data, rest.length);
    }
    json_reader_free(&batch->reader);
    arena_free(&batch->arena);
    free(batch);
}

static struct inserter *inserter_of(struct http_request *request)
{
    if (!request->state) {
        request->state = arena_alloc(&request->arena, 1, sizeof(struct inserter));
    }
    return request->state;
}

void ksql_take_inserts(struct http_request *request)
{
    if (inserter_of(request)->has_failed) {
        request->body.length = 0;
    } else if (memrchr(request->body.data, '\n', request->body.length)) {
        http_offload(request, HTTP_INGEST_POOL, insert_lines);
    }
}

/* Acknowledgements */

static bool acknowledge(void *context)
{
    struct acknowledger *acknowledger = context;
    struct buffer text = {0};

    for (int i = 0; i < ACKNOWLEDGEMENTS_AT_ONCE && acknowledger->next < acknowledger->count; i++) {
        buffer_printf(&text, "%s{\"seq\":%" PRId64 ",\"status\":\"ok\"}%s",
                      acknowledger->is_array && acknowledger->next ? "," : "", acknowledger->next,
                      acknowledger->is_array ? "" : "\n");
        acknowledger->next++;
    }
    http_stream_write(acknowledger->stream, buffer_slice(&text));
    buffer_free(&text);
    if (acknowledger->next == acknowledger->count) {
        http_stream_end(acknowledger->stream, buffer_slice(&acknowledger->ending));
    }
    return true;
}

static void release(void *context)
{
    struct acknowledger *acknowledger = context;

    buffer_free(&acknowledger->ending);
    free(acknowledger);
}

static void write_ending(const struct inserter *inserter, bool is_array, struct buffer *out)
{
    if (inserter->has_failed) {
        enum query_error_code code = query_error_code_of(&inserter->failure);
        json_t *error = query_error_json(code == QUERY_BAD_STATEMENT ? QUERY_BAD_REQUEST : code,
                                         &inserter->failure);

        json_object_update_new(
            error, json_pack("{ss sI}", "status", "error", "seq", (json_int_t)inserter->inserted));
        buffer_append_text(out, is_array && inserter->inserted ? "," : "");
        json_append(error, out);
        buffer_append_text(out, is_array ? "" : "\n");
        json_decref(error);
    }
    buffer_append_text(out, is_array ? "]" : "");
}

static void finish(struct http_request *request)
{
    const struct inserter *inserter = inserter_of(request);
    enum row_layout layout;
    struct error err;

    buffer_append_byte(&request->body, '\n');
    insert_lines(request);
    if (!request->status && !inserter->target) {
        read_target(request, slice_of("{}"));
    }
    if (request->status) {
        return;
    }
    struct acknowledger *acknowledger = memory_alloc(1, sizeof *acknowledger);
    struct http_stream_spec spec = {
        .fill = acknowledge, .pool = HTTP_READ_POOL, .release = release, .context = acknowledger};

    /* The rows are in by now, so a type that cannot be served gets lines, and not a refusal. */
    acknowledger->is_array =
        layout_negotiate(request, true, LAYOUT_LINES, &layout, &err) && layout != LAYOUT_LINES;
    acknowledger->count = inserter->inserted;
    write_ending(inserter, acknowledger->is_array, &acknowledger->ending);
    request->content_type =
        layout_content_type(acknowledger->is_array ? LAYOUT_ARRAY : LAYOUT_LINES);
    buffer_append_text(&request->answer, acknowledger->is_array ? "[" : "");
    acknowledger->stream = http_stream_open(request, &spec, &err);
    if (!acknowledger->stream) {
        error_cause(&err, "%" PRId64 " rows were inserted.", inserter->inserted);
        query_fail(request, QUERY_NOT_READY, &err);
        release(acknowledger);
    }
}

void ksql_finish_inserts(struct http_request *request)
{
    http_offload(request, HTTP_INGEST_POOL, finish);
}
