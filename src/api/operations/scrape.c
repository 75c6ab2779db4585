/* GET /metrics: the open series, and what the board, the connectors and the kernel say now. */
#include <dirent.h>
#include <microhttpd.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "api/cluster/shards.h"
#include "api/operations/operations.h"
#include "api/operations/readiness.h"
#include "base/metrics.h"
#include "base/version.h"
#include "catalog/roster.h"
#include "store/health.h"

enum {
    SHOWN_ASLEEP = VIEW_FAILED + 1 /* As in metrics.def. */
};

static void add_view(struct metrics_page *page, const char *name, const struct reading *reading)
{
    const char *const *labels = LABELS(name);
    const struct view_progress *progress = &reading->progress;
    bool is_live = reading->state == VIEW_LIVE;
    bool is_filling = reading->state == VIEW_BACKFILLING || progress->work;

    metrics_page_add(page, METRIC_VIEW_STATE, labels,
                     is_live && reading->is_asleep ? SHOWN_ASLEEP : (int64_t)reading->state);
    metrics_page_add(page, METRIC_VIEW_CHANGES, labels, reading->change_count);
    metrics_page_add(page, METRIC_VIEW_READS, labels,
                     reading->shape ? reading->shape->read_count : 0);
    if (is_live) {
        metrics_page_add(page, METRIC_VIEW_ROWS, labels, reading->row_count);
    }
    if (is_live && !reading->is_asleep) {
        metrics_page_add(page, METRIC_VIEW_LAG, labels, reading_lag_ms(reading));
    }
    if (is_filling) {
        metrics_page_add(page, METRIC_VIEW_BACKFILLED, labels, (int64_t)progress->rows_done);
        metrics_page_add(page, METRIC_VIEW_TO_BACKFILL, labels, (int64_t)progress->rows_expected);
    }
}

static void add_views(struct metrics_page *page, const struct api *api, struct arena *arena)
{
    size_t count;
    const char **names = shards_names(api, arena, &count);

    for (size_t i = 0; i < count; i++) {
        struct reading reading;
        struct error unused;

        if (!catalog_hides_view(names[i]) && shards_describe(api, names[i], &reading, &unused)) {
            add_view(page, names[i], &reading);
            reading_release(&reading);
        }
    }
}

static void add_connectors(struct metrics_page *page, struct catalog *catalog, struct arena *arena)
{
    size_t count;
    struct roster_item *all = roster_list(catalog, arena, &count);

    for (size_t i = 0; i < count; i++) {
        metrics_page_add(page, METRIC_CONNECTOR_STATE,
                         LABELS(all[i].name, connector_type(all[i].connector)),
                         connector_condition(all[i].connector));
        roster_item_release(&all[i]);
    }
}

static void add_store(struct metrics_page *page)
{
    struct store_survey survey = health_survey();

    metrics_page_add(page, METRIC_STORE_STATE, NULL, survey.state);
    metrics_page_add(page, METRIC_STORE_BYTES, NULL, survey.stored_bytes);
    if (survey.is_on_disk) {
        metrics_page_add(page, METRIC_DISK_FREE, NULL, survey.free_bytes);
        metrics_page_add(page, METRIC_DISK_RESERVE, NULL, survey.reserve_bytes);
    }
}

static void add_memory(struct metrics_page *page)
{
    FILE *file = fopen("/proc/self/statm", "re");
    char line[256];

    if (!file) {
        return;
    }
    const char *resident_pages = fgets(line, sizeof line, file) ? strchr(line, ' ') : NULL;

    if (resident_pages) {
        metrics_page_add(page, METRIC_RESIDENT, NULL,
                         strtoll(resident_pages, NULL, 10) * getpagesize());
    }
    fclose(file);
}

static void add_descriptors(struct metrics_page *page)
{
    DIR *listing = opendir("/proc/self/fd");
    int64_t count = -3; /* The listing's own, "." and "..". */
    struct rlimit limit;

    if (!listing) {
        return;
    }
    while (readdir(listing)) {
        count++;
    }
    closedir(listing);
    metrics_page_add(page, METRIC_OPEN_FILES, NULL, count);
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        metrics_page_add(page, METRIC_MOST_FILES, NULL, (int64_t)limit.rlim_cur);
    }
}

static void add_process(struct metrics_page *page)
{
    metrics_page_add(page, METRIC_BUILD, LABELS(VERSION_TEXT), 1);
    metrics_page_add(page, METRIC_CPU, NULL, clock() / (CLOCKS_PER_SEC / 1000));
    add_memory(page);
    add_descriptors(page);
}

static void answer_scrape(struct http_request *request)
{
    const struct api *api = request->context;
    struct metrics_page page = {0};
    json_t *problems = readiness_problems(api, READINESS_NO_BOUND, &request->arena);

    metrics_page_add(&page, METRIC_READY, NULL, json_array_size(problems) == 0);
    json_decref(problems);
    if (log_outlives_store(api->log)) {
        metrics_page_add(&page, METRIC_BROKER_UP, NULL, readiness_has_broker(api->log));
    }
    if (api->engine) {
        add_connectors(&page, api->catalog, &request->arena);
    }
    add_views(&page, api, &request->arena);
    add_store(&page);
    add_process(&page);
    metrics_page_finish(&page, &request->answer);
    request->content_type = "text/plain; version=0.0.4; charset=utf-8";
    request->status = MHD_HTTP_OK;
}

void operations_scrape(struct http_request *request)
{
    http_offload(request, HTTP_READ_POOL, answer_scrape);
}
