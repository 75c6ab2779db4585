/*
 * board.h - where the engine posts each view's latest answer, and readers take it.
 *
 * Readers never wait for the engine. They take the board's lock only to copy a few
 * references, and then read a snapshot.
 *
 * Threads: any.
 */
#pragma once

#include "cache/key_log.h"
#include "cache/publication.h"
#include "cache/shape.h"

struct board;
struct posting;
struct row_source;

enum view_state {
    VIEW_BACKFILLING,
    VIEW_LIVE,
    VIEW_FAILED
};

/* In order of precedence. */
enum view_work {
    WORK_NONE,
    WORK_BACKFILLING,
    WORK_WAITING, /* For a table's load to begin. */
    WORK_LOADING,
    WORK_RELOADING,
};

struct view_progress {
    enum view_work work;
    uint64_t rows_loaded; /* These two are of the tables that are being loaded. */
    uint64_t rows_to_load;
    uint64_t rows_done;
    uint64_t rows_expected; /* An estimate. Each row counts once to load, and once to backfill. */
};

/* A view at one commit of each of its sources. */
struct reading {
    enum view_state state;
    struct view_progress progress;   /* A live view has some while a table is reloaded. */
    struct publication *publication; /* NULL while backfilling. */
    struct shape *shape;             /* NULL until the view has a plan. */
    struct error *error;             /* If it has failed. */
    int64_t row_count;
    int64_t change_count; /* Rows added or removed in this run, published or not. */
    int64_t as_of_ms;     /* Of the source that is furthest behind. */
    uint64_t ticket;      /* The latest barrier that all its sources have passed. */
    char position[256];
    uint64_t serial;    /* It grows with each publication. */
    bool has_successor; /* Another view is being built to take the name. */
    bool is_asleep;     /* It takes no changes: see pace.h. */

    struct store *store;
    struct row_cache *row_cache;
    struct row_source *source; /* If it is set, it has the rows, and the snapshot is not read. */
};

/* A reader who waits for a view to pass a barrier. It belongs to the board until it is woken. */
struct waiter {
    int64_t deadline_ms; /* On the steady clock. */
    /* Called once, from any thread, when the wait is over for any reason. It must not block. */
    void (*wake)(struct waiter *waiter);

    uint64_t ticket; /* The reading's ticket and serial must reach these two. */
    uint64_t serial;
    bool is_cut_short; /* The time ran out, or the server is stopping. */
    struct posting *posting;
    struct waiter *next;
};

/*
 * One who follows the changes of whichever view has the name. Set the first three fields. It
 * belongs to the board while it is subscribed.
 */
struct subscription {
    const char *name;
    /* Called from any thread when the view's rows or state have changed. It must not block. */
    void (*wake)(void *context);
    void *context;

    struct posting *posting; /* NULL while there is no such view. */
    struct key_log changes;  /* Since they were last taken. */
    struct subscription *next;
};

/* It has one reference. Once the engine has gone, it has no views. */
struct board *board_create(struct store *store);
struct board *board_retain(struct board *board);
void board_release(struct board *board);
/*
 * A table whose mark is INT64_MAX has no lag. From now on it is only as current as this time.
 * Call it before the board is shared.
 */
void board_limit_currency(struct board *board, const _Atomic int64_t *confirmed_ms);

const char *view_state_name(enum view_state state);

/* For readers */

/* A name with no exact match matches without regard to case, if only one does. */
MUST_CHECK bool board_read(struct board *board, const char *name, struct reading *out,
                           struct error *err);
void reading_release(struct reading *reading);
/* The name of the view that board_read would find, in `arena`, or NULL. */
const char *board_true_name(struct board *board, const char *name, struct arena *arena);
bool board_has_live(struct board *board, const char *name);
/* Reads the view that is being built to take the name. False if there is none. */
MUST_CHECK bool board_read_successor(struct board *board, const char *name, struct reading *out);
/*
 * Reads several views at one moment, or none. `*laggard` is the index of one that stands at an
 * earlier commit of a source than another does, or else `count`.
 */
MUST_CHECK bool board_read_all(struct board *board, const char *const *names, size_t count,
                               struct reading *out, size_t *laggard, struct error *err);
int64_t reading_lag_ms(const struct reading *reading);
/* The views' names in order, in `arena`. */
const char **board_names(struct board *board, struct arena *arena, size_t *count);

/*
 * Asks the view's sources for a barrier, and waits for it. Afterwards a reading is
 * fresh enough if its ticket has reached the waiter's.
 */
void board_await_barrier(struct board *board, const char *name, struct waiter *waiter);
/* Its two halves. A ticket of 0 means that there is no such view. */
uint64_t board_ask_barrier(struct board *board, const char *name);
/* With a ticket, it also waits for a view that is being built to take the name. */
void board_await(struct board *board, const char *name, struct waiter *waiter);
/* Blocks until the view has passed a new barrier. False if the time runs out first. */
bool board_pass_barrier(struct board *board, const char *name, int64_t timeout_ms);
/* Wakes every waiter, now and from now on. */
void board_close(struct board *board);
/* While its views are served elsewhere, subscribers end as they do once it is closed. */
void board_set_away(struct board *board, bool is_away);

/* For subscribers */

void board_subscribe(struct board *board, struct subscription *subscription);
void board_unsubscribe(struct board *board, struct subscription *subscription);
/*
 * Reads the view. If it is live, `changes`, which must be empty, gets every key whose row may
 * differ from the last live reading taken. At first, and after a rebuild, it has a gap instead.
 * It fails with ERROR_UNAVAILABLE once the board is closed.
 */
MUST_CHECK bool board_take_changes(struct board *board, struct subscription *subscription,
                                   struct reading *out, struct key_log *changes, struct error *err);

/* For the engine */

/* Where a view stood when it stopped taking changes. The fields are as in a reading. */
struct standstill {
    int64_t as_of_ms;
    uint64_t ticket;
    char position[sizeof(struct reading){0}.position];
};

/* What a view shows from now on. */
struct post {
    struct posting *posting;
    struct publication *publication; /* NULL leaves the answer as it was. */
    struct shape *shape;
    const struct error *error;
    int64_t row_count;
    struct view_progress progress;
    const struct standstill *standstill; /* NULL if it stands where its feeds do. */
    bool gives_way;                      /* Its successor takes the name. */
    bool awaits_successor;               /* That is still being built, and has not failed. */
};

/*
 * The view starts as backfilling. Its feeds and `writes`, which each publication empties, must
 * outlive its posting. To replace a view, add the new one and then remove the old: the name is
 * never missing.
 */
struct posting *board_add(struct board *board, const char *name, struct feed *const *feeds,
                          size_t feed_count, struct view_writes *writes);
void board_remove(struct board *board, struct posting *posting);
/* As board_add, for a view that no name finds until the other gives way. It displaces any earlier.
 */
struct posting *board_add_successor(struct board *board, struct posting *serving,
                                    struct feed *const *feeds, size_t feed_count,
                                    struct view_writes *writes);
struct standstill board_standstill(const struct posting *posting);
/* Makes all the posts visible together. */
void board_post(struct board *board, const struct post *posts, size_t count);
/* Asks the view's sources for a barrier, and returns its ticket. */
uint64_t board_request_barrier(struct board *board, struct posting *posting);
