/*
 * lane.h - one reading of some topics, shared by the queries that stand at the same place in them.
 *
 * A query that is behind has a lane of its own, so it holds up no other, and joins the others'
 * when it has caught up. A thousand push queries on a topic then cost one consumer.
 *
 * Threads: whoever has passed the site's turnstile.
 */
#pragma once

#include "cache/stream/query.h"

struct lane {
    struct lane *next;
    struct site *site;
    struct epoch *desk; /* Of all its queries, or NULL. */
    bool has_read;      /* In its last turn. */
    struct arena arena;
    const char *signature; /* The topics, and the rules for their times. */
    struct followed_topic *topics;
    size_t topic_count;
    struct follower *follower;
    struct offset_range **goals; /* What it must read for a barrier, or NULL. */

    struct query **queries; /* None is behind the lane. */
    size_t query_count;
    bool awaits_log; /* Its last turn ended with records on their way. */
};

/* The query can run, and has topics. It stalls if they cannot be read. */
void lane_join(struct query *query);
/* It does nothing for a query that is in none. */
void lane_leave(struct query *query);

/* Gives a number of records to its queries. False if it had none to give. */
bool lane_run(struct lane *lane);
/* Between epochs: merges the lanes that can be, and closes those with no queries. */
void lanes_tidy(struct site *site);
/* Starts again with the topics as they are now, if one has gained partitions. It does I/O. */
void lane_check_partitions(struct lane *lane);

/* Sets its goals to the topics' ends. It does I/O. */
MUST_CHECK bool lane_set_goals(struct lane *lane, struct error *err);
bool lane_has_reached_goals(const struct lane *lane);
bool lane_reads_topic(const struct lane *lane, const char *name);
