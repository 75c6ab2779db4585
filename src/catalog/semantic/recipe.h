/*
 * recipe.h - how a request's answer is made from the rows of a running query.
 *
 * Ownership: a recipe is wholly in its arena, so it outlasts a semantic view that is dropped. It
 * points into its question.
 */
#pragma once

#include "catalog/semantic/outline.h"
#include "catalog/semantic/question.h"

/* A value that each of the query's rows is grouped or filtered by. */
struct cutting {
    struct slicing slicing;
    const char *column;
    const char *text; /* Over the query's columns. NULL if the column has it as it is. */
};

/* A column of the answer. */
struct field {
    const char *name;
    const char *formula; /* Over the ingredients' columns, and those of recipe_group_column. */
};

struct condition {
    struct test test;
    bool is_on_field;
    size_t place; /* Among the fields, or else the cuttings. */
};

struct field_sort {
    size_t field;
    bool descending;
    bool nulls_first;
};

enum method {
    METHOD_TAKE,    /* One row at most has the group's result. */
    METHOD_MERGE,   /* `function` combines the results in its rows. */
    METHOD_COMPUTE, /* `function` is the whole call, over the inputs that its rows have. */
};

/* A measure that the fields need. */
struct ingredient {
    const char *column;
    int branch;
    enum method method;
    const char *function;
    bool is_count;
    bool is_sketch;
    const char *rows_column; /* Or NULL. */
    const char **identity;   /* If it is set, rows that are equal in these columns count once. */
    size_t identity_count;
};

struct recipe {
    struct cutting *cuttings;
    size_t cutting_count;
    size_t group_count; /* The first cuttings are those that it groups by. */
    struct field *fields;
    size_t field_count;
    size_t shown_count; /* The other fields only filter or order. */
    struct condition *conditions;
    size_t condition_count;
    struct field_sort *sorts;
    size_t sort_count;
    int64_t limit;
    int64_t offset;
    bool *needs; /* For each of the model's measures. */

    /* Once it is fitted to a query. */
    struct ingredient *ingredients;
    size_t ingredient_count;
    bool is_direct; /* Each group of the answer is one of the query's. */
    const char *reason;
};

/* Resolves the question's names. */
MUST_CHECK bool recipe_draft(const struct model *model, const struct question *question,
                             struct arena *arena, struct recipe *out, struct error *err);
const char *recipe_group_column(size_t index, struct arena *arena);

/* sharing.c */

/* The query to start for it, if none that runs can serve it. */
MUST_CHECK bool recipe_outline(const struct model *model, const struct recipe *recipe,
                               struct arena *arena, struct outline *out, struct error *err);

enum fitness {
    FITS_NOT,
    FITS_FINER,
    FITS_EXACTLY /* It has just the keys that the request needs. */
};

enum fitness recipe_fitness(const struct model *model, const struct recipe *recipe,
                            const struct outline *outline, struct arena *arena);
/* The outline fits. */
void recipe_fit(const struct model *model, struct recipe *recipe, const struct outline *outline,
                struct arena *arena);
