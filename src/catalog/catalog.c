#include "catalog/catalog.h"

#include "base/clock.h"
#include "cache/view_watch.h"
#include "catalog/connectors.h"
#include "catalog/feeder.h"
#include "catalog/functions.h"
#include "catalog/ksql/state.h"
#include "catalog/own/tables.h"
#include "catalog/retirement.h"
#include "catalog/semantic/semantics.h"
#include "catalog/tables.h"
#include "catalog/views.h"

enum {
    STARTING_MS = 500 /* For tasks, so that the first statuses are seldom UNASSIGNED. */
};

struct catalog *catalog_open(struct worker *worker, struct engine *engine, struct streams *streams,
                             const struct ksql_settings *settings, struct error *err)
{
    struct catalog *catalog = memory_alloc(1, sizeof *catalog);

    catalog->store = worker_store(worker);
    catalog->log = worker_log(worker);
    catalog->engine = engine;
    catalog->board = engine_board(engine);
    catalog->worker = worker;
    catalog->ksql = ksql_state_create(settings, streams);
    catalog->batch = store_batch_create(catalog->store);
    catalog->semantics = semantics_create(catalog);
    worker_set_views(worker, view_watch_source(engine_board(engine)));
    pthread_mutex_init(&catalog->statement_lock, NULL);
    pthread_mutex_init(&catalog->commit_lock, NULL);
    pthread_mutex_init(&catalog->list_lock, NULL);
    if (!entries_load(catalog, err) || !engine_recover(engine, err) ||
        !ksql_state_resume(catalog, err)) {
        catalog_close(catalog, false);
        return NULL;
    }
    return catalog;
}

void catalog_start_connectors(struct catalog *catalog)
{
    int64_t deadline_ms = clock_steady_ms() + STARTING_MS;

    catalog->connectors_run = true;
    for (struct table_entry *table = catalog->tables; table; table = table->next) {
        if (table->feeder) {
            feeder_start(table->feeder);
        }
    }
    semantics_run(catalog->semantics);
    catalog->retirement = retirement_start(catalog);
    for (struct connector_entry *entry = catalog->connectors; entry; entry = entry->next) {
        connector_start(entry->connector);
    }
    for (struct connector_entry *entry = catalog->connectors; entry; entry = entry->next) {
        connector_settle_until(entry->connector, deadline_ms);
    }
}

void catalog_interrupt(struct catalog *catalog)
{
    pthread_mutex_lock(&catalog->list_lock);
    catalog->is_interrupted = true;
    for (struct connector_entry *entry = catalog->connectors; entry; entry = entry->next) {
        if (entry->connector) {
            connector_interrupt(entry->connector);
        }
    }
    pthread_mutex_unlock(&catalog->list_lock);
}

void catalog_stop(struct catalog *catalog)
{
    semantics_stop(catalog->semantics);
    if (catalog->retirement) {
        retirement_stop(catalog->retirement);
    }
    for (struct table_entry *table = catalog->tables; table; table = table->next) {
        if (table->feeder) {
            feeder_stop(table->feeder);
        }
    }
}

void catalog_close(struct catalog *catalog, bool is_final)
{
    while (catalog->views) {
        struct view_entry *view = catalog->views;

        catalog->views = view->next;
        view_entry_destroy(view);
    }
    while (catalog->tables) {
        struct table_entry *table = catalog->tables;

        catalog->tables = table->next;
        table_entry_destroy(table);
    }
    own_tables_close(catalog->own_tables);
    while (catalog->connectors) {
        struct connector_entry *entry = catalog->connectors;

        catalog->connectors = entry->next;
        if (is_final) {
            connectors_discard(catalog, entry);
        } else {
            connector_stop(entry->connector);
        }
        connector_entry_release(entry);
    }
    functions_close(catalog);
    semantics_destroy(catalog->semantics);
    ksql_state_destroy(catalog->ksql);
    store_batch_destroy(catalog->batch);
    free(catalog);
}
