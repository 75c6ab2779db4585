/*
 * dump.h - a connection on which the server sends its log, event by event.
 *
 * libmariadb can only wait for a packet, so a thread does that, and reads a little ahead.
 * Threads: one at a time may call these.
 */
#pragma once

#include "mysql/server.h"

struct my_dump;

struct my_dump_request {
    const struct my_settings *settings; /* It outlives the dump. The rest is copied. */
    const char *server_identity;
    uint32_t server_id;
    const struct my_position *position;
    const struct my_gtids *gtids; /* If set, it sends what is not in these, from wherever it is. */
    bool wants_queries;
};

enum my_dump_status {
    MY_DUMP_EVENT,
    MY_DUMP_EMPTY,
    MY_DUMP_FAILED, /* With ERROR_NOT_FOUND if the log no longer has the place. */
};

struct my_dump *my_dump_start(const struct my_dump_request *request);
void my_dump_stop(struct my_dump *dump);
/* It never waits. The event lasts until the next call. */
enum my_dump_status my_dump_next(struct my_dump *dump, struct slice *event, struct error *err);
/* After MY_DUMP_EMPTY, this becomes readable when there is more. */
int my_dump_descriptor(const struct my_dump *dump);
/* Waits for that, for the time, or until `interrupt_fd` is readable. */
void my_dump_await(const struct my_dump *dump, int interrupt_fd, int timeout_ms);
