#include "mysql/views/tables.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/plugin_error.h"

enum {
    FIRST_RETRY_MS = 100,
    MOST_DOUBLINGS = 7,
    /* A load that failed for a lasting reason may have read much of the table first. */
    LASTING_FAILURE_FACTOR = 10,
    /* The log has no trace of DDL that ran with sql_log_bin off, or of a new privilege. */
    CHECK_INTERVAL_MS = 30 * 1000,
    FAILED_CHECK_INTERVAL_MS = 2000,
    CONTEST_MS = 60 * 1000,
};

static void cancel_load(struct my_tables *tables, const struct my_table *table)
{
    if (tables->loading == table) {
        my_load_cancel(tables->load);
        tables->loading = NULL;
    }
}

static void free_table(struct my_tables *tables, struct my_table *table)
{
    cancel_load(tables, table);
    my_shape_free(table->shape);
    arena_free(&table->arena);
    free(table);
}

static void apply(struct my_tables *tables, const struct my_table_request *request)
{
    size_t kept = 0;

    for (size_t i = 0; i < tables->count; i++) {
        if (tables->items[i]->id == request->id) {
            free_table(tables, tables->items[i]);
        } else {
            tables->items[kept++] = tables->items[i];
        }
    }
    tables->count = kept;
    if (request->name.table) {
        struct my_table *table = memory_alloc(1, sizeof *table);

        table->id = request->id;
        table->name = my_name_copy(request->name, &table->arena);
        table->stored_state = arena_string(&table->arena, request->state);
        tables->items = memory_resize(tables->items, tables->count + 1, sizeof table);
        tables->items[tables->count++] = table;
    }
}

void my_tables_apply(struct my_tables *tables, const struct my_requests *requests)
{
    for (size_t i = 0; i < requests->table_count; i++) {
        apply(tables, &requests->tables[i]);
        tables->generation++;
    }
}

/* Phases */

static void begin_load(struct my_tables *tables, struct my_table *table)
{
    struct weir_host *host = tables->context->host;

    cancel_load(tables, table);
    host->load_begin(host, table->id, &table->shape->table, table->estimated_rows);
    table->phase = MY_WAITING;
    table->missed_order = 0;
    tables->has_news = true;
}

static void reload(struct my_tables *tables, struct my_table *table, const char *reason)
{
    if (table->phase == MY_LIVE) {
        my_context_log(tables->context, WEIR_LOG_INFO, "reloading table \"%s.%s\": %s",
                       table->name.database, table->name.table, reason);
    }
    begin_load(tables, table);
}

static void fail_table(struct my_tables *tables, struct my_table *table, const struct error *err)
{
    struct weir_error reason;

    cancel_load(tables, table);
    plugin_error_export(err, &reason);
    tables->context->host->table_failed(tables->context->host, table->id, &reason);
    table->phase = MY_FAILED;
}

bool my_table_takes_changes(const struct my_table *table, uint64_t order)
{
    return table->phase == MY_COPYING ||
           ((table->phase == MY_COPIED || table->phase == MY_LIVE) && order >= table->load_order);
}

/* Until the copy ends its position is unknown, and with it whether the miss matters. */
void my_tables_miss(struct my_tables *tables, struct my_table *table, uint64_t order,
                    const char *reason)
{
    if (table->phase == MY_COPYING) {
        table->missed_order = order;
    } else if (my_table_takes_changes(table, order)) {
        reload(tables, table, reason);
    }
}

void my_tables_doubt(struct my_tables *tables, struct my_table *table)
{
    table->check_at_ms = 0;
    tables->has_news = true;
}

void my_tables_stop_load(struct my_tables *tables)
{
    struct my_load_result ignored;

    if (tables->loading) {
        begin_load(tables, tables->loading);
    }
    if (tables->load) {
        my_load_collect(tables->load, &ignored);
        tables->load = NULL;
    }
}

void my_tables_reload_all(struct my_tables *tables)
{
    for (size_t i = 0; i < tables->count; i++) {
        tables->items[i]->stored_state = NULL;
        if (my_table_takes_changes(tables->items[i], UINT64_MAX)) {
            begin_load(tables, tables->items[i]);
        }
    }
}

void my_tables_free(struct my_tables *tables)
{
    for (size_t i = 0; i < tables->count; i++) {
        free_table(tables, tables->items[i]);
    }
    my_tables_stop_load(tables);
    free(tables->items);
}

void my_tables_end_loads(struct my_tables *tables, uint64_t rank)
{
    struct weir_host *host = tables->context->host;

    tables->awaited = UINT64_MAX;
    for (size_t i = 0; i < tables->count; i++) {
        struct my_table *table = tables->items[i];

        if (table->phase == MY_COPIED && table->load_order <= rank) {
            host->load_end(host, table->id, table->load_order, table->shape->fingerprint);
            table->phase = MY_LIVE;
            table->failures = 0;
        } else if (table->phase == MY_COPIED && table->load_order < tables->awaited) {
            tables->awaited = table->load_order;
        }
    }
}

/* Following the catalog */

static void take_shape(struct my_tables *tables, struct my_table *table, struct my_shape *shape)
{
    struct my_shape *old = table->shape;
    const char *known = !old ? table->stored_state : old->problem ? NULL : old->fingerprint;

    table->shape = shape;
    tables->generation++;
    if (shape->problem) {
        if (!old || !old->problem || strcmp(old->problem->cause, shape->problem->cause) != 0) {
            fail_table(tables, table, shape->problem);
        }
    } else if (!known || strcmp(known, shape->fingerprint) != 0) {
        reload(tables, table, "its definition changed");
        table->retry_at_ms = 0;
    } else if (table->phase == MY_NEW) {
        table->phase = MY_LIVE;
    }
    my_shape_free(old);
}

static bool check(struct my_tables *tables, struct my_table *table, struct error *err)
{
    struct my_shape *shape = my_shape_read(tables->link, tables->server, table->name, err);
    bool is_new = shape && !shape->problem &&
                  (!table->shape || table->shape->problem || table->phase != MY_LIVE ||
                   strcmp(table->shape->fingerprint, shape->fingerprint) != 0);

    table->check_at_ms = clock_steady_ms() + FAILED_CHECK_INTERVAL_MS;
    if (!shape ||
        (is_new && !my_catalog_rows(tables->link, table->name, &table->estimated_rows, err))) {
        my_shape_free(shape);
        /* The stream cannot pass over a table that the last run left current. */
        return my_link_was_blocked(tables->link) && (table->shape || !table->stored_state);
    }
    if (!shape->problem) {
        table->check_at_ms = clock_steady_ms() + CHECK_INTERVAL_MS;
    }
    take_shape(tables, table, shape);
    return true;
}

bool my_tables_check(struct my_tables *tables, bool all, struct error *err)
{
    int64_t now_ms = clock_steady_ms();

    for (size_t i = 0; i < tables->count; i++) {
        if ((all || now_ms >= tables->items[i]->check_at_ms) &&
            !check(tables, tables->items[i], err)) {
            return false;
        }
    }
    return true;
}

/* Loads */

static void delay_retry(struct my_table *table, int64_t factor)
{
    unsigned doublings = table->failures < MOST_DOUBLINGS ? table->failures : MOST_DOUBLINGS;

    table->retry_at_ms = clock_steady_ms() + factor * (FIRST_RETRY_MS << doublings);
    table->failures++;
}

/* A table that must be read again and again rests for as long as each load took. */
static void judge_copy(struct my_tables *tables, struct my_table *table,
                       const struct my_load_result *result)
{
    int64_t now_ms = clock_steady_ms();

    table->retry_at_ms = now_ms + (now_ms - tables->load_started_ms);
    table->estimated_rows = result->rows;
    if (table->missed_order >= result->order) {
        table->contested_until_ms = table->retry_at_ms + CONTEST_MS;
    }
    if (table->missed_order >= result->order || result->order < tables->load_floor) {
        begin_load(tables, table);
        return;
    }
    my_context_log(tables->context, WEIR_LOG_INFO, "read %" PRIu64 " rows of table \"%s.%s\"",
                   result->rows, table->name.database, table->name.table);
    table->phase = MY_COPIED;
    table->load_order = result->order;
    tables->awaited = result->order < tables->awaited ? result->order : tables->awaited;
}

static void collect_load(struct my_tables *tables)
{
    struct my_table *table = tables->loading;
    struct my_load_result result;

    my_load_collect(tables->load, &result);
    tables->load = NULL;
    tables->loading = NULL;
    tables->is_troubled = false;
    if (!table) {
        return;
    }
    if (result.succeeded) {
        judge_copy(tables, table, &result);
        return;
    }
    my_tables_doubt(tables, table);
    if (result.error.code != ERROR_UNAVAILABLE) {
        fail_table(tables, table, &result.error);
        delay_retry(table, LASTING_FAILURE_FACTOR);
        return;
    }
    if (result.yielded) {
        my_context_log(tables->context, WEIR_LOG_INFO, "%s; the load yields, and will try again",
                       result.error.message);
    }
    tables->is_troubled = !result.yielded;
    tables->trouble = result.error;
    begin_load(tables, table);
    delay_retry(table, 1);
}

void my_tables_work(struct my_tables *tables, uint64_t floor)
{
    tables->has_news = false;
    if (tables->load && my_load_done(tables->load)) {
        collect_load(tables);
    }
    int64_t now_ms = clock_steady_ms();

    for (size_t i = 0; i < tables->count && !tables->load; i++) {
        struct my_table *table = tables->items[i];

        if ((table->phase != MY_WAITING && table->phase != MY_FAILED) || table->shape->problem ||
            now_ms < table->retry_at_ms) {
            continue;
        }
        struct my_load_request request = {table->id, table->name, table->shape->fingerprint,
                                          tables->server, table->failures};

        if (table->phase == MY_FAILED) {
            begin_load(tables, table);
        }
        table->phase = MY_COPYING;
        tables->loading = table;
        tables->load_floor = floor;
        tables->load_started_ms = now_ms;
        tables->load = my_load_start(tables->context, &request);
    }
}

bool my_tables_hold_stream(const struct my_tables *tables)
{
    return tables->loading && tables->load_started_ms < tables->loading->contested_until_ms;
}
