/* POST /v1/lookup: many keys of several views, at one commit, but for tables that are spread. */
#include "api/access/rights.h"
#include "api/cluster/gather.h"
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
    const struct json_node *given;
    const struct value *key; /* Once it has been read. */
};

struct batch {
    struct view_read read;
    struct lookup *lookups;
    size_t count;
    const char *names[MOST_VIEWS];
    size_t view_count;
    const struct reading *readings[MOST_VIEWS];
    bool is_spread[MOST_VIEWS];
    const char *home_names[MOST_VIEWS]; /* Of those that are not. */
    size_t home_count;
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
    const struct json_node *key = json_node_member(item, "key");
    struct lookup *lookup = &batch->lookups[batch->count++];

    if (!view || view->kind != JSON_KIND_STRING || !key || key->kind != JSON_KIND_ARRAY ||
        item->count != 2) {
        return refuse_body(err);
    }
    lookup->given =
        memcpy(arena_alloc(arena, key->size, sizeof *item), key, key->size * sizeof *item);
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

static bool refuse_lookup(const struct batch *batch, const struct lookup *lookup, struct error *err)
{
    error_context(err, "lookup %zu, in view \"%s\"", (size_t)(lookup - batch->lookups) + 1,
                  batch->names[lookup->view]);
    return false;
}

static bool read_keys(struct batch *batch, struct gather *const *gathers, struct error *err)
{
    for (struct lookup *lookup = batch->lookups; lookup < batch->lookups + batch->count; lookup++) {
        const struct plan *plan = batch->readings[lookup->view]->shape->plan;

        lookup->key = read_key(batch->read.request, plan, lookup->given, err);
        if (!lookup->key) {
            return refuse_lookup(batch, lookup, err);
        }
        if (gathers[lookup->view]) {
            gather_expect(gathers[lookup->view], lookup->key);
        }
    }
    return true;
}

static bool append_row(struct batch *batch, const struct lookup *lookup, struct error *err)
{
    struct buffer *answer = &batch->read.request->answer;
    enum store_result result =
        reader_lookup(batch->readings[lookup->view], lookup->key, answer, err);

    if (result == STORE_MISSING) {
        buffer_append_text(answer, "null");
    }
    if (answer->length > LARGEST_ANSWER) {
        error_set(err, ERROR_INVALID, "the answer would be over %d MB",
                  LARGEST_ANSWER / 1024 / 1024);
        result = STORE_FAILED;
    }
    return result != STORE_FAILED || refuse_lookup(batch, lookup, err);
}

static bool append_rows(struct batch *batch, struct error *err)
{
    struct buffer *answer = &batch->read.request->answer;
    bool is_well = true;

    buffer_append_text(answer, "{\"rows\":[");
    for (size_t i = 0; is_well && i < batch->count; i++) {
        buffer_append_text(answer, i ? "," : "");
        is_well = append_row(batch, &batch->lookups[i], err);
    }
    buffer_append_text(answer, "]}");
    return is_well;
}

static bool find_readings(struct batch *batch, struct gather **gathers, struct error *err)
{
    struct http_request *request = batch->read.request;
    const struct reading *next_at_home = batch->read.readings;
    struct spread_table table;

    for (size_t i = 0; i < batch->view_count; i++) {
        if (!batch->is_spread[i]) {
            batch->readings[i] = next_at_home++;
            continue;
        }
        if (!shards_find(request->context, batch->names[i], &table)) {
            error_set(err, ERROR_NOT_FOUND, "view \"%s\" does not exist", batch->names[i]);
            return false;
        }
        struct reading *reading = arena_alloc(&request->arena, 1, sizeof *reading);

        gathers[i] =
            gather_open(request->context, &table, &batch->read.freshness, INT64_MAX, reading);
        batch->readings[i] = reading;
    }
    return true;
}

static void write_rows(struct http_request *request)
{
    struct batch *batch = request->state;
    struct gather *gathers[MOST_VIEWS] = {0};
    struct error err;
    bool is_well = find_readings(batch, gathers, &err) && read_keys(batch, gathers, &err) &&
                   append_rows(batch, &err);

    for (size_t i = 0; i < batch->view_count; i++) {
        if (gathers[i]) {
            is_well = is_well && gather_check_lag(gathers[i], &err);
            gather_add_headers(gathers[i], request);
            reading_release((struct reading *)batch->readings[i]);
        }
    }
    if (is_well) {
        view_read_succeed(request);
    } else {
        gather_fail(request, &err);
    }
    view_read_release(&batch->read);
}

static void answer(struct view_read *read)
{
    const struct batch *batch = (struct batch *)read;
    bool must_gather = batch->home_count < batch->view_count;

    if (batch->count <= MOST_ON_THIS_THREAD && !must_gather) {
        write_rows(read->request);
    } else if (!http_offload(read->request, must_gather ? HTTP_GATHER_POOL : HTTP_READ_POOL,
                             write_rows)) {
        view_read_release(read);
    }
}

static struct batch *read_batch(const struct api *api, struct http_request *request,
                                struct error *err)
{
    struct batch *batch = arena_alloc(&request->arena, 1, sizeof *batch);
    struct json_reader reader = {0};
    bool is_read = parameters_check_lookup(request, err) && read_body(request, &reader, batch, err);

    json_reader_free(&reader);
    for (size_t i = 0; is_read && i < batch->view_count; i++) {
        struct spread_table table;

        batch->is_spread[i] = shards_find(api, batch->names[i], &table);
        shards_release(&table);
        if (!batch->is_spread[i]) {
            batch->home_names[batch->home_count++] = batch->names[i];
        }
    }
    return is_read ? batch : NULL;
}

bool v1_looks_up_spread_tables(const struct api *api, struct http_request *request)
{
    struct error unused;
    const struct batch *batch = read_batch(api, request, &unused);

    return batch && batch->home_count == 0;
}

void v1_look_up(struct http_request *request)
{
    struct error err;
    struct batch *batch = read_batch(request->context, request, &err);
    bool is_allowed = batch != NULL;

    for (size_t i = 0; is_allowed && i < batch->view_count; i++) {
        is_allowed = rights_check_view(request, batch->names[i], &err);
    }
    if (is_allowed) {
        view_read_begin_at(&batch->read, request, batch->home_names, batch->home_count, answer, 0,
                           NULL);
    } else {
        http_fail(request, &err);
    }
}
