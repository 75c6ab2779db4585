#include "cache/objects.h"

#include <stdlib.h>

/* The lists hold pointers to structs, which all have one representation. */
static void *insert_at(void *list, size_t *count, size_t index, const void *item)
{
    char *grown = memory_resize(list, *count + 1, sizeof item);

    memmove(grown + (index + 1) * sizeof item, grown + index * sizeof item,
            (*count - index) * sizeof item);
    memcpy(grown + index * sizeof item, &item, sizeof item);
    (*count)++;
    return grown;
}

static void remove_item(void *list, size_t *count, const void *item)
{
    char *place = list;
    char *end = place + *count * sizeof item;

    while (memcmp(place, &item, sizeof item) != 0) {
        place += sizeof item;
    }
    memmove(place, place + sizeof item, (size_t)(end - place) - sizeof item);
    (*count)--;
}

void objects_free(struct objects *objects)
{
    free(objects->feeds);
    free(objects->tables);
    free(objects->views);
}

/* The index of the first table whose id is not less. */
static size_t table_index(const struct objects *objects, uint32_t id)
{
    size_t low = 0;
    size_t high = objects->table_count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (objects->tables[middle]->id < id) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

void objects_add_feed(struct objects *objects, struct feed *feed)
{
    objects->feeds = insert_at(objects->feeds, &objects->feed_count, objects->feed_count, feed);
}

void objects_add_table(struct objects *objects, struct table *table)
{
    objects->tables =
        insert_at(objects->tables, &objects->table_count, table_index(objects, table->id), table);
}

void objects_add_view(struct objects *objects, struct view *view)
{
    objects->views = insert_at(objects->views, &objects->view_count, objects->view_count, view);
}

void objects_remove_feed(struct objects *objects, const struct feed *feed)
{
    remove_item(objects->feeds, &objects->feed_count, feed);
}

void objects_remove_table(struct objects *objects, const struct table *table)
{
    remove_item(objects->tables, &objects->table_count, table);
}

void objects_remove_view(struct objects *objects, const struct view *view)
{
    remove_item(objects->views, &objects->view_count, view);
}

struct feed *objects_feed(const struct objects *objects, uint32_t id)
{
    for (size_t i = 0; i < objects->feed_count; i++) {
        if (objects->feeds[i]->id == id) {
            return objects->feeds[i];
        }
    }
    return NULL;
}

struct table *objects_table(const struct objects *objects, uint32_t id)
{
    size_t index = table_index(objects, id);

    return index < objects->table_count && objects->tables[index]->id == id ? objects->tables[index]
                                                                            : NULL;
}

struct view *objects_view(const struct objects *objects, uint32_t id)
{
    for (size_t i = 0; i < objects->view_count; i++) {
        if (objects->views[i]->spec.id == id) {
            return objects->views[i];
        }
    }
    return NULL;
}

struct view *objects_view_named(const struct objects *objects, const char *name)
{
    for (size_t i = 0; i < objects->view_count; i++) {
        if (objects->views[i]->role == VIEW_SERVING &&
            strcmp(objects->views[i]->spec.name, name) == 0) {
            return objects->views[i];
        }
    }
    return NULL;
}

static bool is_inside_a_transaction(const struct view *view)
{
    for (size_t i = 0; i < view->feed_count; i++) {
        if (view->feeds[i]->in_transaction) {
            return true;
        }
    }
    return false;
}

static bool has_chores(const struct objects *objects, const struct feed *feed)
{
    for (size_t i = 0; i < objects->table_count; i++) {
        if (objects->tables[i]->feed == feed && table_is_catching_up(objects->tables[i])) {
            return true;
        }
    }
    for (size_t i = 0; i < objects->view_count; i++) {
        if (view_reads_feed(objects->views[i], feed) && view_has_work(objects->views[i])) {
            return true;
        }
    }
    return false;
}

/* A view takes one source's transaction at a time, so that it comes to rest between them. */
static bool feed_may_run(const struct objects *objects, const struct feed *feed)
{
    if (!feed_has_more(feed) || feed->limit.is_reached ||
        (feed->awaits_views && has_chores(objects, feed))) {
        return false;
    }
    for (size_t i = 0; i < objects->view_count; i++) {
        const struct view *view = objects->views[i];

        if (view_reads_feed(view, feed) &&
            (view_is_unfinished(view) || (!feed->in_transaction && (is_inside_a_transaction(view) ||
                                                                    view_awaits_relay(view))))) {
            return false;
        }
    }
    return true;
}

bool objects_readers_are_ready(const struct objects *objects, const struct table *table)
{
    for (size_t i = 0; i < objects->view_count; i++) {
        if (view_is_unfinished(objects->views[i]) && view_reads_table(objects->views[i], table)) {
            return false;
        }
    }
    return true;
}

/* Feeds, tables and views are numbered one after another. */
static bool may_run(const struct objects *objects, size_t number, struct turn *out)
{
    *out = (struct turn){0};
    if (number < objects->feed_count) {
        out->feed = objects->feeds[number];
        return feed_may_run(objects, out->feed);
    }
    number -= objects->feed_count;
    if (number < objects->table_count) {
        out->table = objects->tables[number];
        return table_is_catching_up(out->table) && objects_readers_are_ready(objects, out->table);
    }
    out->view = objects->views[number - objects->table_count];
    return view_wants_turn(out->view);
}

/* The first that may run among the `count` from `first`, going round from after `*last`. */
static bool next_among(const struct objects *objects, size_t first, size_t count, size_t *last,
                       struct turn *out)
{
    for (size_t i = 1; i <= count; i++) {
        size_t index = (*last + i) % count;

        if (may_run(objects, first + index, out)) {
            *last = index;
            return true;
        }
    }
    return false;
}

static bool next_feed(struct objects *objects, struct turn *out)
{
    return next_among(objects, 0, objects->feed_count, &objects->last_feed, out);
}

static bool next_chore(struct objects *objects, struct turn *out)
{
    return next_among(objects, objects->feed_count, objects->table_count + objects->view_count,
                      &objects->last_chore, out);
}

bool objects_next_turn(struct objects *objects, struct turn *out)
{
    bool found = objects->feed_went_last ? next_chore(objects, out) || next_feed(objects, out)
                                         : next_feed(objects, out) || next_chore(objects, out);

    objects->feed_went_last = found && out->feed;
    return found;
}

bool objects_feed_waits(const struct objects *objects, const struct feed *current)
{
    for (size_t i = 0; i < objects->feed_count; i++) {
        if (objects->feeds[i] != current && feed_may_run(objects, objects->feeds[i])) {
            return true;
        }
    }
    return false;
}
