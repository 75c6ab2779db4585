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

    struct epoch durable; /* Of persistent queries. */
    struct epoch local;   /* Of push queries. */
    struct arena scratch; /* For one record, or one step of a backlog. */
    struct error error;   /* Scratch too. */

    struct query **queries;
    size_t query_count;
    struct lane *lanes;
    int64_t sounding_ms;     /* When the next is due, on the steady clock, or 0. See currency.h. */
    int64_t most_current_ms; /* Of any table. */
    int64_t confirmed_ms;    /* The log's, at the last sounding. */

    const char *processing_log;
    bool logs_rows;
    bool has_log_outlet;
    struct outlet log_outlet;
    int64_t log_retry_ms;
};
