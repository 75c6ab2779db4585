/*
 * jansson.h - jansson's header, with reference counts that ThreadSanitizer can follow.
 *
 * Its inline functions change a count atomically, but first read it plainly to spot a constant such
 * as `true`, and they free without acquiring. These do the same with the ordering spelt out, so a
 * value that is used after its last reference has gone is still reported.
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

#define json_incref counted_json_incref
#define json_decref counted_json_decref
