/*
 * pace.h - lets a view fold its changes in by batches, or sleep.
 *
 * While a view gathers, its aggregates hold their changed groups in memory, as in a backfill. It
 * stores and publishes nothing, so a crash builds it again from the mirrors.
 *
 * A view that sleeps is not among its mirrors' readers, so a change costs it nothing. Its rows
 * stay, under the position that they had. Waking builds it again from the mirrors.
 *
 * Neither begins while a reader waits for one of the view's barriers.
 *
 * Threads: whoever holds the engine.
 */
#pragma once

#include "cache/board.h"

struct view;

/* Zeroed, it asks for every commit at once. Of the first two, the first to be reached counts. */
struct pace_spec {
    int64_t gather_ms;
    uint64_t gather_changes;
    bool is_suspended;
};

struct pace {
    struct pace_spec spec;
    bool has_answer; /* The rest is as of that one. */
    uint64_t folded_changes;
    uint64_t answered_ticket;

    bool is_gathering;
    int64_t first_change_ms; /* On the wall clock. 0 if there is none. */
    bool is_asleep;
    struct standstill standstill;
};

/* Whether a batch is due at a time. `changes` have gathered, the first at `first_ms`. */
bool pace_is_due(const struct pace_spec *spec, uint64_t changes, int64_t first_ms, int64_t now_ms);

void pace_set(struct view *view, struct pace_spec spec);
/* After the view's state is restored. */
void pace_restore(struct view *view);
/* Adds to the epoch that the view does not sleep. */
void pace_erase(struct epoch *epoch, uint32_t id);

bool pace_has_work(const struct view *view);
void pace_work(struct view *view);
/* When it may next have work that no change brings, on the steady clock. */
int64_t pace_deadline_ms(const struct view *view);
/* Before the view finishes an epoch: sets `is_gathering`. */
void pace_review(struct view *view);
/* Whether it gathers, and there is room for its groups. Otherwise they are stored, but not shown.
 */
bool pace_may_hold(const struct view *view);
/* The view has been published. */
void pace_note_answer(struct view *view);
