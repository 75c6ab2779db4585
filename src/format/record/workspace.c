#include "format/record/workspace.h"

#include <stdlib.h>

#include "base/map.h"
#include "format/record/datum_text.h"
#include "format/record/kept_schema.h"

enum {
    RECENT_MEMOS = 64
};

struct memo {
    struct map_item item;
    const void *owner;
    void *slot;
};

struct workspace {
    struct weir_workspace public;
    struct arena batch;
    struct arena kept;
    struct map memos; /* Schemas are among them, each under its encoding. */
    /* Most owners ask for a few keys again and again, which then need no hash. */
    struct memo *recent[RECENT_MEMOS];
    struct buffer scratch;
};

static struct workspace *workspace_of(struct weir_workspace *public)
{
    return (struct workspace *)public;
}

static void *allocate(struct weir_workspace *public, size_t count, size_t size)
{
    return arena_alloc(&workspace_of(public)->batch, count, size);
}

static void *allocate_kept(struct weir_workspace *public, size_t count, size_t size)
{
    return arena_alloc(&workspace_of(public)->kept, count, size);
}

/* Most keys are a schema's address. */
static size_t recent_place(uint64_t mixed_owner, struct slice key)
{
    uint64_t head = 0;

    if (key.length >= sizeof head) {
        memcpy(&head, key.data, sizeof head);
    }
    return (mixed_owner + head * UINT64_C(0xc2b2ae3d27d4eb4f)) / (UINT64_MAX / RECENT_MEMOS + 1);
}

static void **find_memo(struct weir_workspace *public, const void *owner, const void *key_data,
                        size_t key_length)
{
    struct workspace *workspace = workspace_of(public);
    struct slice key = {key_length ? key_data : "", key_length};
    /* No two owners give one product, so the same hash and key mean the same owner. */
    uint64_t mixed = (uintptr_t)owner * UINT64_C(0x9e3779b97f4a7c15);
    struct memo **recent = &workspace->recent[recent_place(mixed, key)];

    if (*recent && (*recent)->owner == owner && slice_equal((*recent)->item.key, key)) {
        return &(*recent)->slot;
    }
    uint64_t hash = map_hash(key) + (mixed ^ mixed >> 32);
    struct memo *memo = map_find(&workspace->memos, key, hash);

    if (!memo) {
        memo = arena_alloc(&workspace->kept, 1, sizeof *memo);
        *memo = (struct memo){.item.key = arena_copy(&workspace->kept, key), .owner = owner};
        map_insert(&workspace->memos, &memo->item, hash);
    }
    *recent = memo;
    return &memo->slot;
}

static struct weir_bytes text(struct weir_workspace *public, const struct weir_datum *datum)
{
    struct workspace *workspace = workspace_of(public);

    if (datum->type == WEIR_DATUM_STRING) {
        return datum->bytes;
    }
    workspace->scratch.length = 0;
    datum_print(datum, &workspace->scratch);
    struct slice copy = arena_copy(&workspace->batch, buffer_slice(&workspace->scratch));

    return (struct weir_bytes){copy.data, copy.length};
}

/* Keeping schemas */

static const struct weir_schema *keep_schema(struct weir_workspace *public,
                                             const struct weir_schema *schema);

static bool is_kept(const struct weir_workspace *public, const struct weir_schema *schema)
{
    return !schema || (schema->kept == schema && kept_schema(schema)->keeper == public);
}

/*
 * The schema of a struct inside a default. It may be the very schema that has the
 * default, or a copy of that, so it is taken from the place where the struct stands.
 */
static const struct weir_schema *schema_in_default(struct weir_workspace *public,
                                                   const struct weir_schema *place,
                                                   const struct weir_datum *structure)
{
    const struct weir_schema *own = structure->structure.schema;
    bool fits = place && place->type == WEIR_DATUM_STRUCT && place->field_count == own->field_count;

    return fits ? place : keep_schema(public, own);
}

static void encode_text(const char *name, struct buffer *out)
{
    buffer_append_byte(out, name != NULL);
    if (name) {
        buffer_append(out, name, strlen(name) + 1);
    }
}

static void encode_schema_address(struct weir_workspace *public, const struct weir_schema *schema)
{
    const struct weir_schema *kept = keep_schema(public, schema);

    buffer_append(&workspace_of(public)->scratch, &kept, sizeof kept);
}

static void encode_default(const struct weir_datum *datum, struct buffer *out)
{
    buffer_append_byte(out, (uint8_t)datum->type);
    switch (datum->type) {
    case WEIR_DATUM_NULL:
        break;
    case WEIR_DATUM_BOOLEAN:
        buffer_append_byte(out, datum->boolean);
        break;
    case WEIR_DATUM_STRING:
    case WEIR_DATUM_BYTES:
    case WEIR_DATUM_DECIMAL:
        buffer_append_signed(out, datum->type == WEIR_DATUM_DECIMAL ? datum->scale : 0);
        buffer_append_sized(out, datum_slice(datum));
        break;
    case WEIR_DATUM_ARRAY:
        buffer_append_varint(out, datum->array.count);
        for (size_t i = 0; i < datum->array.count; i++) {
            encode_default(&datum->array.items[i], out);
        }
        break;
    case WEIR_DATUM_MAP:
        buffer_append_varint(out, datum->map.count);
        for (size_t i = 0; i < datum->map.count; i++) {
            encode_default(&datum->map.entries[i].key, out);
            encode_default(&datum->map.entries[i].value, out);
        }
        break;
    case WEIR_DATUM_STRUCT:
        buffer_append_varint(out, datum->structure.schema->field_count);
        for (size_t i = 0; i < datum->structure.schema->field_count; i++) {
            encode_default(&datum->structure.fields[i], out);
        }
        break;
    default:
        buffer_append(out, &datum->integer, sizeof datum->integer); /* A real's bits, too. */
    }
}

/* Appends to the scratch buffer. The schemas inside it use the room after that, and give it back.
 */
static void encode_schema(struct weir_workspace *public, const struct weir_schema *schema)
{
    struct buffer *out = &workspace_of(public)->scratch;

    buffer_append_byte(out, (uint8_t)schema->type);
    buffer_append_byte(out, schema->optional);
    buffer_append_signed(out, schema->has_version ? schema->version : INT64_MAX);
    encode_text(schema->name, out);
    encode_text(schema->doc, out);
    encode_default(&schema->default_value, out);
    buffer_append_varint(out, schema->parameter_count);
    for (size_t i = 0; i < schema->parameter_count; i++) {
        encode_text(schema->parameters[i].name, out);
        encode_text(schema->parameters[i].value, out);
    }
    encode_schema_address(public, schema->keys);
    encode_schema_address(public, schema->values);
    for (size_t i = 0; i < schema->field_count; i++) {
        encode_text(schema->fields[i].name, out);
        encode_schema_address(public, schema->fields[i].schema);
    }
}

static struct weir_datum copy_default(struct weir_workspace *public,
                                      const struct weir_schema *place, struct weir_datum datum)
{
    const struct weir_schema *keys = place ? place->keys : NULL;
    const struct weir_schema *values = place ? place->values : NULL;

    if (datum_type_has_bytes(datum.type)) {
        datum.bytes.data = arena_copy(&workspace_of(public)->kept, datum_slice(&datum)).data;
    } else if (datum.type == WEIR_DATUM_ARRAY) {
        struct weir_datum *items = allocate_kept(public, datum.array.count, sizeof *items);

        for (size_t i = 0; i < datum.array.count; i++) {
            items[i] = copy_default(public, values, datum.array.items[i]);
        }
        datum.array.items = items;
    } else if (datum.type == WEIR_DATUM_MAP) {
        struct weir_entry *entries = allocate_kept(public, datum.map.count, sizeof *entries);

        for (size_t i = 0; i < datum.map.count; i++) {
            entries[i].key = copy_default(public, keys, datum.map.entries[i].key);
            entries[i].value = copy_default(public, values, datum.map.entries[i].value);
        }
        datum.map.entries = entries;
    } else if (datum.type == WEIR_DATUM_STRUCT) {
        const struct weir_schema *schema = schema_in_default(public, place, &datum);
        struct weir_datum *fields = allocate_kept(public, schema->field_count, sizeof *fields);

        for (size_t i = 0; i < schema->field_count; i++) {
            fields[i] = copy_default(public, schema->fields[i].schema, datum.structure.fields[i]);
        }
        datum = datum_struct(schema, fields);
    }
    return datum;
}

static struct kept_schema *copy_schema(struct weir_workspace *public,
                                       const struct weir_schema *schema)
{
    struct arena *arena = &workspace_of(public)->kept;
    struct kept_schema *kept = arena_alloc(arena, 1, sizeof *kept);
    struct weir_schema *copy = &kept->schema;
    struct weir_field *fields = arena_alloc(arena, schema->field_count, sizeof *fields);
    struct weir_parameter *parameters =
        arena_alloc(arena, schema->parameter_count, sizeof *parameters);

    for (size_t i = 0; i < schema->field_count; i++) {
        fields[i].name = arena_string(arena, schema->fields[i].name);
        fields[i].schema = keep_schema(public, schema->fields[i].schema);
    }
    for (size_t i = 0; i < schema->parameter_count; i++) {
        parameters[i].name = arena_string(arena, schema->parameters[i].name);
        parameters[i].value = arena_string(arena, schema->parameters[i].value);
    }
    *copy = *schema;
    copy->name = arena_string(arena, schema->name);
    copy->doc = arena_string(arena, schema->doc);
    copy->parameters = parameters;
    copy->fields = fields;
    copy->keys = keep_schema(public, schema->keys);
    copy->values = keep_schema(public, schema->values);
    copy->default_value = copy_default(public, copy, schema->default_value);
    copy->kept = copy;
    kept_schema_prepare(kept, public);
    return kept;
}

static const struct weir_schema *keep_schema(struct weir_workspace *public,
                                             const struct weir_schema *schema)
{
    static const char owner;

    if (is_kept(public, schema)) {
        return schema;
    }
    struct buffer *scratch = &workspace_of(public)->scratch;
    size_t start = scratch->length;

    encode_schema(public, schema);
    void **slot = find_memo(public, &owner, scratch->data + start, scratch->length - start);

    scratch->length = start;
    if (!*slot) {
        *slot = copy_schema(public, schema);
    }
    return *slot;
}

/* Adopting records */

static bool adopt_datum(struct weir_workspace *public, struct weir_datum *datum);

/* The items themselves if no schema in them changed, and otherwise a copy. */
static const struct weir_datum *adopt_items(struct weir_workspace *public,
                                            const struct weir_datum *items, size_t count)
{
    struct weir_datum *copy = NULL;

    for (size_t i = 0; i < count; i++) {
        if (!datum_type_is_container(items[i].type)) {
            continue;
        }
        struct weir_datum item = items[i];

        if (adopt_datum(public, &item)) {
            copy = copy ? copy
                        : memcpy(allocate(public, count, sizeof item), items, count * sizeof item);
            copy[i] = item;
        }
    }
    return copy ? copy : items;
}

/* Returns whether it changed. */
static bool adopt_datum(struct weir_workspace *public, struct weir_datum *datum)
{
    _Static_assert(sizeof(struct weir_entry) == 2 * sizeof(struct weir_datum), "a pair");
    struct weir_datum old = *datum;

    switch (datum->type) {
    case WEIR_DATUM_ARRAY:
        datum->array.items = adopt_items(public, old.array.items, old.array.count);
        return datum->array.items != old.array.items;
    case WEIR_DATUM_MAP:
        datum->map.entries = (const struct weir_entry *)adopt_items(
            public, (const struct weir_datum *)old.map.entries, 2 * old.map.count);
        return datum->map.entries != old.map.entries;
    case WEIR_DATUM_STRUCT:
        datum->structure.schema = keep_schema(public, old.structure.schema);
        datum->structure.fields =
            adopt_items(public, old.structure.fields, old.structure.schema->field_count);
        return datum->structure.schema != old.structure.schema ||
               datum->structure.fields != old.structure.fields;
    default:
        return false;
    }
}

static bool adopt(struct weir_workspace *public, const struct weir_schema **schema,
                  struct weir_datum *datum)
{
    const struct weir_schema *old = *schema;

    *schema = keep_schema(public, old);
    if (datum->type == WEIR_DATUM_STRUCT && datum->structure.schema == old) {
        datum->structure.schema = *schema; /* Which saves looking for it again. */
    }
    return adopt_datum(public, datum) || *schema != old;
}

void workspace_adopt(struct weir_workspace *workspace, struct weir_record *record)
{
    struct weir_header *copy = NULL;
    size_t count = record->header_count;

    adopt(workspace, &record->key_schema, &record->key);
    adopt(workspace, &record->value_schema, &record->value);
    for (size_t i = 0; i < count; i++) {
        struct weir_header header = record->headers[i];

        if (!adopt(workspace, &header.schema, &header.value)) {
            continue;
        }
        if (!copy) {
            copy = allocate(workspace, count, sizeof header);
            record->headers = memcpy(copy, record->headers, count * sizeof header);
        }
        copy[i] = header;
    }
}

struct weir_workspace *workspace_create(void)
{
    struct workspace *workspace = memory_alloc(1, sizeof *workspace);

    workspace->public = (struct weir_workspace){.allocate = allocate,
                                                .allocate_kept = allocate_kept,
                                                .keep_schema = keep_schema,
                                                .memo = find_memo,
                                                .text = text};
    return &workspace->public;
}

static void drop_kept(struct workspace *workspace)
{
    arena_free(&workspace->kept);
    map_free(&workspace->memos);
    memset(workspace->recent, 0, sizeof workspace->recent);
}

void workspace_destroy(struct weir_workspace *workspace)
{
    if (workspace) {
        drop_kept(workspace_of(workspace));
        arena_free(&workspace_of(workspace)->batch);
        buffer_free(&workspace_of(workspace)->scratch);
        free(workspace);
    }
}

struct arena *workspace_arena(struct weir_workspace *workspace)
{
    return &workspace_of(workspace)->batch;
}

size_t workspace_kept_size(const struct weir_workspace *workspace)
{
    const struct workspace *whole = (const struct workspace *)workspace;

    return whole->kept.size + map_size(&whole->memos);
}

void workspace_end_batch(struct weir_workspace *workspace)
{
    arena_reset(&workspace_of(workspace)->batch);
    buffer_reset(&workspace_of(workspace)->scratch);
    if (workspace_kept_size(workspace) > WORKSPACE_KEPT_LIMIT) {
        drop_kept(workspace_of(workspace));
    }
}
