/*
 * groups.h - what the two stages that aggregate share: their groups, and when each is emitted.
 *
 * A group that an epoch touches stays decoded until the epoch ends, and is then stored once. If
 * the query merges updates, it is also emitted only then, in the order of last changes.
 *
 *     GROUPS    key, window   its time, window and key's values, then each call's state
 *     EXPIRY    a schedule    by their ends, the groups that will close, or sessions' starts and
 * keys SESSIONS  key           its time in the schedule, then each session's start and end
 */
#pragma once

#include "cache/stream/schedule.h"

enum group_part {
    GROUPS,
    EXPIRY,
    SESSIONS
};

enum group_clock {
    STREAM_TIME,
    SEQUENCE
};

struct group {
    struct map_item item; /* Its key in the store. */
    struct event event;   /* Its key, time and window. `old_row` is as last emitted. */
    bool exists;
    bool is_changed;
    bool is_pending; /* It has changed since it was emitted. */
    bool was_emitted;
    struct group *earlier; /* Among the pending ones. */
    struct group *later;
    void *states[];
};

struct groups {
    struct stage stage;
    const struct stream_aggregate *plan;
    struct schedule expiry;

    struct arena arena; /* Of this epoch's groups. */
    size_t counted_bytes;
    struct map held;
    struct group *first_pending;
    struct group *last_pending;
};

/* An event as it bears on a group. */
struct contribution {
    struct event event; /* Its key is the group's. */
    struct aggregator_input *inputs;
};

void groups_open(struct stage *stage);
void groups_flush(struct stage *stage);
void groups_close(struct stage *stage);

/* False if the row is NULL or belongs to no group. */
bool groups_read_row(struct groups *groups, const struct event *event, const struct value *row,
                     struct contribution *out);
/* The group with the event's key and window. It may not exist. */
struct group *groups_find(struct groups *groups, const struct event *event);
/* The group whose id a schedule gave, or NULL if it does not exist. */
struct group *groups_find_id(struct groups *groups, struct slice id);
/* What follows the part in its key. */
struct slice group_id(const struct groups *groups, const struct group *group);

/* Every change to a group comes between these. */
void groups_begin_change(struct groups *groups, struct group *group);
void groups_end_change(struct groups *groups, struct group *group);
void groups_add(struct groups *groups, struct group *group, const struct contribution *row);
/* Empties it. Outside a change, that tells nobody. */
void groups_remove(struct groups *groups, struct group *group);
/* Removes a window that has closed, and emits it for EMIT FINAL. */
void groups_retire(struct groups *groups, struct group *group);
