#include "catalog/standby.h"

#include <strings.h>

#include "catalog/ksql/state.h"
#include "catalog/semantic/semantics.h"

struct catalog *standby_catalog_open(struct store *store, struct board *board,
                                     const struct ksql_settings *settings)
{
    struct catalog *catalog = memory_alloc(1, sizeof *catalog);

    catalog->store = store;
    catalog->board = board;
    catalog->is_standby = true;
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

static bool load_object(void *semantic_names, uint32_t id, json_t *record, struct error *err)
{
    const char *kind = json_string_value(json_object_get(record, "kind"));

    (void)id;
    (void)err;
    if (kind && strcmp(kind, SEMANTIC_RECORD_KIND) == 0) {
        note_semantic_view(semantic_names, record);
    }
    return true;
}

bool standby_catalog_reload(struct catalog *catalog, struct error *err)
{
    json_t *names = json_array();
    bool is_loaded = entries_visit(catalog->store, load_object, names, err);

    if (is_loaded) {
        pthread_mutex_lock(&catalog->list_lock);
        json_decref(catalog->standby_semantic_names);
        catalog->standby_semantic_names = json_incref(names);
        pthread_mutex_unlock(&catalog->list_lock);
    }
    json_decref(names);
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
