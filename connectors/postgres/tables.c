#include "postgres/tables.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/plugin_error.h"

enum {
    FIRST_RETRY_MS = 100,
    LONGEST_RETRY_MS = 10 * 1000,
    /* A load that failed for a lasting reason may have read much of the table first. */
    LASTING_FAILURE_FACTOR = 30,
    REMOVAL_RETRY_MS = 1000,
};

void pg_tables_init(struct pg_tables *tables, struct pg_context *context, struct pg_link *link)
{
    *tables = (struct pg_tables){.context = context, .link = link};
    pg_publisher_init(&tables->publisher, context);
}

static void cancel_load(struct pg_tables *tables, const struct pg_table *table)
{
    if (tables->loading == table) {
        pg_load_cancel(tables->load);
        tables->loading = NULL;
    }
}

static void free_table(struct pg_tables *tables, struct pg_table *table)
{
    cancel_load(tables, table);
    pg_shape_free(table->shape);
    arena_free(&table->arena);
    free(table);
}

void pg_tables_free(struct pg_tables *tables)
{
    struct pg_load_result ignored;

    for (size_t i = 0; i < tables->count; i++) {
        free_table(tables, tables->items[i]);
    }
    if (tables->load) {
        pg_load_collect(tables->load, &ignored);
    }
    pg_publisher_free(&tables->publisher);
    free(tables->items);
    buffer_free(&tables->survey.snapshot);
    buffer_free(&tables->checked_snapshot);
}

static void add_table(struct pg_tables *tables, const struct pg_table_request *request)
{
    struct pg_table *table = memory_alloc(1, sizeof *table);

    table->id = request->id;
    table->name.schema = arena_string(&table->arena, request->schema);
    table->name.name = arena_string(&table->arena, request->name);
    table->stored_state = arena_string(&table->arena, request->state);
    tables->items = memory_resize(tables->items, tables->count + 1, sizeof table);
    tables->items[tables->count++] = table;
    tables->checked_snapshot.length = 0;
}

static void remove_table(struct pg_tables *tables, uint32_t id)
{
    size_t kept = 0;

    for (size_t i = 0; i < tables->count; i++) {
        if (tables->items[i]->id == id) {
            free_table(tables, tables->items[i]);
        } else {
            tables->items[kept++] = tables->items[i];
        }
    }
    tables->count = kept;
}

void pg_tables_apply(struct pg_tables *tables, const struct pg_requests *requests)
{
    for (size_t i = 0; i < requests->table_count; i++) {
        if (requests->tables[i].name) {
            add_table(tables, &requests->tables[i]);
        } else {
            remove_table(tables, requests->tables[i].id);
        }
        tables->generation++;
    }
}

/* Phases */

static void begin_load(struct pg_tables *tables, struct pg_table *table)
{
    struct weir_host *host = tables->context->host;

    cancel_load(tables, table);
    host->load_begin(host, table->id, &table->shape->table, table->shape->facts->estimated_rows);
    table->phase = PG_WAITING;
    table->missed_order = 0;
}

static void reload(struct pg_tables *tables, struct pg_table *table, const char *reason)
{
    if (table->phase == PG_LIVE) {
        pg_context_log(tables->context, "reloading table \"%s.%s\": %s", table->name.schema,
                       table->name.name, reason);
    }
    begin_load(tables, table);
}

static void fail_table(struct pg_tables *tables, struct pg_table *table, const struct error *err)
{
    struct weir_host *host = tables->context->host;
    struct weir_error reason;

    cancel_load(tables, table);
    plugin_error_export(err, &reason);
    host->table_failed(host, table->id, &reason);
    table->phase = PG_FAILED;
}

static void delay_retry(struct pg_table *table, int64_t factor)
{
    int64_t delay_ms = (int64_t)FIRST_RETRY_MS << (table->failures < 10 ? table->failures : 10);

    delay_ms = delay_ms < LONGEST_RETRY_MS ? delay_ms : LONGEST_RETRY_MS;
    table->retry_at_ms = clock_steady_ms() + delay_ms * factor;
    table->failures++;
}

bool pg_table_takes_changes(const struct pg_table *table, uint64_t order)
{
    return table->phase == PG_COPYING ||
           ((table->phase == PG_COPIED || table->phase == PG_LIVE) && order >= table->load_order);
}

/* Until the copy ends its position is unknown, and with it whether the miss matters. */
void pg_tables_miss(struct pg_tables *tables, struct pg_table *table, uint64_t order)
{
    if (table->phase == PG_COPYING) {
        table->missed_order = order;
    } else if (pg_table_takes_changes(table, order)) {
        reload(tables, table, "the stream cannot describe what happened to it");
    }
}

void pg_tables_reload_all(struct pg_tables *tables)
{
    for (size_t i = 0; i < tables->count; i++) {
        if (pg_table_takes_changes(tables->items[i], UINT64_MAX)) {
            begin_load(tables, tables->items[i]);
        }
    }
}

uint64_t pg_tables_awaited(const struct pg_tables *tables)
{
    uint64_t least = UINT64_MAX;

    for (size_t i = 0; i < tables->count; i++) {
        const struct pg_table *table = tables->items[i];

        if (table->phase == PG_COPIED && table->load_order < least) {
            least = table->load_order;
        }
    }
    return least;
}

void pg_tables_end_loads(struct pg_tables *tables, uint64_t position)
{
    struct weir_host *host = tables->context->host;

    for (size_t i = 0; i < tables->count; i++) {
        struct pg_table *table = tables->items[i];

        if (table->phase == PG_COPIED && table->load_order <= position) {
            host->load_end(host, table->id, table->load_order, table->shape->fingerprint);
            table->phase = PG_LIVE;
            table->failures = 0;
        }
    }
}

/* Following the catalog */

static bool same_problem(const struct pg_shape *old, const struct pg_shape *new)
{
    return old && old->problem && strcmp(old->problem->cause, new->problem->cause) == 0;
}

static void take_shape(struct pg_tables *tables, struct pg_table *table, struct pg_shape *shape)
{
    struct pg_shape *old = table->shape;
    const char *known = old ? old->fingerprint : table->stored_state;
    bool is_same = known && strcmp(known, shape->fingerprint) == 0;

    table->shape = shape;
    tables->generation++;
    if (shape->problem) {
        if (!same_problem(old, shape)) {
            fail_table(tables, table, shape->problem);
        }
    } else if (!is_same || table->phase == PG_FAILED) {
        reload(tables, table, "its definition, or its place in the publication, changed");
        table->retry_at_ms = 0;
    } else if (table->phase == PG_NEW) {
        table->phase = PG_LIVE;
    }
    pg_shape_free(old);
}

static bool refresh_shapes(struct pg_tables *tables, struct arena *arena, struct error *err)
{
    struct weir_table_name *names = arena_alloc(arena, tables->count, sizeof *names);

    for (size_t i = 0; i < tables->count; i++) {
        names[i] = tables->items[i]->name;
    }
    const struct pg_facts *facts = pg_facts_read(tables->link, names, tables->count, arena, err);

    for (size_t i = 0; facts && i < tables->count; i++) {
        struct pg_table *table = tables->items[i];

        if (table->shape && table->shape->facts->stamp == facts[i].stamp) {
            continue;
        }
        struct pg_shape *shape = pg_shape_read(tables->link, &table->name, err);

        if (!shape) {
            return false;
        }
        take_shape(tables, table, shape);
    }
    return facts != NULL;
}

bool pg_tables_check(struct pg_tables *tables, struct error *err)
{
    if (!pg_survey_take(tables->link, &tables->survey, err)) {
        return false;
    }
    struct slice snapshot = buffer_slice(&tables->survey.snapshot);
    struct arena arena = {0};
    bool checked = slice_equal(snapshot, buffer_slice(&tables->checked_snapshot)) ||
                   !tables->count || refresh_shapes(tables, &arena, err);

    arena_free(&arena);
    if (checked) {
        buffer_set(&tables->checked_snapshot, snapshot);
    }
    return checked;
}

/* Jobs */

static bool is_capturable(const struct pg_table *table)
{
    return table->shape && !table->shape->problem;
}

static uint32_t oid_of(const struct pg_table *table)
{
    return table->shape->facts->members[0].oid;
}

static void judge_load(struct pg_tables *tables, struct pg_table *table,
                       const struct pg_load_result *result)
{
    bool may_pass = !result->succeeded && result->error.code == ERROR_UNAVAILABLE;

    pg_context_set_trouble(tables->context, PG_TROUBLE_LOADING,
                           may_pass && !result->yielded ? &result->error : NULL);
    if (result->succeeded && table->missed_order < result->order) {
        pg_context_log(tables->context, "read %" PRIu64 " rows of table \"%s.%s\"", result->rows,
                       table->name.schema, table->name.name);
        table->phase = PG_COPIED;
        table->load_order = result->order;
    } else if (result->succeeded || may_pass) {
        if (result->yielded) {
            pg_context_log(tables->context, "%s; the load yields, and will try again",
                           result->error.message);
        }
        begin_load(tables, table);
        delay_retry(table, 1);
    } else {
        fail_table(tables, table, &result->error);
        delay_retry(table, LASTING_FAILURE_FACTOR);
    }
}

/* If the table changed while it was copied, the check cancels the load, and its result is void. */
static bool collect_load(struct pg_tables *tables, struct error *err)
{
    struct pg_load_result result;

    if (!tables->load || !pg_load_done(tables->load)) {
        return true;
    }
    if (!pg_tables_check(tables, err)) {
        return false;
    }
    struct pg_table *table = tables->loading;

    pg_load_collect(tables->load, &result);
    tables->load = NULL;
    tables->loading = NULL;
    if (table) {
        judge_load(tables, table, &result);
    }
    return true;
}

static bool is_due(const struct pg_table *table, int64_t now_ms)
{
    return is_capturable(table) && now_ms >= table->retry_at_ms &&
           (table->phase == PG_WAITING || table->phase == PG_FAILED);
}

static void start_load(struct pg_tables *tables, const char *server, int64_t now_ms)
{
    const struct pg_publisher *publisher = &tables->publisher;
    bool any_waits = false;

    for (size_t i = 0; i < tables->count && !tables->load; i++) {
        struct pg_table *table = tables->items[i];

        any_waits |= table->phase == PG_WAITING;
        if (!is_due(table, now_ms) || !pg_facts_published(table->shape->facts) ||
            (publisher->busy && publisher->table == oid_of(table))) {
            continue;
        }
        if (table->phase == PG_FAILED) {
            begin_load(tables, table);
        }
        table->phase = PG_COPYING;
        tables->loading = table;
        tables->load = pg_load_start(tables->context, table->id, table->shape, server);
    }
    if (!tables->load && !any_waits) {
        pg_context_set_trouble(tables->context, PG_TROUBLE_LOADING, NULL);
    }
}

static struct pg_table *find_capturable(const struct pg_tables *tables, uint32_t oid)
{
    for (size_t i = 0; i < tables->count; i++) {
        if (is_capturable(tables->items[i]) && oid_of(tables->items[i]) == oid) {
            return tables->items[i];
        }
    }
    return NULL;
}

static bool collect_publishing(struct pg_tables *tables, struct error *err)
{
    struct pg_publisher *publisher = &tables->publisher;

    if (!pg_publisher_collect(publisher)) {
        return true;
    }
    bool succeeded = publisher->job.succeeded;
    struct pg_table *table = find_capturable(tables, publisher->table);

    pg_context_set_trouble(tables->context, PG_TROUBLE_PUBLISHING,
                           succeeded ? NULL : &publisher->job.error);
    if (publisher->adding && table) {
        delay_retry(table, 1); /* If it is published now, the check lifts the delay. */
    } else if (!publisher->adding && !succeeded) {
        tables->removal_retry_at_ms = clock_steady_ms() + REMOVAL_RETRY_MS;
        tables->next_removal++; /* So that one locked table does not keep the others in. */
    }
    return pg_tables_check(tables, err);
}

/* Removals go first: a table that has lost its replica identity refuses updates until then. */
static void start_publishing(struct pg_tables *tables, int64_t now_ms)
{
    struct pg_publisher *publisher = &tables->publisher;
    const struct pg_oid_list *added = &publisher->added;
    bool has_work = publisher->busy;

    for (size_t i = 0; i < added->count && !publisher->busy; i++) {
        uint32_t oid = added->items[(i + tables->next_removal) % added->count];

        if (!find_capturable(tables, oid)) {
            has_work = true;
            if (now_ms >= tables->removal_retry_at_ms) {
                pg_publisher_remove(publisher, oid);
            }
        }
    }
    for (size_t i = 0; i < tables->count && !publisher->busy; i++) {
        const struct pg_table *table = tables->items[i];

        if (is_capturable(table) && !pg_facts_published(table->shape->facts)) {
            has_work = true;
            if (is_due(table, now_ms)) {
                pg_publisher_add(publisher, oid_of(table), &table->name);
            }
        }
    }
    if (!has_work) {
        pg_context_set_trouble(tables->context, PG_TROUBLE_PUBLISHING, NULL);
    }
}

bool pg_tables_work(struct pg_tables *tables, const char *server, struct error *err)
{
    if (!collect_publishing(tables, err) || !collect_load(tables, err)) {
        return false;
    }
    if (tables->load) {
        pg_load_warn_if_stalled(tables->load);
    }
    start_publishing(tables, clock_steady_ms());
    start_load(tables, server, clock_steady_ms());
    return true;
}
