/* placeholder.h - the values by which Debezium says that the source database sent none. */
#pragma once

#include "base/arena.h"
#include "weir_connector.h"

/* It takes another form in each type that can be stored out of line. */
struct placeholder {
    struct slice text; /* Empty if there is none. */
    struct slice uuid;
    struct slice hstore;
    struct slice base64;
    struct slice hex;
};

/* `setting` is unavailable.value.placeholder. The result lives in `arena`. */
struct placeholder placeholder_make(const char *setting, struct arena *arena);
bool placeholder_matches(const struct placeholder *placeholder, const struct weir_datum *value);
