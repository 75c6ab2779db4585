/*
 * workbench.h - what each thread keeps between calls of functions.
 *
 * A plan is shared and has no destructor, so compiled patterns and time zones are kept here, by
 * their text. That serves texts that come from rows as well as constants.
 *
 * Ownership: all of it is freed when its thread ends.
 */
#pragma once

#include "base/map.h"
#include "format/json_reader.h"

enum workbench_shelf {
    SHELF_REGEXES,
    SHELF_TIME_PATTERNS,
    SHELF_DATE_FORMATS,
    SHELF_ZONES,
    SHELF_POSTGRES_REGEXES,
    SHELF_COUNT,
};

/* One kind of compiled thing. */
struct workbench_maker {
    enum workbench_shelf shelf;
    /* NULL on failure. `text` and `arena` last as long as the result. */
    void *(*make)(const char *text, struct arena *arena, struct error *err);
    void (*release)(void *thing); /* NULL if it is wholly in the arena. */
};

/* An empty buffer, which lasts until the next call of this. */
struct buffer *workbench_text(void);
struct json_reader *workbench_json_reader(void);
/* NULL on failure. The result lasts until the next call for the same shelf. */
void *workbench_find(const struct workbench_maker *maker, struct slice text, struct error *err);
