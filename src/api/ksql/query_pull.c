/* A pull query on a table: answered at once if it is small, and otherwise streamed. */
#include <microhttpd.h>

#include "api/cluster/gather.h"
#include "api/cluster/round.h"
#include "api/ksql/query.h"
#include "cache/stream/pull.h"
#include "cluster/steward.h"

enum {
    QUICK_STEPS = 64, /* What the connection's own thread may read. */
    USUAL_ANSWER_BYTES = 512,
    STEPS_AT_ONCE = 4096,
    BYTES_AT_ONCE = 32 * 1024,
    MOST_EXPECTED_KEYS = 10000,
};

static enum pull_step append_rows(struct served_query *query, size_t budget, struct buffer *out,
                                  struct error *err)
{
    while (out->length < BYTES_AT_ONCE) {
        const struct value *row;
        enum pull_step step = pull_next(query->state, &budget, &row, err);

        if (step != PULL_ROW) {
            return step;
        }
        row_writer_add(&query->writer, row, false, out);
    }
    return PULL_PAUSED;
}

static bool fill(void *context)
{
    struct served_query *query = context;
    struct error err;
    enum pull_step step = append_rows(query, STEPS_AT_ONCE, &query->out, &err);

    http_stream_write(query->stream, buffer_slice(&query->out));
    buffer_reset(&query->out);
    if (step == PULL_FAILED) {
        query_end_in_error(query, QUERY_SERVER_ERROR, &err);
    } else if (step == PULL_ENDED) {
        row_writer_end(&query->writer, NULL, &query->out);
        http_stream_end(query->stream, buffer_slice(&query->out));
    }
    return step == PULL_PAUSED;
}

static void release(void *context)
{
    struct served_query *query = context;

    pull_close(query->state);
    query_free(query);
}

/* Freshness */

static bool read_freshness(const struct http_request *request, struct freshness *out,
                           struct error *err)
{
    if (!parameters_freshness(request, out, err)) {
        return false;
    }
    if (out->is_strong || out->after) {
        error_set(err, ERROR_UNSUPPORTED, "a pull query does not take \"%s\"",
                  out->after ? "after" : "consistency");
        error_hint(err, "Give max_lag_ms, or read from /v1/views.");
        return false;
    }
    return true;
}

/* It releases a reading that is too old. One that is not live has a refusal of its own. */
static bool check_lag(const struct served_query *query, const struct freshness *freshness,
                      struct reading *reading, struct error *err)
{
    if (reading->state != VIEW_LIVE || reading_lag_ms(reading) <= freshness->max_lag_ms) {
        return true;
    }
    error_set(err, ERROR_UNAVAILABLE, "view \"%s\" lags by more than max_lag_ms",
              query->prepared.pull->source->name);
    reading_release(reading);
    return false;
}

/* Tables that are spread */

/* How many keys WHERE allows, or 0 if it allows too many to list. */
static size_t count_keys(const struct pull_plan *plan)
{
    size_t count = plan->choice_count >= plan->source->key.column_count;

    for (size_t i = 0; i < plan->source->key.column_count && count; i++) {
        count *= plan->choices[i].count;
        count = count > MOST_EXPECTED_KEYS ? 0 : count;
    }
    return count;
}

/* One of those, by its number. */
static const struct value *key_at(const struct pull_plan *plan, size_t number, struct arena *arena)
{
    struct value *key = arena_alloc(arena, plan->source->key.column_count + 1, sizeof *key);

    for (size_t i = 0; i < plan->source->key.column_count; i++) {
        key[i] = plan->choices[i].values[number % plan->choices[i].count];
        number /= plan->choices[i].count;
    }
    return key;
}

static bool find_spread_table(const struct served_query *query, struct spread_table *out)
{
    const struct ksql_source *source = query->prepared.pull->source;

    if (source->view || !shards_find(query->api, source->name, out)) {
        return false;
    }
    if (out->query->key_count != source->key.column_count) {
        shards_release(out); /* It has been made anew since the query was planned. */
    }
    return out->query != NULL;
}

/* The board that has the query's one key, if this node owns that. */
static struct board *find_own_board(const struct served_query *query,
                                    const struct spread_table *table)
{
    const struct pull_plan *plan = query->prepared.pull;
    struct arena arena = {0};
    uint32_t bay =
        count_keys(plan) == 1 ? roll_bay_of_key(table->query, key_at(plan, 0, &arena)) : HOME_BAY;

    arena_free(&arena);
    return bay_board(steward_bay(query->api->steward, bay), DUTY_OWNER, table->query->table);
}

bool query_must_gather(const struct served_query *query)
{
    struct spread_table table;

    if (!find_spread_table(query, &table)) {
        return false;
    }
    bool must_gather = !find_own_board(query, &table);

    shards_release(&table);
    return must_gather;
}

/* It takes the table. */
static bool read_spread_table(struct served_query *query, const struct freshness *freshness,
                              struct spread_table *table, struct reading *out, struct error *err)
{
    const struct pull_plan *plan = query->prepared.pull;
    struct board *board = find_own_board(query, table);

    if (board && board_read(board, table->query->table, out, err)) {
        shards_release(table);
        return check_lag(query, freshness, out, err);
    }
    struct gather *gather =
        gather_open(query->api, table, freshness, query->prepared.most_standby_lag, out);

    for (size_t i = 0, count = count_keys(plan); i < count; i++) {
        (plan->source->window ? gather_narrow : gather_expect)(gather,
                                                               key_at(plan, i, &query->arena));
    }
    return true;
}

/* Serving */

static bool read_source(struct served_query *query, const struct http_request *request,
                        struct reading *out, struct error *err)
{
    const struct ksql_source *source = query->prepared.pull->source;
    const struct api *api = query->api;
    struct freshness freshness;
    struct spread_table table;

    if (!read_freshness(request, &freshness, err)) {
        return false;
    }
    if (find_spread_table(query, &table)) {
        return read_spread_table(query, &freshness, &table, out, err);
    }
    if (api->offset_lag && *api->offset_lag > query->prepared.most_standby_lag) {
        round_refuse_standby(query->prepared.most_standby_lag, *api->offset_lag, err);
        return false;
    }
    return board_read(api->board, source->view ? source->view : source->name, out, err) &&
           check_lag(query, &freshness, out, err);
}

void query_serve_pull(struct served_query *query, struct http_request *request)
{
    const struct pull_plan *plan = query->prepared.pull;
    struct reading reading = {0};
    struct error err;

    if (read_source(query, request, &reading, &err)) {
        query->state = pull_open(plan, &reading, &query->arena, &err);
    }
    struct http_stream_spec spec = {.fill = fill,
                                    .pool = reading.source ? HTTP_GATHER_POOL : HTTP_READ_POOL,
                                    .release = release};

    if (!query->state) {
        query_refuse(query, request, &err);
        query_free(query);
        return;
    }
    query->writer.columns = plan->columns;
    query->writer.column_count = plan->column_count;
    buffer_reserve(&request->answer, USUAL_ANSWER_BYTES);
    row_writer_begin(&query->writer, query->prepared.id, plan->is_key, &request->answer);
    enum pull_step step = append_rows(query, QUICK_STEPS, &request->answer, &err);

    if (step == PULL_ENDED) {
        row_writer_end(&query->writer, NULL, &request->answer);
        request->status = MHD_HTTP_OK;
    } else if (step == PULL_FAILED) {
        query_refuse(query, request, &err);
    } else if (query_open_stream(query, request, spec)) {
        return;
    }
    release(query);
}
