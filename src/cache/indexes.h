/*
 * indexes.h - builds the indexes that CREATE INDEX asks of a view.
 *
 * The output operator keeps an index's entries from the moment that it is listed. They follow the
 * view's slots, so a build need only add an entry for each slot, in any state of the view. It
 * stores whether it is done, and else the next slot.
 *
 * Threads: whoever holds the engine.
 */
#pragma once

#include "cache/dataflow.h"
#include "cache/shape.h"

struct index_spec {
    uint32_t id; /* Never used twice. */
    const char *name;
    const char *const *columns;
    size_t column_count;
};

/* A zeroed one is closed. */
struct indexes {
    struct arena arena;
    struct dataflow *flow;
    struct shape *base;
    struct index_layout *layouts; /* Without those that name a column which the view lacks. */
    bool *is_whole;
    size_t count;
    struct shape *shown; /* What readers get. */
};

const struct index_spec *index_specs_copy(const struct index_spec *specs, size_t count,
                                          struct arena *arena);
/* False unless the plan has all its columns, with types that can be compared. */
bool index_find_columns(const struct index_spec *spec, const struct plan *plan, struct arena *arena,
                        struct column_list *out);

/* It removes what is stored of any others. With `is_empty`, the view has had no row yet. */
void indexes_open(struct indexes *indexes, struct dataflow *flow, struct shape *shape,
                  const struct index_spec *specs, size_t count, bool is_empty);
void indexes_close(struct indexes *indexes);
bool indexes_have_work(const struct indexes *indexes);
/* It takes an epoch of its own. */
void indexes_work(struct indexes *indexes);
