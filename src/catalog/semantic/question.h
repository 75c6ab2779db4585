/* question.h - a request of a semantic view, as a URL or a SELECT spells it. */
#pragma once

#include "sql/syntax.h"

enum term_kind {
    TERM_ANY,
    TERM_DIMENSION,
    TERM_METRIC
};

/* Texts that were left out are NULL. */
struct term {
    enum term_kind kind;
    const char *name; /* It may end in a grain, as placed.month does. */
    const char *grain;
    const char *zone;
    const char *alias;
};

struct terms {
    struct term *items;
    size_t count;
};

struct test {
    struct term term;
    const char *comparison; /* = < <= > >= in, or "is null" */
    bool is_negated;
    const char **values;
    size_t value_count;
};

struct term_sort {
    struct term term;
    bool descending;
    bool nulls_first;
};

struct question {
    const char *view;
    bool is_sql;
    struct terms shown;   /* A term with no name stands for all that there are. */
    struct terms grouped; /* By GROUP BY, which may be left out. */
    struct test *tests;
    size_t test_count;
    struct term_sort *sorts;
    size_t sort_count;
    int64_t limit; /* INT64_MAX for none. */
    int64_t offset;
    const char *grain; /* These two are for terms that state none. */
    const char *zone;
};

static inline void terms_add(struct terms *terms, struct term term, struct arena *arena)
{
    terms->items = arena_extend(arena, terms->items, terms->count, sizeof term);
    terms->items[terms->count++] = term;
}

static inline void question_add_test(struct question *question, struct test test,
                                     struct arena *arena)
{
    question->tests = arena_extend(arena, question->tests, question->test_count, sizeof test);
    question->tests[question->test_count++] = test;
}

static inline void question_add_sort(struct question *question, struct term_sort sort,
                                     struct arena *arena)
{
    question->sorts = arena_extend(arena, question->sorts, question->sort_count, sizeof sort);
    question->sorts[question->sort_count++] = sort;
}

/* From a SELECT of one semantic view. The result points into the query. */
MUST_CHECK bool question_of_query(const struct sql_query *query, struct arena *arena,
                                  struct question *out, struct error *err);
