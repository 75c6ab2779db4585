#include "catalog/catalog.h"

#include "catalog/connectors.h"
#include "catalog/describe.h"
#include "catalog/views.h"

struct catalog *catalog_open(struct worker *worker, struct engine *engine, struct error *err)
{
    struct catalog *catalog = memory_alloc(1, sizeof *catalog);

    catalog->store = worker_store(worker);
    catalog->log = worker_log(worker);
    catalog->engine = engine;
    catalog->worker = worker;
    catalog->batch = store_batch_create(catalog->store);
    pthread_mutex_init(&catalog->statement_lock, NULL);
    pthread_mutex_init(&catalog->connectors_lock, NULL);
    if (!entries_load(catalog, err) || !engine_recover(engine, err)) {
        catalog_close(catalog, false);
        return NULL;
    }
    return catalog;
}

void catalog_start_connectors(struct catalog *catalog)
{
    pthread_mutex_lock(&catalog->statement_lock);
    catalog->connectors_run = true;
    for (struct connector_entry *entry = catalog->connectors; entry; entry = entry->next) {
        connector_start(entry->connector);
    }
    pthread_mutex_unlock(&catalog->statement_lock);
}

void catalog_interrupt(struct catalog *catalog)
{
    pthread_mutex_lock(&catalog->connectors_lock);
    catalog->is_interrupted = true;
    for (struct connector_entry *entry = catalog->connectors; entry; entry = entry->next) {
        connector_interrupt(entry->connector);
    }
    if (catalog->creating) {
        connector_interrupt(catalog->creating);
    }
    pthread_mutex_unlock(&catalog->connectors_lock);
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
    while (catalog->connectors) {
        struct connector_entry *entry = catalog->connectors;

        catalog->connectors = entry->next;
        if (is_final) {
            connectors_discard(catalog, entry);
        } else {
            connector_entry_destroy(entry);
        }
    }
    store_batch_destroy(catalog->batch);
    free(catalog);
}

bool catalog_create_connector(struct catalog *catalog, const char *name, json_t *config,
                              json_t *warnings, struct error *err)
{
    pthread_mutex_lock(&catalog->statement_lock);
    bool created = connectors_create(catalog, name, config, warnings, err);

    pthread_mutex_unlock(&catalog->statement_lock);
    return created;
}

bool catalog_drop_connector(struct catalog *catalog, const char *name, json_t *warnings,
                            struct error *err)
{
    pthread_mutex_lock(&catalog->statement_lock);
    struct connector_entry *entry = connectors_find(catalog, name, err);
    bool dropped = entry && connectors_drop(catalog, entry, warnings, err);

    pthread_mutex_unlock(&catalog->statement_lock);
    return dropped;
}

json_t *catalog_connector_names(struct catalog *catalog)
{
    json_t *names = json_array();

    pthread_mutex_lock(&catalog->connectors_lock);
    for (struct connector_entry *entry = catalog->connectors; entry; entry = entry->next) {
        json_array_append_new(names, json_string(entry->spec.name));
    }
    pthread_mutex_unlock(&catalog->connectors_lock);
    return names;
}

json_t *catalog_connector_info(struct catalog *catalog, const char *name, struct error *err)
{
    pthread_mutex_lock(&catalog->connectors_lock);
    const struct connector_entry *entry = connectors_find(catalog, name, err);
    json_t *info = entry ? describe_connector_info(catalog, entry) : NULL;

    pthread_mutex_unlock(&catalog->connectors_lock);
    return info;
}

json_t *catalog_connector_status(struct catalog *catalog, const char *name, struct error *err)
{
    pthread_mutex_lock(&catalog->connectors_lock);
    const struct connector_entry *entry = connectors_find(catalog, name, err);
    json_t *status = entry ? connector_status(entry->connector) : NULL;

    pthread_mutex_unlock(&catalog->connectors_lock);
    return status;
}
