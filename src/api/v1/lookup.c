/* POST /v1/lookup: many keys of several views, at one commit. */
#include "api/v1/view_read.h"
#include "api/v1/views.h"
#include "format/json_reader.h"
#include "http/server.h"

enum {
    MOST_LOOKUPS = 10000,
    MOST_VIEWS = 100,
    MOST_ON_THIS_THREAD = 32,
    LARGEST_ANSWER = 4 * HTTP_LARGEST_BODY,
};

struct lookup {
    size_t view;
    const struct json_node *key;
};

struct batch {
    struct view_read read;
    struct lookup *lookups;
    size_t count;
    const char *names[MOST_VIEWS];
    size_t view_count;
};

static bool refuse_body(struct error *err)
{
    error_set(err, ERROR_INVALID, "the body is not a list of lookups");
    error_hint(err, "Send {\"lookups\":[{\"view\":\"name\",\"key\":[1]}]}.");
    return false;
}

static bool add_lookup(struct batch *batch, const struct json_node *item, struct arena *arena,
                       struct error *err)
{
    const struct json_node *view = json_node_member(item, "view");
    struct lookup *lookup = &batch->lookups[batch->count++];

    lookup->key = json_node_member(item, "key");
    if (!view || view->kind != JSON_KIND_STRING || !lookup->key ||
        lookup->key->kind != JSON_KIND_ARRAY || item->count != 2) {
        return refuse_body(err);
    }
    lookup->key = memcpy(arena_alloc(arena, lookup->key->size, sizeof *item), lookup->key,
                         lookup->key->size * sizeof *item);
    while (lookup->view < batch->view_count &&
           !slice_equal(slice_of(batch->names[lookup->view]), view->text)) {
        lookup->view++;
    }
    if (lookup->view == MOST_VIEWS) {
        error_set(err, ERROR_INVALID, "a request may read at most %d views", MOST_VIEWS);
        return false;
    }
    if (lookup->view == batch->view_count) {
        batch->names[batch->view_count++] = arena_text(arena, view->text);
    }
    return true;
}

static bool read_body(struct http_request *request, struct json_reader *reader, struct batch *batch,
                      struct error *err)
{
    const struct json_node *body = json_read(
        reader, arena_copy(&request->arena, buffer_slice(&request->body)), &request->arena, err);
    const struct json_node *list = body ? json_node_member(body, "lookups") : NULL;

    if (!body) {
        err->code = ERROR_INVALID;
        return false;
    }
    if (!list || list->kind != JSON_KIND_ARRAY || body->count != 1) {
        return refuse_body(err);
    }
    if (list->count > MOST_LOOKUPS) {
        error_set(err, ERROR_INVALID, "a request may have at most %d lookups", MOST_LOOKUPS);
        return false;
    }
    batch->lookups = arena_alloc(&request->arena, list->count, sizeof *batch->lookups);
    for (const struct json_node *item = list + 1; batch->count < list->count;
         item = json_node_next(item)) {
        if (!add_lookup(batch, item, &request->arena, err)) {
            return false;
        }
    }
    return true;
}

static const struct value *read_key(struct http_request *request, const struct plan *plan,
                                    const struct json_node *given, struct error *err)
{
    struct value *key = arena_alloc(&request->arena, plan->key.count, sizeof *key);

    if (!plan->has_key) {
        error_set(err, ERROR_INVALID, "the view has no key");
        return NULL;
    }
    if (given->count != plan->key.count) {
        error_set(err, ERROR_INVALID, "the key has %zu column%s, but the lookup gives %zu",
                  plan->key.count, plan->key.count == 1 ? "" : "s", (size_t)given->count);
        return NULL;
    }
    const struct json_node *item = given + 1;

    for (size_t i = 0; i < plan->key.count; i++, item = json_node_next(item)) {
        if (item->kind != JSON_KIND_NULL &&
            !parameters_value(request, &plan->columns[plan->key.columns[i]], item->text, &key[i],
                              err)) {
            return NULL;
        }
    }
    return key;
}

static bool append_row(struct batch *batch, const struct lookup *lookup, struct error *err)
{
    struct http_request *request = batch->read.request;
    const struct reading *reading = &batch->read.readings[lookup->view];
    const struct value *key = read_key(request, reading->shape->plan, lookup->key, err);
    enum store_result result =
        key ? reader_lookup(reading, key, &request->answer, err) : STORE_FAILED;

    if (result == STORE_MISSING) {
        buffer_append_text(&request->answer, "null");
    }
    if (request->answer.length > LARGEST_ANSWER) {
        error_set(err, ERROR_INVALID, "the answer would be over %d MB",
                  LARGEST_ANSWER / 1024 / 1024);
        result = STORE_FAILED;
    }
    if (result == STORE_FAILED) {
        error_context(err, "lookup %zu, in view \"%s\"", (size_t)(lookup - batch->lookups) + 1,
                      batch->names[lookup->view]);
    }
    return result != STORE_FAILED;
}

static void write_rows(struct http_request *request)
{
    struct batch *batch = request->state;
    bool is_well = true;
    struct error err;

    buffer_append_text(&request->answer, "{\"rows\":[");
    for (size_t i = 0; is_well && i < batch->count; i++) {
        buffer_append_text(&request->answer, i ? "," : "");
        is_well = append_row(batch, &batch->lookups[i], &err);
    }
    buffer_append_text(&request->answer, "]}");
    if (is_well) {
        view_read_succeed(request);
    } else {
        http_fail(request, &err);
    }
    view_read_release(&batch->read);
}

static void answer(struct view_read *read)
{
    if (((struct batch *)read)->count <= MOST_ON_THIS_THREAD) {
        write_rows(read->request);
    } else if (!http_offload(read->request, HTTP_READ_POOL, write_rows)) {
        view_read_release(read);
    }
}

void v1_look_up(struct http_request *request)
{
    struct batch *batch = arena_alloc(&request->arena, 1, sizeof *batch);
    struct json_reader reader = {0};
    struct error err;
    bool is_read =
        parameters_check_lookup(request, &err) && read_body(request, &reader, batch, &err);

    json_reader_free(&reader);
    if (is_read) {
        view_read_begin(&batch->read, request, batch->names, batch->view_count, answer);
    } else {
        http_fail(request, &err);
    }
}
