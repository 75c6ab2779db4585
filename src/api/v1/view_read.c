#include "api/v1/view_read.h"

#include <microhttpd.h>
#include <stdlib.h>

#include "api/access/rights.h"
#include "api/api.h"
#include "api/v1/positions.h"
#include "base/clock.h"
#include "base/map.h"
#include "catalog/view_json.h"

/*
 * A commit's own place arrives by itself, sooner than a barrier would. Any other place in an idle
 * database's log arrives only when the connector is asked.
 */
enum {
    BARRIER_DELAY_MS = 5
};

struct board *view_read_board(const struct http_request *request)
{
    return ((const struct api *)request->context)->board;
}

void view_read_release(struct view_read *read)
{
    for (size_t i = 0; i < read->count; i++) {
        reading_release(&read->readings[i]);
    }
}

/* Digits are written from the end of a small block: printf would show in a lookup's cost. */
static char *write_digits(char *end, uint64_t number, unsigned base)
{
    do {
        *--end = "0123456789abcdef"[number % base];
        number /= base;
    } while (number);
    return end;
}

static char *digits_room(struct http_request *request)
{
    enum {
        ROOM = 24
    };
    char *end = arena_bytes(&request->arena, ROOM) + ROOM - 1;

    *end = '\0';
    return end;
}

/* The answer has been written. Its tag is its hash, so it changes only when the rows do. */
void view_read_succeed(struct http_request *request)
{
    const char *known = http_header(request, MHD_HTTP_HEADER_IF_NONE_MATCH);
    char *end = digits_room(request) - 1;
    char *tag = write_digits(end, map_hash(buffer_slice(&request->answer)), 16) - 1;

    *tag = '"';
    *end = '"';
    http_add_header(request, MHD_HTTP_HEADER_ETAG, tag);
    request->status = known && (strstr(known, tag) || strcmp(known, "*") == 0)
                          ? MHD_HTTP_NOT_MODIFIED
                          : MHD_HTTP_OK;
}

/* Each source's position once, for views that share them. */
static const char *join_positions(struct view_read *read)
{
    struct arena *arena = &read->request->arena;
    const char *joined = ",";

    for (size_t i = 0; i < read->count; i++) {
        for (const char *part = read->readings[i].position; *part; part += strspn(part, ",")) {
            int length = (int)strcspn(part, ",");
            const char *marked = arena_printf(arena, ",%.*s,", length, part);

            joined =
                strstr(joined, marked) ? joined : arena_printf(arena, "%s%s", joined, marked + 1);
            part += length;
        }
    }
    return arena_text(arena, (struct slice){joined + 1, joined[1] ? strlen(joined) - 2 : 0});
}

void view_read_add_source(struct http_request *request, const char *position, int64_t lag_ms)
{
    static const char position_header[] = "Weir-Position";
    const char *lag = write_digits(digits_room(request), (uint64_t)lag_ms, 10);

    for (size_t i = 0; i < request->header_count; i++) {
        struct http_field *pair = &request->headers[i];

        if (pair[0].name == position_header) {
            pair[0].value = arena_printf(&request->arena, "%s%s%s", pair[0].value,
                                         *pair[0].value ? "," : "", position);
            pair[1].value = strtoll(pair[1].value, NULL, 10) < lag_ms ? lag : pair[1].value;
            return;
        }
    }
    http_add_header(request, position_header, position);
    http_add_header(request, "Weir-Lag-Ms", lag);
}

static void add_position_headers(struct view_read *read)
{
    struct http_request *request = read->request;
    const char *position = read->count == 1 ? read->readings->position : join_positions(read);
    int64_t lag_ms = 0;

    for (size_t i = 0; i < read->count; i++) {
        if (read->readings[i].state == VIEW_BACKFILLING) {
            return;
        }
        int64_t own_ms = reading_lag_ms(&read->readings[i]);

        lag_ms = own_ms > lag_ms ? own_ms : lag_ms;
    }
    view_read_add_source(request, position, lag_ms);
}

static void refuse_for_now(struct http_request *request, const struct reading *reading,
                           const struct error *err)
{
    json_t *body = http_error_body(MHD_HTTP_SERVICE_UNAVAILABLE, err);

    json_object_set_new(body, "state", json_string(view_state_name(reading->state)));
    if (reading->state == VIEW_BACKFILLING || reading->progress.work) {
        json_object_set_new(body, "progress", view_json_progress(&reading->progress));
    }
    http_add_header(request, MHD_HTTP_HEADER_RETRY_AFTER, "1");
    http_answer(request, MHD_HTTP_SERVICE_UNAVAILABLE, body);
}

static enum position_verdict judge_position(const struct view_read *read, size_t index)
{
    const struct reading *reading = &read->readings[index];

    if (!read->freshness.after) {
        return POSITION_REACHED;
    }
    return reading->state == VIEW_BACKFILLING
               ? POSITION_UNSURE
               : positions_compare(reading->position, read->freshness.after);
}

/* Answers the request itself if the reading may not be served. */
static bool check_reading(struct view_read *read, size_t index, bool is_laggard)
{
    const struct reading *reading = &read->readings[index];
    const char *name = read->names[index];
    enum position_verdict verdict = judge_position(read, index);
    struct error err;

    if (verdict == POSITION_INVALID) {
        error_set(&err, ERROR_INVALID, "invalid value \"%s\" for \"after\"", read->freshness.after);
        error_hint(&err, "Give a Weir-Position, an LSN or a GTID.");
        http_fail(read->request, &err);
        return false;
    }
    if (reading->state == VIEW_BACKFILLING) {
        error_set(&err, ERROR_UNAVAILABLE, "view \"%s\" is backfilling", name);
        error_hint(&err, "Try again soon, or wait for it with consistency=strong.");
    } else if (is_laggard || verdict == POSITION_BEHIND ||
               (reading->ticket < read->ticket &&
                (read->freshness.is_strong || verdict == POSITION_UNSURE))) {
        error_set(&err, ERROR_UNAVAILABLE, "view \"%s\" did not catch up with its database in time",
                  name);
        error_hint(&err, "Check the connector's status, or raise timeout_ms.");
    } else if (reading->state == VIEW_FAILED) {
        error_context(reading->error, "view \"%s\" has failed", name);
        http_fail_with(read->request, MHD_HTTP_CONFLICT, reading->error);
        return false;
    } else if (reading_lag_ms(reading) > read->freshness.max_lag_ms) {
        error_set(&err, ERROR_UNAVAILABLE, "view \"%s\" lags by more than max_lag_ms", name);
    } else {
        return true;
    }
    refuse_for_now(read->request, reading, &err);
    return false;
}

static void wake_read(struct waiter *waiter)
{
    http_resume(((struct view_read *)waiter)->request);
}

static http_handler go_on;

static void await_view(struct view_read *read, size_t index, uint64_t ticket, uint64_t serial,
                       int64_t deadline_ms)
{
    read->waiter.deadline_ms = deadline_ms;
    read->waiter.ticket = ticket;
    read->waiter.serial = serial;
    if (http_suspend(read->request, go_on)) {
        board_await(view_read_board(read->request), read->names[index], &read->waiter);
    }
}

/* The first ticket serves for all, since the others are later. */
static void ask_barrier(struct view_read *read)
{
    for (size_t i = 0; i < read->count; i++) {
        uint64_t ticket = board_ask_barrier(view_read_board(read->request), read->names[i]);

        if (i == 0) {
            read->ticket = ticket ? ticket : UINT64_MAX;
        }
    }
    await_view(read, read->awaited_count++, read->ticket, 0, read->deadline_ms);
}

/* False if it is waiting, and has released the readings. */
static bool is_done_waiting(struct view_read *read, size_t laggard)
{
    for (size_t i = 0; i < read->count; i++) {
        enum position_verdict verdict = judge_position(read, i);
        uint64_t serial = read->readings[i].serial;

        if (!read->ticket && verdict == POSITION_BEHIND && !read->waiter.is_cut_short) {
            view_read_release(read);
            await_view(read, i, 0, serial + 1, read->barrier_due_ms);
            return false;
        }
        if (!read->ticket && (verdict == POSITION_UNSURE || verdict == POSITION_BEHIND)) {
            view_read_release(read);
            ask_barrier(read);
            return false;
        }
        if (!read->waiter.is_cut_short && (verdict == POSITION_BEHIND || i == laggard)) {
            view_read_release(read);
            await_view(read, i, 0, serial + 1, read->deadline_ms);
            return false;
        }
    }
    return true;
}

static void go_on(struct http_request *request)
{
    struct view_read *read = request->state;
    struct board *board = view_read_board(request);
    size_t laggard = read->count;
    struct error err;

    if (read->ticket && read->awaited_count < read->count && !read->waiter.is_cut_short) {
        await_view(read, read->awaited_count++, read->ticket, 0, read->deadline_ms);
        return;
    }
    if (!(read->count == 1
              ? board_read(board, read->names[0], read->readings, &err)
              : board_read_all(board, read->names, read->count, read->readings, &laggard, &err))) {
        if (read->if_missing) {
            read->if_missing(request);
        } else {
            http_fail(request, &err);
        }
        return;
    }
    if (!is_done_waiting(read, laggard)) {
        return;
    }
    add_position_headers(read);
    for (size_t i = 0; i < read->count; i++) {
        if (!check_reading(read, i, i == laggard)) {
            view_read_release(read);
            return;
        }
    }
    for (size_t i = 0; i < read->count; i++) {
        read->readings[i].shape->read_count++;
    }
    read->answer(read);
}

void view_read_begin(struct view_read *read, struct http_request *request, const char *const *names,
                     size_t count, view_read_answer *answer)
{
    struct error err;

    for (size_t i = 0; i < count; i++) {
        if (!rights_check_view(request, names[i], &err)) {
            http_fail(request, &err);
            return;
        }
    }
    view_read_begin_at(read, request, names, count, answer, 0,
                       ((const struct api *)request->context)->if_missing);
}

void view_read_begin_at(struct view_read *read, struct http_request *request,
                        const char *const *names, size_t count, view_read_answer *answer,
                        uint64_t ticket, http_handler *if_missing)
{
    struct error err;

    *read =
        (struct view_read){.request = request,
                           .names = names,
                           .count = count,
                           .readings = arena_alloc(&request->arena, count, sizeof *read->readings),
                           .answer = answer,
                           .if_missing = if_missing};
    request->state = read;
    if (!parameters_freshness(request, &read->freshness, &err)) {
        http_fail(request, &err);
        return;
    }
    int64_t now_ms = clock_steady_ms();

    /* A shard's position says nothing of what other shards have sent it. */
    read->freshness.is_strong |=
        read->freshness.after && ((const struct api *)request->context)->bay;
    read->deadline_ms = now_ms + read->freshness.timeout_ms;
    read->barrier_due_ms =
        read->freshness.timeout_ms > BARRIER_DELAY_MS ? now_ms + BARRIER_DELAY_MS : now_ms;
    read->waiter.wake = wake_read;
    read->ticket = ticket;
    if (read->freshness.is_strong && count && !ticket) {
        ask_barrier(read);
    } else {
        go_on(request);
    }
}
