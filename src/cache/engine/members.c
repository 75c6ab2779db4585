/* Adding and dropping feeds, tables and views. */
#include <stdlib.h>

#include "cache/engine/parts.h"

static void on_feed_appended(void *context)
{
    turnstile_wake(&((struct engine *)context)->turnstile);
}

static void on_mirror_replaced(void *context, struct table *table)
{
    struct objects *objects = &((struct engine *)context)->objects;

    for (size_t i = 0; i < objects->view_count; i++) {
        if (view_reads_table(objects->views[i], table)) {
            view_reset(objects->views[i]);
        }
    }
}

static void close_view(struct engine *engine, struct view *view)
{
    struct view *serving = objects_view_named(&engine->objects, view->spec.name);
    struct relay *relay = view->writes.relay;

    if (serving && serving->successor == view) {
        serving->successor = NULL;
    }
    objects_remove_view(&engine->objects, view);
    board_remove(engine->board, view->posting);
    view_close(view);
    relay_close(relay);
}

static void close_table(struct engine *engine, struct table *table)
{
    objects_remove_table(&engine->objects, table);
    table_close(table);
}

static void close_feed(struct engine *engine, struct feed *feed)
{
    journal_watch(feed->journal, NULL, NULL);
    objects_remove_feed(&engine->objects, feed);
    feed_close(feed);
}

void engine_close_members(struct engine *engine)
{
    struct objects *objects = &engine->objects;

    while (objects->view_count) {
        close_view(engine, objects->views[objects->view_count - 1]);
    }
    while (objects->table_count) {
        close_table(engine, objects->tables[0]);
    }
    while (objects->feed_count) {
        close_feed(engine, objects->feeds[0]);
    }
}

void engine_add_feed(struct engine *engine, uint32_t id, struct journal *journal,
                     struct barrier_source barriers)
{
    engine_hold(engine);
    objects_add_feed(&engine->objects, feed_open(&engine->epoch, id, journal, barriers));
    journal_watch(journal, on_feed_appended, engine);
    engine_release(engine);
}

void engine_drop_feed(struct engine *engine, uint32_t id)
{
    engine_hold(engine);
    close_feed(engine, objects_feed(&engine->objects, id));
    epoch_delete_record(&engine->epoch, feed_record_kind, id);
    engine_end_epoch(engine);
    engine_release(engine);
}

static struct table *open_table(struct engine *engine, uint32_t id, struct feed *feed)
{
    struct table *table = table_open(&engine->epoch, id, feed);

    table->on_replace = on_mirror_replaced;
    table->context = engine;
    objects_add_table(&engine->objects, table);
    return table;
}

void engine_add_table(struct engine *engine, uint32_t id, uint32_t feed)
{
    engine_hold(engine);
    open_table(engine, id, objects_feed(&engine->objects, feed));
    engine_release(engine);
}

void engine_meter_table(struct engine *engine, uint32_t id, const char *connector, const char *name)
{
    engine_hold(engine);
    table_meter_open(objects_table(&engine->objects, id), connector, name);
    engine_release(engine);
}

void engine_drop_table(struct engine *engine, uint32_t id)
{
    engine_hold(engine);
    struct table *table = objects_table(&engine->objects, id);

    table_erase(table);
    close_table(engine, table);
    engine_end_epoch(engine);
    engine_release(engine);
}

/* A view gets a table when another first reads it. */
static struct table *find_input(struct engine *engine, uint32_t id)
{
    struct table *table = objects_table(&engine->objects, id);

    if (!table) {
        struct view *source = objects_view(&engine->objects, id);

        table = open_table(engine, id, NULL);
        source->writes.relay = relay_open(source, table);
    }
    return table;
}

static void post_view(struct engine *engine, struct view *view)
{
    struct view *serving = objects_view_named(&engine->objects, view->spec.name);

    if (serving && view->spec.group) {
        if (serving->successor) {
            serving->successor->role = VIEW_RETIRED;
        }
        serving->successor = view;
        view->role = VIEW_WAITING;
        view->posting = board_add_successor(engine->board, serving->posting, view->feeds,
                                            view->feed_count, &view->writes);
        return;
    }
    view->posting =
        board_add(engine->board, view->spec.name, view->feeds, view->feed_count, &view->writes);
    if (serving) {
        view_erase(&engine->epoch, serving->spec.id);
        close_view(engine, serving);
    }
}

static void add_view(struct engine *engine, const struct view_spec *spec)
{
    struct objects *objects = &engine->objects;
    struct table **tables = memory_alloc(spec->binding_count + 1, sizeof *tables);

    for (size_t i = 0; i < spec->binding_count; i++) {
        tables[i] = find_input(engine, spec->bindings[i].table);
    }
    struct view *view = view_open(&engine->epoch, spec, tables);

    post_view(engine, view);
    if (engine->is_recovered) {
        view->creation_ticket = board_request_barrier(engine->board, view->posting);
    }
    objects_add_view(objects, view);
    engine->posts = memory_resize(engine->posts, objects->view_count, sizeof *engine->posts);
    free(tables);
}

void engine_add_views(struct engine *engine, const struct view_spec *specs, size_t count)
{
    engine_hold(engine);
    for (size_t i = 0; i < count; i++) {
        add_view(engine, &specs[i]);
    }
    engine_end_epoch(engine);
    engine_release(engine);
}

void engine_add_view(struct engine *engine, const struct view_spec *spec)
{
    engine_add_views(engine, spec, 1);
}

static void drop_relay_unless_read(struct engine *engine, struct view *source)
{
    struct objects *objects = &engine->objects;
    struct relay *relay = source->writes.relay;

    for (size_t i = 0; relay && i < objects->view_count; i++) {
        relay = view_reads_table(objects->views[i], relay->table) ? NULL : relay;
    }
    if (relay) {
        table_erase(relay->table);
        close_table(engine, relay->table);
        relay_erase(&engine->epoch, source->spec.id);
        relay_close(relay);
        source->writes.relay = NULL;
    }
}

void engine_drop_view(struct engine *engine, uint32_t id)
{
    engine_hold(engine);
    close_view(engine, objects_view(&engine->objects, id));
    view_erase(&engine->epoch, id);
    for (size_t i = 0; i < engine->objects.view_count; i++) {
        drop_relay_unless_read(engine, engine->objects.views[i]);
    }
    engine_end_epoch(engine);
    engine_release(engine);
}

void engine_set_indexes(struct engine *engine, uint32_t view, const struct index_spec *specs,
                        size_t count)
{
    engine_hold(engine);
    view_set_indexes(objects_view(&engine->objects, view), specs, count);
    engine_end_epoch(engine);
    engine_release(engine);
}

void engine_set_pace(struct engine *engine, uint32_t view, struct pace_spec spec)
{
    engine_hold(engine);
    pace_set(objects_view(&engine->objects, view), spec);
    engine_end_epoch(engine);
    engine_release(engine);
}

void engine_watch_retirement(struct engine *engine, void (*retired)(void *context), void *context)
{
    engine_hold(engine);
    engine->on_retirement = retired;
    engine->retirement_context = context;
    engine_release(engine);
}
