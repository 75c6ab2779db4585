/* options.h - what the WITH of a semantic view says. Texts that were left out are NULL. */
#pragma once

#include <jansson.h>

#include "cache/pace.h"
#include "catalog/semantic/hours.h"

enum history_mode {
    HISTORY_NONE,
    HISTORY_ALONE,    /* All its rows are the warehouse's. */
    HISTORY_ADDITIVE, /* The warehouse's before the cut-over, and a stream's from there on. */
};

struct semantic_options {
    int64_t lifetime_ms; /* 0 for ever. */
    struct hours hours;
    struct pace_spec refresh;
    int64_t most_queries;
    const char *zone; /* As a slicing holds it. */

    enum history_mode history;
    const char *url;
    const char *user;
    const char *password;
    const char *history_query;
    const char *history_table;
    const char *cutover_column;
    const char *cutover_time;
    const char *partition_column;
    const int64_t *offsets; /* The first of each partition that the history lacks. */
    size_t offset_count;
};

MUST_CHECK bool semantic_options_read(const struct sql_statement *statement, struct arena *arena,
                                      struct semantic_options *out, struct error *err);
/* The statement, with any secrets taken out. */
const char *semantic_shown_text(const struct sql_statement *statement, struct arena *arena);
