#include "api/v1/topics.h"

#include <inttypes.h>
#include <microhttpd.h>
#include <stdlib.h>

#include "api/access/rights.h"
#include "api/api.h"
#include "api/v1/record_json.h"
#include "base/json.h"
#include "base/text.h"
#include "cache/stream/streams.h"
#include "log/topics.h"

enum {
    LONGEST_WAIT_MS = 30000
};

/* What a request's URL asks. */
struct topic_request {
    struct http_request *http;
    struct log *log;
    const char *name; /* NULL for the list. */
    enum record_format format;
    int64_t limit;
    bool waits;      /* For the queries that read the topic. */
    int64_t *cursor; /* An offset for each partition. */
    int32_t cursor_count;
    /* It runs on a worker, and answers unless it fails. */
    bool (*serve)(struct topic_request *request, struct error *err);
};

static bool refuse_value(const struct http_field *parameter, const char *hint, struct error *err)
{
    error_set(err, ERROR_INVALID, "invalid value \"%s\" for \"%s\"", parameter->value,
              parameter->name);
    error_hint(err, "%s", hint);
    return false;
}

static bool read_format(struct topic_request *request, const char *value)
{
    static const char *const names[] = {[RECORD_FORMAT_JSON] = "json",
                                        [RECORD_FORMAT_TEXT] = "text",
                                        [RECORD_FORMAT_BASE64] = "base64"};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcasecmp(value, names[i]) == 0) {
            request->format = (enum record_format)i;
            return true;
        }
    }
    return false;
}

static bool read_limit(struct topic_request *request, const char *value)
{
    return text_to_integer(slice_of(value), &request->limit) && request->limit > 0;
}

static bool read_wait(struct topic_request *request, const char *value)
{
    request->waits = strcasecmp(value, "true") == 0;
    return request->waits || strcasecmp(value, "false") == 0;
}

static bool read_cursor(struct topic_request *request, const char *value)
{
    char *rest = arena_string(&request->http->arena, value);

    request->cursor = arena_alloc(&request->http->arena, strlen(value) + 1, sizeof(int64_t));
    for (request->cursor_count = 0; rest; request->cursor_count++) {
        int64_t *offset = &request->cursor[request->cursor_count];

        if (!text_to_integer(slice_of(strsep(&rest, ".")), offset) || *offset < 0) {
            return false;
        }
    }
    return true;
}

static const struct {
    const char *name;
    bool (*read)(struct topic_request *request, const char *value);
    const char *hint;
} parameters[] = {
    {"format", read_format, "Give json, text or base64."},
    {"limit", read_limit, "Give a whole number above 0."},
    {"wait", read_wait, "Give true or false."},
    {"cursor", read_cursor, "Give the \"next\" of an earlier answer."},
};

/* `allowed` has the names of the route's parameters, between commas and spaces. */
static bool read_parameter(struct topic_request *request, const struct http_field *parameter,
                           const char *allowed, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(parameters); i++) {
        if (strcmp(parameter->name, parameters[i].name) == 0 && strstr(allowed, parameter->name)) {
            return parameters[i].read(request, parameter->value) ||
                   refuse_value(parameter, parameters[i].hint, err);
        }
    }
    error_set(err, ERROR_INVALID, "unknown parameter \"%s\"", parameter->name);
    error_hint(err, "This route takes %s.", *allowed ? allowed : "none");
    return false;
}

static void serve_on_worker(struct http_request *http)
{
    struct topic_request *request = http->state;
    struct error err;

    if (!request->serve(request, &err)) {
        http->answer.length = 0;
        http_fail(http, &err);
    }
}

static void dispatch(struct http_request *http, const char *allowed_parameters,
                     bool (*serve)(struct topic_request *, struct error *))
{
    struct topic_request *request = arena_alloc(&http->arena, 1, sizeof *request);
    struct error err;

    *request = (struct topic_request){.http = http,
                                      .log = ((struct api *)http->context)->log,
                                      .name = http->segment_count > 2 ? http->segments[2] : NULL,
                                      .limit = INT64_MAX,
                                      .serve = serve};
    bool is_valid = !request->name || topics_check_name(request->name, &err);

    for (size_t i = 0; is_valid && i < http->parameter_count; i++) {
        is_valid = read_parameter(request, &http->parameters[i], allowed_parameters, &err);
    }
    if (!is_valid) {
        http_fail(http, &err);
    } else if (request->name && topics_is_internal(request->log, request->name)) {
        error_set(&err, ERROR_INVALID, "topic \"%s\" is internal", request->name);
        http_fail_with(http, MHD_HTTP_FORBIDDEN, &err);
    } else {
        http->state = request;
        http_offload(http, HTTP_STATEMENT_POOL, serve_on_worker);
    }
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static bool list_topics(struct topic_request *request, struct error *err)
{
    json_t *found = json_array();

    if (!topics_list(request->log, found, err)) {
        json_decref(found);
        return false;
    }
    size_t count = json_array_size(found);
    const char **names = arena_alloc(&request->http->arena, count + 1, sizeof *names);
    json_t *topics = json_array();

    for (size_t i = 0; i < count; i++) {
        names[i] = json_string_value(json_array_get(found, i));
    }
    qsort(names, count, sizeof *names, compare_names);
    for (size_t i = 0; i < count; i++) {
        if (!topics_is_internal(request->log, names[i])) {
            json_array_append_new(topics, json_pack("{ss}", "name", names[i]));
        }
    }
    json_decref(found);
    http_answer(request->http, MHD_HTTP_OK, json_pack("{so}", "topics", topics));
    return true;
}

static bool describe_topic(struct topic_request *request, struct error *err)
{
    int32_t count;

    if (!topics_count_partitions(request->log, request->name, &count, err)) {
        return false;
    }
    struct offset_range *ranges = arena_alloc(&request->http->arena, (size_t)count, sizeof *ranges);
    json_t *config = json_object();

    if (!topics_read_ranges(request->log, request->name, ranges, count, err) ||
        !topics_read_config(request->log, request->name, config, err)) {
        json_decref(config);
        return false;
    }
    json_t *offsets = json_array();

    for (int32_t i = 0; i < count; i++) {
        json_array_append_new(offsets, json_pack("{sisIsI}", "partition", i, "start",
                                                 (json_int_t)ranges[i].start, "end",
                                                 (json_int_t)ranges[i].end));
    }
    http_answer(request->http, MHD_HTTP_OK,
                json_pack("{sssisoso}", "name", request->name, "partitions", count, "offsets",
                          offsets, "config", config));
    return true;
}

static bool read_count(const char *name, json_t *value, int32_t *out, struct error *err)
{
    json_int_t number = json_integer_value(value);

    if (number >= 1 && number <= INT32_MAX) {
        *out = (int32_t)number;
        return true;
    }
    error_set(err, ERROR_INVALID, "\"%s\" must be a whole number above 0", name);
    return false;
}

/* Turns numbers and booleans into strings, in place. */
static bool read_config(json_t *config, struct error *err)
{
    bool is_valid = json_is_object(config);
    const char *name;
    json_t *value;

    json_object_foreach (config, name, value) {
        if (json_is_number(value) || json_is_boolean(value)) {
            char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));

            json_object_set_new(config, name, json_string(text));
            free(text);
        } else if (!json_is_string(value)) {
            is_valid = false;
        }
    }
    if (!is_valid) {
        error_set(err, ERROR_INVALID, "\"config\" must be an object of strings and numbers");
    }
    return is_valid;
}

static bool read_spec_member(const char *name, json_t *value, struct topic_spec *spec,
                             struct error *err)
{
    if (strcmp(name, "partitions") == 0) {
        return read_count(name, value, &spec->partitions, err);
    }
    if (strcmp(name, "replicas") == 0) {
        return read_count(name, value, &spec->replicas, err);
    }
    if (strcmp(name, "config") == 0) {
        spec->config = value;
        return read_config(value, err);
    }
    error_set(err, ERROR_INVALID, "unknown member \"%s\"", name);
    error_hint(err, "A topic has \"partitions\", \"replicas\" and \"config\".");
    return false;
}

static bool ensure_topic(struct log *log, const struct topic_spec *spec, int32_t *count,
                         struct error *err)
{
    bool existed = topics_count_partitions(log, spec->name, count, err);

    if (!existed && (err->code != ERROR_NOT_FOUND || !topics_create(log, spec, err) ||
                     !topics_count_partitions(log, spec->name, count, err))) {
        return false;
    }
    if (spec->partitions != TOPIC_DEFAULT && spec->partitions != *count) {
        error_set(err, ERROR_CONFLICT, "topic \"%s\" exists, with %" PRId32 " partition%s",
                  spec->name, *count, *count == 1 ? "" : "s");
        return false;
    }
    return !existed || !spec->config || topics_configure(log, spec->name, spec->config, err);
}

static bool put_topic(struct topic_request *request, struct error *err)
{
    struct slice text = buffer_slice(&request->http->body);
    json_t *body = text.length ? json_parse_object(text, err) : json_object();
    struct topic_spec spec = {request->name, TOPIC_DEFAULT, TOPIC_DEFAULT, NULL, NULL};
    bool is_well = body != NULL;
    const char *name;
    json_t *value;
    int32_t count;

    json_object_foreach (body, name, value) {
        is_well = is_well && read_spec_member(name, value, &spec, err);
    }
    is_well = is_well && ensure_topic(request->log, &spec, &count, err);
    json_decref(body);
    if (is_well) {
        http_answer(request->http, MHD_HTTP_OK,
                    json_pack("{sssi}", "name", request->name, "partitions", count));
    }
    return is_well;
}

static bool delete_topic(struct topic_request *request, struct error *err)
{
    const struct api *api = request->http->context;

    if (strcmp(request->name, api->worker_config->offsets_topic.name) == 0) {
        error_set(err, ERROR_CONFLICT, "topic \"%s\" holds the sources' offsets", request->name);
        error_hint(err, "To reset those of one, use DELETE /connectors/NAME/offsets.");
        return false;
    }
    if (!streams_delete_topic(api->streams, request->name, err)) {
        return false;
    }
    http_answer(request->http, MHD_HTTP_OK, json_pack("{ss}", "name", request->name));
    return true;
}

static bool append_records(struct topic_request *request, struct error *err)
{
    struct http_request *http = request->http;
    const struct api *api = http->context;

    /* A record there would move a source, as PATCH /connectors/NAME/offsets does. */
    if (strcmp(request->name, api->worker_config->offsets_topic.name) == 0 &&
        !rights_check_access(http->caller, FOR_ADMINS, err)) {
        return false;
    }
    struct record_json json = {.format = request->format, .arena = &http->arena};
    size_t count;
    struct topic_record *records =
        record_json_read(&json, buffer_slice(&http->body), request->name, &count, err);

    record_json_free(&json);
    if (!records) {
        return false;
    }
    if (!topics_append(request->log, request->name, records, count, err)) {
        if (err->code == ERROR_NOT_FOUND) {
            error_hint(err, "Create it with PUT /v1/topics/%s.", request->name);
        }
        return false;
    }
    if (request->waits && !streams_settle(api->streams, LONGEST_WAIT_MS, err)) {
        error_hint(err, "The records were appended, so do not send them again.");
        return false;
    }
    http_answer(http, MHD_HTTP_OK, json_pack("{sI}", "appended", (json_int_t)count));
    return true;
}

struct record_page {
    struct record_json json;
    struct buffer *answer;
    size_t room;
    int64_t limit;
    int64_t count;
    bool may_have_more;
};

static bool add_record(void *context, const struct topic_record *record)
{
    struct record_page *page = context;

    if (page->count++) {
        buffer_append_byte(page->answer, ',');
    }
    record_json_write(&page->json, record, page->answer);
    arena_reset(page->json.arena);
    page->may_have_more = page->count == page->limit || page->answer->length >= page->room;
    return !page->may_have_more;
}

static void end_page(const struct record_page *page, const struct topic_scan *scan)
{
    int32_t count;
    const int64_t *positions = topic_scan_positions(scan, &count);

    buffer_append_text(page->answer, "],\"next\":\"");
    for (int32_t i = 0; i < count; i++) {
        buffer_printf(page->answer, "%s%" PRId64, i ? "." : "", positions[i]);
    }
    buffer_printf(page->answer, "\",\"more\":%s}", page->may_have_more ? "true" : "false");
}

static bool read_records(struct topic_request *request, struct error *err)
{
    struct topic_scan *scan = topic_scan_open(request->log, request->name);
    struct arena arena = {0};
    struct record_page page = {.json = {.format = request->format, .arena = &arena},
                               .answer = &request->http->answer,
                               .room = http_answer_room(request->http),
                               .limit = request->limit};

    topic_scan_seek(scan, request->cursor, request->cursor_count);
    buffer_append_text(page.answer, "{\"records\":[");
    bool is_read = topic_scan_run(scan, add_record, &page, err);

    /* What lies before a transaction that stays open is an answer too, if not the last. */
    if (!is_read && err->code == ERROR_UNAVAILABLE && page.count > 0) {
        is_read = true;
        page.may_have_more = true;
    }
    if (is_read) {
        end_page(&page, scan);
        request->http->status = MHD_HTTP_OK;
    }
    topic_scan_close(scan);
    record_json_free(&page.json);
    arena_free(&arena);
    return is_read;
}

void v1_list_topics(struct http_request *request)
{
    dispatch(request, "", list_topics);
}

void v1_describe_topic(struct http_request *request)
{
    dispatch(request, "", describe_topic);
}

void v1_put_topic(struct http_request *request)
{
    dispatch(request, "", put_topic);
}

void v1_delete_topic(struct http_request *request)
{
    dispatch(request, "", delete_topic);
}

void v1_append_records(struct http_request *request)
{
    dispatch(request, "format, wait", append_records);
}

void v1_read_records(struct http_request *request)
{
    dispatch(request, "format, limit, cursor", read_records);
}
