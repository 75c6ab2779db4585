/*
 * watchdog.h - hangs up on clients that take too long over their part.
 *
 * libmicrohttpd's own timeout starts again with every byte, so a client that trickles could keep
 * a connection, and the memory of its request, for ever.
 *
 * Threads: a watch belongs to its connection's thread.
 */
#pragma once

#include <stdint.h>

struct watchdog;

struct watch {
    struct watchdog *watchdog;
    int socket;
    _Atomic uint64_t since; /* The round in which the client's turn began, or 0. */
    struct watch *next;
    struct watch **link;
};

/* A client is cut off up to an eighth of the limit late. */
struct watchdog *watchdog_create(unsigned limit_seconds);
/* No watch may be left. */
void watchdog_destroy(struct watchdog *watchdog);

/* It begins with the client's turn. Remove it before the socket is closed. */
void watch_add(struct watch *watch, struct watchdog *watchdog, int socket);
void watch_remove(struct watch *watch);
/* It is the client's turn, and its time starts again. */
void watch_start(struct watch *watch);
void watch_stop(struct watch *watch);
