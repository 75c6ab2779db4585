#include "cache/stream/streams.h"

#include <stdlib.h>

#include "base/budget.h"
#include "base/clock.h"
#include "base/thread.h"
#include "cache/desks.h"
#include "cache/space.h"
#include "cache/stream/lane.h"
#include "cache/stream/runner.h"
#include "cache/stream/shards/postbox.h"
#include "cache/stream/shards/routing.h"
#include "cache/stream/shards/survey.h"
#include "cache/stream/stages/target.h"
#include "format/registry/watch.h"
#include "log/topics.h"

/* While there are queries, the engine's shares of memory are split in these eighths. */
enum {
    VIEWS_PART = 4,
    PERSISTENT_PART = 3,
    PUSH_PART = 1,
    /* If some are spread, these are left at home, and the other bays share the persistent part. */
    LESSER_VIEWS_PART = 3,
    LESSER_PERSISTENT_PART = 1,
};

enum {
    LEAST_EPOCH_BYTES = 64 * 1024
};

struct streams {
    struct runner runner;
    struct engine *engine;
    struct registry_watch *watch; /* NULL if there is no registry. */
    _Atomic size_t memory_bytes;
    size_t engine_bytes;
    uint32_t push_count;
    pthread_t thread;
    bool has_thread;
};

static struct site *enter(struct streams *streams)
{
    turnstile_enter(&streams->runner.site.turnstile);
    return &streams->runner.site;
}

static void share_memory(struct streams *streams)
{
    struct site *site = &streams->runner.site;
    size_t eighth = streams->memory_bytes / 8;
    bool is_lesser = survey_has_spread_query(site->survey);
    size_t views_part = is_lesser ? LESSER_VIEWS_PART : site->query_count ? VIEWS_PART : 8;

    if (!streams->engine) {
        epoch_set_memory(&site->durable, streams->memory_bytes);
    } else if (streams->engine_bytes != eighth * views_part) {
        streams->engine_bytes = eighth * views_part;
        engine_set_memory(streams->engine, streams->engine_bytes);
        epoch_set_memory(&site->durable,
                         eighth * (is_lesser ? LESSER_PERSISTENT_PART : PERSISTENT_PART));
    }
}

static void leave(struct streams *streams)
{
    share_memory(streams);
    turnstile_leave(&streams->runner.site.turnstile);
}

void streams_set_memory(struct streams *streams, size_t memory_bytes)
{
    streams->memory_bytes = memory_bytes;
}

size_t streams_spread_memory(size_t memory_bytes, size_t bay_count)
{
    return budget_part(memory_bytes, PERSISTENT_PART, 8 * bay_count);
}

static bool others_wait(void *context)
{
    const struct runner *runner = context;

    return runner->site.turnstile.callers_waiting > 0 || runner->is_interrupted;
}

static bool open_epoch(struct streams *streams, struct epoch *epoch,
                       const struct streams_spec *spec, size_t memory_bytes, struct error *err)
{
    bool is_open = epoch_init(epoch, spec->store, spec->log, memory_bytes, err);

    epoch->others_wait = others_wait;
    epoch->context = &streams->runner;
    return is_open;
}

static void wake(void *streams)
{
    streams_wake(streams);
}

struct streams *streams_open(const struct streams_spec *spec, struct error *err)
{
    struct streams *streams = memory_alloc(1, sizeof *streams);
    struct site *site = &streams->runner.site;

    streams->engine = spec->engine;
    streams->memory_bytes = spec->memory_bytes;
    site->log = spec->log;
    site->board = spec->engine ? engine_board(spec->engine) : spec->board;
    site->bay = spec->bay;
    site->survey = spec->survey;
    if (spec->registry) {
        streams->watch = registry_watch_open(spec->registry);
        site->registry = registry_watch_settings(streams->watch);
    }
    site->processing_log = spec->processing_log;
    site->logs_rows = spec->logs_rows;
    pthread_mutex_init(&site->log_lock, NULL);
    turnstile_init(&site->turnstile);
    barrier_init(&streams->runner.barrier, site);
    size_t eighth = spec->engine ? spec->memory_bytes / 8 : 0;
    size_t durable_bytes = spec->engine ? eighth * PERSISTENT_PART : spec->memory_bytes;
    bool is_open = open_epoch(streams, &site->durable, spec, durable_bytes, err);

    is_open &= open_epoch(streams, &site->local, spec, eighth * PUSH_PART + LEAST_EPOCH_BYTES, err);
    site->local.is_local = true;
    desks_open(&site->durable, spec->thread_count, "streams");
    if (is_open && spec->bay != HOME_BAY) {
        site->postbox = postbox_open(site, spec->slot_count, err);
        is_open = site->postbox != NULL;
    }
    if (site->survey) {
        survey_join(site->survey, site->bay, wake, streams);
    }
    if (!is_open) {
        streams_close(streams);
        return NULL;
    }
    return streams;
}

struct query *site_find_query(const struct site *site, uint32_t id)
{
    for (size_t i = 0; i < site->query_count; i++) {
        if (site->queries[i]->plan->target && site->queries[i]->id == id) {
            return site->queries[i];
        }
    }
    return NULL;
}

/* A query that replaces another goes on with the state that is cached at that one's desk. */
static void list_query(struct site *site, struct query *query, const struct query *replaced)
{
    query_seat(query, desks_take(query->epoch, replaced ? replaced->epoch : NULL));
    site->queries = memory_resize(site->queries, site->query_count + 1, sizeof query);
    site->queries[site->query_count++] = query;
    query_open(query);
}

static void close_query(struct site *site, struct query *query)
{
    size_t index = 0;

    while (site->queries[index] != query) {
        index++;
    }
    site->query_count--;
    memmove(&site->queries[index], &site->queries[index + 1],
            (site->query_count - index) * sizeof query);
    lane_leave(query);
    desks_leave(query->epoch);
    if (query->posting) {
        board_remove(site->board, query->posting);
    }
    query_destroy(query);
}

static void erase_query(struct site *site, uint32_t id)
{
    epoch_drop_space(&site->durable, STORE_STATE, SPACE_OF_QUERIES | id);
    epoch_delete_record(&site->durable, query_record_kind, id);
}

/* A crash leaves their state behind. */
static void erase_push_queries(struct epoch *epoch)
{
    struct store_iterator *iterator =
        store_iterator_create(epoch->state.store, NULL, STORE_STATE, true);
    struct slice key;
    struct slice value;

    for (uint32_t space = SPACE_OF_PUSH_QUERIES;; space++) {
        space_start_key(&epoch->key, space);
        store_iterator_seek(iterator, buffer_slice(&epoch->key), slice_of("\xff"));
        if (!state_found(&epoch->state,
                         store_iterator_next(iterator, &key, &value, &epoch->state.error))) {
            break;
        }
        space = (uint32_t)decode_big_endian(&(struct decoder){.rest = key}, SPACE_BYTES);
        epoch_drop_space(epoch, STORE_STATE, space);
    }
    store_iterator_destroy(iterator);
}

static void *run_thread(void *argument)
{
    struct streams *streams = argument;
    struct runner *runner = &streams->runner;

    for (int64_t deadline_ms = 0; turnstile_begin_turn(&runner->site.turnstile, deadline_ms);) {
        share_memory(streams);
        bool may_have_work = runner_run_epoch(runner);

        deadline_ms = runner->deadline_ms;
        turnstile_end_turn(&runner->site.turnstile, may_have_work);
    }
    return NULL;
}

bool streams_start(struct streams *streams, struct error *err)
{
    struct site *site = enter(streams);
    struct buffer ids = {0};

    epoch_list_records(&site->durable, query_record_kind, &ids);
    for (struct decoder list = {.rest = buffer_slice(&ids)}; list.rest.length;) {
        uint32_t id = (uint32_t)decode_big_endian(&list, sizeof id);

        if (!site_find_query(site, id)) {
            erase_query(site, id);
        }
    }
    buffer_free(&ids);
    erase_push_queries(&site->local);
    streams->runner.herald = herald_open(&site->durable, NOTICES_OF_TABLES);
    runner_commit(&streams->runner);
    leave(streams);
    thread_start(&streams->thread, "streams", run_thread, streams);
    streams->has_thread = true;
    return streams_is_healthy(streams, err);
}

void streams_interrupt(struct streams *streams)
{
    streams->runner.is_interrupted = true;
    barrier_close(&streams->runner.barrier);
    streams_wake(streams);
}

void streams_close(struct streams *streams)
{
    struct site *site = &streams->runner.site;

    turnstile_stop(&site->turnstile);
    if (streams->has_thread) {
        pthread_join(streams->thread, NULL);
    }
    if (site->survey) {
        survey_leave(site->survey, site->bay);
    }
    postbox_close(site->postbox);
    while (site->query_count) {
        close_query(site, site->queries[site->query_count - 1]);
    }
    lanes_tidy(site);
    if (streams->watch) {
        registry_watch_close(streams->watch);
    }
    herald_close(streams->runner.herald);
    epoch_free(&site->durable);
    epoch_free(&site->local);
    arena_free(&site->scratch);
    free(site->queries);
    free(streams);
}

bool streams_is_healthy(struct streams *streams, struct error *err)
{
    if (streams->runner.has_failed) {
        *err = streams->runner.failure;
        return false;
    }
    return true;
}

static void post_table(struct streams *streams, struct query *query)
{
    struct feed *feed = &query->feed;

    feed->id = query->id;
    feed->barriers =
        (struct barrier_source){.request = barrier_request, .context = &streams->runner.barrier};
    feed->mark.as_of_ms = log_outlives_store(query->site->log) ? 0 : clock_wall_ms();
    query->shape = target_shape(query->plan->target, query->id);
    query->posting =
        board_add(query->site->board, query->plan->target->name, &feed, 1, &query->writes);
}

json_t *streams_place(struct streams *streams, const struct stream_plan *plan,
                      struct placement_wish wish, struct error *err)
{
    struct placement home = placement_read(NULL);
    struct query *query = query_create(&streams->runner.site, plan, "", &home);
    json_t *placement = query_find_start(query, err) ? routing_place(query, wish, err) : NULL;

    query_destroy(query);
    return placement;
}

static bool find_start(struct query *query, const struct placement *placement, struct error *err)
{
    struct progress start = {0};

    if (!placement->start) {
        return query_find_start(query, err);
    }
    progress_of_json(placement->start, &start);
    query_start_at(query, &start);
    progress_free(&start);
    return true;
}

bool streams_add(struct streams *streams, const struct stream_query_spec *spec, struct error *err)
{
    struct site *site = enter(streams);
    struct query *replaced = site_find_query(site, spec->id);
    struct placement placement = placement_read(spec->placement);
    struct query *query = query_create(site, spec->plan, spec->name, &placement);

    if (replaced && replaced->has_unsaved_mail) {
        query_save(replaced);
        runner_commit(&streams->runner);
    }
    query->plan_arena = *spec->arena;
    *spec->arena = (struct arena){0};
    query->id = spec->id;
    query->space = SPACE_OF_QUERIES | spec->id;
    query->is_paused = spec->is_paused;
    bool is_new = !query_restore(query);

    if (!streams_is_healthy(streams, err) || (is_new && !find_start(query, &placement, err))) {
        query_destroy(query);
        leave(streams);
        return false;
    }
    list_query(site, query, replaced);
    if (spec->plan->is_queryable) {
        post_table(streams, query);
    }
    if (replaced) {
        query->current_ms = replaced->current_ms;
        close_query(site, replaced);
    }
    if (is_new) {
        query_save(query);
    }
    runner_commit(&streams->runner);
    runner_publish(&streams->runner);
    leave(streams);
    return streams_is_healthy(streams, err) && (!is_new || log_sync(site->log, err));
}

void streams_set_paused(struct streams *streams, uint32_t id, bool is_paused)
{
    struct query *query = site_find_query(enter(streams), id);

    if (query) {
        query->is_paused = is_paused;
    }
    leave(streams);
}

void streams_drop(struct streams *streams, uint32_t id)
{
    struct site *site = enter(streams);
    struct query *query = site_find_query(site, id);

    if (query) {
        close_query(site, query);
    }
    erase_query(site, id);
    runner_commit(&streams->runner);
    leave(streams);
}

static void forget_topic(struct query *query, const char *name)
{
    for (size_t i = 0; query->plan->target && i < query->topic_count; i++) {
        if (strcmp(query->topics[i].name, name) == 0) {
            lane_leave(query);
            query->topics[i].partition_count = 0;
            query->knows_topics = false;
            query_save(query);
        }
    }
}

bool streams_delete_topic(struct streams *streams, const char *name, struct error *err)
{
    struct site *site = enter(streams);
    bool is_deleted = topics_delete(site->log, name, err);

    for (size_t i = 0; is_deleted && i < site->query_count; i++) {
        forget_topic(site->queries[i], name);
    }
    runner_commit(&streams->runner);
    leave(streams);
    return is_deleted;
}

void streams_status(struct streams *streams, uint32_t id, struct stream_query_status *out)
{
    struct site *site = enter(streams);
    struct query *query = site_find_query(site, id);

    *out = (struct stream_query_status){0};
    if (query) {
        query_measure(query);
        *out = query->status;
    } else if (site->survey) {
        *out = survey_sum(site->survey, id).status;
    }
    leave(streams);
}

bool streams_settle(struct streams *streams, int64_t timeout_ms, struct error *err)
{
    if (barrier_await(&streams->runner.barrier, timeout_ms)) {
        return true;
    }
    if (streams_is_healthy(streams, err)) {
        error_set(err, ERROR_UNAVAILABLE, "the queries have not caught up in time");
    }
    return false;
}

struct push_query *streams_open_push(struct streams *streams, const struct push_spec *spec,
                                     struct error *err)
{
    struct placement home = placement_read(NULL);
    struct query *query = query_create(&streams->runner.site, spec->plan, spec->name, &home);

    if (!streams_is_healthy(streams, err) || !query_find_start(query, err)) {
        query_destroy(query);
        return NULL;
    }
    struct site *site = enter(streams);

    query->client = *spec;
    /* No key may begin with 0xff, and VERIFY has the space before that. */
    query->space =
        SPACE_OF_PUSH_QUERIES + streams->push_count++ % (0xfeffffff - SPACE_OF_PUSH_QUERIES);
    list_query(site, query, NULL);
    if (spec->plan->limit == 0) {
        query_end(query, PUSH_LIMIT_REACHED, NULL);
    }
    leave(streams);
    return (struct push_query *)query;
}

void streams_close_push(struct streams *streams, struct push_query *push)
{
    struct query *query = (struct query *)push;
    struct site *site = enter(streams);

    if (query_is_stateful(query)) {
        epoch_drop_space(&site->local, STORE_STATE, query->space);
    }
    close_query(site, query);
    leave(streams);
}

void streams_wake(struct streams *streams)
{
    turnstile_wake(&streams->runner.site.turnstile);
}

bool streams_end_push(struct streams *streams, const char *name)
{
    struct site *site = enter(streams);
    bool is_found = false;

    for (size_t i = 0; i < site->query_count; i++) {
        struct query *query = site->queries[i];

        if (!query->plan->target && !query->has_ended && strcmp(query->name, name) == 0) {
            query_end(query, PUSH_COMPLETED, NULL);
            is_found = true;
        }
    }
    leave(streams);
    return is_found;
}
