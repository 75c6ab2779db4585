/*
 * site.h - what all stream queries share.
 *
 * Threads: whoever has passed its turnstile.
 */
#pragma once

#include "cache/board.h"
#include "cache/turnstile.h"

struct site {
    struct turnstile turnstile;
    struct log *log;
    struct board *board;
    const struct registry_settings *registry;
    uint32_t bay;
    struct survey *survey;   /* NULL on the embedded log. */
    struct postbox *postbox; /* NULL at home. */

    struct epoch durable; /* Of persistent queries. */
    struct epoch local;   /* Of push queries. */
    struct arena scratch; /* Outside the queries, which use their epoch's. */
    struct error error;   /* Scratch too. */

    struct query **queries;
    size_t query_count;
    struct lane *lanes;
    int64_t most_current_ms; /* Of any table. See currency.h. */

    const char *processing_log;
    bool logs_rows;
    pthread_mutex_t log_lock; /* For opening the outlet, which any desk may. */
    bool has_log_outlet;
    struct outlet log_outlet;
    int64_t log_retry_ms;
};

/* A persistent one, or NULL. */
struct query *site_find_query(const struct site *site, uint32_t id);
