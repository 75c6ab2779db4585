#include "cache/stream/currency.h"

#include "cache/stream/shards/survey.h"

enum {
    /* A table that is this far behind the most current one stops holding the shared time back. */
    STRAGGLER_MS = 1500,
};

static int64_t earlier(int64_t first_ms, int64_t second_ms)
{
    return first_ms < second_ms ? first_ms : second_ms;
}

static int64_t later(int64_t first_ms, int64_t second_ms)
{
    return first_ms > second_ms ? first_ms : second_ms;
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
    for (size_t i = 0; i < site->query_count; i++) {
        struct query *query = site->queries[i];

        if (query->posting && !query->hides_table) {
            query->current_ms =
                later(query->current_ms, survey_current_ms(site->survey, query->id));
            site->most_current_ms = later(site->most_current_ms, query->current_ms);
        }
    }
    return share_time(site);
}
