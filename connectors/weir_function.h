/*
 * weir_function.h - the public interface for functions and aggregates that views can call.
 *
 * A view takes a row back by computing it again. So a function must give the same result, or the
 * same error, whenever it is given the same arguments.
 *
 * Compatibility: as for weir_connector.h, with a version of its own.
 * Threads: any, and several at once.
 */
#pragma once

#include "weir_connector.h"

#define WEIR_FUNCTION_ABI_VERSION 1

enum {
    WEIR_MAX_PARAMETERS = 7,
    WEIR_MAX_STATE_SIZE = 64 * 1024
};

/* The declared type says which field holds it. */
struct weir_scalar {
    bool is_null;
    int64_t integer;         /* boolean, smallint, integer and bigint */
    double real;             /* real and double precision */
    struct weir_bytes bytes; /* bytea, and every other type as its text in PostgreSQL, in UTC */
};

struct weir_call {
    /* Zeroed memory, aligned for any type, which lasts until Weir has copied the result. */
    void *(*allocate)(struct weir_call *call, size_t size);
};

struct weir_signature {
    const char *name; /* In lower case. */
    /* Change it whenever results or states change. The views that call it are then rebuilt. */
    const char *version;
    const char *doc;
    /* Up to the first 0. Enums, arrays and WEIR_TYPE_OTHER cannot be parameters or results. */
    enum weir_type_id parameters[WEIR_MAX_PARAMETERS];
    enum weir_type_id result;
};

/* Several may share a name, if their parameters differ. */
struct weir_function {
    struct weir_signature signature;
    bool accepts_null; /* Otherwise a NULL argument gives NULL, without a call. */

    /* `result` starts zeroed. An error fails the view until the row is changed. */
    bool (*evaluate)(struct weir_call *call, const struct weir_scalar *arguments,
                     struct weir_scalar *result, struct weir_error *err);
};

/*
 * A state is `state_size` bytes that start as zeros. Weir stores them as they are, so they hold no
 * pointers. Rows with a NULL argument are skipped, and a group with no others gives NULL.
 */
struct weir_aggregate {
    struct weir_signature signature;
    size_t state_size;
    /*
     * If set, `add` also takes negative weights, and the result depends only on the rows that are
     * present. If not, each change adds all of its group again, in the order of the call's ORDER
     * BY.
     */
    bool is_reversible;

    /* Adds `weight` copies of a row, or takes that many back. */
    void (*add)(void *state, const struct weir_scalar *arguments, int64_t weight);
    /* `count` is the number of rows, and is positive. */
    bool (*finish)(struct weir_call *call, const void *state, int64_t count,
                   struct weir_scalar *result, struct weir_error *err);
};

/* Each list ends with NULL, or is NULL. */
struct weir_functions {
    uint32_t abi_version; /* WEIR_FUNCTION_ABI_VERSION */
    const struct weir_function *const *functions;
    const struct weir_aggregate *const *aggregates;
};

/* What a shared object in `plugin.path` defines, beside weir_plugin or without it. */
extern const struct weir_functions weir_functions;
