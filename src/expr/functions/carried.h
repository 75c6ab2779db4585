/*
 * carried.h - functions of the types that are held as the database's text: addresses and ranges.
 *
 * Whatever makes such a value gives it the text that PostgreSQL would print, so that equal values
 * have equal bytes.
 */
#pragma once

#include "expr/function.h"

enum {
    CARRIED_MAX_PARAMETERS = 3
};

/* Types go by name. "range" is any range type, and "element" is the type of its bounds. */
struct carried_function {
    const char *parameters[CARRIED_MAX_PARAMETERS];
    const char *result;
    struct function function;
};

#define CARRIED(text, type, evaluator, how, ...)                                                   \
    {                                                                                              \
        .parameters = {__VA_ARGS__}, .result = (type), .function = {                               \
            .name = (text),                                                                        \
            .eval = (evaluator),                                                                   \
            .variant = (how),                                                                      \
            .never_fails = true                                                                    \
        }                                                                                          \
    }

/* Each ends with an entry that has no result. Of those that fit a call, the first is meant. */
extern const struct carried_function address_functions[];
extern const struct carried_function range_functions[];

/* Each gives a bytea that sorts as its argument does. */
extern const struct function function_address_order;
extern const struct function function_range_order;

static inline bool type_is_address(const struct type *type)
{
    return type_is_carried(type, "inet") || type_is_carried(type, "cidr");
}

/* The type of a built-in range type's bounds. NULL for any other type. */
const struct type *range_element(const struct type *type);

/* As value_parse. */
MUST_CHECK bool address_parse(const struct type *type, struct slice text, struct arena *arena,
                              struct value *out, struct error *err);
MUST_CHECK bool range_parse(const struct type *type, struct slice text, struct arena *arena,
                            struct value *out, struct error *err);
