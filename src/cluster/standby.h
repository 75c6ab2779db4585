/*
 * standby.h - replays the owner's changelog on a thread, and shows its views on a board.
 *
 * Threads: one at a time, but for standby_is_ready.
 */
#pragma once

#include "cache/board.h"
#include "log/log.h"

struct standby;

struct standby_spec {
    struct store *store;
    struct log *log;
    struct board *board;
    /* On its thread, at a commit that has changed a key of STORE_META with the prefix, if any. */
    const char *watched_prefix;
    bool (*on_change)(void *context, struct error *err);
    void (*on_ready)(void *context); /* It must not block. */
    void *context;
};

/* It does nothing until it is started. */
struct standby *standby_create(const struct standby_spec *spec);
void standby_start(struct standby *standby);
/* The board goes on showing what it did. It may be started again. */
void standby_pause(struct standby *standby);
/* The same, but the board is emptied, so that it holds no old snapshot. */
void standby_stop(struct standby *standby);
void standby_destroy(struct standby *standby);
/* Whether the board shows a commit. */
bool standby_is_ready(const struct standby *standby);
