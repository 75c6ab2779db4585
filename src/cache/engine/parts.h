/* parts.h - what the engine's files share. */
#pragma once

#include "cache/engine.h"
#include "cache/notices/herald.h"
#include "cache/objects.h"
#include "cache/turnstile.h"

struct engine {
    struct epoch epoch;
    struct objects objects;
    struct board *board;
    struct herald *herald;
    struct turn turn;
    int64_t last_feed_ms; /* How long the last turn of a feed took. */
    struct post *posts;   /* Room for one for each view. */
    bool is_recovered;
    void (*on_retirement)(void *context);
    void *retirement_context;
    _Atomic size_t memory_bytes;

    struct turnstile turnstile; /* It guards everything above. */
    pthread_mutex_t lock;       /* It guards the failure. */
    bool has_failed;
    struct error failure;

    pthread_t thread;
    bool has_thread;
};

/* Waits for the epoch that is under way, and begins one for the caller. */
void engine_hold(struct engine *engine);
void engine_release(struct engine *engine);

/* These two need the engine held. The first is the epoch's `others_wait`. */
bool engine_others_wait(void *context);
/* Commits and publishes. A failure is kept for engine_is_healthy. */
void engine_end_epoch(struct engine *engine);

/* Closes every view, table and feed, and erases none. */
void engine_close_members(struct engine *engine);
