/*
 * orders.h - what a connector tells the cluster about those of its tasks that are spread.
 *
 * An order has the connector's "name" and "config", whether it is "paused", and "tokens": one for
 * each task, or null while that is to stop. It outlasts the node that posted it, so the tasks run
 * on while slot 0 moves.
 *
 * Threads: any. A call that posts waits for the log.
 */
#pragma once

#include "connect/spread/hand.h"

/* A new reference to the standing order, or NULL. */
json_t *orders_find(const struct cluster_link *link, uint32_t connector_id);
/* It takes the order. NULL withdraws it. A failure means that this node is done for, and is logged.
 */
void orders_post(const struct cluster_link *link, uint32_t connector_id, json_t *order);
/* Withdraws it, and waits until its tasks have ended or the deadline has passed. */
void orders_withdraw(struct worker *worker, uint32_t connector_id, int64_t deadline_ms);
