#include "catalog/ksql/metastore.h"

#include <stdlib.h>

#include "cache/stream/shards/placement.h"
#include "catalog/ksql/records.h"

static const char *const kind_names[] = {
    [OBJECT_SOURCE] = "source", [OBJECT_TYPE] = "type", [OBJECT_QUERY] = "query"};

static size_t find_kind(const char *name)
{
    size_t kind = 0;

    while (kind < COUNT_OF(kind_names) && strcmp(kind_names[kind], name) != 0) {
        kind++;
    }
    return kind;
}

bool object_takes_kind(const char *kind)
{
    return find_kind(kind) < COUNT_OF(kind_names);
}

static bool read_inputs(struct object *query, struct error *err)
{
    json_t *inputs = json_object_get(query->record, "inputs");

    query->input_count = json_array_size(inputs);
    query->inputs = arena_alloc(&query->arena, query->input_count, sizeof *query->inputs);
    for (size_t i = 0; i < query->input_count; i++) {
        query->inputs[i] = records_read_source(json_array_get(inputs, i), &query->arena, err);
        if (!query->inputs[i]) {
            return false;
        }
    }
    return query->input_count > 0;
}

static bool read_record(struct object *object, struct error *err)
{
    const char *kind;
    int is_paused = false;

    if (json_unpack(object->record, "{ss ss ss s?s s?s s?o s?b}", "kind", &kind, "name",
                    &object->name, "statement", &object->statement, "definition",
                    &object->definition, "creator", &object->creator, "parents", &object->parents,
                    "paused", &is_paused) != 0 ||
        !object_takes_kind(kind)) {
        return false;
    }
    object->kind = (enum object_kind)find_kind(kind);
    object->is_paused = is_paused;
    struct placement placement = placement_read(json_object_get(object->record, "placement"));

    object->is_spread = placement_is_spread(&placement);
    if (object->kind == OBJECT_TYPE) {
        object->type = records_read_type(json_object_get(object->record, "type"), &object->arena);
        return object->type != NULL;
    }
    object->source =
        records_read_source(json_object_get(object->record, "source"), &object->arena, err);
    return object->source && (object->kind == OBJECT_SOURCE || read_inputs(object, err));
}

struct object *object_create(uint32_t id, json_t *record, struct error *err)
{
    struct object *object = memory_alloc(1, sizeof *object);

    object->references = 1;
    object->id = id;
    object->record = record;
    if (!read_record(object, err)) {
        error_set(err, ERROR_STORAGE, "record %u of the catalog is damaged", id);
        object_release(object);
        return NULL;
    }
    return object;
}

void object_release(struct object *object)
{
    if (--object->references == 0) {
        json_decref(object->record);
        arena_free(&object->arena);
        free(object);
    }
}

static int compare_to(const struct object *object, enum object_kind kind, const char *name)
{
    return object->kind != kind ? (int)object->kind - (int)kind : strcmp(object->name, name);
}

bool object_reads(const struct object *query, const char *source)
{
    for (size_t i = 0; i < query->input_count; i++) {
        if (!query->inputs[i]->view && strcmp(query->inputs[i]->name, source) == 0) {
            return true;
        }
    }
    return false;
}

bool object_derives_from(const struct object *source, const char *parent)
{
    for (size_t i = 0; i < json_array_size(source->parents); i++) {
        const char *name = json_string_value(json_array_get(source->parents, i));

        if (name && strcmp(name, parent) == 0) {
            return true;
        }
    }
    return false;
}

struct metastore *metastore_copy(const struct metastore *metastore)
{
    struct metastore *copy = memory_alloc(1, sizeof *copy);

    copy->references = 1;
    copy->count = metastore ? metastore->count : 0;
    copy->objects = memory_alloc(copy->count + 1, sizeof *copy->objects);
    for (size_t i = 0; i < copy->count; i++) {
        copy->objects[i] = metastore->objects[i];
        copy->objects[i]->references++;
    }
    return copy;
}

struct metastore *metastore_retain(struct metastore *metastore)
{
    metastore->references++;
    return metastore;
}

void metastore_release(struct metastore *metastore)
{
    if (metastore && --metastore->references == 0) {
        for (size_t i = 0; i < metastore->count; i++) {
            object_release(metastore->objects[i]);
        }
        free(metastore->objects);
        free(metastore);
    }
}

/* Where the object is, or would go. */
static size_t find_place(const struct metastore *metastore, enum object_kind kind, const char *name)
{
    size_t low = 0;
    size_t high = metastore->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (compare_to(metastore->objects[middle], kind, name) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

const struct object *metastore_find(const struct metastore *metastore, enum object_kind kind,
                                    const char *name)
{
    size_t place = find_place(metastore, kind, name);

    return place < metastore->count && compare_to(metastore->objects[place], kind, name) == 0
               ? metastore->objects[place]
               : NULL;
}

const struct object *metastore_creator(const struct metastore *metastore,
                                       const struct object *source)
{
    return source->creator ? metastore_find(metastore, OBJECT_QUERY, source->creator) : NULL;
}

const struct object *metastore_next(const struct metastore *metastore, enum object_kind kind,
                                    size_t *cursor)
{
    while (*cursor < metastore->count) {
        const struct object *object = metastore->objects[(*cursor)++];

        if (object->kind == kind) {
            return object;
        }
    }
    return NULL;
}

void metastore_put(struct metastore *metastore, struct object *object)
{
    const struct object *replaced = metastore_find(metastore, object->kind, object->name);

    if (replaced) {
        metastore_remove(metastore, replaced);
    }
    size_t place = find_place(metastore, object->kind, object->name);

    metastore->objects = memory_resize(metastore->objects, metastore->count + 1, sizeof object);
    memmove(metastore->objects + place + 1, metastore->objects + place,
            (metastore->count++ - place) * sizeof object);
    metastore->objects[place] = object;
}

void metastore_remove(struct metastore *metastore, const struct object *object)
{
    size_t place = find_place(metastore, object->kind, object->name);

    object_release(metastore->objects[place]);
    memmove(metastore->objects + place, metastore->objects + place + 1,
            (--metastore->count - place) * sizeof object);
}
