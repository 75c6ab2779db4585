#include "cache/engine.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/logger.h"
#include "base/thread.h"
#include "cache/notices/herald.h"
#include "cache/objects.h"
#include "cache/operators/output.h"
#include "cache/shared_index.h"
#include "cache/space.h"
#include "cache/succession.h"
#include "cache/turnstile.h"

enum {
    /* Looking ahead covers a change for each of this many bytes that an epoch may use. */
    BYTES_FOR_EACH_CHANGE_AHEAD = 640
};

struct engine {
    struct epoch epoch;
    struct objects objects;
    struct board *board;
    struct herald *herald;
    struct turn turn;
    int64_t last_feed_ms; /* How long the last turn of a feed took. */
    struct post *posts;   /* Room for one for each view. */
    bool is_recovered;
    void (*on_retirement)(void *context);
    void *retirement_context;
    _Atomic size_t memory_bytes;

    struct turnstile turnstile; /* It guards everything above. */
    pthread_mutex_t lock;       /* It guards the failure. */
    bool has_failed;
    struct error failure;

    pthread_t thread;
    bool has_thread;
};

static void hold(struct engine *engine)
{
    turnstile_enter(&engine->turnstile);
    epoch_begin(&engine->epoch);
}

static void release(struct engine *engine)
{
    turnstile_leave(&engine->turnstile);
}

static void on_feed_appended(void *context)
{
    turnstile_wake(&((struct engine *)context)->turnstile);
}

/* A backfill may run for as long as the last feed did, or a busy feed would starve it. */
static bool others_wait(void *context)
{
    struct engine *engine = context;
    bool has_had_its_share =
        engine->turn.feed || clock_steady_ms() - engine->epoch.started_ms >= engine->last_feed_ms;

    return engine->turnstile.callers_waiting > 0 || engine->turnstile.is_stopping ||
           (has_had_its_share && objects_feed_waits(&engine->objects, engine->turn.feed));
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

static void end_epoch(struct engine *engine)
{
    struct objects *objects = &engine->objects;
    struct error err;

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

    if (journal_end(feed->journal) <= feed->offset + 1 || others_wait(engine) ||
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
    end_epoch(engine);
    if (turn->feed) {
        engine->last_feed_ms = clock_steady_ms() - engine->epoch.started_ms;
    }
    return true;
}

bool engine_step(struct engine *engine)
{
    hold(engine);
    bool worked = run_epoch(engine);

    release(engine);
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

struct engine *engine_open(struct store *store, struct log *log, size_t memory_bytes,
                           struct error *err)
{
    struct engine *engine = memory_alloc(1, sizeof *engine);

    if (!epoch_init(&engine->epoch, store, log, memory_bytes, err)) {
        epoch_free(&engine->epoch);
        free(engine);
        return NULL;
    }
    shared_indexes_load(&engine->epoch);
    engine->memory_bytes = memory_bytes;
    engine->epoch.others_wait = others_wait;
    engine->epoch.context = engine;
    engine->board = board_create(store);
    engine->herald = herald_open(&engine->epoch, NOTICES_OF_VIEWS);
    if (log_outlives_store(log)) {
        board_limit_currency(engine->board, &log_standing(log)->tables_ms);
    }
    pthread_mutex_init(&engine->lock, NULL);
    turnstile_init(&engine->turnstile);
    return engine;
}

static void erase_unless_added(struct engine *engine, const char *kind, uint32_t id)
{
    struct epoch *epoch = &engine->epoch;

    if (kind == view_record_kind && !objects_view(&engine->objects, id)) {
        view_erase(epoch, id);
    } else if (kind == table_record_kind && !objects_table(&engine->objects, id)) {
        struct table *table = table_open(epoch, id, NULL);

        table_erase(table);
        table_close(table);
    } else if (kind == feed_record_kind && !objects_feed(&engine->objects, id)) {
        epoch_delete_record(epoch, kind, id);
    }
}

bool engine_recover(struct engine *engine, struct error *err)
{
    const char *const kinds[] = {view_record_kind, table_record_kind, feed_record_kind};
    struct buffer ids = {0};

    hold(engine);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        ids.length = 0;
        epoch_list_records(&engine->epoch, kinds[i], &ids);
        for (struct decoder list = {.rest = buffer_slice(&ids)}; list.rest.length;) {
            erase_unless_added(engine, kinds[i], (uint32_t)decode_big_endian(&list, 4));
        }
    }
    buffer_free(&ids);
    engine->is_recovered = true;
    end_epoch(engine);
    release(engine);
    return engine_is_healthy(engine, err);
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
    hold(engine);
    end_epoch(engine);
    release(engine);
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

void engine_close(struct engine *engine)
{
    struct objects *objects = &engine->objects;

    board_close(engine->board);
    while (objects->view_count) {
        close_view(engine, objects->views[objects->view_count - 1]);
    }
    while (objects->table_count) {
        close_table(engine, objects->tables[0]);
    }
    while (objects->feed_count) {
        close_feed(engine, objects->feeds[0]);
    }
    objects_free(objects);
    herald_close(engine->herald);
    board_release(engine->board);
    shared_indexes_free(&engine->epoch);
    epoch_free(&engine->epoch);
    free(engine->posts);
    free(engine);
}

struct board *engine_board(struct engine *engine)
{
    return engine->board;
}

void engine_set_memory(struct engine *engine, size_t memory_bytes)
{
    engine->memory_bytes = memory_bytes;
}

bool engine_is_healthy(struct engine *engine, struct error *err)
{
    pthread_mutex_lock(&engine->lock);
    bool is_healthy = !engine->has_failed;

    if (!is_healthy) {
        *err = engine->failure;
    }
    pthread_mutex_unlock(&engine->lock);
    return is_healthy;
}

void engine_add_feed(struct engine *engine, uint32_t id, struct journal *journal,
                     struct barrier_source barriers)
{
    hold(engine);
    objects_add_feed(&engine->objects, feed_open(&engine->epoch, id, journal, barriers));
    journal_watch(journal, on_feed_appended, engine);
    release(engine);
}

void engine_drop_feed(struct engine *engine, uint32_t id)
{
    hold(engine);
    close_feed(engine, objects_feed(&engine->objects, id));
    epoch_delete_record(&engine->epoch, feed_record_kind, id);
    end_epoch(engine);
    release(engine);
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
    hold(engine);
    open_table(engine, id, objects_feed(&engine->objects, feed));
    release(engine);
}

void engine_meter_table(struct engine *engine, uint32_t id, const char *connector, const char *name)
{
    hold(engine);
    table_meter_open(objects_table(&engine->objects, id), connector, name);
    release(engine);
}

void engine_drop_table(struct engine *engine, uint32_t id)
{
    hold(engine);
    struct table *table = objects_table(&engine->objects, id);

    table_erase(table);
    close_table(engine, table);
    end_epoch(engine);
    release(engine);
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
    hold(engine);
    for (size_t i = 0; i < count; i++) {
        add_view(engine, &specs[i]);
    }
    end_epoch(engine);
    release(engine);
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
    hold(engine);
    close_view(engine, objects_view(&engine->objects, id));
    view_erase(&engine->epoch, id);
    for (size_t i = 0; i < engine->objects.view_count; i++) {
        drop_relay_unless_read(engine, engine->objects.views[i]);
    }
    end_epoch(engine);
    release(engine);
}

void engine_set_indexes(struct engine *engine, uint32_t view, const struct index_spec *specs,
                        size_t count)
{
    hold(engine);
    view_set_indexes(objects_view(&engine->objects, view), specs, count);
    end_epoch(engine);
    release(engine);
}

void engine_set_pace(struct engine *engine, uint32_t view, struct pace_spec spec)
{
    hold(engine);
    pace_set(objects_view(&engine->objects, view), spec);
    end_epoch(engine);
    release(engine);
}

uint64_t engine_creation_ticket(struct engine *engine, uint32_t view)
{
    hold(engine);
    uint64_t ticket = objects_view(&engine->objects, view)->creation_ticket;

    release(engine);
    return ticket;
}

enum view_role engine_view_role(struct engine *engine, uint32_t id)
{
    hold(engine);
    enum view_role role = objects_view(&engine->objects, id)->role;

    release(engine);
    return role;
}

void engine_watch_retirement(struct engine *engine, void (*retired)(void *context), void *context)
{
    hold(engine);
    engine->on_retirement = retired;
    engine->retirement_context = context;
    release(engine);
}

bool engine_limit_feed(struct engine *engine, uint32_t view, uint32_t feed, uint64_t order,
                       int64_t patience_ms)
{
    hold(engine);
    const struct view *reader = objects_view(&engine->objects, view);
    struct feed *limited = objects_feed(&engine->objects, feed);
    bool is_in_time = reader && limited && (order == 0 || limited->order < order);

    if (limited) {
        limited->limit = (struct feed_limit){0};
    }
    if (is_in_time && patience_ms) {
        limited->limit.order = order;
        limited->limit.until_ms = clock_steady_ms() + patience_ms;
        limited->limit.ticket = order ? board_request_barrier(engine->board, reader->posting) : 0;
    }
    release(engine);
    return is_in_time;
}

bool engine_read_at_limit(struct engine *engine, uint32_t view, uint32_t feed, struct reading *out)
{
    struct error unused;

    hold(engine);
    const struct view *reader = objects_view(&engine->objects, view);
    const struct feed *limited = objects_feed(&engine->objects, feed);
    bool is_read = reader && reader->role == VIEW_SERVING && reader->is_at_rest && limited &&
                   limited->limit.until_ms &&
                   (limited->limit.is_reached || limited->mark.ticket >= limited->limit.ticket) &&
                   board_read(engine->board, reader->spec.name, out, &unused);

    release(engine);
    return is_read;
}

static uint64_t space_size(struct engine *engine, enum store_family family, uint32_t space)
{
    space_start_key(&engine->epoch.key, space);
    return store_prefix_size(engine->epoch.state.store, family, buffer_slice(&engine->epoch.key));
}

void engine_table_status(struct engine *engine, uint32_t id, struct arena *arena,
                         struct table_status *out)
{
    hold(engine);
    const struct table *table = objects_table(&engine->objects, id);

    if (!table) {
        *out = (struct table_status){0};
        release(engine);
        return;
    }
    const struct mirror *mirror = table->mirror ? table->mirror : table->incoming;
    struct error unused;

    *out = (struct table_status){.phase = table->phase, .failure = table->failure};
    if (table->phase == TABLE_LOADING) {
        out->is_reloading = table->mirror != NULL;
        out->rows_loaded = table->incoming->row_count;
        out->rows_to_load =
            table->estimated_rows > out->rows_loaded ? table->estimated_rows : out->rows_loaded;
    }
    if (mirror) {
        out->schema = schema_decode(mirror->encoded_schema, arena, &unused);
        out->row_count = mirror->row_count;
        out->size_bytes = space_size(engine, STORE_TABLES, mirror->space);
    }
    release(engine);
}

static uint64_t state_size(struct engine *engine, const struct dataflow *flow)
{
    uint64_t size = space_size(engine, STORE_STATE, flow->space);

    for (size_t i = 0; i < flow->scan_count; i++) {
        for (const struct index_use *use = flow->scans[i]->index_uses; use && use->index;
             use = use->next) {
            size += space_size(engine, STORE_STATE, use->index->space) / use->index->user_count;
        }
    }
    return size;
}

uint64_t engine_view_size(struct engine *engine, uint32_t id)
{
    hold(engine);
    const struct dataflow *flow = objects_view(&engine->objects, id)->flow;
    uint64_t size = flow ? state_size(engine, flow) : 0;
    const struct table *relayed = objects_table(&engine->objects, id);

    if (relayed && relayed->relay && relayed->mirror) {
        size += space_size(engine, STORE_TABLES, relayed->mirror->space);
    }
    release(engine);
    return size;
}
