/*
 * metrics.h - numbers for the operator, and their text in Prometheus's format.
 *
 * What counts or measures opens a *series* and keeps it up to date, so a scrape waits for nobody.
 * What can be asked at any time is added to the page during the scrape instead.
 *
 * Ownership: those who open a series with the same labels share it, until the last closes it.
 * Threads: any. A page belongs to one.
 */
#pragma once

#include <stdatomic.h>

#include "base/buffer.h"

enum metric_id {
#define METRIC(id, ...) METRIC_##id,
#include "base/metrics.def"
#undef METRIC
    METRIC_COUNT
};

/* The values of a metric's labels, in the order of metrics.def. */
#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

struct series {
    _Atomic int64_t value;
};

struct series *series_open(enum metric_id metric, const char *const *labels);
/* This and the next two accept NULL. */
void series_close(struct series *series);

static inline void series_add(struct series *series, int64_t amount)
{
    if (series) {
        atomic_fetch_add_explicit(&series->value, amount, memory_order_relaxed);
    }
}

static inline void series_set(struct series *series, int64_t value)
{
    if (series) {
        atomic_store_explicit(&series->value, value, memory_order_relaxed);
    }
}

/* What a page would show of a series, with times in milliseconds. 0 if there is none. */
int64_t series_read(enum metric_id metric, const char *const *labels);

/* The name that a value of a metric of states stands for. */
const char *metrics_state_name(enum metric_id metric, int64_t state);

/* Counts an answer of either listener. */
void metrics_count_answer(unsigned status);

/* A zeroed one is empty and ready. */
struct metrics_page {
    struct buffer samples[METRIC_COUNT];
};

void metrics_page_add(struct metrics_page *page, enum metric_id metric, const char *const *labels,
                      int64_t value);
/* Adds every open series, appends the text to `out`, and frees the page. */
void metrics_page_finish(struct metrics_page *page, struct buffer *out);
