#include "cache/stream/currency.h"

#include "base/clock.h"
#include "cache/stream/lane.h"

enum {
    SOUNDING_MS = 500,
    /* A table that is this far behind the most current one stops holding the shared time back. */
    STRAGGLER_MS = 1500,
    /* The changelog's watcher finds out that the broker is down, so this thread need not wait. */
    OUT_OF_REACH_MS = 1000,
};

static int64_t earlier(int64_t first_ms, int64_t second_ms)
{
    return first_ms < second_ms ? first_ms : second_ms;
}

static bool keeps_up(const struct query *table)
{
    return table->current_ms >= table->site->most_current_ms - STRAGGLER_MS;
}

static int64_t mark_of(const struct query *table)
{
    bool can_share = table->current_ms && keeps_up(table) &&
                     table->current_ms >= log_standing(table->site->log)->tables_ms;

    /* One that is hidden still gives its last answer, with that answer's mark. */
    if (table->hides_table) {
        return table->feed.mark.as_of_ms;
    }
    return can_share ? INT64_MAX : table->current_ms;
}

void currency_mark(struct query *table)
{
    table->feed.mark.as_of_ms = mark_of(table);
}

/* Its topics hold all that other queries will write for the time that this returns. */
static int64_t complete_as_of(const struct query *query, int64_t now_ms)
{
    const struct site *site = query->site;

    for (size_t i = 0; query->lane && i < site->query_count; i++) {
        const struct query *writer = site->queries[i];
        const struct stream_plan *plan = writer->plan;

        if (writer != query && plan->target && !plan->writes_no_topic &&
            lane_reads_topic(query->lane, plan->target->topic)) {
            now_ms = earlier(now_ms, writer->current_ms);
        }
    }
    return now_ms;
}

static void settle(struct query *query)
{
    struct site *site = query->site;
    bool has_read_all = query->lane ? lane_has_reached_sounding(query->lane) : !query->topic_count;

    if (query->sounded_ms > query->current_ms && has_read_all && query_can_run(query) &&
        !query->has_backlog && !query->hides_table) {
        query->current_ms = query->sounded_ms;
    }
    if (query->posting && query->current_ms > site->most_current_ms) {
        site->most_current_ms = query->current_ms;
    }
}

/* A lane that is behind keeps its last sounding until it has reached that. */
static bool sound(struct lane *lane, int64_t now_ms)
{
    struct error err;

    if (lane->sounded_ms == now_ms || !lane_has_reached_sounding(lane)) {
        return true;
    }
    lane->sounded_ms = now_ms;
    bool is_sounded = lane_sound(lane, &err);

    for (size_t i = 0; i < lane->query_count; i++) {
        struct query *query = lane->queries[i];

        query->sounded_ms = is_sounded ? complete_as_of(query, now_ms) : 0;
    }
    return is_sounded || err.code != ERROR_UNAVAILABLE;
}

/* Queries are listed after those that they read, as a rule, so an idle chain takes one pass. */
static void sound_all(struct site *site)
{
    int64_t now_ms = clock_wall_ms();
    int64_t confirmed_ms = log_standing(site->log)->confirmed_ms;
    bool is_in_reach =
        confirmed_ms != site->confirmed_ms || now_ms - confirmed_ms < OUT_OF_REACH_MS;

    site->confirmed_ms = confirmed_ms;
    for (size_t i = 0; is_in_reach && i < site->query_count; i++) {
        struct query *query = site->queries[i];

        if (!query->plan->target) {
            continue;
        }
        if (query->lane) {
            is_in_reach = sound(query->lane, now_ms);
        } else if (!query->topic_count) {
            query->sounded_ms = now_ms;
        }
        settle(query);
    }
}

static bool share_time(struct site *site)
{
    int64_t shared_ms = site->most_current_ms;
    bool is_out_of_date = false;

    for (size_t i = 0; i < site->query_count; i++) {
        const struct query *query = site->queries[i];

        if (query->posting && (query->feed.mark.as_of_ms == INT64_MAX || keeps_up(query))) {
            shared_ms = earlier(shared_ms, query->current_ms);
        }
    }
    log_confirm_tables(site->log, shared_ms);
    for (size_t i = 0; i < site->query_count; i++) {
        const struct query *query = site->queries[i];

        is_out_of_date |= query->posting && mark_of(query) != query->feed.mark.as_of_ms;
    }
    return is_out_of_date;
}

bool currency_review(struct site *site)
{
    bool has_table = false;

    for (size_t i = 0; i < site->query_count; i++) {
        settle(site->queries[i]);
        has_table |= site->queries[i]->posting != NULL;
    }
    if (!has_table) {
        site->sounding_ms = 0;
        return false;
    }
    if (clock_steady_ms() >= site->sounding_ms) {
        sound_all(site);
        site->sounding_ms = clock_steady_ms() + SOUNDING_MS;
    }
    return share_time(site);
}
