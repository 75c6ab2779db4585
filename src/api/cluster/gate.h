/*
 * gate.h - on Kafka, decides which node answers each request.
 *
 * A key of a table that is spread is for its bay, and most else is for the home. A node that does
 * not own that bay forwards the request to the one that does, once. A read that can be stale is
 * answered by a standby if the owner is gone, or if it gives a max_lag_ms that this node meets.
 * While there is no owner, other requests wait for one.
 *
 * Threads: any.
 */
#pragma once

#include "api/api.h"
#include "cluster/standby.h"

/* Their context is the gate's `spare`. */
extern const struct http_route gate_connect_routes[];
extern const struct http_route gate_ksql_routes[];

/* `spare` serves while this node does not own the home. It has the standby's board. */
struct gate *gate_create(struct api *spare, struct standby *standby);
/* From now on this node answers as the home's owner. */
void gate_open(struct gate *gate, struct api *owner);
/* Sends other nodes elsewhere, and gives their requests a moment to end. */
void gate_close(struct gate *gate);
/* After the servers have closed. */
void gate_destroy(struct gate *gate);
