/* Keeps a definition's facts true as its tables change their keys and types. */
#include "catalog/semantic/registry.h"
#include "catalog/semantic/survey.h"

/* A model does not change, so another is surveyed. A new reference, or NULL on failure. */
static json_t *survey_again(struct catalog *catalog, const struct model *old, struct error *err)
{
    struct arena arena = {0};
    struct model *model = model_build(old->statement, &arena, err);
    json_t *facts = model ? survey_model(catalog, model, &arena, err) : NULL;

    arena_free(&arena);
    if (!facts && err->code != ERROR_UNAVAILABLE) {
        error_context(err, "semantic view \"%s\" no longer fits its tables", old->name);
        err->code = ERROR_CONFLICT;
        err->line = 0;
    }
    return facts;
}

/* It takes the reference. */
static enum store_result redefine(struct catalog *catalog, struct semantic_view *old, json_t *facts,
                                  struct error *err)
{
    struct semantic_view *view =
        semantic_view_create(entries_new_id(catalog), old->model->statement->text, facts, err);

    json_decref(facts);
    return view && registry_replace(catalog->semantics, old, view, err) ? STORE_MISSING
                                                                        : STORE_FAILED;
}

/* A warehouse's tables are not followed, so their facts stay as they were at CREATE. */
static enum store_result check_facts(struct catalog *catalog, struct semantic_view *view,
                                     struct running_query *query, uint32_t space, struct error *err)
{
    json_t *facts = view->model->options.history ? json_incref(view->facts)
                                                 : survey_again(catalog, view->model, err);

    if (!facts) {
        return STORE_FAILED;
    }
    if (!json_equal(facts, view->facts)) {
        return redefine(catalog, view, facts, err);
    }
    json_decref(facts);
    pthread_mutex_lock(&catalog->semantics->lock);
    query->surveyed_space = space;
    pthread_mutex_unlock(&catalog->semantics->lock);
    return registry_store(catalog->semantics, view, err) ? STORE_FOUND : STORE_FAILED;
}

enum store_result semantics_survey(struct catalog *catalog, const char *name, uint32_t space,
                                   struct error *err)
{
    enum store_result result = STORE_MISSING;

    pthread_mutex_lock(&catalog->statement_lock);
    for (struct semantic_view *view = catalog->semantics->views; view; view = view->next) {
        struct running_query *query = registry_query(view, name);

        if (query) {
            result = query->surveyed_space == space ? STORE_FOUND
                                                    : check_facts(catalog, view, query, space, err);
            break;
        }
    }
    pthread_mutex_unlock(&catalog->statement_lock);
    return result;
}
