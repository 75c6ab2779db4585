/* Functions of arrays. */
#include "data/scanner.h"
#include "expr/ksql/convert.h"
#include "expr/ksql/routine.h"
#include "expr/ksql/values.h"
#include "expr/workbench.h"

enum set_operation {
    SET_UNION,
    SET_INTERSECT,
    SET_EXCEPT,
};

static const struct type *element_type(const struct call *call)
{
    return call_type(call, 0)->element;
}

/* The elements of every argument, one after another. */
static struct value_list all_elements(const struct call *call)
{
    struct value_list all = {0};

    for (size_t i = 0; i < call_count(call); i++) {
        struct value_list part = call_items(call, i);

        for (size_t j = 0; j < part.count; j++) {
            value_list_add(&all, part.items[j], call->arena);
        }
    }
    return all;
}

static bool concatenate(const struct call *call, struct value *out)
{
    return (call_is_null(call, 0) && call_is_null(call, 1)) ||
           call_return_items(call, all_elements(call), out);
}

static bool combine_sets(const struct call *call, struct value *out)
{
    struct value_list all = all_elements(call);
    size_t left_count = container_count(call_type(call, 0), call->arguments);
    const size_t *firsts = ksql_first_equals(element_type(call), all, call->arena);
    bool *is_on_right = arena_alloc(call->arena, all.count, sizeof *is_on_right);
    enum set_operation operation = (enum set_operation)call_variant(call);
    size_t kept = 0;

    for (size_t i = left_count; i < all.count; i++) {
        is_on_right[firsts[i]] = true;
    }
    for (size_t i = 0; i < all.count && (operation == SET_UNION || i < left_count); i++) {
        if (firsts[i] == i &&
            (operation == SET_UNION || is_on_right[i] == (operation == SET_INTERSECT))) {
            all.items[kept++] = all.items[i];
        }
    }
    return call_return_items(call, (struct value_list){all.items, kept}, out);
}

static bool contains(const struct call *call, struct value *out)
{
    struct value_list list = call_items(call, 0);

    *out = value_integer(false);
    for (size_t i = 0; i < list.count && !out->integer; i++) {
        out->integer = ksql_equal(element_type(call), &list.items[i], &call->arguments[1]);
    }
    return true;
}

static bool remove_equals(const struct call *call, struct value *out)
{
    struct value_list list = call_items(call, 0);
    size_t kept = 0;

    for (size_t i = 0; i < list.count; i++) {
        if (!ksql_equal(element_type(call), &list.items[i], &call->arguments[1])) {
            list.items[kept++] = list.items[i];
        }
    }
    return call_is_null(call, 0) ||
           call_return_items(call, (struct value_list){list.items, kept}, out);
}

static bool join(const struct call *call, struct value *out)
{
    struct value_list list = call_items(call, 0);
    struct slice delimiter = call_count(call) > 1 ? call_slice(call, 1) : slice_of(",");
    struct buffer *text = workbench_text();

    for (size_t i = 0; i < list.count && text->length <= KSQL_MAX_BYTES; i++) {
        if (type_is_container(element_type(call)) && !value_is_null(&list.items[i])) {
            return call_fail(call, "ARRAY_JOIN cannot join arrays, maps or structs");
        }
        buffer_append_slice(text, i ? delimiter : slice_of(""));
        ksql_print_as_java(element_type(call), &list.items[i], text);
    }
    return call_is_null(call, 0) || call_return_text(call, text, out);
}

static bool length(const struct call *call, struct value *out)
{
    *out = value_integer((int64_t)container_count(call_type(call, 0), call->arguments));
    return true;
}

static bool extreme(const struct call *call, struct value *out)
{
    struct value_list list = call_items(call, 0);

    for (size_t i = 0; i < list.count; i++) {
        if (!value_is_null(&list.items[i]) &&
            (value_is_null(out) ||
             call_variant(call) * ksql_compare(call->expr->type, &list.items[i], out) > 0)) {
            *out = list.items[i];
        }
    }
    return true;
}

static bool sort(const struct call *call, struct value *out)
{
    struct slice order = call_count(call) > 1 ? call_slice(call, 1) : slice_of("ASC");
    bool falls = scan_is_word(order, "DESC") || scan_is_word(order, "DESCENDING");

    if (!falls && !scan_is_word(order, "ASC") && !scan_is_word(order, "ASCENDING")) {
        return true;
    }
    struct value_list list = call_items(call, 0);
    const size_t *positions = ksql_sort(element_type(call), list, call->arena);
    struct value *sorted = arena_alloc(call->arena, list.count, sizeof *sorted);
    size_t present = list.count;

    while (present && value_is_null(&list.items[positions[present - 1]])) {
        present--;
    }
    for (size_t i = 0; i < present; i++) {
        sorted[i] = list.items[positions[falls ? present - 1 - i : i]];
    }
    return call_return_items(call, (struct value_list){sorted, list.count}, out);
}

static bool slice(const struct call *call, struct value *out)
{
    struct value_list list = call_items(call, 0);
    int64_t start = call_is_null(call, 1) ? 0 : call_integer(call, 1) - 1;
    int64_t end = call_is_null(call, 2) ? (int64_t)list.count : call_integer(call, 2);

    return call_is_null(call, 0) || start < 0 || start > end || end > (int64_t)list.count ||
           call_return_items(call, (struct value_list){list.items + start, (size_t)(end - start)},
                             out);
}

static bool series(const struct call *call, struct value *out)
{
    int64_t first = call_integer(call, 0);
    __int128 span = (__int128)call_integer(call, 1) - first;
    int64_t step = call_count(call) > 2 ? call_integer(call, 2) : span > 0 ? 1 : -1;

    if (!step || span * step < 0) {
        return call_fail(call, "the step of GENERATE_SERIES must lead from its start to its end");
    }
    size_t count = span / step < KSQL_MAX_ITEMS ? (size_t)(span / step) + 1 : SIZE_MAX;

    if (!call_may_hold(call, count)) {
        return false;
    }
    struct value *items = arena_alloc(call->arena, count, sizeof *items);

    for (size_t i = 0; i < count; i++) {
        items[i] = value_integer(first + (int64_t)i * step);
    }
    return call_return_items(call, (struct value_list){items, count}, out);
}

#define OF_TWO_SETS(title, operation, text)                                                        \
    {                                                                                              \
        .name = (title), .doc = (text), .takes = "ARRAY<T> left, ARRAY<T> right",                  \
        .gives = "ARRAY<T>", .eval = combine_sets, .variant = (operation)                          \
    }

const struct routine array_routines[] = {
    {.name = "ARRAY_CONCAT",
     .doc = "The elements of one array and then of the other. One may be NULL.",
     .takes = "ARRAY<T> left, ARRAY<T> right",
     .gives = "ARRAY<T>",
     .eval = concatenate,
     .accepts_null = true},
    {.name = "ARRAY_CONTAINS",
     .doc = "Whether an element equals the value.",
     .takes = "ARRAY<T> array, T value",
     .gives = "BOOLEAN",
     .eval = contains,
     .accepts_null = true},
    {.name = "ARRAY_DISTINCT",
     .doc = "The array without repeats.",
     .takes = "ARRAY<T> array",
     .gives = "ARRAY<T>",
     .eval = combine_sets,
     .variant = SET_UNION},
    OF_TWO_SETS("ARRAY_EXCEPT", SET_EXCEPT,
                "The elements that only the first array has, without repeats."),
    OF_TWO_SETS("ARRAY_INTERSECT", SET_INTERSECT,
                "The elements that both arrays have, without repeats."),
    {.name = "ARRAY_JOIN",
     .doc = "The elements as text, with the delimiter or a comma between them.",
     .takes = "ARRAY<T> array, STRING delimiter",
     .optional = 1,
     .gives = "STRING",
     .eval = join,
     .accepts_null = true},
    {.name = "ARRAY_LENGTH",
     .doc = "The number of elements.",
     .takes = "ARRAY<T> array",
     .gives = "INT",
     .eval = length},
    {.name = "ARRAY_MAX",
     .doc = "The largest element that is not NULL.",
     .takes = "ARRAY<T> array",
     .gives = "T",
     .eval = extreme,
     .variant = 1},
    {.name = "ARRAY_MIN",
     .doc = "The smallest element that is not NULL.",
     .takes = "ARRAY<T> array",
     .gives = "T",
     .eval = extreme,
     .variant = -1},
    {.name = "ARRAY_REMOVE",
     .doc = "The array without the elements that equal the value.",
     .takes = "ARRAY<T> array, T value",
     .gives = "ARRAY<T>",
     .eval = remove_equals,
     .accepts_null = true},
    {.name = "ARRAY_SORT",
     .doc = "The elements in 'ASC' or 'DESC' order, with NULLs last.",
     .takes = "ARRAY<T> array, STRING order",
     .optional = 1,
     .gives = "ARRAY<T>",
     .eval = sort},
    OF_TWO_SETS("ARRAY_UNION", SET_UNION, "The elements of both arrays, without repeats."),
    {.name = "GENERATE_SERIES",
     .doc = "The numbers from the start to the end, which is included.",
     .takes = "X start, X end, INT step",
     .optional = 1,
     .gives = "ARRAY<X>",
     .each = "INT BIGINT",
     .eval = series},
    {.name = "SLICE",
     .doc = "The elements from one position to another, both included and counted from 1.",
     .takes = "ARRAY<T> array, INT from, INT to",
     .gives = "ARRAY<T>",
     .eval = slice,
     .accepts_null = true},
    {0},
};
