/*
 * outline.h - what a running query groups by and keeps, and the SQL of its view.
 *
 * The view is a union of *branches*, whose rows the column BRANCH_COLUMN tells apart. The main one
 * has every group, and the measures that need nothing more. A measure whose rows the joins repeat,
 * or whose inputs are kept, has a branch of its own, numbered one more than its leader.
 *
 *     each key          named as its dimension
 *     #7                the result of measure 7
 *     #7.0, #7.key0     its inputs, and the columns that name the row that it reads
 *     #7.rows           how many rows have those inputs
 */
#pragma once

#include "catalog/semantic/model.h"

#define BRANCH_COLUMN "#branch"

enum {
    MAIN_BRANCH = 0,
    HISTORY_BRANCH = -1, /* The main branch as a warehouse computed it, beside a stream's. */
};

enum keeping {
    KEEPS_NOTHING,
    KEEPS_RESULT,
    KEEPS_INPUTS, /* So that it can be computed over any choice of the groups. */
};

struct outline {
    struct slicing *keys; /* In the order of their dimensions, each of which has one at most. */
    size_t key_count;
    enum keeping *keeping; /* For each measure. */
};

/* Where an outline's query runs, and what it reads there. */
struct outline_site {
    const char *from;
    const char *condition; /* Besides the model's own, or NULL. */
    enum jdbc_dialect dialect;
    int main_branch;
};

struct outline outline_empty(const struct model *model, struct arena *arena);
struct outline outline_copy(const struct model *model, const struct outline *outline,
                            struct arena *arena);
/* Makes its keys fine enough for the slicing. */
void outline_add_key(struct outline *outline, const struct slicing *slicing);
/* NULL if it has none of that dimension. */
const struct slicing *outline_key(const struct outline *outline, size_t dimension);
int outline_branch(const struct model *model, const struct outline *outline, size_t measure);

/* These three take a leader's index. */
const char *outline_input_column(size_t measure, size_t input, struct arena *arena);
const char *outline_identity_column(size_t measure, size_t part, struct arena *arena);
/* NULL if it keeps each row once, or need not know how many there are. */
const char *outline_rows_column(const struct model *model, size_t measure, struct arena *arena);

/* NULL on failure. */
const char *outline_select(const struct model *model, const struct outline *outline,
                           const struct outline_site *site, struct arena *arena, struct error *err);
/* The columns of its view's PRIMARY KEY, with commas between. */
const char *outline_primary_key(const struct model *model, const struct outline *outline,
                                struct arena *arena);

/* A new object, as it is stored. */
json_t *outline_record(const struct model *model, const struct outline *outline);
/* False if the record does not fit the model. */
MUST_CHECK bool outline_read(const struct model *model, json_t *record, struct arena *arena,
                             struct outline *out);
