#include "connect/runtime/offset_datum.h"

/* The messages are Connect's. */

static void refuse_shape(struct error *err)
{
    error_set(err, ERROR_DATA, "Offsets must be specified as a Map");
}

static void refuse_member(struct slice name, const char *kind, struct error *err)
{
    error_set(err, ERROR_DATA,
              "Offsets may only contain primitive types as values, but field %.*s contains %s",
              SLICE_ARGUMENTS(name), kind);
}

static json_t *plain_to_json(const struct weir_datum *datum)
{
    switch (datum->type) {
    case WEIR_DATUM_NULL:
        return json_null();
    case WEIR_DATUM_BOOLEAN:
        return json_boolean(datum->boolean);
    case WEIR_DATUM_INT8:
    case WEIR_DATUM_INT16:
    case WEIR_DATUM_INT32:
    case WEIR_DATUM_INT64:
        return json_integer(datum->integer);
    case WEIR_DATUM_FLOAT32:
    case WEIR_DATUM_FLOAT64:
        return json_real(datum->real);
    case WEIR_DATUM_STRING:
        return json_stringn(datum->bytes.length ? datum->bytes.data : "", datum->bytes.length);
    default:
        return NULL;
    }
}

json_t *offset_datum_to_json(const struct weir_datum *datum, struct error *err)
{
    if (datum->type == WEIR_DATUM_NULL) {
        return json_null();
    }
    if (datum->type != WEIR_DATUM_MAP) {
        refuse_shape(err);
        return NULL;
    }
    json_t *object = json_object();

    for (size_t i = 0; i < datum->map.count; i++) {
        const struct weir_entry *entry = &datum->map.entries[i];
        struct slice name = {entry->key.bytes.data, entry->key.bytes.length};

        if (entry->key.type != WEIR_DATUM_STRING) {
            error_set(err, ERROR_DATA, "Offsets may only use String keys");
        } else if (json_object_setn_new(object, name.data, name.length,
                                        plain_to_json(&entry->value)) != 0) {
            refuse_member(name, "another value", err);
        } else {
            continue;
        }
        json_decref(object);
        return NULL;
    }
    return object;
}

static struct weir_datum string_datum(const char *text, size_t length, struct arena *arena)
{
    return (struct weir_datum){.type = WEIR_DATUM_STRING,
                               .bytes = {arena_text(arena, (struct slice){text, length}), length}};
}

static struct weir_datum plain_from_json(const json_t *value, struct arena *arena)
{
    if (json_is_string(value)) {
        return string_datum(json_string_value(value), json_string_length(value), arena);
    }
    if (json_is_integer(value)) {
        return (struct weir_datum){.type = WEIR_DATUM_INT64, .integer = json_integer_value(value)};
    }
    if (json_is_real(value)) {
        return (struct weir_datum){.type = WEIR_DATUM_FLOAT64, .real = json_real_value(value)};
    }
    if (json_is_boolean(value)) {
        return (struct weir_datum){.type = WEIR_DATUM_BOOLEAN, .boolean = json_is_true(value)};
    }
    return (struct weir_datum){0};
}

bool offset_datum_from_json(json_t *value, struct arena *arena, struct weir_datum *out,
                            struct error *err)
{
    *out = (struct weir_datum){0};
    if (json_is_null(value)) {
        return true;
    }
    if (!json_is_object(value)) {
        refuse_shape(err);
        return false;
    }
    struct weir_entry *entries = arena_alloc(arena, json_object_size(value), sizeof *entries);
    size_t count = 0;
    const char *name;
    json_t *member;

    json_object_foreach (value, name, member) {
        if (json_is_object(member) || json_is_array(member)) {
            refuse_member(slice_of(name), json_is_array(member) ? "ARRAY" : "MAP", err);
            return false;
        }
        entries[count++] = (struct weir_entry){string_datum(name, strlen(name), arena),
                                               plain_from_json(member, arena)};
    }
    *out = (struct weir_datum){.type = WEIR_DATUM_MAP, .map = {entries, count}};
    return true;
}
