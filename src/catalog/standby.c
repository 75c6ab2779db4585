#include "catalog/standby.h"

#include "catalog/ksql/state.h"

struct catalog *standby_catalog_open(struct store *store, struct board *board,
                                     const struct ksql_settings *settings,
                                     const _Atomic int64_t *offset_lag)
{
    struct catalog *catalog = memory_alloc(1, sizeof *catalog);

    catalog->store = store;
    catalog->board = board;
    catalog->standby_lag = offset_lag;
    catalog->ksql = ksql_state_create(settings, NULL);
    return catalog;
}

static bool load_object(void *metastore, uint32_t id, json_t *record, struct error *err)
{
    const char *kind = json_string_value(json_object_get(record, "kind"));

    if (!kind || !object_takes_kind(kind)) {
        return true;
    }
    struct object *object = object_create(id, json_incref(record), err);

    if (object) {
        metastore_put(metastore, object);
    }
    return object != NULL;
}

bool standby_catalog_reload(struct catalog *catalog, struct error *err)
{
    struct ksql_state *state = catalog->ksql;
    struct metastore *unwanted = metastore_copy(NULL);
    bool is_loaded = entries_visit(catalog->store, load_object, unwanted, err);

    if (is_loaded) {
        struct metastore *loaded = unwanted;

        pthread_mutex_lock(&state->lock);
        unwanted = state->metastore;
        state->metastore = loaded;
        pthread_mutex_unlock(&state->lock);
    }
    metastore_release(unwanted);
    return is_loaded;
}

void standby_catalog_close(struct catalog *catalog)
{
    ksql_state_destroy(catalog->ksql);
    free(catalog);
}
