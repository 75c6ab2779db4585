/*
 * membership.h - the nodes that share a group.id on Kafka, and the topic in which they agree.
 *
 * A consumer group says who is there, and its one partition says who leads. A node is a static
 * member, named by its address, so one that restarts after a crash need not wait for its own
 * session to expire. The command topic is compacted, and has one partition.
 *
 * Threads: one at a time, but for membership_wake and membership_send.
 */
#pragma once

#include "log/log.h"

struct membership;

/* Creates the command topic and begins to read it. It waits for the broker as log_open does. */
struct membership *membership_open(struct log *log, const char *address, bool (*is_stopping)(void),
                                   struct error *err);
/* It leaves the group, so that the others need not wait for it. */
void membership_close(struct membership *membership);

/* The record lasts until the next call. */
MUST_CHECK enum store_result membership_next_command(struct membership *membership,
                                                     struct record *out, struct error *err);
/* It does not wait, and a command may be lost. A value with NULL data removes the key. */
void membership_send(struct membership *membership, const char *key, struct slice value);

MUST_CHECK bool membership_join(struct membership *membership, struct error *err);
/* Keeps its place in the group until there is news, or the time is up. Failure is for good. */
MUST_CHECK bool membership_wait(struct membership *membership, int timeout_ms, struct error *err);
void membership_wake(struct membership *membership);
/* A borrowed array of the members' addresses, or NULL unless this node leads a settled group. */
json_t *membership_led(struct membership *membership);
