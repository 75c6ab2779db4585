#include "cache/stream/meter.h"

#include "base/clock.h"
#include "cache/stream/lane.h"

/* As in metrics.def. */
enum shown_state {
    SHOWN_RUNNING,
    SHOWN_PAUSED,
    SHOWN_STALLED
};

static void open_series(struct query_meter *meter, const char *name)
{
    static const enum metric_id counters[QUERY_COUNTER_COUNT] = {
        METRIC_QUERY_READ, METRIC_QUERY_WRITTEN, METRIC_QUERY_ERRORS, METRIC_QUERY_LATE};

    meter->state = series_open(METRIC_QUERY_STATE, LABELS(name));
    meter->lag = series_open(METRIC_QUERY_LAG, LABELS(name));
    for (size_t i = 0; i < QUERY_COUNTER_COUNT; i++) {
        meter->counters[i] = series_open(counters[i], LABELS(name));
    }
}

static bool has_all_input(const struct query *query)
{
    return query_can_run(query) && !query->has_backlog &&
           (query->lane ? follower_is_at_end(query->lane->follower) : !query->topic_count);
}

void query_meter_update(struct query *query)
{
    struct query_meter *meter = &query->meter;
    const struct stream_query_status *status = &query->status;
    uint64_t counts[QUERY_COUNTER_COUNT] = {status->records_read, status->records_written,
                                            status->records_skipped + status->rows_failed,
                                            status->records_late};

    if (!query->plan->target) {
        return;
    }
    if (!meter->state) {
        open_series(meter, query->name);
    }
    for (size_t i = 0; i < QUERY_COUNTER_COUNT; i++) {
        series_add(meter->counters[i], (int64_t)(counts[i] - meter->counted[i]));
        meter->counted[i] = counts[i];
    }
    if (has_all_input(query)) {
        meter->behind_since_ms = 0;
    } else if (!meter->behind_since_ms) {
        meter->behind_since_ms = clock_wall_ms();
    }
    series_set(meter->lag, meter->behind_since_ms);
    series_set(meter->state, query->is_paused     ? SHOWN_PAUSED
                             : status->is_stalled ? SHOWN_STALLED
                                                  : SHOWN_RUNNING);
}

void query_meter_close(struct query_meter *meter)
{
    series_close(meter->state);
    series_close(meter->lag);
    for (size_t i = 0; i < QUERY_COUNTER_COUNT; i++) {
        series_close(meter->counters[i]);
    }
}
