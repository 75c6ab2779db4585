/* values.h - comparing and building values as Java would, within ksqlDB's functions' limits. */
#pragma once

#include "data/container.h"
#include "expr/function.h"

enum {
    KSQL_MAX_ITEMS = 1000000,          /* In an array or map that a function makes. */
    KSQL_MAX_BYTES = 32 * 1024 * 1024, /* In any value that a function makes. */
    KSQL_MAX_SEARCH_STEPS = 100000000, /* Characters that one search of a text may compare. */
};

/* As Java's equals. Two NULLs are equal, and so are two NaNs. */
bool ksql_equal(const struct type *type, const struct value *left, const struct value *right);
/* As Java's compareTo, with NULL last. */
int ksql_compare(const struct type *type, const struct value *left, const struct value *right);
/* For each item, the position of the first that equals it. */
size_t *ksql_first_equals(const struct type *type, struct value_list list, struct arena *arena);
/* Equal items keep their order. The result lists their positions. */
size_t *ksql_sort(const struct type *type, struct value_list list, struct arena *arena);

/* From keys and values in turn, as after putting them in `new HashMap<>(capacity)`. */
struct value ksql_map(const struct type *type, struct value_list items, size_t capacity,
                      struct arena *arena);

static inline void value_list_add(struct value_list *list, struct value item, struct arena *arena)
{
    list->items = arena_extend(arena, list->items, list->count, sizeof *list->items);
    list->items[list->count++] = item;
}

/* Each fails past its limit. */
MUST_CHECK bool ksql_has_room(size_t bytes, const struct arena *arena, struct error *err);
MUST_CHECK bool call_may_hold(const struct call *call, size_t item_count);

static inline bool call_has_room(const struct call *call, size_t bytes)
{
    return ksql_has_room(bytes, call->arena, call->err);
}

/* The items of a container that is an argument, and none for NULL. */
struct value_list call_items(const struct call *call, size_t argument);

static inline bool call_is_null(const struct call *call, size_t argument)
{
    return value_is_null(&call->arguments[argument]);
}

static inline size_t call_count(const struct call *call)
{
    return call->expr->argument_count;
}

static inline int64_t call_integer(const struct call *call, size_t argument)
{
    return call->arguments[argument].integer;
}

/* Each of these makes the call's result, in its arena. */
MUST_CHECK bool call_return_text(const struct call *call, const struct buffer *text,
                                 struct value *out);
MUST_CHECK bool call_return_items(const struct call *call, struct value_list items,
                                  struct value *out);
MUST_CHECK bool call_return_map(const struct call *call, struct value_list items, size_t capacity,
                                struct value *out);

/* Java's int wraps at 32 bits, and its long at 64. */
static inline struct value ksql_wrap(const struct type *type, uint64_t bits)
{
    return value_integer(type->id == TYPE_INTEGER ? (int32_t)bits : (int64_t)bits);
}
