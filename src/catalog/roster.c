#include "catalog/roster.h"

#include "base/json.h"
#include "base/logger.h"
#include "base/secrets.h"
#include "catalog/connectors.h"
#include "catalog/ksql/state.h"
#include "catalog/views.h"

/* The caller holds the list lock. */
static struct roster_item hold(struct connector_entry *entry)
{
    entry->holder_count++;
    return (struct roster_item){entry->spec.name, json_incref(entry->spec.config), entry->connector,
                                entry};
}

bool roster_find(struct catalog *catalog, const char *name, struct roster_item *out)
{
    pthread_mutex_lock(&catalog->list_lock);

    struct connector_entry *entry = connectors_find(catalog, name, NAME_AS_IN_ROUTES);
    bool exists = entry && entry->is_listed;

    if (exists) {
        *out = hold(entry);
    }
    pthread_mutex_unlock(&catalog->list_lock);
    return exists;
}

struct roster_item *roster_list(struct catalog *catalog, struct arena *arena, size_t *count)
{
    struct roster_item *all = NULL;

    *count = 0;
    pthread_mutex_lock(&catalog->list_lock);
    for (struct connector_entry *entry = catalog->connectors; entry; entry = entry->next) {
        if (entry->is_listed && !entry->is_table) {
            all = arena_extend(arena, all, *count, sizeof *all);
            all[(*count)++] = hold(entry);
        }
    }
    pthread_mutex_unlock(&catalog->list_lock);
    return all;
}

void roster_item_release(struct roster_item *found)
{
    json_decref(found->config);
    connector_entry_release(found->entry);
}

json_t *roster_item_info(const struct roster_item *found)
{
    json_t *configs = connector_task_configs(found->connector);
    json_t *tasks = json_array();

    for (size_t i = 0; i < json_array_size(configs); i++) {
        json_array_append_new(
            tasks, json_pack("{ss sI}", "connector", found->name, "task", (json_int_t)i));
    }
    json_decref(configs);
    return json_pack("{ss sO so ss}", "name", found->name, "config", found->config, "tasks", tasks,
                     "type", connector_type(found->connector));
}

static void conceal_trace(json_t *state)
{
    const char *trace = json_string_value(json_object_get(state, "trace"));
    struct buffer text = {0};

    if (trace) {
        buffer_append_text(&text, trace);
        secrets_conceal(&text, 0);
        json_object_set_new(state, "trace", json_of_text(buffer_slice(&text)));
    }
    buffer_free(&text);
}

static json_t *conceal_traces(json_t *status)
{
    json_t *task;
    size_t index;

    conceal_trace(json_object_get(status, "connector"));
    json_array_foreach (json_object_get(status, "tasks"), index, task) {
        conceal_trace(task);
    }
    return status;
}

json_t *roster_item_status(const struct roster_item *found)
{
    return conceal_traces(connector_status(found->connector));
}

json_t *roster_item_restart(const struct roster_item *found, bool includes_tasks, bool only_failed)
{
    return conceal_traces(connector_restart(found->connector, includes_tasks, only_failed));
}

bool roster_set_target(struct catalog *catalog, const char *name, enum connector_target target,
                       struct error *err)
{
    static const char *const verbs[] = {
        [TARGET_RUNNING] = "resuming", [TARGET_PAUSED] = "pausing", [TARGET_STOPPED] = "stopping"};
    struct connector_entry *entry = connectors_claim(catalog, name, NAME_AS_IN_ROUTES, false, err);

    if (!entry) {
        return false;
    }
    bool is_change = entry->spec.target != target;
    bool is_stored =
        !is_change || connectors_store(catalog, entry, entry->spec.config, target, true, err);

    if (is_change && is_stored) {
        logger_write(LOGGER_INFO, "%s connector \"%s\"", verbs[target], entry->spec.name);
        connector_set_target(entry->connector, target);
    }
    connectors_yield(catalog, entry);
    return is_stored;
}

static void refuse_for_readers(struct catalog *catalog, const struct connector_entry *entry,
                               struct error *err)
{
    struct buffer readers = {0};
    struct arena arena = {0};
    const char *query = NULL;

    pthread_mutex_lock(&catalog->list_lock);
    for (const struct view_entry *view = catalog->views; view; view = view->next) {
        if (!views_reads_connector(catalog, view, entry)) {
            continue;
        }
        if (catalog_hides_view(view->spec.name)) {
            query = query ? query : ksql_state_view_reader(catalog->ksql, view->spec.name, &arena);
        } else {
            buffer_printf(&readers, "%s\"%s\"", readers.length ? ", " : "", view->spec.name);
        }
    }
    pthread_mutex_unlock(&catalog->list_lock);
    error_set(err, ERROR_CONFLICT, "cannot drop %s \"%s\"", entry->is_table ? "table" : "connector",
              entry->spec.name + (entry->is_table ? strlen(TABLE_CONNECTOR_PREFIX) : 0));
    if (readers.length) {
        error_cause(err, "These views read %s: %s.", entry->is_table ? "it" : "its tables",
                    buffer_text(&readers));
        error_hint(err, "Drop them first, with DROP MATERIALIZED VIEW, or add CASCADE.");
    } else if (query) {
        error_cause(err, "Query %s reads %s.", query, entry->is_table ? "it" : "its tables");
        error_hint(err, "Terminate that first.");
    } else {
        error_cause(err, "A view of its tables is being created or dropped.");
    }
    buffer_free(&readers);
    arena_free(&arena);
}

/* From here on a crash leaves it to the next start to finish. */
static bool condemn(struct catalog *catalog, struct connector_entry *entry, struct error *err)
{
    entry->refuses_tables = true;
    if (entry->table_count > 0) {
        refuse_for_readers(catalog, entry, err);
    } else if (connectors_store(catalog, entry, entry->spec.config, entry->spec.target, false,
                                err)) {
        return true;
    }
    entry->refuses_tables = false;
    return false;
}

static bool drop(struct catalog *catalog, struct connector_entry *entry, json_t *warnings,
                 struct error *err)
{
    if (!condemn(catalog, entry, err)) {
        return false;
    }
    logger_write(LOGGER_INFO, "dropping connector \"%s\"", entry->spec.name);
    pthread_mutex_lock(&catalog->list_lock);
    entry->is_listed = false;
    pthread_mutex_unlock(&catalog->list_lock);
    if (entry->capture) {
        connector_stop(entry->connector);
        engine_drop_feed(catalog->engine, entry->spec.id);
    }
    return connectors_erase(catalog, entry, warnings, err);
}

bool roster_drop(struct catalog *catalog, const char *name, json_t *warnings, struct error *err)
{
    struct connector_entry *entry = connectors_claim(catalog, name, NAME_AS_IN_ROUTES, false, err);

    if (!entry) {
        return false;
    }
    bool dropped = drop(catalog, entry, warnings, err);

    connectors_yield(catalog, entry);
    return dropped;
}

/* It takes a turn, so that nobody resumes the connector meanwhile. */
const char *roster_alter_offsets(struct catalog *catalog, const char *name, json_t *offsets,
                                 struct error *err)
{
    struct connector_entry *entry = connectors_claim(catalog, name, NAME_AS_IN_ROUTES, false, err);

    if (!entry) {
        return NULL;
    }
    const char *message = connector_alter_offsets(entry->connector, offsets, err);

    if (!message && err->code != ERROR_INVALID) {
        err->code = ERROR_STORAGE; /* Not to be taken for a missing or busy connector. */
    }
    connectors_yield(catalog, entry);
    return message;
}

bool roster_ingest(struct catalog *catalog, const char *name, struct slice body, size_t *count,
                   struct error *err)
{
    struct roster_item found;

    if (!roster_find(catalog, name, &found)) {
        error_set(err, ERROR_NOT_FOUND, "connector \"%s\" does not exist", name);
        error_hint(err, "Create it, with 'connector.class' = 'debezium'.");
        return false;
    }
    struct capture *capture = connector_capture(found.connector);

    error_set(err, ERROR_INVALID, "connector \"%s\" is not of class debezium", name);

    bool is_taken = capture && capture_ingest(capture, body, count, err);

    roster_item_release(&found);
    return is_taken;
}
