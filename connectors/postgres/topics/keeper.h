/*
 * keeper.h - tells the server that the stream's reader is alive, while that is held up.
 *
 * A task reads nothing while its topics have no room, or while it copies a table. The server
 * would drop it after a minute, and then decode everything again. A task that is not being polled
 * at all, as when it is paused, is disconnected instead: it would hold up the server's shutdown.
 *
 * Threads: the task's calls these. The keeper's own only sends.
 */
#pragma once

#include <pthread.h>

#include "postgres/link.h"

struct pg_keeper {
    pthread_mutex_t lock; /* Guards the rest, and the link while it streams. */
    pthread_cond_t changed;
    pthread_t thread;
    bool is_ending;
    struct pg_link *link; /* NULL unless it streams. */
    uint64_t received;
    uint64_t confirmed;
    int64_t sent_ms;
    int64_t unpolled_since_ms; /* 0 during a poll. */
    bool has_hung_up;
};

/* `keeper` starts zeroed. */
void pg_keeper_start(struct pg_keeper *keeper);
void pg_keeper_stop(struct pg_keeper *keeper);
/* NULL takes the link back. */
void pg_keeper_watch(struct pg_keeper *keeper, struct pg_link *link);
/* Returns whether it hung up since the last poll. */
bool pg_keeper_set_polling(struct pg_keeper *keeper, bool is_polling);
/* A `confirmed` of 0 confirms nothing. */
MUST_CHECK bool pg_keeper_send(struct pg_keeper *keeper, uint64_t received, uint64_t confirmed,
                               bool wants_reply, struct error *err);
/* As pg_link_receive. */
enum pg_copy_status pg_keeper_receive(struct pg_keeper *keeper, char **data, size_t *length,
                                      struct error *err);
