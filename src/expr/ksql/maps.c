/* Functions of maps. */
#include <sys/param.h>

#include "data/ksql_type.h"
#include "expr/ksql/routine.h"
#include "expr/ksql/values.h"
#include "format/record/java_map.h"

/* The keys for 0, and the values for 1. */
static struct value_list side_of(const struct call *call, size_t side)
{
    struct value_list list = call_items(call, 0);

    list.count /= 2;
    for (size_t i = 0; i < list.count; i++) {
        list.items[i] = list.items[2 * i + side];
    }
    return list;
}

static bool list_side(const struct call *call, struct value *out)
{
    return call_return_items(call, side_of(call, (size_t)call_variant(call)), out);
}

static bool pair_up(const struct call *call, struct value *out)
{
    struct value_list keys = call_items(call, 0);
    struct value_list values = call_items(call, 1);
    struct value_list items = {0};

    for (size_t i = 0; i < MIN(keys.count, values.count); i++) {
        value_list_add(&items, keys.items[i], call->arena);
        value_list_add(&items, values.items[i], call->arena);
    }
    return call_return_map(call, items, keys.count, out);
}

static bool unite(const struct call *call, struct value *out)
{
    struct value_list items = {0};

    for (size_t side = 0; side < 2; side++) {
        struct value_list part = call_items(call, side);

        for (size_t i = 0; i < part.count; i++) {
            value_list_add(&items, part.items[i], call->arena);
        }
    }
    return (call_is_null(call, 0) && call_is_null(call, 1)) ||
           call_return_map(call, items, JAVA_MAP_DEFAULT_CAPACITY, out);
}

static bool list_entries(const struct call *call, struct value *out)
{
    struct value_list items = call_items(call, 0);
    struct value_list list = side_of(call, 0);
    const size_t *order =
        call_integer(call, 1) ? ksql_sort(call_type(call, 0)->key, list, call->arena) : NULL;

    for (size_t i = 0; i < list.count; i++) {
        list.items[i] = container_build(call->expr->type->element,
                                        &items.items[2 * (order ? order[i] : i)], 2, call->arena);
    }
    return call_return_items(call, list, out);
}

static const struct type *with_keys(const struct type *type, const struct expr *const *arguments,
                                    size_t count, struct arena *arena)
{
    struct type_field *fields = arena_alloc(arena, 2, sizeof *fields);

    (void)count;
    fields[0] = (struct type_field){"K", arguments[0]->type->key};
    fields[1] = (struct type_field){"V", type->element};
    return ksql_type_array(ksql_type_struct(fields, 2, arena), arena);
}

const struct routine map_routines[] = {
    {.name = "AS_MAP",
     .doc = "A map from each key to the value at the same position.",
     .takes = "ARRAY<K> keys, ARRAY<V> values",
     .gives = "MAP<K, V>",
     .eval = pair_up},
    {.name = "ENTRIES",
     .doc = "A struct of K and V for each entry, in the order of the keys if asked.",
     .takes = "MAP<K, V> map, BOOLEAN sorted",
     .gives = "ARRAY<V>",
     .adjust = with_keys,
     .shown = "ARRAY<STRUCT<K K, V V>>",
     .eval = list_entries},
    {.name = "MAP_KEYS",
     .doc = "The keys.",
     .takes = "MAP<K, V> map",
     .gives = "ARRAY<K>",
     .eval = list_side},
    {.name = "MAP_UNION",
     .doc = "The entries of both maps, of which the second prevails. One may be NULL.",
     .takes = "MAP<K, V> left, MAP<K, V> right",
     .gives = "MAP<K, V>",
     .eval = unite,
     .accepts_null = true},
    {.name = "MAP_VALUES",
     .doc = "The values.",
     .takes = "MAP<K, V> map",
     .gives = "ARRAY<V>",
     .eval = list_side,
     .variant = 1},
    {0},
};
