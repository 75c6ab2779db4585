/* The end of an epoch: its commit, and the publication of the views that are at rest. */
#include "base/logger.h"
#include "cache/engine/parts.h"
#include "cache/operators/output.h"
#include "cache/shared_index.h"
#include "cache/succession.h"

static void announce(struct engine *engine, const struct view *view, const struct post *post)
{
    herald_add(engine->herald, &(struct notice){.id = view->spec.id,
                                                .name = view->spec.name,
                                                .spec = &view->spec,
                                                .feeds = view->feeds,
                                                .feed_count = view->feed_count,
                                                .shape = post->shape,
                                                .is_at_rest = view->is_at_rest,
                                                .error = post->error,
                                                .row_count = post->row_count});
}

/* What readers will see is settled before the commit, so that it tells standbys too. */
static struct publication *draft_posts(struct engine *engine, bool *has_retired)
{
    struct objects *objects = &engine->objects;
    struct publication *publication = publication_create(objects->feeds, objects->feed_count);

    for (size_t i = 0; i < objects->view_count; i++) {
        engine->posts[i] = view_post(objects->views[i], publication);
    }
    *has_retired = succession_settle(objects, engine->posts);
    for (size_t i = 0; i < objects->view_count; i++) {
        if (objects->views[i]->role == VIEW_SERVING) {
            announce(engine, objects->views[i], &engine->posts[i]);
        }
    }
    herald_finish(engine->herald);
    return publication;
}

static void publish(struct engine *engine, struct publication *publication, bool has_retired)
{
    struct objects *objects = &engine->objects;

    publication_seal(publication, &engine->epoch);
    for (size_t i = 0; i < objects->view_count; i++) {
        if (objects->views[i]->flow && engine->posts[i].publication) {
            output_report_deletions(objects->views[i]->flow);
        }
    }
    for (size_t i = 0; i < objects->table_count; i++) {
        table_meter_update(objects->tables[i]);
    }
    board_post(engine->board, engine->posts, objects->view_count);
    if (has_retired && engine->on_retirement) {
        engine->on_retirement(engine->retirement_context);
    }
}

static void note_failure(struct engine *engine, const struct error *err)
{
    pthread_mutex_lock(&engine->lock);
    if (!engine->has_failed) {
        engine->has_failed = true;
        engine->failure = *err;
        error_context(&engine->failure, "views are no longer updated");
        logger_report(LOGGER_ERROR, &engine->failure);
    }
    pthread_mutex_unlock(&engine->lock);
}

void engine_end_epoch(struct engine *engine)
{
    struct objects *objects = &engine->objects;
    struct error err;

    for (size_t i = 0; engine->epoch.desk_count && i < objects->view_count; i++) {
        view_prepare_to_finish(objects->views[i]);
    }
    dataflows_wind_down(&engine->epoch);
    for (size_t i = 0; i < objects->view_count; i++) {
        struct relay *relay = objects->views[i]->writes.relay;

        view_finish_epoch(objects->views[i], engine->turnstile.is_stopping);
        if (relay && relay->changes.length) {
            relay_pass_on(relay, objects_readers_are_ready(objects, relay->table));
        }
    }
    for (size_t i = 0; i < objects->table_count; i++) {
        if (objects->tables[i]->is_unsaved) {
            table_save(objects->tables[i]);
        }
    }
    if (engine->is_recovered) {
        shared_indexes_sweep(&engine->epoch);
    }
    bool has_retired = false;
    struct publication *publication = engine->is_recovered && !engine->epoch.state.failed
                                          ? draft_posts(engine, &has_retired)
                                          : NULL;

    if (!epoch_commit(&engine->epoch, &err)) {
        note_failure(engine, &err);
    } else if (publication) {
        publish(engine, publication, has_retired);
    }
    publication_release(publication);
}
