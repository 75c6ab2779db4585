/* The engine's thread, and the work of one epoch. */
#include "base/clock.h"
#include "base/thread.h"
#include "cache/engine/parts.h"

enum {
    /* Looking ahead covers a change for each of this many bytes that an epoch may use. */
    BYTES_FOR_EACH_CHANGE_AHEAD = 640
};

/* A backfill may run for as long as the last feed did, or a busy feed would starve it. */
bool engine_others_wait(void *context)
{
    struct engine *engine = context;
    bool has_had_its_share =
        engine->turn.feed || clock_steady_ms() - engine->epoch.started_ms >= engine->last_feed_ms;

    return engine->turnstile.callers_waiting > 0 || engine->turnstile.is_stopping ||
           (has_had_its_share && objects_feed_waits(&engine->objects, engine->turn.feed));
}

/* Entries for a table that has been dropped are passed over. False if it has paused. */
static bool take_entry(struct engine *engine, struct feed *feed, const struct feed_entry *entry)
{
    bool is_mark =
        entry->kind == FEED_BEGIN || entry->kind == FEED_COMMIT || entry->kind == FEED_PROGRESS;
    struct table *table = is_mark ? NULL : objects_table(&engine->objects, entry->table);

    /* A source that loads a table again and again must let views show each load. */
    if (table && table->mirror && entry->kind == FEED_LOAD_BEGIN &&
        slice_equal(entry->data, table->mirror->encoded_schema)) {
        feed->awaits_views = !feed->awaits_views;
    } else {
        feed->awaits_views = false;
    }
    return !feed->awaits_views && (!table || table_take(table, entry, feed->order));
}

static void expect_change(void *context, const struct feed_entry *change)
{
    struct table *table = objects_table(&((struct engine *)context)->objects, change->table);

    if (table && table->phase == TABLE_READY) {
        mirror_expect(table->mirror, change);
    }
}

/*
 * In a backlog, old rows are read many at a time and in key order, for a third of the
 * cost. Returns the offset up to which that was done, or 0 if it would not pay.
 */
static uint64_t fetch_old_rows(struct engine *engine, struct feed *feed)
{
    struct epoch *epoch = &engine->epoch;

    if (journal_end(feed->journal) <= feed->offset + 1 || engine_others_wait(engine) ||
        epoch_should_end(epoch)) {
        return 0;
    }
    uint64_t end =
        feed_look_ahead(feed, epoch->capacity / BYTES_FOR_EACH_CHANGE_AHEAD, expect_change, engine);

    state_fetch_rows(&epoch->state, epoch->state.passing_bytes + epoch->capacity / 4);
    return end;
}

static void run_feed(struct engine *engine, struct feed *feed)
{
    struct epoch *epoch = &engine->epoch;
    struct feed_entry entry;
    uint64_t fetched_until = 0;
    uint64_t looked_from = UINT64_MAX;

    while (feed_peek(feed, &entry)) {
        if (feed->offset >= fetched_until && feed->offset != looked_from) {
            looked_from = feed->offset;
            fetched_until = fetch_old_rows(engine, feed);
        }
        feed->limit.is_reached =
            feed->limit.until_ms && entry.kind == FEED_BEGIN && entry.number >= feed->limit.order;
        if (feed->limit.is_reached || !take_entry(engine, feed, &entry)) {
            break;
        }
        feed_advance(feed, &entry);
        /* Rows that were fetched go with the epoch, so it does not end early by choice. */
        bool may_end = !feed->in_transaction && feed->offset >= fetched_until;

        if (!dataflow_pump(epoch) || (may_end && epoch_should_end(epoch))) {
            break;
        }
    }
    feed_save(feed);
}

/* The caller holds the engine. */
static bool run_epoch(struct engine *engine)
{
    struct turn *turn = &engine->turn;

    if (engine->epoch.state.failed || !objects_next_turn(&engine->objects, turn)) {
        return false;
    }
    epoch_set_memory(&engine->epoch, engine->memory_bytes);
    epoch_begin(&engine->epoch);
    if (turn->feed) {
        run_feed(engine, turn->feed);
    } else if (turn->table) {
        table_catch_up(turn->table);
    } else {
        view_work(turn->view);
    }
    engine_end_epoch(engine);
    if (turn->feed) {
        engine->last_feed_ms = clock_steady_ms() - engine->epoch.started_ms;
    }
    return true;
}

bool engine_step(struct engine *engine)
{
    engine_hold(engine);
    bool worked = run_epoch(engine);

    engine_release(engine);
    return worked;
}

/* Returns when the next limit of a feed ends, or a view's batch may be due. */
static int64_t expire_limits(struct objects *objects)
{
    int64_t next_ms = INT64_MAX;

    for (size_t i = 0; i < objects->feed_count; i++) {
        struct feed_limit *limit = &objects->feeds[i]->limit;

        if (limit->until_ms && limit->until_ms <= clock_steady_ms()) {
            *limit = (struct feed_limit){0};
        } else if (limit->until_ms && limit->until_ms < next_ms) {
            next_ms = limit->until_ms;
        }
    }
    for (size_t i = 0; i < objects->view_count; i++) {
        int64_t due_ms = pace_deadline_ms(objects->views[i]);

        next_ms = due_ms < next_ms ? due_ms : next_ms;
    }
    return next_ms;
}

static void *run_thread(void *argument)
{
    struct engine *engine = argument;
    int64_t deadline_ms = INT64_MAX;

    while (turnstile_begin_turn(&engine->turnstile, deadline_ms)) {
        deadline_ms = expire_limits(&engine->objects);
        turnstile_end_turn(&engine->turnstile, run_epoch(engine));
    }
    return NULL;
}

void engine_start(struct engine *engine)
{
    thread_start(&engine->thread, "engine", run_thread, engine);
    engine->has_thread = true;
}

void engine_stop(struct engine *engine)
{
    turnstile_stop(&engine->turnstile);
    if (engine->has_thread) {
        pthread_join(engine->thread, NULL);
        engine->has_thread = false;
    }
    engine_hold(engine);
    engine_end_epoch(engine);
    engine_release(engine);
}
