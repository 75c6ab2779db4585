#include "cache/stream/barrier.h"

#include "base/clock.h"
#include "cache/stream/lane.h"
#include "cache/stream/shards/survey.h"

void barrier_init(struct barrier *barrier, struct site *site)
{
    barrier->site = site;
    pthread_mutex_init(&barrier->lock, NULL);
    pthread_cond_init(&barrier->passed, NULL);
}

static bool is_read(const struct site *site, const char *topic)
{
    const struct lane *lane = site->lanes;

    while (lane && !lane_reads_topic(lane, topic)) {
        lane = lane->next;
    }
    return lane != NULL;
}

static size_t count_links(const struct site *site)
{
    size_t count = site->processing_log && is_read(site, site->processing_log);

    for (size_t i = 0; i < site->query_count; i++) {
        const struct stream_plan *plan = site->queries[i]->plan;

        count += plan->target && !plan->writes_no_topic && is_read(site, plan->target->topic);
    }
    return count;
}

static void take_requests(struct barrier *barrier)
{
    struct site *site = barrier->site;

    pthread_mutex_lock(&barrier->lock);
    bool is_asked = barrier->asked > barrier->taken;

    barrier->taken = barrier->asked;
    barrier->taken_ticket = barrier->asked_ticket;
    pthread_mutex_unlock(&barrier->lock);
    barrier->rounds_left = !is_asked ? 0 : site->postbox ? 1 : 1 + count_links(site);
    barrier->survey_ticket =
        is_asked && survey_has_spread_query(site->survey) ? survey_ask(site->survey) : 0;
}

/* Away from home there are no push queries, so the survey's word is enough. */
bool barrier_prepare(struct barrier *barrier)
{
    struct site *site = barrier->site;
    struct error err;

    if (barrier->rounds_left == 0) {
        take_requests(barrier);
    }
    if (barrier->rounds_left == 0 || barrier->has_goals ||
        (barrier->survey_ticket && !survey_has_passed(site->survey, barrier->survey_ticket))) {
        return true;
    }
    for (struct lane *lane = site->postbox ? NULL : site->lanes; lane; lane = lane->next) {
        if (lane->query_count && !lane_set_goals(lane, &err) && err.code == ERROR_UNAVAILABLE) {
            return false;
        }
    }
    barrier->has_goals = true;
    barrier->has_written = false;
    return true;
}

static bool has_reached_goals(const struct site *site)
{
    for (const struct lane *lane = site->lanes; lane; lane = lane->next) {
        if (!lane_has_reached_goals(lane)) {
            return false;
        }
    }
    for (size_t i = 0; i < site->query_count; i++) {
        const struct query *query = site->queries[i];

        if (query_can_run(query) && query->has_backlog && !query_awaits_client(query)) {
            return false;
        }
    }
    return true;
}

/* The survey passes over a query that has a stalled shard, wherever that is. */
static bool has_kept_up(const struct query *query)
{
    return query_can_run(query) && (!placement_is_spread(&query->placement) ||
                                    !survey_sum(query->site->survey, query->id).status.is_stalled);
}

bool barrier_advance(struct barrier *barrier, bool has_written)
{
    const struct site *site = barrier->site;

    barrier->has_written |= has_written;
    if (!barrier->has_goals || !(site->postbox || has_reached_goals(site))) {
        return false;
    }
    barrier->has_goals = false;
    barrier->rounds_left = barrier->has_written ? barrier->rounds_left - 1 : 0;
    for (size_t i = 0; barrier->rounds_left == 0 && i < site->query_count; i++) {
        if (has_kept_up(site->queries[i])) {
            site->queries[i]->feed.mark.ticket = barrier->taken_ticket;
        }
    }
    return true;
}

void barrier_answer(struct barrier *barrier)
{
    pthread_mutex_lock(&barrier->lock);
    if (barrier->rounds_left == 0 && barrier->answered < barrier->taken) {
        barrier->answered = barrier->taken;
        pthread_cond_broadcast(&barrier->passed);
    }
    pthread_mutex_unlock(&barrier->lock);
}

void barrier_request(void *context, uint64_t ticket)
{
    struct barrier *barrier = context;

    pthread_mutex_lock(&barrier->lock);
    barrier->asked++;
    barrier->asked_ticket = ticket;
    pthread_mutex_unlock(&barrier->lock);
    turnstile_wake(&barrier->site->turnstile);
}

bool barrier_await(struct barrier *barrier, int64_t timeout_ms)
{
    int64_t deadline_ms = clock_steady_ms() + timeout_ms;

    pthread_mutex_lock(&barrier->lock);
    uint64_t wanted = ++barrier->asked;

    turnstile_wake(&barrier->site->turnstile);
    while (barrier->answered < wanted && !barrier->is_closed && clock_steady_ms() < deadline_ms) {
        clock_wait_until(&barrier->passed, &barrier->lock, deadline_ms);
    }
    bool has_passed = barrier->answered >= wanted;

    pthread_mutex_unlock(&barrier->lock);
    return has_passed;
}

void barrier_close(struct barrier *barrier)
{
    pthread_mutex_lock(&barrier->lock);
    barrier->is_closed = true;
    pthread_cond_broadcast(&barrier->passed);
    pthread_mutex_unlock(&barrier->lock);
}
