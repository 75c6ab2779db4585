/* events.h - turns the stream's messages into events, and moves the run's position past them. */
#pragma once

#include "postgres/topics/run.h"

struct pg_events;

/* For one connection. The part of a transaction that the run's position covers is not sent again.
 */
struct pg_events *pg_events_open(struct pg_run *run);
/* `events` may be NULL. */
void pg_events_close(struct pg_events *events);

/* `bytes` are those that `message` was decoded from. It takes no keepalive. */
MUST_CHECK bool pg_events_take(struct pg_events *events, const struct pgoutput_message *message,
                               struct slice bytes, struct error *err);
