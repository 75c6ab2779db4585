/*
 * node.h - this server as a member of its cluster: what it should do, and who does the rest.
 *
 * Every node reports itself in the command topic, and the group's leader writes there which node
 * owns each slot and which stand by. Safety does not rest on that. Whoever takes a bay over
 * fences the last owner in Kafka, and replays all that it committed.
 *
 * Threads: any.
 */
#pragma once

#include "cluster/trail.h"

struct node;

struct node_spec {
    struct log *log;
    const char *address; /* "host:port", of `ksql.listeners`. */
    const char *connect_address;
    uint32_t slot_count;
    int64_t standby_count;
    bool (*is_stopping)(void);
};

/* The strings must outlive it. */
struct node *node_open(const struct node_spec *spec, struct error *err);
/* It leaves the cluster. Stop its work first. */
void node_close(struct node *node);

/*
 * Waits until its duty at home is another than `*duty`, and sets that. It fails once the node is
 * interrupted, with ERROR_UNAVAILABLE, or cannot stay in the cluster. An owner that is fenced has
 * DUTY_NONE.
 */
MUST_CHECK bool node_await_duty(struct node *node, enum duty *duty, struct error *err);
void node_interrupt(struct node *node);

/* A copy, in the arena. */
struct census node_census(struct node *node, struct arena *arena);
const char *node_session(const struct node *node);
/* It lasts as long as the node. */
struct trail *node_trail(struct node *node, uint32_t bay);

/* For the steward. Each set of slots has a bit for each. */

struct slot_duties {
    uint64_t owned; /* One that another node is still busy in is only stood by. */
    uint64_t standing_by;
};

struct slot_work {
    uint64_t busy;
    uint64_t ready;
};

/* `wake` is called when the census, the duties or the others' work change. It must not block. */
void node_watch(struct node *node, void (*wake)(void *context), void *context);
struct slot_duties node_slots(struct node *node);
void node_note_work(struct node *node, struct slot_work work);
/* It may be lost. Returns its size. */
size_t node_send_work(struct node *node, json_t *work);
/* A new object of the other nodes' latest work, by session. Its values do not change. */
json_t *node_works(struct node *node);
