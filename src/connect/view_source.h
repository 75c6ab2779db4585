/*
 * view_source.h - how sinks reach materialized views, which a later layer keeps.
 *
 * A watch gives a view as a series of *editions*. Each is the view at one commit, with the
 * keys that may differ from the edition before. A watcher that falls behind skips editions,
 * so it holds up nobody and costs bounded memory.
 *
 * Threads: any, but a watch belongs to one at a time.
 */
#pragma once

#include "data/schema.h"
#include "store/store.h"

struct view_watch;

struct view_edition {
    const struct column *columns;
    size_t column_count;
    struct column_list key;

    /* The rows are in STORE_STATE, each under the prefix and its id: its key, by key_encode. */
    const struct store_snapshot *snapshot;
    struct slice prefix;
    struct slice (*row_in)(struct slice stored); /* Gives the encoding of data/row.h. */

    bool is_all_new; /* Any row may have come, gone or changed, so there are no ids. */
    const struct slice *changed_ids; /* In order, and each once. */
    size_t changed_count;
};

enum view_news {
    VIEW_UNCHANGED, /* Or it has no answer yet. */
    VIEW_CHANGED,
    VIEW_OUT_OF_REACH, /* It does not exist, has failed or has no key. That may pass. */
};

struct view_source {
    void *context;
    bool (*exists)(void *context, const char *name);
    /* The name may outlive any one view. `wake` is called from any thread, and must not block. */
    struct view_watch *(*watch)(void *context, const char *name, void (*wake)(void *),
                                void *wake_context);
    /* An edition lasts until the next call on the watch. The first is all new. */
    enum view_news (*advance)(struct view_watch *watch, struct view_edition *out,
                              struct error *err);
    void (*unwatch)(struct view_watch *watch);
    void (*release)(void *context);
};
