#include "catalog/spread.h"

#include <stdlib.h>

#include "base/logger.h"
#include "cache/stream/stages/target.h"
#include "catalog/ksql/state.h"
#include "connect/spread/link.h"

static bool is_of_kind(json_t *record, const char *kind)
{
    const char *own = json_string_value(json_object_get(record, "kind"));

    return own && strcmp(own, kind) == 0;
}

/* A new reference, or NULL if other nodes need nothing of it. */
static json_t *shared_part(json_t *record)
{
    const char *kind = json_string_value(json_object_get(record, "kind"));

    if (is_of_kind(record, "view")) {
        return json_pack("{ss sO}", "kind", kind, "name", json_object_get(record, "name"));
    }
    return kind && object_takes_kind(kind) ? json_incref(record) : NULL;
}

/* A query is stored under the statement lock, and so no other can be on its way with a lower id. */
static void add_entry(const struct catalog *catalog, const struct store_change *change,
                      json_t *entries)
{
    struct decoder id = {.rest = slice_from(change->key, strlen(CATALOG_PREFIX))};
    bool is_put = change->kind == STORE_PUT;
    json_t *record = is_put ? json_loadb(change->value.data, change->value.length, 0, NULL) : NULL;
    struct buffer key = {0};

    buffer_printf(&key, BULLETIN_OBJECTS "%u", (uint32_t)decode_big_endian(&id, sizeof(uint32_t)));
    json_object_set_new(entries, buffer_text(&key), is_put ? shared_part(record) : json_null());
    if (is_of_kind(record, "query")) {
        json_object_set_new(entries, BULLETIN_LAST_ID, json_integer(catalog->last_id));
    }
    json_decref(record);
    buffer_free(&key);
}

bool spread_stage(struct catalog *catalog, const struct store_batch *batch, struct outbox *outbox,
                  struct error *err)
{
    json_t *entries = json_object();
    struct store_change change;

    for (size_t place = 0; store_batch_next(batch, &place, &change);) {
        if (change.family == STORE_META &&
            slice_starts_with(change.key, slice_of(CATALOG_PREFIX))) {
            add_entry(catalog, &change, entries);
        }
    }
    return link_stage(worker_link(catalog->worker), entries, outbox, err);
}

static void describe_table(const struct object *object, struct roll *roll, struct roll_query *query)
{
    query->table = arena_string(&roll->arena, object->source->name);
    query->shape = target_shape(object->source, object->id);
    query->key_count = object->source->key.column_count;
    query->key_types = arena_alloc(&roll->arena, query->key_count + 1, sizeof *query->key_types);
    for (size_t i = 0; i < query->key_count; i++) {
        query->key_types[i] = query->shape->plan->columns[i].type;
    }
}

static void enrol(const struct object *object, struct roll *roll)
{
    struct roll_query query = {
        .id = object->id,
        .record = json_incref(object->record),
        .placement = placement_read(json_object_get(object->record, "placement")),
        .is_paused = object->is_paused,
        .target_topic =
            object->source->is_read_only ? NULL : arena_string(&roll->arena, object->source->topic),
    };

    if (query.placement.is_table) {
        describe_table(object, roll, &query);
    }
    roll_add(roll, &query);
}

/* What cannot be read must not pass for dropped, or its state would be removed. */
static void enrol_unread(uint32_t id, json_t *record, struct roll *roll, const struct error *err)
{
    logger_report(LOGGER_ERROR, err);
    if (is_of_kind(record, "query")) {
        roll_add(roll, &(struct roll_query){
                           .id = id,
                           .record = json_incref(record),
                           .placement = placement_read(json_object_get(record, "placement"))});
    }
}

static void read_object(uint32_t id, json_t *record, struct metastore *metastore, struct roll *roll)
{
    struct error err;
    struct object *object = object_create(id, json_incref(record), &err);

    if (!object) {
        enrol_unread(id, record, roll, &err);
        return;
    }
    if (object->kind == OBJECT_QUERY) {
        enrol(object, roll);
    }
    metastore_put(metastore, object);
}

struct roll *spread_read_objects(void *standby_catalog, json_t *objects, uint32_t last_id)
{
    struct metastore *metastore = metastore_copy(NULL);
    struct roll *roll = roll_create(last_id);
    const char *id;
    json_t *record;

    json_object_foreach (objects, id, record) {
        if (is_of_kind(record, "view")) {
            json_array_append(roll->view_names, json_object_get(record, "name"));
        } else {
            read_object((uint32_t)strtoul(id, NULL, 10), record, metastore, roll);
        }
    }
    roll_seal(roll);
    ksql_state_share(((struct catalog *)standby_catalog)->ksql, metastore);
    metastore_release(metastore);
    return roll;
}

bool spread_start_query(struct streams *streams, const struct roll_query *query, struct error *err)
{
    struct object *object = object_create(query->id, json_incref(query->record), err);
    bool is_started = object && ksql_state_start_query(streams, object, err);

    if (object) {
        object_release(object);
    }
    return is_started;
}
