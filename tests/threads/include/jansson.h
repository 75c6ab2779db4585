/*
 * jansson.h - jansson's header, with reference counts that ThreadSanitizer can follow.
 *
 * Its inline functions change a count atomically, but first read it plainly to spot a constant such
 * as `true`, and they free without acquiring. These do the same with the ordering spelt out.
 */
#pragma once

#include_next <jansson.h>

static inline int counted_json_is_mortal(const json_t *json)
{
    return json && __atomic_load_n(&json->refcount, __ATOMIC_RELAXED) != (size_t)-1;
}

static inline json_t *counted_json_incref(json_t *json)
{
    if (counted_json_is_mortal(json)) {
        __atomic_add_fetch(&json->refcount, 1, __ATOMIC_RELAXED);
    }
    return json;
}

static inline void counted_json_decref(json_t *json)
{
    if (counted_json_is_mortal(json) &&
        __atomic_sub_fetch(&json->refcount, 1, __ATOMIC_ACQ_REL) == 0) {
        json_delete(json);
    }
}

static inline int counted_json_object_update_new(json_t *object, json_t *other)
{
    int result = json_object_update(object, other);

    counted_json_decref(other);
    return result;
}

#define json_incref counted_json_incref
#define json_decref counted_json_decref

/* The inline functions that count, of those that Weir calls. */
#define json_object_set(object, key, value) json_object_set_new(object, key, json_incref(value))
#define json_object_set_nocheck(object, key, value)                                                \
    json_object_set_new_nocheck(object, key, json_incref(value))
#define json_object_setn(object, key, length, value)                                               \
    json_object_setn_new(object, key, length, json_incref(value))
#define json_array_append(array, value) json_array_append_new(array, json_incref(value))
#define json_object_update_new counted_json_object_update_new
