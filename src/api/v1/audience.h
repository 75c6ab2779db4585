/*
 * audience.h - what the server's event streams share: a heartbeat, and places to resume from.
 *
 * A place is a reading, under the id of the rows that some client was given from it. It pins a
 * snapshot, so there are few and they soon go.
 *
 * Threads: any.
 */
#pragma once

#include "cache/board.h"

struct audience;

enum {
    AUDIENCE_HEARTBEAT_MS = 15000,
    AUDIENCE_PLACE_MS = 60000,
    AUDIENCE_MOST_PLACES = 256,
};

/* Set the first two fields. It belongs to the audience until it leaves. */
struct listener {
    void (*beat)(void *context); /* It must not block. */
    void *context;
    struct listener *next;
};

struct audience *audience_create(void);
/* After every listener has left, and before the store is closed. It accepts NULL. */
void audience_destroy(struct audience *audience);
void audience_join(struct audience *audience, struct listener *listener);
void audience_leave(struct audience *audience, struct listener *listener);

/* The reading is live. */
void audience_keep_place(struct audience *audience, uint64_t id, const struct reading *reading);
/* Gives a reading, which the caller releases. */
MUST_CHECK bool audience_find_place(struct audience *audience, uint64_t id, struct reading *out);
