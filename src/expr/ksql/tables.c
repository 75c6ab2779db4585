/* Table functions. Each gives the array of its rows. */
#include "expr/ksql/routine.h"
#include "expr/ksql/values.h"

enum {
    MOST_CUBE_DIMENSIONS = 16
};

static bool explode(const struct call *call, struct value *out)
{
    *out = call->arguments[0];
    return true;
}

/* The rows count in binary, with a digit for each element that is not NULL. */
static bool cube(const struct call *call, struct value *out)
{
    struct value_list all = call_items(call, 0);
    struct value *kept = arena_alloc(call->arena, all.count, sizeof *kept);
    struct value_list rows = {0};
    size_t dimensions = 0;

    for (size_t i = 0; i < all.count; i++) {
        dimensions += !value_is_null(&all.items[i]);
    }
    if (dimensions > MOST_CUBE_DIMENSIONS) {
        error_set(call->err, ERROR_DATA, "CUBE_EXPLODE takes up to %d elements that are not NULL",
                  MOST_CUBE_DIMENSIONS);
        return false;
    }
    if (!call_has_room(call, (size_t)call->arguments[0].length << dimensions)) {
        return false;
    }
    for (size_t number = 0; number >> dimensions == 0; number++) {
        size_t digit = dimensions;

        for (size_t i = 0; i < all.count; i++) {
            bool is_kept = !value_is_null(&all.items[i]) && number >> --digit & 1;

            kept[i] = is_kept ? all.items[i] : (struct value){0};
        }
        value_list_add(&rows, container_build(call_type(call, 0), kept, all.count, call->arena),
                       call->arena);
    }
    return call_return_items(call, rows, out);
}

const struct routine table_routines[] = {
    {.name = "CUBE_EXPLODE",
     .doc = "A row for each way of replacing some of the elements with NULL.",
     .takes = "ARRAY<T> elements",
     .gives = "ARRAY<ARRAY<T>>",
     .eval = cube,
     .makes_rows = true},
    {.name = "EXPLODE",
     .doc = "A row for each element.",
     .takes = "ARRAY<T> elements",
     .gives = "ARRAY<T>",
     .eval = explode,
     .makes_rows = true},
    {0},
};
