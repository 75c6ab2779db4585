/*
 * census.h - the nodes of a cluster and their duties, as the command topic gives them.
 *
 * The topic's values are JSON, and each has the "format".
 *
 *     node/ADDRESS   a node's report: its "session", "connect" address, "offset" in the changelog,
 *                    "confirmed_ms", when it last had all of that, and "tables_ms", as of when its
 *                    tables were current there
 *     assignment     the "sessions" that the leader has seen, and "slots": for each, the session of
 *                    its "owner" and those of its "standbys"
 *
 * A session is one run of a process. All the work is in one slot.
 */
#pragma once

#include "base/arena.h"
#include "log/log.h"

enum {
    CLUSTER_FORMAT = 1,
    CLUSTER_REPORT_MS = 300,
    /* A node is silent if this one's own reports have come for so much longer than its. */
    CLUSTER_SILENCE_MS = 1200,
};

enum duty {
    DUTY_UNKNOWN, /* The leader has yet to see the node. */
    DUTY_NONE,    /* It only forwards requests. */
    DUTY_STANDBY,
    DUTY_OWNER,
};

struct member {
    const char *address;
    const char *connect_address;
    const char *session;
    enum duty duty;
    int64_t offset;
    int64_t confirmed_ms;
    int64_t tables_ms;
    int64_t heard_ms; /* On this node's steady clock. */
    bool is_self;
    bool is_silent;
};

struct census {
    const struct member *members; /* In order of address. */
    size_t count;
    const struct member *owner; /* NULL if there is none. */
    const struct member *self;  /* NULL until its report has come back. */
};

const char *duty_name(enum duty duty);
/* `reports` is an object by address, each with "heard_ms" added. `assignment` may be NULL. */
struct census census_read(json_t *reports, json_t *assignment, const char *session,
                          struct arena *arena);
/*
 * The assignment that the leader should write, as a new object. `present` is an array of the
 * group's addresses. No duty is taken from a node that can still do it.
 */
json_t *census_assign(const struct census *census, json_t *present, int64_t standby_count);
/* Whether it has left the group and stopped reporting. */
bool member_is_gone(const struct member *member, json_t *present);
