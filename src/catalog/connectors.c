#include "catalog/connectors.h"

#include <strings.h>

#include "base/logger.h"
#include "connect/ingest/ingest.h"

/* Each of them takes a thread from requests about other connectors. */
enum {
    MOST_WAITERS = 16
};

struct connector_entry *connectors_find(const struct catalog *catalog, const char *name,
                                        enum name_rule rule)
{
    struct connector_entry *similar = NULL;
    size_t similar_count = 0;

    for (struct connector_entry *entry = catalog->connectors; entry; entry = entry->next) {
        if (strcmp(entry->spec.name, name) == 0) {
            return entry;
        }
        if ((entry->is_folded || rule != NAME_AS_IN_ROUTES) &&
            strcasecmp(entry->spec.name, name) == 0) {
            similar = entry;
            similar_count++;
        }
    }
    return similar_count == 1 || rule == NAME_AS_IN_CREATE ? similar : NULL;
}

void connector_entry_release(struct connector_entry *entry)
{
    if (--entry->holder_count > 0) {
        return;
    }
    if (entry->connector) {
        connector_release(entry->connector);
    }
    json_decref(entry->spec.config);
    arena_free(&entry->arena);
    free(entry);
}

/* The caller holds the list lock. */
static struct connector_entry *reserve(struct catalog *catalog, const char *name)
{
    struct connector_entry *entry = memory_alloc(1, sizeof *entry);
    struct connector_entry **link = &catalog->connectors;

    entry->spec.name = arena_string(&entry->arena, name);
    entry->holder_count = 2; /* The list, and the caller. */
    pthread_mutex_init(&entry->turn, NULL);
    pthread_mutex_init(&entry->capture_lock, NULL);

    /* A turn comes before the list lock, so it is not waited for here. Nobody else has it yet. */
    if (pthread_mutex_trylock(&entry->turn) != 0) {
        abort();
    }
    while (*link) {
        link = &(*link)->next;
    }
    *link = entry;
    return entry;
}

static bool await_turn(struct connector_entry *entry, struct error *err)
{
    bool has_room = ++entry->waiter_count <= MOST_WAITERS;

    if (has_room) {
        pthread_mutex_lock(&entry->turn);
    } else {
        error_set(err, ERROR_CONFLICT,
                  "Cannot complete request momentarily because %d earlier changes to connector %s "
                  "are waiting",
                  MOST_WAITERS, entry->spec.name);
    }
    entry->waiter_count--;
    return has_room;
}

struct connector_entry *connectors_claim(struct catalog *catalog, const char *name,
                                         enum name_rule rule, bool reserves, struct error *err)
{
    while (entries_check_log(catalog, err)) {
        pthread_mutex_lock(&catalog->list_lock);

        struct connector_entry *entry = connectors_find(catalog, name, rule);

        if (!entry) {
            entry = reserves ? reserve(catalog, name) : NULL;
            pthread_mutex_unlock(&catalog->list_lock);
            error_set(err, ERROR_NOT_FOUND, "Connector %s not found", name);
            return entry;
        }
        entry->holder_count++;
        pthread_mutex_unlock(&catalog->list_lock);

        bool has_turn = await_turn(entry, err);

        if (has_turn && entry->is_listed) {
            return entry;
        }
        /* It was dropped meanwhile, or could not be made. */
        if (has_turn) {
            pthread_mutex_unlock(&entry->turn);
        }
        connector_entry_release(entry);
        if (!has_turn) {
            return NULL;
        }
    }
    return NULL;
}

static void unlink_entry(struct catalog *catalog, struct connector_entry *entry)
{
    struct connector_entry **link = &catalog->connectors;

    pthread_mutex_lock(&catalog->list_lock);
    while (*link != entry) {
        link = &(*link)->next;
    }
    *link = entry->next;
    entry->holder_count--;
    pthread_mutex_unlock(&catalog->list_lock);
}

void connectors_yield(struct catalog *catalog, struct connector_entry *entry)
{
    bool is_listed = entry->is_listed;

    if (!is_listed) {
        unlink_entry(catalog, entry);
    }
    pthread_mutex_unlock(&entry->turn);
    if (is_listed && catalog->connectors_run) {
        connector_settle(entry->connector);
    }
    connector_entry_release(entry);
}

bool connectors_open(struct catalog *catalog, struct connector_entry *entry,
                     const struct connector_spec *spec, struct error *err)
{
    struct connector *connector = connector_open(catalog->worker, spec, err);

    if (!connector) {
        return false;
    }
    pthread_mutex_lock(&catalog->list_lock);
    entry->spec.id = spec->id;
    entry->spec.instance = arena_string(&entry->arena, spec->instance);
    entry->spec.config = json_incref(spec->config);
    entry->spec.target = spec->target;
    entry->spec.has_feed = spec->has_feed;
    entry->is_table = json_object_get(spec->config, INGEST_STATEMENT_KEY) != NULL;
    entry->connector = connector;
    entry->capture = connector_capture(connector);
    if (catalog->is_interrupted) {
        connector_interrupt(connector);
    }
    pthread_mutex_unlock(&catalog->list_lock);
    return true;
}

static void request_barrier(void *capture, uint64_t ticket)
{
    capture_barrier(capture, ticket);
}

void connectors_install(struct catalog *catalog, struct connector_entry *entry)
{
    if (entry->capture) {
        engine_add_feed(
            catalog->engine, entry->spec.id, capture_feed(entry->capture),
            (struct barrier_source){.request = request_barrier, .context = entry->capture});
    }
    if (catalog->connectors_run) {
        connector_start(entry->connector);
    }
    pthread_mutex_lock(&catalog->list_lock);
    entry->is_listed = true;
    pthread_mutex_unlock(&catalog->list_lock);
}

bool connectors_store(struct catalog *catalog, struct connector_entry *entry, json_t *config,
                      enum connector_target target, bool is_whole, struct error *err)
{
    struct store_batch *batch = store_batch_create(catalog->store);
    struct connector_spec spec = entry->spec;

    spec.config = config;
    spec.target = target;
    entries_put_connector(batch, &spec, entry->is_folded, is_whole);

    bool stored = entries_commit(catalog, batch, err);

    store_batch_destroy(batch);
    if (stored) {
        json_t *old_config = entry->spec.config;

        pthread_mutex_lock(&catalog->list_lock);
        entry->spec.config = json_incref(config);
        entry->spec.target = target;
        pthread_mutex_unlock(&catalog->list_lock);
        json_decref(old_config);
    }
    return stored;
}

bool connectors_erase(struct catalog *catalog, struct connector_entry *entry, json_t *warnings,
                      struct error *err)
{
    struct store_batch *batch = store_batch_create(catalog->store);

    connector_stop(entry->connector);
    pthread_mutex_lock(&entry->capture_lock);
    connector_drop(entry->connector, warnings);
    pthread_mutex_unlock(&entry->capture_lock);
    entries_delete(batch, entry->spec.id);

    bool erased = entries_commit(catalog, batch, err);

    store_batch_destroy(batch);
    return erased;
}

void connectors_discard(struct catalog *catalog, struct connector_entry *entry)
{
    json_t *warnings = json_array();
    struct error err;

    if (!connectors_erase(catalog, entry, warnings, &err)) {
        logger_report(LOGGER_ERROR, &err);
    }
    json_decref(warnings);
}

bool connectors_restore(struct catalog *catalog, const struct connector_spec *spec, bool is_folded,
                        bool is_whole, struct error *err)
{
    pthread_mutex_lock(&catalog->list_lock);

    struct connector_entry *entry = reserve(catalog, spec->name);

    entry->is_folded = is_folded;
    pthread_mutex_unlock(&catalog->list_lock);

    bool opened = connectors_open(catalog, entry, spec, err);

    if (!opened) {
        error_context(err, "restoring connector \"%s\"", spec->name);
    } else if (is_whole) {
        connectors_install(catalog, entry);
    } else {
        connectors_discard(catalog, entry);
    }
    connectors_yield(catalog, entry);
    return opened;
}
