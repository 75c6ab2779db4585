/*
 * node.h - this server as a member of its cluster: what it should do, and who does the rest.
 *
 * Every node reports itself in the command topic, and the group's leader writes there which node
 * owns the work and which stand by. Safety does not rest on that. Whoever takes the work over
 * fences the last owner in Kafka, and replays all that it committed.
 *
 * Threads: any.
 */
#pragma once

#include "cluster/census.h"

struct node;

struct node_spec {
    struct log *log;
    const char *address; /* "host:port", of `ksql.listeners`. */
    const char *connect_address;
    int64_t standby_count;
    bool (*is_stopping)(void);
};

/* The strings must outlive it. */
struct node *node_open(const struct node_spec *spec, struct error *err);
/* It leaves the cluster. Stop its work first. */
void node_close(struct node *node);

/*
 * Waits until its duty is another than `*duty`, and sets that. It fails once the node is
 * interrupted, with ERROR_UNAVAILABLE, or cannot stay in the cluster. An owner that is fenced has
 * DUTY_NONE.
 */
MUST_CHECK bool node_await_duty(struct node *node, enum duty *duty, struct error *err);
void node_interrupt(struct node *node);

/* A copy, in the arena. */
struct census node_census(struct node *node, struct arena *arena);
/* On a standby, the last time at which it is known to have held all that the owner had. */
const _Atomic int64_t *node_confirmed_ms(struct node *node);
/* The owner's log_standing.tables_ms, as far as it holds for this standby's copy. */
const _Atomic int64_t *node_tables_ms(struct node *node);
/* How many offsets of the changelog it is known to lack. */
const _Atomic int64_t *node_offset_lag(struct node *node);
