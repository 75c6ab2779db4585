#include "cache/stream/runner.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/logger.h"
#include "cache/desks.h"
#include "cache/stream/currency.h"
#include "cache/stream/lane.h"
#include "cache/stream/shards/exchange.h"
#include "cache/stream/shards/postbox.h"
#include "cache/stream/shards/survey.h"
#include "cache/stream/stages/target.h"

enum {
    /* The epoch's own limit applies while every lane that has read anything is behind. */
    PROMPT_EPOCH_MS = 100,
    FETCH_WAIT_MS = 100, /* An epoch waits this long for records that are on their way. */
    STEPS_IN_A_TURN = 256,
    DESK_TURN_MS = 5, /* One turn of its lanes is too short to repay waking a desk's thread. */
    RETRY_MS = 250,
    /* Partitions are counted this often, and a quiet table lets go of its old snapshot. */
    INSPECTION_MS = 30000,
};

static void end_pushes(struct site *site, const struct error *err)
{
    for (size_t i = 0; i < site->query_count; i++) {
        if (!site->queries[i]->plan->target) {
            query_end(site->queries[i], PUSH_FAILED, err);
        }
    }
}

static void keep_deadline(struct runner *runner, int64_t deadline_ms)
{
    runner->deadline_ms = deadline_ms < runner->deadline_ms ? deadline_ms : runner->deadline_ms;
}

static void prepare_query(struct query *query, int64_t now_ms)
{
    bool is_retried = query->status.is_stalled && (query->is_woken || now_ms >= query->retry_ms);

    query->status.is_stalled &= !is_retried;
    if (query_can_run(query) && (is_retried || query->is_woken || query->has_backlog)) {
        query->is_woken = false;
        query->may_take_backlog = true;
        query_begin(query);
        query->may_take_backlog = false;
    }
    if (!query_can_run(query)) {
        lane_leave(query);
    } else if (!query->lane && query->topic_count && !query_awaits_client(query)) {
        lane_join(query);
    }
}

static bool work_on_backlogs(struct site *site)
{
    bool has_worked = false;

    for (size_t i = 0; i < site->query_count; i++) {
        struct query *query = site->queries[i];

        if (query->has_backlog && query_can_run(query) && !query_awaits_client(query)) {
            query_work(query, STEPS_IN_A_TURN);
            query->is_live |= !query->has_backlog && !query->topic_count;
            has_worked = true;
        } else if (query->hides_table) {
            query_reveal_table(query, STEPS_IN_A_TURN);
            has_worked = true;
        }
    }
    return has_worked;
}

static bool has_backlog(const struct site *site)
{
    for (size_t i = 0; site->postbox && i < site->query_count; i++) {
        if (site->queries[i]->has_backlog && query_can_run(site->queries[i])) {
            return true;
        }
    }
    return false;
}

static bool is_epoch_over(const struct site *site, bool is_awaited)
{
    return epoch_should_end(&site->durable) || epoch_should_end(&site->local) ||
           (is_awaited && clock_steady_ms() - site->durable.started_ms >= PROMPT_EPOCH_MS);
}

/* Returns whether any has read. */
static bool run_lanes(const struct site *site, const struct epoch *desk)
{
    bool has_read = false;

    for (struct lane *lane = site->lanes; lane; lane = lane->next) {
        if (lane->desk == desk && lane_run(lane)) {
            lane->has_read = true;
            has_read = true;
        }
    }
    return has_read;
}

static void run_desk(struct epoch *desk, void *site)
{
    int64_t until_ms = clock_steady_ms() + DESK_TURN_MS;

    while (run_lanes(site, desk) && clock_steady_ms() < until_ms && !epoch_should_end(desk)) {
    }
}

/* Returns whether it stopped with work left. Each commit costs a transaction on Kafka. */
static bool take_turns(struct site *site)
{
    int64_t worked_ms = 0;
    bool has_paused = false;
    bool is_awaited = false;

    while (!is_epoch_over(site, is_awaited)) {
        bool has_worked = work_on_backlogs(site);
        bool awaits_log = false;

        has_worked |= !has_backlog(site) && postbox_run(site->postbox);
        desks_work(&site->durable, NULL, run_desk, site);
        run_lanes(site, NULL);
        for (struct lane *lane = site->lanes; lane; lane = lane->next) {
            bool has_read = lane->has_read;

            lane->has_read = false;
            has_worked |= has_read;
            is_awaited |= has_read && follower_is_at_end(lane->follower);
            awaits_log |= lane->awaits_log;
        }
        if (has_worked) {
            worked_ms = clock_steady_ms();
        } else if (awaits_log && worked_ms && clock_steady_ms() < worked_ms + FETCH_WAIT_MS &&
                   !site->turnstile.callers_waiting) {
            turnstile_pause(&site->turnstile, worked_ms + FETCH_WAIT_MS);
            has_paused = true;
        } else {
            return has_paused; /* A pause takes the wake-ups that were meant for the next epoch. */
        }
    }
    return true;
}

static void fail(struct runner *runner, const struct error *err)
{
    runner->failure = *err;
    error_context(&runner->failure, "stream queries have stopped");
    runner->has_failed = true;
    logger_report(runner->is_interrupted ? LOGGER_WARNING : LOGGER_ERROR, &runner->failure);
    barrier_close(&runner->barrier);
}

/* On the embedded log, a table that has caught up has no lag, however long ago that was. */
static void update_time(struct query *query)
{
    struct feed_mark *mark = &query->feed.mark;
    bool is_current =
        query_can_run(query) && !query->has_backlog &&
        (query->lane ? follower_is_at_end(query->lane->follower) : !query->topic_count);

    if (is_current || mark->as_of_ms == INT64_MAX) {
        mark->as_of_ms = is_current ? INT64_MAX : clock_wall_ms();
    }
}

static void update_position(struct query *query)
{
    struct feed_mark *mark = &query->feed.mark;
    int64_t consumed = 0;

    for (size_t i = 0; i < query->topic_count; i++) {
        for (int32_t partition = 0; partition < query->topics[i].partition_count; partition++) {
            int64_t position = query->topics[i].positions[partition];

            consumed += position == FOLLOWER_UNREAD ? 0 : position;
        }
    }
    mark->position.length = 0;
    buffer_printf(&mark->position, "%" PRId64, consumed);
}

static int64_t row_count_of(const struct query *query)
{
    return target_row_count(query->stages[query->stage_count - 1]);
}

static void announce_tables(struct runner *runner)
{
    for (size_t i = 0; runner->herald && i < runner->site.query_count; i++) {
        struct query *query = runner->site.queries[i];
        struct feed *feed = &query->feed;

        if (query->posting) {
            currency_mark(query);
            update_position(query);
            herald_add(runner->herald, &(struct notice){.id = query->id,
                                                        .name = query->plan->target->name,
                                                        .feeds = &feed,
                                                        .feed_count = 1,
                                                        .shape = query->shape,
                                                        .is_at_rest = !query->hides_table,
                                                        .row_count = row_count_of(query)});
        }
    }
    herald_finish(runner->herald);
}

static void flush_stages(struct epoch *desk, void *context)
{
    const struct site *site = context;

    for (size_t i = 0; i < site->query_count; i++) {
        if (site->queries[i]->epoch == desk) {
            query_flush_stages(site->queries[i]);
        }
    }
    desk->held_bytes = 0;
}

static bool has_records(const struct epoch *epoch)
{
    bool has_any = epoch->outbox.first != NULL;

    for (size_t i = 0; i < epoch->desk_count; i++) {
        has_any |= epoch->desks[i].outbox.first != NULL;
    }
    return has_any;
}

bool runner_commit(struct runner *runner)
{
    struct site *site = &runner->site;
    struct error err;

    desks_work(&site->durable, NULL, flush_stages, site);
    for (size_t i = 0; i < site->query_count; i++) {
        query_flush(site->queries[i]);
    }
    postbox_save(site->postbox);
    bool has_written = has_records(&site->durable);

    announce_tables(runner);
    site->durable.held_bytes = 0;
    site->local.held_bytes = 0;
    if (!runner->has_failed &&
        !(epoch_commit(&site->durable, &err) && epoch_commit(&site->local, &err))) {
        fail(runner, &err);
    }
    return has_written;
}

/* What a backlog has yet to do may come of the records that it has read. */
static void leave_note(struct query *query)
{
    struct site *site = query->site;
    struct note note = {.key = {query->id, site->bay},
                        .is_running = query_can_run(query),
                        .is_busy =
                            query->hides_table || (query->has_backlog && !query->topic_count),
                        .row_count = row_count_of(query),
                        .status = query->status};

    if (!query->has_backlog) {
        stage_progress(query->stages[query->stage_count - 1], &note.done);
    }
    survey_note(site->survey, &note);
    progress_free(&note.done);
}

void runner_publish(struct runner *runner)
{
    struct site *site = &runner->site;
    struct feed **feeds = arena_alloc(&site->scratch, site->query_count, sizeof *feeds);
    struct post *posts = NULL;
    size_t count = 0;

    for (size_t i = 0; i < site->query_count && !runner->has_failed; i++) {
        struct query *query = site->queries[i];

        query_meter_update(query);
        if (query->posting && !query->hides_table) {
            if (!log_outlives_store(site->log)) {
                update_time(query);
            }
            update_position(query);
            feeds[count] = &query->feed;
            posts = arena_extend(&site->scratch, posts, count, sizeof *posts);
            posts[count++] = (struct post){
                .posting = query->posting, .shape = query->shape, .row_count = row_count_of(query)};
        }
    }
    struct publication *publication = count ? publication_create(feeds, count) : NULL;

    if (publication) {
        publication_seal(publication, &site->durable);
    }
    for (size_t i = 0; i < count; i++) {
        posts[i].publication = publication;
    }
    board_post(site->board, posts, count);
    publication_release(publication);
    arena_reset(&site->scratch);
    for (size_t i = 0; site->survey && i < site->query_count && !runner->has_failed; i++) {
        if (site->queries[i]->plan->target) {
            leave_note(site->queries[i]);
        }
    }
}

static void inspect(struct runner *runner, int64_t now_ms)
{
    struct site *site = &runner->site;

    if (now_ms >= runner->inspection_ms) {
        runner->inspection_ms = now_ms + INSPECTION_MS;
        for (struct lane *lane = site->lanes; lane; lane = lane->next) {
            lane_check_partitions(lane);
        }
        for (size_t i = 0; site->postbox && i < site->query_count; i++) {
            site->queries[i]->is_woken |= site->queries[i]->has_exchange;
            query_measure(site->queries[i]);
        }
    }
    if (site->query_count) {
        keep_deadline(runner, runner->inspection_ms);
    }
}

/* Returns whether a query has work that nothing will wake it for. */
static bool review_queries(struct runner *runner)
{
    bool has_work = false;

    for (size_t i = 0; i < runner->site.query_count; i++) {
        const struct query *query = runner->site.queries[i];

        if (query->status.is_stalled) {
            keep_deadline(runner, query->retry_ms);
        }
        has_work |=
            query_can_run(query) &&
            (query->has_backlog || query->is_woken || (query->topic_count && !query->lane)) &&
            !query_awaits_client(query);
    }
    return has_work;
}

bool runner_run_epoch(struct runner *runner)
{
    struct site *site = &runner->site;
    int64_t now_ms = clock_steady_ms();

    runner->deadline_ms = INT64_MAX;
    if (runner->has_failed || runner->is_interrupted) {
        error_set(&site->error, ERROR_UNAVAILABLE, "the server is stopping");
        end_pushes(site, runner->has_failed ? &runner->failure : &site->error);
        return false;
    }
    inspect(runner, now_ms);
    for (size_t i = 0; i < site->query_count; i++) {
        prepare_query(site->queries[i], now_ms);
    }
    if (!barrier_prepare(&runner->barrier)) {
        keep_deadline(runner, clock_steady_ms() + RETRY_MS);
    }
    epoch_begin(&site->durable);
    epoch_begin(&site->local);
    bool has_work = take_turns(site);

    has_work |= barrier_advance(&runner->barrier, runner_commit(runner));
    runner_publish(runner);
    barrier_answer(&runner->barrier);
    if (site->survey && runner->herald && !runner->has_failed) {
        has_work |= currency_review(site);
        keep_deadline(runner, postbox_tidy(site->postbox));
    }
    lanes_tidy(site);
    return review_queries(runner) || has_work || runner->has_failed;
}
