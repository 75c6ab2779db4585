/* Takes what Debezium Server's HTTP sink posts. */
#include "base/clock.h"
#include "base/text.h"
#include "connect/ingest/parts.h"
#include "log/log.h"

enum {
    MOST_TABLES = 10000,
    LONGEST_NAME = 255,
    STARTING_MS = 1000, /* How long a request waits for the connector to run. */
    ROOM_WAIT_MS = 5000,
};

static const char *copy_name(struct slice name, struct arena *arena)
{
    bool is_valid = name.length <= LONGEST_NAME && !memchr(name.data, '\0', name.length);

    return is_valid ? arena_text(arena, name) : NULL;
}

static bool read_name(const struct event *event, struct arena *arena, struct table_schema *out,
                      struct error *err)
{
    *out = (struct table_schema){.database = copy_name(event->database, arena),
                                 .schema = copy_name(event->schema, arena),
                                 .name = copy_name(event->table, arena)};
    if (out->database && out->schema && out->name && out->schema[0] && out->name[0]) {
        return true;
    }
    error_set(err, ERROR_INVALID, "its \"source\" does not name a table");
    error_cause(err, "That takes \"table\", and \"schema\" or \"db\", of up to %d bytes each.",
                LONGEST_NAME);
    return false;
}

static bool check_table(const struct ingest *ingest, const struct ingest_table *table,
                        const struct table_schema *name, struct error *err)
{
    if (!table && ingest->tables_by_name.count >= MOST_TABLES) {
        error_set(err, ERROR_INVALID, "a connector takes at most %d tables", MOST_TABLES);
        return false;
    }
    if (table && strcmp(table->facts.schema.database, name->database) != 0) {
        error_set(err, ERROR_CONFLICT, "table \"%s.%s\" has had events from database \"%s\"",
                  name->schema, name->name, table->facts.schema.database);
        error_hint(err, "Give each database a connector of its own.");
        return false;
    }
    return true;
}

static bool take_event(struct ingest *ingest, const struct json_node *node, struct error *err)
{
    struct arena *scratch = &ingest->batch.scratch;
    struct table_schema name;
    struct event event;

    arena_reset(scratch);
    if (!event_read(node, &event, err)) {
        return false;
    }
    if (event.kind == EVENT_OTHER || event.kind == EVENT_TOMBSTONE) {
        return true;
    }
    if (!read_name(&event, scratch, &name, err)) {
        return false;
    }
    struct ingest_table *table = tables_named(ingest, name.schema, name.name);

    if (!(table && table->key_names.count) && !rules_select(&ingest->rules, &name, scratch)) {
        return true;
    }
    if (!check_table(ingest, table, &name, err)) {
        return false;
    }
    table = table ? table : tables_add(ingest, &name);
    return (table->key_names.count ||
            rules_find_key(&ingest->rules, &name, scratch, &table->key_names, err)) &&
           batch_apply(ingest, table, &event, (struct event_origin){0}, err);
}

static bool take_value(struct ingest *ingest, const struct json_node *root, size_t *count,
                       struct error *err)
{
    bool is_array = root->kind == JSON_KIND_ARRAY;
    const struct json_node *node = root + is_array;

    for (size_t i = 0; i < (is_array ? root->count : 1); i++, node = json_node_next(node)) {
        ++*count;
        if (!take_event(ingest, node, err)) {
            error_context(err, "event %zu", *count);
            return false;
        }
    }
    return true;
}

/* Values may also follow one another, as in a file with an event on each line. */
static bool take_body(struct ingest *ingest, struct slice body, size_t *count, struct error *err)
{
    struct batch *batch = &ingest->batch;
    struct slice rest = text_trim(text_skip_bom(body));

    do {
        struct slice start = rest;
        const struct json_node *root =
            rest.length ? json_read_inner(&batch->reader, &rest, 0, &batch->arena) : NULL;

        if (!root) {
            error_set(err, ERROR_INVALID, "it is empty");
            json_read(&batch->reader, start, &batch->arena, err);
            error_context(err, "the request's body is not JSON");
            err->code = ERROR_INVALID;
            return false;
        }
        if (!take_value(ingest, root, count, err)) {
            return false;
        }
        rest = text_trim(rest);
    } while (rest.length);
    return true;
}

static bool await_running(struct ingest *ingest)
{
    int64_t deadline_ms = clock_steady_ms() + STARTING_MS;

    pthread_mutex_lock(&ingest->quick_lock);
    while (!ingest->is_running && !ingest->is_stopping && clock_steady_ms() < deadline_ms) {
        clock_wait_until(&ingest->changed, &ingest->quick_lock, deadline_ms);
    }
    bool is_running = ingest->is_running;

    pthread_mutex_unlock(&ingest->quick_lock);
    return is_running;
}

static bool refuse_for_now(const struct ingest *ingest, const char *state, struct error *err)
{
    error_set(err, ERROR_UNAVAILABLE, "connector \"%s\" %s", ingest->interface->connector_name,
              state);
    return false;
}

/* The caller holds the lock, which a run takes before it ends. So no successor has begun. */
static bool take_locked(struct ingest *ingest, struct slice body, size_t *count, struct error *err)
{
    struct error failure;

    if (ingest->is_stopping) {
        return refuse_for_now(ingest, "is not running", err);
    }
    if (take_body(ingest, body, count, err)) {
        return batch_commit(ingest, err);
    }
    if (err->code != ERROR_STORAGE && err->code != ERROR_CONFLICT) {
        err->code = ERROR_INVALID;
    }
    if (!batch_discard(ingest, &failure)) {
        *err = failure;
        ingest->is_stopping = true;
    }
    return false;
}

bool ingest_post(void *plugin, struct slice body, size_t *count, struct error *err)
{
    struct ingest *ingest = plugin;

    *count = 0;
    if (ingest->declaration) {
        error_set(err, ERROR_INVALID, "table \"%s\" takes its events from a topic",
                  ingest->declaration->schema.name);
        return false;
    }
    if (!store_check_room(log_store(ingest->log), err)) {
        return false;
    }
    if (!await_running(ingest)) {
        return refuse_for_now(ingest, "is not running", err);
    }
    if (!ingest->interface->await_stream_room(ingest->interface, ROOM_WAIT_MS)) {
        return refuse_for_now(ingest, "has too many changes waiting for its views", err);
    }
    pthread_mutex_lock(&ingest->lock);
    bool is_taken = take_locked(ingest, body, count, err);

    pthread_mutex_unlock(&ingest->lock);
    /* Outside the lock, so that requests share a sync. */
    return is_taken && log_sync(ingest->log, err);
}
