/*
 * model.h - a semantic view's definition, taken apart.
 *
 * A *measure* is one aggregate call, and a metric is a formula over measures. A mean is a sum and a
 * count, so that it can be rolled up. The *facts* are what only the tables can say: see survey.h.
 *
 * Ownership: a model lives in one arena, points into its statement, and does not change.
 */
#pragma once

#include "catalog/semantic/grain.h"
#include "catalog/semantic/options.h"
#include "sql/semantic_syntax.h"

enum {
    MODEL_MOST_MEASURES = 1000
};

struct dimension {
    const char *name;
    const char *text;
    enum type_id type; /* These two are facts. */
    const char *type_name;
};

struct measure {
    const struct sql_expr *syntax;
    const char *function;
    const char *identifier; /* The same for calls that differ only in spelling. */
    const char *merger;     /* The aggregate that combines its results exactly, or NULL. */
    size_t leader;          /* A mean's sum reads the same rows as its count. Otherwise itself. */
    bool ignores_repeats;

    /* The rest are facts. */
    bool is_widened; /* It adds reals up as doubles, as avg does. */
    /*
     * If the joins repeat the rows that it reads: the columns that name such a row, and for each
     * dimension whether the row has only one value of it.
     */
    const char **identity;
    size_t identity_count;
    bool *fixes;
};

struct metric {
    const char *name;
    const char *text;
    const char *formula;   /* Over the measures' columns. */
    bool *uses;            /* For each measure. */
    const char *type_name; /* A fact. */
};

struct model {
    const struct sql_statement *statement;
    const char *name;
    const char *from;
    const char *where; /* Or NULL. */
    struct semantic_options options;
    struct dimension *dimensions;
    size_t dimension_count;
    struct measure *measures;
    size_t measure_count;
    struct metric *metrics;
    size_t metric_count;
    const char *cutover; /* A fact: `cutover_time` as a literal of its column, or NULL. */
};

/* Without its facts. NULL on failure. */
struct model *model_build(const struct sql_statement *statement, struct arena *arena,
                          struct error *err);
/* It copies them. */
void model_take_facts(struct model *model, json_t *facts, struct arena *arena);

/* Of the name, or else of the only one that differs from it in case. The count if there is none. */
size_t model_find_dimension(const struct model *model, const char *name);
size_t model_find_metric(const struct model *model, const char *name);

const char *measure_column(size_t index, struct arena *arena);
/* Whether it gives 0 for no rows, where other aggregates give NULL. */
bool measure_is_count(const struct measure *measure);
bool measure_is_sketch(const struct measure *measure);
/* Whether it is a sum or a count that costs next to nothing, and that no row can make fail. */
bool measure_is_plain(const struct measure *measure);
/* Its arguments and ORDER BY keys, but for constants. */
struct sql_exprs measure_inputs(const struct measure *measure, struct arena *arena);
/* The call as it was written, or with no FILTER and over other texts in place of its inputs. */
const char *measure_call(const struct measure *measure, const char *const *inputs,
                         struct arena *arena);
