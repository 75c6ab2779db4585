/*
 * barrier.h - learns when the queries have processed all that their topics held at some moment.
 *
 * It works in rounds. Each notes the topics' ends, and waits for the lanes to reach them. What that
 * wrote may feed other queries, so another round follows, as many times as a chain can be long.
 * Where queries are spread over a cluster, the survey first does that for all the persistent ones.
 *
 * Threads: whoever has passed the site's turnstile, unless it says otherwise.
 */
#pragma once

#include "cache/stream/site.h"

struct barrier {
    struct site *site;

    pthread_mutex_t lock; /* Guards these, which any thread uses. */
    pthread_cond_t passed;
    uint64_t asked;        /* Counts requests. */
    uint64_t asked_ticket; /* The board's latest. */
    uint64_t answered;
    bool is_closed;

    uint64_t taken; /* Of `asked` and its ticket, as of when the first round began. */
    uint64_t taken_ticket;
    size_t rounds_left;     /* With the one under way. 0 if there is none. */
    uint64_t survey_ticket; /* If the rounds wait for one. */
    bool has_goals;
    bool has_written; /* Since the goals were set. */
};

void barrier_init(struct barrier *barrier, struct site *site);
/* Before an epoch reads. False if the log could not be asked, and it should try again soon. */
bool barrier_prepare(struct barrier *barrier);
/* After an epoch's commit. Returns whether it needs another epoch at once. */
bool barrier_advance(struct barrier *barrier, bool has_written);
/* After the tables are published. */
void barrier_answer(struct barrier *barrier);

/* Any thread. The first is a barrier_source's `request`. */
void barrier_request(void *barrier, uint64_t ticket);
MUST_CHECK bool barrier_await(struct barrier *barrier, int64_t timeout_ms);
void barrier_close(struct barrier *barrier);
