/*
 * view_read.h - gets readings of some views that are as fresh as a request asks, or refuses it.
 *
 * They are at one commit of each source that they share. While it waits it holds no thread.
 */
#pragma once

#include "api/v1/parameters.h"

struct view_read;

/* It runs where a handler may offload, with every view live. It must release the readings. */
typedef void view_read_answer(struct view_read *read);

/* It is the request's `state`. */
struct view_read {
    struct waiter waiter;
    struct http_request *request;
    const char *const *names;
    size_t count;
    struct reading *readings;

    view_read_answer *answer;
    http_handler *if_missing;
    struct freshness freshness;
    int64_t deadline_ms;
    int64_t barrier_due_ms; /* Until then, a place that is not reached is only waited for. */
    uint64_t ticket;
    size_t awaited_count; /* Of the views, for that barrier. */
};

/* Call it last, in a handler that is not on a worker. `read` is in the request's arena. */
void view_read_begin(struct view_read *read, struct http_request *request, const char *const *names,
                     size_t count, view_read_answer *answer);
/*
 * The same, but it waits for a barrier that has been asked for already, unless that is 0. If a view
 * does not exist, `if_missing` takes the request over, unless it is NULL. The caller has checked
 * the right to read.
 */
void view_read_begin_at(struct view_read *read, struct http_request *request,
                        const char *const *names, size_t count, view_read_answer *answer,
                        uint64_t ticket, http_handler *if_missing);
void view_read_release(struct view_read *read);
/* Counts one more source in the answer's position and lag. */
void view_read_add_source(struct http_request *request, const char *position, int64_t lag_ms);
/* Ends a request whose answer has been written, with 200 or 304. */
void view_read_succeed(struct http_request *request);
struct board *view_read_board(const struct http_request *request);
