/*
 * census.h - the nodes of a cluster and their duties, as the command topic gives them.
 *
 * The topic's values are JSON, and each has the "format".
 *
 *     node/ADDRESS   a node's report: its "session", its "connect" address, the slots in which it
 * is "busy" and those of which its copy is "ready", as bits, and its "stores": by bay, the three
 * numbers of a stand work/ADDRESS   what its shards and tasks have done: see steward.h assignment
 * the "sessions" that the leader has seen, and "slots": for each, the session of its "owner", those
 * of its "standbys", and that of any "heir"
 *
 * A session is one run of a process. An heir stands by until it is ready, and then takes over.
 */
#pragma once

#include "base/arena.h"
#include "cache/stream/shards/placement.h"

enum {
    CLUSTER_FORMAT = 1,
    CLUSTER_REPORT_MS = 300,
    /* A node is silent if this one's own reports have come for so much longer than its. */
    CLUSTER_SILENCE_MS = 1200,
    HOME_SLOT = 0,
};

enum duty {
    DUTY_UNKNOWN, /* The leader has yet to see the node. */
    DUTY_NONE,
    DUTY_STANDBY,
    DUTY_OWNER,
};

/* Where a node's copy of a bay stands. */
struct stand {
    int64_t offset;       /* In the changelog. */
    int64_t confirmed_ms; /* When it last had all of that. */
    int64_t tables_ms;    /* As of when its tables were current there. */
};

/* Each set of slots has a bit for each. */
struct member {
    const char *address;
    const char *connect_address;
    const char *session;
    bool is_assigned;
    uint64_t owned;
    uint64_t standing_by;
    uint64_t inherited;
    uint64_t busy;
    uint64_t ready;
    struct stand *stands; /* For each bay. */
    int64_t heard_ms;     /* On this node's steady clock. */
    bool is_self;
    bool is_silent;
};

struct census {
    const struct member *members; /* In order of address. */
    size_t count;
    uint32_t slot_count;
    const struct member *self; /* NULL until its report has come back. */
};

static inline uint64_t slot_bit(uint32_t slot)
{
    return UINT64_C(1) << slot;
}

static inline uint32_t census_bay_count(uint32_t slot_count)
{
    return 1 + 2 * slot_count;
}

const char *duty_name(enum duty duty);
enum duty member_duty(const struct member *member, uint32_t slot);
/* Whether it has left the group and stopped reporting. `present` is an array of addresses. */
bool member_is_gone(const struct member *member, json_t *present);
/* Whether it is in the group. */
bool member_is_present(const struct member *member, json_t *present);

/* `reports` is an object by address, each with "heard_ms" added. `assignment` may be NULL. */
struct census census_read(json_t *reports, json_t *assignment, const char *session,
                          uint32_t slot_count, struct arena *arena);
struct census census_copy(const struct census *census, struct arena *arena);
/* Both give NULL if there is none. */
const struct member *census_owner(const struct census *census, uint32_t slot);
const struct member *census_find(const struct census *census, const char *session);
