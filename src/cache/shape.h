/*
 * shape.h - one build of a view: its plan, and the space that holds its state.
 *
 * A view gets a new shape when a table's columns change. Readers keep the old one,
 * with the snapshot that holds its rows, for as long as they need it.
 *
 * Ownership: counted references. Threads: any; it does not change once shared.
 */
#pragma once

#include <stdatomic.h>

#include "plan/plan.h"

/* A second order of a view's rows. See operators/output.h. */
struct index_layout {
    uint32_t id;
    struct column_list columns;
};

struct shape {
    _Atomic size_t references;
    _Atomic int64_t read_count; /* By clients. */
    struct arena arena;
    const struct plan *plan;
    uint32_t space;

    /* As indexes come and go, readers get a shape that lists those which are whole. */
    struct shape *base; /* It owns the plan. NULL if this one does. */
    const struct index_layout *indexes;
    size_t index_count;
};

/* An empty shape with one reference. */
struct shape *shape_create(void);
/* Both accept NULL. */
struct shape *shape_retain(struct shape *shape);
void shape_release(struct shape *shape);
