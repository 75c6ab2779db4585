/*
 * extensions.h - the functions and aggregates that plugins bring.
 *
 * Ownership: they last as long as the process.
 * Threads: they are added at the start, before any thread plans. Then any may read them.
 */
#pragma once

#include "expr/aggregate.h"
#include "expr/function.h"

struct weir_functions;

struct extension {
    /* For an aggregate, it packs the arguments into the record that `aggregate` is given. */
    struct function function;
    struct aggregate_function aggregate; /* It has no name for a scalar function. */
    const char *doc;
    const struct extension *next;
};

MUST_CHECK bool extensions_add(const struct weir_functions *plugin, struct error *err);
const struct extension *extensions_first(void);
/* The first of that name, or NULL. A name is either one aggregate's, or scalar functions'. */
const struct extension *extensions_find(const char *name);
