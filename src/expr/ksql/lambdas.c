/* Functions that take lambdas. */
#include "expr/ksql/routine.h"
#include "expr/ksql/values.h"
#include "format/record/java_map.h"

enum {
    /* Every turn takes some memory, so this bounds the time of nested lambdas too. */
    MOST_LOOP_BYTES = 128 * 1024 * 1024
};

/* A pass over the first argument. */
struct loop {
    const struct call *call;
    struct value_list items;
    size_t width; /* Items for each turn: an element, or a key and a value. */
    size_t next;
    struct value *row; /* What the bodies read. */
    size_t first_variable;
    size_t starting_bytes;
};

/* The call has `ordinary` arguments before those that the bodies captured. */
static struct loop start_loop(const struct call *call, size_t ordinary)
{
    size_t captured = call_count(call) - ordinary;
    struct loop loop = {
        .call = call,
        .starting_bytes = call->arena->size,
        .width = call_type(call, 0)->id == TYPE_MAP ? 2 : 1,
        .first_variable = ordinary - 1,
    };

    loop.items = call_items(call, 0);
    loop.row = arena_alloc(call->arena, ROUTINE_MAX_VARIABLES + captured, sizeof *loop.row);
    memcpy(loop.row + ROUTINE_MAX_VARIABLES, call->arguments + ordinary,
           captured * sizeof *loop.row);
    return loop;
}

static bool next_turn(struct loop *loop)
{
    if (loop->next == loop->items.count) {
        return false;
    }
    for (size_t i = 0; i < loop->width; i++) {
        loop->row[loop->first_variable + i] = loop->items.items[loop->next++];
    }
    return true;
}

static bool run_body(const struct loop *loop, size_t body, struct value *out)
{
    const struct call *call = loop->call;

    if (call->arena->size - loop->starting_bytes > MOST_LOOP_BYTES) {
        error_set(call->err, ERROR_DATA, "a lambda needs more than %d MB", MOST_LOOP_BYTES >> 20);
        return false;
    }
    return expr_eval(call->expr->function->bodies[body], loop->row, call->arena, out, call->err);
}

/* Java's collector of maps takes no NULL value, and no key twice. */
static bool return_collected(const struct call *call, struct value_list items, struct value *out)
{
    const struct type *type = call->expr->type;

    if (type->id == TYPE_ARRAY) {
        return call_return_items(call, items, out);
    }
    for (size_t i = 1; i < items.count; i += 2) {
        if (value_is_null(&items.items[i])) {
            return call_fail(call, "a value of the new map is NULL");
        }
    }
    return call_return_map(call, items, JAVA_MAP_DEFAULT_CAPACITY, out) &&
           (container_count(type, out) == items.count ||
            call_fail(call, "the new map has a key twice"));
}

static bool filter(const struct call *call, struct value *out)
{
    struct loop loop = start_loop(call, 1);
    struct value_list kept = {.items = loop.items.items};

    while (next_turn(&loop)) {
        struct value truth;

        if (!run_body(&loop, 0, &truth)) {
            return false;
        }
        if (value_is_null(&truth)) {
            return call_fail(call, "the condition of FILTER is NULL");
        }
        for (size_t i = 0; i < loop.width && truth.integer; i++) {
            kept.items[kept.count++] = loop.row[i];
        }
    }
    return call_is_null(call, 0) || return_collected(call, kept, out);
}

static bool transform(const struct call *call, struct value *out)
{
    struct loop loop = start_loop(call, 1);

    while (next_turn(&loop)) {
        for (size_t i = 0; i < loop.width; i++) {
            if (!run_body(&loop, i, &loop.items.items[loop.next - loop.width + i])) {
                return false;
            }
        }
    }
    return call_is_null(call, 0) || return_collected(call, loop.items, out);
}

static bool reduce(const struct call *call, struct value *out)
{
    struct loop loop = start_loop(call, 2);

    *out = call->arguments[1];
    while (!call_is_null(call, 1) && next_turn(&loop)) {
        loop.row[0] = *out;
        if (!run_body(&loop, 0, out)) {
            return false;
        }
    }
    return true;
}

/* Each accepts NULL, since what a body captured may be. */
const struct routine lambda_routines[] = {
    {.name = "FILTER",
     .doc = "The elements or entries for which the lambda is true.",
     .takes = "ARRAY<T> array, (T) => BOOLEAN test",
     .gives = "ARRAY<T>",
     .eval = filter,
     .accepts_null = true},
    {.name = "FILTER",
     .takes = "MAP<K, V> map, (K, V) => BOOLEAN test",
     .gives = "MAP<K, V>",
     .eval = filter,
     .accepts_null = true},
    {.name = "REDUCE",
     .doc = "The state after the lambda has been applied to it with each element or entry.",
     .takes = "ARRAY<T> array, S state, (S, T) => S step",
     .gives = "S",
     .eval = reduce,
     .accepts_null = true},
    {.name = "REDUCE",
     .takes = "MAP<K, V> map, S state, (S, K, V) => S step",
     .gives = "S",
     .eval = reduce,
     .accepts_null = true},
    {.name = "TRANSFORM",
     .doc = "The lambda's result for each element, or a new key and value for each entry.",
     .takes = "ARRAY<T> array, (T) => R change",
     .gives = "ARRAY<R>",
     .eval = transform,
     .accepts_null = true},
    {.name = "TRANSFORM",
     .takes = "MAP<K, V> map, (K, V) => L newKey, (K, V) => W newValue",
     .gives = "MAP<L, W>",
     .eval = transform,
     .accepts_null = true},
    {0},
};
