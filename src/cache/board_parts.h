/* board_parts.h - what the board's own files share. */
#pragma once

#include "base/map.h"
#include "base/thread.h"
#include "cache/board.h"

struct posting {
    struct map_item item; /* The name. */
    struct reading reading;
    struct view_writes *writes;
    bool is_listed;
    struct posting *successor;
    struct posting *predecessor;
    bool awaits_successor;
    size_t feed_count;
    struct feed *feeds[]; /* Only their ids and barrier sources, which never change, are read. */
};

struct board {
    _Atomic size_t references;
    pthread_mutex_t lock;
    struct store *store;
    struct map postings;
    uint64_t last_ticket;
    uint64_t last_serial;
    const _Atomic int64_t *confirmed_ms; /* Or NULL. */

    struct waiter *waiters;
    struct subscription *subscriptions;
    pthread_t timer; /* Ends waits at their deadlines, however busy the engine is. */
    pthread_cond_t timer_changed;
    int64_t timer_ms;
    bool is_closed;
    bool is_away;
};

struct error *reading_copy_error(const struct error *error);
void *board_run_timer(void *argument);

/* These need the lock. */

struct posting *board_posting_at(const struct board *board, size_t slot);
struct posting *board_find(const struct board *board, const char *name);
void board_refuse_name(const struct board *board, const char *name, struct error *err);
void board_copy_reading(const struct board *board, const struct posting *posting,
                        struct reading *out);
/* Wakes those whose wait is over, and returns the next deadline. */
int64_t board_wake_waiters(struct board *board, const struct posting *removed);
/* After views or subscriptions have come or gone. */
void board_match_subscriptions(struct board *board);
/* Before the post takes effect. */
void board_tell_subscribers(const struct board *board, const struct post *post);
