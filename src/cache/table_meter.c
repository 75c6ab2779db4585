#include "cache/table_meter.h"

#include "cache/feed.h"
#include "cache/table.h"

/* As in metrics.def. */
enum shown_state {
    SHOWN_LIVE,
    SHOWN_WAITING,
    SHOWN_LOADING,
    SHOWN_FAILED
};

static const enum shown_state shown_states[] = {
    [TABLE_UNLOADED] = SHOWN_WAITING,  [TABLE_LOADING] = SHOWN_LOADING,
    [TABLE_COMPARING] = SHOWN_LOADING, [TABLE_REPLAYING] = SHOWN_LOADING,
    [TABLE_READY] = SHOWN_LIVE,        [TABLE_FAILED] = SHOWN_FAILED,
};

void table_meter_open(struct table *table, const char *connector, const char *name)
{
    const char *const *labels = LABELS(connector, name);

    table->meter = (struct table_meter){
        .state = series_open(METRIC_TABLE_STATE, labels),
        .rows = series_open(METRIC_TABLE_ROWS, labels),
        .changes = series_open(METRIC_TABLE_CHANGES, labels),
        .rows_loaded = series_open(METRIC_TABLE_LOADED, labels),
        .rows_to_load = series_open(METRIC_TABLE_TO_LOAD, labels),
        .connector_changes = *connector ? series_open(METRIC_CONNECTOR_CHANGES, labels) : NULL,
        .connector_lag = *connector ? series_open(METRIC_CONNECTOR_LAG, labels) : NULL};
    table_meter_update(table);
}

void table_meter_update(struct table *table)
{
    struct table_meter *meter = &table->meter;
    bool is_loading = table->phase == TABLE_LOADING;
    uint64_t loaded = is_loading ? table->incoming->row_count : 0;
    uint64_t expected =
        is_loading && table->estimated_rows > loaded ? table->estimated_rows : loaded;

    series_set(meter->state, shown_states[table->phase]);
    series_set(meter->rows, table->mirror ? (int64_t)table->mirror->row_count : 0);
    series_set(meter->rows_loaded, (int64_t)loaded);
    series_set(meter->rows_to_load, (int64_t)expected);
    series_set(meter->connector_lag, table->feed ? table->feed->mark.as_of_ms : 0);
    if (meter->new_changes) {
        series_add(meter->changes, meter->new_changes);
        series_add(meter->connector_changes, meter->new_changes);
        meter->new_changes = 0;
    }
}

void table_meter_close(struct table *table)
{
    const struct table_meter *meter = &table->meter;

    series_close(meter->state);
    series_close(meter->rows);
    series_close(meter->changes);
    series_close(meter->rows_loaded);
    series_close(meter->rows_to_load);
    series_close(meter->connector_changes);
    series_close(meter->connector_lag);
}
