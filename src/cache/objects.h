/* objects.h - the engine's feeds, tables and views, and which of them may take a turn. */
#pragma once

#include "cache/view.h"

struct objects {
    struct feed **feeds;
    size_t feed_count;
    struct table **tables; /* In order of id. */
    size_t table_count;
    struct view **views;
    size_t view_count;

    size_t last_feed;
    size_t last_chore; /* Among the tables, and then the views. */
    bool feed_went_last;
};

/* At most one is set. */
struct turn {
    struct feed *feed;
    struct table *table;
    struct view *view;
};

/* Frees the lists, but not what they hold. */
void objects_free(struct objects *objects);

void objects_add_feed(struct objects *objects, struct feed *feed);
void objects_add_table(struct objects *objects, struct table *table);
void objects_add_view(struct objects *objects, struct view *view);
void objects_remove_feed(struct objects *objects, const struct feed *feed);
void objects_remove_table(struct objects *objects, const struct table *table);
void objects_remove_view(struct objects *objects, const struct view *view);

/* NULL if there is none. */
struct feed *objects_feed(const struct objects *objects, uint32_t id);
struct table *objects_table(const struct objects *objects, uint32_t id);
struct view *objects_view(const struct objects *objects, uint32_t id);
struct view *objects_view_named(const struct objects *objects, const char *name);

/*
 * Feeds take every other turn, however many views are backfilling, and nothing
 * starves. False if none has work that it may do now.
 */
bool objects_next_turn(struct objects *objects, struct turn *out);
/* Whether a feed other than `current` has changes waiting. */
bool objects_feed_waits(const struct objects *objects, const struct feed *current);
/* Whether no view that reads the table still has changes inside it from an earlier epoch. */
bool objects_readers_are_ready(const struct objects *objects, const struct table *table);
