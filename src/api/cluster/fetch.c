#include "api/cluster/fetch.h"

#include <inttypes.h>
#include <microhttpd.h>
#include <poll.h>
#include <stdlib.h>

#include "api/cluster/round.h"
#include "base/clock.h"
#include "cache/stream/shards/extract.h"
#include "cluster/steward.h"

enum outcome {
    FETCHED,
    NOT_TAKEN, /* Another may be asked. */
    REFUSED,
};

static bool may_be_stale(const struct fetch *fetch)
{
    return !fetch->freshness.is_strong && fetch->most_standby_lag >= 0;
}

static enum outcome judge_standby(const struct fetch *fetch, int64_t offset_lag, struct error *err)
{
    if (offset_lag <= fetch->most_standby_lag) {
        return FETCHED;
    }
    round_refuse_standby(fetch->most_standby_lag, offset_lag, err);
    return REFUSED;
}

static enum outcome check_reading(const struct fetch *fetch, const struct reading *reading,
                                  uint64_t ticket, struct error *err)
{
    if (reading->state != VIEW_LIVE || reading->ticket < ticket) {
        error_set(err, ERROR_UNAVAILABLE, "table \"%s\" did not catch up in time", fetch->table);
        error_hint(err, "Check its query's status, or raise timeout_ms.");
        return NOT_TAKEN;
    }
    if (reading_lag_ms(reading) > fetch->freshness.max_lag_ms) {
        error_set(err, ERROR_UNAVAILABLE, "view \"%s\" lags by more than max_lag_ms", fetch->table);
        return REFUSED;
    }
    return FETCHED;
}

static enum outcome fetch_here(const struct fetch *fetch, struct board *board, int64_t left_ms,
                               struct buffer *out, struct error *err)
{
    uint64_t ticket = fetch->freshness.is_strong ? board_ask_barrier(board, fetch->table) : 0;
    struct reading reading;

    if (ticket) {
        board_pass_barrier(board, fetch->table, left_ms);
    }
    if (!board_read(board, fetch->table, &reading, err)) {
        error_set(err, ERROR_UNAVAILABLE, "a shard of table \"%s\" is moving", fetch->table);
        return NOT_TAKEN;
    }
    enum outcome outcome = check_reading(fetch, &reading, ticket, err);

    out->length = 0;
    if (outcome == FETCHED && !extract_write(&reading, fetch->request, out, err)) {
        outcome = REFUSED;
    }
    reading_release(&reading);
    return outcome;
}

static const char *path_of(const struct fetch *fetch, int64_t left_ms, struct buffer *path)
{
    call_append_escaped("/v1/cluster/internal/extracts/", fetch->table, path);
    buffer_printf(path, "?timeout_ms=%" PRId64, left_ms);
    if (fetch->freshness.is_strong) {
        buffer_append_text(path, "&consistency=strong");
    }
    if (fetch->freshness.max_lag_ms != INT64_MAX) {
        buffer_printf(path, "&max_lag_ms=%" PRId64, fetch->freshness.max_lag_ms);
    }
    return buffer_text(path);
}

static enum outcome take_answer(const struct fetch *fetch, struct call *call, struct buffer *out,
                                struct error *err)
{
    const char *offset_lag = call_header(call, OFFSET_LAG_HEADER);

    if (call_status(call) == MHD_HTTP_OK) {
        buffer_free(out);
        *out = call->received;
        call->received = (struct buffer){0};
        return offset_lag ? judge_standby(fetch, strtoll(offset_lag, NULL, 10), err) : FETCHED;
    }
    json_t *body = json_loadb(call->received.data, call->received.length, 0, NULL);
    const char *message = json_string_value(json_object_get(body, "message"));

    error_set(err, ERROR_UNAVAILABLE, "%s", message ? message : "a shard could not be read");
    json_decref(body);
    return REFUSED;
}

static enum outcome fetch_there(const struct fetch *fetch, struct call_spec *spec, int64_t left_ms,
                                struct buffer *out, struct error *err)
{
    struct caller *caller = fetch->api->caller;
    CURLM *link = caller_take_link(caller);
    struct buffer path = {0};

    spec->deadline_ms = clock_steady_ms() + left_ms + ROUND_MARGIN_MS;
    struct call *call =
        call_post(caller, link, spec, path_of(fetch, left_ms, &path), fetch->request);
    enum outcome outcome =
        call_await(call, NULL, err) ? take_answer(fetch, call, out, err) : NOT_TAKEN;

    call_end(call);
    caller_return_link(caller, link);
    buffer_free(&path);
    return outcome;
}

static enum outcome stand_in(const struct fetch *fetch, struct board *board, struct buffer *out,
                             struct error *err)
{
    enum outcome outcome = fetch_here(fetch, board, 0, out, err);

    return outcome == FETCHED
               ? judge_standby(fetch, node_trail(fetch->api->node, fetch->bay)->offset_lag, err)
               : outcome;
}

static enum outcome attempt(const struct fetch *fetch, struct round *round, int64_t left_ms,
                            struct buffer *out, struct error *err)
{
    struct bay *bay = steward_bay(fetch->api->steward, fetch->bay);
    struct board *own = bay_board(bay, DUTY_OWNER, fetch->table);

    if (own) {
        return fetch_here(fetch, own, left_ms, out, err);
    }
    struct board *copy = may_be_stale(fetch) ? bay_board(bay, DUTY_STANDBY, fetch->table) : NULL;

    if (fetch->freshness.is_local) {
        error_set(err, ERROR_CONFLICT, "this node cannot answer by itself");
        error_cause(err, "It holds no copy of a key's shard.");
        return copy ? stand_in(fetch, copy, out, err) : REFUSED;
    }
    struct arena arena = {0};
    struct census census = node_census(fetch->api->node, &arena);
    struct round_terms terms = {fetch->bay, may_be_stale(fetch), copy != NULL};
    struct call_spec spec = {.listener = PEER_KSQL, .is_repeatable = true};
    enum outcome outcome = NOT_TAKEN;

    if (!round_choose(round, &census, terms, &spec)) {
        outcome = stand_in(fetch, copy, out, err);
    } else if (spec.target) {
        outcome = fetch_there(fetch, &spec, left_ms, out, err);
    } else {
        *round = (struct round){0};
    }
    arena_free(&arena);
    return outcome;
}

static bool is_dropped(const struct fetch *fetch, struct error *err)
{
    struct spread_table table;

    if (shards_find(fetch->api, fetch->table, &table)) {
        shards_release(&table);
        return false;
    }
    error_set(err, ERROR_NOT_FOUND, "view \"%s\" does not exist", fetch->table);
    return true;
}

bool fetch_extract(const struct fetch *fetch, struct buffer *out, struct error *err)
{
    int64_t deadline_ms = clock_steady_ms() + fetch->freshness.timeout_ms;
    int64_t left_ms = fetch->freshness.timeout_ms;
    struct round round = {0};
    enum outcome outcome;

    round_give_up(NULL, err);
    while ((outcome = attempt(fetch, &round, left_ms, out, err)) == NOT_TAKEN) {
        bool is_round_over = !round.has_tried_owner && !round.standbys_tried;

        left_ms = deadline_ms > clock_steady_ms() ? deadline_ms - clock_steady_ms() : 0;
        if (is_round_over &&
            (!left_ms || caller_is_interrupted(fetch->api->caller) || is_dropped(fetch, err))) {
            break;
        }
        poll(NULL, 0, is_round_over ? ROUND_PAUSE_MS : 0);
    }
    return outcome == FETCHED;
}
