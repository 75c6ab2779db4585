/* stream.h - reads the topics' replication stream, and tells the server how far they have got. */
#pragma once

#include "postgres/topics/events.h"

/* It starts zeroed but for the run. */
struct pg_topic_stream {
    struct pg_run *run;
    struct pg_events *events; /* NULL until it is started. */
    struct arena arena;
    char *held; /* A message that lies past the limit. */
    size_t held_length;
    bool reply_is_due;
    bool has_backlog;
    bool has_taken; /* Anything but keepalives. The caller clears it. */
    int64_t heard_ms;
};

struct pg_batch_limits {
    uint64_t position;      /* It stops before a transaction that commits here or later. */
    const char *visibility; /* If set, also before one that this snapshot does not show. */
    bool ends_at_commit;
    int wait_ms; /* If there is nothing to read. */
};

MUST_CHECK bool pg_topic_stream_start(struct pg_topic_stream *stream, struct error *err);
MUST_CHECK bool pg_topic_stream_read(struct pg_topic_stream *stream, struct pg_batch_limits limits,
                                     struct error *err);
/* It can be started again. */
void pg_topic_stream_close(struct pg_topic_stream *stream);
