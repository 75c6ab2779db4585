#include "cache/view_watch.h"

#include <stdlib.h>

#include "cache/operators/output.h"
#include "cache/space.h"

struct view_watch {
    struct board *board;
    struct subscription subscription;
    struct reading reading; /* Of the latest edition. */
    struct key_log changes;
    struct slice *ids;
    struct buffer prefix;
};

/* A stream query's table is not one: a sink reads its topic. */
static bool exists(void *board, const char *name)
{
    struct reading reading;
    struct error unused;
    bool is_found = board_read(board, name, &reading, &unused);

    if (is_found) {
        is_found = !reading.shape || reading.shape->space < SPACE_OF_QUERIES;
        reading_release(&reading);
    }
    return is_found;
}

static struct view_watch *begin_watch(void *board, const char *name, void (*wake)(void *),
                                      void *wake_context)
{
    struct view_watch *watch = memory_alloc(1, sizeof *watch);

    watch->board = board;
    watch->subscription =
        (struct subscription){.name = memory_string(name), .wake = wake, .context = wake_context};
    board_subscribe(board, &watch->subscription);
    return watch;
}

/* An idle watcher pins no snapshot. */
static void drop_edition(struct view_watch *watch)
{
    reading_release(&watch->reading);
    watch->reading = (struct reading){0};
    key_log_clear(&watch->changes);
    free(watch->ids);
    watch->ids = NULL;
}

static void end_watch(struct view_watch *watch)
{
    board_unsubscribe(watch->board, &watch->subscription);
    drop_edition(watch);
    buffer_free(&watch->changes.ids);
    buffer_free(&watch->prefix);
    free((char *)watch->subscription.name);
    free(watch);
}

static int compare_ids(const void *left, const void *right)
{
    return slice_compare(*(const struct slice *)left, *(const struct slice *)right);
}

/* Returns how many different ones there are. */
static size_t sort_ids(struct view_watch *watch)
{
    struct decoder list = {.rest = buffer_slice(&watch->changes.ids)};
    size_t count = 0;
    size_t distinct = 0;

    for (struct decoder counter = list; counter.rest.length; count++) {
        decode_sized(&counter);
    }
    watch->ids = memory_alloc(count + 1, sizeof *watch->ids);
    for (size_t i = 0; i < count; i++) {
        watch->ids[i] = decode_sized(&list);
    }
    qsort(watch->ids, count, sizeof *watch->ids, compare_ids);
    for (size_t i = 0; i < count; i++) {
        if (!distinct || !slice_equal(watch->ids[distinct - 1], watch->ids[i])) {
            watch->ids[distinct++] = watch->ids[i];
        }
    }
    return distinct;
}

static struct slice row_in(struct slice stored)
{
    return output_decode_slot(stored).row;
}

static enum view_news describe_edition(struct view_watch *watch, struct view_edition *out)
{
    const struct reading *reading = &watch->reading;
    const struct plan *plan = reading->shape->plan;
    size_t changed_count = sort_ids(watch);

    output_start_slot_key(reading->shape->space, &watch->prefix);
    *out = (struct view_edition){.columns = plan->columns,
                                 .column_count = plan->column_count,
                                 .key = plan->key,
                                 .snapshot = reading->publication->snapshot,
                                 .prefix = buffer_slice(&watch->prefix),
                                 .row_in = row_in,
                                 .is_all_new = watch->changes.has_gap,
                                 .changed_ids = watch->ids,
                                 .changed_count = changed_count};
    return VIEW_CHANGED;
}

static enum view_news advance(struct view_watch *watch, struct view_edition *out, struct error *err)
{
    const struct reading *reading = &watch->reading;
    const char *name = watch->subscription.name;
    enum view_news news = VIEW_OUT_OF_REACH;

    drop_edition(watch);
    if (!board_take_changes(watch->board, &watch->subscription, &watch->reading, &watch->changes,
                            err)) {
        return err->code == ERROR_NOT_FOUND ? VIEW_OUT_OF_REACH : VIEW_UNCHANGED;
    }
    if (reading->state == VIEW_FAILED) {
        *err = *reading->error;
        error_context(err, "view \"%s\" has failed", name);
    } else if (reading->state == VIEW_LIVE && !reading->shape->plan->has_key) {
        error_set(err, ERROR_UNSUPPORTED, "view \"%s\" has no key", name);
        error_cause(err, "Without one, a sink cannot be told which row has changed.");
        error_hint(err, "Replace the view with one that has a PRIMARY KEY clause.");
    } else if (key_log_is_empty(&watch->changes)) {
        news = VIEW_UNCHANGED;
    } else {
        return describe_edition(watch, out);
    }
    drop_edition(watch);
    return news;
}

static void release(void *board)
{
    board_release(board);
}

struct view_source view_watch_source(struct board *board)
{
    return (struct view_source){.context = board_retain(board),
                                .exists = exists,
                                .watch = begin_watch,
                                .advance = advance,
                                .unwatch = end_watch,
                                .release = release};
}
