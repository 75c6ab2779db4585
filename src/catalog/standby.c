#include "catalog/standby.h"

#include <strings.h>

#include "catalog/ksql/state.h"
#include "catalog/semantic/semantics.h"

struct loading {
    struct metastore *metastore;
    json_t *semantic_names;
};

struct catalog *standby_catalog_open(struct store *store, struct board *board,
                                     const struct ksql_settings *settings,
                                     const _Atomic int64_t *offset_lag)
{
    struct catalog *catalog = memory_alloc(1, sizeof *catalog);

    catalog->store = store;
    catalog->board = board;
    catalog->standby_lag = offset_lag;
    catalog->ksql = ksql_state_create(settings, NULL);
    pthread_mutex_init(&catalog->list_lock, NULL);
    return catalog;
}

static void note_semantic_view(json_t *names, json_t *record)
{
    const char *text = json_string_value(json_object_get(record, "statement"));
    struct arena arena = {0};
    struct sql_script script;
    struct error unused;

    if (text && sql_parse(slice_of(text), &arena, &script, &unused) && script.count == 1) {
        json_array_append_new(names,
                              json_string(sql_name_lower(script.statements->name.parts, &arena)));
    }
    arena_free(&arena);
}

static bool load_object(void *context, uint32_t id, json_t *record, struct error *err)
{
    const struct loading *loading = context;
    const char *kind = json_string_value(json_object_get(record, "kind"));

    if (kind && strcmp(kind, SEMANTIC_RECORD_KIND) == 0) {
        note_semantic_view(loading->semantic_names, record);
    }
    if (!kind || !object_takes_kind(kind)) {
        return true;
    }
    struct object *object = object_create(id, json_incref(record), err);

    if (object) {
        metastore_put(loading->metastore, object);
    }
    return object != NULL;
}

bool standby_catalog_reload(struct catalog *catalog, struct error *err)
{
    struct ksql_state *state = catalog->ksql;
    struct loading unwanted = {metastore_copy(NULL), json_array()};
    bool is_loaded = entries_visit(catalog->store, load_object, &unwanted, err);

    if (is_loaded) {
        struct loading loaded = unwanted;

        pthread_mutex_lock(&state->lock);
        unwanted.metastore = state->metastore;
        state->metastore = loaded.metastore;
        pthread_mutex_unlock(&state->lock);
        pthread_mutex_lock(&catalog->list_lock);
        unwanted.semantic_names = catalog->standby_semantic_names;
        catalog->standby_semantic_names = loaded.semantic_names;
        pthread_mutex_unlock(&catalog->list_lock);
    }
    metastore_release(unwanted.metastore);
    json_decref(unwanted.semantic_names);
    return is_loaded;
}

bool standby_has_semantic_view(struct catalog *catalog, const char *name)
{
    bool has_it = false;

    pthread_mutex_lock(&catalog->list_lock);
    for (size_t i = 0; i < json_array_size(catalog->standby_semantic_names); i++) {
        has_it |= strcasecmp(json_string_value(json_array_get(catalog->standby_semantic_names, i)),
                             name) == 0;
    }
    pthread_mutex_unlock(&catalog->list_lock);
    return has_it;
}

void standby_catalog_close(struct catalog *catalog)
{
    ksql_state_destroy(catalog->ksql);
    json_decref(catalog->standby_semantic_names);
    free(catalog);
}
