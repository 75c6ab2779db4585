/* Readers who wait on the board for a barrier or a later publication. */
#include "base/clock.h"
#include "cache/board_parts.h"

static bool is_satisfied(const struct waiter *waiter)
{
    const struct posting *posting = waiter->posting;

    return posting->reading.ticket >= waiter->ticket && posting->reading.serial >= waiter->serial &&
           !(waiter->ticket && posting->awaits_successor);
}

int64_t board_wake_waiters(struct board *board, const struct posting *removed)
{
    int64_t now_ms = board->waiters ? clock_steady_ms() : 0;
    int64_t next_ms = INT64_MAX;

    for (struct waiter **link = &board->waiters; *link;) {
        struct waiter *waiter = *link;

        waiter->is_cut_short = board->is_closed || waiter->deadline_ms <= now_ms;
        if (waiter->is_cut_short || waiter->posting == removed || is_satisfied(waiter)) {
            *link = waiter->next;
            waiter->wake(waiter);
        } else {
            next_ms = waiter->deadline_ms < next_ms ? waiter->deadline_ms : next_ms;
            link = &waiter->next;
        }
    }
    return next_ms;
}

void *board_run_timer(void *argument)
{
    struct board *board = argument;

    pthread_mutex_lock(&board->lock);
    while (!board->is_closed) {
        board->timer_ms = board_wake_waiters(board, NULL);
        clock_wait_until(&board->timer_changed, &board->lock, board->timer_ms);
    }
    pthread_mutex_unlock(&board->lock);
    return NULL;
}

/* A later ticket was asked for later, so its barrier serves this request too. Needs the lock. */
static uint64_t request_barrier(struct board *board, const struct posting *posting)
{
    uint64_t ticket = ++board->last_ticket;

    for (; posting; posting = posting->successor) {
        posting->writes->asked_ticket = ticket;
        for (size_t i = 0; i < posting->feed_count; i++) {
            const struct barrier_source *source = &posting->feeds[i]->barriers;

            source->request(source->context, ticket);
        }
    }
    return ticket;
}

uint64_t board_request_barrier(struct board *board, struct posting *posting)
{
    pthread_mutex_lock(&board->lock);
    uint64_t ticket = request_barrier(board, posting);

    pthread_mutex_unlock(&board->lock);
    return ticket;
}

uint64_t board_ask_barrier(struct board *board, const char *name)
{
    pthread_mutex_lock(&board->lock);
    const struct posting *posting = board->is_closed ? NULL : board_find(board, name);
    uint64_t ticket = posting ? request_barrier(board, posting) : 0;

    pthread_mutex_unlock(&board->lock);
    return ticket;
}

void board_await(struct board *board, const char *name, struct waiter *waiter)
{
    pthread_mutex_lock(&board->lock);
    waiter->posting = board->is_closed ? NULL : board_find(board, name);
    waiter->is_cut_short = !waiter->posting;
    if (!waiter->posting || is_satisfied(waiter)) {
        waiter->wake(waiter);
    } else {
        waiter->next = board->waiters;
        board->waiters = waiter;
        if (waiter->deadline_ms < board->timer_ms) {
            pthread_cond_signal(&board->timer_changed);
        }
    }
    pthread_mutex_unlock(&board->lock);
}

void board_await_barrier(struct board *board, const char *name, struct waiter *waiter)
{
    uint64_t ticket = board_ask_barrier(board, name);

    waiter->ticket = ticket ? ticket : UINT64_MAX;
    board_await(board, name, waiter);
}

struct sleeper {
    struct waiter waiter;
    pthread_cond_t woken;
    bool is_woken;
};

static void wake_sleeper(struct waiter *waiter)
{
    struct sleeper *sleeper = (struct sleeper *)waiter;

    sleeper->is_woken = true;
    pthread_cond_signal(&sleeper->woken);
}

bool board_pass_barrier(struct board *board, const char *name, int64_t timeout_ms)
{
    struct sleeper sleeper = {
        .waiter = {.deadline_ms = clock_steady_ms() + timeout_ms, .wake = wake_sleeper},
        .woken = PTHREAD_COND_INITIALIZER};

    board_await_barrier(board, name, &sleeper.waiter);
    pthread_mutex_lock(&board->lock);
    while (!sleeper.is_woken) {
        pthread_cond_wait(&sleeper.woken, &board->lock);
    }
    pthread_mutex_unlock(&board->lock);
    pthread_cond_destroy(&sleeper.woken);
    return !sleeper.waiter.is_cut_short;
}
