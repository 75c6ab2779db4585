#include "cache/stream/shards/survey.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/thread.h"
#include "log/topics.h"

enum {
    SOUNDING_MS = 500,
    COUNTING_MS = 30000, /* As often as lanes count their partitions. */
    RETRY_MS = 250,
};

/* Of one query on the thread's roll. */
struct gauge {
    struct followed_topic *topics; /* With no positions. */
    int64_t counted_ms;
    struct progress ends;
    int64_t sounded_ms; /* What `current_ms` becomes when the ends are reached, or 0. */
    int64_t current_ms;
};

struct survey {
    struct log *log;
    void (*on_news)(void *context);
    void *context;
    pthread_t thread;
    _Atomic bool has_spread_query;

    /* The thread lets go of it while it asks the broker. */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool is_changed;
    bool is_closing;
    struct roll *latest_roll;
    struct notes notes;
    bool is_joined[MOST_BAYS];
    struct {
        void (*wake)(void *context);
        void *context;
    } bays[MOST_BAYS];
    uint64_t asked;
    uint64_t passed;

    /* Only the thread changes the rest. */
    struct roll *roll;
    struct gauge *gauges;
    int64_t sounding_ms;
    uint64_t taken; /* The ticket under way, if it has not passed. */
    size_t turn;    /* The query that it waits for. */
    struct progress goal;
    bool has_goal;
};

static void tell_thread(struct survey *survey)
{
    survey->is_changed = true;
    pthread_cond_signal(&survey->changed);
}

static struct gauge *find_gauge(const struct survey *survey, uint32_t id)
{
    const struct roll_query *query = survey->roll ? roll_find(survey->roll, id) : NULL;

    return query ? &survey->gauges[query - survey->roll->queries] : NULL;
}

static void free_gauges(struct survey *survey)
{
    for (size_t i = 0; survey->roll && i < survey->roll->count; i++) {
        free(survey->gauges[i].topics);
        progress_free(&survey->gauges[i].ends);
    }
    free(survey->gauges);
    roll_release(survey->roll);
}

static void adopt_roll(struct survey *survey)
{
    struct roll *roll = roll_retain(survey->latest_roll);
    struct gauge *gauges = memory_alloc(roll->count + 1, sizeof *gauges);

    for (size_t i = 0; i < roll->count; i++) {
        const struct gauge *old = find_gauge(survey, roll->queries[i].id);
        size_t count = json_array_size(roll->queries[i].placement.topics);

        gauges[i].topics = memory_alloc(count + 1, sizeof *gauges[i].topics);
        gauges[i].current_ms = old ? old->current_ms : 0;
    }
    free_gauges(survey);
    survey->roll = roll;
    survey->gauges = gauges;
    survey->sounding_ms = 0;
    survey->turn = 0;
    survey->has_goal = false;
}

static bool read_ends(struct survey *survey, size_t index, struct progress *out, struct error *err)
{
    json_t *names = survey->roll->queries[index].placement.topics;
    struct gauge *gauge = &survey->gauges[index];
    bool must_count = !gauge->counted_ms || clock_steady_ms() > gauge->counted_ms + COUNTING_MS;
    bool is_read = true;

    pthread_mutex_unlock(&survey->lock);
    for (size_t i = 0; must_count && is_read && i < json_array_size(names); i++) {
        struct followed_topic *topic = &gauge->topics[i];

        topic->name = json_string_value(json_array_get(names, i));
        is_read = topics_count_partitions(survey->log, topic->name, &topic->partition_count, err);
        gauge->counted_ms = clock_steady_ms();
    }
    is_read =
        is_read && progress_read_ends(out, survey->log, gauge->topics, json_array_size(names), err);
    gauge->counted_ms = is_read ? gauge->counted_ms : 0;
    pthread_mutex_lock(&survey->lock);
    return is_read;
}

enum standing {
    STANDS_BEHIND,
    STANDS_STILL, /* It is paused or stalled. */
    STANDS_THROUGH,
};

static enum standing judge(const struct survey *survey, size_t index, const struct progress *ends)
{
    const struct roll_query *query = &survey->roll->queries[index];
    enum standing standing = STANDS_THROUGH;

    for (uint32_t shard = 0; shard < query->placement.shard_count; shard++) {
        const struct note *note =
            notes_find(&survey->notes, query->id, query->placement.first_bay + shard);

        if (query->is_paused || (note && note->status.is_stalled)) {
            return STANDS_STILL;
        }
        if (!note || !note->is_running || note->is_busy || !progress_covers(&note->done, ends)) {
            standing = STANDS_BEHIND;
        }
    }
    return standing;
}

/* Its topics hold all that other queries will write for the time that this returns. */
static int64_t complete_as_of(const struct survey *survey, size_t index)
{
    const struct roll *roll = survey->roll;
    int64_t time_ms = clock_wall_ms();

    for (size_t i = 0; i < index; i++) {
        if (survey->gauges[i].current_ms < time_ms &&
            roll_query_feeds(&roll->queries[i], &roll->queries[index])) {
            time_ms = survey->gauges[i].current_ms;
        }
    }
    return time_ms;
}

static bool settle_gauge(struct survey *survey, size_t index)
{
    struct gauge *gauge = &survey->gauges[index];

    if (!gauge->sounded_ms || judge(survey, index, &gauge->ends) != STANDS_THROUGH) {
        return false;
    }
    gauge->current_ms =
        gauge->sounded_ms > gauge->current_ms ? gauge->sounded_ms : gauge->current_ms;
    gauge->sounded_ms = 0;
    return true;
}

/* A query that is behind keeps its sounding until it has reached that. Returns whether any moved.
 */
static bool sound(struct survey *survey)
{
    bool is_due = survey->roll->has_table && clock_steady_ms() >= survey->sounding_ms;
    bool is_in_reach = is_due;
    bool has_moved = false;
    struct error err;

    for (size_t i = 0; i < survey->roll->count && !survey->is_closing; i++) {
        struct gauge *gauge = &survey->gauges[i];
        bool is_free = !gauge->sounded_ms || judge(survey, i, &gauge->ends) != STANDS_BEHIND ||
                       clock_steady_ms() > gauge->counted_ms + COUNTING_MS * 10;

        has_moved |= settle_gauge(survey, i);
        if (is_in_reach && is_free) {
            int64_t time_ms = complete_as_of(survey, i);
            bool is_read = read_ends(survey, i, &gauge->ends, &err);

            gauge->sounded_ms = is_read ? time_ms : 0;
            is_in_reach = is_read || err.code != ERROR_UNAVAILABLE;
            has_moved |= settle_gauge(survey, i);
        }
    }
    survey->sounding_ms = is_due ? clock_steady_ms() + SOUNDING_MS : survey->sounding_ms;
    return has_moved;
}

/* The queries take turns, in order. Returns whether a ticket has passed. */
static bool work_on_ticket(struct survey *survey)
{
    struct error err;

    if (survey->taken == survey->passed) {
        survey->taken = survey->asked;
        survey->turn = 0;
    }
    if (survey->taken == survey->passed) {
        return false;
    }
    for (; survey->turn < survey->roll->count; survey->turn++) {
        survey->has_goal = survey->has_goal || read_ends(survey, survey->turn, &survey->goal, &err);
        if (survey->has_goal ? judge(survey, survey->turn, &survey->goal) == STANDS_BEHIND
                             : err.code == ERROR_UNAVAILABLE) {
            return false;
        }
        survey->has_goal = false;
    }
    survey->passed = survey->taken;
    survey->is_changed = true;
    return true;
}

static int64_t next_deadline(const struct survey *survey)
{
    if (survey->taken > survey->passed) {
        return clock_steady_ms() + RETRY_MS;
    }
    return survey->roll && survey->roll->has_table ? survey->sounding_ms : INT64_MAX;
}

static void *run_thread(void *argument)
{
    struct survey *survey = argument;

    pthread_mutex_lock(&survey->lock);
    while (!survey->is_closing) {
        survey->is_changed = false;
        if (survey->roll != survey->latest_roll) {
            adopt_roll(survey);
        }
        bool has_moved = survey->roll && work_on_ticket(survey);

        has_moved |= survey->roll && sound(survey);
        for (size_t bay = 0; has_moved && bay < MOST_BAYS; bay++) {
            if (survey->is_joined[bay]) {
                survey->bays[bay].wake(survey->bays[bay].context);
            }
        }
        if (!survey->is_changed) {
            clock_wait_until(&survey->changed, &survey->lock, next_deadline(survey));
        }
    }
    pthread_mutex_unlock(&survey->lock);
    return NULL;
}

struct survey *survey_open(struct log *log, void (*on_news)(void *context), void *context)
{
    struct survey *survey = memory_alloc(1, sizeof *survey);

    survey->log = log;
    survey->on_news = on_news;
    survey->context = context;
    pthread_mutex_init(&survey->lock, NULL);
    pthread_cond_init(&survey->changed, NULL);
    thread_start(&survey->thread, "survey", run_thread, survey);
    return survey;
}

void survey_close(struct survey *survey)
{
    pthread_mutex_lock(&survey->lock);
    survey->is_closing = true;
    tell_thread(survey);
    pthread_mutex_unlock(&survey->lock);
    pthread_join(survey->thread, NULL);
    free_gauges(survey);
    roll_release(survey->latest_roll);
    notes_prune(&survey->notes, NULL);
    progress_free(&survey->goal);
    free(survey);
}

void survey_set_roll(struct survey *survey, struct roll *roll)
{
    pthread_mutex_lock(&survey->lock);
    roll_release(survey->latest_roll);
    survey->latest_roll = roll_retain(roll);
    survey->has_spread_query = roll->has_spread_query;
    notes_prune(&survey->notes, roll);
    tell_thread(survey);
    pthread_mutex_unlock(&survey->lock);
}

struct roll *survey_roll(struct survey *survey)
{
    pthread_mutex_lock(&survey->lock);
    struct roll *roll = roll_retain(survey->latest_roll);

    pthread_mutex_unlock(&survey->lock);
    return roll;
}

bool survey_has_spread_query(const struct survey *survey)
{
    return survey && survey->has_spread_query;
}

bool survey_is_dropped(struct survey *survey, uint32_t id)
{
    struct roll *roll = survey_roll(survey);
    bool is_dropped = roll && id <= roll->last_id && !roll_find(roll, id);

    roll_release(roll);
    return is_dropped;
}

void survey_join(struct survey *survey, uint32_t bay, void (*wake)(void *context), void *context)
{
    pthread_mutex_lock(&survey->lock);
    survey->is_joined[bay] = true;
    survey->bays[bay].wake = wake;
    survey->bays[bay].context = context;
    pthread_mutex_unlock(&survey->lock);
    survey->on_news(survey->context);
}

void survey_leave(struct survey *survey, uint32_t bay)
{
    pthread_mutex_lock(&survey->lock);
    survey->is_joined[bay] = false;
    pthread_mutex_unlock(&survey->lock);
}

void survey_note(struct survey *survey, const struct note *note)
{
    pthread_mutex_lock(&survey->lock);
    bool is_news = notes_put(&survey->notes, note);

    if (is_news) {
        tell_thread(survey);
    }
    pthread_mutex_unlock(&survey->lock);
    if (is_news) {
        survey->on_news(survey->context);
    }
}

json_t *survey_export(struct survey *survey)
{
    pthread_mutex_lock(&survey->lock);
    json_t *notes = notes_export(&survey->notes, survey->is_joined);

    pthread_mutex_unlock(&survey->lock);
    return notes;
}

void survey_import(struct survey *survey, json_t *notes, const bool is_owned[MOST_BAYS])
{
    bool is_wanted[MOST_BAYS];

    pthread_mutex_lock(&survey->lock);
    for (size_t bay = 0; bay < MOST_BAYS; bay++) {
        is_wanted[bay] = is_owned[bay] && !survey->is_joined[bay];
    }
    notes_import(&survey->notes, notes, is_wanted);
    tell_thread(survey);
    pthread_mutex_unlock(&survey->lock);
}

int64_t survey_current_ms(struct survey *survey, uint32_t id)
{
    pthread_mutex_lock(&survey->lock);
    const struct gauge *gauge = find_gauge(survey, id);
    int64_t current_ms = gauge ? gauge->current_ms : 0;

    pthread_mutex_unlock(&survey->lock);
    return current_ms;
}

static void add_status(struct stream_query_status *sum, const struct stream_query_status *status)
{
    if (status->is_stalled) {
        sum->is_stalled = true;
        sum->trouble = status->trouble;
    }
    sum->records_read += status->records_read;
    sum->records_written += status->records_written;
    sum->records_skipped += status->records_skipped;
    sum->rows_failed += status->rows_failed;
    sum->records_late += status->records_late;
    sum->state_bytes += status->state_bytes;
    if (status->last_record_ms > sum->last_record_ms) {
        sum->last_record_ms = status->last_record_ms;
    }
}

struct survey_sum survey_sum(struct survey *survey, uint32_t id)
{
    struct survey_sum sum = {0};
    struct progress done = {0};

    pthread_mutex_lock(&survey->lock);
    const struct roll_query *query = roll_find(survey->latest_roll, id);

    for (uint32_t shard = 0; query && shard < query->placement.shard_count; shard++) {
        const struct note *note =
            notes_find(&survey->notes, id, query->placement.first_bay + shard);

        if (note) {
            sum.row_count += note->row_count;
            add_status(&sum.status, &note->status);
            (done.count ? progress_lower : progress_copy)(&done, &note->done);
        }
    }
    pthread_mutex_unlock(&survey->lock);
    for (size_t i = 0; i < done.count; i++) {
        sum.position += done.offsets[i] == FOLLOWER_UNREAD ? 0 : done.offsets[i];
    }
    progress_free(&done);
    return sum;
}

uint64_t survey_ask(struct survey *survey)
{
    pthread_mutex_lock(&survey->lock);
    uint64_t ticket = ++survey->asked;

    tell_thread(survey);
    pthread_mutex_unlock(&survey->lock);
    return ticket;
}

bool survey_has_passed(struct survey *survey, uint64_t ticket)
{
    pthread_mutex_lock(&survey->lock);
    bool has_passed = survey->passed >= ticket;

    pthread_mutex_unlock(&survey->lock);
    return has_passed;
}
